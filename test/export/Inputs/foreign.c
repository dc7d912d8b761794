/* Compiled for the host, and not optimised. */
#include <assert.h>
#include <math.h>

static const float weights[] = {0.5F, 0.25F};

static float weight(int k) {
  assert(k < 2);
  return weights[k];
}

void spin(const float *in, float *out) {
  for (int k = 0; k < 2; ++k)
    out[k] = weight(k) * powf(in[k], 1.5F);
}

void spin_pullback(const float *in, float *out, float *d_in, float *d_out) {
  for (int k = 0; k < 2; ++k) {
    d_in[k] += d_out[k] * weight(k) * 1.5F * sqrtf(in[k]);
    d_out[k] = 0;
  }
}

double swell(double x) { return tanh(x); }

struct Pair {
  double a, b;
};
double product(struct Pair p) { return p.a * p.b; }
