// clad::differentiate: specs, orders, vector mode and singular points.
// RUN: %cladcxx -Wall -Wextra -Werror %s -o %t
// RUN: %t
#include "frontend/Inputs/check.h"

#include <complex>
#include <vector>

double mixed(double x, double y) { return x * x * y + std::sin(x); }
double cube(double x) { return x * x * x; }
float scaled(float x, int n) { return x * n * n; }
int counted(int n) { return n * n * n; }

void specs() {
  EXPECT_EQUAL(clad::differentiate(mixed, "x").execute(2, 3), 12 + std::cos(2));
  EXPECT_EQUAL(clad::differentiate(&mixed, 1)(2, 3), 4);
  EXPECT_EQUAL(clad::differentiate(cube).getFunctionPtr()(2), 12);
  EXPECT_EQUAL(clad::differentiate(scaled, "n").execute(0.25F, 3), 1.5);
  EXPECT_EQUAL(clad::differentiate(counted).execute(2), 12);
  auto [slope, status] = clad::differentiate(cube).evaluate(3);
  EXPECT_EQUAL(slope, 27);
  EXPECT_EQUAL(status, 0);
}

struct Vec {
  double x, y;
};
struct Tagged {
  int tag;
};
struct Body : Tagged {
  Vec pos;
  float mass[2];
  const double *charge;
};
double energy(Body b, const Body &other) {
  b.pos.x -= other.pos.x;
  return b.pos.x * b.pos.x * b.mass[1] * other.charge[1];
}
double norm(const double *a, int n) {
  return n ? a[n - 1] * a[n - 1] + norm(a, n - 1) : 0;
}
double inPlace(double *a, double &total) {
  for (int i = 1; i < 3; ++i)
    a[i] *= a[i - 1];
  total *= a[2];
  return total;
}
double contained(const std::vector<double> &v, std::array<double, 2> w) {
  return v[0] * v[1] * w[1];
}
double grid(double m[][2]) { return m[0][1] * m[1][0]; }

void memory() {
  const double charge[] = {0, 7};
  Body b{{0}, {5, 0}, {0, 3}, charge}, other{{0}, {1, 0}, {0, 0}, charge};
  EXPECT_EQUAL(clad::differentiate(energy, "b.pos.x").execute(b, other), 168);
  EXPECT_EQUAL(clad::differentiate(energy, "1.pos.x").execute(b, other), -168);
  EXPECT_EQUAL(clad::differentiate(energy, "b.mass[1]").execute(b, other), 112);
  EXPECT_EQUAL(clad::differentiate(energy, "other.charge[1]")(b, other), 48);
  EXPECT_EQUAL(clad::differentiate(energy, "b.pos.y").execute(b, other), 0);

  static const double fixed[] = {1, 2, 3};
  EXPECT_EQUAL(clad::differentiate(norm, "a[1]").execute(fixed, 3), 4);
  double a[] = {2, 3, 5}, total = 7;
  EXPECT_EQUAL(clad::differentiate(inPlace, "a[1]").execute(a, total), 70);
  EXPECT_EQUAL(total, 210);
  EXPECT_EQUAL(clad::differentiate(inPlace, "total").execute(a, total), 360);
  EXPECT_EQUAL(clad::differentiate(contained, "v[1]").execute({2, 3}, {0, 5}),
               10);
  EXPECT_EQUAL(clad::differentiate(contained, "w[1]").execute({2, 3}, {0, 5}),
               6);
  double m[2][2] = {{1, 2}, {3, 4}};
  EXPECT_EQUAL(clad::differentiate(grid, "m[1][0]").execute(m), 2);
}

struct Spring {
  double stiffness, length;
  double operator()() const { return stiffness * length * length; }
  double force(double x) const volatile && { return stiffness * x; }
  double stretch(double by) {
    length *= by;
    return (*this)();
  }
};
Vec polar(double r, double angle) {
  return {r * std::cos(angle), r * std::sin(angle)};
}
std::complex<double> spin(double t) {
  return std::complex<double>(t, 1) * std::complex<double>(t, t);
}

void objects() {
  Spring s{2, 3};
  EXPECT_EQUAL(clad::differentiate(s, "length").execute(), 12);
  EXPECT_EQUAL(clad::differentiate(&s, 0).execute(), 9);
  EXPECT_EQUAL(clad::differentiate(Spring{1, 1}, "length").execute(s), 12);
  EXPECT_EQUAL(clad::differentiate(&Spring::stretch).execute(s, 2), 72);
  EXPECT_EQUAL(s.length, 6);
  EXPECT_EQUAL(clad::differentiate(&Spring::force).execute(s, 1), 2);
  double k = 4;
  EXPECT_EQUAL(clad::differentiate([&](double x) { return k * x * x; })(3), 24);
  EXPECT_EQUAL(clad::differentiate(polar, "angle").execute(2, 0).y, 2);
  EXPECT_EQUAL(clad::differentiate<2>(polar, "angle").execute(2, 0).x, -2);
  EXPECT_EQUAL(clad::differentiate(spin).execute(3).imag(), 7);
}

