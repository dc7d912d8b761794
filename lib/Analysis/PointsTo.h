//===- PointsTo.h - What pointers point to, and what operations touch -----===//
//
// A flow-insensitive points-to analysis of a function and all that it calls.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_POINTSTO_H
#define CLAD_ANALYSIS_POINTSTO_H

#include "IR/IR.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SparseBitVector.h"

namespace clad {

/// A piece of memory, or a family of pieces that are not told apart.
struct MemoryObject {
  enum KindType : uint8_t {
    Local,    ///< An Alloca.
    Heap,     ///< What an Allocate gives.
    Variable, ///< A global.
    Argument, ///< What a parameter of the entry, or a Scratch, points to.
    Nested,   ///< What a pointer points to that its parent held on entry.
    Foreign   ///< What an External, or an integer, may point to.
  };
  KindType Kind;
  /// The pointer that stands for it; for a nested object, for its outermost.
  ir::Value *Root = nullptr;
  const ir::Type *Declared = nullptr;
  ir::Space Where = ir::Space::Global;
  bool IsAdjoint = false;
  /// Of a nested object. Without an offset, it stands for all such pointers.
  unsigned Parent = 0;
  std::optional<int64_t> Offset = std::nullopt;
  /// Whether a launcher can see its address in the kernel's arguments.
  bool IsVisible = false;
  /// Whether it can be taken to overlap nothing else.
  bool IsIsolated = false;

  /// Whether it exists before the entry function is called, and after.
  bool isOutside() const {
    return Kind != Local && Kind != Heap && Where != ir::Space::Shared;
  }
};

using ObjectSet = llvm::SparseBitVector<>;

/// What an operation may do, nested operations and callees included.
struct Effects {
  ObjectSet Reads, Writes;
  /// Whether it orders memory between threads, or may.
  bool Synchronises = false;
  /// Whether it does anything that must happen exactly once, besides writing.
  bool IsObservable = false;

  bool isRepeatable() const {
    return Writes.empty() && !Synchronises && !IsObservable;
  }
  /// Adds \p Other, and returns whether that changed anything.
  bool merge(const Effects &Other);
};

class PointsTo {
public:
  /// Follows `Entry.HasDistinctArguments`. The answers stay true while
  /// operations move or go, but new pointers are known only if Index and Field
  /// derive them from old ones.
  explicit PointsTo(ir::Function &Entry);

  unsigned size() const { return Objects.size(); }
  const MemoryObject &operator[](unsigned Id) const { return Objects[Id]; }
  const ObjectSet &targets(ir::Value *Pointer) const;
  /// The objects to which pointers in the object \p Id may point.
  const ObjectSet &contents(unsigned Id) const { return Contents[Id]; }
  /// The targets of \p Pointer, their contents, and so on.
  ObjectSet reachableFrom(ir::Value *Pointer) const;
  bool allTargets(ir::Value *Pointer,
                  llvm::function_ref<bool(const MemoryObject &)> Test) const;
  /// Whether \p Pointer can only point into \p Where.
  bool isIn(ir::Value *Pointer, ir::Space Where) const;

  /// All objects that may overlap one of \p Set.
  ObjectSet aliasesOf(const ObjectSet &Set) const;
  Effects effectsOf(ir::Op &O) const;
  /// What the whole program does.
  const Effects &total() const { return Summaries.find(&Entry)->second; }

  /// What the kernels of a host program can reach, and what they may write.
  const ObjectSet &onDevice() const { return OnDevice; }
  const ObjectSet &writtenOnDevice() const { return WrittenOnDevice; }
  /// The objects whose addresses became integers.
  const ObjectSet &exposed() const { return Exposed; }
  /// The objects that handles and descriptors were given, and the twins of
  /// arrays.
  const ObjectSet &hidden() const { return Hidden; }
  /// \p Found, its contents, and so on.
  ObjectSet closureOf(ObjectSet Found) const;

private:
  unsigned objectFor(const void *Key, int64_t Detail, const MemoryObject &New);
  unsigned nestedIn(unsigned Parent, std::optional<int64_t> Offset,
                    const ir::Type *Pointer);
  /// The elements of an object at an offset, that hold a kind of pointer.
  /// Either may be unknown.
  using Cell = std::pair<std::optional<int64_t>, const ir::Type *>;
  const ir::Type *kindOf(const ir::Type *Pointer) const;
  Cell cellAt(ir::Value *Pointer, unsigned Id, const ir::Type *Ty) const;
  void store(unsigned Id, Cell Where, const ObjectSet &Pointees);
  ObjectSet load(unsigned Id, Cell Where, const ir::Type *Ty);
  void solve();
  bool findUntyped(llvm::ArrayRef<ir::Function *> Functions);
  void flow(ir::Value *From, ir::Value *To);
  void point(ir::Value *Pointer, unsigned Id);
  void addVariable(ir::Value *V);
  void transfer(ir::Op &O);
  void transferAccess(ir::Op &O);
  void transferLink(ir::Op &O);
  ObjectSet linkedBy(ir::Op &O) const;
  void transferExternal(ir::Op &O);
  void transferCopy(ir::Op &O);
  void transferTexels(ir::Op &O);
  unsigned foreignOf(const ir::Type *Pointer);
  void findOnDevice();
  bool mayOverlap(const MemoryObject &A, const MemoryObject &B) const;
  void addOwnEffects(ir::Op &O, Effects &Sum) const;

  ir::Function &Entry;
  std::deque<MemoryObject> Objects;
  std::deque<ObjectSet> Contents;
  std::vector<ObjectSet> Aliases;
  std::map<std::pair<const void *, int64_t>, unsigned> Ids;
  std::map<ir::Value *, ObjectSet> Targets;
  /// Objects whose addresses became integers.
  ObjectSet Exposed;
  ObjectSet Hidden;
  /// The pointers that are stored into each object.
  std::deque<std::map<Cell, ObjectSet>> Stored;
  /// Variables that code which we cannot see may change, and the function's own
  /// memory that they point to.
  ObjectSet Nameable;
  ObjectSet OnDevice, WrittenOnDevice;
  /// The objects that are adjoints or tangents.
  ObjectSet Derivatives;
  llvm::DenseMap<int64_t, ir::Op *> Pushes;
  /// Roots of the objects whose pointers are loaded at unknown offsets.
  llvm::DenseSet<ir::Value *> Collapsed;
  /// Addresses from which a pointer of any kind may be loaded.
  llvm::DenseSet<ir::Value *> Untyped;
  llvm::DenseMap<ir::Function *, Effects> Summaries;
  bool Changed = false;
};

/// Whether operand 0 of \p O is the address of an element that it reads or
/// writes.
bool isAccess(const ir::Op &O);
/// The type of that element.
const ir::Type *accessedType(const ir::Op &O);

/// Whether pointers may be among what \p Copy moves.
bool mayCopyPointers(const ir::Op &Copy);

/// Calls \p Visit with each pair of values of which the first flows into the
/// second through the branch, loop or call \p O.
void forEachEdge(ir::Op &O,
                 llvm::function_ref<void(ir::Value *, ir::Value *)> Visit);

} // namespace clad

#endif // CLAD_ANALYSIS_POINTSTO_H
