// A request for a virtual method dispatches as the call would, in every mode.
// RUN: %cladcxx -Wall -Werror %s -o %t
// RUN: %t
// RUN: not --crash %t sliced 2>&1 | FileCheck %s
// CHECK: clad: the adjoint or tangent of the object of a virtual method must be
#include "frontend/Inputs/check.h"

struct Law {
  virtual ~Law() = default;
  virtual double stress(double e) const { return 5 * e; }
  virtual double operator()(double e) const = 0;
};
struct Named {
  virtual ~Named() = default;
  long name = 0;
};
struct Plain : Law {
  double operator()(double e) const override { return e; }
};
struct Cubic : Named, Plain {
  double k = 0;
  double stress(double e) const override { return k * e * e * e; }
  double operator()(double e) const override { return e * e; }
};

int main(int argc, char **) {
  Cubic cubic, d_cubic;
  Plain plain, d_plain;
  cubic.k = 2;
  Law &law = cubic, *d_law = &d_cubic;
  double d_e = 0, one = 1, h = 0;
  auto gradient = clad::gradient(&Law::stress, "e");
  gradient.execute(law, 2, argc > 1 ? &d_plain : d_law, &d_e);
  EXPECT_EQUAL(d_e, 24);
  EXPECT_EQUAL(d_cubic.k, 8);
  gradient.execute(plain, 2, static_cast<Law *>(&d_plain), &(d_e = 0));
  EXPECT_EQUAL(d_e, 5);

  EXPECT_EQUAL(clad::differentiate(&Law::stress, "e").execute(law, 2), 24);
  EXPECT_EQUAL(clad::differentiate<2>(&Law::stress, "e").execute(law, 2), 24);
  clad::hessian(&Law::stress, "e").execute(law, 2, &h);
  EXPECT_EQUAL(h, 24);
  d_cubic.k = 1;
  EXPECT_EQUAL(
      clad::jacobian_vector_product(&Law::stress).execute(law, 2, d_law, &one),
      32);

  // A pure method, and one of a class that has objects of its own.
  EXPECT_EQUAL(clad::differentiate(&Law::operator(), "e").execute(law, 3), 6);
  auto slope = clad::differentiate(&Plain::operator(), "e");
  EXPECT_EQUAL(slope.execute(plain, 3), 1);
  EXPECT_EQUAL(slope.execute(cubic, 3), 6);
  return failures;
}
