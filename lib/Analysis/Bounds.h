//===- Bounds.h - The values that an index can take -----------------------===//
//
// An index is bounded in interval arithmetic, which the launcher carries out. A
// guard bounds a whole sum, such as `blockIdx.x * blockDim.x + threadIdx.x`, so
// each such sum is first taken out of the index as one factor.
//
// Sums and products are taken not to overflow. What is divided, shifted, masked
// or clamped may have wrapped around.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_BOUNDS_H
#define CLAD_ANALYSIS_BOUNDS_H

#include "Analysis/Formulas.h"

namespace clad {

class Bounds {
public:
  /// A guard, read as a limit on one side: `Scale * Sum + Offset`, where only
  /// Sum varies within a launch.
  struct Limit {
    Polynomial Sum;
    int64_t Scale;
    Polynomial Offset;
    ir::Opcode Test;
    Polynomial Other;
    bool IsUnsigned;
    /// The same for both sides of a guard.
    size_t Origin;
  };
  using Limits = std::vector<Limit>;

  Bounds(ir::Function &Kernel, Indices &Index, Formulas &Code);

  /// The values of \p P where \p Guards hold.
  Formula of(const Polynomial &P, llvm::ArrayRef<Guard> Guards);
  /// Adds those to \p All, and the \p Width - 1 numbers after each.
  void widen(Formulas::Spans &All, const Polynomial &P,
             llvm::ArrayRef<Guard> Guards, int64_t Width = 1);
  /// \p G as a limit on its left side. Its Scale is 0 if that does not vary.
  Limit limitOf(const Guard &G) const;

private:
  /// Long chains of selects and guards are given up after so many steps.
  static constexpr unsigned MostEffort = 400;

  Limits with(Limits Known, llvm::ArrayRef<Guard> Guards);
  Formula bound(const Polynomial &P, const Limits &Known);
  Formula termwise(const Polynomial &P, const Limits &Known);
  static Limits without(const Limits &Known, const Polynomial &Sum);
  Formula limited(const Polynomial &Sum, const Limits &Known);
  Formula narrowed(Formula Sum, const Limit &L, const Limits &Known);
  Formula variable(unsigned Number, const Limits &Known);
  Formula iterations(ir::Op &L, const Limits &Known);
  Formula value(ir::Value *V, const Limits &Known);
  Formula valuesOf(const ir::Type *Ty);
  Formula operand(ir::Value *V, const Limits &Known);
  Formula opaque(ir::Value *V, const Limits &Known);
  Formula swappedPointer(ir::Value *V, const Limits &Known);
  Formula chosen(ir::Op &O, ir::Value *Result, const Limits &Known);
  Formula computed(ir::Op &O, const Limits &Known, ir::Value *Result = nullptr);

  Indices &Index;
  Formulas &Code;
  /// The operations that give each quotient and remainder.
  std::map<Polynomial, std::vector<ir::Op *>> Spellings;
  size_t Origins = 0;
  unsigned Effort = 0;
};

} // namespace clad

#endif // CLAD_ANALYSIS_BOUNDS_H
