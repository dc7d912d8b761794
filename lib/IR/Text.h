//===- Text.h - The IR as text --------------------------------------------===//

#ifndef CLAD_IR_TEXT_H
#define CLAD_IR_TEXT_H

#include "IR/IR.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace clad::ir {

/// Prints \p F and the functions, globals and types that it needs.
void print(Function &F, llvm::raw_ostream &OS);

/// Reads what print() wrote into \p M, and returns the first function.
llvm::Expected<Function *> parse(llvm::StringRef Source, Module &M);

} // namespace clad::ir

#endif // CLAD_IR_TEXT_H
