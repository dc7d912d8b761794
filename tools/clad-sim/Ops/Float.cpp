//===- Float.cpp - Floating-point arithmetic ------------------------------===//

#include "Ops/FloatBits.h"
#include "Ops/Lanewise.h"

namespace clad::sim {
namespace {

// clang-format off
enum class FloatOp : uint8_t {
  Add, Sub, Mul, Fma, Div, Rcp, Sqrt, Abs, Neg, CopySign,
  Min, Max, MinOrNaN, MaxOrNaN,
  Rsqrt, Sin, Cos, Log2, Exp2, Tanh
};
// clang-format on

// A NaN loses to a number, and -0 is less than +0.
template <class T> T smaller(T A, T B) {
  return std::isnan(B) || A < B || (A == B && std::signbit(A)) ? A : B;
}

// Where PTX allows an approximation, this gives the accurate value.
template <class T>
[[gnu::always_inline]] inline T evaluate(FloatOp Op, T A, T B, T C) {
  switch (Op) {
  case FloatOp::Add:
    return A + B;
  case FloatOp::Sub:
    return A - B;
  case FloatOp::Mul:
    return A * B;
  case FloatOp::Fma:
    return std::fma(A, B, C);
  case FloatOp::Div:
    return A / B;
  case FloatOp::Rcp:
    return 1 / A;
  case FloatOp::Sqrt:
    return std::sqrt(A);
  case FloatOp::Abs:
    return std::fabs(A);
  case FloatOp::Neg:
    return -A;
  case FloatOp::CopySign:
    return std::copysign(B, A);
  case FloatOp::Min:
    return smaller(A, B);
  case FloatOp::Max:
    return -smaller(-A, -B);
  case FloatOp::MinOrNaN:
    return std::isunordered(A, B) ? T(NAN) : smaller(A, B);
  case FloatOp::MaxOrNaN:
    return std::isunordered(A, B) ? T(NAN) : -smaller(-A, -B);
  case FloatOp::Rsqrt:
    return T(1 / std::sqrt(double(A)));
  case FloatOp::Sin:
    return std::sin(A);
  case FloatOp::Cos:
    return std::cos(A);
  case FloatOp::Log2:
    return std::log2(A);
  case FloatOp::Exp2:
    return std::exp2(A);
  case FloatOp::Tanh:
    break;
  }
  return std::tanh(A);
}

template <FloatOp Op, class T> T evaluatePlain(T A, T B, T C) {
  return evaluate(Op, A, B, C);
}

uint64_t evaluateOne(const Modifiers &M, uint64_t A, uint64_t B, uint64_t C) {
  auto Op = FloatOp(M.Variant);
  double X = readFloat(A, M.To, M.Flush);
  double Y = readFloat(B, M.To, M.Flush);
  double Z = readFloat(C, M.To, M.Flush);
  // Floats must round once, in their own precision. For halves a double has
  // bits to spare.
  if (M.To == Type::F32)
    return writeFloat(evaluate<float>(Op, X, Y, Z), M);
  return writeFloat(evaluate(Op, X, Y, Z), M);
}

uint64_t evaluateModified(const Modifiers &M, uint64_t A, uint64_t B,
                          uint64_t C, uint64_t) {
  uint64_t Low = evaluateOne(M, A, B, C);
  return isPair(M.To) ? Low | evaluateOne(M, A >> 16, B >> 16, C >> 16) << 16
                      : Low;
}

struct FloatOperation {
  std::string_view Name;
  unsigned Arity;
  FloatOp Op;
  Handler Single = nullptr, Double = nullptr;
};

template <FloatOp Op>
constexpr FloatOperation fast(std::string_view Name, unsigned Arity) {
  return {Name, Arity, Op, lanewise<evaluatePlain<Op, float>>,
          lanewise<evaluatePlain<Op, double>>};
}

constexpr FloatOperation FloatOperations[] = {
    fast<FloatOp::Add>("add", 2),       fast<FloatOp::Sub>("sub", 2),
    fast<FloatOp::Mul>("mul", 2),       fast<FloatOp::Fma>("fma", 3),
    fast<FloatOp::Fma>("mad", 3),       fast<FloatOp::Div>("div", 2),
    fast<FloatOp::Rcp>("rcp", 1),       fast<FloatOp::Sqrt>("sqrt", 1),
    fast<FloatOp::Abs>("abs", 1),       fast<FloatOp::Neg>("neg", 1),
    fast<FloatOp::Min>("min", 2),       fast<FloatOp::Max>("max", 2),
    {"copysign", 2, FloatOp::CopySign}, {"rsqrt", 1, FloatOp::Rsqrt},
    {"sin", 1, FloatOp::Sin},           {"cos", 1, FloatOp::Cos},
    {"lg2", 1, FloatOp::Log2},          {"ex2", 1, FloatOp::Exp2},
    {"tanh", 1, FloatOp::Tanh}};

void decodeFloatOperation(Decoder &D, const FloatOperation &Row) {
  Modifiers &M = D.Mods;
  M.To = D.takeType();
  takeFloatModifiers(D);
  D.takeOneOf({"approx", "full"});
  FloatOp Op = Row.Op;
  if ((Op == FloatOp::Min || Op == FloatOp::Max) && D.take("NaN"))
    Op = Op == FloatOp::Min ? FloatOp::MinOrNaN : FloatOp::MaxOrNaN;
  M.Variant = uint8_t(Op);
  std::vector<Operand> Sources = sourcesOf(D, Row.Arity, M.To);
  Handler Fast = M.To == Type::F32 ? Row.Single : Row.Double;
  if (Fast && Op == Row.Op && !isHalf(M.To) && M.Round == Rounding::Nearest &&
      !M.Saturate && !M.Relu && (!M.Flush || M.To == Type::F64))
    D.emit(Fast, {D.result(0)}, Sources);
  else
    emitScalar(D, evaluateModified, D.result(0), Sources);
}

} // namespace

void takeFloatModifiers(Decoder &D) {
  D.Mods.Round = Rounding(D.takeOneOf({"rn", "rz", "rm", "rp"}).value_or(0));
  D.Mods.Flush = D.take("ftz");
  D.Mods.Saturate = D.take("sat");
  D.Mods.Relu = D.take("relu");
}

bool decodeFloat(Decoder &D) {
  for (const FloatOperation &Row : FloatOperations) {
    if (D.is(Row.Name) && isFloat(D.peekType())) {
      decodeFloatOperation(D, Row);
      return true;
    }
  }
  return false;
}

} // namespace clad::sim
