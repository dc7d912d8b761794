// The adjoint of shared memory has the layout that the primal gives it.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int BLOCK = 48, N = 2 * BLOCK;

// The parts have different types, and their offsets are known only at run time.
__global__ void carved(const double *x, double *y) {
  extern __shared__ __align__(16) unsigned char pool[];
  int t = threadIdx.x, n = blockDim.x, i = blockIdx.x * n + t;
  double2 *pairs = reinterpret_cast<double2 *>(pool);
  int *partner = reinterpret_cast<int *>(pairs + n);
  double *weights = reinterpret_cast<double *>(partner + n);
  pairs[t] = make_double2(x[i], sin(x[i]));
  partner[t] = (7 * t + 1) % (n / 2);
  weights[t] = x[i] * x[i];
  __syncthreads();
  int other = partner[n - 1 - t];
  y[i] = pairs[other].x * pairs[t].y + weights[other];
}

// All dynamic arrays start at one address.
__device__ double second_name(int t) {
  extern __shared__ double same[];
  return same[t];
}

// The same bytes hold reals, then integers, then reals again.
__global__ void reused(const double *x, double *y) {
  extern __shared__ double reals[];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  int *integers = reinterpret_cast<int *>(reals);
  reals[t] = sin(x[i]);
  __syncthreads();
  double v = second_name((t + 1) % BLOCK) * reals[t];
  __syncthreads();
  integers[t] = t / 3;
  __syncthreads();
  int source = integers[BLOCK - 1 - t];
  __syncthreads();
  reals[t] = v * v;
  __syncthreads();
  y[i] = reals[source] * v;
}

struct Body {
  double position[2];
  int kind;
  double mass;
};

struct Workspace {
  Body bodies[4][BLOCK / 4];
  const double *origin;
  double total;
};

__device__ double moment(const Body &b, const Workspace &w) {
  return b.mass * (b.position[b.kind] - *w.origin);
}

__global__ void structs(const double *x, double *y) {
  __shared__ Workspace w;
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  w.bodies[t % 4][t / 4] = Body{{x[i], cos(x[i])}, t % 2, x[i] * x[i]};
  if (t == 0) {
    w.origin = x + blockIdx.x;
    w.total = 0;
  }
  __syncthreads();
  Body copy = w.bodies[t / (BLOCK / 4)][t % (BLOCK / 4)];
  atomicAdd(&w.total, moment(copy, w));
  __syncthreads();
  y[i] = w.total * moment(w.bodies[0][t % 3], w);
}

__device__ void finish_in_warp(volatile double *s, int t) {
  for (int d = 16; d > 0; d /= 2) {
    double v = s[t] * s[t + d];
    __syncwarp();
    s[t] = v;
    __syncwarp();
  }
}

__global__ void volatile_product(const double *x, double *y) {
  __shared__ volatile double s[BLOCK];
  int t = threadIdx.x;
  s[t] = 1 + 0.2 * x[blockIdx.x * BLOCK + t];
  __threadfence_block();
  __syncthreads();
  if (t < 32)
    finish_in_warp(s, t);
  if (t == 0)
    y[blockIdx.x] = s[0];
}

#define CHECK_MAP(kernel, bytes)                                               \
  {                                                                            \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {2, BLOCK, bytes}, x, y);                  \
  }

int main() {
  CHECK_MAP(carved, BLOCK * (3 * sizeof(double) + sizeof(int)));
  CHECK_MAP(reused, BLOCK * sizeof(double));
  CHECK_MAP(structs, 0);
  CHECK_MAP(volatile_product, 0);
}
