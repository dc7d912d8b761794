//===- Stats.cpp - What a kernel did --------------------------------------===//

#include "Exec/Stats.h"

#include "Support/Report.h"

namespace clad::sim {

std::string Stats::render(const std::string &KernelName) const {
  std::string Text = "clad-sim: stats for " + KernelName + "\n";
  auto Line = [&](const std::string &Name, uint64_t Count) {
    Text += format("  %s: %lu\n", Name.c_str(), Count);
  };
  Line("launches", Launches);
  Line("instructions", Instructions);
  Line("global-atomics", Atomics[unsigned(Space::Global)]);
  Line("shared-atomics", Atomics[unsigned(Space::Shared)]);
  Line("shuffles", Shuffles);
  Line("block-barriers", Barriers);
  Line("warp-barriers", WarpBarriers);
  for (Space S : {Space::Global, Space::Shared, Space::Local, Space::Const}) {
    Line(format("%s-bytes-loaded", nameOf(S)), BytesLoaded[unsigned(S)]);
    if (S != Space::Const)
      Line(format("%s-bytes-stored", nameOf(S)), BytesStored[unsigned(S)]);
  }
  return Text;
}

} // namespace clad::sim
