// Pinned memory, cudaMemcpyAsync, two non-blocking streams that fork and join
// through events.
#include "gradcheck.h"

__global__ void value_branch(const double *x, double *v, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    v[i] = x[i] * x[n - 1 - i];
}

__global__ void gate_branch(const double *x, double temperature, double *g,
                            int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    g[i] = 1 / (1 + exp(-x[i] / temperature));
}

__global__ void combine(double *v, const double *g, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    v[i] *= g[i];
}

double gated_sum(const double *pinned_x, double temperature, int n) {
  size_t bytes = n * sizeof(double);
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEvent_t uploaded, gated;
  cudaEventCreate(&uploaded);
  cudaEventCreate(&gated);
  double *x, *v, *g, *result;
  cudaMalloc(&x, bytes);
  cudaMalloc(&v, bytes);
  cudaMalloc(&g, bytes);
  cudaMallocHost(&result, bytes);

  dim3 block(64), grid((n + block.x - 1) / block.x);
  cudaMemcpyAsync(x, pinned_x, bytes, cudaMemcpyHostToDevice, first);
  cudaEventRecord(uploaded, first);
  value_branch<<<grid, block, 0, first>>>(x, v, n);
  cudaStreamWaitEvent(second, uploaded, 0);
  gate_branch<<<grid, block, 0, second>>>(x, temperature, g, n);
  cudaEventRecord(gated, second);
  cudaStreamWaitEvent(first, gated, 0);
  combine<<<grid, block, 0, first>>>(v, g, n);
  cudaMemcpyAsync(result, v, bytes, cudaMemcpyDeviceToHost, first);
  cudaStreamSynchronize(first);

  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += result[i];
  cudaFreeHost(result);
  cudaFree(x);
  cudaFree(v);
  cudaFree(g);
  cudaEventDestroy(uploaded);
  cudaEventDestroy(gated);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
  return sum;
}

int main() {
  const int n = 283;
  gradcheck::Case t("two_streams");
  auto pinned_x = t.array<double>(gradcheck::Pinned, "pinned_x", n, -2, 2);
  auto temperature = t.host<double>("temperature", 1, 0.5, 1);

  auto grad = GRADCHECK_GRADIENT(gated_sum, "pinned_x, temperature");
  return t.check([&] { return gated_sum(pinned_x.val, *temperature.val, n); },
                 [&] {
                   grad.execute(pinned_x.val, *temperature.val, n, pinned_x.adj,
                                temperature.adj);
                 });
}
