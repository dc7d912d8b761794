// Integer RNG state advanced through a reference inside the loop: pathwise
// Greeks of an Asian option.
#include "gradcheck.h"

__device__ double next_uniform(unsigned &state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return (state + 0.5) / 4294967296.0;
}

__global__ void asian_call(double spot, const double *vol, double rate,
                           double *payoff, int paths, int steps) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= paths)
    return;

  unsigned state = 2654435761u * (p + 1);
  double dt = 1.0 / steps, price = spot, average = 0;
  for (int k = 0; k < steps; ++k) {
    double radius = sqrt(-2 * log(next_uniform(state)));
    double z = radius * cos(2 * M_PI * next_uniform(state));
    price *= exp((rate - 0.5 * vol[k] * vol[k]) * dt + vol[k] * sqrt(dt) * z);
    average += price / steps;
  }
  payoff[p] = average > 1.0 ? exp(-rate) * (average - 1.0) : 0.0;
}

int main() {
  const int paths = 230, steps = 24;
  dim3 block(64), grid((paths + block.x - 1) / block.x);

  gradcheck::Case t("rng_monte_carlo");
  auto spot = t.byValue<double>("spot", 0.95, 1.1);
  auto vol = t.device<double>("vol", steps, 0.2, 0.5);
  auto rate = t.byValue<double>("rate", 0.02, 0.05);
  auto payoff = t.device<double>("payoff", paths);

  auto grad = GRADCHECK_GRADIENT(asian_call, "spot, vol, rate, payoff");
  return t.check(
      [&] {
        asian_call<<<grid, block>>>(*spot.val, vol.val, *rate.val, payoff.val,
                                    paths, steps);
      },
      [&] {
        grad.execute_kernel(grid, block, *spot.val, vol.val, *rate.val,
                            payoff.val, paths, steps, spot.adj, vol.adj,
                            rate.adj, payoff.adj);
      });
}
