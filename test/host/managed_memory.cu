// cudaMallocManaged buffers that the host and the device write in turn: power
// iteration normalised on the host.
#include "gradcheck.h"

__global__ void matvec(const double *A, const double *v, double *w, int n) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= n)
    return;
  w[r] = 0;
  for (int c = 0; c < n; c++)
    w[r] += A[r * n + c] * v[c];
}

double dominant_eigenvalue(const double *A, const double *start, int n) {
  double *v, *w;
  cudaMallocManaged(&v, n * sizeof(double));
  cudaMallocManaged(&w, n * sizeof(double));
  for (int i = 0; i < n; i++)
    v[i] = start[i] * A[i * n + i];

  double norm = 0;
  for (int iteration = 0; iteration < 3; iteration++) {
    matvec<<<(n + 15) / 16, 16>>>(A, v, w, n);
    cudaDeviceSynchronize();
    norm = 0;
    for (int i = 0; i < n; i++)
      norm += w[i] * w[i];
    norm = std::sqrt(norm);
    for (int i = 0; i < n; i++)
      v[i] = w[i] / norm;
  }
  cudaFree(v);
  cudaFree(w);
  return norm;
}

int main() {
  const int n = 37;
  gradcheck::Case t("managed_memory");
  auto A = t.array<double>(gradcheck::Managed, "A", n * n);
  auto start = t.host<double>("start", n);

  auto grad = GRADCHECK_GRADIENT(dominant_eigenvalue, "A, start");
  return t.check([&] { return dominant_eigenvalue(A.val, start.val, n); },
                 [&] { grad.execute(A.val, start.val, n, A.adj, start.adj); });
}
