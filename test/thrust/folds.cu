// Reductions and scans, over more than one tile. Each result has a place in
// `out` to itself.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t 270000
// RUN: %if gpu %{ %run %t 135000000 %}
#include "kernelcheck.h"

#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/scan.h>
#include <thrust/transform_reduce.h>

using Reals = thrust::device_vector<double>;
constexpr int N = 1100, Rows = 5;

/// v -> slope * v + offset. These do not commute.
struct Line {
  double slope, offset;
};
struct Compose {
  __host__ __device__ Line operator()(Line first, Line then) const {
    return {then.slope * first.slope, then.slope * first.offset + then.offset};
  }
};
struct Step {
  double decay;
  __host__ __device__ Line operator()(double v) const { return {decay, v}; }
};
struct Offset {
  __host__ __device__ double operator()(Line line) const { return line.offset; }
};

void folds(const Reals &x, const int *keys, double a, Reals &out) {
  auto row = [&](int number) { return out.begin() + number * N; };

  thrust::device_vector<Line> lines(N);
  auto steps = thrust::make_transform_iterator(x.begin(), Step{0.8 * a});
  thrust::inclusive_scan(steps, steps + N, lines.begin(), Compose());
  thrust::transform(lines.begin(), lines.end(), row(0), Offset());

  thrust::inclusive_scan_by_key(thrust::device, keys, keys + N, row(1), row(1));
  thrust::exclusive_scan_by_key(thrust::device, keys, keys + N, x.begin(),
                                row(2), a, thrust::equal_to<int>(),
                                thrust::multiplies<double>());
  thrust::exclusive_scan(row(3), row(4), row(3), a);

  row(4)[0] =
      thrust::reduce(x.begin(), x.end(), a, thrust::multiplies<double>());
  row(4)[1] =
      thrust::reduce(x.begin(), x.end(), 0.0, thrust::maximum<double>());
  row(4)[2] = *thrust::min_element(x.begin(), x.end());
  row(4)[3] = *thrust::max_element(x.begin(), x.end());
  row(4)[4] = a * thrust::count(x.begin(), x.end(), 7.0);
  row(4)[5] =
      thrust::reduce(x.begin(), x.begin(), a, thrust::multiplies<double>());
}

/// The gradient of one result by x.
template <class Gradient>
std::vector<double> gradientOf(Gradient &grad,
                               const std::vector<double> &values,
                               const int *keys, int result) {
  Reals x = values, d_x(N), out(Rows * N), d_out(Rows * N);
  d_out[result] = 1;
  double d_a = 0;
  grad.execute(x, keys, 1, out, &d_x, &d_a, &d_out);
  std::vector<double> adjoints(N);
  thrust::copy(d_x.begin(), d_x.end(), adjoints.begin());
  return adjoints;
}

void expectOnly(const std::vector<double> &adjoints, int place, double value) {
  for (int i = 0; i < N; ++i) {
    if (adjoints[i] != (i == place ? value : 0)) {
      std::printf("FAIL: adjoint %d is %g\n", i, adjoints[i]);
      std::exit(1);
    }
  }
}

double sumOfScan(Reals &x) {
  thrust::inclusive_scan(x.begin(), x.end(), x.begin());
  return thrust::reduce(x.begin(), x.end());
}

// A scan has three levels above 2^18 items, and four above 2^27.
void checkLongScan(int n) {
  Reals x(n, 1), d_x(n);
  double value = clad::gradient(sumOfScan).evaluate(x, &d_x).value;
  gradcheck::require(std::abs(value / (0.5 * n * (n + 1)) - 1) < 1e-14,
                     "the long scan is wrong");
  for (int i : {0, 511, 512, n / 2, n - 1})
    gradcheck::require(d_x[i] == n - i, "its gradient is wrong");
}

int main(int, char **argv) {
  checkLongScan(std::stoi(argv[1]));
  gradcheck::Case t("folds");
  Reals x(N), d_x(N), out(Rows * N), d_out(Rows * N);
  t.adopt(gradcheck::Device, "x", x.data().get(), d_x.data().get(), N, 0.95,
          1.05);
  auto a = t.host<double>("a", 1, 0.5, 1);
  t.adopt(gradcheck::Device, "out", out.data().get(), d_out.data().get(),
          out.size());
  // Short runs, and one that crosses a whole tile.
  std::vector<int> runs(N);
  for (int i = 0; i < N; ++i)
    runs[i] = i > 500 && i < 1050 ? -1 : i / 7;
  const int *keys = t.passive(runs);

  auto grad = clad::gradient(folds, "x, a, out");
  t.check([&] { folds(x, keys, *a.val, out); },
          [&] { grad.execute(x, keys, *a.val, out, &d_x, a.adj, &d_out); });

  // A product with one zero, and with two. A tie goes to the first.
  std::vector<double> values(N, 1);
  values[300] = values[40] = values[900] = 2;
  values[700] = 0;
  expectOnly(gradientOf(grad, values, keys, 4 * N), 700, 8);
  values[800] = 0;
  expectOnly(gradientOf(grad, values, keys, 4 * N), 0, 0);
  // The maximum shares a tie, and the position of one does not.
  values[900] = 1;
  std::vector<double> shares = gradientOf(grad, values, keys, 4 * N + 1);
  shares[300] -= 0.5;
  expectOnly(shares, 40, 0.5);
  expectOnly(gradientOf(grad, values, keys, 4 * N + 2), 700, 1);
  expectOnly(gradientOf(grad, values, keys, 4 * N + 3), 40, 1);
}
