//===- Builtins.h - The functions that the driver supplies ----------------===//

#ifndef CLAD_SIM_EXEC_BUILTINS_H
#define CLAD_SIM_EXEC_BUILTINS_H

#include "Exec/Warp.h"

#include <functional>

namespace clad::sim {

/// Carries out call \p I to a function without a body: printf, assert, malloc
/// or free. Any other is an error.
void callBuiltin(Warp &W, const Function &Callee, const Instruction &I,
                 LaneMask Lanes);

/// Reads the given number of bytes, at most 8, at a device address.
using DeviceReader = std::function<uint64_t(uint64_t, unsigned)>;

/// Formats as the device's printf does, which packs its arguments in a buffer.
/// Sets \p Count to how many of them it read.
std::string formatDeviceText(uint64_t Format, uint64_t Arguments,
                             const DeviceReader &Read, unsigned &Count);

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_BUILTINS_H
