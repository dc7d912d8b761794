//===- Neighbours.cpp - Hands updates to the threads next door ------------===//
//
//   d_u[i - 1] += a                   d_u[i] += b + the a of the next thread
//   d_u[i]     += b         becomes               + the c of the previous one
//   d_u[i + 1] += c
//
// This is done along x by shuffles, and then between the rows of a block in
// shared memory. Note [Handing over] in clad/Runtime/Device/Neighbours.cuh says
// why no proof about the addresses is needed. The updates wait for the end of
// the kernel, or of their iteration, and other threads make them. That is sound
// because the kernel does nothing to that memory but add to it atomically.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Analysis/Probe.h"
#include "Canonicalize/Passes.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
namespace {

/// The most updates of one array that are compared with each other.
constexpr unsigned MostHandedOver = 64;
/// With more shared memory for a thread, fewer threads would be resident.
constexpr unsigned MostRows = 8;
constexpr uint64_t PointerBytes = 8;

/// An Accumulate, and those that are to be handed to it from other threads.
struct Update {
  Op *Add;
  /// Where the thread is whose own element this one probably is.
  Probe::Offset Owner = {};
  std::vector<Update> FromLanes = {}, FromRows = {};
};

/// Along x, or else along y and z. The nearest come first.
std::vector<Probe::Offset> offsets(bool AreLanes) {
  std::vector<Probe::Offset> All;
  int Depth = AreLanes ? 0 : Probe::Radius;
  for (int Z = -Depth; Z <= Depth; ++Z)
    for (int I = -Probe::Radius; I <= Probe::Radius; ++I)
      if (I || Z)
        All.push_back(AreLanes ? Probe::Offset{I, 0, 0}
                               : Probe::Offset{0, I, Z});
  llvm::sort(All, [](const Probe::Offset &A, const Probe::Offset &B) {
    return std::pair(std::abs(A[0]) + std::abs(A[1]) + std::abs(A[2]), A) <
           std::pair(std::abs(B[0]) + std::abs(B[1]) + std::abs(B[2]), B);
  });
  return All;
}

bool isCoordinate(Value *V) {
  Op *Register = stripConversions(V)->definedBy(Opcode::Geometry);
  return Register && Register->kind<Geometry>() <= Geometry::ThreadZ;
}

ObjectSet examinedIn(Function &Kernel, const PointsTo &Mem) {
  ObjectSet Examined;
  for (Op &O : Kernel.Body->Ops)
    Examined |= examinedBy(O, Mem);
  return Examined;
}

/// Whether \p O is an update that another thread may make, and later.
bool canBeHanded(Op &O, const PointsTo &Mem, const Uniformity &Uniform,
                 const ObjectSet &Examined) {
  if (!O.is(Opcode::Accumulate) || O.kind<Sharing>() != Sharing::Scattered)
    return false;
  Value *Element = O.operand(0);
  // Elements that all blocks update are better served by copies.
  return accessedType(O)->isReal() && !Mem.targets(Element).empty() &&
         Mem.isIn(Element, Space::Global) &&
         !Mem.targets(Element).intersects(Examined) &&
         (Uniform.of(Element) & Uniformity::Blocks);
}

class NeighbourGatherer {
public:
  explicit NeighbourGatherer(Function &Kernel)
      : Kernel(Kernel), Mem(Kernel), Uniform(Kernel, Mem), Sample(Uniform) {}

  void run() {
    std::vector<std::pair<Block *, Update>> Chosen;
    for (auto &[Key, Updates] : findUpdates()) {
      Block *Scope = std::get<0>(Key);
      while (gather(Updates, /*AreLanes=*/true)) {
      }
      while (Scope == Kernel.Body && gather(Updates, /*AreLanes=*/false)) {
      }
      for (Update &U : Updates)
        if (!U.FromLanes.empty() || !U.FromRows.empty())
          Chosen.emplace_back(Scope, std::move(U));
    }
    for (auto &[Scope, U] : Chosen) {
      Builder B(Scope, U.Add->Loc);
      auto [Element, Sum] = collect(U, B);
      addUnlessZero(B, Element, Sum);
    }
  }

private:
  /// The body of a loop or of the kernel, an object, and the type of its
  /// elements.
  using Family = std::tuple<Block *, unsigned, const Type *>;

