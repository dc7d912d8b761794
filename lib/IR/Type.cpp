//===- Type.cpp - Types of IR values and of the memory they address -------===//

#include "IR/Type.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace clad::ir {

bool Type::contains(llvm::function_ref<bool(const Type &)> Test) const {
  if (Test(*this))
    return true;
  if (isArray())
    return Element->contains(Test);
  return llvm::any_of(Fields,
                      [&](const Field &F) { return F.Ty->contains(Test); });
}

bool Type::contains(KindType K) const {
  return contains([K](const Type &Part) { return Part.Kind == K; });
}

static const char *scalarSpelling(Type::KindType Kind, uint64_t Size,
                                  bool Signed) {
  static constexpr std::array SignedNames = {"signed char", "short", "int",
                                             "long", "__int128"};
  static constexpr std::array UnsignedNames = {
      "unsigned char", "unsigned short", "unsigned", "unsigned long",
      "unsigned __int128"};
  static constexpr std::array RealNames = {"float", "double", "long double"};
  if (Kind == Type::Int)
    return (Signed ? SignedNames : UnsignedNames).at(llvm::Log2_64(Size));
  if (Kind == Type::Real)
    return RealNames.at(llvm::Log2_64(Size / 4));
  return Kind == Type::Bool ? "bool" : "void";
}

Type *TypeTable::create(Type::KindType Kind, uint64_t Size, uint64_t Align) {
  Type &Ty = Storage.emplace_back();
  Ty.Kind = Kind;
  Ty.Size = Size;
  Ty.Align = std::max<uint64_t>(Align, 1);
  Ty.Canonical = &Ty;
  return &Ty;
}

const Type *TypeTable::scalar(Type::KindType Kind, uint64_t Size, bool Signed) {
  const Type *&Slot = Unique[{Kind, nullptr, Size, Signed}];
  if (!Slot) {
    Type *Ty = create(Kind, Size, Size);
    Ty->IsSigned = Signed;
    Ty->Spelling = scalarSpelling(Kind, Size, Signed);
    Slot = Ty;
  }
  return Slot;
}

const Type *TypeTable::narrowTy(bool IsBfloat) {
  const Type *&Slot = Unique[{Type::Real, nullptr, 2, IsBfloat}];
  if (!Slot) {
    Type *Ty = create(Type::Real, 2, 2);
    Ty->IsSigned = true;
    Ty->IsBfloat = IsBfloat;
    Ty->Spelling = IsBfloat ? "clad::detail::bfloat16" : "clad::detail::half";
    Slot = Ty;
  }
  return Slot;
}

const Type *TypeTable::pointerTo(const Type *Element, bool IsConst) {
  const Type *&Slot = Unique[{Type::Pointer, Element, 0, IsConst}];
  if (!Slot) {
    Type *Ty = create(Type::Pointer, 8, 8);
    Ty->Element = Element;
    Ty->IsElementConst = IsConst;
    Slot = Ty;
  }
  return Slot;
}

const Type *TypeTable::arrayOf(const Type *Element, uint64_t Count) {
  const Type *&Slot = Unique[{Type::Array, Element, Count, false}];
  if (!Slot) {
    Type *Ty = create(Type::Array, Element->Size * Count, Element->Align);
    Ty->Element = Element;
    Ty->Count = Count;
    Slot = Ty;
  }
  return Slot;
}

const Type *TypeTable::alias(const Type *Canonical, llvm::StringRef Spelling) {
  Type &Ty = Storage.emplace_back(*Canonical);
  Ty.Spelling = Spelling;
  return &Ty;
}

Type *TypeTable::createRecord(llvm::StringRef Spelling, uint64_t Size,
                              uint64_t Align) {
  Type *Ty = create(Type::Record, Size, Align);
  Ty->Spelling = Spelling;
  return Ty;
}

std::string spell(const Type *Ty, llvm::StringRef Name, bool IsConst) {
  std::string Declarator = Name.str();
  if (!Ty->Spelling.empty())
    return (IsConst ? "const " : "") + Ty->Spelling +
           (Name.empty() ? "" : " ") + Declarator;
  if (Ty->isArray()) {
    if (Name.starts_with("*"))
      Declarator = "(" + Declarator + ")";
    return spell(Ty->Element,
                 Declarator + "[" + std::to_string(Ty->Count) + "]", IsConst);
  }
  return spell(Ty->Element, (IsConst ? "*const " : "*") + Declarator,
               Ty->IsElementConst);
}

} // namespace clad::ir
