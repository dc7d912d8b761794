// Pointer parameters advanced in place, *p++ reads and writes, a loop that ends
// on a pointer comparison.
#include "gradcheck.h"

__global__ void fir_decimate(const float *signal, const float *taps, float *out,
                             int channels, int length, int num_taps) {
  int ch = blockIdx.x * blockDim.x + threadIdx.x;
  if (ch >= channels)
    return;

  int out_length = (length - num_taps) / 2 + 1;
  signal += ch * length;
  out += ch * out_length;
  for (const float *last = signal + length - num_taps; signal <= last;
       signal += 2) {
    const float *s = signal;
    const float *h = taps + num_taps;
    float acc = 0.f;
    while (h != taps)
      acc += *s++ * *--h;
    *out++ = acc;
  }
}

int main() {
  const int channels = 45, length = 23, num_taps = 5;
  dim3 block(32), grid(2);

  gradcheck::Case t("pointer_bumping");
  auto signal = t.device<float>("signal", channels * length);
  auto taps = t.device<float>("taps", num_taps);
  auto out = t.device<float>("out", channels * ((length - num_taps) / 2 + 1));

  auto grad = GRADCHECK_GRADIENT(fir_decimate, "signal, taps, out");
  return t.check(
      [&] {
        fir_decimate<<<grid, block>>>(signal.val, taps.val, out.val, channels,
                                      length, num_taps);
      },
      [&] {
        grad.execute_kernel(grid, block, signal.val, taps.val, out.val,
                            channels, length, num_taps, signal.adj, taps.adj,
                            out.adj);
      });
}
