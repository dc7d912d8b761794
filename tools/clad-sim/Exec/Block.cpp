//===- Block.cpp - A thread block and its barriers ------------------------===//

#include "Exec/Block.h"

#include "Exec/Launch.h"
#include "Support/Report.h"

#include <algorithm>

namespace clad::sim {

constexpr unsigned NumBarriers = 16;
/// Instructions in a warp's turn. Long turns keep its registers in the cache.
constexpr uint64_t LongestTurn = 4096;

Block::Block(Launch &Grid, uint64_t Index, unsigned Seat)
    : Shared(Grid.sharedBytes()), SharedHistory(Shared.size()), Grid(Grid),
      Index(Index), Seat(Seat), LiveThreads(Grid.config().BlockShape.volume()) {
  fillWithPoison(Shared.data(), Shared.size());
  for (unsigned First = 0; First < LiveThreads; First += WarpSize) {
    Turns.push_back(Warps.size());
    Warps.emplace_back(*this, Warps.size(),
                       lowBits(std::min(LiveThreads - First, WarpSize)));
  }
}

void Block::step() {
  Chooser &Choices = Grid.choices();
  Choices.shuffle(Turns);
  bool Ran = false;
  for (unsigned Turn : Turns) {
    Warp &W = Warps[Turn];
    if (!W.canRun())
      continue;
    Ran = true;
    if (W.run(LongestTurn >> Choices.below(10)))
      Grid.Progressed = true;
  }
  if (!Ran && !Grid.hasFailed())
    reportDeadlock();
}

void Block::arrive(Warp &W, const Instruction &I, LaneMask Lanes) {
  unsigned Leader = firstLane(Lanes);
  uint32_t Number = W.read(I.source(0))[Leader];
  uint32_t Expected = W.read(I.source(1))[Leader];
  if (Number >= NumBarriers || Expected % WarpSize)
    W.fault(format("invalid barrier %u for %u threads", Number, Expected),
            Leader, I);
  Barrier &B = Barriers[Number];
  if (!B.FirstAt) {
    B.FirstAt = &I;
    B.FirstThread = W.thread(Leader);
    B.Expected = Expected;
  }
  bool MustAlign = !Expected && (I.Mods.Variant & B.FirstAt->Mods.Variant &
                                 BarrierVariant::Aligned);
  if (Expected != B.Expected || (MustAlign && B.FirstAt != &I))
    W.fault("barrier divergence: threads of a block meet at different barriers",
            Leader, I,
            "\n  and " + Grid.describe(B.FirstThread, B.FirstAt->Site));

  B.Arrived[W.index()] |= Lanes;
  B.Threads += countLanes(Lanes);
  B.Votes += countLanes(Lanes & W.predicate(I.source(2)));
  if (Expected) {
    HappensBefore &Order = Grid.order();
    Order.gather(W.Clocks, Lanes, B.Gathered);
    B.Gathered.Seen = Order.markLanes(W.thread(0), Lanes, B.Gathered.Seen);
  }
  if (BarrierVariant::of(I) == BarrierVariant::Arrive)
    W.resume(Lanes);
  else
    B.Waiting[W.index()] |= Lanes;
  if (isComplete(B))
    complete(B);
}

void Block::noteExit(LaneMask Lanes) {
  LiveThreads -= countLanes(Lanes);
  for (auto &[Number, B] : Barriers)
    if (B.FirstAt && isComplete(B))
      complete(B);
}

bool Block::isComplete(const Barrier &B) const {
  if (!B.Expected)
    return B.Threads >= LiveThreads;
  // The hardware counts whole warps, however few of their lanes are alive.
  unsigned Whole = 0;
  for (const Warp &W : Warps)
    Whole += B.Arrived[W.index()] && !(W.live() & ~B.Arrived[W.index()]);
  return Whole * WarpSize >= B.Expected;
}

void Block::deliverVotes(const Barrier &B, Warp &W) {
  for (unsigned Lane : LanesOf(B.Waiting[W.index()])) {
    const Parked &P = W.parked(Lane);
    BarrierVariant::Operation Op = BarrierVariant::of(*P.At);
    bool Holds = Op == BarrierVariant::And ? B.Votes == B.Threads : B.Votes > 0;
    if (Op == BarrierVariant::Count)
      P.In->row(P.At->Operands[0])[Lane] = B.Votes;
    else if (P.At->NumResults)
      P.In->setPredicate(P.At->Operands[0], laneBit(Lane),
                         Holds ? AllLanes : 0);
  }
}

void Block::complete(Barrier &B) {
  if (!B.Expected) {
    // Threads that have exited count as arrived, and so are ordered too.
    HappensBefore &Order = Grid.order();
    for (const Warp &W : Warps)
      Order.gather(W.Clocks, AllLanes, B.Gathered);
    LastBarrier = B.Gathered.Seen =
        Order.markBlock(firstThread(), B.Gathered.Seen);
  }
  for (Warp &W : Warps) {
    LaneMask Lanes = B.Waiting[W.index()];
    if (B.FirstAt->NumResults)
      deliverVotes(B, W);
    for (unsigned Lane : LanesOf(B.Expected ? Lanes : AllLanes))
      W.Clocks[Lane] = B.Gathered;
    W.resume(Lanes);
  }
  ++Grid.stats().Barriers;
  B = {};
}

std::string Block::describeSpin() const {
  auto Spinner = std::find_if(Warps.begin(), Warps.end(),
                              [](const Warp &W) { return W.canRun(); });
  return "\n  " + Spinner->describeSpin();
}

void Block::reportDeadlock() const {
  std::string Detail;
  std::set<const Instruction *> Listed;
  bool InWarpOperation = false;
  for (const Warp &W : Warps) {
    for (unsigned Lane : LanesOf(W.live())) {
      const Parked &P = W.parked(Lane);
      if (!Listed.insert(P.At).second)
        continue;
      bool Gathers = hasLane(W.gathering(), Lane);
      InWarpOperation |= Gathers;
      Detail +=
          "\n  " + W.describe(Lane, *P.At) +
          (Gathers ? format(" waits for the lanes in mask 0x%08x", P.Members)
                   : " waits at a block barrier");
    }
  }
  Grid.fault(InWarpOperation
                 ? "deadlock: a warp operation names a lane that never arrives"
                 : "deadlock: a barrier waits for threads that never arrive",
             Detail);
}

} // namespace clad::sim
