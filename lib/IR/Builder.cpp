//===- Builder.cpp - Creates and copies operations ------------------------===//

#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::ir {

/// Longer arrays are copied and cleared by a loop.
static constexpr uint64_t MaxUnrolledElements = 16;

Op *Builder::create(Opcode Code, llvm::ArrayRef<Value *> Operands,
                    const Type *ResultTy) {
  Op *O = module().createOp(Code);
  O->Loc = Loc;
  O->setOperands(Operands);
  if (ResultTy)
    O->addResult(ResultTy);
  O->moveBefore(Position);
  return O;
}

Value *Builder::folded(Op *O) {
  Value *Simpler = fold(*O);
  if (!Simpler)
    return O->result();
  O->erase();
  return Simpler;
}

Value *Builder::binary(Opcode Code, Value *A, Value *B) {
  Op *O = create(Code, {A, B});
  O->addResult(O->isComparison() ? module().boolTy() : A->Ty);
  return folded(O);
}

Value *Builder::unary(Opcode Code, Value *A) {
  return folded(create(Code, A, A->Ty));
}

Value *Builder::select(Value *Condition, Value *A, Value *B) {
  return folded(create(Opcode::Select, {Condition, A, B}, A->Ty));
}

Value *Builder::gate(Value *Gate, Value *A) {
  return folded(create(Opcode::Gate, {Gate, A}, A->Ty));
}

Value *Builder::convert(Value *A, const Type *To) {
  return folded(create(Opcode::Convert, A, To));
}

Value *Builder::bitcast(Value *A, const Type *To) {
  return folded(create(Opcode::Bitcast, A, To));
}

Value *Builder::math(llvm::StringRef Name, llvm::ArrayRef<Value *> Operands,
                     llvm::StringRef Spelling) {
  assert(mathArity(Name) == Operands.size() && "not in MathFunctions.def");
  const auto *Real =
      llvm::find_if(Operands, [](Value *V) { return V->Ty->isReal(); });
  Op *O = create(Opcode::Math, Operands,
                 (Real == Operands.end() ? Operands[0] : *Real)->Ty);
  O->Text = Name;
  O->Spelling = Spelling;
  return folded(O);
}

Value *Builder::geometry(Geometry Which) {
  Op *O = create(Opcode::Geometry, {}, module().intTy(32, false));
  O->setKind(Which);
  return O->result();
}

Value *Builder::allocaOf(const Type *Ty, llvm::StringRef Name) {
  Op *O = create(Opcode::Alloca);
  O->Ty = Ty;
  return O->addResult(module().pointerTo(Ty), Name);
}

Value *Builder::index(Value *Pointer, Value *Offset, const Type *Element) {
  Op *O = create(Opcode::Index, {Pointer, Offset},
                 module().pointerTo(Element, Pointer->Ty->IsElementConst));
  O->Ty = Element;
  return folded(O);
}

Value *Builder::field(Value *Pointer, const Type *Record, unsigned Number) {
  Op *O = create(Opcode::Field, Pointer,
                 module().pointerTo(Record->Fields[Number].Ty,
                                    Pointer->Ty->IsElementConst));
  O->Ty = Record;
  O->Imm = Number;
  return O->result();
}

Value *Builder::distance(Value *To, Value *From) {
  return folded(create(Opcode::Distance, {To, From}, module().intTy(64)));
}

Value *Builder::load(Value *Pointer, const Type *Ty) {
  assert(Ty->isScalar() && "aggregates stay in memory");
  return create(Opcode::Load, Pointer, Ty)->result();
}

Op *Builder::store(Value *Pointer, Value *V) {
  return create(Opcode::Store, {Pointer, V});
}

void Builder::forEachScalar(
    const Type *Ty, llvm::ArrayRef<Value *> Pointers,
    llvm::function_ref<void(Builder &, const Type *, llvm::ArrayRef<Value *>)>
        Visit) {
  if (Ty->isScalar())
    return Visit(*this, Ty, Pointers);

  auto VisitElement = [&](Builder &B, Value *I) {
    Values Parts;
    for (Value *P : Pointers)
      Parts.push_back(B.index(P, I, Ty->Element));
    B.forEachScalar(Ty->Element, Parts, Visit);
  };
  auto Int = [&](uint64_t N) {
    return module().constant(module().intTy(), static_cast<int64_t>(N));
  };
  if (Ty->isArray() && Ty->Count > MaxUnrolledElements) {
    Loop Each(*createFor(Int(0), Int(Ty->Count), Int(1)));
    Builder Inside(Each.body(), Loc);
    return VisitElement(Inside, Each.variable());
  }
  for (uint64_t I = 0; I < Ty->Count; ++I)
    VisitElement(*this, Int(I));

  auto Largest = llvm::max_element(
      Ty->Fields, [](auto &A, auto &B) { return A.Ty->Size < B.Ty->Size; });
  for (auto [Number, F] : llvm::enumerate(Ty->Fields)) {
    if (Ty->IsUnion && &F != &*Largest)
      continue;
    Values Parts;
    for (Value *P : Pointers)
      Parts.push_back(field(P, Ty, Number));
    forEachScalar(F.Ty, Parts, Visit);
  }
}

