// Every routine, by all of its factors, with gaps between the elements.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t -lcublas
// RUN: %run %t
#include <cublas_v2.h>

#include "kernelcheck.h"

constexpr int M = 5, N = 4, K = 7, Leading = 9, Cells = Leading * Leading;
constexpr int Outputs = 9;

double routines(const double *a, const double *b, double alpha, double beta,
                const double *factors, double *out) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cublasSetStream(handle, stream);
  auto op = [](int bit) { return bit ? CUBLAS_OP_T : CUBLAS_OP_N; };

  for (int i = 0; i < 4; ++i)
    cublasDgemm(handle, op(i % 2), op(i / 2), M, N, K, &alpha, a, Leading, b,
                Leading - 1, &beta, out + i * Cells, Leading - 2);
  for (int i = 0; i < 2; ++i)
    cublasDgemv(handle, op(i), M, K, &alpha, a, Leading, b, 2 - 5 * i, &beta,
                out + (4 + i) * Cells, 5 * i - 2);
  double *x = out + 6 * Cells, *y = x + Cells, *z = y + Cells;
  cublasDaxpy(handle, K, &alpha, a, -2, x, 3);
  cublasDaxpy(handle, K, &beta, b, 0, x, 1);
  cublasDscal(handle, K, &beta, x, 2);
  double product = 0, square = 0, norm = 0;
  cublasDdot(handle, K, x, 2, b, -3, &product);
  cublasDdot(handle, K, x, 1, x, 1, &square);
  cublasDnrm2(handle, K, x, 3, &norm);

  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, M, M, M, factors, x, M, x, M,
              factors + 1, y, M);
  cublasDdot(handle, K, a, 0, y, 1, z);
  cublasDnrm2(handle, K, y, 2, z + 1);
  cublasDscal(handle, K, z + 1, z + 2, 1);
  cudaStreamSynchronize(stream);
  cublasDestroy(handle);
  cudaStreamDestroy(stream);
  return product * square + norm;
}

// A recurrent layer in floats, from the host. Its first product overwrites
// NaNs.
__global__ void squash(float *y) { y[threadIdx.x] = tanhf(y[threadIdx.x]); }
float layer(const float *w, const float *x, int steps) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  float *d = nullptr, *u = nullptr, *v = nullptr, result = 0;
  const float zero = 0, one = 1, rate = 1.0f / steps;
  cudaMalloc(&d, M * M * sizeof(float));
  cudaMalloc(&u, M * sizeof(float));
  cudaMalloc(&v, M * sizeof(float));
  cublasSetMatrix(M, M, sizeof(float), w, M + 1, d, M);
  cublasSetVector(M, sizeof(float), x, 1, u, 1);
  for (int step = 0; step < steps; ++step) {
    cublasSgemv(handle, CUBLAS_OP_N, M, M, &rate, d, M, u, 1, &zero, v, 1);
    squash<<<1, M>>>(v);
    cublasSaxpy(handle, M, &one, u, 1, v, 1);
    std::swap(u, v);
  }
  cublasSnrm2(handle, M, u, 1, &result);
  for (float *buffer : {d, u, v})
    cudaFree(buffer);
  cublasDestroy(handle);
  return result;
}

