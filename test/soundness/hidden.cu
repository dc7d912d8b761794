// A derivative that would pass where it cannot be followed is an error.
// RUN: %cladxx -fsyntax-only --cuda-host-only -ferror-limit=0 -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

#include <cusparse.h>
#include <fstream>
#include <sstream>

double spilled(double x) {
  double state = x * x, back = 0;
  FILE *spill = std::tmpfile();
  std::fwrite(&state, sizeof state, 1, spill);
  std::rewind(spill);
  // expected-error@+1 {{'fread': it may read back differentiated data that has gone into a file}}
  std::fread(&back, sizeof back, 1, spill);
  return back;
}

double restarted(double x, int step) {
  char name[32];
  std::snprintf(name, sizeof name, "state%d", step);
  std::ofstream(name) << x;
  double back = 0;
  std::ifstream in(name);
  in >> back; // expected-error {{it may read back differentiated data}}
  return back;
}

double printed(double x) {
  // expected-error@+1 {{'stod': it may read back differentiated data}}
  return std::stod(std::to_string(x));
}

double field[2], *grid;
double total();
void relax(int step);
CLAD_NONDIFFERENTIABLE double forcing(int step);

double readsVariable(double x) {
  field[0] = x;
  // expected-error@+1 {{'total': it is defined in another file, and may read differentiated data through 'field'; make that variable 'static'}}
  return total() + forcing(0) * field[0];
}

double writesThroughVariable(double x) {
  grid[0] = x;
  relax(0); // expected-error {{may write differentiated data through 'grid'}}
  return grid[0];
}

void setGain(double gain);
double response();

double keptElsewhere(double x) {
  setGain(x);
  // expected-error@+1 {{it may give back differentiated data that 'setGain' was given}}
  return response();
}

struct Plan;
void execute(Plan *plan);

double planned(double x, double *in, const double *out, Plan *plan) {
  in[0] = x;
  // expected-error@+1 {{a handle that it is given may lead to differentiated memory}}
  execute(plan);
  return out[0];
}

struct Operator {
  cusparseHandle_t handle;
  cusparseSpVecDescr_t in;
  cusparseDnVecDescr_t out;
  double *x, *y;
};
__global__ void scale(double *y, double factor) { y[threadIdx.x] = factor; }

double multiplied(double factor, const Operator &op) {
  double result = 0;
  scale<<<1, 8>>>(op.x, factor);
  // expected-error@+1 {{'cusparseScatter': a handle that it is given may lead to differentiated memory}}
  cusparseScatter(op.handle, op.in, op.out);
  cudaMemcpy(&result, op.y, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}

__global__ void accumulate(unsigned long long *sum, const double *x) {
  // expected-error@+1 {{cannot differentiate this sum in fixed point}}
  atomicAdd(sum, __double2ll_rn(x[threadIdx.x] * 0x1p32));
}

double fixedPoint(const double *x, unsigned long long *sum) {
  long long result = 0;
  accumulate<<<1, 32>>>(sum, x);
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  return double(result) / 0x1p32;
}

double fixedPointOnHost(const double *x, int n, double scale) {
  long long sum = 0;
  for (int i = 0; i < n; ++i)
    sum += std::llround(x[i] * scale); // expected-error {{sum in fixed point}}
  return double(sum) / scale;
}

struct Hit {
  int id;
  float distance;
};

__global__ void nearest(float *y, const float *distances) {
  __shared__ unsigned long long best;
  Hit hit = {int(threadIdx.x), distances[threadIdx.x]};
  unsigned long long key = 0;
  memcpy(&key, &hit, sizeof key);
  // expected-error@+1 {{a floating-point value that is rebuilt from the bits of another}}
  atomicMin(&best, key);
  __syncthreads();
  key = best;
  memcpy(&hit, &key, sizeof key);
  *y = hit.distance;
}

void request() {
  clad::gradient(spilled);
  clad::gradient(restarted, "x");
  clad::gradient(printed);
  clad::gradient(readsVariable);
  clad::gradient(writesThroughVariable);
  clad::gradient(keptElsewhere);
  clad::gradient(planned, "x");
  clad::gradient(multiplied, "factor");
  clad::gradient(fixedPoint, "x");
  clad::gradient(fixedPointOnHost, "x");
  clad::gradient(nearest);
}
