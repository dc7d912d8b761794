// Edge loop that scatters fluxes to nodes with atomicAdd and sums a total into
// one cell.
#include "gradcheck.h"

__global__ void edge_flux(const int *from, const int *to,
                          const double *conductance, const double *p,
                          double *residual, double *power, int edges) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges)
    return;
  int a = from[e], b = to[e];
  double drop = p[a] - p[b];
  double flux = conductance[e] * drop / sqrt(1.0 + drop * drop);
  atomicAdd(&residual[a], -flux);
  atomicAdd(residual + b, flux);
  atomicAdd(power, flux * drop);
}

int main() {
  const int nodes = 61, edges = 450;
  dim3 block(128), grid((edges + block.x - 1) / block.x);

  gradcheck::Case t("scatter_atomic");
  int *from = t.passive(t.random<int>(edges, 0, nodes));
  int *to = t.passive(t.random<int>(edges, 0, nodes));
  auto conductance = t.device<double>("conductance", edges, 0.5, 1.5);
  auto p = t.device<double>("p", nodes);
  auto residual = t.device<double>("residual", nodes);
  auto power = t.device<double>("power", 1);

  auto grad = GRADCHECK_GRADIENT(edge_flux, "conductance, p, residual, power");
  return t.check(
      [&] {
        edge_flux<<<grid, block>>>(from, to, conductance.val, p.val,
                                   residual.val, power.val, edges);
      },
      [&] {
        grad.execute_kernel(grid, block, from, to, conductance.val, p.val,
                            residual.val, power.val, edges, conductance.adj,
                            p.adj, residual.adj, power.adj);
      });
}
