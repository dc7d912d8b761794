// Rules that say what their calls touch, and stand-ins.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 32, Steps = 60;
constexpr size_t Bytes = N * sizeof(double);

// The labels hide the bodies, as a closed library would.
struct Operator;
struct Shift {
  const double *in;
  double *out;
};
void shift(const double *x, double *y, int by, cudaStream_t) asm("shift");
void exponentiate(double *x, const double *rate) asm("exponentiate");
void apply(Operator *) asm("apply");
const Shift &partsOf(Operator *) asm("partsOf");
int calls = 0;

__global__ void shiftKernel(const double *x, double *y, int by, double kept) {
  int i = threadIdx.x;
  y[i] = (kept ? y[i] : 0) + 0.9 * x[(i + by + N) % N];
}
__global__ void expKernel(double *x, double rate) {
  x[threadIdx.x] = exp(-rate * x[threadIdx.x]);
}
__global__ void slopeKernel(double *d_x, const double *result, double rate) {
  d_x[threadIdx.x] *= -rate * result[threadIdx.x];
}
void shiftBody(const double *x, double *y, int by, cudaStream_t) asm("shift");
void shiftBody(const double *x, double *y, int by, cudaStream_t stream) {
  ++calls;
  shiftKernel<<<1, N, 0, stream>>>(x, y, by, 0);
}
void exponentiateBody(double *x, const double *rate) asm("exponentiate");
void exponentiateBody(double *x, const double *rate) {
  expKernel<<<1, N>>>(x, *rate);
}
const Shift &partsBody(Operator *) asm("partsOf");
const Shift &partsBody(Operator *op) { return *reinterpret_cast<Shift *>(op); }
void applyBody(Operator *) asm("apply");
void applyBody(Operator *op) {
  shiftKernel<<<1, N>>>(partsOf(op).in, partsOf(op).out, 2, 0);
}

double viaBits(double x) {
  return __builtin_bit_cast(double, __builtin_bit_cast(long, x) + (1L << 52));
}

namespace clad::custom_derivatives {
double viaBits_stand_in(double x) { return 2 * x; }

// A linear operator needs nothing saved.
void shift_effects(effects &call, const double *x, double *y, int,
                   cudaStream_t stream) {
  call.reads(x, N).writes(y, N).on(stream).repeatable();
}
void shift_pullback(const double *, double *, int by, cudaStream_t stream,
                    double *d_x, double *d_y, int *, cudaStream_t) {
  if (d_x)
    shiftKernel<<<1, N, 0, stream>>>(d_y, d_x, -by, 1);
  cudaMemsetAsync(d_y, 0, Bytes, stream);
}
void shift_pushforward(const double *x, double *y, int by, cudaStream_t stream,
                       double *d_x, double *d_y, int, cudaStream_t) {
  shift(x, y, by, stream);
  if (d_x)
    shift(d_x, d_y, by, stream);
  else
    cudaMemsetAsync(d_y, 0, Bytes, stream);
}

void exponentiate_effects(effects &call, double *x, const double *rate) {
  call.updates(x, N).needs_result(x).reads(rate, 1).needs(rate).repeatable();
}
void exponentiate_pullback(double *x, const double *rate, double *d_x) {
  slopeKernel<<<1, N>>>(d_x, x, *rate);
}
void exponentiate_pushforward(double *x, const double *rate, double *d_x,
                              double *) {
  exponentiate(x, rate);
  slopeKernel<<<1, N>>>(d_x, x, *rate);
}

void apply_effects(effects &call, Operator *op) {
  call.reads(partsOf(op).in, N).writes(partsOf(op).out, N).on(nullptr);
}
void apply_pullback(Operator *op, Operator *) {
  shift_pullback(nullptr, nullptr, 2, nullptr,
                 effects::derivative_of(partsOf(op).in),
                 effects::derivative_of(partsOf(op).out), nullptr, nullptr);
}
void apply_pushforward(Operator *op, Operator *) {
  auto [in, out] = partsOf(op);
  shift_pushforward(in, out, 2, nullptr, effects::derivative_of(in),
                    effects::derivative_of(out), 0, nullptr);
}
} // namespace clad::custom_derivatives

__global__ void bend(double *u, const double *k) {
  u[threadIdx.x] += 0.3 * k[threadIdx.x] * sin(u[threadIdx.x]);
}

double evolve(const double *k, bool exponentiates) {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  double *u = nullptr, *next = nullptr, last[N];
  cudaMalloc(&u, Bytes);
  cudaMalloc(&next, Bytes);
  shift(k, u, 0, stream);
  for (int step = 0; step < Steps; ++step) {
    shift(u, next, step % 3, stream);
    bend<<<1, N, 0, stream>>>(next, k);
    if (double rate = 1 + 0.01 * step; exponentiates)
      exponentiate(next, &rate);
    std::swap(u, next);
  }
  cudaMemcpy(last, u, Bytes, cudaMemcpyDefault);
  cudaFree(u);
  cudaFree(next);
  cudaStreamDestroy(stream);
  return viaBits(last[3] * last[7]);
}

// The descriptor was made before the call, and leads to x and to the workspace.
void described(Operator *op, double *x, double *work, double *y) {
  bend<<<1, N>>>(x, y);
  apply(op);
  bend<<<1, N>>>(y, work);
}

void twice(const double *k, double *out, double *same, double *y) {
  shift(k, out, 1, nullptr);
  bend<<<1, N>>>(y, same);
}

void checkEvolve() {
  auto grad = clad::gradient(evolve, "k");
  Cells<> k(N, 0.5), d_k(N, 0);
  grad.execute(k.get(), true, d_k.get());
  require(calls == Steps + 1, "nothing runs again while there is room");
  double slope = clad::differentiate(evolve, "k[2]").execute(k.get(), true);
  require(std::abs(slope / d_k.read()[2] - 1) < 1e-9, "forward mode disagrees");

  Case t("evolve");
  auto rates = t.device<double>("k", N, 0.5, 1);
  clad::set_memory_budget(14 * Bytes);
  for (bool exponentiates : {false, true})
    t.check([&] { return evolve(rates.val, exponentiates); },
            [&] { grad.execute(rates.val, exponentiates, rates.adj); });
  clad::set_memory_budget(0);
}

void checkDescriptor() {
  Case t("described");
  auto x = t.device<double>("x", N), y = t.device<double>("y", N);
  Cells<> work(N, 0);
  Shift parts = {x.val, work.get()};
  auto *op = reinterpret_cast<Operator *>(&parts);
  t.check([&] { described(op, x.val, work.get(), y.val); },
          [&] {
            clad::gradient(described, "x, y")
                .execute(op, x.val, work.get(), y.val, x.adj, y.adj);
          });

  Cells<> c(N, 1), d_c(N, 0), one(N, 0), d_one(N, 1);
  parts.in = one.get();
  clad::jacobian_vector_product(described, "x, y")
      .execute(op, one.get(), work.get(), c.get(), d_one.get(), d_c.get());
  d_c.expect("through the descriptor",
             std::vector(N, 0.3 * std::sin(1.0) * 0.9 * 1.3));
}

int main() {
  checkEvolve();
  checkDescriptor();
  // CHECK: uses a buffer that was written under another name
  Cells<> k(N, 1), out(N, 0), y(N, 1), d_k(N, 0), d_y(N, 1);
  require(clad::gradient(twice, "k, y")
                  .evaluate(k.get(), out.get(), out.get(), y.get(), d_k.get(),
                            d_y.get())
                  .status == cudaErrorInvalidValue,
          "a second name is noticed");
  // CHECK: done
  std::fprintf(stderr, "done\n");
}
