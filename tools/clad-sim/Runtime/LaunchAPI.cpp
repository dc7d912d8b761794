//===- LaunchAPI.cpp - Registering, describing and launching kernels ------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

#include <algorithm>

using namespace clad::sim;

namespace {

struct LaunchRequest {
  dim3 Grid, Block;
  size_t SharedBytes;
  cudaStream_t Stream;
  bool Cooperative = false;
};

/// A stack, because an argument of one launch may itself launch a kernel.
thread_local std::array<LaunchRequest, 16> PushedRequests;
thread_local size_t NumPushed = 0;

template <class Function>
cudaError_t withKernel(const void *Stub, Function Body) {
  return withDevice([&](Device &D) {
    auto Found = D.Kernels.find(Stub);
    if (Found == D.Kernels.end())
      return cudaErrorInvalidDeviceFunction;
    Module &M = D.load(*Found->second.In);
    Kernel *K = M.kernel(Found->second.Name);
    return K ? Body(D, M, *K) : cudaErrorInvalidDeviceFunction;
  });
}

// Each of a multiprocessor's four schedulers has a quarter of the registers,
// and hands them to warps in units of 256.
unsigned warpsThatFit(const Kernel &K) {
  unsigned PerWarp = alignTo(std::max(K.Registers, 1U) * WarpSize, 256);
  return std::min(limits::Registers / 4 / PerWarp * 4, WarpsPerMultiprocessor);
}

unsigned maxThreads(const Kernel &K) {
  uint64_t Declared = K.Entry->Syntax->MaxThreads;
  return std::min<uint64_t>({Declared ? Declared : UINT64_MAX,
                             limits::ThreadsPerBlock,
                             warpsThatFit(K) * WarpSize});
}

size_t maxDynamicShared(const Kernel &K) {
  return K.DynamicSharedLimit.value_or(
      limits::SharedPerBlock -
      std::min(K.StaticSharedBytes, limits::SharedPerBlock));
}

unsigned residentBlocks(const Kernel &K, uint64_t Threads,
                        size_t DynamicShared) {
  if (Threads > maxThreads(K) || DynamicShared > maxDynamicShared(K))
    return 0;
  uint64_t Shared = alignTo(K.StaticSharedBytes + DynamicShared +
                                limits::SharedReservedPerBlock,
                            128);
  return std::min<uint64_t>(
      {limits::BlocksPerMultiprocessor,
       warpsThatFit(K) * WarpSize / alignTo(Threads, WarpSize),
       limits::SharedPerMultiprocessor / Shared});
}

bool fits(const Shape &S, const std::array<unsigned, 3> &Limit) {
  return std::equal(
      S.Extent.begin(), S.Extent.end(), Limit.begin(),
      [](unsigned N, unsigned Most) { return N >= 1 && N <= Most; });
}

cudaError_t checkLimits(const Kernel &K, const LaunchConfig &Config,
                        size_t SharedBytes) {
  const Shape &Block = Config.BlockShape;
  if (!fits(Config.GridShape, limits::GridExtent) ||
      !fits(Block, limits::BlockExtent) ||
      Block.volume() > limits::ThreadsPerBlock)
    return cudaErrorInvalidConfiguration;
  const ptx::Function &Declared = *K.Entry->Syntax;
  if ((Declared.MaxThreads && Block.volume() > Declared.MaxThreads) ||
      (Declared.RequiredThreads[0] &&
       !std::equal(Block.Extent.begin(), Block.Extent.end(),
                   Declared.RequiredThreads.begin())) ||
      SharedBytes > maxDynamicShared(K) ||
      K.StaticSharedBytes > limits::SharedPerBlock)
    return cudaErrorInvalidValue;
  return Block.volume() > maxThreads(K) ? cudaErrorLaunchOutOfResources
                                        : cudaSuccess;
}

cudaError_t run(Device &D, Module &M, const Kernel &K, LaunchConfig Config,
                StreamId Stream, bool Cooperative) {
  // Cooperative groups expect a size and then a zeroed barrier counter.
  Allocation *Workspace = nullptr;
  if (Cooperative) {
    constexpr uint32_t Initial[] = {8, 0};
    Workspace = D.Memory.allocate(MemoryKind::Variable, sizeof(Initial),
                                  "for grid sync", Config.Ordinal);
    if (!Workspace)
      return cudaErrorMemoryAllocation;
    std::memcpy(Workspace->Data, Initial, sizeof(Initial));
    Config.GridWorkspace = Workspace->Base;
  }
  HostGuard::Pause Pause(D.Guard);
  Operation Op;
  Op.IsKernel = true;
  Op.Description = "kernel " + quote(K.Name);
  Launch Grid(M, K, std::move(Config), D.Memory, D.Choices, D.Counts[K.Name]);
  if (Outcome Result = Grid.run(Op.Touched); Result != Outcome::Completed)
    D.Failure =
        Result == Outcome::Trapped ? cudaErrorLaunchFailure : cudaErrorAssert;
  Op.Releases = !Grid.Releases.empty();
  if (Workspace)
    D.Memory.release(*Workspace);
  D.submit(Stream, std::move(Op));
  return cudaSuccess;
}

cudaError_t launch(const void *Stub, const LaunchRequest &R, void **Arguments) {
  return withKernel(Stub, [&](Device &D, Module &M, const Kernel &K) {
    std::optional<StreamId> Stream = D.findStream(R.Stream);
    if (!Stream || D.Order.ordinalOf(*Stream) != currentOrdinal())
      return cudaErrorInvalidResourceHandle;
    LaunchConfig Config;
    Config.Ordinal = currentOrdinal();
    Config.Peers = D.card().Peers;
    Config.GridShape = {{R.Grid.x, R.Grid.y, R.Grid.z}};
    Config.BlockShape = {{R.Block.x, R.Block.y, R.Block.z}};
    if (cudaError_t Error = checkLimits(K, Config, R.SharedBytes))
      return Error;
    Config.Number = ++D.Launches;
    if (Config.Number == D.Settings.FailLaunch)
      return cudaErrorLaunchOutOfResources;
    Config.DynamicSharedBytes = R.SharedBytes;
    Config.Multiprocessors = D.Settings.Multiprocessors;
    Config.BlocksPerMultiprocessor =
        residentBlocks(K, Config.BlockShape.volume(), R.SharedBytes);
    Config.HeapBytes = D.card().Limits[cudaLimitMallocHeapSize];
    Config.CheckRaces = D.Settings.RaceCheck;
    if (R.Cooperative &&
        Config.GridShape.volume() >
            Config.Multiprocessors * Config.BlocksPerMultiprocessor)
      return cudaErrorCooperativeLaunchTooLarge;

    const std::vector<Slot> &Slots = K.Entry->Parameters;
    if (!Arguments && !Slots.empty())
      return cudaErrorInvalidValue;
    Config.Parameters.resize(K.Entry->KernelParameterBytes);
    for (size_t N = 0; N < Slots.size(); ++N)
      std::copy_n(static_cast<const uint8_t *>(Arguments[N]), Slots[N].Size,
                  Config.Parameters.data() + Slots[N].Offset);
    return enqueue(R.Stream, [&M, &K, Config, R](Device &Target, StreamId Id) {
      // Work that is queued behind a failed kernel never runs.
      return Target.Failure ? cudaSuccess
                            : run(Target, M, K, Config, Id, R.Cooperative);
    });
  });
}

void registerSymbol(std::map<const void *, DeviceSymbol> Device::*Table,
                    void **Handle, const void *HostAddress, const char *Name) {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  (D.*Table)[HostAddress] = {reinterpret_cast<Binary *>(Handle), Name};
}

} // namespace

