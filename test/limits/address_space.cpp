// Scratch adjoints on the host fit in the address space that a batch system
// allows, and alias as their primals do.
// RUN: %cladcxx -std=c++17 -O1 %s -o %t && %t
#include "clad/Differentiator/Differentiator.h"

#include <sys/resource.h>
#include <vector>

double reflect(double x, double *first, double *second, long last) {
  for (long i : {0L, last})
    first[i] = x * x;
  return first[0] * second[last] + (second[0] *= x) * 0;
}

int main() {
  rlimit limit = {2UL << 30, 2UL << 30};
  if (setrlimit(RLIMIT_AS, &limit))
    return 2;
  static double global[4];
  double local[4];
  std::vector<double> small(4), large(1 << 24);
  auto gradient = clad::gradient(reflect, "x");
  int failures = 0;
  for (auto [buffer, length] : {std::pair(+global, 4L),
                                {local, 4},
                                {small.data(), 4},
                                {large.data(), large.size()}}) {
    double slope = 0;
    gradient.execute(2, buffer, buffer, length - 1, &slope);
    failures += slope != 32;
  }
  return failures;
}
