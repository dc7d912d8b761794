//===- Partials.cpp - The derivative of each scalar operation -------------===//
//
// At a kink, the slope is the mean of those on its two sides: see Note [Kinks].
// No rule overflows or underflows on its way to a slope that does not.
//
// A rule may be differentiated again. So where it hides `0 * infinity`, it does
// so only if the product is not 0 already: a 0 may still have a slope.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Partials.h"

#include "llvm/ADT/StringMap.h"

#include <cfloat>

namespace clad {
using namespace ir;
namespace {

constexpr long double Pi = 3.141592653589793238462643383279502884L;
constexpr long double Ln2 = 0.693147180559945309417232121458176568L;
constexpr long double Ln10 = 2.302585092994045684017991454684364208L;
constexpr long double TwoOverRootPi = 1.128379167095512573896158903121545172L;
constexpr long double RootTwoPi = 2.506628274631000502415765284811045253L;

/// A value that builds operations when it is used in arithmetic.
struct Expr {
  Builder *B;
  Value *V;

  Expr number(long double N) const {
    if (!V->Ty->isReal())
      return {B, B->constantLike(V, static_cast<int64_t>(N))};
    return {B, B->module().realConstant(V->Ty, N)};
  }
  Expr operator-() const { return {B, B->unary(Opcode::Neg, V)}; }
  /// The library function \p Name of this value, and of \p Other.
  Expr apply(llvm::StringRef Name) const { return {B, B->math(Name, V)}; }
  Expr apply(llvm::StringRef Name, Expr Other) const {
    return {B, B->math(Name, {V, Other.V})};
  }
  Expr squared() const { return {B, B->mul(V, V)}; }
  Expr onlyIf(Expr Condition) const {
    return {B, B->select(Condition.V, V, number(0).V)};
  }
  Expr unless(Expr Condition) const {
    return {B, B->select(Condition.V, number(0).V, V)};
  }
  /// This bool's choice between \p Then and \p Else.
  Expr choose(Expr Then, Expr Else) const {
    return {B, B->select(V, Then.V, Else.V)};
  }
  /// The one of \p Float, \p Double and \p Long that suits this type.
  long double byType(long double Float, long double Double,
                     long double Long) const {
    return V->Ty->Size == 4 ? Float : V->Ty->Size == 8 ? Double : Long;
  }
  Expr isHuge() const;
};

#define CLAD_OPERATOR(Symbol, Code)                                            \
  [[maybe_unused]] Expr operator Symbol(Expr X, Expr Y) {                      \
    return {X.B, X.B->binary(Opcode::Code, X.V, Y.V)};                         \
  }                                                                            \
  [[maybe_unused]] Expr operator Symbol(Expr X, long double N) {               \
    return X Symbol X.number(N);                                               \
  }                                                                            \
  [[maybe_unused]] Expr operator Symbol(long double N, Expr X) {               \
    return X.number(N) Symbol X;                                               \
  }
CLAD_OPERATOR(+, Add)
CLAD_OPERATOR(-, Sub)
CLAD_OPERATOR(*, Mul)
CLAD_OPERATOR(/, Div)
CLAD_OPERATOR(|, Or)
CLAD_OPERATOR(&, And)
CLAD_OPERATOR(<, Lt)
CLAD_OPERATOR(>, Gt)
CLAD_OPERATOR(==, Eq)
CLAD_OPERATOR(!=, Ne)
#undef CLAD_OPERATOR

/// Whether this is plus infinity, which `-ffast-math` may not name.
Expr Expr::isHuge() const { return *this > byType(FLT_MAX, DBL_MAX, LDBL_MAX); }

/// What a rule sees: it returns D times the partial derivative by operand I,
/// which is X. A and B are the first two operands, and Y is the result.
struct Rule {
  const Op &O;
  unsigned I;
  Expr D, X, A, B, Y;

