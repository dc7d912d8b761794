//===- Ops.cpp - The instruction set, family by family --------------------===//

#include "Ops/Ops.h"

#include "Exec/Launch.h"
#include "Support/Report.h"

namespace clad::sim {

void doNothing(Warp &, const Instruction &, LaneMask) {}

static void sleepBriefly(Warp &W, const Instruction &, LaneMask) {
  W.notePoll();
}

// Hints about caches, time and dependent launches change no result, since each
// launch runs to its end before the next begins.
static bool decodeHint(Decoder &D) {
  if (!D.is("nanosleep") && !D.is("prefetch") && !D.is("prefetchu") &&
      !D.is("griddepcontrol") && !D.is("pmevent"))
    return false;
  D.takeAllStartingWith("");
  D.emit(D.is("nanosleep") ? sleepBriefly : doNothing, {}, {});
  return true;
}

bool decodeOperation(Decoder &D) {
  return decodeMove(D) || decodeMemory(D) || decodeComparison(D) ||
         decodeConversion(D) || decodeAtomic(D) || decodeCollective(D) ||
         decodeFloat(D) || decodeInteger(D) || decodeBitwise(D) ||
         decodeAsyncCopy(D) || decodeHint(D);
}

void reportUndecoded(Warp &W, const Instruction &I, LaneMask Lanes) {
  reportUnsupported(W.frame().Callee->Errors[I.Immediate] + "\n  in kernel " +
                    quote(W.launch().kernel().Name) + "\n  by " +
                    W.describe(firstLane(Lanes), I));
}

} // namespace clad::sim
