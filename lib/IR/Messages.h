//===- Messages.h - Externals that reach other ranks ----------------------===//
//
// A call of MPI or NCCL is an External whose Text is that call. It stores no
// pointers, and its Imm says which operands are the buffers of a message.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_MESSAGES_H
#define CLAD_IR_MESSAGES_H

#include "IR/IR.h"

namespace clad::ir {

inline bool isMessageCall(const Op &O) {
  return O.Role >= Role::MessageSetup && O.Role <= Role::MessageUnfollowed;
}
inline bool isLoggedMessage(const Op &O) {
  return isMessageCall(O) && O.Role != Role::MessageSetup &&
         O.Role != Role::MessageUnfollowed;
}

/// Each is the first of a group of bits in Imm, one for each operand.
enum class Flow : uint8_t { Sent = 0, Received = 24 };
/// A bit of Imm: the buffers may be of CUDA's.
constexpr int64_t MessageOfCuda = int64_t{1} << 48;

inline int64_t bitOf(Flow Way, unsigned Operand) {
  return int64_t{1} << (static_cast<unsigned>(Way) + Operand);
}
inline bool isBuffer(const Op &O, unsigned Operand) {
  return isMessageCall(O) && (O.Imm & (bitOf(Flow::Sent, Operand) |
                                       bitOf(Flow::Received, Operand)));
}
inline Values buffersOf(const Op &O, Flow Way) {
  Values Buffers;
  for (unsigned I = 0; isMessageCall(O) && I < O.numOperands(); ++I)
    if (O.Imm & bitOf(Way, I))
      Buffers.push_back(O.operand(I));
  return Buffers;
}

} // namespace clad::ir

#endif // CLAD_IR_MESSAGES_H
