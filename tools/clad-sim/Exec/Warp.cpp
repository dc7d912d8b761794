//===- Warp.cpp - Thirty-two threads and their scheduling -----------------===//

#include "Exec/Warp.h"

#include "Decode/Passes.h"
#include "Exec/Builtins.h"
#include "Exec/Launch.h"
#include "Support/Report.h"

#include <algorithm>

namespace clad::sim {

/// Iterations of a loop that polls memory and changes none, after which its
/// lanes step aside: the lanes that they wait for may be in the same warp.
constexpr unsigned SpinLimit = 8;
/// The same guarantee of progress, in instructions, for any other loop.
constexpr uint64_t StarvationLimit = 1 << 20;

constexpr uint32_t MaxLocalBytes = 512 << 10;
constexpr uint32_t MaxCallDepth = 4096;

Warp::Warp(Block &Owner, unsigned Index, LaneMask Lanes)
    : Owner(Owner), Grid(Owner.launch()), Index(Index),
      First(Owner.firstThread() + Index * WarpSize), Live(Lanes) {}

std::string Warp::describe(unsigned Lane, const Instruction &I) const {
  return Grid.describe(thread(Lane), I.Site);
}

std::string Warp::describeSpin() const {
  const Path &P = *std::min_element(
      Paths.begin(), Paths.end(),
      [](const Path &A, const Path &B) { return A.Rank < B.Rank; });
  return describe(firstLane(P.Lanes), *P.Next);
}

void Warp::fault(const std::string &What, unsigned Lane, const Instruction &I,
                 const std::string &Detail) const {
  Grid.fault(What, "\n  by " + describe(Lane, I) + Detail);
}

void Warp::noteProgress() {
  Spins = 0;
  Grid.Progressed = true;
}

//===----------------------------------------------------------------------===//
// Divergence
//===----------------------------------------------------------------------===//

void Warp::addPath(Path P) {
  if (!P.Lanes)
    return;
  for (Path &Other : Paths) {
    if (Other.Next == P.Next && Other.In == P.In && Other.Rank == P.Rank) {
      Other.Lanes |= P.Lanes;
      return;
    }
  }
  Paths.push_back(P);
}

void Warp::noteEdge(const Edge &E) {
  if (E.IsBackEdge)
    Spins = std::exchange(Polled, false) ? Spins + 1 : Spins;
}

void Warp::follow(const Edge &E, LaneMask Lanes) {
  if (!Lanes)
    return;
  noteEdge(E);
  addPath({Running, &Running->Callee->Code[E.Target], E.Rank, Lanes});
}

// Callees go first, so that their lanes catch up with those that wait after
// the call. Within a frame the lowest rank goes first; see rankBlocks().
Warp::Path Warp::takePath() {
  auto HasYielded = [&](const Path &P) { return !(P.Lanes & ~Yielded); };
  if (Yielded && std::all_of(Paths.begin(), Paths.end(), HasYielded))
    Yielded = 0;
  auto Best = std::min_element(
      Paths.begin(), Paths.end(), [&](const Path &A, const Path &B) {
        return std::make_tuple(HasYielded(A), B.In->Depth, A.Rank,
                               A.Next - A.In->Callee->Code.data()) <
               std::make_tuple(HasYielded(B), A.In->Depth, B.Rank,
                               B.Next - B.In->Callee->Code.data());
      });
  Path P = *Best;
  Paths.erase(Best);
  Yielded &= ~P.Lanes;
  Running = P.In;
  Banks = {Running->Callee->Constants.data(), Running->Rows.data()};
  return P;
}

// Returns the first instruction that needs the scheduler, without executing it.
const Instruction &Warp::runStraight(const Path &P, uint64_t &Count,
                                     uint64_t Budget) {
  const Instruction *Code = Running->Callee->Code.data();
  const LaneMask Active = P.Lanes;
  uint32_t WaitingRank = UINT32_MAX;
  for (const Path &Other : Paths)
    WaitingRank =
        std::min(WaitingRank, Other.In == P.In ? Other.Rank : UINT32_MAX);
  uint64_t Done = Count;
  for (const Instruction *I = P.Next;;) {
    LaneMask Lanes = Active;
    if (I->isGuarded())
      Lanes &= predicate(I->Guard) ^ I->GuardFlip;
    Done += I->Weight;
    if (I->Kind == Flow::Next) {
      if (Lanes)
        I->Execute(*this, *I, Lanes);
      ++I;
      continue;
    }
    const Edge &E = Lanes ? I->Taken : I->NotTaken;
    if (I->Kind != Flow::Branch || (Lanes && Lanes != Active) ||
        E.Rank >= WaitingRank || Done >= Budget || Spins >= SpinLimit) {
      Count = Done;
      return *I;
    }
    noteEdge(E);
    I = Code + E.Target;
  }
}

bool Warp::run(uint64_t Budget) {
  if (!std::exchange(Started, true)) {
    const Function &Entry = *Grid.kernel().Entry;
    addPath({enter(Entry, nullptr, Live), Entry.Code.data(), 0, Live});
  }
  uint64_t Count = 0;
  bool Spinning = false;
  while (!Paths.empty() && Count < Budget && !Spinning && !Grid.hasFailed()) {
    Path P = takePath();
    uint64_t Before = Count;
    const Instruction &I = runStraight(P, Count, Budget);
    DivergentFor = Paths.empty() ? 0 : DivergentFor + (Count - Before);
    transfer(I, P.Lanes);
    Spinning = Spins >= SpinLimit;
    if (Spinning || DivergentFor >= StarvationLimit) {
      Yielded |= P.Lanes;
      DivergentFor = 0;
      Spins = 0;
    }
  }
  Grid.stats().Instructions += Count;
  return !Spinning;
}

void Warp::transfer(const Instruction &I, LaneMask Active) {
  LaneMask Lanes = Active & (predicate(I.Guard) ^ I.GuardFlip);
  if (endsBlock(I))
    follow(I.NotTaken, Active & ~Lanes);
  else
    addPath({Running, &I + 1, I.Rank, Active & ~Lanes});
  if (!Lanes)
    return;
  switch (I.Kind) {
  case Flow::Branch:
    return follow(I.Taken, Lanes);
  case Flow::Switch:
    return jumpByTable(I, Lanes);
  case Flow::Call:
    return call(I, Lanes);
  case Flow::Return:
    return returnFrom(Lanes);
  case Flow::Exit:
    return exit(Lanes);
  case Flow::Trap:
    warn("trap in kernel " + quote(Grid.kernel().Name) + "\n  by " +
         describe(firstLane(Lanes), I));
    return Grid.fail(Outcome::Trapped);
  case Flow::Collective:
    return joinCollective(I, Lanes);
  case Flow::Barrier:
    park(I, Lanes);
    return Owner.arrive(*this, I, Lanes);
  case Flow::Next:
    break; // runStraight() does not stop at these.
  }
}

void Warp::jumpByTable(const Instruction &I, LaneMask Lanes) {
  const std::vector<Edge> &Table = Running->Callee->SwitchTables[I.Immediate];
  for (unsigned Lane : LanesOf(Lanes)) {
    uint32_t Choice = read(I.source(0))[Lane];
    if (Choice >= Table.size())
      fault("jump past the end of a branch table", Lane, I);
    follow(Table[Choice], laneBit(Lane));
  }
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

void Warp::reserveLocal(uint32_t Bytes) {
  size_t Stride = localStride();
  if (Bytes <= Stride)
    return;
  // An odd number of cache lines keeps the lanes' stacks in different sets.
  size_t Wider = alignTo(std::max<size_t>(Bytes, 2 * Stride), 128) + 64;
  std::vector<uint8_t> Grown(Wider * WarpSize);
  for (unsigned Lane = 0; Lane < WarpSize; ++Lane)
    std::copy_n(local(Lane), Stride, &Grown[Lane * Wider]);
  Local = std::move(Grown);
}

Frame *Warp::enter(const Function &Callee, const Instruction *Call,
                   LaneMask Lanes) {
  Frame *F = Grid.takeFrame();
  F->Callee = &Callee;
  F->Rows.resize(std::max<size_t>(F->Rows.size(), Callee.NumRows));
  F->Caller = Call ? Running : nullptr;
  F->Call = Call;
  F->Lanes = Lanes;
  F->LocalBase = Call ? alignTo(Running->localEnd(), Callee.FrameAlign) : 0;
  F->Depth = Call ? Running->Depth + 1 : 0;
  if (F->localEnd() > MaxLocalBytes || F->Depth > MaxCallDepth)
    fault("stack overflow", firstLane(Lanes),
          Call ? *Call : Callee.Code.front());
  reserveLocal(F->localEnd());
  for (unsigned Lane : LanesOf(Callee.FrameBytes ? Lanes : 0))
    fillWithPoison(local(Lane) + F->LocalBase, Callee.FrameBytes);
  return F;
}

void Warp::copySlots(const std::vector<Slot> &From, const Frame &Source,
                     const std::vector<Slot> &To, const Frame &Target,
                     LaneMask Lanes) {
  for (size_t N = 0; N < std::min(From.size(), To.size()); ++N)
    for (unsigned Lane : LanesOf(Lanes))
      std::memcpy(local(Lane) + Target.LocalBase + To[N].Offset,
                  local(Lane) + Source.LocalBase + From[N].Offset,
                  std::min(From[N].Size, To[N].Size));
}

void Warp::callFunction(const Function &Callee, const Instruction &I,
                        LaneMask Lanes) {
  const CallSite &Site = Running->Callee->Calls[I.Immediate];
  if (Callee.Code.empty()) {
    callBuiltin(*this, Callee, I, Lanes);
    return addPath({Running, &I + 1, I.Rank, Lanes});
  }
  Frame *F = enter(Callee, &I, Lanes);
  copySlots(Site.Arguments, *Running, Callee.Parameters, *F, Lanes);
  addPath({F, Callee.Code.data(), 0, Lanes});
}

void Warp::call(const Instruction &I, LaneMask Lanes) {
  if (const Function *Callee = Running->Callee->Calls[I.Immediate].Callee)
    return callFunction(*Callee, I, Lanes);
  const Row &Targets = read(I.source(0));
  while (Lanes) {
    unsigned Leader = firstLane(Lanes);
    LaneMask Group = 0;
    for (unsigned Lane : LanesOf(Lanes))
      Group |= Targets[Lane] == Targets[Leader] ? laneBit(Lane) : 0;
    const Function *Callee = Grid.module().functionAt(Targets[Leader]);
    if (!Callee || Callee->Syntax->IsKernel)
      fault(format("call to %#lx, which is not a device function,",
                   Targets[Leader]),
            Leader, I);
    callFunction(*Callee, I, Group);
    Lanes &= ~Group;
  }
}

void Warp::leave(Frame *F, LaneMask Lanes) {
  F->Lanes &= ~Lanes;
  if (!F->Lanes)
    Grid.returnFrame(F);
}

void Warp::returnFrom(LaneMask Lanes) {
  Frame *Caller = Running->Caller;
  const Instruction *Call = Running->Call;
  copySlots(Running->Callee->Results, *Running,
            Caller->Callee->Calls[Call->Immediate].Results, *Caller, Lanes);
  leave(Running, Lanes);
  addPath({Caller, Call + 1, Call->Rank, Lanes});
}

void Warp::exit(LaneMask Lanes) {
  for (Frame *F = Running; F; F = F->Caller)
    leave(F, Lanes);
  Live &= ~Lanes;
  noteProgress();
  // Nobody waits for a thread that has exited.
  completeCollectives();
  Owner.noteExit(Lanes);
}

//===----------------------------------------------------------------------===//
// Waiting for other lanes
//===----------------------------------------------------------------------===//

void Warp::park(const Instruction &I, LaneMask Lanes) {
  const Row &Members = read(I.Operands[I.NumOperands - 1]);
  for (unsigned Lane : LanesOf(Lanes))
    Waiting[Lane] = {Running, &I, LaneMask(Members[Lane])};
}

void Warp::resume(LaneMask Lanes) {
  while (Lanes) {
    const Parked &Leader = Waiting[firstLane(Lanes)];
    LaneMask Group = 0;
    for (unsigned Lane : LanesOf(Lanes))
      if (Waiting[Lane].At == Leader.At && Waiting[Lane].In == Leader.In)
        Group |= laneBit(Lane);
    addPath({Leader.In, Leader.At + 1, Leader.At->Rank, Group});
    Lanes &= ~Group;
  }
}

void Warp::joinCollective(const Instruction &I, LaneMask Lanes) {
  park(I, Lanes);
  for (unsigned Lane : LanesOf(Lanes))
    if (!hasLane(Waiting[Lane].Members, Lane))
      fault(
          format("warp operation whose mask 0x%08x leaves out the calling lane",
                 Waiting[Lane].Members),
          Lane, I);
  Gathering |= Lanes;
  completeCollectives();
}

void Warp::completeCollectives() {
  for (LaneMask Rest = Gathering; Rest;) {
    const Parked &Leader = Waiting[firstLane(Rest)];
    LaneMask Members = Leader.Members & Live;
    LaneMask Agreeing = 0;
    for (unsigned Lane : LanesOf(Members & Gathering)) {
      const Parked &P = Waiting[Lane];
      if ((P.Members & Live) == Members &&
          P.At->Execute == Leader.At->Execute &&
          P.At->Mods.Variant == Leader.At->Mods.Variant)
        Agreeing |= laneBit(Lane);
    }
    Rest &= ~Agreeing;
    if (Agreeing != Members)
      continue;
    Leader.At->Execute(*this, *Leader.At, Members);
    Gathering &= ~Members;
    resume(Members);
  }
}

} // namespace clad::sim
