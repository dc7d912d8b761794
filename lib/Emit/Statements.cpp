//===- Statements.cpp - Which values are written where they are used ------===//

#include "Emit/Statements.h"

#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::emit {
using namespace ir;

/// The most arithmetic operations in one statement.
static constexpr unsigned MostOps = 14;

static bool isRead(const Op &O) {
  return O.isPure() || (O.is(Opcode::Load) && !O.IsVolatile);
}

bool isLane(Op &O) {
  return O.IsJoined || (O.previous() && O.previous()->IsJoined);
}

Statements::Statements(Function &F) {
  F.Body->walk([&](Op &O) {
    if (O.is(Opcode::While))
      findCondition(O);
  });
  group(*F.Body);
  F.Body->walk([&](Op &O) {
    if (O.isLoop())
      findCarriers(O);
  });
}

/// The expression of the current values of \p O that gives \p First on entry
/// and
/// \p Next after each iteration, built by \p B.
static Value *generalise(Op &O, Value *First, Value *Next, Builder &B,
                         unsigned Depth) {
  constexpr unsigned MaxDepth = 4;
  Loop L(O);
  for (unsigned I = 1; I < L.size(); ++I)
    if (L.initial(I) == First && L.next(I) == Next)
      return L.current(I);
  if (First == Next)
    return First;
  Op *Step = Next->Def, *Start = First->Def;
  if (!Step || !isSpeculatable(*Step) || Depth > MaxDepth ||
      Step->is(Opcode::Math) || Step->Results.size() != 1)
    return nullptr;
  Op *Copy = B.create(Step->Code, {}, Next->Ty);
  static_cast<Attributes &>(*Copy) = *Step;
  if (First->isConstant() && Step->isComparison()) {
    // The test of the first iteration has been folded; see if it folds the
    // same.
    for (unsigned I = 1; I < L.size(); ++I) {
      if (L.next(I) == Step->operand(0) && L.initial(I)->isConstant() &&
          Step->operand(1)->isConstant() &&
          B.binary(Step->Code, L.initial(I), Step->operand(1)) == First) {
        Copy->setOperands({L.current(I), Step->operand(1)});
        return Copy->result();
      }
    }
  }
  if (!Start || Start->Code != Step->Code || Start->Imm != Step->Imm ||
      Start->Ty != Step->Ty || First->Ty != Next->Ty)
    return nullptr;
  Builder Before(Copy);
  for (unsigned I = 0; I < Step->numOperands(); ++I) {
    Value *Part =
        generalise(O, Start->operand(I), Step->operand(I), Before, Depth + 1);
    if (!Part)
      return nullptr;
    Copy->addOperand(Part);
  }
  return Copy->result();
}

void Statements::findCondition(Op &While) {
  Loop L(While);
  Block *Aside = While.module().createBlock();
  Builder B(Aside);
  Value *Condition = generalise(While, L.initial(0), L.next(0), B, 0);
  if (!Condition)
    return;
  Conditions[&While] = Condition;
  Value *Holds = While.module().boolean(true);
  While.setOperand(0, Holds);
  L.setNext(0, Holds);
  L.current(0)->replaceWith(Holds);
  L.final(0)->replaceWith(While.module().boolean(false));
  Aside->yield()->addOperand(Condition);
  // They are read in every iteration, so they count twice and get variables.
  for (Op &O : Aside->Ops) {
    Inline.insert(&O);
    for (Value *V : O.operands())
      if (V->Owner != L.body())
        Users[V].append(2, &While);
  }
}

bool Statements::isStatement(Op &O) const {
  if (O.is(Opcode::Yield) || Inline.contains(&O))
    return false;
  return isLane(O) || !(isRead(O) || O.is(Opcode::Alloca)) ||
         llvm::any_of(O.Results, [&](Value *V) { return isUsed(V); });
}

bool Statements::isExpression(Block &B) const {
  return llvm::none_of(B.Ops, [&](Op &O) { return isStatement(O); });
}

