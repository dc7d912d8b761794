// Construction, destruction, inheritance, unions and bit-fields.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

struct Vec {
  double a = 1, b = a * 2;
  Vec() = default;
  Vec(double a, double b) : a(a), b(b) {}
  explicit Vec(double both) : Vec(both, both) {}
  Vec &operator+=(const Vec &o) {
    a += o.a;
    b += o.b;
    return *this;
  }
  Vec operator-() const { return {-a, -b}; }
  double &operator[](int i) { return i ? b : a; }
  explicit operator double() const { return a * b; }
  friend Vec operator*(Vec v, double s) {
    v.a *= s;
    v.b *= s;
    return v;
  }
  static Vec unit() { return Vec(1, 0); }
};
double operators(double x, double y) {
  Vec v(x, y), w, list[3];
  w += -v * y;
  w[1] *= v[0];
  list[1] = w;
  list[1] += v.unit() * x;
  return double(list[1]) + double(v) + double(Vec(x)) + list[2].b;
}

struct Aggregate {
  double first;
  double second = first * first;
  struct {
    double inner[2];
  };
  const double &outside;
};
double aggregates(double x, double y) {
  Aggregate a{x, y, {{x * y}}, y};
  struct Defaulted {
    double first, second = first * first;
  } d{y};
  y *= 2;
  Aggregate copy = a;
  return copy.second * copy.inner[0] + copy.inner[1] + copy.outside * d.second;
}

struct Empty {};
struct Left {
  double l;
  double left() const { return l * l; }
};
struct Right {
  Right(double r) : r(r) {}
  double r;
};
struct Both : Empty, Left, Right {
  Both(double l, double r) : Left{l}, Right(r) {}
};
struct Heir : Right {
  using Right::Right;
  double extra = r * 3;
};
template <class Derived> struct Mixin {
  double pad = 0;
  double doubled() const { return 2 * static_cast<const Derived *>(this)->own; }
};
struct Mixed : Left, Mixin<Mixed> {
  double own;
};
double inheritance(double x, double y) {
  Both both(x, y);
  Right *right = &both, sliced = both;
  right->r *= x;
  Mixed mixed;
  mixed.own = x * y;
  return static_cast<Both *>(right)->left() * both.r + sliced.r +
         Heir(x).extra * mixed.doubled();
}

// Destruction is not commutative, so the order shows in the result.
struct Scaler {
  double &target, by;
  Scaler(double &target, double by) : target(target), by(by) {}
  ~Scaler() { target = sin(target) * by; }
  bool positive() const { return by > 0; }
};
struct TwoScalers : Scaler {
  Scaler member;
  TwoScalers(double &t, double by) : Scaler(t, by), member(t, 2) {}
  ~TwoScalers() { target += 1; }
};
static void leaveEarly(double &r, double x) {
  Scaler outer(r, x);
  for (int i = 0; i < 3; ++i) {
    Scaler each(r, 1.5);
    if (i == 0)
      continue;
    Scaler later(r, 0.7);
    if (x > 1)
      return;
    if (x < 0)
      break;
  }
  Scaler last(r, 3);
}
double destructorsOnEveryPath(double x, double y) {
  leaveEarly(y, x);
  {
    TwoScalers two(y, x);
    Scaler array[] = {{y, 2}, {y, x}};
  }
  return y;
}

static Scaler makeScaler(double &target, double by) { return {target, by}; }
double temporaries(double x, double y) {
  double before = Scaler(y, x).target;
  bool both = x > 0 && Scaler(y, 2).positive();
  makeScaler(y, 1.2);
  {
    const Scaler &extended = makeScaler(y, x);
    y += extended.by;
  }
  return y * before + both;
}

struct Counted {
  double v[2];
  Counted(double a) : v{a, a * a} {}
  Counted(const Counted &o) : v{o.v[0] * 2, o.v[1]} {}
  Counted &operator=(const Counted &o) {
    v[0] = o.v[1];
    return *this;
  }
};
struct Holder {
  Counted items[2];
  double plain[3];
};
static double consume(Holder h) { return h.items[1].v[0] *= h.plain[2]; }
double implicitCopies(double x, double y) {
  Holder h{{x, y}, {1, 2, x}}, other{{1, 2}, {}};
  other = h;
  return consume(h) * consume(other) + h.items[1].v[0];
}

union Number {
  long bits;
  double real;
};
struct Tagged {
  bool isPair;
  union {
    double one;
    double two[2];
  };
};
double unions(double x, double y) {
  Number n;
  n.real = x * y;
  Number copy = n;
  Tagged t{true, {}};
  t.two[0] = x;
  t.two[1] = copy.real;
  Tagged u = t;
  return u.two[0] * u.two[1];
}

// No member covers the bytes of all the others.
struct Overlaid {
  union {
    struct {
      char tag;
      double real;
    } padded;
    int numbers[5];
  };
};
double unionPadding(double x, double y) {
  Overlaid a;
  for (int i = 0; i < 5; ++i)
    a.numbers[i] = -1 - i;
  Overlaid b = a;
  return x * (b.numbers[0] + b.numbers[1] - 2 * b.numbers[4]) +
         y * b.numbers[1];
}

struct Packed {
  unsigned low : 3;
  int middle : 11;
  bool flag : 1;
  unsigned : 0;
  double weight;
  long wide : 40;
};
double bitFields(double x, double y) {
  Packed p{9, -300, true, x, -5000000000};
  p.low += 5;
  p.middle *= x > 1 ? 2 : 5;
  ++p.wide;
  Packed q = p;
  int stored = (q.low = 13);
  return q.weight * (q.middle + p.low + q.flag + stored) + y * (q.wide % 1000);
}

double memberPointers(double x, double y) {
  Vec v(x, y);
  double Vec::*which = &Vec::b;
  v.*which *= x;
  constexpr auto element = &Vec::operator[];
  return (&v)->*which * (v.*element)(0);
}

struct Shape {
  virtual double area(double v) const { return v; }
};
struct Square final : Shape {
  double area(double v) const override { return v * v; }
};
static const Square kSquare;
double knownVirtualCall(double x, double y) {
  return kSquare.area(x) * kSquare.Shape::area(y);
}

class Private {
  struct Hidden {
    double v;
  } hidden;

public:
  Private(double v) : hidden{v} {}
  double get() const { return hidden.v * hidden.v; }
};
double privateAndLocalTypes(double x, double y) {
  struct Local {
    Private p;
  } locals[2] = {{x}, {y}};
  return locals[x > 1].p.get() * y;
}

int main() {
  CHECK_GRADIENT(operators);
  CHECK_GRADIENT(aggregates);
  CHECK_GRADIENT(inheritance);
  CHECK_GRADIENT(destructorsOnEveryPath);
  CHECK_GRADIENT(temporaries);
  CHECK_GRADIENT(implicitCopies);
  CHECK_GRADIENT(unions);
  CHECK_GRADIENT(unionPadding);
  CHECK_GRADIENT(bitFields);
  CHECK_GRADIENT(memberPointers);
  CHECK_GRADIENT(knownVirtualCall);
  CHECK_GRADIENT(privateAndLocalTypes);
  return failures;
}
