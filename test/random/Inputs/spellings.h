// What the programs of spellings.py share.
#ifndef SPELLINGS_H
#define SPELLINGS_H

#include "../../kernelcheck.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

// The first spelling of a kernel gives the adjoints that the others must.
inline std::vector<float> expected;

template <class Gradient>
void check(const char *name, Gradient gradient, unsigned blocks,
           unsigned threads, int rows, int columns, bool isFirst) {
  std::vector<float> values(rows * columns);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = 0.1f * float(1 + i % 11);
  gradcheck::Cells<float> x(values), y(values), d_x(values.size(), 100),
      d_y(std::vector<float>(values.rbegin(), values.rend()));
  gradcheck::require(gradient.execute_kernel(
      blocks, threads, x.get(), y.get(), rows, columns, d_x.get(), d_y.get()));
  if (isFirst)
    expected = d_x.read();
  gradcheck::require(expected[1] != 100, "an adjoint that changes");
  d_x.expect(name, expected, 1e-6);
}

#endif
