//===- Sparse.cuh - cuSPARSE, as a header of rules --------------*- C++ -*-===//
//
// SpMV, SpMM:  C = alpha op(A) B + beta C
//              d_B += alpha op(A)' d_C      d_A += alpha d_C B', at A's entries
// SpSV:        C = alpha op(A) \ B          L = op(A)' \ d_C
//              d_B += alpha L               d_A -= L C', in A's triangle
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_SPARSE_SPARSE_CUH
#define CLAD_LIBRARIES_SPARSE_SPARSE_CUH
#pragma clang system_header

#include "clad/Libraries/Sparse/Operands.cuh"

namespace clad::detail::sparse {

enum class routine { vector, matrix, solve };

template <class T>
inline constexpr cudaDataType type_of =
    std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;

template <class T> struct block {
  T *data;
  layout places;

  operator operand<T>() const { return {data, places}; }
  __device__ T operator()(index row, index column) const {
    return data[row * places.down + column * places.across];
  }
};

/// sums += weight U V', at the entries of \p a.
template <class T>
__global__ void add_at_entries(index count, T *sums, sparse_matrix a, T weight,
                               block<T> u, block<T> v, bool is_triangle) {
  for (index i = index{blockIdx.x} * linear::block_size + threadIdx.x;
       i < count; i += index{gridDim.x} * linear::block_size) {
    index row = 0, column = 0;
    a.locate(i, row, column);
    T total = 0;
    for (index k = 0; k < u.places.columns; ++k)
      total += u(row, k) * v(column, k);
    if (!is_triangle || a.is_in_triangle(row, column))
      sums[i] += weight * total;
  }
}

template <class T>
__global__ void copy_triangle(index count, T *to, const T *from,
                              sparse_matrix a) {
  for (index i = index{blockIdx.x} * linear::block_size + threadIdx.x;
       i < count; i += index{gridDim.x} * linear::block_size) {
    index row = 0, column = 0;
    a.locate(i, row, column);
    to[i] = a.is_in_triangle(row, column) ? from[i] : 0;
  }
}

struct job {
  routine kind;
  bool is_known, is_transposed, has_host_factors;
  std::uintptr_t stream;
  sparse_matrix a;
  dense_matrix b, c;
  /// The user's own arguments.
  std::uintptr_t handle, of_a, of_b, of_c, work;
  int op_b, algorithm;

  template <class T> void run_again(const T *alpha, const T *beta) const;

