//===- MathModels.cpp - The math library in all its spellings -------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/Library.h"
#include "IR/Slopes.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

/// Whether \p F is where the C and C++ libraries put their functions.
static bool isStandard(const FunctionDecl &F) {
  return !isa<CXXMethodDecl>(F) &&
         llvm::is_contained({"", "std", "cuda::std", "__gnu_cxx"},
                            namespaceOf(F));
}

static bool isNumber(QualType Ty) {
  return isScalar(Ty) && Ty->isArithmeticType();
}

static bool takesNumbers(const FunctionDecl &F) {
  return llvm::all_of(F.parameters(), [](const ParmVarDecl *Param) {
    return isNumber(Param->getType());
  });
}

bool isPureIntrinsic(const FunctionDecl &F) {
  static const llvm::Regex Names(
      "^_*(is(nan|inf|inf_sign|finite|finited|normal|unordered)|finite|signbit|"
      "is(less|greater|lessgreater)(equal)?|fpclassify|isfpclass|ilogb|"
      "ll?(round|rint)|popc|popcount|clz|ctz|ffs|brev|bitreverse[0-9]+|"
      "bswap[0-9]+|parity|byte_perm|u?mul(24|hi|64hi)|u?sad|u?r?hadd|"
      "funnelshift_[lr]c?|dp4a|(float|double)2u?(int|ll)_r[nzud]|"
      "u?(int|ll)2(float|double)_r[nzud])(f|d|l|ll|g)?$");
  return isLibraryFunction(F) && isStandard(F) && takesNumbers(F) &&
         Names.match(baseName(F));
}

/// The row of MathFunctions.def for a fast or a rounding intrinsic, if any.
static StringRef intrinsicRow(StringRef Name) {
  static const llvm::Regex Rounding(
      "^__[fd](add|sub|mul|div|rcp|sqrt|rsqrt)_r[nzud]$");
  static const llvm::Regex Fused("^__fmaf?(_ieee)?_r[nzud]$");
  static const llvm::Regex Fast(
      "^__(exp|exp10|log|log2|log10|sin|cos|tan|tanh|pow|saturate)f$");
  SmallVector<StringRef> Parts;
  if (Rounding.match(Name, &Parts) || Fast.match(Name, &Parts))
    return Parts[1];
  if (Fused.match(Name))
    return "fma";
  return Name == "__fdividef" || Name == "fdividef" || Name == "fdivide" ? "div"
                                                                         : "";
}

namespace {
class MathModel {
public:
  MathModel(Program &P, Invocation &Call)
      : P(P), M(P.M), B(Call.B), Call(Call), Args(Call.Args),
        Ty(isNumber(Call.resultType()) ? P.Ty.value(Call.resultType())
                                       : nullptr) {}

  Modelled intrinsic(StringRef Name);
  /// \p Name has no `f` or `l` at its end.
  Modelled function(StringRef Name);

private:
  Modelled row(StringRef Name, StringRef Spelling = "");
  Modelled integer(StringRef Name);
  Modelled withPointers(StringRef Name);
  Value *norm(bool IsReciprocal);
  Value *converted(unsigned I) { return B.convert(Args[I], Ty); }
  /// The value of the call itself, with no derivative.
  Value *exactValue();

  Program &P;
  ir::Module &M;
  ir::Builder &B;
  Invocation &Call;
  ArrayRef<Value *> Args;
  /// Of the result, if that is a number.
  const ir::Type *Ty;
};
} // namespace

Modelled MathModel::row(StringRef Name, StringRef Spelling) {
  if (!Ty || !Ty->isReal() || ir::mathArity(Name) != Args.size())
    return std::nullopt;
  ir::Values Operands;
  for (unsigned I = 0; I < Args.size(); ++I) {
    bool IsInt =
        Name == "ldexp" ? I == 1 : (Name == "jn" || Name == "yn") && I == 0;
    Operands.push_back(B.convert(Args[I], IsInt ? M.intTy() : Ty));
  }
  return B.math(Name, Operands, Spelling);
}

Value *MathModel::exactValue() {
  Invocation Constant = Call;
  for (Value *&Arg : Constant.Args)
    Arg = Arg->Ty->isReal() ? detach(B, Arg) : Arg;
  ir::Op *O = callInert(P, Constant);
  O->IsPure = takesNumbers(Call.Callee);
  return O->result();
}

