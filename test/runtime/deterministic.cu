// With opts::deterministic, adjoints are right, and the same bit for bit under
// every schedule of the simulator and in every run on a GPU.
//
// RUN: %quickxx %s -o %t -Werror
// RUN: %run %t
// RUN: %sim --seed 1 %t once > %t.1
// RUN: %sim --seed 2 %t once > %t.2
// RUN: diff %t.1 %t.2
#include "kernelcheck.h"
#include <cstring>
using namespace gradcheck;

constexpr auto exactly = clad::opts::deterministic;
constexpr int cells = 40, threads = 96, blocks = 3, n = threads * blocks - 5;

// A table, a parameter and a sum of the primal's, each common to many threads.
template <class T>
__global__ void lookup(T *total, const T *table, const int *index, T s) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(total, sin(s * table[index[i]] + i) * exp(T(i % 23 - 11)));
}

// Sums in shared memory that are read again, in both sweeps.
__global__ void normalise(double *y, const double *x, const int *index) {
  __shared__ double bins[8], mean;
  int i = (blockIdx.x * blockDim.x + threadIdx.x) % n;
  if (threadIdx.x < 8)
    bins[threadIdx.x] = 1;
  __syncthreads();
  atomicAdd(&bins[index[i] % 8], x[i] * x[i]);
  __syncthreads();
  mean = bins[0] + bins[1];
  __syncthreads();
  y[blockIdx.x * blockDim.x + threadIdx.x] =
      x[i] / bins[index[(i + 1) % n] % 8] * mean;
}

// The later kernel depends on the rounding of the earlier one's atomics.
__global__ void magnify(double *total) { *total = sin(*total); }
__global__ void smooth(double *to, const double *from) {
  to[threadIdx.x] = from[threadIdx.x] * from[(threadIdx.x + 1) % cells];
}
double program(const double *table, const int *index, double s) {
  double *total, *a, *b, result;
  cudaMalloc(&a, cells * sizeof *a);
  cudaMalloc(&b, cells * sizeof *b);
  smooth<<<1, cells>>>(a, table);
  smooth<<<1, cells>>>(b, a);
  cudaMalloc(&total, sizeof result);
  cudaMemset(total, 0, sizeof result);
  lookup<<<blocks, threads>>>(total, b, index, s * 1e-4);
  magnify<<<1, 1>>>(total);
  cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(total);
  cudaFree(a);
  cudaFree(b);
  return result;
}

__global__ void pick(double *y, const double *x) {
  y[threadIdx.x] = x[threadIdx.x / 3 % 4];
}

template <class T> std::vector<T> waves(int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = std::sin(T(1) + i);
  return values;
}

int repeats = 5;

// `run(deterministic)` gives outputs and adjoints.
template <class Run> void compare(const char *name, double tolerance, Run run) {
  auto first = run(true), usual = run(false);
  double largest = 0;
  for (double value : usual)
    largest = std::fmax(largest, std::fabs(value));
  std::printf("%s:", name);
  for (size_t i = 0; i < first.size(); ++i) {
    require(std::fabs(first[i] - usual[i]) < tolerance * largest, name);
    std::printf(" %a", double(first[i]));
  }
  for (int i = 0; i < repeats; ++i)
    require(run(true) == first, "the same bits");
  std::puts("");
}

template <class T>
std::vector<T> joined(std::initializer_list<const Cells<T> *> parts) {
  std::vector<T> all;
  for (const Cells<T> *part : parts)
    for (T value : part->read())
      all.push_back(value);
  return all;
}

template <class T> void checkLookup(const int *index, double tolerance) {
  auto exact = clad::gradient<exactly>(lookup<T>, "total, table, s");
  auto usual = clad::gradient(lookup<T>, "total, table, s");
  compare("lookup", tolerance, [&](bool isExact) {
    Cells<T> total{0}, dTotal{1}, table(waves<T>(cells)), dTable(cells, 1),
        dS{0};
    auto launch = [&](auto &g) {
      require(g.execute_kernel(blocks, threads, total.get(), table.get(), index,
                               T(0.7), dTotal.get(), dTable.get(), dS.get()));
    };
    isExact ? launch(exact) : launch(usual);
    return joined({&total, &dTable, &dS});
  });
}

int main(int argc, char **) {
  if (argc > 1)
    repeats = 0;
  std::vector<int> places(n);
  for (int i = 0; i < n; ++i)
    places[i] = i * i / 3 % cells;
  Cells<int> index(places);
  checkLookup<double>(index.get(), 1e-13);
  checkLookup<float>(index.get(), 1e-5);

  compare("shared", 1e-13, [&](bool isExact) {
    Cells<> x(waves<double>(n)), dX(n, 0), y(blocks * threads, 0),
        dY(waves<double>(blocks * threads));
    auto launch = [&](auto g) {
      require(g.execute_kernel(blocks, threads, y.get(), x.get(), index.get(),
                               dY.get(), dX.get()));
    };
    isExact ? launch(clad::gradient<exactly>(normalise, "y, x"))
            : launch(clad::gradient(normalise, "y, x"));
    return joined({&y, &dX});
  });

  compare("program", 1e-9, [&](bool isExact) {
    Cells<> table(waves<double>(cells)), dTable(cells, 0);
    double dS = 0;
    auto call = [&](auto g) {
      g.execute(table.get(), index.get(), 0.7, dTable.get(), &dS);
    };
    isExact ? call(clad::gradient<exactly>(program, "table, s"))
            : call(clad::gradient(program, "table, s"));
    std::vector<double> all = dTable.read();
    all.push_back(dS);
    return all;
  });

  // Sums that fill much of the tape's memory are dropped after each launch.
  require(clad::set_tape_limit(1 << 19));
  checkLookup<double>(index.get(), 1e-13);
  require(clad::set_tape_limit(0));

  // The sum is exact over the whole range, where any order would round.
  Cells<> x(4, 1.), dX(4, 0.), y(12, 0.);
  Cells<> dY{1e300,    3, -1e300, 5e-324,   1e-310, -1e-310,
             INFINITY, 1, 2,      -0x1p-60, -1,     1};
  require(clad::gradient<exactly>(pick, "y, x")
              .execute_kernel(1, 12, y.get(), x.get(), dY.get(), dX.get()));
  dX.expect("exact sums", {3, 5e-324, INFINITY, -0x1p-60}, 0);
}
