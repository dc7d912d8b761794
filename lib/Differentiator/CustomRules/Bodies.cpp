//===- Bodies.cpp - Copies of wrappers and rules, and what they do --------===//

#include "Differentiator/CustomRules/Bodies.h"

#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::rules {
using namespace ir;

void forgetRule(Function &Wrapper) {
  Wrapper.Custom = nullptr;
  Wrapper.Body->walk([](Op &O) {
    if (O.Role == Role::Rule)
      O.erase();
  });
}

Function &inlinedCopy(Function &F, bool KeepsRules) {
  Function &Copy = *cloneProgram(F);
  for (Function *Reached : Copy.reachable())
    if (Reached->Custom && (Reached == &Copy || !KeepsRules))
      forgetRule(*Reached);
  inlineCalls(Copy);
  resolveDetachedPointers(Copy);
  // Inlining may have found the targets of function pointers, which are shared.
  return *cloneProgram(Copy);
}

void cover(Function &F) {
  F.walkAll([](Op &O) { O.IsCovered = true; });
}

Values spliceCall(Builder &B, Function &F, llvm::ArrayRef<Value *> Arguments) {
  for (auto [Param, Argument] : llvm::zip_equal(F.Body->Args, Arguments))
    Param->replaceWith(Argument);
  Op *Call = B.create(Opcode::Call);
  Call->Callee = &F;
  placeWithin(*F.Body, *Call);
  Call->erase();
  F.Body->spliceBefore(B.position());
  return F.Body->yield()->operands();
}

bool leadsToReals(const Type *Ty) {
  return Ty->contains([](const Type &Part) {
    return Part.isPointer() && Part.Element->contains(Type::Real);
  });
}

/// The numbers that \p O itself reads and writes behind its operands.
static Effects ownEffects(Op &O, const PointsTo &Mem) {
  if (isAccess(O) && accessedType(O)->isPointer() && O.is(Opcode::Load))
    return {};
  return O.Regions.empty() && !O.is(Opcode::Call) ? Mem.effectsOf(O)
                                                  : Effects();
}

CallEffects::CallEffects(Function &Call, const CustomRule &Rule)
    : Operands(Rule.Operands.size() + 1) {
  PointsTo Mem(Call);
  for (unsigned Id : Mem.total().Writes)
    if (Mem[Id].Kind == MemoryObject::Variable)
      WrittenVariables.insert(Mem[Id].Root);
  Operands.back() = {true, true, true, true};

  for (auto [Param, Operand, Use] :
       llvm::zip(Call.Body->Args, Rule.Operands, Operands)) {
    ObjectSet Behind = Mem.reachableFrom(Param);
    bool IsRead = false, IsWrittenFirst = false;
    Call.walkAll([&, &Use = Use, Start = Param](Op &O) {
      Effects Does = ownEffects(O, Mem);
      bool Writes = Does.Writes.intersects(Behind);
      bool Reads = Does.Reads.intersects(Behind);
      // Unlike code without a body, an atomic is known to read what it writes.
      IsRead |= Reads && (!Writes || O.is(Opcode::Atomic));
      IsWrittenFirst |= Writes && !IsRead;
      Use.IsRead |= Reads && !(O.is(Opcode::Load) && O.result()->Ty->isInt() &&
                               decompose(O.operand(0)).Root == Start &&
                               Start->Ty->Element->isRecord());
      Use.IsWritten |= Writes;
      if (!Writes || !isAccess(O))
        return;
      Use.IsReshaped |= accessedType(O)->isPointer();
      WritesReals |= accessedType(O)->isReal();
      Op *Load = O.operand(1)->definedBy(Opcode::Load);
      if (Load && Load->result()->Ty->isReal() &&
          Behind.contains(Mem.targets(Load->operand(0))) &&
          !Mem.allTargets(Load->operand(0),
                          [](auto &From) { return !From.isOutside(); }) &&
          Mem.allTargets(O.operand(0), [](const MemoryObject &To) {
            return To.Kind == MemoryObject::Heap;
          }))
        Relocations.append({Load, &O});
    });
    // Of a record, one field may be written and another read.
    Use.IsOutput = Operand.IsResult ||
                   (IsWrittenFirst && !Operand.IsReference && !Rule.Restores &&
                    !(IsRead && Param->Ty->Element->isRecord()));
    Use.IsReshaped |= Operand.IsResult;
  }
}

} // namespace clad::rules
