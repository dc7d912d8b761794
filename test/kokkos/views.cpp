// Views of every shape, and the ways to copy them.
// REQUIRES: kokkos
// RUN: %clad_kokkos %s -o %t && %t
// RUN: not --crash %t misfit 2>&1 | FileCheck %s
// RUN: not --crash %t two names 2>&1 | FileCheck %s --check-prefix=NAMES
// RUN: not --crash %t gaps without owner 2>&1 | FileCheck %s --check-prefix=GAPS

#include "check.h"

#include <Kokkos_DynRankView.hpp>
#include <Kokkos_OffsetView.hpp>
#include <sys/mman.h>
#include <unistd.h>

using Kokkos::ALL;
using Kokkos::deep_copy;
using Kokkos::parallel_for;

template <class View> double cubes(const View &v) {
  double total = 0;
  Kokkos::parallel_reduce(
      v.extent(0),
      KOKKOS_LAMBDA(int i, double &sum) {
        sum += (i + 1) * v(i) * v(i) * v(i);
      },
      total);
  return total;
}

template <class View> double overSpan(View m, Vector x, double a) {
  for (int step = 0; step < 3; ++step)
    parallel_for(
        m.span(), KOKKOS_LAMBDA(int i) {
          m.data()[i] = sin(m.data()[i] + a * x(i % 4));
        });
  double s = 0;
  Kokkos::parallel_reduce(
      m.span(),
      KOKKOS_LAMBDA(int i, double &t) { t += m.data()[i] * m.data()[i]; }, s);
  return s;
}

double flatWithPadding(Vector x, double a) {
  return overSpan(Matrix(Kokkos::view_alloc("m", Kokkos::AllowPadding), 2, 37),
                  x, a);
}

using Strided = Kokkos::View<double **, Kokkos::LayoutStride>;
double flatWithGaps(Vector x, double a) {
  Kokkos::View<double **, Kokkos::LayoutRight> whole("whole", 3, 5);
  return overSpan(Strided("m", Kokkos::LayoutStride(2, 5, 3, 1)), x, a) +
         overSpan(Kokkos::subview(whole, std::pair(0, 2), std::pair(0, 3)), x,
                  a);
}

// The span of this column ends after the allocation does.
double flatColumn(Vector x, double a) {
  Kokkos::View<double **, Kokkos::LayoutRight> whole("whole", 3, 500);
  auto last = Kokkos::subview(whole, ALL, 499);
  for (int step = 0; step < 3; ++step)
    parallel_for(
        3, KOKKOS_LAMBDA(int i) {
          last.data()[500 * i] = sin(last.data()[500 * i] + a * x(i));
        });
  return cubes(last);
}

double flatUnmanaged(Vector x, double a) {
  Vector memory("memory", 10);
  return overSpan(Strided(memory.data(), Kokkos::LayoutStride(2, 5, 3, 1)), x,
                  a);
}

double subviews(Vector x, double a) {
  Kokkos::View<double **, Kokkos::LayoutLeft> left("left", 3, 4);
  Kokkos::View<double *[4], Kokkos::LayoutRight> right("right", 3);
  parallel_for(
      Box({0, 0}, {3, 4}),
      KOKKOS_LAMBDA(int i, int j) { left(i, j) = a * x(4 * i + j); });
  deep_copy(right, left);
  auto column = Kokkos::subview(right, ALL, 2);
  deep_copy(Kokkos::subview(right, ALL, 1), column);
  deep_copy(column, a * a);
  parallel_for(
      3, KOKKOS_LAMBDA(int i) {
        auto row = Kokkos::subview(right, i, ALL);
        for (int j = 1; j < 4; ++j)
          row(j) *= row(j - 1);
      });
  deep_copy(Kokkos::subview(x, std::make_pair(2, 6)),
            Kokkos::subview(right, 1, ALL));
  return cubes(column) + cubes(x);
}

double mirrors(Vector x, double a) {
  auto host = Kokkos::create_mirror_view(x);
  deep_copy(host, x);
  double before = cubes(x);
  for (unsigned i = 1; i < host.extent(0); ++i)
    host(i) = std::sin(a * host(i)) + host(i - 1);
  deep_copy(x, host);
  auto apart = Kokkos::create_mirror(x);
  deep_copy(apart, x);
  Kokkos::View<double> one("one");
  deep_copy(one, apart(1) * a);
  parallel_for(x.extent(0), KOKKOS_LAMBDA(int i) { x(i) *= one(); });
  Kokkos::fence();
  double read = 0;
  deep_copy(read, Kokkos::subview(x, 2));
  auto copy = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), x);
  return before * read + copy(3) * apart(2);
}

double resized(Vector x, double a) {
  Matrix m("m", 2, 3);
  parallel_for(
      Box({0, 0}, {2, 3}),
      KOKKOS_LAMBDA(int i, int j) { m(i, j) = x(3 * i + j) * x(0); });
  Kokkos::resize(m, 4, 2);
  Kokkos::resize(x, 8);
  parallel_for(
      Box({0, 0}, {4, 2}),
      KOKKOS_LAMBDA(int i, int j) { x(2 * i + j) += a * m(i, j) + a; });
  return cubes(x);
}

