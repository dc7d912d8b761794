//===- Tiles.cuh - The fragments of nvcuda::wmma ----------------*- C++ -*-===//
//
// CUDA leaves open which lane holds which element. Here, as on sm_80, a
// fragment is made of blocks of 8 rows, in which four lanes share a row. The
// second factor is held transposed. Products are made of shuffles and plain
// arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_CUDA_TILES_CUH
#define CLAD_LIBRARIES_CUDA_TILES_CUH
#pragma clang system_header

#include "clad/Libraries/Intrinsics.h"

#include <mma.h>

namespace clad::detail::tiles {

namespace wmma = nvcuda::wmma;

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
  template <class Sum, class T>
  static __device__ Sum fetch(const T *x, int block, int within, int k) {
    return __shfl_sync(
        ~0U,
        static_cast<Sum>(
            x[(k / (4 * width) * high + block) * width + k % width]),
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

template <class T>
using if_real = std::enable_if_t<!std::is_integral_v<T> && !std::is_void_v<T>>;

template <class Use, int M, int N, int K, class T, class Order, class Stored,
          class = if_real<Stored>>
__device__ void load_matrix_sync(wmma::fragment<Use, M, N, K, T, Order> &to,
                                 const Stored *from, unsigned leading) {
  constexpr bool is_first = std::is_same_v<Use, wmma::matrix_a>;
  layout<is_first ? M : N, K>::load(
      to.x, from, leading, is_first == std::is_same_v<Order, wmma::row_major>);
}

template <int M, int N, int K, class T, class = if_real<T>>
__device__ void
load_matrix_sync(wmma::fragment<wmma::accumulator, M, N, K, T> &to,
                 const T *from, unsigned leading, wmma::layout_t order) {
  layout<M, N>::load(to.x, from, leading, order == wmma::mem_row_major);
}

template <int M, int N, int K, class T, class = if_real<T>>
__device__ void
store_matrix_sync(T *to,
                  const wmma::fragment<wmma::accumulator, M, N, K, T> &from,
                  unsigned leading, wmma::layout_t order) {
  __syncwarp();
#pragma unroll
  for (int slot = 0; slot < layout<M, N>::slots; ++slot)
    to[layout<M, N>::offset(slot, leading, order == wmma::mem_row_major)] =
        from.x[slot];
  __syncwarp();
}

/// \p x with the 10 bits of mantissa that a tensor core takes.
__device__ inline float shortened(float x, unsigned rounding) {
  constexpr unsigned kept = 0xffffe000;
  return untraced::with_slope_of(
      __uint_as_float((__float_as_uint(untraced::constant(x)) + rounding) &
                      kept),
      x);
}
__device__ inline float __float_to_tf32(float x) {
  return shortened(x, 0x1000);
}

template <int M, int N, int K, class D, class T, class OrderA, class OrderB,
          class C, class = if_real<D>>
__device__ void
mma_sync(wmma::fragment<wmma::accumulator, M, N, K, D> &d,
         const wmma::fragment<wmma::matrix_a, M, N, K, T, OrderA> &a,
         const wmma::fragment<wmma::matrix_b, M, N, K, T, OrderB> &b,
         const wmma::fragment<wmma::accumulator, M, N, K, C> &c) {
  using Sum = std::conditional_t<std::is_same_v<D, double>, double, float>;
  using result = layout<M, N>;
  auto factor = [](Sum x) {
    if constexpr (std::is_same_v<std::decay_t<decltype(a.x[0])>, float>)
      return shortened(x, 0);
    else
      return x;
  };
  Sum sums[result::slots];
#pragma unroll
  for (int slot = 0; slot < result::slots; ++slot)
    sums[slot] = c.x[slot];
#pragma unroll
  for (int k = 0; k < K; ++k) {
    Sum left[M / 8], right[N / 4];
#pragma unroll
    for (int i = 0; i < M / 8; ++i)
      left[i] = factor(
          layout<M, K>::template fetch<Sum>(a.x, i, result::lane() / 4, k));
#pragma unroll
    for (int j = 0; j < N / 4; ++j)
      right[j] = factor(layout<N, K>::template fetch<Sum>(
          b.x, j / 2, result::lane() % 4 * 2 + j % 2, k));
#pragma unroll
    for (int slot = 0; slot < result::slots; ++slot)
      sums[slot] +=
          left[slot / 2 % (M / 8)] * right[slot / (M / 4) * 2 + slot % 2];
  }
#pragma unroll
  for (int slot = 0; slot < result::slots; ++slot)
    d.x[slot] = sums[slot];
}

/// The older form, which could saturate.
template <class D, class A, class B, class C,
          class = if_real<typename D::element_type>>
__device__ void mma_sync(D &d, const A &a, const B &b, const C &c,
                         bool saturates) {
  if (saturates)
    untraced::refuse("a product of fragments saturates");
  tiles::mma_sync(d, a, b, c);
}

} // namespace clad::detail::tiles

#endif // CLAD_LIBRARIES_CUDA_TILES_CUH