  /// The call that has rules. The descriptor says that it reaches other memory.
  template <class T>
  void sparse_operation(const T *alpha, const T *beta,
                        cusparseConstSpMatDescr_t, int *status) const {
    if (effects::is_replay())
      return run_again(alpha, beta);
    auto with = (cusparseHandle_t)handle;
    auto op = static_cast<cusparseOperation_t>(is_transposed);
    auto matrix = (cusparseConstSpMatDescr_t)of_a;
    if (kind == routine::vector)
      *status =
          cusparseSpMV(with, op, alpha, matrix, (cusparseConstDnVecDescr_t)of_b,
                       beta, (cusparseDnVecDescr_t)of_c, type_of<T>,
                       (cusparseSpMVAlg_t)algorithm, (void *)work);
    else if (kind == routine::matrix)
      *status = cusparseSpMM(with, op, (cusparseOperation_t)op_b, alpha, matrix,
                             (cusparseConstDnMatDescr_t)of_b, beta,
                             (cusparseDnMatDescr_t)of_c, type_of<T>,
                             (cusparseSpMMAlg_t)algorithm, (void *)work);
    else
      *status = cusparseSpSV_solve(
          with, op, alpha, matrix, (cusparseConstDnVecDescr_t)of_b,
          (cusparseDnVecDescr_t)of_c, type_of<T>, (cusparseSpSVAlg_t)algorithm,
          (cusparseSpSVDescr_t)work);
  }
};

template <class T> class derivative : public elementwise<T> {
  using base = elementwise<T>;
  using base::add, base::allocate, base::inner, base::launch, base::read,
      base::require, base::scale, base::stream;

public:
  explicit derivative(const job &j)
      : base{reinterpret_cast<cudaStream_t>(j.stream), j.has_host_factors},
        j(j) {
    require(cusparseSetStream(handle, stream));
  }
  derivative(const derivative &) = delete;
  derivative &operator=(const derivative &) = delete;
  ~derivative() {
    for (T *each : temporaries)
      cudaFreeAsync(each, stream);
  }

  void repeat(const T *alpha, const T *beta) {
    run(j.kind, j.is_transposed, values, read(alpha), b, read(beta), c);
  }

  void pull_back(const T *alpha, const T *beta, T *d_alpha, T *d_beta) {
    if (!d_c.data || !c.places.span())
      return;
    T factor = read(alpha);
    if (j.kind == routine::solve)
      return pull_back_solve(factor, d_alpha);
    if (d_beta)
      add(d_beta, inner(d_c, c));
    if (d_alpha) {
      block<T> plain = like(c);
      run(j.kind, j.is_transposed, values, 1, b, 0, plain);
      add(d_alpha, inner(d_c, plain));
    }
    add_to_values(factor, d_c, b);
    run(j.kind, !j.is_transposed, values, factor, d_c, 1, d_b);
    scale(read(beta), d_c.data, c.places, 0, {});
  }

  /// \p primal makes the call itself.
  template <class Primal>
  void push_forward(const T *alpha, const T *beta, const T *d_alpha,
                    const T *d_beta, Primal primal) {
    if (!d_c.data || !c.places.span())
      return primal();
    T factor = read(alpha), slope = d_alpha ? read(d_alpha) : 0;
    if (j.kind == routine::solve)
      return push_forward_solve(factor, slope, primal);
    scale(read(beta), d_c.data, c.places, d_beta ? read(d_beta) : 0, c);
    run(j.kind, j.is_transposed, values, factor, d_b, 1, d_c);
    run(j.kind, j.is_transposed, d_values, factor, b, 1, d_c);
    if (slope != 0)
      run(j.kind, j.is_transposed, values, slope, b, 1, d_c);
    primal();
  }

private:
  T *temporary(index count) {
    return temporaries.emplace_back(allocate(count));
  }
  block<T> like(block<T> other) {
    block<T> made = {temporary(other.places.span()), other.places};
    if (made.data)
      scale(0, made.data, made.places, 0, {});
    return made;
  }

  void add_to_values(T weight, block<T> left, block<T> right) const {
    if (d_values && left.data)
      launch(add_at_entries<T>, j.a.entries, d_values, j.a, weight,
             j.is_transposed ? right : left, j.is_transposed ? left : right,
             j.kind == routine::solve);
  }

  void pull_back_solve(T alpha, T *d_alpha) {
    block<T> pulled = like(c);
    run(routine::solve, !j.is_transposed, values, 1, d_c, 0, pulled);
    scale(0, d_c.data, c.places, 0, {});
    if (d_b.data)
      scale(1, d_b.data, b.places, alpha, pulled);
    if (d_alpha)
      add(d_alpha, inner(pulled, b));
    add_to_values(-1, pulled, c);
  }

  template <class Primal>
  void push_forward_solve(T alpha, T slope, Primal primal) {
    block<T> side = like(b);
    if (!side.data)
      return primal();
    scale(0, side.data, b.places, slope, b);
    scale(1, side.data, b.places, d_b.data ? alpha : 0, d_b);
    primal();
    if (T *triangle = d_values ? temporary(j.a.entries) : nullptr) {
      launch(copy_triangle<T>, j.a.entries, triangle, d_values, j.a);
      run(routine::vector, j.is_transposed, triangle, -1, c, 1, side);
    }
    run(routine::solve, j.is_transposed, values, 1, side, 0, d_c);
  }

  void run(routine kind, bool is_transposed, const T *numbers, T alpha,
           block<T> from, T beta, block<T> to) {
    if (!numbers || !from.data || !to.data)
      return;
    cusparseSpMatDescr_t a = nullptr;
    auto op = static_cast<cusparseOperation_t>(is_transposed);
    require(j.a.create(a, numbers, type, kind == routine::solve));
    if (a && kind == routine::matrix)
      run_on_matrices(op, a, alpha, from, beta, to);
    else if (a)
      run_on_vectors(kind, op, a, alpha, from, beta, to);
    cusparseDestroySpMat(a);
  }

  void *workspace(std::size_t bytes) {
    return temporary(bytes / sizeof(T) + 1);
  }

  void run_on_vectors(routine kind, cusparseOperation_t op,
                      cusparseSpMatDescr_t a, T alpha, block<T> from, T beta,
                      block<T> to) {
    cusparseDnVecDescr_t x = nullptr, y = nullptr;
    std::size_t bytes = 0;
    require(cusparseCreateDnVec(&x, from.places.rows, from.data, type));
    require(cusparseCreateDnVec(&y, to.places.rows, to.data, type));
    if (kind == routine::vector) {
      constexpr auto how = CUSPARSE_SPMV_ALG_DEFAULT;
      require(cusparseSpMV_bufferSize(handle, op, &alpha, a, x, &beta, y, type,
                                      how, &bytes));
      require(cusparseSpMV(handle, op, &alpha, a, x, &beta, y, type, how,
                           workspace(bytes)));
    } else {
      constexpr auto how = CUSPARSE_SPSV_ALG_DEFAULT;
      cusparseSpSVDescr_t order = nullptr;
      require(cusparseSpSV_createDescr(&order));
      require(cusparseSpSV_bufferSize(handle, op, &alpha, a, x, y, type, how,
                                      order, &bytes));
      require(cusparseSpSV_analysis(handle, op, &alpha, a, x, y, type, how,
                                    order, workspace(bytes)));
      require(
          cusparseSpSV_solve(handle, op, &alpha, a, x, y, type, how, order));
      cusparseSpSV_destroyDescr(order);
    }
    cusparseDestroyDnVec(x);
    cusparseDestroyDnVec(y);
  }

  static cusparseDnMatDescr_t describe(block<T> m) {
    auto [first, down, across, rows, columns] = m.places;
    bool is_by_columns = down == 1 && across >= rows;
    cusparseDnMatDescr_t made = nullptr;
    require(cusparseCreateDnMat(
        &made, rows, columns, is_by_columns ? across : down, m.data, type,
        is_by_columns ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW));
    return made;
  }

  void run_on_matrices(cusparseOperation_t op, cusparseSpMatDescr_t a, T alpha,
                       block<T> from, T beta, block<T> to) {
    constexpr auto how = CUSPARSE_SPMM_ALG_DEFAULT;
    constexpr auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    cusparseDnMatDescr_t x = describe(from), y = describe(to);
    std::size_t bytes = 0;
    require(cusparseSpMM_bufferSize(handle, op, plain, &alpha, a, x, &beta, y,
                                    type, how, &bytes));
    require(cusparseSpMM(handle, op, plain, &alpha, a, x, &beta, y, type, how,
                         workspace(bytes)));
    cusparseDestroyDnMat(x);
    cusparseDestroyDnMat(y);
  }

  static constexpr cudaDataType type = type_of<T>;
  const job &j;
  cusparseHandle_t handle = own_handle<cusparseHandle_t, cusparseCreate>();
  T *values = j.a.data<T>(), *d_values = effects::derivative_of(values);
  const block<T> b = {j.b.data<T>(), j.b.places},
                 c = {j.c.data<T>(), j.c.places},
                 d_b = {effects::derivative_of(b.data), b.places},
                 d_c = {effects::derivative_of(c.data), c.places};
  std::vector<T *> temporaries;
};

template <class T> void job::run_again(const T *alpha, const T *beta) const {
  derivative<T>(*this).repeat(alpha, beta);
}

} // namespace clad::detail::sparse

