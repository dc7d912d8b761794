//===- ByteRanges.cpp - The bytes that each argument of a kernel touches --===//

#include "Analysis/ByteRanges.h"

#include "Analysis/AccessMap.h"
#include "Analysis/Bounds.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

ArgumentPlace placeOf(const MemoryObject &Object) {
  return {Object.Root->position(), Object.Offset.value_or(0)};
}

namespace {

class FootprintFinder {
public:
  FootprintFinder(Function &Kernel, Indices &Index, Formulas &Code)
      : Index(Index), Code(Code), Values(Kernel, Index, Code) {}

  /// The offsets of the bytes of \p Accesses.
  Formula bytes(llvm::ArrayRef<const Access *> Accesses) {
    return hull(Accesses, [&](const Access &A, const Polynomial &Address) {
      return Values.of(Address, A.Guards);
    });
  }

  /// The same, if all that varies within a launch were 0.
  Formula phase(llvm::ArrayRef<const Access *> Accesses) {
    return hull(Accesses, [&](const Access &, const Polynomial &Address) {
      return Code.of(Index.stridesOf(Address)[{}], Index);
    });
  }

  /// The greatest common divisor of their strides.
  Formula period(llvm::ArrayRef<const Access *> Accesses) {
    std::set<Polynomial> All;
    for (const Access *A : Accesses)
      for (const auto &[Varying, Stride] :
           Index.stridesOf(A->Address.value_or(0)))
        if (!Varying.empty())
          All.insert(Stride);
    Formula Common = Code.constant(0);
    for (const Polynomial &Stride : All)
      if (llvm::none_of(All, [&](const Polynomial &Other) {
            return Stride.dividedBy(Other) &&
                   (Other < Stride || !Other.dividedBy(Stride));
          }))
        Common =
            Code.make(Formulas::CommonDivisor, Common, Code.of(Stride, Index));
    return Common;
  }

private:
  /// Accesses that differ by a constant share the formula that \p Start gives.
  Formula
  hull(llvm::ArrayRef<const Access *> Accesses,
       llvm::function_ref<Formula(const Access &, const Polynomial &)> Start) {
    std::map<Formula, std::pair<int64_t, int64_t>> Spans;
    for (const Access *A : Accesses) {
      if (!A->Address)
        return Formulas::Everything;
      Polynomial Address = *A->Address;
      auto Constant = Address.Terms.extract(Polynomial::Monomial());
      int64_t First = Constant ? Constant.mapped() : 0;
      int64_t Last = First + static_cast<int64_t>(A->Size) - 1;
      auto &Span =
          Spans.try_emplace(Start(*A, Address), First, Last).first->second;
      Span = {std::min(Span.first, First), std::max(Span.second, Last)};
    }
    return Code.hull(Spans);
  }

  Indices &Index;
  Formulas &Code;
  Bounds Values;
};

} // namespace

ByteRanges findByteRanges(Function &Kernel) {
  PointsTo Mem(Kernel);
  Indices Index(Kernel);
  Formulas Draft;
  FootprintFinder Finder(Kernel, Index, Draft);
  std::vector<Access> Accesses = mapAccesses(Kernel, Mem, Index);
  ByteRanges Result;
  // Half of the formulas are left to the plan's conditions.
  auto Keep = [&](Formula F) {
    Formulas Larger = Result.Code;
    F = Larger.copy(F, Draft);
    if (Larger.rows().size() > Formulas::Capacity / 2)
      return Formulas::Everything;
    Result.Code = std::move(Larger);
    return F;
  };
  for (unsigned Id = 0; Id < Mem.size(); ++Id) {
    if (!Mem[Id].IsVisible || !Mem[Id].Root->Owner)
      continue;
    std::vector<const Access *> Reads, Writes, All;
    for (const Access &A : Accesses) {
      if (A.Reads.test(Id))
        Reads.push_back(&A);
      if (A.Writes.test(Id))
        Writes.push_back(&A);
      if (A.Reads.test(Id) || A.Writes.test(Id))
        All.push_back(&A);
    }
    if (!All.empty())
      Result.Pointers[placeOf(Mem[Id])] = {
          Keep(Finder.bytes(Reads)), Keep(Finder.bytes(Writes)),
          Keep(Finder.period(All)), Keep(Finder.phase(All))};
  }
  return Result;
}

} // namespace clad
