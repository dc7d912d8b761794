// RUN: %cladcxx %refused %s
// RUN: %cladcxx %s -o %t && %t
#include "advice.h"

#include <vector>

double dot(double x, const double *a) { return x * a[0] + a[1] * a[1]; }
double cube(double x) { return x * x * x; }

// expected-error@+1 {{use clad::jacobian_vector_product for results in memory}}
void fill(double x, double *y) { *y = x * x; }

void consume(double x, double *y, int *once) {
  *y = x * *once;
  delete once; // expected-error {{use clad::jacobian_vector_product}}
}

struct Body {
  double mass;
};
void weigh(Body b, double *y) { *y = 10 * b.mass; }

#ifdef REFUSED
// expected-error@+1 {{write the result through one}}
std::vector<double> listed(double x) { return {x * x}; }
#else
void listed(double x, std::vector<double> &y) { y = {x * x}; }
#endif

#ifdef REFUSED
const auto stored = clad::gradient(cube);
#endif
double slopeOf(double x) {
#ifndef REFUSED
  const auto stored = clad::gradient(cube);
#endif
  double slope = 0;
  stored.execute(x, &slope); // expected-error {{requested in this code}}
  return slope;
}

int main() {
  expect("nested", clad::differentiate(slopeOf).execute(2), 12);
#ifdef REFUSED
  // expected-error@+1 {{name an element or a field that is, as in 'a[0]'}}
  clad::differentiate(dot, "a");
  // expected-error@+1 {{or use clad::opts::vector_mode}}
  clad::differentiate(dot, "x, a[1]");
  clad::differentiate(fill, "x");
  clad::jacobian(consume, "x");
  // expected-error@+1 {{or use clad::jacobian_vector_product}}
  clad::jacobian(weigh);
  clad::gradient(listed);
#else
  const double a[] = {3, 4};
  double one = 1, y = 0, v_y = 0, byX = 0, byA[2] = {};
  expect("an element", clad::differentiate(dot, "a[0]").execute(2, a), 2);
  clad::differentiate<clad::opts::vector_mode>(dot, "x, a[1]")
      .execute(2, a, &byX, byA);
  expect("two numbers", byX * byA[1], 24);
  clad::jacobian_vector_product(fill).execute(3, &y, &one, &v_y);
  expect("a result in memory", v_y, 6);
  clad::jacobian_vector_product(consume, "x, y")
      .execute(3, &y, new int(5), &one, &v_y);
  expect("a function that runs once", v_y, 5);
  Body heavier{1};
  clad::jacobian_vector_product(weigh).execute(Body{2}, &y, &heavier, &v_y);
  expect("a struct", v_y, 10);
  check(clad::gradient(listed), 1.5, std::vector<double>(1));
#endif
}
