//===- Relay.cpp - Values that each thread leaves for a second launch -----===//

#include "Schedule/Relay.h"

#include "clad/Runtime/Launch/Plan.h"

namespace clad {

using namespace ir;

/// The largest first, which keeps each value aligned.
static constexpr uint64_t Sizes[] = {8, 4};

Relay::Relay(const Indices &Index) : Index(Index) {
  for (unsigned Axis : {0, 3, 1, 4, 2, 5}) {
    if (!Index.isUsed(Axis))
      continue;
    Thread = Thread + Threads * Polynomial::variable(Axis);
    Threads = Threads * extentOf(Axis);
  }
}

bool Relay::canCarry(Value *V) {
  return V->Def && V->Ty->isReal() && llvm::is_contained(Sizes, V->Ty->Size) &&
         !isInLoop(*V->Def);
}

void Relay::layOut(llvm::ArrayRef<Value *> Carried) {
  for (uint64_t Size : Sizes)
    for (Value *V : Carried)
      if (V->Ty->Size == Size && Offsets.try_emplace(V, Bytes).second)
        Bytes += static_cast<int64_t>(Size);
  Piece = std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(Bytes)),
                              1, WidestVector);
  Bytes = static_cast<int64_t>(llvm::alignTo(Bytes, Piece));
}

Value *Relay::addressOf(Builder &B, Value *V, const Polynomial &Of,
                        Leaves Leaf) const {
  const Type *Pointer = B.module().pointerTo(V->Ty);
  Op *Start =
      B.create(Opcode::Scratch, B.module().constant(Pointer, 0), Pointer);
  Start->Imm = detail::relay_scratch;
  int64_t Offset = Offsets.lookup(V), Within = Offset % Piece;
  return addressIn(B, Start->result(), V->Ty,
                   Threads * (Offset - Within) + Of * Piece + Within,
                   {Piece, Within}, Index, Leaf);
}

void Relay::store(Function &Kernel,
                  llvm::function_ref<Value *(Value *)> InKernel) const {
  Builder B(Kernel.Body);
  auto Leaf = [&](unsigned Number) {
    return B.geometry(static_cast<Geometry>(Number));
  };
  for (Value *V : llvm::make_first_range(Offsets)) {
    Value *Own = InKernel(V);
    B.Loc = Own->Def->Loc;
    B.store(addressOf(B, V, Thread, Leaf),
            liftOut(Own, Own->block(), Kernel.Body));
  }
}

} // namespace clad
