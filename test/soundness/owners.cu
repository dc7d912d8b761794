// The seeds of a listed object are for the buffers that it has at the end.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

#include <memory>
using namespace gradcheck;

struct Column {
  int size;
  std::unique_ptr<double[]> values;

  explicit Column(int size) : size(size), values(new double[size]()) {}
};
void assign(Column &y, const Column &x, double k) {
  Column scaled(x.size);
  for (int i = 0; i < x.size; ++i)
    scaled.values[i] = k * x.values[i];
  y = std::move(scaled);
}

void checkAssignment() {
  Column x(2), y(2), d_x(2), d_y(2);
  x.values[0] = 3, x.values[1] = 5;
  d_y.values[0] = 1, d_y.values[1] = 10;
  double d_k = 0;
  clad::gradient(assign).execute(y, x, 2, &d_y, &d_x, &d_k);
  require(d_k == 53 && d_x.values[0] == 2 && d_x.values[1] == 20 &&
              d_y.values[1] == 0,
          "an assigned column");
  d_k = 1;
  clad::jacobian_vector_product(assign).execute(y, x, 2, &d_y, &d_x, &d_k);
  require(d_y.values[0] == 7 && d_y.values[1] == 45, "its tangent");
}

struct Fields {
  double *now, *next;
};
__global__ void scale(double *next, const double *now, double k) {
  next[threadIdx.x] = k * now[threadIdx.x];
}
void advance(Fields &f, double k, int steps) {
  for (int step = 0; step < steps; ++step) {
    scale<<<1, 2>>>(f.next, f.now, k);
    std::swap(f.now, f.next);
  }
}

void checkSwaps(int steps) {
  Cells<> now{1, 2}, next{0, 0}, d_now{1, 10}, d_next{0, 0};
  Fields f = {now.get(), next.get()}, d_f = {d_now.get(), d_next.get()};
  double d_k = 0, power = 1 << steps;
  clad::gradient(advance, "f, k").execute(f, 2, steps, &d_f, &d_k);
  d_now.expect("swapped fields", {power, 10 * power});
  require(d_k == 21 * steps * power / 2, "their factor");
}

int main() {
  checkAssignment();
  checkSwaps(2);
  checkSwaps(3);
}
