// Double-buffered Hillis-Steele scan with a nonlinear operator: the recurrence
// h[t] = a[t]*h[t-1] + b[t].
#include "gradcheck.h"

constexpr int MAX_LEN = 96;

__global__ void linear_recurrence(const double *a, const double *b, double *h,
                                  int len) {
  __shared__ double sa[2][MAX_LEN], sb[2][MAX_LEN];
  int t = threadIdx.x, i = blockIdx.x * len + t;
  int src = 0;

  sa[src][t] = t < len ? a[i] : 1.0;
  sb[src][t] = t < len ? b[i] : 0.0;
  __syncthreads();

  for (int offset = 1; offset < len; offset *= 2) {
    int dst = 1 - src;
    if (t >= offset) {
      sa[dst][t] = sa[src][t] * sa[src][t - offset];
      sb[dst][t] = sa[src][t] * sb[src][t - offset] + sb[src][t];
    } else {
      sa[dst][t] = sa[src][t];
      sb[dst][t] = sb[src][t];
    }
    src = dst;
    __syncthreads();
  }
  if (t < len)
    h[i] = sb[src][t];
}

int main() {
  const int sequences = 4, len = 83;
  dim3 block(MAX_LEN), grid(sequences);

  gradcheck::Case t("scan_hillis_steele");
  auto a = t.device<double>("a", sequences * len, 0.85, 1.05);
  auto b = t.device<double>("b", sequences * len);
  auto h = t.device<double>("h", sequences * len);

  auto grad = GRADCHECK_GRADIENT(linear_recurrence, "a, b, h");
  return t.check(
      [&] { linear_recurrence<<<grid, block>>>(a.val, b.val, h.val, len); },
      [&] {
        grad.execute_kernel(grid, block, a.val, b.val, h.val, len, a.adj, b.adj,
                            h.adj);
      });
}
