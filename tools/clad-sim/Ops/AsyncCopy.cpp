//===- AsyncCopy.cpp - Asynchronous copies and mbarriers ------------------===//

// Thrust's transform uses these on sm_80 and later. A copy happens at once, as
// an access of the thread that starts it, so waiting for a group is free.

#include "Exec/MemoryPort.h"
#include "Ops/Lanewise.h"

#include <algorithm>

namespace clad::sim {
namespace {

uint64_t makeGeneric(uint64_t Base, uint64_t Offset, uint64_t Window) {
  return Window ? Window + uint32_t(Base + Offset) : Base + Offset;
}

Operand emitAddress(Decoder &D, size_t N, Space Home) {
  D.Mods.Home = Home;
  Decoder::Address At = D.address(N);
  Operand Generic = D.temporary();
  D.emit(lanewise<makeGeneric>, {Generic},
         {At.Base, D.constant(At.Offset), D.constant(windowOf(D.Mods.Home))});
  D.Mods.Home = Space::Generic;
  return Generic;
}

template <AccessKind Kind>
uint8_t *touch(Warp &W, const Instruction &I, unsigned Lane, uint64_t Address,
               unsigned Size, unsigned Align) {
  Request R{Lane, Address, Size, Kind};
  Window In = findWindow(W, I, R);
  if (Address % Align)
    reportMisaligned(W, I, R);
  Stats &Counts = W.launch().stats();
  (isWrite(Kind) ? Counts.BytesStored
                 : Counts.BytesLoaded)[unsigned(In.Home)] += Size;
  unsigned Step = Size % Align ? 1 : Align;
  for (unsigned Done = 0; In.History && Done < Size; Done += Step)
    checkForRace<Kind>(W, I, In, {Lane, Address + Done, Step, Kind}, false);
  return In.Data + (Address - In.Base);
}

/// The 64 bits of an mbarrier, whose layout PTX leaves open.
struct Mbarrier {
  uint64_t Phase : 1, Expected : 20, Pending : 20;
  int64_t Bytes : 23;
};

Mbarrier &mbarrierAt(Warp &W, const Instruction &I, unsigned Lane,
                     uint64_t Address) {
  Request R{Lane, Address, sizeof(Mbarrier), AccessKind::AtomicWrite};
  Window In = findWindow(W, I, R);
  if (In.Home != Space::Shared || Address % sizeof(Mbarrier))
    W.fault("an mbarrier that is not 8-byte aligned shared memory", Lane, I);
  return *reinterpret_cast<Mbarrier *>(In.Data + (Address - In.Base));
}

/// Returns the phase in which the update happened.
uint64_t update(Warp &W, const Instruction &I, unsigned Lane, uint64_t Address,
                uint32_t Arrivals, int64_t Bytes) {
  Mbarrier &B = mbarrierAt(W, I, Lane, Address);
  uint64_t Phase = B.Phase;
  B.Pending -= Arrivals;
  B.Bytes += Bytes;
  if (!B.Pending && !B.Bytes) {
    B.Phase = !Phase;
    B.Pending = B.Expected;
  }
  fence(W, laneBit(Lane), FenceScope::Block);
  release(W, Lane, Address, /*KeepEarlier=*/true);
  W.noteProgress();
  return Phase;
}

/// Sources: target, source, size, bytes to read, and an mbarrier or zero.
void copyAsync(Warp &W, const Instruction &I, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes)) {
    auto Source = [&](unsigned N) { return W.read(I.source(N))[Lane]; };
    uint32_t Size = Source(2);
    uint32_t Present = std::min<uint32_t>(Source(3), Size);
    unsigned Align = std::clamp(Size, 4U, 16U);
    if (Size) {
      uint8_t *To =
          touch<AccessKind::Write>(W, I, Lane, Source(0), Size, Align);
      if (Present)
        std::memmove(
            To, touch<AccessKind::Read>(W, I, Lane, Source(1), Present, Align),
            Present);
      std::fill(To + Present, To + Size, 0);
    }
    if (Source(4))
      update(W, I, Lane, Source(4), 0, -int64_t(Size));
  }
}

