//===- Shuffles.cuh - Adjoints of warp shuffles -----------------*- C++ -*-===//
//
// primal:  result[lane] = value[source(lane)]
// adjoint: d_value[lane] = the sum of d_result[m] over all m with source lane
//
// The whole warp calls these together. Except in shfl_any_adjoint, it agrees on
// the distance and the width.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_SHUFFLES_CUH
#define CLAD_RUNTIME_DEVICE_SHUFFLES_CUH

#include "clad/Runtime/Device/Updates.cuh"

namespace clad::detail {

template <class T>
__device__ __forceinline__ T shfl_adjoint(T d_result, int source, int width) {
  unsigned lane = lane_id(), first = lane & -width;
  T sum = run_sum(all_lanes, min(first + width, lane_count()) - lane, d_result);
  sum = __shfl_sync(all_lanes, sum, 0, width);
  return lane == first + (source & (width - 1)) ? sum : T(0);
}

template <class T>
__device__ __forceinline__ T shfl_up_adjoint(T d_result, int distance,
                                             int width) {
  distance &= 31;
  int lane = lane_id(), place = lane & (width - 1);
  T above = __shfl_down_sync(all_lanes, d_result, distance);
  bool is_read =
      place + distance < width && lane + distance < int(lane_count());
  return (is_read ? above : T(0)) + (place < distance ? d_result : T(0));
}

template <class T>
__device__ __forceinline__ T shfl_down_adjoint(T d_result, int distance,
                                               int width) {
  distance &= 31;
  int place = lane_id() & (width - 1);
  T below = __shfl_up_sync(all_lanes, d_result, distance);
  return (place >= distance ? below : T(0)) +
         (place + distance >= width ? d_result : T(0));
}

template <class T>
__device__ __forceinline__ T shfl_xor_adjoint(T d_result, int bits, int width) {
  unsigned lane = lane_id(), partner = lane ^ (bits & 31);
  T other = __shfl_xor_sync(all_lanes, d_result, bits);
  // A lane may read an earlier group of `width` lanes, but not a later one.
  bool is_read = lane <= (partner | (width - 1)) && partner < lane_count();
  return (is_read ? other : T(0)) +
         (partner > (lane | (width - 1)) ? d_result : T(0));
}

__device__ __forceinline__ void refuse_split_warp(bool is_split) {
  if (is_split)
    __assert_fail(
        "clad: lanes of a warp meet from two branches that have different "
        "sequences of warp operations, which cannot be reversed",
        __FILE__, __LINE__, __func__);
}

/// For any pattern: \p source is the lane that this one read.
template <class T>
__device__ __forceinline__ T shfl_any_adjoint(T d_result, unsigned source) {
  unsigned lane = lane_id();
  unsigned readers = __ballot_sync(all_lanes, d_result != 0);
#pragma unroll
  for (unsigned bit = 1; bit < 32; bit *= 2) {
    unsigned set = __ballot_sync(all_lanes, source & bit);
    readers &= lane & bit ? set : ~set;
  }
  T sum = 0;
  for (; __any_sync(all_lanes, readers); readers &= readers - 1) {
    T part = __shfl_sync(all_lanes, d_result,
                         readers ? __ffs(readers) - 1 : int(lane));
    sum += readers ? part : T(0);
  }
  return sum;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_SHUFFLES_CUH
