//===- Names.h - Unique identifiers, close to the user's ------------------===//

#ifndef CLAD_EMIT_NAMES_H
#define CLAD_EMIT_NAMES_H

#include "IR/IR.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <string>
#include <vector>

namespace clad::emit {

/// The user's name for \p V, or else one that says where it comes from.
std::string describe(ir::Value *V);

/// Names what \p F takes from the tape, or keeps in arrays, after its source.
void nameRecords(ir::Function &F);

/// No name hides another, but one is free again when its scope has ended.
class Names {
public:
  /// Reserves the names that generated code has its own use for.
  Names();

  void reserve(llvm::StringRef Name) { Taken.insert(Name); }
  /// \p Wish, or something like it that is free.
  std::string claim(llvm::StringRef Wish);
  void enterScope() { Scopes.emplace_back(); }
  void leaveScope();

private:
  llvm::StringSet<> Taken;
  llvm::StringMap<unsigned> LastSuffix;
  /// The names that each open scope has claimed, with what was wished for.
  std::vector<std::vector<std::pair<std::string, std::string>>> Scopes{1};
};

} // namespace clad::emit

#endif // CLAD_EMIT_NAMES_H
