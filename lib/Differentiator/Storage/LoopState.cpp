//===- LoopState.cpp - What a loop needs to run again ---------------------===//

#include "Differentiator/Storage/LoopState.h"

#include "Analysis/Control.h"
#include "Schedule/Cooperation.h"

#include "llvm/ADT/SetVector.h"

namespace clad {

using namespace ir;

static bool isDynamic(const MemoryObject &Object) {
  return Object.Root->Var && Object.Root->Var->IsDynamic;
}

static uint64_t staticBytes(const MemoryObject &Object) {
  return (Object.Root->Var ? Object.Root->Var->Ty : Object.Root->Def->Ty)->Size;
}

/// The type in which the object \p Id is saved: the smallest that \p L uses
/// there.
static const Type *wordOf(Op &L, unsigned Id, const PointsTo &Mem) {
  const Type *Word = nullptr;
  L.walk([&](Op &O) {
    if (isAccess(O) && Mem.targets(O.operand(0)).test(Id) &&
        (!Word || accessedType(O)->Size < Word->Size))
      Word = accessedType(O);
  });
  return Word;
}

static bool canSave(Op &L, unsigned Id, const PointsTo &Mem, bool Waits) {
  constexpr uint64_t MostLocalBytes = 4096;
  const MemoryObject &Object = Mem[Id];
  if (Object.IsAdjoint || !Mem.contents(Id).empty())
    return false;
  // Only a barrier in the loop shows that the whole block gets to it.
  if (Object.Kind != MemoryObject::Local)
    return Object.Where == Space::Shared && Waits;
  // Without a barrier, C++ may reorder accesses of different types.
  return staticBytes(Object) <= MostLocalBytes &&
         !Object.Root->Def->Ty->contains(
             [Word = wordOf(L, Id, Mem)](const Type &Part) {
               return !Part.isArray() && Part.Fields.empty() &&
                      Part.Canonical != Word->Canonical;
             });
}

std::optional<LoopState> stateOf(Op &L, const PointsTo &Mem,
                                 llvm::function_ref<bool(Op &)> IsUnchanged) {
  LoopState State;
  std::vector<Op *> Loads;
  bool HasOthers = L.any([&](Op &O) {
    if (O.isPure() || !O.Regions.empty() || O.is(Opcode::Yield) ||
        O.is(Opcode::Alloca))
      return false;
    if (O.isCollective()) {
      State.Cooperates = true;
      State.Waits |= O.is(Opcode::Barrier);
      return O.is(Opcode::GridBarrier);
    }
    if (O.is(Opcode::Load)) {
      Loads.push_back(&O);
      return Mem.targets(O.operand(0)).empty();
    }
    if ((!O.is(Opcode::Store) && !O.is(Opcode::Exchange)) ||
        Mem.targets(O.operand(0)).empty())
      return true;
    if (O.is(Opcode::Store) &&
        Mem.allTargets(O.operand(0), [](auto &At) { return At.isOutside(); }))
      State.Outputs.insert(&O);
    else
      State.Objects |= Mem.targets(O.operand(0));
    return false;
  });
  for (unsigned Id : State.Objects)
    HasOthers |= !canSave(L, Id, Mem, State.Waits);
  if (HasOthers || Mem.aliasesOf(State.Objects) != State.Objects ||
      llvm::any_of(Loads, [&](Op *Load) {
        return !State.Objects.contains(Mem.targets(Load->operand(0))) &&
               !IsUnchanged(*Load);
      }))
    return std::nullopt;
  return State;
}

bool evolves(Op &L, const LoopState &State, const PointsTo &Mem) {
  auto IsOfState = [&](Op *O, Opcode Code) {
    return O && O->is(Code) &&
           State.Objects.intersects(Mem.targets(O->operand(0)));
  };
  llvm::SetVector<Value *> Sources;
  llvm::DenseMap<Value *, Values> Flows;
  L.walk([&](Op &O) {
    forEachEdge(O, [&](Value *From, Value *To) { Flows[To].push_back(From); });
    if (IsOfState(&O, Opcode::Store) || O.is(Opcode::Shuffle))
      Sources.insert(O.operand(1));
  });
  for (size_t I = 0; I < Sources.size(); ++I) {
    Value *V = Sources[I];
    if (!V->Ty->isReal() || isInvariant(V, L))
      continue;
    if (V->Owner == L.Regions[0] || IsOfState(V->Def, Opcode::Load))
      return true;
    Sources.insert_range(V->Def && V->Def->isPure() ? V->Def->operands()
                                                    : Flows.lookup(V));
  }
  return false;
}

uint64_t bytesPerThread(const LoopState &State, const PointsTo &Mem) {
  constexpr uint64_t UsualThreads = 128, UsualDynamicBytes = 16;
  uint64_t Bytes = 0;
  for (unsigned Id : State.Objects)
    Bytes += isDynamic(Mem[Id]) ? UsualDynamicBytes
             : Mem[Id].Where == Space::Shared
                 ? llvm::divideCeil(staticBytes(Mem[Id]), UsualThreads)
                 : staticBytes(Mem[Id]);
  return Bytes;
}

/// A loop over the words of \p Object that fall to this thread.
static Op &loopOverWords(Builder &B, const MemoryObject &Object,
                         const Type *Word) {
  const Type *Count = B.module().intTy(32, false);
  auto Constant = [&](uint64_t N) {
    return B.module().constant(Count, static_cast<int64_t>(N));
  };
  Value *First = Constant(0), *Step = Constant(1);
  for (unsigned Axis = 0; Axis < 3 && Object.Where == Space::Shared; ++Axis) {
    First = B.add(First, B.mul(Step, along(B, Geometry::ThreadX, Axis)));
    Step = B.mul(Step, along(B, Geometry::BlockDimX, Axis));
  }
  Value *Bytes = Constant(staticBytes(Object));
  if (isDynamic(Object)) {
    Op *Given = B.inert("launch.primal_shared_bytes", {}, Count);
    Given->IsPure = true;
    Bytes = Given->result();
  }
  return *B.createFor(First, B.binary(Opcode::Div, Bytes, Constant(Word->Size)),
                      Step);
}

llvm::SmallVector<Op *> checkpoint(Op &L, const LoopState &State,
                                   const PointsTo &Mem, Builder &Back) {
  Builder Front(&L);
  llvm::SmallVector<unsigned> Ids;
  bool IsShared = false;
  for (unsigned Id : State.Objects) {
    Ids.push_back(Id);
    IsShared |= Mem[Id].Where == Space::Shared;
  }
  auto Meet = [&] {
    if (!IsShared)
      return;
    Front.create(Opcode::Barrier);
    Back.create(Opcode::Barrier);
  };
  auto WordIn = [&](Builder &Inside, unsigned Id, const Type *Word) {
    return Inside.index(Mem[Id].Root, Loop(*Inside.block()->Parent).variable(),
                        Word);
  };
  Meet();
  llvm::SmallVector<Op *> Pushes;
  for (unsigned Id : Ids) {
    const Type *Word = wordOf(L, Id, Mem);
    Builder Inside(loopOverWords(Front, Mem[Id], Word).Regions[0], L.Loc);
    Pushes.push_back(Inside.create(
        Opcode::Push, Inside.load(WordIn(Inside, Id, Word), Word)));
    Pushes.back()->Imm = L.module().freshId();
  }
  for (auto [Id, Push] : llvm::reverse(llvm::zip(Ids, Pushes))) {
    const Type *Word = Push->operand(0)->Ty;
    Op &Words = loopOverWords(Back, Mem[Id], Word);
    Words.IsReversed = true;
    Builder Inside(Words.Regions[0], L.Loc);
    Op *Pop = Inside.create(Opcode::Pop, {}, Word);
    Pop->Imm = Push->Imm;
    Inside.store(WordIn(Inside, Id, Word), Pop->result());
  }
  Meet();
  return Pushes;
}

} // namespace clad
