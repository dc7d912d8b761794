// Allocation, and copies of memory by the C library.
// RUN: %cladcxx -Wno-vla %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <cstdlib>

struct Node {
  double value;
  Node *next;
};
struct Owner {
  double *data;
  explicit Owner(int n) : data(new double[n]()) {}
  ~Owner() { delete[] data; }
};

double newAndDelete(double x, double y) {
  Node *list = new Node{x, new Node{y, nullptr}};
  double product = 1;
  while (Node *head = list) {
    product *= head->value;
    list = head->next;
    delete head;
  }
  Owner *owner = new Owner(3);
  owner->data[1] += product * x;
  product = owner->data[1] + owner->data[2];
  delete owner;
  return product;
}

double mallocAndFree(double x, double y) {
  int n = x > 1 ? 3 : 5;
  double *a = (double *)malloc(n * sizeof(double));
  double *zeros = static_cast<double *>(calloc(n, sizeof(double)));
  for (int i = 0; i < n; ++i)
    a[i] = (i ? a[i - 1] : y) * x + zeros[i];
  double last = a[n - 1];
  free(a);
  free(zeros);
  return last;
}

double placementNew(double x, double y) {
  alignas(Node) char buffer[sizeof(Node)];
  Node *node = new (buffer) Node{x * y, nullptr};
  double result = node->value * x;
  node->~Node();
  return result;
}

static void copyBytes(double *to, const double *from, size_t bytes) {
  memcpy(to, from, bytes);
}
double copies(double x, double y) {
  double a[4] = {x, y, x * y, 1}, b[4] = {};
  copyBytes(b, a, x > 1 ? 16 : 24);
  Node node{x, nullptr}, other;
  std::memcpy(&other, &node, sizeof node);
  memmove(a + 1, a, 3 * sizeof *a);
  memmove(b, b + 1, 2 * sizeof *b);
  return a[3] * a[1] + b[0] * b[1] + other.value;
}

double fills(double x, double y) {
  double a[3] = {x, y, x};
  int marks[2];
  memset(a, 0, (x > 1 ? 1 : 2) * sizeof(double));
  memset(marks, 0xff, sizeof marks);
  return a[0] + a[1] * y + a[2] * x * marks[1];
}

double readsBits(double x, double y) {
  long bits;
  memcpy(&bits, &x, sizeof x);
  return bits < 0 ? x * y : x + y;
}

double reallocated(double x, double y) {
  double *p = nullptr;
  for (int n = 1; n < 4 + y; ++n) {
    p = (double *)realloc(p, n * sizeof(double));
    p[n - 1] = n > 1 ? sin(p[n - 2] * y) + p[0] : x;
  }
  p = (double *)realloc(p, 3 * sizeof(double));
  double result = p[2] * p[0];
  free(p);
  return result;
}

double variableLengths(double x, double y) {
  int n = 2 + (y > 1);
  double v[n][n + 1];
  for (int i = 0; i < n; ++i)
    for (double &cell : v[i])
      cell = x = sin(x * y + i);
  return v[0][n] * v[n - 1][1] * sizeof v;
}

double arraysOfOwners(double x, double y) {
  struct Owner {
    double *cell = new double;
    ~Owner() { delete cell; }
  };
  auto *owners = new Owner[2 + (y > 1)];
  *owners[1].cell = x * y;
  double result = *owners[1].cell * x;
  delete[] owners;
  return result;
}

int main() {
  CHECK_GRADIENT(reallocated);
  CHECK_GRADIENT(variableLengths);
  CHECK_GRADIENT(arraysOfOwners);
  CHECK_GRADIENT(newAndDelete);
  CHECK_GRADIENT(mallocAndFree);
  CHECK_GRADIENT(placementNew);
  CHECK_GRADIENT(copies);
  CHECK_GRADIENT(fills);
  CHECK_GRADIENT(readsBits);
  return failures;
}
