//===- Threads.cuh - A thread's place in its warp and block -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_DEVICE_THREADS_CUH
#define CLAD_RUNTIME_DEVICE_THREADS_CUH

#include "clad/Runtime/Launch/Plan.h"

namespace clad::detail {

constexpr unsigned all_lanes = 0xffffffffu;

/// How many blocks of 1024 threads a multiprocessor holds.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 700 && __CUDA_ARCH__ != 800 &&  \
    __CUDA_ARCH__ != 900 && __CUDA_ARCH__ / 100 != 10
constexpr unsigned resident_full_blocks = 1;
#else
constexpr unsigned resident_full_blocks = 2;
#endif

__device__ __forceinline__ unsigned block_size() {
  return blockDim.x * blockDim.y * blockDim.z;
}

__device__ __forceinline__ unsigned thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ unsigned lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

/// 32, or fewer in the last warp of a block whose size is no multiple of 32.
__device__ __forceinline__ unsigned lane_count() {
  return min(32u, block_size() - thread_rank() / 32 * 32);
}

/// \p value, of 4 or 8 bytes, which the compiler must have here and cannot look
/// through.
template <class T> __device__ __forceinline__ T pinned(T value) {
  if constexpr (std::is_same_v<T, double>)
    asm volatile("" : "+d"(value));
  else if constexpr (std::is_same_v<T, float>)
    asm volatile("" : "+f"(value));
  else if constexpr (sizeof(T) == 8)
    asm volatile("" : "+l"(value));
  else
    asm volatile("" : "+r"(value));
  return value;
}

/// Copies this block's share of \p bytes, which are aligned to 16, unless \p to
/// is null.
__device__ __forceinline__ void save_share(void *to, const void *from,
                                           std::size_t bytes) {
  if (!to)
    return;
  // The launcher asks for a few words of each thread, and fewer than 2^32 in
  // all.
  unsigned words = bytes / sizeof(uint4),
           blocks = gridDim.x * gridDim.y * gridDim.z,
           block =
               (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x,
           share = (words + blocks - 1) / blocks,
           end = min(words, (block + 1) * share);
#pragma unroll 1
  for (unsigned i = block * share + thread_rank(); i < end; i += block_size())
    static_cast<uint4 *>(to)[i] = static_cast<const uint4 *>(from)[i];
  if (block == 0 && thread_rank() == 0)
#pragma unroll 1
    for (std::size_t i = words * sizeof(uint4); i < bytes; ++i)
      static_cast<char *>(to)[i] = static_cast<const char *>(from)[i];
}

/// A kernel that loops over blocks runs those from here, launch.stack apart.
__device__ __forceinline__ unsigned first_block(const launch_context &launch) {
  return blockIdx.x * launch.span + (launch.stack > 1 ? threadIdx.z : 0);
}

__device__ __forceinline__ unsigned end_block(const launch_context &launch) {
  return min(launch.blocks, (blockIdx.x + 1) * launch.span);
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_THREADS_CUH
