//===- Owners.cpp - A launch in which each element sums its terms ---------===//
//
//   thread (m, n):  for k:  d_b[n][k] += d_c[m][n] * a[m][k]
//
// becomes, in a launch of its own,
//
//   thread (n, k):  d_b[n][k] += sum over m of d_c[m][n] * a[m][k]
//
// Each sum ends in one atomic, so nothing need be known of which elements meet.
// The kernel must only add to them. This launch comes first if the terms follow
// from what the kernel finds in memory. Otherwise, as where a sum passes
// through a function, it comes second, and the terms may follow from memory
// that does not change and from what each thread leaves for it (Relay.h).
//
//===----------------------------------------------------------------------===//

#include "Analysis/Clobbers.h"
#include "Schedule/Cooperation.h"
#include "Schedule/OwnerSums.h"
#include "Schedule/Variants.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

/// The loads that would see the same before the launch, or \p Afterwards.
llvm::DenseSet<Op *> findUntouched(Function &Kernel, const PointsTo &Mem,
                                   bool Afterwards) {
  llvm::DenseSet<Op *> Found;
  ObjectSet Written;
  if (Afterwards)
    Written = Mem.aliasesOf(Mem.total().Writes);
  for (Op &Top : Kernel.Body->Ops) {
    Top.walk([&](Op &O) {
      if (O.isLoop() || O.Regions.empty())
        Written |= Mem.aliasesOf(Mem.effectsOf(O).Writes);
      if (O.is(Opcode::Load) && !Mem.targets(O.operand(0)).empty() &&
          Mem.allTargets(O.operand(0),
                         [](auto &Object) { return Object.isOutside(); }) &&
          ((O.IsFirst && !Afterwards) ||
           !Mem.targets(O.operand(0)).intersects(Written)))
        Found.insert(&O);
    });
  }
  return Found;
}

/// Lets all loads of the effect-free \p Body be in flight at once.
void multiplyLast(Block &Body) {
  llvm::DenseSet<Op *> Late;
  for (Op *O : Body.snapshot())
    if (O != Body.yield() &&
        (O->is(Opcode::Tiles) || llvm::any_of(O->freeValues(), [&](Value *V) {
           return Late.contains(V->Def);
         }))) {
      Late.insert(O);
      O->moveBefore(Body.yield());
    }
}

std::vector<Op *> opsOf(Function &Kernel) {
  std::vector<Op *> Found;
  Kernel.Body->walk([&](Op &O) { Found.push_back(&O); });
  return Found;
}

/// Takes \p Update out of the branches that cut its fragment. It then adds 0 to
/// an element that may not exist, which only an owner leaves out.
void joinFragment(Op &Update) {
  auto IsProduct = [](Op &O) { return O.is(Opcode::Tiles); };
  Op *Outermost = nullptr;
  for (Op *O = Update.parentOp(); O && O->is(Opcode::If) && !O->any(IsProduct);
       O = O->parentOp())
    Outermost = O;
  if (!Outermost || !isInLoop(Update) || !loopAround(Update)->any(IsProduct))
    return;
  Builder B(Outermost->next());
  ValueMap Map;
  Update.setOperand(0, computeAgain(Update.operand(0), B, Map, Outermost));
  Update.setOperand(
      1, liftOut(Update.operand(1), Update.Parent, Outermost->Parent));
  Update.moveBefore(Outermost->Parent->yield());
}

} // namespace

