// Adjoint of table_lookup.cuh. Adds to d_x and d_table, clears d_y, does not
// write y. The scatter cannot be avoided, so each long-lived block scatters
// into its own copy of d_table in shared memory and adds that copy to global
// memory once. The table must fit in 48 KiB.
#pragma once

__global__ void __launch_bounds__(1024, 2)
    table_lookup_adjoint(const double *__restrict__ x,
                         const double *__restrict__ table, int entries, int n,
                         double *__restrict__ d_y, double *__restrict__ d_x,
                         double *d_table) {
  extern __shared__ double private_d_table[];
  for (int k = threadIdx.x; k < entries; k += blockDim.x)
    private_d_table[k] = 0.0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x) {
    double position = x[i] * (entries - 1), seed = d_y[i], old = d_x[i];
    int cell = min((int)position, entries - 2);
    double upper = seed * (position - cell);
    d_x[i] = old + seed * (table[cell + 1] - table[cell]) * (entries - 1);
    atomicAdd(&private_d_table[cell], seed - upper);
    atomicAdd(&private_d_table[cell + 1], upper);
    // Last: a store to an address whose load is still in flight is slow.
    d_y[i] = 0.0;
  }
  __syncthreads();
  for (int k = threadIdx.x; k < entries; k += blockDim.x)
    atomicAdd(&d_table[k], private_d_table[k]);
}

// multiprocessors: the card's count of them (132 on an H100 SXM).
inline void table_lookup_by_hand(const double *x, const double *table,
                                 int entries, int n, double *d_y, double *d_x,
                                 double *d_table, int multiprocessors) {
  table_lookup_adjoint<<<2 * multiprocessors, 1024, sizeof(double) * entries>>>(
      x, table, entries, n, d_y, d_x, d_table);
}
