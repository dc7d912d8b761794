//===- Allocations.cuh - What the driver knows of a pointer -----*- C++ -*-===//
//
// The driver's functions are reached through the runtime, so that programs need
// not link libcuda.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_ALLOCATIONS_CUH
#define CLAD_RUNTIME_LAUNCH_ALLOCATIONS_CUH

#include "clad/Runtime/Status.h"

#include <cerrno>
#include <cstddef>
#include <cuda_runtime.h>
#include <map>
#include <mutex>

namespace clad::detail {

template <class Signature> Signature *driver_function(const char *name) {
  void *function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
  return reinterpret_cast<Signature *>(function);
}

struct allocation {
  const char *base = nullptr;
  std::size_t bytes = 0; ///< 0 if CUDA did not make it.
};

/// The CU_POINTER_ATTRIBUTE_ that \p number stands for, or 0.
template <class T = unsigned long long>
T pointer_attribute(const void *pointer, int number) {
  static auto *const query =
      driver_function<int(void *, int, const void *)>("cuPointerGetAttribute");
  T value = {};
  return query && query(&value, number, pointer) == 0 ? value : T();
}

/// Of memory that is made with cuMemMap, the driver reports one piece. A buffer
/// may span all that are mapped around it in the same reservation.
template <class Query>
allocation with_adjacent_pieces(allocation piece, Query query) {
  constexpr int range_start = 11, range_size = 12, is_mapped = 13, pool = 17;
  auto reserved = pointer_attribute(piece.base, range_size);
  if (reserved <= piece.bytes || pointer_attribute(piece.base, pool))
    return piece;
  const char *lowest = pointer_attribute<const char *>(piece.base, range_start);
  const char *first = piece.base, *end = first + piece.bytes;
  auto find = [&](const char *cell) {
    return cell >= lowest && cell < lowest + reserved &&
           pointer_attribute(cell, is_mapped) &&
           query(&piece.base, &piece.bytes, cell) == 0;
  };
  while (find(first - 1))
    first = piece.base;
  while (find(end))
    end = piece.base + piece.bytes;
  return {first, static_cast<std::size_t>(end - first)};
}

inline allocation allocation_of(const void *pointer) {
  static auto *const query =
      driver_function<int(const char **, std::size_t *, const void *)>(
          "cuMemGetAddressRange");
  constexpr int no_context = 201;
  allocation found;
  if (!pointer || !query)
    return found;
  int status = query(&found.base, &found.bytes, pointer);
  // A thread gets its context from the first runtime call that needs one.
  if (status == no_context && cudaFree(nullptr) == cudaSuccess)
    status = query(&found.base, &found.bytes, pointer);
  return status == 0 ? with_adjacent_pieces(found, query) : allocation();
}

/// The same for what may be ordinary host memory. The driver fails on that, and
/// compute-sanitizer would report it to the user.
inline allocation allocation_if_any(const void *pointer) {
  cudaPointerAttributes attributes = {};
  if (cudaPointerGetAttributes(&attributes, pointer) == cudaSuccess &&
      attributes.type == cudaMemoryTypeUnregistered)
    return {};
  return allocation_of(pointer);
}

/// A number that no other allocation of this process ever gets, or 0.
inline unsigned long long buffer_id(const void *pointer) {
  constexpr int attribute_buffer_id = 7;
  return pointer_attribute(pointer, attribute_buffer_id);
}

/// Gives a number, never 0, that changes when \p device is reset. It must be
/// the current device. Whoever keeps a handle or an address keeps this too.
inline cudaError_t device_generation(int device, unsigned &generation) {
  // A reset frees this allocation, though its address may be used again.
  struct witness {
    void *address;
    unsigned long long id;
    unsigned generation;

    bool is_alive() const { return address && buffer_id(address) == id; }
    ~witness() {
      if (is_alive())
        cudaFree(address);
    }
  };
  static std::mutex mutex;
  static std::map<int, witness> witnesses;
  std::lock_guard<std::mutex> lock(mutex);
  witness &w = witnesses[device];
  if (!w.is_alive()) {
    w.address = nullptr;
    CLAD_DETAIL_TRY(cudaMalloc(&w.address, 1));
    w.id = buffer_id(w.address);
    ++w.generation;
  }
  generation = w.generation;
  return cudaSuccess;
}

/// POSIX's `access`, without the names that its header would add to a program.
int access_path(const char *path, int mode) noexcept __asm__("access");

/// Whether a kernel on \p device would fault at \p pointer, which lies in no
/// allocation that the driver reports.
inline bool is_out_of_reach(const char *pointer, int device) {
  int reaches_pageable = 0;
  if (cudaDeviceGetAttribute(&reaches_pageable, cudaDevAttrPageableMemoryAccess,
                             device) != cudaSuccess ||
      reaches_pageable)
    return false;
  // The driver need not report a graph's memory, or the device's heap. Unlike
  // host memory, a system call cannot read those.
  return access_path(pointer, 0) == 0 || errno != EFAULT;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_ALLOCATIONS_CUH
