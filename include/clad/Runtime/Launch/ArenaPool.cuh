//===- ArenaPool.cuh - The host's side of the arena -------------*- C++ -*-===//
//
// Each device has one arena, made on first use and kept. Where the device can
// fault pages in, the arena is a large reservation of unified memory of which
// only the touched part is ever backed. That is how a tape of unknown length
// grows during an asynchronous launch. Elsewhere it is plain device memory.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_ARENAPOOL_CUH
#define CLAD_RUNTIME_LAUNCH_ARENAPOOL_CUH

#include "clad/Runtime/Device/Arena.cuh"
#include "clad/Runtime/Launch/Allocations.cuh"
#include "clad/Runtime/Launch/LaunchOrder.cuh"
#include "clad/Runtime/Launch/Replicas.cuh"

#include <algorithm>
#include <cuda_runtime.h>
#include <map>
#include <mutex>
#include <utility>

namespace clad {
namespace detail {

class arena_pool {
public:
  static arena_pool &get() {
    static arena_pool pool;
    return pool;
  }

  /// Stands for the memory of \p device in a launch_order. Its users must run
  /// one after another.
  static byte_range token(int device) { return {-1 - device, -device}; }

  /// Calls \p launch with the arena of \p device, cleared on \p stream, and
  /// with zeroed memory for replicas, each if it is wanted.
  template <class Launch>
  cudaError_t use(int device, cudaStream_t stream, bool is_captured,
                  bool wants_arena, bool wants_replicas, Launch launch) {
    std::lock_guard<std::mutex> lock(mutex_);
    entry &e = entries_[device];
    CLAD_DETAIL_TRY(forget_if_reset(e, device));
    if (wants_arena && !e.memory.base)
      CLAD_DETAIL_TRY(create(e, device, stream, !is_captured));
    if (wants_arena) {
      CLAD_DETAIL_TRY(cudaMemsetAsync(e.memory.base, 0,
                                      e.is_set_up
                                          ? arena_slot_bytes(e.memory.slots)
                                          : arena_header_bytes(e.memory.slots),
                                      stream));
      e.is_set_up |= !is_captured;
    }
    if (wants_replicas && !e.replicas) {
      CLAD_DETAIL_TRY(cudaMalloc(&e.replicas, replicas::total_bytes));
      CLAD_DETAIL_TRY(
          cudaMemsetAsync(e.replicas, 0, replicas::total_bytes, stream));
    }
    return launch(e.memory, e.replicas);
  }

  /// Backs the first \p bytes of the arena. To fault them in takes ten times as
  /// long.
  cudaError_t expect(int device, cudaStream_t stream, double bytes) {
    std::lock_guard<std::mutex> lock(mutex_);
    entry &e = entries_[device];
    CLAD_DETAIL_TRY(forget_if_reset(e, device));
    if (!e.memory.base)
      CLAD_DETAIL_TRY(create(e, device, stream, true));
    auto wanted =
        static_cast<std::size_t>(std::min(bytes, double(e.memory.bytes) / 4));
    if (!e.backed || wanted <= e.backed)
      return cudaSuccess;
    std::size_t start = std::exchange(e.backed, wanted);
    return prefetch(e.memory.base + start, wanted - start, device, stream);
  }

  cudaError_t set_limit(std::size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex_);
    limit_ = bytes;
    for (auto &[device, e] : entries_)
      CLAD_DETAIL_TRY(on_device(device, [&e = e, device = device] {
        CLAD_DETAIL_TRY(forget_if_reset(e, device));
        CLAD_DETAIL_TRY(cudaDeviceSynchronize());
        entry old = std::exchange(e, {});
        CLAD_DETAIL_TRY(cudaFree(old.memory.base));
        return cudaFree(old.replicas);
      }));
    entries_.clear();
    return cudaSuccess;
  }

private:
  struct entry {
    arena memory;
    char *replicas;
    /// Whether the lasting part of the header has been cleared.
    bool is_set_up;
    unsigned generation;
    /// How much has been prefetched, if that is how it grows.
    std::size_t backed = 0;
  };

  static cudaError_t forget_if_reset(entry &e, int device) {
    unsigned generation = 0;
    CLAD_DETAIL_TRY(device_generation(device, generation));
    if (e.generation != generation)
      e = {{}, nullptr, false, generation};
    return cudaSuccess;
  }

  cudaError_t create(entry &e, int device, cudaStream_t stream,
                     bool may_prefetch) const {
    int processors = 0, threads = 0, can_fault = 0;
    CLAD_DETAIL_TRY(cudaDeviceGetAttribute(
        &processors, cudaDevAttrMultiProcessorCount, device));
    CLAD_DETAIL_TRY(cudaDeviceGetAttribute(
        &threads, cudaDevAttrMaxThreadsPerMultiProcessor, device));
    CLAD_DETAIL_TRY(cudaDeviceGetAttribute(
        &can_fault, cudaDevAttrConcurrentManagedAccess, device));
    std::size_t available = 0, total = 0;
    CLAD_DETAIL_TRY(cudaMemGetInfo(&available, &total));

    unsigned slots = processors * (threads / 32);
    std::size_t header = arena_header_bytes(slots) + 2 * arena_chunk_bytes;
    std::size_t wanted = limit_ ? limit_ : available / (can_fault ? 2 : 8);
    // More unified memory than the card has free can hang it.
    std::size_t bytes = std::min(wanted, available - available / 16);
    if (available < 2 * header)
      return cudaErrorMemoryAllocation;
    bytes = std::max(bytes, header);

    void *base = nullptr;
    CLAD_DETAIL_TRY(can_fault ? cudaMallocManaged(&base, bytes)
                              : cudaMalloc(&base, bytes));
    cudaError_t status = cudaSuccess;
    if (can_fault && may_prefetch) {
      e.backed = std::min(bytes, header + slots * arena_chunk_bytes);
      status = prefetch(base, e.backed, device, stream);
    }

    if (status != cudaSuccess) {
      cudaFree(base);
      return status;
    }
    e.memory = {static_cast<char *>(base), bytes, slots};
    return cudaSuccess;
  }

  static cudaError_t prefetch(void *base, std::size_t bytes, int device,
                              cudaStream_t stream) {
#if CUDART_VERSION >= 13000
    cudaMemLocation where = {cudaMemLocationTypeDevice, device};
    return cudaMemPrefetchAsync(base, bytes, where, 0, stream);
#else
    return cudaMemPrefetchAsync(base, bytes, device, stream);
#endif
  }

  std::mutex mutex_;
  std::map<int, entry> entries_;
  std::size_t limit_ = 0;
};

} // namespace detail

/// Sets the most memory that the tape of gradient kernels may take on a device;
/// 0 restores the default. It waits for the gradients that use the present
/// tape, and frees it.
inline cudaError_t set_tape_limit(std::size_t bytes) {
  return detail::arena_pool::get().set_limit(bytes);
}

} // namespace clad

#endif // CLAD_RUNTIME_LAUNCH_ARENAPOOL_CUH
