// Other routines of cuBLAS are errors, if derivatives reach them.
//
// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
// RUN: %cladxx -E --cuda-host-only %s -o %t.cui
// RUN: not %cladxx -fsyntax-only --cuda-host-only %t.cui 2>&1 | FileCheck %s
#include "clad/Differentiator/Differentiator.h"

#include <cublas_v2.h>

double norms(cublasHandle_t handle, const double *x, int n) {
  double first = 0, second = 0;
  // expected-error@+1 {{cannot differentiate 'cublasDtbmv_v2': no derivative is known}}
  cublasDtbmv(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 1,
              0, x, 1, &first, 1);
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} cannot differentiate 'cublasDnrm2_v2'
  cublasDnrm2(handle, n, x, 1, &second);
  return first + second;
}

void request() { clad::gradient(norms, "x"); }
