//===- CubModels.cpp - CUB's reductions and scans of a warp or a block ----===//
//
// CUB's own code is inline assembly. The models use shuffles within a warp, and
// a shared array of their own between warps; the user's TempStorage is unused.
// The many overloads are told apart by the names of their parameters.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Collectives.h"

#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace clad::frontend {
namespace {

class CubModel {
public:
  CubModel(Program &P, Invocation &Call, QualType ItemTy,
           ArrayRef<unsigned> Extents, bool IsBlock);

  /// Whether every parameter has a meaning that the model knows.
  bool isUnderstood() const;
  Modelled reduce();
  Modelled scan(StringRef Name);
  Modelled broadcast() {
    return Data.give(Data.shuffled(Warp, ir::ShuffleKind::Index,
                                   Data.argument(0), Call.Args[1]));
  }

private:
  /// A combination of the items before some position, which may be of none.
  struct Prefix {
    Value *Item;
    Value *Exists;
  };

  std::optional<unsigned> parameter(StringRef Suffix) const;
  Functor combiner() const;
  Value *rank(ArrayRef<unsigned> Extents, bool IsBlock);
  Value *compare(Opcode Code, Value *A, unsigned N) {
    return B.binary(Code, A, Data.number(N));
  }
  SmallVector<Value *> inputs();
  Value *fold(ArrayRef<Value *> List);
  Value *segmentEnd();
  void prepend(Value *Item, const Prefix &Before);
  Value *scanAcrossWarps(Value *Scanned, Prefix &Before);
  Value *initialValue(StringRef Name, Value *Total);

  Program &P;
  Invocation &Call;
  ir::Builder &B;
  QualType ItemTy;
  Items Data;
  unsigned Threads, Warps;
  Value *Rank;
  Lanes Warp;
  Value *WarpIndex;
};

} // namespace

CubModel::CubModel(Program &P, Invocation &Call, QualType ItemTy,
                   ArrayRef<unsigned> Extents, bool IsBlock)
    : P(P), Call(Call), B(Call.B), ItemTy(ItemTy),
      Data(P, Call, ItemTy, combiner()),
      Threads(Extents[0] * Extents[1] * Extents[2]),
      Warps(llvm::divideCeil(Threads, WarpSize)), Rank(rank(Extents, IsBlock)),
      Warp(B, Rank, std::min(Threads, WarpSize)),
      WarpIndex(B.binary(Opcode::Div, Rank, Data.number(WarpSize))) {
  if (Warps > 1 && Threads % WarpSize)
    Warp.Mask = B.select(
        compare(Opcode::Eq, WarpIndex, Warps - 1),
        Data.number(llvm::maskTrailingOnes<uint32_t>(Threads % WarpSize)),
        Warp.Mask);
}

Value *CubModel::rank(ArrayRef<unsigned> Extents, bool IsBlock) {
  return IsBlock && Extents[1] * Extents[2] == 1
             ? B.geometry(ir::Geometry::ThreadX)
             : threadRank(B);
}

std::optional<unsigned> CubModel::parameter(StringRef Suffix) const {
  for (auto [I, Param] : llvm::enumerate(Call.Callee.parameters()))
    if (Param->getName().ends_with(Suffix))
      return I;
  return std::nullopt;
}

Functor CubModel::combiner() const {
  for (StringRef Name : {"reduction_op", "scan_op"})
    if (std::optional<unsigned> I = parameter(Name))
      return functorArgument(Call, *I);
  return {};
}

bool CubModel::isUnderstood() const {
  QualType Input =
      P.Ctx.getBaseElementType(Call.argumentType(0).getNonReferenceType());
  return P.Ctx.hasSameUnqualifiedType(Input, ItemTy) &&
         llvm::all_of(Call.Callee.parameters(), [](const ParmVarDecl *Param) {
           return llvm::is_contained(
               {"input", "inputs", "output", "inclusive_output",
                "exclusive_output", "initial_value", "reduction_op", "scan_op",
                "valid_items", "num_valid", "head_flag", "tail_flag",
                "warp_aggregate", "block_aggregate", "block_prefix_callback_op",
                "src_lane"},
               Param->getName());
         });
}

SmallVector<Value *> CubModel::inputs() {
  const ConstantArrayType *Array =
      P.Ctx.getAsConstantArrayType(Call.argumentType(0).getNonReferenceType());
  if (!Array)
    return {Data.argument(0)};
  SmallVector<Value *> List;
  for (unsigned I = 0; I < Array->getZExtSize(); ++I)
    List.push_back(Data.copyOf(Data.element(Call.Args[0], I)));
  return List;
}

