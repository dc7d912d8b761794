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

#ifndef CLAD_LIBRARIES_CUDA_TILEPRODUCTS_CUH
#define CLAD_LIBRARIES_CUDA_TILEPRODUCTS_CUH
#pragma clang system_header

#include "clad/Differentiator/CustomDerivatives.h"

namespace clad::detail::tiles {

template <int Rows, int Columns> struct layout {
  static constexpr int slots = Rows * Columns / 32, width = Columns < 8 ? 1 : 2,
                       high = Rows / 8;

  static __device__ int lane() {
    return (threadIdx.x +
            blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) %
           32;
  }
  static __device__ int row(int slot) {
    return slot / width % high * 8 + lane() / 4;
  }
  static __device__ int column(int slot) {
    return (slot / width / high * 4 + lane() % 4) * width + slot % width;
  }
  static __device__ int offset(int slot, unsigned leading, bool is_by_rows) {
    return is_by_rows ? row(slot) * leading + column(slot)
                      : column(slot) * leading + row(slot);
  }

  /// The element in row `8 * block + within`, and column \p k.
  template <class T>
  static __device__ T fetch(const T *x, int block, int within, int k) {
    return __shfl_sync(~0U,
                       x[(k / (4 * width) * high + block) * width + k % width],
                       4 * within + k / width % 4);
  }
  /// Some fragments hold each element twice.
  template <class T, int Count>
  static __device__ void load(T (&x)[Count], const T *from, unsigned leading,
                              bool is_by_rows) {
#pragma unroll
    for (int slot = 0; slot < Count; ++slot)
      x[slot] = from[offset(slot % slots, leading, is_by_rows)];
  }
};

/// A lane's share of a matrix.
template <int Rows, int Columns, class T = float> struct part {
  T x[layout<Rows, Columns>::slots];
};

/// `a * transpose(b)` by shuffles and plain arithmetic. \p term multiplies.
template <int M, int N, int K, class T, class Term>
__device__ part<M, N, T> shuffled_product(part<M, K, T> a, part<N, K, T> b,
                                          Term term) {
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
    for (int slot = 0; slot < result::slots; ++slot)
      sums.x[slot] +=
          term(left[slot / 2 % (M / 8)], right[slot / (M / 4) * 2 + slot % 2]);
  }
  return sums;
}

/// Here a derivative of 0 hides an infinity or a NaN, as in any gradient.
template <bool IsFirstDerivative, bool IsSecondDerivative, int M, int N, int K>
__device__ __noinline__ part<M, N> gated_product(part<M, K> a, part<N, K> b) {
  return shuffled_product(a, b, [](float x, float y) {
    return (IsFirstDerivative && x == 0) || (IsSecondDerivative && y == 0)
               ? 0
               : x * y;
  });
}

/// The first tf32 of \p x, or else the second.
__device__ inline unsigned piece_of(float x, bool is_rest) {
  constexpr unsigned kept = 0xffffe000;
  unsigned first = __float_as_uint(x) & kept;
  return is_rest ? __float_as_uint(x - __uint_as_float(first)) : first;
}

/// Adds the product of those pieces of \p a and \p b.
template <int M, int N, int K>
__device__ __forceinline__ void
add_product(part<M, N> &sums, const part<M, K> &a, bool is_rest_of_a,
            const part<N, K> &b, bool is_rest_of_b) {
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
                 ? piece_of(a.x[(k * high + block) * 2 + slot], is_rest_of_a)
                 : 0;
    };
    auto right = [&](int slot) {
      return piece_of(b.x[(k * wide + j) * 2 + slot], is_rest_of_b);
    };
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, "
                 "%2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]),
                   "+f"(lower[1])
                 : "r"(left(i, 0)), "r"(left(i + 1, 0)), "r"(left(i, 1)),
                   "r"(left(i + 1, 1)), "r"(right(0)), "r"(right(1)));
  }
}

} // namespace clad::detail::tiles

