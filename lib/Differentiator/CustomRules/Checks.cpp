//===- Checks.cpp - Derivatives that a rule would lose --------------------===//

#include "Differentiator/CustomRules/Checks.h"

#include "Analysis/AccessMap.h"
#include "Differentiator/CustomRules/PullbackForm.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::rules {
using namespace ir;

void NamedVariables::add(Function &F, bool IsPullback) {
  PointsTo Mem(F);
  F.walkAll([&](Op &O) {
    if (isAccess(O) ? !accessedType(O)->isReal()
                    : !O.isUnknown() && !O.isStep())
      return;
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      bool Reads = isAccess(O) ? !O.is(Opcode::Store) : mayRead(O.Effects[I]);
      bool Writes = isAccess(O) ? !O.is(Opcode::Load) : mayWrite(O.Effects[I]);
      for (unsigned Id : Mem.targets(V)) {
        Value *Root = Mem[Id].Root;
        if (Root && Root->Var && Reads)
          Read.insert(Root);
        if (Root && Root->Var && Writes && !IsPullback)
          Written.insert(Root);
      }
    }
  });
}

const Global *NamedVariables::findActive(const Call &Site, const PointsTo &Mem,
                                         const Activity &Act) const {
  ObjectSet Passed;
  for (Value *Operand : Site.Operands)
    Passed |= Mem.reachableFrom(Operand->resolve());
  auto Behind = [&](Value *V) { return Mem.reachableFrom(V) - Passed; };
  for (Value *V : Read)
    if (Act.isVaried(Behind(V)) && Site.Flow.isUseful(Mem, Act))
      return V->Var;
  bool IsVaried = Site.Flow.isVaried(Mem, Act) ||
                  llvm::any_of(Site.Operands, [&](Value *Operand) {
                    return Act.isVaried(Mem.reachableFrom(Operand->resolve()));
                  });
  for (Value *V : Written)
    if (Act.isUseful(Behind(V)) && (IsVaried || Act.isVaried(Behind(V))))
      return V->Var;
  return nullptr;
}

bool isInactive(Function &F) {
  Function &Body = inlinedCopy(F);
  PointsTo Mem(Body);
  Activity Act(Body, Mem, std::vector<bool>(Body.Params.size(), true));
  auto Carries = [&](Value *V) {
    return V->Ty->isPointer() || Act.isActive(V);
  };
  return llvm::none_of(Body.Body->yield()->operands(), Carries) &&
         !Body.any([&](Op &O) {
           return O.isUnknown() || O.isStep() || O.Role == Role::Parallel ||
                  (isAccess(O) && !O.is(Opcode::Load) && Carries(O.operand(1)));
         });
}

static void addChanged(Function &F, bool CountsLoads,
                       std::vector<bool> &Changed) {
  PointsTo Mem(F);
  F.walkAll([&](Op &O) {
    ObjectSet Objects;
    if (O.is(Opcode::External))
      Objects = Mem.effectsOf(O).Writes;
    else if (O.is(Opcode::Store) ||
             (CountsLoads && O.is(Opcode::Load) && O.result()->Ty->isReal()))
      Objects = Mem.targets(O.operand(0));
    for (unsigned Id : Objects)
      if (Value *Root = Mem[Id].Root;
          Mem[Id].IsAdjoint && Root->Owner == F.Body)
        Changed[Root->position() - Changed.size()] = true;
  });
}

std::vector<bool> findChangedDerivatives(const CustomRule &Rule) {
  std::vector<bool> Changed(Rule.Operands.size());
  if (Function *F =
          Rule.Pullback ? normalisedPullback(*Rule.Pullback) : nullptr)
    addChanged(*F, /*CountsLoads=*/true, Changed);
  if (Rule.Pushforward)
    addChanged(inlinedCopy(*Rule.Pushforward), /*CountsLoads=*/false, Changed);
  return Changed;
}

const char *whyNotInOneLaunch(Function &Kernel, const PointsTo &Mem,
                              const llvm::DenseSet<Op *> &Reads) {
  Indices Where(Kernel);
  std::vector<Op *> Writes;
  Kernel.walkAll([&](Op &O) {
    if (O.IsCovered && isAccess(O) && !O.is(Opcode::Load))
      Writes.push_back(&O);
  });
  for (Op *Read : Reads) {
    Value *Pointer = Read->operand(0);
    auto IsOwn = [&](Op *Write) {
      Value *Other = Write->operand(0);
      if (!Mem.targets(Other).intersects(Mem.targets(Pointer)))
        return true;
      return Read->is(Opcode::Load) && Write->is(Opcode::Store) &&
             Where.expand(Pointer) == Where.expand(Other) &&
             runsWhenever(*Write, *Read, Where);
    };
    if (!llvm::all_of(Writes, IsOwn))
      return "its pullback reads elements that other threads of the kernel "
             "may write; give the rule to a host function that launches it";
  }
  return nullptr;
}

} // namespace clad::rules
