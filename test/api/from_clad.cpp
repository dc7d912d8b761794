// Spellings that programs for Clad use, though its manual does not show them.
//
// RUN: %cladcxx -Wall -Werror %s -o %t
// RUN: %t | FileCheck %s
#include "clad/Differentiator/Differentiator.h"

double cube(double x) { return x * x * x; }
double atTwo(const clad::CladFunction<double (*)(double)> &slope) {
  return slope.execute(2);
}

double pick(double x, int how) {
  double y = 0;
  switch (how) {
  case 0: {
    y += x;
    [[fallthrough]];
  case 1:
    y += x * x;
  }
  }
  return y;
}

struct Point {
  double u = 0, v = 0;
  ~Point() {} // NOLINT(modernize-use-equals-default)
};
Point parabola(double s) { return {s, s * s}; }

struct Shape {
  float area(float r) { return r * r; }
  double area(double r) { return 3 * r * r; }
  double energy(double x) && { return 2 * x * x; }
};
struct Disc : Shape {};

void polar(double s, double &u, double &v) { u = 2 * s, v = s * s; }

int main() {
  auto chosen = &cube;
  double slope = 0, picked = 0;
  clad::gradient(chosen).execute(2, &slope);
  clad::gradient(pick, "x").execute(3, 1, &picked);
  // CHECK: 12 12 6 6
  std::cout << slope << ' ' << atTwo(clad::differentiate(cube)) << ' ' << picked
            << ' ' << clad::differentiate(parabola).execute(3).v << '\n';

  Disc disc;
  // CHECK-NEXT: 4 12
  std::cout << clad::differentiate(
                   static_cast<float (Disc::*)(float)>(&Disc::area), 0)
                   .execute(disc, 2)
            << ' '
            << clad::differentiate(&Shape::energy, "x").execute(Shape(), 3)
            << '\n';

  clad::array<double> d_u, d_v;
  double u = 1, v = 0;
  clad::restore_tracker undo;
  undo.store(u);
  clad::jacobian(polar).execute(3, u, v, &d_u, &d_v);
  undo.store(u);
  undo.restore();
  // CHECK-NEXT: 2 6 1 9
  std::cout << d_u[0] << ' ' << d_v[0] << ' ' << u << ' ' << v << '\n';
}
