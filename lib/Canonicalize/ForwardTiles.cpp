//===- ForwardTiles.cpp - Reads shared tiles from what they copy ----------===//
//
//   for k:  tile[r][c] = a[(row + r) * n + k + c];  barrier;  load tile[i][j]
//
// becomes
//
//   for k:  load a[(row + i) * n + k + j]
//
// This is done where the tile's adjoint is dear. If it feeds tensor cores, that
// takes an atomic for each element of each product. If it is a ring of buffers,
// what is read from it goes on the tape.
//
// All stores must follow one formula of the row and the column, and so must the
// tests by which they store 0 beyond the edges of the array. The loads must
// stay in the part that is stored, as the formula may lead out of the array
// elsewhere.
//
//===----------------------------------------------------------------------===//

#include "Analysis/AccessMap.h"
#include "Analysis/Fills.h"
#include "Canonicalize/ForwardRows.h"
#include "Canonicalize/Slice.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"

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

/// Where the elements of a tile come from. Each polynomial has a variable for
/// the row and one for the column, and is otherwise common to the block.
struct Origin {
  Value *Array = nullptr;
  Polynomial Address;
  /// An element is 0 unless all hold.
  std::vector<Guard> Edges;
  /// The type in the array, and those that it is then converted to.
  llvm::SmallVector<const Type *> Types;

  /// This with \p Change made to each polynomial, unless that fails for one.
  std::optional<Origin> changed(
      llvm::function_ref<std::optional<Polynomial>(const Polynomial &)> Change)
      const {
    Origin New = *this;
    llvm::SmallVector<Polynomial *> All = {&New.Address};
    for (Guard &G : New.Edges)
      All.append({&G.Left, &G.Right});
    for (Polynomial *P : All) {
      std::optional<Polynomial> Result = Change(*P);
      if (!Result)
        return std::nullopt;
      *P = *Result;
    }
    return New;
  }

  bool operator!=(const Origin &Other) const {
    return std::tie(Array, Address, Edges, Types) !=
           std::tie(Other.Array, Other.Address, Other.Edges, Other.Types);
  }
};

bool isZero(Value *V) {
  return V->definedBy(Opcode::Convert) ? isZero(V->Def->operand(0)) : V->is(0);
}

/// Makes one store after \p If of a pair to the same shared element, which end
/// its branches, and of which one stores 0.
bool joinStores(Op &If, const PointsTo &Mem, Indices &Index) {
  Op *Then = If.Regions[0]->yield()->previous(),
     *Else = If.Regions[1]->yield()->previous();
  auto IsShared = [&](Op *O) {
    return O && O->is(Opcode::Store) && isPlainAccess(*O) &&
           Mem.isIn(O->operand(0), Space::Shared) &&
           Index.isIndex(Index.expand(O->operand(0)));
  };
  if (!IsShared(Then) || !IsShared(Else) ||
      !(isZero(Then->operand(1)) || isZero(Else->operand(1))) ||
      accessedType(*Then) != accessedType(*Else) ||
      Mem.targets(Then->operand(0)).count() != 1 ||
      Mem.targets(Then->operand(0)) != Mem.targets(Else->operand(0)) ||
      Index.expand(Then->operand(0)) != Index.expand(Else->operand(0)))
    return false;
  Op *Zero = isZero(Else->operand(1)) ? Else : Then;
  if (!llvm::all_of(Zero->Parent->Ops, [&](Op &O) {
        return &O == Zero || O.is(Opcode::Yield) || O.isPure();
      }))
    return false;
  Builder B(If.next());
  ValueMap Map;
  B.store(computeAgain(Zero->operand(0), B, Map, &If),
          addIfResult(If, Then->operand(1), Else->operand(1)));
  Then->erase();
  Else->erase();
  return true;
}

bool joinStores(Function &Kernel) {
  PointsTo Mem(Kernel);
  Indices Index(Kernel);
  std::vector<Op *> Branches;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::If))
      Branches.push_back(&O);
  });
  bool Changed = false;
  for (Op *If : Branches)
    while (joinStores(*If, Mem, Index))
      Changed = true;
  return Changed;
}

class TileForwarder {
public:
  TileForwarder(llvm::ArrayRef<Op *> All, const PointsTo &Mem,
                AccessModel &Model, const Fills &Order, bool FeedsTensorCores)
      : All(All), Mem(Mem), Model(Model), Index(Model.Index), Order(Order),
        FeedsTensorCores(FeedsTensorCores),
        Size(static_cast<int64_t>(accessedType(*All[0])->Size)),
        Row(Index.addCounter()), Column(Index.addCounter()) {}