void checkRoutines() {
  gradcheck::Case t("routines");
  auto a = t.device<double>("a", Cells), b = t.device<double>("b", Cells);
  auto alpha = t.host<double>("alpha", 1, 0.5, 1);
  auto beta = t.host<double>("beta", 1, -1, -0.5);
  auto factors = t.device<double>("factors", 2, 0.5, 1);
  auto out = t.device<double>("out", Outputs * Cells);
  auto grad = clad::gradient(routines);
  t.check(
      [&] {
        return routines(a.val, b.val, *alpha.val, *beta.val, factors.val,
                        out.val);
      },
      [&] {
        grad.execute(a.val, b.val, *alpha.val, *beta.val, factors.val, out.val,
                     a.adj, b.adj, alpha.adj, beta.adj, factors.adj, out.adj);
      });

  // The tangent of the result along all ones is the sum of its gradient.
  using Doubles = gradcheck::Cells<>;
  auto values = [&](size_t n) { return t.random<double>(n, 0.5, 1); };
  const auto start = values(Outputs * Cells);
  Doubles u(values(Cells)), v(values(Cells)), w(values(2)), first(start),
      second(start);
  Doubles d_u(Cells, 0), d_v(Cells, 0), d_w(2, 0), d_out(start.size(), 0);
  Doubles ones(Cells, 1), more(Cells, 1), two(2, 1), all(start.size(), 1);
  double sum = 0, one = 1;
  grad.execute(u.get(), v.get(), 0.7, -0.6, w.get(), first.get(), d_u.get(),
               d_v.get(), &sum, &sum, d_w.get(), d_out.get());
  for (const Doubles *adjoint : {&d_u, &d_v, &d_w, &d_out})
    for (double term : adjoint->read())
      sum += term;
  double tangent = clad::jacobian_vector_product(routines).execute(
      u.get(), v.get(), 0.7, -0.6, w.get(), second.get(), ones.get(),
      more.get(), &one, &one, two.get(), all.get());
  gradcheck::require(std::abs(tangent / sum - 1) < 1e-12,
                     "forward mode disagrees");
}

// The second budget has the routines run again, after the handle is gone.
void checkLayer() {
  constexpr int Steps = 12;
  gradcheck::Case t("layer");
  auto w = t.host<float>("w", M * (M + 1));
  auto x = t.host<float>("x", M);
  auto grad = clad::gradient(layer, "w, x");
  float d_w[M * (M + 1)] = {}, d_x[M] = {};
  const float ones[M * (M + 1)] = {1, 1, 1, 1, 1, 1, 1, 1};
  grad.execute(ones, ones, Steps, d_w, d_x);
  float slope = clad::differentiate(layer, "x[1]").execute(ones, ones, Steps);
  gradcheck::require(std::abs(slope / d_x[1] - 1) < 1e-5,
                     "forward mode disagrees");

  for (size_t budget : {0, 500}) {
    clad::set_memory_budget(budget);
    t.check([&] { return layer(w.val, x.val, Steps); },
            [&] { grad.execute(w.val, x.val, Steps, w.adj, x.adj); });
  }
}

// 5 a + 4 a^2. The squares of the norm may be out of range, and a product with
// alpha = 0 must not read its matrices.
float edges(float a, const float *unset) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  float values[] = {3 * a, 4 * a, 2}, *x = nullptr, norm = 0, scaled = 0;
  const float zero = 0, beta = a < 10 ? a : 0;
  cudaMalloc(&x, sizeof values);
  cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice);
  cublasSnrm2(handle, 2, x, 1, &norm);
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &zero, unset, 1, unset,
              1, &beta, x + 2, 1);
  cudaMemcpy(&scaled, x + 2, sizeof scaled, cudaMemcpyDeviceToHost);
  cudaFree(x);
  cublasDestroy(handle);
  return norm + scaled * scaled;
}

// Each round starts on a device that has been reset.
void checkEdges() {
  for (auto [a, slope] :
       {std::pair(1.0F, 13.0F), {1e19F, 5.0F}, {1e-24F, 5.0F}}) {
    gradcheck::require(cudaDeviceReset());
    gradcheck::Cells<float> unset{NAN};
    float d_a = 0;
    clad::gradient(edges, "a").execute(a, unset.get(), &d_a);
    for (float got :
         {d_a, clad::differentiate(edges, "a").execute(a, unset.get())})
      gradcheck::require(std::abs(got - slope) < 1e-4, "edges");
  }
}

int main() {
  checkRoutines();
  checkLayer();
  clad::set_memory_budget(0);
  checkEdges();
}
