// Atomics are used only where iterations may collide, and a large stencil is
// gathered. Each form is checked against central differences.
// REQUIRES: kokkos
// RUN: %clad_kokkos -fplugin-arg-clad--fassume-large -fplugin-arg-clad--fdump-derived-fn %s -o %t | FileCheck %s
// RUN: %t
// RUN: %clad_kokkos -fplugin-arg-clad--fplain %s -o %t && %t

#include "check.h"

using Kokkos::parallel_for;

// Each iteration has a row of its own, but all read the same first(k).
// CHECK-LABEL: void rows_grad_reverse{{[0-9]+_[0-9a-f]+}}(
// CHECK-NOT:   add_to_argument({{.*}}d_m
// CHECK:       add_to_argument({{.*}}d_first
// CHECK-NOT:   add_to_argument({{.*}}d_m
// CHECK-NOT:   exchange
// CHECK:       _general(
// CHECK:       exchange
double rows(Vector x, double a) {
  const Matrix m(x.data(), 3, 4);
  const Vector y("y", 3), first = Kokkos::subview(x, std::make_pair(12, 16));
  const int n = m.extent_int(1);
  parallel_for(
      3, KOKKOS_LAMBDA(int i) {
        double sum = 0;
        for (int k = 0; k < n; ++k)
          sum += m(i, k) * first(k);
        y(i) = a * sum;
      });
  parallel_for(3, KOKKOS_LAMBDA(int i) { x(i) = y(i); });
  return 0;
}

// CHECK-LABEL: void diffuse_grad_reverse{{[0-9]+_[0-9a-f]+}}_gather(
// CHECK:       if (is_owner)
// CHECK:       _rest(
// CHECK-NOT:   add_to
// CHECK:       kokkos::start_sums(1)
// CHECK:       kokkos::gather<{{.*}}>({{.*}}, {{[{]+}}-1, 1}, {-1, 1{{[}]+}},
double diffuse(Vector x, double a) {
  Matrix u(x.data(), 5, 6), v("v", 5, 6);
  for (int t = 0; t < 4; ++t) {
    parallel_for(
        Box({1, 1}, {4, 5}), KOKKOS_LAMBDA(int i, int j) {
          v(i, j) = u(i, j) * (1 - a * u(i, j + 1)) +
                    0.2 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1));
        });
    std::swap(u, v);
  }
  return 0;
}

// Each step clears the seeds of the next on its way, unless their rows differ.
double pingPong(Vector x, double a) {
  const Vector room("room", 36);
  for (int width : {6, 7}) {
    Matrix u(x.data(), 5, 6), v(room.data(), 5, width);
    for (int t = 0; t < 4; ++t) {
      parallel_for(
          Box({1, 1 + t / 3}, {4, 5}), KOKKOS_LAMBDA(int i, int j) {
            v(i, j) = u(i, j) * u(i - 1, j) - a * u(i, j + 1);
          });
      std::swap(u, v);
    }
  }
  return a;
}

// The edges are guarded, so points beyond them are the cells of other points.
// CHECK-LABEL: void guarded_grad_reverse{{[0-9]+_[0-9a-f]+}}_gather(
double guarded(Vector x, double a) {
  const Vector y("y", 24);
  const int n = x.extent_int(0) / 8;
  double total = 0;
  Kokkos::parallel_reduce(
      Box({0, 0}, {4, n}),
      KOKKOS_LAMBDA(int i, int j, double &sum) {
        const int at = 2 * (i * n + j);
        const double west = j > 0 ? x(at - 2) : 0;
        const double south = i + 1 < 4 ? x(at + 2 * n + 1) : a;
        y(at) += west * x(at + 1) + south;
        sum += x(at) * west;
      },
      total);
  Kokkos::deep_copy(x, y);
  return total;
}

// Rows that run into each other fail the test at run time.
double overlapping(Vector x, double a) {
  const int pitch = x.extent_int(0) / 4;
  double total = 0;
  Kokkos::parallel_reduce(
      Box({0, 0}, {3, 6}),
      KOKKOS_LAMBDA(int i, int j, double &sum) {
        sum += std::sin(a * x(i * pitch + j) + i);
      },
      total);
  return total;
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  CHECK_BOTH(rows, 16);
  CHECK_BOTH(diffuse, 30);
  CHECK_BOTH(pingPong, 30);
  CHECK_BOTH(guarded, 24);
  CHECK_BOTH(overlapping, 12);
  return failures;
}
