//===- Launched.cpp - What host programs and their kernels agree on -------===//
//
// clad/Runtime/Host/Launched.cuh is the other party.
//
//===----------------------------------------------------------------------===//

#include "Analysis/KernelArguments.h"
#include "Emit/Emit.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad::emit {
using namespace ir;

std::string labelOf(llvm::StringRef Label, llvm::StringRef Name) {
  std::string Symbol = (Name + "_" + Label.rsplit('_').second).str();
  std::replace_if(
      Symbol.begin(), Symbol.end(), [](char C) { return !llvm::isASCII(C); },
      '_');
  return " asm(\"" + Symbol + "\")";
}

std::string emptyKernel(llvm::StringRef Label, llvm::StringRef Name) {
  std::string Head = "__global__ void " + Name.str() + "()";
  return Head + labelOf(Label, Name) + ";\n" + Head + " {}\n";
}

std::vector<int64_t> summaryOf(const LaunchFacts &Facts,
                               const std::vector<bool> &Selected) {
  std::vector<int64_t> Words = {
      Facts.IsRepeatable, Facts.Prints,
      Facts.SumsExactly,  Facts.IsNarrow,
      Facts.HasShortcuts, Facts.LeastShortcut,
      Facts.RecordBytes,  Facts.Fingerprint,
      Facts.Arguments,    llvm::count(Selected, true)};
  for (auto [Position, IsSelected] : llvm::enumerate(Selected))
    if (IsSelected)
      Words.push_back(static_cast<int64_t>(Position));
  Words.push_back(static_cast<int64_t>(Facts.ScratchAdjoints.size()));
  for (const auto &[Variable, Place] : Facts.ScratchAdjoints)
    Words.push_back(Variable ? -1 - int64_t{Variable->Id} : 0);
  KernelUses Uses = Facts.Uses;
  if (Facts.RecordBytes)
    Uses.Flags.erase(
        {static_cast<int64_t>(Selected.size()) - 1 - Facts.HasShortcuts});
  Words.push_back(static_cast<int64_t>(Uses.Flags.size()));
  for (const auto &[Way, Flags] : Uses.Flags)
    Words.insert(Words.end(), {Way.Source, Way.Depth, Way.Offset, Flags});
  for (const auto &[Position, Set] : Facts.Written) {
    Words.push_back(Position);
    llvm::append_range(Words, Set);
  }
  Words.push_back(-1);
  return Words;
}

static uint64_t realBytesOf(const Type *Ty) {
  Ty = Ty->isPointer() ? Ty->Element : Ty;
  for (uint64_t Bytes : {sizeof(float), sizeof(double)})
    if (!Ty->contains([&](const Type &Part) {
          return !Part.isArray() && Part.Fields.empty() &&
                 !(Part.isReal() && Part.Size == Bytes);
        }))
      return Bytes;
  return 0;
}

std::string descriptorOf(Function &Kernel, llvm::StringRef Name) {
  constexpr uint64_t Alignment = 16;
  Module &M = Kernel.module();
  Function &Original = *Kernel.Original->Body;
  Builder B(M.createBlock());
  std::string Starts, Places;
  uint64_t Start = 0;
  size_t Unplaced = Kernel.Params.size();
  for (unsigned I = 0; I < Original.Params.size(); ++I) {
    const Type *Ty = passedType(Original, I);
    Starts += std::to_string(Start) + ", ";
    for (auto &[Element, Unused] : scalarsIn(B, B.allocaOf(Ty), Ty))
      Places += llvm::formatv("{0}, {1}, ", Start + *decompose(Element).Offset,
                              Element->Ty->Element->Size);
    Unplaced -= scalarsIn(B, B.allocaOf(Ty), Ty).size();
    Start = llvm::alignTo(Start + Ty->Size, Alignment);
  }
  // The user's kernel does not take what describes its textures.
  while (Unplaced--)
    Places += "0, 0, ";
  std::string Scalars;
  for (Value *Param : Kernel.Body->Args)
    Scalars +=
        llvm::formatv("{{\"{0}\", {1}}, ", Param->Name, realBytesOf(Param->Ty));
  return llvm::formatv(
      "const clad::detail::launched_kernel::scalar scalars[] = {{{8}{{}};\n"
      "const unsigned starts[] = {{{0}{1}}, places[] = {{{2}0};\n"
      "const clad::detail::launched_kernel kernel = {{\n"
      "    {{\"{3}\", {7}},\n"
      "    (const void *)&{5}, (const void *){4}_twin, {6}, starts, "
      "places, scalars};\n",
      Starts, Start, Places, Kernel.Name, Name,
      Kernel.IsGenerated ? (Name + "_twin").str() : Kernel.Original->Spelling,
      Original.Params.size(), addressesOf(Name), Scalars);
}

std::string declarerOf(llvm::ArrayRef<std::string> Labels,
                       llvm::ArrayRef<std::pair<Global *, int64_t>> Variables,
                       bool IsForward) {
  std::string Text = llvm::formatv(
      "void __clad_declare(clad::detail::{0}_program &program) {{\n"
      "  (void)&clad::detail::start_{1}<>;\n",
      IsForward ? "tangent" : "device", IsForward ? "tangent" : "gradient");
  for (llvm::StringRef Label : Labels)
    Text += llvm::formatv("  (void)&{0}::{1}_{2}_plan;\n", Label,
                          Label.rsplit('_').first, IsForward ? "jvp" : "grad");
  for (auto [Var, Flows] : Variables)
    Text += llvm::formatv(
        "  program.declare({0}, (const void *)&{1}, {2}, {3}, {4});\n",
        -1 - int64_t{Var->Id}, Var->Spelling, Var->Ty->Size,
        Var->Side == Global::Managed, Flows);
  return Text + "}\n";
}

} // namespace clad::emit
