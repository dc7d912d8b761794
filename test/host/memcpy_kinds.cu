// cudaMemcpy in every direction and with cudaMemcpyDefault, at offsets;
// cudaMemset wipes part of a live buffer.
#include "gradcheck.h"

__global__ void mix(const double *padded, double *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = padded[i] * padded[i + 2] + sin(padded[i + 1]);
}

double periodic_mix(const double *host_in, double *device_state, int n) {
  double *padded = nullptr, *out = nullptr;
  cudaMalloc((void **)&padded, (n + 2) * sizeof(double));
  cudaMalloc((void **)&out, n * sizeof(double));

  cudaMemcpy(padded + 1, host_in, n * sizeof(double), cudaMemcpyHostToDevice);
  cudaMemcpy(padded, padded + n, sizeof(double), cudaMemcpyDeviceToDevice);
  cudaMemcpy(&padded[n + 1], &host_in[0], sizeof(double), cudaMemcpyDefault);
  mix<<<(n + 63) / 64, 64>>>(padded, out, n);

  cudaMemcpy(padded + 1, device_state, n * sizeof(double), cudaMemcpyDefault);
  cudaMemset(padded + 10, 0, 20 * sizeof(double));
  mix<<<(n + 63) / 64, 64>>>(padded, device_state, n);

  double *first = new double[n];
  double *second = new double[n];
  cudaMemcpy(first, out, n * sizeof(double), cudaMemcpyDefault);
  cudaMemcpy(second, device_state, n * sizeof(double), cudaMemcpyDeviceToHost);
  cudaMemcpy(second, first + n - 5, 5 * sizeof(double), cudaMemcpyHostToHost);
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += first[i] * second[i];

  delete[] first;
  delete[] second;
  cudaFree(padded);
  cudaFree(out);
  return sum;
}

int main() {
  const int n = 150;
  gradcheck::Case t("memcpy_kinds");
  auto host_in = t.host<double>("host_in", n);
  auto device_state = t.device<double>("device_state", n);

  auto grad = GRADCHECK_GRADIENT(periodic_mix, "host_in, device_state");
  return t.check([&] { return periodic_mix(host_in.val, device_state.val, n); },
                 [&] {
                   grad.execute(host_in.val, device_state.val, n, host_in.adj,
                                device_state.adj);
                 });
}
