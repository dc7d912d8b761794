// Threads that meet in global memory: across a barrier, by storing one value,
// and through atomics whose order does not matter.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int BLOCK = 72, N = 2 * BLOCK;

// In place: each cell is read by two neighbours and then overwritten.
__global__ void exchanged(double *x, double *y) {
  double *row = x + blockIdx.x * BLOCK;
  int t = threadIdx.x;
  for (int step = 1; step <= 3; ++step) {
    double v = row[(t + step) % BLOCK] * cos(row[(t + 40) % BLOCK]) + row[t];
    __syncthreads();
    row[t] = v;
    __syncthreads();
  }
  y[blockIdx.x * BLOCK + t] = row[BLOCK - 1 - t];
}

// The seed of a cell counts once, however many threads store to it.
__global__ void same_value(const double *x, double *y) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  y[0] = x[0] * x[1];
  y[1 + blockIdx.x] = sin(x[2 + blockIdx.x]);
  y[3 + i / 5] = x[i / 5] * x[i / 5];
}

// The later read might be of y[0], so adjoint_only makes the store and takes it
// back, while other threads are still to make theirs.
__global__ void same_value_undone(const double *x, double *y) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  y[0] = x[0] * x[1];
  if (i > 0)
    y[i] *= x[i];
}

__global__ void same_value_shared(const double *x, double *y) {
  __shared__ double scale;
  int i = blockIdx.x * BLOCK + threadIdx.x;
  scale = exp(x[blockIdx.x]);
  __syncthreads();
  y[i] = scale * x[i];
}

template <class Word>
__device__ double add_by_swapping(double *cell, double value) {
  auto *word = reinterpret_cast<unsigned long long *>(cell);
  unsigned long long old = *static_cast<Word *>(word), assumed;
  do {
    assumed = old;
    old =
        atomicCAS(word, assumed,
                  __double_as_longlong(value + __longlong_as_double(assumed)));
  } while (assumed != old);
  return __longlong_as_double(old);
}

// The first read is usually a plain one. Where threads contend that is a race,
// if a harmless one, and the simulator would report it.
__global__ void swap_loop(const double *x, double *y) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  add_by_swapping<volatile unsigned long long>(y + i % 9, x[i] * x[i]);
  if (i < 9)
    add_by_swapping<unsigned long long>(y + 9 + i, sin(x[i]));
}

// Integer atomics choose the winner, and a plain read takes its value.
__global__ void winners(const double *x, double *y) {
  __shared__ int least, most;
  int t = threadIdx.x;
  const double *row = x + blockIdx.x * BLOCK;
  if (t == 0)
    least = most = 1000 * BLOCK;
  __syncthreads();
  int key = int(1000 * (row[t] + 1)) * BLOCK + t;
  atomicMin(&least, key);
  atomicMax(&most, key);
  __syncthreads();
  y[blockIdx.x * BLOCK + t] =
      (row[t] - row[least % BLOCK]) / (row[most % BLOCK] - row[least % BLOCK]);
}

#define CHECK_MAP(kernel)                                                      \
  {                                                                            \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {2, BLOCK}, x, y);                         \
  }

int main() {
  CHECK_MAP(exchanged);
  CHECK_MAP(same_value);
  CHECK_MAP(same_value_undone);
  CHECK_MAP(same_value_shared);
  CHECK_MAP(swap_loop);
  CHECK_MAP(winners);
}
