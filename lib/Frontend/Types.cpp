//===- Types.cpp - Clang's types as IR types ------------------------------===//

#include "Frontend/Types.h"
#include "Frontend/Models/Kokkos.h"

#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/BitVector.h"

using namespace clang;

namespace clad::frontend {

static bool isReal(QualType Ty) {
  return Ty->isSpecificBuiltinType(BuiltinType::Float) ||
         Ty->isSpecificBuiltinType(BuiltinType::Double) ||
         Ty->isSpecificBuiltinType(BuiltinType::LongDouble);
}

bool isScalar(QualType Ty) {
  return isReal(Ty) || Ty->isPointerType() || Ty->isReferenceType() ||
         Ty->isNullPtrType() ||
         (Ty->isIntegralOrEnumerationType() && !Ty->isBitIntType());
}

const ir::Type *Types::pointerTo(QualType Ty) {
  if (Ty->isFunctionType())
    return M.pointerTo(M.voidTy());
  if (const IncompleteArrayType *Array = Ctx.getAsIncompleteArrayType(Ty))
    return pointerTo(Array->getElementType());
  return M.pointerTo(memory(Ty), Ctx.getBaseElementType(Ty).isConstQualified());
}

const ir::Type *Types::value(QualType Ty) {
  return isAggregate(Ty) ? pointerTo(Ty.getUnqualifiedType())
                         : memory(Ty)->Canonical;
}

const ir::Type *Types::scalar(QualType Ty) {
  if (Ty->isNullPtrType())
    return M.pointerTo(M.voidTy());
  if (Ty->isReferenceType())
    return pointerTo(Ty->getPointeeType());

  const ir::Type *Canonical = nullptr;
  if (Ty->isPointerType())
    Canonical = pointerTo(Ty->getPointeeType());
  else if (isReal(Ty))
    Canonical = M.realTy(Ctx.getTypeSize(Ty));
  else if (Ctx.getIntWidth(Ty) == 1)
    Canonical = M.boolTy();
  else
    Canonical =
        M.intTy(Ctx.getTypeSize(Ty), Ty->isSignedIntegerOrEnumerationType());

  bool IsSame = Ty->isPointerType()
                    ? !Ty->isFunctionPointerType()
                    : Ty->isSpecificBuiltinType(BuiltinType::UInt) ||
                          Spell.specifier(Ty) == Canonical->Spelling;
  if (IsSame && !Ty.isVolatileQualified())
    return Canonical;
  return M.alias(Canonical, Spell.specifier(Ty));
}

const ir::Type *Types::memory(QualType Ty) {
  Ty = Ty.getCanonicalType();
  if (const ArrayType *Array = Ctx.getAsArrayType(Ty)) {
    const auto *Fixed = dyn_cast<ConstantArrayType>(Array);
    return M.arrayOf(memory(Array->getElementType()),
                     Fixed ? Fixed->getZExtSize() : 0);
  }
  if (Ty->isVoidType() || Ty->isFunctionType() || Ty->isPlaceholderType())
    return M.voidTy();

  bool IsVolatile = Ty.isVolatileQualified() && isScalar(Ty);
  Ty = Ty.getUnqualifiedType();
  if (IsVolatile)
    Ty.addVolatile();
  if (const ir::Type *Lowered = Known.lookup(Ty.getAsOpaquePtr()))
    return Lowered;
  if (!isScalar(Ty))
    return record(Ty);
  const ir::Type *Lowered = scalar(Ty);
  return Known.try_emplace(Ty.getAsOpaquePtr(), Lowered).first->second;
}

const ir::Type *Types::record(QualType Ty) {
  const RecordDecl *Decl = Ty->getAsRecordDecl();
  bool IsComplete = !Ty->isIncompleteType() && !(Decl && Decl->isInvalidDecl());
  ir::Type *Record = M.createRecord(
      Spell.specifier(Ty),
      IsComplete ? Ctx.getTypeSizeInChars(Ty).getQuantity() : 1,
      IsComplete ? Ctx.getTypeAlignInChars(Ty).getQuantity() : 1);
  Known[Ty.getAsOpaquePtr()] = Record;
  if (!IsComplete)
    return Record;
  if (Decl) {
    addFields(*Record, *Decl->getDefinition());
    return Record;
  }

  // A complex number, a vector, a pointer to member or an unusual number.
  const ir::Type *Part = M.intTy(8 * std::min<uint64_t>(Record->Align, 8));
  if (const auto *Complex = Ty->getAs<ComplexType>())
    Part = memory(Complex->getElementType());
  else if (const auto *Vector = Ty->getAs<VectorType>())
    Part = memory(Vector->getElementType());
  for (uint64_t Offset = 0; Offset < Record->Size; Offset += Part->Size)
    Record->Fields.push_back({"", Offset, Part});
  return Record;
}

/// Marks the bytes of an object at \p Offset that are not padding.
static void markBytes(const ir::Type &Ty, uint64_t Offset,
                      llvm::BitVector &Bytes) {
  if (Ty.isScalar())
    Bytes.set(Offset, Offset + Ty.Size);
  for (uint64_t I = 0; I < Ty.Count; ++I)
    markBytes(*Ty.Element, Offset + I * Ty.Element->Size, Bytes);
  for (const ir::Field &Part : Ty.Fields)
    markBytes(*Part.Ty, Offset + Part.Offset, Bytes);
}

// The builder copies a union as the first of its largest members. This adds one
// for the purpose: the member that best keeps derivatives, and whatever bytes
// of the others lie outside it.
void Types::addCopiedMember(ir::Type &Union, const RecordDecl &Decl) {
  auto Rank = [](const ir::Type *Ty) {
    return std::tuple(Ty->contains(ir::Type::Real),
                      Ty->contains(ir::Type::Pointer), !Ty->isBool(), Ty->Size);
  };
  const ir::Type *Best = nullptr;
  llvm::BitVector Missing(Union.Size), Covered(Union.Size);
  for (const FieldDecl *Field : Decl.fields()) {
    if (Field->isBitField()) {
      Missing.set(0, llvm::divideCeil(Field->getBitWidthValue(), 8));
      continue;
    }
    const ir::Type *Member = memory(Field->getType());
    markBytes(*Member, 0, Missing);
    if (!Best || Rank(Member) > Rank(Best))
      Best = Member;
  }
  ir::Type *Copied = M.createRecord(Union.Spelling, Union.Size, Union.Align);
  if (Best) {
    markBytes(*Best, 0, Covered);
    Copied->Fields.push_back({"", 0, Best});
  }
  Missing.reset(Covered);
  for (int First = Missing.find_first(); First >= 0;) {
    int End = Missing.find_next_unset(First);
    End = End < 0 ? Missing.size() : End;
    Copied->Fields.push_back({"", static_cast<uint64_t>(First),
                              M.arrayOf(M.intTy(8, false), End - First)});
    First = Missing.find_next(End - 1);
  }
  bool IsEnough = Best && Best->Size == Union.Size && Missing.none();
  Union.Fields.push_back({"", 0, IsEnough ? Best : Copied});
}

void Types::addFields(ir::Type &Record, const RecordDecl &Decl) {
  const ASTRecordLayout &Layout = Ctx.getASTRecordLayout(&Decl);
  Record.IsUnion = Decl.isUnion();
  if (const auto *Class = dyn_cast<CXXRecordDecl>(&Decl)) {
    Record.IsTrivial =
        Class->hasTrivialDefaultConstructor() &&
        Class->hasTrivialDestructor() && !Class->isLambda() &&
        !Class->hasUninitializedReferenceMember() &&
        llvm::none_of(Class->ctors(), [](const CXXConstructorDecl *C) {
          return C->isDefaultConstructor() && C->isDeleted();
        });
    if (Layout.hasOwnVFPtr())
      Record.Fields.push_back({"", 0, M.pointerTo(M.voidTy())});
    for (const CXXBaseSpecifier &Specifier : Class->bases()) {
      const CXXRecordDecl *Base = Specifier.getType()->getAsCXXRecordDecl();
      if (Base->isEmpty())
        continue;
      CharUnits Offset = Specifier.isVirtual()
                             ? Layout.getVBaseClassOffset(Base)
                             : Layout.getBaseClassOffset(Base);
      Record.Fields.push_back(
          {"", static_cast<uint64_t>(Offset.getQuantity()), record(*Base)});
      Record.IsTrivial &= Record.Fields.back().Ty->IsTrivial;
    }
  }

  if (isViewTracker(Decl)) {
    Record.IsUnion = false;
    Record.Fields.push_back({"m_record_bits", 0, M.intTy(64, false)});
    return;
  }

  uint64_t NextByte = 0;
  if (Decl.isUnion())
    addCopiedMember(Record, Decl);
  for (const FieldDecl *Field : Decl.fields()) {
    uint64_t Bit = Layout.getFieldOffset(Field->getFieldIndex());
    if (Field->isBitField()) {
      WithBitFields.insert(&Record);
      for (NextByte = std::max(NextByte, Bit / 8);
           NextByte * 8 < Bit + Field->getBitWidthValue(); ++NextByte)
        Record.Fields.push_back({"", NextByte, M.intTy(8, false)});
      continue;
    }
    QualType Ty = Field->getType();
    const ir::Type *Lowered = memory(Ty);
    bool IsConst = Ctx.getBaseElementType(Ty).isConstQualified();
    Record.IsTrivial &= !IsConst && !Lowered->contains([](const ir::Type &T) {
      return !T.IsTrivial;
    });
    FieldNumbers[Field] = Record.Fields.size();
    // CUDA keeps these reals in an integer.
    if (Decl.getName() == "__half" || Decl.getName() == "__nv_bfloat16") {
      Record.Fields.push_back({"", 0, M.narrowTy(Decl.getName() != "__half")});
      continue;
    }
    Record.Fields.push_back(
        {Ty->isReferenceType() ? "" : Field->getNameAsString(), Bit / 8,
         Lowered, IsConst});
  }
}

Value *Types::field(ir::Builder &B, Value *Base, const FieldDecl &Field) {
  const ir::Type *Record = record(*Field.getParent());
  return B.field(Base, Record, FieldNumbers.lookup(&Field));
}

static unsigned numberOf(const ir::Type *Record, uint64_t Offset,
                         const ir::Type *Part) {
  return llvm::find_if(Record->Fields,
                       [&](const ir::Field &F) {
                         return F.Offset == Offset && F.Ty == Part;
                       }) -
         Record->Fields.begin();
}

Value *Types::bitFieldByte(ir::Builder &B, Value *Base,
                           const RecordDecl &Record, uint64_t Offset) {
  const ir::Type *Lowered = record(Record);
  return B.field(Base, Lowered, numberOf(Lowered, Offset, M.intTy(8, false)));
}

Value *Types::base(ir::Builder &B, Value *Object, const CXXRecordDecl &Derived,
                   const CXXRecordDecl &Base) {
  int64_t Offset =
      Ctx.getASTRecordLayout(&Derived).getBaseClassOffset(&Base).getQuantity();
  if (Base.isEmpty())
    return Offset ? B.index(Object, M.constant(M.intTy(), Offset), M.intTy(8))
                  : Object;
  const ir::Type *Record = record(Derived);
  return B.field(Object, Record, numberOf(Record, Offset, record(Base)));
}

bool Types::hasBitFields(const ir::Type *Ty) const {
  return Ty->contains(
      [&](const ir::Type &Part) { return WithBitFields.contains(&Part); });
}

} // namespace clad::frontend
