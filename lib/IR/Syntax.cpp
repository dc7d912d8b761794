//===- Syntax.cpp - What the printer and the parser agree on --------------===//

#include "IR/Syntax.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::ir::syntax {

using Names = std::vector<llvm::StringRef>;

static Names comparisonNames() {
  Names List(static_cast<unsigned>(Opcode::Eq));
  for (unsigned I = List.size(); I <= static_cast<unsigned>(Opcode::Ge); ++I)
    List.push_back(mnemonic(static_cast<Opcode>(I)));
  return List;
}

llvm::ArrayRef<llvm::StringRef> kindNames(Opcode Code) {
  static const Names Sharings = {"unknown", "scattered", "owned",
                                 "neighbouring", "block"};
  static const std::map<Opcode, Names> Table = {
      {Opcode::Geometry,
       {"thread_x", "thread_y", "thread_z", "block_x", "block_y", "block_z",
        "block_dim_x", "block_dim_y", "block_dim_z", "grid_dim_x", "grid_dim_y",
        "grid_dim_z"}},
      {Opcode::Atomic, {"add", "sub", "min", "max", "exch", "cas", "other"}},
      {Opcode::Barrier, {"plain", "count", "and", "or"}},
      {Opcode::Shuffle, {"index", "up", "down", "xor"}},
      {Opcode::Tiles, {"product", "gated_product", "transpose"}},
      {Opcode::Vote, {"all", "any", "ballot", "match", "active"}},
      {Opcode::Accumulate, Sharings},
      {Opcode::Exchange, Sharings},
      {Opcode::Store, Sharings},
      {Opcode::For, comparisonNames()},
      {Opcode::Iterations, comparisonNames()}};
  auto It = Table.find(Code);
  if (It == Table.end())
    return {};
  return It->second;
}

std::optional<int64_t> defaultKind(Opcode Code) {
  switch (Code) {
  case Opcode::For:
  case Opcode::Iterations:
    return static_cast<int64_t>(Opcode::Lt);
  case Opcode::Geometry:
  case Opcode::Atomic:
  case Opcode::Shuffle:
  case Opcode::Tiles:
  case Opcode::Vote:
  case Opcode::Field:
  case Opcode::Scratch:
  case Opcode::Push:
  case Opcode::Pop:
    return std::nullopt;
  default:
    return 0;
  }
}

llvm::ArrayRef<llvm::StringRef> spaceNames() {
  static const Names List = {"local", "shared", "global", "constant"};
  return List;
}

llvm::ArrayRef<llvm::StringRef> roleNames() {
  static const Names List = {
#define CLAD_ROLE(Name, Spelling) Spelling,
#include "IR/Roles.def"
  };
  return List;
}

llvm::ArrayRef<llvm::StringRef> effectNames() {
  static const Names List = {"none",       "read",   "write",
                             "read_write", "handle", "descriptor"};
  return List;
}

llvm::ArrayRef<std::pair<llvm::StringRef, bool Attributes::*>> flags() {
  static const std::pair<llvm::StringRef, bool Attributes::*> List[] = {

#define CLAD_FLAG(Name, Spelling) {Spelling, &Attributes::Name},
#include "IR/Flags.def"
  };
  return List;
}

llvm::ArrayRef<std::pair<llvm::StringRef, std::string Attributes::*>>
strings() {
  static const std::pair<llvm::StringRef, std::string Attributes::*> List[] = {
      {"text", &Attributes::Text},
      {"spelling", &Attributes::Spelling},
      {"reason", &Attributes::Reason}};
  return List;
}

const Type *builtinType(llvm::StringRef Name, Module &M) {
  if (Name == "void")
    return M.voidTy();
  if (Name == "bool")
    return M.boolTy();
  if (Name == "f16" || Name == "bf16")
    return M.narrowTy(Name == "bf16");
  unsigned Bits = 0;
  if (Name.empty() || Name.drop_front().getAsInteger(10, Bits) ||
      !llvm::is_contained({8U, 16U, 32U, 64U, 128U}, Bits))
    return nullptr;
  if (Name[0] == 'i' || Name[0] == 'u')
    return M.intTy(Bits, Name[0] == 'i');
  return Name[0] == 'f' && Bits >= 32 ? M.realTy(Bits) : nullptr;
}

