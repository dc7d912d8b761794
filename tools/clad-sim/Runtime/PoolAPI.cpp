//===- PoolAPI.cpp - Memory pools -----------------------------------------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

using namespace clad::sim;

namespace {

cudaMemPool_t handleOf(Pool &P) { return reinterpret_cast<cudaMemPool_t>(&P); }

template <class Function>
cudaError_t withPool(cudaMemPool_t Handle, Function Body) {
  return withDevice([&](Device &D) {
    for (Pool &P : D.Pools)
      if (handleOf(P) == Handle && !P.Destroyed)
        return Body(D, P);
    return cudaErrorInvalidValue;
  });
}

/// Without a pool, from the current one of the stream's device. A graph's
/// memory is allocated once, when it is captured.
cudaError_t allocateOnStream(Pool *From, void **Result, size_t Size,
                             cudaStream_t Stream, const char *Call) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    cudaError_t Error =
        D.allocate(Result, MemoryKind::Device, Size,
                   From ? From : D.Cards[D.Order.ordinalOf(Id)].CurrentPool);
    if (Error || !Size)
      return Error;
    Allocation *A = D.Memory.find(toAddress(*Result));
    if (Graph *G = D.Captures.graphOf(Id))
      G->Allocated.insert(A);
    return enqueue(Stream, [A, Call](Device &Target, StreamId Lane) {
      Target.submitOverwrite(Lane, Call, *A);
      return cudaSuccess;
    });
  });
}

uint64_t &counterOf(Pool &P, cudaMemPoolAttr Attribute) {
  switch (Attribute) {
  case cudaMemPoolAttrReleaseThreshold:
    return P.ReleaseThreshold;
  case cudaMemPoolAttrReservedMemCurrent:
    return P.Reserved;
  case cudaMemPoolAttrReservedMemHigh:
    return P.ReservedHigh;
  case cudaMemPoolAttrUsedMemCurrent:
    return P.Used;
  case cudaMemPoolAttrUsedMemHigh:
    return P.UsedHigh;
  default:
    reportUnsupported(format("pool attribute %d is not supported", Attribute));
  }
}

} // namespace

cudaError_t cudaMemPoolCreate(cudaMemPool_t *Result,
                              const cudaMemPoolProps *Properties) {
  return withDevice([&](Device &D) {
    if (!Result || !Properties ||
        Properties->allocType == cudaMemAllocationTypeInvalid ||
        Properties->location.type == cudaMemLocationTypeInvalid)
      return cudaErrorInvalidValue;
    if (Properties->allocType != cudaMemAllocationTypePinned ||
        Properties->location.type != cudaMemLocationTypeDevice ||
        Properties->maxSize)
      reportUnsupported("only pools of device memory without a maximum size "
                        "are supported");
    int Ordinal = Properties->location.id;
    return D.exists(Ordinal)
               ? setResult(Result, handleOf(D.Pools.emplace_back(Ordinal)))
               : cudaErrorInvalidValue;
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t Handle) {
  return withPool(Handle, [](Device &D, Pool &P) {
    Card &C = D.Cards[P.Ordinal];
    if (&P == C.DefaultPool)
      return cudaErrorInvalidValue;
    if (&P == C.CurrentPool)
      C.CurrentPool = C.DefaultPool;
    P.Destroyed = true;
    P.trimTo(0);
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *Result, int Ordinal) {
  return withOrdinal(Ordinal, [&](Device &D) {
    return setResult(Result, handleOf(*D.Cards[Ordinal].DefaultPool));
  });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *Result, int Ordinal) {
  return withOrdinal(Ordinal, [&](Device &D) {
    return setResult(Result, handleOf(*D.Cards[Ordinal].CurrentPool));
  });
}

cudaError_t cudaDeviceSetMemPool(int Ordinal, cudaMemPool_t Handle) {
  return withPool(Handle, [&](Device &D, Pool &P) {
    return unsigned(Ordinal) == P.Ordinal
               ? setResult(&D.Cards[Ordinal].CurrentPool, &P)
               : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t Handle,
                                 const cudaMemAccessDesc *Grants,
                                 size_t Count) {
  return withPool(Handle, [&](Device &D, Pool &P) {
    for (size_t I = 0; I < Count; ++I) {
      int Peer = Grants[I].location.id;
      if (!D.exists(Peer) ||
          (unsigned(Peer) != P.Ordinal && !D.Settings.PeerAccess))
        return cudaErrorInvalidDevice;
      P.Peers &= ~(1U << Peer);
      P.Peers |= uint32_t(Grants[I].flags != cudaMemAccessFlagsProtNone)
                 << Peer;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t Handle,
                                    cudaMemPoolAttr Attribute, void *Result) {
  return withPool(Handle, [&](Device &, Pool &P) {
    return setResult(static_cast<uint64_t *>(Result), counterOf(P, Attribute));
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t Handle,
                                    cudaMemPoolAttr Attribute, void *Value) {
  return withPool(Handle, [&](Device &, Pool &P) {
    if (!Value)
      return cudaErrorInvalidValue;
    uint64_t &Counter = counterOf(P, Attribute);
    uint64_t Wanted = *static_cast<const uint64_t *>(Value);
    // A high-water mark can only be reset, and the current values not even so.
    bool IsMark = &Counter == &P.UsedHigh || &Counter == &P.ReservedHigh;
    if (&Counter != &P.ReleaseThreshold && (!IsMark || Wanted))
      return cudaErrorInvalidValue;
    Counter = Wanted;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t Handle, size_t Keep) {
  return withPool(Handle, [&](Device &, Pool &P) {
    P.trimTo(Keep);
    return cudaSuccess;
  });
}

cudaError_t cudaMallocAsync(void **Result, size_t Size, cudaStream_t Stream) {
  return allocateOnStream(nullptr, Result, Size, Stream, "cudaMallocAsync");
}

cudaError_t cudaMallocFromPoolAsync(void **Result, size_t Size,
                                    cudaMemPool_t Handle, cudaStream_t Stream) {
  return withPool(Handle, [&](Device &, Pool &P) {
    return allocateOnStream(&P, Result, Size, Stream,
                            "cudaMallocFromPoolAsync");
  });
}
