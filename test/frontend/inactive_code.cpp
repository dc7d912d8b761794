// Code that no derivative passes through runs once, whatever is in it.
// RUN: %cladcxx %s -o %t
// RUN: %t | FileCheck %s --match-full-lines --implicit-check-not={{.}}
#include "Inputs/check.h"

#include <atomic>
#include <chrono>
#include <cstdarg>
#include <iomanip>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <stdexcept>

// CHECK:      printf 6.0 text -3
// CHECK-NEXT: stream 6.00 c 6.000000
// CHECK-NEXT: prints
double prints(double x, double y) {
  double product = x * y;
  assert(product > 0 && "positive");
  printf("printf %.1f %s %lld\n", product, "text", -3LL);
  std::string label = "stream";
  std::ostringstream text;
  text << label + " " << std::fixed << std::setprecision(2) << product;
  std::cout << text.str() << ' ' << 'c' << " " << std::to_string(product)
            << std::endl;
  puts(__func__);
  return product;
}

int *watched;
void bump() { ++*watched; }
void (*bumpsWatched)() = bump;
double synchronises(double x, double y) {
  std::atomic<int> factor(1);
  factor.store(3);
  std::once_flag flag;
  int count = 0, seen = 4;
  std::call_once(flag, [&] { count = 2; });
  watched = &seen;
  bumpsWatched();
  watched = nullptr;
  return factor * x + count * seen * y;
}

static std::mt19937 engine(1);
static double lastDraw;
double drawsAndTimes(double x, double y) {
  auto start = std::chrono::steady_clock::now();
  std::normal_distribution<double> normal(0, 1);
  lastDraw = normal(engine) + rand() % 2;
  std::chrono::duration<double> spent =
      std::chrono::steady_clock::now() - start;
  return x * lastDraw + (spent.count() >= 0) * y;
}

double throws(double x, double y) {
  if (x < 0)
    throw std::invalid_argument("negative: " + std::to_string(x));
  return y > 0 ? x * y : throw 3;
}

static int calls = 0;
static int withGoto(int n) {
  ++calls;
again:
  if (n > 10) {
    n /= 2;
    goto *&&again;
  }
  return n;
}
static int withTry(double v) {
  try {
    return throws(v, 1) > 0;
  } catch (const std::exception &) {
    return 7;
  }
}
static int variadicSum(int count, ...) {
  va_list list;
  va_start(list, count);
  int sum = 0;
  while (count--)
    sum += va_arg(list, int);
  va_end(list);
  return sum;
}
template <int N> struct Counter {
  template <class T> T viaArray(int n) const {
    int lengths[n];
    lengths[0] = N;
    return lengths[0];
  }
  friend int hiddenFriend(Counter) {
    goto *&&done;
  done:
    return N;
  }
};
static std::atomic<int> visits;
double unlowerableCallees(double x, double y) {
  ++visits;
  auto local = [](int n) {
    goto *&&done;
  done:
    return n;
  };
  return x * (withGoto(24) + withTry(-1) + variadicSum(2, 1, 2)) +
         y * (Counter<4>().viaArray<long>(2) + hiddenFriend(Counter<5>()) +
              local(1));
}

struct Base {
  virtual ~Base() = default;
  virtual int order() const { return 1; }
};
struct Derived : Base {
  int order() const override { return 4; }
};
double virtualCalls(double x, double y) {
  Base *object = new Derived;
  Derived local;
  auto method = &Base::order;
  double result = x * object->order() + y * (local.*method)();
  delete object;
  return result;
}

static int next() { return ++calls; }
double staticLocals(double x, double y) {
  static int first = next();
  static std::map<int, int> counts;
  return x * first + y * ++counts[1];
}

double assembly(double x, double y) {
  int n = 3;
  asm volatile("" : "+r"(n) : "r"(n + 1) : "memory");
  return x * n + y;
}

int main() {
  CHECK_EXACTLY(prints, 2, 3, 3, 2);

  Evaluation drawn = evaluate<drawsAndTimes>(2, 3);
  EXPECT_EQUAL(drawn.dx, lastDraw);
  EXPECT_EQUAL(drawn.dy, 1);

  CHECK_EXACTLY(throws, 2, 3, 3, 2);
  try {
    evaluate<throws>(-1, 3);
  } catch (const std::invalid_argument &error) {
    // CHECK-NEXT: negative: -1.000000
    puts(error.what());
  }

  CHECK_EXACTLY(unlowerableCallees, 2, 3, 16, 10);
  EXPECT_EQUAL(calls, 1);
  EXPECT_EQUAL(visits, 1);
  CHECK_EXACTLY(virtualCalls, 2, 3, 4, 4);

  // The gradient initialises the variables, and the function shares them.
  CHECK_EXACTLY(staticLocals, 2, 3, 2, 1);
  EXPECT_EQUAL(staticLocals(10, 1), 22);
  CHECK_EXACTLY(synchronises, 2, 3, 3, 10);
  CHECK_EXACTLY(assembly, 2, 3, 3, 1);
  return failures;
}
