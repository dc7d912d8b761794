//===- LaunchFacts.cpp - What a launcher must know of a kernel's arguments ===//

#include "Analysis/LaunchFacts.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void LaunchFacts::describe(Function &Kernel, const PointsTo &Mem,
                           const Activity &Act) {
  if (!HasRanges)
    Ranges = findByteRanges(Kernel);
  for (unsigned Id : Mem.total().Reads | Mem.total().Writes) {
    LoadsAdjoints |= Mem[Id].Kind == MemoryObject::Nested && Act.isListed(Id) &&
                     !Mem[Id].Declared->isInt();
    if (!Mem[Id].IsVisible)
      continue;
    ArgumentPlace Place = placeOf(Mem[Id]);
    Use &U = Pointers[Place];
    U.IsWritten |= Mem.total().Writes.test(Id);
    U.IsActive |=
        Act.shadowed().test(Id) && Mem[Id].Declared->Kind != Type::Int;
    U.IsRestrict = Kernel.Params[Place.first].IsRestrict;
  }
}

std::optional<LaunchFacts::Name> LaunchFacts::nameOf(const Global &Var) {
  // clad::detail::max_named_variables.
  constexpr size_t MostVariables = 16;
  if (!llvm::is_contained(NamedVariables, &Var)) {
    if (Var.Side != Global::Device || NamedVariables.size() == MostVariables)
      return std::nullopt;
    NamedVariables.push_back(&Var);
  }
  return Name{&Var, {}};
}

void LaunchFacts::requestCopies(Function &Kernel) {
  PointsTo Mem(Kernel);
  for (unsigned Id : Mem.total().Writes) {
    if (Mem[Id].IsVisible && !Mem[Id].IsAdjoint) {
      Use &U = Pointers[placeOf(Mem[Id])];
      (Kernel.HasDistinctArguments ? U.TunedNeedsCopy : U.GeneralNeedsCopy) =
          true;
    }
  }
}

unsigned LaunchFacts::scratchNumber(const MemoryObject &Object) {
  Name Key = {nullptr, {}};
  if (Object.Kind == MemoryObject::Variable)
    Key.first = Object.Root->Var;
  else if (Object.IsVisible)
    Key.second = placeOf(Object);
  if (!llvm::is_contained(ScratchAdjoints, Key))
    ScratchAdjoints.push_back(Key);
  return llvm::find(ScratchAdjoints, Key) - ScratchAdjoints.begin();
}

void LaunchFacts::addWrittenSets(const std::map<unsigned, WrittenSet> &Sets) {
  constexpr size_t MostRows = Formulas::Capacity / 3, MostSets = 32;
  for (const auto &[Position, Set] : Sets) {
    if (Written.size() == MostSets)
      return;
    std::vector<int64_t> &Words = Written[Position];
    Words.push_back(
        Set.Determinants ? static_cast<int64_t>(Set.Determinants->size()) : -1);
    if (Set.Determinants)
      llvm::append_range(Words, *Set.Determinants);
    Formulas Larger = Ranges.Code;
    std::vector<int64_t> Count;
    if (const std::optional<Coverage> &Least = Set.Least) {
      Count = {Larger.copy(Least->Bytes, Least->Needs.Code),
               static_cast<int64_t>(Least->Needs.All.size())};
      for (const Condition &C : Least->Needs.All) {
        Count.insert(Count.end(),
                     {C.Kind, static_cast<int64_t>(C.Operands.size())});
        for (Formula F : C.Operands)
          Count.push_back(Larger.copy(F, Least->Needs.Code));
      }
    }
    if (Count.empty() || Larger.rows().size() > MostRows)
      Count = {Formulas::Nothing, 0};
    else
      Ranges.Code = Larger;
    llvm::append_range(Words, Count);
  }
}

} // namespace clad
