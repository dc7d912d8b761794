// Custom derivatives in a kernel, in a request inside one, and in a kernel that
// a host program launches. Their functions hide the derivative. The pullbacks
// add with `+=` to adjoints that threads share. One is behind a virtual call.
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
// RUN: %sim --seed 1 %t
#include "gradcheck.h"

CLAD_NONDIFFERENTIABLE __device__ double hidden(double v) { return v; }

__device__ double activation(double x) { return hidden(tanh(x)); }
__device__ double blend(double a, double b) { return hidden(a * sin(b)); }
__device__ double dot(const double *w, const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += hidden(w[i] * x[i]);
  return sum;
}
__device__ void scale(double &x, const double &by) { x = hidden(x * by); }
__device__ double warp_sum(double v) {
  for (int distance = 16; distance; distance /= 2)
    v += __shfl_xor_sync(~0u, hidden(v), distance);
  return hidden(v);
}
__device__ double from_next(double v) {
  __shared__ double tile[64];
  tile[threadIdx.x] = hidden(v);
  __syncthreads();
  v = tile[(threadIdx.x + 1) % 64];
  __syncthreads();
  return v;
}
// Neither of these has a body that the plugin can see.
__device__ void law(const double *in, double *out) asm("law_body");
extern "C" __device__ void law_body(const double *in, double *out) {
  out[0] = in[0] * in[1];
  out[1] = sin(in[0]);
}
extern "C" __device__ void law_adjoint(const double *in, double *, double *d_in,
                                       double *d_out) {
  d_in[0] += d_out[0] * in[1] + d_out[1] * cos(in[0]);
  d_in[1] += d_out[0] * in[0];
  d_out[0] = d_out[1] = 0;
}
struct Material {
  double stiffness;
  __device__ double stress(double e) const { return hidden(stiffness * e * e); }
};

namespace clad::custom_derivatives {
__device__ ValueAndPushforward<double, double>
activation_pushforward(double x, double d_x) {
  double y = activation(x);
  return {y, (1 - y * y) * d_x};
}
__device__ void blend_pullback(double a, double b, double d, double *d_a,
                               double *d_b) {
  atomicAdd(d_a, d * sin(b));
  *d_b += d * a * cos(b);
}
__device__ void dot_pullback(const double *w, const double *x, int n, double d,
                             double *d_w, double *d_x, int *) {
  for (int i = 0; i < n; ++i) {
    d_w[i] += d * x[i];
    atomicAdd(&d_x[i], d * w[i]);
  }
}
__device__ void scale_pullback(double &x, const double &by, double *d_x,
                               double *d_by) {
  *d_by = *d_by + *d_x * x;
  *d_x *= by;
}
__device__ void warp_sum_pullback(double, double d, double *d_v) {
  *d_v += warp_sum(d);
}
__device__ void from_next_pullback(double, double d, double *d_v) {
  __shared__ double tile[64];
  tile[(threadIdx.x + 1) % 64] = d;
  __syncthreads();
  *d_v += tile[threadIdx.x];
}
__device__ void law_pullback(const double *, double *, double *,
                             double *) asm("law_adjoint");
namespace class_functions {
__device__ void stress_pullback(const Material *self, double e, double d,
                                Material *d_self, double *d_e) {
  d_self->stiffness += d * e * e;
  *d_e += 2 * d * self->stiffness * e;
}
} // namespace class_functions
} // namespace clad::custom_derivatives

struct Shape {
  __device__ virtual double apply(double v) const = 0;
};
struct Bent : Shape {
  __device__ explicit Bent(double by) : by(by) {}
  __device__ double apply(double v) const override { return blend(by, v); }
  double by;
};
struct Straight : Shape {
  __device__ double apply(double v) const override { return 2 * v; }
};

constexpr int width = 3, threads = 128;

__global__ void layer(const double *w, double *x, const Material *material,
                      int n) {
  double *own = x + n * (blockIdx.x * blockDim.x + threadIdx.x);
  for (int i = 0; i < n; ++i) {
    own[i] = activation(dot(w, own, n));
    scale(own[i], w[i]);
    double in[] = {own[i], w[i]}, out[2];
    law(in, out);
    own[i] = out[0] + out[1];
  }
  double v = blend(own[0], material->stress(own[1]));
  Bent bent(w[0]);
  Straight straight;
  v = (threadIdx.x % 2 ? static_cast<Shape *>(&bent) : &straight)->apply(v);
  own[2] += from_next(v) * warp_sum(v) / 32;
}

void program(const double *w, double *x, const Material *material) {
  for (int step = 0; step < 2; ++step)
    layer<<<2, threads / 2>>>(w, x, material, width);
  cudaDeviceSynchronize();
}

__device__ void point(const double *w, const double *x, double *y) {
  *y = activation(dot(w, x, width));
}
__global__ void points(const double *w, const double *x, double *y) {
  point(w, x + threadIdx.x, y + threadIdx.x);
}
__global__ void points_gradient(const double *w, const double *x, double *y,
                                double *d_w, double *d_x, double *d_y,
                                bool adjoint_only) {
  int i = threadIdx.x;
  if (adjoint_only)
    clad::gradient<clad::opts::adjoint_only>(point).execute(
        w, x + i, y + i, d_w, d_x + i, d_y + i);
  else
    clad::gradient(point).execute(w, x + i, y + i, d_w, d_x + i, d_y + i);
}

static int check_layer(bool in_program) {
  gradcheck::Case t(in_program ? "program" : "kernel");
  auto w = t.device<double>("w", width);
  auto x = t.device<double>("x", width * threads);
  auto stiffness = t.device<double>("stiffness", 1);
  auto *material = reinterpret_cast<Material *>(stiffness.val);
  auto *d_material = reinterpret_cast<Material *>(stiffness.adj);
  if (in_program)
    return t.check([&] { program(w.val, x.val, material); },
                   [&] {
                     GRADCHECK_GRADIENT(program, "w, x, material")
                         .execute(w.val, x.val, material, w.adj, x.adj,
                                  d_material);
                   });
  return t.check(
      [&] { layer<<<2, threads / 2>>>(w.val, x.val, material, width); },
      [&] {
        GRADCHECK_GRADIENT(layer, "w, x, material")
            .execute_kernel(2, threads / 2, w.val, x.val, material, width,
                            w.adj, x.adj, d_material);
      });
}

static int check_points() {
  gradcheck::Case t("in a kernel");
  auto w = t.device<double>("w", width);
  auto x = t.device<double>("x", threads + width);
  auto y = t.device<double>("y", threads);
  return t.check([&] { points<<<1, threads>>>(w.val, x.val, y.val); },
                 [&] {
                   gradcheck::currentCall.hasBothModes = true;
                   points_gradient<<<1, threads>>>(
                       w.val, x.val, y.val, w.adj, x.adj, y.adj,
                       gradcheck::currentCall.mode ==
                           gradcheck::Mode::AdjointOnly);
                 });
}

int main() { return check_layer(false) + check_layer(true) + check_points(); }
