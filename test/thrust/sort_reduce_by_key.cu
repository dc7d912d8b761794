// Copies of device_vectors, sort_by_key, reduce_by_key and the iterator pair it
// returns: squared group totals.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/inner_product.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

double cell_charge_energy(const thrust::device_vector<int> &cell,
                          const thrust::device_vector<double> &charge) {
  thrust::device_vector<int> keys = cell;
  thrust::device_vector<double> values = charge;
  thrust::sort_by_key(keys.begin(), keys.end(), values.begin());

  thrust::device_vector<int> cells(keys.size());
  thrust::device_vector<double> totals(keys.size());
  auto ends = thrust::reduce_by_key(keys.begin(), keys.end(), values.begin(),
                                    cells.begin(), totals.begin());
  return thrust::inner_product(totals.begin(), ends.second, totals.begin(),
                               0.0);
}

int main() {
  const int n = 389;
  gradcheck::Case t("sort_reduce_by_key");
  thrust::device_vector<int> cell = t.random<int>(n, 0, 41);
  thrust::device_vector<double> charge(n), d_charge(n);
  t.adopt(gradcheck::Device, "charge", charge.data().get(),
          d_charge.data().get(), n);

  auto grad = GRADCHECK_GRADIENT(cell_charge_energy, "charge");
  return t.check([&] { return cell_charge_energy(cell, charge); },
                 [&] { grad.execute(cell, charge, &d_charge); });
}
