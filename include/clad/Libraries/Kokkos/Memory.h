//===- Memory.h - Buffers in any of Kokkos's spaces -------------*- C++ -*-===//
//
// Generated code knows a View by its data pointer alone, so the kind of memory
// is found from the address. This is the one file that knows of back ends.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_MEMORY_H
#define CLAD_LIBRARIES_KOKKOS_MEMORY_H

#pragma clang system_header

#include <Kokkos_Core.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include "clad/Runtime/Launch/Allocations.cuh"
#endif

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace clad::detail::kokkos {

template <class Space>
inline constexpr bool is_host =
    Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible;

template <class Space> inline constexpr bool is_serial = false;
#ifdef KOKKOS_ENABLE_SERIAL
template <> inline constexpr bool is_serial<Kokkos::Serial> = true;
#endif

enum class place : unsigned char { host, device, unified, pinned };

/// Bytes of the primal, or of the runtime's own.
struct block {
  char *start = nullptr;
  std::size_t bytes = 0;
  place where = place::host;

  char *end() const { return start + bytes; }
  bool overlaps(const block &other) const {
    return start < other.end() && other.start < end();
  }
};

inline block block_at(const volatile void *start, std::size_t bytes) {
  return {static_cast<char *>(const_cast<void *>(start)), bytes};
}

#ifdef KOKKOS_ENABLE_CUDA
inline constexpr bool is_asynchronous = true;

inline place place_of(const void *pointer) {
  cudaPointerAttributes found = {};
  cudaPointerGetAttributes(&found, pointer);
  return found.type == cudaMemoryTypeDevice    ? place::device
         : found.type == cudaMemoryTypeManaged ? place::unified
         : found.type == cudaMemoryTypeHost    ? place::pinned
                                               : place::host;
}

/// The allocation that holds \p pointer, or nothing for the host's own memory.
inline block allocation_around(const void *pointer) {
  allocation found = allocation_if_any(pointer);
  return block_at(found.base, found.bytes);
}

template <class Use> auto with_space(place where, Use use) {
  return where == place::device    ? use(Kokkos::CudaSpace())
         : where == place::unified ? use(Kokkos::CudaUVMSpace())
         : where == place::pinned  ? use(Kokkos::CudaHostPinnedSpace())
                                   : use(Kokkos::HostSpace());
}

/// Copies, or clears if \p from is null, on the default execution space.
inline void copy_on_device(void *to, const void *from, std::size_t bytes) {
  cudaStream_t stream = Kokkos::Cuda().cuda_stream();
  if (cudaError_t status =
          from ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)
               : cudaMemsetAsync(to, 0, bytes, stream))
    Kokkos::abort(cudaGetErrorString(status));
}
#else
inline constexpr bool is_asynchronous = false;

inline place place_of(const void *) { return place::host; }
inline block allocation_around(const void *) { return {}; }
template <class Use> auto with_space(place, Use use) {
  return use(Kokkos::HostSpace());
}
inline void copy_on_device(void *, const void *, std::size_t) {}
#endif

/// Keeps the memory of one call for the next, until Kokkos is finalised.
class pool {
public:
  static pool &instance() {
    static auto *const only = new pool;
    return *only;
  }

  block take(std::size_t bytes, place where) {
    std::lock_guard<std::mutex> lock(mutex_);
    if (auto found = idle_.find({where, bytes}); found != idle_.end()) {
      block reused{found->second, bytes, where};
      idle_.erase(found);
      idle_bytes_ -= bytes;
      return reused;
    }
    auto allocate = [&](auto space) {
      return static_cast<char *>(space.allocate(bytes));
    };
    try {
      return {with_space(where, allocate), bytes, where};
    } catch (...) {
      empty();
      return {with_space(where, allocate), bytes, where};
    }
  }

  /// Takes back all the blocks of a call, on which no work is under way.
  void give(const std::vector<block> &blocks) {
    std::lock_guard<std::mutex> lock(mutex_);
    std::size_t bytes = 0;
    for (const block &b : blocks)
      bytes += b.bytes;
    largest_call_ = std::max(largest_call_, bytes);
    // Sizes that keep changing must not pile up.
    if (idle_bytes_ > 2 * largest_call_)
      empty();
    for (const block &b : blocks)
      idle_.insert({{b.where, b.bytes}, b.start});
    idle_bytes_ += bytes;
  }

private:
  pool() {
    Kokkos::push_finalize_hook([this] { empty(); });
  }

  void empty() {
    for (const auto &entry : idle_)
      with_space(entry.first.first, [&](auto space) {
        space.deallocate(entry.second, entry.first.second);
      });
    idle_.clear();
    idle_bytes_ = 0;
  }

  std::mutex mutex_;
  std::multimap<std::pair<place, std::size_t>, char *> idle_;
  std::size_t idle_bytes_ = 0, largest_call_ = 0;
};

/// Puts all the work of a derivative in one order, whichever execution spaces
/// and instances it runs on.
class order {
public:
  /// Work that is put off until anything else happens, as the next loop may be
  /// able to take it along. It clears the cells of a box of points.
  struct clearing {
    std::function<void()> run;
    /// For each dimension, the first point and the number of them.
    std::vector<std::pair<long, long>> points;
    /// The address for the point 0, and its step along each dimension.
    std::vector<long> cell;
  } deferred;

  /// Comes before work on \p space.
  template <class Space> void enter([[maybe_unused]] const Space &space) {
    catch_up();
    if constexpr (is_asynchronous) {
      if constexpr (is_host<Space>) {
        wait();
      } else {
        if (space.impl_instance_id() != instance_)
          wait();
        instance_ = space.impl_instance_id();
        is_busy_ = true;
      }
    }
  }

  /// Comes before work of the host.
  void wait() {
    catch_up();
    if (is_asynchronous && std::exchange(is_busy_, false))
      Kokkos::fence();
  }

  /// Copies, or clears if \p from is null.
  void copy(void *to, const void *from, std::size_t bytes, bool on_host) {
    if (!bytes)
      return;
    if (!on_host) {
      enter(Kokkos::DefaultExecutionSpace());
      copy_on_device(to, from, bytes);
    } else if (from) {
      std::memcpy(to, from, bytes);
    } else {
      std::memset(to, 0, bytes);
    }
  }

private:
  void catch_up() {
    if (deferred.run)
      std::exchange(deferred.run, nullptr)();
  }

  std::uint32_t instance_ = 0;
  bool is_busy_ = false;
};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_MEMORY_H
