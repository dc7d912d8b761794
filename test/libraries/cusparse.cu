// Products and triangular solves, by the vectors, the values and the factors.
//
// REQUIRES: cusparse
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t -lcusparse
// RUN: %if gpu %{ %run %t %}
#include <cusparse.h>

#include "programcheck.h"

// A lower triangle of 4 x 4. Its values start x, and the dense operands follow.
constexpr int n = 4, entries = 7;
static cusparseHandle_t handle;
static int *offsets, *rows, *columns;
static void *work;

cusparseSpMatDescr_t matrixOver(double *values, bool isCoo) {
  cusparseSpMatDescr_t a;
  if (isCoo)
    cusparseCreateCoo(&a, n, n, entries, rows, columns, values,
                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
  else
    cusparseCreateCsr(&a, n, n, entries, offsets, columns, values,
                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
  return a;
}

template <cusparseOperation_t Op, bool IsCoo>
void vectorProduct(double *x, double *y) {
  double factors[2];
  cudaMemcpy(factors, x + 20, sizeof factors, cudaMemcpyDeviceToHost);
  cusparseSpMatDescr_t a = matrixOver(x, IsCoo);
  cusparseDnVecDescr_t from, to;
  cusparseCreateDnVec(&from, n, x + 8, CUDA_R_64F);
  cusparseCreateDnVec(&to, n, y, CUDA_R_64F);
  for (int i = 0; i < 2; ++i)
    cusparseSpMV(handle, Op, &factors[0], a, from, &factors[1], to, CUDA_R_64F,
                 CUSPARSE_SPMV_ALG_DEFAULT, work);
  cusparseDestroyDnVec(from), cusparseDestroyDnVec(to), cusparseDestroySpMat(a);
}

void matrixProduct(double *x, double *y) {
  const double alpha = 0.7, beta = -0.4;
  cusparseSpMatDescr_t a = matrixOver(x, false);
  cusparseDnMatDescr_t from, to;
  cusparseCreateDnMat(&from, n, 3, n, x + 8, CUDA_R_64F, CUSPARSE_ORDER_COL);
  cusparseCreateDnMat(&to, n, 3, n + 1, y, CUDA_R_64F, CUSPARSE_ORDER_COL);
  cusparseSpMM(handle, CUSPARSE_OPERATION_NON_TRANSPOSE,
               CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, a, from, &beta, to,
               CUDA_R_64F, CUSPARSE_SPMM_ALG_DEFAULT, work);
  cusparseDestroyDnMat(from), cusparseDestroyDnMat(to), cusparseDestroySpMat(a);
}

void triangularSolve(double *x, double *y) {
  const double alpha = 1.5;
  constexpr auto op = CUSPARSE_OPERATION_NON_TRANSPOSE;
  cusparseSpMatDescr_t a = matrixOver(x, false);
  cusparseFillMode_t lower = CUSPARSE_FILL_MODE_LOWER;
  cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, &lower, sizeof lower);
  cusparseDnVecDescr_t from, to;
  cusparseCreateDnVec(&from, n, x + 8, CUDA_R_64F);
  cusparseCreateDnVec(&to, n, y, CUDA_R_64F);
  cusparseSpSVDescr_t plan;
  cusparseSpSV_createDescr(&plan);
  size_t bytes;
  cusparseSpSV_bufferSize(handle, op, &alpha, a, from, to, CUDA_R_64F,
                          CUSPARSE_SPSV_ALG_DEFAULT, plan, &bytes);
  void *room;
  cudaMalloc(&room, bytes);
  cusparseSpSV_analysis(handle, op, &alpha, a, from, to, CUDA_R_64F,
                        CUSPARSE_SPSV_ALG_DEFAULT, plan, room);
  cusparseSpSV_solve(handle, op, &alpha, a, from, to, CUDA_R_64F,
                     CUSPARSE_SPSV_ALG_DEFAULT, plan);
  cusparseSpSV_destroyDescr(plan);
  cusparseDestroyDnVec(from), cusparseDestroyDnVec(to), cusparseDestroySpMat(a);
  cudaFree(room);
}

int *onDevice(std::initializer_list<int> numbers) {
  int *copy;
  cudaMalloc(&copy, numbers.size() * sizeof(int));
  cudaMemcpy(copy, numbers.begin(), numbers.size() * sizeof(int),
             cudaMemcpyHostToDevice);
  return copy;
}

int main() {
  offsets = onDevice({0, 1, 3, 5, 7});
  rows = onDevice({0, 1, 1, 2, 2, 3, 3});
  columns = onDevice({0, 0, 1, 0, 2, 1, 3});
  cudaMalloc(&work, 1 << 20);
  cusparseCreate(&handle);
  CHECK_PROGRAM(24, vectorProduct<CUSPARSE_OPERATION_NON_TRANSPOSE, false>);
  CHECK_PROGRAM(24, vectorProduct<CUSPARSE_OPERATION_TRANSPOSE, true>);
  CHECK_PROGRAM(24, matrixProduct);
  CHECK_PROGRAM(24, triangularSolve);
}
