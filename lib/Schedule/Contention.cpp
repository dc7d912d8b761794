//===- Contention.cpp - Makes updates of busy elements rarer --------------===//

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"
#include "Analysis/Probe.h"
#include "Analysis/SharedLayout.h"
#include "Analysis/Uniformity.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static bool addsAs(const Op &O, Sharing Kind) {
  return O.is(Opcode::Accumulate) && O.kind<Sharing>() == Kind;
}

static Op *createHook(Builder &B, Role Hook, const std::string &Text) {
  Op *O = B.inert(Text, {}, B.module().intTy(32, false));
  O->Role = Hook;
  O->IsPure = true;
  return O;
}

static bool readsGrid(const Op &O) {
  return O.is(Opcode::Geometry) && (O.kind<Geometry>() == Geometry::BlockX ||
                                    O.kind<Geometry>() == Geometry::GridDimX);
}

static llvm::SmallVector<Op *> blockSumsOf(Function &Kernel) {
  llvm::SmallVector<Op *> Sums;
  Kernel.Body->walk([&](Op &O) {
    if (addsAs(O, Sharing::Block))
      Sums.push_back(&O);
  });
  return Sums;
}

bool canLoopOverBlocks(Function &Kernel, bool MayWait) {
  // Code that we cannot see may read blockIdx for itself.
  bool CanLoop = Kernel.HasDistinctArguments &&
                 Kernel.reachable().size() == 1 &&
                 (MayWait || SharedLayout(Kernel).Variables.empty());
  Kernel.Body->walk([&](Op &O) {
    CanLoop &=
        (MayWait ? !O.is(Opcode::GridBarrier) : !O.isBarrier()) &&
        (!O.is(Opcode::External) || (O.IsPure && O.numOperands()) ||
         llvm::is_contained({Role::Room, Role::HandOver, Role::Exit, Role::Lane,
                             Role::SecondLaunch, Role::TextureField},
                            O.Role));
  });
  return CanLoop && llvm::all_of(blockSumsOf(Kernel), [](Op *Sum) {
           Address Element = decompose(Sum->operand(0));
           return Element.Offset && !Element.Root->Def;
         });
}

/// Ends \p Body with the adjoints of shared memory as a block finds them.
static void startAfresh(Function &Kernel, Block &Body) {
  SharedLayout Layout(Kernel);
  if (Layout.Variables.empty())
    return;
  Builder B(&Body, Kernel.Loc);
  B.create(Opcode::Barrier);
  for (Value *V : Layout.Variables)
    if (V->Var->IsAdjoint)
      B.inert("clad::detail::clear_together((void *)$0, " +
                  (V->Var->IsDynamic ? "launch.shared_bytes - " +
                                           std::to_string(Layout.ExtraBytes)
                                     : std::to_string(V->Var->Ty->Size)) +
                  ")",
              V, nullptr, Effect::Write);
  B.create(Opcode::Barrier);
}

Op &putInBlockLoop(Function &Kernel) {
  Block &Body = *Kernel.Body;
  llvm::SmallVector<Op *> Sums = blockSumsOf(Kernel);
  std::vector<Op *> Work = Body.snapshot();
  Builder B(&Body, Kernel.Loc);
  Value *Blocks = createHook(B, Role::PrimalBlocks, "launch.blocks")->result();
  auto Range = [&](const char *Text) {
    return createHook(B, Role::BlockRange, Text)->result();
  };
  Value *First = Range("clad::detail::first_block(launch)");
  Value *End = Range("clad::detail::end_block(launch)");
  Op *For = B.createFor(First, End, Range("launch.stack"));
  Loop Each(*For);
  End->Name = "end";
  Blocks->Name = "blocks";
  Each.variable()->Name = "block";
  for (Op *O : llvm::drop_end(Work))
    O->moveBefore(Each.body()->yield());
  Each.body()->walk([&](Op &O) {
    if (readsGrid(O))
      O.replaceWith(O.kind<Geometry>() == Geometry::BlockX ? Each.variable()
                                                           : Blocks);
  });
  startAfresh(Kernel, *Each.body());
  for (Op *Sum : Sums) {
    Value *V = Sum->operand(1);
    unsigned I = Each.add(B.constantLike(V, 0), "total");
    Each.setNext(I, Builder(Each.body()).add(Each.current(I), V));
    Sum->setOperand(1, Each.final(I));
    Sum->moveBefore(Body.yield());
    hoistBefore(Sum->operand(0), *For);
  }
  return *For;
}

/// Whether \p V depends on data that \p L loads.
static bool followsData(Value *V, Op &L, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 8;
  if (!V->Def || isInvariant(V, L))
    return false;
  return !V->Def->isPure() || V->Ty->isReal() || Depth == MaxDepth ||
         llvm::any_of(V->Def->operands(),
                      [&](Value *X) { return followsData(X, L, Depth + 1); });
}