void initialize(Warp &W, const Instruction &I, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes)) {
    uint64_t Count = W.read(I.source(1))[Lane] & lowBits(20);
    mbarrierAt(W, I, Lane, W.read(I.source(0))[Lane]) = {0, Count, Count, 0};
  }
}

/// Sources: the mbarrier, arrivals, and bytes to expect.
void arrive(Warp &W, const Instruction &I, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes))
    W.row(I.Operands[0])[Lane] =
        update(W, I, Lane, W.read(I.source(0))[Lane], W.read(I.source(1))[Lane],
               int32_t(W.read(I.source(2))[Lane]));
}

// The state that arrive returns is the parity, so one test serves for both.
void testPhase(Warp &W, const Instruction &I, LaneMask Lanes) {
  LaneMask Passed = 0;
  for (unsigned Lane : LanesOf(Lanes)) {
    uint64_t Address = W.read(I.source(0))[Lane];
    if (mbarrierAt(W, I, Lane, Address).Phase ==
        (W.read(I.source(1))[Lane] & 1))
      continue;
    Passed |= laneBit(Lane);
    acquire(W, Lane, Address);
  }
  W.notePoll();
  W.frame().setPredicate(I.Operands[0], Lanes, Passed);
}

void decodeMbarrier(Decoder &D) {
  Space Home = D.takeSpace();
  takeMemoryModifiers(D);
  D.takeType();
  if (D.take("init") || D.take("inval")) {
    Operand Count =
        D.numOperands() > 1 ? D.source(1, Type::U32) : Operand::zero();
    D.emit(initialize, {}, {emitAddress(D, 0, Home), Count});
  } else if (D.takeOneOf({"test_wait", "try_wait"})) {
    D.take("parity");
    D.emit(testPhase, {D.result(0, true)},
           {emitAddress(D, 1, Home), D.source(2, Type::B64)});
  } else if (D.take("arrive")) {
    D.take("noComplete");
    Operand One = D.constant(1);
    Operand Given = D.numOperands() > 2 ? D.source(2, Type::U32) : One;
    bool Expects = D.take("expect_tx");
    D.emit(arrive, {D.result(0)},
           {emitAddress(D, 1, Home), Expects ? One : Given,
            Expects ? Given : Operand::zero()});
  } else {
    D.requireOneOf({"expect_tx"});
    D.emit(arrive, {D.temporary()},
           {emitAddress(D, 0, Home), Operand::zero(), D.source(1, Type::U32)});
  }
}

void decodeCopy(Decoder &D) {
  bool Bulk = D.take("bulk");
  if (D.takeOneOf({"commit_group", "wait_group", "wait_all"})) {
    D.take("read");
    D.emit(doNothing, {}, {});
    return;
  }
  Space To = D.takeSpace();
  Space From = D.takeSpace();
  bool Signals = D.take("mbarrier::complete_tx::bytes");
  bool HasPolicy = D.take("L2::cache_hint");
  D.take("bulk_group");
  takeMemoryModifiers(D);
  bool IsPartial = !Bulk && D.numOperands() > 3U + HasPolicy;
  D.emit(copyAsync, {},
         {emitAddress(D, 0, To), emitAddress(D, 1, From),
          D.source(2, Type::U32), D.source(IsPartial ? 3 : 2, Type::U32),
          Signals ? emitAddress(D, 3, To) : Operand::zero()});
}

} // namespace

bool decodeAsyncCopy(Decoder &D) {
  if (D.is("mbarrier"))
    decodeMbarrier(D);
  else if (D.is("cp") && D.take("async"))
    decodeCopy(D);
  else
    return false;
  return true;
}

} // namespace clad::sim