bool splitOffOwners(Function &Kernel, Variant &Own, bool AreSecond) {
  constexpr unsigned MostSums = 8;
  constexpr int64_t LeastThreads = 1 << 12, MostRelayBytes = 1024;
  Function &Owners = *cloneFunction(Kernel);
  llvm::DenseMap<Op *, Op *> Originals;
  std::vector<Op *> Updates;
  for (auto [O, Original] : llvm::zip_equal(opsOf(Owners), opsOf(Kernel))) {
    Originals[O] = Original;
    if (O->is(Opcode::Accumulate))
      Updates.push_back(O);
  }
  if (usesTiles(Owners))
    for (Op *O : Updates)
      joinFragment(*O);
  PointsTo Mem(Owners);
  AccessModel Model(Owners);
  ObjectSet Examined;
  for (Op &O : Owners.Body->Ops)
    Examined |= examinedBy(O, Mem);
  std::map<std::tuple<Block *, const Type *, Polynomial>, size_t> Numbers;
  std::vector<std::vector<Op *>> Groups;
  for (Op *O : Updates) {
    Value *Element = O->operand(0);
    if (!isInLoop(*O) || !accessedType(*O)->isReal() ||
        !Mem.isIn(Element, Space::Global) ||
        Mem.targets(Element).intersects(Examined))
      continue;
    Polynomial Offset = Model.Index.expand(Element) -
                        Model.Index.expand(decompose(Element).Root);
    auto [It, IsNew] = Numbers.try_emplace(
        {O->Parent, accessedType(*O), Model.Index.varyingPart(Offset)},
        Groups.size());
    (IsNew ? Groups.emplace_back() : Groups[It->second]).push_back(O);
  }

  llvm::DenseSet<Op *> Untouched = findUntouched(Owners, Mem, AreSecond);
  Relay Left(Model.Index);
  std::vector<std::unique_ptr<OwnerSums>> Planned;
  std::vector<Op *> Moved;
  Values Carried;
  for (const std::vector<Op *> &Group : Groups) {
    if (Planned.size() == MostSums)
      break;
    auto Sums = OwnerSums::plan(Group, Model, Mem, Untouched,
                                AreSecond ? &Left : nullptr, Own.Needs);
    if (!Sums)
      continue;
    llvm::append_range(Moved, Group);
    llvm::append_range(Carried, Sums->carried());
    Planned.push_back(std::move(Sums));
  }
  Left.layOut(Carried);
  if (Planned.empty() || (AreSecond && Carried.empty()) ||
      Left.bytes() > MostRelayBytes)
    return false;
  Block &Built = *Kernel.module().createBlock();
  for (auto &Sums : Planned)
    Sums->build(Builder(&Built), *Owners.Body);
  Left.store(Kernel, [&](Value *V) {
    return Originals[V->Def]->result(V->position());
  });
  for (Op *O : Moved)
    Originals[O]->erase();
  while (!Owners.Body->empty())
    Owners.Body->front()->erase();
  Built.spliceBefore(Owners.Body->yield());
  if (llvm::all_of(Planned, std::mem_fn(&OwnerSums::isLean)))
    Kernel.MostRegisters = 128;
  Own.RelayBytes = Left.bytes();
  Own.IsGuess =
      AreSecond && llvm::none_of(Planned, std::mem_fn(&OwnerSums::sharesLoads));
  Own.Owners = &Owners;
  Own.HasOwners = true;
  Own.LeastThreads = LeastThreads;
  Own.Decisions.emplace_back(
      "the owner of each element sums its terms, in a launch of its own, as "
      "many threads add to it in a loop");
  return true;
}

void attachOwners(Function &Kernel, Variant &Own) {
  Function &Owners = *std::exchange(Own.Owners, nullptr);
  for (auto [Theirs, Ours] :
       llvm::zip_equal(Owners.Body->Args, Kernel.Body->Args))
    Theirs->replaceWith(Ours);
  llvm::SetVector<Block *> Products;
  Owners.Body->walk([&](Op &O) {
    if (O.is(Opcode::Tiles) && O.Parent->Parent->isLoop())
      Products.insert(O.Parent);
  });
  for (Block *Body : Products)
    multiplyLast(*Body);
  Own.HasSecondLaunch = !Kernel.Body->empty();
  // The plan looks for hooks at the top.
  bool AreSecond = Own.RelayBytes;
  Builder B(Kernel.Body->front());
  Op *If = B.createIf(secondLaunch(B));
  Owners.Body->spliceBefore(If->Regions[!AreSecond]->yield());
  for (Op *Next = If->next(); !Next->is(Opcode::Yield);) {
    Op *O = std::exchange(Next, Next->next());
    O->moveBefore(O->isPure() && !O->numOperands()
                      ? If
                      : If->Regions[AreSecond]->yield());
  }
}

} // namespace clad