double ranks(Vector x, double a) {
  Kokkos::View<double ***> box(x.data(), 2, 3, 2);
  Kokkos::View<double ********> eight("eight", 2, 1, 3, 1, 1, 1, 1, 2);
  Kokkos::View<const double ********,
               Kokkos::MemoryTraits<Kokkos::RandomAccess>>
      constant = eight;
  parallel_for(
      Kokkos::MDRangePolicy<Kokkos::Rank<3>>({0, 0, 0}, {2, 3, 2}),
      KOKKOS_LAMBDA(int i, int j, int k) {
        eight(i, 0, j, 0, 0, 0, 0, k) = std::exp(a * box(i, j, k));
      });
  parallel_for(
      12, KOKKOS_LAMBDA(int i) {
        x(i) *= constant(i % 2, 0, i % 3, 0, 0, 0, 0, i / 6);
      });
  return 0;
}

double atomics(Vector x, double a) {
  Vector bins("bins", 3);
  Kokkos::View<double *, Kokkos::MemoryTraits<Kokkos::Atomic>> shared = bins;
  Kokkos::View<int *> counts("counts", 3);
  parallel_for(
      x.extent(0), KOKKOS_LAMBDA(int i) {
        Kokkos::atomic_add(&bins(i % 3), a * x(i) * x(i));
        Kokkos::atomic_fetch_sub(&bins(i % 2), x(i));
        shared(2) += x(i) * a;
        Kokkos::atomic_add(&counts(i % 3), 1);
      });
  parallel_for(3, KOKKOS_LAMBDA(int i) { bins(i) /= counts(i); });
  return cubes(bins);
}

double containers(Vector x, double a) {
  using Offset = Kokkos::Experimental::OffsetView<double *>;
  Offset padded("padded", {-1, 6}), next("next", {-1, 6});
  deep_copy(padded, a);
  parallel_for(6, KOKKOS_LAMBDA(int i) { padded(i) = x(i); });
  for (int step = 0; step < 2; ++step) {
    parallel_for(
        6, KOKKOS_LAMBDA(int i) { next(i) = padded(i - 1) * padded(i + 1); });
    deep_copy(padded, next);
  }

  Kokkos::DynRankView<double> table("table", 3, 2), old("old", 3, 2);
  deep_copy(table, a);
  parallel_for(6, KOKKOS_LAMBDA(int i) { table(i % 3, i / 3) += padded(i); });
  deep_copy(old, table);
  parallel_for(
      3, KOKKOS_LAMBDA(int i) { table(i, 0) = old(i, 1) * old(2 - i, 0); });
  return cubes(Kokkos::subview(table, ALL(), 0)) + cubes(padded.view());
}

double pooled(Vector x, double a) {
  Kokkos::View<char *> pool("pool", 8 * sizeof(double));
  auto *cells = reinterpret_cast<double *>(pool.data());
  Vector first(cells, 4), second(cells + 4, 4);
  deep_copy(first, x);
  parallel_for(4, KOKKOS_LAMBDA(int i) { second(i) = a * first(3 - i); });
  return cubes(second);
}

struct Level {
  Kokkos::View<char *> mask;
  Vector u;
};

double masked(Vector x, double a) {
  std::vector<Level> levels(2, {Kokkos::View<char *>("mask", 4), x});
  for (const Level &level : levels) {
    parallel_for(4, KOKKOS_LAMBDA(int i) { level.mask(i) = i % 2; });
    parallel_for(
        4, KOKKOS_LAMBDA(int i) { level.u(i) *= level.mask(i) ? a : 2; });
  }
  return cubes(x);
}

// One buffer goes by two names.
void blend(const Vector &to, const Vector &from, const Vector &more, double a) {
  parallel_for(
      to.extent(0), KOKKOS_LAMBDA(int i) {
        to(i) = a * from(i) * to(i);
        more(i) += from(i) * from(i);
      });
}

double aliases(Vector x, double a) {
  Vector y("y", x.extent(0));
  blend(x, x, y, a);
  blend(y, x, x, a);
  return cubes(y);
}

// The seeds are those of what each View holds at the end.
void grow(Vector &u, Vector &v, const Kokkos::View<const double *> &scale) {
  Kokkos::resize(u, 3);
  const Vector from = u, to = v;
  parallel_for(
      3, KOKKOS_LAMBDA(int i) { to(i) = scale(i) * (from(i) * from(i) + 1); });
  std::swap(u, v);
}

