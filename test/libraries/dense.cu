// The routines of cuBLAS and cuSOLVER that the simulator does not have.
//
// REQUIRES: cusolver
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t -lcublas -lcusolver
// RUN: %if gpu %{ %run %t %}
#include <cublas_v2.h>
#include <cusolverDn.h>

#include "programcheck.h"

using Z = cuDoubleComplex;
constexpr auto lower = CUBLAS_FILL_MODE_LOWER, upper = CUBLAS_FILL_MODE_UPPER;
constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
static cublasHandle_t blas;
static cusolverDnHandle_t solver;
static const double a = 0.7, b = -0.4;

void vectors(double *x, double *y) {
  double size;
  cublasDasum(blas, 4, x, 2, &size);
  cublasDcopy(blas, 3, x + 10, 1, y, 2);
  cublasDswap(blas, 4, x, 1, y + 8, 1);
  cublasDrot(blas, 4, x + 16, 1, y + 16, 2, &size, &b);
}

void triangles(double *x, double *y) {
  cublasDsymv(blas, lower, 3, &a, x, 4, x + 12, 1, &b, y, 1);
  cublasDtrmv(blas, upper, T, CUBLAS_DIAG_NON_UNIT, 3, x, 4, y, 1);
  cublasDtrsv(blas, lower, N, CUBLAS_DIAG_NON_UNIT, 3, x, 4, y, 1);
  cublasDsyr2(blas, upper, 3, &a, x + 16, 1, y, 1, y + 4, 3);
  cublasDsyrk(blas, lower, N, 3, 2, &a, x + 20, 3, &b, y + 16, 3);
  cublasDsymm(blas, CUBLAS_SIDE_RIGHT, upper, 2, 3, &a, x, 4, x + 20, 2, &b,
              y + 28, 2);
  cublasDtrsm(blas, CUBLAS_SIDE_RIGHT, lower, T, CUBLAS_DIAG_UNIT, 2, 3, &a, x,
              4, y + 28, 2);
  cublasDgeam(blas, T, N, 2, 2, &a, x, 2, &b, x + 8, 2, y + 36, 2);
  cublasDdgmm(blas, CUBLAS_SIDE_LEFT, 2, 2, x, 2, x + 30, 1, y + 40, 2);
}

void batches(double *x, double *y) {
  cublasDgemmStridedBatched(blas, N, T, 2, 3, 2, &a, x, 2, 0, x + 8, 3, 6, &b,
                            y, 2, 6, 3);
  const double *left[] = {x, x + 4}, *right[] = {x + 8, x + 8};
  double *results[] = {y + 20, y + 28}, **tables;
  cudaMalloc(&tables, 3 * sizeof results);
  cudaMemcpy(tables, left, sizeof left, cudaMemcpyHostToDevice);
  cudaMemcpy(tables + 2, right, sizeof right, cudaMemcpyHostToDevice);
  cudaMemcpy(tables + 4, results, sizeof results, cudaMemcpyHostToDevice);
  cublasDgemmBatched(blas, T, N, 2, 2, 2, &a, tables, 2, tables + 2, 2, &b,
                     tables + 4, 2, 2);
  cudaFree(tables);
}

void extended(float *x, float *y) {
  const float alpha = 0.7F, beta = 0.3F;
  cublasGemmEx(blas, N, T, 3, 2, 4, &alpha, x, CUDA_R_32F, 3, x + 12,
               CUDA_R_32F, 2, &beta, y, CUDA_R_32F, 3, CUBLAS_COMPUTE_32F,
               CUBLAS_GEMM_DEFAULT);
}

void complexes(double *x, double *y) {
  Z *u = (Z *)x, *v = (Z *)y, product;
  const Z beta = {0.3, -0.5};
  cublasZdotc(blas, 3, u, 1, u + 4, 2, &product);
  cublasZgemm(blas, C, T, 2, 2, 3, &product, u, 3, u + 8, 2, &beta, v, 2);
  cublasZgerc(blas, 2, 2, &beta, u, 1, v, 1, v + 4, 2);
  cublasZhemv(blas, lower, 2, &beta, u, 2, v, 1, &beta, v + 10, 1);
  cublasZherk(blas, upper, N, 2, 2, &a, u + 12, 2, &b, v + 14, 2);
}

__global__ void strengthen(double *matrix) { matrix[5 * threadIdx.x] += 3; }

template <bool IsCholesky> void factorAndSolve(double *x, double *y) {
  int length, *pivots;
  double *work;
  if (IsCholesky) {
    strengthen<<<1, 4>>>(x);
    cusolverDnDpotrf_bufferSize(solver, lower, 4, x, 4, &length);
  } else {
    cusolverDnDgetrf_bufferSize(solver, 4, 4, x, 4, &length);
  }
  cudaMalloc(&work, length * sizeof(double));
  cudaMalloc(&pivots, 5 * sizeof(int));
  if (IsCholesky) {
    cusolverDnDpotrf(solver, lower, 4, x, 4, work, length, pivots + 4);
    cusolverDnDpotrs(solver, lower, 4, 2, x, 4, y, 4, pivots + 4);
  } else {
    cusolverDnDgetrf(solver, 4, 4, x, 4, work, pivots, pivots + 4);
    cusolverDnDgetrs(solver, T, 4, 2, x, 4, pivots, y, 4, pivots + 4);
  }
  cudaFree(work), cudaFree(pivots);
}

int main() {
  cublasCreate(&blas);
  cusolverDnCreate(&solver);
  CHECK_PROGRAM(48, vectors);
  CHECK_PROGRAM(48, triangles);
  CHECK_PROGRAM(48, batches);
  CHECK_PROGRAM(48, extended);
  CHECK_PROGRAM(48, complexes);
  CHECK_PROGRAM(16, factorAndSolve<true>);
  CHECK_PROGRAM(16, factorAndSolve<false>);
}
