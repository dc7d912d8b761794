//===- NameCheck.cpp - Tests a host function's arguments at run time ------===//

#include "Differentiator/NameCheck.h"

#include "Analysis/SecondNames.h"
#include "Differentiator/DeviceSteps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
using llvm::formatv;

void checkNames(Function &Entry, const Memory &Mem, const Activity &Act,
                const Shadows &Shadow) {
  // The runtime of a host program follows its buffers by itself.
  if (Entry.isOnDevice() || Entry.UsesDevice)
    return;
  auto Names = findSecondNames(Entry, Mem, Act);
  if (Names.empty())
    return;
  Op &Check = *Builder(Entry.Body->front()).inert("", {});
  auto PointerOf = [&](const MemoryObject &Object, Value *Root) -> std::string {
    if (!Root)
      return "nullptr";
    std::string Text = appendOperand(Check, Root);
    if (Object.Offset)
      return formatv("clad::detail::pointer_in({0}, {1})", Text,
                     *Object.Offset);
    return Text;
  };
  llvm::DenseMap<unsigned, unsigned> Numbers;
  llvm::SmallVector<std::string> Buffers, Pairs;
  auto NumberOf = [&](unsigned Id) {
    auto [Known, IsNew] = Numbers.try_emplace(Id, Buffers.size());
    if (IsNew) {
      Value *Root = Mem[Id].Root;
      std::string Primal = PointerOf(Mem[Id], Root);
      // In the text of an External, a dollar sign starts an operand.
      Buffers.push_back(
          formatv("{{\"{0}\", {1}, {2}}",
                  llvm::join(llvm::split(Root->Name, '$'), "\\044"), Primal,
                  PointerOf(Mem[Id], Shadow.adjointParameter(Root))));
    }
    return Known->second;
  };
  for (auto [A, B] : Names) {
    unsigned First = NumberOf(A);
    Pairs.push_back(formatv("{{{0}, {1}}", First, NumberOf(B)));
  }
  Check.Text = "clad::detail::check_names({" + llvm::join(Buffers, ", ") +
               "}, {" + llvm::join(Pairs, ", ") + "})";
}

} // namespace clad
