//===- Device.cpp - The state behind the runtime API ----------------------===//

#include "Runtime/Device.h"

#include "Support/Report.h"

#include <csignal>
#include <link.h>

namespace clad::sim {
namespace {

/// Handles below this are the null, legacy and per-thread streams.
constexpr uint64_t FirstStreamHandle = 0x1000;

bool DeviceExists = false;
struct sigaction EarlierAction;

void handleSegmentationFault(int Signal, siginfo_t *Info, void *Context) {
  Device &D = Device::get();
  if (D.Memory.isReserved(toAddress(Info->si_addr))) {
    std::lock_guard Lock(D.Mutex);
    if (D.Guard.handleFault(toAddress(Info->si_addr)))
      return;
  }
  if (EarlierAction.sa_flags & SA_SIGINFO)
    return EarlierAction.sa_sigaction(Signal, Info, Context);
  sigaction(Signal, &EarlierAction, nullptr);
  raise(Signal);
}

// This library stands in for one major version. Calls meant for another would
// go to the real runtime without a word.
[[gnu::constructor]] void refuseOtherRuntimes() {
  auto Check = [](dl_phdr_info *Object, size_t, void *) {
    if (std::strstr(Object->dlpi_name, "libcudart.so"))
      reportUnsupported("the program uses " + quote(Object->dlpi_name) +
                        format(", but clad-sim was built for CUDA %d",
                               CUDART_VERSION / 1000));
    return 0;
  };
  dl_iterate_phdr(Check, nullptr);
}

// A library's destructors run after those of the program that uses it.
[[gnu::destructor]] void finishAtExit() {
  if (DeviceExists)
    Device::get().finish();
}

bool isProgramAllocation(const Allocation &A) {
  return !A.Freed && A.Kind != MemoryKind::Variable &&
         A.Kind != MemoryKind::Constant &&
         A.Kind != MemoryKind::ManagedVariable &&
         A.Kind != MemoryKind::Registered;
}

} // namespace

cudaError_t &lastError() {
  thread_local cudaError_t Error = cudaSuccess;
  return Error;
}

unsigned &currentOrdinal() {
  thread_local unsigned Ordinal = 0;
  return Ordinal;
}

Device::Device()
    : Settings(optionsFromEnvironment()), Cards(Settings.Devices),
      Order(Settings.Devices),
      Guard(Memory, Order, !Settings.ConcurrentManagedAccess),
      Choices(Settings.Seed) {
  for (Card &C : Cards)
    C.DefaultPool = C.CurrentPool = &Pools.emplace_back(Pools.size());
  struct sigaction Action = {};
  Action.sa_sigaction = handleSegmentationFault;
  Action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &Action, &EarlierAction);
  DeviceExists = true;
}

Device &Device::get() {
  static Device &Instance = *new Device();
  return Instance;
}

Module &Device::load(Binary &B) {
  std::unique_ptr<Module> &Loaded = B.Loaded[currentOrdinal()];
  if (Loaded)
    return *Loaded;
  const Module *Twin = nullptr;
  for (const std::unique_ptr<Module> &Other : B.Loaded)
    Twin = Other ? Other.get() : Twin;
  Loaded = std::make_unique<Module>(
      B.Wrapper ? readFatbin(B.Wrapper) : DeviceImage{B.PTX, {}, {}}, Memory,
      Settings.Seed, currentOrdinal(), Twin);
  for (const auto &[Name, Slot] : B.ManagedSlots) {
    const Allocation *A = Loaded->variable(Name);
    if (!A || !A->isManaged())
      continue;
    *Slot = toPointer(A->Base);
    // Such a variable's symbol is its address.
    Variables[*Slot] = {&B, Name};
  }
  return *Loaded;
}

uint64_t Device::bytesAllocated(unsigned Ordinal) const {
  return Memory.bytesInUse(MemoryKind::Device, Ordinal) +
         Memory.bytesInUse(MemoryKind::Managed, Ordinal);
}

uint64_t Device::freeBytes(unsigned Ordinal) const {
  uint64_t Free = Settings.MemoryBytes - bytesAllocated(Ordinal);
  for (const Pool &P : Pools)
    Free -= P.Ordinal == Ordinal ? P.idle() : 0;
  return Free;
}

