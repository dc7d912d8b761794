//===- Collective.cpp - Barriers, shuffles, votes and matches -------------===//

#include "Exec/Launch.h"
#include "Ops/Lanewise.h"

#include "Support/Report.h"

#include <algorithm>
#include <cstring>

namespace clad::sim {
namespace {

// The lanes of a collective are parked, each perhaps at an instruction of its
// own. Every one has a value and a predicate as results.

uint64_t sourceOf(const Warp &W, unsigned Lane, unsigned N) {
  const Parked &P = W.parked(Lane);
  return P.In->read(P.At->source(N))[Lane];
}

/// The first source of all the lanes, taken before any result overwrites it.
Row gather(const Warp &W, LaneMask Lanes, Type T) {
  Row Values;
  Values.fill(Poison);
  for (unsigned Lane : LanesOf(Lanes))
    Values[Lane] = sourceOf(W, Lane, 0);
  if (sizeOf(T) == 4)
    for (uint64_t &Value : Values)
      Value = isSigned(T) ? int64_t(int32_t(Value)) : int64_t(uint32_t(Value));
  return Values;
}

void deliver(Warp &W, unsigned Lane, uint64_t Value, bool Predicate) {
  const Parked &P = W.parked(Lane);
  P.In->row(P.At->Operands[0])[Lane] = Value;
  P.In->setPredicate(P.At->Operands[1], laneBit(Lane),
                     Predicate ? AllLanes : 0);
}

LaneMask lanesWith(const Row &Values, LaneMask Lanes, uint64_t Value) {
  uint64_t Matches = 0;
  for (uint64_t Lane = 0; Lane < WarpSize; ++Lane)
    Matches |= uint64_t(Values[Lane] == Value) << Lane;
  return Matches & Lanes;
}

enum ShuffleMode : uint8_t { Up, Down, Butterfly, Indexed };

// Reading a lane that takes no part is undefined on a GPU, and poison here.
void shuffle(Warp &W, const Instruction &I, LaneMask Lanes) {
  ++W.launch().stats().Shuffles;
  const Row Values = gather(W, Lanes, Type::B32);
  for (unsigned Lane : LanesOf(Lanes)) {
    int Self = int(Lane);
    int Delta = int(sourceOf(W, Lane, 1) & 31);
    int Control = int(sourceOf(W, Lane, 2) & 0xffff);
    int Segment = (Control >> 8) & 31;
    int Bound = (Self & Segment) | (Control & 31 & ~Segment);
    const int Choices[] = {Self - Delta, Self + Delta, Self ^ Delta,
                           (Self & Segment) | (Delta & ~Segment)};
    int From = Choices[I.Mods.Variant];
    bool InRange = I.Mods.Variant == Up ? From >= Bound : From <= Bound;
    deliver(W, Lane, Values[InRange ? From : Self], InRange);
  }
}

void vote(Warp &W, const Instruction &I, LaneMask Lanes) {
  LaneMask Ayes = 0;
  for (unsigned Lane : LanesOf(Lanes)) {
    const Parked &P = W.parked(Lane);
    Ayes |= P.In->read(P.At->source(0))[0] & laneBit(Lane);
  }
  const bool Verdicts[] = {Ayes == Lanes, Ayes != 0, Ayes == Lanes || !Ayes,
                           false};
  for (unsigned Lane : LanesOf(Lanes))
    deliver(W, Lane, Ayes, Verdicts[I.Mods.Variant]);
}

void match(Warp &W, const Instruction &I, LaneMask Lanes) {
  const Row Values = gather(W, Lanes, I.Mods.To);
  bool NeedsAll = I.Mods.Variant;
  for (unsigned Lane : LanesOf(Lanes)) {
    LaneMask Peers = lanesWith(Values, Lanes, Values[Lane]);
    deliver(W, Lane, NeedsAll && Peers != Lanes ? 0 : Peers, Peers == Lanes);
  }
}

void reduce(Warp &W, const Instruction &I, LaneMask Lanes) {
  const Row Values = gather(W, Lanes, I.Mods.To);
  auto Total = int64_t(Values[firstLane(Lanes)]);
  for (unsigned Lane : LanesOf(Lanes & (Lanes - 1))) {
    auto Value = int64_t(Values[Lane]);
    const int64_t Results[] = {Total + Value,          std::min(Total, Value),
                               std::max(Total, Value), Total & Value,
                               Total | Value,          Total ^ Value};
    Total = Results[I.Mods.Variant];
  }
  for (unsigned Lane : LanesOf(Lanes))
    deliver(W, Lane, Total, false);
}

void elect(Warp &W, const Instruction &, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes))
    deliver(W, Lane, firstLane(Lanes), Lane == firstLane(Lanes));
}

