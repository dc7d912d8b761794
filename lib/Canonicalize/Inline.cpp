//===- Inline.cpp - Replaces calls by the bodies of their callees ---------===//

#include "Analysis/Control.h"
#include "Canonicalize/BindLaunches.h"
#include "Canonicalize/Limits.h"
#include "Canonicalize/Passes.h"
#include "IR/Messages.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// The most operations that copies of one function may add to a program. This
/// keeps the output linear in the input, whatever the shape of the call graph.
constexpr unsigned GrowthBudget = 3000;
/// Smaller functions are inlined however often they are called.
constexpr unsigned AlwaysInlined = 60;

Location within(Module &M, Location Loc, const InlineSite *Outer,
                llvm::DenseMap<const InlineSite *, const InlineSite *> &Sites) {
  const InlineSite *Inner = Loc.InlinedAt;
  if (!Inner)
    return {Loc.Raw, Outer};
  if (!Sites.contains(Inner)) {
    Location Call = within(M, Inner->Call, Outer, Sites);
    Sites[Inner] = M.createSite(Call, Inner->Callee);
  }
  return {Loc.Raw, Sites[Inner]};
}

void inlineCall(Op &Call) {
  Module &M = Call.module();
  Block &Body = *Call.Callee->Body;
  ValueMap Map;
  for (auto [I, Param] : llvm::enumerate(Body.Args))
    Map[Param] = Call.operand(I);
  Block *Copy = M.createBlock();
  Values Results = Builder(Copy).cloneBody(Body, Map);
  placeWithin(*Copy, Call);
  Copy->spliceBefore(&Call);
  Call.replaceWith(Results);
}

/// Turns an indirect call of a known function into a direct one.
bool resolveCall(Op &O) {
  Global *Target = O.IsIndirect ? O.operand(0)->Var : nullptr;
  if (!Target || !Target->Body ||
      Target->Body->Params.size() + 1 != O.numOperands())
    return false;
  O.Code = Opcode::Call;
  O.eraseOperand(0);
  Location Loc = O.Loc;
  static_cast<Attributes &>(O) = {};
  O.Loc = Loc;
  O.Callee = Target->Body;
  return true;
}

class Inliner {
public:
  explicit Inliner(Function &Entry) {
    for (Function *F : Entry.reachable())
      F->Body->walk([&](Op &O) {
        if (O.is(Opcode::Call))
          ++CallSites[O.Callee];
      });
  }

  void prepare(Function &F) {
    if (!Seen.insert(&F).second)
      return;
    for (bool Again = true; Again;) {
      F.Body->walk([&](Op &O) {
        if (!O.is(Opcode::Call))
          return;
        prepare(*O.Callee);
        if (Inlined.contains(O.Callee) && !IsTooLarge)
          inlineCall(O);
      });
      // checkLimits will refuse it, and a caller could double it.
      IsTooLarge |= sizeOf(*F.Body) > MostOperations;
      if (IsTooLarge)
        return;
      while (promoteLocals(F))
        simplify(F);
      simplify(F);
      Again = false;
      F.Body->walk([&](Op &O) { Again |= resolveCall(O) || Launches.bind(O); });
    }
    if (shouldInline(F))
      Inlined.insert(&F);
  }

private:
  bool shouldInline(Function &F) {
    bool IsRecursive = false, NeedsCaller = false;
    for (Function *Reached : F.reachable())
      Reached->Body->walk([&](Op &O) {
        IsRecursive |= O.is(Opcode::Call) && O.Callee == &F;
        NeedsCaller |= O.isCollective() || O.Role == Role::Launch ||
                       O.Role == Role::Parallel ||
                       O.Role == Role::MessagePost ||
                       O.Role == Role::TextureField || O.Role == Role::Solver;
      });
    unsigned Size = sizeOf(*F.Body), Sites = std::max(CallSites.lookup(&F), 1U);
    return !IsRecursive && !F.Custom &&
           (NeedsCaller || Size <= AlwaysInlined ||
            Size * (Sites - 1) <= GrowthBudget);
  }

  LaunchBinder Launches;
  llvm::DenseMap<Function *, unsigned> CallSites;
  llvm::DenseSet<Function *> Seen, Inlined;
  bool IsTooLarge = false;
};

} // namespace

void placeWithin(Block &B, Op &Call) {
  Module &M = Call.module();
  const InlineSite *Site = M.createSite(Call.Loc, Call.Callee->Name);
  llvm::DenseMap<const InlineSite *, const InlineSite *> Sites;
  // A call that the user did not write is no part of the chain.
  if (Call.Loc.Raw)
    B.walk([&](Op &O) { O.Loc = within(M, O.Loc, Site, Sites); });
}

void inlineCalls(Function &Entry) { Inliner(Entry).prepare(Entry); }

} // namespace clad
