//===- Calls.cuh - Products and their adjoints, by cuBLAS -------*- C++ -*-===//
//
// primal:  C = alpha A B + beta C
// adjoint: d_alpha += <d_C, A B>      d_A += alpha d_C B'
//          d_beta  += <d_C, C>        d_B += alpha A' d_C       d_C *= beta
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_CALLS_CUH
#define CLAD_LIBRARIES_BLAS_CALLS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Product.cuh"
#include "clad/Runtime/Host/Routines.cuh"

namespace clad::detail::blas {

inline cudaError_t as_error(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS:
    return cudaSuccess;
  case CUBLAS_STATUS_INVALID_VALUE:
    return cudaErrorInvalidValue;
  case CUBLAS_STATUS_ALLOC_FAILED:
    return cudaErrorMemoryAllocation;
  default:
    return cudaErrorLaunchFailure;
  }
}

/// Calls whichever function is for T.
template <class T, class Single, class Double, class... Arguments>
cudaError_t call(Single for_floats, Double for_doubles,
                 Arguments... arguments) {
  if constexpr (std::is_same_v<T, float>)
    return as_error(for_floats(arguments...));
  else
    return as_error(for_doubles(arguments...));
}

/// The user's handle may be gone by the reverse sweep. Ours are slow to make,
/// so each thread keeps one for each device.
inline cudaError_t own_handle(cublasHandle_t &handle, cudaStream_t stream,
                              cublasMath_t math) {
  thread_local std::map<int, std::pair<cublasHandle_t, unsigned>> handles;
  int device = 0;
  unsigned generation = 0;
  CLAD_DETAIL_TRY(cudaGetDevice(&device));
  CLAD_DETAIL_TRY(device_generation(device, generation));
  // After a reset of the device, a handle cannot even be destroyed.
  auto &[own, made_in] = handles[device];
  if (made_in != generation)
    CLAD_DETAIL_TRY(as_error(cublasCreate_v2(&own)));
  made_in = generation;
  handle = own;
  CLAD_DETAIL_TRY(as_error(cublasSetMathMode(handle, math)));
  return as_error(cublasSetStream_v2(handle, stream));
}

template <class T> product<T> unpack(const unsigned long long *word) {
  product<T> p;
  auto take = [&](auto &...members) {
    (std::memcpy(&members, word++, sizeof members), ...);
  };
  take(p.alpha, p.beta, p.a, p.b, p.c, p.lda, p.ldb, p.ldc, p.m, p.n, p.k,
       p.op_a, p.op_b, p.handle, p.math);
  return p;
}

/// The handle must expect factors on the host, and a result on the device.
template <routine R, class T>
cudaError_t multiply(cublasHandle_t handle, const product<T> &p) {
  bool is_plain = p.op_a == CUBLAS_OP_N;
  if constexpr (R == routine::gemm)
    return call<T>(cublasSgemm_v2, cublasDgemm_v2, handle, p.op_a, p.op_b, p.m,
                   p.n, p.k, &p.alpha, p.a, p.lda, p.b, p.ldb, &p.beta, p.c,
                   p.ldc);
  else if constexpr (R == routine::gemv)
    return call<T>(cublasSgemv_v2, cublasDgemv_v2, handle, p.op_a,
                   is_plain ? p.m : p.k, is_plain ? p.k : p.m, &p.alpha, p.a,
                   p.lda, p.b, p.ldb, &p.beta, p.c, p.ldc);
  else if constexpr (R == routine::dot)
    return call<T>(cublasSdot_v2, cublasDdot_v2, handle, p.k, p.a, p.lda, p.b,
                   p.ldb, p.c);
  else if constexpr (R == routine::nrm2)
    return call<T>(cublasSnrm2_v2, cublasDnrm2_v2, handle, p.k, p.a, p.lda,
                   p.c);
  else if constexpr (R == routine::axpy)
    return call<T>(cublasSaxpy_v2, cublasDaxpy_v2, handle, p.m, &p.alpha, p.a,
                   p.lda, p.c, p.ldc);
  else
    return call<T>(cublasSscal_v2, cublasDscal_v2, handle, p.m, &p.beta, p.c,
                   p.ldc);
}

