//===- LaunchOrder.cuh - Orders launches that share an adjoint --*- C++ -*-===//
//
// Primals on two streams may read the same weights. Their gradients then update
// the same adjoint, mostly without atomics. So a launch waits for the launches
// on other streams that update any of the same addresses.
//
// A stream may be destroyed at any time, so its event is recorded after each
// launch. The legacy default stream lasts, and its event is recorded only once
// another stream must wait for it.
//
// A graph runs at times that we do not see. It gets nodes that wait for an
// event and record it again, and so does every later launch that overlaps it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_LAUNCHORDER_CUH
#define CLAD_RUNTIME_LAUNCH_LAUNCHORDER_CUH

#include "clad/Runtime/Launch/Allocations.cuh"
#include "clad/Runtime/Launch/Ranges.h"

#include <list>

namespace clad::detail {

/// Calls \p work while \p device is the current one.
template <class Work> cudaError_t on_device(int device, Work work) {
  int current = 0;
  CLAD_DETAIL_TRY(cudaGetDevice(&current));
  if (current == device)
    return work();
  CLAD_DETAIL_TRY(cudaSetDevice(device));
  cudaError_t status = work();
  CLAD_DETAIL_TRY(cudaSetDevice(current));
  return status;
}

class launch_order {
public:
  using ranges = std::vector<byte_range>;

  static launch_order &get() {
    static launch_order order;
    return order;
  }

  /// Keeps other threads from queueing such work.
  std::unique_lock<std::recursive_mutex> hold() {
    return std::unique_lock(mutex_);
  }

  /// Calls \p enqueue, which gives \p stream work that updates \p addresses.
  template <class Enqueue>
  cudaError_t run(int device, cudaStream_t stream, bool is_captured,
                  const ranges &addresses, Enqueue enqueue) {
    if (addresses.empty())
      return enqueue();
    auto lock = hold();
    work w = {device, stream, addresses};
    CLAD_DETAIL_TRY(is_captured ? join_graphs(w) : join_stream(w));
    for (lane &other : lanes_)
      if (&other != w.own && other.overlaps(addresses))
        CLAD_DETAIL_TRY(wait_for(other, w));
    cudaError_t status = enqueue();
    CLAD_DETAIL_TRY(record(w));
    return status;
  }

private:
  /// Beyond these, lanes and ranges are merged, which only adds order.
  static constexpr std::size_t most_lanes = 32, most_ranges = 64;

  /// A stream, or the graphs that update some addresses.
  struct lane {
    enum kind_type : char { legacy, stream, graphs };
    kind_type kind;
    int device;
    /// Of the stream, or of the last capture.
    unsigned long long id = 0;
    ranges addresses = {};
    /// Of the device, when the events were made.
    unsigned generation = 0;
    /// The second orders the branches of one graph.
    cudaEvent_t done = nullptr, done_in_capture = nullptr;
    /// Whether it has work that `done` does not cover.
    bool is_behind = false;

    bool overlaps(const ranges &others) const {
      for (byte_range mine : addresses)
        for (byte_range other : others)
          if (mine.overlaps(other))
            return true;
      return false;
    }
    void add(const ranges &more) {
      for (byte_range range : more)
        if (!holds(addresses, range))
          join(addresses, range);
      if (addresses.size() <= most_ranges)
        return;
      byte_range all;
      for (byte_range range : addresses)
        all = all.hull(range);
      addresses = {all};
    }
  };

  struct work {
    int device;
    cudaStream_t stream;
    const ranges &addresses;
    /// It has a lane of its own, or else the number of its capture.
    lane *own = nullptr;
    unsigned long long capture = 0;
  };

  static bool holds(const ranges &list, byte_range part) {
    return std::any_of(list.begin(), list.end(),
                       [part](byte_range range) { return range.holds(part); });
  }

  static bool is_legacy(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream == cudaStreamLegacy;
#else
    return stream == cudaStreamLegacy || !stream;
#endif
  }

