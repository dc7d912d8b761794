// Arguments of a kernel that overlap give the right gradient, or an error.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
// RUN: not %run %t offset 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t unlisted 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t unlike 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t iteration 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t tangent 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t variable 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t loaded 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t atomic 2>&1 | FileCheck %s --check-prefix=DROPPED
// RUN: not %run %t thread 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: not %run %t shared 2>&1 | FileCheck %s --check-prefix=SHARED
// LOST: {{^}}clad: an element is written through one pointer and read through
// DROPPED: {{^}}clad: the result of an atomic is read through another pointer
// SHARED: {{^}}clad: threads update private data in place, but share its adjoint
#include "kernelcheck.h"

#include <string>
using namespace gradcheck;
using Values = std::vector<double>;

__global__ void smooth(double *out, double *interior, const double *whole,
                       const double *x) {
  interior[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = whole[threadIdx.x] + whole[threadIdx.x + 2];
}

__global__ void scatter(double *out, const double *in, const double *w,
                        const int *index, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    out[index[i]] = *w * in[index[i]];
}

__global__ void flux(double *__restrict__ state,
                     const double *__restrict__ left, int n) {
  state[threadIdx.x] = state[n + 1 + threadIdx.x] * left[threadIdx.x];
}

__device__ double table[3];
__global__ void look_up(double *y, double *t, const double *x) {
  t[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = table[1 - threadIdx.x] + x[threadIdx.x];
}

__global__ void normalise(double *y, const double *x, double *total,
                          const double *const *view) {
  atomicAdd(total, *x);
  __syncthreads();
  y[threadIdx.x] = x[threadIdx.x] * **view;
}

__device__ double relay(double x, double *out, const double *in) {
  out[0] = x * x;
  out[2] = x;
  return in[0] + x;
}
__global__ void relays(double *d_x, int offset) {
  double work[4] = {};
  clad::gradient(relay, "x").execute(1.5, work, work + offset, d_x);
}

__device__ double square(double *p) {
  *p *= *p;
  return *p;
}
__global__ void squares(double *d_p, int stride) {
  double p = 1.5;
  clad::gradient(square).execute(&p, d_p + stride * blockIdx.x);
}

static const auto smooth_grad = clad::gradient(smooth, "out, interior, x");
static const auto smooth_both = clad::gradient(smooth);
static const auto scatter_grad = clad::gradient(scatter, "out, w");
static const auto look_up_grad = clad::gradient(look_up, "y, x");
static const auto normalise_grad =
    clad::gradient<clad::opts::adjoint_only>(normalise, "y, x");

struct Buffers {
  Cells<> u{1, 1, 1, 1}, d_u{0, 0, 0, 0}, x{2, 3}, d_x{0, 0}, y{0, 0},
      d_y{1, 1};
};

static void fail(const std::string &how) {
  Buffers b;
  double *u = b.u.get(), *d_u = b.d_u.get(), *x = b.x.get(), *d_x = b.d_x.get(),
         *y = b.y.get(), *d_y = b.d_y.get(), *variable = nullptr;
  Cells<int> index{0, 1};
  Cells<const double *> view{u};
  require(cudaGetSymbolAddress(reinterpret_cast<void **>(&variable), table));
  if (how == "offset")
    smooth_grad.execute_kernel(1, 2, y, u + 1, u, x, d_y, d_u + 1, d_x);
  if (how == "unlisted")
    clad::gradient(smooth, "out, x")
        .execute_kernel(1, 2, y, u + 1, u, x, d_y, d_x);
  if (how == "unlike")
    smooth_both.execute_kernel(1, 2, y, u + 1, u, x, d_y, d_u, d_u, d_x);
  if (how == "iteration")
    scatter_grad.execute_kernel(1, 1, u + 1, u, x, index.get(), 2, d_u, d_x);
  if (how == "tangent")
    clad::jacobian_vector_product(smooth, "out, x")
        .execute_kernel(1, 2, y, u + 1, u, x, d_y, d_x);
  if (how == "variable")
    look_up_grad.execute_kernel(1, 2, y, variable + 1, x, d_y, d_x);
  if (how == "loaded")
    clad::gradient(normalise, "y, x")
        .execute_kernel(1, 2, y, x, u, view.get(), d_y, d_x);
  if (how == "atomic")
    normalise_grad.execute_kernel(1, 2, y, x, u, view.get(), d_y, d_x);
  if (how == "thread")
    relays<<<1, 1>>>(d_x, 2);
  if (how == "shared")
    squares<<<2, 1>>>(d_x, 0);
  require(cudaDeviceSynchronize());
  std::exit(0);
}

// All of these lie in one allocation, and the index comes from data.
static void pool() {
  Cells<int> index{2, 0};
  Cells<> memory{0, 0, 0, 5, 6, 7, 2, 1, 1, 1, 0};
  double *p = memory.get();
  require(scatter_grad.execute_kernel(1, 1, p, p + 3, p + 6, index.get(), 2,
                                      p + 7, p + 10));
  memory.expect("a pool", {10, 0, 14, 5, 6, 7, 2, 0, 1, 0, 12});

  Cells<> z{5, 6, 7, 8}, d_z{1, 1, 1, 1}, w{2}, d_w{0};
  require(scatter_grad.execute_kernel(1, 1, z.get(), z.get(), w.get(),
                                      index.get(), 2, d_z.get(), d_w.get()));
  d_w.expect("in place", {12});
  require(scatter_grad.execute_kernel(1, 1, z.get() + 1, z.get(), w.get(),
                                      index.get(), 2, d_z.get() + 1,
                                      d_w.get()));
  d_w.expect("interleaved", {36});
}

static void accepted() {
  Buffers b;
  double *u = b.u.get(), *d_u = b.d_u.get(), *x = b.x.get(), *d_x = b.d_x.get(),
         *y = b.y.get(), *d_y = b.d_y.get();
  require(
      smooth_both.execute_kernel(1, 2, y, u + 1, u, x, d_y, d_u + 1, d_u, d_x));
  b.d_x.expect("adjoints that overlap alike", {4, 6});

  Cells<> seeds{1, 1}, sums{0, 0};
  Cells<const double *> view{u + 3};
  require(normalise_grad.execute_kernel(1, 2, y, x, u, view.get(), seeds.get(),
                                        sums.get()));
  sums.expect("a loaded pointer elsewhere", {1, 1});

  squares<<<2, 1>>>(sums.get(), 1);
  relays<<<1, 1>>>(sums.get(), 1);
  sums.expect("inside a kernel", {7, 6});

  constexpr int N = 64;
  Values seeded(2 * N + 1, 0), wanted(2 * N + 1, 3);
  std::fill_n(seeded.begin(), N, 1);
  std::fill_n(wanted.begin(), N, 0);
  wanted[N] = wanted[2 * N] = 1.5;
  Cells<> s(2 * N + 1, 1.5), d_s(seeded);
  require(clad::gradient(flux, "state, left")
              .execute_kernel(1, N, s.get(), s.get() + N, N, d_s.get(),
                              d_s.get() + N));
  d_s.expect("restrict pointers that share what they read", wanted);
}

static void misuse() {
  Buffers b;
  Cells<int> index{0, 1};
  auto launch = [&](double *d_w) {
    return scatter_grad.execute_kernel(1, 2, b.y.get(), b.u.get(), b.x.get(),
                                       index.get(), 2, b.d_y.get(), d_w);
  };
  // CHECK: clad: cannot launch scatter{{.*}} both as an argument and as an adjoint
  require(launch(b.x.get()) == cudaErrorInvalidValue, "its own adjoint");

  double on_host = 0;
  int reaches_host = 0;
  require(cudaDeviceGetAttribute(&reaches_host, cudaDevAttrPageableMemoryAccess,
                                 0));
  cudaError_t status = launch(&on_host);
  require(cudaDeviceSynchronize());
  require(reaches_host ? on_host == 2 : status == cudaErrorInvalidValue,
          "an adjoint in host memory");
}

// The plan holds the variable's address, which a reset may change.
static void variable() {
  Buffers b;
  require(look_up_grad.execute_kernel(1, 2, b.y.get(), b.u.get(), b.x.get(),
                                      b.d_y.get(), b.d_x.get()));
  b.d_x.expect("a variable elsewhere", {1, 1});
}

int main(int argc, char **argv) {
  variable();
  require(cudaDeviceReset());
  if (argc > 1)
    fail(argv[1]);
  variable();
  pool();
  accepted();
  misuse();
}
