//===- Flows.cpp - What the runtime needs to notice a second name ---------===//

#include "Host/Flows.h"

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "IR/Messages.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;

namespace {
enum FlowBit : int64_t { Outside = 1, Varied = 2, Useful = 4, Active = 8 };
constexpr unsigned BitsBeyond = 4;
} // namespace

// A store of a varied value makes all its targets varied, and so too for a
// useful load. So a write and a read under one name never contradict each
// other.
static int64_t flowsOf(const ObjectSet &Objects, const PointsTo &Mem,
                       const Activity &Act) {
  int64_t Flows = Varied | Useful;
  for (unsigned Id : Objects) {
    const MemoryObject &Object = Mem[Id];
    if (Object.Kind == MemoryObject::Variable &&
        !Object.Declared->contains(Type::Real))
      continue;
    ObjectSet One;
    One.set(Id);
    Flows &=
        ~((Act.isVaried(One) ? 0 : Varied) | (Act.isUseful(One) ? 0 : Useful));
    Flows |= (Object.isOutside() ? Outside : 0) |
             (Act.hasActiveElement(One, false) ? Active : 0);
  }
  return Flows & Outside ? Flows : 0;
}

int64_t flowsOf(Value *Pointer, const PointsTo &Mem, const Activity &Act,
                bool MayBePageable) {
  const ObjectSet &Objects = Mem.targets(Pointer);
  if (MayBePageable)
    return Mem.allTargets(Pointer, [](auto &O) { return O.isOutside(); })
               ? flowsOf(Objects, Mem, Act)
               : 0;
  ObjectSet Beyond;
  for (unsigned Id : Objects)
    Beyond |= Mem.closureOf(Mem.contents(Id));
  return flowsOf(Objects, Mem, Act) | flowsOf(Beyond, Mem, Act) << BitsBeyond;
}

std::string flowsText(const Op &O, unsigned Operand) {
  return Operand < O.Data.size() && O.Data[Operand]
             ? ", " + std::to_string(O.Data[Operand])
             : "";
}

namespace {

/// The addresses of an access in some iterations of the loops around it.
class Sampler {
public:
  enum Iteration { First, Second, Last };

  Sampler(Op &Access, Op &Nest) : Access(Access), Nest(Nest), B(&Nest) {
    for (Op *O = &Access; O != &Nest; O = O->parentOp())
      Loops.insert(Loops.begin(), O->parentOp());
  }

  bool isPossible() const {
    return canRebuild(Access.operand(0)) && llvm::all_of(Loops, [&](Op *L) {
             return L->is(Opcode::For) && canRebuild(L->operand(0)) &&
                    canRebuild(L->operand(1)) && canRebuild(L->operand(2));
           });
  }

  /// \p Runs becomes false if a loop has no iteration.
  Value *at(Iteration Which, Value *&Runs) {
    ValueMap Map;
    for (Op *L : Loops) {
      for (unsigned I : {0, 1, 2})
        rebuild(L->operand(I), Map);
      Value *Count = iterationsOf(B, *L, Map);
      Runs =
          B.both(Runs, B.binary(Opcode::Ne, Count, B.constantLike(Count, 0)));
      Value *Number =
          Which == Last
              ? B.sub(Count, B.constantLike(Count, 1))
              : B.constantLike(Count, Which == Second && L == Loops.back());
      Map[Loop(*L).iteration()] = Number;
      Map[Loop(*L).variable()] =
          B.binary(isUpward(L->kind<Opcode>()) ? Opcode::Add : Opcode::Sub,
                   Map(L->operand(0)), B.mul(Number, Map(L->operand(2))));
    }
    rebuild(Access.operand(0), Map);
    return Map(Access.operand(0));
  }

private:
  bool canRebuild(Value *V, unsigned Depth = 0) const {
    constexpr unsigned Deepest = 12;
    if (isInvariant(V, Nest))
      return true;
    if (!V->Def)
      return V->Owner->Parent->is(Opcode::For) && V->position() < 2;
    return Depth < Deepest && isSpeculatable(*V->Def) &&
           llvm::all_of(
               V->Def->operands(),
               [&](Value *Operand) { return canRebuild(Operand, Depth + 1); });
  }

  void rebuild(Value *V, ValueMap &Map) {
    if (Map.contains(V) || isInvariant(V, Nest))
      return;
    for (Value *Operand : V->Def->operands())
      rebuild(Operand, Map);
    B.clone(*V->Def, Map);
  }

  Op &Access, &Nest;
  Builder B;
  llvm::SmallVector<Op *> Loops;
};

} // namespace

void announceHostFlows(llvm::ArrayRef<Op *> Ops, const Activity &Act,
                       Shadows &Shadow) {
  llvm::DenseSet<Op *> AroundSteps;
  for (Op *O : Ops)
    if (O->Parent && (O->isStep() || O->is(Opcode::Call) || isMessageCall(*O)))
      while (O && AroundSteps.insert(O).second)
        O = O->parentOp();
  llvm::DenseSet<std::pair<Op *, Value *>> Written;
  for (Op *O : Ops) {
    if (!O->Parent || !isAccess(*O) || O->Data.empty())
      continue;
    Value *Buffer = decompose(O->operand(0)).Root;
    Op *Nest = O;
    for (Op *Outer = O->parentOp();
         Outer && isInvariant(Buffer, *Outer) && !AroundSteps.contains(Outer);
         Outer = Outer->parentOp())
      if (Outer->isLoop())
        Nest = Outer;
    bool Writes = !O->is(Opcode::Load);
    // It may read what the loop itself has written.
    if (Writes)
      Written.insert({Nest, Buffer});
    else if (Written.contains({Nest, Buffer}) ||
             !(O->Data[0] & (Useful | Active)))
      continue;

    Module &M = O->module();
    bool IsListed = !Act.isAddressed(Buffer);
    Values Operands = {Buffer, IsListed ? Shadow.of(Buffer) : Buffer};
    std::string Text = llvm::formatv("program.host_uses({{$0, $1}, {0}, {1}",
                                     O->Data[0], Writes);
    if (Sampler Addresses(*O, *Nest); Addresses.isPossible()) {
      Value *Runs = M.boolean(true);
      for (auto Which : {Sampler::First, Sampler::Second, Sampler::Last})
        Operands.push_back(Addresses.at(Which, Runs));
      Operands.push_back(Runs);
      Text +=
          llvm::formatv(", $2, $3, $4, $5 ? {0} : 0", accessedType(*O)->Size);
    }
    Builder(Writes ? Nest->next() : Nest).notify(Text + ")", Operands);
  }
}

void announceListed(Function &Entry, const Shadows &Shadow) {
  for (auto [Param, Info] : llvm::zip(Entry.Body->Args, Entry.Params)) {
    Value *Adjoint = Info.IsAdjoint ? nullptr : Shadow.adjointParameter(Param);
    Builder Start(Entry.Body->front());
    if (Adjoint && Param->Ty->isPointer())
      Start.notify("program.bind($0, $1)", {Param, Adjoint});
    else if (Adjoint && Adjoint->Ty->isPointer())
      Start.notify("program.bind(nullptr, $0)", Adjoint);
  }
}

} // namespace clad