  bool run(LaunchConditions &Needs) {
    std::set<int64_t, std::greater<>> Pitches = {Order.Bytes / Size};
    Polynomial Last = numberOf(**llvm::find_if_not(All, isStore)).value_or(0);
    for (const auto &[Factors, Scale] : Last.Terms)
      if (!Factors.empty())
        Pitches.insert({Scale, Scale / 2});
    return llvm::any_of(Pitches, [&](int64_t Pitch) {
      return Pitch > 1 && forward(Pitch, Needs);
    });
  }

private:
  Polynomial fillOf(Op &O) const { return Order.Turns.lookup(&O).Number; }

  /// The number of the element that \p Access has, with the digits that \p Like
  /// uses in place of what they are digits of.
  std::optional<Polynomial> numberOf(Op &Access, const Polynomial &Like = 0) {
    Polynomial P =
        Index.expand(Access.operand(0)) - Order.Turns.lookup(&Access).Start;
    for (unsigned Number : Index.variablesOf(Like)) {
      const IndexVariable &V = Index[Number];
      if (V.Kind != IndexVariable::Remainder ||
          !Index.isNonNegative(V.Dividend))
        continue;
      if (std::optional<Polynomial> Factor = factorIn(P, V.Dividend))
        P = P + *Factor * (Index.quotient(V.Dividend, V.Divisor) * V.Divisor +
                           Polynomial::variable(Number) - V.Dividend);
    }
    return Order.isOfTile(P) ? P.dividedBy(Size) : std::nullopt;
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
    Box &Part = isStore(&Access) ? Stored[fillOf(Access)] : Loaded;
    Model.Values.widen(Part.Rows, At.Row, Guards);
    Model.Values.widen(Part.Columns, At.Column, Guards);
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
    while (V->definedBy(Opcode::Convert) || V->definedBy(Opcode::If)) {
      Op &O = *V->Def;
      if (O.is(Opcode::Convert)) {
        From.Types.insert(From.Types.begin(), V->Ty);
        V = O.operand(0);
        continue;
      }
      auto Yielded = [&](bool Then) {
        return O.Regions[!Then]->yield()->operand(V->position());
      };
      bool Then = isZero(Yielded(false));
      auto Guards = Index.guardsOf(O.operand(0), Then);
      if (!FeedsTensorCores || !Guards || !isZero(Yielded(!Then)))
        return std::nullopt;
      llvm::append_range(From.Edges, *Guards);
      V = Yielded(Then);
    }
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
    auto Width = static_cast<int64_t>(V->Ty->Size);
    Polynomial Step = strideOf(Source, At->Column).value_or(Width);
    Phase Start = alignmentOf(Load->operand(0));
    IsPaired &= Step == Width && Start.Align >= 2 * Width &&
                (At->Column * Width - Start.Offset).dividedBy(2 * Width);
    From.Address = Source;
    return From.changed([&](const Polynomial &P) -> std::optional<Polynomial> {
      Polynomial Down = strideOf(P, At->Row).value_or(0),
                 Across =
                     P == Source ? Step : strideOf(P, At->Column).value_or(0),
                 Corner = P - Down * At->Row - Across * At->Column;
      if (!Index.isIndex(P) || Order.ownPart(Corner) != 0)
        return std::nullopt;
      return Corner + Down * Polynomial::variable(Row) +
             Across * Polynomial::variable(Column);
    });
  }

  /// What it takes for the loads to stay within each fill, and that in a
  /// buffer.
  Conditions containment(Formula Line, int64_t Pitch) {
    Formulas &Code = Model.Code;
    Conditions Proof = Order.Needs;
    for (const Box &Fill : llvm::make_second_range(Stored)) {
      Formula Rows = Code.hull(Fill.Rows), Columns = Code.hull(Fill.Columns);
      Proof.insert({within(Columns, Line),
                    within(Code.hull(Loaded.Columns), Columns),
                    within(Code.hull(Loaded.Rows), Rows)});
      if (Order.Bytes)
        Proof.insert(within(Rows, Code.make(Formulas::Between, 0,
                                            Order.Bytes / Size / Pitch - 1)));
    }
    return Proof;
  }

