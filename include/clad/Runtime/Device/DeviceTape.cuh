//===- DeviceTape.cuh - A thread's stack of saved values --------*- C++ -*-===//
//
// A warp owns a list of chunks from the arena. A chunk is a table of 8-byte
// words with one column for each lane, so lanes that push together write one
// contiguous row. Row 0 starts with the link to the next chunk. In row 1 each
// lane notes where it left the previous chunk, since lanes need not keep step.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_DEVICETAPE_CUH
#define CLAD_RUNTIME_DEVICE_DEVICETAPE_CUH

#include "clad/Runtime/Device/Arena.cuh"
#include "clad/Runtime/Device/Threads.cuh"
#include "clad/Runtime/Scalars.h"

namespace clad::detail {

/// All threads of a warp must create and destroy theirs together.
class device_tape {
  using word = unsigned long long;
  static constexpr unsigned lanes = 32, first_row = 2;
  static constexpr unsigned row_bytes = lanes * sizeof(word);
  static constexpr unsigned rows = arena_chunk_bytes / row_bytes;
  static constexpr int records_ahead = 1, longest_prefetched = 8;

public:
  __device__ __forceinline__ explicit device_tape(const launch_context &launch)
      : memory_(launch.memory) {
    word chunk = 0;
    if (lane_id() == 0) {
      slot_ = lock_slot(memory_, 0);
      chunk = follow(&slot_->memory);
    }
    __syncwarp();
    top_ = column(__shfl_sync(all_lanes, chunk, 0));
  }
  device_tape(const device_tape &) = delete;
  device_tape &operator=(const device_tape &) = delete;
  __device__ __forceinline__ ~device_tape() {
    __syncwarp();
    if (slot_)
      unlock_slot(slot_);
  }

  template <class... T> __device__ __forceinline__ void push(T... values) {
    constexpr unsigned count = words<T...>();
    word record[count] = {};
    auto *at = reinterpret_cast<unsigned char *>(record);
    ((memcpy(at, &values, sizeof(T)), at += sizeof(T)), ...);
    // The last row stays free, so that the top is always inside its chunk.
    if (offset() >= (rows - count) * row_bytes) {
      word *left = top_;
      word chunk = reinterpret_cast<word>(top_) - offset();
      top_ = column(follow(reinterpret_cast<word *>(chunk)));
      *row(-1) = reinterpret_cast<word>(left);
    }
#pragma unroll
    for (unsigned i = 0; i < count; ++i)
      *row(i) = record[i];
    top_ = row(count);
  }

  template <class... T> __device__ __forceinline__ void pop(T &...values) {
    constexpr int count = words<T...>();
    if (offset() < (first_row + 1) * row_bytes)
      top_ = reinterpret_cast<word *>(*row(-1));
    top_ = row(-count);
    // A pop would otherwise wait for memory. Any address may be prefetched.
    for (int i = 1; i <= count && count <= longest_prefetched; ++i)
      asm volatile("prefetch.global.L1 [%0];" ::"l"(
          top_ - (records_ahead * count + i) * int(lanes)));
    word record[count];
#pragma unroll
    for (int i = 0; i < count; ++i)
      record[i] = *row(i);
    const auto *at = reinterpret_cast<const unsigned char *>(record);
    ((memcpy(&values, at, sizeof(T)), at += sizeof(T)), ...);
  }

private:
  template <class... T> __device__ static constexpr unsigned words() {
    constexpr unsigned count = ((sizeof(T) + ...) + 7) / sizeof(word);
    static_assert(count < rows - first_row, "a record must fit in a chunk");
    return count;
  }

  __device__ __forceinline__ static word *column(word chunk) {
    return reinterpret_cast<word *>(chunk) + first_row * lanes + lane_id();
  }
  __device__ __forceinline__ word *row(int distance) const {
    word *cell = top_ + distance * int(lanes);
#ifdef __CUDA_ARCH__
    __builtin_assume(__isGlobal(cell));
#endif
    return cell;
  }
  __device__ __forceinline__ unsigned offset() const {
    return reinterpret_cast<word>(top_) % arena_chunk_bytes;
  }
  __device__ __forceinline__ word follow(word *link) const {
    // Only this warp's lanes change the link, and only once.
    word next = *static_cast<volatile word *>(link);
    if (next > 1)
      return next;
    return reinterpret_cast<word>(follow_link(
        link, memory_.base, memory_.bytes, memory_.slots, arena_chunk_bytes));
  }

  arena memory_;
  arena_slot *slot_ = nullptr; ///< In lane 0.
  word *top_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_DEVICETAPE_CUH
