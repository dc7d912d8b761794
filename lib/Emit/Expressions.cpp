//===- Expressions.cpp - Values as C++ expressions ------------------------===//

#include "Emit/Expressions.h"

#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <charconv>
#include <cmath>

namespace clad::emit {
using namespace ir;

Code cast(const Code &Operand, llvm::StringRef Type) {
  return {"(" + Type.str() + ")" + Operand.in(Binding::Unary), Binding::Unary};
}

static Code prefix(llvm::StringRef Operator, const Code &Operand) {
  // `- -x` must not become `--x`.
  bool Clashes =
      llvm::StringRef(Operand.Text).starts_with(Operator) && Operator != "*";
  return {Operator.str() +
              Operand.in(Clashes ? Binding::Postfix : Binding::Unary),
          Binding::Unary};
}

Place Place::at(const Code &Address, const Type *Ty, bool IsConst) {
  return {prefix("*", Address), Address, Ty, IsConst};
}

Place Place::named(const Code &Object, const Type *Ty, bool IsConst) {
  // A class may overload the operator.
  bool MayOverload = Ty->isRecord() && !Ty->IsTrivial;
  return {Object,
          MayOverload ? Code{"__builtin_addressof(" + Object.Text + ")"}
                      : prefix("&", Object),
          Ty, IsConst};
}

static const char *realSuffix(const Type *Ty) {
  return Ty->Size <= 4 ? "f" : Ty->Size == 8 ? "" : "l";
}

static Code realLiteral(const Type *Ty, long double N) {
  std::string Text;
  if (std::signbit(N))
    return prefix("-", realLiteral(Ty, -N));
  if (!std::isfinite(N))
    return {std::string(std::isnan(N) ? "__builtin_nan" : "__builtin_inf") +
            realSuffix(Ty) + (std::isnan(N) ? "(\"\")" : "()")};
  std::array<char, 64> Buffer{};
  auto Shortest = [&](auto Number) {
    Text.assign(Buffer.begin(),
                std::to_chars(Buffer.begin(), Buffer.end(), Number).ptr);
  };
  if (Ty->Size <= 4)
    Shortest(static_cast<float>(N));
  else if (Ty->Size == 8)
    Shortest(static_cast<double>(N));
  else
    Shortest(N);
  if (Text.find_first_of(".e") == std::string::npos)
    Text += ".0";
  return {Text + realSuffix(Ty)};
}

static Code literal(Value *V) {
  const Type *Ty = V->Ty;
  if (Ty->isNarrow())
    return cast(realLiteral(Ty, V->Real), spell(Ty));
  if (Ty->isReal())
    return realLiteral(Ty, V->Real);
  if (Ty->isBool())
    return {V->Int ? "true" : "false"};
  std::string Suffix =
      std::string(Ty->IsSigned ? "" : "u") + (Ty->Size >= 8 ? "L" : "");
  bool IsLeast =
      Ty->IsSigned && V->Int == (Ty->Size == 4 ? INT32_MIN : INT64_MIN);
  Code Number;
  if (IsLeast)
    Number = {std::to_string(V->Int + 1) + Suffix + " - 1", Binding::Additive};
  else if (!Ty->IsSigned && static_cast<uint64_t>(V->Int) > INT32_MAX)
    Number = {"0x" + llvm::utohexstr(V->Int, true) + Suffix};
  else
    Number = {std::to_string(V->Int) + Suffix,
              V->Int < 0 ? Binding::Unary : Binding::Postfix};
  return Ty->Size == 4 || Ty->Size == 8 ? Number : cast(Number, spell(Ty));
}

void Expressions::bindVariable(Value *V, llvm::StringRef Name, const Type *Ty) {
  if (!Ty->isPointer())
    return bind(V, Code{Name.str()});
  Code Address{Name.str()};
  // An alias may be a pointer to a function, to which nothing else applies.
  if (Ty != Ty->Canonical)
    Address = cast(Address, spell(Ty->Canonical));
  bind(V, Place::at(Address, Ty->Element, Ty->IsElementConst));
}

Code Expressions::of(Value *V) {
  if (V->Ty->isPointer())
    return placeOf(V).Address;
  if (!V->block())
    return literal(V);
  return Plan.isInline(V) ? compute(*V->Def) : Numbers.at(V);
}

Code Expressions::operandOf(Value *V) {
  if (V->isConstant() && V->Ty->isInt() && V->Int >= 0 && V->Int <= INT32_MAX)
    return {std::to_string(V->Int)};
  return of(V);
}

Code Expressions::as(Value *V, const Type *Ty) {
  if (Ty != Ty->Canonical && (Ty->isPointer() || !Ty->isReal()))
    return cast(of(V), spell(Ty));
  if (!Ty->isPointer()) {
    Op *Cast = V->definedBy(Opcode::Convert);
    if (Cast && Plan.isInline(V) && V->Ty == Ty && Ty->isInt() &&
        Cast->operand(0)->Ty->isInt())
      return of(Cast->operand(0));
    return V->Ty == Ty ? operandOf(V) : of(V);
  }
  if (V->isUndefined() || V->is(0))
    return {"nullptr"};
  Place P = placeOf(V);
  if (P.IsConst && !Ty->IsElementConst)
    return cast(P.Address, spell(Ty));
  if (P.Ty->isArray() && P.Ty->Element == Ty->Element)
    return P.Object;
  return P.Ty == Ty->Element ? P.Address : cast(P.Address, spell(Ty));
}

Code Expressions::negationOf(Value *V) {
  Op *O = Plan.isInline(V) ? V->Def : nullptr;
  if (O && O->is(Opcode::Not))
    return of(O->operand(0));
  if (O && O->isComparison() &&
      (!O->operand(0)->Ty->isReal() || O->is(Opcode::Eq) || O->is(Opcode::Ne)))
    return binary(*O, negated(O->Code));
  if (O && O->is(Opcode::Or))
    return {negationOf(O->operand(0)).in(Binding::LogicalAnd) + " && " +
                negationOf(O->operand(1)).in(Binding::LogicalAnd),
            Binding::LogicalAnd};
  return prefix("!", of(V));
}

Code Expressions::call(llvm::StringRef Function,
                       llvm::ArrayRef<std::string> Arguments) {
  return {Function.str() + "(" + llvm::join(Arguments, ", ") + ")"};
}

Code Expressions::helper(llvm::StringRef Name,
                         llvm::ArrayRef<std::string> Arguments,
                         llvm::StringRef TemplateArguments) {
  Used.insert(Name.str());
  if (TemplateArguments.empty())
    return call(Name, Arguments);
  return call(Name.str() + "<" + TemplateArguments.str() + ">", Arguments);
}

Place Expressions::placeOfVariable(const Global &Var) {
  if (!Var.IsAdjoint) {
    // Through void, since a function and a literal have no type of ours.
    Code Object{Var.Spelling, llvm::StringRef(Var.Spelling).starts_with("*")
                                  ? Binding::Unary
                                  : Binding::Postfix};
    if (Var.Ty->isVoid())
      return Place::at(cast(prefix("&", Object), "void *"), Var.Ty, false);
    return Place::named(Object, Var.Ty, Var.IsConst);
  }
  std::string PointsTo =
      OnDevice ? "launch.scratch[" + std::to_string(Var.Scratch) + "]"
               : Scratch.str() + ".adjoint_of(&" + Var.Spelling + ")";
  return Place::at(cast({PointsTo}, spell(Var.Ty, "*")), Var.Ty, false);
}

Place Expressions::placeOf(Value *Pointer) {
  if (auto It = Places.find(Pointer); It != Places.end())
    return It->second;
  if (Pointer->Var)
    return placeOfVariable(*Pointer->Var);
  if (Pointer->Def)
    return computePlace(*Pointer->Def);
  const Type *Ty = Pointer->Ty->Canonical;
  return Place::at(cast({std::to_string(Pointer->Int)}, spell(Ty)), Ty->Element,
                   Ty->IsElementConst);
}

Place Expressions::viewAs(const Place &P, const Type *Ty) {
  if (P.Ty == Ty)
    return P;
  if (P.Ty->isArray() && P.Ty->Element == Ty)
    return {{P.Object.in(Binding::Postfix) + "[0]"}, P.Object, Ty, P.IsConst};
  Code Address = P.Ty->isArray() ? P.Object : P.Address;
  return Place::at(cast(Address, spell(Ty, "*", P.IsConst)), Ty, P.IsConst);
}

Place Expressions::index(Op &O) {
  Place Base = viewAs(placeOf(O.operand(0)), O.Ty);
  Value *Offset = O.operand(1);
  // A subscript widens by itself, as long as no sign is lost.
  if (Op *Cast = Offset->definedBy(Opcode::Convert)) {
    const Type *From = Cast->operand(0)->Ty;
    if (Plan.isInline(Offset) && From->isInt() && Offset->Ty->Size == 8)
      Offset = Cast->operand(0);
  }
  Code Subscript = operandOf(Offset);
  Code Object{Base.Address.in(Binding::Postfix) + "[" + Subscript.Text + "]"};
  if (Offset->is(0))
    return {Object, Base.Address, O.Ty, Base.IsConst};
  return {Object, prefix("&", Object), O.Ty, Base.IsConst};
}

Place Expressions::field(Op &O) {
  const Field &F = O.Ty->Fields[O.Imm];
  Place Base = placeOf(O.operand(0));
  if (F.Name.empty()) {
    Code Address = Base.Address;
    if (F.Offset)
      Address = {cast(Address, "char *").Text + " + " +
                     std::to_string(F.Offset),
                 Binding::Additive};
    return Place::at(cast(Address, spell(F.Ty, "*")), F.Ty, false);
  }
  Base = viewAs(Base, O.Ty);
  bool IsDereferenced = Base.Object.Binds == Binding::Unary;
  return Place::named({IsDereferenced
                           ? Base.Address.in(Binding::Postfix) + "->" + F.Name
                           : Base.Object.in(Binding::Postfix) + "." + F.Name},
                      F.Ty, Base.IsConst || F.IsConst);
}

Place Expressions::computePlace(Op &O) {
  if (O.is(Opcode::Index))
    return index(O);
  if (O.is(Opcode::Field))
    return field(O);
  const Type *Ty = O.result()->Ty->Canonical;
  if (O.is(Opcode::Load)) {
    Place From = cell(O.operand(0), Ty, false, O.IsVolatile);
    if (From.Ty == From.Ty->Canonical && From.Ty->Element == Ty->Element &&
        From.Ty->IsElementConst == Ty->IsElementConst)
      return Place::at(From.Object, Ty->Element, Ty->IsElementConst);
  }
  Code Address = compute(O);
  if (!O.is(Opcode::Select) && !O.is(Opcode::Convert))
    Address = cast(Address, spell(Ty));
  return Place::at(Address, Ty->Element, Ty->IsElementConst);
}

Place Expressions::cell(Value *Pointer, const Type *Ty, bool IsWritten,
                        bool IsVolatile) {
  Place P = placeOf(Pointer);
  while (P.Ty->isArray())
    P = viewAs(P, P.Ty->Element);
  bool Fits = P.Ty->Canonical == Ty || (P.Ty->isPointer() && Ty->isPointer());
  if (Fits && !IsVolatile && !(IsWritten && P.IsConst))
    return P;
  if (Fits && !IsVolatile)
    return Place::at(cast(P.Address, spell(P.Ty, "*")), P.Ty, false);
  Ty = Ty->Canonical;
  std::string Name = spell(Ty);
  if (!Fits || Ty->isPointer())
    Name = *Used.insert("aliasing").first + "<" + Name + ">";
  return Place::at(
      cast(P.Address, (IsVolatile ? "volatile " : "") + Name + " *"), Ty,
      false);
}

std::string Expressions::pointerTo(Value *Pointer, const Type *Ty) {
  Place P = placeOf(Pointer);
  if (P.Ty->isArray() && P.Ty->Element == Ty)
    P = viewAs(P, Ty);
  return P.Ty == Ty && !P.IsConst ? P.Address.Text
                                  : cast(P.Address, spell(Ty, "*")).Text;
}

Code Expressions::load(Op &O) {
  const Type *Ty = O.result()->Ty;
  Place From = cell(O.operand(0), Ty, false, O.IsVolatile);
  if (O.IsCached && OnDevice && From.Ty == Ty && Ty->Size >= 4 &&
      !Ty->isPointer())
    return call("__ldg", From.Address.Text);
  return From.Ty == Ty || Ty->isPointer() ? From.Object
                                          : cast(From.Object, spell(Ty));
}

Code Expressions::binary(Op &O, Opcode Operator) {
  using Row = std::pair<const char *, Binding>;
  static const std::map<Opcode, Row> Table = {
      {Opcode::Add, {"+", Binding::Additive}},
      {Opcode::Sub, {"-", Binding::Additive}},
      {Opcode::Mul, {"*", Binding::Multiplicative}},
      {Opcode::Div, {"/", Binding::Multiplicative}},
      {Opcode::Rem, {"%", Binding::Multiplicative}},
      {Opcode::And, {"&", Binding::Bitwise}},
      {Opcode::Or, {"|", Binding::Bitwise}},
      {Opcode::Xor, {"^", Binding::Bitwise}},
      {Opcode::Shl, {"<<", Binding::Shift}},
      {Opcode::Shr, {">>", Binding::Shift}},
      {Opcode::Eq, {"==", Binding::Comparison}},
      {Opcode::Ne, {"!=", Binding::Comparison}},
      {Opcode::Lt, {"<", Binding::Comparison}},
      {Opcode::Le, {"<=", Binding::Comparison}},
      {Opcode::Gt, {">", Binding::Comparison}},
      {Opcode::Ge, {">=", Binding::Comparison}}};
  auto [Symbol, Binds] = Table.at(Operator);
  Value *A = O.operand(0), *B = O.operand(1);
  const Type *Ty = A->Ty;
  if (Ty->isBool() && (Operator == Opcode::And || Operator == Opcode::Or))
    std::tie(Symbol, Binds) = Operator == Opcode::And
                                  ? Row{"&&", Binding::LogicalAnd}
                                  : Row{"||", Binding::LogicalOr};
  Code Left = Binds == Binding::Shift || !B->block() ? of(A) : operandOf(A);
  Code Right = operandOf(B);
  if (Ty->isPointer() && (B->is(0) || placeOf(A).Ty != placeOf(B).Ty)) {
    bool IsNull = B->is(0) && (O.is(Opcode::Eq) || O.is(Opcode::Ne));
    Left = IsNull ? Left : cast(Left, "const void *");
    Right = IsNull ? Code{"nullptr"} : cast(Right, "const void *");
  }
  // People bracket the operands of these, though C++ needs less.
  bool IsLoose = Binds == Binding::Bitwise || Binds == Binding::Shift;
  auto Tighter = static_cast<Binding>(static_cast<int>(Binds) + 1);
  Binding ForLeft = IsLoose            ? Binding::Unary
                    : O.isComparison() ? Tighter
                                       : Binds;
  Code Result{Left.in(ForLeft) + " " + Symbol + " " +
                  Right.in(IsLoose ? Binding::Unary : Tighter),
              Binds};
  bool IsPromoted =
      !O.isComparison() && Ty->Size < 4 && Binds > Binding::LogicalAnd;
  return IsPromoted ? cast(Result, spell(Ty)) : Result;
}

std::string mathName(const Op &O) {
  if (!O.Spelling.empty())
    return O.Spelling;
  const Type *Ty = O.result()->Ty;
  return Ty->isReal() && O.Text != "digamma" ? O.Text + realSuffix(Ty) : O.Text;
}

Code Expressions::math(Op &O) {
  llvm::SmallVector<std::string, 4> Arguments;
  for (Value *V : O.operands())
    Arguments.push_back(of(V).Text);
  if (O.Text == "digamma" || O.Text == "min" || O.Text == "max")
    return helper(O.Text, Arguments);
  return call(mathName(O), Arguments);
}

Code Expressions::trips(Op &O) {
  auto Test = O.kind<Opcode>();
  bool Up = isUpward(Test);
  return helper(
      Test == Opcode::Lt || Test == Opcode::Gt ? "trips_below"
                                               : "trips_through",
      {of(O.operand(!Up)).Text, of(O.operand(Up)).Text, of(O.operand(2)).Text});
}

std::string Expressions::substitute(Op &O) {
  std::string Text;
  for (llvm::StringRef Rest = O.Text; !Rest.empty();) {
    auto [Plain, After] = Rest.split('$');
    Text += Plain;
    Rest = After;
    unsigned Number = 0;
    if (Rest.consume_front("$"))
      Text += "$";
    else if (!Rest.consumeInteger(10, Number))
      Text += of(O.operand(Number)).in(Binding::Postfix);
  }
  return Text;
}

Code Expressions::compute(Op &O) {
  if (O.Code <= Opcode::Shr || O.isComparison())
    return binary(O, O.Code);
  const Type *Ty = O.result()->Ty->Canonical;
  switch (O.Code) {
  case Opcode::Neg:
  case Opcode::Not: {
    if (Ty->isBool())
      return negationOf(O.operand(0));
    Code Result = prefix(O.is(Opcode::Neg) ? "-" : "~", of(O.operand(0)));
    return Ty->Size < 4 ? cast(Result, spell(Ty)) : Result;
  }
  case Opcode::Select: {
    auto Arm = [&](unsigned I) {
      Value *V = O.operand(I);
      if (!Ty->isPointer())
        return of(V).in(Binding::LogicalOr);
      return (V->block() || V->Var ? as(V, Ty) : cast(of(V), spell(Ty)))
          .in(Binding::LogicalOr);
    };
    return {of(O.operand(0)).in(Binding::LogicalOr) + " ? " + Arm(1) + " : " +
                Arm(2),
            Binding::Conditional};
  }
  case Opcode::Convert: {
    Code Operand = of(O.operand(0));
    if (O.operand(0)->Ty->isPointer() && Ty->Size != 8)
      Operand = cast(Operand, "unsigned long");
    return cast(Operand, spell(Ty));
  }
  case Opcode::Bitcast:
    return helper("bits_as", of(O.operand(0)).Text, spell(Ty));
  case Opcode::Detach:
    return of(O.operand(0));
  case Opcode::Math:
    return math(O);
  case Opcode::Gate:
    return helper("if_nonzero", {of(O.operand(0)).Text, of(O.operand(1)).Text});
  case Opcode::Iterations:
    return trips(O);
  case Opcode::Geometry: {
    static constexpr std::array Groups = {"threadIdx.", "blockIdx.",
                                          "blockDim.", "gridDim."};
    return {Groups[O.Imm / 3] + std::string(1, "xyz"[O.Imm % 3])};
  }
  case Opcode::Distance:
    return {cast(of(O.operand(0)), "const char *").Text + " - " +
                cast(of(O.operand(1)), "const char *").Text,
            Binding::Additive};
  case Opcode::Scratch:
    if (OnDevice)
      return {"launch.scratch[" + std::to_string(O.Imm) + "]"};
    return {substitute(O)};
  case Opcode::Load:
    return load(O);
  default:
    if (llvm::is_contained({Role::PrimalBlocks, Role::BlockRange, Role::Replica,
                            Role::Lane, Role::SecondLaunch},
                           O.Role))
      return {O.Text};
    Code Foreign{substitute(O), Binding::Conditional};
    return Ty->isPointer() ? Foreign : cast(Foreign, spell(Ty));
  }
}

} // namespace clad::emit
