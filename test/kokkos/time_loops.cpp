// A long nonlinear time loop stays within its budget, and has the gradient that
// it has with all states kept.
// REQUIRES: kokkos
// RUN: %clad_kokkos -O1 %s -o %t
// RUN: %t 2>&1 | FileCheck %s

#include "check.h"

#include <map>

using Kokkos::parallel_for;

constexpr int Size = 512, Steps = 1000;
constexpr std::size_t State = Size * sizeof(double);

double misfit(Vector u) {
  double total = 0;
  Kokkos::parallel_reduce(
      Size, KOKKOS_LAMBDA(int i, double &sum) { sum += u(i) * u(i); }, total);
  return total;
}

void advance(Vector u, Vector next, double rate) {
  parallel_for(
      Kokkos::RangePolicy<>(1, Size - 1), KOKKOS_LAMBDA(int i) {
        next(i) = u(i) + 0.2 * (u(i - 1) - 2 * u(i) + u(i + 1)) +
                  0.002 * rate * sin(u(i));
      });
}

double copied(Vector u, double rate) {
  Vector next("next", Size);
  for (int step = 0; step < Steps; ++step) {
    advance(u, next, rate);
    Kokkos::deep_copy(u, next);
  }
  return misfit(u);
}

// The forcing has no derivative, and one update is made in place.
double swapped(Vector start, double rate) {
  Vector u("u", Size), next("next", Size), force("force", Size);
  Kokkos::deep_copy(u, start);
  double total = 0;
  for (int step = 0; step < Steps; ++step) {
    parallel_for(
        Size, KOKKOS_LAMBDA(int i) { force.data()[i] = cos(force(i) + i); });
    advance(u, next, rate);
    parallel_for(
        Size,
        KOKKOS_LAMBDA(int i) { next(i) += 0.001 * force(i) * cos(next(i)); });
    std::swap(u, next);
    if (step % 100 == 0)
      total += misfit(u);
  }
  return total;
}

using HostVector = Kokkos::View<double *, Kokkos::HostSpace>;
using OnHost = Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>;

// Host code sets the boundary, and each sweep uses its own earlier results.
double relaxed(Vector start, double rate) {
  HostVector u("u", Size);
  Kokkos::deep_copy(u, start);
  for (int step = 0; step < Steps; ++step) {
    u(0) = rate * std::sin(0.01 * step);
    u(Size - 1) = u(Size - 2);
    for (int colour = 0; colour < 2; ++colour)
      parallel_for(OnHost(0, Size / 2 - 1), [=](int k) {
        int i = 2 * k + 1 + colour;
        u(i) += 0.01 * sin(u(i - 1) + u(i + 1) - 2 * u(i));
      });
  }
  return u(1) + u(Size / 2) * u(Size - 1);
}

std::map<const void *, std::size_t> blocks;
std::size_t held = 0, peak = 0;

template <class F, class Reverse>
void checkLoop(const char *name, F f, Reverse reverse) {
  const double rate = 0.7, step = 1e-6;
  const auto x = samples(Size, 0);
  auto run = [&](std::size_t budget, Vector d_x, double &d_rate) {
    clad::set_memory_budget(budget);
    return reverse.evaluate(vectorOf(x), rate, &d_x, &d_rate).status;
  };
  Vector d_x("d_x", Size), whole("whole", Size);
  double d_rate = 0, whole_rate = 0;
  peak = held;
  std::size_t before = held;
  expect(name, run(40 * State, d_x, d_rate), 0);
  // The function's own Views, and the copy that a reverse works on.
  if (peak - before > 45 * State)
    expect("states", double(peak - before) / State, 45);
  expect(name, d_rate,
         (f(vectorOf(x), rate + step) - f(vectorOf(x), rate - step)) /
             (2 * step));

  expect(name, run(0, whole, whole_rate), 0);
  expect(name, d_rate, whole_rate);
  const auto got = valuesOf(d_x), wanted = valuesOf(whole);
  for (int i = 0; i < Size; ++i)
    expect(name, got[i], wanted[i]);
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  namespace tools = Kokkos::Tools::Experimental;
  tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle,
                                       const char *, const void *block,
                                       std::uint64_t bytes) {
    peak = std::max(peak, held += blocks[block] = bytes);
  });
  tools::set_deallocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char *, const void *block,
         std::uint64_t) { held -= std::exchange(blocks[block], 0); });

  auto gradient = clad::gradient(copied);
  checkLoop("copied", copied, gradient);
  checkLoop("swapped", swapped, clad::gradient(swapped));
  checkLoop("relaxed", relaxed, clad::gradient(relaxed));

  // CHECK: there is no gradient: the memory budget of 4096 bytes is too small
  clad::set_memory_budget(State);
  Vector d_x("d_x", Size);
  double d_rate = 0;
  expect("status",
         gradient.evaluate(vectorOf(samples(Size, 0)), 1, &d_x, &d_rate).status,
         2);
  // CHECK: 0 failures
  std::fprintf(stderr, "%d failures\n", failures);
  return failures;
}
