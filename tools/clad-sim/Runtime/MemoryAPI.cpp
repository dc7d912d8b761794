//===- MemoryAPI.cpp - Allocating and describing memory -------------------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

#include <cuda.h>

using namespace clad::sim;

namespace {

constexpr size_t PitchAlignment = 512;

cudaError_t allocate(void **Result, MemoryKind Kind, size_t Size) {
  return outsideCapture(
      [&](Device &D) { return D.allocate(Result, Kind, Size); });
}

/// Only what a graph has allocated can be freed in it, and lasts as long as it.
cudaError_t freeInGraph(Device &D, StreamId Id, Allocation &A) {
  Graph &G = *D.Captures.graphOf(Id);
  if (!G.Allocated.erase(&A))
    return cudaErrorInvalidValue;
  G.Held.emplace_back(&A, [&D](Allocation *Held) { D.Memory.release(*Held); });
  return D.Captures.add(Id, [&A](Device &Target, StreamId Lane) {
    Target.submitOverwrite(Lane, "cudaFreeAsync", A);
    return cudaSuccess;
  });
}

/// Without a stream, this waits for the device, as the real calls do.
cudaError_t deallocate(Device &D, const char *Call, void *Pointer, bool OnHost,
                       std::optional<StreamId> Stream = std::nullopt) {
  if (!Pointer)
    return cudaSuccess;
  Allocation *A = D.Memory.find(toAddress(Pointer));
  if (!A || A->Base != toAddress(Pointer) ||
      (OnHost
           ? A->Kind != MemoryKind::Pinned
           : A->Kind != MemoryKind::Device && A->Kind != MemoryKind::Managed)) {
    warn(format("%s cannot free ", Call) +
         D.Memory.describe(toAddress(Pointer)));
    return cudaErrorInvalidValue;
  }
  if (Stream && D.Captures.isCapturing(*Stream))
    return freeInGraph(D, *Stream, *A);
  if (cudaError_t Error =
          Stream ? D.Captures.checkUse(*Stream) : D.Captures.checkUnsafeCall())
    return Error;
  if (Stream)
    D.submitOverwrite(*Stream, Call, *A);
  else
    D.hostWait(A->isHostVisible() ? D.Order.everything()
                                  : D.Order.everythingOn(A->Ordinal));
  D.Memory.release(*A);
  return cudaSuccess;
}

/// There is only one memory here, so a valid hint about placement is a no-op.
cudaError_t checkHint(const void *Pointer, size_t Size, int Target,
                      cudaStream_t Stream) {
  return withStream(Stream, [&](Device &D, StreamId) {
    const Allocation *A = D.Memory.find(toAddress(Pointer));
    if (!A || !A->isManaged() || !Size ||
        !A->contains(toAddress(Pointer), Size))
      return cudaErrorInvalidValue;
    if (!D.Settings.ConcurrentManagedAccess)
      return cudaErrorInvalidDevice;
    return D.exists(Target) || Target == cudaCpuDeviceId
               ? cudaSuccess
               : cudaErrorInvalidDevice;
  });
}

int deviceOf(cudaMemLocation Where) {
  return Where.type == cudaMemLocationTypeDevice ? Where.id : cudaCpuDeviceId;
}

CUresult getAddressRange(CUdeviceptr *Base, size_t *Size, CUdeviceptr Pointer) {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  const Allocation *A = D.Memory.find(Pointer);
  if (!A)
    return CUDA_ERROR_NOT_FOUND;
  // Either result may be null.
  setResult(Base, A->Base);
  setResult(Size, A->Size);
  return CUDA_SUCCESS;
}

/// Knows only the buffer's id. An address is never used twice here, so it
/// serves.
CUresult getPointerAttribute(void *Result, CUpointer_attribute Attribute,
                             CUdeviceptr Pointer) {
  if (Attribute != CU_POINTER_ATTRIBUTE_BUFFER_ID)
    return CUDA_ERROR_NOT_SUPPORTED;
  return getAddressRange(static_cast<CUdeviceptr *>(Result), nullptr, Pointer);
}

} // namespace

cudaError_t cudaMalloc(void **Result, size_t Size) {
  return allocate(Result, MemoryKind::Device, Size);
}

cudaError_t cudaMallocManaged(void **Result, size_t Size, unsigned Flags) {
  return outsideCapture([&](Device &D) {
    cudaError_t Error = D.allocate(Result, MemoryKind::Managed, Size);
    if (!Error && !D.Settings.ConcurrentManagedAccess)
      D.Guard.attach(toAddress(*Result), Flags != cudaMemAttachHost);
    return Error;
  });
}

cudaError_t cudaMallocHost(void **Result, size_t Size) {
  return allocate(Result, MemoryKind::Pinned, Size);
}

cudaError_t cudaHostAlloc(void **Result, size_t Size, unsigned) {
  return allocate(Result, MemoryKind::Pinned, Size);
}

