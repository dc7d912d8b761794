//===- Owners.h - Listed objects whose pointers change --------------------===//
//
// The derivative of an object takes the shadow of each pointer that the object
// takes. clad/Runtime/Owners.h then moves the caller's seeds to the buffers
// that the object ends with, or brings their tangents back to the caller.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_OWNERS_H
#define CLAD_HOST_OWNERS_H

#include "Analysis/Activity.h"

namespace clad {

class Shadows;

/// Whether \p Ty is a vector of plain data with reals, or of such vectors.
bool isVectorOfReals(const ir::Type *Ty);
/// Whether \p Ty is a Kokkos::View of floating-point numbers.
bool isViewOfNumbers(const ir::Type *Ty);

/// Adds to \p Entry what the runtime must hear of. \p Primal lists the
/// operations that will run, and no store among them has a shadow's yet.
void watchOwners(ir::Function &Entry, llvm::ArrayRef<ir::Op *> Primal,
                 const PointsTo &Mem, const Activity &Act, Shadows &Shadow,
                 bool IsReverse);

} // namespace clad

#endif // CLAD_HOST_OWNERS_H
