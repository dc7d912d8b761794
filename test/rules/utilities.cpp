// The utility types, by themselves and under differentiation.
// RUN: %cladcxx -Wall -Wextra -Werror %s -o %t
// RUN: %t
#include "clad/Differentiator/Array.h"
#include "clad/Differentiator/ArrayRef.h"
#include "clad/Differentiator/BuiltinDerivatives.h"
#include "clad/Differentiator/BuiltinDerivativesCUDA.cuh"
#include "clad/Differentiator/Matrix.h"
#include "clad/Differentiator/NumericalDiff.h"
#include "clad/Differentiator/STLBuiltins.h"
#include "clad/Differentiator/Tape.h"
#include "frontend/Inputs/check.h"

#include <map>
#include <string>

static double product(const double *v) { return v[0] * v[1]; }

static void views() {
  double cells[] = {1, 2, 3, 4}, adjoints[2] = {};
  clad::array_ref<double> all(cells, 4), head = all.slice(0, 2);
  head += all.slice(2, 2);
  head *= head[0];
  EXPECT_EQUAL(cells[1], 24);
  all.slice(2, 2) = head;
  EXPECT_EQUAL(cells[2], 16);
  EXPECT_EQUAL(all[3L] + *all, 40);
  clad::gradient(product).execute(head, clad::array_ref<double>(adjoints, 2));
  EXPECT_EQUAL(adjoints[0], 24);
}

static void owners() {
  clad::array<double> a = {1, 2, 3}, zeros(3), b = a;
  b[0] = 5;
  zeros = 2 * a - b / 2.0 + -a * a;
  EXPECT_EQUAL(zeros[0], -1.5);
  clad::matrix<double> m(2, 3), ones(2, 2, 1.0);
  m[1] = a;
  m[0][2] = ones(1, 1);
  const clad::matrix<double> copy = m;
  EXPECT_EQUAL(copy[1][2] + copy(0, 2) + copy[0][0], 4);
  EXPECT_EQUAL(copy.rows() * 10 + copy.cols(), 23);
}

static void tapes() {
  clad::tape<std::string> words;
  for (int i = 0; i < 100; ++i)
    clad::push(words, i ? clad::back(words) + "x" : "");
  EXPECT_EQUAL(clad::pop(words).size(), 99);
  EXPECT_EQUAL(words.size(), 99);
}

struct Owner {
  std::vector<double> values;
};
namespace clad {
void zero_init(Owner &owner) { zero_init(owner.values); }
} // namespace clad

static void zeros() {
  std::map<int, std::vector<Owner>> nested = {{7, {{{1, 2}}}}};
  auto zero = clad::zero_like(nested);
  EXPECT_EQUAL(zero.at(7)[0].values.at(1), 0);
  EXPECT_EQUAL(nested.at(7)[0].values[1], 2);
  struct {
    double x = 1, y = 2;
  } points[2][2];
  clad::zero_init(points[0], 1);
  EXPECT_EQUAL(points[0][0].y + points[0][1].x, 1);
  clad::zero_init(points);
  EXPECT_EQUAL(points[1][1].y, 0);
}

double inArrays(double x, double y) {
  clad::array<double> a = {x, y, x * y};
  clad::matrix<double> m(2, 3, y);
  m[1] = a * a + x;
  m[1] /= m[0];
  return m[1][2] * m(1, 0);
}

double onTape(double x, double y) {
  clad::tape<double, 2> stack;
  for (int i = 0; i < 5; ++i)
    clad::push(stack, x = sin(x) * y);
  while (!stack.empty())
    y = y * 0.5 + x * clad::pop(stack);
  return y;
}

int main() {
  views();
  owners();
  tapes();
  zeros();
  CHECK_GRADIENT(inArrays);
  CHECK_GRADIENT(onTape);
  return failures;
}
