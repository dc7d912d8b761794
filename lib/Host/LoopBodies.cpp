//===- LoopBodies.cpp - The functions that parallel loops run -------------===//
//
// The gradient of a body runs that body again, on the buffers as they were, and
// adds atomically. Where no other iteration can reach an element, it need not.
//
//===----------------------------------------------------------------------===//

#include "Host/LoopBodies.h"

#include "Analysis/Clobbers.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/Inputs.h"
#include "Driver/Pipeline.h"
#include "Host/ParallelSteps.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static llvm::DenseSet<Value *> usedBy(Function &F) {
  llvm::DenseSet<Value *> Used;
  F.walkAll([&](Op &O) { Used.insert_range(O.operands()); });
  return Used;
}

static Value *addSums(Function &Body, unsigned Rank, const Type *Ty) {
  Value *Sums = Body.addParam(Body.module().pointerTo(Ty), "sums",
                              {false, /*IsRestrict=*/true, true});
  std::rotate(Body.Body->Args.begin() + Rank, Body.Body->Args.end() - 1,
              Body.Body->Args.end());
  std::rotate(Body.Params.begin() + Rank, Body.Params.end() - 1,
              Body.Params.end());
  return Sums;
}

static void addTo(Builder B, Value *Sums, int64_t Number, Value *Term) {
  const Type *Ty = Sums->Ty->Element;
  Value *Element =
      B.index(Sums, B.module().constant(B.module().intTy(), Number), Ty);
  B.store(Element, B.add(B.load(Element, Ty), B.convert(Term, Ty)));
}

Function &summingBody(Op &O, PassRunner &Passes) {
  ParallelLoop L(O);
  Function &Body = *cloneProgram(L.body());
  Values Terms = Body.Body->yield()->operands();
  Body.Body->yield()->setOperands({});
  Value *Sums = Terms.empty() ? nullptr : addSums(Body, L.rank(), Terms[0]->Ty);
  for (auto [I, Term] : llvm::enumerate(Terms))
    addTo(Builder(Body.Body), Sums, static_cast<int64_t>(I), Term);
  Passes.run(Pass::DropRules, Body);
  Passes.run(Pass::LowerOwnedUpdates, Body);
  Passes.run(Pass::CleanUp, Body);
  return Body;
}

static Value *sizeOfAccess(Op &Access) {
  Module &M = Access.module();
  return M.constant(M.intTy(),
                    static_cast<int64_t>(accessedType(Access)->Size));
}

static bool writesOutside(Op &O, const PointsTo &Mem) {
  return isAccess(O) && !O.is(Opcode::Load) &&
         !Mem.isIn(O.operand(0), Space::Local);
}

Function &loggingBody(Op &O, PassRunner &Passes) {
  Function &Body = summingBody(O, Passes);
  Value *Sums =
      O.Results.empty() ? nullptr : Body.Body->Args[ParallelLoop(O).rank()];
  PointsTo Mem(Body);
  Body.walkAll([&](Op &Write) {
    if (writesOutside(Write, Mem) && decompose(Write.operand(0)).Root != Sums)
      Builder(&Write).inert("save($0, $1)",
                            {Write.operand(0), sizeOfAccess(Write)}, nullptr,
                            {Effect::Read, Effect::None});
  });
  return Body;
}

/// Removes what must not happen twice, such as printing.
static void silence(Function &Body) {
  llvm::DenseSet<Value *> Used = usedBy(Body);
  Body.walkAll([&](Op &O) {
    if (O.IsInert && !O.IsPure && O.Role != Role::Rule &&
        llvm::none_of(O.Effects, mayWrite) &&
        (O.Results.empty() || !Used.contains(O.result())))
      O.erase();
  });
}

/// A copy of the body of \p L that calls no wrappers of rules.
static Function &plainBody(ParallelLoop L) {
  Function &Body = *cloneProgram(L.body());
  dropRules(Body);
  return *cloneProgram(Body);
}

