//===- ForwardTiles.cpp - Takes fragments from where they came from -------===//
//
//   for k:  tile[r][c] = a[(row + r) * n + k + c];  barrier;  load tile[i][j]
//
// becomes
//
//   for k:  load a[(row + i) * n + k + j]
//
// The adjoint of such a tile would take an atomic for each element of each
// product, and without it a warp can own each fragment of the source's adjoint.
//
// If every iteration stores the same elements before it loads any, a load sees
// a store of its own iteration. Which thread made that does not matter, if all
// stores follow one formula of the row and the column. The loads must stay in
// the part that is stored, as the formula may lead out of the array elsewhere.
//
//===----------------------------------------------------------------------===//

#include "Analysis/AccessMap.h"
#include "Analysis/Injectivity.h"
#include "Analysis/Staging.h"
#include "Analysis/Uniformity.h"
#include "Canonicalize/ForwardRows.h"
#include "Canonicalize/Slice.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetOperations.h"

namespace clad {

using namespace ir;
namespace {

/// An element of a tile.
struct Cell {
  Polynomial Row, Column;
};

/// The rows and the columns of some accesses.
struct Box {
  Formulas::Spans Rows, Columns;
};

/// Where the elements of a tile come from. The polynomials have a variable for
/// the row and one for the column, and are otherwise common to the block.
struct Origin {
  Value *Array;
  Polynomial Address;
  /// The type in the array, and those that it is then converted to.
  llvm::SmallVector<const Type *> Types;

  bool operator==(const Origin &Other) const {
    return std::tie(Array, Address, Types) ==
           std::tie(Other.Array, Other.Address, Other.Types);
  }
};

class TileForwarder {
public:
  TileForwarder(Function &Kernel, LaunchConditions &Needs)
      : Kernel(Kernel), Mem(Kernel), Uniform(Kernel, Mem), Model(Kernel),
        Index(Model.Index), Needs(Needs), Row(Index.addCounter()),
        Column(Index.addCounter()) {}

  bool run() {
    bool Changed = false;
    for (auto &[Id, All] : plainAccesses(Kernel, Mem))
      if (Mem[Id].Where == Space::Shared && isFilledFirst(All))
        Changed |= forward(All);
    return Changed;
  }

private:
  static bool isStore(Op *O) { return O->is(Opcode::Store); }

  /// Also finds the loops around all of \p All.
  bool isFilledFirst(llvm::ArrayRef<Op *> All) {
    llvm::ArrayRef<Op *> Stores = All.take_while(isStore),
                         Loads = All.drop_while(isStore);
    if (Stores.empty() || Loads.empty() || llvm::any_of(Loads, isStore) ||
        !llvm::all_of(All, [&](Op *O) {
          return accessedType(*O) == accessedType(*All[0]) &&
                 accessedType(*O)->isReal();
        }))
      return false;
    Common = {3, 4, 5};
    for (Op *L = loopAround(*Stores.back()); L; L = loopAround(*L)) {
      if (!L->Regions[0]->encloses(Loads[0]->Parent))
        continue;
      if (!L->is(Opcode::For) || !All.back()->ancestorIn(L->Regions[0]) ||
          (Uniform.ofControl(*L) & Uniformity::WithinBlock) ||
          !llvm::all_of(Stores, [&](Op *O) {
            return O->ancestorIn(L->Regions[0]) && storesToSameElements(*O, *L);
          }))
        return false;
      Common.insert(tripOf(*L));
    }
    return llvm::all_of(Stores,
                        [&](Op *O) { return fillsAlways(*O, *Loads[0]); });
  }

  /// Whether \p Store has the same elements in every block and launch that gets
  /// to \p Load.
  bool fillsAlways(Op &Store, Op &Load) {
    Op *O = &Store;
    for (; !O->Parent->encloses(Load.Parent); O = O->parentOp()) {
      Op &Outer = *O->parentOp();
      std::optional<std::vector<Guard>> Guards;
      if (Outer.is(Opcode::For))
        Guards = {Index.guardOf(Outer)};
      else if (Outer.is(Opcode::If))
        Guards =
            Index.guardsOf(Outer.operand(0), O->Parent == Outer.Regions[0]);
      if (!Guards || !llvm::all_of(*Guards, [&](const Guard &G) {
            return isOfTile(G.Left - G.Right);
          }))
        return false;
    }
    // The branches of an If are in no order.
    return Load.ancestorIn(O->Parent) != O;
  }

