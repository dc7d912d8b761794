// The textbook host function: cudaMalloc, copy in, launch, copy out, cudaFree,
// finish on the host.
#include "gradcheck.h"

__global__ void squared_error(const double *x, const double *y, double slope,
                              double *err, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double r = slope * x[i] - y[i];
    err[i] = r * r;
  }
}

double loss(const double *x, const double *y, double slope, int n) {
  size_t bytes = n * sizeof(double);
  double *dev_x, *dev_y, *dev_err;
  cudaMalloc(&dev_x, bytes);
  cudaMalloc(&dev_y, bytes);
  cudaMalloc(&dev_err, bytes);
  cudaMemcpy(dev_x, x, bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(dev_y, y, bytes, cudaMemcpyHostToDevice);

  squared_error<<<(n + 127) / 128, 128>>>(dev_x, dev_y, slope, dev_err, n);

  double *err = (double *)malloc(bytes);
  cudaMemcpy(err, dev_err, bytes, cudaMemcpyDeviceToHost);
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += err[i];
  free(err);
  cudaFree(dev_x);
  cudaFree(dev_y);
  cudaFree(dev_err);
  return sum;
}

int main() {
  const int n = 300;
  gradcheck::Case t("malloc_inside");
  auto x = t.host<double>("x", n);
  auto y = t.host<double>("y", n);
  auto slope = t.host<double>("slope", 1, 1, 2);

  auto grad = GRADCHECK_GRADIENT(loss, "x, y, slope");
  return t.check([&] { return loss(x.val, y.val, *slope.val, n); },
                 [&] {
                   grad.execute(x.val, y.val, *slope.val, n, x.adj, y.adj,
                                slope.adj);
                 });
}
