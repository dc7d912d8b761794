//===- Tiles.cuh - The fragments of nvcuda::wmma ----------------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_CUDA_TILES_CUH
#define CLAD_LIBRARIES_CUDA_TILES_CUH
#pragma clang system_header

#include "clad/Libraries/Intrinsics.h"
#include "clad/Runtime/Device/TileProducts.cuh"

#include <mma.h>

namespace clad::detail::untraced {

template <int M, int N, int K>
__device__ void multiply_tiles(float *to, const float *left,
                               const float *right);

/// `__syncwarp`, for the memory behind that pointer.
__device__ void await_lanes(const void *);

} // namespace clad::detail::untraced

namespace clad::detail::tiles {

namespace wmma = nvcuda::wmma;

template <class T>
using if_real = std::enable_if_t<!std::is_integral_v<T> && !std::is_void_v<T>>;

/// CUDA demands more alignment than this of a matrix and of its rows.
template <class T> struct alignas(2 * sizeof(T)) pair {
  T x[2];
};

/// Calls \p visit with each of \p Count slots and its element of \p matrix.
/// Some fragments hold each element twice.
template <class Layout, int Count, class T, class Visit>
__device__ void for_each_slot(T *matrix, unsigned leading, bool is_by_rows,
                              Visit visit) {
  using Pair = std::conditional_t<std::is_const_v<T>,
                                  const pair<std::remove_const_t<T>>, pair<T>>;
  untraced::await_lanes(matrix);
#pragma unroll
  for (int slot = 0; slot < Count; ++slot) {
    const int own = slot % Layout::slots, row = Layout::row(own);
    if (!is_by_rows)
      visit(slot, matrix[Layout::column(own) * leading + row]);
    else if (Layout::width == 1)
      visit(slot, matrix[row * leading + Layout::column(own)]);
    else
      visit(slot, reinterpret_cast<Pair *>(
                      matrix + (row * leading + Layout::column(own & ~1)))
                      ->x[own & 1]);
  }
  untraced::await_lanes(matrix);
}

template <class Layout, class Held, int Count, class T>
__device__ void load(Held (&to)[Count], const T *from, unsigned leading,
                     bool is_by_rows) {
  for_each_slot<Layout, Count>(from, leading, is_by_rows,
                               [&](int slot, const T &x) { to[slot] = x; });
}

template <class Use, int M, int N, int K, class T, class Order, class Stored,
          class = if_real<Stored>>
__device__ void load_matrix_sync(wmma::fragment<Use, M, N, K, T, Order> &to,
                                 const Stored *from, unsigned leading) {
  constexpr bool is_first = std::is_same_v<Use, wmma::matrix_a>;
  load<layout<is_first ? M : N, K>>(
      to.x, from, leading, is_first == std::is_same_v<Order, wmma::row_major>);
}

template <int M, int N, int K, class T, class = if_real<T>>
__device__ void
load_matrix_sync(wmma::fragment<wmma::accumulator, M, N, K, T> &to,
                 const T *from, unsigned leading, wmma::layout_t order) {
  load<layout<M, N>>(to.x, from, leading, order == wmma::mem_row_major);
}

template <int M, int N, int K, class T, class = if_real<T>>
__device__ void
store_matrix_sync(T *to,
                  const wmma::fragment<wmma::accumulator, M, N, K, T> &from,
                  unsigned leading, wmma::layout_t order) {
  for_each_slot<layout<M, N>, layout<M, N>::slots>(
      to, leading, order == wmma::mem_row_major,
      [&](int slot, T &x) { x = from.x[slot]; });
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
    product = shuffled_product(left, right);
  else
    untraced::multiply_tiles<M, N, K>(product.x, left.x, right.x);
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