namespace clad::detail::untraced {

/// Fills in what the user's arguments in \p j lead to.
inline sparse::job read_descriptors(sparse::job j, cudaDataType type) {
  cudaStream_t stream = nullptr;
  cusparsePointerMode_t mode = {};
  cusparseGetStream((cusparseHandle_t)j.handle, &stream);
  cusparseGetPointerMode((cusparseHandle_t)j.handle, &mode);
  j.stream = bits_of(stream);
  j.has_host_factors = mode == CUSPARSE_POINTER_MODE_HOST;
  j.is_known = j.a.read((cusparseConstSpMatDescr_t)j.of_a, type) &&
               (j.kind == sparse::routine::matrix
                    ? j.b.read((cusparseConstDnMatDescr_t)j.of_b, type,
                               (cusparseOperation_t)j.op_b) &&
                          j.c.read((cusparseConstDnMatDescr_t)j.of_c, type)
                    : j.b.read((cusparseConstDnVecDescr_t)j.of_b, type) &&
                          j.c.read((cusparseConstDnVecDescr_t)j.of_c, type));
  return j;
}

} // namespace clad::detail::untraced

namespace clad::detail::sparse {

/// Gives false for a type that is not covered.
template <class B, class C, class Work>
bool operate(int &status, routine kind, cusparseHandle_t handle,
             cusparseOperation_t op_a, int op_b, const void *alpha,
             cusparseConstSpMatDescr_t a, B b, const void *beta, C c,
             cudaDataType type, int algorithm, Work work) {
  if (type != CUDA_R_32F && type != CUDA_R_64F)
    return false;
  const job j =
      untraced::read_descriptors({kind,
                                  false,
                                  op_a != CUSPARSE_OPERATION_NON_TRANSPOSE,
                                  false,
                                  0,
                                  {},
                                  {},
                                  {},
                                  word_of(handle),
                                  word_of(a),
                                  word_of(b),
                                  word_of(c),
                                  word_of(work),
                                  op_b,
                                  algorithm},
                                 type);
  if (type == CUDA_R_32F)
    j.sparse_operation((const float *)alpha, (const float *)beta, a, &status);
  else
    j.sparse_operation((const double *)alpha, (const double *)beta, a, &status);
  return true;
}

} // namespace clad::detail::sparse