Function *reachingBody(Op &O, unsigned Argument, PassRunner &Passes) {
  ParallelLoop L(O);
  Function &Body = plainBody(L);
  Body.Body->yield()->setOperands({});
  silence(Body);
  Value *Pointer = Body.Body->Args[L.rank() + Argument];
  Value *Array = addSums(Body, L.rank(), O.module().intTy(64));
  auto Bounds = passEverywhere(Body, Array);
  PointsTo Mem(Body);
  Clobbers Order(Body, Mem, {});
  llvm::DenseSet<Value *> ReadBack;
  bool Fails = false;
  Body.walkAll([&](Op &Inner) {
    Fails |= Inner.is(Opcode::External) && !Inner.IsPure;
    if (!isAccess(Inner))
      return;
    const ObjectSet &Objects = Mem.targets(Inner.operand(0));
    if (writesOutside(Inner, Mem)) {
      Fails |=
          Inner.is(Opcode::Atomic) && usedBy(Body).contains(Inner.result());
      for (unsigned Id : Objects)
        if (Order.isReadAfter(Inner, Objects))
          ReadBack.insert(Mem[Id].Root);
      Inner.erase();
    } else if (Objects.intersects(Mem.targets(Pointer))) {
      Fails |= Objects.count() > 1;
      Builder(&Inner).inert("reach($0, $1, $2)",
                            {Bounds.at(Inner.function()).front(),
                             Inner.operand(0), sizeOfAccess(Inner)},
                            nullptr,
                            {Effect::ReadWrite, Effect::None, Effect::None});
    }
  });
  if (Fails)
    return nullptr;
  Passes.run(Pass::CleanUp, Body);
  PointsTo Left(Body);
  for (unsigned Id : Left.total().Reads)
    if (ReadBack.contains(Left[Id].Root))
      return nullptr;
  return &Body;
}

namespace {

class BodyReverser {
public:
  BodyReverser(Op &Remember, PassRunner &Passes)
      : Remember(Remember), L(Remember), M(Remember.module()), Passes(Passes),
        Marks(llvm::ArrayRef(Remember.Data).drop_front()) {}

  ReversedBody run() {
    Function &Primal = seeded();
    Result.Tuned = gradient(Primal, /*IsTuned=*/true);
    Result.General = gradient(Primal, /*IsTuned=*/false);
    if (Passes.Diags.hasErrors())
      return {};
    bool HasPlainPointers = false;
    for (unsigned I = 0; I < L.size(); ++I)
      HasPlainPointers |= Marks[I] && L.bytes(I)->is(ParallelLoop::Unknown);
    Result.Flags.resize(L.size());
    Result.Independence = findIndependence();
    describe(*Result.Tuned, 'r', 'c');
    describe(*Result.General, 'R', 'C');
    // Those may overlap any buffer unseen.
    if (Passes.Opts.Ownership && !HasPlainPointers)
      findOwners(*Result.Tuned);
    reshape();
    if (Passes.Opts.Gather && !HasPlainPointers)
      Result.Gathered =
          gatherIterations(*Result.Tuned, L.rank(), !Result.Sums.empty());
    if (Result.Gathered)
      Passes.run(Pass::ClearAfterLoads, *Result.Gathered->Rest);
    Passes.run(Pass::ClearAfterLoads, *Result.Tuned);
    return Result;
  }

private:
  /// A copy of the body that gives the sum of its results times their seeds,
  /// and that can be run again.
  Function &seeded() {
    Function &Body = *cloneProgram(L.body());
    markAsIteration(Body);
    Body.Name = "a parallel loop";
    Selected.assign(L.rank(), false);
    for (int64_t Mark : Marks.take_front(L.size()))
      Selected.push_back(Mark);
    Builder End(Body.Body, Remember.Loc);
    Values Total;
    for (auto [Term, Mark] : llvm::zip(Body.Body->yield()->operands(),
                                       Marks.drop_front(L.size()))) {
      if (!Mark)
        continue;
      Value *Product = End.mul(Body.addParam(Term->Ty, "seed"), Term);
      Total = {Total.empty() ? Product : End.add(Total[0], Product)};
      Selected.push_back(false);
    }
    Body.Body->yield()->setOperands(Total);

    silence(Body);
    return Body;
  }

