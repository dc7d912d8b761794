//===- Messages.h - What messages mean for derivatives --------------------===//
//
// Other ranks may run other code. So all reals that are sent are useful, and
// all that are received are varied.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_MESSAGES_H
#define CLAD_ANALYSIS_MESSAGES_H

#include "Analysis/Activity.h"
#include "IR/Messages.h"

namespace clad {

/// The elements of the message at \p Buffer, before any cast to bytes. Void if
/// they are unknown.
const ir::Type *elementsOf(ir::Value *Buffer);
/// Whether they may be, or hold, reals.
bool mayCarryReals(ir::Value *Buffer);

/// The objects whose reals the logged message \p O moves in that way.
ObjectSet objectsMoved(const ir::Op &O, ir::Flow Way, const PointsTo &Mem);

/// Reports the call \p O, which \p Entry reaches, if it would lose a
/// derivative.
void diagnoseMessage(ir::Op &O, const ir::Function &Entry, const PointsTo &Mem,
                     const Activity &Act, Diagnostics &Diags);
/// Reports each message that would have to bring a tangent.
void refuseTangentMessages(ir::Function &Entry, const PointsTo &Mem,
                           const Activity &Act, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_ANALYSIS_MESSAGES_H
