// __syncthreads_or ends a fixed-point loop over a reused shared buffer;
// __syncthreads_count scales the result.
#include "gradcheck.h"

constexpr int BLOCK = 64;

__global__ void relax(const double *field, double coupling, double *spin,
                      int n) {
  __shared__ double s[BLOCK];
  int tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
  double h = i < n ? field[i] : 0.0;

  s[tid] = 0;
  __syncthreads();
  bool moving;
  do {
    double next = tanh(
        h + coupling * (s[(tid + 1) % BLOCK] + s[(tid + BLOCK - 1) % BLOCK]));
    moving = fabs(next - s[tid]) > 1e-3;
    __syncthreads();
    s[tid] = next;
  } while (__syncthreads_or(moving));

  int up = __syncthreads_count(i < n && s[tid] > 0);
  if (i < n)
    spin[i] = s[tid] * up / BLOCK;
}

int main() {
  const int n = 170;
  dim3 block(BLOCK), grid((n + BLOCK - 1) / BLOCK);

  gradcheck::Case t("barrier_votes");
  auto field = t.device<double>("field", n);
  auto coupling = t.byValue<double>("coupling", 0.3, 0.4);
  auto spin = t.device<double>("spin", n);

  auto grad = GRADCHECK_GRADIENT(relax, "field, coupling, spin");
  return t.check(
      [&] { relax<<<grid, block>>>(field.val, *coupling.val, spin.val, n); },
      [&] {
        grad.execute_kernel(grid, block, field.val, *coupling.val, spin.val, n,
                            field.adj, coupling.adj, spin.adj);
      });
}
