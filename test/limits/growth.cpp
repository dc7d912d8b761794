// Generated code grows with the source, and not with what runs or how deep.
//
// RUN: %cladcxx -O1 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <cstdio>
#include <cstring>

#define X4(text) text text text text
#define X64(text) X4(X4(X4(text)))

// x q^(2^N), through a call graph that doubles at each level.
template <int N> double doubling(double x, double q) {
  if constexpr (N == 0)
    return x * q;
  else
    return doubling<N - 1>(doubling<N - 1>(x, q), q);
}

// Each step may be the last. Their variables outlive the exits between them.
#define STEP                                                                   \
  x *= q;                                                                      \
  if (--steps == 0)                                                            \
    return x;
double few_exits(double x, double q, int steps) {
  X64(STEP)
  return x;
}
double many_exits(double x, double q, int steps) {
  STEP;
  const double kept[] = {x, q};
  X4(X4(X64(STEP)))
  return x / kept[1] + kept[0];
}

int failures = 0;
void expect(const char *what, bool holds) {
  std::printf("%s %s\n", holds ? "PASS" : "FAIL", what);
  failures += !holds;
}
bool near(double a, double b) { return std::fabs(a - b) < 1e-9 * std::fabs(b); }
template <class G> double size_of(G g) { return std::strlen(g.getCode()); }

int main() {
  constexpr double q = 1 + 0x1p-20, calls = 1 << 20;
  double d_x = 0, d_q = 0;
  auto deep = clad::gradient(doubling<20>);
  deep.execute(3, q, &d_x, &d_q);
  expect("2^20 calls", near(d_x, std::pow(q, calls)) &&
                           near(d_q, 3 * calls * std::pow(q, calls - 1)));
  expect("their code",
         size_of(deep) < 3 * size_of(clad::gradient(doubling<14>)));

  auto many = clad::gradient(many_exits, "q");
  for (int steps : {1, 17, 18, 700}) {
    d_q = 0;
    many.execute(3, q, steps, &d_q);
    expect("an exit", near(d_q, 3 * steps * std::pow(q, steps - 1)));
  }
  d_q = 0;
  many.execute(3, q, 0, &d_q);
  expect("no exit", near(d_q, 3 * 1024 * std::pow(q, 1023) + 3));
  expect("their code",
         size_of(many) < 24 * size_of(clad::gradient(few_exits, "q")));
  return failures;
}
