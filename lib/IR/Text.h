//===- Text.h - The IR as text --------------------------------------------===//
//
//   record Pair "Pair" size 16 align 8 { x: f64 at 0, y: f64 at 8 }
//   global @tile: [256]f64 in shared
//
//   kernel @sum(%out: *f64, %in: *const Pair, %n: i32) {
//     %iterations, %total = for 0, %n, 1, 0.0 (%iteration, %i, %partial) {
//       %pair = index %in, %i
//       %y = field.y %pair
//       %0 = load %y
//       %1 = math.exp %0
//       %2 = add %partial, %1
//       yield %2
//     }
//     %old = atomic.add %out, %total spelling "atomicAdd"
//   }
//
// An operation is a line: results, mnemonic, a suffix for Imm, operands,
// attributes (`of <Ty>`, `unroll 4`, `volatile`, `text "..."`,
// `effects(read, none)`), regions. A type
// is written, as in `%x: f32 = convert %y`, only where nothing implies it. An
// empty yield and an empty else are left out. Constants are `1`, `1u`, `1l`,
// `1ul`, `1.0`, `1.0f`, `true`, or have a type: `1:i8`, `null:*f64`, `nan:f32`,
// `undef:i32`. A comment starts with `//`. Source locations are not kept.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_TEXT_H
#define CLAD_IR_TEXT_H

#include "IR/IR.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace clad::ir {

/// Prints \p F and the functions, globals and types that it needs. They need
/// not be valid.
void print(Function &F, llvm::raw_ostream &OS);

/// Prints \p O without its regions, with the names that printing \p F gives.
void print(Op &O, Function &F, llvm::raw_ostream &OS);

/// Reads what print() wrote into \p M, and returns the first function. It is
/// not verified. An error starts with `line:column: `.
llvm::Expected<Function *> parse(llvm::StringRef Source, Module &M);

} // namespace clad::ir

#endif // CLAD_IR_TEXT_H