Modelled MathModel::intrinsic(StringRef Name) {
  if (!Ty || !takesNumbers(Call.Callee))
    return std::nullopt;
  if (StringRef Row = intrinsicRow(Name); !Row.empty())
    return row(Row, Name);
  if (Name.starts_with("__") && Name.contains("_as_") && Args.size() == 1 &&
      Args[0]->Ty->Size == Ty->Size)
    return B.bitcast(Args[0], Ty);
  if (Name.ends_with("hiloint2double")) {
    const ir::Type *Bits = P.M.intTy(64, false);
    auto Widen = [&](Value *Word) {
      return B.convert(B.convert(Word, P.M.intTy(32, false)), Bits);
    };
    Value *High = B.binary(Opcode::Shl, Widen(Args[0]), P.M.constant(Bits, 32));
    return B.bitcast(B.binary(Opcode::Or, High, Widen(Args[1])), Ty);
  }
  if (Name.ends_with("double2hiint") || Name.ends_with("double2loint")) {
    Value *Bits = B.bitcast(Args[0], P.M.intTy(64, false));
    if (Name.ends_with("hiint"))
      Bits = B.binary(Opcode::Shr, Bits, B.constantLike(Bits, 32));
    return B.convert(Bits, Ty);
  }
  if (Name == "__double2float_rn")
    return converted(0);
  if (!Name.starts_with("__double2float_r"))
    return std::nullopt;
  // The value of the directed rounding, and the derivative of the usual one.
  return withSlopeOf(B, exactValue(), converted(0));
}

Modelled MathModel::integer(StringRef Name) {
  static const llvm::Regex Extreme("^u?(ll)?(min|max)$");
  if (Args.size() == 2 && Extreme.match(Name))
    return B.math(Name.take_back(3), {converted(0), converted(1)});
  if (Args.size() != 1 || (Name != "abs" && Name != "labs" && Name != "llabs"))
    return std::nullopt;
  Value *X = converted(0);
  return Ty->IsSigned ? B.math("max", {X, B.unary(Opcode::Neg, X)}) : X;
}

// The elements are scaled by the largest, so that their squares stay in range.
Value *MathModel::norm(bool IsReciprocal) {
  Value *Count = B.convert(Args[0], M.intTy());
  auto Fold = [&](const char *Name, auto Combine) {
    ir::Loop Each(*B.createFor(B.constantLike(Count, 0), Count,
                               B.constantLike(Count, 1)));
    Value *Before = Each.current(Each.add(M.constant(Ty, 0), Name));
    ir::Builder Inside(Each.body(), B.Loc);
    Value *X = Inside.load(Inside.index(Args[1], Each.variable(), Ty), Ty);
    Each.setNext(0, Combine(Inside, Before, X));
    return Each.final(0);
  };
  Value *Scale = Fold("largest", [](ir::Builder &In, Value *Most, Value *X) {
    return In.math("fmax", {Most, In.math("fabs", detach(In, X))});
  });
  // Only 0 and infinity are their own halves.
  Value *Half = B.mul(Scale, M.realConstant(Ty, 0.5));
  Scale = B.select(B.binary(Opcode::Eq, Half, Scale), M.constant(Ty, 1), Scale);
  Value *Sum = Fold("squares", [&](ir::Builder &In, Value *Before, Value *X) {
    X = In.binary(Opcode::Div, X, Scale);
    return In.add(Before, In.mul(X, X));
  });
  Value *Length = B.mul(B.math("sqrt", Sum), Scale);
  return IsReciprocal ? B.binary(Opcode::Div, M.constant(Ty, 1), Length)
                      : Length;
}