  bool isOfTile(const Polynomial &P) const {
    return P.allVariables([&](unsigned Number) {
      const IndexVariable &V = Index[Number];
      return V.isDivision()
                 ? isOfTile(V.Dividend) && isOfTile(V.Divisor)
                 : V.Kind != IndexVariable::Argument &&
                       V.Kind != IndexVariable::Opaque && !Common.count(Number);
    });
  }

  unsigned tripOf(Op &L) {
    return *Index.expand(Loop(L).iteration()).asVariable();
  }

  /// The terms of \p P that differ between the elements of one tile.
  Polynomial ownPart(const Polynomial &P) const {
    return P - P.partIn([&](unsigned Number) {
      return llvm::set_is_subset(
          Index.variablesOf(Polynomial::variable(Number), true), Common);
    });
  }

  /// The number of the element that \p Access has, with the digits that \p Like
  /// uses in place of what they are digits of.
  std::optional<Polynomial> numberOf(Op &Access, const Polynomial &Like = 0) {
    Polynomial P = Index.expand(Access.operand(0));
    for (unsigned Number : Index.variablesOf(Like)) {
      const IndexVariable &V = Index[Number];
      if (V.Kind != IndexVariable::Remainder ||
          !Index.isNonNegative(V.Dividend))
        continue;
      if (std::optional<Polynomial> Factor = factorIn(P, V.Dividend))
        P = P + *Factor * (Index.quotient(V.Dividend, V.Divisor) * V.Divisor +
                           Polynomial::variable(Number) - V.Dividend);
    }
    if (!isOfTile(P))
      return std::nullopt;
    return P.dividedBy(static_cast<int64_t>(accessedType(Access)->Size));
  }

  /// The cell of \p Access in rows of \p Pitch, by the digits that \p Like
  /// uses.
  std::optional<Cell> cellOf(Op &Access, int64_t Pitch,
                             const Polynomial &Like = 0) {
    std::optional<Polynomial> Found = numberOf(Access, Like);
    if (!Found)
      return std::nullopt;
    const Polynomial &Number = *Found;
    Cell At{Number.constant() / Pitch, 0};
    for (const auto &[Factors, Scale] : Number.Terms)
      if (!Factors.empty() && Scale % Pitch == 0)
        At.Row.addTerm(Factors, Scale / Pitch);
    At.Column = Number - At.Row * Pitch;
    std::vector<Guard> Guards = guardsAt(Access, Index);
    Box &All = isStore(&Access) ? Stored : Loaded;
    Model.Values.widen(All.Rows, At.Row, Guards);
    Model.Values.widen(All.Columns, At.Column, Guards);
    return At;
  }

  Condition within(Formula Part, Formula Whole) {
    auto Count = [&](Formula F) {
      return Model.Code.make(Formulas::Count, F, F);
    };
    return {
        detail::plan::equal,
        {Count(Model.Code.make(Formulas::Either, Part, Whole)), Count(Whole)}};
  }

  /// How much \p P grows with \p Along.
  std::optional<Polynomial> strideOf(const Polynomial &P,
                                     const Polynomial &Along) const {
    auto Strides = Index.stridesOf(P);
    for (const auto &[Varying, Scale] : Index.stridesOf(Along))
      if (!Varying.empty())
        return Strides[Varying].dividedBy(Scale);
    return std::nullopt;
  }

  /// Sets \p IsPaired to false unless each even column is known to be aligned
  /// as two elements.
  std::optional<Origin> originOf(Op &Store, int64_t Pitch, bool &IsPaired) {
    Origin From;
    Value *V = Store.operand(1);
    for (; V->definedBy(Opcode::Convert); V = V->Def->operand(0))
      From.Types.insert(From.Types.begin(), V->Ty);
    From.Types.insert(From.Types.begin(), V->Ty);
    Op *Load = V->definedBy(Opcode::Load);
    if (!Load || Load->IsVolatile || !V->Ty->isReal())
      return std::nullopt;
    const ObjectSet &Objects = Mem.targets(Load->operand(0));
    Polynomial Source = Index.expand(Load->operand(0));
    if (Objects.count() != 1 || !Index.isIndex(Source) ||
        Mem.aliasesOf(Objects).intersects(Mem.total().Writes))
      return std::nullopt;
    const MemoryObject &Object = Mem[Objects.find_first()];
    From.Array = Object.Root;
    std::optional<Cell> At = cellOf(Store, Pitch, Source);
    if (!At || Object.Kind != MemoryObject::Argument || Object.Root->Def)
      return std::nullopt;
    auto Size = static_cast<int64_t>(V->Ty->Size);
    Polynomial Down = strideOf(Source, At->Row).value_or(0),
               Across = strideOf(Source, At->Column).value_or(Size),
               Corner = Source - Down * At->Row - Across * At->Column;
    if (ownPart(Corner) != 0)
      return std::nullopt;
    From.Address = Corner + Down * Polynomial::variable(Row) +
                   Across * Polynomial::variable(Column);
    Phase Start = alignmentOf(Load->operand(0));
    IsPaired &= Across == Size && Start.Align >= 2 * Size &&
                (At->Column * Size - Start.Offset).dividedBy(2 * Size);
    return From;
  }

