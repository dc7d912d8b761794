//===- Type.h - Types of IR values and of the memory they address ---------===//
//
// A value is a scalar: a bool, an integer, a real or a pointer. Arrays and
// records only describe memory.
//
// All pointers are interchangeable, so there is no pointer cast. A pointer's
// element type says how the user declared it, which lets the emitter write
// `p[i].x` where it would otherwise need a cast; no pass depends on it for
// correctness.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_TYPE_H
#define CLAD_IR_TYPE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace clad::ir {

struct Type;

/// A data member or a base class.
struct Field {
  /// Empty if `object.Name` would not name it (a base, a reference, a capture).
  std::string Name;
  uint64_t Offset = 0;
  const Type *Ty = nullptr;
  bool IsConst = false;
};

struct Type {
  enum KindType : uint8_t { Void, Bool, Int, Real, Pointer, Array, Record };

  KindType Kind = Void;
  uint64_t Size = 0;
  uint64_t Align = 1;
  bool IsSigned = false;
  /// Of a narrow real: whether it has the exponent of a float.
  bool IsBfloat = false;
  /// C++ text that can stand before a declared name. Empty for pointers and
  /// arrays, which are spelled from their elements.
  std::string Spelling;
  /// The type of the value that a load gives. It differs from this type for
  /// aliases: enums, `long long`, `volatile float`, pointers to functions.
  const Type *Canonical = nullptr;

  /// Pointers and arrays.
  const Type *Element = nullptr;
  bool IsElementConst = false;
  uint64_t Count = 0;

  /// Records.
  std::vector<Field> Fields;
  bool IsUnion = false;
  /// Whether `T x;` compiles and runs no code, on entry or on exit.
  bool IsTrivial = true;

  bool isVoid() const { return Kind == Void; }
  bool isBool() const { return Kind == Bool; }
  bool isInt() const { return Kind == Int; }
  bool isReal() const { return Kind == Real; }
  /// Whether it is a real of 16 bits; see Legalize/NarrowReals.h.
  bool isNarrow() const { return Kind == Real && Size == 2; }
  bool isPointer() const { return Kind == Pointer; }
  bool isArray() const { return Kind == Array; }
  bool isRecord() const { return Kind == Record; }
  bool isScalar() const { return Kind >= Bool && Kind <= Pointer; }
  unsigned bits() const { return Size * 8; }
  /// The element of an array of any rank, or else this type.
  const Type *withoutArrays() const {
    return isArray() ? Element->withoutArrays() : this;
  }

  /// Whether this type, or one that it holds by value, satisfies \p Test.
  bool contains(llvm::function_ref<bool(const Type &)> Test) const;
  /// Whether it holds a scalar of kind \p K by value.
  bool contains(KindType K) const;
};

/// Owns types. All but records and aliases are unique, so compare addresses.
class TypeTable {
public:
  const Type *voidTy() { return scalar(Type::Void, 0, false); }
  const Type *boolTy() { return scalar(Type::Bool, 1, false); }
  /// \p Bits is 8, 16, 32, 64 or 128.
  const Type *intTy(unsigned Bits = 32, bool Signed = true) {
    return scalar(Type::Int, Bits / 8, Signed);
  }
  /// \p Bits is 32, 64, or 128 for `long double`.
  const Type *realTy(unsigned Bits = 64) {
    return scalar(Type::Real, Bits / 8, true);
  }
  const Type *narrowTy(bool IsBfloat);
  const Type *pointerTo(const Type *Element, bool IsConst = false);
  const Type *arrayOf(const Type *Element, uint64_t Count);
  /// A scalar in memory that C++ distinguishes from \p Canonical.
  const Type *alias(const Type *Canonical, llvm::StringRef Spelling);
  /// A record without fields. The caller adds them, so that they can point to
  /// the record itself.
  Type *createRecord(llvm::StringRef Spelling, uint64_t Size, uint64_t Align);

private:
  const Type *scalar(Type::KindType Kind, uint64_t Size, bool Signed);
  Type *create(Type::KindType Kind, uint64_t Size, uint64_t Align);

  std::deque<Type> Storage;
  std::map<std::tuple<Type::KindType, const Type *, uint64_t, bool>,
           const Type *>
      Unique;
};

/// The C++ declaration of \p Name with type \p Ty, or the type alone.
std::string spell(const Type *Ty, llvm::StringRef Name = "",
                  bool IsConst = false);

} // namespace clad::ir

#endif // CLAD_IR_TYPE_H
