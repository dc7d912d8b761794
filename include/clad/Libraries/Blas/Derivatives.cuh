//===- Derivatives.cuh - The derivatives of a product -----------*- C++ -*-===//
//
// primal:  C = alpha A B + beta C
// adjoint: d_alpha += <d_C, A B>      d_A += alpha d_C B'
//          d_beta  += <d_C, C>        d_B += alpha A' d_C       d_C *= beta
// tangent: d_C = beta d_C + d_beta C + alpha (d_A B + A d_B) + d_alpha A B
//
// cuBLAS has no elementwise operations on a matrix with gaps, so those are
// ours.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
#define CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Product.cuh"
#include "clad/Libraries/Untraced.cuh"
#include "clad/Runtime/Device/Updates.cuh"

#include <numeric>

namespace clad::detail::blas {

inline constexpr int block_size = 256;

/// A matrix over a number. A vector over its norm stays in range, and is 0 if
/// the norm is.
template <class T> struct operand {
  const T *data = nullptr;
  layout places = {};
  T divisor = 1;

  /// Without data, it holds ones.
  __device__ T operator()(index i) const {
    return divisor == 0 ? 0 : (data ? data[places(i)] : 1) / divisor;
  }
};

/// Adds the block's part of <U, V> to its sum.
template <class T>
__global__ void add_products(index count, operand<T> u, operand<T> v, T *sums) {
  T total = 0;
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size)
    if (T seed = u(i); seed != 0)
      total += seed * v(i);
  block_add<0>(sums + blockIdx.x, total);
}

/// U = factor U + weight V. What is multiplied by 0 need not hold numbers.
template <class T>
__global__ void combine(index count, T factor, T *u, layout of_u, T weight,
                        operand<T> v) {
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size) {
    T &own = u[of_u(i)];
    own = (factor == 0 ? 0 : factor * own) + (weight == 0 ? 0 : weight * v(i));
  }
}

/// The arguments of a product, or their derivatives.
template <class T> struct factors {
  T *alpha, *a, *b, *beta, *c;
};

