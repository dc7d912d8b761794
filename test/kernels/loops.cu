// Each trip of a loop is reversed with the values and the indices that it saw,
// and each thread retraces its own path.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int THREADS = 37, ROW = 6;

// The reverse sweep of the second loop needs the final sum, not a partial one.
__global__ void normalise(const double *x, double *y, int n) {
  int row = threadIdx.x * n;
  double sum = 0;
  for (int j = 0; j < n; ++j)
    sum += exp(x[row + j]);
  double scale = 1 / sum;
  for (int j = 0; j < n; ++j)
    y[row + j] = x[row + j] * scale;
}

// Some threads make no trip at all.
__global__ void across_a_loop(const double *x, double *y, int n) {
  int i = threadIdx.x;
  double before = sin(x[i]), state = x[i], previous = 0.5;
  for (int j = 0; j < i % n; ++j) {
    double next = cos(state) * previous + before;
    previous = state;
    state = next;
  }
  y[i] = before * state + previous;
}

__global__ void nested(const double *x, double *y, const int *limit) {
  int i = threadIdx.x;
  double v = x[i];
  for (int a = 0; a < limit[i]; ++a) {
    for (int b = a; b >= 0; b -= 2) {
      int c = limit[(i + a + b) % THREADS];
      while (c-- > 1)
        v = 0.7 * v + 0.3 * sin(v * x[(i + c) % THREADS]);
      v += 0.1 * b * x[a];
    }
    v = tanh(v);
  }
  y[i] = v;
}

__device__ double first_above(const double *row, int n, double limit) {
  double product = 1;
  for (int j = 0; j < n; ++j) {
    for (int k = 0; k < j; ++k) {
      if (row[j] * row[k] > limit)
        return product * row[k];
      if (row[k] < -0.5)
        break;
      product *= 1 + 0.2 * row[k];
    }
    if (row[j] < 0)
      continue;
    product += row[j] * row[j];
  }
  return -product;
}

__global__ void jumps(const double *x, double *y, int n) {
  const double *row = x + threadIdx.x * n;
  double best = -INFINITY;
  for (int j = 0; j < n; ++j)
    if (row[j] * row[j] > best)
      best = row[j] * row[j];
  y[threadIdx.x] = best;
  if (row[0] > 0.5)
    return;
  y[threadIdx.x] *= first_above(row, n, 0.3);
}

// An index variable, a local index array and a global one all change.
__global__ void moving_indices(const double *x, double *y, int *cursor, int n) {
  int i = threadIdx.x, at = i, order[3] = {0, 1, 2};
  double v = 1;
  for (int j = 0; j < n; ++j) {
    v = sin(v) * x[at] + x[order[0]] * x[cursor[i]];
    at = (5 * at + 3) % THREADS;
    int first = order[0];
    order[0] = order[1 + j % 2];
    order[1 + j % 2] = (first + at) % THREADS;
    cursor[i] = (cursor[i] + at) % THREADS;
  }
  y[i] = v;
}

__device__ double fold(double &state, int depth) {
  if (depth == 0)
    return state;
  state = sin(state) + 0.5;
  double left = fold(state, depth - 1);
  return left * state + fold(state, depth / 2);
}

__global__ void assignments(double *x, double *y) {
  int i = threadIdx.x;
  double a = x[i], b = y[i], c = a * b;
  a = b = a;
  (c += a) *= b;
  double *p = i % 2 ? &a : x + i;
  double &r = *p;
  p = &b;
  r *= c;
  *p = r * r;
  (i % 3 ? a : b) += c++;
  y[i] = a * b + c + fold(r, i % 4);
}

int main() {
  const Launch one = {1, THREADS};
  {
    Case t("normalise");
    auto x = t.device<double>("x", THREADS * ROW);
    auto y = t.device<double>("y", THREADS * ROW);
    CHECK_KERNEL(t, normalise, "x, y", one, x, y, ROW);
  }
  {
    Case t("across_a_loop");
    auto x = t.device<double>("x", THREADS), y = t.device<double>("y", THREADS);
    CHECK_KERNEL(t, across_a_loop, "x, y", one, x, y, ROW);
  }
  {
    Case t("nested");
    auto x = t.device<double>("x", THREADS), y = t.device<double>("y", THREADS);
    int *limit = t.passive(t.random<int>(THREADS, 0, 7));
    CHECK_KERNEL(t, nested, "x, y", one, x, y, limit);
  }
  {
    Case t("jumps");
    auto x = t.device<double>("x", THREADS * ROW);
    auto y = t.device<double>("y", THREADS);
    CHECK_KERNEL(t, jumps, "x, y", one, x, y, ROW);
  }
  {
    Case t("moving_indices");
    auto x = t.device<double>("x", THREADS), y = t.device<double>("y", THREADS);
    int *cursor = t.passive(t.permutation(THREADS));
    CHECK_KERNEL(t, moving_indices, "x, y", one, x, y, cursor, ROW);
  }
  {
    Case t("assignments");
    auto x = t.device<double>("x", THREADS), y = t.device<double>("y", THREADS);
    CHECK_KERNEL(t, assignments, "x, y", one, x, y);
  }
}