llvm::ArrayRef<std::pair<llvm::StringRef, llvm::StringRef>> literalSuffixes() {
  static const std::pair<llvm::StringRef, llvm::StringRef> List[] = {
      {"ul", "u64"}, {"u", "u32"}, {"l", "i64"}, {"f", "f32"}};
  return List;
}

static const Type *operandType(const Op &O, unsigned Number) {
  return Number < O.numOperands() ? O.operand(Number)->Ty : nullptr;
}

static const Type *pointee(const Op &O) {
  const Type *Pointer = operandType(O, 0);
  return Pointer && Pointer->isPointer() ? Pointer->Element : nullptr;
}

static const Type *addressOf(const Op &O, const Type *Ty) {
  const Type *Base = operandType(O, 0);
  return Ty ? O.module().pointerTo(Ty, Base && Base->IsElementConst) : nullptr;
}

const Type *impliedSubject(const Op &O) {
  return O.is(Opcode::Index) || O.is(Opcode::Field) ? pointee(O) : nullptr;
}

const Type *impliedResult(const Op &O, unsigned Number) {
  Module &M = O.module();
  if (O.Code <= Opcode::Not)
    return operandType(O, 0);
  if (O.isComparison())
    return M.boolTy();
  switch (O.Code) {
  case Opcode::Detach:
  case Opcode::Iterations:
  case Opcode::Scratch:
    return operandType(O, 0);
  case Opcode::Select:
  case Opcode::Gate:
  case Opcode::Atomic:
  case Opcode::Exchange:
  case Opcode::Shuffle:
    return operandType(O, 1);
  case Opcode::Math:
    return operandType(O, O.Text == "jn" || O.Text == "yn" ? 1 : 0);
  case Opcode::Geometry:
    return M.intTy(32, false);
  case Opcode::Tiles:
    return M.realTy(32);
  case Opcode::Distance:
    return M.intTy(64);
  case Opcode::Launch:
  case Opcode::Copy:
  case Opcode::Fill:
    return M.intTy();
  case Opcode::Index:
    return addressOf(O, O.Ty);
  case Opcode::Field:
    return O.Ty && static_cast<uint64_t>(O.Imm) < O.Ty->Fields.size()
               ? addressOf(O, O.Ty->Fields[O.Imm].Ty)
               : nullptr;
  case Opcode::Alloca:
  case Opcode::Allocate:
    return O.Ty ? M.pointerTo(O.Ty) : nullptr;
  case Opcode::Load: {
    const Type *Ty = pointee(O);
    if (!Ty || !Ty->isScalar())
      return nullptr;
    return Ty->isPointer() ? Ty : Ty->Canonical;
  }
  case Opcode::Barrier:
    return O.kind<BarrierKind>() == BarrierKind::Count ? M.intTy() : M.boolTy();
  case Opcode::Vote:
    return O.kind<VoteKind>() <= VoteKind::Any ? M.boolTy()
                                               : M.intTy(32, false);
  case Opcode::If:
    return O.Regions.empty() ? nullptr
                             : operandType(*O.Regions[0]->yield(), Number);
  case Opcode::For:
    return operandType(O, Number == 0 ? 0 : Number + 2);
  case Opcode::While:
    return Number == 0 ? M.intTy(64) : operandType(O, Number - 1);
  default:
    return nullptr;
  }
}

const Type *impliedArgument(const Op &O, unsigned Number) {
  if (!O.isLoop())
    return nullptr;
  return impliedResult(O, O.is(Opcode::For) && Number ? Number - 1 : Number);
}

} // namespace clad::ir::syntax
