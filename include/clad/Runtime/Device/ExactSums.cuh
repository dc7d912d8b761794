//===- ExactSums.cuh - Sums that no order changes ---------------*- C++ -*-===//
//
// In deterministic mode, a term that threads would add atomically is cut into
// digits of 32 bits at fixed powers of two. Each digit is added to a 64-bit
// integer that stands beside the cell, so the sum is exact in any order. The
// cell's value is what it holds plus this *pending* sum, and a second launch
// adds the two.
//
// The integers are in the arena. They are made on first use, and kept as zeros
// for later launches while they take less than a quarter of it:
//
//   region (2^26 cells) -> directory (16 pages) -> one digit of 2048 cells
//
// Shared memory gets addresses of its own, from a slot that the block holds.
//
// In any mode, a 16-bit adjoint that has no wide twin is summed here too.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_EXACTSUMS_CUH
#define CLAD_RUNTIME_DEVICE_EXACTSUMS_CUH

#include "clad/Runtime/Device/Arena.cuh"
#include "clad/Runtime/Device/Narrow.cuh"
#include "clad/Runtime/Device/Updates.cuh"

namespace clad::detail {

/// All threads of a block must create and destroy theirs together.
class exact_sums {
  using word = unsigned long long;
  static constexpr unsigned page_cells = arena_chunk_bytes / sizeof(word);
  static constexpr unsigned most_digits = 127, pages_in_directory = 16;
  static constexpr word directory_cells = page_cells * pages_in_directory;
  static constexpr word region_cells = directory_cells * page_cells;
  /// A block's addresses: shared memory, then the adjoints that it spilled.
  static constexpr word shared_bytes = 1 << 18, block_bytes = 1 << 20;

  struct page {
    word digits[most_digits];
    /// A bit for each digit that was the lowest of a term that is pending.
    word lowest_digits;
  };
  struct place {
    word cell;
    bool is_of_block;
  };

  /// The type of the terms of a T.
  template <class T> using real = std::conditional_t<is_narrow<T>, float, T>;
  /// Each has regions of its own.
  template <class T>
  static constexpr word kind = std::is_same_v<T, float>    ? 0
                               : std::is_same_v<T, double> ? 1
                               : std::is_same_v<T, half>   ? 2
                                                           : 3;

public:
  __device__ explicit exact_sums(const launch_context &launch,
                                 bool has_shared = false,
                                 const char *extra = nullptr)
      : memory_(launch.memory) {
    if (launch.shared_is_spilled) {
      spilled_ = reinterpret_cast<word>(extra);
      spilled_bytes_ = launch.shared_bytes;
    }
    if (has_shared)
      slot_ = lock_slot_together(memory_);
  }
  exact_sums(const exact_sums &) = delete;
  exact_sums &operator=(const exact_sums &) = delete;
  __device__ ~exact_sums() {
    if (!slot_)
      return;
    __syncthreads();
    for (word window = *static_cast<volatile word *>(&slot_->lock); window--;) {
      clear_block<float>(window);
      clear_block<double>(window);
      clear_block<half>(window);
    }
    unlock_slot_together(slot_);
  }

  /// With \p IsCrowded, neighbouring lanes probably have the same cell.
  template <class T, bool IsCrowded = false>
  __device__ __forceinline__ void add(const volatile void *address,
                                      real<T> term) const {
    auto *cell = static_cast<T *>(const_cast<void *>(address));
    // No order changes an infinity or a NaN.
    if (!isfinite(term) || !(__isGlobal(cell) || __isShared(cell)))
      add_now(cell, term);
    else if (term != 0)
      add_digits<T, IsCrowded>(memory_, place_of<T>(cell), term);
  }

  template <int Site, class T>
  __device__ __forceinline__ void add_of_block(const volatile void *cell,
                                               T term) const {
    term = block_sum<Site>(term);
    if (thread_rank() == 0)
      add<T>(cell, term);
  }

  template <class T>
  __device__ __forceinline__ real<T> pending(const volatile void *cell) const {
    return read<T, false>(memory_, place_of<T>(cell));
  }

  /// The same, and leaves nothing pending.
  template <class T>
  __device__ __forceinline__ real<T> take(const volatile void *cell) const {
    return read<T, true>(memory_, place_of<T>(cell));
  }

  /// All that the second launch does.
  __device__ __noinline__ static void settle(arena memory) {
    sums_header &header = sums_of(memory);
    for (word next = header.last_region; next;
         next = header.regions[next - 1].next) {
      const sums_header::region &region = header.regions[next - 1];
      if (region.key % 8 == kind<float>)
        settle_region<float>(region);
      else if (region.key % 8 == kind<double>)
        settle_region<double>(region);
      else if (region.key % 8 == kind<half>)
        settle_region<half>(region);
      else if (region.key % 8 == kind<bfloat16>)
        settle_region<bfloat16>(region);
    }
    bool is_large = header.bytes > memory.bytes / 4;
    __syncthreads();
    if (threadIdx.x != 0 || !is_large)
      return;
    __threadfence();
    if (atomicAdd(&header.settled_blocks, 1) + 1 != gridDim.x)
      return;
    __threadfence();
    for (unsigned i = 0; i < sizeof header / sizeof(word); ++i)
      reinterpret_cast<volatile word *>(&header)[i] = 0;
  }

private:
  template <class T>
  static constexpr unsigned fraction_bits = sizeof(T) == 8 ? 52 : 23;
  template <class T>
  static constexpr int digits_in_term = sizeof(T) == 8 ? 3 : 2;
  /// The power of two of the lowest bit of digit 0, negated.
  template <class T> static constexpr int bias = sizeof(T) == 8 ? 1075 : 150;