float asFloat(uint64_t Bits) {
  float Value = 0;
  std::memcpy(&Value, &Bits, sizeof Value);
  return Value;
}
uint64_t bitsOfFloat(float Value) {
  uint32_t Bits = 0;
  std::memcpy(&Bits, &Value, sizeof Bits);
  return Bits;
}

/// One of a lane's four elements of a product of 16 x 8 and 8 x 8 in tf32. The
/// sources are its four of the first factor, and its two of the second.
void multiplyTiles(Warp &W, const Instruction &I, LaneMask Lanes) {
  if (Lanes != AllLanes)
    reportUnsupported("mma by a part of a warp");
  constexpr uint64_t Shortened = 0xffffe000;
  for (unsigned Lane : LanesOf(Lanes)) {
    unsigned Lower = I.Mods.Variant / 2,
             Column = Lane % 4 * 2 + I.Mods.Variant % 2;
    double Sum = 0;
    for (unsigned K = 0; K < 8; ++K)
      Sum +=
          double(asFloat(sourceOf(W, Lane / 4 * 4 + K % 4, K / 4 * 2 + Lower) &
                         Shortened)) *
          asFloat(sourceOf(W, Column * 4 + K % 4, 4 + K / 4) & Shortened);
    deliver(W, Lane, bitsOfFloat(float(Sum)), false);
  }
}

void addFloats(Warp &W, const Instruction &I, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes))
    W.row(I.Operands[0])[Lane] =
        bitsOfFloat(asFloat(W.read(I.source(0))[Lane]) +
                    asFloat(W.read(I.source(1))[Lane]));
}

void decodeMatrixProduct(Decoder &D) {
  for (const char *Part : {"sync", "aligned", "m16n8k8", "row", "col", "f32",
                           "tf32", "tf32", "f32"})
    if (!D.take(Part))
      return D.fail("only m16n8k8 in tf32 is known");
  std::vector<Operand> Factors, Products;
  for (size_t N : {1, 2})
    for (const ptx::Value &Element : D.elements(N))
      Factors.push_back(D.source(Element, Type::B32));
  Factors.push_back(Operand::allOnes());
  std::vector<ptx::Value> Results = D.elements(0), Terms = D.elements(3);
  if (Factors.size() != 7 || Results.size() != 4 || Terms.size() != 4)
    return D.fail("expected fragments of 4, 4, 2 and 4 registers");
  for (D.Mods.Variant = 0; D.Mods.Variant < 4; ++D.Mods.Variant)
    D.emit(multiplyTiles,
           {Products.emplace_back(D.temporary()), D.temporary(true)}, Factors)
        .Kind = Flow::Collective;
  for (unsigned Slot = 0; Slot < 4; ++Slot)
    D.emit(addFloats, {Products[Slot]},
           {Products[Slot], D.source(Terms[Slot], Type::F32)});
  for (unsigned Slot = 0; Slot < 4; ++Slot)
    D.emit(addFloats, {D.result(Results[Slot])},
           {Products[Slot], Operand::zero()});
}

void synchronizeWarp(Warp &W, const Instruction &, LaneMask Lanes) {
  ++W.launch().stats().WarpBarriers;
  // Lanes that have exited count as arrived, and so are ordered too.
  LaneMask Members = W.parked(firstLane(Lanes)).Members;
  HappensBefore &Order = W.launch().order();
  Clock Joined;
  Order.gather(W.Clocks, Members, Joined);
  Joined.Seen = Order.markLanes(W.thread(0), Members, Joined.Seen);
  for (unsigned Lane : LanesOf(Members))
    W.Clocks[Lane] = Joined;
}

