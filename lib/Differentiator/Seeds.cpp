//===- Seeds.cpp - Seeds of vectors whose buffers change ------------------===//

#include "Differentiator/Seeds.h"

#include "Differentiator/Shadows.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// Whether \p Ty is a vector of plain data with reals, or of such vectors.
static bool isVectorOfReals(const Type *Ty) {
  if (!llvm::StringRef(Ty->Spelling).starts_with("::std::vector<"))
    return false;
  while (Ty->isRecord() && !Ty->Fields.empty())
    Ty = Ty->Fields[0].Ty;
  const Type *Element = Ty->isPointer() ? Ty->Element : Ty;
  return Element->contains(Type::Pointer) ? isVectorOfReals(Element)
                                          : Element->contains(Type::Real);
}

/// Lists the vectors in an object of type \p Ty, by their offsets.
static void
findVectors(const Type *Ty, uint64_t Offset,
            llvm::SmallVectorImpl<std::pair<uint64_t, const Type *>> &Found) {
  if (isVectorOfReals(Ty))
    return Found.push_back({Offset, Ty});
  if (Ty->IsUnion || !Ty->contains(Type::Pointer))
    return;
  for (uint64_t I = 0; I < Ty->Count; ++I)
    findVectors(Ty->Element, Offset + I * Ty->Element->Size, Found);
  for (const Field &Part : Ty->Fields)
    findVectors(Part.Ty, Offset + Part.Offset, Found);
}

void carrySeeds(Function &Entry, Block &Reverse, const Memory &Mem,
                const Shadows &Shadow) {
  if (Entry.isOnDevice())
    return;
  Module &M = Entry.module();
  ObjectSet Reshaped;
  Entry.walkAll([&](Op &O) {
    if (O.is(Opcode::Store) && O.operand(1)->Ty->isPointer())
      Reshaped |= Mem.targets(O.operand(0));
  });
  Builder Start(Entry.Body->front()), End(&Reverse);
  for (Value *Param : Entry.Body->Args) {
    Value *Adjoint = Shadow.adjointParameter(Param);
    if (!Adjoint || !Mem.reachableFrom(Param).intersects(Reshaped))
      continue;
    llvm::SmallVector<std::pair<uint64_t, const Type *>> Vectors;
    findVectors(Param->Ty->Element, 0, Vectors);
    for (auto [Offset, Ty] : Vectors) {
      std::string Class = "clad::detail::kept_seeds<" + Ty->Spelling + ">::";
      Value *Kept =
          Start
              .external(Class + "take($0, $1, " + std::to_string(Offset) + ")",
                        {Param, Adjoint}, M.intTy(64, false), "rw")
              ->result();
      Kept->Name = "seeds";
      // In the opposite order, as two parameters may be one vector.
      Builder(Reverse.front())
          .external(Class + "give($0)", {Kept, Adjoint}, nullptr, "vw");
      End.external(Class + "finish($0)", {Kept, Adjoint}, nullptr, "vw");
    }
  }
}

} // namespace clad
