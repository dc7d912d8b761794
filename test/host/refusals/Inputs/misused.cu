#include "kernelcheck.h"

__global__ void square(const double *in, double *out, int count) {
  for (int i = 0; i < count; ++i)
    out[i] = in[i] * in[i];
}
void once(double *in, double *out, int count) {
  square<<<1, 1>>>(in, out, count);
}

__global__ void first(const double *in, double *out) { *out = *in; }
void twoNames(double *x, double *written, double *read, double *y) {
  first<<<1, 1>>>(x, written);
  square<<<1, 1>>>(read, y, 1);
}

__global__ void count(double *x) {
  static __device__ double total;
  total += *x;
  *x *= total;
}
void hidden(double *x) { count<<<1, 1>>>(x); }

#ifdef __CUDA_ARCH__
#define SOURCE(a, b) a
#else
#define SOURCE(a, b) b
#endif
void twoFaced(double *a, double *b, double *out) {
  square<<<1, 1>>>(SOURCE(a, b), out, 1);
}

int main() {
  double *p[6], pageable[1] = {};
  for (double *&buffer : p) {
    gradcheck::require(cudaMalloc(&buffer, sizeof(double)));
    cudaMemset(buffer, 0, sizeof(double));
  }
  auto refused = [](auto outcome) {
    gradcheck::require(outcome.status == cudaErrorInvalidValue,
                       "a misuse passed");
  };
  auto gradient = clad::gradient(once, "in, out");
  refused(gradient.evaluate(p[0], p[1], 1, pageable, p[2]));
  refused(gradient.evaluate(pageable, p[1], 0, p[3], p[2]));
  refused(clad::gradient(twoNames, "x, y")
              .evaluate(p[0], p[1], p[1], p[2], p[3], p[4]));
  refused(clad::gradient(hidden).evaluate(p[0], p[1]));
  refused(clad::gradient(twoFaced, "b, out")
              .evaluate(p[0], p[1], p[2], p[3], p[4]));
}
