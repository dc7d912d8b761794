//===- Partials.cpp - The derivative of each scalar operation -------------===//
//
// At a kink, `fabs` has slope 1, and a tie of `fmin` or `fmax` goes to the
// second operand.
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
  /// D for operand 0 if \p FirstWins, and for operand 1 if not.
  Expr winner(Expr FirstWins) const {
    return I == 0 ? D.onlyIf(FirstWins) : D.unless(FirstWins);
  }
  Expr bessel() const {
    Expr Order{D.B, O.operand(0)};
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
    return (R.D * R.Y * R.A.apply("log")).unless(R.A == 0);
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
  uint64_t Size = R.A.V->Ty->Size;
  long double Epsilon = Size == 4   ? FLT_EPSILON
                        : Size == 8 ? DBL_EPSILON
                                    : LDBL_EPSILON;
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
    CLAD_RULE("rcp", Regular, -(R.D * R.Y.squared())),
    CLAD_RULE("fma", Regular, R.I == 2 ? R.D : R.D * (R.I == 0 ? R.B : R.A)),
    CLAD_RULE("ldexp", Constant, R.D.apply("ldexp", {R.D.B, R.O.operand(1)})),
    CLAD_RULE("fmod", Regular, R.I == 0 ? R.D : R.D * ((R.Y - R.A) / R.B).apply("rint")),
    CLAD_RULE("remainder", Regular, R.I == 0 ? R.D : R.D * ((R.Y - R.A) / R.B).apply("rint")),

    CLAD_RULE("select", Masking, R.I == 1 ? R.D.onlyIf(R.A) : R.D.unless(R.A)),
    CLAD_RULE("gate", Masking, R.D.unless((R.A == 0) & (R.B != 0))),
    CLAD_RULE("fmin", Masking, R.winner((R.A < R.B) | (R.B != R.B))),
    CLAD_RULE("fmax", Masking, R.winner((R.A > R.B) | (R.B != R.B))),
    CLAD_RULE("min", Masking, R.winner(R.A < R.B)),
    CLAD_RULE("max", Masking, R.winner(R.A > R.B)),
    CLAD_RULE("fdim", Masking, (R.I == 0 ? R.D : -R.D).onlyIf(R.A > R.B)),
    CLAD_RULE("saturate", Masking, R.D.onlyIf(R.X == R.Y)),
    CLAD_RULE("fabs", Constant, Expr{R.D.B, R.D.B->select((R.X < 0).V, (-R.D).V, R.D.V)}),
    CLAD_RULE("copysign", Constant,
              R.D * R.D.number(1).apply("copysign", R.A) * R.D.number(1).apply("copysign", R.B)),

    CLAD_RULE("exp", Singular, R.D * R.Y),
    CLAD_RULE("exp2", Singular, R.D * R.Y * Ln2),
    CLAD_RULE("exp10", Singular, R.D * R.Y * Ln10),
    CLAD_RULE("expm1", Singular, R.D * R.X.apply("exp")),
    CLAD_RULE("log", Singular, R.D / R.X),
    CLAD_RULE("log2", Singular, R.D / (R.X * Ln2)),
    CLAD_RULE("log10", Singular, R.D / (R.X * Ln10)),
    CLAD_RULE("log1p", Singular, R.D / (1 + R.X)),
    CLAD_RULE("pow", Singular, power(R)),
    CLAD_RULE("sqrt", Singular, R.D / (2 * R.Y)),
    CLAD_RULE("rsqrt", Singular, R.D * -0.5L * R.Y * R.Y.squared()),
    CLAD_RULE("cbrt", Singular, R.D / (3 * R.Y.squared())),
    CLAD_RULE("rcbrt", Singular, R.D * R.Y.squared().squared() / -3),
    CLAD_RULE("hypot", Singular, R.D / R.Y * R.X),
    CLAD_RULE("norm3d", Singular, R.D / R.Y * R.X),
    CLAD_RULE("norm4d", Singular, R.D / R.Y * R.X),
    CLAD_RULE("rhypot", Singular, -(R.D * R.Y.squared() * (R.X * R.Y))),
    CLAD_RULE("rnorm3d", Singular, -(R.D * R.Y.squared() * (R.X * R.Y))),
    CLAD_RULE("rnorm4d", Singular, -(R.D * R.Y.squared() * (R.X * R.Y))),

    CLAD_RULE("sin", Regular, R.D * R.trig("cos")),
    CLAD_RULE("cos", Regular, -(R.D * R.trig("sin"))),
    CLAD_RULE("tan", Regular, R.D * (1 + R.Y.squared())),
    CLAD_RULE("sinpi", Regular, R.D * Pi * R.X.apply("cospi")),
    CLAD_RULE("cospi", Regular, R.D * -Pi * R.X.apply("sinpi")),
    CLAD_RULE("asin", Singular, R.D / ((1 - R.X) * (1 + R.X)).apply("sqrt")),
    CLAD_RULE("acos", Singular, -(R.D / ((1 - R.X) * (1 + R.X)).apply("sqrt"))),
    CLAD_RULE("atan", Regular, R.D / (1 + R.X.squared())),
    CLAD_RULE("atan2", Singular, R.D / (R.A.squared() + R.B.squared()) * (R.I == 0 ? R.B : -R.A)),
    CLAD_RULE("sinh", Singular, R.D * R.X.apply("cosh")),
    CLAD_RULE("cosh", Singular, R.D * R.X.apply("sinh")),
    CLAD_RULE("tanh", Regular, R.D * (1 - R.Y.squared())),
    CLAD_RULE("asinh", Regular, R.D / (R.X.squared() + 1).apply("sqrt")),
    CLAD_RULE("acosh", Singular, R.D / ((R.X - 1) * (R.X + 1)).apply("sqrt")),
    CLAD_RULE("atanh", Singular, R.D / ((1 - R.X) * (1 + R.X))),

    CLAD_RULE("erf", Regular, R.D * TwoOverRootPi * (-R.X.squared()).apply("exp")),
    CLAD_RULE("erfc", Regular, R.D * -TwoOverRootPi * (-R.X.squared()).apply("exp")),
    CLAD_RULE("erfcx", Singular, R.D * (2 * R.X * R.Y - TwoOverRootPi)),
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
