//===- Stats.h - What a kernel did ----------------------------------------===//

#ifndef CLAD_SIM_EXEC_STATS_H
#define CLAD_SIM_EXEC_STATS_H

#include "PTX/Types.h"

#include <array>
#include <string>

namespace clad::sim {

struct Stats {
  using BySpace = std::array<uint64_t, NumSpaces>;

  uint64_t Launches = 0;
  /// Counted once for all the lanes that execute together.
  uint64_t Instructions = 0, Shuffles = 0, WarpBarriers = 0;
  /// Counted once for a block.
  uint64_t Barriers = 0;
  /// Counted for each thread.
  BySpace Atomics = {}, BytesLoaded = {}, BytesStored = {};

  std::string render(const std::string &KernelName) const;
};

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_STATS_H
