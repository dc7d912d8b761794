//===- ArenaPool.cuh - The host's side of the arena -------------*- C++ -*-===//
//
// Each device has one arena, made on first use and kept. Where the device can
// fault pages in, the arena is a large reservation of unified memory of which
// only the touched part is ever backed. That is how a tape of unknown length
// grows during an asynchronous launch. Elsewhere it is plain device memory.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_ARENAPOOL_CUH
#define CLAD_RUNTIME_ARENAPOOL_CUH

#include "clad/Runtime/Allocations.cuh"
#include "clad/Runtime/Arena.cuh"

#include <algorithm>
#include <cuda_runtime.h>
#include <map>
#include <mutex>

/// Returns the status of a CUDA call from the enclosing function, if it failed.
#define CLAD_DETAIL_TRY(call)                                                  \
  do {                                                                         \
    if (cudaError_t clad_status = (call))                                      \
      return clad_status;                                                      \
  } while (false)

namespace clad {
namespace detail {

class arena_pool {
public:
  static arena_pool &get() {
    static arena_pool pool;
    return pool;
  }

  /// Calls \p launch with the arena of \p device, cleared on \p stream. Users
  /// of one arena run one after another, whatever their streams.
  template <class Launch>
  cudaError_t use(int device, cudaStream_t stream, bool is_captured,
                  Launch launch) {
    std::lock_guard<std::mutex> lock(mutex_);
    entry &e = entries_[device];
    if (e.memory.base && !is_alive(e))
      e = {};
    if (!e.memory.base)
      CLAD_DETAIL_TRY(create(e, device, stream, !is_captured));
    // In a graph, the wait and the record become nodes that act at each replay.
    CLAD_DETAIL_TRY(cudaStreamWaitEvent(
        stream, e.last_use, is_captured ? cudaEventWaitExternal : 0));
    CLAD_DETAIL_TRY(cudaMemsetAsync(
        e.memory.base, 0, arena_header_bytes(e.memory.slots), stream));
    cudaError_t status = launch(e.memory);
    CLAD_DETAIL_TRY(is_captured
                        ? cudaEventRecordWithFlags(e.last_use, stream,
                                                   cudaEventRecordExternal)
                        : cudaEventRecord(e.last_use, stream));
    return status;
  }

  cudaError_t set_limit(std::size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex_);
    limit_ = bytes;
    for (auto &[device, e] : entries_) {
      if (e.memory.base && is_alive(e)) {
        CLAD_DETAIL_TRY(cudaEventSynchronize(e.last_use));
        CLAD_DETAIL_TRY(cudaEventDestroy(e.last_use));
        CLAD_DETAIL_TRY(cudaFree(e.memory.base));
      }
      e = {};
    }
    return cudaSuccess;
  }

private:
  struct entry {
    arena memory;
    cudaEvent_t last_use;
    unsigned long long buffer_id;
  };

  static bool is_alive(const entry &e) {
    // cudaDeviceReset frees the arena, and its address may be used again.
    return buffer_id(e.memory.base) == e.buffer_id;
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
    std::size_t header = arena_header_bytes(slots) + arena_chunk_bytes;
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
    if (can_fault && may_prefetch)
      status =
          prefetch(base, std::min(bytes, header + slots * arena_chunk_bytes),
                   device, stream);
    if (status == cudaSuccess)
      status = cudaEventCreateWithFlags(&e.last_use, cudaEventDisableTiming);
    if (status != cudaSuccess) {
      cudaFree(base);
      return status;
    }
    e.memory = {static_cast<char *>(base), bytes, slots};
    e.buffer_id = buffer_id(base);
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

#endif // CLAD_RUNTIME_ARENAPOOL_CUH
