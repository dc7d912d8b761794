//===- Watches.cpp - Variables that code in other files must not change ---===//

#include "Differentiator/Watches.h"

#include "IR/Builder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;

/// \p Text as a string literal in the text of an External, where a dollar sign
/// starts an operand.
static std::string literalOf(llvm::StringRef Text) {
  std::string Escaped;
  llvm::raw_string_ostream(Escaped).write_escaped(Text);
  return '"' + llvm::join(llvm::split(Escaped, '$'), "$$") + '"';
}

void watchVariables(const Activity &Act) {
  for (const auto &[Call, Variables] : Act.hiddenFlows().Watched) {
    Builder Before(Call), After(Call->next());
    for (Value *V : Variables) {
      uint64_t Bytes = V->Var->Ty->Size;
      Op *Sum = Before.inert(
          llvm::formatv("clad::detail::checksum($0, {0})", Bytes).str(), V,
          Call->module().intTy(64, false), Effect::Read);
      After.inert(llvm::formatv(
                      "clad::detail::expect_checksum($0, {0}, $1, {1}, {2})",
                      Bytes, literalOf(Call->Spelling), literalOf(V->Var->Name))
                      .str(),
                  {V, Sum->result()}, nullptr, {Effect::Read, Effect::None});
    }
  }
}

} // namespace clad
