// Custom derivatives of methods, operators and constructors, and of functions
// that are defined in another file.
// RUN: %cladcxx -DELSEWHERE -c %s -o %t.o
// RUN: %cladcxx -Wall -Werror %s %t.o -o %t
// RUN: %t
#include <cmath>
#include <vector>

struct Point {
  double x, y;
};
struct Grid {
  double cells[4];
  double &at(int i);
  double &operator[](int i);
};
double wave(double a, double b);
double bump(double a, const double &width);
void rotate(Point &p, double angle);
Point polar(double radius, double angle);
void apply(const double *matrix, const double *in, double *out);
double law(const double *strain, const Point &moduli);
double energy(const std::vector<double> &v);

// These rules are elsewhere too.
namespace clad::custom_derivatives {
void law_pullback(const double *strain, const Point &moduli, double d,
                  double *d_strain, Point *d_moduli);
void energy_pullback(const std::vector<double> &v, double d,
                     std::vector<double> *d_v);
} // namespace clad::custom_derivatives

#ifdef ELSEWHERE
double &Grid::at(int i) { return cells[i]; }
double &Grid::operator[](int i) { return cells[3 - i]; }
double wave(double a, double b) { return sin(a * b); }
double bump(double a, const double &width) { return exp(-a * a / width); }
Point polar(double radius, double angle) {
  return {radius * cos(angle), radius * sin(angle)};
}
void rotate(Point &p, double angle) {
  p = polar(hypot(p.x, p.y), atan2(p.y, p.x) + angle);
}
void apply(const double *matrix, const double *in, double *out) {
  for (int i : {0, 1})
    out[i] = matrix[2 * i] * in[0] + matrix[2 * i + 1] * in[1];
}
double law(const double *strain, const Point &moduli) {
  return moduli.x * strain[0] * strain[1] + moduli.y;
}
double energy(const std::vector<double> &v) { return v[0] * v.back(); }

void clad::custom_derivatives::law_pullback(const double *strain,
                                            const Point &moduli, double d,
                                            double *d_strain, Point *d_moduli) {
  d_strain[0] += d * moduli.x * strain[1];
  d_strain[1] += d * moduli.x * strain[0];
  d_moduli->x += d * strain[0] * strain[1];
  d_moduli->y += d;
}
void clad::custom_derivatives::energy_pullback(const std::vector<double> &v,
                                               double d,
                                               std::vector<double> *d_v) {
  (*d_v)[0] += d * v.back();
  d_v->back() += d * v[0];
}
#else
#include "frontend/Inputs/check.h"

CLAD_NONDIFFERENTIABLE double hidden(double v) { return v; }

struct Spring {
  double stiffness, rest;
  Spring(double k, double length)
      : stiffness(hidden(k * k)), rest(hidden(length)) {}
  explicit Spring(double k) : stiffness(k), rest(1) {}
  double force(double at) const { return hidden(stiffness * (at - rest)); }
  void stiffen(double by) { stiffness = hidden(stiffness * by); }
  double operator()(double at) const { return hidden(stiffness * at); }
  Spring &operator+=(const Spring &other) {
    stiffness += hidden(other.stiffness);
    return *this;
  }
  explicit operator double() const { return hidden(rest * rest); }
  const double &length() const { return rest; }
  static double damping(double v) { return hidden(v * v); }
};
Point operator*(Point p, double s) {
  return {hidden(p.x * s), hidden(p.y * s)};
}

// The same names as Spring's, without rules.
struct Mass {
  double m;
  explicit Mass(double m) : m(m) {}
  double force(double a) const { return m * a; }
  double operator()(double a) const { return m + a; }
};
struct SoftSpring : Spring {
  using Spring::Spring;
  double force(double at) const { return stiffness * at * at; }
};

template <class T> class Buffer {
public:
  Buffer(int size, T step) : cells(new T[size]), size(size) {
    for (int i = 0; i < size; ++i)
      cells[i] = hidden(step * step * i);
  }
  Buffer(const Buffer &) = delete;
  ~Buffer() { delete[] cells; }
  T &operator[](int i) { return cells[i]; }
  void square() {
    for (int i = 0; i < size; ++i)
      cells[i] = hidden(cells[i] * cells[i]);
  }
  T *cells;
  int size;
};

struct Series {
  std::vector<double> terms;
  void append(double v) { terms.push_back(hidden(v * v)); }
};

namespace clad::custom_derivatives {
void wave_pullback(double a, double b, double d, double *d_a, double *d_b) {
  *d_a += d * b * cos(a * b);
  *d_b += d * a * cos(a * b);
}
ValueAndPushforward<double, double> bump_pushforward(double a,
                                                     const double &width,
                                                     double d_a,
                                                     const double &d_width) {
  double v = bump(a, width);
  return {v, v * a / width * (a / width * d_width - 2 * d_a)};
}
void rotate_pullback(Point &p, double angle, Point *d_p, double *d_angle) {
  rotate(p, angle);
  *d_angle += d_p->y * p.x - d_p->x * p.y;
  double c = cos(angle), s = sin(angle);
  *d_p = {c * d_p->x + s * d_p->y, c * d_p->y - s * d_p->x};
}
void polar_pullback(double radius, double angle, Point d, double *d_radius,
                    double *d_angle) {
  *d_radius += d.x * cos(angle) + d.y * sin(angle);
  *d_angle += radius * (d.y * cos(angle) - d.x * sin(angle));
}
void apply_pullback(const double *matrix, const double *in, double *,
                    double *d_matrix, double *d_in, double *d_out) {
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j) {
      d_matrix[2 * i + j] += d_out[i] * in[j];
      d_in[j] += d_out[i] * matrix[2 * i + j];
    }
    d_out[i] = 0;
  }
}
void operator_star_pullback(Point p, double s, Point d, Point *d_p,
                            double *d_s) {
  d_p->x += d.x * s;
  d_p->y += d.y * s;
  *d_s += d.x * p.x + d.y * p.y;
}

