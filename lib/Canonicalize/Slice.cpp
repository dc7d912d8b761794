//===- Slice.cpp - Computes values again, in another place ----------------===//

#include "Canonicalize/Slice.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

bool Slice::add(Op &User, Value *V) {
  Wanted[&User] = V;
  return addPlace(User) && addValue(V);
}

bool Slice::addPlace(Op &O) {
  Op *Outer = O.parentOp();
  return !Outer || Outer == Within || !Ops.insert(Outer) ||
         ((Outer->isLoop() || addValue(Outer->operand(0))) && addPlace(*Outer));
}

bool Slice::addValue(Value *V) {
  if (!V->block() || !Needed.insert(V).second)
    return true;
  if (isGiven(V))
    return Given.insert(V);
  if (Within ? isInvariant(V, *Within) : V->Owner && V->Owner->Of)
    return Free.insert(V);
  Op *O = V->Def;
  if (!O)
    return V->Owner->Parent == Within && Within->is(Opcode::For) &&
           V->position() < 2;
  if (O->is(Opcode::If))
    return llvm::all_of(O->Regions, [&](Block *Branch) {
      return addPlace(*Branch->yield()) &&
             addValue(Branch->yield()->operand(V->position()));
    });
  bool Reads = O->is(Opcode::Load) || O->is(Opcode::Exchange);
  // An External without operands may tell a thread who it is.
  if (Reads ? O->IsVolatile || !canRepeat(*O)
      : O->is(Opcode::Tiles)
          ? !isOfWarp()
          : !O->isPure() || (O->is(Opcode::External) && !O->numOperands()))
    return false;
  if (!Ops.insert(O))
    return true;
  Cost += ownCost(*O);
  return addPlace(*O) &&
         llvm::all_of(O->operands(), [&](Value *X) { return addValue(X); });
}

Value *Slice::valueOf(Value *V, Builder &B, ValueMap &Map) {
  return Given.contains(V) ? Map[V] = give(V, B) : Map(V);
}

Slice::Results Slice::copy(Block &From, Builder &B, ValueMap &Map) {
  Results Found;
  for (Op &O : From.Ops) {
    if (Value *V = Wanted.lookup(&O))
      Found[&O] = valueOf(V, B, Map);
    if (!Ops.contains(&O))
      continue;
    if (O.isLoop()) {
      for (auto Result : copy(*O.Regions[0], B, Map))
        Found.insert(Result);
      continue;
    }
    for (Value *V : O.operands())
      valueOf(V, B, Map);
    if (!O.is(Opcode::If)) {
      B.clone(O, Map);
      continue;
    }
    Op *If = B.createIf(Map(O.operand(0)));
    std::array<Values, 2> Yields;
    for (auto [Old, New, Yielded] :
         llvm::zip_equal(O.Regions, If->Regions, Yields)) {
      Builder Inside(New, O.Loc);
      for (auto [User, V] : copy(*Old, Inside, Map))
        Found[User] = liftOut(V, New, B.block());
      for (Value *V : O.Results)
        Yielded.push_back(
            Needed.contains(V) && !Given.contains(V)
                ? valueOf(Old->yield()->operand(V->position()), Inside, Map)
                : nullptr);
    }
    for (auto [V, Then, Else] :
         llvm::zip_equal(O.Results, Yields[0], Yields[1]))
      if (Then)
        Map[V] = addIfResult(*If, Then, Else, V->Name);
  }
  return Found;
}

Value *liftOut(Value *V, Block *From, Block *To) {
  for (; From != To; From = From->Parent->Parent) {
    Op &If = *From->Parent;
    Value *Zero = If.module().constant(V->Ty, 0);
    bool InThen = From == If.Regions[0];
    V = addIfResult(If, InThen ? V : Zero, InThen ? Zero : V, V->Name);
  }
  return V;
}

Value *liftTo(Value *V, Op &Later, bool IsTrial) {
  Block *Common = V->block();
  for (; Common && !Common->encloses(Later.Parent);
       Common = Common->Parent->Parent)
    if (Common->Parent->isLoop())
      return nullptr;
  return IsTrial ? V : liftOut(V, V->block(), Common);
}

Value *computeAgain(Value *V, Builder &B, ValueMap &Map, const Op *Within) {
  if (V->Def && !Map.contains(V) && !(Within && isInvariant(V, *Within))) {
    for (Value *Operand : V->Def->operands())
      computeAgain(Operand, B, Map, Within);
    B.clone(*V->Def, Map);
  }
  return Map(V);
}

Value *evaluate(Builder &B, const Polynomial &P, const Indices &Index,
                llvm::function_ref<Value *(unsigned)> Leaf) {
  auto Variable = [&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    ValueMap Map;
    if (!V.isDivision())
      return V.Kind == IndexVariable::Argument ? computeAgain(V.Source, B, Map)
                                               : Leaf(Number);
    Value *Dividend = evaluate(B, V.Dividend, Index, Leaf),
          *Divisor = evaluate(B, V.Divisor, Index, Leaf);
    if (V.RoundsDown)
      return B.binary(Opcode::Shr, Dividend,
                      B.constantLike(Dividend, llvm::Log2_64(Divisor->Int)));
    return B.binary(V.Kind == IndexVariable::Quotient ? Opcode::Div
                                                      : Opcode::Rem,
                    Dividend, Divisor);
  };
  const Type *Long = B.module().intTy(64);
  Value *Sum = B.module().constant(Long, 0);
  for (const auto &[Factors, Coefficient] : P.Terms) {
    Value *Product = B.module().constant(Long, Coefficient);
    for (unsigned Number : Factors)
      Product = B.mul(Product, B.convert(Variable(Number), Long));
    Sum = B.add(Sum, Product);
  }
  return Sum;
}

Value *addressIn(Builder &B, Value *Array, const Type *Element,
                 const Polynomial &Bytes, Phase Start, const Indices &Index,
                 llvm::function_ref<Value *(unsigned)> Leaf) {
  auto Advance = [&](const Polynomial &By) {
    std::optional<Polynomial> Count =
        Element->Size ? By.dividedBy(static_cast<int64_t>(Element->Size))
                      : std::nullopt;
    Array = B.index(Array, evaluate(B, Count.value_or(By), Index, Leaf),
                    Count ? Element : B.module().intTy(8));
  };
  // Addresses at fixed distances from each other then share registers.
  Advance(Bytes - Bytes.constant());
  Advance(Bytes.constant() - Start.Offset);
  if (Start.Align > std::max<int64_t>(Element->Align, 2))
    Array = markAligned(B, Array, Start.Align);
  Advance(Start.Offset);
  return Array;
}

} // namespace clad