Value *CubModel::fold(ArrayRef<Value *> List) {
  Value *Result = Data.copyOf(List.front());
  for (Value *Item : List.drop_front())
    Result = Data.combine(Result, Item);
  return Result;
}

/// The lane after the last of this lane's segment, if there are segments.
Value *CubModel::segmentEnd() {
  std::optional<unsigned> Flag = parameter("_flag");
  if (!Flag)
    return nullptr;
  Value *Ends = vote(B, ir::VoteKind::Ballot, Warp.Mask, Call.Args[*Flag]);
  Ends = B.binary(Opcode::Shr, Ends, B.both(Rank, Data.number(WarpSize - 1)));
  if (parameter("head_flag"))
    Ends = B.binary(Opcode::Shr, Ends, Data.number(1));
  Value *Left = B.sub(Data.number(Warp.Size - 1), Warp.Lane);
  Ends =
      B.binary(Opcode::Or, Ends, B.binary(Opcode::Shl, Data.number(1), Left));
  ir::Op *Length = B.inert("(unsigned)::__ffs((int)$0)", Ends, Ends->Ty);
  Length->IsPure = true;
  return B.add(Warp.Lane, Length->result());
}

Modelled CubModel::reduce() {
  Value *Item = fold(inputs());
  Value *Valid = Data.number(Threads);
  for (StringRef Name : {"valid_items", "num_valid"})
    if (std::optional<unsigned> I = parameter(Name))
      Valid = B.math("min", {B.convert(Call.Args[*I], Valid->Ty), Valid});

  Value *End = segmentEnd();
  if (!End && Warps == 1 && !Valid->is(Warp.Width))
    End = Valid;
  if (Warps > 1 && !Valid->is(Warps * WarpSize)) {
    Value *First = B.mul(WarpIndex, Data.number(WarpSize));
    End = B.math("min", {B.sub(B.math("max", {Valid, First}), First),
                         Data.number(WarpSize)});
  }
  Data.reduceDown(Warp, Item, End);
  if (Warps == 1)
    return Data.give(Item);

  Value *Partials = Data.sharedArray(Warps);
  Data.when(compare(Opcode::Eq, Warp.Lane, 0),
            [&] { Data.assign(Data.element(Partials, WarpIndex), Item); });
  B.create(Opcode::Barrier);
  Data.when(compare(Opcode::Eq, Rank, 0), [&] {
    for (unsigned W = 1; W < Warps; ++W)
      Data.when(compare(Opcode::Gt, Valid, W * WarpSize), [&] {
        Data.assign(Item, Data.combine(Item, Data.element(Partials, W)));
      });
  });
  // The next call may come with other TempStorage and so without a barrier.
  B.create(Opcode::Barrier);
  return Data.give(Item);
}

/// Puts \p Item before \p Before. The caller notes that the prefix now exists.
void CubModel::prepend(Value *Item, const Prefix &Before) {
  Data.when(Before.Exists,
            [&] { Data.assign(Before.Item, Data.combine(Item, Before.Item)); });
  Data.when(B.invert(Before.Exists), [&] { Data.assign(Before.Item, Item); });
}

/// Extends \p Before by the earlier warps, and gives the total of all warps.
Value *CubModel::scanAcrossWarps(Value *Scanned, Prefix &Before) {
  Value *Partials = Data.sharedArray(Warps);
  Value *IsLast = compare(Opcode::Eq, Warp.Lane, WarpSize - 1);
  if (Threads % WarpSize)
    IsLast =
        B.binary(Opcode::Or, IsLast, compare(Opcode::Eq, Rank, Threads - 1));
  Data.when(IsLast,
            [&] { Data.assign(Data.element(Partials, WarpIndex), Scanned); });
  B.create(Opcode::Barrier);
  Value *Total = Data.copyOf(Data.element(Partials, 0U));
  Value *Earlier = Data.copyOf(Total);
  for (unsigned W = 1; W < Warps; ++W) {
    Data.when(compare(Opcode::Eq, WarpIndex, W),
              [&] { Data.assign(Earlier, Total); });
    Total = Data.combine(Total, Data.element(Partials, W));
  }
  B.create(Opcode::Barrier);
  Data.when(compare(Opcode::Gt, WarpIndex, 0),
            [&] { prepend(Earlier, Before); });
  Before.Exists = compare(Opcode::Gt, Rank, 0);
  return Total;
}

