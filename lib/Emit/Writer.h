//===- Writer.h - Blocks as C++ statements --------------------------------===//

#ifndef CLAD_EMIT_WRITER_H
#define CLAD_EMIT_WRITER_H

#include "Emit/Expressions.h"
#include "Emit/Names.h"

namespace clad::emit {

/// What the functions of one program have in common.
struct ProgramContext {
  bool OnDevice = false;
  /// Whether a kernel of the user's calls it.
  bool InKernel = false;
  llvm::StringRef Scratch = "scratch";
  Helpers Used;
  Names Reserved;
  /// What each call passes after its operands: the tape and the like.
  std::vector<std::string> ExtraArguments;
};

/// What puts the next line at \p Line for a debugger, if that is wanted.
std::string lineDirective(const ir::Module &M, ir::SourceLine Line);

/// Writes the body of one function.
class Writer {
public:
  Writer(ir::Function &F, ProgramContext &Program);

  Expressions &expressions() { return Exprs; }
  std::string claim(llvm::StringRef Wish) { return Scope.claim(Wish); }
  /// Declares nothing, but gives \p V a name and returns its declaration.
  std::string name(ir::Value *V, const ir::Type *Ty);
  /// Declares an object of type \p Ty, at the address \p V.
  void declareObject(ir::Value *V, const ir::Type *Ty, llvm::StringRef Prefix,
                     bool IsZeroed);
  void line(const std::string &Text);
  /// Writes the function's body. Results beyond one go to \p Outputs.
  std::string finish(llvm::ArrayRef<std::string> Outputs);

private:
  /// A variable, and the value that it is to get.
  struct Assignment {
    std::string Name;
    const ir::Type *Ty;
    ir::Value *V;
  };

  void open(const std::string &Header);
  void close(llvm::StringRef Text = "}");
  void write(ir::Block &B);
  void write(ir::Op &O);
  void define(ir::Value *V, const Code &Text);
  std::string variableFor(ir::Value *V, ir::Value *Initial);
  std::string assignment(const std::string &Target, const ir::Type *Ty,
                         ir::Value *V);
  std::string assignmentOf(const std::string &Target, ir::Op &O,
                           const Code &Text);
  void assignTogether(llvm::SmallVector<Assignment> List);
  void writeIf(ir::Op &O);
  void writeLoop(ir::Op &O);
  void openFor(ir::Op &O);
  void writeCall(ir::Op &O);
  void writeUpdate(ir::Op &O);
  void writeLane(ir::Op &O);
  void writeAtomic(ir::Op &O);
  void writeTiles(ir::Op &O);
  Code collective(ir::Op &O);
  Code shuffle(ir::Op &O);
  std::string declareResults(ir::Op &O, llvm::StringRef Prefix = "");

  ir::Function &F;
  ProgramContext &Program;
  Statements Plan;
  Expressions Exprs;
  Names Scope;
  /// Of the statement at hand, and the last that a comment has named.
  ir::SourceLine Source, Cited;
  std::string Out;
  /// The arguments of the updates that wait to be written with the next.
  std::vector<std::string> Joined;
  unsigned Depth = 1, BlockSums = 0;
};

} // namespace clad::emit

#endif // CLAD_EMIT_WRITER_H
