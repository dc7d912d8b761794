// device_vector, thrust::transform with a stateful functor and with a built-in
// one (in place), thrust::reduce.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>

struct Morse {
  double stiffness;
  __host__ __device__ double operator()(double r) const {
    double e = 1 - exp(-stiffness * (r - 1));
    return e * e;
  }
};

double bond_energy(const thrust::device_vector<double> &length,
                   const thrust::device_vector<double> &depth,
                   double stiffness) {
  thrust::device_vector<double> energy(length.size());
  thrust::transform(length.begin(), length.end(), energy.begin(),
                    Morse{stiffness});
  thrust::transform(energy.begin(), energy.end(), depth.begin(), energy.begin(),
                    thrust::multiplies<double>());
  return thrust::reduce(energy.begin(), energy.end(), 0.0,
                        thrust::plus<double>());
}

int main() {
  const int n = 531;
  gradcheck::Case t("transform_reduce_functor");
  thrust::device_vector<double> length(n), d_length(n), depth(n), d_depth(n);
  t.adopt(gradcheck::Device, "length", length.data().get(),
          d_length.data().get(), n, 0.6, 2);
  t.adopt(gradcheck::Device, "depth", depth.data().get(), d_depth.data().get(),
          n, 1, 2);
  auto stiffness = t.host<double>("stiffness", 1, 1, 2);

  auto grad = GRADCHECK_GRADIENT(bond_energy, "length, depth, stiffness");
  return t.check([&] { return bond_energy(length, depth, *stiffness.val); },
                 [&] {
                   grad.execute(length, depth, *stiffness.val, &d_length,
                                &d_depth, stiffness.adj);
                 });
}
