// Sorts and selections, by values that carry derivatives. Each result has a row
// of `out` to itself.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"

#include <thrust/device_vector.h>
#include <thrust/find.h>
#include <thrust/inner_product.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

using Reals = thrust::device_vector<double>;
constexpr int N = 600, Rows = 4;

struct ByDistance {
  double centre;
  __host__ __device__ bool operator()(double u, double v) const {
    return fabs(u - centre) < fabs(v - centre);
  }
};
struct IsAbove {
  double bound;
  __host__ __device__ bool operator()(double v) const { return v > bound; }
};
struct HaveOneSign {
  __host__ __device__ bool operator()(double u, double v) const {
    return u * v > 0;
  }
};

double orders(const Reals &x, double a, Reals &out) {
  auto row = [&](int number) { return out.begin() + number * N; };
  thrust::sort(row(0), row(1), ByDistance{a});
  auto end = thrust::copy_if(x.begin(), x.end(), row(1), IsAbove{a});
  auto kept = thrust::remove_if(row(2), row(3), IsAbove{a});
  thrust::fill(kept, row(3), 0.0);
  thrust::unique_copy(x.begin(), x.end(), row(3), HaveOneSign());
  return a * end[-1] * *thrust::find_if(x.begin(), x.end(), IsAbove{0.9});
}

Reals sorted(Reals x) {
  thrust::sort(x.begin(), x.end(), ByDistance{0});
  return x;
}
void replace(const Reals &x, Reals &out) { out = sorted(x); }

// The seeds are those of the vector, though its buffer is now another.
bool movesSeeds() {
  Reals x = {3, -1, 2}, out(3), d_x(3), d_out = {10, 20, 30};
  clad::gradient(replace).execute(x, out, &d_x, &d_out);
  return out == Reals{-1, 2, 3} && d_x == Reals{30, 10, 20} &&
         d_out == Reals(3);
}

double convolved(const Reals &x, double a) {
  Reals y = x;
  y[0] *= a;
  thrust::sort(y.begin(), y.end(), ByDistance{0});
  return thrust::inner_product(y.begin(), y.end(), y.rbegin(), 0.0);
}

// The last key stands for its run, and an exclusive scan has the type of its
// initial value.
double asThrust(const Reals &x) {
  Reals keys(x.size()), sums(x.size()), whole(x.size());
  thrust::reduce_by_key(x.begin(), x.end(), x.begin(), keys.begin(),
                        sums.begin(), HaveOneSign());
  thrust::exclusive_scan(x.begin(), x.end(), whole.begin(), 0);
  return keys[0] + 10 * whole[2];
}
bool computesAsThrust() {
  Reals x = {1.25, 1.5, -2}, d_x(3);
  return clad::gradient(asThrust).evaluate(x, &d_x).value == asThrust(x) &&
         d_x == Reals{0, 1, 0};
}

int main() {
  if (!computesAsThrust())
    return std::puts("FAIL: a stand-in differs from Thrust"), 1;
  // The sorted values are -1, 2 and 3 a, whose convolution is 4 - 6 a.
  if (clad::differentiate(convolved, "a").execute(Reals{3, -1, 2}, 1) != -6)
    return std::puts("FAIL: forward mode"), 1;
  if (!movesSeeds())
    return std::puts("FAIL: the seeds of a replaced vector"), 1;
  gradcheck::Case t("orders");
  Reals x(N), d_x(N), out(Rows * N), d_out(Rows * N);
  t.adopt(gradcheck::Device, "x", x.data().get(), d_x.data().get(), N);
  auto a = t.host<double>("a", 1, 0.2, 0.4);
  t.adopt(gradcheck::Device, "out", out.data().get(), d_out.data().get(),
          out.size(), -20, 20);

  auto grad = clad::gradient(orders);
  return t.check([&] { return orders(x, *a.val, out); },
                 [&] { grad.execute(x, *a.val, out, &d_x, a.adj, &d_out); });
}
