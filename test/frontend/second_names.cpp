// One buffer in two arguments gives the right derivative, or stops the program.
// RUN: %cladcxx %s -o %t
// RUN: %t
// RUN: not --crash %t unlisted 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t overwritten 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t two-adjoints 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t tangent 2>&1 | FileCheck %s -DA=a -DB=b
// RUN: not --crash %t steps 2>&1 | FileCheck %s -DA=out -DB=in
// RUN: not --crash %t vectors 2>&1 | FileCheck %s -DA=u -DB=v
// RUN: not --crash %t iteration 2>&1 | FileCheck %s -DA=out -DB=in
// RUN: not --crash %t offset 2>&1 | FileCheck %s -DA=out -DB=in
// RUN: not --crash %t global 2>&1 | FileCheck %s -DA=out -DB=table
// RUN: not --crash %t recursion 2>&1 | FileCheck %s -DA=out -DB=in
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

void gather(double *out, const double *in, const int *from, double w, int n) {
  for (int i = 0; i < n; ++i)
    out[2 * i] = w * in[from[i]];
}

double table[2];
double throughGlobal(double *out, double x) {
  *out = x * x;
  return table[1];
}

double chain(double *out, const double *in, double x, int n) {
  if (n == 0)
    return x;
  *out = x * *in;
  return chain(out + 1, in + 1, x, n - 1) + *out;
}

// The second phase overwrites what the first has left in the workspace.
double phases(double x, double *first, double *second) {
  *first = x * x;
  double square = *first;
  *second = 3;
  return square * *second;
}

static double gathered(int offset, std::vector<int> from) {
  double u[6] = {1, 2, 3, 4, 5, 6}, d_u[6] = {1, 1, 1, 1, 1, 1}, d_w = 0;
  clad::gradient(gather, "out, w")
      .execute(u + offset, u, from.data(), 2, 2, d_u + offset, &d_w);
  return d_w;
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
  if (how == "iteration")
    gathered(0, {1, 0});
  if (how == "offset")
    gathered(1, {0, 1});
  if (how == "global")
    clad::gradient(throughGlobal, "x").execute(table + 1, 2, first);
  if (how == "recursion") {
    double u[3] = {1, 1, 1};
    clad::gradient(chain, "x").execute(u + 1, u, 2, 2, first);
  }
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
  // In place, shifted towards the start, and interleaved.
  EXPECT_EQUAL(gathered(0, {0, 2}), 4);
  EXPECT_EQUAL(gathered(0, {2, 4}), 8);
  EXPECT_EQUAL(gathered(1, {2, 0}), 4);
  {
    double workspace = 0, d_x = 0;
    clad::gradient(phases, "x").execute(2, &workspace, &workspace, &d_x);
    EXPECT_EQUAL(d_x, 12);
  }
  {
    double x = 2;
    EXPECT_EQUAL(clad::gradient(onlyRead, "a").evaluate(&x, &x, &x).status, 1);
    EXPECT_EQUAL(x, 2);
  }
  return failures;
}
