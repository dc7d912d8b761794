//===- Spaces.h - Copies of the caller's kinds of memory --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_SPACES_H
#define CLAD_RUNTIME_SPACES_H

#include <cstddef>

#ifdef __CUDACC__
#include "clad/Runtime/Launch/Allocations.cuh"
#endif

namespace clad::detail {

enum class space : unsigned char { host, device, managed, pinned };

struct extent {
  const char *first = nullptr;
  std::size_t bytes = 0;
  space where = space::host;

  const char *end() const { return first + bytes; }
};

/// Functions that can fail give null, or the reason.
struct without_cuda {
  /// The allocation of CUDA's that holds an address, or an empty extent.
  static extent find(const void *) { return {}; }
  static const char *allocate(void **, std::size_t, space) { return nullptr; }
  static void release(void *, space) {}
  static const char *copy(void *, const void *, std::size_t) { return nullptr; }
  static const char *synchronize() { return nullptr; }
};

#ifdef __CUDACC__
struct with_cuda {
  static const char *reason(int status) {
    return status ? cudaGetErrorString(cudaError_t(status)) : nullptr;
  }

  /// A function that leaves the GPU alone can be checked without one.
  static bool has_device() {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  }

  static extent find(const void *address) {
    cudaPointerAttributes of = {};
    if (!has_device() ||
        cudaPointerGetAttributes(&of, address) != cudaSuccess ||
        of.type == cudaMemoryTypeUnregistered)
      return {};
    allocation whole = allocation_of(address);
    return {whole.base, whole.bytes,
            of.type == cudaMemoryTypeDevice    ? space::device
            : of.type == cudaMemoryTypeManaged ? space::managed
                                               : space::pinned};
  }

  static const char *allocate(void **block, std::size_t bytes, space where) {
    return reason(where == space::device    ? cudaMalloc(block, bytes)
                  : where == space::managed ? cudaMallocManaged(block, bytes)
                                            : cudaMallocHost(block, bytes));
  }
  static void release(void *block, space where) {
    where == space::pinned ? cudaFreeHost(block) : cudaFree(block);
  }
  static const char *copy(void *to, const void *from, std::size_t bytes) {
    return reason(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }
  static const char *synchronize() {
    return has_device() ? reason(cudaDeviceSynchronize()) : nullptr;
  }
};
#endif

} // namespace clad::detail

#endif // CLAD_RUNTIME_SPACES_H
