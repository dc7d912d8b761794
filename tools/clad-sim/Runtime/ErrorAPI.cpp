//===- ErrorAPI.cpp - The last error and the texts of errors --------------===//

#include "Runtime/Device.h"

using namespace clad::sim;

namespace {

struct ErrorText {
  cudaError_t Code;
  const char *Name, *Text;
};

#define CLAD_ERROR(Name, Text) {cudaError##Name, "cudaError" #Name, Text}
constexpr ErrorText ErrorTexts[] = {
    {cudaSuccess, "cudaSuccess", "no error"},
    CLAD_ERROR(InvalidValue, "invalid argument"),
    CLAD_ERROR(MemoryAllocation, "out of memory"),
    CLAD_ERROR(InitializationError, "initialization error"),
    CLAD_ERROR(CudartUnloading, "driver shutting down"),
    CLAD_ERROR(InvalidConfiguration, "invalid configuration argument"),
    CLAD_ERROR(InvalidPitchValue, "invalid pitch argument"),
    CLAD_ERROR(InvalidSymbol, "invalid device symbol"),
    CLAD_ERROR(InvalidHostPointer, "invalid host pointer"),
    CLAD_ERROR(InvalidDevicePointer, "invalid device pointer"),
    CLAD_ERROR(InvalidMemcpyDirection, "invalid copy direction for memcpy"),
    CLAD_ERROR(MissingConfiguration,
               "__global__ function call is not configured"),
    CLAD_ERROR(InvalidDeviceFunction, "invalid device function"),
    CLAD_ERROR(NoDevice, "no CUDA-capable device is detected"),
    CLAD_ERROR(InvalidDevice, "invalid device ordinal"),
    CLAD_ERROR(NoKernelImageForDevice,
               "no kernel image is available for execution on the device"),
    CLAD_ERROR(UnsupportedLimit, "limit is not supported on this architecture"),
    CLAD_ERROR(InvalidResourceHandle, "invalid resource handle"),
    CLAD_ERROR(IllegalState,
               "the operation cannot be performed in the present state"),
    CLAD_ERROR(SymbolNotFound, "named symbol not found"),
    CLAD_ERROR(NotReady, "device not ready"),
    CLAD_ERROR(IllegalAddress, "an illegal memory access was encountered"),
    CLAD_ERROR(LaunchOutOfResources, "too many resources requested for launch"),
    CLAD_ERROR(Assert, "device-side assert triggered"),
    CLAD_ERROR(HostMemoryAlreadyRegistered,
               "part or all of the requested memory range is already mapped"),
    CLAD_ERROR(HostMemoryNotRegistered,
               "pointer does not correspond to a registered memory region"),
    CLAD_ERROR(MisalignedAddress, "misaligned address"),
    CLAD_ERROR(LaunchFailure, "unspecified launch failure"),
    CLAD_ERROR(CooperativeLaunchTooLarge,
               "too many blocks in cooperative launch"),
    CLAD_ERROR(NotPermitted, "operation not permitted"),
    CLAD_ERROR(NotSupported, "operation not supported"),
    CLAD_ERROR(StreamCaptureUnsupported,
               "operation not permitted when stream is capturing"),
    CLAD_ERROR(StreamCaptureInvalidated,
               "operation failed due to a previous error during capture"),
    CLAD_ERROR(
        StreamCaptureMerge,
        "operation would result in a merge of separate capture sequences"),
    CLAD_ERROR(StreamCaptureUnmatched,
               "capture was not ended in the same stream as it began"),
    CLAD_ERROR(StreamCaptureUnjoined, "capturing stream has unjoined work"),
    CLAD_ERROR(StreamCaptureIsolation,
               "dependency created on uncaptured work in another stream"),
    CLAD_ERROR(StreamCaptureImplicit, "operation would make the legacy stream "
                                      "depend on a capturing blocking stream"),
    CLAD_ERROR(StreamCaptureWrongThread,
               "attempt to terminate a thread-local capture sequence from "
               "another thread"),
    CLAD_ERROR(CapturedEvent, "operation not permitted on an event last "
                              "recorded in a capturing stream"),
    CLAD_ERROR(PeerAccessUnsupported,
               "peer access is not supported between these two devices"),
    CLAD_ERROR(PeerAccessAlreadyEnabled, "peer access is already enabled"),
    CLAD_ERROR(PeerAccessNotEnabled, "peer access has not been enabled"),
    CLAD_ERROR(Unknown, "unknown error")};
#undef CLAD_ERROR

ErrorText textOf(cudaError_t Code) {
  for (const ErrorText &Entry : ErrorTexts)
    if (Entry.Code == Code)
      return Entry;
  return {Code, "unrecognized error code", "unrecognized error code"};
}

} // namespace

const char *cudaGetErrorName(cudaError_t Code) { return textOf(Code).Name; }
const char *cudaGetErrorString(cudaError_t Code) { return textOf(Code).Text; }

cudaError_t cudaPeekAtLastError() {
  return withDevice([](Device &) { return lastError(); });
}

cudaError_t cudaGetLastError() {
  cudaError_t Error = cudaPeekAtLastError();
  lastError() = cudaSuccess;
  return Error;
}