namespace class_functions {
void constructor_pullback(double k, double, Spring *d_self, double *d_k,
                          double *d_length) {
  *d_k += 2 * k * d_self->stiffness;
  *d_length += d_self->rest;
}
void force_pullback(const Spring *self, double at, double d, Spring *d_self,
                    double *d_at) {
  d_self->stiffness += d * (at - self->rest);
  d_self->rest -= d * self->stiffness;
  *d_at += d * self->stiffness;
}
void stiffen_pullback(Spring *self, double by, Spring *d_self, double *d_by) {
  *d_by += d_self->stiffness * self->stiffness;
  d_self->stiffness *= by;
}
void operator_call_pullback(const Spring *self, double at, double d,
                            Spring *d_self, double *d_at) {
  d_self->stiffness += d * at;
  *d_at += d * self->stiffness;
}
void operator_plus_equal_pullback(Spring *, const Spring &, Spring *d_self,
                                  Spring *d_other) {
  d_other->stiffness += d_self->stiffness;
}
void conversion_operator_pullback(const Spring *self, double d,
                                  Spring *d_self) {
  d_self->rest += 2 * self->rest * d;
}
void length_pullback(const Spring *, double d, Spring *d_self) {
  d_self->rest += d;
}
void damping_pullback(double v, double d, double *d_v) { *d_v += 2 * v * d; }

template <class T>
void constructor_pullback(int, T step, Buffer<T> *d_self, int *, T *d_step) {
  for (int i = 0; i < d_self->size; ++i)
    *d_step += 2 * step * i * d_self->cells[i];
}
template <class T>
ValueAndAdjoint<T &, T &>
operator_subscript_reverse_forw(Buffer<T> *self, int i, Buffer<T> *d_self,
                                int) {
  return {(*self)[i], (*d_self)[i]};
}
template <class T> void square_pullback(Buffer<T> *self, Buffer<T> *d_self) {
  for (int i = 0; i < self->size; ++i)
    (*d_self)[i] *= 2 * (*self)[i];
}
void append_pullback(Series *, double v, Series *d_self, double *d_v) {
  *d_v += 2 * v * d_self->terms.back();
  d_self->terms.back() = 0;
  d_self->terms.pop_back();
}

ValueAndAdjoint<double &, double &> at_reverse_forw(Grid *self, int i,
                                                    Grid *d_self, int) {
  return {self->at(i), d_self->at(i)};
}
ValueAndAdjoint<double &, double &>
operator_subscript_reverse_forw(Grid *, int, Grid *, int) elidable_reverse_forw;
} // namespace class_functions
} // namespace clad::custom_derivatives

double methods(double x, double y) {
  double sum = 0;
  for (int i = 0; i < 2 + y; ++i) {
    Spring s(x, y), plain(y);
    s.stiffen(y);
    (s += plain) += s;
    sum +=
        s.force(x) * s(y) + double(s) * s.length() + Spring::damping(sum / 99);
  }
  return sum;
}
double namesakes(double x, double y) {
  return Mass(x).force(y) * Mass(y)(x) + SoftSpring(x).force(y);
}
double owners(double x, double y) {
  Buffer<double> b(3 + (y > 1), x);
  b[0] = y;
  b.square();
  b[1] += b[0];
  b.square();
  return b[1] * b[2];
}
double growing(double x, double y) {
  Series s;
  for (int i = 0; i < 5; ++i)
    s.append(x + i * y);
  return s.terms[0] * s.terms[1] + s.terms[4];
}
double bodiless(double x, double y) {
  Point p = polar(y, wave(x, y)) * bump(x, y);
  for (int i = 0; i < 2 + y; ++i)
    rotate(p, p.x);
  return p.x * p.y;
}
double timeSteps(double x, double y) {
  std::vector<double> u = {x, y}, next(2);
  const double matrix[] = {x, 0.5, -0.3, y / 2};
  for (int i = 0; i < 3 + y; ++i) {
    apply(matrix, u.data(), next.data());
    u.swap(next);
  }
  return u[0] * u[1];
}
double hiddenRules(double x, double y) {
  double strain[] = {x, y};
  Point moduli{y, 2};
  std::vector<double> v = {x};
  for (int i = 0; i < 2 + y; ++i) {
    strain[i % 2] = moduli.y = sin(law(strain, moduli));
    v.push_back(strain[0]);
    v[0] = energy(v) + y;
  }
  return v[0];
}
double accessors(double x, double y) {
  Grid g{};
  g.at(1) = x * y;
  g[0] = g[2] * x;
  return g.at(3) + g.cells[1];
}

void relaxes(const double *strain, double *out) {
  out[0] = law(strain, {2, 0});
  out[1] = out[0] + 1;
}

// A pullback that cannot be looked into sees what the caller's buffer held, and
// the caller gets the results.
static void callersMemory() {
  double v[] = {3, 5}, d_v[] = {0, 1};
  clad::gradient(relaxes).execute(v, v, d_v, d_v);
  EXPECT_EQUAL(v[0] * 100 + v[1], 3031);
  EXPECT_EQUAL(d_v[0] * 100 + d_v[1], 1006);
}

int main() {
  callersMemory();
  CHECK_GRADIENT(methods);
  CHECK_GRADIENT(namesakes);
  CHECK_GRADIENT(owners);
  CHECK_GRADIENT(growing);
  CHECK_GRADIENT(bodiless);
  CHECK_GRADIENT(timeSteps);
  CHECK_GRADIENT(hiddenRules);
  CHECK_GRADIENT(accessors);
  return failures;
}
#endif
