//===- ElementTypes.h - Which floating-point types memory holds -----------===//
//
// A declared type does not say what memory holds: pools are bytes, dynamic
// shared memory has no type, and a fast copy moves anything as `int4`. So the
// accesses decide, and a declaration only speaks where they do not.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_ELEMENTTYPES_H
#define CLAD_ANALYSIS_ELEMENTTYPES_H

#include "Analysis/PointsTo.h"

#include "llvm/ADT/SetVector.h"

#include <set>

namespace clad {

/// Whether an access sees the bytes of a floating-point value as another type.
enum class Pun : uint8_t {
  No,
  /// The memory is a pool, of which this part may hold something else.
  Maybe,
  Surely
};

class ElementTypes {
public:
  using TypeSet = llvm::SmallSetVector<const ir::Type *, 2>;

  ElementTypes(ir::Function &Entry, const PointsTo &Mem);

  /// The floating-point types that the object \p Id holds.
  const TypeSet &realsIn(unsigned Id) const { return Objects[Id].Reals; }
  /// Those of all that \p Pointer may point to.
  TypeSet realsAt(ir::Value *Pointer) const;
  /// Whether it is loaded or stored as one, by the program or by its caller.
  bool isUsedAsReal(unsigned Id) const { return Objects[Id].IsUsedAsReal; }
  /// Whether that is so under its own name, and not only by a pointer that may
  /// lead there.
  bool isNamedAsReal(unsigned Id) const { return !Objects[Id].Extents.empty(); }

  /// Whether \p Pointer leads to an integer member that lies in no union, of a
  /// record that has floating-point members too, or that the object \p Id is
  /// made of. A vector such as `int4` may be room for anything.
  bool isPlainMember(ir::Value *Pointer, unsigned Id) const;

  Pun punOf(const ir::Op &Access) const;
  Pun punOf(const ir::Op &Access, unsigned Id) const;

  /// Notes that values of type \p Real are copied to \p Pointer, and returns
  /// whether that is news.
  bool addCopied(ir::Value *Pointer, const ir::Type *Real);

private:
  struct Facts {
    TypeSet Reals;
    /// Those that are computed with, and not only moved.
    TypeSet Computed;
    /// Those that are only moved, as members, which may stand for any type.
    TypeSet Moved;
    /// The bytes that are accessed as floating-point values, as far as their
    /// offsets are constant.
    std::set<std::pair<int64_t, int64_t>> Extents;
    bool IsUsedAsReal = false;
    /// What its declaration, or a host program, says that it is made of.
    const ir::Type *Declared = nullptr;
  };

  void note(const ir::Op &Access, bool IsOnlyMoved);
  Pun punOfReal(const ir::Op &Access, unsigned Id) const;

  const PointsTo &Mem;
  std::vector<Facts> Objects;
};

/// The floating-point types that \p Ty is made of.
ElementTypes::TypeSet realsOf(const ir::Type *Ty);

} // namespace clad

#endif // CLAD_ANALYSIS_ELEMENTTYPES_H
