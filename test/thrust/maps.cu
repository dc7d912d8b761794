// Containers, iterators, policies and the algorithms that map. Each result has
// a row of `out` to itself.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"

#include <thrust/adjacent_difference.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/replace.h>
#include <thrust/reverse.h>
#include <thrust/sequence.h>
#include <thrust/universal_vector.h>

using Reals = thrust::device_vector<double>;
// An end pointer then lies at the start of a GPU's next allocation.
constexpr int N = 320, Rows = 14;

struct Wave {
  double phase;
  const double *amplitude;
  __host__ __device__ double operator()(double v) const {
    return *amplitude * sin(v + phase);
  }
};

struct Rotate {
  double angle;
  template <class Tuple> __device__ void operator()(Tuple pair) const {
    double u = thrust::get<0>(pair), v = thrust::get<1>(pair);
    thrust::get<0>(pair) = cos(angle) * u - sin(angle) * v;
    thrust::get<1>(pair) = sin(angle) * u + cos(angle) * v;
  }
};

void maps(const Reals &x, const double *raw, const int *places, double a,
          Reals &out) {
  auto row = [&](int number) { return out.begin() + number * N; };
  thrust::device_ptr<const double> y(raw);

  thrust::fill(row(0), row(1), a * a);
  thrust::sequence(row(1), row(2), a, 0.01 * a);
  thrust::transform(x.rbegin(), x.rend(), thrust::make_constant_iterator(a),
                    row(2), thrust::divides<double>());
  thrust::copy_n(thrust::make_transform_iterator(
                     thrust::make_permutation_iterator(
                         y, thrust::device_pointer_cast(places)),
                     Wave{a, raw}),
                 N, row(3));

  thrust::copy(x.begin(), x.end(), row(4));
  thrust::copy(y, y + N, row(5));
  auto pairs = thrust::make_zip_iterator(row(4), row(5));
  thrust::for_each(pairs, pairs + N, Rotate{a});

  thrust::copy(x.begin(), x.end(), row(6));
  thrust::adjacent_difference(row(6), row(7), row(6),
                              thrust::multiplies<double>());

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  double *seventh = thrust::raw_pointer_cast(&out[7 * N]);
  thrust::for_each_n(thrust::cuda::par_nosync.on(stream),
                     thrust::make_counting_iterator(0), N,
                     [=] __device__(int i) { seventh[i] *= a + raw[i]; });
  using namespace thrust::placeholders;
  thrust::transform(thrust::cuda::par.on(stream), seventh, seventh + N,
                    seventh + N, a * _1 * _1);
  cudaStreamDestroy(stream);

  thrust::host_vector<double> on_host = x;
  thrust::transform(on_host.begin(), on_host.end(), on_host.begin(),
                    Wave{a, &a});
  Reals grown = on_host;
  grown.push_back(a);
  grown.resize(N + 3);
  grown.erase(grown.begin(), grown.begin() + 3);
  grown[1] += x[2] * x.back();
  grown[2] = grown.front();
  std::vector<double> plain(N);
  thrust::copy(grown.begin(), grown.end(), plain.begin());
  thrust::copy(plain.begin(), plain.end(), row(9));

  thrust::universal_vector<double> shared(x.begin(), x.end());
  shared[5] *= a;
  thrust::transform(thrust::device, shared.begin(), shared.end(), row(10),
                    [] __device__(double v) { return exp(v); });

  // Both ends of each cell's adjoint are updated at once.
  thrust::transform(x.begin(), x.end(), x.rbegin(), row(11),
                    thrust::multiplies<double>());
  thrust::reverse(row(12), row(13));
  thrust::replace_if(row(13), row(14), _1 < 0.0, a);
}

int main() {
  gradcheck::Case t("maps");
  Reals x(N), d_x(N), out(Rows * N), d_out(Rows * N);
  t.adopt(gradcheck::Device, "x", x.data().get(), d_x.data().get(), N);
  auto y = t.device<double>("y", N);
  auto a = t.host<double>("a", 1, 0.5, 1);
  t.adopt(gradcheck::Device, "out", out.data().get(), d_out.data().get(),
          out.size());
  const int *places = t.passive(t.random<int>(N, 0, N));

  auto grad = clad::gradient(maps, "x, raw, a, out");
  return t.check([&] { maps(x, y.val, places, *a.val, out); },
                 [&] {
                   grad.execute(x, y.val, places, *a.val, out, &d_x, y.adj,
                                a.adj, &d_out);
                 });
}
