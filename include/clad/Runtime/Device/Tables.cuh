//===- Tables.cuh - Small adjoints in shared memory -------------*- C++ -*-===//
//
// Where data decides which cell of a small table a thread adds to, each block
// adds to a zeroed copy in shared memory, and that to the adjoint at its end.
// The launcher starts only as many blocks as are resident at once, and each
// does the work of many.
//
// Of a larger adjoint a block holds the first pages that it touches, and runs a
// few neighbouring blocks of the primal, which are likely to touch the same.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_TABLES_CUH
#define CLAD_RUNTIME_DEVICE_TABLES_CUH

#include "clad/Runtime/Device/SharedAdjoints.cuh"
#include "clad/Runtime/Device/Updates.cuh"

namespace clad::detail {

constexpr unsigned cached_pages = 64, cached_page_bytes = 512,
                   cached_threads = 8192;
/// The pages come first, and then the number of each, from 1.
constexpr unsigned cache_bytes = cached_pages * cached_page_bytes;

__device__ __forceinline__ unsigned *page_numbers(const shared_table &table) {
  return reinterpret_cast<unsigned *>(dynamic_shared_memory() +
                                      (table.offset + cache_bytes));
}

/// The whole block must come here, and to close_table.
__device__ __forceinline__ void open_table(const shared_table &table) {
  if (!table.bytes)
    return;
  clear_together(dynamic_shared_memory() + table.offset, table.bytes);
  __syncthreads();
}

template <class T>
__device__ __forceinline__ void table_add(const shared_table &table, T *cell,
                                          T value) {
  if (!table.bytes)
    return atomic_add(cell, value);
  std::size_t distance = reinterpret_cast<char *>(cell) - table.base;
  unsigned place = distance;
  if (table.is_cache) {
    unsigned page = distance / cached_page_bytes;
    unsigned *number = page_numbers(table) + page % cached_pages;
    // A number changes only once, so a stale 0 costs no more than the atomic.
    unsigned held = *static_cast<volatile unsigned *>(number);
    if (!held)
      held = atomicCAS(number, 0, page + 1);
    if (held && held != page + 1)
      return atomic_add(cell, value);
    place %= cache_bytes;
  }
  T *copy =
      reinterpret_cast<T *>(dynamic_shared_memory() + (table.offset + place));
  // With smooth data the lanes collide, and shared atomics would retry often.
  unsigned here = __activemask(), lane = lane_id();
  unsigned other = here >> (lane ^ 1) & 1 ? lane ^ 1 : lane;
  bool is_paired = __shfl_sync(here, place, other) == place && other != lane;
  if (__popc(__ballot_sync(here, is_paired)) > 8)
    warp_add(copy, value);
  else
    atomic_add(copy, value);
}

/// Touches only the cells that got something, as the allocation may hold more
/// than the adjoint.
template <class T>
__device__ __forceinline__ void close_table(const shared_table &table) {
  if (!table.bytes)
    return;
  __syncthreads();
  T *copy = reinterpret_cast<T *>(dynamic_shared_memory() + table.offset);
  unsigned cells = (table.is_cache ? cache_bytes : table.bytes) / sizeof(T);
  constexpr unsigned page_cells = cached_page_bytes / sizeof(T);
#pragma unroll 1
  for (unsigned i = thread_rank(); i < cells; i += block_size()) {
    if (copy[i] == 0)
      continue;
    std::size_t cell =
        table.is_cache
            ? (page_numbers(table)[i / page_cells] - std::size_t{1}) *
                      page_cells +
                  i % page_cells
            : i;
    atomic_add(reinterpret_cast<T *>(table.base) + cell, copy[i]);
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_TABLES_CUH
