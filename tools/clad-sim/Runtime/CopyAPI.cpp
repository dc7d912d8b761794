//===- CopyAPI.cpp - Copies, fills and device variables -------------------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

using namespace clad::sim;

namespace {

/// One end of a copy.
struct Region {
  const void *Pointer;
  size_t Pitch;
  size_t RowsPerSlice = 0;
  uint8_t *Bytes = nullptr;
  /// Null for the program's ordinary, pageable memory.
  const Allocation *In = nullptr;

  bool isOnDeviceOnly() const { return In && !In->isHostVisible(); }
  size_t offsetOf(size_t Slice, size_t Row) const {
    return (Slice * RowsPerSlice + Row) * Pitch;
  }
};

/// A copy or a fill of Depth slices of Height rows of Width bytes.
struct Transfer {
  const char *Call;
  size_t Width, Height;
  /// Only the Async calls name a stream.
  std::optional<cudaStream_t> Stream = std::nullopt;
  size_t Depth = 1;

  bool isEmpty() const { return !Width || !Height || !Depth; }
  bool fitsSlices(const Region &R) const {
    return Depth == 1 || Height <= R.RowsPerSlice;
  }
  template <class Function> void forEachRow(Function Visit) const {
    for (size_t Slice = 0; Slice < Depth; ++Slice)
      for (size_t Row = 0; Row < Height; ++Row)
        Visit(Slice, Row);
  }
};

// The real runtime also answers these with an error, which the program may be
// ready for; the warning is for the programs that never look.
bool resolve(Device &D, const Transfer &T, Region &R, bool MustBeDevice,
             AccessKind Kind, Footprint &Touched) {
  uint64_t Address = toAddress(R.Pointer);
  uint64_t Span = 0;
  if (!T.fitsSlices(R) ||
      __builtin_mul_overflow(R.RowsPerSlice, T.Depth - 1, &Span) ||
      __builtin_add_overflow(Span, T.Height - 1, &Span) ||
      __builtin_mul_overflow(Span, R.Pitch, &Span) ||
      __builtin_add_overflow(Span, T.Width, &Span))
    return false;
  R.In = D.Memory.find(Address);
  if (R.In ? !R.In->contains(Address, Span)
           : MustBeDevice || !Address || D.Memory.isReserved(Address)) {
    warn(format("%s cannot %s %lu bytes at ", T.Call, nameOf(Kind), Span) +
         D.Memory.describe(Address));
    return false;
  }
  R.Bytes = R.In ? R.In->Data + (Address - R.In->Base) : toPointer(Address);
  if (R.In)
    T.forEachRow([&](size_t Slice, size_t Row) {
      Touched.add(Kind, Address + R.offsetOf(Slice, Row), T.Width);
    });
  return true;
}

void submit(Device &D, StreamId Id, const Transfer &T, Footprint Touched,
            bool HostWaits) {
  D.submit(Id, {T.Call, std::move(Touched)});
  if (HostWaits)
    D.hostWait(D.Order.record(Id));
}

/// A copy between two devices that names no stream takes its turn on both.
void submitBetween(Device &D, StreamId Id, const Transfer &T, Footprint Touched,
                   std::array<unsigned, 2> Ordinals) {
  for (unsigned Ordinal : Ordinals)
    D.Order.wait(Id, StreamClock(D.Order.record(DefaultStream + Ordinal)));
  submit(D, Id, T, std::move(Touched), /*HostWaits=*/false);
  for (unsigned Ordinal : Ordinals)
    D.Order.waitOn(Ordinal, StreamClock(D.Order.record(Id)));
}

cudaError_t copy(const Transfer &T, Region To, Region From,
                 cudaMemcpyKind Kind) {
  return enqueue(T.Stream.value_or(nullptr), [=](Device &D,
                                                 StreamId Id) mutable {
    if (unsigned(Kind) > cudaMemcpyDefault)
      return cudaErrorInvalidMemcpyDirection;
    if (T.Width > To.Pitch || T.Width > From.Pitch)
      return cudaErrorInvalidPitchValue;
    if (T.isEmpty())
      return cudaSuccess;
    bool OnDevice = Kind == cudaMemcpyDeviceToDevice;
    Footprint Touched;
    if (!resolve(D, T, To, OnDevice || Kind == cudaMemcpyHostToDevice,
                 AccessKind::Write, Touched) ||
        !resolve(D, T, From, OnDevice || Kind == cudaMemcpyDeviceToHost,
                 AccessKind::Read, Touched))
      return cudaErrorInvalidValue;
    HostGuard::Pause Pause(D.Guard);
    T.forEachRow([&](size_t Slice, size_t Row) {
      std::memmove(To.Bytes + To.offsetOf(Slice, Row),
                   From.Bytes + From.offsetOf(Slice, Row), T.Width);
    });
    bool StaysOnDevices = To.isOnDeviceOnly() && From.isOnDeviceOnly();
    if (!T.Stream && StaysOnDevices && To.In->Ordinal != From.In->Ordinal) {
      submitBetween(D, Id, T, std::move(Touched),
                    {To.In->Ordinal, From.In->Ordinal});
      return cudaSuccess;
    }
    // Even an Async copy into pageable memory waits, and even a plain copy
    // within the device does not.
    submit(D, Id, T, std::move(Touched), T.Stream ? !To.In : !StaysOnDevices);
    return cudaSuccess;
  });
}

cudaError_t fill(const Transfer &T, Region To, int Value) {
  return enqueue(
      T.Stream.value_or(nullptr), [=](Device &D, StreamId Id) mutable {
        if (T.isEmpty())
          return cudaSuccess;
        Footprint Touched;
        if (T.Width > To.Pitch ||
            !resolve(D, T, To, true, AccessKind::Write, Touched))
          return cudaErrorInvalidValue;
        HostGuard::Pause Pause(D.Guard);
        T.forEachRow([&](size_t Slice, size_t Row) {
          std::memset(To.Bytes + To.offsetOf(Slice, Row), Value, T.Width);
        });
        submit(D, Id, T, std::move(Touched), !T.Stream && !To.isOnDeviceOnly());
        return cudaSuccess;
      });
}

cudaError_t copyPeer(const Transfer &T, void *To, int ToOrdinal,
                     const void *From, int FromOrdinal) {
  return withOrdinal(ToOrdinal, [&](Device &D) {
    return D.exists(FromOrdinal) ? copy(T, {To, T.Width}, {From, T.Width},
                                        cudaMemcpyDeviceToDevice)
                                 : cudaErrorInvalidDevice;
  });
}

Region regionOf(const cudaPitchedPtr &Volume, cudaPos Corner = {}) {
  Region R{Volume.ptr, Volume.pitch, Volume.ysize};
  R.Pointer = toPointer(toAddress(Volume.ptr) + R.offsetOf(Corner.z, Corner.y) +
                        Corner.x);
  return R;
}

cudaError_t copyVolume(const char *Call, const cudaMemcpy3DParms *P,
                       std::optional<cudaStream_t> Stream) {
  if (!P)
    return lastError() = cudaErrorInvalidValue;
  if (P->srcArray || P->dstArray)
    reportUnsupported("CUDA arrays are not supported");
  auto [Width, Height, Depth] = P->extent;
  return copy({Call, Width, Height, Stream, Depth},
              regionOf(P->dstPtr, P->dstPos), regionOf(P->srcPtr, P->srcPos),
              P->kind);
}

template <class Function>
cudaError_t withVariable(const void *Shadow, Function Body) {
  return withDevice([&](Device &D) {
    auto Found = D.Variables.find(Shadow);
    if (Found == D.Variables.end())
      return cudaErrorInvalidSymbol;
    const Allocation *A =
        D.load(*Found->second.In).variable(Found->second.Name);
    return A ? Body(*A) : cudaErrorInvalidSymbol;
  });
}

cudaError_t copySymbol(const Transfer &T, const void *Shadow, size_t Offset,
                       const void *Other, cudaMemcpyKind Kind,
                       cudaMemcpyKind HostKind) {
  return withVariable(Shadow, [&](const Allocation &A) {
    if (Kind != HostKind && Kind != cudaMemcpyDeviceToDevice &&
        Kind != cudaMemcpyDefault)
      return cudaErrorInvalidMemcpyDirection;
    if (Offset > A.Size)
      return cudaErrorInvalidValue;
    Region Symbol{toPointer(A.Base + Offset), T.Width};
    Region Rest{Other, T.Width};
    return HostKind == cudaMemcpyHostToDevice ? copy(T, Symbol, Rest, Kind)
                                              : copy(T, Rest, Symbol, Kind);
  });
}

} // namespace