double history[4];
/// x^4, by way of a variable, a buffer of the caller's and the heap.
double roundabout(double x, double *work, int n) {
  std::vector<double> powers;
  history[n] = work[n] = x;
  for (int i = 0; i < 2; ++i)
    powers.push_back(history[1] * work[1]);
  return powers[0] * powers[1];
}
/// The same, in a vector of the caller's that grows.
double logged(double x, std::vector<double> &log) {
  log.assign(1, x);
  for (int i = 1; i < 4; ++i)
    log.push_back(log.front() * log.back());
  return log.back();
}
double bowl(double x) { return std::exp(x * x); }
double logGamma(double x) { return std::lgamma(x); }

void orders() {
  double work[2];
  EXPECT_EQUAL(clad::differentiate(roundabout, "x").execute(2, work, 1), 32);
  EXPECT_EQUAL(clad::differentiate<2>(roundabout, "x").execute(2, work, 1), 48);
  EXPECT_EQUAL(
      clad::differentiate<clad::order::third>(roundabout, "x")(3, work, 1), 72);
  std::vector<double> log;
  EXPECT_EQUAL(clad::differentiate<2>(logged, "x").execute(2, log), 48);
  EXPECT_EQUAL(clad::differentiate(logged, "x").execute(2, log), 32);
  EXPECT_EQUAL(log.size(), 4);
  // Each tangent is 0 here, but its own tangent is not.
  EXPECT_EQUAL(clad::differentiate<clad::order::second>(bowl).execute(0), 2);
  EXPECT_EQUAL(clad::differentiate<4>(bowl).execute(0), 12);
  EXPECT_EQUAL(clad::differentiate<2>(logGamma).execute(1), M_PI * M_PI / 6);
  EXPECT_EQUAL(clad::differentiate<2>(logGamma).execute(-0.5),
               M_PI * M_PI / 2 + 4);
  EXPECT_EQUAL(clad::differentiate<4>(logGamma).execute(1),
               std::pow(M_PI, 4) / 15);
  double a[] = {2, 3, 5}, total = 1;
  EXPECT_EQUAL(clad::differentiate<2>(inPlace, "a[0]").execute(a, total), 0);
}

int runs = 0;
double three(double x, const float &y, double z) {
  ++runs;
  std::vector<double> v(2, x * y);
  return v[0] * v[1] + z;
}

void vectorMode() {
  double dx = 0, dz = 0;
  float dy = 0;
  clad::differentiate<clad::opts::vector_mode>(three).execute(2, 3, 0, &dx, &dy,
                                                              &dz);
  EXPECT_EQUAL(dx, 36);
  EXPECT_EQUAL(dy, 24);
  EXPECT_EQUAL(dz, 1);
  EXPECT_EQUAL(runs, 1);
  double a[] = {1, 2}, da[2] = {};
  clad::differentiate<clad::vector_mode>(norm, "a").execute(
      a, 2, clad::array_ref<double>(da, 2));
  EXPECT_EQUAL(da[1], 4);
  Spring s{2, 3};
  dx = 0;
  clad::differentiate<clad::vector_mode>(&Spring::stretch, "by")
      .execute(s, 2, &dx);
  EXPECT_EQUAL(dx, 72);
}

double roots(const double *a, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += std::sqrt(a[i]);
  return sum;
}
double weighted(double x, double w) { return w * std::sqrt(x) + x; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)) + x; }
double clipped(double x) { return std::fmax(std::log(x), 0.0) + x; }

void singularPoints() {
  double a[] = {0, 4};
  EXPECT_EQUAL(clad::differentiate(roots, "a[1]").execute(a, 2), 0.25);
  EXPECT_EQUAL(clad::differentiate(weighted, "x").execute(0, 0), 1);
  EXPECT_EQUAL(clad::differentiate(sigmoid).execute(-1000), 1);
  EXPECT_EQUAL(clad::differentiate(clipped).execute(-1), 1);
}

void append(std::vector<double> &v, double s) {
  for (int i = 0; i < 3; ++i)
    v.push_back(v.back() * s);
}

void products() {
  const double a[] = {1, 2}, direction[] = {10, 100};
  EXPECT_EQUAL(
      clad::jacobian_vector_product(norm, "a").execute(a, 2, direction), 420);
  std::vector<double> v = {2}, dv = {1};
  const double ds = 10;
  clad::jacobian_vector_product(append).execute(v, 3, &dv, &ds);
  EXPECT_EQUAL(dv.size(), 4);
  EXPECT_EQUAL(dv.back(), 27 + 540);
}

constexpr double average(double x, double y) { return (x + y) / 2; }
constexpr double fold(const double *a, const Vec &v, int n) {
  double product = n > 3 ? fold(a, v, n - 1) : v.y;
  for (int i = 0; i < n && i < 3; ++i)
    product *= a[i] > 0 ? a[i] : 1;
  return product;
}
#define product not_expanded
constexpr double immediate(double y) {
  const double a[] = {2, 3, 5};
  auto slope = clad::differentiate<clad::immediate_mode>(average, "x");
  return slope.execute(4, 7) +
         clad::differentiate<clad::immediate_mode>(fold, "v.y")(a, Vec{0, y},
                                                                3) +
         clad::differentiate<2, clad::immediate_mode>(fold,
                                                      "a[1]")(a, Vec{0, y}, 4);
}
static_assert(immediate(1) == 0.5 + 30 + 200);
#undef product

int main() {
  specs();
  memory();
  objects();
  orders();
  vectorMode();
  singularPoints();
  products();
  EXPECT_EQUAL(immediate(2), 0.5 + 30 + 400);
  return failures;
}