void readActiveMask(Warp &W, const Instruction &I, LaneMask Lanes) {
  for (unsigned Lane : LanesOf(Lanes))
    W.row(I.Operands[0])[Lane] = Lanes;
}

/// Decodes "d|p, sources..., mask", where only a predicate result stands alone
/// if \p ResultType is Pred.
void emitCollective(Decoder &D, Handler Execute, unsigned Arity,
                    Type SourceType, Type ResultType) {
  if (!D.take("sync"))
    D.fail("only the .sync form exists on sm_70 and later");
  std::vector<ptx::Value> Named = D.elements(0);
  bool OnlyPredicate = ResultType == Type::Pred;
  Operand Value = OnlyPredicate ? D.temporary() : D.result(Named[0]);
  Operand Predicate = OnlyPredicate || Named.size() > 1
                          ? D.result(Named.back(), true)
                          : D.temporary(true);
  std::vector<Operand> Sources;
  for (unsigned N = 1; N <= Arity; ++N)
    Sources.push_back(D.source(N, SourceType));
  Sources.push_back(D.source(Arity + 1, Type::B32));
  D.emit(Execute, {Value, Predicate}, Sources).Kind = Flow::Collective;
}

void decodeBarrier(Decoder &D) {
  if (D.take("warp") && D.take("sync")) {
    D.emit(synchronizeWarp, {}, {D.source(0, Type::B32)}).Kind =
        Flow::Collective;
    return;
  }
  D.take("cta");
  unsigned Operation = D.requireOneOf({"sync", "arrive", "red"});
  bool Reduces = Operation == BarrierVariant::Count;
  std::vector<Operand> Results;
  Operand Vote = Operand::zero();
  size_t First = 0;
  size_t End = D.numOperands();
  if (Reduces) {
    Operation += D.requireOneOf({"popc", "and", "or"});
    Results.push_back(D.result(First++, D.takeType() == Type::Pred));
    Vote = D.source(--End, Type::Pred);
  }
  Operand Number = D.source(First, Type::U32);
  Operand Count =
      First + 1 < End ? D.source(First + 1, Type::U32) : Operand::zero();
  D.Mods.Variant =
      Operation |
      (D.take("aligned") || D.is("bar") ? BarrierVariant::Aligned : 0);
  D.emit(nullptr, Results, {Number, Count, Vote}).Kind = Flow::Barrier;
}

} // namespace

bool decodeCollective(Decoder &D) {
  Modifiers &M = D.Mods;
  if (D.is("bar") || D.is("barrier")) {
    decodeBarrier(D);
  } else if (D.is("shfl")) {
    M.Variant = D.requireOneOf({"up", "down", "bfly", "idx"});
    emitCollective(D, shuffle, 3, D.takeType(), Type::B32);
  } else if (D.is("vote")) {
    M.Variant = D.requireOneOf({"all", "any", "uni", "ballot"});
    emitCollective(D, vote, 1, Type::Pred, D.takeType());
  } else if (D.is("match")) {
    M.Variant = D.requireOneOf({"any", "all"});
    M.To = D.takeType();
    emitCollective(D, match, 1, M.To, Type::B32);
  } else if (D.is("redux")) {
    M.Variant = D.requireOneOf({"add", "min", "max", "and", "or", "xor"});
    M.To = D.takeType();
    if (!isInteger(M.To) || sizeOf(M.To) != 4)
      D.fail("expected a 32-bit integer type");
    emitCollective(D, reduce, 1, M.To, Type::B32);
  } else if (D.is("mma")) {
    decodeMatrixProduct(D);
  } else if (D.is("elect")) {
    emitCollective(D, elect, 0, Type::B32, Type::B32);
  } else if (D.is("activemask")) {
    D.takeType();
    D.emit(readActiveMask, {D.result(0)}, {});
  } else {
    return false;
  }
  return true;
}

} // namespace clad::sim
