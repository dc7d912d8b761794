//===- Effect.h - What opaque code does with an operand -------------------===//

#ifndef CLAD_IR_EFFECT_H
#define CLAD_IR_EFFECT_H

#include "llvm/ADT/SmallVector.h"

namespace clad::ir {

enum class Effect : uint8_t {
  None,      ///< It uses the value alone.
  Read,      ///< It reads all that the pointer leads to.
  Write,     ///< It writes what the pointer points to, without reading it.
  ReadWrite, ///< It reads and writes all that the pointer leads to.
  /// The operand is a handle with a state of its own, such as a file.
  Handle,
  /// ReadWrite, of a handle whose state may hold pointers to any memory.
  Descriptor
};
using EffectList = llvm::SmallVector<Effect, 8>;

inline bool mayRead(Effect E) {
  return E == Effect::Read || E == Effect::ReadWrite || E == Effect::Descriptor;
}
inline bool mayWrite(Effect E) {
  return E == Effect::Write || E == Effect::ReadWrite ||
         E == Effect::Descriptor;
}
inline bool mayAccess(Effect E) { return mayRead(E) || mayWrite(E); }

} // namespace clad::ir

#endif // CLAD_IR_EFFECT_H
