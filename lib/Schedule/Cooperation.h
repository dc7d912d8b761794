//===- Cooperation.h - For passes in which threads do each other's work ---===//

#ifndef CLAD_SCHEDULE_COOPERATION_H
#define CLAD_SCHEDULE_COOPERATION_H

#include "Analysis/PointsTo.h"
#include "Analysis/Uniformity.h"
#include "Canonicalize/Slice.h"

namespace clad {

/// Has the launcher provide at least \p Bytes of dynamic shared memory for each
/// thread, and gives the value of Role::Room. All users share that room.
ir::Value *reserveRoom(ir::Function &Kernel, uint64_t Bytes);

/// The objects to which \p O does anything but add, and their aliases.
ObjectSet examinedBy(ir::Op &O, const PointsTo &Mem);

/// Whether \p O is an access that may be to a thread's own memory.
bool mayBeLocal(const ir::Op &O, const PointsTo &Mem);

/// Adds \p Sum to \p Element unless it is 0, in which case the element need not
/// exist.
void addUnlessZero(ir::Builder &B, ir::Value *Element, ir::Value *Sum);

/// The coordinate or extent that is to \p First as \p Axis is to x.
ir::Value *along(ir::Builder &B, ir::Geometry First, unsigned Axis);

/// \p V, of 4 or 8 bytes, in a form that the compiler cannot look through.
ir::Value *pin(ir::Builder &B, ir::Value *V);

/// Whether this is the second of two launches.
ir::Value *secondLaunch(ir::Builder &B);

/// The thread's place in its warp.
ir::Value *laneOf(ir::Builder &B);

/// Whether each block of \p Kernel could do the work of several. \p MayWait
/// allows the barriers that one with shared memory then needs.
bool canLoopOverBlocks(ir::Function &Kernel, bool MayWait = false);
/// Makes it so, and returns the loop. The launcher then shrinks the grid.
ir::Op &putInBlockLoop(ir::Function &Kernel);

/// Whether rotateLoops would serve \p For better than interchangeLoops.
bool prefersRotation(ir::Op &For, const PointsTo &Mem,
                     const Uniformity &Uniform);

} // namespace clad

#endif // CLAD_SCHEDULE_COOPERATION_H