bool Statements::shouldInline(Op &O) {
  if (O.is(Opcode::Geometry))
    return true;
  if (!isRead(O) || O.Results.size() != 1)
    return false;
  Value *V = O.result();
  bool IsCast =
      O.is(Opcode::Convert) && V->Ty->isInt() && O.operand(0)->Ty->isInt();
  // A value that only goes into a variable of the same name needs no other.
  bool IsHandedOn =
      Users[V].size() == 1 && Handovers.contains({V, Users[V][0]});
  if (O.IsEarly || isLane(O) || (!V->Name.empty() && !IsHandedOn))
    return false;
  if (O.is(Opcode::Neg) && Users[V].size() > 1)
    return Users[V].size() <= 4;
  if (O.is(Opcode::Index) || O.is(Opcode::Field) || IsCast)
    return Users[V].size() <= 64;
  if (Users[V].size() != 1)
    return false;
  Op *User = Users[V][0];
  if (User->Parent != O.Parent || User->isOpaque() ||
      (O.is(Opcode::Load) && NextWrites[&O] < Places[User]))
    return false;
  return O.is(Opcode::Load) || ++Sizes[User] <= MostOps;
}

void Statements::group(Block &B) {
  std::vector<Op *> Ops = B.snapshot();
  unsigned NextWrite = Ops.size();
  for (unsigned Place = Ops.size(); Place-- > 0;) {
    Op &O = *Ops[Place];
    Places[&O] = Place;
    NextWrites[&O] = NextWrite;
    if (!isRead(O))
      NextWrite = Place;
    if (!O.is(Opcode::Yield) && !isStatement(O))
      continue;
    llvm::SmallVector<Op *, 2> Readers = {&O};
    if (!O.is(Opcode::Yield) && shouldInline(O)) {
      Inline.insert(&O);
      Readers = Users[O.result()];
    }
    for (Block *Inner : O.Regions)
      group(*Inner);
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      llvm::append_range(Users[V], Readers);
      if (O.is(Opcode::Yield) || O.is(Opcode::While) ||
          (O.is(Opcode::For) && I >= 3))
        Handovers.insert({V, &O});
      // The header of a For runs in every iteration.
      if (O.is(Opcode::For) && I < 3 && V->Def &&
          (V->Def->is(Opcode::Load) || V->Def->any([](Op &Def) {
            return llvm::any_of(Def.operands(), [](Value *Part) {
              return Part->Def && !Part->Def->is(Opcode::Geometry);
            });
          })))
        Users[V].push_back(&O);
    }
  }
}

void Statements::findCarriers(Op &O) {
  Loop L(O);
  for (unsigned I = 0; I < L.size(); ++I) {
    Value *Next = L.next(I), *Current = L.current(I);
    Op *Def = Next->Def;
    if (!Def || Def->Parent != L.body() || isInline(Next) ||
        Next->Ty->isPointer() || Carriers.contains(Next))
      continue;
    auto Readers = Users.lookup(Current);
    auto ComesBefore = [&](Op *User) {
      return Places[User->ancestorIn(L.body())] < Places[Def];
    };
    llvm::erase_if(Readers, ComesBefore);
    if (Def->isLoop() && Next->position() > 0) {
      // An inner loop that takes the value over can keep it in the same
      // variable.
      Loop Inner(*Def);
      unsigned J = Next->position() - 1;
      if (Inner.initial(J) == Current && Readers.size() == 1 &&
          Readers[0] == Def)
        Carriers[Inner.current(J)] = Current;
    } else if ((Def->is(Opcode::If) ||
                (isRead(*Def) && Def->Results.size() == 1)) &&
               llvm::all_of(Readers, [&](Op *User) {
                 return User->ancestorIn(L.body()) == Def;
               })) {
      Carriers[Next] = Current;
    }
  }
}

} // namespace clad::emit