  /// Whether a typical thread skips \p O, as it does those for a tile's halo.
  bool isRare(Op &O) {
    return llvm::any_of(factsAt(O), [&](const auto &Fact) {
      Op *Test = Fact.first->Def;
      return Test && Test->isComparison() &&
             llvm::any_of(Test->operands(), isCoordinate) &&
             Sample.valueOf(Fact.first) == int64_t{!Fact.second};
    });
  }

  llvm::MapVector<Family, std::vector<Update>> findUpdates() {
    ObjectSet Examined = examinedIn(Kernel, Mem);
    llvm::MapVector<Family, std::vector<Update>> Found;
    Kernel.Body->walk([&](Op &O) {
      if (!canBeHanded(O, Mem, Uniform, Examined) ||
          !Sample.valueOf(O.operand(0)) || isRare(O))
        return;
      const ObjectSet &Objects = Mem.targets(O.operand(0));
      Block *Scope = O.Parent;
      while (Scope->Parent && !Scope->Parent->isLoop())
        Scope = Scope->Parent->Parent;
      auto &Updates =
          Found[{Scope, Objects.find_first(), accessedType(O)->Canonical}];
      if (Updates.size() < MostHandedOver)
        Updates.push_back({&O});
    });
    return Found;
  }

  /// Finds the update that can take the most others from nearest by, and moves
  /// those into it. Returns whether there were any.
  bool gather(std::vector<Update> &Updates, bool AreLanes) {
    auto Parts = AreLanes ? &Update::FromLanes : &Update::FromRows;
    using Taken = std::map<unsigned, Probe::Offset>;
    Taken Best;
    unsigned Centre = 0;
    size_t BestScore = 0;
    std::vector<Probe::Offset> Offsets = offsets(AreLanes);
    for (auto [I, Own] : llvm::enumerate(Updates)) {
      if (!(Own.*Parts).empty())
        continue;
      Taken Others;
      size_t Score = 0;
      Value *Element = Own.Add->operand(0);
      for (auto [Rank, At] : llvm::enumerate(Offsets)) {
        std::optional<int64_t> There = Sample.valueOf(Element, At);
        if (There == Sample.valueOf(Element))
          continue;
        for (auto [J, Other] : llvm::enumerate(Updates))
          if ((Other.*Parts).empty() && Others.size() < MostRows &&
              There == Sample.valueOf(Other.Add->operand(0)) &&
              Others.try_emplace(J, At).second)
            Score += 2 * Offsets.size() - Rank;
      }
      if (Score > BestScore)
        std::tie(Best, Centre, BestScore) = std::tuple(Others, I, Score);
    }
    for (auto [J, At] : Best) {
      Updates[J].Owner = At;
      (Updates[Centre].*Parts).push_back(Updates[J]);
    }
    for (const auto &Entry : llvm::reverse(Best))
      Updates.erase(Updates.begin() + Entry.first);
    return !Best.empty();
  }

  static Value *handOver(Builder &B, const std::string &Text,
                         llvm::ArrayRef<Value *> Operands, const Type *Ty) {

    Op *Call = B.inert("clad::detail::" + Text, Operands, Ty);
    Call->Role = Role::HandOver;
    Call->result()->Name = "received";
    return Call->result();
  }

