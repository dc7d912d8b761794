//===- ComplexModels.cpp - Functions of complex numbers -------------------===//
//
// For C's, and those of `std`, `cuda::std` and Thrust. Their bodies take short
// cuts on the real and the imaginary axis, which lose the slope across it. So
// the library gives the value, and a formula the derivatives.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Lower/FunctionLowering.h"

#include "Frontend/Externals.h"
#include "Frontend/Models/Library.h"
#include "IR/Slopes.h"

using namespace clang;

namespace clad::frontend {
namespace {

/// The type of the parts of \p Ty, if that is a complex number, or else null.
QualType partOf(QualType Ty) {
  if (const auto *Builtin = Ty->getAs<ComplexType>())
    return Builtin->getElementType();
  const auto *Class =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(Ty->getAsRecordDecl());
  if (!Class || Class->getName() != "complex" || !isInSystemHeader(*Class))
    return {};
  return Class->getTemplateArgs()[0].getAsType();
}

class Formulas {
public:
  explicit Formulas(ir::Builder &B) : B(B) {}

  /// The derivatives of the result are those of the function \p Name. Its value
  /// may be off by a constant. A real result has no imaginary part.
  std::optional<Complex> apply(StringRef Name, Complex Z);
  Complex power(Complex Z, Complex W);

private:
  Value *negated(Value *V) { return B.unary(Opcode::Neg, V); }
  Value *number(Value *Like, long double N) {
    return B.module().realConstant(Like->Ty, N);
  }
  Complex timesI(Complex Z) { return {negated(Z.Im), Z.Re}; }
  Complex overI(Complex Z) { return {Z.Im, negated(Z.Re)}; }
  Complex scaled(Complex Z, Value *By) {
    return {B.mul(Z.Re, By), B.mul(Z.Im, By)};
  }
  Complex scaled(Complex Z, long double By) {
    return scaled(Z, number(Z.Re, By));
  }
  Complex shifted(Complex Z, int Re, int Im) {
    return {B.add(Z.Re, number(Z.Re, Re)), B.add(Z.Im, number(Z.Re, Im))};
  }
  Complex polar(Value *Radius, Value *Angle) {
    return scaled({B.math("cos", Angle), B.math("sin", Angle)}, Radius);
  }
  Value *modulus(Complex Z) { return B.math("hypot", {Z.Re, Z.Im}); }
  Value *angle(Complex Z) { return B.math("atan2", {Z.Im, Z.Re}); }
  Complex exp(Complex Z) { return polar(B.math("exp", Z.Re), Z.Im); }
  Complex log(Complex Z) { return {B.math("log", modulus(Z)), angle(Z)}; }
  Complex sqrt(Complex Z) {
    return polar(B.math("sqrt", modulus(Z)), B.mul(angle(Z), number(Z.Re, .5)));
  }
  /// log(z + sqrt(z + c) sqrt(z - c)), where c is Re + i Im.
  Complex area(Complex Z, int Re, int Im) {
    Complex Root = textbookProduct(B, sqrt(shifted(Z, Re, Im)),
                                   sqrt(shifted(Z, -Re, -Im)));
    return log({B.add(Z.Re, Root.Re), B.add(Z.Im, Root.Im)});
  }
  std::optional<Complex> hyperbolic(StringRef Name, Complex Z);