/// The same with a handle in any pointer mode.
template <routine R, class T>
cudaError_t multiply_with(cublasHandle_t handle, const product<T> &p) {
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
  CLAD_DETAIL_TRY(as_error(cublasGetPointerMode_v2(handle, &mode)));
  cublasSetPointerMode_v2(handle, R == routine::dot || R == routine::nrm2
                                      ? CUBLAS_POINTER_MODE_DEVICE
                                      : CUBLAS_POINTER_MODE_HOST);
  cudaError_t status = multiply<R>(handle, p);
  cublasSetPointerMode_v2(handle, mode);
  return status;
}

template <routine R, class T>
cudaError_t run(const unsigned long long *arguments, cudaStream_t stream,
                bool is_repeated) {
  product<T> p = unpack<T>(arguments);
  auto handle = reinterpret_cast<cublasHandle_t>(p.handle);
  if (is_repeated)
    CLAD_DETAIL_TRY(own_handle(handle, stream, p.math));
  return multiply_with<R>(handle, p);
}

// cuBLAS has no elementwise operations on a matrix with gaps.

/// A matrix that is divided by a number on the device, if that is given. A
/// vector over its norm stays in range, and is 0 if the norm is.
template <class T> struct operand {
  const T *data = nullptr;
  layout places = {};
  const T *divisor = nullptr;

  /// Without data, it holds ones.
  __device__ T operator()(index row, index column) const {
    T value = data ? data[places(row, column)] : 1;
    return !divisor ? value : *divisor == 0 ? 0 : value / *divisor;
  }
};

/// Adds the block's part of factor <U, V> to its sum.
template <class T>
__global__ void add_products(index rows, index count, T factor, operand<T> u,
                             operand<T> v, T *sums) {
  T total = 0;
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size)
    if (T seed = u(i % rows, i / rows); seed != 0)
      total += seed * v(i % rows, i / rows);
  block_add<0>(sums + blockIdx.x, total != 0 ? factor * total : 0);
}

/// U = factor U + weight V. What is multiplied by 0 need not hold numbers.
template <class T>
__global__ void combine(index rows, index count, T factor, T *u, layout of_u,
                        T weight, operand<T> v) {
  for (index i = index{blockIdx.x} * block_size + threadIdx.x; i < count;
       i += index{gridDim.x} * block_size) {
    T &own = u[of_u(i % rows, i / rows)];
    own = (factor == 0 ? 0 : factor * own) +
          (weight == 0 ? 0 : weight * v(i % rows, i / rows));
  }
}

/// Of at least one element.
template <class... Parameters, class... Arguments>
cudaError_t launch_over(cudaStream_t stream,
                        void (*kernel)(index, index, Parameters...), index rows,
                        index count, Arguments... arguments) {
  cudaLaunchConfig_t shape = {};
  shape.gridDim = std::min<index>(block_size, (count - 1) / block_size + 1);
  shape.blockDim = block_size;
  shape.stream = stream;
  return cudaLaunchKernelEx(&shape, kernel, rows, count, arguments...);
}

/// *sum += factor <U, V>, in an order that is the same in every run. \p parts
/// has room for block_size numbers.
template <class T>
cudaError_t add_inner_product(cudaStream_t stream, T *parts, index rows,
                              index count, T factor, operand<T> u, operand<T> v,
                              T *sum) {
  CLAD_DETAIL_TRY(cudaMemsetAsync(parts, 0, block_size * sizeof(T), stream));
  CLAD_DETAIL_TRY(
      launch_over(stream, add_products<T>, rows, count, factor, u, v, parts));
  return launch_over(stream, add_products<T>, block_size, block_size, T{1},
                     operand<T>{parts, column(block_size, 1)}, operand<T>(),
                     sum);
}

