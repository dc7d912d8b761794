//===- MessageSteps.h - Calls of MPI and NCCL in the two sweeps -----------===//
//
// The forward sweep makes each through a clad::detail::message_log, and the
// reverse of one only says "reverse the last one". That happens whether or not
// a buffer has an adjoint here, since its other end may have one.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_MESSAGESTEPS_H
#define CLAD_HOST_MESSAGESTEPS_H

#include "Differentiator/Shadows.h"

namespace clad {

class MessageSteps {
public:
  MessageSteps(const PointsTo &Mem, const Activity &Act, Shadows &Shadow,
               bool Undoes)
      : Mem(Mem), Act(Act), Shadow(Shadow), Undoes(Undoes) {}

  /// Gives the messages of \p Entry their text, and opens the log if there are
  /// any.
  void describeAll(ir::Function &Entry, bool IsForward);
  /// Does nothing unless \p O is one of those.
  void reverse(ir::Op &O, ir::Builder &B);

private:
  /// The operands of a message. A shadow is null unless it is passed.
  struct End {
    ir::Value *Buffer = nullptr, *Shadow = nullptr;
    bool IsUndone = false;
  };
  struct Ends {
    End Sent, Received;
  };

  void describe(ir::Op &O);
  void noteArgument(ir::Builder &B, const ir::Function &Entry,
                    ir::Value *Param);
  std::string describeEnd(ir::Op &O, End &E);

  const PointsTo &Mem;
  const Activity &Act;
  Shadows &Shadow;
  bool Undoes;
  llvm::DenseMap<ir::Op *, Ends> Described;
};

} // namespace clad

#endif // CLAD_HOST_MESSAGESTEPS_H
