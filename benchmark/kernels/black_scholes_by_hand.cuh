// Adjoint of black_scholes.cuh. Adds to d_spot, *d_rate and *d_vol, clears
// d_price, does not write price. The scalar adjoints are summed in registers,
// then across the warp, and reach memory as one atomic per warp of a
// grid-stride launch. It uses the closed-form delta, rho and vega, in which two
// density terms cancel; a mechanical adjoint evaluates one more exp.
#pragma once

#include <algorithm>

__global__ void black_scholes_adjoint(const double *__restrict__ spot,
                                      const double *__restrict__ strike,
                                      const double *__restrict__ expiry,
                                      double rate, double vol, int n,
                                      double *__restrict__ d_price,
                                      double *__restrict__ d_spot,
                                      double *d_rate, double *d_vol) {
  double rho = 0.0, vega = 0.0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x) {
    double s = spot[i], k = strike[i], t = expiry[i], seed = d_price[i],
           old = d_spot[i];
    double root = sqrt(t), spread = vol * root;
    double d1 = (log(s / k) + (rate + 0.5 * vol * vol) * t) / spread;
    double d2 = d1 - spread;
    d_spot[i] = old + seed * 0.5 * erfc(-0.7071067811865476 * d1);
    rho += seed * k * t * exp(-rate * t) * 0.5 * erfc(-0.7071067811865476 * d2);
    vega += seed * s * root * 0.3989422804014327 * exp(-0.5 * d1 * d1);
    // Last: clearing it while its load is in flight doubles the run time.
    d_price[i] = 0.0;
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    rho += __shfl_xor_sync(0xffffffffu, rho, lanes);
    vega += __shfl_xor_sync(0xffffffffu, vega, lanes);
  }
  if (threadIdx.x % 32 == 0) {
    atomicAdd(d_rate, rho);
    atomicAdd(d_vol, vega);
  }
}

inline void black_scholes_by_hand(const double *spot, const double *strike,
                                  const double *expiry, double rate, double vol,
                                  int n, double *d_price, double *d_spot,
                                  double *d_rate, double *d_vol) {
  black_scholes_adjoint<<<std::min((n + 255) / 256, 4096), 256>>>(
      spot, strike, expiry, rate, vol, n, d_price, d_spot, d_rate, d_vol);
}
