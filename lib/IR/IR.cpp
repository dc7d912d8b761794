//===- IR.cpp - A typed, structured, single-assignment IR -----------------===//

#include "IR/IR.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include <array>
#include <cmath>

namespace clad::ir {

llvm::StringRef mnemonic(Opcode Code) {
  static constexpr std::array Names = {
#define CLAD_OP(Name, Mnemonic, Pure, Class) Mnemonic,
#include "IR/Ops.def"
  };
  return Names[static_cast<unsigned>(Code)];
}

std::optional<unsigned> mathArity(llvm::StringRef Name) {
  static const llvm::StringMap<unsigned> Table = {
#define CLAD_MATH(Function, Arity) {#Function, Arity},
#include "IR/MathFunctions.def"
  };
  auto It = Table.find(Name);
  if (It == Table.end())
    return std::nullopt;
  return It->second;
}

bool Value::is(int Number) const {
  return isConstant() && (Ty->isReal() ? Real == Number : Int == Number);
}

Op *Value::definedBy(Opcode Code) const {
  return Def && Def->is(Code) ? Def : nullptr;
}

Block *Value::block() const { return Def ? Def->Parent : Owner; }

unsigned Value::position() const {
  const Values &List = Def ? Def->Results : Owner->Args;
  return llvm::find(List, this) - List.begin();
}

void Value::replaceWith(Value *Other) {
  Other = Other->resolve();
  if (Other == this)
    return;
  if (Other->Name.empty() && Other->block())
    Other->Name = Name;
  Replacement = Other;
}

Value *Value::resolve() {
  Value *Last = this;
  while (Last->Replacement)
    Last = Last->Replacement;
  if (Replacement)
    Replacement = Last;
  return Last;
}

bool Op::isPure() const {
  static constexpr std::array Table = {
#define CLAD_OP(Name, Mnemonic, Pure, Class) Pure,
#include "IR/Ops.def"
  };
  if (is(Opcode::External))
    return IsPure && llvm::none_of(Effects, mayAccess);
  return Table[static_cast<unsigned>(Code)];
}

DerivativeClass Op::derivativeClass() const {
  static constexpr std::array Table = {
#define CLAD_OP(Name, Mnemonic, Pure, Class) DerivativeClass::Class,
#include "IR/Ops.def"
  };
  return Table[static_cast<unsigned>(Code)];
}

Values Op::operands() const {
  Values List;
  for (Value *V : Operands)
    List.push_back(V->resolve());
  return List;
}

Value *Op::addResult(const Type *ResultTy, llvm::StringRef Name) {
  Value *V = Home->createValue(Value::Result, ResultTy);
  V->Def = this;
  V->Name = Name;
  return Results.emplace_back(V);
}

Block *Op::addRegion() {
  Block *B = Home->createBlock();
  B->Parent = this;
  return Regions.emplace_back(B);
}

Function *Op::function() const {
  const Block *B = Parent;
  while (B->Parent)
    B = B->Parent->Parent;
  return B->Of;
}

Op *Op::parentOp() const { return Parent ? Parent->Parent : nullptr; }

Op *Op::ancestorIn(const Block *B) {
  Op *O = this;
  while (O && O->Parent != B)
    O = O->parentOp();
  return O;
}

Op *Op::next() {
  return this == Parent->yield() ? nullptr : &*std::next(getIterator());
}

Op *Op::previous() {
  return this == Parent->front() ? nullptr : &*std::prev(getIterator());
}

void Op::erase() {
  if (Parent)
    Parent->Ops.remove(*this);
  Parent = nullptr;
}

void Op::moveBefore(Op *Position) {
  erase();
  Parent = Position->Parent;
  Parent->Ops.insert(Position->getIterator(), *this);
}

void Op::replaceWith(llvm::ArrayRef<Value *> New) {
  for (auto [Old, V] : llvm::zip_equal(Results, New))
    Old->replaceWith(V);
  erase();
}

void Op::walk(llvm::function_ref<void(Op &)> Visit) {
  Visit(*this);
  if (Parent)
    for (Block *B : Regions)
      B->walk(Visit);
}

bool Op::any(llvm::function_ref<bool(Op &)> Test) {
  if (Test(*this))
    return true;
  for (Block *B : Regions)
    for (Op &Inner : B->Ops)
      if (Inner.any(Test))
        return true;
  return false;
}

Values Op::freeValues() {
  llvm::SmallSetVector<Value *, 8> Found;
  llvm::SmallPtrSet<const Block *, 8> Inside;
  any([&](Op &O) {
    Inside.insert(O.Regions.begin(), O.Regions.end());
    for (Value *V : O.operands())
      if (V->block() && !Inside.contains(V->block()))
        Found.insert(V);
    return false;
  });
  return Values(Found.getArrayRef());
}

Value *Block::addArg(const Type *Ty, llvm::StringRef Name) {
  Value *V = yield()->module().createValue(Value::Argument, Ty);
  V->Owner = this;
  V->Name = Name;
  return Args.emplace_back(V);
}

std::vector<Op *> Block::snapshot() {
  std::vector<Op *> List;
  for (Op &O : Ops)
    List.push_back(&O);
  return List;
}

bool Block::encloses(const Block *Other) const {
  while (Other && Other != this)
    Other = Other->Parent ? Other->Parent->Parent : nullptr;
  return Other != nullptr;
}

void Block::walk(llvm::function_ref<void(Op &)> Visit) {
  for (Op *O : snapshot())
    if (O->Parent)
      O->walk(Visit);
}

void Block::spliceBefore(Op *Position) {
  while (!empty())
    front()->moveBefore(Position);
}

unsigned Loop::add(Value *Initial, llvm::StringRef Name) const {
  L->addOperand(Initial);
  body()->yield()->addOperand(body()->addArg(Initial->Ty, Name));
  L->addResult(Initial->Ty, Name);
  return size() - 1;
}

void Loop::erase(unsigned I) const {
  L->eraseOperand(firstInitial() + I);
  body()->Args.erase(body()->Args.begin() + firstCurrent() + I);
  body()->yield()->eraseOperand(I);
  L->Results.erase(L->Results.begin() + I + 1);
}

Value *Function::addParam(const Type *Ty, llvm::StringRef ParamName,
                          Parameter Info) {
  Params.push_back(Info);
  return Body->addArg(Ty, ParamName);
}

std::vector<Function *> Function::reachable() {
  llvm::SetVector<Function *> Found;
  Found.insert(this);
  for (unsigned I = 0; I < Found.size(); ++I)
    Found[I]->Body->walk([&](Op &O) {
      if (O.is(Opcode::Call))
        Found.insert(O.Callee);
    });
  return {Found.begin(), Found.end()};
}

void Function::walkAll(llvm::function_ref<void(Op &)> Visit) {
  for (Function *F : reachable())
    F->Body->walk(Visit);
}

bool Function::any(llvm::function_ref<bool(Op &)> Test) {
  return llvm::any_of(reachable(), [&](Function *F) {
    return llvm::any_of(F->Body->Ops, [&](Op &O) { return O.any(Test); });
  });
}

std::string SourceLine::text() const {
  std::string Text;
  llvm::raw_string_ostream(Text).write_escaped(llvm::sys::path::filename(Path))
      << ':' << Number;
  return Text;
}

SourceLine Module::lineOf(Location Loc) const {
  SourceLine Line = FindLine && Loc.Raw ? FindLine(Loc.Raw) : SourceLine();
  return Line.Number || !Loc.InlinedAt ? Line : lineOf(Loc.InlinedAt->Call);
}

Function *Module::createFunction(llvm::StringRef Name) {
  Function &F = Functions.emplace_back();
  F.Name = Name;
  F.Body = createBlock();
  F.Body->Of = &F;
  return &F;
}

Value *Module::createGlobal(Global Var) {
  Value *V = createValue(Value::Address, pointerTo(Var.Ty, Var.IsConst));
  V->Name = Var.Name;
  V->Var = &Globals.emplace_back(std::move(Var));
  return V;
}

Op *Module::createOp(Opcode Code) {
  Op &O = AllOps.emplace_back();
  O.Code = Code;
  O.Home = this;
  return &O;
}

Block *Module::createBlock() {
  Block &B = Blocks.emplace_back();
  Op *End = createOp(Opcode::Yield);
  End->Parent = &B;
  B.Ops.push_back(*End);
  return &B;
}

Value *Module::createValue(Value::KindType Kind, const Type *Ty) {
  Value &V = AllValues.emplace_back();
  V.Kind = Kind;
  V.Ty = Ty->isPointer() ? Ty : Ty->Canonical;
  return &V;
}

const InlineSite *Module::createSite(Location Call, llvm::StringRef Callee) {
  return &Sites.emplace_back(InlineSite{Call, Callee.str()});
}

Value *Module::constant(const Type *Ty, int64_t Number) {
  Ty = Ty->Canonical;
  if (Ty->isReal())
    return realConstant(Ty, static_cast<long double>(Number));
  if (Ty->isBool())
    Number = Number != 0;
  else if (Ty->Size < 8 && Ty->IsSigned)
    Number = llvm::SignExtend64(Number, Ty->bits());
  else if (Ty->Size < 8)
    Number &= (int64_t{1} << Ty->bits()) - 1;
  Value *&Slot = Constants[{Ty, Number, 0}];
  if (!Slot) {
    Slot = createValue(Value::Constant, Ty);
    Slot->Int = Number;
  }
  return Slot;
}

Value *Module::realConstant(const Type *Ty, long double Number) {
  Ty = Ty->Canonical;
  if (Ty->isNarrow()) {
    llvm::APFloat Rounded(static_cast<float>(Number));
    bool IsInexact = false;
    Rounded.convert(Ty->IsBfloat ? llvm::APFloat::BFloat()
                                 : llvm::APFloat::IEEEhalf(),
                    llvm::APFloat::rmNearestTiesToEven, &IsInexact);
    Number = Rounded.convertToFloat();
  } else if (Ty->Size == 4)
    Number = static_cast<float>(Number);
  else if (Ty->Size == 8)
    Number = static_cast<double>(Number);
  // The bits of two doubles tell all long doubles apart, -0 and NaN included.
  auto High = static_cast<double>(Number);
  double Low = std::isfinite(High) ? static_cast<double>(Number - High) : 0;
  Value *&Slot = Constants[{Ty, llvm::bit_cast<int64_t>(High),
                            llvm::bit_cast<int64_t>(Low)}];
  if (!Slot) {
    Slot = createValue(Value::Constant, Ty);
    Slot->Real = Number;
  }
  return Slot;
}

Value *Module::undefined(const Type *Ty) {
  Value *&Slot = Undefineds[Ty->Canonical];
  if (!Slot)
    Slot = createValue(Value::Undefined, Ty);
  return Slot;
}

} // namespace clad::ir
