//===- Primitives.cuh - Map, reduce, scan and sort --------------*- C++ -*-===//
//
// Each primitive reads *items*, functors that take a position, and a scan hands
// its results to a *sink*. Items are combined in their order, so an operator
// need not commute. Nothing is divided, so a product may hold zeros.
//
// Functors here are classes, not lambdas: the passes over a file match kernels
// by their printed names, which are the same for all instances of a lambda.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_THRUST_PRIMITIVES_CUH
#define CLAD_LIBRARIES_THRUST_PRIMITIVES_CUH
#pragma clang system_header

#include "clad/Libraries/Thrust/Memory.cuh"

#include <climits>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <stdexcept>

namespace clad::detail::parallel {

inline constexpr int block_size = 256;
/// Four levels of such tiles cover more than any device holds.
inline constexpr int scan_tile = 512;

template <int Size> unsigned blocks_for(index n) {
  return static_cast<unsigned>((n + Size - 1) / Size);
}
template <int Size> __device__ index position() {
  return index{blockIdx.x} * Size + threadIdx.x;
}

template <class In> struct elements {
  In in;
  __device__ value_t<In> operator()(index i) { return in[i]; }
};

/// \p item, after \p first.
template <class T, class Item> struct prepended {
  T first;
  Item item;
  __device__ T operator()(index i) {
    return i == 0 ? first : static_cast<T>(item(i - 1));
  }
};

template <class T, class Op> struct combiner {
  Op op;
  __device__ T operator()(const T &a, const T &b) {
    return static_cast<T>(op(a, b));
  }
};

template <class Out> struct stored {
  Out out;
  template <class T> __device__ void operator()(index i, const T &value) {
    out[i] = value;
  }
};

//===--- Map --------------------------------------------------------------===//

template <class Body>
__global__ __launch_bounds__(block_size) void map_kernel(Body body, index n) {
  if (index i = position<block_size>(); i < n)
    body(i);
}

/// Calls \p body with each position.
template <class Body> void map(cudaStream_t stream, index n, Body body) {
  if (n > 0)
    map_kernel<<<blocks_for<block_size>(n), block_size, 0, stream>>>(body, n);
}

template <class Item, class Out> struct assignment {
  Item item;
  Out out;
  __device__ void operator()(index i) { out[i] = item(i); }
};

template <class Item, class Out>
void assign(cudaStream_t stream, index n, Item item, Out out) {
  parallel::map(stream, n, assignment<Item, Out>{item, out});
}

//===--- Reduce -----------------------------------------------------------===//

template <class T, class Item>
__global__ __launch_bounds__(block_size) void sum_kernel(Item item, index n,
                                                         T *totals) {
  using block = ::cub::BlockReduce<T, block_size>;
  __shared__ typename block::TempStorage storage;
  T total = 0;
  for (index i = position<block_size>(); i < n;
       i += index{gridDim.x} * block_size)
    total += static_cast<T>(item(i));
  total = block(storage).Sum(total);
  if (threadIdx.x == 0)
    totals[blockIdx.x] = total;
}

/// Of at least one number.
template <class T, class Item> T sum(cudaStream_t stream, index n, Item item) {
  constexpr unsigned most_blocks = 1024;
  unsigned blocks =
      n < most_blocks * block_size ? blocks_for<block_size>(n) : most_blocks;
  temporary<T> totals(blocks, stream);
  sum_kernel<<<blocks, block_size, 0, stream>>>(item, n, totals.get());
  T on_host[most_blocks];
  transfer_and_wait(on_host, totals.get(), blocks, stream);
  std::conditional_t<std::is_same_v<T, float>, double, T> total = 0;
  for (unsigned i = 0; i < blocks; ++i)
    total += on_host[i];
  return static_cast<T>(total);
}

template <class T, class Item, class Op>
__global__ __launch_bounds__(block_size) void reduce_kernel(Item item, index n,
                                                            combiner<T, Op> op,
                                                            T *totals) {
  using block = ::cub::BlockReduce<T, block_size>;
  __shared__ typename block::TempStorage storage;
  index i = position<block_size>(), left = n - index{blockIdx.x} * block_size;
  T own{};
  if (i < n)
    own = static_cast<T>(item(i));
  T total = block(storage).Reduce(
      own, op, left < block_size ? static_cast<int>(left) : block_size);
  if (threadIdx.x == 0)
    totals[blockIdx.x] = total;
}

/// Of at least one item.
template <class T, class Item, class Op>
T reduce(cudaStream_t stream, index n, Item item, Op op) {
  unsigned blocks = blocks_for<block_size>(n);
  temporary<T> totals(blocks, stream);
  reduce_kernel<<<blocks, block_size, 0, stream>>>(item, n, combiner<T, Op>{op},
                                                   totals.get());
  while (blocks > 1) {
    n = blocks;
    blocks = blocks_for<block_size>(n);
    temporary<T> fewer(blocks, stream);
    reduce_kernel<<<blocks, block_size, 0, stream>>>(
        elements<const T *>{totals.get()}, n, combiner<T, Op>{op}, fewer.get());
    totals.swap(fewer);
  }
  return fetch(totals.get(), stream);
}

//===--- Scan -------------------------------------------------------------===//

template <class T, class Item, class Op>
__global__ __launch_bounds__(scan_tile) void scan_tiles_kernel(
    Item item, index n, combiner<T, Op> op, T *scanned) {
  using block = ::cub::BlockScan<T, scan_tile, ::cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename block::TempStorage storage;
  index i = position<scan_tile>();
  T own{}, prefix{};
  if (i < n)
    own = static_cast<T>(item(i));
  block(storage).InclusiveScan(own, prefix, op);
  if (i < n)
    scanned[i] = prefix;
}

template <class T> struct tile_totals {
  const T *scanned;
  __device__ T operator()(index i) {
    return scanned[i * scan_tile + (scan_tile - 1)];
  }
};

/// Items that are scanned within each tile.
template <class T> struct scan_level {
  index n;
  temporary<T> scanned;

  template <class Item, class Op>
  scan_level(cudaStream_t stream, index n, Item item, Op op)
      : n(n), scanned(n, stream) {
    if (n > 0)
      scan_tiles_kernel<<<blocks_for<scan_tile>(n), scan_tile, 0, stream>>>(
          item, n, combiner<T, Op>{op}, scanned.get());
  }

  /// That of the totals of all tiles but the last.
  template <class Op> scan_level above(cudaStream_t stream, Op op) const {
    return {stream, (n - 1) / scan_tile, tile_totals<T>{scanned.get()}, op};
  }
};

template <class T, class Op, class Sink>
__global__ __launch_bounds__(scan_tile) void finish_scan_kernel(
    const T *first, const T *second, const T *third, const T *fourth, index n,
    combiner<T, Op> op, Sink sink) {
  index i = position<scan_tile>();
  if (i >= n)
    return;
  T prefix = first[i];
  index j = index{blockIdx.x} - 1, k = j / scan_tile - 1, l = k / scan_tile - 1;
  if (j >= 0)
    prefix = op(second[j], prefix);
  if (k >= 0)
    prefix = op(third[k], prefix);
  if (l >= 0)
    prefix = op(fourth[l], prefix);
  sink(i, prefix);
}

/// Gives \p sink each position with the combination of the items up to it. All
/// items are read before the first call.
template <class T, class Item, class Op, class Sink>
void scan(cudaStream_t stream, index n, Item item, Op op, Sink sink) {
  if (n <= 0)
    return;
  scan_level<T> first(stream, n, item, op);
  scan_level<T> second = first.above(stream, op);
  scan_level<T> third = second.above(stream, op);
  scan_level<T> fourth = third.above(stream, op);
  finish_scan_kernel<T><<<blocks_for<scan_tile>(n), scan_tile, 0, stream>>>(
      first.scanned.get(), second.scanned.get(), third.scanned.get(),
      fourth.scanned.get(), n, combiner<T, Op>{op}, sink);
}

//===--- Sort -------------------------------------------------------------===//

struct positions {
  __device__ index operator()(index i) const { return i; }
};

} // namespace clad::detail::parallel

namespace clad::detail::untraced {

/// The positions of \p keys, in the order of a stable sort.
template <class Key, class Compare>
void find_order(cudaStream_t stream, long long n, const Key *keys,
                const Compare &compare, unsigned *order) {
  if (n > UINT_MAX)
    throw std::length_error("clad: a sort has 2^32 or more elements");
  parallel::temporary<Key> sorted(n, stream);
  check(cudaMemcpyAsync(sorted.get(), keys, n * sizeof(Key),
                        cudaMemcpyDeviceToDevice, stream));
  parallel::assign(stream, n, parallel::positions(), order);
  // The file that sorts has declared this.
  auto exec = thrust::cuda::par.on(stream);
  stable_sort_by_key(exec, sorted.get(), sorted.get() + n, order, compare);
}

} // namespace clad::detail::untraced

#endif // CLAD_LIBRARIES_THRUST_PRIMITIVES_CUH