  /// Makes the events of \p l, if it has none or a reset has destroyed them.
  static cudaError_t prepare(lane &l) {
    return on_device(l.device, [&] {
      unsigned generation = 0;
      CLAD_DETAIL_TRY(device_generation(l.device, generation));
      if (l.generation == generation)
        return cudaSuccess;
      CLAD_DETAIL_TRY(
          cudaEventCreateWithFlags(&l.done, cudaEventDisableTiming));
      if (l.kind == lane::graphs) {
        l.id = 0;
        CLAD_DETAIL_TRY(cudaEventCreateWithFlags(&l.done_in_capture,
                                                 cudaEventDisableTiming));
      }
      l.generation = generation;
      return cudaSuccess;
    });
  }

  /// The lane of this \p kind that satisfies \p test, or else a new one, or the
  /// oldest if there are too many.
  template <class Test>
  lane &find(lane::kind_type kind, int device, Test test) {
    auto oldest = lanes_.end();
    std::size_t count = 0;
    for (auto l = lanes_.begin(); l != lanes_.end(); ++l) {
      if (l->kind != kind || l->device != device)
        continue;
      if (test(*l))
        return *l;
      if (count++ == 0)
        oldest = l;
    }
    if (count < most_lanes)
      return lanes_.emplace_back(lane{kind, device});
    lanes_.splice(lanes_.end(), lanes_, oldest);
    return *oldest;
  }

  cudaError_t join_stream(work &w) {
    unsigned long long id = 0;
    if (!is_legacy(w.stream))
      CLAD_DETAIL_TRY(cudaStreamGetId(w.stream, &id));
    lane &own = find(is_legacy(w.stream) ? lane::legacy : lane::stream,
                     w.device, [id](const lane &l) { return l.id == id; });
    if (own.kind == lane::stream)
      CLAD_DETAIL_TRY(prepare(own));
    // It takes over the lane of another stream, and answers for its work.
    if (own.id != id && !own.addresses.empty())
      CLAD_DETAIL_TRY(cudaStreamWaitEvent(w.stream, own.done, 0));
    own.id = id;
    own.add(w.addresses);
    w.own = &own;
    return cudaSuccess;
  }

  cudaError_t join_graphs(work &w) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    CLAD_DETAIL_TRY(cudaStreamGetCaptureInfo(w.stream, &status, &w.capture));
    find(lane::graphs, w.device, [&](const lane &l) {
      return l.overlaps(w.addresses);
    }).add(w.addresses);
    return cudaSuccess;
  }

  static cudaError_t catch_up(lane &l) {
    // While a blocking stream is captured, the legacy one must be left alone.
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    if (cudaStreamIsCapturing(cudaStreamLegacy, &status) != cudaSuccess) {
      cudaGetLastError();
      return cudaSuccess;
    }
    l.is_behind = false;
    return cudaEventRecord(l.done, cudaStreamLegacy);
  }

  static cudaError_t wait_for(lane &other, const work &w) {
    CLAD_DETAIL_TRY(prepare(other));
    if (other.is_behind)
      CLAD_DETAIL_TRY(on_device(other.device, [&] { return catch_up(other); }));
    if (!w.own)
      return other.kind == lane::graphs && other.id == w.capture
                 ? cudaStreamWaitEvent(w.stream, other.done_in_capture, 0)
                 : cudaStreamWaitEvent(w.stream, other.done,
                                       cudaEventWaitExternal);
    // From now on, whoever waits for this launch waits for that lane too.
    if (other.kind != lane::graphs && !other.is_behind)
      other.addresses.erase(
          std::remove_if(other.addresses.begin(), other.addresses.end(),
                         [&](byte_range r) { return holds(w.addresses, r); }),
          other.addresses.end());
    return cudaStreamWaitEvent(w.stream, other.done, 0);
  }

  cudaError_t record(const work &w) {
    if (w.own && w.own->kind == lane::legacy)
      w.own->is_behind = true;
    else if (w.own)
      CLAD_DETAIL_TRY(cudaEventRecord(w.own->done, w.stream));
    for (lane &l : lanes_) {
      if (l.kind != lane::graphs || l.device != w.device ||
          !l.overlaps(w.addresses))
        continue;
      CLAD_DETAIL_TRY(cudaEventRecordWithFlags(
          l.done, w.stream, w.own ? 0 : cudaEventRecordExternal));
      if (!w.own) {
        l.id = w.capture;
        CLAD_DETAIL_TRY(cudaEventRecord(l.done_in_capture, w.stream));
      }
    }
    return cudaSuccess;
  }

  std::recursive_mutex mutex_;
  std::list<lane> lanes_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_LAUNCHORDER_CUH
