//===- Registers.cpp - Packing registers into few rows --------------------===//

#include "Decode/Passes.h"

namespace clad::sim {
namespace {

constexpr uint32_t Unset = ~uint32_t(0);

struct Lifetime {
  uint32_t Block = Unset, LastUse = 0, RowIndex = Unset;
  bool IsBlockLocal = false;
};

/// Sources come first, as they are read before the results are written.
template <class Visitor> void forEachRegister(Instruction &I, Visitor Visit) {
  if (I.isGuarded())
    Visit(I.Guard, false);
  for (unsigned N = I.NumOperands; N-- > 0;)
    if (I.Operands[N].isRegister())
      Visit(I.Operands[N], N < I.NumResults);
}

std::vector<Lifetime> findLifetimes(Function &F, size_t NumRegisters) {
  std::vector<Lifetime> Lifetimes(NumRegisters);
  uint32_t Block = 0;
  for (uint32_t Index = 0; Index < F.Code.size(); ++Index) {
    Instruction &I = F.Code[Index];
    forEachRegister(I, [&](Operand Op, bool IsResult) {
      Lifetime &L = Lifetimes[Op.index()];
      if (L.Block == Unset)
        L.IsBlockLocal = IsResult && !I.isGuarded();
      else if (L.Block != Block)
        L.IsBlockLocal = false;
      L.Block = Block;
      L.LastUse = Index;
    });
    Block += endsBlock(I);
  }
  return Lifetimes;
}

} // namespace

void packRegisters(Function &F, const std::vector<bool> &IsPredicate) {
  std::vector<Lifetime> Lifetimes = findLifetimes(F, IsPredicate.size());
  // Lanes in different blocks can share a row because each has its own element
  // or bit. That fails if one takes the row for a predicate and one does not.
  std::array<std::vector<uint32_t>, 2> Spare;
  std::vector<uint32_t> Used;
  for (uint32_t Index = 0; Index < F.Code.size(); ++Index) {
    Used.clear();
    forEachRegister(F.Code[Index], [&](Operand &Op, bool) {
      Lifetime &L = Lifetimes[Op.index()];
      std::vector<uint32_t> &Pool = Spare[IsPredicate[Op.index()]];
      if (L.RowIndex == Unset && L.IsBlockLocal && !Pool.empty()) {
        L.RowIndex = Pool.back();
        Pool.pop_back();
      } else if (L.RowIndex == Unset) {
        L.RowIndex = F.NumRows++;
      }
      Used.push_back(Op.index());
      Op = Operand::makeRegister(L.RowIndex);
    });
    for (uint32_t Register : Used) {
      Lifetime &L = Lifetimes[Register];
      if (L.LastUse == Index && std::exchange(L.IsBlockLocal, false))
        Spare[IsPredicate[Register]].push_back(L.RowIndex);
    }
  }
}

} // namespace clad::sim