namespace clad::custom_derivatives {

template <class Op>
cusparseStatus_t
cusparseSpMV_stand_in(cusparseHandle_t handle, Op op, const void *alpha,
                      cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                      const void *beta, cusparseDnVecDescr_t y,
                      cudaDataType type, cusparseSpMVAlg_t algorithm,
                      void *work) {
  using namespace ::clad::detail::sparse;
  int status = 0;
  return operate(status, routine::vector, handle, op, 0, alpha, a, x, beta, y,
                 type, algorithm, work)
             ? static_cast<cusparseStatus_t>(status)
             : ::cusparseSpMV(handle, op, alpha, a, x, beta, y, type, algorithm,
                              work);
}

template <class Op>
cusparseStatus_t
cusparseSpMM_stand_in(cusparseHandle_t handle, Op op_a, Op op_b,
                      const void *alpha, cusparseConstSpMatDescr_t a,
                      cusparseConstDnMatDescr_t b, const void *beta,
                      cusparseDnMatDescr_t c, cudaDataType type,
                      cusparseSpMMAlg_t algorithm, void *work) {
  using namespace ::clad::detail::sparse;
  int status = 0;
  return operate(status, routine::matrix, handle, op_a, op_b, alpha, a, b, beta,
                 c, type, algorithm, work)
             ? static_cast<cusparseStatus_t>(status)
             : ::cusparseSpMM(handle, op_a, op_b, alpha, a, b, beta, c, type,
                              algorithm, work);
}

template <class Op>
cusparseStatus_t
cusparseSpSV_solve_stand_in(cusparseHandle_t handle, Op op, const void *alpha,
                            cusparseConstSpMatDescr_t a,
                            cusparseConstDnVecDescr_t x, cusparseDnVecDescr_t y,
                            cudaDataType type, cusparseSpSVAlg_t algorithm,
                            cusparseSpSVDescr_t order) {
  using namespace ::clad::detail::sparse;
  int status = 0;
  return operate(status, routine::solve, handle, op, 0, alpha, a, x, nullptr, y,
                 type, algorithm, order)
             ? static_cast<cusparseStatus_t>(status)
             : ::cusparseSpSV_solve(handle, op, alpha, a, x, y, type, algorithm,
                                    order);
}

// clang-format off
CLAD_DETAIL_SET_UP(cusparseCreate)
CLAD_DETAIL_SET_UP(cusparseCreateCoo)
CLAD_DETAIL_SET_UP(cusparseCreateCsc)
CLAD_DETAIL_SET_UP(cusparseCreateCsr)
CLAD_DETAIL_SET_UP(cusparseCreateDnMat)
CLAD_DETAIL_SET_UP(cusparseCreateDnVec)
CLAD_DETAIL_SET_UP(cusparseCreateConstCoo)
CLAD_DETAIL_SET_UP(cusparseCreateConstCsc)
CLAD_DETAIL_SET_UP(cusparseCreateConstCsr)
CLAD_DETAIL_SET_UP(cusparseCreateConstDnMat)
CLAD_DETAIL_SET_UP(cusparseCreateConstDnVec)
CLAD_DETAIL_SET_UP(cusparseCooSetPointers)
CLAD_DETAIL_SET_UP(cusparseCscSetPointers)
CLAD_DETAIL_SET_UP(cusparseCsrSetPointers)
CLAD_DETAIL_SET_UP(cusparseSpMatSetValues)
CLAD_DETAIL_SET_UP(cusparseSpMatSetAttribute)
CLAD_DETAIL_SET_UP(cusparseDnMatSetValues)
CLAD_DETAIL_SET_UP(cusparseDnVecSetValues)
CLAD_DETAIL_SET_UP(cusparseSpMV_bufferSize)
CLAD_DETAIL_SET_UP(cusparseSpMV_preprocess)
CLAD_DETAIL_SET_UP(cusparseSpMM_bufferSize)
CLAD_DETAIL_SET_UP(cusparseSpMM_preprocess)
CLAD_DETAIL_SET_UP(cusparseSpSV_createDescr)
CLAD_DETAIL_SET_UP(cusparseSpSV_bufferSize)
CLAD_DETAIL_SET_UP(cusparseSpSV_analysis)
CLAD_DETAIL_DESTROY(cusparseDestroy)
CLAD_DETAIL_DESTROY(cusparseDestroyDnMat)
CLAD_DETAIL_DESTROY(cusparseDestroyDnVec)
CLAD_DETAIL_DESTROY(cusparseDestroySpMat)
CLAD_DETAIL_DESTROY(cusparseSpSV_destroyDescr)

namespace class_functions {
// clang-format on

template <class T>
void sparse_operation_effects(effects &call,
                              const ::clad::detail::sparse::job *j,
                              const T *alpha, const T *beta,
                              cusparseConstSpMatDescr_t, int *status) {
  if (!j->is_known)
    return effects::fail("cuSPARSE has derivatives for single CSR, CSC and COO "
                         "matrices, with all operands in float or in double");
  const auto &a = j->a;
  T *values = a.data<T>(), *b = j->b.data<T>(), *c = j->c.data<T>();
  call.on(reinterpret_cast<void *>(j->stream)).writes(status, 1);
  call.reads(alpha, 1).needs(alpha).reads(beta, 1).needs(beta);
  call.reads(a.major.data(), a.major.bytes(a.majors())).needs(a.major.data());
  call.reads(a.minor.data(), a.minor.bytes(a.entries)).needs(a.minor.data());
  call.reads(values, a.entries).needs(values).reads(b, j->b.places.span());
  call.writes(c, j->c.places.span());
  if (call.is_varied(alpha))
    call.needs(b);
  if (j->kind == ::clad::detail::sparse::routine::solve) {
    if (call.is_varied(values))
      call.needs_result(c);
    return;
  }
  call.repeatable().reads(c, j->c.places.span());
  if (call.is_varied(values))
    call.needs(b);
  if (call.is_varied(beta))
    call.needs(c);
}

template <class T>
void sparse_operation_pullback(const ::clad::detail::sparse::job *j,
                               const T *alpha, const T *beta,
                               cusparseConstSpMatDescr_t, int *,
                               ::clad::detail::sparse::job *, T *d_alpha,
                               T *d_beta, cusparseSpMatDescr_t, int *) {
  ::clad::detail::sparse::derivative<T>(*j).pull_back(alpha, beta, d_alpha,
                                                      d_beta);
}

template <class T>
void sparse_operation_pushforward(const ::clad::detail::sparse::job *j,
                                  const T *alpha, const T *beta,
                                  cusparseConstSpMatDescr_t a, int *status,
                                  const ::clad::detail::sparse::job *,
                                  T *d_alpha, T *d_beta, cusparseSpMatDescr_t,
                                  int *) {
  ::clad::detail::sparse::derivative<T>(*j).push_forward(
      alpha, beta, d_alpha, d_beta,
      [&] { j->sparse_operation(alpha, beta, a, status); });
}

} // namespace class_functions
} // namespace clad::custom_derivatives

#endif // CLAD_LIBRARIES_SPARSE_SPARSE_CUH
