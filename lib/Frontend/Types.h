//===- Types.h - Clang's types as IR types --------------------------------===//

#ifndef CLAD_FRONTEND_TYPES_H
#define CLAD_FRONTEND_TYPES_H

#include "Frontend/Names.h"
#include "IR/Builder.h"

namespace clad::frontend {

using ir::Opcode;
using ir::Value;

/// Whether an expression of type \p Ty is an IR value. All else is in memory.
bool isScalar(clang::QualType Ty);
inline bool isAggregate(clang::QualType Ty) {
  return !isScalar(Ty) && !Ty->isVoidType();
}

class Types {
public:
  Types(clang::ASTContext &Ctx, Names &Spell, ir::Module &M)
      : Ctx(Ctx), Spell(Spell), M(M) {}

  /// The type of an object. A reference is a pointer.
  const ir::Type *memory(clang::QualType Ty);
  /// The type of a scalar's value, or of an aggregate's address.
  const ir::Type *value(clang::QualType Ty);
  const ir::Type *pointerTo(clang::QualType Ty);

  /// The address of \p Field, which is no bit-field, in the object at \p Base.
  Value *field(ir::Builder &B, Value *Base, const clang::FieldDecl &Field);
  /// The address of the byte at \p Offset, which holds bit-fields.
  Value *bitFieldByte(ir::Builder &B, Value *Base,
                      const clang::RecordDecl &Record, uint64_t Offset);
  /// The address of a direct base that is not virtual.
  Value *base(ir::Builder &B, Value *Object,
              const clang::CXXRecordDecl &Derived,
              const clang::CXXRecordDecl &Base);
  bool hasBitFields(const ir::Type *Ty) const;

private:
  const ir::Type *scalar(clang::QualType Ty);
  const ir::Type *record(clang::QualType Ty);
  void addCopiedMember(ir::Type &Union, const clang::RecordDecl &Decl);
  void addFields(ir::Type &Record, const clang::RecordDecl &Decl);
  const ir::Type *record(const clang::RecordDecl &Decl) {
    return memory(Ctx.getCanonicalTagType(&Decl));
  }

  clang::ASTContext &Ctx;
  Names &Spell;
  ir::Module &M;
  llvm::DenseMap<const void *, const ir::Type *> Known;
  llvm::DenseMap<const clang::FieldDecl *, unsigned> FieldNumbers;
  llvm::DenseSet<const ir::Type *> WithBitFields;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_TYPES_H
