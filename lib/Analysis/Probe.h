//===- Probe.h - Addresses in a made-up launch ----------------------------===//
//
// Evaluates index arithmetic for threads in the interior of a large domain,
// where clamping and wrapping do nothing. What it finds is a guess, on which
// only speed may depend.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_PROBE_H
#define CLAD_ANALYSIS_PROBE_H

#include "Analysis/Uniformity.h"

#include <array>

namespace clad {

class Probe {
public:
  /// From one thread to another, along x, y and z.
  using Offset = std::array<int, 3>;
  /// The most that an offset may be along an axis.
  static constexpr int Radius = 4;

  /// Every loop is in its first iteration, but \p Advanced in its second. That
  /// is a For with constant bounds.
  explicit Probe(const Uniformity &Uniform, const ir::Op *Advanced = nullptr)
      : Uniform(Uniform), Advanced(Advanced) {}

  /// The integer or pointer \p V in the thread that is \p At from a typical
  /// one.
  std::optional<int64_t> valueOf(ir::Value *V, const Offset &At = {});

private:
  std::optional<int64_t> compute(ir::Value *V, const Offset &At);
  std::optional<int64_t> resultOf(ir::Op &O, const Offset &At);

  const Uniformity &Uniform;
  const ir::Op *Advanced;
  std::map<std::pair<ir::Value *, Offset>, std::optional<int64_t>> Known;
};

} // namespace clad

#endif // CLAD_ANALYSIS_PROBE_H
