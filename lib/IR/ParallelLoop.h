//===- ParallelLoop.h - Loops that a library runs in parallel -------------===//
//
// Such a loop is an External of host code, whose Callee is its body. The body
// takes the indices, as 64-bit integers, and then numbers and pointers. The
// loop's results are the sums of the body's.
//
// Operand 0 is the address of the library's policy, and Text its type. Each
// argument of the body follows, with the number of bytes that it points to. A
// loop that is not inert is as opaque as any other External.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_PARALLELLOOP_H
#define CLAD_IR_PARALLELLOOP_H

#include "IR/Builder.h"

namespace clad::ir {

class ParallelLoop {
public:
  /// The bytes behind a pointer that does not tell.
  static constexpr int64_t Unknown = -1;

  explicit ParallelLoop(Op &O) : O(&O) {}

  static int64_t immediateFor(unsigned Rank, bool IsOneToOne) {
    return 2 * Rank + IsOneToOne;
  }
  unsigned rank() const { return O->Imm / 2; }
  /// Whether no two iterations use the same element of one argument.
  bool isInjective() const { return O->Imm % 2; }

  Function &body() const { return *O->Callee; }
  unsigned size() const { return O->numOperands() / 2; }
  /// The operand that is argument \p I.
  static unsigned positionOf(unsigned I) { return 1 + 2 * I; }
  Value *argument(unsigned I) const { return O->operand(positionOf(I)); }
  Value *bytes(unsigned I) const { return O->operand(positionOf(I) + 1); }
  Value *parameter(unsigned I) const { return body().Body->Args[rank() + I]; }
  Effect &effect(unsigned I) const { return O->Effects[positionOf(I)]; }
  bool writes(unsigned I) const { return mayWrite(effect(I)); }

  /// Passes one more argument, for which the body needs a parameter.
  void add(Value *Argument, Value *Bytes) const {
    appendOperand(*O, Argument,
                  Argument->Ty->isPointer() ? Effect::ReadWrite : Effect::None);
    appendOperand(*O, Bytes);
  }

private:
  Op *O;
};

/// Whether derivatives pass from all that the External \p O reads to all that
/// it writes or gives.
inline bool isParallelStep(const Op &O) {
  return (O.Role == Role::Parallel && O.IsInert) || O.Role == Role::Transfer;
}

/// Whether memory of type \p Ty may hold reals, or lead to some.
inline bool mayHoldReals(const Type *Ty) {
  return Ty->isVoid() || Ty->contains(Type::Real) ||
         Ty->contains(Type::Pointer);
}

inline bool countsReference(const Op &O) {
  return O.Role == Role::Retain || O.Role == Role::Release;
}

inline bool hasParallelLoops(Function &Entry) {
  return Entry.any([](Op &O) { return O.Role == Role::Parallel; });
}

} // namespace clad::ir

#endif // CLAD_IR_PARALLELLOOP_H
