//===- Updates.cuh - Updates of cells that threads share --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_UPDATES_CUH
#define CLAD_RUNTIME_UPDATES_CUH

#include "clad/Runtime/Plan.h"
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
template <unsigned Longest = 32, class T>
__device__ __forceinline__ T run_sum(unsigned mask, unsigned run, T value) {
#pragma unroll
  for (unsigned distance = 1; distance < Longest; distance *= 2) {
    T later = __shfl_down_sync(mask, value, distance);
    if (distance < run)
      value += later;
  }
  return value;
}

/// Whether the lane below has the same cell. A shared address has only 32 bits.
template <class T>
__device__ __forceinline__ bool is_same_as_below(unsigned here, T *cell) {
  auto address = reinterpret_cast<unsigned long long>(cell);
  if (__all_sync(here, __isShared(cell)))
    return __shfl_up_sync(here, unsigned(address), 1) == unsigned(address);
  return __shfl_up_sync(here, address, 1) == address;
}

/// An atomic addition in which each run of neighbouring lanes with the same
/// cell makes one update. Right for any cells and any divergence.
template <class T> __device__ __forceinline__ void warp_add(T *cell, T value) {
  unsigned here = __activemask(), lane = lane_id();
  unsigned followers =
      __ballot_sync(here, is_same_as_below(here, cell)) & (here << 1);
  // The last lane stops at bit 0, and an unbroken run at the bit shifted in.
  unsigned run = __ffs(~(followers >> lane >> 1));
  // Rows of 16 threads are common, and need one step less.
  value = followers >> 16 & 1 ? run_sum(here, run, value)
                              : run_sum<16>(here, run, value);
  if (!(followers >> lane & 1) && value != 0)
    atomic_add(cell, value);
}

/// Keeps one of two values, and adds to it the other's from the lane \p bit
/// away.
template <class T>
__device__ __forceinline__ T fold_pair(T low, T high, unsigned bit) {
  bool is_high = lane_id() & bit;
  return (is_high ? high : low) +
         __shfl_xor_sync(all_lanes, is_high ? low : high, bit);
}

/// The same for four cells at fixed distances from each other. If the whole
/// warp has the same four, they cost about as much as one.
template <class T>
__device__ __forceinline__ void warp_add(T *a, T for_a, T *b, T for_b, T *c,
                                         T for_c, T *d = nullptr, T for_d = 0) {
  if (__activemask() != all_lanes ||
      !__all_sync(all_lanes, is_same_as_below(all_lanes, a))) {
    warp_add(a, for_a);
    warp_add(b, for_b);
    warp_add(c, for_c);
    if (d)
      warp_add(d, for_d);
    return;
  }
  T sum = fold_pair(fold_pair(for_a, for_b, 8), fold_pair(for_c, for_d, 8), 16);
#pragma unroll
  for (unsigned bit = 4; bit > 0; bit /= 2)
    sum += __shfl_xor_sync(all_lanes, sum, bit);
  unsigned lane = lane_id();
  if (lane % 8 == 0 && sum != 0)
    atomic_add(
        a + (lane & 16 ? (lane & 8 && d ? d : c) - a : (lane & 8 ? b : a) - a),
        sum);
}

/// Where this block's copy of an adjoint starts, if the launcher replicated it.
template <class T>
__device__ __forceinline__ unsigned replica_start(unsigned stride) {
  unsigned copy = (blockIdx.x + blockIdx.y + blockIdx.z) % replica_count;
  return copy * (stride / unsigned(sizeof(T)));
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
