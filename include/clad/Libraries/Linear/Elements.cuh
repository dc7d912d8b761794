//===- Elements.cuh - Elementwise work inside rules -------------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_LINEAR_ELEMENTS_CUH
#define CLAD_LIBRARIES_LINEAR_ELEMENTS_CUH
#pragma clang system_header

#include "clad/Differentiator/Effects.h"
#include "clad/Libraries/Untraced.cuh"
#include "clad/Runtime/Device/Updates.cuh"

#include <climits>
#include <numeric>

namespace clad::detail::linear {

using index = long long;

/// Where the elements of a matrix are.
struct layout {
  index first, down, across, rows, columns;

  __host__ __device__ index operator()(index i) const {
    return first + i % rows * down + i / rows * across;
  }
  __host__ __device__ index count() const { return rows * columns; }
  /// From the first element in memory to the last.
  std::size_t span() const {
    return rows <= 0 || columns <= 0 ? 0
                                     : (rows - 1) * std::abs(down) +
                                           (columns - 1) * std::abs(across) + 1;
  }
};

/// One with a negative increment starts at its end.
inline layout column(index length, index increment) {
  return {increment < 0 ? (1 - length) * increment : 0, increment, 0, length,
          1};
}

inline constexpr int block_size = 256;

inline unsigned blocks_for(index count, index most = INT_MAX) {
  return std::min(most, (count - 1) / block_size + 1);
}

/// A matrix over a number. A vector over its norm stays in range, and is 0 if
/// the norm is.
template <class T> struct operand {
  const T *data = nullptr;
  layout places = {};
  T divisor = 1;

  /// Without data, it holds ones.
  __device__ T operator()(index i) const {
    return divisor == 0 ? 0 : (data ? data[places(i)] : 1) / divisor;
  }
};

/// Adds the block's part of <U, V> to its sum.
template <class T>
__global__ void add_products(index count, operand<T> u, operand<T> v, T *sums) {
  T total = 0;
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size)
    if (T seed = u(i); seed != 0)
      total += seed * v(i);
  block_add<0>(sums + blockIdx.x, total);
}

/// U = factor U + weight V. What is multiplied by 0 need not hold numbers.
template <class T>
__global__ void combine(index count, T factor, T *u, layout of_u, T weight,
                        operand<T> v) {
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size) {
    T &own = u[of_u(i)];
    own = (factor == 0 ? 0 : factor * own) + (weight == 0 ? 0 : weight * v(i));
  }
}

template <class T> struct elementwise {
  cudaStream_t stream;
  /// Where single numbers are.
  bool is_on_host = true;

  template <class Status> static void require(Status status) {
    if (status)
      effects::fail(
          "a call of CUDA or of its libraries failed in a derivative");
  }

  void copy(T *to, const T *from, std::size_t count) const {
    require(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault,
                            stream));
    require(cudaStreamSynchronize(stream));
  }
  /// A number is wherever the handle expects it. A missing factor is 1.
  T read(const T *number) const {
    T value = number && is_on_host ? *number : 1;
    if (number && !is_on_host)
      copy(&value, number, 1);
    return value;
  }
  void write(T *number, T value) const {
    if (is_on_host)
      *number = value;
    else
      copy(number, &value, 1);
  }
  void add(T *number, T term) const { write(number, read(number) + term); }

  T *allocate(std::size_t count) const {
    T *block = nullptr;
    require(cudaMallocFromPoolAsync(&block, count * sizeof(T),
                                    untraced::memory_pool(), stream));
    return block;
  }

  template <index Most = 1 << 20, class... Parameters, class... Arguments>
  void launch(void (*kernel)(index, Parameters...), index count,
              Arguments... arguments) const {
    if (count <= 0)
      return;
    cudaLaunchConfig_t shape = {};
    shape.gridDim = blocks_for(count, Most);
    shape.blockDim = block_size;
    shape.stream = stream;
    require(cudaLaunchKernelEx(&shape, kernel, count, arguments...));
  }
  void scale(T factor, T *u, layout of_u, T weight, operand<T> v) const {
    launch(combine<T>, of_u.count(), factor, u, of_u, weight, v);
  }

  /// <U, V>, summed in an order that is the same in every run.
  T inner(operand<T> u, operand<T> v) const {
    T parts[block_size] = {},
      *sums = u.places.span() ? allocate(block_size) : nullptr;
    if (!sums)
      return 0;
    require(cudaMemsetAsync(sums, 0, sizeof parts, stream));
    launch<block_size>(add_products<T>, u.places.count(), u, v, sums);
    copy(parts, sums, block_size);
    cudaFreeAsync(sums, stream);
    return std::accumulate(parts, parts + block_size, T());
  }
};

} // namespace clad::detail::linear

#endif // CLAD_LIBRARIES_LINEAR_ELEMENTS_CUH
