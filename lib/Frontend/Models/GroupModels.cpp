//===- GroupModels.cpp - Cooperative groups -------------------------------===//
//
// Ranks, sizes and partitions are plain integer code, and are lowered from the
// library's source. What is modelled is whatever synchronises or moves data,
// and whatever the library reads from special registers.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Collectives.h"

#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace clad::frontend {

/// The number of threads of a tile, or 0 for any other class.
static unsigned tileSize(const CXXRecordDecl *Class) {
  const auto *Tile = dyn_cast_or_null<ClassTemplateSpecializationDecl>(Class);
  if (!Tile || !Tile->getName().contains("tile") ||
      Tile->getTemplateArgs()[0].getKind() != TemplateArgument::Integral)
    return 0;
  return Tile->getTemplateArgs()[0].getAsIntegral().getZExtValue();
}

static Modelled refuse(Invocation &Call) {
  Call.IsUnsupported = true;
  return nullptr;
}

/// `this_thread_block()` or `this_grid()`. Such a group has no state but the
/// tag by which a `thread_group` knows it, which its base class sets.
static Modelled makeGroup(Program &P, Invocation &Call) {
  const CXXRecordDecl *Class = Call.resultType()->getAsCXXRecordDecl();
  const CXXRecordDecl *Base =
      Class->bases_begin()->getType()->getAsCXXRecordDecl();
  Call.B.zero(Call.Result, P.Ty.memory(Call.resultType()));
  for (const CXXConstructorDecl *Constructor : Base->ctors()) {
    if (!Constructor->isDefaultConstructor())
      continue;
    Invocation Tag{*Constructor, Call.B,
                   P.Ty.base(Call.B, Call.Result, *Class, *Base)};
    P.call(Tag);
  }
  return nullptr;
}

static Modelled modelTile(Program &P, Invocation &Call, StringRef Name,
                          unsigned Size) {
  std::optional<ir::ShuffleKind> Shuffle = shuffleKind(Name);
  if (Size > WarpSize)
    return Shuffle || llvm::is_contained({"sync", "any", "all"}, Name)
               ? refuse(Call)
               : std::nullopt;
  if (!Shuffle && Name != "build_mask" && Name != "get_mask")
    return std::nullopt;
  Lanes Group(Call.B, threadRank(Call.B), Size);
  if (!Shuffle)
    return Group.Mask;
  Items Moved(P, Call, Call.resultType());
  return Moved.give(
      Moved.shuffled(Group, *Shuffle, Moved.argument(0), Call.Args[1]));
}

static Modelled modelMethod(Program &P, Invocation &Call, StringRef Name,
                            const CXXRecordDecl &Class) {
  if (unsigned Size = tileSize(&Class))
    return modelTile(P, Call, Name, Size);
  bool IsGrid = Class.getName() == "grid_group";
  if (Name == "sync" && (IsGrid || Class.getName() == "thread_block")) {
    Call.B.create(IsGrid ? Opcode::GridBarrier : Opcode::Barrier);
    return nullptr;
  }
  if (IsGrid && Name == "is_valid")
    return P.M.boolean(true);
  return Name.starts_with("barrier_") ? refuse(Call) : std::nullopt;
}

static Modelled modelAlgorithm(Program &P, Invocation &Call, StringRef Name) {
  unsigned Size = tileSize(
      Call.argumentType(0).getNonReferenceType()->getAsCXXRecordDecl());
  if (Size == 0)
    return std::nullopt;
  if (Size > WarpSize)
    return refuse(Call);
  ir::Builder &B = Call.B;
  Lanes Group(B, threadRank(B), Size);
  Items Data(P, Call, Call.resultType(),
             Call.Args.size() > 2 ? functorArgument(Call, 2) : Functor());
  Value *Item = Data.argument(1);
  if (Name == "reduce") {
    for (unsigned Step = Size / 2; Step > 0; Step /= 2)
      Item = Data.combine(Item, Data.shuffled(Group, ir::ShuffleKind::Xor, Item,
                                              Data.number(Step)));
    return Data.give(Item);
  }
  Data.scan(Group, Item, /*IsOwnFirst=*/true);
  if (Name == "inclusive_scan")
    return Data.give(Item);
  Item = Data.shuffled(Group, ir::ShuffleKind::Up, Item, Data.number(1));
  Data.when(B.binary(Opcode::Eq, Group.Lane, Data.number(0)),
            [&] { Data.assign(Item, Data.zero()); });
  return Data.give(Item);
}

Modelled modelGroups(Program &P, Invocation &Call) {
  // The library's version is a namespace too.
  std::string Scope = namespaceOf(Call.Callee);
  if (!StringRef(Scope).starts_with("cooperative_groups"))
    return std::nullopt;
  StringRef Name = baseName(Call.Callee);
  ir::Builder &B = Call.B;
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&Call.Callee))
    return modelMethod(P, Call, Name, *Method->getParent());
  if (Name == "laneid")
    return Lanes(B, threadRank(B), WarpSize).Lane;
  if (StringRef(Scope).contains("details"))
    return std::nullopt;
  if (Name == "this_thread_block" || Name == "this_grid")
    return makeGroup(P, Call);
  if (llvm::is_contained({"reduce", "inclusive_scan", "exclusive_scan"}, Name))
    return modelAlgorithm(P, Call, Name);
  return Name.ends_with("_async") || Name.ends_with("_update") ? refuse(Call)
                                                               : std::nullopt;
}

} // namespace clad::frontend
