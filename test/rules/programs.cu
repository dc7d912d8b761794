// Rules of host functions that give the GPU work.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 8;
constexpr size_t Bytes = N * sizeof(double);

// It stands for a closed library: the label hides its body. It is its own
// transpose.
void mirror(double *data, cudaStream_t stream) asm("mirror");
__global__ void mirrorKernel(double *data) {
  double other = data[N - 1 - threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = 0.9 * other;
}
void mirrorBody(double *data, cudaStream_t stream) asm("mirror");
void mirrorBody(double *data, cudaStream_t stream) {
  mirrorKernel<<<1, N, 0, stream>>>(data);
}

// Solves (3 + k^2) u - neighbours = f.
__global__ void relax(double *u, const double *k, const double *f) {
  int i = threadIdx.x;
  for (int sweep = 0; sweep < 100; ++sweep) {
    double sum = f[i] + (i ? u[i - 1] : 0) + (i < N - 1 ? u[i + 1] : 0);
    __syncthreads();
    u[i] = sum / (3 + k[i] * k[i]);
    __syncthreads();
  }
}
void solve(const double *k, const double *f, double *u, cudaStream_t stream) {
  cudaMemsetAsync(u, 0, Bytes, stream);
  relax<<<1, N, 0, stream>>>(u, k, f);
}
__global__ void sensitivities(double *d_k, double *d_f, double *d_u,
                              const double *lambda, const double *k,
                              const double *u) {
  int i = threadIdx.x;
  d_k[i] -= 2 * k[i] * u[i] * lambda[i];
  d_f[i] += lambda[i];
  d_u[i] = 0;
}
__global__ void load(double *rhs, const double *k, const double *u,
                     const double *d_k, const double *d_f) {
  int i = threadIdx.x;
  rhs[i] = d_f[i] - 2 * k[i] * u[i] * d_k[i];
}

int pullbacks = 0;

namespace clad::custom_derivatives {
void mirror_pullback(double *, cudaStream_t stream, double *d_data,
                     cudaStream_t) {
  mirror(d_data, stream);
}
void mirror_pushforward(double *data, cudaStream_t stream, double *d_data,
                        cudaStream_t) {
  mirror(data, stream);
  mirror(d_data, stream);
}
void solve_pullback(const double *k, const double *, double *u,
                    cudaStream_t stream, double *d_k, double *d_f, double *d_u,
                    cudaStream_t) {
  double *lambda = nullptr;
  cudaMallocAsync(&lambda, Bytes, stream);
  solve(k, d_u, lambda, stream);
  sensitivities<<<1, N, 0, stream>>>(d_k, d_f, d_u, lambda, k, u);
  cudaFreeAsync(lambda, stream);
  ++pullbacks;
}
void solve_pushforward(const double *k, const double *f, double *u,
                       cudaStream_t stream, const double *d_k,
                       const double *d_f, double *d_u, cudaStream_t) {
  double *rhs = nullptr;
  cudaMallocAsync(&rhs, Bytes, stream);
  solve(k, f, u, stream);
  load<<<1, N, 0, stream>>>(rhs, k, u, d_k, d_f);
  solve(k, rhs, d_u, stream);
  cudaFreeAsync(rhs, stream);
}
} // namespace clad::custom_derivatives

__global__ void react(double *f, double *k, const double *u) {
  int i = threadIdx.x;
  f[i] = sin(u[i]) + f[i] / 2;
  k[i] += u[i] / 4;
}

// k is listed, f is the caller's workspace, and u is a temporary.
double evolve(double *k, double *f, int steps) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  double *u = nullptr, last = 0;
  cudaMalloc(&u, Bytes);
  for (int step = 0; step < steps; ++step) {
    solve(k, f, u, stream);
    mirror(u, stream);
    react<<<1, N, 0, stream>>>(f, k, u);
  }
  cudaMemcpyAsync(&last, u, sizeof last, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  cudaFree(u);
  cudaStreamDestroy(stream);
  return last;
}

int main() {
  constexpr int Steps = 12;
  auto grad = clad::gradient(evolve, "k");
  Cells<> k(N, 0.5), f(N, 1), d_k(N, 0), again(N, 0.5), source(N, 1);
  grad.execute(k.get(), f.get(), Steps, d_k.get());
  require(pullbacks == Steps, "each pullback runs once");
  double slope = clad::differentiate(evolve, "k[2]")
                     .execute(again.get(), source.get(), Steps);
  require(std::abs(slope / d_k.read()[2] - 1) < 1e-9, "forward mode disagrees");

  Case t("evolve");
  auto rates = t.device<double>("k", N);
  double *work = t.passive(t.random<double>(N, 0, 1));
  for (size_t budget : {size_t{0}, 38 * Bytes}) {
    clad::set_memory_budget(budget);
    t.check([&] { return evolve(rates.val, work, Steps); },
            [&] { grad.execute(rates.val, work, Steps, rates.adj); });
  }
}