  /// A sine or cosine, as fast and as rough as the primal's.
  Expr trig(llvm::StringRef Name) const {
    bool IsFast = llvm::StringRef(O.Spelling).contains("__" + O.Text + "f");
    return {X.B, X.B->math(Name, X.V, IsFast ? "__" + Name.str() + "f" : "")};
  }
  Expr operand(unsigned Number) const { return {D.B, O.operand(Number)}; }
  /// Half of D at a tie, and otherwise \p Apart.
  Expr shared(Expr IsTie, Expr Apart) const {
    return IsTie.choose(D * 0.5L, Apart);
  }
  /// The rule of a maximum or a minimum.
  Expr winner(Expr FirstWins) const {
    return shared(A == B, I == 0 ? D.onlyIf(FirstWins) : D.unless(FirstWins));
  }
  /// D times the sign of \p V, which is 0 at 0.
  Expr signedAs(Expr V) const { return (V < 0).choose(-D, D).unless(V == 0); }
  Expr bessel() const {
    Expr Order = operand(0);
    // The function of order -1 is minus that of order 1, but CUDA gives NaN.
    Expr Above = (Order + 1).apply(O.Text, X);
    Expr Below = (Order - 1).apply(O.Text, X);
    Below.V = D.B->select((Order == 0).V, (-Above).V, Below.V);
    return D * (Below - Above) / 2;
  }
};

Expr power(const Rule &R) {
  // x^y is constant in y at x = 0, and in x at y = 0.
  if (R.I == 1)
    return (R.D * R.Y * R.A.apply("log"))
        .unless((R.A == 0) | (R.A.isHuge() & (R.Y == 0)));
  Expr Power = R.A.apply("pow", R.B - 1);
  if (R.B.V->isConstant())
    return (R.D * R.B * Power).unless(R.B == 0);
  Expr Slope = R.B * Power;
  return R.D * Slope.unless((R.B == 0) & (Slope != 0));
}

Expr polygamma(Expr Order, Expr X) {
  return {X.B,
          X.B->math("nth_digamma", {Order.V, X.V}, "clad::detail::polygamma")};
}

/// Not a slope, as it is not linear in D. See Differentiator/Rounding.h.
Expr roundingError(const Rule &R) {
  long double Epsilon = R.A.byType(FLT_EPSILON, DBL_EPSILON, LDBL_EPSILON);
  return (R.D * Epsilon * R.A).apply("fabs");
}

Expr quotient(const Rule &R) {
  // After log(a / b), D is d / (a / b), and one division does for two.
  Op *Inner = R.D.V->definedBy(Opcode::Div);
  if (Inner && Inner->operand(1) == R.Y.V) {
    Expr Numerator{R.D.B, Inner->operand(0)};
    return R.I == 0 ? Numerator / R.A : -(Numerator / R.B);
  }
  return R.I == 0 ? R.D / R.B : -(R.D / R.B * R.Y);
}

Expr copiedSign(const Rule &R) {
  Expr One = R.D.number(1);
  Expr Slope = R.signedAs(R.A) * One.apply("copysign", R.B);
  // An odd function is often written as copysign(f(fabs(x)), x).
  return R.B.V->isConstant() ? Slope
                             : ((R.A == 0) & (R.B == 0)).choose(R.D, Slope);
}

/// \p Part over \p Length, of a vector that may be 0 or infinite.
Expr cosine(Expr Part, Expr Length) {
  Expr Limit = Part.number(1).apply("copysign", Part);
  return Part.apply("fabs").isHuge().choose(
      Limit, (Part / Length).unless(Length == 0));
}

Expr angle(const Rule &R) {
  Expr Length = R.A.apply("hypot", R.B);
  return (R.D * cosine(R.I == 0 ? R.B : -R.A, Length) / Length)
      .unless(Length == 0);
}

Expr reciprocalLength(const Rule &R) {
  return -(R.D * (R.X * R.Y).unless(R.X.apply("fabs").isHuge()) * R.Y * R.Y);
}

// 1 - y^2 = (1 + |y|)^2 exp(-2 |x|), which does not cancel as y nears 1.
Expr hyperbolicTangent(const Rule &R) {
  Expr Near = 1 - R.Y.squared();
  if (!R.O.Spelling.empty())
    return R.D * Near;
  Expr Far =
      (1 + R.Y.apply("fabs")).squared() * (-2 * R.X.apply("fabs")).apply("exp");
  return R.D * (Near < 0.125L).choose(Far, Near);
}

// 2 x y - 2 / sqrt(pi) cancels for large x, where its asymptotic series serves.
Expr scaledErfc(const Rule &R) {
  Expr T = (1 / R.X).squared();
  Expr Series = 1 - T * (1.5L - T * (3.75L - T * (13.125L - T * 59.0625L)));
  return R.D * (R.X > R.X.byType(8, 40, 80))
                   .choose(-TwoOverRootPi / 2 * T * Series,
                           2 * R.X * R.Y - TwoOverRootPi);
}

struct Row {
  Slope Kind;
  Expr (*Apply)(const Rule &);
};

const Row &rowOf(const Op &O) {
#define CLAD_RULE(Name, Kind, ...)                                             \
  {                                                                            \
    Name, {                                                                    \
      Slope::Kind, [](const Rule &R) { return __VA_ARGS__; }                   \
    }                                                                          \
  }
  // clang-format off
  static const llvm::StringMap<Row> Table = {
    CLAD_RULE("add", Constant, R.D),
    CLAD_RULE("sub", Constant, R.I == 0 ? R.D : -R.D),
    CLAD_RULE("neg", Constant, -R.D),
    CLAD_RULE("convert", Constant, R.D),
    CLAD_RULE("nextafter", Constant, R.D),
    CLAD_RULE("mul", Regular, R.D * (R.I == 0 ? R.B : R.A)),
    CLAD_RULE("div", Regular, quotient(R)),
    CLAD_RULE("rcp", Regular, -(R.D * R.Y * R.Y)),
    CLAD_RULE("fma", Regular, R.I == 2 ? R.D : R.D * (R.I == 0 ? R.B : R.A)),
    CLAD_RULE("ldexp", Constant, R.D.apply("ldexp", R.operand(1))),
    CLAD_RULE("fmod", Regular, R.I == 0 ? R.D : R.D * ((R.Y - R.A) / R.B).apply("rint")),
    CLAD_RULE("remainder", Regular, R.I == 0 ? R.D : R.D * ((R.Y - R.A) / R.B).apply("rint")),

    CLAD_RULE("select", Masking, R.I == 1 ? R.D.onlyIf(R.A) : R.D.unless(R.A)),
    CLAD_RULE("gate", Masking, R.D.unless((R.A == 0) & (R.B != 0))),
    CLAD_RULE("fmin", Masking, R.winner((R.A < R.B) | (R.B != R.B))),
    CLAD_RULE("fmax", Masking, R.winner((R.A > R.B) | (R.B != R.B))),
    CLAD_RULE("min", Masking, R.winner(R.A < R.B)),
    CLAD_RULE("max", Masking, R.winner(R.A > R.B)),
    CLAD_RULE("fdim", Masking, R.shared(R.A == R.B, R.D.onlyIf(R.A > R.B)) * (R.I == 0 ? 1 : -1)),
    CLAD_RULE("saturate", Masking, R.shared((R.X == 0) | (R.X == 1), R.D.onlyIf(R.X == R.Y))),
    CLAD_RULE("choose", Masking, R.shared(R.B, R.I == 2 ? R.D.onlyIf(R.A) : R.D.unless(R.A))),
    CLAD_RULE("with_slope_of", Constant, R.D),
    CLAD_RULE("fabs", Masking, R.signedAs(R.X)),
    CLAD_RULE("copysign", Masking, copiedSign(R)),

    CLAD_RULE("exp", Singular, R.D * R.Y),
    CLAD_RULE("exp2", Singular, R.D * R.Y * Ln2),
    CLAD_RULE("exp10", Singular, R.D * R.Y * Ln10),
    CLAD_RULE("expm1", Singular, R.D * R.X.apply("exp")),
    CLAD_RULE("log", Singular, R.D / R.X),
    CLAD_RULE("log2", Singular, R.D * (1 / Ln2) / R.X),
    CLAD_RULE("log10", Singular, R.D * (1 / Ln10) / R.X),
    CLAD_RULE("log1p", Singular, R.D / (1 + R.X)),
    CLAD_RULE("pow", Singular, power(R)),
    CLAD_RULE("sqrt", Singular, R.D / (2 * R.Y)),
    CLAD_RULE("rsqrt", Singular, R.D * -0.5L * R.Y * R.Y.squared()),
    CLAD_RULE("cbrt", Singular, R.D / (3 * R.Y.squared())),
    CLAD_RULE("rcbrt", Singular, R.D * R.Y.squared() / -3 * R.Y.squared()),
    CLAD_RULE("hypot", Singular, R.D * cosine(R.X, R.Y)),
    CLAD_RULE("norm3d", Singular, R.D * cosine(R.X, R.Y)),
    CLAD_RULE("norm4d", Singular, R.D * cosine(R.X, R.Y)),
    CLAD_RULE("rhypot", Singular, reciprocalLength(R)),
    CLAD_RULE("rnorm3d", Singular, reciprocalLength(R)),
    CLAD_RULE("rnorm4d", Singular, reciprocalLength(R)),

    CLAD_RULE("sin", Regular, R.D * R.trig("cos")),
    CLAD_RULE("cos", Regular, -(R.D * R.trig("sin"))),
    CLAD_RULE("tan", Regular, R.D * (1 + R.Y.squared())),
    CLAD_RULE("sinpi", Regular, R.D * Pi * R.X.apply("cospi")),
    CLAD_RULE("cospi", Regular, R.D * -Pi * R.X.apply("sinpi")),
    CLAD_RULE("asin", Singular, R.D / ((1 - R.X) * (1 + R.X)).apply("sqrt")),
    CLAD_RULE("acos", Singular, -(R.D / ((1 - R.X) * (1 + R.X)).apply("sqrt"))),
    CLAD_RULE("atan", Regular, R.D / (1 + R.X.squared())),
    CLAD_RULE("atan2", Singular, angle(R)),
    CLAD_RULE("sinh", Singular, R.D * R.X.apply("cosh")),
    CLAD_RULE("cosh", Singular, R.D * R.X.apply("sinh")),
    CLAD_RULE("tanh", Regular, hyperbolicTangent(R)),
    CLAD_RULE("asinh", Regular, R.D / R.X.apply("hypot", R.X.number(1))),
    CLAD_RULE("acosh", Singular, R.D / (R.X - 1).apply("sqrt") / (R.X + 1).apply("sqrt")),
    CLAD_RULE("atanh", Singular, R.D / ((1 - R.X) * (1 + R.X))),

    CLAD_RULE("erf", Regular, R.D * TwoOverRootPi * (-R.X.squared()).apply("exp")),
    CLAD_RULE("erfc", Regular, R.D * -TwoOverRootPi * (-R.X.squared()).apply("exp")),
    CLAD_RULE("erfcx", Singular, scaledErfc(R)),
    CLAD_RULE("erfinv", Singular, R.D * (1 / TwoOverRootPi) * R.Y.squared().apply("exp")),
    CLAD_RULE("erfcinv", Singular, R.D * (-1 / TwoOverRootPi) * R.Y.squared().apply("exp")),
    CLAD_RULE("normcdf", Regular, R.D * (1 / RootTwoPi) * (-0.5L * R.X.squared()).apply("exp")),
    CLAD_RULE("normcdfinv", Singular, R.D * RootTwoPi * (0.5L * R.Y.squared()).apply("exp")),
    CLAD_RULE("lgamma", Singular, R.D * R.X.apply("digamma")),
    CLAD_RULE("tgamma", Singular, R.D * R.Y * R.X.apply("digamma")),
    CLAD_RULE("digamma", Singular, R.D * polygamma(R.X.number(1), R.X)),
    CLAD_RULE("nth_digamma", Singular, R.D * polygamma(R.A + 1, R.X)),
    CLAD_RULE("rounding_of", Singular, R.I == 0 ? R.D : roundingError(R)),
    CLAD_RULE("j0", Regular, -(R.D * R.X.apply("j1"))),
    CLAD_RULE("y0", Singular, -(R.D * R.X.apply("y1"))),
    CLAD_RULE("j1", Regular,
              R.D * (R.X.apply("j0") - (R.Y / R.X).unless(R.X == 0) - R.X.number(0.5L).onlyIf(R.X == 0))),
    CLAD_RULE("y1", Singular, R.D * (R.X.apply("y0") - R.Y / R.X)),
    CLAD_RULE("jn", Regular, R.bessel()),
    CLAD_RULE("yn", Singular, R.bessel()),
    CLAD_RULE("cyl_bessel_i0", Singular, R.D * R.X.apply("cyl_bessel_i1")),
    CLAD_RULE("cyl_bessel_i1", Singular,
              R.D * (R.X.apply("cyl_bessel_i0") - (R.Y / R.X).unless(R.X == 0) -
                     R.X.number(0.5L).onlyIf(R.X == 0))),
  };
  // clang-format on
#undef CLAD_RULE
  return Table.at(O.is(Opcode::Math) ? O.Text : mnemonic(O.Code));
}

} // namespace

const Type *derivativeType(Module &M, Value *V) {
  if (V->Ty->isNarrow())
    return M.realTy(32);
  return V->Ty->isReal() ? V->Ty : M.realTy();
}

Slope slopeOf(const Op &O, unsigned Operand) {
  if (O.Text == "rounding_of" && Operand == 0)
    return Slope::Constant;
  if (O.is(Opcode::Mul) || (O.is(Opcode::Div) && Operand == 0)) {
    Value *Other = O.operand(1 - Operand);
    if (Other->isConstant() && !Other->is(0))
      return Slope::Constant;
    if (Other->definedBy(Opcode::Convert) && O.is(Opcode::Mul) &&
        !Other->Def->operand(0)->Ty->isReal())
      return Slope::Masking;
  }
  return rowOf(O).Kind;
}

Value *applyPartial(Builder &B, const Op &O, unsigned Operand, Value *D) {
  Module &M = B.module();
  auto Number = [&](Value *V) {
    bool Counts = V->Ty->isInt() && O.result()->Ty->isInt();
    return Expr{&B, Counts ? B.convert(V, M.realTy()) : V};
  };
  Rule R{O,
         Operand,
         {&B, D},
         Number(O.operand(Operand)),
         Number(O.operand(0)),
         Number(O.operand(O.numOperands() > 1)),
         Number(O.result())};
  return B.convert(rowOf(O).Apply(R).V, derivativeType(M, O.operand(Operand)));
}

} // namespace clad
