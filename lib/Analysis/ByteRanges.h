//===- ByteRanges.h - The bytes that each argument of a kernel touches ----===//

#ifndef CLAD_ANALYSIS_BYTERANGES_H
#define CLAD_ANALYSIS_BYTERANGES_H

#include "Analysis/Formulas.h"
#include "Analysis/PointsTo.h"

namespace clad {

/// A pointer among a kernel's arguments: a position and an offset in bytes.
using ArgumentPlace = std::pair<unsigned, int64_t>;

/// Where the pointer to the visible object \p Object is.
ArgumentPlace placeOf(const MemoryObject &Object);

struct ByteRanges {
  /// The members of a clad::detail::footprint.
  struct Footprint {
    Formula Read, Written, Period, Phase;
  };
  Formulas Code;
  /// A pointer that is absent touches nothing.
  std::map<ArgumentPlace, Footprint> Pointers;
};

/// The ranges are tightest once the loops of \p Kernel are raised.
ByteRanges findByteRanges(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_ANALYSIS_BYTERANGES_H
