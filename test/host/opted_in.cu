// A kernel that has opted in to more shared memory keeps it where a twin runs
// in its place: for exact sums, and in a replay without its printing.
#include "gradcheck.h"

constexpr int N = 32, SharedBytes = 64 * 1024;

__global__ void mix(double *next, const double *now) {
  extern __shared__ double tile[];
  tile[threadIdx.x] = now[threadIdx.x];
  __syncthreads();
  if (now[threadIdx.x] > 100)
    printf("unstable\n");
  next[threadIdx.x] = sin(tile[threadIdx.x] + tile[threadIdx.x ^ 1] / 2);
}
__global__ void addUp(double *total, const double *u) {
  atomicAdd(total, u[threadIdx.x] * u[threadIdx.x]);
}

void run(double *total, double *u, double *v) {
  for (int step = 0; step < 12; ++step) {
    mix<<<1, N, SharedBytes>>>(v, u);
    std::swap(u, v);
  }
  addUp<<<1, N, SharedBytes>>>(total, u);
}

int main() {
  gradcheck::Case t("opted_in");
  for (auto *kernel : {mix, addUp})
    t.cuda(cudaFuncSetAttribute(
        kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytes));
  auto total = t.device<double>("total", 1);
  auto u = t.device<double>("u", N, -0.1, 0.1), v = t.device<double>("v", N);
  clad::set_memory_budget(8 * N * sizeof(double));
  auto grad = clad::gradient<clad::opts::deterministic>(run);
  return t.check(
      [&] { run(total.val, u.val, v.val); },
      [&] { grad.execute(total.val, u.val, v.val, total.adj, u.adj, v.adj); });
}