  ir::Builder &B;
};

} // namespace

std::optional<Complex> Formulas::hyperbolic(StringRef Name, Complex Z) {
  auto Times = [&](StringRef OfRe, StringRef OfIm) {
    Value *First = B.math(OfRe, Z.Re);
    return B.mul(First, B.math(OfIm, Z.Im));
  };
  if (Name == "sinh")
    return Complex{Times("sinh", "cos"), Times("cosh", "sin")};
  if (Name == "cosh")
    return Complex{Times("cosh", "cos"), Times("sinh", "sin")};
  if (Name == "tanh") {
    // (sinh 2x + i sin 2y) / (cosh 2x + cos 2y), divided through by cosh 2x.
    Z = scaled(Z, 2);
    Value *Cosh = B.math("cosh", Z.Re);
    auto Over = [&](Value *A, Value *By) {
      return B.binary(Opcode::Div, A, By);
    };
    Value *Below = Over(B.math("cos", Z.Im), Cosh);
    Below = B.add(number(Below, 1), Below);
    return Complex{Over(B.math("tanh", Z.Re), Below),
                   Over(Over(B.math("sin", Z.Im), Cosh), Below)};
  }
  if (Name == "asinh") {
    // It is odd, and the sum cancels where the real part is negative.
    Value *Sign = B.math("copysign", {number(Z.Re, 1), detach(B, Z.Re)});
    return scaled(area(scaled(Z, Sign), 0, 1), Sign);
  }
  if (Name == "acosh")
    return area(Z, 1, 0);
  if (Name != "atanh")
    return std::nullopt;
  Complex Above = log(shifted(Z, 1, 0)), Below = log(shifted(Z, -1, 0));
  return scaled({B.sub(Above.Re, Below.Re), B.sub(Above.Im, Below.Im)}, .5);
}

std::optional<Complex> Formulas::apply(StringRef Name, Complex Z) {
  constexpr long double Log10OfE = 0.434294481903251827651128918916605082L;
  if (Name == "abs" || Name == "arg")
    return Complex{Name == "abs" ? modulus(Z) : angle(Z)};
  if (Name == "exp")
    return exp(Z);
  if (Name == "log" || Name == "log10")
    return scaled(log(Z), Name == "log" ? 1 : Log10OfE);
  if (Name == "sqrt")
    return sqrt(Z);
  if (Name == "cos")
    return hyperbolic("cosh", timesI(Z));
  if (!llvm::is_contained({"sin", "tan", "asin", "acos", "atan"}, Name))
    return hyperbolic(Name, Z);
  bool IsCosine = Name == "acos";
  std::optional<Complex> W =
      hyperbolic(IsCosine ? "asinh" : Name.str() + "h", timesI(Z));
  return W ? std::optional(IsCosine ? timesI(*W) : overI(*W)) : W;
}

// At 0, where the logarithm fails, the first two powers have derivatives.
Complex Formulas::power(Complex Z, Complex W) {
  Complex Result = exp(textbookProduct(B, W, log(Z)));
  auto Is = [&](Complex X, int N) {
    Value *IsReal = B.binary(Opcode::Eq, X.Im, number(X.Im, 0));
    return B.both(IsReal, B.binary(Opcode::Eq, X.Re, number(X.Re, N)));
  };
  auto Choose = [&](Value *If, Complex Then, Complex Else) -> Complex {
    return {B.select(If, Then.Re, Else.Re), B.select(If, Then.Im, Else.Im)};
  };
  Complex AtZero = {number(Z.Re, 0), number(Z.Re, 0)};
  Complex Square = textbookProduct(B, Z, Z);
  AtZero = Choose(Is(W, 2), Square, AtZero);
  AtZero = Choose(Is(W, 1), Z, AtZero);
  return Choose(Is(Z, 0), AtZero, Result);
}

/// The parts of argument \p I, of which a real has one.
static ir::Values partsOf(Program &P, Invocation &Call, unsigned I) {
  if (!Call.Args[I]->Ty->isPointer())
    return {Call.Args[I]};
  ir::Values Parts;
  Call.B.forEachScalar(
      P.Ty.memory(Call.argumentType(I).getNonReferenceType()), Call.Args[I],
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Address) {
        Parts.push_back(At.load(Address[0], Part->Canonical));
      });
  return Parts;
}

static bool isRealOrComplex(QualType Ty) {
  QualType Part = partOf(Ty);
  return Part.isNull() ? isScalar(Ty) && Ty->isArithmeticType()
                       : isScalar(Part) && Part->isRealFloatingType();
}

