//===- HostAccesses.cpp - Where host code touches what the GPU can see ----===//

#include "Host/HostAccesses.h"

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/CustomRules/Sites.h"
#include "IR/Messages.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

namespace {

bool isLoggedLoop(Op &O) {
  return O.Role == Role::Parallel && isParallelStep(O);
}

bool mayBeStep(Op &O) {
  return O.isStep() || isLoggedLoop(O) || isLoggedMessage(O) ||
         O.Role == Role::Runtime || O.Role == Role::Graph;
}

class Finder {
public:
  Finder(const PointsTo &Mem, const Activity &Act, const RuleSites &Rules)
      : Mem(Mem), Act(Act), Rules(Rules) {
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      if (mayBeOfCuda(Id))
        OfCuda.set(Id);
  }

  void visit(Op &O) {
    if (isAccess(O))
      return note(O, O.operand(0),
                  {!O.is(Opcode::Load) && !Rules.isModel(O), isActive(O)});
    if (!O.is(Opcode::External) || isLoggedLoop(O))
      return;
    if (O.Role == Role::Solver)
      Found[&O][nullptr].Writes = true;
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      if (!mayWrite(O.Effects[I]))
        continue;
      // The log of messages tells the runtime more exactly.
      if (isLoggedMessage(O) && !O.IsCovered && isBuffer(O, I))
        continue;
      note(O, V, {true, false});
      ObjectSet Beyond = Mem.reachableFrom(V) - Mem.targets(V);
      if (O.Effects[I] == Effect::ReadWrite && O.isUnknown() &&
          O.Role != Role::Link && Beyond.intersects(Mem.onDevice()))
        Found[&O][nullptr].Writes = true;
    }
  }

  HostAccesses Found;

private:
  bool isActive(Op &O) const {
    if (O.is(Opcode::Load))
      return Act.isActive(O.result());
    return Act.hasShadow(O.operand(0));
  }

  bool mayBeOfCuda(unsigned Id) const {
    const MemoryObject &Object = Mem[Id];
    if (Mem.onDevice().test(Id))
      return true;
    if (Object.Kind == MemoryObject::Heap)
      return Object.Root->Def->Imm;
    return Object.isOutside() && Object.Kind != MemoryObject::Variable;
  }

  bool hasSteps(Op &O) {
    auto [It, IsNew] = Answers.try_emplace(&O);
    if (IsNew)
      It->second = O.any([](Op &Inner) {
        return mayBeStep(Inner) ||
               (Inner.is(Opcode::Call) && Inner.Callee->any(mayBeStep));
      });
    return It->second;
  }

  void note(Op &O, Value *Pointer, HostAccess Access) {
    if ((!Access.Writes && !Access.IsActive) ||
        !Mem.targets(Pointer).intersects(OfCuda))
      return;
    Value *Root = bufferOf(Pointer);
    Op *Anchor = &O;
    while (Anchor->parentOp() && !hasSteps(*Anchor->parentOp()) &&
           isInvariant(Root, *Anchor->parentOp()))
      Anchor = Anchor->parentOp();
    HostAccess &Sum = Found[Anchor][Root];
    Sum.Writes |= Access.Writes;
    Sum.IsActive |= Access.IsActive;
  }

  const PointsTo &Mem;
  const Activity &Act;
  const RuleSites &Rules;
  ObjectSet OfCuda;
  llvm::DenseMap<Op *, bool> Answers;
};

} // namespace

Value *bufferOf(Value *Pointer) {
  Value *Root = decompose(Pointer).Root;
  Op *L = Root->Owner ? Root->Owner->Parent : nullptr;
  if (!L)
    return Root;
  unsigned Carried = Root->position() - (L->is(Opcode::For) ? 2 : 1);
  return inductionOf(*L, Carried) ? bufferOf(Loop(*L).initial(Carried)) : Root;
}

HostAccesses findHostAccesses(Function &Entry, const PointsTo &Mem,
                              const Activity &Act, const RuleSites &Rules) {
  Finder Search(Mem, Act, Rules);
  Entry.walkAll([&](Op &O) { Search.visit(O); });
  return Search.Found;
}

void announceHostWrites(const HostAccesses &Accesses) {
  for (auto &[O, Buffers] : Accesses) {
    for (auto [Root, Access] : Buffers) {
      if (!Root)
        Builder(O).inert("program.host_writes_all()", {});
      else if (Access.Writes)
        Builder(O).notify("program.host_writes($0)", Root);
    }
  }
}

} // namespace clad
