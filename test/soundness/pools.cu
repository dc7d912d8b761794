// Host programs on tensors and adjoints that are carved from one allocation,
// and on pointers that lie outside theirs.
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

using gradcheck::require;

constexpr int n = 8;
constexpr size_t bytes = n * sizeof(double);

// Hands out adjacent tensors, each of whose bytes the case then checks.
class Pool {
public:
  Pool(const char *name, size_t tensors) : test(name) {
    require(cudaMallocManaged(&base_, tensors * bytes));
  }
  Pool(const Pool &) = delete;
  ~Pool() { cudaFree(base_); }

  double *scratch() {
    double *tensor = base_ + n * taken_++;
    std::fill_n(tensor, n, 0.25);
    return tensor;
  }
  void list(const char *name, double *value, double *adjoint) {
    test.adopt(gradcheck::Managed, name, value, adjoint, n, 0.2, 0.8);
  }

  gradcheck::Case test;

private:
  double *base_ = nullptr;
  size_t taken_ = 0;
};

__global__ void mix(double *next, const double *u, const double *w) {
  int i = threadIdx.x;
  next[i] = sin(u[i] * u[(i + 1) % n]) + w[i] * u[i];
}
__global__ void scatter(double *u, const double *w, const int *order) {
  u[order[threadIdx.x]] *= w[threadIdx.x];
}

void evolve(double *u, double *work, const double *w, const int *order,
            int steps) {
  for (int step = 0; step < steps; ++step) {
    mix<<<1, n>>>(work, u, w);
    cudaMemset(work + 1, 0, sizeof(double));
    cudaMemcpy(u, work, bytes, cudaMemcpyDefault);
    if (order && step % 2) {
      scatter<<<1, n>>>(u, w, order);
      cudaDeviceSynchronize();
      u[2] += 0.5 * u[3];
    }
  }
  cudaDeviceSynchronize();
}

void checkEvolve(const char *name, size_t tensors, bool scatters,
                 size_t budget) {
  Pool pool(name, tensors);
  double *u = pool.scratch(), *work = pool.scratch(), *dw = pool.scratch(),
         *other = pool.scratch(), *w = pool.scratch(), *du = pool.scratch();
  pool.list("u", u, du);
  pool.list("w", w, dw);
  pool.list("other", other, pool.scratch());
  int *order = scatters ? pool.test.passive(pool.test.permutation(n)) : nullptr;
  auto gradient = GRADCHECK_GRADIENT(evolve, "u, w");
  clad::set_memory_budget(budget);
  pool.test.check([&] { evolve(u, work, w, order, 14); },
                  [&] {
                    work[0] = 7;
                    gradient.execute(u, work, w, order, 14, du, dw);
                    require((work[0] == 7) == (gradcheck::currentCall.mode ==
                                               gradcheck::Mode::AdjointOnly),
                            "the workspace is put back with adjoint_only");
                  });
  clad::set_memory_budget(0);
}

__global__ void start(double *const *work, const double *x) {
  work[0][threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
// Its gradient must write the workspace too, to read a neighbour's element.
__global__ void advance(double *const *work, const double *x) {
  int i = threadIdx.x;
  work[0][i] = sin(work[0][i]);
  __syncthreads();
  double next = work[0][(i + 1) % n] * x[i];
  __syncthreads();
  work[0][i] += next;
}
__global__ void finish(double *y, double *const *work) {
  y[threadIdx.x] = work[0][threadIdx.x];
}

void throughTable(double *y, const double *x, double *const *work, int steps) {
  start<<<1, n>>>(work, x);
  for (int step = 0; step < steps; ++step)
    advance<<<1, n>>>(work, x);
  finish<<<1, n>>>(y, work);
  cudaDeviceSynchronize();
}

void checkTable(const char *name, size_t budget) {
  Pool pool(name, 8);
  double *x = pool.scratch(), *work = pool.scratch(), *y = pool.scratch(),
         *dx = pool.scratch(), *other = pool.scratch(), *dy = pool.scratch();
  pool.list("x", x, dx);
  pool.list("y", y, dy);
  pool.list("other", other, pool.scratch());
  auto **table = reinterpret_cast<double **>(pool.scratch());
  table[0] = work;
  auto gradient = GRADCHECK_GRADIENT(throughTable, "y, x");
  clad::set_memory_budget(budget);
  pool.test.check([&] { throughTable(y, x, table, 14); },
                  [&] { gradient.execute(y, x, table, 14, dy, dx); });
  clad::set_memory_budget(0);
}

__global__ void square(double *u, const double *x, int first) {
  u[first + threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
__global__ void lastOf(double *y, const double *begin, const double *end) {
  *y = *begin * begin[1] * double(end - begin);
}

// The kernel's pointer lies in the allocation before its buffer.
double shifted(const double *x, int length) {
  double *lower, *upper, result;
  cudaMalloc(&lower, length * sizeof(double));
  cudaMalloc(&upper, length * sizeof(double));
  square<<<1, n>>>(upper - length, x, length);
  lastOf<<<1, 1>>>(lower, upper, upper + 100);
  cudaMemset(upper, 0, bytes);
  cudaMemcpy(&result, lower, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(lower);
  cudaFree(upper);
  return result;
}

int main() {
  checkEvolve("one pool", 7, false, 0);
  checkEvolve("a small budget in a large pool", 1 << 14, false, 10 * bytes);
  checkEvolve("indices from data", 7, true, 0);
  checkEvolve("indices from data, and checkpoints", 7, true, 16 * 7 * bytes);
  checkTable("a workspace in a table", 0);
  checkTable("a workspace in a table, and checkpoints", 8 * 8 * bytes);

  gradcheck::Case t("pointers outside their buffers");
  auto x = t.device<double>("x", n, 0.5, 1);
  auto gradient = clad::gradient(shifted, "x");
  t.check([&] { return shifted(x.val, 16384); },
          [&] { gradient.execute(x.val, 16384, x.adj); });
}
