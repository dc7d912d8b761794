//===- Move.cpp - Moves, addresses and special registers ------------------===//

#include "Exec/Launch.h"
#include "Ops/Lanewise.h"
#include "Support/Report.h"

#include <algorithm>
#include <chrono>

namespace clad::sim {
namespace {

uint64_t copy(uint64_t A) { return A; }

uint64_t select(uint64_t A, uint64_t B, bool First) { return First ? A : B; }

void copyPredicate(Warp &W, const Instruction &I, LaneMask Lanes) {
  W.frame().setPredicate(I.Operands[0], Lanes, W.predicate(I.source(0)));
}

void pack(Warp &W, const Instruction &I, LaneMask Lanes) {
  unsigned Parts = I.NumOperands - 1;
  unsigned Width = bitsOf(I.Mods.To) / Parts;
  Row Whole = {};
  for (unsigned N = 0; N < Parts; ++N) {
    const Row &Part = W.read(I.source(N));
    for (unsigned Lane = 0; Lane < WarpSize; ++Lane)
      Whole[Lane] |= (Part[Lane] & lowBits(Width)) << (N * Width);
  }
  blend(W.row(I.Operands[0]), Whole, Lanes);
}

uint64_t extract(uint64_t Whole, uint64_t Shift, uint64_t Mask) {
  return (Whole >> (Shift & 63)) & Mask;
}

void decodeMov(Decoder &D) {
  Type T = D.Mods.To = D.takeType();
  if (T == Type::Pred) {
    D.emit(copyPredicate, {D.result(0, true)}, sourcesOf(D, 1, T));
    return;
  }
  if (T == Type::B128)
    return D.fail("128-bit registers are not supported");
  std::vector<ptx::Value> Results = D.elements(0);
  std::vector<Operand> Sources;
  for (const ptx::Value &V : D.elements(1))
    Sources.push_back(D.source(V, T));
  if (Results.size() == 1) {
    D.emit(Sources.size() > 1 ? pack : lanewise<copy>, {D.result(Results[0])},
           Sources);
    return;
  }
  unsigned Width = bitsOf(T) / Results.size();
  for (size_t N = 0; N < Results.size(); ++N)
    if (Results[N].Symbol != "_")
      D.emit(lanewise<extract>, {D.result(Results[N])},
             {Sources[0], D.constant(N * Width), D.constant(lowBits(Width))});
}

uint64_t toGeneric(uint64_t Offset, uint64_t Window) {
  return Window + int32_t(Offset);
}
// No shared variable is at offset 0, which therefore stays a null pointer.
uint64_t sharedToGeneric(uint32_t Offset) {
  return Offset ? windowOf(Space::Shared) + Offset : 0;
}
uint64_t fromGeneric(uint32_t Address) { return Address; }

void decodeAddressConversion(Decoder &D) {
  bool Narrows = D.take("to");
  Space Home = D.takeSpace();
  Operand Address = D.source(1, D.takeType());
  Handler Convert =
      Home == Space::Shared ? lanewise<sharedToGeneric> : lanewise<toGeneric>;
  if (!windowOf(Home))
    Convert = lanewise<copy>;
  else if (Narrows)
    Convert = lanewise<fromGeneric>;
  D.emit(Convert, {D.result(0)}, {Address, D.constant(windowOf(Home))});
}

void testSpace(Warp &W, const Instruction &I, LaneMask Lanes) {
  LaneMask Inside = 0;
  for (unsigned Lane : LanesOf(Lanes)) {
    uint64_t Address = W.read(I.source(0))[Lane];
    bool Holds = Address >> WindowShift == windowOf(I.Mods.Home) >> WindowShift;
    if (!windowOf(I.Mods.Home)) {
      const Allocation *A = W.launch().memory().find(Address);
      bool IsConstant = A && A->Kind == MemoryKind::Constant;
      Holds &= IsConstant == (I.Mods.Home == Space::Const);
    }
    Inside |= LaneMask(Holds) << Lane;
  }
  W.frame().setPredicate(I.Operands[0], Lanes, Inside);
}

void frameAddress(Warp &W, const Instruction &I, LaneMask Lanes) {
  Row Address;
  Address.fill(W.frame().LocalBase + I.Immediate);
  blend(W.row(I.Operands[0]), Address, Lanes);
}

//===----------------------------------------------------------------------===//
// Special registers
//===----------------------------------------------------------------------===//

struct SpecialRegister {
  std::string_view Name;
  /// The last argument is the lane, or for a vector register the axis.
  uint64_t (*Read)(Warp &, unsigned);
  bool IsPerLane = false;
};

const LaunchConfig &configOf(const Warp &W) { return W.launch().config(); }

template <unsigned Axis> uint64_t threadIndex(Warp &W, unsigned Lane) {
  return configOf(W).BlockShape.coordinate(W.index() * WarpSize + Lane, Axis);
}

uint64_t warpSlot(Warp &W, unsigned) {
  uint64_t Warps =
      alignTo(configOf(W).BlockShape.volume(), WarpSize) / WarpSize;
  return W.block().seat() / configOf(W).Multiprocessors * Warps + W.index();
}

// A loop that watches the clock ends by itself, so it is no deadlock.
uint64_t nanoseconds(Warp &W, unsigned) {
  W.launch().Progressed = true;
  W.notePoll();
  auto Now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(Now).count();
}

uint64_t blockIndex(Warp &W, unsigned Axis) {
  return configOf(W).GridShape.coordinate(W.block().index(), Axis);
}
uint64_t gridExtent(Warp &W, unsigned Axis) {
  return configOf(W).GridShape.Extent[Axis];
}
template <uint64_t Value> uint64_t always(Warp &, unsigned) { return Value; }

using Result = uint64_t;
const SpecialRegister SpecialRegisters[] = {
    {"%tid.x", threadIndex<0>, true},
    {"%tid.y", threadIndex<1>, true},
    {"%tid.z", threadIndex<2>, true},
    {"%ntid",
     [](Warp &W, unsigned Axis) -> Result {
       return configOf(W).BlockShape.Extent[Axis];
     }},
    {"%ctaid", blockIndex},
    {"%nctaid", gridExtent},
    {"%laneid", [](Warp &, unsigned Lane) -> Result { return Lane; }, true},
    {"%lanemask_eq",
     [](Warp &, unsigned Lane) -> Result { return laneBit(Lane); }, true},
    {"%lanemask_lt", [](Warp &, unsigned Lane) { return lowBits(Lane); }, true},
    {"%lanemask_le", [](Warp &, unsigned Lane) { return lowBits(Lane + 1); },
     true},
    {"%lanemask_ge",
     [](Warp &, unsigned Lane) { return AllLanes & ~lowBits(Lane); }, true},
    {"%lanemask_gt",
     [](Warp &, unsigned Lane) { return AllLanes & ~lowBits(Lane + 1); }, true},
    {"%warpid", warpSlot},
    {"%nwarpid", always<WarpsPerMultiprocessor>},
    {"WARP_SZ", always<WarpSize>},
    {"%smid",
     [](Warp &W, unsigned) -> Result {
       return W.block().seat() % configOf(W).Multiprocessors;
     }},
    {"%nsmid",
     [](Warp &W, unsigned) -> Result { return configOf(W).Multiprocessors; }},
    {"%gridid", [](Warp &W, unsigned) { return configOf(W).Number; }},
    {"%dynamic_smem_size",
     [](Warp &W, unsigned) -> Result {
       return configOf(W).DynamicSharedBytes;
     }},
    {"%total_smem_size",
     [](Warp &W, unsigned) -> Result {
       return W.launch().kernel().StaticSharedBytes +
              configOf(W).DynamicSharedBytes;
     }},
    {"%clock", nanoseconds},
    {"%clock64", nanoseconds},
    {"%globaltimer", nanoseconds},
    {"%globaltimer_lo", nanoseconds},
    {"%clock_hi", [](Warp &W, unsigned) { return nanoseconds(W, 0) >> 32; }},
    {"%globaltimer_hi",
     [](Warp &W, unsigned) { return nanoseconds(W, 0) >> 32; }},
    // Cooperative groups find the grid's workspace in these two.
    {"%envreg1",
     [](Warp &W, unsigned) { return configOf(W).GridWorkspace >> 32; }},
    {"%envreg2",
     [](Warp &W, unsigned) { return configOf(W).GridWorkspace & lowBits(32); }},
    // Each block is a cluster of its own.
    {"%clusterid", blockIndex},
    {"%nclusterid", gridExtent},
    {"%cluster_ctaid", always<0>},
    {"%cluster_nctaid", always<1>},
    {"%cluster_ctarank", always<0>},
    {"%cluster_nctarank", always<1>},
    {"%is_explicit_cluster", always<0>}};

void readSpecialRegister(Warp &W, const Instruction &I, LaneMask Lanes) {
  const SpecialRegister &Register = SpecialRegisters[I.Immediate];
  Row Values;
  if (Register.IsPerLane)
    for (unsigned Lane = 0; Lane < WarpSize; ++Lane)
      Values[Lane] = Register.Read(W, Lane);
  else
    Values.fill(Register.Read(W, I.Mods.Variant));
  blend(W.row(I.Operands[0]), Values, Lanes);
}

} // namespace

std::optional<Operand> emitSpecialRegister(Decoder &D, std::string_view Name) {
  std::string_view Stem = Name.substr(0, Name.find('.'));
  size_t Axis = Stem == Name ? 0 : std::string_view("xyz").find(Name.back());
  for (const SpecialRegister &Register : SpecialRegisters) {
    if (Axis > 2 || (Register.Name != Name && Register.Name != Stem))
      continue;
    Operand Value = D.temporary();
    Instruction &I = D.emit(readSpecialRegister, {Value}, {});
    I.Immediate = &Register - SpecialRegisters;
    I.Mods.Variant = Axis;
    return Value;
  }
  return std::nullopt;
}

Operand emitFrameAddress(Decoder &D, uint64_t Offset) {
  Operand Address = D.temporary();
  D.emit(frameAddress, {Address}, {}).Immediate = Offset;
  return Address;
}

bool decodeMove(Decoder &D) {
  if (D.is("mov")) {
    decodeMov(D);
  } else if (D.is("selp")) {
    Type T = D.takeType();
    D.emit(lanewise<select>, {D.result(0)},
           {D.source(1, T), D.source(2, T), D.source(3, Type::Pred)});
  } else if (D.is("cvta")) {
    decodeAddressConversion(D);
  } else if (D.is("isspacep")) {
    D.Mods.Home = D.takeSpace();
    D.emit(testSpace, {D.result(0, true)}, sourcesOf(D, 1, Type::U64));
  } else {
    return false;
  }
  return true;
}

} // namespace clad::sim
