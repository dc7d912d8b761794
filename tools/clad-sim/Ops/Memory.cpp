//===- Memory.cpp - Loads, stores and fences ------------------------------===//

#include "Exec/MemoryPort.h"
#include "Ops/Lanewise.h"

namespace clad::sim {
namespace {

/// A scalar access is worth its own code; \p Fixed is 0 for a vector.
template <class T, AccessKind Kind, unsigned Fixed>
void load(Warp &W, const Instruction &I, LaneMask Lanes) {
  const unsigned Count = Fixed ? Fixed : I.NumResults;
  const unsigned Size = Count * sizeof(T);
  std::array<Row *, MaxOperands> Results;
  for (unsigned N = 0; N < Count; ++N)
    Results[N] = &W.row(I.Operands[N]);
  MemoryPort<Kind> Port(
      W, I, Size, I.Mods.IsArgument ? nullptr : &W.launch().stats().BytesLoaded,
      Size);
  for (unsigned Lane : LanesOf(Lanes)) {
    const uint8_t *Bytes = Port.locate(Lane);
    if (isAtomic(Kind) && !Port.isPrivate()) {
      acquire(W, Lane, Port.address());
      W.notePoll();
    }
    Port.record();
    for (unsigned N = 0; N < Count; ++N)
      (*Results[N])[Lane] = toBits(readAs<T>(Bytes + N * sizeof(T)));
  }
}

template <class T, AccessKind Kind, unsigned Fixed>
void store(Warp &W, const Instruction &I, LaneMask Lanes) {
  const unsigned Count = Fixed ? Fixed : I.NumOperands - 1;
  const unsigned Size = Count * sizeof(T);
  std::array<const Row *, MaxOperands> Sources;
  for (unsigned N = 0; N < Count; ++N)
    Sources[N] = &W.read(I.source(N + 1));
  if (isAtomic(Kind))
    fence(W, Lanes, I.Mods.Release);
  MemoryPort<Kind> Port(
      W, I, Size, I.Mods.IsArgument ? nullptr : &W.launch().stats().BytesStored,
      Size);
  bool Progressed = false;
  for (unsigned Lane : LanesOf(Lanes)) {
    uint8_t *Bytes = Port.locate(Lane);
    bool Changes = false;
    for (unsigned N = 0; N < Count; ++N) {
      auto Value = fromBits<T>((*Sources[N])[Lane]);
      Changes |= readAs<T>(Bytes + N * sizeof(T)) != Value;
      std::memcpy(Bytes + N * sizeof(T), &Value, sizeof(T));
    }
    if (Port.isPrivate())
      continue;
    Progressed |= Changes;
    Port.record(/*KeepsValue=*/!Changes);
    if (isAtomic(Kind))
      release(W, Lane, Port.address(), /*KeepEarlier=*/false);
  }
  if (Progressed)
    W.noteProgress();
}

template <class T> Handler chooseLoad(bool Strong, size_t Count) {
  if (Strong)
    return load<T, AccessKind::AtomicRead, 0>;
  return Count == 1 ? load<T, AccessKind::Read, 1>
                    : load<T, AccessKind::Read, 0>;
}

template <class T> Handler chooseStore(bool Strong, size_t Count) {
  if (Strong)
    return store<T, AccessKind::AtomicWrite, 0>;
  return Count == 1 ? store<T, AccessKind::Write, 1>
                    : store<T, AccessKind::Write, 0>;
}

void decodeAccess(Decoder &D, bool IsStore) {
  D.Mods.Home = D.takeSpace();
  bool Strong = takeMemoryModifiers(D);
  Type T = D.takeType();
  std::vector<ptx::Value> Values = D.elements(IsStore ? 1 : 0);
  size_t Count = Values.size();
  if (Count != takeVectorLength(D) || !sizeOf(T) || T == Type::B128)
    D.fail("the value does not fit the type");
  Decoder::Address At = D.address(IsStore ? 0 : 1);
  std::vector<Operand> Results;
  std::vector<Operand> Sources = {At.Base};
  for (const ptx::Value &V : Values) {
    if (IsStore)
      Sources.push_back(D.source(V, T));
    else
      Results.push_back(D.result(V));
  }
  Handler Execute = forIntegerOrByte(T, [&](auto V) {
    return IsStore
               ? chooseStore<std::make_unsigned_t<decltype(V)>>(Strong, Count)
               : chooseLoad<decltype(V)>(Strong, Count);
  });
  D.emit(Execute, Results, Sources).Immediate = At.Offset;
}

void executeFence(Warp &W, const Instruction &I, LaneMask Lanes) {
  fence(W, Lanes, I.Mods.Release);
}

FenceScope takeScope(Decoder &D) {
  if (D.takeOneOf({"cta", "cluster"}))
    return FenceScope::Block;
  D.takeOneOf({"gpu", "gl", "sys"});
  return FenceScope::Device;
}

} // namespace

unsigned takeVectorLength(Decoder &D) {
  std::optional<unsigned> Choice = D.takeOneOf({"v2", "v4"});
  return Choice ? 2 << *Choice : 1;
}

bool takeMemoryModifiers(Decoder &D) {
  D.take("nc");
  D.takeOneOf({"weak", "mmio", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  D.takeAllStartingWith("L1::");
  D.takeAllStartingWith("L2::");
  FenceScope Scope = takeScope(D);
  if (!D.takeOneOf({"release", "acq_rel"}))
    return D.takeOneOf({"volatile", "relaxed", "acquire"}).has_value();
  D.Mods.Release = Scope;
  return true;
}

bool decodeMemory(Decoder &D) {
  if (D.is("ld") || D.is("ldu") || D.is("st")) {
    decodeAccess(D, D.is("st"));
  } else if (D.is("fence") || D.is("membar")) {
    FenceScope Scope = takeScope(D);
    // Loads acquire without help, and there is only one proxy here.
    if (D.takeOneOf({"acquire", "proxy", "mbarrier_init"}))
      D.takeAllStartingWith("");
    else
      D.Mods.Release = Scope;
    D.takeOneOf({"sc", "acq_rel", "release"});
    D.emit(executeFence, {}, {});
  } else {
    return false;
  }
  return true;
}

} // namespace clad::sim