/// The name of \p F without C's prefix and suffix, if it is a function of
/// complex numbers.
static StringRef complexName(const Invocation &Call) {
  const FunctionDecl &F = Call.Callee;
  bool TakesComplex = false, IsC = false;
  for (const ParmVarDecl *Param : F.parameters()) {
    QualType Ty = Param->getType().getNonReferenceType();
    if (!isRealOrComplex(Ty))
      return "";
    TakesComplex |= !partOf(Ty).isNull();
    IsC |= Ty->isAnyComplexType();
  }
  StringRef Name = baseName(F);
  if (!TakesComplex || isa<CXXMethodDecl>(F) ||
      !isRealOrComplex(F.getReturnType()))
    return "";
  if (!IsC)
    return llvm::is_contained({"std", "cuda::std", "thrust"}, namespaceOf(F))
               ? Name
               : "";
  if (!Name.consume_front("c"))
    return "";
  QualType Part = partOf(F.getParamDecl(0)->getType());
  return Part.isNull() || Part->isSpecificBuiltinType(BuiltinType::Double)
             ? Name
             : Name.drop_back();
}

Modelled modelComplex(Program &P, Invocation &Call) {
  StringRef Name = complexName(Call);
  if (Name.empty() || Call.Args.size() != (Name == "pow" ? 2 : 1))
    return std::nullopt;
  ir::Builder &B = Call.B;
  QualType Result = Call.resultType(), Part = partOf(Result);
  const ir::Type *Real = P.Ty.value(Part.isNull() ? Result : Part);
  SmallVector<Complex, 2> Numbers;
  SmallVector<std::string, 2> Arguments;
  ir::Values Constants;
  for (unsigned I = 0; I < Call.Args.size(); ++I) {
    ir::Values Parts = partsOf(P, Call, I);
    SmallVector<std::string, 2> Texts;
    for (Value *&V : Parts) {
      Texts.push_back("$" + std::to_string(Constants.size()));
      Constants.push_back(detach(B, V));
      V = B.convert(V, Real);
    }
    QualType Ty = Call.argumentType(I).getNonReferenceType();
    Arguments.push_back("::clad::detail::same<" +
                        P.Spell.type(Ty.getUnqualifiedType()) + ">{" +
                        llvm::join(Texts, ", ") + "}");
    Numbers.push_back(
        {Parts[0], Parts.size() > 1 ? Parts[1] : P.M.constant(Real, 0)});
  }

  auto Give = [&](Complex Z) -> Modelled {
    if (!Z.Im)
      return Z.Re;
    B.forEachScalar(
        P.Ty.memory(Result), Call.Result,
        [&](ir::Builder &At, const ir::Type *, ArrayRef<Value *> Address) {
          At.store(Address[0], std::exchange(Z.Re, Z.Im));
        });
    return nullptr;
  };
  Complex Z = Numbers[0];
  if (Call.argumentType(0)->isAnyComplexType()) {
    if (Name == "real" || Name == "imag")
      return Name == "real" ? Z.Re : Z.Im;
    if (Name == "onj")
      return Give({Z.Re, B.unary(Opcode::Neg, Z.Im)});
  }
  std::optional<Complex> Formula = Name == "pow"
                                       ? Formulas(B).power(Z, Numbers[1])
                                       : Formulas(B).apply(Name, Z);
  if (!Formula || !Formula->Im)
    return Formula ? Give(*Formula) : std::nullopt;

  P.Host.instantiate(Call.Callee);
  std::string Text = P.Spell.callee(Call.Callee) + argumentList(Arguments);
  auto Exact = [&](StringRef Which, Value *Slope) {
    ir::Op *O = B.notify(Result->isAnyComplexType()
                             ? "(__" + Which.str() + "__ " + Text + ")"
                             : Text + "." + Which.str() + "()",
                         Constants, Real);
    O->IsPure = true;
    return withSlopeOf(B, O->result(), Slope);
  };
  return Give({Exact("real", Formula->Re), Exact("imag", Formula->Im)});
}

} // namespace clad::frontend
