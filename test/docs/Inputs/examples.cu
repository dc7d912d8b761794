#include "clad/Differentiator/CheckGradient.h"

#include <thrust/device_vector.h>
#include <thrust/transform_reduce.h>

static int failures = 0;
#define EXPECT(condition)                                                      \
  if (cudaDeviceSynchronize() != cudaSuccess || !(condition))                  \
  ++failures, std::printf("line %d: %s\n", __LINE__, #condition)

template <class T = float> T *cell(double value) {
  T *place;
  cudaMallocManaged(&place, sizeof(T));
  *place = value;
  return place;
}

const dim3 grid = 1, block = 1;

namespace readme {
#include "README.top.head"
void run() {
  float *y = cell(0), *x = cell(3), *d_y = cell(1), *d_x = cell(0),
        *d_s = cell(0);
  int n = 1;
#include "README.top.tail"
  EXPECT(status == cudaSuccess && *y == 6 && *d_x == 2 && *d_s == 3);
}
} // namespace readme

template <class T> struct Box {
  T value;
};
#include "api.constants"

namespace api {
#include "api.top.head"
double f(double x, double y) { return x * y; }
#include "api.calling-a-derivative-by-its-name.head"
__device__ double lookup(double x, const double *table) { return x * *table; }
#include "api.inside-a-kernel"
double boxed(double x) { return x * Box<double>{x}.value; }

void run() {
  {
    float *y = cell(0), *x = cell(3), *dy = cell(1), *dx = cell(0),
          *ds = cell(0);
#include "api.top.tail"
    EXPECT(status == cudaSuccess && *dx == 2 && *ds == 3);
  }
  {
    float *y = cell(6), *x = cell(3), *dy = cell(1), *dx = cell(7),
          *ds = cell(7);
    std::size_t n = 1;
#include "api.backward"
    EXPECT(*dy == 1 && *dx == 2 && *ds == 3);
  }
  double x = 2, y = 3, dx = 0, dy = 0;
#include "api.calling-a-derivative-by-its-name.tail"
  EXPECT(dx == 3 && dy == 2);
  double *d_x = cell<double>(0);
  sensitivities<<<1, 1>>>(cell<double>(5), cell<double>(0), d_x);
  EXPECT(*d_x == 5);
  EXPECT(clad::differentiate(boxed).execute(3) == 3);
}
} // namespace api

#include "checking.top"

#include "custom-derivatives.top"
__device__ float dot(const float *w, const float *x, int) { return *w * *x; }
__global__ void callDot(float *y, const float *w, const float *x) {
  *y = dot(w, x, 1);
}

namespace forward {
struct Body {
  double2 pos;
};
#include "forward.by-one-number.head"
double f(double x, const double *a, Body b) {
  return x * a[1] * b.pos.x * b.pos.x;
}
#include "forward.by-one-number2.head"
__global__ void scale(float *y, const float *x, float s) { *y = s * *x; }
#include "forward.jacobians.head"
void g(double a, double b, double *_clad_out_y) {
  _clad_out_y[0] = a, _clad_out_y[1] = b, _clad_out_y[2] = a * b;
}
__global__ void energy(const float *x, float *total) { *total = *x * *x * *x; }

void functions() {
  double x = 2, a[] = {0, 3};
  Body b = {{5, 0}};
#include "forward.by-one-number.tail"
  EXPECT(slope == 50 && curvature == 12);
#include "forward.hessians"
  EXPECT(h[2] == 25 && h[6] == 25 && h[0] == 0);
}
void jacobian() {
  double a = 2, b = 3, y[3];
#include "forward.jacobians.tail"
  EXPECT(m[2][0] == 3 && m[2][1] == 2);
}
void kernels() {
  float *y = cell(0), *x = cell(3), *dy = cell(0), *dx = cell(1),
        *ds = cell(10);
#include "forward.by-one-number2.tail"
  EXPECT(*dy == 3);
#include "forward.along-a-direction"
  EXPECT(*dy == 32);
  float *total = cell(0), *dtotal = cell(1), *vx = cell(2), *vtotal = cell(0),
        *hx = cell(0), *htotal = cell(0);
#include "forward.hessians2"
  EXPECT(*hx == 36);
}
void rounding() {
  using api::f;
  double x = 2, y = 3, dx = 0, dy = 0;
#include "forward.rounding-errors"
  EXPECT(dx == 3 && error > 0 && error < 1e-13);
}
} // namespace forward

constexpr double f(double x) { return x * x * x; }
#include "forward.in-constant-expressions"

namespace libraries {
#include "libraries.thrust.head"
void run() {
  thrust::device_vector<double> x(2, 3);
  double k = 2;
#include "libraries.thrust.tail"
  EXPECT(d_k == 18 && d_x[1] == 12);
  EXPECT(clad::check_gradient(clad::gradient(energy), x, k).agreed == 3);
}
} // namespace libraries

int main() {
  readme::run();
  api::run();
  float *points;
  cudaMallocManaged(&points, 16 * sizeof(float));
  std::fill_n(points, 16, 1.5f);
  EXPECT(isRight(points, points + 8));
  EXPECT(clad::check_gradient(clad::gradient(callDot), 1, 1, cell(0), cell(2),
                              cell(3)));
  forward::functions();
  forward::jacobian();
  forward::kernels();
  forward::rounding();
  libraries::run();
  return failures;
}
