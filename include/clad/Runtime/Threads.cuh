//===- Threads.cuh - A thread's place in its warp and block -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_THREADS_CUH
#define CLAD_RUNTIME_THREADS_CUH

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

} // namespace clad::detail

#endif // CLAD_RUNTIME_THREADS_CUH
