//===- Memory.cuh - Thrust's allocations and elements -----------*- C++ -*-===//
//
// Thrust.cuh says what a stand-in is.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_THRUST_MEMORY_CUH
#define CLAD_LIBRARIES_THRUST_MEMORY_CUH
#pragma clang system_header

#include "clad/Libraries/Untraced.cuh"

// After `using namespace thrust`, the name `cub` is ambiguous, even in the
// headers of CUB that are yet to come.
namespace cub {
namespace cub = ::cub;
} // namespace cub

#include <cuda/std/iterator>
#include <thrust/detail/allocator/no_throw_allocator.h>
#include <thrust/device_allocator.h>
#include <thrust/execution_policy.h>
#include <thrust/system/cuda/detail/cross_system.h>
#include <thrust/system/cuda/detail/util.h>
#include <type_traits>

namespace clad::detail::untraced {

inline void check(cudaError_t status) {
  thrust::cuda_cub::throw_on_error(status);
}

inline void check_allocation(cudaError_t status) {
  if (status == cudaSuccess)
    return;
  cudaGetLastError();
  throw thrust::system::detail::bad_alloc(cudaGetErrorString(status));
}

template <class Resource> Resource *global_resource() {
  return thrust::mr::get_global_resource<Resource>();
}

} // namespace clad::detail::untraced

namespace clad::detail::parallel {

using index = long long;
template <class Derived>
using policy = thrust::cuda_cub::execution_policy<Derived>;
template <class Iterator>
using value_t = std::remove_cv_t<
    typename ::cuda::std::iterator_traits<Iterator>::value_type>;

template <class T> using temporary = pooled<T, untraced::check_allocation>;

template <class T>
void transfer_and_wait(T *to, const T *from, index n, cudaStream_t stream) {
  untraced::check(
      cudaMemcpyAsync(to, from, n * sizeof(T), cudaMemcpyDefault, stream));
  untraced::check(cudaStreamSynchronize(stream));
}

template <class T> T fetch(const T *cell, cudaStream_t stream) {
  T value;
  transfer_and_wait(&value, cell, 1, stream);
  return value;
}

template <class Resource>
inline constexpr bool is_device_resource =
    std::is_same_v<Resource, thrust::cuda::memory_resource> ||
    std::is_same_v<Resource, thrust::device_ptr_memory_resource<
                                 thrust::cuda::memory_resource>>;
template <class Resource>
inline constexpr bool is_managed_resource =
    std::is_same_v<Resource, thrust::cuda::universal_memory_resource>;
template <class Resource>
inline constexpr bool is_pinned_resource =
    std::is_same_v<Resource,
                   thrust::cuda::universal_host_pinned_memory_resource>;
template <class Resource>
using if_cuda_resource = std::enable_if_t<is_device_resource<Resource> ||
                                          is_managed_resource<Resource> ||
                                          is_pinned_resource<Resource>>;

namespace on_host {

template <class Resource> Resource *get_global_resource() {
  return untraced::global_resource<Resource>();
}

template <class Pointer, class T, class Resource,
          class = if_cuda_resource<Resource>>
Pointer allocate(thrust::mr::allocator<T, Resource> &, std::size_t n) {
  T *data = nullptr;
  if constexpr (is_managed_resource<Resource>)
    untraced::check_allocation(
        cudaMallocManaged((void **)&data, n * sizeof(T)));
  else if constexpr (is_pinned_resource<Resource>)
    untraced::check_allocation(cudaMallocHost((void **)&data, n * sizeof(T)));
  else
    untraced::check_allocation(cudaMalloc((void **)&data, n * sizeof(T)));
  return Pointer(data);
}

template <class Pointer, class T, class Resource,
          class = if_cuda_resource<Resource>>
void deallocate(thrust::mr::allocator<T, Resource> &, Pointer data,
                std::size_t) {
  if constexpr (is_pinned_resource<Resource>)
    untraced::check(cudaFreeHost(data.get()));
  else
    untraced::check(cudaFree(data.get()));
}

template <class Base, class Pointer, class Size>
void deallocate(thrust::detail::no_throw_allocator<Base> &allocator,
                Pointer data, Size n) {
  static_cast<Base &>(allocator).deallocate(data, n);
}

template <class D> void *malloc(policy<D> &, std::size_t bytes) {
  void *data = nullptr;
  untraced::check_allocation(cudaMalloc(&data, bytes));
  return data;
}

template <class D, class Pointer> void free(policy<D> &, Pointer data) {
  untraced::check(cudaFree(thrust::raw_pointer_cast(data)));
}

/// A fill needs no kernel, and so no gradient of one.
template <class T, class Size,
          class = std::enable_if_t<std::is_arithmetic_v<T>>>
void value_initialize_range(thrust::device_allocator<T> &,
                            thrust::device_ptr<T> first, Size n) {
  cudaStream_t stream = thrust::cuda_cub::default_stream();
  untraced::check(cudaMemsetAsync(first.get(), 0, n * sizeof(T), stream));
  untraced::check(cudaStreamSynchronize(stream));
}

template <class T, class D, class Pointer>
T get_value(policy<D> &exec, Pointer cell) {
  return fetch(thrust::raw_pointer_cast(cell), thrust::cuda_cub::stream(exec));
}

template <class D, class To, class From>
void assign_value(policy<D> &exec, To to, From from) {
  value_t<To> value = on_host::get_value<value_t<From>>(exec, from);
  transfer_and_wait(thrust::raw_pointer_cast(to), &value, 1,
                    thrust::cuda_cub::stream(exec));
}

template <class ToSystem, class FromSystem, class To, class From>
void assign_value(thrust::cuda_cub::cross_system<ToSystem, FromSystem> &, To to,
                  From from) {
  cudaStream_t stream = thrust::cuda_cub::default_stream();
  if constexpr (std::is_base_of_v<policy<ToSystem>, ToSystem>) {
    value_t<To> value = *from;
    transfer_and_wait(thrust::raw_pointer_cast(to), &value, 1, stream);
  } else {
    *to = fetch(thrust::raw_pointer_cast(from), stream);
  }
}

template <class D, class A, class B> void iter_swap(policy<D> &exec, A a, B b) {
  value_t<B> first = on_host::get_value<value_t<A>>(exec, a);
  on_host::assign_value(exec, a, b);
  transfer_and_wait(thrust::raw_pointer_cast(b), &first, 1,
                    thrust::cuda_cub::stream(exec));
}

template <class D> cudaError_t synchronize_stream(policy<D> &exec) {
  return cudaStreamSynchronize(thrust::cuda_cub::stream(exec));
}

template <class Status, class... Message>
void throw_on_error(Status status, Message...) {
  untraced::check(status);
}

} // namespace on_host

// The host's pass over a file would see the host's side of these in a kernel.
namespace in_kernels {

template <class T, class D, class Pointer>
__device__ T get_value(policy<D> &, Pointer cell) {
  return *thrust::raw_pointer_cast(cell);
}

template <class System, class To, class From>
__device__ void assign_value(System &, To to, From from) {
  *thrust::raw_pointer_cast(to) = *thrust::raw_pointer_cast(from);
}

template <class D, class A, class B>
__device__ void iter_swap(policy<D> &, A a, B b) {
  using ::cuda::std::swap;
  swap(*thrust::raw_pointer_cast(a), *thrust::raw_pointer_cast(b));
}

} // namespace in_kernels
} // namespace clad::detail::parallel

#endif // CLAD_LIBRARIES_THRUST_MEMORY_CUH