template <class T> class derivative {
public:
  derivative(const product &p, factors<const T> x, factors<T> d)
      : p(p), x(x), d(d) {}

  void pull_back() {
    if (!d.c || !of_c.span())
      return;
    if (p.reduces())
      return pull_back_number(read(d.c));
    T alpha = read(x.alpha), beta = read(x.beta);
    if (d.beta)
      add(d.beta, inner({d.c, of_c}, {x.c, of_c}));
    if (d.alpha && p.k > 0)
      add(d.alpha, slope_of_alpha());
    if (p.kind == routine::axpy)
      add_vector(p.m, alpha, d.c, p.ldc, d.a, p.lda);
    else if (p.k > 0)
      p.kind == routine::gemm ? pull_back_matrices(alpha)
                              : pull_back_vector(alpha);
    if (beta != 1)
      scale(beta, d.c, of_c, 0, {});
  }

  /// Comes before the product.
  void push_forward() {
    if (!d.c || !of_c.span())
      return;
    if (p.reduces())
      return write(d.c, push_forward_number());
    T alpha = read(x.alpha), beta = read(x.beta),
      d_beta = d.beta ? read(d.beta) : 0;
    if (beta != 1 || d_beta != 0)
      scale(beta, d.c, of_c, d_beta, {x.c, of_c});
    if (d.a)
      add_product(p, alpha, d.a, x.b, d.c);
    if (d.b)
      add_product(p, alpha, x.a, d.b, d.c);
    if (d.alpha)
      add_product(p, read(d.alpha), x.a, x.b, d.c);
  }

private:
  template <class Status> static void require(Status status) {
    if (status)
      effects::fail(
          "a call of cuBLAS or of CUDA failed in the derivative of a product");
  }

  void copy(T *to, const T *from, std::size_t count) const {
    require(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault,
                            stream));
    require(cudaStreamSynchronize(stream));
  }
  /// A number is wherever the handle expects it. A missing factor is 1.
  T read(const T *number) const {
    T value = number && is_on_host ? *number : 1;
    if (number && !is_on_host)
      copy(&value, number, 1);
    return value;
  }
  void write(T *number, T value) const {
    if (is_on_host)
      *number = value;
    else
      copy(number, &value, 1);
  }
  void add(T *number, T term) const { write(number, read(number) + term); }

  T *allocate(std::size_t count) const {
    T *block = nullptr;
    require(cudaMallocFromPoolAsync(&block, count * sizeof(T),
                                    untraced::memory_pool(), stream));
    return block;
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(index, Parameters...), index count,
              Arguments... arguments) const {
    cudaLaunchConfig_t shape = {};
    shape.gridDim = std::min<index>(block_size, (count - 1) / block_size + 1);
    shape.blockDim = block_size;
    shape.stream = stream;
    require(cudaLaunchKernelEx(&shape, kernel, count, arguments...));
  }
  void scale(T factor, T *u, layout of_u, T weight, operand<T> v) const {
    launch(combine<T>, of_u.count(), factor, u, of_u, weight, v);
  }

  /// <U, V>, summed in an order that is the same in every run.
  T inner(operand<T> u, operand<T> v) const {
    T parts[block_size] = {},
      *sums = u.places.span() ? allocate(block_size) : nullptr;
    if (!sums)
      return 0;
    require(cudaMemsetAsync(sums, 0, sizeof parts, stream));
    launch(add_products<T>, u.places.count(), u, v, sums);
    copy(parts, sums, block_size);
    cudaFreeAsync(sums, stream);
    return std::accumulate(parts, parts + block_size, T());
  }

  /// C += alpha A B, in the shape \p form.
  void add_product(const product &form, T alpha, const T *a, const T *b,
                   T *c) const {
    const T one = 1;
    if (c && alpha != 0 && form.k > 0)
      require(form.run(handle, &alpha, a, b, &one, c));
  }

  /// to += factor * from. Without an increment, one element takes it all.
  void add_vector(int length, T factor, const T *from, int from_step, T *to,
                  int to_step) const {
    if (to && to_step == 0 && factor != 0)
      scale(1, to, column(1, 1),
            factor * inner({from, column(length, from_step)}, {}), {});
    else
      add_product({{}, routine::axpy, length, 1, 1, from_step, 0, to_step},
                  factor, from, nullptr, to);
  }

  /// It is computed again, so that the result need not be kept.
  T norm() const {
    T result = 0;
    require(p.run<T>(handle, nullptr, x.a, nullptr, nullptr, &result));
    return result;
  }

  void pull_back_number(T seed) const {
    write(d.c, 0);
    if (seed == 0 || !p.of_a().span())
      return;
    if (p.kind == routine::dot) {
      add_vector(p.k, seed, x.b, p.ldb, d.a, p.lda);
      add_vector(p.k, seed, x.a, p.lda, d.b, p.ldb);
    } else if (d.a) {
      scale(1, d.a, p.of_a(), seed, {x.a, p.of_a(), norm()});
    }
  }
  T push_forward_number() const {
    if (p.kind == routine::nrm2)
      return d.a ? inner({d.a, p.of_a()}, {x.a, p.of_a(), norm()}) : 0;
    return (d.a ? inner({d.a, p.of_a()}, {x.b, p.of_b()}) : 0) +
           (d.b ? inner({d.b, p.of_b()}, {x.a, p.of_a()}) : 0);
  }

  T slope_of_alpha() const {
    if (p.kind == routine::axpy)
      return inner({d.c, of_c}, {x.a, p.of_a()});
    const T one = 1, zero = 0;
    product dense = p;
    dense.ldc = p.kind == routine::gemm ? p.m : 1;
    T *plain = allocate(of_c.count());
    if (!plain)
      return 0;
    require(dense.run(handle, &one, x.a, x.b, &zero, plain));
    T slope = inner({d.c, of_c}, {plain, dense.of_c()});
    cudaFreeAsync(plain, stream);
    return slope;
  }

  static cublasOperation_t flipped(cublasOperation_t op) {
    return op == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  struct factor {
    const T *data;
    int leading;
    cublasOperation_t op;

    factor transposed() const { return {data, leading, flipped(op)}; }
  };

  /// op(to) += alpha U V, which is \p rows by \p columns.
  void add_matrices(T alpha, T *to, int leading, cublasOperation_t op, int rows,
                    int columns, int depth, factor u, factor v) const {
    if (op != CUBLAS_OP_N)
      return add_matrices(alpha, to, leading, CUBLAS_OP_N, columns, rows, depth,
                          v.transposed(), u.transposed());
    add_product({{},
                 routine::gemm,
                 rows,
                 columns,
                 depth,
                 u.leading,
                 v.leading,
                 leading,
                 u.op,
                 v.op},
                alpha, u.data, v.data, to);
  }

  void pull_back_matrices(T alpha) const {
    factor seeds = {d.c, p.ldc, CUBLAS_OP_N};
    add_matrices(alpha, d.a, p.lda, p.op_a, p.m, p.k, p.n, seeds,
                 {x.b, p.ldb, flipped(p.op_b)});
    add_matrices(alpha, d.b, p.ldb, p.op_b, p.k, p.n, p.m,
                 {x.a, p.lda, flipped(p.op_a)}, seeds);
  }

  void pull_back_vector(T alpha) const {
    const T *seeds = d.c;
    if (d.a && p.op_a == CUBLAS_OP_N)
      require(call<T>(cublasSger_v2, cublasDger_v2, handle, p.m, p.k, &alpha,
                      seeds, p.ldc, x.b, p.ldb, d.a, p.lda));
    else if (d.a)
      require(call<T>(cublasSger_v2, cublasDger_v2, handle, p.k, p.m, &alpha,
                      x.b, p.ldb, seeds, p.ldc, d.a, p.lda));
    add_product(
        {{}, routine::gemv, p.k, 1, p.m, p.lda, p.ldc, p.ldb, flipped(p.op_a)},
        alpha, x.a, seeds, d.b);
  }

  const product &p;
  const factors<const T> x;
  const factors<T> d;
  const layout of_c = p.of_c();
  const bool is_on_host = p.with.mode == CUBLAS_POINTER_MODE_HOST;
  cudaStream_t stream = p.with.stream();
  cublasHandle_t handle = p.with.own();
};

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
