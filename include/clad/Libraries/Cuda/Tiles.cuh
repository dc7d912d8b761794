//===- Tiles.cuh - The fragments of nvcuda::wmma ----------------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_CUDA_TILES_CUH
#define CLAD_LIBRARIES_CUDA_TILES_CUH
#pragma clang system_header

#include "clad/Libraries/Cuda/TileProducts.cuh"

#include <mma.h>

namespace clad::detail::tiles {

namespace wmma = nvcuda::wmma;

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
  part<M, K, Sum> left;
  part<N, K, Sum> right;
#pragma unroll
  for (int slot = 0; slot < layout<M, K>::slots; ++slot)
    left.x[slot] = factor(a.x[slot]);
#pragma unroll
  for (int slot = 0; slot < layout<N, K>::slots; ++slot)
    right.x[slot] = factor(b.x[slot]);
  part<M, N, Sum> product;
  if constexpr (std::is_same_v<Sum, double>)
    product =
        shuffled_product(left, right, [](double x, double y) { return x * y; });
  else
    product = cores<false, false>().tile_product(left, right);
#pragma unroll
  for (int slot = 0; slot < result::slots; ++slot)
    d.x[slot] = Sum(c.x[slot]) + product.x[slot];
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
