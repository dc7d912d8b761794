//===- GroupModels.cpp - Cooperative groups -------------------------------===//
//
// Ranks, sizes and partitions are plain integer code, and are lowered from the
// library's source. What is modelled is whatever synchronises or moves data,
// and whatever the library reads from special registers.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Collectives.h"

#include <numeric>

using namespace clang;

namespace clad::frontend {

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

namespace {

/// A tile of several warps, which meet in shared memory. The whole block waits
/// with them, which lib/Legalize/Converge.cpp makes sound.
class WideTile {
public:
  WideTile(Items &Data, ir::Builder &B, unsigned Size)
      : Data(Data), B(B), Rank(threadRank(B)), Warp(B, Rank, WarpSize),
        Warps(Size / WarpSize),
        Own(B.binary(Opcode::Div, Rank, Data.number(WarpSize))),
        First(B.both(Own, Data.number(-Warps))) {}

  /// Gives the items that each warp has in lane \p Lane.
  ir::Values exchange(Value *Item, Value *Lane) {
    Value *Shared = Data.sharedArray(WarpSize);
    Data.when(B.binary(Opcode::Eq, Warp.Lane, Lane),
              [&] { Data.assign(Data.element(Shared, Own), Item); });
    B.create(Opcode::Barrier);
    ir::Values All;
    for (unsigned I = 0; I < Warps; ++I)
      All.push_back(
          Data.copyOf(Data.element(Shared, B.add(First, Data.number(I)))));
    B.create(Opcode::Barrier);
    return All;
  }

  Value *reduce(Value *Item) {
    Data.reduceDown(Warp, Item, nullptr);
    ir::Values Parts = exchange(Item, Data.number(0));
    return std::accumulate(
        Parts.begin() + 1, Parts.end(), Parts[0],
        [&](Value *L, Value *R) { return Data.combine(L, R); });
  }

  Value *scan(Value *Item, bool IsInclusive) {
    Data.scan(Warp, Item);
    ir::Values Totals = exchange(Item, Data.number(WarpSize - 1));
    Value *IsEmpty = B.module().boolean(false);
    if (!IsInclusive) {
      Item = Data.shuffled(Warp, ir::ShuffleKind::Up, Item, Data.number(1));
      IsEmpty = B.binary(Opcode::Eq, Warp.Lane, Data.number(0));
      Data.when(IsEmpty, [&] { Data.assign(Item, Data.zero()); });
    }
    for (unsigned I = Warps - 1; I-- > 0;) {
      Value *Gap = B.sub(B.sub(Own, First), Data.number(I));
      Data.when(B.binary(Opcode::Gt, B.convert(Gap, B.module().intTy()),
                         B.module().constant(B.module().intTy(), 0)),
                [&] {
                  Data.assign(Item, Data.combine(Totals[I], Item));
                  Data.when(B.both(IsEmpty,
                                   B.binary(Opcode::Eq, Gap, Data.number(1))),
                            [&] { Data.assign(Item, Totals[I]); });
                });
    }
    return Item;
  }

  Value *broadcast(Value *Item, Value *Source) {
    Source = B.convert(Source, Rank->Ty);
    ir::Values Parts =
        exchange(Item, B.binary(Opcode::Rem, Source, Data.number(WarpSize)));
    for (auto [I, Part] : llvm::enumerate(Parts))
      Data.when(B.binary(Opcode::Eq,
                         B.binary(Opcode::Div, Source, Data.number(WarpSize)),
                         Data.number(I)),
                [&, Part = Part] { Data.assign(Item, Part); });
    return Item;
  }

private:
  Items &Data;
  ir::Builder &B;
  Value *Rank;
  Lanes Warp;
  unsigned Warps;
  /// This thread's warp, and the tile's first.
  Value *Own, *First;
};

} // namespace

static Modelled modelWideTile(Program &P, Invocation &Call, StringRef Name,
                              unsigned Size) {
  if (Name == "sync") {
    Call.B.create(Opcode::Barrier);
    return nullptr;
  }
  // It would set up the library's own barriers.
  if (isa<CXXConstructorDecl>(Call.Callee) && cast<CXXMethodDecl>(Call.Callee)
                                                  .getParent()
                                                  ->getName()
                                                  .ends_with("tile_base")) {
    Call.B.zero(
        Call.Object,
        P.Ty.memory(
            cast<CXXMethodDecl>(Call.Callee).getFunctionObjectParameterType()));
    return nullptr;
  }
  if (Name != "shfl")
    return Name == "any" || Name == "all" ? refuse(Call) : std::nullopt;
  Items Moved(P, Call, Call.resultType());
  return Moved.give(
      WideTile(Moved, Call.B, Size).broadcast(Moved.argument(0), Call.Args[1]));
}

static Modelled modelTile(Program &P, Invocation &Call, StringRef Name,
                          unsigned Size) {
  std::optional<ir::ShuffleKind> Shuffle = shuffleKind(Name);
  if (Size > WarpSize)
    return modelWideTile(P, Call, Name, Size);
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
  ir::Builder &B = Call.B;
  Items Data(P, Call, Call.resultType(),
             Call.Args.size() > 2 ? functorArgument(Call, 2) : Functor());
  Value *Item = Data.argument(1);
  if (Size > WarpSize) {
    WideTile Tile(Data, B, Size);
    return Data.give(Name == "reduce"
                         ? Tile.reduce(Item)
                         : Tile.scan(Item, Name == "inclusive_scan"));
  }
  Lanes Group(B, threadRank(B), Size);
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
