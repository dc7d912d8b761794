//===- Flows.h - What the runtime needs to notice a second name -----------===//
//
// The analyses take the caller's pointers to lead to different buffers. Each
// step and each access of host code tells the runtime what was concluded from
// that, and clad/Runtime/Host/Names.cuh holds it against the addresses.
//
// Host/WholeProgram.h puts these *flows* into Op::Data, one for each operand.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_FLOWS_H
#define CLAD_HOST_FLOWS_H

#include "Differentiator/Shadows.h"

namespace clad {

/// The bits of clad::detail::flow for \p Pointer and for what it leads to, or 0
/// if that cannot be the caller's. Memory that \p MayBePageable is freed
/// without the runtime's knowledge, so it must be the caller's for certain.
int64_t flowsOf(ir::Value *Pointer, const PointsTo &Mem, const Activity &Act,
                bool MayBePageable);

/// The flows of an operand of \p O, as the text of one more argument.
std::string flowsText(const ir::Op &O, unsigned Operand);

/// Tells the runtime of those among \p Ops that are accesses with flows, once
/// for each nest of loops.
void announceHostFlows(llvm::ArrayRef<ir::Op *> Ops, const Activity &Act,
                       Shadows &Shadow);

/// Tells it of the listed parameters of \p Entry.
void announceListed(ir::Function &Entry, const Shadows &Shadow);

} // namespace clad

#endif // CLAD_HOST_FLOWS_H
