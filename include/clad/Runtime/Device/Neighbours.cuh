//===- Neighbours.cuh - Updates that go to a neighbour's cell ---*- C++ -*-===//
//
// Note [Handing over]. In the adjoint of a stencil, each thread adds to its own
// cell and to those of its neighbours. It hands such a value to the neighbour
// instead, who makes one update for all. The compiler only guesses who that is:
// a value is handed over if the two addresses prove equal, and is added
// atomically otherwise. So guards, edges and the launch's shape cannot matter.
//
// A thread with nothing to add passes the value 0, and its cell may be null.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_NEIGHBOURS_CUH
#define CLAD_RUNTIME_DEVICE_NEIGHBOURS_CUH

#include "clad/Runtime/Device/SharedAdjoints.cuh"
#include "clad/Runtime/Device/Updates.cuh"

namespace clad::detail {

/// Adds \p value to \p cell, through the lane \p Distance above if that is its
/// \p own. Returns what this lane must add to its own. Right for any
/// divergence.
template <int Distance, class T>
__device__ __forceinline__ T hand_to_lane(T *own, T *cell, T value) {
  unsigned here = __activemask(), lane = lane_id();
  unsigned to = (lane + unsigned(Distance)) % 32,
           from = (lane - unsigned(Distance)) % 32;
  bool has_receiver = here >> to & 1, has_sender = here >> from & 1;
  auto theirs = __shfl_sync(here, reinterpret_cast<unsigned long long>(own),
                            has_receiver ? to : lane);
  bool is_taken =
      has_receiver && theirs == reinterpret_cast<unsigned long long>(cell);
  T received =
      __shfl_sync(here, is_taken ? value : T(0), has_sender ? from : lane);
  if (!is_taken && value != 0)
    atomic_add(cell, value);
  return has_sender ? received : T(0);
}

/// An update of what may be the own cell of the thread that far away.
template <class T> struct row_update {
  int y, z;
  T *cell;
  T value;

  __device__ unsigned distance() const {
    return (z * blockDim.y + y) * blockDim.x;
  }
};

/// The same between the rows of a block, whose threads must all come here. Each
/// needs room for a pointer and \p N values. A call may follow another at once.
template <class T, int N>
__device__ __forceinline__ T hand_to_rows(unsigned room, T *own,
                                          const row_update<T> (&updates)[N]) {
  unsigned rank = thread_rank(), size = block_size();
  T **owns = reinterpret_cast<T **>(dynamic_shared_memory() + 16 * room);
  T *handed = reinterpret_cast<T *>(owns + size);
  owns[rank] = own;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const row_update<T> &update = updates[i];
    unsigned to = rank + update.distance();
    bool is_taken = false;
    if (to < size) {
      is_taken = owns[to] == update.cell;
      handed[i * size + to] = is_taken ? update.value : T(0);
    }
    if (!is_taken && update.value != 0)
      atomic_add(update.cell, update.value);
  }
  __syncthreads();
  T received = 0;
#pragma unroll
  for (int i = 0; i < N; ++i)
    if (rank - updates[i].distance() < size)
      received += handed[i * size + rank];
  return received;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_NEIGHBOURS_CUH