void Builder::copy(Value *To, Value *From, const Type *Ty) {
  // With all loads before all stores, neighbouring ones can become vectors.
  llvm::SmallVector<Op *> Stores;
  forEachScalar(Ty, {To, From},
                [&](Builder &B, const Type *Part, llvm::ArrayRef<Value *> At) {
                  Op *Store = B.store(At[0], B.load(At[1], Part));
                  if (B.block() == block())
                    Stores.push_back(Store);
                });
  for (Op *Store : Stores)
    Store->moveBefore(Position);
}

void Builder::zero(Value *To, const Type *Ty) {
  forEachScalar(Ty, To,
                [](Builder &B, const Type *Part, llvm::ArrayRef<Value *> At) {
                  B.store(At[0], B.module().constant(Part, 0));
                });
}

Op *Builder::createIf(Value *Condition) {
  Op *O = create(Opcode::If, Condition);
  O->addRegion();
  O->addRegion();
  return O;
}

Value *Builder::guarded(Value *Condition,
                        llvm::function_ref<Value *(Builder &)> Then,
                        Value *Otherwise) {
  Op *If = createIf(Condition);
  Builder Inside(If->Regions[0], Loc);
  return addIfResult(*If, Then(Inside), Otherwise);
}

Op *Builder::createFor(Value *First, Value *Bound, Value *Step,
                       Opcode Comparison) {
  Op *O = create(Opcode::For, {First, Bound, Step}, First->Ty);
  O->setKind(Comparison);
  Block *Body = O->addRegion();
  Body->addArg(First->Ty);
  Body->addArg(First->Ty);
  return O;
}

Op *Builder::createWhile(Value *Condition) {
  Op *O = create(Opcode::While, {}, module().intTy(64));
  O->addRegion()->addArg(module().intTy(64));
  Loop(*O).add(Condition);
  return O;
}

Op *Builder::external(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
                      const Type *ResultTy, llvm::ArrayRef<Effect> Effects) {
  Op *O = create(Opcode::External, Operands, ResultTy);
  O->Text = Text;
  O->Effects = EffectList(Effects);
  if (Effects.empty())
    for (Value *V : Operands)
      O->Effects.push_back(V->Ty->isPointer() ? Effect::ReadWrite
                                              : Effect::None);
  return O;
}

Op *Builder::inert(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
                   const Type *ResultTy, llvm::ArrayRef<Effect> Effects) {
  Op *O = external(Text, Operands, ResultTy, Effects);
  O->IsInert = true;
  return O;
}

Op *Builder::notify(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
                    const Type *ResultTy) {
  return inert(Text, Operands, ResultTy,
               EffectList(Operands.size(), Effect::None));
}

std::string appendOperand(Op &O, Value *V, Effect Does) {
  O.addOperand(V);
  O.Effects.push_back(Does);
  return "$" + std::to_string(O.numOperands() - 1);
}

Op *Builder::clone(Op &O, ValueMap &Map) {
  Op *Copy = create(O.Code);
  static_cast<Attributes &>(*Copy) = O;
  for (Value *V : O.operands())
    Copy->addOperand(Map(V));
  for (Block *From : O.Regions) {
    Block *To = Copy->addRegion();
    for (Value *Arg : From->Args)
      Map[Arg] = To->addArg(Arg->Ty, Arg->Name);
    To->yield()->setOperands(Builder(To).cloneBody(*From, Map));
  }
  for (Value *V : O.Results)
    Map[V] = Copy->addResult(V->Ty, V->Name);
  return Copy;
}

Values Builder::cloneBody(Block &From, ValueMap &Map) {
  for (Op *O : From.snapshot())
    if (O != From.yield())
      clone(*O, Map);
  Values Yielded;
  for (Value *V : From.yield()->operands())
    Yielded.push_back(Map(V));
  return Yielded;
}

Value *termOf(Op &Update) {
  Value *V = Update.operand(1);
  if (!V->Ty->isNarrow())
    return V;
  Op *Rounding = V->definedBy(Opcode::Convert);
  return Builder(&Update).convert(Rounding ? Rounding->operand(0) : V,
                                  Update.module().realTy(32));
}

void setTerm(Op &Update, Value *Term) {
  Update.setOperand(1, Builder(&Update).convert(Term, Update.operand(1)->Ty));
}

Value *addIfResult(Op &If, Value *Then, Value *Else, llvm::StringRef Name) {
  If.Regions[0]->yield()->addOperand(Then);
  If.Regions[1]->yield()->addOperand(Else);
  return If.addResult(Then->Ty, Name);
}

Function *cloneFunction(Function &F) {
  Function *Copy = F.module().createFunction(F.Name);
  Block *Body = Copy->Body;
  *Copy = F;
  Copy->Body = Body;
  ValueMap Map;
  for (Value *Arg : F.Body->Args)
    Map[Arg] = Body->addArg(Arg->Ty, Arg->Name);
  Body->yield()->setOperands(Builder(Body).cloneBody(*F.Body, Map));
  return Copy;
}

Function *cloneProgram(Function &F) {
  llvm::DenseMap<Function *, Function *> Copies;
  for (Function *Original : F.reachable())
    Copies[Original] = cloneFunction(*Original);
  for (auto [Original, Copy] : Copies)
    Copy->Body->walk([&](Op &O) {
      if (O.is(Opcode::Call))
        O.Callee = Copies.lookup(O.Callee);
    });
  return Copies[&F];
}

} // namespace clad::ir
