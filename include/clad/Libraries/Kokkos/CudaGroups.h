//===- CudaGroups.h - The threads and lanes of a team on CUDA ---*- C++ -*-===//
//
// As in Kokkos, a team is a block, its threads lie along y, and the lanes of a
// thread along x. Their number is a power of two, up to a warp.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_CUDAGROUPS_H
#define CLAD_LIBRARIES_KOKKOS_CUDAGROUPS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Nested.h"

namespace clad::detail::kokkos {

inline constexpr int warp_size = 32;

namespace steps {
/// An array in shared memory, also of a T that has a constructor.
template <class T, int Count>
__device__ T (&shared()) [Count] { __builtin_trap(); }
} // namespace steps

/// Calls \p step with each power of two in [least, end), as straight code.
template <class Step>
__device__ void for_each_distance(int least, int end, const Step &step) {
  auto try_step = [&](int distance) {
    if (least <= distance && distance < end)
      step(distance);
  };
  try_step(1), try_step(2), try_step(4), try_step(8), try_step(16);
}

/// Some neighbouring lanes of a warp, of which every `pitch`-th has a value.
struct lane_run {
  unsigned mask;
  /// A run starts at a multiple of its width, and may be shorter.
  int width, length, pitch, own;

  /// The first lane gets the total.
  template <class M, class T>
  __device__ void reduce(const M &monoid, T &value) const {
    kokkos::for_each_distance(pitch, width, [&](int distance) {
      T above;
      Kokkos::Impl::in_place_shfl_down(above, value, distance, width, mask);
      if (own + distance < length)
        monoid.join(value, above);
    });
  }

  /// Gives the join up to this lane, and leaves that of those before it.
  template <class M, class T>
  __device__ T scan(const M &monoid, T &value) const {
    T through = value;
    kokkos::for_each_distance(pitch, width, [&](int distance) {
      T below;
      Kokkos::Impl::in_place_shfl_up(below, through, distance, width, mask);
      if (own >= distance) {
        monoid.join(below, through);
        through = below;
      }
    });
    Kokkos::Impl::in_place_shfl_up(value, through, pitch, width, mask);
    if (own < pitch)
      monoid.init(value);
    return through;
  }
};

struct lanes {
  __device__ static int rank() { return threadIdx.x; }
  __device__ static int size() { return blockDim.x; }
  __device__ static unsigned mask() {
    return ~0U >> (warp_size - size()) << threadIdx.y * size() % warp_size;
  }
  __device__ static lane_run run() {
    return {mask(), size(), size(), 1, rank()};
  }

  __device__ static void finish() {
    if (size() > 1)
      __syncwarp(mask());
  }
  template <class T> __device__ static void broadcast(T &value, int from) {
    const T own = value;
    if (size() > 1)
      Kokkos::Impl::in_place_shfl(value, own, from, size(), mask());
  }
  template <class M, class T>
  __device__ static void reduce(const M &monoid, T &value) {
    if constexpr (M::is_sum) {
      kokkos::for_each_distance(1, size(), [&](int distance) {
        value += __shfl_xor_sync(mask(), value, distance);
      });
    } else {
      run().reduce(monoid, value);
      broadcast(value, 0);
    }
  }
  template <class M, class T>
  __device__ static T scan(const M &monoid, T &value) {
    T total = run().scan(monoid, value);
    broadcast(total, size() - 1);
    return total;
  }
};

/// The threads of a team, each of which speaks through its first lane. With
/// HasLanes, each lane is a member by itself.
template <bool HasLanes> struct team_threads {
  __device__ static int position() {
    return threadIdx.y * blockDim.x + threadIdx.x;
  }
  __device__ static int count() { return blockDim.y * blockDim.x; }
  __device__ static int warps() { return (count() - 1) / warp_size + 1; }
  __device__ static int pitch() { return HasLanes ? 1 : blockDim.x; }
  __device__ static int rank() { return HasLanes ? position() : threadIdx.y; }
  __device__ static int size() { return HasLanes ? count() : blockDim.y; }
  __device__ static lane_run warp() {
    const int own = position() % warp_size;
    const int length = min(count() - position() + own, warp_size);
    return {~0U >> (warp_size - length), warp_size, length, pitch(), own};
  }

  __device__ static void finish() {
    if (HasLanes)
      lanes::finish();
  }
  __device__ static void barrier() { __syncthreads(); }

  template <class T> __device__ static void broadcast(T &value, int from) {
    T &sent = *steps::shared<T, 1>();
    __syncthreads();
    if (position() == from * pitch())
      sent = value;
    __syncthreads();
    value = sent;
  }

  /// The first thread gets the total. A barrier must come before the next call.
  template <class M, class T>
  __device__ static void reduce_to_first(const M &monoid, T &value) {
    T *of_warp = steps::shared<T, warp_size>();
    warp().reduce(monoid, value);
    if (warp().own == 0)
      of_warp[position() / warp_size] = value;
    __syncthreads();
    if (position() == 0)
      for (int w = 1; w < warps(); ++w)
        monoid.join(value, of_warp[w]);
  }

  template <class M, class T>
  __device__ static void reduce(const M &monoid, T &value) {
    T &total = *steps::shared<T, 1>();
    reduce_to_first(monoid, value);
    if (position() == 0)
      total = value;
    __syncthreads();
    value = total;
  }

  template <class M, class T>
  __device__ static T scan(const M &monoid, T &value) {
    T *of_warp = steps::shared<T, warp_size>();
    T *before_warp = steps::shared<T, warp_size + 1>();
    const lane_run run = warp();
    const T through = run.scan(monoid, value);
    if (run.own == run.length - run.pitch)
      of_warp[position() / warp_size] = through;
    __syncthreads();
    if (position() == 0) {
      T running;
      monoid.init(running);
      for (int w = 0; w < warps(); ++w) {
        before_warp[w] = running;
        monoid.join(running, of_warp[w]);
      }
      before_warp[warp_size] = running;
    }
    __syncthreads();
    T before = before_warp[position() / warp_size];
    monoid.join(before, value);
    value = before;
    return before_warp[warp_size];
  }
};

using cuda_member = Kokkos::Impl::CudaTeamMember;

template <> struct group<cuda_member> : team_threads<false> {};
template <class I>
struct group<Kokkos::Impl::TeamThreadRangeBoundariesStruct<I, cuda_member>>
    : team_threads<false> {};
template <class I>
struct group<Kokkos::Impl::TeamVectorRangeBoundariesStruct<I, cuda_member>>
    : team_threads<true> {};
template <class I>
struct group<Kokkos::Impl::ThreadVectorRangeBoundariesStruct<I, cuda_member>>
    : lanes {};
template <>
struct group<Kokkos::Impl::ThreadSingleStruct<cuda_member>>
    : team_threads<true> {};
template <>
struct group<Kokkos::Impl::VectorSingleStruct<cuda_member>> : lanes {};

namespace stand_ins {
template <class R> __device__ void vector_reduce(R &reducer) {
  lanes::reduce(kokkos::monoid_for<no_tag>(reducer, reducer),
                reducer.reference());
}
} // namespace stand_ins

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_CUDAGROUPS_H
