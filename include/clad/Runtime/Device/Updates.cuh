//===- Updates.cuh - Updates of cells that threads share --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_DEVICE_UPDATES_CUH
#define CLAD_RUNTIME_DEVICE_UPDATES_CUH

#include "clad/Runtime/Device/Threads.cuh"
#include "clad/Runtime/Launch/Plan.h"
#include "clad/Runtime/Scalars.h"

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

/// \p cell, which is in global or shared memory. nvcc would otherwise warn of
/// an atomic on local memory, in a branch that is never taken for such a cell.
template <class T> __device__ __forceinline__ T *not_local(T *cell) {
#ifndef __CUDA__
  if (__isShared(cell))
    return static_cast<T *>(
        __cvta_shared_to_generic(pinned(__cvta_generic_to_shared(cell))));
  return static_cast<T *>(
      __cvta_global_to_generic(pinned(__cvta_generic_to_global(cell))));
#else
  return cell;
#endif
}

// An atomic on a thread's local memory is a fault, so these two look first.

template <class T>
__device__ __forceinline__ void add_anywhere(T *cell, T value) {
  if (__isGlobal(cell) || __isShared(cell))
    atomic_add(not_local(cell), value);
  else
    *cell += value;
}

template <class T>
__device__ __forceinline__ T exchange_anywhere(T *cell, T value) {
  if (__isGlobal(cell) || __isShared(cell))
    return atomic_exchange(not_local(cell), value);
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
  if (!__any_sync(here, value != 0))
    return;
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

/// Whether it holds in one of the lanes that are here.
__device__ __forceinline__ bool warp_any(bool holds) {
  return __any_sync(__activemask(), holds);
}

/// The largest among the lanes that are here.
template <class T> __device__ __forceinline__ T warp_max(T own) {
  unsigned here = __activemask(), larger = here;
  T most;
  do
    most = __shfl_sync(here, own, __ffs(larger) - 1);
  while ((larger = __ballot_sync(here, own > most)));
  return most;
}

/// \p own unless it is 0, and then that of a lane here whose own is not.
template <class T> __device__ __forceinline__ T own_or_other(T own) {
  unsigned here = __activemask(), some = __ballot_sync(here, own != 0);
  T other = __shfl_sync(here, own, __ffs(some ? some : here) - 1);
  return own ? own : other;
}

/// Keeps one of two values, and adds to it the other's from the lane \p bit
/// away.
template <class T>
__device__ __forceinline__ T fold_pair(T low, T high, unsigned bit) {
  bool is_high = lane_id() & bit;
  return (is_high ? high : low) +
         __shfl_xor_sync(all_lanes, is_high ? low : high, bit);
}

/// Sums each of \p values over the warp, halving their number at each step. Sum
/// number i ends in the lane whose five bits are those of i in reverse.
template <unsigned Bit = 16, class T, unsigned N>
__device__ __forceinline__ T fold_lanes(const T (&values)[N]) {
  T kept[(N + 1) / 2];
#pragma unroll
  for (unsigned i = 0; i < N / 2; ++i)
    kept[i] = fold_pair(values[2 * i], values[2 * i + 1], Bit);
  if constexpr (N % 2)
    kept[N / 2] =
        values[N - 1] + __shfl_xor_sync(all_lanes, values[N - 1], Bit);
  if constexpr (Bit == 1)
    return kept[0];
  else
    return fold_lanes<Bit / 2>(kept);
}

template <class T> __device__ __forceinline__ void unzip(T **, T *) {}
template <class T, class... Rest>
__device__ __forceinline__ void unzip(T **cells, T *values, T *cell, T value,
                                      Rest... rest) {
  *cells = cell;
  *values = value;
  unzip(cells + 1, values + 1, rest...);
}

/// warp_add for up to 32 pairs of a cell and a value, whose cells are at fixed
/// distances from each other. If the whole warp has the same cells, each costs
/// about one shuffle.
template <class T, class... Rest>
__device__ __forceinline__ void warp_add(T *a, T for_a, T *b, Rest... rest) {
  constexpr unsigned count = (sizeof...(Rest) + 3) / 2;
  T *cells[count], values[count];
  unzip(cells, values, a, for_a, b, rest...);
  // All of this is folded.
  int distances[count];
  bool is_even = true;
#pragma unroll
  for (unsigned i = 0; i < count; ++i) {
    distances[i] = cells[i] - a;
    is_even &= distances[i] == int(i) * int(b - a);
  }
  int is_common = 0;
  if (__activemask() == all_lanes)
    __match_all_sync(all_lanes, reinterpret_cast<unsigned long long>(a),
                     &is_common);
  if (!is_common) {
#pragma unroll
    for (unsigned i = 0; i < count; ++i)
      warp_add(a + distances[i], values[i]);
    return;
  }
  T sum = fold_lanes(values);
  unsigned mine = __brev(lane_id()) >> 27;
  int distance = int(mine) * distances[1];
#pragma unroll
  for (unsigned i = 2; i < count; ++i)
    distance = !is_even && mine == i ? distances[i] : distance;
  if (mine < count && sum != 0)
    atomic_add(a + distance, sum);
}

/// Where this block's copy of an adjoint starts, if the launcher replicated it.
template <class T>
__device__ __forceinline__ unsigned replica_start(unsigned stride) {
  unsigned copy = (blockIdx.x + blockIdx.y + blockIdx.z) % replica_count;
  return copy * (stride / unsigned(sizeof(T)));
}

/// In thread 0, the sum over the block, whose threads must all come here. A
/// kernel may use each \p Site once.
template <int Site, class T> __device__ __forceinline__ T block_sum(T value) {
  __shared__ T sums[32];
  unsigned rank = thread_rank(), warps = (block_size() + 31) / 32;
  value = run_sum(all_lanes, lane_count() - rank % 32, value);
  if (rank % 32 == 0)
    sums[rank / 32] = value;
  __syncthreads();
  if (rank >= 32)
    return 0;
  return run_sum(all_lanes, rank < warps ? warps - rank : 1,
                 rank < warps ? sums[rank] : T(0));
}

template <int Site, class T>
__device__ __forceinline__ void block_add(T *cell, T value) {
  value = block_sum<Site>(value);
  if (thread_rank() == 0 && value != 0)
    atomic_add(cell, value);
}

/// Whether the element holds \p value. Another launch has computed that, and
/// may have rounded it differently.
template <class T>
__device__ bool holds(const volatile void *element, T value) {
  constexpr T slack = sizeof(T) == sizeof(float) ? 5e-7 : 1e-15;
  T held = *static_cast<const volatile T *>(element);
  return held == value || (isnan(held) && isnan(value)) ||
         fabs(held - value) <= slack * fabs(value);
}

/// A store that another block will read.
template <class T> __device__ T publish(volatile void *element, T value) {
  *static_cast<volatile T *>(element) = value;
  return value;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_UPDATES_CUH
