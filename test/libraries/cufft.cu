// Transforms of each kind, with plans from inside the call and from before it.
//
// REQUIRES: cufft
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t -lcufft
// RUN: %if gpu %{ %run %t %}
#include <cufft.h>

#include "programcheck.h"

using Z = cufftDoubleComplex;

// A real transform back may overwrite its input, and ignores parts of it.
__global__ void filter(Z *spectrum, const double *gain, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    spectrum[i] = {spectrum[i].x * gain[0], spectrum[i].y * gain[0]};
}

void complexLine(double *x, double *y) {
  cufftHandle plan;
  cufftPlan1d(&plan, 6, CUFFT_Z2Z, 3);
  cufftExecZ2Z(plan, (Z *)x, (Z *)y, CUFFT_FORWARD);
  cufftExecZ2Z(plan, (Z *)x, (Z *)x, CUFFT_INVERSE);
  cufftDestroy(plan);
}

template <int Last> void realVolume(double *x, double *y) {
  constexpr int modes = 2 * 3 * (Last / 2 + 1);
  cufftHandle there, back;
  Z *spectrum;
  cudaMalloc(&spectrum, modes * sizeof(Z));
  cufftPlan3d(&there, 2, 3, Last, CUFFT_D2Z);
  cufftPlan3d(&back, 2, 3, Last, CUFFT_Z2D);
  cufftExecD2Z(there, x, (Z *)y);
  cufftExecD2Z(there, x, spectrum);
  filter<<<1, 32>>>(spectrum, x + 40, modes);
  cufftExecZ2D(back, spectrum, x);
  cufftDestroy(there), cufftDestroy(back);
  cudaFree(spectrum);
}

static cufftHandle strided, inPlace;

void stridedFloats(float *x, float *y) {
  cufftExecC2C(strided, (cufftComplex *)x, (cufftComplex *)y, CUFFT_FORWARD);
}
void realInPlace(float *x, float *) {
  cufftExecR2C(inPlace, x, (cufftComplex *)x);
}

int main() {
  int length = 5, embedded = 5;
  cufftPlanMany(&strided, 1, &length, &embedded, 3, 1, &embedded, 1, 7,
                CUFFT_C2C, 2);
  cufftPlan2d(&inPlace, 3, 6, CUFFT_R2C);
  CHECK_PROGRAM(48, complexLine);
  CHECK_PROGRAM(48, realVolume<4>);
  CHECK_PROGRAM(48, realVolume<5>);
  CHECK_PROGRAM(48, stridedFloats);
  CHECK_PROGRAM(48, realInPlace);
}
