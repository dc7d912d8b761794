// __managed__ variables carry a thermostat's state between the host and the
// device: by name on both sides, by address, and through a symbol copy.
//
// The primal needs the plugin too, so check its soundness with clad.cfg.
//
// RUN: %sim --no-concurrent-managed-access %t.tuned
#include "gradcheck.h"

constexpr int kAtoms = 12;

struct Bath {
  double temperature, coupling;
  int updates;
};

__managed__ Bath bath;
__device__ __managed__ double velocity[kAtoms];
static __managed__ double kinetic, scale;

__global__ void measure(double *sum) {
  atomicAdd(sum, 0.5 * velocity[threadIdx.x] * velocity[threadIdx.x]);
}

__global__ void rescale(const double *force) {
  int i = threadIdx.x;
  velocity[i] = scale * velocity[i] + bath.coupling * force[i];
  atomicAdd(&bath.updates, 1);
}

double equilibrate(const double *initial, const double *force,
                   double temperature, int steps) {
  bath = {temperature, 0.3 * temperature, 0};
  cudaMemcpyToSymbol(velocity, initial, sizeof velocity);
  for (int step = 0; step < steps; ++step) {
    kinetic = 0;
    measure<<<1, kAtoms>>>(&kinetic);
    cudaDeviceSynchronize();
    scale = std::sqrt(1 + 0.4 * (bath.temperature * kAtoms / kinetic - 1));
    velocity[step] *= 0.5;
    rescale<<<1, kAtoms>>>(force);
    cudaDeviceSynchronize();
  }
  return kinetic + velocity[0] * velocity[kAtoms - 1] * bath.updates;
}

int main() {
  const int steps = 3;
  gradcheck::Case t("managed_variables");
  auto initial = t.host<double>("initial", kAtoms);
  auto force = t.device<double>("force", kAtoms);
  auto target = t.host<double>("temperature", 1, 0.4, 0.6);

  auto grad = GRADCHECK_GRADIENT(equilibrate, "initial, force, temperature");
  return t.check(
      [&] { return equilibrate(initial.val, force.val, *target.val, steps); },
      [&] {
        grad.execute(initial.val, force.val, *target.val, steps, initial.adj,
                     force.adj, target.adj);
      });
}
