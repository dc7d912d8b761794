//===- Streams.cuh - Orders the runtime's work with the user's --*- C++ -*-===//
//
// The user has ordered the primal's steps, in ways that we do not follow. So
// each piece of our own work waits for all that was queued before it, on any
// stream, and all that is queued later waits for it. With one stream, that
// takes no call at all. Work is queued with its stream's device current. Most
// gradient kernels count as the primal's work, as their launcher orders them.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_STREAMS_CUH
#define CLAD_RUNTIME_HOST_STREAMS_CUH

#include "clad/Runtime/Host/Devices.cuh"
#include "clad/Runtime/Launch/Batch.cuh"

#include <algorithm>
#include <map>
#include <vector>

namespace clad::detail {

class stream_order {
public:
  stream_order() = default;
  stream_order(const stream_order &) = delete;
  stream_order &operator=(const stream_order &) = delete;
  ~stream_order() {
    for (auto [device, event] : events_)
      if (event)
        cudaEventDestroy(event);
    for (cudaStream_t stream : doomed_)
      cudaStreamDestroy(stream);
  }

  /// Gradient kernels that have been put off. All else here comes after them.
  launch_batch batch;

  /// The stream that was used last.
  lane current() const { return current_; }
  /// Counts the pieces of our own work.
  unsigned long long epoch() const { return epoch_; }
  /// In the order in which they were first used.
  const std::vector<int> &devices() const { return devices_; }

  bool has_one() const { return seen_.size() == 1 && devices_.size() == 1; }

  /// Returns whether \p device is new to this call.
  bool add_device(int device) {
    if (std::find(devices_.begin(), devices_.end(), device) != devices_.end())
      return false;
    if (devices_.empty())
      current_ = own_ = {nullptr, device};
    devices_.push_back(device);
    return true;
  }

  /// A step of the primal is about to be queued on \p stream.
  cudaError_t before_primal(lane stream) {
    CLAD_DETAIL_TRY(batch.flush());
    unsigned long long &seen = seen_[stream];
    if (seen != epoch_ && stream != own_)
      CLAD_DETAIL_TRY(wait(stream, own_));
    seen = epoch_;
    current_ = stream;
    if (std::find(busy_.begin(), busy_.end(), stream) == busy_.end())
      busy_.push_back(stream);
    return select_device(stream.device);
  }

  /// Work of our own is about to be queued on \p stream.
  cudaError_t before_own(lane stream) {
    CLAD_DETAIL_TRY(batch.flush());
    for (lane other : busy_)
      if (other != stream)
        CLAD_DETAIL_TRY(wait(stream, other));
    busy_.assign(1, stream);
    current_ = own_ = stream;
    ++epoch_;
    return select_device(stream.device);
  }
  cudaError_t before_own(cudaStream_t stream) {
    return before_own(lane{stream, current_.device});
  }
  cudaError_t before_own() { return before_own(current_); }

  /// Has \p work queue something of our own on the stream that it is given,
  /// which is one of \p device. The current stream stays what it was.
  template <class Work> cudaError_t on(int device, Work work) {
    lane home = current_;
    bool is_away = are_apart(device, home.device);
    CLAD_DETAIL_TRY(before_own(is_away ? lane{nullptr, device} : home));
    cudaError_t status = work(current_.handle);
    if (is_away)
      CLAD_DETAIL_TRY(before_own(home));
    return status;
  }

  /// The host waits for all of it.
  cudaError_t synchronize() {
    device_guard guard;
    CLAD_DETAIL_TRY(batch.flush());
    for (; !busy_.empty(); busy_.pop_back()) {
      CLAD_DETAIL_TRY(select_device(busy_.back().device));
      CLAD_DETAIL_TRY(cudaStreamSynchronize(busy_.back()));
    }
    return cudaSuccess;
  }

  /// Keeps a stream that the reverse sweep will need until the end.
  cudaError_t destroy(cudaStream_t stream) {
    auto used = seen_.lower_bound({stream, 0});
    if (!stream || used == seen_.end() || used->first.handle != stream)
      return cudaStreamDestroy(stream);
    doomed_.push_back(stream);
    return cudaSuccess;
  }

private:
  cudaError_t wait(lane later, lane earlier) {
    CLAD_DETAIL_TRY(select_device(earlier.device));
    cudaEvent_t &event = events_[earlier.device];
    if (!event)
      CLAD_DETAIL_TRY(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CLAD_DETAIL_TRY(cudaEventRecord(event, earlier));
    CLAD_DETAIL_TRY(select_device(later.device));
    return cudaStreamWaitEvent(later, event, 0);
  }

  unsigned long long epoch_ = 0;
  /// The last piece of our own work went to own_.
  lane own_ = {}, current_ = {};
  /// For each stream of the primal, the epoch that it has waited for.
  std::map<lane, unsigned long long> seen_;
  /// The streams whose work no other has waited for.
  std::vector<lane> busy_;
  std::vector<cudaStream_t> doomed_;
  std::vector<int> devices_;
  std::map<int, cudaEvent_t> events_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_STREAMS_CUH
