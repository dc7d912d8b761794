// Ties of max, min and abs in every spelling, and lengths at 0. Finite
// differences say little here, so the slopes are given.
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

#include <algorithm>
#include <cuda/std/__algorithm_>
#include <cuda_fp16.h>
using namespace gradcheck;

using Reals = std::vector<double>;

// Thread i computes y[i] by formula i from the pair x[2i], x[2i + 1].
template <class Formulas> __global__ void each(const double *x, double *y) {
  unsigned i = threadIdx.x;
  y[i] = Formulas::at(i, x + 2 * i);
}

struct Point {
  double a, b, by_a, by_b;
};

template <class Formulas>
void expectSlopes(const char *name, const std::vector<Point> &points) {
  Reals input, wanted, along, moved;
  for (Point p : points) {
    input.insert(input.end(), {p.a, p.b});
    wanted.insert(wanted.end(), {p.by_a, p.by_b});
    along.insert(along.end(), {1, 4});
    moved.push_back(p.by_a + 4 * p.by_b);
  }
  auto n = unsigned(points.size());
  Cells<> x(input), y(n, 0), d_x(2 * n, 0), d_y(n, 1), direction(along);
  require(clad::gradient(each<Formulas>)
              .execute_kernel(1, n, x.get(), y.get(), d_x.get(), d_y.get()));
  d_x.expect(name, wanted);
  require(
      clad::jacobian_vector_product(each<Formulas>)
          .execute_kernel(1, n, x.get(), y.get(), direction.get(), d_y.get()));
  d_y.expect(name, moved);
}

__device__ double larger(double a, double b) {
  if (a >= b)
    return a;
  return b;
}

struct Extremes {
  static constexpr unsigned count = 18;
  __device__ static double at(unsigned i, const double *x) {
    double a = x[0], b = x[1], m = a;
    switch (i) {
    case 0:
      return fmax(a, b);
    case 1:
      return fminf(a, b);
    case 2:
      return std::max(x[0], x[1]);
    case 3:
      return std::min(a, b);
    case 4:
      return std::max({a, b});
    case 5:
      return cuda::std::max(a, b);
    case 6:
      return a > b ? a : b;
    case 7:
      return larger(a, b);
    case 8:
      if (b < m)
        m = b;
      return m;
    case 9:
      return b + fdim(a, b);
    case 10:
      return b + (a > b ? a - b : 0);
    case 11:
      return (a + b + fabs(a - b)) / 2;
    case 12:
      return (a + b + (a < b ? b - a : a - b)) / 2;
    case 13:
      return std::clamp(a, b, 5.0);
    case 14:
      return a < -5 ? -5 : a > b ? b : a;
    case 15:
      return a < b ? b : a > 5 ? 5 : a;
    case 16:
      return __half2float(__hmax(__double2half(a), __double2half(b)));
    default:
      return b + __saturatef(a - b);
    }
  }
};

// Each is smooth, though its parts are not.
struct Smooth {
  __device__ static double at(unsigned i, const double *x) {
    double a = x[0], b = x[1];
    if (i == 0)
      return fmax(a, b) + log1p(exp(-fabs(a - b)));
    if (i == 1)
      return (a > b ? a : b) + log1p(exp(-std::abs(b - a)));
    if (i == 2) {
      double e = exp(-fabs(a - b));
      return a >= b ? 1 / (1 + e) : e / (1 + e);
    }
    if (i == 3)
      return copysign(log1p(fabs(a - b)), a - b);
    if (i == 4)
      return std::min(a, b) +
             (b > a ? log1p(exp(b - a)) : a - b + log1p(exp(b - a)));
    if (i == 5) {
      double top = a, sum = 1;
      if (b > top) {
        sum = sum * exp(top - b) + 1;
        top = b;
      } else {
        sum += exp(b - top);
      }
      return top + log(sum);
    }
    return fmax(a, a) + fmin(b, b);
  }
};

struct Lengths {
  __device__ static double at(unsigned i, const double *x) {
    double a = x[0], b = x[1], parts[] = {a, b};
    switch (i) {
    case 0:
      return a + sqrt(a * a + 3 * b * b);
    case 1:
      return a + hypot(a, b) + norm3d(a, b, 0) + norm(2, parts);
    case 2:
      return a + pow(pow(fabs(a), 3) + pow(fabs(b), 3), 1 / 3.0);
    case 3:
      return a + sqrt(fmax(a * a + b * b - 2 * a * b, 0.0));
    case 4:
      return a + copysign(a, 1.0) + (b < 0 ? -b : b) +
             (a > 0   ? a
              : a < 0 ? -a
                      : 0);
    default:
      return a + sqrt(b + 4);
    }
  }
};

__global__ void searches(const double *x, double *y, int rows, int columns) {
  double top = -INFINITY, least = INFINITY, first = -INFINITY;
  int place = 0;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j)
      top = fmax(top, x[i * columns + j]);
  for (int i = rows * columns - 1; i >= 0; --i)
    if (i != 1 && x[i] < least)
      least = x[i];
  for (int i = 0; i < rows * columns; ++i)
    if (x[i] > first)
      first = x[i], place = i;
  y[0] = top + 8 * least + 64 * first + place;
}

