//===- Expressions.h - Values as C++ expressions --------------------------===//

#ifndef CLAD_EMIT_EXPRESSIONS_H
#define CLAD_EMIT_EXPRESSIONS_H

#include "Emit/Statements.h"

#include <set>

namespace clad::emit {

/// How tightly an expression binds, loosest first.
enum class Binding : uint8_t {
  Conditional,
  LogicalOr,
  LogicalAnd,
  Bitwise,
  Comparison,
  Shift,
  Additive,
  Multiplicative,
  Unary,
  Postfix
};

struct Code {
  std::string Text;
  Binding Binds = Binding::Postfix;

  /// The text, in parentheses unless it binds at least as tightly as \p Least.
  std::string in(Binding Least) const {
    return Binds >= Least ? Text : "(" + Text + ")";
  }
};

/// An lvalue and its address, with the type that C++ gives them.
struct Place {
  Code Object, Address;
  const ir::Type *Ty;
  bool IsConst;

  static Place at(const Code &Address, const ir::Type *Ty, bool IsConst);
  static Place named(const Code &Object, const ir::Type *Ty, bool IsConst);
};

/// The runtime's names that generated code uses.
using Helpers = std::set<std::string>;

class Expressions {
public:
  /// \p Scratch is the object that finds the adjoints of the host's variables.
  Expressions(const Statements &Plan, Helpers &Used, bool OnDevice,
              llvm::StringRef Scratch)
      : Plan(Plan), Used(Used), OnDevice(OnDevice), Scratch(Scratch) {}

  /// From now on the number \p V is written \p Text.
  void bind(ir::Value *V, Code Text) { Numbers[V] = std::move(Text); }
  /// From now on the pointer \p V leads to \p P.
  void bind(ir::Value *V, Place P) { Places.insert_or_assign(V, std::move(P)); }
  /// The same for a variable of type \p Ty.
  void bindVariable(ir::Value *V, llvm::StringRef Name, const ir::Type *Ty);

  Code of(ir::Value *V);
  /// \p V, converted to \p Ty unless C++ does that by itself in an assignment.
  Code as(ir::Value *V, const ir::Type *Ty);
  Code negationOf(ir::Value *V);
  /// An operand of arithmetic whose other operand fixes the type.
  Code operandOf(ir::Value *V);
  /// What the pure operation or the load \p O computes.
  Code compute(ir::Op &O);
  /// Where the pointer that \p O computes leads.
  Place computePlace(ir::Op &O);
  /// The element of type \p Ty that \p Pointer leads to.
  Place cell(ir::Value *Pointer, const ir::Type *Ty, bool IsWritten,
             bool IsVolatile = false);
  /// A `Ty *` for \p Pointer.
  std::string pointerTo(ir::Value *Pointer, const ir::Type *Ty);
  /// The Text of \p O, with its operands filled in.
  std::string substitute(ir::Op &O);
  Code call(llvm::StringRef Function, llvm::ArrayRef<std::string> Arguments);
  Code helper(llvm::StringRef Name, llvm::ArrayRef<std::string> Arguments,
              llvm::StringRef TemplateArguments = "");
  Code trips(ir::Op &O);

private:
  Place placeOf(ir::Value *Pointer);
  Place placeOfVariable(const ir::Global &Var);
  Place viewAs(const Place &P, const ir::Type *Ty);
  Place index(ir::Op &O);
  Place field(ir::Op &O);
  Code binary(ir::Op &O, ir::Opcode Code);
  Code math(ir::Op &O);
  Code load(ir::Op &O);

  const Statements &Plan;
  Helpers &Used;
  bool OnDevice;
  llvm::StringRef Scratch;
  llvm::DenseMap<ir::Value *, Code> Numbers;
  std::map<ir::Value *, Place> Places;
};

Code cast(const Code &Operand, llvm::StringRef Type);
/// The C name of the function that the Math operation \p O calls.
std::string mathName(const ir::Op &O);

} // namespace clad::emit

#endif // CLAD_EMIT_EXPRESSIONS_H
