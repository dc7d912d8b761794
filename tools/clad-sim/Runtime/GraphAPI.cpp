//===- GraphAPI.cpp - Capturing graphs, and launching them ----------------===//

#include "Runtime/Device.h"

using namespace clad::sim;

namespace {

/// Graphs and their instances, by their handles. An instance is a copy.
std::map<const void *, std::unique_ptr<Graph>> &graphs() {
  static auto &Table = *new std::map<const void *, std::unique_ptr<Graph>>();
  return Table;
}

template <class Handle>
cudaError_t publish(Handle *Result, std::unique_ptr<Graph> G) {
  cudaError_t Error = setResult(Result, reinterpret_cast<Handle>(G.get()));
  if (!Error)
    graphs()[*Result] = std::move(G);
  return Error;
}

template <class Function>
cudaError_t withGraph(const void *Handle, Function Body) {
  return withDevice([&](Device &) {
    auto Found = graphs().find(Handle);
    return Found == graphs().end() ? cudaErrorInvalidValue
                                   : Body(*Found->second);
  });
}

cudaError_t destroy(const void *Handle) {
  return withDevice([&](Device &) {
    return graphs().erase(Handle) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t run(Device &D, const Graph &G, StreamId Origin) {
  std::vector<StreamId> Lanes = {Origin};
  while (Lanes.size() < G.LaneOrdinals.size())
    Lanes.push_back(
        D.Order.create(/*Blocking=*/false, G.LaneOrdinals[Lanes.size()]));
  std::vector<StreamClock> Marks(G.Nodes.size());
  cudaError_t Error = cudaSuccess;
  for (size_t I = 0; I < G.Nodes.size() && !Error; ++I) {
    const auto &[Lane, Body, After] = G.Nodes[I];
    if (Body)
      Error = Body(D, Lanes[Lane]);
    else if (After)
      D.Order.wait(Lanes[Lane], Marks[*After]);
    else
      Marks[I] = D.Order.record(Lanes[Lane]);
  }
  for (size_t Lane = 1; Lane < Lanes.size(); ++Lane)
    D.Order.destroy(Lanes[Lane]);
  return Error;
}

} // namespace

/// Its destructor runs when the program and all graphs have let go of it.
struct CUuserObject_st {
  std::shared_ptr<void> Resource;
  unsigned References;
};

cudaError_t cudaStreamBeginCapture(cudaStream_t Stream,
                                   cudaStreamCaptureMode Mode) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    return D.Captures.begin(Id, Mode);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t Stream, cudaGraph_t *Result) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    setResult(Result, nullptr);
    std::unique_ptr<Graph> G;
    cudaError_t Error = D.Captures.end(Id, G);
    return Error ? Error : publish(Result, std::move(G));
  });
}

// Nodes have no handles here, so there are no dependencies to list.
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t Stream,
                                     cudaStreamCaptureStatus *Result,
                                     unsigned long long *Number,
                                     cudaGraph_t *Into,
                                     const cudaGraphNode_t **Dependencies,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData **,
#endif
                                     size_t *Count) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    cudaStreamCaptureStatus Status = cudaStreamCaptureStatusNone;
    unsigned long long Found = 0;
    if (cudaError_t Error = D.Captures.describe(Id, Status, Found))
      return Error;
    setResult(Number, Found);
    setResult(Into, reinterpret_cast<cudaGraph_t>(D.Captures.graphOf(Id)));
    setResult(Dependencies, nullptr);
    setResult(Count, 0);
    return setResult(Result, Status);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t Stream,
                                  cudaStreamCaptureStatus *Result) {
  return cudaStreamGetCaptureInfo(Stream, Result);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *Mode) {
  if (!Mode)
    return lastError() = cudaErrorInvalidValue;
  std::swap(*Mode, threadCaptureMode());
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *Result, cudaGraph_t Handle,
                                 unsigned long long) {
  return withGraph(Handle, [&](const Graph &G) {
    return publish(Result, std::make_unique<Graph>(G));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *Result,
                                          cudaGraph_t Handle,
                                          unsigned long long Flags) {
  return cudaGraphInstantiate(Result, Handle, Flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t Handle, cudaStream_t Stream) {
  return withGraph(Handle, [&](const Graph &G) {
    return withStream(Stream, [&](Device &D, StreamId Id) {
      if (D.Captures.isCapturing(Id))
        return D.Captures.invalidate(Id, cudaErrorStreamCaptureUnsupported);
      cudaError_t Error = D.Captures.checkUse(Id);
      return Error ? Error : run(D, G, Id);
    });
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t Handle, cudaGraphNode_t *Nodes,
                              size_t *Count) {
  return withGraph(Handle, [&](const Graph &G) {
    *Count = std::count_if(G.Nodes.begin(), G.Nodes.end(),
                           [](const Graph::Node &N) { return bool(N.Body); });
    return Nodes ? cudaErrorNotSupported : cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t Handle) { return destroy(Handle); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t Handle) {
  return destroy(Handle);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t *Result, void *Resource,
                                 cudaHostFn_t Destroy, unsigned References,
                                 unsigned Flags) {
  if (!Result || !Destroy || !References ||
      Flags != cudaUserObjectNoDestructorSync)
    return lastError() = cudaErrorInvalidValue;
  return answer(Result, new CUuserObject_st{{Resource, Destroy}, References});
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t Object, unsigned Count) {
  return withDevice([&](Device &) {
    if (!Object || Count > Object->References)
      return cudaErrorInvalidValue;
    Object->References -= Count;
    if (!Object->References)
      delete Object;
    return cudaSuccess;
  });
}

// The graph may still be under capture, and so not in the table.
cudaError_t cudaGraphRetainUserObject(cudaGraph_t Handle,
                                      cudaUserObject_t Object, unsigned Count,
                                      unsigned Flags) {
  return withDevice([&](Device &) {
    if (!Handle || !Object)
      return cudaErrorInvalidValue;
    reinterpret_cast<Graph *>(Handle)->Held.push_back(Object->Resource);
    return Flags == cudaGraphUserObjectMove
               ? cudaUserObjectRelease(Object, Count)
               : cudaSuccess;
  });
}
