//===- Capture.cpp - Streams whose work goes into graphs ------------------===//

#include "Runtime/Capture.h"

#include <algorithm>

namespace clad::sim {

cudaStreamCaptureMode &threadCaptureMode() {
  thread_local cudaStreamCaptureMode Mode = cudaStreamCaptureModeGlobal;
  return Mode;
}

CaptureTable::Capture *CaptureTable::find(StreamId Id) {
  for (Capture &C : Active)
    if (C.Lanes.count(Id))
      return &C;
  return nullptr;
}

CaptureTable::Capture *CaptureTable::findImplicit(StreamId Id) {
  for (Capture &C : Active)
    for (auto [Other, Lane] : C.Lanes)
      if (Order.isDefault(Id) && Order.exists(Other) &&
          Order.isBlocking(Other) &&
          Order.ordinalOf(Other) == Order.ordinalOf(Id))
        return &C;
  return nullptr;
}

void CaptureTable::join(Capture &C, StreamId Id) {
  C.Lanes[Id] = C.Clocks.size();
  C.Clocks.emplace_back();
  C.Into->LaneOrdinals.push_back(Order.ordinalOf(Id));
}

cudaError_t CaptureTable::begin(StreamId Id, cudaStreamCaptureMode Mode) {
  if (Order.isDefault(Id))
    return cudaErrorStreamCaptureUnsupported;
  if (find(Id))
    return cudaErrorIllegalState;
  Active.push_back({++Begun, Mode});
  join(Active.back(), Id);
  return cudaSuccess;
}

cudaError_t CaptureTable::end(StreamId Id, std::unique_ptr<Graph> &Result) {
  Capture *C = find(Id);
  if (!C)
    return cudaErrorIllegalState;
  if (C->Lanes[Id])
    return invalidate(Id, cudaErrorStreamCaptureUnmatched);
  if (C->Mode != cudaStreamCaptureModeRelaxed &&
      C->Thread != std::this_thread::get_id())
    return invalidate(Id, cudaErrorStreamCaptureWrongThread);
  cudaError_t Error =
      C->IsValid ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
  for (unsigned Lane = 1; Lane < C->Clocks.size() && !Error; ++Lane)
    if (C->Clocks[0][Lane] < C->Clocks[Lane][Lane])
      Error = cudaErrorStreamCaptureUnjoined;
  if (!Error)
    Result = std::move(C->Into);
  Active.remove_if([&](const Capture &Other) { return &Other == C; });
  return Error;
}

Graph *CaptureTable::graphOf(StreamId Id) {
  Capture *C = find(Id);
  return C ? C->Into.get() : nullptr;
}

cudaError_t CaptureTable::describe(StreamId Id, cudaStreamCaptureStatus &Status,
                                   unsigned long long &Number) {
  Status = cudaStreamCaptureStatusNone;
  if (const Capture *C = find(Id)) {
    Status = C->IsValid ? cudaStreamCaptureStatusActive
                        : cudaStreamCaptureStatusInvalidated;
    Number = C->Number;
  }
  return findImplicit(Id) ? cudaErrorStreamCaptureImplicit : cudaSuccess;
}

cudaError_t CaptureTable::add(StreamId Id, Work Body) {
  Capture &C = *find(Id);
  if (!C.IsValid)
    return cudaErrorStreamCaptureInvalidated;
  unsigned Lane = C.Lanes[Id];
  C.Clocks[Lane][Lane] += bool(Body);
  C.Into->Nodes.push_back({Lane, std::move(Body), std::nullopt});
  return cudaSuccess;
}

cudaError_t CaptureTable::record(StreamId Id,
                                 std::optional<CapturedEvent> &Event) {
  if (cudaError_t Error = add(Id, nullptr))
    return Error;
  Capture &C = *find(Id);
  Event = {C.Number, C.Into->Nodes.size() - 1, C.Clocks[C.Lanes[Id]]};
  return cudaSuccess;
}

cudaError_t CaptureTable::wait(StreamId Id, const CapturedEvent &Event) {
  auto C =
      std::find_if(Active.begin(), Active.end(), [&](const Capture &Other) {
        return Other.Number == Event.Capture;
      });
  if (C == Active.end())
    return cudaErrorInvalidValue;
  if (Order.isDefault(Id)) {
    C->IsValid = false;
    return cudaErrorStreamCaptureImplicit;
  }
  if (!find(Id))
    join(*C, Id);
  if (find(Id) != &*C) {
    C->IsValid = false;
    return invalidate(Id, cudaErrorStreamCaptureMerge);
  }
  if (cudaError_t Error = add(Id, nullptr))
    return Error;
  C->Into->Nodes.back().After = Event.Node;
  LaneClock &Clock = C->Clocks[C->Lanes[Id]];
  for (auto [Lane, Count] : Event.Covers)
    Clock[Lane] = std::max(Clock[Lane], Count);
  return cudaSuccess;
}

cudaError_t CaptureTable::invalidate(StreamId Id, cudaError_t Why) {
  find(Id)->IsValid = false;
  return Why;
}

cudaError_t
CaptureTable::invalidateIf(cudaError_t Why,
                           const std::function<bool(const Capture &)> &Test) {
  cudaError_t Error = cudaSuccess;
  for (Capture &C : Active) {
    if (!Test(C))
      continue;
    C.IsValid = false;
    Error = Why;
  }
  return Error;
}

cudaError_t CaptureTable::checkUse(StreamId Id) {
  Capture *Implicit = findImplicit(Id);
  return invalidateIf(cudaErrorStreamCaptureImplicit,
                      [&](const Capture &C) { return &C == Implicit; });
}

cudaError_t CaptureTable::checkWait(StreamId Id) {
  if (find(Id))
    return invalidate(Id, cudaErrorStreamCaptureUnsupported);
  cudaError_t Error = checkUse(Id);
  return Error ? Error : checkUnsafeCall();
}

cudaError_t CaptureTable::checkDeviceWait(unsigned Ordinal) {
  return invalidateIf(cudaErrorStreamCaptureUnsupported, [&](const Capture &C) {
    const std::vector<unsigned> &Used = C.Into->LaneOrdinals;
    return std::find(Used.begin(), Used.end(), Ordinal) != Used.end();
  });
}

cudaError_t CaptureTable::refuse(const CapturedEvent &Event) {
  cudaError_t Error =
      invalidateIf(cudaErrorCapturedEvent,
                   [&](const Capture &C) { return C.Number == Event.Capture; });
  return Error ? Error : cudaErrorInvalidValue;
}

cudaError_t CaptureTable::checkUnsafeCall() {
  cudaStreamCaptureMode Own = threadCaptureMode();
  return invalidateIf(cudaErrorStreamCaptureUnsupported, [&](const Capture &C) {
    if (Own == cudaStreamCaptureModeRelaxed ||
        C.Mode == cudaStreamCaptureModeRelaxed)
      return false;
    return C.Thread == std::this_thread::get_id() ||
           (Own == cudaStreamCaptureModeGlobal && C.Mode == Own);
  });
}

} // namespace clad::sim
