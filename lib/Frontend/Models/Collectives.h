//===- Collectives.h - Reductions and scans, built from shuffles ----------===//
//
// The models of cooperative groups and of CUB share these. An item is a value
// of any trivially copyable type, and is passed around as its address.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_MODELS_COLLECTIVES_H
#define CLAD_FRONTEND_MODELS_COLLECTIVES_H

#include "Frontend/Models/Library.h"

namespace clad::frontend {

inline constexpr unsigned WarpSize = 32;

/// The position of this thread in its block.
Value *threadRank(ir::Builder &B);

/// The number of threads of a tile, or 0 for any other class.
unsigned tileSize(const clang::CXXRecordDecl *Class);

/// A new variable in shared memory.
Value *sharedPartials(ir::Module &M, const ir::Type *Ty);

/// Shuffles each scalar of the object \p From into \p To.
void shuffleObject(ir::Builder &B, const ir::Type *Ty, Value *To, Value *From,
                   ir::ShuffleKind Kind, Value *Mask, Value *Lane,
                   Value *Width);

/// Consecutive lanes of a warp that work together.
struct Lanes {
  /// The groups of \p Size lanes of a warp. If that is not a power of two,
  /// there is one.
  Lanes(ir::Builder &B, Value *Rank, unsigned Size);

  unsigned Size;
  /// For shuffles: a power of two.
  unsigned Width;
  Value *Lane, *Mask;
};

/// A functor or a function, and its address.
struct Functor {
  clang::QualType Ty;
  Value *Address = nullptr;
};

/// The functor that is argument \p I of \p Call.
Functor functorArgument(const Invocation &Call, unsigned I);

class Items {
public:
  /// Items of type \p Ty that \p Combiner joins; without one they are added.
  Items(Program &P, Invocation &Call, clang::QualType Ty,
        Functor Combiner = {});

  Value *create() { return B.allocaOf(Lowered); }
  Value *copyOf(Value *Item);
  void assign(Value *To, Value *From) { B.copy(To, From, Lowered); }
  Value *element(Value *Array, Value *I) { return B.index(Array, I, Lowered); }
  Value *element(Value *Array, unsigned I) { return element(Array, number(I)); }
  Value *zero();
  /// A new item that holds argument \p I, be that a number or an address.
  Value *argument(unsigned I);
  /// Makes \p Item the result of the call.
  Modelled give(Value *Item);
  /// An array of items in shared memory.
  Value *sharedArray(unsigned Count);

  /// A new item that holds the result of \p F.
  Value *apply(const Functor &F, llvm::ArrayRef<Value *> Arguments);
  Value *combine(Value *Left, Value *Right);
  void when(Value *Condition, llvm::function_ref<void()> Body);
  Value *number(unsigned N) { return P.M.constant(P.M.intTy(32, false), N); }

  Value *shuffled(const Lanes &Group, ir::ShuffleKind Kind, Value *Item,
                  Value *Lane);
  /// Leaves in \p Item the combination of the items from this lane up to lane
  /// \p End. If that is null, only lane 0 gets a meaningful one, of all lanes.
  void reduceDown(const Lanes &Group, Value *Item, Value *End);
  /// Leaves in \p Item the combination of the items up to this lane.
  void scan(const Lanes &Group, Value *Item, bool IsOwnFirst = false);

private:
  Value *combineNumbers(Value *Left, Value *Right);
  const clang::FunctionDecl *findOperator(const clang::CXXRecordDecl &Class,
                                          unsigned Arity);

  Program &P;
  Invocation &Call;
  ir::Builder &B;
  clang::QualType Ty;
  const ir::Type *Lowered;
  Functor Combiner;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_COLLECTIVES_H