/// What comes before the first thread's items, if anything.
Value *CubModel::initialValue(StringRef Name, Value *Total) {
  if (std::optional<unsigned> I = parameter("initial_value"))
    return Data.argument(*I);
  std::optional<unsigned> Callback = parameter("callback_op");
  if (!Callback)
    return Name == "ExclusiveSum" ? Data.zero() : nullptr;
  // The whole first warp calls it, and the first thread's answer counts.
  Value *Answer = Data.element(Data.sharedArray(1), 0U);
  Data.when(compare(Opcode::Eq, WarpIndex, 0), [&] {
    Value *Own = Data.apply(functorArgument(Call, *Callback), Total);
    Data.when(compare(Opcode::Eq, Rank, 0), [&] { Data.assign(Answer, Own); });
  });
  B.create(Opcode::Barrier);
  Value *Initial = Data.copyOf(Answer);
  B.create(Opcode::Barrier);
  return Initial;
}

Modelled CubModel::scan(StringRef Name) {
  SmallVector<Value *> Inputs = inputs();
  Value *Scanned = fold(Inputs);
  Data.scan(Warp, Scanned);
  Prefix Before{
      Data.shuffled(Warp, ir::ShuffleKind::Up, Scanned, Data.number(1)),
      compare(Opcode::Gt, Warp.Lane, 0)};
  std::optional<unsigned> Aggregate = parameter("_aggregate");
  Value *Total = nullptr;
  if (Warps > 1)
    Total = scanAcrossWarps(Scanned, Before);
  else if (Aggregate || parameter("callback_op"))
    Total = Data.shuffled(Warp, ir::ShuffleKind::Index, Scanned,
                          Data.number(Warp.Size - 1));
  if (Value *Initial = initialValue(Name, Total)) {
    prepend(Initial, Before);
    Before.Exists = P.M.boolean(true);
  }

  std::optional<unsigned> Inclusive = parameter("inclusive_output");
  std::optional<unsigned> Exclusive = parameter("exclusive_output");
  if (!Inclusive && !Exclusive)
    (Name.starts_with("Inclusive") ? Inclusive : Exclusive) =
        parameter("output");
  for (auto [I, Input] : llvm::enumerate(Inputs)) {
    Value *Item = Input;
    if (Exclusive)
      Data.assign(Data.element(Call.Args[*Exclusive], I), Before.Item);
    Data.when(Before.Exists,
              [&] { Data.assign(Item, Data.combine(Before.Item, Item)); });
    if (Inclusive)
      Data.assign(Data.element(Call.Args[*Inclusive], I), Item);
    Before = {Item, P.M.boolean(true)};
  }
  if (Aggregate)
    Data.assign(Call.Args[*Aggregate], Total);
  return nullptr;
}

Modelled modelCub(Program &P, Invocation &Call) {
  const auto *Class =
      dyn_cast<ClassTemplateSpecializationDecl>(Call.Callee.getDeclContext());
  if (!Class || namespaceOf(*Class) != "cub" ||
      !llvm::is_contained(
          {"WarpReduce", "WarpScan", "BlockReduce", "BlockScan"},
          Class->getName()))
    return std::nullopt;
  // <T, threads>, or <T, x, algorithm, y, z>.
  const TemplateArgumentList &Arguments = Class->getTemplateArgs();
  auto Extent = [&](unsigned I) -> unsigned {
    return Arguments[I].getAsIntegral().getZExtValue();
  };
  bool IsBlock = Class->getName().starts_with("Block");
  if (Class->getName() == "WarpReduce" && Extent(1) == 1)
    return std::nullopt;
  if (isa<CXXConstructorDecl>(Call.Callee))
    return nullptr;

  CubModel Model(P, Call, Arguments[0].getAsType(),
                 {Extent(1), IsBlock ? Extent(3) : 1, IsBlock ? Extent(4) : 1},
                 IsBlock);
  StringRef Name = baseName(Call.Callee);
  if (!Call.Args.empty() && Model.isUnderstood()) {
    if (Name == "Broadcast")
      return Model.broadcast();
    if (Class->getName().ends_with("Scan"))
      return Model.scan(Name);
    if (Name.ends_with("Sum") || Name.ends_with("Reduce"))
      return Model.reduce();
  }
  Call.IsUnsupported = true;
  return nullptr;
}

} // namespace clad::frontend
