#define POWER 1
#include "device.cuh"
#include "rod.h"
#include "settings.h"

using namespace std;
typedef double real;
__constant__ double table[2];
static int calls = 0;

struct Step {
  real rate;
};
namespace {
struct Helper {
  __device__ real operator()(real x) const { return x * table[1]; }
};
} // namespace

__device__ real flux(real left, real right) { return left - right; }
template <class T> __device__ T twice(T x) { return x + x; }

static __global__ void step(real *next, const real *now, Step s) {
  unsigned i = threadIdx.x;
  next[i] =
      raised(now[i]) * table[0] +
      Helper()(s.rate * twice(flux(now[(i + 1) % Cells], now[i]))) / WEIGHT;
}

__global__ void fill(double *cell) {
  cell[threadIdx.x] = 1 + 0.1 * threadIdx.x;
}

void setUpConduction() {
  const double values[] = {0.9, 0.2, 0.01};
  cudaMemcpyToSymbol(table, values, sizeof table);
  cudaMemcpyToSymbol(bias, values + 2, sizeof bias);
}

Rod::Rod() {
  cudaMalloc(&now_, Cells * sizeof(real));
  cudaMalloc(&next_, Cells * sizeof(real));
  fill<<<1, Cells>>>(now_);
}
Rod::~Rod() {
  cudaFree(now_);
  cudaFree(next_);
}

void Rod::conduct(double conductivity) {
  step<<<1, Cells>>>(next_, now_, {conductivity});
  swap(now_, next_);
  ++calls;
  ++launches();
}
