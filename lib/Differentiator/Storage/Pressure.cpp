//===- Pressure.cpp - How many registers a gradient wants -----------------===//

#include "Differentiator/Storage/Pressure.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Registers.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

bool waitsInLoop(Function &Entry) {
  PointsTo Mem(Entry);
  return Entry.any([&](Op &L) {
    return L.isLoop() && !constantIterations(L) && L.any([&](Op &O) {
      return O.is(Opcode::Load) && Mem.isIn(O.operand(0), Space::Global);
    });
  });
}

} // namespace

void markCrowded(Function &Entry) {
  // With fewer the limit would not bind, and with more it would spill too much.
  constexpr unsigned Least = 128;
  unsigned Peak = peakRegisters(Entry);
  if (Peak > Least && Peak <= MostRegisters && waitsInLoop(Entry))
    Builder(Entry.Body->front()).inert("clad::detail::limit_registers()", {});
}

} // namespace clad
