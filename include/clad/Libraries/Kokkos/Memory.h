//===- Memory.h - Buffers in any of Kokkos's spaces -------------*- C++ -*-===//
//
// Generated code knows a View by its data pointer alone, so the kind of memory
// is found from the address. This is the one file that knows of back ends.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_MEMORY_H
#define CLAD_LIBRARIES_KOKKOS_MEMORY_H

#pragma clang system_header

#include "clad/Runtime/Log/OpenLog.h"

#include <Kokkos_Core.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include "clad/Runtime/Launch/Allocations.cuh"
#endif

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <unistd.h>
#include <vector>

namespace clad::detail::kokkos {

template <class Space>
inline constexpr bool is_host =
    Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible;

template <class Space> inline constexpr bool is_serial = false;
#ifdef KOKKOS_ENABLE_SERIAL
template <> inline constexpr bool is_serial<Kokkos::Serial> = true;
#endif

/// Bytes of the primal, or of the runtime's own.
struct block {
  char *start = nullptr;
  std::size_t bytes = 0;
  memory_kind where = memory_kind::pageable;

  char *end() const { return start + bytes; }
  byte_range range() const { return byte_range::at(start, bytes); }
  bool overlaps(const block &other) const {
    return start < other.end() && other.start < end();
  }
};

inline block block_at(const volatile void *start, std::size_t bytes) {
  return {static_cast<char *>(const_cast<void *>(start)), bytes};
}

#ifdef KOKKOS_ENABLE_CUDA
inline constexpr bool is_asynchronous = true;

inline memory_kind place_of(const void *pointer) {
  cudaPointerAttributes found = {};
  cudaPointerGetAttributes(&found, pointer);
  return static_cast<memory_kind>(found.type);
}

/// Of the memory that Views are in by default.
inline std::size_t free_bytes() {
  std::size_t free = 0, total = 0;
  cudaMemGetInfo(&free, &total);
  return free;
}

template <class Space> void *stream_of(const Space &space) {
  return space.cuda_stream();
}

/// The allocation that holds \p pointer, or nothing for the host's own memory.
inline block allocation_around(const void *pointer) {
  allocation found = allocation_if_any(pointer);
  return block_at(found.base, found.bytes);
}

template <class Use> auto with_space(memory_kind where, Use use) {
  return where == memory_kind::device    ? use(Kokkos::CudaSpace())
         : where == memory_kind::managed ? use(Kokkos::CudaUVMSpace())
         : where == memory_kind::pinned  ? use(Kokkos::CudaHostPinnedSpace())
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

inline memory_kind place_of(const void *) { return memory_kind::pageable; }
inline block allocation_around(const void *) { return {}; }
inline std::size_t free_bytes() {
  return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}
template <class Space> void *stream_of(const Space &) { return nullptr; }
template <class Use> auto with_space(memory_kind, Use use) {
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

  block take(std::size_t bytes, memory_kind where) {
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
  std::multimap<std::pair<memory_kind, std::size_t>, char *> idle_;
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
  /// The log of a host program that also uses CUDA itself, if there is one.
  open_log *program = nullptr;

  /// Comes before work on \p space.
  template <class Space> void enter([[maybe_unused]] const Space &space) {
    catch_up();
    if (program && is_host<Space>)
      program->enter_host();
    if constexpr (is_asynchronous) {
      if constexpr (is_host<Space>) {
        wait();
      } else {
        if (space.impl_instance_id() != instance_)
          wait();
        instance_ = space.impl_instance_id();
        is_busy_ = true;
        if (program)
          program->enter_stream(kokkos::stream_of(space),
                                !program->steps().is_reversing());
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

  void catch_up() {
    if (deferred.run)
      std::exchange(deferred.run, nullptr)();
  }

private:
  std::uint32_t instance_ = 0;
  bool is_busy_ = false;
};

/// The blocks of one call, which are also the slots of its log.
class call_memory : public order, public log_backend {
public:
  ~call_memory() override {
    if (!taken_.empty())
      pool::instance().give(taken_);
  }

  block take(std::size_t bytes, memory_kind where) {
    auto spare = std::find_if(spare_.rbegin(), spare_.rend(), [&](block b) {
      return b.bytes == bytes && b.where == where;
    });
    if (spare == spare_.rend())
      return taken_.emplace_back(pool::instance().take(bytes, where));
    // Work that is put off may read it.
    catch_up();
    block found = *spare;
    spare_.erase(std::next(spare).base());
    return found;
  }
  /// A copy of \p from, or zeros if that is null.
  block make_block(const void *from, std::size_t bytes, memory_kind where) {
    block made = take(bytes, where);
    fill(made, from);
    return made;
  }
  void recycle(block own) { spare_.push_back(own); }

  log_status allocate(char *&slot, const detail::buffer &like) override {
    try {
      slot = take(like.bytes, like.parent->kind).start;
      return {};
    } catch (...) {
      return log_status::no_memory;
    }
  }
  void release(char *&slot, const detail::buffer &like) override {
    recycle({std::exchange(slot, nullptr), like.bytes, like.parent->kind});
  }
  using order::copy;
  log_status copy(char *to, const char *from,
                  const detail::buffer &like) override {
    fill({to, like.bytes, like.parent->kind}, from);
    return {};
  }
  log_status bring_home(detail::buffer &b, const char *slot) override {
    return copy(b.base, slot, b);
  }
  log_status reverse(step &s) override { return s.reverse(); }

private:
  std::size_t available() override {
    return available_ ? available_ : available_ = free_bytes();
  }
  /// Memory that the pool holds, and that of other spaces, was not counted.
  bool find_more() override { return available_ = 2 * available() + 1; }

  void fill(block to, const void *from) {
    copy(to.start, from, to.bytes, to.where == memory_kind::pageable);
    // The host may use it next.
    if (to.where == memory_kind::managed || to.where == memory_kind::pinned)
      wait();
  }

  std::vector<block> taken_, spare_;
  std::size_t available_ = 0;
};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_MEMORY_H
