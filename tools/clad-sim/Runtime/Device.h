//===- Device.h - The state behind the runtime API ------------------------===//

#ifndef CLAD_SIM_RUNTIME_DEVICE_H
#define CLAD_SIM_RUNTIME_DEVICE_H

#include "Check/HostGuard.h"
#include "Exec/Launch.h"
#include "Runtime/Capture.h"
#include "Support/Options.h"

#include <chrono>
#include <cuda_runtime_api.h>
#include <mutex>

namespace clad::sim {

/// The limits of compute capability 9.0.
namespace limits {
constexpr unsigned ThreadsPerBlock = 1024;
constexpr std::array<unsigned, 3> BlockExtent = {1024, 1024, 64};
constexpr std::array<unsigned, 3> GridExtent = {INT32_MAX, 65535, 65535};
constexpr unsigned BlocksPerMultiprocessor = 32;
constexpr unsigned Registers = 65536;
constexpr unsigned SharedPerBlock = 48 << 10;
constexpr unsigned SharedPerBlockOptIn = 227 << 10;
constexpr unsigned SharedPerMultiprocessor = 228 << 10;
constexpr unsigned SharedReservedPerBlock = ReservedSharedBytes;
} // namespace limits

/// A fat binary, which is read when one of its kernels or variables is used.
struct Binary {
  const void *Wrapper = nullptr;
  std::array<std::unique_ptr<Module>, MaxDevices> Loaded;
  /// Where the host wants the address of each managed variable, by its name.
  std::multimap<std::string, void **> ManagedSlots;
  /// In place of the wrapper, if the program has loaded this as a library.
  std::string PTX = {};
};

/// What a host-side stub or shadow variable stands for.
struct DeviceSymbol {
  Binary *In;
  std::string Name;
};

struct EventState {
  StreamClock Covers;
  std::optional<std::chrono::steady_clock::time_point> RecordedAt;
  bool IsTimed = true;
  unsigned Ordinal = 0;
  /// Set if it was last recorded in a capture.
  std::optional<CapturedEvent> Captured;
};

/// What each device has to itself, apart from memory and streams.
struct Card {
  Pool *DefaultPool = nullptr, *CurrentPool = nullptr;
  /// A bit for each device that it has been given peer access to.
  uint32_t Peers = 0;
  std::map<cudaLimit, size_t> Limits = {
      {cudaLimitStackSize, 1 << 10},
      {cudaLimitPrintfFifoSize, 1 << 20},
      {cudaLimitMallocHeapSize, 8 << 20},
      {cudaLimitDevRuntimePendingLaunchCount, 2048},
      {cudaLimitMaxL2FetchGranularity, 64},
      {cudaLimitPersistingL2CacheSize, 0}};
};

/// The calling thread's device.
unsigned &currentOrdinal();

/// All the devices together.
class Device {
public:
  /// Never destroyed, since programs call the runtime from their destructors.
  static Device &get();

  bool exists(int Ordinal) const { return unsigned(Ordinal) < Cards.size(); }
  Card &card() { return Cards[currentOrdinal()]; }
  /// Onto the current device.
  Module &load(Binary &B);

  /// Counts towards --fail-alloc and, unless it is host memory, --memory.
  cudaError_t allocate(void **Result, MemoryKind Kind, size_t Size,
                       Pool *From = nullptr);
  /// Leaves out what the pools hold for later.
  uint64_t freeBytes(unsigned Ordinal) const;

  std::optional<StreamId> findStream(cudaStream_t Handle);
  static cudaStream_t handleOf(StreamId Id);
  /// Checks \p Op, which has been carried out, against pending work.
  void submit(StreamId Id, Operation Op);
  /// Allocating or freeing on a stream races with any use that is not ordered
  /// with it, just as a write of the whole would.
  void submitOverwrite(StreamId Id, const char *Call, const Allocation &A);
  void hostWait(const StreamClock &For);
  /// These are for the current device.
  void synchronize() { hostWait(Order.everythingOn(currentOrdinal())); }
  void reset();

  /// Prints what the options ask for at exit.
  void finish();

  /// Recursive, because a host function on a stream runs under it.
  std::recursive_mutex Mutex;
  const Options Settings;
  std::vector<Card> Cards;
  std::deque<Pool> Pools;
  AddressSpace Memory;
  StreamOrder Order;
  HostGuard Guard;
  Chooser Choices;
  CaptureTable Captures{Order};

  std::deque<Binary> Binaries;
  std::map<const void *, DeviceSymbol> Kernels, Variables;
  std::map<cudaEvent_t, std::unique_ptr<EventState>> Events;
  std::map<std::string, Stats> Counts;
  uint64_t Launches = 0;

  /// A kernel's failure shows once the host waits, and then in every call.
  cudaError_t Failure = cudaSuccess;
  bool FailureIsVisible = false;

private:
  Device();
  uint64_t bytesAllocated(unsigned Ordinal) const;

  uint64_t Allocations = 0, PeakBytes = 0;
};

/// The calling thread's last error.
cudaError_t &lastError();

/// Runs the body of an API function under the lock, and does the bookkeeping of
/// errors that all of them share.
template <class Function> cudaError_t withDevice(Function Body) {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  cudaError_t Result = D.FailureIsVisible ? D.Failure : Body(D);
  if (D.FailureIsVisible)
    Result = D.Failure;
  if (Result != cudaSuccess)
    lastError() = Result;
  return Result;
}

template <class Function>
cudaError_t withStream(cudaStream_t Handle, Function Body) {
  return withDevice([&](Device &D) {
    std::optional<StreamId> Id = D.findStream(Handle);
    return Id ? Body(D, *Id) : cudaErrorInvalidResourceHandle;
  });
}

/// Does \p Work on a stream now, or each time that the graph into which the
/// stream is captured is launched.
inline cudaError_t enqueue(cudaStream_t Handle, Work Body) {
  return withStream(Handle, [&](Device &D, StreamId Id) {
    if (D.Captures.isCapturing(Id))
      return D.Captures.add(Id, std::move(Body));
    cudaError_t Error = D.Captures.checkUse(Id);
    return Error ? Error : Body(D, Id);
  });
}

/// For a call that may wait for a device, which most captures forbid.
template <class Function> cudaError_t outsideCapture(Function Body) {
  return withDevice([&](Device &D) {
    cudaError_t Error = D.Captures.checkUnsafeCall();
    return Error ? Error : Body(D);
  });
}

template <class Function> cudaError_t withOrdinal(int Ordinal, Function Body) {
  return withDevice([&](Device &D) {
    return D.exists(Ordinal) ? Body(D) : cudaErrorInvalidDevice;
  });
}

template <class T, class U> cudaError_t setResult(T *Result, U Value) {
  if (!Result)
    return cudaErrorInvalidValue;
  *Result = Value;
  return cudaSuccess;
}

/// The whole of a function that returns one fact.
template <class T, class U> cudaError_t answer(T *Result, U Value) {
  return withDevice([&](Device &) { return setResult(Result, Value); });
}

} // namespace clad::sim

#endif // CLAD_SIM_RUNTIME_DEVICE_H
