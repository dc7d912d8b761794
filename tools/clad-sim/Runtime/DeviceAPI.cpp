//===- DeviceAPI.cpp - Device properties and limits -----------------------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

#include <algorithm>

using namespace clad::sim;

namespace {

cudaDeviceProp propertiesOf(const Device &D) {
  cudaDeviceProp P = {};
  std::strcpy(P.name, "clad-sim");
  P.major = 9;
  P.totalGlobalMem = D.Settings.MemoryBytes;
  P.totalConstMem = 64 << 10;
  P.multiProcessorCount = D.Settings.Multiprocessors;
  P.warpSize = WarpSize;
  P.maxThreadsPerBlock = limits::ThreadsPerBlock;
  std::copy_n(limits::BlockExtent.begin(), 3, P.maxThreadsDim);
  std::copy_n(limits::GridExtent.begin(), 3, P.maxGridSize);
  P.maxThreadsPerMultiProcessor = WarpsPerMultiprocessor * WarpSize;
  P.maxBlocksPerMultiProcessor = limits::BlocksPerMultiprocessor;
  P.regsPerBlock = P.regsPerMultiprocessor = limits::Registers;
  P.sharedMemPerBlock = limits::SharedPerBlock;
  P.sharedMemPerBlockOptin = limits::SharedPerBlockOptIn;
  P.sharedMemPerMultiprocessor = limits::SharedPerMultiprocessor;
  P.reservedSharedMemPerBlock = limits::SharedReservedPerBlock;
  P.memPitch = INT32_MAX;
  P.textureAlignment = 512;
  P.l2CacheSize = 1 << 20;
  P.memoryBusWidth = 64;
  P.asyncEngineCount = 1;
  P.canMapHostMemory = P.unifiedAddressing = P.concurrentKernels = true;
  P.managedMemory = P.memoryPoolsSupported = true;
  P.concurrentManagedAccess = D.Settings.ConcurrentManagedAccess;
  P.hostRegisterSupported = P.canUseHostPointerForRegisteredMem = true;
  P.cooperativeLaunch = true;
  return P;
}

std::optional<int> attributeOf(const cudaDeviceProp &P,
                               cudaDeviceAttr Attribute) {
  constexpr int Kilohertz = 1000000; // %clock counts nanoseconds.
  const std::pair<cudaDeviceAttr, int> Values[] = {
      {cudaDevAttrMaxThreadsPerBlock, P.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, P.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, P.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, P.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, P.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, P.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, P.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, P.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, P.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor,
       P.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, P.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, P.totalConstMem},
      {cudaDevAttrWarpSize, P.warpSize},
      {cudaDevAttrMaxPitch, P.memPitch},
      {cudaDevAttrTextureAlignment, P.textureAlignment},
      {cudaDevAttrMaxRegistersPerBlock, P.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, P.regsPerMultiprocessor},
      {cudaDevAttrMultiProcessorCount, P.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, P.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, P.maxBlocksPerMultiProcessor},
      {cudaDevAttrComputeCapabilityMajor, P.major},
      {cudaDevAttrComputeCapabilityMinor, P.minor},
      {cudaDevAttrL2CacheSize, P.l2CacheSize},
      {cudaDevAttrGlobalMemoryBusWidth, P.memoryBusWidth},
      {cudaDevAttrAsyncEngineCount, P.asyncEngineCount},
      {cudaDevAttrCanMapHostMemory, P.canMapHostMemory},
      {cudaDevAttrUnifiedAddressing, P.unifiedAddressing},
      {cudaDevAttrConcurrentKernels, P.concurrentKernels},
      {cudaDevAttrManagedMemory, P.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, P.concurrentManagedAccess},
      {cudaDevAttrMemoryPoolsSupported, P.memoryPoolsSupported},
      {cudaDevAttrHostRegisterSupported, P.hostRegisterSupported},
      {cudaDevAttrCanUseHostPointerForRegisteredMem,
       P.canUseHostPointerForRegisteredMem},
      {cudaDevAttrCooperativeLaunch, P.cooperativeLaunch},
      {cudaDevAttrClockRate, Kilohertz},
      {cudaDevAttrMemoryClockRate, Kilohertz}};
  for (auto [Key, Value] : Values)
    if (Key == Attribute)
      return Value;
  // The rest are features and units that this device does not have.
  return Attribute > 0 && Attribute < cudaDevAttrMax ? std::optional(0)
                                                     : std::nullopt;
}

} // namespace

cudaError_t cudaGetDeviceCount(int *Result) {
  return answer(Result, Device::get().Settings.Devices);
}
cudaError_t cudaGetDevice(int *Result) {
  return answer(Result, currentOrdinal());
}
cudaError_t cudaRuntimeGetVersion(int *Result) {
  return answer(Result, CUDART_VERSION);
}
cudaError_t cudaDriverGetVersion(int *Result) {
  return answer(Result, CUDART_VERSION);
}

cudaError_t cudaSetDevice(int Ordinal) {
  return withOrdinal(
      Ordinal, [&](Device &) { return setResult(&currentOrdinal(), Ordinal); });
}

cudaError_t cudaDeviceCanAccessPeer(int *Result, int Ordinal, int Peer) {
  return withOrdinal(Ordinal, [&](Device &D) {
    return D.exists(Peer)
               ? setResult(Result, D.Settings.PeerAccess && Peer != Ordinal)
               : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int Peer, unsigned Flags) {
  return withOrdinal(Peer, [&](Device &D) {
    if (Flags)
      return cudaErrorInvalidValue;
    if (unsigned(Peer) == currentOrdinal())
      return cudaErrorInvalidDevice;
    if (!D.Settings.PeerAccess)
      return cudaErrorPeerAccessUnsupported;
    if (D.card().Peers >> Peer & 1)
      return cudaErrorPeerAccessAlreadyEnabled;
    D.card().Peers |= 1U << Peer;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int Peer) {
  return withOrdinal(Peer, [&](Device &D) {
    if (!(D.card().Peers >> Peer & 1))
      return cudaErrorPeerAccessNotEnabled;
    D.card().Peers &= ~(1U << Peer);
    return cudaSuccess;
  });
}

// These tune how the host waits and how caches are split.
cudaError_t cudaSetDeviceFlags(unsigned) {
  return cudaSetDevice(currentOrdinal());
}
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) {
  return cudaSetDevice(currentOrdinal());
}

cudaError_t cudaDeviceReset() {
  Device &D = Device::get();
  std::lock_guard Lock(D.Mutex);
  D.reset();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *Result, int Ordinal) {
  return withOrdinal(
      Ordinal, [&](Device &D) { return setResult(Result, propertiesOf(D)); });
}

cudaError_t cudaDeviceGetAttribute(int *Result, cudaDeviceAttr Attribute,
                                   int Ordinal) {
  return withOrdinal(Ordinal, [&](Device &D) {
    std::optional<int> Value = attributeOf(propertiesOf(D), Attribute);
    return Value ? setResult(Result, *Value) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaDeviceGetLimit(size_t *Result, cudaLimit Limit) {
  return withDevice([&](Device &D) {
    return D.card().Limits.count(Limit)
               ? setResult(Result, D.card().Limits[Limit])
               : cudaErrorUnsupportedLimit;
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit Limit, size_t Value) {
  return withDevice([&](Device &D) {
    return D.card().Limits.count(Limit)
               ? setResult(&D.card().Limits[Limit], Value)
               : cudaErrorUnsupportedLimit;
  });
}
