//===- ConflictColouring.cpp - Plain updates of shared memory -------------===//

#include "Schedule/Variants.h"

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"
#include "Analysis/Uniformity.h"
#include "Schedule/Cooperation.h"

#include "llvm/ADT/MapVector.h"

namespace clad {
using namespace ir;
namespace {

constexpr unsigned MostUpdates = 256;

/// Visits \p O, and what it holds outside of loops.
void walkBranches(Op &O, llvm::function_ref<void(Op &)> Visit) {
  Visit(O);
  if (O.is(Opcode::If))
    for (Block *Branch : O.Regions)
      for (Op *Inner : Branch->snapshot())
        walkBranches(*Inner, Visit);
}

bool isAtomicSum(const Op &O) {
  return O.is(Opcode::Accumulate) && O.operand(1)->Ty->isReal() &&
         (O.kind<Sharing>() == Sharing::Scattered ||
          O.kind<Sharing>() == Sharing::Neighbouring);
}

/// Takes the Accumulates of \p Group, which lie in or under \p B's block and
/// have one element, and makes them one at \p B.
Op *replaceByOne(llvm::ArrayRef<Op *> Group, Builder &B) {
  Value *Element = Group[0]->operand(0), *Sum = nullptr;
  bool IsCertain = false;
  for (Op *A : Group) {
    Value *Part = liftOut(A->operand(1), A->Parent, B.block());
    Sum = Sum ? B.add(Sum, Part) : Part;
    IsCertain |= A->Parent == B.block();
  }
  Builder Place = B;
  // Where none of them ran, the element need not exist.
  if (!IsCertain)
    Place.moveToEnd(
        B.createIf(B.binary(Opcode::Ne, Sum, B.constantLike(Sum, 0)))
            ->Regions[0]);
  Op *One = Place.create(Opcode::Accumulate, {Element, Sum});
  One->Imm = Group[0]->Imm;
  One->Loc = Group[0]->Loc;
  for (Op *A : Group)
    A->erase();
  return One;
}

void mergeIn(Block &B, const PointsTo &Mem, Overlap &Elements) {
  std::vector<llvm::SmallVector<Op *, 2>> Open;
  auto Close = [&](llvm::ArrayRef<Op *> Group) {
    Op *After = Group.back()->ancestorIn(&B)->next();
    if (Builder Build(After);
        Group.size() > 1 &&
        hoistBefore(Group[0]->operand(0), *Group[0]->ancestorIn(&B)))
      replaceByOne(Group, Build);
    return true;
  };
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      mergeIn(*Inner, Mem, Elements);
    if (O->isPure())
      continue;
    ObjectSet Examined = examinedBy(*O, Mem);
    bool Waits = O->is(Opcode::Yield) || Mem.effectsOf(*O).Synchronises;
    llvm::erase_if(Open, [&](auto &Group) {
      return (Waits ||
              Examined.intersects(Mem.targets(Group[0]->operand(0)))) &&
             Close(Group);
    });
    if (Waits)
      continue;
    walkBranches(*O, [&](Op &A) {
      if (!isAtomicSum(A) || Mem.targets(A.operand(0)).empty() ||
          Examined.intersects(Mem.targets(A.operand(0))))
        return;
      auto Same = llvm::find_if(Open, [&](auto &Group) {
        return accessedType(A) == accessedType(*Group[0]) &&
               Elements.distance(A.operand(0), Group[0]->operand(0)) == 0;
      });
      if (Same != Open.end())
        Same->push_back(&A);
      else if (Open.size() < MostUpdates)
        Open.push_back({&A});
    });
  }
}

/// Note [Rounds]. With the block's shape known, the element that each thread
/// updates is computed outright. An update that gives no two threads the same
/// element needs no atomic while no other update of its elements is under way.
class Rounds {
public:
  Rounds(Function &Kernel, const BlockShape &Shape)
      : Mem(Kernel), Uniform(Kernel, Mem) {
    for (int64_t Rank = 0; Rank < Shape[0] * Shape[1] * Shape[2]; ++Rank)
      Threads.emplace_back(Shape, Rank);
  }

  /// The whole block runs \p B together.
  void visit(Block &B) {
    std::vector<Op *> Phase;
    bool IsBounded = !B.Parent;
    for (Op *O : B.snapshot()) {
      if (isBlockBarrier(*O) || (O->is(Opcode::Yield) && !B.Parent)) {
        if (IsBounded)
          visitPhase(Phase, *O);
        Phase.clear();
        IsBounded = true;
      } else if (O->any(isBlockBarrier)) {
        IsBounded = false;
        if (!(Uniform.ofControl(*O) & Uniformity::WithinBlock))
          for (Block *Inner : O->Regions)
            visit(*Inner);
      } else {
        Phase.push_back(O);
      }
    }
  }

