//===- ParallelLoop.h - Loops that a library runs in parallel -------------===//
//
// Such a loop is an External of host code, whose Callee is its body. The body
// takes the indices, as 64-bit integers, and then numbers and pointers. The
// loop's results are the sums of the body's.
//
// Operand 0 is the address of the library's policy, and Text its type. Each
// argument of the body follows, with the number of bytes that it points to. A
// loop with a Reason is as opaque as any other External.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_PARALLELLOOP_H
#define CLAD_IR_PARALLELLOOP_H

#include "IR/IR.h"

namespace clad::ir {

namespace role {
inline constexpr llvm::StringLiteral Parallel = "parallel";
/// (to, from, bytes): copies between memory spaces. Nothing else reads `from`.
inline constexpr llvm::StringLiteral Transfer = "transfer";
/// It gives a library's new buffer, whose adjoint is found from its address.
inline constexpr llvm::StringLiteral Fresh = "fresh";
/// It counts a reference to such a buffer.
inline constexpr llvm::StringLiteral Count = "count";
/// Of a Store in a body: it fills the copy of an object that all iterations
/// share. Of an External (value at the end, at the start): a cell of that copy.
inline constexpr llvm::StringLiteral Capture = "capture";
/// In a body, it gives the 0 to which the iteration adds its terms.
inline constexpr llvm::StringLiteral Identity = "identity";
} // namespace role

class ParallelLoop {
public:
  /// The bytes behind a pointer that does not tell.
  static constexpr int64_t Unknown = -1;

  explicit ParallelLoop(Op &O) : O(&O) {}

  static int64_t immediateFor(unsigned Rank, bool IsOneToOne) {
    return 2 * Rank + IsOneToOne;
  }
  unsigned rank() const { return O->Imm / 2; }
  /// Whether no two iterations use the same cell of one argument.
  bool isOneToOne() const { return O->Imm % 2; }

  Function &body() const { return *O->Callee; }
  unsigned size() const { return O->numOperands() / 2; }
  /// The operand that is argument \p I.
  static unsigned positionOf(unsigned I) { return 1 + 2 * I; }
  Value *argument(unsigned I) const { return O->operand(positionOf(I)); }
  Value *bytes(unsigned I) const { return O->operand(positionOf(I) + 1); }
  Value *parameter(unsigned I) const { return body().Body->Args[rank() + I]; }
  char &effect(unsigned I) const { return O->Effects[positionOf(I)]; }
  bool writes(unsigned I) const { return effect(I) == 'w' || effect(I) == 'o'; }

  /// Passes one more argument, for which the body needs a parameter.
  void add(Value *Argument, Value *Bytes) const {
    O->addOperand(Argument);
    O->addOperand(Bytes);
    O->Effects += Argument->Ty->isPointer() ? "wv" : "vv";
  }

private:
  Op *O;
};

/// Whether derivatives pass from all that the External \p O reads to all that
/// it writes or gives.
inline bool isParallelStep(const Op &O) {
  return (O.Role == role::Parallel && O.Reason.empty()) ||
         O.Role == role::Transfer;
}

/// Whether memory of type \p Ty may hold reals, or lead to some.
inline bool mayHoldReals(const Type *Ty) {
  return Ty->isVoid() || Ty->contains(Type::Real) ||
         Ty->contains(Type::Pointer);
}

inline bool hasParallelLoops(Function &Entry) {
  return Entry.any([](Op &O) { return O.Role == role::Parallel; });
}

} // namespace clad::ir

#endif // CLAD_IR_PARALLELLOOP_H
