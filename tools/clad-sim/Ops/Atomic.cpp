//===- Atomic.cpp - Atomic read-modify-write operations -------------------===//

#include "Exec/MemoryPort.h"
#include "Ops/FloatBits.h"
#include "Ops/Lanewise.h"
#include "Support/Report.h"

namespace clad::sim {
namespace {

enum class AtomicOp : uint8_t {
  Add,
  Min,
  Max,
  And,
  Or,
  Xor,
  Inc,
  Dec,
  Exchange,
  CompareAndSwap
};

uint64_t combineFloats(const Modifiers &M, uint64_t Old, uint64_t Value) {
  double A = readFloat(Old, M.To, M.Flush);
  double B = readFloat(Value, M.To, M.Flush);
  auto Op = AtomicOp(M.Variant);
  if (Op == AtomicOp::Add)
    return writeFloat(A + B, M);
  return writeFloat(Op == AtomicOp::Min ? std::fmin(A, B) : std::fmax(A, B), M);
}

uint64_t combine(const Modifiers &M, uint64_t Old, uint64_t B, uint64_t C) {
  if (isPair(M.To))
    return combineFloats(M, Old, B) | combineFloats(M, Old >> 16, B >> 16)
                                          << 16;
  if (isFloat(M.To))
    return combineFloats(M, Old, B);
  Old = extend(Old, M.To);
  B = extend(B, M.To);
  bool Less = isSigned(M.To) ? int64_t(Old) < int64_t(B) : Old < B;
  switch (AtomicOp(M.Variant)) {
  case AtomicOp::Add:
    return Old + B;
  case AtomicOp::Min:
    return Less ? Old : B;
  case AtomicOp::Max:
    return Less ? B : Old;
  case AtomicOp::And:
    return Old & B;
  case AtomicOp::Or:
    return Old | B;
  case AtomicOp::Xor:
    return Old ^ B;
  case AtomicOp::Inc:
    return Less ? Old + 1 : 0;
  case AtomicOp::Dec:
    return Old == 0 || Old > B ? B : Old - 1;
  case AtomicOp::Exchange:
    return B;
  case AtomicOp::CompareAndSwap:
    break;
  }
  return Old == B ? C : Old;
}

/// Has one result for each element, even if it is a reduction.
template <class T>
void updateAtomically(Warp &W, const Instruction &I, LaneMask Lanes) {
  // Sums of reals are never flags, and treating them so would hide races.
  const bool Synchronizes = !isFloat(I.Mods.To);
  Modifiers Mods = I.Mods;
  fence(W, Lanes, Mods.Release);
  MemoryPort<AccessKind::AtomicWrite> Port(W, I, I.NumResults * sizeof(T),
                                           &W.launch().stats().Atomics, 1);
  bool Changed = false;
  for (unsigned Lane : LanesOf(Lanes)) {
    uint8_t *Bytes = Port.locate(Lane);
    if (Port.isPrivate())
      W.fault(format("atomic operation on %s memory", nameOf(Port.space())),
              Lane, I);
    if (Synchronizes)
      acquire(W, Lane, Port.address());
    Port.record();
    // The hardware's adder for global floats flushes subnormals.
    Mods.Flush = Mods.To == Type::F32 && Port.space() == Space::Global;
    bool Stores = true;
    for (unsigned N = 0; N < I.NumResults; ++N, Bytes += sizeof(T)) {
      auto Old = readAs<T>(Bytes);
      uint64_t B = W.read(I.source(N + 1))[Lane];
      auto New =
          T(combine(Mods, Old, B, W.read(I.Operands[I.NumOperands - 1])[Lane]));
      std::memcpy(Bytes, &New, sizeof(T));
      W.row(I.Operands[N])[Lane] = Old;
      Changed |= New != Old;
      Stores =
          AtomicOp(Mods.Variant) != AtomicOp::CompareAndSwap || Old == T(B);
    }
    if (Synchronizes && Stores)
      release(W, Lane, Port.address(), /*KeepEarlier=*/true);
  }
  if (Changed)
    W.noteProgress();
  else if (Synchronizes)
    W.notePoll();
}

} // namespace

bool decodeAtomic(Decoder &D) {
  if (!D.is("atom") && !D.is("red"))
    return false;
  Modifiers &M = D.Mods;
  M.Home = D.takeSpace();
  takeMemoryModifiers(D);
  D.take("noftz");
  M.Variant = D.requireOneOf(
      {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  M.To = D.takeType();
  size_t Next = D.is("atom") ? 1 : 0;
  Decoder::Address At = D.address(Next++);
  std::vector<Operand> Sources = {At.Base};
  for (const ptx::Value &V : D.elements(Next++))
    Sources.push_back(D.source(V, M.To));

  std::vector<Operand> Results;
  if (D.is("atom"))
    for (const ptx::Value &V : D.elements(0))
      Results.push_back(D.result(V));
  while (Results.size() < Sources.size() - 1)
    Results.push_back(D.temporary());
  if (Results.size() != takeVectorLength(D) || sizeOf(M.To) < 2 ||
      M.To == Type::B128)
    D.fail("the value does not fit the type");
  if (AtomicOp(M.Variant) == AtomicOp::CompareAndSwap)
    Sources.push_back(D.source(Next, M.To));
  Handler Execute = forInteger(M.To, [](auto V) -> Handler {
    return updateAtomically<std::make_unsigned_t<decltype(V)>>;
  });
  D.emit(Execute, Results, Sources).Immediate = At.Offset;
  return true;
}

} // namespace clad::sim
