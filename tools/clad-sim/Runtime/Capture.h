//===- Capture.h - Streams whose work goes into graphs --------------------===//

#ifndef CLAD_SIM_RUNTIME_CAPTURE_H
#define CLAD_SIM_RUNTIME_CAPTURE_H

#include "Check/StreamOrder.h"

#include <cuda_runtime_api.h>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <thread>

namespace clad::sim {

class Device;
struct Allocation;

/// A launch, copy or the like, to be done on a given stream.
using Work = std::function<cudaError_t(Device &, StreamId)>;

/// Each captured stream is a lane, and the first is where the capture began. A
/// launch gives every lane a stream, so races within a graph are found.
struct Graph {
  struct Node {
    unsigned Lane;
    /// Null if it only marks or waits.
    Work Body;
    /// The earlier node that its lane waits for.
    std::optional<size_t> After;
  };

  std::vector<Node> Nodes;
  std::vector<unsigned> LaneOrdinals;
  /// What it allocates and does not free.
  std::set<Allocation *> Allocated;
  /// What lasts as long as it or one of its instances.
  std::vector<std::shared_ptr<void>> Held;
};

/// For each lane, how many pieces of its work are known to be over.
using LaneClock = std::map<unsigned, uint64_t>;

struct CapturedEvent {
  uint64_t Capture;
  size_t Node;
  LaneClock Covers;
};

/// How strict the calling thread is about calls that may wait for a device.
cudaStreamCaptureMode &threadCaptureMode();

/// The captures under way. A call that CUDA forbids during one gives its error,
/// and invalidates that capture.
class CaptureTable {
public:
  explicit CaptureTable(const StreamOrder &Order) : Order(Order) {}

  cudaError_t begin(StreamId Id, cudaStreamCaptureMode Mode);
  cudaError_t end(StreamId Id, std::unique_ptr<Graph> &Result);

  bool isCapturing(StreamId Id) { return find(Id); }
  /// Null unless the stream is capturing.
  Graph *graphOf(StreamId Id);
  cudaError_t describe(StreamId Id, cudaStreamCaptureStatus &Status,
                       unsigned long long &Number);

  /// These three are for a stream that is capturing.
  cudaError_t add(StreamId Id, Work Body);
  cudaError_t record(StreamId Id, std::optional<CapturedEvent> &Event);
  cudaError_t invalidate(StreamId Id, cudaError_t Why);
  /// This makes the stream a part of the event's capture.
  cudaError_t wait(StreamId Id, const CapturedEvent &Event);

  /// Before work on a stream that is not capturing.
  cudaError_t checkUse(StreamId Id);
  /// Before the host waits for a stream, a device or an event, or may do so.
  cudaError_t checkWait(StreamId Id);
  cudaError_t checkDeviceWait(unsigned Ordinal);
  cudaError_t refuse(const CapturedEvent &Event);
  cudaError_t checkUnsafeCall();

private:
  struct Capture {
    uint64_t Number;
    cudaStreamCaptureMode Mode;
    std::thread::id Thread = std::this_thread::get_id();
    std::unique_ptr<Graph> Into = std::make_unique<Graph>();
    std::map<StreamId, unsigned> Lanes = {};
    std::vector<LaneClock> Clocks = {};
    bool IsValid = true;
  };

  Capture *find(StreamId Id);
  void join(Capture &C, StreamId Id);
  /// The capture of a blocking stream that work on \p Id would depend on.
  Capture *findImplicit(StreamId Id);
  /// Invalidates those that pass \p Test, and gives \p Why if there are any.
  cudaError_t invalidateIf(cudaError_t Why,
                           const std::function<bool(const Capture &)> &Test);

  const StreamOrder &Order;
  std::list<Capture> Active;
  uint64_t Begun = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_RUNTIME_CAPTURE_H
