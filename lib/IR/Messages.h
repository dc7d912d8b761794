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

namespace role {
/// It moves no data, and the gradient need not hear of it.
inline constexpr llvm::StringLiteral MessageSetup = "message_setup";
/// The gradient makes this call through its log of messages.
inline constexpr llvm::StringLiteral Message = "message";
/// The same, but the buffers stay in use until a later Await.
inline constexpr llvm::StringLiteral MessagePost = "message_post";
/// The same, for a call that may complete any Post.
inline constexpr llvm::StringLiteral MessageAwait = "message_await";
/// It moves data in a way that has no reverse here. Reason says so.
inline constexpr llvm::StringLiteral MessageUnfollowed = "message_unfollowed";
/// Not such a call, but code that we cannot look into and that makes some.
inline constexpr llvm::StringLiteral Remote = "remote";
} // namespace role

inline bool isMessageCall(const Op &O) {
  return llvm::StringRef(O.Role).starts_with(role::Message);
}
inline bool isLoggedMessage(const Op &O) {
  return isMessageCall(O) && O.Role != role::MessageSetup &&
         O.Role != role::MessageUnfollowed;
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