namespace clad::detail::untraced {

template <bool IsFirstDerivative, bool IsSecondDerivative, int M, int N, int K>
__device__ __forceinline__ void multiply_tiles(tiles::part<M, N> *to,
                                               const tiles::part<M, K> *a,
                                               const tiles::part<N, K> *b) {
#if __CUDA_ARCH__ >= 800
  tiles::part<M, N> sums = {};
  if (IsFirstDerivative)
    tiles::add_product(sums, *a, true, *b, false);
  if (IsSecondDerivative)
    tiles::add_product(sums, *a, false, *b, true);
  tiles::add_product(sums, *a, false, *b, false);
  bool has_nan = false;
#pragma unroll
  for (float sum : sums.x)
    has_nan |= sum != sum;
  *to = sums;
  if (!(IsFirstDerivative || IsSecondDerivative) || !__any_sync(~0U, has_nan))
    return;
#endif
  *to = tiles::gated_product<IsFirstDerivative, IsSecondDerivative>(*a, *b);
}

} // namespace clad::detail::untraced

namespace clad::detail::tiles {

/// A factor that is no derivative must be a tf32.
template <bool IsFirstDerivative, bool IsSecondDerivative> struct cores {
  /// `a * transpose(b)`
  template <int M, int N, int K>
  __device__ part<M, N> tile_product(const part<M, K> &a,
                                     const part<N, K> &b) const {
    part<M, K> left = a;
    part<N, K> right = b;
    part<M, N> product;
    // This shows the compiler that the lanes must come here together.
    __syncwarp();
    untraced::multiply_tiles<IsFirstDerivative, IsSecondDerivative>(
        &product, &left, &right);
    return product;
  }
};

template <int Rows, int Columns>
__device__ part<Columns, Rows> transposed(const part<Rows, Columns> &from) {
  part<Columns, Rows> to;
  int lane = layout<Rows, Columns>::lane(), row = lane / 4, odd = row % 2;
#pragma unroll
  for (int block = 0; block < Rows * Columns / 64; ++block) {
    const float *own = &from.x[2 * block];
    // A lane gives one element to an even row, and the other to an odd one.
    float first = __shfl_sync(~0U, odd ? own[1] : own[0],
                              (lane % 4 * 2 + odd) * 4 + row / 2),
          second = __shfl_sync(~0U, odd ? own[0] : own[1],
                               (lane % 4 * 2 + 1 - odd) * 4 + row / 2);
    float *turned =
        &to.x[2 * (block % (Rows / 8) * (Columns / 8) + block / (Rows / 8))];
    turned[0] = odd ? second : first;
    turned[1] = odd ? first : second;
  }
  return to;
}

template <int Rows, int Columns>
__device__ void add_to(part<Rows, Columns> &sum,
                       const part<Rows, Columns> &term) {
#pragma unroll
  for (int slot = 0; slot < layout<Rows, Columns>::slots; ++slot)
    sum.x[slot] += term.x[slot];
}

} // namespace clad::detail::tiles

namespace clad::custom_derivatives::class_functions {

template <bool A, bool B, int M, int N, int K>
__device__ void tile_product_pullback(const detail::tiles::cores<A, B> *,
                                      const detail::tiles::part<M, K> &a,
                                      const detail::tiles::part<N, K> &b,
                                      detail::tiles::part<M, N> d_result,
                                      detail::tiles::cores<A, B> *,
                                      detail::tiles::part<M, K> *d_a,
                                      detail::tiles::part<N, K> *d_b) {
  using namespace detail::tiles;
  add_to(*d_a, cores<true, B>().tile_product(d_result, transposed(b)));
  add_to(*d_b,
         cores<true, A>().tile_product(transposed(d_result), transposed(a)));
}

template <bool A, bool B, int M, int N, int K>
__device__
    ValueAndPushforward<detail::tiles::part<M, N>, detail::tiles::part<M, N>>
    tile_product_pushforward(const detail::tiles::cores<A, B> *self,
                             const detail::tiles::part<M, K> &a,
                             const detail::tiles::part<N, K> &b,
                             const detail::tiles::cores<A, B> *,
                             const detail::tiles::part<M, K> &d_a,
                             const detail::tiles::part<N, K> &d_b) {
  using namespace detail::tiles;
  part<M, N> tangent = cores<true, B>().tile_product(d_a, b);
  add_to(tangent, cores<A, true>().tile_product(a, d_b));
  return {self->tile_product(a, b), tangent};
}

} // namespace clad::custom_derivatives::class_functions

#endif // CLAD_LIBRARIES_CUDA_TILEPRODUCTS_CUH
