// transform_reduce over counting iterators with a device lambda that captures a
// raw pointer and a scalar.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

double arc_length(const thrust::device_vector<double> &height, double dx) {
  thrust::device_vector<double> squashed(height.size());
  thrust::transform(height.begin(), height.end(), squashed.begin(),
                    [] __device__(double h) { return tanh(h); });

  const double *y = thrust::raw_pointer_cast(squashed.data());
  auto segment = [=] __host__ __device__(int i) -> double {
    double dy = y[i + 1] - y[i];
    return sqrt(dx * dx + dy * dy);
  };
  int segments = height.size() - 1;
  return thrust::transform_reduce(thrust::device,
                                  thrust::make_counting_iterator(0),
                                  thrust::make_counting_iterator(segments),
                                  segment, 0.0, thrust::plus<double>());
}

int main() {
  const int n = 407;
  gradcheck::Case t("device_lambda");
  thrust::device_vector<double> height(n), d_height(n);
  t.adopt(gradcheck::Device, "height", height.data().get(),
          d_height.data().get(), n);
  auto dx = t.host<double>("dx", 1, 0.2, 0.4);

  auto grad = GRADCHECK_GRADIENT(arc_length, "height, dx");
  return t.check([&] { return arc_length(height, *dx.val); },
                 [&] { grad.execute(height, *dx.val, &d_height, dx.adj); });
}