  template <class T>
  __device__ __forceinline__ static void add_now(T *cell, real<T> term) {
    if constexpr (is_narrow<T>)
      add_narrow(cell, term);
    else
      add_anywhere(cell, term);
  }

  __device__ __forceinline__ word block_start(word window) const {
    word slot = slot_ - reinterpret_cast<arena_slot *>(memory_.base);
    return (window * (2 * memory_.slots + 1) + slot) * block_bytes;
  }

  template <class T>
  __device__ __forceinline__ place place_of(const volatile void *cell) const {
    auto *plain = const_cast<const void *>(cell);
    auto address = reinterpret_cast<word>(plain);
    if (address - spilled_ < spilled_bytes_)
      return {(block_start(0) + shared_bytes + address - spilled_) / sizeof(T),
              true};
    if (!slot_ || !__isShared(plain))
      return {address / sizeof(T), false};
    // Shared memory need not start at 0, or be in one piece. The value of the
    // lock counts its windows.
    unsigned offset = __cvta_generic_to_shared(plain);
    word window = offset / shared_bytes;
    if (window)
      atomicMax(&slot_->lock, window + 1);
    return {(block_start(window) + offset % shared_bytes) / sizeof(T), true};
  }

  /// A link never changes once it is set, so the block's cache may serve it.
  __device__ __forceinline__ static word peek(const word *link) {
    word value;
    asm volatile("ld.relaxed.cta.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(link))
                 : "memory");
    return value;
  }

  /// The zeroed chunk that \p link names. The lanes that ask first make it.
  __device__ __noinline__ static word make(arena memory, word *link) {
    constexpr word in_progress = 1;
    for (;;) {
      unsigned group =
          __match_any_sync(__activemask(), reinterpret_cast<word>(link));
      unsigned rank = __popc(group & ((1U << lane_id()) - 1));
      word found = rank ? 0 : atomicCAS(link, 0, in_progress);
      found = __shfl_sync(group, found, __ffs(group) - 1);
      if (found == in_progress)
        continue;
      if (!found) {
        found = rank ? 0 : take_from(memory, arena_chunk_bytes, true);
        found = __shfl_sync(group, found, __ffs(group) - 1);
        for (unsigned i = rank; i < page_cells; i += __popc(group))
          reinterpret_cast<volatile word *>(found)[i] = 0;
        __threadfence();
        __syncwarp(group);
        if (!rank)
          atomicExch(link, found);
      }
      __threadfence();
      return found;
    }
  }

  template <bool Makes>
  __device__ __forceinline__ static word *follow(const arena &memory,
                                                 word *link) {
    word found = peek(link);
    if (found <= 1)
      found = Makes ? make(memory, link) : 0;
    return reinterpret_cast<word *>(found);
  }

  /// Null if there is none, unless it \p Makes one.
  template <class T, bool Makes>
  __device__ __forceinline__ static page *page_of(const arena &memory,
                                                  place at) {
    word key = (at.cell / region_cells + 1) * 8 +
               (at.is_of_block ? 4 + min(kind<T>, kind<half>) : kind<T>);
    sums_header &header = sums_of(memory);
    sums_header::region *regions = header.regions;
    unsigned i = key % sums_header::capacity;
    for (unsigned tries = 0;; ++tries, i = (i + 1) % sums_header::capacity) {
      word found = peek(&regions[i].key);
      if (!found && Makes) {
        found = atomicCAS(&regions[i].key, 0, key);
        if (!found)
          atomicExch(&regions[i].next, atomicExch(&header.last_region, i + 1));
        __threadfence();
      }
      if (found == key || (!found && Makes))
        break;
      if (tries == sums_header::capacity && Makes)
        arena_is_full();
      if (!found || tries == sums_header::capacity)
        return nullptr;
    }
    word *node = follow<Makes>(memory, &regions[i].directories);
    if (Makes || node)
      node = follow<Makes>(memory,
                           node + at.cell % region_cells / directory_cells);
    return Makes || node ? reinterpret_cast<page *>(node) +
                               at.cell % directory_cells / page_cells
                         : nullptr;
  }

