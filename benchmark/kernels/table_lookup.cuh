// Linear interpolation in a table that samples [0, 1] evenly: a data-dependent
// gather.
//
// Size: n = 2^25 queries, random in [0, 1); table of 4096 doubles.
//
// Launch: <<<(n + 255) / 256, 256>>>.
//
// Differentiate y with respect to x and table.
#pragma once

__global__ void table_lookup(double *__restrict__ y,
                             const double *__restrict__ x,
                             const double *__restrict__ table, int entries,
                             int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double position = x[i] * (entries - 1);
    int cell = (int)position;
    if (cell > entries - 2)
      cell = entries - 2;
    double fraction = position - cell;
    y[i] = table[cell] + fraction * (table[cell + 1] - table[cell]);
  }
}
