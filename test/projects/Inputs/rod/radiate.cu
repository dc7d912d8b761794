#include "device.cuh"
#include "rod.h"

#include <settings.h>

#ifdef FROM_MAIN
#error "a macro of another file"
#endif

typedef float real;
__constant__ double table[2];
static double calls = 0.125;

struct Step {
  int unused;
  double rate;
};
namespace {
struct Helper {
  __device__ double operator()(double x) const { return x - table[1]; }
};
} // namespace

__device__ double flux(double near, double far) { return near * far; }
template <class T> __device__ T twice(T x) { return x * x; }

static __global__ void step(double *now, Step s) {
  double &u = now[threadIdx.x];
  u -= table[0] * Helper()(flux(twice(s.rate), raised(u))) * WEIGHT;
}

// Another file has a function of this name for all to use.
static double misfit(const Material &m, int) { return m.emissivity * calls; }

void setUpRadiation() {
  const double values[] = {0.02, 0.3, 0.5};
  cudaMemcpyToSymbol(table, values, sizeof table);
  cudaMemcpyToSymbol(bias, values + 2, sizeof bias);
}

void Rod::radiate(double emissivity) {
  step<<<1, Cells>>>(now_, {0, 8 * misfit({0, emissivity}, 0)});
  ++launches();
}

Row<double> Rod::read() const {
  Row<double> row;
  cudaMemcpy(row.values, now_, sizeof row, cudaMemcpyDeviceToHost);
  return row;
}