extern "C" {

// The compiler fixes these names.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier,
// readability-identifier-naming)
void **__cudaRegisterFatBinary(void *Wrapper) {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  D.Binaries.push_back({Wrapper, {}, {}});
  return reinterpret_cast<void **>(&D.Binaries.back());
}

// Binaries load on first use and stay loaded, so these have nothing to do.
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}

char __cudaInitModule(void **Handle) {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  D.load(*reinterpret_cast<Binary *>(Handle));
  return 1;
}

void __cudaRegisterFunction(void **Handle, const char *Stub, char *,
                            const char *Name, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
  registerSymbol(&Device::Kernels, Handle, Stub, Name);
}

void __cudaRegisterVar(void **Handle, char *Shadow, char *, const char *Name,
                       int, size_t, int, int) {
  registerSymbol(&Device::Variables, Handle, Shadow, Name);
}

void __cudaRegisterManagedVar(void **Handle, void **Slot, char *,
                              const char *Name, int, size_t, int, int) {
  std::lock_guard Lock(Device::get().Mutex);
  reinterpret_cast<Binary *>(Handle)->ManagedSlots.emplace(Name, Slot);
}

unsigned __cudaPushCallConfiguration(dim3 Grid, dim3 Block, size_t SharedBytes,
                                     cudaStream_t Stream) {
  if (NumPushed == PushedRequests.size())
    reportUnsupported(
        "launches are nested too deeply in each other's arguments");
  PushedRequests[NumPushed++] = {Grid, Block, SharedBytes, Stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *Grid, dim3 *Block,
                                       size_t *SharedBytes, void *Stream) {
  if (!NumPushed)
    return lastError() = cudaErrorMissingConfiguration;
  const LaunchRequest &R = PushedRequests[--NumPushed];
  *Grid = R.Grid;
  *Block = R.Block;
  *SharedBytes = R.SharedBytes;
  *static_cast<cudaStream_t *>(Stream) = R.Stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *Result, const void *Stub) {
  return cudaGetKernel(Result, Stub);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t Stub, dim3 Grid, dim3 Block,
                               void **Arguments, size_t SharedBytes,
                               cudaStream_t Stream) {
  return launch(Stub, {Grid, Block, SharedBytes, Stream}, Arguments);
}
// NOLINTEND(clang-diagnostic-reserved-identifier,
// readability-identifier-naming)

cudaError_t cudaGetKernel(cudaKernel_t *Result, const void *Stub) {
  return answer(Result, static_cast<cudaKernel_t>(const_cast<void *>(Stub)));
}

cudaError_t cudaLaunchKernel(const void *Stub, dim3 Grid, dim3 Block,
                             void **Arguments, size_t SharedBytes,
                             cudaStream_t Stream) {
  return launch(Stub, {Grid, Block, SharedBytes, Stream}, Arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void *Stub, dim3 Grid, dim3 Block,
                                        void **Arguments, size_t SharedBytes,
                                        cudaStream_t Stream) {
  return launch(Stub, {Grid, Block, SharedBytes, Stream, true}, Arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *Config,
                                const void *Stub, void **Arguments) {
  if (!Config)
    return lastError() = cudaErrorInvalidValue;
  LaunchRequest R{Config->gridDim, Config->blockDim, Config->dynamicSmemBytes,
                  Config->stream};
  for (unsigned N = 0; N < Config->numAttrs; ++N) {
    const cudaLaunchAttribute &Attribute = Config->attrs[N];
    if (Attribute.id == cudaLaunchAttributeCooperative)
      R.Cooperative = Attribute.val.cooperative;
    if (Attribute.id == cudaLaunchAttributeClusterDimension)
      reportUnsupported("thread block clusters are not supported");
  }
  return launch(Stub, R, Arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *Result,
                                  const void *Stub) {
  return withKernel(Stub, [&](Device &, const Module &M, const Kernel &K) {
    cudaFuncAttributes A = {};
    A.sharedSizeBytes = K.StaticSharedBytes;
    A.localSizeBytes = K.Entry->FrameBytes;
    A.maxThreadsPerBlock = maxThreads(K);
    A.numRegs = K.Registers
                    ? K.Registers
                    : limits::Registers / WarpSize / WarpsPerMultiprocessor;
    A.ptxVersion = M.arch();
    A.binaryVersion = std::max(M.arch(), 90U);
    A.maxDynamicSharedSizeBytes = maxDynamicShared(K);
    A.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return setResult(Result, A);
  });
}

cudaError_t cudaFuncSetAttribute(const void *Stub, cudaFuncAttribute Attribute,
                                 int Value) {
  return withKernel(Stub, [&](Device &, Module &, Kernel &K) {
    if (Attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
      return Value >= -1 && Value <= 100 ? cudaSuccess : cudaErrorInvalidValue;
    if (Attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      reportUnsupported(
          format("function attribute %d is not supported", Attribute));
    if (Value < 0 || Value + K.StaticSharedBytes > limits::SharedPerBlockOptIn)
      return cudaErrorInvalidValue;
    K.DynamicSharedLimit = Value;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void *Stub, cudaFuncCache) {
  return withKernel(Stub,
                    [](Device &, Module &, Kernel &) { return cudaSuccess; });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *Result,
                                                          const void *Stub,
                                                          int Threads,
                                                          size_t SharedBytes) {
  return withKernel(Stub, [&](Device &, Module &, const Kernel &K) {
    return Threads > 0
               ? setResult(Result, residentBlocks(K, Threads, SharedBytes))
               : cudaErrorInvalidValue;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *Result, const void *Stub, int Threads, size_t SharedBytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(Result, Stub, Threads,
                                                       SharedBytes);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *Result,
                                                      const void *Stub,
                                                      int Blocks, int Threads) {
  return withKernel(Stub, [&](Device &, Module &, const Kernel &K) {
    if (Blocks <= 0 || Threads <= 0 ||
        unsigned(Blocks) > residentBlocks(K, Threads, 0))
      return cudaErrorInvalidValue;
    size_t Share = limits::SharedPerMultiprocessor / Blocks / 128 * 128 -
                   limits::SharedReservedPerBlock - K.StaticSharedBytes;
    return setResult(Result, std::min(Share, maxDynamicShared(K)));
  });
}

} // extern "C"