cudaError_t cudaMemcpy(void *To, const void *From, size_t Size,
                       cudaMemcpyKind Kind) {
  return copy({"cudaMemcpy", Size, 1}, {To, Size}, {From, Size}, Kind);
}

cudaError_t cudaMemcpyAsync(void *To, const void *From, size_t Size,
                            cudaMemcpyKind Kind, cudaStream_t Stream) {
  return copy({"cudaMemcpyAsync", Size, 1, Stream}, {To, Size}, {From, Size},
              Kind);
}

cudaError_t cudaMemcpyPeer(void *To, int ToOrdinal, const void *From,
                           int FromOrdinal, size_t Size) {
  return copyPeer({"cudaMemcpyPeer", Size, 1}, To, ToOrdinal, From,
                  FromOrdinal);
}

cudaError_t cudaMemcpyPeerAsync(void *To, int ToOrdinal, const void *From,
                                int FromOrdinal, size_t Size,
                                cudaStream_t Stream) {
  return copyPeer({"cudaMemcpyPeerAsync", Size, 1, Stream}, To, ToOrdinal, From,
                  FromOrdinal);
}

cudaError_t cudaMemcpy2D(void *To, size_t ToPitch, const void *From,
                         size_t FromPitch, size_t Width, size_t Height,
                         cudaMemcpyKind Kind) {
  return copy({"cudaMemcpy2D", Width, Height}, {To, ToPitch}, {From, FromPitch},
              Kind);
}