  bool forward(llvm::ArrayRef<Op *> All) {
    std::set<int64_t, std::greater<>> Pitches;
    Polynomial Last = numberOf(*All.back()).value_or(0);
    for (const auto &[Factors, Scale] : Last.Terms)
      if (!Factors.empty())
        Pitches.insert({Scale, Scale / 2});
    return llvm::any_of(Pitches, [&](int64_t Pitch) {
      return Pitch > 1 && forward(All, Pitch);
    });
  }

  bool forward(llvm::ArrayRef<Op *> All, int64_t Pitch) {
    Stored = Loaded = {};
    bool IsPaired = true;
    std::optional<Origin> From = originOf(*All[0], Pitch, IsPaired);
    if (!From || !llvm::all_of(All.take_while(isStore), [&](Op *O) {
          return originOf(*O, Pitch, IsPaired) == From;
        }))
      return false;
    std::vector<std::pair<Op *, Cell>> Loads;
    for (Op *O : All.drop_while(isStore)) {
      std::optional<Cell> At = cellOf(*O, Pitch);
      if (!At)
        return false;
      Loads.emplace_back(O, *At);
    }
    Formulas &Code = Model.Code;
    Formula Line = Code.make(Formulas::Between, 0, Pitch - 1),
            Filled = Code.hull(Stored.Columns),
            Read = Code.hull(Loaded.Columns);
    // The sample's block is too small to fill a tile, but tells a wrong pitch.
    if (!Model.sampleFor({}).meets(
            within(Code.make(Formulas::Either, Filled, Read), Line)) ||
        !Needs.add({within(Filled, Line), within(Read, Filled),
                    within(Code.hull(Loaded.Rows), Code.hull(Stored.Rows))},
                   Code))
      return false;
    for (auto &[Load, At] : Loads)
      replace(*Load, *From, At, IsPaired);
    for (Op *Store : All.take_while(isStore))
      Store->erase();
    return true;
  }

  void replace(Op &Load, const Origin &From, const Cell &At, bool IsPaired) {
    Builder B(&Load);
    auto Size = static_cast<int64_t>(From.Types[0]->Size);
    int64_t Odd = At.Column.constant() & 1;
    Phase Start;
    if (IsPaired && (At.Column - Odd).dividedBy(2))
      Start = {2 * Size, Odd * Size};
    Value *Element = addressIn(
        B, From.Array, From.Types[0],
        From.Address.substitute(Row, At.Row).substitute(Column, At.Column),
        Start, Index, [&](unsigned Number) {
          if (Index[Number].Kind != IndexVariable::Trip)
            return B.geometry(static_cast<Geometry>(Number));
          Op *L = loopAround(Load);
          while (tripOf(*L) != Number)
            L = loopAround(*L);
          return Loop(*L).iteration();
        });
    Value *V = B.load(Element, From.Types[0]);
    for (const Type *Ty : From.Types)
      V = B.convert(V, Ty);
    Load.replaceWith(V);
  }

  Function &Kernel;
  PointsTo Mem;
  Uniformity Uniform;
  AccessModel Model;
  Indices &Index;
  LaunchConditions &Needs;
  /// The variables of an Origin.
  unsigned Row, Column;
  /// The variables that are the same for all elements of the tile at hand.
  std::set<unsigned> Common;
  Box Stored, Loaded;
};

} // namespace

bool forwardTiles(Function &Kernel, LaunchConditions &Needs) {
  return Kernel.IsKernel && Kernel.HasDistinctArguments && usesTiles(Kernel) &&
         TileForwarder(Kernel, Needs).run();
}

} // namespace clad
