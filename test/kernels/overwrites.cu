// Memory that is overwritten, reached under two names, or left off the list.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 45;

__device__ void square(double *cell) { *cell *= *cell; }

__global__ void overwritten_input(double *x, double *y) {
  int i = threadIdx.x;
  x[i] = sin(x[i]);
  y[i] = x[i] * exp(x[i]);
  square(x + i);
  y[i] *= x[i];
  x[i] = 0;
}

// A store consumes the seed, so the dead one gets nothing. `+=` leaves it.
__global__ void store_and_add(const double *x, double *stored, double *added) {
  stored[0] = 100 * x[0];
  stored[0] = 2 * x[1];
  added[0] += 3 * x[2];
}

// The second read sees the first write, if the two pointers are equal.
__device__ void mix(double &to, const double &from) {
  to += sin(from);
  to *= from;
}

__global__ void two_names(double *a, const double *b) {
  int i = 2 * threadIdx.x;
  mix(a[i], b[i]);
  mix(a[i], a[i]);
  a[i] += a[i + 1] * b[i];
}

__constant__ double weights[3] = {0.25, 0.5, 0.125};

__device__ double dot3(const double *a, const double *b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

__global__ void unlisted(const double *x, double *y, const double *bias,
                         double *log) {
  const double local[3] = {1, -2, 1};
  int i = threadIdx.x;
  double v = dot3(x + i, weights) * dot3(local, x + i);
  if (bias)
    v *= dot3(bias + i, x + i);
  if (log)
    log[i] = v;
  y[i] = v;
}

__global__ void through_scratch(const double *x, double *scratch, double *y) {
  int i = threadIdx.x;
  scratch[i] *= sin(x[i]);
  __syncthreads();
  y[i] = scratch[N - 1 - i] * x[i];
}

int main() {
  const Launch one = {1, N};
  {
    Case t("overwritten_input");
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    CHECK_KERNEL(t, overwritten_input, "x, y", one, x, y);
  }
  {
    Case t("store_and_add");
    auto x = t.device<double>("x", 3), stored = t.device<double>("stored", 1);
    auto added = t.device<double>("added", 1);
    CHECK_KERNEL(t, store_and_add, "x, stored, added", {1, 1}, x, stored,
                 added);
  }
  // The same cells, cells in between, and cells far away.
  for (int offset : {0, 1, 2 * N}) {
    Case t("two_names");
    auto a = t.device<double>("a", 4 * N);
    Var<double> b = {a.val + offset, a.adj + offset};
    CHECK_KERNEL(t, two_names, "a, b", one, a, b);
  }
  for (bool given : {false, true}) {
    Case t("unlisted");
    auto x = t.device<double>("x", N + 2), y = t.device<double>("y", N);
    double *bias = given ? t.passive(t.random<double>(N + 2, 1, 2)) : nullptr;
    double *log = given ? t.passive(std::vector<double>(N)) : nullptr;
    CHECK_KERNEL(t, unlisted, "x, y", one, x, y, bias, log);
  }
  {
    Case t("through_scratch");
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    double *scratch = t.passive(t.random<double>(N, 1, 2));
    CHECK_KERNEL(t, through_scratch, "x, y", one, x, scratch, y);
  }
}
