//===- Syntax.h - What the printer and the parser agree on ----------------===//

#ifndef CLAD_IR_SYNTAX_H
#define CLAD_IR_SYNTAX_H

#include "IR/IR.h"

#include <utility>

namespace clad::ir::syntax {

/// The words for the values of an operation's Imm, as in `atomic.add`. Empty
/// words name nothing.
llvm::ArrayRef<llvm::StringRef> kindNames(Opcode Code);
/// The Imm of an operation that is written without a suffix, if it may be.
std::optional<int64_t> defaultKind(Opcode Code);
llvm::ArrayRef<llvm::StringRef> spaceNames();
llvm::ArrayRef<llvm::StringRef> roleNames();
llvm::ArrayRef<llvm::StringRef> effectNames();

llvm::ArrayRef<std::pair<llvm::StringRef, bool Attributes::*>> flags();
llvm::ArrayRef<std::pair<llvm::StringRef, std::string Attributes::*>> strings();

/// The type that \p Name is built in for, or null.
const Type *builtinType(llvm::StringRef Name, Module &M);
/// The types that a literal can take from a suffix, as in `1u` and `0.5f`.
llvm::ArrayRef<std::pair<llvm::StringRef, llvm::StringRef>> literalSuffixes();

// Types that the text leaves out, since they follow from the operands and the
// regions. Each is null if there is none, and accepts malformed operations.

/// The Ty of an Index or a Field.
const Type *impliedSubject(const Op &O);
const Type *impliedResult(const Op &O, unsigned Number);
const Type *impliedArgument(const Op &O, unsigned Number);

} // namespace clad::ir::syntax

#endif // CLAD_IR_SYNTAX_H
