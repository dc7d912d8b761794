//===- Replicas.cuh - Copies of small, busy adjoints ------------*- C++ -*-===//
//
// Atomics on a few cache lines queue up. So in a large launch, a small adjoint
// to which the kernel only adds is replaced by several zeroed copies, of which
// each block picks one. A second kernel adds them up and clears them again.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_REPLICAS_CUH
#define CLAD_RUNTIME_LAUNCH_REPLICAS_CUH

#include "clad/Runtime/Launch/Allocations.cuh"
#include "clad/Runtime/Launch/Plan.h"

#include <vector>

namespace clad::detail {

/// Touches only the cells that got something, as the allocation may hold more
/// than the adjoint.
template <class T>
__global__ void fold_replicas(T *adjoint, T *copies, unsigned count,
                              unsigned stride) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  T sum = 0;
#pragma unroll 8
  for (unsigned copy = 0; copy < replica_count; ++copy)
    sum += copies[copy * stride + i];
  for (unsigned copy = 0; copy < replica_count; ++copy)
    copies[copy * stride + i] = 0;
  if (sum != 0)
    atomicAdd(&adjoint[i], sum);
}

class replicas {
public:
  static constexpr std::size_t largest_adjoint = 128 * 1024;
  static constexpr std::size_t bytes_each = largest_adjoint * replica_count;
  static constexpr std::size_t total_bytes =
      bytes_each * max_replicated_adjoints;

  /// Takes on the adjoint at \p argument, number \p slot of the plan, if a
  /// launch of \p threads is likely to gain.
  void consider(unsigned slot, void **argument, unsigned real_bytes,
                double threads) {
    constexpr double least_threads = 1 << 17, least_threads_a_cell = 64;
    if (threads < least_threads)
      return;
    char *pointer = *static_cast<char **>(*argument);
    allocation extent = allocation_of(pointer);
    if (extent.bytes >= real_bytes && extent.bytes <= largest_adjoint &&
        threads * real_bytes >= least_threads_a_cell * double(extent.bytes))
      list_.push_back({slot, argument, pointer, extent, real_bytes});
  }

  bool empty() const { return list_.empty(); }

  /// Points the kernel's arguments at copies in the zeroed \p memory.
  void redirect(char *memory, launch_context &context) {
    for (replicated &r : list_) {
      r.pointer = memory + r.slot * bytes_each + (r.pointer - r.extent.base);
      *r.argument = &r.pointer;
      context.replica_strides[r.slot] = r.stride();
    }
  }

  template <class = void>
  cudaError_t fold(char *memory, cudaStream_t stream) const {
    for (const replicated &r : list_) {
      const void *adjoint = r.extent.base,
                 *copies = memory + r.slot * bytes_each;
      unsigned count = r.extent.bytes / r.real_bytes;
      unsigned stride = r.stride() / r.real_bytes;
      void *arguments[] = {&adjoint, &copies, &count, &stride};
      CLAD_DETAIL_TRY(cudaLaunchKernel(
          r.real_bytes == sizeof(float)
              ? reinterpret_cast<const void *>(fold_replicas<float>)
              : reinterpret_cast<const void *>(fold_replicas<double>),
          (count + 127) / 128, 128, arguments, 0, stream));
    }
    return cudaSuccess;
  }

private:
  struct replicated {
    unsigned slot;
    void **argument;
    char *pointer;
    allocation extent;
    unsigned real_bytes;

    unsigned stride() const { return (extent.bytes + 255) / 256 * 256; }
  };
  std::vector<replicated> list_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_REPLICAS_CUH