template <routine R, class T> class adjoint {
public:
  adjoint(const unsigned long long *arguments, char *const *adjoints,
          cudaStream_t stream, program_context &context)
      : p(unpack<T>(arguments)), d_alpha(reinterpret_cast<T *>(adjoints[0])),
        d_beta(reinterpret_cast<T *>(adjoints[1])),
        d_a(reinterpret_cast<T *>(adjoints[2])),
        d_b(reinterpret_cast<T *>(adjoints[3])),
        d_c(reinterpret_cast<T *>(adjoints[4])), stream(stream),
        context(context) {}

  cudaError_t run() {
    if (!d_c || p.m <= 0 || p.n <= 0)
      return cudaSuccess;
    CLAD_DETAIL_TRY(own_handle(handle, stream, p.math));
    if (d_beta)
      CLAD_DETAIL_TRY(add_to(d_beta, p.c, of_c));
    if (p.k > 0)
      CLAD_DETAIL_TRY(pass_to_factors());
    return p.beta == 1 ? cudaSuccess
                       : launch_over(stream, combine<T>, p.m, index{p.m} * p.n,
                                     p.beta, d_c, of_c, T{0}, operand<T>());
  }

private:
  /// *sum += factor <U, V>
  cudaError_t add_total(index rows, index count, T factor, operand<T> u,
                        operand<T> v, T *sum) const {
    char *parts = nullptr;
    CLAD_DETAIL_TRY(context.memory.allocate(parts, block_size * sizeof(T)));
    CLAD_DETAIL_TRY(context.streams.before_own(stream));
    cudaError_t status = add_inner_product(stream, reinterpret_cast<T *>(parts),
                                           rows, count, factor, u, v, sum);
    context.memory.release(parts);
    return status;
  }

  /// *sum += <d_C, V>
  cudaError_t add_to(T *sum, const T *v, layout of_v) const {
    return add_total(p.m, index{p.m} * p.n, 1, {d_c, of_c}, {v, of_v}, sum);
  }

  /// to += factor * from. Without an increment, one cell takes it all.
  cudaError_t add_vector(int length, T factor, const T *from, int from_step,
                         T *to, int to_step) const {
    if (!to || factor == 0)
      return cudaSuccess;
    if (to_step == 0)
      return add_total(length, length, factor,
                       {from, column(length, from_step)}, {}, to);
    return call<T>(cublasSaxpy_v2, cublasDaxpy_v2, handle, length, &factor,
                   from, from_step, to, to_step);
  }

  cudaError_t pass_to_factors() {
    if constexpr (R == routine::axpy) {
      if (d_alpha)
        CLAD_DETAIL_TRY(add_to(d_alpha, p.a, column(p.m, p.lda)));
      return add_vector(p.m, p.alpha, d_c, p.ldc, d_a, p.lda);
    } else if constexpr (R == routine::dot || R == routine::nrm2) {
      T seed = 0;
      CLAD_DETAIL_TRY(context.download(&seed, d_c, sizeof seed));
      CLAD_DETAIL_TRY(context.streams.before_own(stream));
      return R == routine::dot ? pass_dot(seed) : pass_norm(seed);
    } else {
      if (d_alpha)
        CLAD_DETAIL_TRY(pass_to_alpha());
      return R == routine::gemm ? pass_matrices() : pass_vector();
    }
  }

  cudaError_t pass_dot(T seed) const {
    CLAD_DETAIL_TRY(add_vector(p.k, seed, p.b, p.ldb, d_a, p.lda));
    return add_vector(p.k, seed, p.a, p.lda, d_b, p.ldb);
  }

  // d_x += seed x / |x|, or nothing at 0.
  cudaError_t pass_norm(T seed) const {
    if (!d_a || seed == 0)
      return cudaSuccess;
    char *room = nullptr;
    CLAD_DETAIL_TRY(context.memory.allocate(room, sizeof(T)));
    CLAD_DETAIL_TRY(context.streams.before_own(stream));
    product<T> again = p;
    again.c = reinterpret_cast<T *>(room);
    cudaError_t status = multiply_with<R>(handle, again);
    layout of_a = column(p.k, p.lda);
    if (status == cudaSuccess)
      status = launch_over(stream, combine<T>, p.k, p.k, T{1}, d_a, of_a, seed,
                           operand<T>{p.a, of_a, again.c});
    context.memory.release(room);
    return status;
  }

  cudaError_t pass_to_alpha() {
    char *memory = nullptr;
    CLAD_DETAIL_TRY(context.memory.allocate(memory, sizeof(T) * p.m * p.n));
    product<T> plain = p;
    plain.alpha = 1;
    plain.beta = 0;
    plain.c = reinterpret_cast<T *>(memory);
    plain.ldc = R == routine::gemm ? p.m : 1;
    CLAD_DETAIL_TRY(multiply<R>(handle, plain));
    CLAD_DETAIL_TRY(add_to(d_alpha, plain.c, plain.template layout_of_c<R>()));
    context.memory.release(memory);
    return cudaSuccess;
  }

  static cublasOperation_t flipped(cublasOperation_t op) {
    return op == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  struct factor {
    const T *data;
    int leading;
    cublasOperation_t op;
  };

  /// op(to) += alpha X Y, which is \p rows by \p columns.
  cudaError_t add_product(T *to, int leading, cublasOperation_t op, int rows,
                          int columns, int inner, factor x, factor y) const {
    if (!to)
      return cudaSuccess;
    if (op != CUBLAS_OP_N)
      return add_product(to, leading, CUBLAS_OP_N, columns, rows, inner,
                         {y.data, y.leading, flipped(y.op)},
                         {x.data, x.leading, flipped(x.op)});
    return multiply<routine::gemm>(
        handle, product<T>{p.alpha, 1, x.data, y.data, to, x.leading, y.leading,
                           leading, rows, columns, inner, x.op, y.op});
  }

  cudaError_t pass_matrices() const {
    factor seeds = {d_c, p.ldc, CUBLAS_OP_N};
    CLAD_DETAIL_TRY(add_product(d_a, p.lda, p.op_a, p.m, p.k, p.n, seeds,
                                {p.b, p.ldb, flipped(p.op_b)}));
    return add_product(d_b, p.ldb, p.op_b, p.k, p.n, p.m,
                       {p.a, p.lda, flipped(p.op_a)}, seeds);
  }

  cudaError_t pass_vector() const {
    const T *seeds = d_c;
    if (d_a && p.op_a == CUBLAS_OP_N)
      CLAD_DETAIL_TRY(call<T>(cublasSger_v2, cublasDger_v2, handle, p.m, p.k,
                              &p.alpha, seeds, p.ldc, p.b, p.ldb, d_a, p.lda));
    else if (d_a)
      CLAD_DETAIL_TRY(call<T>(cublasSger_v2, cublasDger_v2, handle, p.k, p.m,
                              &p.alpha, p.b, p.ldb, seeds, p.ldc, d_a, p.lda));
    if (!d_b)
      return cudaSuccess;
    return multiply<routine::gemv>(
        handle, product<T>{p.alpha, 1, p.a, seeds, d_b, p.lda, p.ldc, p.ldb,
                           p.k, 1, p.m, flipped(p.op_a)});
  }

  const product<T> p;
  const layout of_c = p.template layout_of_c<R>();
  T *const d_alpha, *const d_beta, *const d_a, *const d_b, *const d_c;
  cudaStream_t stream;
  program_context &context;
  cublasHandle_t handle = nullptr;
};

template <routine R, class T>
cudaError_t reverse(const unsigned long long *arguments, char *const *adjoints,
                    cudaStream_t stream, program_context &context) {
  return adjoint<R, T>(arguments, adjoints, stream, context).run();
}

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_CALLS_CUH