void checkListedViews() {
  Vector u = vectorOf({2, 3}), v("v", 3), scale = vectorOf({1, 2, 4});
  Vector dU = vectorOf({1, 10, 100}), dV = vectorOf({5, 6, 7});
  Vector dScale = clad::zero_like(scale);
  clad::gradient(grow).execute(u, v, scale, &dU, &dV, &dScale);
  expect("u", valuesOf(u)[1], 20);
  expect("d_u", valuesOf(dU)[0], 4 + 5);
  expect("d_u", valuesOf(dU)[1], 120 + 6);
  expect("d_v", valuesOf(dV)[1], 0);
  expect("d_scale", valuesOf(dScale)[2], 100);

  u = vectorOf({2, 3});
  dU = vectorOf({1, 2});
  clad::zero_init(dV);
  clad::jacobian_vector_product(grow, "u, v").execute(u, v, scale, &dU, &dV);
  expect("tangent of u", valuesOf(dU).at(1), 24);
  expect("tangent of v", valuesOf(dV).at(1), 2);

  // The zero of a subview has the same gaps.
  const Matrix m("m", 3, 3);
  deep_copy(m, 2);
  using Strided = Kokkos::View<double *, Kokkos::LayoutStride>;
  const Strided diagonal(m.data(), Kokkos::LayoutStride(3, 4));
  Strided dDiagonal = clad::zero_like(diagonal);
  clad::gradient(cubes<Strided>).execute(diagonal, &dDiagonal);
  expect("d_diagonal", valuesOf(Vector(dDiagonal.data(), 9))[8], 3 * 3 * 4);
}

double squareThenRead(Vector out, Vector in) {
  double total = 0;
  Kokkos::parallel_reduce(
      out.extent(0),
      KOKKOS_LAMBDA(int i, double &sum) {
        out(i) *= out(i);
        sum += in(i);
      },
      total);
  return total;
}

double overwrites(const double *plain, Vector x, double a) {
  double total = 0;
  Kokkos::parallel_reduce(
      2, KOKKOS_LAMBDA(int i, double &sum) { sum += a * plain[i]; }, total);
  Kokkos::deep_copy(x, 100);
  return total;
}
void checkPlainPointer() {
  Vector x = vectorOf({1, 2});
  double dA = 0;
  clad::gradient(overwrites, "a").execute(x.data(), x, 2, &dA);
  expect("a plain pointer to a View that changes", dA, 3);
}

#ifdef KOKKOS_ENABLE_SERIAL
double recurrence(Vector x, double a) {
  auto u = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), x);
  parallel_for(Kokkos::RangePolicy<Kokkos::Serial>(0, 3),
               [=](int i) { u(i + 1) += a * u(i) * u(i); });
  return u(3);
}

using Column = Kokkos::View<double *, Kokkos::LayoutStride, Kokkos::HostSpace>;
void square(Column u) {
  parallel_for(Kokkos::RangePolicy<Kokkos::Serial>(0, 2),
               [=](int i) { u(i) *= u(i); });
}

// The gap after the last element is no part of a View, and here cannot be read.
void checkLastGap() {
  const long page = sysconf(_SC_PAGESIZE);
  auto *pages = static_cast<char *>(
      mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages, page, PROT_READ | PROT_WRITE);
  Column u(reinterpret_cast<double *>(pages + page) - 9,
           Kokkos::LayoutStride(2, 8));
  Column dU = clad::zero_like(u);
  u(1) = 3;
  dU(1) = 1;
  clad::gradient(square).execute(u, &dU);
  expect("the last element of a column", dU(1), 6);
}
#endif

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  if (argc > 3) {
    // GAPS: {{has an unmanaged View with gaps|its span ends with its elements}}
    // The View that is built on mdspan has no last gap.
    if (Strided("m", Kokkos::LayoutStride(2, 5, 3, 1)).span() == 8)
      Kokkos::abort("its span ends with its elements");
    CHECK_BOTH(flatUnmanaged, 4);
  }
  if (argc > 2) {
    // NAMES: one buffer is passed in both 'out' and 'in'
    Vector x("x", 4), dX("d_x", 4);
    clad::gradient(squareThenRead, "out").execute(x, x, &dX);
  }
  if (argc > 1) {
    // CHECK: the adjoint or tangent of a View must have that View's extents
    Vector x("x", 4), tooShort("too short", 3);
    double dA = 0;
    clad::gradient(aliases).execute(x, 1, &tooShort, &dA);
  }
  CHECK_BOTH(subviews, 12);
  CHECK_BOTH(flatWithPadding, 4);
  CHECK_BOTH(flatWithGaps, 4);
  CHECK_BOTH(flatColumn, 4);
  CHECK_BOTH(mirrors, 5);
  CHECK_BOTH(resized, 6);
  CHECK_BOTH(ranks, 12);
  CHECK_BOTH(atomics, 40);
  CHECK_BOTH(containers, 6);
  CHECK_BOTH(pooled, 4);
  CHECK_BOTH(masked, 4);
  CHECK_BOTH(aliases, 4);
  checkListedViews();
  checkPlainPointer();
#ifdef KOKKOS_ENABLE_SERIAL
  CHECK_BOTH(recurrence, 4);
  checkLastGap();
#endif
  return failures;
}
