//===- Checkpoints.cpp - Which loops are to take less of the tape ---------===//

#include "Differentiator/Storage/Checkpoints.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Differentiator/Storage/LoopState.h"
#include "Differentiator/Storage/Segments.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

constexpr unsigned TapedIterations = 128;
/// What an iteration on the tape costs besides its bytes, in the units of
/// Cost.h.
constexpr double SlackOfReplay = 64;

std::vector<Op *> loopsOf(Function &F) {
  std::vector<Op *> Loops;
  F.Body->walk([&](Op &O) {
    if (O.isLoop())
      Loops.push_back(&O);
  });
  return Loops;
}

/// The records of a segment must fit in registers.
constexpr uint64_t SegmentBytes = 256, ShortestSegment = 4;

CheckpointChooser::LoopFacts CheckpointChooser::factsOf(Op &L,
                                                        const PointsTo &Mem) {
  constexpr unsigned MostOps = 400, Longest = 16;
  std::optional<LoopState> State = stateOf(L, Mem, [&](Op &Load) {
    return !Load.IsVolatile && !Mem.aliasesOf(Mem.targets(Load.operand(0)))
                                    .intersects(Mem.total().Writes);
  });
  bool HasState = !Mem.effectsOf(L).isRepeatable();
  if (!State || (HasState && !evolves(L, *State, Mem)))
    return {};
  unsigned Size = sizeOf(*L.Regions[0]);
  bool IsInnermost = !L.any([&](Op &O) { return &O != &L && O.isLoop(); });
  return {IsInnermost ? std::min(MostOps / Size, Longest) : 0,
          costOf(*L.Regions[0]),
          Size <= MostOps &&
              maxIterations(L).value_or(UINT64_MAX) > 2 * TapedIterations,
          HasState, bytesPerThread(*State, Mem)};
}

/// A segment is unrolled twice, and many of them take ptxas minutes. So only
/// the most deeply nested loops keep theirs.
static void limitUnrolling(std::vector<Checkpoint> &Checkpoints,
                           llvm::ArrayRef<Op *> Loops) {
  constexpr unsigned MostUnrolled = 8;
  auto DepthOf = [&](const Checkpoint &C) {
    unsigned Depth = 0;
    for (Op *O = Loops[C.Position]; O; O = O->parentOp())
      Depth += O->isLoop();
    return Depth;
  };
  llvm::sort(Checkpoints, [&](auto &A, auto &B) {
    return std::pair(DepthOf(A), A.Position) >
           std::pair(DepthOf(B), B.Position);
  });
  unsigned Unrolled = 0;
  for (Checkpoint &C : Checkpoints)
    if (C.Length && ++Unrolled > MostUnrolled)
      C.Length = 0;
}

CheckpointChooser::CheckpointChooser(std::vector<Op *> OfPrimal,
                                     const PointsTo &Mem)
    : Loops(std::move(OfPrimal)) {
  for (Op *L : Loops)
    Facts.push_back(factsOf(*L, Mem));
}

std::vector<Checkpoint>
CheckpointChooser::choose(Function &F, llvm::ArrayRef<TapedLoop> Taped) const {
  std::vector<Checkpoint> Checkpoints;
  std::map<unsigned, Checkpoint> Chosen;
  auto PositionOf = [&](Op *L) -> unsigned {
    return llvm::find(Loops, L) - Loops.begin();
  };
  F.Body->walk([&](Op &O) {
    auto Record =
        llvm::find_if(Taped, [&](auto &T) { return T.Record == O.Imm; });
    if (!O.is(Opcode::Push) || Record == Taped.end())
      return;
    // A time loop may leave all its taping to the loops inside it.
    for (Op *L = loopAround(*Record->Forward); L; L = loopAround(*L))
      if (unsigned Outer = PositionOf(L); Outer < Loops.size() &&
                                          Facts[Outer].HasState &&
                                          Facts[Outer].MayBeLong)
        Chosen.insert({Outer, {Outer, 0, true, true}});
    unsigned Position = PositionOf(Record->Forward);
    if (Position == Loops.size())
      return;
    const LoopFacts &Own = Facts[Position];
    uint64_t Bytes = 0;
    for (Value *Saved : O.operands())
      Bytes += Saved->Ty->Size;
    uint64_t Length = llvm::bit_floor(
        std::min<uint64_t>(Own.LongestSegment, SegmentBytes / Bytes));
    if (Length < ShortestSegment || 2 * Own.StateBytes > Length * Bytes ||
        Own.CostOfIteration >
            static_cast<double>(Bytes * TapeCostPerByte) + SlackOfReplay)
      Length = 0;
    if (Length || Own.MayBeLong)
      Chosen[Position] = {Position, static_cast<unsigned>(Length),
                          Own.MayBeLong, Own.HasState};
  });
  llvm::append_range(Checkpoints, llvm::make_second_range(Chosen));
  return Checkpoints;
}

void placeCheckpoints(Function &F, std::vector<Checkpoint> Checkpoints) {
  std::vector<Op *> Loops = loopsOf(F);
  limitUnrolling(Checkpoints, Loops);
  // Inner loops first, as a split copies what it holds.
  llvm::sort(Checkpoints,
             [](auto &A, auto &B) { return A.Position > B.Position; });
  for (const Checkpoint &C : Checkpoints) {
    Op *L = Loops[C.Position];
    if (C.Length)
      L = &stripMine(*L, C.Length, C.HasState);
    if (C.MayBeLong && (C.HasState || !L->any([&](Op &O) {
          return &O != L && O.isLoop() && !maxIterations(O);
        })))
      splitLongLoop(*L, TapedIterations, C.HasState);
  }
}

} // namespace clad
