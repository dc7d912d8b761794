//===- Updates.cuh - Updates of cells that threads share --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_UPDATES_CUH
#define CLAD_RUNTIME_UPDATES_CUH

#include "clad/Runtime/Scalars.h"
#include "clad/Runtime/Threads.cuh"

namespace clad::detail {

template <class T>
using word_like =
    std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

template <class T>
__device__ __forceinline__ void atomic_add(T *cell, T value) {
  if constexpr (std::is_integral_v<T>)
    atomicAdd(reinterpret_cast<word_like<T> *>(cell), word_like<T>(value));
  else
    atomicAdd(cell, value);
}

/// Of several threads that exchange one cell, only the first gets its content.
template <class T>
__device__ __forceinline__ T atomic_exchange(T *cell, T value) {
  if constexpr (sizeof(T) >= 4) {
    using word = word_like<T>;
    return bits_as<T>(
        atomicExch(reinterpret_cast<word *>(cell), bits_as<word>(value)));
  } else {
    return exchange(cell, value);
  }
}

// An atomic on a thread's local memory is a fault, so these two look first.

template <class T>
__device__ __forceinline__ void add_anywhere(T *cell, T value) {
  if (__isGlobal(cell) || __isShared(cell))
    atomic_add(cell, value);
  else
    *cell += value;
}

template <class T>
__device__ __forceinline__ T exchange_anywhere(T *cell, T value) {
  if (__isGlobal(cell) || __isShared(cell))
    return atomic_exchange(cell, value);
  return exchange(cell, value);
}

/// The sum over the \p run lanes from this one on, in the first lane of a run.
template <class T>
__device__ __forceinline__ T run_sum(unsigned mask, unsigned run, T value) {
#pragma unroll
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    T later = __shfl_down_sync(mask, value, distance);
    if (distance < run)
      value += later;
  }
  return value;
}

/// An atomic addition in which each run of neighbouring lanes with the same
/// cell makes one update. Right for any cells and any divergence.
template <class T> __device__ __forceinline__ void warp_add(T *cell, T value) {
  unsigned here = __activemask(), lane = lane_id();
  auto address = reinterpret_cast<unsigned long long>(cell);
  bool joins = __shfl_up_sync(here, address, 1) == address;
  unsigned followers = __ballot_sync(here, joins) & (here << 1);
  // The last lane stops at bit 0, and an unbroken run at the bit shifted in.
  value = run_sum(here, __ffs(~(followers >> lane >> 1)), value);
  if (!(followers >> lane & 1) && value != 0)
    atomic_add(cell, value);
}

/// Adds the sum over the block, whose threads must all come here, to one cell.
/// A kernel may use each \p Site once.
template <int Site, class T>
__device__ __forceinline__ void block_add(T *cell, T value) {
  __shared__ T sums[32];
  unsigned rank = thread_rank(), warps = (block_size() + 31) / 32;
  value = run_sum(all_lanes, lane_count() - rank % 32, value);
  if (rank % 32 == 0)
    sums[rank / 32] = value;
  __syncthreads();
  if (rank >= 32)
    return;
  value = run_sum(all_lanes, rank < warps ? warps - rank : 1,
                  rank < warps ? sums[rank] : T(0));
  if (rank == 0 && value != 0)
    atomic_add(cell, value);
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_UPDATES_CUH
