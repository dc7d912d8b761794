// Dynamic shared memory, tree reduction with a barrier in the loop, one
// atomicAdd per block: a dot product.
#include "gradcheck.h"

__global__ void dot(const double *a, const double *b, double *result, int n) {
  extern __shared__ double partial[];
  unsigned tid = threadIdx.x;

  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + tid; i < n;
       i += gridDim.x * blockDim.x)
    sum += a[i] * b[i];
  partial[tid] = sum;
  __syncthreads();

  for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
    if (tid < s)
      partial[tid] += partial[tid + s];
    __syncthreads();
  }
  if (tid == 0)
    atomicAdd(result, partial[0]);
}

int main() {
  const int n = 1001;
  dim3 block(128), grid(3);
  size_t smem =
      block.x *
      sizeof(double); // What the primal needs; the gradient is given the same.
  cudaStream_t stream = nullptr;

  gradcheck::Case t("tree_reduction");
  auto a = t.device<double>("a", n);
  auto b = t.device<double>("b", n);
  auto result = t.device<double>("result", 1);

  auto grad = GRADCHECK_GRADIENT(dot, "a, b, result");
  return t.check(
      [&] { dot<<<grid, block, smem, stream>>>(a.val, b.val, result.val, n); },
      [&] {
        grad.execute_kernel(grid, block, smem, stream, a.val, b.val, result.val,
                            n, a.adj, b.adj, result.adj);
      });
}
