// The benchmark reports a gradient with one wrong element, and does not time
// it.
//
// DEFINE: %{bench} = %S/../../benchmark
// RUN: rm -rf %t.dir && mkdir %t.dir && cd %t.dir
// RUN: %cudaxx -c %{bench}/main.cpp %{bench}/measure.cpp %{bench}/report.cpp
// RUN: %cudaxx %s %{bench}/device_memory.cu main.o measure.o report.o -o %t
// RUN: not %run %t --tiny | FileCheck %s
//
// CHECK: "gradient": {"error":
// CHECK-NEXT: "adjoint_only": {"median_ms":
// CHECK: | twice | {{[^|]*}} | {{[^|]*}} | FAILED | {{[0-9]}}
// CHECK-NEXT: FAIL twice: gradient: d_x has a relative error
// CHECK-NOT: FAIL
#include "../../benchmark/workload.h"

__global__ void twice(double *y, const double *x) {
  y[threadIdx.x] = 2 * x[threadIdx.x];
}

__global__ void twice_adjoint(double *d_y, double *d_x, double first_slope) {
  int i = threadIdx.x;
  d_x[i] += (i == 0 ? first_slope : 2) * d_y[i];
  d_y[i] = 0;
}

static bench::Workload setup(bench::Memory &memory, bool) {
  const int n = 64;
  auto y = memory.output<double>("y", n);
  auto x = memory.input<double>("x", n);
  bench::Workload workload;
  workload.primal = bench::launch([=] { twice<<<1, n>>>(y.val, x.val); });
  workload.by_hand =
      bench::launch([=] { twice_adjoint<<<1, n>>>(y.adj, x.adj, 2); });
  workload.adjoint_only = workload.by_hand;
  workload.gradient = bench::launch([=] {
    twice<<<1, n>>>(y.val, x.val);
    twice_adjoint<<<1, n>>>(y.adj, x.adj, 2.000001);
  });
  return workload;
}

static const bench::Registration registration("twice", setup);
