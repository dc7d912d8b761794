//===- AliasWatch.cuh - The watches of device code --------------*- C++ -*-===//
//
// AliasWatch.h says what a watch is for.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_ALIASWATCH_CUH
#define CLAD_RUNTIME_DEVICE_ALIASWATCH_CUH

#include "clad/Runtime/AliasWatch.h"
#include "clad/Runtime/Device/Threads.cuh"

namespace clad::detail {

/// CUDA starts the report of a failed assertion with the name of the file.
__device__ __noinline__ inline void stop_at(const char *problem,
                                            const char *name) {
  __assert_fail("the gradient would be wrong", problem, 0, name);
}

__device__ inline void stop_at_read(const char *name, bool is_dropped) {
  stop_at(is_dropped
              ? "clad: the result of an atomic is read through another "
                "pointer; request the gradient without adjoint_only"
              : "clad: an element is written through one pointer and read "
                "through another, and derivatives pass between them; list "
                "both, and give them one adjoint or tangent",
          name);
}

/// Memory in which the arguments of a launch overlap. Each element has a mark,
/// which tells of its last write; see WatchSetup.cuh.
struct watched_memory {
  struct region {
    long long begin, end;
    unsigned char *marks;
    /// Whether the arguments lead to a copy of it, which has the same marks.
    bool is_abandoned;
  };
  static constexpr unsigned most_regions = 64, most_distances = 127;
  /// A mark is 0, or `dropped`, or 1 more than the index of a distance, with
  /// `is_constant` perhaps added.
  static constexpr unsigned char is_constant = 128, dropped = 128;

  unsigned regions, element_bits;
  region list[most_regions];
  /// A hash table of twice each distance, plus 1.
  unsigned long long distances[most_distances];
};

/// For a general kernel. In a kernel without races, the marks have none.
class grid_watch {
public:
  __device__ explicit grid_watch(const launch_context &launch)
      : memory_(launch.watched) {}

  __device__ bool is_on() const { return memory_; }

  template <unsigned, write_kind Kind>
  __device__ void write(const volatile void *primal,
                        const volatile void *shadow, unsigned bytes,
                        const char *) const {
    note_write(*memory_, number_of(primal), number_of(shadow), bytes, Kind);
  }
  __device__ void read(const volatile void *primal, const volatile void *shadow,
                       unsigned bytes, bool is_useful, const char *name) const {
    check_read(*memory_, number_of(primal), number_of(shadow), bytes, is_useful,
               name);
  }

private:
  template <class Visit>
  __device__ static void visit_marks(const watched_memory &memory,
                                     long long address, unsigned bytes,
                                     Visit visit) {
    for (unsigned i = 0; i < memory.regions; ++i) {
      const watched_memory::region &r = memory.list[i];
      for (long long at = address; at < address + bytes;
           at += 1 << memory.element_bits)
        if (at >= r.begin && at < r.end)
          visit(*static_cast<volatile unsigned char *>(
                    r.marks + ((at - r.begin) >> memory.element_bits)),
                r.is_abandoned);
    }
  }

  __device__ static unsigned mark_of(watched_memory &memory,
                                     long long distance) {
    constexpr unsigned count = watched_memory::most_distances;
    unsigned long long key = 2 * distance + 1;
    for (unsigned tried = 0, i = key % count; tried < count;
         ++tried, i = (i + 1) % count) {
      unsigned long long *slot = &memory.distances[i];
      unsigned long long held =
          *static_cast<volatile unsigned long long *>(slot);
      if (held == 0)
        held = atomicCAS(slot, 0, key);
      if (held == 0 || held == key)
        return i + 1;
    }
    stop_at("clad: too many buffers overlap; pass fewer", "");
    return 1;
  }