Modelled MathModel::withPointers(StringRef Name) {
  if (Args.size() < 2 || !isNumber(Call.argumentType(0)) ||
      !Args.back()->Ty->isPointer())
    return std::nullopt;
  if (Args.size() == 3 &&
      (Name == "sincos" || Name == "sincospi" || Name == "__sincos")) {
    bool IsFast = Name == "__sincos", IsPi = Name == "sincospi";
    B.store(Args[1],
            B.math(IsPi ? "sinpi" : "sin", Args[0], IsFast ? "__sinf" : ""));
    B.store(Args[2],
            B.math(IsPi ? "cospi" : "cos", Args[0], IsFast ? "__cosf" : ""));
    return nullptr;
  }
  if (!Ty || !Ty->isReal())
    return std::nullopt;
  if (Name == "norm" || Name == "rnorm")
    return norm(Name == "rnorm");
  if (Name == "modf") {
    Value *Whole = B.math("trunc", converted(0));
    B.store(Args[1], Whole);
    Value *X = converted(0), *Zero = M.constant(Ty, 0);
    Value *Fraction =
        B.select(B.binary(Opcode::Eq, X, Whole), Zero, B.sub(X, Whole));
    return withSlopeOf(B, B.math("copysign", {Fraction, X}), X);
  }
  if (Name != "frexp" && Name != "remquo")
    return std::nullopt;
  // The library computes the integer, and the real is computed again.
  Value *Home = Args.back();
  Call.Args.back() = B.allocaOf(M.intTy());
  exactValue()->Def->Effects.back() = ir::Effect::Write;
  Value *Integer = B.load(Args.back(), M.intTy());
  B.store(Home, Integer);
  if (Name == "remquo")
    return B.math("remainder", {converted(0), converted(1)});
  return B.math("ldexp", {converted(0), B.unary(Opcode::Neg, Integer)});
}

Modelled MathModel::function(StringRef Name) {
  if (!takesNumbers(Call.Callee))
    return withPointers(Name);
  if (!Ty)
    return std::nullopt;
  // In this form, it can be seen to take a side of 0.
  if (Name == "signbit" && Args[0]->Ty->isReal()) {
    Value *One = B.constantLike(Args[0], 1);
    return B.convert(
        B.binary(Opcode::Ne, B.math("copysign", {One, Args[0]}), One), Ty);
  }
  if (!Ty->isReal())
    return integer(Name);
  if (Name == "nexttoward")
    return withSlopeOf(B, exactValue(), converted(0));
  if (Name == "hypot" && Args.size() == 3)
    return B.math(
        "hypot", {B.math("hypot", {converted(0), converted(1)}), converted(2)});
  // These rows are not the library's functions of the same names.
  if (llvm::is_contained({"add", "sub", "mul", "div", "rcp", "saturate",
                          "digamma", "sincos", "choose"},
                         Name))
    return std::nullopt;
  return row(llvm::StringSwitch<StringRef>(Name)
                 .Case("abs", "fabs")
                 .Case("min", "fmin")
                 .Case("max", "fmax")
                 .Case("powi", "pow")
                 .Cases({"scalbn", "scalbln"}, "ldexp")
                 .Default(Name));
}

// The library's body searches by pointer, which would keep a tie from being
// shared.
static Modelled modelExtremeOfList(Program &P, Invocation &Call, bool IsMax) {
  const RecordDecl *List = Call.argumentType(0)->getAsRecordDecl();
  if (Call.Args.size() != 1 || !List || List->getName() != "initializer_list" ||
      !isNumber(Call.resultType()) || !Call.resultType()->isFloatingType())
    return std::nullopt;
  ir::Builder &B = Call.B;
  const ir::Type *Ty = P.Ty.value(Call.resultType());
  const ir::Type *Record = P.Ty.memory(Call.argumentType(0));
  auto Member = [&](unsigned I) {
    return B.load(B.field(Call.Args[0], Record, I),
                  Record->Fields[I].Ty->Canonical);
  };
  Value *Items = Member(0), *Count = Member(1), *One = B.constantLike(Count, 1);
  Value *First = B.load(Items, Ty);
  ir::Loop Each(*B.createFor(One, Count, One));
  Value *Best = Each.current(Each.add(First, "best"));
  ir::Builder Inside(Each.body(), B.Loc);
  Value *X = Inside.load(Inside.index(Items, Each.variable(), Ty), Ty);
  Value *Beats = Inside.binary(IsMax ? Opcode::Gt : Opcode::Lt, X, Best);
  Each.setNext(0, Inside.select(Beats, X, Best));
  return Each.final(0);
}

Modelled modelMath(Program &P, Invocation &Call) {
  StringRef Name = baseName(Call.Callee);
  if (Name.empty() || Call.Args.empty() || !isStandard(Call.Callee) ||
      Call.Callee.isVariadic())
    return std::nullopt;
  if (Name == "min" || Name == "max")
    if (Modelled Result = modelExtremeOfList(P, Call, Name == "max"))
      return Result;
  MathModel Model(P, Call);
  if (Modelled Result = Model.intrinsic(Name))
    return Result;
  if (Modelled Result = Model.function(Name))
    return Result;
  if (Name.consume_back("f") || Name.consume_back("l"))
    return Model.function(Name);
  return std::nullopt;
}

} // namespace clad::frontend
