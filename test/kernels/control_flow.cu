// break, continue, switch with fall-through, do-while and a return from inside
// a loop, all divergent.
#include "gradcheck.h"

enum Effect { Bypass, Gain, Drive, SoftClip, Mute, NumEffects };

__global__ void effect_chain(const double *in, const int *effects,
                             const double *amount, double *out, int n,
                             int slots) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  double s = in[i];
  for (int k = 0; k < slots; ++k) {
    int effect = effects[i * slots + k];
    if (effect == Bypass)
      continue;
    switch (effect) {
    case Gain:
      s *= amount[k];
      break;
    case Drive:
      s += amount[k] * s * s * s;
      [[fallthrough]];
    case SoftClip:
      s = 1.5 * tanh(s);
      break;
    default:
      if (fabs(s) < 0.2) {
        out[i] = 0.1 * s;
        return;
      }
    }
    if (fabs(s) > 1.8)
      break;
  }
  do {
    s *= 0.9 - 0.05 * s * s / (1 + s * s);
  } while (fabs(s) > 0.5);
  out[i] = s;
}

int main() {
  const int n = 333, slots = 6;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("control_flow");
  int *effects = t.passive(t.random<int>(n * slots, 0, NumEffects));
  auto in = t.device<double>("in", n, -1.5, 1.5);
  auto amount = t.device<double>("amount", slots, 0.6, 1.6);
  auto out = t.device<double>("out", n);

  auto grad = GRADCHECK_GRADIENT(effect_chain, "in, amount, out");
  return t.check(
      [&] {
        effect_chain<<<grid, block>>>(in.val, effects, amount.val, out.val, n,
                                      slots);
      },
      [&] {
        grad.execute_kernel(grid, block, in.val, effects, amount.val, out.val,
                            n, slots, in.adj, amount.adj, out.adj);
      });
}