/// The updates of a small kernel whose elements in global memory depend on
/// data.
static std::vector<Op *> findLookups(Function &Kernel) {
  // A large kernel would pay for the loop over blocks in registers.
  constexpr unsigned MostOps = 300;
  constexpr int64_t Far = 1 << 20;
  std::vector<Op *> Found;
  if (sizeOf(*Kernel.Body) > MostOps)
    return Found;
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  Probe Sample(Uniform);
  Kernel.Body->walk([&](Op &O) {
    if (!addsAs(O, Sharing::Scattered) || !accessedType(O)->isReal() ||
        !Mem.isIn(O.operand(0), Space::Global))
      return;
    // A loop that walks along a row of its own meets no element twice.
    for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
      if (Outer->isLoop() && !maxIterations(*Outer) &&
          !followsData(O.operand(0), *Outer))
        return;
    std::optional<int64_t> Own = Sample.valueOf(O.operand(0));
    std::optional<int64_t> Next = Sample.valueOf(O.operand(0), {1, 0, 0});
    if (!Own || !Next || *Next / Far != *Own / Far)
      Found.push_back(&O);
  });
  return Found;
}

void loopOverBlocks(Function &Kernel) {
  if (!blockSumsOf(Kernel).empty() && canLoopOverBlocks(Kernel))
    putInBlockLoop(Kernel);
}

void loopOverLookups(Function &Kernel) {
  if (canLoopOverBlocks(Kernel) && !findLookups(Kernel).empty())
    putInBlockLoop(Kernel);
}

void shareTables(Function &Kernel) {
  Block &Body = *Kernel.Body;
  std::vector<Op *> Replicas;
  bool Loops = false;
  for (Op &O : llvm::reverse(Body.Ops)) {
    Loops |= O.Role == Role::BlockRange;
    if (O.Role == Role::Replica)
      Replicas.push_back(&O);
  }
  if (!Loops)
    return;
  std::vector<Op *> Lookups = findLookups(Kernel);
  for (auto [Slot, Start] : llvm::enumerate(Replicas)) {
    std::string Table = "launch.tables[" + std::to_string(Slot) + "]";
    std::string Call = "clad::detail::", Ty = "<" + spell(Start->Ty) + ">(";
    bool IsUsed = false;
    for (Op *O : Lookups) {
      if (decompose(O->operand(0)).Root != Body.Args[Start->Imm])
        continue;
      Builder B(O);
      Value *Element =
          B.convert(O->operand(0), B.module().pointerTo(Start->Ty));
      B.inert(Call + "table_add" + Ty + Table + ", $0, $1)",
              {Element, O->operand(1)}, nullptr,
              {Effect::ReadWrite, Effect::None})
          ->Role = Role::AddToTable;
      O->erase();
      IsUsed = true;
    }
    if (!IsUsed)
      continue;
    Op *Open =
        Builder(Body.front()).inert(Call + "open_table(" + Table + ")", {});
    Open->Role = Role::OpenTable;
    Open->Imm = static_cast<int64_t>(Slot);
    Builder(&Body, Kernel.Loc)
        .inert(Call + "close_table" + Ty + Table + ")", {});
  }
}

void replicateAdjoints(Function &Kernel) {
  // The size of clad::detail::launch_context::replica_strides.
  constexpr unsigned MostReplicated = 4;
  if (!Kernel.HasDistinctArguments)
    return;
  PointsTo Mem(Kernel);
  std::vector<const Type *> Added(Mem.size());
  ObjectSet Excluded = Mem.total().Reads, Busy;
  for (Function *F : Kernel.reachable())
    F->Body->walk([&](Op &O) {
      if (!O.Regions.empty() || O.is(Opcode::Call))
        return;
      for (unsigned Id : Mem.effectsOf(O).Writes) {
        const Type *Ty = O.is(Opcode::Accumulate) ? accessedType(O) : nullptr;
        if (!Ty || !Ty->isReal() || (Added[Id] && Added[Id] != Ty))
          Excluded.set(Id);
        else if (!addsAs(O, Sharing::Block))
          Busy.set(Id);
        Added[Id] = Ty;
      }
    });
  Busy.intersectWithComplement(Mem.aliasesOf(Excluded));

  unsigned Count = 0;
  for (unsigned Id : Busy) {
    Value *Param = Mem[Id].Root;
    if (Mem[Id].Kind != MemoryObject::Argument || !Param->Owner ||
        Count == MostReplicated || Kernel.Params[Param->position()].IsByValue)
      continue;
    Builder B(Kernel.Body->front());
    Op *Start = createHook(B, Role::Replica,
                           "clad::detail::replica_start<" + spell(Added[Id]) +
                               ">(launch.replica_strides[" +
                               std::to_string(Count++) + "])");
    Start->Imm = Param->position();
    Start->Ty = Added[Id];
    Value *Copy = B.index(Param, Start->result(), Added[Id]);
    Copy->Name = Param->Name + "_replica";
    Kernel.Body->walk([&](Op &O) {
      for (auto [I, V] : llvm::enumerate(O.operands()))
        if (V == Param && &O != Copy->Def)
          O.setOperand(I, Copy);
    });
  }
}