  bool Changed = false;

private:
  /// The thread that touches each element.
  using Touched = llvm::DenseMap<int64_t, unsigned>;

  /// Adds to \p Elements, unless another thread touches one of the same.
  static bool addTo(Touched &Elements, const Touched &More) {
    if (llvm::any_of(More, [&](const auto &Element) {
          return Elements.lookup_or(Element.first, Element.second) !=
                 Element.second;
        }))
      return false;
    Elements.insert_range(More);
    return true;
  }

  std::optional<Touched> cellsOf(Op &Access) {
    Facts Known = factsAt(Access);
    Touched Elements;
    for (auto [Rank, Thread] : llvm::enumerate(Threads)) {
      if (llvm::any_of(Known, [&, &Thread = Thread](const auto &Fact) {
            return Thread.valueOf(Fact.first) == int64_t{!Fact.second};
          }))
        continue;
      std::optional<int64_t> Element = Thread.valueOf(Access.operand(0));
      if (!Element || !Elements.try_emplace(*Element, Rank).second)
        return std::nullopt;
    }
    return Elements;
  }

  /// The accesses of one array, in sets that may run at the same time.
  std::vector<std::vector<Op *>> roundsOf(llvm::ArrayRef<Op *> Accesses) {
    std::vector<std::vector<Op *>> Sets;
    std::vector<Touched> Busy;
    for (Op *O : Accesses) {
      std::optional<Touched> Elements = cellsOf(*O);
      if (!Elements || accessedType(*O) != accessedType(*Accesses[0]) ||
          decompose(O->operand(0)).Root !=
              decompose(Accesses[0]->operand(0)).Root)
        return {};
      unsigned Round = 0;
      while (Round < Busy.size() && !addTo(Busy[Round], *Elements))
        ++Round;
      if (Round == Busy.size()) {
        Busy.push_back(*Elements);
        Sets.emplace_back();
      }
      Sets[Round].push_back(O);
    }
    return Sets;
  }

  void visitPhase(llvm::ArrayRef<Op *> Phase, Op &End) {
    constexpr unsigned MostRounds = 9;
    llvm::MapVector<unsigned, std::vector<Op *>> Accesses;
    ObjectSet Unclear;
    for (Op *Top : Phase) {
      walkBranches(*Top, [&](Op &O) {
        if (O.isPure() || O.is(Opcode::If))
          return;
        Effects Does = Mem.effectsOf(O);
        ObjectSet Objects = Mem.aliasesOf(Does.Reads | Does.Writes);
        if (isAccess(O) && Objects.count() == 1)
          Accesses[Objects.find_first()].push_back(&O);
        else
          Unclear |= Objects;
      });
    }
    std::vector<std::vector<Op *>> Later;
    for (auto &[Id, All] : Accesses) {
      if (Unclear.test(Id) || Mem[Id].Where != Space::Shared ||
          !Mem[Id].IsAdjoint || All.size() > MostUpdates ||
          llvm::none_of(All, [](Op *O) {
            return O->is(Opcode::Accumulate) || O->is(Opcode::Exchange);
          }))
        continue;
      std::vector<std::vector<Op *>> Sets = roundsOf(All);
      if (Sets.empty() || Sets.size() > MostRounds ||
          (Sets.size() > 1 && !llvm::all_of(All, [&](Op *O) {
             return isAtomicSum(*O) &&
                    hoistBefore(O->operand(0), *O->ancestorIn(End.Parent));
           })))
        continue;
      Changed = true;
      for (Op *O : All)
        if (O->is(Opcode::Accumulate) || O->is(Opcode::Exchange))
          O->setKind(Sharing::Owned);
      Later.resize(std::max(Later.size(), Sets.size() - 1));
      for (auto [Round, Set] : llvm::enumerate(llvm::drop_begin(Sets)))
        llvm::append_range(Later[Round], Set);
    }
    Builder B(&End);
    for (const std::vector<Op *> &Round : Later) {
      B.create(Opcode::Barrier);
      for (Op *O : Round)
        replaceByOne(O, B);
    }
  }

  PointsTo Mem;
  Uniformity Uniform;
  std::vector<OneThread> Threads;
};

} // namespace

void mergeUpdates(Function &Kernel) {
  PointsTo Mem(Kernel);
  Overlap Elements(Mem);
  mergeIn(*Kernel.Body, Mem, Elements);
}

bool colourConflicts(Function &Kernel, const BlockShape &Shape) {
  Rounds Pass(Kernel, Shape);
  Pass.visit(*Kernel.Body);
  return Pass.Changed;
}

} // namespace clad
