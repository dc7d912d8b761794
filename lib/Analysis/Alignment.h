//===- Alignment.h - What the types on its way say of an address ----------===//

#ifndef CLAD_ANALYSIS_ALIGNMENT_H
#define CLAD_ANALYSIS_ALIGNMENT_H

#include "IR/Builder.h"

namespace clad {

inline constexpr int64_t WidestVector = 16;

/// An address is Offset more than a multiple of Align.
struct Phase {
  int64_t Align = 1, Offset = 0;
};

Phase alignmentOf(ir::Value *Pointer);

/// \p Pointer, by way of a type that is aligned to \p Bytes, which are 4 or
/// more.
ir::Value *markAligned(ir::Builder &B, ir::Value *Pointer, uint64_t Bytes);

} // namespace clad

#endif // CLAD_ANALYSIS_ALIGNMENT_H
