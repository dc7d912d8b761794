// Fits a material law to the stresses that were measured along a bar. The law
// and its derivative are written in Rust, and are inlined into the kernels.
#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <cstdio>

struct Material {
  double saturation, rate, hardening;
};

extern "C" __host__ __device__ double voce_stress(double strain,
                                                  const Material &m);

namespace clad::custom_derivatives {
extern "C" __host__ __device__ void
voce_stress_pullback(double strain, const Material &m, double d_stress,
                     double *d_strain, Material *d_m);
} // namespace clad::custom_derivatives

constexpr int kElements = 64;

// Element i lies between the nodes i and i + 1, whose displacements are in u.
__global__ void misfit(double *loss, const double *u, Material m,
                       const double *measured) {
  unsigned i = threadIdx.x;
  double error = voce_stress(u[i + 1] - u[i], m) - measured[i];
  atomicAdd(loss, error * error / kElements);
}

struct Problem {
  double u[kElements + 1], d_u[kElements + 1], measured[kElements];
  double loss, d_loss;
  Material m, d_m;
};

static double loss_of(Problem &p) {
  p.loss = 0;
  misfit<<<1, kElements>>>(&p.loss, p.u, p.m, p.measured);
  return cudaDeviceSynchronize() == cudaSuccess ? p.loss : NAN;
}

static bool find_gradient(Problem &p) {
  p.loss = 0;
  p.d_loss = 1;
  p.d_m = {};
  auto gradient = clad::gradient(misfit, "loss, u, m");
  return gradient.execute_kernel(1, kElements, &p.loss, p.u, p.m, p.measured,
                                 &p.d_loss, p.d_u, &p.d_m) == cudaSuccess &&
         cudaDeviceSynchronize() == cudaSuccess;
}

static bool agrees(Problem &p, double &input, double adjoint) {
  constexpr double step = 1e-6;
  double old = input;
  input = old + step;
  double above = loss_of(p);
  input = old - step;
  double slope = (above - loss_of(p)) / (2 * step);
  input = old;
  std::printf("adjoint % .8f, finite difference % .8f\n", adjoint, slope);
  return std::fabs(slope - adjoint) < 1e-7;
}

int main() {
  Problem *memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(Problem)) != cudaSuccess)
    return std::puts("CUDA is not available"), 1;
  Problem &p = *memory = {};
  const Material truth = {1.2, 2.0, 0.3};
  for (int i = 0; i < kElements; ++i) {
    double strain = 3.0 * (i + 1) / kElements;
    p.u[i + 1] = p.u[i] + strain;
    p.measured[i] = voce_stress(strain, truth);
  }

  p.m = {1, 1, 0};
  if (!find_gradient(p) || !agrees(p, p.u[3], p.d_u[3]) ||
      !agrees(p, p.m.saturation, p.d_m.saturation) ||
      !agrees(p, p.m.rate, p.d_m.rate) ||
      !agrees(p, p.m.hardening, p.d_m.hardening))
    return std::puts("gradient check failed"), 1;
  std::puts("gradient check passed");

  Material velocity = {};
  for (int step = 0; step < 600 && find_gradient(p); ++step)
    for (auto part :
         {&Material::saturation, &Material::rate, &Material::hardening}) {
      velocity.*part = 0.95 * velocity.*part - 0.3 * p.d_m.*part;
      p.m.*part += velocity.*part;
    }
  std::printf("saturation %.2f, rate %.2f, hardening %.2f\n", p.m.saturation,
              p.m.rate, p.m.hardening);
  return !(loss_of(p) < 1e-8);
}