  Function *gradient(Function &Primal, bool IsTuned) {
    for (auto [Param, Info] : llvm::zip_equal(Primal.Body->Args, Primal.Params))
      Info.IsRestrict = IsTuned && Param->Ty->isPointer();
    Options Opts = Passes.Opts;
    // These are for CUDA alone.
    Opts.Schedule = Opts.Deterministic = false;
    PassRunner Own(Opts, Passes.Diags);
    Own.Selected = Selected;
    Own.AdjointOnly = true;
    Function *F = reversePipeline(Primal, Own);
    if (Passes.Diags.hasErrors())
      return nullptr;
    F->Body->yield()->setOperands({});
    for (auto [Param, Info] : llvm::zip_equal(F->Body->Args, F->Params))
      Info.IsRestrict = IsTuned && Param->Ty->isPointer();
    Passes.run(Pass::CleanUp, *F);
    F->walkAll([&](Op &O) {
      if (O.isUnknown() && !O.IsPure)
        Passes.Diags.report(Diag::UnrepeatableKernel, O.Loc, "a parallel loop",
                            O.Spelling);
    });
    return F;
  }

  void describe(Function &F, char Reads, char Changes) {
    PointsTo Mem(F);
    for (unsigned I = 0; I < L.size(); ++I) {
      const ObjectSet &Objects = Mem.targets(F.Body->Args[L.rank() + I]);
      if (Objects.intersects(Mem.total().Reads))
        Result.Flags[I] += Reads;
      if (Objects.intersects(Mem.total().Writes))
        Result.Flags[I] += Changes;
    }
  }

  /// The parameter of a gradient for the adjoint of argument \p I.
  unsigned adjointOf(unsigned I) const {
    return Selected.size() + llvm::count(Marks.take_front(I), 1);
  }

  void findOwners(Function &F) {
    PointsTo Mem(F);
    for (unsigned I = 0; I < L.size(); ++I) {
      if (!Marks[I] || !L.argument(I)->Ty->isPointer())
        continue;
      Value *Adjoint = F.Body->Args[adjointOf(I)];
      std::vector<Op *> Accesses = accessesOf(F, Adjoint, Mem);
      auto IsAtomic = [](Op *O) {
        return O->is(Opcode::Accumulate) || O->is(Opcode::Exchange);
      };
      if (llvm::any_of(Accesses, IsAtomic) &&
          keepApart(F, Adjoint, Accesses, Result.Conditions))
        for (Op *O : llvm::make_filter_range(Accesses, IsAtomic))
          O->setKind(Sharing::Owned);
    }
  }

  std::optional<std::vector<std::vector<Axis>>> findIndependence() const {
    std::vector<std::vector<Axis>> Conditions;
    if (L.isInjective())
      return Conditions;
    Function &Body = plainBody(L);
    PointsTo Mem(Body);
    for (Value *Param : llvm::drop_begin(Body.Body->Args, L.rank())) {
      std::vector<Op *> Accesses = accessesOf(Body, Param, Mem);
      auto Are = [&](Opcode Code) {
        return llvm::all_of(Accesses, [&](Op *O) { return O->is(Code); });
      };
      if (!Are(Opcode::Load) && !Are(Opcode::Atomic) &&
          !keepApart(Body, Param, Accesses, Conditions))
        return std::nullopt;
    }
    return Conditions;
  }

  static std::vector<Op *> accessesOf(Function &F, Value *Param,
                                      const PointsTo &Mem) {
    std::vector<Op *> Accesses;
    F.walkAll([&](Op &O) {
      if (isAccess(O) &&
          Mem.targets(O.operand(0)).intersects(Mem.targets(Param)))
        Accesses.push_back(&O);
    });
    return Accesses;
  }

