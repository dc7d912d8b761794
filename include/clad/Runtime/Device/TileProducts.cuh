//===- TileProducts.cuh - Products on tensor cores --------------*- C++ -*-===//
//
// CUDA leaves open which lane holds which element of a fragment. Here, as on
// sm_80, a fragment is made of blocks of 8 rows, in which four lanes share a
// row. The second factor is held transposed.
//
// Every 16-bit value is a tf32. A derivative is a float, and is split into two
// tf32 values, so the adjoints are as exact as sums of floats are.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_TILEPRODUCTS_CUH
#define CLAD_RUNTIME_DEVICE_TILEPRODUCTS_CUH

#include "clad/Runtime/Device/Threads.cuh"

namespace clad::detail {
namespace tiles {

template <int Rows, int Columns> struct layout {
  static constexpr int slots = Rows * Columns / 32, width = Columns < 8 ? 1 : 2,
                       high = Rows / 8;

  static __device__ int lane() { return thread_rank() % 32; }
  static __device__ int row(int slot) {
    return slot / width % high * 8 + lane() / 4;
  }
  static __device__ int column(int slot) {
    return (slot / width / high * 4 + lane() % 4) * width + slot % width;
  }

  /// The element in row `8 * block + within`, and column \p k.
  template <class T>
  static __device__ T fetch(const T *x, int block, int within, int k) {
    return __shfl_sync(all_lanes,
                       x[(k / (4 * width) * high + block) * width + k % width],
                       4 * within + k / width % 4);
  }
};

/// A lane's share of a matrix.
template <int Rows, int Columns, class T = float, bool IsDerivative = false>
struct part {
  T x[layout<Rows, Columns>::slots];

  template <class... Element> __device__ void give(Element &...to) const {
    const T *next = x;
    ((to = *next++), ...);
  }
};

/// `a * transpose(b)` by shuffles and plain arithmetic. A derivative of 0 hides
/// an infinity or a NaN, as in any gradient.
template <int M, int N, int K, class T, bool A, bool B>
__device__ part<M, N, T> shuffled_product(const part<M, K, T, A> &a,
                                          const part<N, K, T, B> &b) {
  using result = layout<M, N>;
  part<M, N, T> sums = {};
#pragma unroll
  for (int k = 0; k < K; ++k) {
    T left[M / 8], right[N / 4];
#pragma unroll
    for (int i = 0; i < M / 8; ++i)
      left[i] = layout<M, K>::fetch(a.x, i, result::lane() / 4, k);
#pragma unroll
    for (int j = 0; j < N / 4; ++j)
      right[j] =
          layout<N, K>::fetch(b.x, j / 2, result::lane() % 4 * 2 + j % 2, k);
#pragma unroll
    for (int slot = 0; slot < result::slots; ++slot) {
      T x = left[slot / 2 % (M / 8)], y = right[slot / (M / 4) * 2 + slot % 2];
      sums.x[slot] += (A && x == 0) || (B && y == 0) ? 0 : x * y;
    }
  }
  return sums;
}

template <class Left, class Right>
__device__ __noinline__ auto slow_product(Left a, Right b) {
  return shuffled_product(a, b);
}

/// The first tf32 of \p x, or else the second. A tensor core ignores the bits
/// that a tf32 lacks.
__device__ __forceinline__ unsigned piece_of(float x, bool is_rest) {
  constexpr unsigned kept = 0xffffe000;
  unsigned bits = __float_as_uint(x);
  return is_rest ? __float_as_uint(x - __uint_as_float(bits & kept)) : bits;
}

/// Adds the product of those pieces of \p a and \p b.
template <int M, int N, int K>
__device__ __forceinline__ void add_product(part<M, N> &sums, const float *a,
                                            bool is_rest_of_a, const float *b,
                                            bool is_rest_of_b) {
  constexpr int high = M / 8, wide = N / 8;
#pragma unroll
  for (int step = 0; step < K / 8 * wide * ((high + 1) / 2); ++step) {
    // The instruction takes two blocks of rows. It pairs the columns in another
    // order than ours, which a sum does not notice.
    int k = step / wide / ((high + 1) / 2),
        i = step / wide % ((high + 1) / 2) * 2, j = step % wide;
    float unused[2] = {}, *upper = &sums.x[(j * high + i) * 2],
          *lower = high > 1 ? upper + 2 : unused;
    auto left = [&](int block, int slot) {
      return block < high
                 ? piece_of(a[(k * high + block) * 2 + slot], is_rest_of_a)
                 : 0;
    };
    auto right = [&](int slot) {
      return piece_of(b[(k * wide + j) * 2 + slot], is_rest_of_b);
    };
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, "
                 "%2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]),
                   "+f"(lower[1])
                 : "r"(left(i, 0)), "r"(left(i + 1, 0)), "r"(left(i, 1)),
                   "r"(left(i + 1, 1)), "r"(right(0)), "r"(right(1)));
  }
}

template <int M, int N, int K, bool A, bool B>
__device__ __forceinline__ part<M, N> product(const part<M, K, float, A> &a,
                                              const part<N, K, float, B> &b) {
#if __CUDA_ARCH__ >= 800
  part<M, N> sums = {};
  if (A)
    add_product<M, N, K>(sums, a.x, true, b.x, false);
  if (B)
    add_product<M, N, K>(sums, a.x, false, b.x, true);
  add_product<M, N, K>(sums, a.x, false, b.x, false);
  return sums;
#else
  return slow_product(a, b);
#endif
}

} // namespace tiles

template <int Rows, int Columns, class... Element>
__device__ tiles::part<Rows, Columns> factor_tile(Element... x) {
  return {{x...}};
}

template <int Rows, int Columns, class... Element>
__device__ tiles::part<Rows, Columns, float, true>
derivative_tile(Element... x) {
  return {{x...}};
}

/// `a * transpose(b)`
template <class Left, class Right, class... Element>
__device__ __forceinline__ void multiply_tiles(const Left &a, const Right &b,
                                               Element &...results) {
  tiles::product(a, b).give(results...);
}

template <class Left, class Right, class... Element>
__device__ __forceinline__ void
multiply_gated_tiles(const Left &a, const Right &b, Element &...results) {
  multiply_tiles(a, b, results...);
  if (__any_sync(all_lanes, (isnan(results) || ...)))
    tiles::slow_product(a, b).give(results...);
}

template <int Rows, int Columns, bool IsDerivative, class... Element>
__device__ __forceinline__ void
transpose_tile(const tiles::part<Rows, Columns, float, IsDerivative> &from,
               Element &...results) {
  tiles::part<Columns, Rows> to;
  int lane = lane_id(), row = lane / 4, odd = row % 2;
#pragma unroll
  for (int block = 0; block < Rows * Columns / 64; ++block) {
    const float *own = &from.x[2 * block];
    // A lane gives one element to an even row, and the other to an odd one.
    float first = __shfl_sync(all_lanes, odd ? own[1] : own[0],
                              (lane % 4 * 2 + odd) * 4 + row / 2),
          second = __shfl_sync(all_lanes, odd ? own[0] : own[1],
                               (lane % 4 * 2 + 1 - odd) * 4 + row / 2);
    float *turned =
        &to.x[2 * (block % (Rows / 8) * (Columns / 8) + block / (Rows / 8))];
    turned[0] = odd ? second : first;
    turned[1] = odd ? first : second;
  }
  to.give(results...);
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_TILEPRODUCTS_CUH
