//===- Seeds.cpp - Seeds of owners whose buffers change -------------------===//

#include "Host/Seeds.h"

#include "Differentiator/Shadows.h"
#include "Host/Owners.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// Whether \p Ty is one of Kokkos's arrays of floating-point values, or a
/// vector of those.
static bool hasExtents(const Type *Ty) {
  llvm::StringRef Name = Ty->Spelling;
  if (Name.starts_with("::std::vector<")) {
    while (Ty->isRecord() && !Ty->Fields.empty())
      Ty = Ty->Fields[0].Ty;
    return Ty->isPointer() && hasExtents(Ty->Element);
  }
  auto Names = [&](const char *Template) { return Name.starts_with(Template); };
  return llvm::any_of(std::array{"::Kokkos::View<", "::__clad_View_",
                                 "::Kokkos::DynRankView<",
                                 "::Kokkos::Experimental::OffsetView<"},
                      Names) &&
         Ty->contains([](const Type &Part) {
           return Part.isPointer() && Part.Element->contains(Type::Real) &&
                  !Part.Element->contains(Type::Pointer);
         });
}

namespace {
/// A vector or a View in a listed parameter.
struct Owner {
  Value *Param, *Derivative;
  uint64_t Offset;
  const Type *Ty;
  /// Whether the function may change its size or its buffer.
  bool IsReshaped;
};
} // namespace

static void findOwners(Owner At, llvm::SmallVectorImpl<Owner> &Found) {
  const Type *Ty = At.Ty;
  if (isVectorOfReals(Ty) || hasExtents(Ty))
    return Found.push_back(At);
  if (Ty->IsUnion || !Ty->contains(Type::Pointer))
    return;
  auto Visit = [&](const Type *Part, uint64_t Offset) {
    findOwners(
        {At.Param, At.Derivative, At.Offset + Offset, Part, At.IsReshaped},
        Found);
  };
  for (uint64_t I = 0; I < Ty->Count; ++I)
    Visit(Ty->Element, I * Ty->Element->Size);
  for (const Field &Part : Ty->Fields)
    Visit(Part.Ty, Part.Offset);
}

static llvm::SmallVector<Owner> ownersOf(Function &Entry, const PointsTo &Mem,
                                         const Shadows &Shadow) {
  llvm::SmallVector<Owner> Found;
  if (Entry.isOnDevice())
    return Found;
  ObjectSet Reshaped;
  Entry.walkAll([&](Op &O) {
    if (O.is(Opcode::Store) && O.operand(1)->Ty->isPointer())
      Reshaped |= Mem.targets(O.operand(0));
  });
  for (Value *Param : Entry.Body->Args)
    if (Value *Derivative = Shadow.adjointParameter(Param);
        Derivative && Param->Ty->isPointer())
      findOwners({Param, Derivative, 0, Param->Ty->Element,
                  Mem.reachableFrom(Param).intersects(Reshaped)},
                 Found);
  return Found;
}

static std::string keeperOf(const Owner &O) {
  return (hasExtents(O.Ty) ? "clad::detail::kokkos::listed_view<"
                           : "clad::detail::kept_seeds<") +
         O.Ty->Spelling + ">::";
}

/// Hands \p O to the function \p Take of its keeper, and gives the number that
/// stands for it. If it keeps its buffer, only a View is checked.
static Value *take(Builder &Start, const Owner &O, const char *Take) {
  bool IsView = hasExtents(O.Ty);
  bool IsKept = O.IsReshaped && (!IsView || isViewOfNumbers(O.Ty));
  if (!IsKept && !IsView)
    return nullptr;
  std::string Callee =
      IsKept ? keeperOf(O) + Take
             : "clad::detail::kokkos::check_listed<" + O.Ty->Spelling + ">";
  Op *Call = Start.inert(Callee + "($0, $1, " + std::to_string(O.Offset) + ")",
                         {O.Param, O.Derivative},
                         IsKept ? Start.module().intTy(64, false) : nullptr,
                         IsKept ? EffectList{Effect::Read, Effect::ReadWrite}
                                : EffectList(2, Effect::None));
  if (IsView)
    Call->Role = Role::Retain;
  if (!IsKept)
    return nullptr;
  Call->result()->Name = "kept";
  return Call->result();
}

void carrySeeds(Function &Entry, Block &Reverse, const PointsTo &Mem,
                const Shadows &Shadow) {
  Builder Start(Entry.Body->front()), End(&Reverse);
  for (const Owner &O : ownersOf(Entry, Mem, Shadow)) {
    Value *Kept = take(Start, O, "take");
    if (!Kept)
      continue;
    // In the opposite order, as two parameters may be one vector.
    Builder(Reverse.front())
        .inert(keeperOf(O) + "give($0)", {Kept, O.Derivative, O.Param}, nullptr,
               {Effect::None, Effect::ReadWrite, Effect::Read});
    End.inert(keeperOf(O) + "finish($0)", {Kept, O.Derivative}, nullptr,
              {Effect::None, Effect::ReadWrite});
  }
}

void keepTangents(Function &Entry, const PointsTo &Mem, const Shadows &Shadow) {
  Builder Start(Entry.Body->front()), End(Entry.Body, Entry.Loc);
  for (const Owner &O : ownersOf(Entry, Mem, Shadow)) {
    Value *Kept = hasExtents(O.Ty) ? take(Start, O, "take_tangent") : nullptr;
    if (!Kept)
      continue;
    Op *Finish = End.inert(keeperOf(O) + "finish_tangent($0)",
                           {Kept, O.Derivative, O.Param}, nullptr,
                           {Effect::None, Effect::ReadWrite, Effect::Read});
    Finish->Spelling = "a listed View that is resized or assigned";
    Finish->setUnknown(
        "that has first derivatives only; take differences of clad::gradient");
  }
}

} // namespace clad