  /// Whether no two iterations meet in \p Accesses, all of which must go
  /// through \p Param. Adds to \p Conditions what that depends on.
  bool keepApart(Function &F, Value *Param, llvm::ArrayRef<Op *> Accesses,
                 std::vector<std::vector<Axis>> &Conditions) const {
    if (llvm::any_of(Accesses, [&](Op *O) {
          return decompose(O->operand(0)).Root != Param;
        }))
      return false;
    if (L.isInjective())
      return true;
    std::optional<std::vector<Axis>> Axes = findAxes(F, L.rank(), Accesses);
    if (!Axes || !llvm::all_of(*Axes, [&](auto &A) { return isKnown(A); }))
      return false;
    if (Axes->size() > 1 || !Axes->front().Stride.asConstant())
      Conditions.push_back(*Axes);
    return true;
  }

  /// Whether it depends on the loop's own arguments alone.
  bool isKnown(const Axis &A) const {
    auto IsArgument = [&](unsigned N) { return N < L.rank() + L.size(); };
    return A.Stride.allVariables(IsArgument) &&
           llvm::all_of(A.Widths,
                        [&](auto &W) { return W.allVariables(IsArgument); });
  }

  /// Gives both gradients the parameters that either uses, and no others.
  void reshape() {
    llvm::DenseSet<Value *> Used = usedBy(*Result.Tuned);
    Used.insert_range(usedBy(*Result.General));
    auto IsUsed = [&](unsigned Position) {
      return Used.contains(Result.Tuned->Body->Args[Position]) ||
             Used.contains(Result.General->Body->Args[Position]);
    };
    llvm::SmallVector<unsigned> Kept, Summed;
    unsigned Operand = 0, Number = 0;
    auto Pass = [&](unsigned Position) {
      if (IsUsed(Position)) {
        Kept.push_back(Position);
        Result.Inputs.push_back(Operand);
      }
      ++Operand;
    };
    for (unsigned Position = L.rank(); Position < Selected.size(); ++Position)
      Pass(Position);
    Result.SumType = M.realTy();
    for (unsigned I = 0; I < L.size(); ++I) {
      const Type *Ty = L.argument(I)->Ty;
      if (Marks[I] && Ty->isPointer())
        Pass(adjointOf(I));
      if (!Marks[I] || Ty->isPointer())
        continue;
      if (IsUsed(adjointOf(I))) {
        Summed.push_back(adjointOf(I));
        Result.Sums.push_back(Number);
      }
      ++Number;
      if (Ty->isReal() && Ty->Size > Result.SumType->Size)
        Result.SumType = Ty;
    }
    for (Function *F : {Result.Tuned, Result.General})
      reshape(*F, Kept, Summed);
  }

  void reshape(Function &F, llvm::ArrayRef<unsigned> Kept,
               llvm::ArrayRef<unsigned> Summed) {
    Values Old = F.Body->Args, Elements;
    std::vector<Parameter> Infos = F.Params;
    F.Body->Args.truncate(L.rank());
    F.Params.resize(L.rank());
    for (unsigned Position : Kept) {
      F.Body->Args.push_back(Old[Position]);
      F.Params.push_back(Infos[Position]);
    }
    for (unsigned Position : Summed)
      Elements.push_back(Old[Position]);
    Value *Sums =
        Elements.empty() ? nullptr : addSums(F, L.rank(), Result.SumType);
    F.Body->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate) ||
          !llvm::is_contained(Elements, O.operand(0)))
        return;
      addTo(Builder(&O), Sums,
            llvm::find(Elements, O.operand(0)) - Elements.begin(),
            O.operand(1));
      O.erase();
    });
    Passes.run(Pass::LowerOwnedUpdates, F);
    Passes.run(Pass::CleanUp, F);
  }

  Op &Remember;
  ParallelLoop L;
  Module &M;
  PassRunner &Passes;
  llvm::ArrayRef<int64_t> Marks;
  std::vector<bool> Selected;
  ReversedBody Result;
};

} // namespace

ReversedBody reverseBody(Op &Remember, PassRunner &Passes) {
  return BodyReverser(Remember, Passes).run();
}

} // namespace clad
