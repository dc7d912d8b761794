// thrust::gather with repeated indices, thrust::scatter by a permutation, a zip
// iterator into a tuple functor.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/gather.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/scatter.h>
#include <thrust/transform_reduce.h>

using Reals = thrust::device_vector<double>;
using Indices = thrust::device_vector<int>;

struct LogisticLoss {
  __host__ __device__ double
  operator()(const thrust::tuple<double, double> &p) const {
    return log(1 + exp(-thrust::get<0>(p) * thrust::get<1>(p)));
  }
};

double embedding_loss(const Reals &table, const Indices &ids,
                      const Reals &feature, const Indices &order) {
  Reals looked_up(ids.size()), shuffled(ids.size());
  thrust::gather(ids.begin(), ids.end(), table.begin(), looked_up.begin());
  thrust::scatter(feature.begin(), feature.end(), order.begin(),
                  shuffled.begin());
  auto pairs = thrust::make_zip_iterator(
      thrust::make_tuple(looked_up.begin(), shuffled.begin()));
  return thrust::transform_reduce(pairs, pairs + ids.size(), LogisticLoss(),
                                  0.0, thrust::plus<double>());
}

int main() {
  const int n = 355, entries = 29;
  gradcheck::Case t("gather_scatter_zip");
  Indices ids = t.random<int>(n, 0, entries), order = t.permutation(n);
  Reals table(entries), d_table(entries), feature(n), d_feature(n);
  t.adopt(gradcheck::Device, "table", table.data().get(), d_table.data().get(),
          entries, -2, 2);
  t.adopt(gradcheck::Device, "feature", feature.data().get(),
          d_feature.data().get(), n, -2, 2);

  auto grad = GRADCHECK_GRADIENT(embedding_loss, "table, feature");
  return t.check(
      [&] { return embedding_loss(table, ids, feature, order); },
      [&] { grad.execute(table, ids, feature, order, &d_table, &d_feature); });
}