  template <class T, bool IsCrowded>
  __device__ __noinline__ static void add_digits(arena memory, place at,
                                                 real<T> term) {
    constexpr unsigned count = digits_in_term<T>;
    constexpr word one = word{1} << fraction_bits<T>;
    word bits = bits_as<word_like<real<T>>>(term < 0 ? -term : term);
    unsigned exponent = bits >> fraction_bits<T>;
    bits = exponent ? bits % one + one : bits;
    exponent += !exponent;
    unsigned lowest = exponent / 32, shift = exponent % 32;
    page *home = page_of<T, true>(memory, at);
    if (!(peek(&home->lowest_digits) >> lowest & 1)) {
      unsigned alike = __match_any_sync(__activemask(),
                                        reinterpret_cast<word>(home) + lowest);
      if (int(lane_id()) + 1 == __ffs(alike))
        atomicOr(&home->lowest_digits, word{1} << lowest);
      __syncwarp(alike);
    }
#pragma unroll
    for (unsigned turn = 0; turn < count; ++turn) {
      // Lanes whose terms have a digit in common add to it in the same turn.
      unsigned part = (turn + count - lowest % count) % count;
      long long piece = unsigned(part ? bits >> 32 * (part - 1) >> (32 - shift)
                                      : bits << shift);
      if (!piece)
        continue;
      word *sums = follow<true>(memory, &home->digits[lowest + part]);
      auto *sum = reinterpret_cast<long long *>(sums + at.cell % page_cells);
      if constexpr (IsCrowded)
        warp_add(sum, term < 0 ? -piece : piece);
      else
        atomic_add(sum, term < 0 ? -piece : piece);
    }
  }

  __device__ __forceinline__ static word digits_of(const volatile page &home) {
    return home.lowest_digits;
  }

  /// Calls \p visit with the number and the integers of each digit in use.
  template <class T, class Visit>
  __device__ __forceinline__ static void each_digit(const page &home,
                                                    word lowest, Visit visit) {
    for (int digit = 63 - __clzll(lowest) + digits_in_term<T>;
         lowest && digit-- >= __ffsll(lowest);)
      if (word sums = peek(&home.digits[digit]); sums > 1)
        visit(digit, reinterpret_cast<word *>(sums));
  }

  template <class T>
  __device__ __forceinline__ static double value_of(word sum, int digit) {
    return sum ? scalbn(double(static_cast<long long>(sum)),
                        32 * digit - bias<T>)
               : 0;
  }

  template <class T, bool Takes>
  __device__ __noinline__ static real<T> read(arena memory, place at) {
    const page *home = page_of<T, false>(memory, at);
    double total = 0;
    if (home)
      each_digit<T>(*home, digits_of(*home), [&](int digit, word *sums) {
        sums += at.cell % page_cells;
        word sum = *static_cast<volatile word *>(sums);
        total += value_of<T>(Takes && sum ? atomicExch(sums, 0) : sum, digit);
      });
    return real<T>(total);
  }

  /// The slot's next holder must find nothing pending.
  template <class T> __device__ void clear_block(word window) const {
    word first = block_start(window) / sizeof(T);
    word end = first + (shared_bytes + spilled_bytes_) / sizeof(T);
    for (; first < end; first += directory_cells) {
      page *pages = page_of<T, false>(memory_, {first, true});
      for (unsigned i = 0; pages && i < pages_in_directory; ++i) {
        word lowest = digits_of(pages[i]);
        if (!lowest)
          continue;
        __syncthreads();
        each_digit<T>(pages[i], lowest, [](int, volatile word *sums) {
          for (unsigned cell = thread_rank(); cell < page_cells;
               cell += block_size())
            sums[cell] = 0;
        });
        if (thread_rank() == 0)
          atomicExch(&pages[i].lowest_digits, 0);
      }
    }
  }

  template <class T> __device__ static void settle_page(page &home, T *cells) {
    constexpr unsigned together = 4;
    word lowest = digits_of(home);
    if (!lowest)
      return;
    for (unsigned first = threadIdx.x; first < page_cells / together;
         first += blockDim.x) {
      double totals[together] = {};
      each_digit<T>(home, lowest, [&](int digit, word *sums) {
        word taken[together];
        sums += first;
        for (unsigned i = 0; i < together; ++i)
          taken[i] = sums[i * (page_cells / together)];
        for (unsigned i = 0; i < together; ++i) {
          totals[i] += value_of<T>(taken[i], digit);
          if (taken[i])
            sums[i * (page_cells / together)] = 0;
        }
      });
      for (unsigned i = 0; i < together; ++i)
        if (totals[i] != 0)
          add_now(cells + first + i * (page_cells / together),
                  real<T>(totals[i]));
    }
    __syncthreads();
    if (threadIdx.x == 0)
      home.lowest_digits = 0;
  }

  template <class T>
  __device__ static void settle_region(const sums_header::region &region) {
    auto *directories = reinterpret_cast<page *const *>(region.directories);
    T *start =
        reinterpret_cast<T *>((region.key / 8 - 1) * region_cells * sizeof(T));
    for (unsigned i = blockIdx.x; i < region_cells / page_cells; i += gridDim.x)
      if (page *pages = directories[i / pages_in_directory])
        settle_page(pages[i % pages_in_directory],
                    start + word{i} * page_cells);
  }

  arena memory_;
  arena_slot *slot_ = nullptr;
  word spilled_ = 0, spilled_bytes_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_EXACTSUMS_CUH
