#define FROM_MAIN
#include "clad/Differentiator/Differentiator.h"
#include "rod.h"

#include <cuda_runtime_api.h>

double misfit(const Material &material, int steps) {
  Rod rod;
  for (int step = 0; step < steps; ++step) {
    rod.conduct(material.conductivity);
    rod.radiate(material.emissivity);
  }
  return makeLoss()->of(rod.read());
}

int main() {
  setUpConduction();
  setUpRadiation();
  const Material material = {0.7, 0.6};
  Material gradient = {};
  auto [value, status] =
      clad::gradient(misfit, "material").evaluate(material, 3, &gradient);
  double *cell = nullptr, second = 0;
  cudaMalloc(reinterpret_cast<void **>(&cell), 2 * sizeof second);
  launchFromElsewhere(cell);
  cudaMemcpy(&second, cell + 1, sizeof second, cudaMemcpyDeviceToHost);
  cudaFree(cell);
  std::printf("value %.6f, status %d, %d launches, cell %g\n", value, status,
              launches(), second);
  for (double Material::*field :
       {&Material::conductivity, &Material::emissivity}) {
    Material up = material, down = material;
    up.*field += 1e-6;
    down.*field -= 1e-6;
    double slope = (misfit(up, 3) - misfit(down, 3)) / 2e-6;
    std::puts(std::abs(gradient.*field / slope - 1) < 1e-6 ? "agrees"
                                                           : "differs");
  }
}
