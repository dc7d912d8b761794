//===- StreamAPI.cpp - Streams, events and host functions -----------------===//

#include "Runtime/Device.h"

using namespace clad::sim;

namespace {

template <class Function>
cudaError_t withEvent(cudaEvent_t Handle, Function Body) {
  return withDevice([&](Device &D) {
    auto Found = D.Events.find(Handle);
    return Found == D.Events.end() ? cudaErrorInvalidResourceHandle
                                   : Body(D, *Found->second);
  });
}

// The function may wake another host thread, so it counts as a wait by the
// host.
template <class Function>
cudaError_t runOnStream(cudaStream_t Stream, Function Call) {
  return enqueue(Stream, [=](Device &D, StreamId Id) {
    D.hostWait(D.Order.record(Id));
    Call(D.Failure);
    return cudaSuccess;
  });
}

} // namespace

cudaError_t cudaStreamCreate(cudaStream_t *Result) {
  return cudaStreamCreateWithFlags(Result, cudaStreamDefault);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *Result, unsigned Flags) {
  return withDevice([&](Device &D) {
    if (Flags > cudaStreamNonBlocking)
      return cudaErrorInvalidValue;
    return setResult(Result,
                     Device::handleOf(D.Order.create(Flags == cudaStreamDefault,
                                                     currentOrdinal())));
  });
}

// There is one priority, and the real call clamps to the range that there is.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *Result, unsigned Flags,
                                         int) {
  return cudaStreamCreateWithFlags(Result, Flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *Least, int *Greatest) {
  setResult(Least, 0);
  setResult(Greatest, 0);
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t Stream, int *Result) {
  return withStream(Stream,
                    [&](Device &, StreamId) { return setResult(Result, 0); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t Stream, int *Result) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    return setResult(Result, D.Order.ordinalOf(Id));
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t Stream, unsigned *Result) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    return setResult(Result, D.Order.isBlocking(Id) ? cudaStreamDefault
                                                    : cudaStreamNonBlocking);
  });
}

cudaError_t cudaStreamGetId(cudaStream_t Stream, unsigned long long *Result) {
  return withStream(
      Stream, [&](Device &, StreamId Id) { return setResult(Result, Id); });
}

cudaError_t cudaStreamDestroy(cudaStream_t Stream) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    if (D.Order.isDefault(Id) || Stream == cudaStreamPerThread)
      return cudaErrorInvalidResourceHandle;
    D.Order.destroy(Id);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t Stream) {
  return withStream(Stream, [](Device &D, StreamId Id) {
    if (cudaError_t Error = D.Captures.checkWait(Id))
      return Error;
    D.hostWait(D.Order.record(Id));
    return cudaSuccess;
  });
}

// Work is always done by now, and a program that is told so has waited for it.
cudaError_t cudaStreamQuery(cudaStream_t Stream) {
  return cudaStreamSynchronize(Stream);
}
cudaError_t cudaEventQuery(cudaEvent_t Handle) {
  return cudaEventSynchronize(Handle);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t Stream, cudaEvent_t Handle,
                                unsigned Flags) {
  return withStream(Stream, [&](Device &, StreamId Id) {
    return withEvent(Handle, [&](Device &D, const EventState &E) {
      if (E.Captured)
        return D.Captures.wait(Id, *E.Captured);
      if (D.Captures.isCapturing(Id) && E.RecordedAt &&
          Flags != cudaEventWaitExternal)
        return D.Captures.invalidate(Id, cudaErrorStreamCaptureIsolation);
      return enqueue(Stream, [Handle](Device &Target, StreamId Lane) {
        if (auto Found = Target.Events.find(Handle);
            Found != Target.Events.end())
          Target.Order.wait(Lane, Found->second->Covers);
        return cudaSuccess;
      });
    });
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t Stream, cudaHostFn_t Call,
                               void *Data) {
  return runOnStream(Stream, [=](cudaError_t Status) {
    if (Status == cudaSuccess)
      Call(Data);
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t Stream,
                                  cudaStreamCallback_t Call, void *Data,
                                  unsigned) {
  return runOnStream(Stream,
                     [=](cudaError_t Status) { Call(Stream, Status, Data); });
}

cudaError_t cudaDeviceSynchronize() {
  return withDevice([](Device &D) {
    if (cudaError_t Error = D.Captures.checkDeviceWait(currentOrdinal()))
      return Error;
    D.synchronize();
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t *Result) {
  return cudaEventCreateWithFlags(Result, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *Result, unsigned Flags) {
  return withDevice([&](Device &D) {
    auto State = std::make_unique<EventState>();
    State->Ordinal = currentOrdinal();
    State->IsTimed = !(Flags & cudaEventDisableTiming);
    cudaError_t Error =
        setResult(Result, reinterpret_cast<cudaEvent_t>(State.get()));
    if (Error == cudaSuccess)
      D.Events[*Result] = std::move(State);
    return Error;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t Handle) {
  return withDevice([&](Device &D) {
    return D.Events.erase(Handle) ? cudaSuccess
                                  : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t Handle, cudaStream_t Stream) {
  return withStream(Stream, [&](Device &, StreamId Id) {
    return withEvent(Handle, [&](Device &D, EventState &E) {
      if (E.Ordinal != D.Order.ordinalOf(Id))
        return cudaErrorInvalidResourceHandle;
      E.Captured.reset();
      if (D.Captures.isCapturing(Id))
        return D.Captures.record(Id, E.Captured);
      if (cudaError_t Error = D.Captures.checkUse(Id))
        return Error;
      E.Covers = D.Order.record(Id);
      E.RecordedAt = std::chrono::steady_clock::now();
      return cudaSuccess;
    });
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t Handle, cudaStream_t Stream,
                                     unsigned Flags) {
  if (Flags != cudaEventRecordExternal)
    return cudaEventRecord(Handle, Stream);
  // Under capture, this is a node that records the event in each replay.
  return enqueue(Stream, [Handle](Device &D, StreamId Lane) {
    if (auto Found = D.Events.find(Handle); Found != D.Events.end()) {
      Found->second->Captured.reset();
      Found->second->Covers = D.Order.record(Lane);
      Found->second->RecordedAt = std::chrono::steady_clock::now();
    }
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t Handle) {
  return withEvent(Handle, [](Device &D, const EventState &E) {
    if (cudaError_t Error = E.Captured ? D.Captures.refuse(*E.Captured)
                                       : D.Captures.checkUnsafeCall())
      return Error;
    D.hostWait(E.Covers);
    return cudaSuccess;
  });
}

cudaError_t cudaEventElapsedTime(float *Result, cudaEvent_t Start,
                                 cudaEvent_t Stop) {
  return withEvent(Start, [&](Device &, const EventState &From) {
    return withEvent(Stop, [&](Device &, const EventState &To) {
      if (!From.IsTimed || !To.IsTimed || !From.RecordedAt || !To.RecordedAt ||
          From.Ordinal != To.Ordinal)
        return cudaErrorInvalidResourceHandle;
      using Milliseconds = std::chrono::duration<float, std::milli>;
      return setResult(Result,
                       Milliseconds(*To.RecordedAt - *From.RecordedAt).count());
    });
  });
}
