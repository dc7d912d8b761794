// One buffer in two arguments gives the right derivative, or stops the program.
// RUN: %cladcxx %s -o %t
// RUN: %t
// RUN: not --crash %t unlisted 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t overwritten 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t two-adjoints 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t tangent 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t steps 2>&1 | FileCheck %s -DA=out -DB=in
// RUN: not --crash %t vectors 2>&1 | FileCheck %s -DA=u -DB=v
// CHECK: one buffer is passed in both '[[A]]' and '[[B]]'
#include "Inputs/check.h"

#include <string>
#include <vector>

double writeThenRead(double *a, const double *b) {
  a[0] = a[0] * a[0];
  return 3 * b[0];
}

double onlyRead(const double *a, const double *b) { return a[0] * b[0]; }

double squares(double *out, const double *in, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) {
    out[i] = in[i] * in[i];
    sum += out[i];
  }
  return sum;
}

double steps(double *out, const double *in, int n) {
  for (int step = 0; step < n; ++step)
    for (int i = 0; i < n; ++i)
      out[i] = in[i] * in[i];
  return out[0];
}

double scratch(double x, double *a, double *b) {
  b[0] = x;
  a[0] = x * x;
  b[1] = 0;
  return a[0] * b[0];
}

double vectors(std::vector<double> &u, const std::vector<double> &v) {
  u[0] *= u[0];
  return v[0];
}

static void stop(const std::string &how) {
  double x[2] = {2, 3}, first[2] = {}, second[2] = {};
  std::vector<double> v = {2}, d_v = {0};
  if (how == "unlisted")
    clad::gradient(writeThenRead, "a").execute(x, x, first);
  if (how == "overwritten")
    clad::gradient(writeThenRead, "b").execute(x, x, first);
  if (how == "two-adjoints")
    clad::gradient(writeThenRead).execute(x, x, first, second);
  if (how == "tangent")
    clad::jacobian_vector_product(writeThenRead, "a").execute(x, x, first);
  if (how == "steps")
    clad::gradient(steps, "in").execute(x, x, 2, first);
  if (how == "vectors")
    clad::gradient(vectors, "u").execute(v, v, &d_v);
}

int main(int argc, char **argv) {
  if (argc > 1)
    stop(argv[1]);
  {
    double x = 2, d_x = 0;
    clad::gradient(writeThenRead).execute(&x, &x, &d_x, &d_x);
    EXPECT_EQUAL(d_x, 12);
  }
  {
    double x = 2, d_x = 0;
    clad::gradient(onlyRead, "a").execute(&x, &x, &d_x);
    EXPECT_EQUAL(d_x, 2);
  }
  {
    double x[2] = {2, 3}, d_x[2] = {};
    clad::gradient(squares, "in").execute(x, x, 2, d_x);
    EXPECT_EQUAL(d_x[0] * 10 + d_x[1], 46);
  }
  {
    double cells[2] = {}, d_x = 0;
    clad::gradient(scratch, "x").execute(2, cells, cells, &d_x);
    EXPECT_EQUAL(d_x, 32);
  }
  return failures;
}
