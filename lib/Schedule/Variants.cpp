//===- Variants.cpp - The kernels of one gradient -------------------------===//

#include "Schedule/Variants.h"

#include "Analysis/Registers.h"

namespace clad {

using namespace ir;

bool mayHaveAlternatives(Function &Kernel) {
  // Beyond this, `ptxas` takes too long over each.
  constexpr unsigned MostOps = 6000;
  return sizeOf(*Kernel.Body) <= MostOps && !Kernel.any([](Op &O) {
    return O.is(Opcode::Call) || O.is(Opcode::GridBarrier);
  });
}

bool limitRegisters(Function &Kernel, Variant &Own) {
  constexpr unsigned Crowded = 110, VeryCrowded = 220;
  unsigned Peak = peakRegisters(Kernel);
  if (Peak <= Crowded || Peak > 2 * MostRegisters)
    return false;
  Kernel.MostRegisters = Peak > VeryCrowded ? 128 : 96;
  Own.IsGuess = true;
  Own.Decisions.push_back("each thread has at most " +
                          std::to_string(Kernel.MostRegisters) + " registers");
  return true;
}

} // namespace clad