__global__ void in_memory(double *x, int *positives) {
  __shared__ double top[2];
  unsigned i = threadIdx.x;
  if (x[i] > 0)
    atomicAdd(positives, 1);
  if (x[i] < 0)
    x[i] = 0;
  top[i] = x[i];
  __syncthreads();
  if (i == 0 && top[1] > top[0])
    top[0] = top[1];
  __syncthreads();
  x[i] += 4 * top[0];
}

__global__ void square(const double *x, double *sum) {
  atomicAdd(sum, x[threadIdx.x] * x[threadIdx.x]);
}
__global__ void root(double *sum) { *sum = sqrt(*sum); }
void length(const double *x, double *sum) {
  square<<<1, 2>>>(x, sum);
  root<<<1, 1>>>(sum);
}

double softplus(double z) {
  return std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z)));
}
double plain_root(double x) { return std::sqrt(x); }
double keeps_values(double a, double b) { return a > b ? a : b; }

// Each thread finds the maximum by itself, and starts from its own part.
template <int Spelling> __global__ void logSumExp(const double *x, double *y) {
  __shared__ double parts[4], sum;
  double own = x[threadIdx.x], top = own;
  parts[threadIdx.x] = own;
  if (threadIdx.x == 0)
    sum = 0;
  __syncthreads();
  for (int k = 0; k < 4; ++k) {
    if (Spelling == 0)
      top = fmax(top, parts[k]);
    if (Spelling == 1 && parts[k] > top)
      top = parts[k];
    if (Spelling == 4)
      top = fmax(top, x[k]);
    if (Spelling == 2)
      top = fmax(__shfl_sync(15, own, k), top);
  }
  if (Spelling == 3)
    top = fmax(fmax(fmax(fmax(own, parts[0]), parts[1]), parts[2]), parts[3]);
  if (Spelling == 5) {
    top = fmax(own, parts[threadIdx.x ^ 1]);
    top = fmax(top, __shfl_xor_sync(15, top, 2));
  }
  atomicAdd(&sum, exp(own - top));
  __syncthreads();
  if (threadIdx.x == 0)
    *y = log(sum) + top;
}

template <int Spelling> void expectSoftmax() {
  Cells<> x{1, 1, 1 - std::log(2.0), 1}, y{0}, d_x(4, 0), d_y{7};
  require(clad::gradient(logSumExp<Spelling>)
              .execute_kernel(1, 4, x.get(), y.get(), d_x.get(), d_y.get()));
  d_x.expect("a softmax with ties", {2, 2, 1, 2});
}

int main() {
  expectSoftmax<0>();
  expectSoftmax<1>();
  expectSoftmax<2>();
  expectSoftmax<3>();
  expectSoftmax<4>();
  expectSoftmax<5>();
  expectSlopes<Extremes>("extremes",
                         std::vector<Point>(Extremes::count, {2, 2, 0.5, 0.5}));
  expectSlopes<Smooth>("smooth", {{2, 2, 0.5, 0.5},
                                  {2, 2, 0.5, 0.5},
                                  {2, 2, 0.25, -0.25},
                                  {2, 2, 1, -1},
                                  {2, 2, 0.5, 0.5},
                                  {2, 2, 0.5, 0.5},
                                  {2, 2, 1, 1}});
  std::vector<Point> origins(5, {0, 0, 1, 0});
  origins.push_back({0, 0, 1, 0.25});
  expectSlopes<Lengths>("lengths", origins);

  {
    Cells<> x{3, 1, 1, 3, 1, 3}, y(1, 0), d_x(6, 0), d_y(1, 1);
    require(clad::gradient(searches, "x, y")
                .execute_kernel(1, 1, x.get(), y.get(), 2, 3, d_x.get(),
                                d_y.get()));
    d_x.expect("searches", {64.25, 0, 4, 0.25, 4, 0.5});
  }
  {
    Cells<> x(2, 0), d_x(2, 1);
    Cells<int> positives(1, 0);
    require(clad::gradient(in_memory, "x")
                .execute_kernel(1, 2, x.get(), positives.get(), d_x.get()));
    d_x.expect("in memory", {2.5, 2.5});
  }
  {
    Cells<> x(2, 0), sum(1, 0), d_x(2, 0), d_sum(1, 1);
    clad::gradient(length).execute(x.get(), sum.get(), d_x.get(), d_sum.get());
    d_x.expect("a length from two kernels", {0, 0});
  }

  double second = 0, slope = 0, other = 0;
  clad::hessian(softplus).execute(0, &second);
  require(second == 0.25 && clad::differentiate<2>(softplus).execute(0) == 0.25,
          "the curvature of a smooth sum");
  clad::gradient(plain_root).execute(0, &slope);
  require(std::isinf(slope), "a root that is no length");
  auto value = [&](double a, double b) {
    return clad::gradient(keeps_values).evaluate(a, b, &slope, &other).value;
  };
  require(std::signbit(value(0.0, -0.0)) && std::isnan(value(1, NAN)) &&
              value(NAN, 1) == 1,
          "the values of a maximum");
}
