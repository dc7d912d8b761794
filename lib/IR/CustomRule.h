//===- CustomRule.h - The custom derivatives of one call ------------------===//
//
// A call that has custom derivatives is lowered to a call of a wrapper, which
// has these. The wrapper makes the plain call, so it computes the right values
// wherever no derivative is wanted. The user's rules are lowered to functions
// of fixed forms, which no operation calls before differentiation.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_CUSTOMRULE_H
#define CLAD_IR_CUSTOMRULE_H

#include "IR/IR.h"

namespace clad::ir {

struct CustomRule {
  /// One of the operands of the call: the object, an argument, or the address
  /// of the result.
  struct Operand {
    /// What it is declared to point to, if it is a pointer.
    const Type *Pointee = nullptr;
    /// It is the address of one object, and not of any number of them.
    bool IsReference = false;
    /// The call makes that object.
    bool IsResult = false;
    /// The pullback has no parameter for its adjoint.
    bool LacksAdjoint = false;
    /// It is a handle that may lead to buffers.
    bool IsDescriptor = false;
  };
  std::vector<Operand> Operands;
  /// Of the user's function, in quotes.
  std::string Name;
  /// Whether the call could also be differentiated through its body.
  bool HasBody = false;
  /// Whether host code makes the call, and whether the function is a kernel.
  bool IsOnHost = false, IsKernel = false;
  /// If the only rules are for the other mode, the one to write for this mode.
  std::string Missing;

  // Each of these takes the operands, and then a derivative for each: the
  // shadow of a pointer, or a number.

  /// (..., [state], [seed]) -> (the adjoint of each operand that is a number).
  /// It has a seed if the result is a number.
  Function *Pullback = nullptr;
  /// (..., [state]) -> ([result, its adjoint]). It replaces the call in the
  /// forward sweep.
  Function *ReverseForward = nullptr;
  /// (...) -> ([result, its tangent])
  Function *Pushforward = nullptr;

  /// What ReverseForward constructs for the pullback, and what destroys it.
  const Type *State = nullptr;
  Function *DestroyState = nullptr;
  /// Whether the pullback sees even the call's outputs as they were before.
  bool Restores = false;

  /// If the function or a rule gives the GPU work, they all run as they were
  /// written, in Externals. These then show what the call and the pullback do.
  Function *VisibleCall = nullptr, *VisiblePullback = nullptr;

  /// If the user says what the call touches: the texts of two Externals. One
  /// calls the `_effects` with a clad::effects and the operands, and the other
  /// the function. The function and its rules then run as they were written.
  std::string Describes, Repeats;

  bool isDeclared() const { return !Describes.empty(); }

  llvm::SmallVector<Function *> functions() const {
    llvm::SmallVector<Function *> All;
    for (Function *F : {Pullback, ReverseForward, Pushforward, DestroyState,
                        VisibleCall, VisiblePullback})
      if (F)
        All.push_back(F);
    return All;
  }
};

} // namespace clad::ir

#endif // CLAD_IR_CUSTOMRULE_H
