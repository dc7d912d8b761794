// Structure of arrays passed by value; its adjoint is a device copy of the
// struct that points to the adjoints.
#include "gradcheck.h"

struct Fluid {
  double *density;
  double *momentum;
  double *energy;
  int cells;
};

__device__ double pressure(const Fluid &f, int i, double gamma) {
  return (gamma - 1) *
         (f.energy[i] - 0.5 * f.momentum[i] * f.momentum[i] / f.density[i]);
}

__global__ void cool(Fluid fluid, double gamma, double *sound_speed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= fluid.cells)
    return;
  fluid.energy[i] -= 0.1 * fluid.density[i] * sqrt(pressure(fluid, i, gamma));
  sound_speed[i] = sqrt(gamma * pressure(fluid, i, gamma) / fluid.density[i]);
}

int main() {
  const int n = 389;
  dim3 block(128), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("struct_of_pointers");
  auto density = t.device<double>("density", n, 1, 2);
  auto momentum = t.device<double>("momentum", n);
  auto energy = t.device<double>("energy", n, 2, 3);
  auto gamma = t.byValue<double>("gamma", 1.3, 1.6);
  auto sound_speed = t.device<double>("sound_speed", n);
  Fluid fluid{density.val, momentum.val, energy.val, n};
  Fluid *d_fluid =
      t.passive(std::vector<Fluid>{{density.adj, momentum.adj, energy.adj, 0}});

  auto grad = GRADCHECK_GRADIENT(cool, "fluid, gamma, sound_speed");
  return t.check(
      [&] { cool<<<grid, block>>>(fluid, *gamma.val, sound_speed.val); },
      [&] {
        grad.execute_kernel(grid, block, fluid, *gamma.val, sound_speed.val,
                            d_fluid, gamma.adj, sound_speed.adj);
      });
}
