// European call prices; every option shares one interest rate and one
// volatility.
//
// Size: n = 2^24 doubles, spot and strike in [50, 150], expiry in [0.25, 2],
// rate = 0.03, vol = 0.25.
//
// Launch: <<<(n + 255) / 256, 256>>>.
//
// Differentiate price with respect to spot, rate and vol. The two scalars are
// passed by value, so each of their adjoints is a sum over all threads.
#pragma once

__device__ inline double normal_cdf(double x) {
  return 0.5 * erfc(-0.7071067811865476 * x);
}

__global__ void black_scholes(double *__restrict__ price,
                              const double *__restrict__ spot,
                              const double *__restrict__ strike,
                              const double *__restrict__ expiry, double rate,
                              double vol, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double spread = vol * sqrt(expiry[i]);
    double d1 =
        (log(spot[i] / strike[i]) + (rate + 0.5 * vol * vol) * expiry[i]) /
        spread;
    double d2 = d1 - spread;
    price[i] = spot[i] * normal_cdf(d1) -
               strike[i] * exp(-rate * expiry[i]) * normal_cdf(d2);
  }
}