  /// Replaces the Accumulates of \p U by an element and all that is due to it.
  std::pair<Value *, Value *> collect(const Update &U, Builder &B) {
    const Type *Ty = accessedType(*U.Add);
    Value *Typed =
        Builder(U.Add).convert(U.Add->operand(0), B.module().pointerTo(Ty));
    Value *Element = liftOut(Typed, U.Add->Parent, B.block());
    Value *Sum = liftOut(U.Add->operand(1), U.Add->Parent, B.block());
    if (Element != Typed) {
      Element->Name = "cell";
      Sum->Name = "part";
    }
    U.Add->erase();
    for (const Update &Part : U.FromLanes) {
      auto [To, V] = collect(Part, B);
      std::string Text =
          llvm::formatv("hand_to_lane<{0}, {1}>(({1} *)$0, ({1} *)$1, $2)",
                        Part.Owner[0], spell(Ty->Canonical));
      Sum = B.add(Sum, handOver(B, Text, {Element, To, V}, Ty));
    }
    if (U.FromRows.empty())
      return {Element, Sum};

    Values Operands = {
        reserveRoom(Kernel, PointerBytes + U.FromRows.size() * Ty->Size),
        Element};
    std::string List;
    for (const Update &Part : U.FromRows) {
      List += List.empty() ? "{" : ", {";
      List += llvm::formatv("{0}, {1}, ({4} *)${2}, ${3}", Part.Owner[1],
                            Part.Owner[2], Operands.size(), Operands.size() + 1,
                            spell(Ty->Canonical))
                  .str() +
              "}";
      auto [To, V] = collect(Part, B);
      Operands.append({To, V});
    }
    std::string Text = "hand_to_rows<" + spell(Ty->Canonical) + ">($0, (" +
                       spell(Ty->Canonical) + " *)$1, {" + List + "})";
    return {Element, B.add(Sum, handOver(B, Text, Operands, Ty))};
  }

  Function &Kernel;
  PointsTo Mem;
  Uniformity Uniform;
  Probe Sample;
};

/// A short innermost loop whose second iteration updates an element that a
/// neighbour updates in its first.
Op *findNeighbourhoodLoop(Function &Kernel) {
  constexpr uint64_t MostIterations = 27, MostOps = 1500, TinyIteration = 8;
  std::vector<Op *> Loops;
  Kernel.Body->walk([&](Op &O) {
    uint64_t Iterations = constantIterations(O).value_or(0);
    if (Iterations > 1 && Iterations <= MostIterations && O.Unroll != 1 &&
        Iterations * sizeOf(*O.Regions[0]) <= MostOps && !O.any([&](Op &Inner) {
          return &Inner != &O && !Inner.isPure() && !isAccess(Inner) &&
                 !Inner.is(Opcode::If) && !Inner.is(Opcode::Yield);
        }))
      Loops.push_back(&O);
  });
  if (Loops.empty())
    return nullptr;
  // The warp sums of a few tiny iterations can share their shuffles.
  for (Op *For : Loops)
    if (sizeOf(*For->Regions[0]) <= TinyIteration && For->any([&](Op &O) {
          return O.is(Opcode::Accumulate) &&
                 O.kind<Sharing>() == Sharing::Neighbouring &&
                 !isInvariant(O.operand(0), *For);
        }) &&
        !isInLoop(*For))
      return For;
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  ObjectSet Examined = examinedIn(Kernel, Mem);
  std::vector<Probe::Offset> Offsets = offsets(/*AreLanes=*/true);
  llvm::append_range(Offsets, offsets(/*AreLanes=*/false));
  Probe First(Uniform);
  for (Op *For : Loops) {
    Probe Second(Uniform, For);
    if (For->any([&](Op &O) {
          if (!canBeHanded(O, Mem, Uniform, Examined))
            return false;
          Value *Element = O.operand(0);
          std::optional<int64_t> Next = Second.valueOf(Element);
          return Next && Next != First.valueOf(Element) &&
                 llvm::any_of(Offsets, [&](const Probe::Offset &At) {
                   return Next == First.valueOf(Element, At);
                 });
        }))
      return For;
  }
  return nullptr;
}

} // namespace

void unrollNeighbourhoods(Function &Kernel) {
  if (!Kernel.IsKernel || !Kernel.HasDistinctArguments)
    return;
  while (Op *For = findNeighbourhoodLoop(Kernel)) {
    unrollLoop(*For);
    cleanUp(Kernel);
  }
}

void gatherNeighbours(Function &Kernel) {
  if (Kernel.HasDistinctArguments)
    NeighbourGatherer(Kernel).run();
}

} // namespace clad
