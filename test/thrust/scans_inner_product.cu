// inclusive_scan with plus, exclusive_scan with multiplies and inner_product:
// present value of a savings plan.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "gradcheck.h"
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/inner_product.h>
#include <thrust/scan.h>

double present_value(const thrust::device_vector<double> &deposits,
                     const thrust::device_vector<double> &factors) {
  thrust::device_vector<double> balance(deposits.size());
  thrust::device_vector<double> discount(factors.size());
  thrust::inclusive_scan(deposits.begin(), deposits.end(), balance.begin());
  thrust::exclusive_scan(factors.begin(), factors.end(), discount.begin(), 1.0,
                         thrust::multiplies<double>());
  return thrust::inner_product(balance.begin(), balance.end(), discount.begin(),
                               0.0);
}

int main() {
  const int n = 301;
  gradcheck::Case t("scans_inner_product");
  thrust::device_vector<double> deposits(n), d_deposits(n), factors(n),
      d_factors(n);
  t.adopt(gradcheck::Device, "deposits", deposits.data().get(),
          d_deposits.data().get(), n);
  t.adopt(gradcheck::Device, "factors", factors.data().get(),
          d_factors.data().get(), n, 0.98, 1.01);

  auto grad = GRADCHECK_GRADIENT(present_value, "deposits, factors");
  return t.check(
      [&] { return present_value(deposits, factors); },
      [&] { grad.execute(deposits, factors, &d_deposits, &d_factors); });
}
