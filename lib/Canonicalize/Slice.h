//===- Slice.h - Computes values again, in another place ------------------===//

#ifndef CLAD_CANONICALIZE_SLICE_H
#define CLAD_CANONICALIZE_SLICE_H

#include "Analysis/Alignment.h"
#include "Analysis/Indices.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace clad {

/// What it takes to compute some values, with the branches around it.
class Slice {
public:
  /// Values from outside \p Within are taken as they are. Without it, only the
  /// arguments are.
  explicit Slice(ir::Op *Within) : Within(Within) {}
  virtual ~Slice() = default;

  /// Adds \p V and the branches that lead to \p User, where it is wanted.
  /// Returns false if that would take more than loads and arithmetic. The slice
  /// is then of no use.
  bool add(ir::Op &User, ir::Value *V);

  /// For each user, its value, or 0 if the user would not have run.
  using Results = llvm::MapVector<ir::Op *, ir::Value *>;
  /// Copies the slice of \p From. Of a loop around a user it copies one
  /// iteration, which \p Map or give() must supply.
  Results copy(ir::Block &From, ir::Builder &B, ir::ValueMap &Map);

  llvm::SetVector<ir::Op *> Ops;
  /// The values from outside, and those that are given.
  llvm::SetVector<ir::Value *> Free, Given;
  /// In the units of Cost.h.
  unsigned Cost = 0;

protected:
  /// Whether the Load or Exchange \p O would give the same in the new place.
  virtual bool canRepeat(ir::Op &O) = 0;
  /// Whether the lanes of a warp stay together, each in its place.
  virtual bool isOfWarp() { return false; }
  /// Whether give() makes \p V, so that its origins are not needed.
  virtual bool isGiven(ir::Value *) { return false; }
  virtual ir::Value *give(ir::Value *V, ir::Builder &) { return V; }

private:
  bool addValue(ir::Value *V);
  bool addPlace(ir::Op &O);
  ir::Value *valueOf(ir::Value *V, ir::Builder &B, ir::ValueMap &Map);

  ir::Op *Within;
  llvm::DenseSet<ir::Value *> Needed;
  llvm::DenseMap<ir::Op *, ir::Value *> Wanted;
};

/// Makes \p V, which is visible in \p From, visible at the end of \p To. It is
/// 0 there unless \p From ran. Only branches may lie between the two blocks.
ir::Value *liftOut(ir::Value *V, ir::Block *From, ir::Block *To);
/// Makes \p V visible at \p Later in the same way. Returns null if a loop is in
/// the way; with \p IsTrial, it only tells that.
ir::Value *liftTo(ir::Value *V, ir::Op &Later, bool IsTrial = false);

/// Copies the pure operations that make \p V, as far as \p Map lacks them. With
/// \p Within, only those inside that.
ir::Value *computeAgain(ir::Value *V, ir::Builder &B, ir::ValueMap &Map,
                        const ir::Op *Within = nullptr);

/// Builds \p P in 64 bits. \p Leaf gives each variable that is neither an
/// argument nor a division.
ir::Value *evaluate(ir::Builder &B, const Polynomial &P, const Indices &Index,
                    llvm::function_ref<ir::Value *(unsigned)> Leaf);

/// Builds the address of an \p Element, that many \p Bytes into \p Array, so
/// that its alignment is known to be \p Start.
ir::Value *addressIn(ir::Builder &B, ir::Value *Array, const ir::Type *Element,
                     const Polynomial &Bytes, Phase Start, const Indices &Index,
                     llvm::function_ref<ir::Value *(unsigned)> Leaf);

} // namespace clad

#endif // CLAD_CANONICALIZE_SLICE_H
