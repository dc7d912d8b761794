// device_vector as storage for the user's own kernel: raw_pointer_cast, swap,
// and element access from the host.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

__global__ void react_diffuse(const double *u, double *next, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double left = u[max(i - 1, 0)], right = u[min(i + 1, n - 1)];
  next[i] =
      u[i] + 0.25 * (left - 2 * u[i] + right) + 0.5 * u[i] * (1 - u[i] * u[i]);
}

double final_mass(const thrust::device_vector<double> &initial, double inflow) {
  int n = initial.size();
  thrust::device_vector<double> u(initial), next(n);
  for (int step = 0; step < 3; ++step) {
    u[0] = inflow;
    react_diffuse<<<(n + 63) / 64, 64>>>(thrust::raw_pointer_cast(u.data()),
                                         thrust::raw_pointer_cast(next.data()),
                                         n);
    u.swap(next);
  }
  double outflow = u.back();
  return thrust::reduce(u.begin(), u.end()) - outflow * inflow;
}

int main() {
  const int n = 199;
  gradcheck::Case t("raw_pointer_kernel");
  thrust::device_vector<double> initial(n), d_initial(n);
  t.adopt(gradcheck::Device, "initial", initial.data().get(),
          d_initial.data().get(), n);
  auto inflow = t.host<double>("inflow", 1, 0.3, 0.6);

  auto grad = GRADCHECK_GRADIENT(final_mass, "initial, inflow");
  return t.check(
      [&] { return final_mass(initial, *inflow.val); },
      [&] { grad.execute(initial, *inflow.val, &d_initial, inflow.adj); });
}