cudaError_t cudaMemcpy2DAsync(void *To, size_t ToPitch, const void *From,
                              size_t FromPitch, size_t Width, size_t Height,
                              cudaMemcpyKind Kind, cudaStream_t Stream) {
  return copy({"cudaMemcpy2DAsync", Width, Height, Stream}, {To, ToPitch},
              {From, FromPitch}, Kind);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *Parameters) {
  return copyVolume("cudaMemcpy3D", Parameters, std::nullopt);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *Parameters,
                              cudaStream_t Stream) {
  return copyVolume("cudaMemcpy3DAsync", Parameters, Stream);
}

cudaError_t cudaMemcpyToSymbol(const void *Symbol, const void *From,
                               size_t Size, size_t Offset,
                               cudaMemcpyKind Kind) {
  return copySymbol({"cudaMemcpyToSymbol", Size, 1}, Symbol, Offset, From, Kind,
                    cudaMemcpyHostToDevice);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *Symbol, const void *From,
                                    size_t Size, size_t Offset,
                                    cudaMemcpyKind Kind, cudaStream_t Stream) {
  return copySymbol({"cudaMemcpyToSymbolAsync", Size, 1, Stream}, Symbol,
                    Offset, From, Kind, cudaMemcpyHostToDevice);
}

cudaError_t cudaMemcpyFromSymbol(void *To, const void *Symbol, size_t Size,
                                 size_t Offset, cudaMemcpyKind Kind) {
  return copySymbol({"cudaMemcpyFromSymbol", Size, 1}, Symbol, Offset, To, Kind,
                    cudaMemcpyDeviceToHost);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *To, const void *Symbol, size_t Size,
                                      size_t Offset, cudaMemcpyKind Kind,
                                      cudaStream_t Stream) {
  return copySymbol({"cudaMemcpyFromSymbolAsync", Size, 1, Stream}, Symbol,
                    Offset, To, Kind, cudaMemcpyDeviceToHost);
}

cudaError_t cudaGetSymbolAddress(void **Result, const void *Symbol) {
  return withVariable(Symbol, [&](const Allocation &A) {
    return setResult(Result, toPointer(A.Base));
  });
}

cudaError_t cudaGetSymbolSize(size_t *Result, const void *Symbol) {
  return withVariable(
      Symbol, [&](const Allocation &A) { return setResult(Result, A.Size); });
}

cudaError_t cudaMemset(void *To, int Value, size_t Size) {
  return fill({"cudaMemset", Size, 1}, {To, Size}, Value);
}

cudaError_t cudaMemsetAsync(void *To, int Value, size_t Size,
                            cudaStream_t Stream) {
  return fill({"cudaMemsetAsync", Size, 1, Stream}, {To, Size}, Value);
}

cudaError_t cudaMemset2D(void *To, size_t Pitch, int Value, size_t Width,
                         size_t Height) {
  return fill({"cudaMemset2D", Width, Height}, {To, Pitch}, Value);
}

cudaError_t cudaMemset2DAsync(void *To, size_t Pitch, int Value, size_t Width,
                              size_t Height, cudaStream_t Stream) {
  return fill({"cudaMemset2DAsync", Width, Height, Stream}, {To, Pitch}, Value);
}

cudaError_t cudaMemset3D(cudaPitchedPtr To, int Value, cudaExtent Extent) {
  auto [Width, Height, Depth] = Extent;
  return fill({"cudaMemset3D", Width, Height, std::nullopt, Depth},
              regionOf(To), Value);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr To, int Value, cudaExtent Extent,
                              cudaStream_t Stream) {
  auto [Width, Height, Depth] = Extent;
  return fill({"cudaMemset3DAsync", Width, Height, Stream, Depth}, regionOf(To),
              Value);
}