  bool forward(int64_t Pitch, LaunchConditions &Needs) {
    Stored.clear();
    Loaded = {};
    bool IsPaired = true;
    std::optional<Origin> From =
        originOf(**llvm::find_if(llvm::reverse(All), isStore), Pitch, IsPaired);
    if (!From || Order.Bytes % (Pitch * Size))
      return false;
    std::vector<std::tuple<Op *, Cell, Origin>> Loads;
    for (Op *O : All) {
      std::optional<Origin> Fill = From->changed(
          [&](const Polynomial &P) { return Order.at(P, fillOf(*O)); });
      if (!Fill)
        return false;
      if (isStore(O)) {
        std::optional<Origin> Own = originOf(*O, Pitch, IsPaired);
        if (!Own || *Own != *Fill)
          return false;
      } else if (std::optional<Cell> At = cellOf(*O, Pitch)) {
        Loads.emplace_back(O, *At, *Fill);
      } else {
        return false;
      }
    }
    Formula Line = Model.Code.make(Formulas::Between, 0, Pitch - 1);
    // The sample's block is too small to fill a tile, but tells a wrong pitch.
    auto Fits = [&](const Box &Part) {
      return Model.sampleFor({}).meets(
          within(Model.Code.hull(Part.Columns), Line));
    };
    if (!Fits(Loaded) || !Fits(Stored.begin()->second) ||
        !Needs.add(containment(Line, Pitch), Model.Code))
      return false;
    for (auto &[Load, At, Fill] : Loads)
      replace(*Load, Fill, At, IsPaired);
    for (Op *Store : llvm::make_filter_range(All, isStore))
      Store->erase();
    return true;
  }

  void replace(Op &Load, const Origin &From, const Cell &At, bool IsPaired) {
    Builder B(&Load);
    auto Width = static_cast<int64_t>(From.Types[0]->Size);
    int64_t Odd = At.Column.constant() & 1;
    Phase Start;
    if (IsPaired && (At.Column - Odd).dividedBy(2))
      Start = {2 * Width, Odd * Width};
    auto Leaf = [&](unsigned Number) {
      if (Index[Number].Kind != IndexVariable::Trip)
        return B.geometry(static_cast<Geometry>(Number));
      Op *L = loopAround(Load);
      while (Index.tripOf(*L) != Number)
        L = loopAround(*L);
      return Loop(*L).iteration();
    };
    auto InCell = [&](const Polynomial &P) {
      return P.substitute(Row, At.Row).substitute(Column, At.Column);
    };
    Value *Exists = B.module().boolean(true);
    for (const Guard &G : From.Edges) {
      auto Side = [&](const Polynomial &P) {
        return B.convert(evaluate(B, InCell(P), Index, Leaf),
                         B.module().intTy(64, !G.IsUnsigned));
      };
      Value *Left = Side(G.Left);
      Exists = B.both(Exists, B.binary(G.Test, Left, Side(G.Right)));
    }
    Value *Element = addressIn(B, From.Array, From.Types[0],
                               InCell(From.Address), Start, Index, Leaf);
    Value *V = B.guarded(
        Exists,
        [&](Builder &Inside) { return Inside.load(Element, From.Types[0]); },
        B.module().constant(From.Types[0], 0));
    for (const Type *Ty : From.Types)
      V = B.convert(V, Ty);
    Load.replaceWith(V);
  }

  llvm::ArrayRef<Op *> All;
  const PointsTo &Mem;
  AccessModel &Model;
  Indices &Index;
  const Fills &Order;
  /// Otherwise a test of the edges at each load costs more than is gained.
  bool FeedsTensorCores;
  /// Of an element.
  int64_t Size;
  /// The variables of an Origin.
  unsigned Row, Column;
  /// By the number of the fill.
  std::map<Polynomial, Box> Stored;
  Box Loaded;
};

} // namespace

bool forwardTiles(Function &Kernel, LaunchConditions &Needs) {
  if (!Kernel.IsKernel || !Kernel.HasDistinctArguments)
    return false;
  bool HasProducts = usesTiles(Kernel),
       Changed = HasProducts && joinStores(Kernel);
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  AccessModel Model(Kernel);
  for (auto &[Id, All] : accessesByObject(Kernel, Mem, isPlainAccess)) {
    const Type *Ty = accessedType(*All[0]);
    Fills Order(Model, Uniform);
    Changed |=
        Mem[Id].Where == Space::Shared && Ty->isReal() &&
        llvm::all_of(All, [&](Op *O) { return accessedType(*O) == Ty; }) &&
        Order.find(All) && (Order.Bytes || HasProducts) &&
        TileForwarder(All, Mem, Model, Order, HasProducts).run(Needs);
  }
  return Changed;
}

} // namespace clad
