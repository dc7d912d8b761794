//===- Devices.cuh - Which device memory and streams are on -----*- C++ -*-===//
//
// On a machine with one device, this costs next to nothing.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_DEVICES_CUH
#define CLAD_RUNTIME_HOST_DEVICES_CUH

#include "clad/Runtime/Launch/Allocations.cuh"

#include <tuple>

namespace clad::detail {

/// Stands for whichever device is at hand.
constexpr int any_device = -1;

inline bool has_several_devices() {
  static const bool answer = [] {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 1;
  }();
  return answer;
}

/// Whether the host may touch no managed memory while any kernel runs, as on
/// Windows and on Jetson boards.
inline bool kernels_claim_managed_memory() {
  static const bool answer = [] {
    int count = 0, is_concurrent = 1;
    cudaGetDeviceCount(&count);
    for (int device = 0; device < count && is_concurrent; ++device)
      cudaDeviceGetAttribute(&is_concurrent, cudaDevAttrConcurrentManagedAccess,
                             device);
    return !is_concurrent;
  }();
  return answer;
}

inline int current_device() {
  int device = 0;
  if (has_several_devices())
    cudaGetDevice(&device);
  return device;
}

inline cudaError_t select_device(int device) {
  return device == current_device() ? cudaSuccess : cudaSetDevice(device);
}

/// The device that holds \p pointer, unless it makes no difference.
inline int device_of(const void *pointer) {
  cudaPointerAttributes attributes = {};
  if (has_several_devices() && pointer)
    cudaPointerGetAttributes(&attributes, pointer);
  return attributes.type == cudaMemoryTypeDevice ? attributes.device
                                                 : any_device;
}

inline bool are_apart(int device, int other) {
  return device != other && device != any_device && other != any_device;
}

/// Gives the user's code its device back.
class device_guard {
public:
  device_guard() = default;
  device_guard(const device_guard &) = delete;
  device_guard &operator=(const device_guard &) = delete;
  ~device_guard() { select_device(device_); }

private:
  int device_ = current_device();
};

/// A stream with its device, since all devices share the handles of their
/// default streams.
struct lane {
  cudaStream_t handle;
  int device;

  /// The stream that the user's code means by \p stream, at this point.
  static lane of(cudaStream_t stream) {
    int device = current_device();
    if (stream && has_several_devices())
      cudaStreamGetDevice(stream, &device);
    return {stream, device};
  }

  operator cudaStream_t() const { return handle; }
  bool operator==(lane other) const {
    return handle == other.handle && device == other.device;
  }
  bool operator!=(lane other) const { return !(*this == other); }
  bool operator<(lane other) const {
    return std::tie(handle, device) < std::tie(other.handle, other.device);
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_DEVICES_CUH
