// Forward mode and Hessian-vector products of kernels, and inside them.
// RUN: %cladxx -O2 -Xarch_host -O0 -Wall -Wextra -Werror %s -o %t
// RUN: %run %t
// RUN: %sim --seed 1 %t
#include "kernelcheck.h"
using namespace gradcheck;

using Numbers = std::vector<double>;
constexpr int n = 90, threads = 64;

/// Both kinds of shared memory, a shuffle, an early return and an atomic.
__global__ void energy(const double *x, double *y, double *total, double s) {
  __shared__ double tile[threads];
  extern __shared__ double squares[];
  int t = threadIdx.x, i = blockIdx.x * threads + t;
  tile[t] = i < n ? sin(s * x[i]) : 0;
  __syncthreads();
  double pair = tile[t] * tile[(t + 1) % threads];
  squares[t] = pair * __shfl_xor_sync(~0U, pair, 3);
  __syncthreads();
  if (i >= n)
    return;
  y[i] *= exp(squares[t ^ 32]);
  atomicAdd(total, y[i] * squares[t]);
}

/// The tangent and the adjoints of this do not fit beside it as static arrays.
__global__ void crowded(const double *x, double *y, double *total, double s) {
  __shared__ double wide[5000];
  int t = threadIdx.x, i = blockIdx.x * threads + t;
  wide[t * 70] = i < n ? s * x[i] * x[i] : 0;
  __syncthreads();
  if (i < n)
    y[i] *= wide[(t ^ 1) * 70];
  if (i == 0)
    *total += wide[70] * wide[140];
}

/// The kernels' reals in one buffer: x, y, the total and s.
struct State : Cells<> {
  static constexpr int size = 2 * n + 2;
  using Cells::Cells;
  double *x() const { return get(); }
  double *y() const { return get() + n; }
  double *total() const { return get() + 2 * n; }
  double *s() const { return total() + 1; }
};
#define PARTS(state) (state).x(), (state).y(), (state).total(), (state).s()
#define LAUNCH(state)                                                          \
  2, threads, threads * sizeof(double), cudaStream_t(), (state).x(),           \
      (state).y(), (state).total(), (state).read().back()

/// Expects \p got to be the derivative of \p f at \p at along \p direction.
template <class F>
void expectSlope(const char *what, const Numbers &got, F f, const Numbers &at,
                 const Numbers &direction) {
  const double h = 1e-6;
  Numbers up = at, down = at;
  for (int i = 0; i < State::size; ++i) {
    up[i] += h * direction[i];
    down[i] -= h * direction[i];
  }
  up = f(up);
  down = f(down);
  for (int i = 0; i < State::size; ++i)
    require(std::fabs((up[i] - down[i]) / (2 * h) - got[i]) <
                1e-7 * (1 + std::fabs(got[i])),
            what);
}

template <auto Kernel> void checkProducts() {
  Case random("");
  const Numbers at = random.random<double>(State::size, -1, 1),
                direction = random.random<double>(State::size, -1, 1),
                seeds = random.random<double>(State::size, -1, 1);
  auto primal = [](const Numbers &from) {
    State v(from);
    Kernel<<<2, threads, threads * sizeof(double)>>>(v.x(), v.y(), v.total(),
                                                     from.back());
    return v.read();
  };
  auto gradient = [&](const Numbers &from) {
    State v(from), d(seeds);
    require(clad::gradient(Kernel).execute_kernel(LAUNCH(v), PARTS(d)));
    return d.read();
  };

  State v(at), t(direction);
  require(clad::jacobian_vector_product(Kernel).execute_kernel(LAUNCH(v),
                                                               PARTS(t)));
  v.expect("values", primal(at));
  expectSlope("tangents", t.read(), primal, at, direction);

  State w(at), d(seeds), u(direction), products(State::size, 0);
  require(clad::hessian_vector_product(Kernel).execute_kernel(
      LAUNCH(w), PARTS(d), PARTS(u), PARTS(products)));
  d.expect("adjoints", gradient(at), 1e-10);
  expectSlope("products", products.read(), gradient, at, direction);
}

struct Line {
  float slope, offset;
};
__global__ void evaluate(Line line, const float *x, float *scratch, float *y) {
  int i = threadIdx.x;
  scratch[i] = line.slope * x[i];
  __syncthreads();
  y[i] = scratch[1 - i] * x[i] + line.offset;
}

void checkSingleInputs() {
  Cells<float> x{2, 3}, scratch{0, 0}, y{0, 0}, dScratch{0, 0}, dy{0, 0};
  require(clad::differentiate(evaluate, "line.slope")
              .execute_kernel(1, 2, {5, 7}, x.get(), scratch.get(), y.get(),
                              dScratch.get(), dy.get()));
  dy.expect("by a field", {6, 6});
  require(clad::differentiate(evaluate, "x[1]")
              .execute_kernel(1, 2, {5, 7}, x.get(), scratch.get(), y.get(),
                              dScratch.get(), dy.get()));
  dy.expect("by an element", {10, 10});
  Cells<float> dx{1, 0};
  require(clad::jacobian_vector_product(evaluate, "x, y")
              .execute_kernel(1, 2, {5, 7}, x.get(), scratch.get(), y.get(),
                              dx.get(), dy.get()));
  dy.expect("through a scratch buffer", {15, 15});
}

/// The last block to finish takes the others' results, which no gradient could.
__global__ void handOver(const double *x, volatile double *parts,
                         unsigned *done, double *y) {
  parts[blockIdx.x] = x[blockIdx.x] * x[blockIdx.x];
  __threadfence();
  if (atomicInc(done, gridDim.x) == gridDim.x - 1) {
    __threadfence();
    *y = parts[0] * parts[1];
  }
}

void checkHandOver() {
  Cells<> x{2, 3}, parts{0, 0}, y{0}, dx{1, 10}, dy{0};
  Cells<unsigned> done{0};
  require(clad::jacobian_vector_product(handOver, "x, y")
              .execute_kernel(2, 1, x.get(), parts.get(), done.get(), y.get(),
                              dx.get(), dy.get()));
  dy.expect("handed over", {36 + 240});
}

__host__ __device__ double potential(double r, const double *c) {
  return c[0] * r * r * r + c[1] * c[1] * r;
}
__device__ double potential_darg0(double, const double *);

__global__ void requests(const double *c, double *out) {
  out[0] = clad::differentiate(potential, "r").execute(2, c);
  out[1] = clad::differentiate<2>(potential, "r").execute(2, c);
  out[2] = clad::differentiate(potential, "c[1]").execute(2, c);
  out[3] = potential_darg0(1, c);
  clad::differentiate<clad::opts::vector_mode>(potential, "r")
      .execute(2, c, &out[4]);
  clad::hessian(potential, "r, c[1]").execute(2, c, out + 5);
  const double direction[] = {1, 10};
  out[9] =
      clad::jacobian_vector_product(potential, "c").execute(2, c, direction);
}

int main() {
  checkProducts<energy>();
  checkProducts<crowded>();
  checkSingleInputs();
  checkHandOver();
  Cells<> c{3, 5}, out(10, 0);
  requests<<<1, 1>>>(c.get(), out.get());
  out.expect("inside a kernel", {61, 36, 20, 34, 61, 36, 10, 10, 4, 208});
}
