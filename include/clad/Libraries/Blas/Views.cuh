//===- Views.cuh - Matrices of any kind, in plain CUDA ----------*- C++ -*-===//
//
// Most routines are written in terms of these, and are differentiated as any
// program is. A *matrix* is a functor that takes the number in a batch, a row
// and a column. It is packed into a dense real one for a product or a solve,
// where a + ib becomes the block [a -b; b a] on the left and the column [a; b]
// on the right.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_VIEWS_CUH
#define CLAD_LIBRARIES_BLAS_VIEWS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Product.cuh"

namespace clad::detail::blas {

/// For real elements, the imaginary part folds away.
template <class R> struct number {
  R re, im = 0;

  __host__ __device__ number operator+(number z) const {
    return {re + z.re, im + z.im};
  }
  __host__ __device__ number conjugate() const { return {re, -im}; }
};

template <class E> struct traits {
  using real = std::conditional_t<std::is_same_v<E, double>, double, float>;
  static constexpr int parts = 1;

  __host__ __device__ static number<real> load(const E &x) { return {real(x)}; }
  __device__ static void store(E &x, number<real> z) { x = E(z.re); }
};
template <class E, class R> struct complex_traits {
  using real = R;
  static constexpr int parts = 2;

  __host__ __device__ static number<R> load(const E &z) { return {z.x, z.y}; }
  __device__ static void store(E &x, number<R> z) { x = {z.re, z.im}; }
};
template <> struct traits<cuComplex> : complex_traits<cuComplex, float> {};
template <>
struct traits<cuDoubleComplex> : complex_traits<cuDoubleComplex, double> {};
template <class E> struct traits<const E> : traits<E> {};

template <int Parts, class R>
__device__ number<R> times(number<R> a, number<R> b) {
  if constexpr (Parts == 1)
    return {a.re * b.re};
  else
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <int Parts, class R>
__device__ number<R> over(number<R> a, number<R> b) {
  if constexpr (Parts == 1)
    return {a.re / b.re};
  R size = hypot(b.re, b.im);
  return times<2, R>({a.re / size, a.im / size}, {b.re / size, -b.im / size});
}
/// What is multiplied by 0 need not hold numbers.
template <int Parts, class R>
__device__ number<R> scaled(number<R> factor, number<R> x) {
  bool is_dropped =
      factor.re == 0 && factor.im == 0 && !(isfinite(x.re) && isfinite(x.im));
  return times<Parts, R>(factor,
                         {is_dropped ? 0 : x.re, is_dropped ? 0 : x.im});
}

enum class shape { general, symmetric, hermitian, triangular, unit_triangular };

template <class E> struct strided {
  using element = E;
  E *data;
  index stride = 0;
  __device__ E *operator()(index batch) const { return data + batch * stride; }
};
template <class E> struct listed {
  using element = E;
  E *const *table;
  __device__ E *operator()(index batch) const { return table[batch]; }
};

/// A matrix in memory.
template <class Batch> struct view : traits<typename Batch::element> {
  using base = traits<typename Batch::element>;
  using value = number<typename base::real>;

  Batch matrices;
  layout places;
  bool is_valid;
  shape kind = shape::general;
  bool is_upper = false, is_conjugate = false;

  index rows() const { return places.rows; }
  index columns() const { return places.columns; }

  view as(shape part, cublasFillMode_t fill) const {
    view other = *this;
    other.kind = part;
    other.is_upper = fill == CUBLAS_FILL_MODE_UPPER;
    return other;
  }
  view under(cublasOperation_t op) const {
    view other = *this;
    if (op != CUBLAS_OP_N) {
      other.places = {places.first, places.across, places.down, places.columns,
                      places.rows};
      other.is_upper = !is_upper;
      other.is_conjugate ^= op == CUBLAS_OP_C;
    }
    return other;
  }

  __device__ bool stores(index i, index j) const {
    return kind == shape::general || (is_upper ? i <= j : i >= j);
  }
  __device__ auto &at(index batch, index i, index j) const {
    return matrices(batch)[places.first + i * places.down + j * places.across];
  }
  __device__ value operator()(index batch, index i, index j) const {
    bool is_mirrored = !stores(i, j), is_hermitian = kind == shape::hermitian;
    if ((is_mirrored && kind >= shape::triangular) ||
        (i == j && kind == shape::unit_triangular))
      return {i == j ? 1.f : 0.f};
    value z = base::load(at(batch, is_mirrored ? j : i, is_mirrored ? i : j));
    z.im = is_conjugate != (is_hermitian && is_mirrored) ? -z.im : z.im;
    return {z.re, is_hermitian && i == j ? 0 : z.im};
  }
  __device__ void assign(index batch, index i, index j, value z) const {
    z.im = is_conjugate ? -z.im : z.im;
    base::store(at(batch, i, j),
                {z.re, kind == shape::hermitian && i == j ? 0 : z.im});
  }
};

/// op(\p matrices), which is \p rows by \p columns.
template <class Batch>
view<Batch> batch_view(Batch matrices, index rows, index columns, index leading,
                       cublasOperation_t op = CUBLAS_OP_N) {
  if (op != CUBLAS_OP_N)
    std::swap(rows, columns);
  bool is_valid = rows >= 0 && columns >= 0 && leading >= (rows ? rows : 1);
  return view<Batch>{{}, matrices, matrix(rows, columns, leading), is_valid}
      .under(op);
}
template <class E>
view<strided<E>> matrix_view(E *data, index rows, index columns, index leading,
                             cublasOperation_t op = CUBLAS_OP_N) {
  return batch_view(strided<E>{data}, rows, columns, leading, op);
}
template <class Batch>
view<Batch> vectors_view(Batch vectors, index length, index increment) {
  return {{}, vectors, column(length > 0 ? length : 0, increment), true};
}
template <class E>
view<strided<E>> vector_view(E *data, index length, index increment) {
  return vectors_view(strided<E>{data}, length, increment);
}

template <class Body>
__global__ __launch_bounds__(linear::block_size) void element_kernel(
    Body body, index rows, index columns, index count) {
  if (index i = index{blockIdx.x} * linear::block_size + threadIdx.x; i < count)
    body(i / rows / columns, i % rows, i / rows % columns);
}

/// Calls \p body with each place of a batch of matrices.
template <class Body>
void for_each_element(cudaStream_t stream, index rows, index columns,
                      index batch, Body body) {
  if (index count = rows * columns * batch; count > 0)
    element_kernel<<<blocks_for(count), linear::block_size, 0, stream>>>(
        body, rows, columns, count);
}

/// Numbers in a real matrix without gaps. On the left, it has twice the
/// columns.
template <class R, int Parts, bool IsLeft = false> struct packed {
  static constexpr int width = IsLeft ? Parts : 1;
  R *data;
  index rows, columns;

  __device__ R *at(index batch, index i, index j) const {
    return data + Parts * ((batch * columns + j) * width * rows + i);
  }
  __device__ bool stores(index, index) const { return true; }
  __device__ number<R> operator()(index batch, index i, index j) const {
    R *cell = at(batch, i, j);
    return {cell[0], Parts == 2 ? cell[1] : 0};
  }
  __device__ void assign(index batch, index i, index j, number<R> z) const {
    R *cell = at(batch, i, j);
    cell[0] = z.re;
    if constexpr (Parts == 2)
      cell[1] = z.im;
    if constexpr (width == 2) {
      cell[2 * rows] = -z.im;
      cell[2 * rows + 1] = z.re;
    }
  }
};

template <class To, class From> struct assignment {
  To to;
  From from;
  __device__ void operator()(index batch, index i, index j) const {
    if (to.stores(i, j))
      to.assign(batch, i, j, from(batch, i, j));
  }
};

/// A copy of a matrix, or room for one.
template <class R, int Parts, bool IsLeft = false> struct dense {
  pooled<R> memory;
  packed<R, Parts, IsLeft> matrix;

  dense(cudaStream_t stream, index rows, index columns, index batch)
      : memory(Parts * (IsLeft ? Parts : 1) * rows * columns * batch, stream),
        matrix{memory.get(), rows, columns} {}
  template <class From>
  dense(cudaStream_t stream, index rows, index columns, index batch, From from)
      : dense(stream, rows, columns, batch) {
    for_each_element(stream, rows, columns, batch,
                     assignment<decltype(matrix), From>{matrix, from});
  }
};

template <class To, class From>
void assign(cudaStream_t stream, To to, From from, index batch = 1) {
  for_each_element(stream, to.rows(), to.columns(), batch,
                   assignment<To, From>{to, from});
}

template <class R, int Parts, class A> struct multiple {
  number<R> factor;
  A a;
  __device__ number<R> operator()(index batch, index i, index j) const {
    return scaled<Parts>(factor, a(batch, i, j));
  }
};
template <class A, class B> struct sum {
  A a;
  B b;
  __device__ auto operator()(index batch, index i, index j) const {
    return a(batch, i, j) + b(batch, i, j);
  }
};

/// alpha A + beta C
template <class R, class A, class C>
auto combination(number<R> alpha, A a, number<R> beta, C c) {
  using First = multiple<R, C::parts, A>;
  using Second = multiple<R, C::parts, C>;
  return sum<First, Second>{{alpha, a}, {beta, c}};
}

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_VIEWS_CUH
