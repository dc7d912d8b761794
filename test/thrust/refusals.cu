// What Thrust and its preprocessing cannot do is an error at the user's line.
//
// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
// RUN: %cladxx -E --cuda-host-only %s -o %t.cui
// RUN: not %cladxx -fsyntax-only --cuda-host-only %t.cui 2>&1 | FileCheck %s
#include "clad/Differentiator/Differentiator.h"

#include <thrust/execution_policy.h>
#include <thrust/merge.h>
#include <thrust/reduce.h>

double merged(const double *x, double *both, int n) {
  // expected-error@+1 {{cannot differentiate 'merge': no derivative is known for this algorithm of Thrust}}
  thrust::merge(thrust::device, x, x + n, x, x + n, both);
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} preprocessed without Thrust's derivatives; include
  return thrust::reduce(thrust::device, both, both + n);
}

// Any algorithm may work on what has no derivative.
double mergesIndices(double x, const int *some, int *all, int n) {
  thrust::merge(thrust::device, some, some + n, some, some + n, all);
  return x * x;
}

void requests() {
  clad::gradient(merged, "x");
  clad::gradient(mergesIndices, "x");
}