/// Whether the iterations of \p O only load, and add to elements that none of
/// them loads.
static bool iterationsCommute(Op &O, const PointsTo &Mem) {
  Effects Does = Mem.effectsOf(O);
  return Loop(O).size() == 0 &&
         !Mem.aliasesOf(Does.Writes).intersects(Does.Reads) &&
         llvm::all_of(Loop(O).body()->Ops, [](Op &Inner) {
           return Inner.isPure() || Inner.is(Opcode::Yield) ||
                  Inner.is(Opcode::Accumulate) ||
                  (Inner.is(Opcode::Load) && !Inner.IsVolatile);
         });
}

void staggerIterations(Function &Kernel) {
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  Kernel.Body->walk([&](Op &O) {
    std::optional<uint64_t> Iterations = constantIterations(O);
    if (!Iterations || O.kind<Opcode>() != Opcode::Lt ||
        !iterationsCommute(O, Mem))
      return;
    Loop L(O);
    auto Has = [&](Sharing Kind, unsigned Differences) {
      return O.any([&](Op &A) {
        return addsAs(A, Kind) && Mem.isIn(A.operand(0), Space::Shared) &&
               (Uniform.of(A.operand(0)) & Uniformity::WithinWarp) ==
                   Differences;
      });
    };
    if (!Has(Sharing::Neighbouring, Uniformity::Runs) ||
        !Has(Sharing::Scattered, Uniformity::Lanes))
      return;

    Builder Before(&O);
    Value *Row = Before.geometry(Geometry::ThreadY);
    Value *Skew = Before.add(Before.geometry(Geometry::ThreadX), Row);
    Skew->Name = "skew";
    Value *Count = Before.constantLike(Skew, static_cast<int64_t>(*Iterations));
    Loop New(*Before.createFor(Before.constantLike(Skew, 0), Count,
                               Before.constantLike(Skew, 1)));
    New.variable()->Name = "step";
    // Unrolled, it would keep the addresses of all iterations in registers.
    New.body()->Parent->Unroll = 1;
    Builder B(New.body(), O.Loc);
    Value *Iteration =
        B.convert(B.binary(Opcode::Rem, B.add(New.variable(), Skew), Count),
                  L.iteration()->Ty);
    L.iteration()->replaceWith(Iteration);
    L.variable()->replaceWith(
        B.add(O.operand(0), B.mul(Iteration, O.operand(2))));
    for (Op &A : L.body()->Ops)
      if (addsAs(A, Sharing::Neighbouring) &&
          Mem.isIn(A.operand(0), Space::Shared))
        A.setKind(Sharing::Scattered);
    L.body()->spliceBefore(B.position());
    O.replaceWith(B.constantLike(L.trips(), Count->Int));
  });
}

static void joinIn(Block &B, Overlap &Elements) {
  // The values wait in registers.
  constexpr unsigned Fewest = 2, MostBytes = 64;
  llvm::SmallVector<Op *> Group;
  auto Close = [&] {
    if (Group.size() >= Fewest) {
      Op *Position = Group.back()->next();
      // A lane finds its element sooner if they are evenly spaced.
      llvm::sort(Group, [&](Op *X, Op *Y) {
        return Elements.distance(X->operand(0), Y->operand(0)) > 0;
      });

      for (Op *A : Group) {
        A->IsJoined = A != Group.back();
        A->moveBefore(Position);
      }
    }
    Group.clear();
  };
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      joinIn(*Inner, Elements);
    if (addsAs(*O, Sharing::Neighbouring)) {
      if (!Group.empty() &&
          (Group.size() * accessedType(*O)->Size >= MostBytes ||
           accessedType(*O) != accessedType(*Group[0]) ||
           !Elements.distance(O->operand(0), Group[0]->operand(0))))
        Close();
      Group.push_back(O);
    } else if (!O->isPure() && llvm::any_of(Group, [&](Op *A) {
                 return Elements.conflict(*A, *O);
               })) {
      Close();
    }
  }
  Close();
}

void joinWarpSums(Function &Kernel) {
  PointsTo Mem(Kernel);
  Overlap Elements(Mem);
  for (Function *F : Kernel.reachable())
    joinIn(*F->Body, Elements);
}

} // namespace clad
