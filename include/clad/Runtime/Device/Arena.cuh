//===- Arena.cuh - Memory that resident warps and blocks borrow -*- C++ -*-===//
//
// The arena starts with a header, which is cleared before each launch: the
// number of bytes handed out, then a table of slots for warps and one for
// blocks. A warp or a block locks a slot while it runs. Memory is never given
// back during a launch: it stays with the slot, for the next holder. So the
// total grows with the number of resident threads and not with the grid.
//
// The state of ExactSums.cuh follows. It lasts from launch to launch, and its
// memory is handed out from the other end.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_ARENA_CUH
#define CLAD_RUNTIME_DEVICE_ARENA_CUH

#include "clad/Runtime/Device/Threads.cuh"

namespace clad::detail {

/// The size and the alignment of what the arena hands out.
constexpr std::size_t arena_chunk_bytes = 16384;

struct arena_slot {
  unsigned long long lock;
  unsigned long long memory; ///< An address, or 0 until someone needs it.
};

struct sums_header {
  static constexpr unsigned capacity = 1021;
  /// An entry of a hash table.
  struct region {
    unsigned long long key, directories;
    /// One more than the number of the entry that was filled before, or 0.
    unsigned long long next;
  };
  unsigned long long bytes, last_region, settled_blocks;
  region regions[capacity];
};

/// Of the part that is cleared before each launch.
__host__ __device__ constexpr std::size_t arena_slot_bytes(unsigned slots) {
  return (1 + 2 * std::size_t{slots}) * sizeof(arena_slot);
}
__host__ __device__ constexpr std::size_t arena_header_bytes(unsigned slots) {
  return arena_slot_bytes(slots) + sizeof(sums_header);
}
__device__ inline sums_header &sums_of(const arena &memory) {
  return *reinterpret_cast<sums_header *>(memory.base +
                                          arena_slot_bytes(memory.slots));
}

/// Locks a free slot. Table 0 is for warps and table 1 for blocks.
__device__ inline arena_slot *lock_slot(const arena &memory, unsigned table) {
  // The hardware's own numbers nearly always name a free slot, but they are
  // only hints: a warp may move while it runs.
  unsigned processor, warp, warps;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(processor));
  asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
  asm volatile("mov.u32 %0, %%nwarpid;" : "=r"(warps));
  auto *slots =
      reinterpret_cast<arena_slot *>(memory.base) + 1 + table * memory.slots;
  unsigned i = (processor * warps + warp) % memory.slots;
  while (atomicCAS(&slots[i].lock, 0, 1) != 0)
    i = (i + 1) % memory.slots;
  __threadfence();
  return &slots[i];
}

__device__ inline void unlock_slot(arena_slot *slot) {
  __threadfence();
  atomicExch(&slot->lock, 0);
}

/// Locks a slot for the block, whose threads must all come here.
__device__ inline arena_slot *lock_slot_together(const arena &memory) {
  auto *slot = reinterpret_cast<arena_slot *>(memory.base);
  unsigned chosen = thread_rank() == 0 ? lock_slot(memory, 1) - slot : 0;
  // No shared memory may be left to tell the others, so the barrier does.
  for (unsigned bit = 1; bit <= 2 * memory.slots; bit *= 2)
    slot += __syncthreads_or(chosen & bit) ? bit : 0;
  return slot;
}

__device__ inline void unlock_slot_together(arena_slot *slot) {
  __syncthreads();
  if (thread_rank() == 0)
    unlock_slot(slot);
}

__device__ inline void arena_is_full() {
  __assert_fail("clad: the tape is out of memory; see clad::set_tape_limit",
                __FILE__, __LINE__, __func__);
}

/// The address of \p bytes that nobody has, from one end or the other.
__device__ inline unsigned long long
take_from(const arena &memory, std::size_t bytes, bool is_for_sums = false) {
  using word = unsigned long long;
  auto chunks_in = [](word n) {
    return (n + arena_chunk_bytes - 1) / arena_chunk_bytes;
  };
  auto start = reinterpret_cast<word>(memory.base);
  word first =
      chunks_in(start + arena_header_bytes(memory.slots)) * arena_chunk_bytes;
  word end = (start + memory.bytes) / arena_chunk_bytes * arena_chunk_bytes;
  word *of_tape = reinterpret_cast<word *>(start),
       *of_sums = &sums_of(memory).bytes;
  bytes = chunks_in(bytes) * arena_chunk_bytes;
  word before = atomicAdd(is_for_sums ? of_sums : of_tape, bytes);
  __threadfence();
  if (first + before + bytes +
          *static_cast<volatile word *>(is_for_sums ? of_tape : of_sums) >
      end)
    arena_is_full();
  return is_for_sums ? end - before - bytes : first + before;
}

/// The memory that \p link names, which is allocated by the first to ask. Its
/// first word is a link in turn, and starts as 0.
__device__ __noinline__ inline char *follow_link(unsigned long long *link,
                                                 char *base, std::size_t limit,
                                                 unsigned slots,
                                                 std::size_t bytes) {
  constexpr unsigned long long pending = 1;
  for (;;) {
    unsigned long long address = atomicCAS(link, 0, pending);
    if (address > pending) {
      __threadfence();
      return reinterpret_cast<char *>(address);
    }
    if (address == pending)
      continue;
    address = take_from({base, limit, slots}, bytes);
    atomicExch(reinterpret_cast<unsigned long long *>(address), 0);
    __threadfence();
    atomicExch(link, address);
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_ARENA_CUH
