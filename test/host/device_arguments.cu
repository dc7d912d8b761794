// Device pointers as arguments, one of them an output: two launches,
// cudaDeviceSynchronize, one value read back.
#include "gradcheck.h"

__global__ void dense_tanh(const double *w, const double *x, double *y,
                           int outputs, int inputs) {
  int o = blockIdx.x * blockDim.x + threadIdx.x;
  if (o < outputs) {
    double z = 0;
    for (int k = 0; k < inputs; k++)
      z += w[o * inputs + k] * x[k];
    y[o] = tanh(z);
  }
}

__global__ void sum_squares(const double *y, double *total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(total, y[i] * y[i]);
}

double activation_energy(const double *w, const double *x, double *y,
                         double *total, int outputs, int inputs) {
  int blocks = (outputs + 31) / 32;
  dense_tanh<<<blocks, 32>>>(w, x, y, outputs, inputs);
  sum_squares<<<blocks, 32>>>(y, total, outputs);
  cudaDeviceSynchronize();
  double result = 0;
  cudaMemcpy(&result, total, sizeof(double), cudaMemcpyDeviceToHost);
  return 0.5 * result;
}

int main() {
  const int outputs = 70, inputs = 9;
  gradcheck::Case t("device_arguments");
  auto w = t.device<double>("w", outputs * inputs);
  auto x = t.device<double>("x", inputs);
  auto y = t.device<double>("y", outputs);
  auto total = t.device<double>("total", 1);

  auto grad = GRADCHECK_GRADIENT(activation_energy, "w, x, y, total");
  return t.check(
      [&] {
        return activation_energy(w.val, x.val, y.val, total.val, outputs,
                                 inputs);
      },
      [&] {
        grad.execute(w.val, x.val, y.val, total.val, outputs, inputs, w.adj,
                     x.adj, y.adj, total.adj);
      });
}