  __device__ __noinline__ static void
  note_write(watched_memory &memory, long long primal, long long shadow,
             unsigned bytes, write_kind kind) {
    visit_marks(memory, primal, bytes,
                [&](volatile unsigned char &mark, bool is_abandoned) {
                  if (kind == write_kind::dropped || is_abandoned)
                    mark = watched_memory::dropped;
                  else
                    mark = mark_of(memory, shadow - primal) +
                           (kind == write_kind::constant
                                ? watched_memory::is_constant
                                : 0);
                });
  }

  __device__ __noinline__ static void
  check_read(watched_memory &memory, long long primal, long long shadow,
             unsigned bytes, bool is_useful, const char *name) {
    visit_marks(memory, primal, bytes, [&](unsigned mark, bool is_abandoned) {
      if (mark == 0)
        return;
      if (mark == watched_memory::dropped || is_abandoned)
        stop_at_read(name, true);
      long long key = *static_cast<volatile unsigned long long *>(
          &memory.distances[mark % watched_memory::is_constant - 1]);
      if (is_lost(mark & watched_memory::is_constant ? write_kind::constant
                                                     : write_kind::varied,
                  key >> 1, shadow - primal, is_useful))
        stop_at_read(name, false);
    });
  }

  watched_memory *memory_;
};

// The plugin answers these two once a gradient is inlined, so that the caller's
// arrays stay in registers.

/// False only if the second pointer leads to a local variable, or lies at the
/// same distance from the first in all threads.
__device__ __noinline__ inline bool may_share_adjoint(const volatile void *,
                                                      const volatile void *) {
  return true;
}
/// False only if no element is reached through both.
__device__ __noinline__ inline bool may_overlap(const volatile void *,
                                                const volatile void *) {
  return true;
}

/// For a gradient inside a kernel, which has only registers. Each of the groups
/// of writes keeps its bounds, and which indices modulo 60 it has written. That
/// is exact for short arrays, for rows and for interleaved components.
template <unsigned Groups, unsigned ElementBytes> class thread_watch {
public:
  __device__ __forceinline__ bool is_on() const { return true; }

  template <unsigned Group, write_kind Kind>
  __device__ __forceinline__ void write(const volatile void *primal,
                                        const volatile void *shadow,
                                        unsigned bytes, const char *) {
    long long address = number_of(primal);
    unsigned long long bits = bits_of(address, bytes);
#pragma unroll
    for (unsigned i = 0; i < Groups; ++i)
      if (i != Group && groups_[i].spans(address) && groups_[i].is_short())
        groups_[i].residues &= ~bits;
    group &own = groups_[Group];
    own.begin = own.residues && own.begin < address ? own.begin : address;
    own.end = own.end > address + bytes ? own.end : address + bytes;
    own.residues |= bits;
    own.distance = number_of(shadow) - address;
    own.kind = Kind;
  }

  __device__ __forceinline__ void read(const volatile void *primal,
                                       const volatile void *shadow,
                                       unsigned bytes, bool is_useful,
                                       const char *name) const {
    long long address = number_of(primal);
#pragma unroll
    for (const group &g : groups_)
      if (g.spans(address) &&
          is_lost(g.kind, g.distance, number_of(shadow) - address, is_useful) &&
          (g.residues & bits_of(address, bytes)))
        stop_at_read(name, g.kind == write_kind::dropped);
  }

private:
  static constexpr unsigned modulus = 60;

  struct group {
    long long begin, end, distance;
    unsigned long long residues;
    write_kind kind;

    __device__ __forceinline__ bool spans(long long address) const {
      return address >= begin && address < end;
    }
    __device__ __forceinline__ bool is_short() const {
      return end - begin <= modulus * ElementBytes;
    }
  };

  __device__ __forceinline__ static unsigned long long
  bits_of(long long address, unsigned bytes) {
    unsigned long long bits = 0;
    for (unsigned i = 0; i < bytes / ElementBytes; ++i)
      bits |=
          1ULL << (static_cast<unsigned>(address / ElementBytes) + i) % modulus;
    return bits;
  }

  group groups_[Groups] = {};
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_ALIASWATCH_CUH
