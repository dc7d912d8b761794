// With the plugin: kernels that use most of the device's runtime. Without: a
// program that compiles their export, and launches one.
#ifdef __CLAD__
#include "clad/Differentiator/Differentiator.h"

namespace ode {
__global__ void decay(double *u, double rate, int steps) {
  __shared__ double tile[64];
  double v = u[threadIdx.x];
  for (int k = 0; k < steps; ++k)
    v -= rate * v * sqrt(v);
  tile[threadIdx.x] = v;
  __syncthreads();
  u[threadIdx.x] = tile[63 - threadIdx.x];
}
} // namespace ode

__global__ void mixed(float *y, const float *x, const float *table,
                      const int *places) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = x[i - 1] * x[i + 1] + lgammaf(table[places[i]]);
  y[i] = v > 9 ? INFINITY : __shfl_xor_sync(~0u, v, 1);
}

__device__ double cube(double x) { return x * x * x; }
__device__ void on_device() { clad::hessian(cube); }

void requests() {
  clad::gradient(ode::decay, "u, rate");
  clad::gradient(mixed, "y, x, table");
  clad::gradient<clad::opts::deterministic>(mixed, "y, x, table");
}
#else
#include "clad/Differentiator/LoadedGradient.h"

#include <fstream>
#include <nvrtc.h>

static double decayed(double v, double rate) {
  for (int k = 0; k < 50; ++k)
    v -= rate * v * std::sqrt(v);
  return v;
}

int main(int, char **argv) {
  std::string source, text;
  std::getline(std::ifstream(argv[1]), source, '\0');
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "export", 0, nullptr, nullptr);
  const char *arch = "-arch=compute_80";
  nvrtcCompileProgram(program, 1, &arch);
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  text.resize(size);
  nvrtcGetProgramLog(program, text.data());
  if (size > 1)
    return std::puts(text.c_str()), 1;
  nvrtcGetPTXSize(program, &size);
  text.resize(size);
  nvrtcGetPTX(program, text.data());

  cudaLibrary_t library = nullptr;
  cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr,
                      nullptr, 0);
  double *u = nullptr;
  cudaMallocManaged(&u, 129 * sizeof(double));
  double *d_u = u + 64, *d_rate = u + 128;
  std::fill(u, d_rate, 1);
  *d_rate = 0;

  clad::loaded_gradient g;
  auto run = [&](auto... arguments) {
    return g.execute_kernel(1, 64, 0, nullptr, arguments...) == cudaSuccess;
  };
  if (run(u) || g.load(library, "absent") != cudaErrorSymbolNotFound ||
      g.load(library, "ode_decay_grad_0_1") != cudaSuccess ||
      run(u, 0.01F, 50, d_u, d_rate) || run(u, 0.01, 50, d_u) ||
      run(u, 0.01, 50, d_u, d_rate, d_rate) || !run(u, 0.01, 50, d_u, d_rate) ||
      cudaDeviceSynchronize() != cudaSuccess)
    return 2;
  constexpr double h = 1e-6;
  double by_u = (decayed(1 + h, 0.01) - decayed(1 - h, 0.01)) / (2 * h);
  double by_rate = (decayed(1, 0.01 + h) - decayed(1, 0.01 - h)) / (2 * h);
  return !(std::fabs(d_u[3] / by_u - 1) < 1e-7 &&
           std::fabs(*d_rate / (64 * by_rate) - 1) < 1e-7);
}
#endif