cudaError_t Device::allocate(void **Result, MemoryKind Kind, size_t Size,
                             Pool *From) {
  cudaError_t Error = setResult(Result, nullptr);
  if (Error != cudaSuccess || !Size)
    return Error;
  if (++Allocations == Settings.FailAllocation)
    return cudaErrorMemoryAllocation;
  unsigned Ordinal = From ? From->Ordinal : currentOrdinal();
  if (Kind != MemoryKind::Pinned &&
      Size > freeBytes(Ordinal) + (From ? From->idle() : 0)) {
    // The driver takes back what the pools hold before it gives up.
    for (Pool &P : Pools)
      if (P.Ordinal == Ordinal)
        P.trimTo(0);
    if (Size > freeBytes(Ordinal))
      return cudaErrorMemoryAllocation;
  }
  Allocation *A =
      Memory.allocate(Kind, Size, format("#%lu", Allocations), Ordinal);
  if (!A)
    return cudaErrorMemoryAllocation;
  A->Source = From;
  if (From)
    From->take(Size);
  PeakBytes = std::max(PeakBytes, bytesAllocated(Ordinal));
  return setResult(Result, toPointer(A->Base));
}

cudaStream_t Device::handleOf(StreamId Id) {
  return reinterpret_cast<cudaStream_t>(FirstStreamHandle + Id);
}

std::optional<StreamId> Device::findStream(cudaStream_t Handle) {
  if (!Handle || Handle == cudaStreamLegacy)
    return DefaultStream + currentOrdinal();
  if (Handle == cudaStreamPerThread) {
    thread_local std::array<std::optional<StreamId>, MaxDevices> OwnStreams;
    std::optional<StreamId> &Own = OwnStreams[currentOrdinal()];
    if (!Own)
      Own = Order.create(/*Blocking=*/true, currentOrdinal());
    return Own;
  }
  StreamId Id = toAddress(Handle) - FirstStreamHandle;
  return Order.exists(Id) ? std::optional(Id) : std::nullopt;
}

void Device::submit(StreamId Id, Operation Op) {
  if (!Settings.RaceCheck)
    return;
  if (std::optional<StreamOrder::Clash> Clash = Order.findClash(Id, Op))
    reportFault(
        format("data race between streams\n  %s at ", nameOf(Clash->At.Mine)) +
        Memory.describe(Clash->At.Address) + "\n  by " +
        Order.describe(Op, Id) +
        format("\n  is not ordered with the %s\n  by ",
               nameOf(Clash->At.Theirs)) +
        Clash->With);
  HostGuard::Pause Pause(Guard);
  Guard.watch(Op);
  Order.submit(Id, std::move(Op));
}

void Device::submitOverwrite(StreamId Id, const char *Call,
                             const Allocation &A) {
  Operation Op;
  Op.Description = Call;
  Op.Touched.add(AccessKind::Write, A.Base, A.Size);
  submit(Id, std::move(Op));
}

void Device::hostWait(const StreamClock &For) {
  FailureIsVisible = Failure != cudaSuccess;
  for (Pool &P : Pools)
    P.trimTo(P.ReleaseThreshold);
  if (!Order.hostWait(For))
    return;
  HostGuard::Pause Pause(Guard);
  Guard.watchOnlyPending();
}

void Device::reset() {
  unsigned Ordinal = currentOrdinal();
  synchronize();
  // Pools, and what was taken from them, outlast a reset.
  for (auto &[Base, A] : Memory.allocations())
    if (isProgramAllocation(A) && A.Ordinal == Ordinal && !A.Source)
      Memory.release(A);
  card().Peers = 0;
  for (const Binary &B : Binaries)
    if (B.Loaded[Ordinal])
      B.Loaded[Ordinal]->initializeVariables();
  Failure = lastError() = cudaSuccess;
  FailureIsVisible = false;
}

void Device::finish() {
  std::lock_guard Lock(Mutex);
  if (Settings.Stats) {
    for (const auto &[Name, Count] : Counts)
      print(Count.render(Name));
    print(format(
        "clad-sim: memory stats\n  allocations: %lu\n  peak-bytes: %lu\n",
        Allocations, PeakBytes));
  }
  if (!Settings.LeakCheck)
    return;
  std::string Leaks;
  for (const auto &[Base, A] : Memory.allocations())
    if (isProgramAllocation(A))
      Leaks += "\n  " + A.describe();
  if (!Leaks.empty())
    reportFault("memory was not freed" + Leaks);
}

} // namespace clad::sim