cudaError_t cudaMallocPitch(void **Result, size_t *Pitch, size_t Width,
                            size_t Height) {
  return outsideCapture([&](Device &D) {
    if (cudaError_t Error = setResult(Pitch, alignTo(Width, PitchAlignment)))
      return Error;
    size_t Size = 0;
    if (*Pitch < Width || __builtin_mul_overflow(*Pitch, Height, &Size))
      return cudaErrorMemoryAllocation;
    return D.allocate(Result, MemoryKind::Device, Size);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr *Result, cudaExtent Extent) {
  if (!Result)
    return lastError() = cudaErrorInvalidValue;
  size_t Rows = 0;
  if (__builtin_mul_overflow(Extent.height, Extent.depth, &Rows))
    return lastError() = cudaErrorMemoryAllocation;
  *Result = {nullptr, 0, Extent.width, Extent.height};
  return cudaMallocPitch(&Result->ptr, &Result->pitch, Extent.width, Rows);
}

cudaError_t cudaFree(void *Pointer) {
  return withDevice(
      [&](Device &D) { return deallocate(D, "cudaFree", Pointer, false); });
}

cudaError_t cudaFreeHost(void *Pointer) {
  return withDevice(
      [&](Device &D) { return deallocate(D, "cudaFreeHost", Pointer, true); });
}

cudaError_t cudaFreeAsync(void *Pointer, cudaStream_t Stream) {
  return withStream(Stream, [&](Device &D, StreamId Id) {
    return deallocate(D, "cudaFreeAsync", Pointer, false, Id);
  });
}

cudaError_t cudaHostRegister(void *Pointer, size_t Size, unsigned) {
  return outsideCapture([&](Device &D) {
    if (!Pointer || !Size)
      return cudaErrorInvalidValue;
    return D.Memory.adopt(toAddress(Pointer), Size)
               ? cudaSuccess
               : cudaErrorHostMemoryAlreadyRegistered;
  });
}

cudaError_t cudaHostUnregister(void *Pointer) {
  return withDevice([&](Device &D) {
    Allocation *A = D.Memory.find(toAddress(Pointer));
    if (!A || A->Kind != MemoryKind::Registered ||
        A->Base != toAddress(Pointer))
      return cudaErrorHostMemoryNotRegistered;
    D.hostWait(D.Order.everything());
    D.Memory.release(*A);
    return cudaSuccess;
  });
}

cudaError_t cudaHostGetDevicePointer(void **Result, void *Pointer, unsigned) {
  return withDevice([&](Device &D) {
    const Allocation *A = D.Memory.find(toAddress(Pointer));
    return A && A->isHostVisible() ? setResult(Result, Pointer)
                                   : cudaErrorInvalidValue;
  });
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *Pointer, size_t Size,
                                 cudaMemLocation Where, unsigned,
                                 cudaStream_t Stream) {
  return checkHint(Pointer, Size, deviceOf(Where), Stream);
}

cudaError_t cudaMemAdvise(const void *Pointer, size_t Size, cudaMemoryAdvise,
                          cudaMemLocation Where) {
  return checkHint(Pointer, Size, deviceOf(Where), nullptr);
}
#else
cudaError_t cudaMemPrefetchAsync(const void *Pointer, size_t Size, int Target,
                                 cudaStream_t Stream) {
  return checkHint(Pointer, Size, Target, Stream);
}

cudaError_t cudaMemPrefetchAsync_v2(const void *Pointer, size_t Size,
                                    cudaMemLocation Where, unsigned,
                                    cudaStream_t Stream) {
  return checkHint(Pointer, Size, deviceOf(Where), Stream);
}

cudaError_t cudaMemAdvise(const void *Pointer, size_t Size, cudaMemoryAdvise,
                          int Target) {
  return checkHint(Pointer, Size, Target, nullptr);
}

cudaError_t cudaMemAdvise_v2(const void *Pointer, size_t Size, cudaMemoryAdvise,
                             cudaMemLocation Where) {
  return checkHint(Pointer, Size, deviceOf(Where), nullptr);
}
#endif

cudaError_t cudaStreamAttachMemAsync(cudaStream_t Stream, void *Pointer,
                                     size_t Size, unsigned Flags) {
  return withStream(Stream, [&](Device &D, StreamId) {
    const Allocation *A = D.Memory.find(toAddress(Pointer));
    if (!A || !A->isManaged() || !A->contains(toAddress(Pointer), Size))
      return cudaErrorInvalidValue;
    D.Guard.attach(A->Base, Flags == cudaMemAttachGlobal);
    return cudaSuccess;
  });
}

cudaError_t cudaMemGetInfo(size_t *Free, size_t *Total) {
  return withDevice([&](Device &D) {
    setResult(Free, D.freeBytes(currentOrdinal()));
    setResult(Total, D.Settings.MemoryBytes);
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *Result,
                                     const void *Pointer) {
  return withDevice([&](Device &D) {
    cudaPointerAttributes Found = {};
    Found.device = cudaInvalidDeviceId;
    Found.hostPointer = const_cast<void *>(Pointer);
    if (const Allocation *A = D.Memory.find(toAddress(Pointer))) {
      Found.device = A->Ordinal;
      Found.devicePointer = Found.hostPointer;
      Found.type = A->isManaged() ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
      if (!A->isHostVisible()) {
        Found.type = cudaMemoryTypeDevice;
        Found.hostPointer = nullptr;
      }
    }
    return setResult(Result, Found);
  });
}

cudaError_t
cudaGetDriverEntryPointByVersion(const char *Name, void **Result, unsigned,
                                 unsigned long long,
                                 cudaDriverEntryPointQueryResult *Status) {
  if (!Name)
    return lastError() = cudaErrorInvalidValue;
  void *Known = nullptr;
  if (std::string_view(Name) == "cuMemGetAddressRange")
    Known = reinterpret_cast<void *>(getAddressRange);
  else if (std::string_view(Name) == "cuPointerGetAttribute")
    Known = reinterpret_cast<void *>(getPointerAttribute);
  else
    warn("driver function " + quote(Name) + " is not supported");
  setResult(Status, Known ? cudaDriverEntryPointSuccess
                          : cudaDriverEntryPointSymbolNotFound);
  return answer(Result, Known);
}

cudaError_t cudaGetDriverEntryPoint(const char *Name, void **Result,
                                    unsigned long long Flags,
                                    cudaDriverEntryPointQueryResult *Status) {
  return cudaGetDriverEntryPointByVersion(Name, Result, CUDART_VERSION, Flags,
                                          Status);
}
