//===- Builder.h - Creates and copies operations --------------------------===//

#ifndef CLAD_IR_BUILDER_H
#define CLAD_IR_BUILDER_H

#include "IR/IR.h"

namespace clad::ir {

/// Maps values to their copies. A value without an entry stands for itself.
class ValueMap : public llvm::DenseMap<Value *, Value *> {
public:
  Value *operator()(Value *V) const {
    Value *Copy = lookup(V);
    return Copy ? Copy->resolve() : V;
  }
};

/// Inserts operations before a given one. Methods that return a value fold
/// what they can, so the value need not be the result of a new operation.
class Builder {
public:
  /// Inserts before \p Position, at its source location.
  explicit Builder(Op *Position) : Loc(Position->Loc), Position(Position) {}
  /// Inserts at the end of \p B.
  explicit Builder(Block *B, Location Loc = {})
      : Loc(Loc), Position(B->yield()) {}

  Location Loc;

  Module &module() const { return Position->module(); }
  Op *position() const { return Position; }
  Block *block() const { return Position->Parent; }
  void moveToEnd(Block *B) { Position = B->yield(); }

  /// Any operation, with one result if \p ResultTy is given. Nothing is folded.
  Op *create(Opcode Code, llvm::ArrayRef<Value *> Operands = {},
             const Type *ResultTy = nullptr);
  /// The result of the pure operation \p O, which is erased if it folds.
  static Value *folded(Op *O);

  /// Arithmetic or a comparison.
  Value *binary(Opcode Code, Value *A, Value *B);
  Value *unary(Opcode Code, Value *A);
  Value *add(Value *A, Value *B) { return binary(Opcode::Add, A, B); }
  Value *sub(Value *A, Value *B) { return binary(Opcode::Sub, A, B); }
  Value *mul(Value *A, Value *B) { return binary(Opcode::Mul, A, B); }
  Value *both(Value *A, Value *B) { return binary(Opcode::And, A, B); }
  Value *invert(Value *A) { return unary(Opcode::Not, A); }
  Value *select(Value *Condition, Value *A, Value *B);
  Value *gate(Value *Gate, Value *A);
  Value *convert(Value *A, const Type *To);
  Value *bitcast(Value *A, const Type *To);
  /// The result has the type of the first real operand, or else of the first.
  Value *math(llvm::StringRef Name, llvm::ArrayRef<Value *> Operands,
              llvm::StringRef Spelling = "");
  Value *geometry(Geometry Which);
  /// \p Number as a constant of the type of \p Like.
  Value *constantLike(Value *Like, int64_t Number) const {
    return module().constant(Like->Ty, Number);
  }

  Value *allocaOf(const Type *Ty, llvm::StringRef Name = "");
  Value *index(Value *Pointer, Value *Offset, const Type *Element);
  Value *field(Value *Pointer, const Type *Record, unsigned Number);
  Value *distance(Value *To, Value *From);
  Value *load(Value *Pointer, const Type *Ty);
  Op *store(Value *Pointer, Value *V);
  /// Calls \p Visit with the addresses of each scalar in the objects of type
  /// \p Ty at \p Pointers, inside a loop where an array is long. Of a union it
  /// visits the largest member.
  void forEachScalar(
      const Type *Ty, llvm::ArrayRef<Value *> Pointers,
      llvm::function_ref<void(Builder &, const Type *, llvm::ArrayRef<Value *>)>
          Visit);
  void copy(Value *To, Value *From, const Type *Ty);
  void zero(Value *To, const Type *Ty);

  /// An If with two empty regions and no results.
  Op *createIf(Value *Condition);
  /// `Condition ? Then() : Otherwise`, where \p Then builds inside the branch.
  Value *guarded(Value *Condition, llvm::function_ref<Value *(Builder &)> Then,
                 Value *Otherwise);
  /// A For with an empty body that carries nothing.
  Op *createFor(Value *First, Value *Bound, Value *Step,
                Opcode Comparison = Opcode::Lt);
  /// A While with an empty body that carries its condition alone. The caller
  /// sets the next condition with `Loop(*Op).setNext(0, ...)`.
  Op *createWhile(Value *Condition);
  /// An External of unknown code. \p Effects has
  /// one for each operand. Without it, all that a pointer leads to is read and
  /// written.
  Op *external(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
               const Type *ResultTy, llvm::ArrayRef<Effect> Effects = {});
  /// The same for code that is known to be inert, such as our runtime.
  Op *inert(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
            const Type *ResultTy = nullptr,
            llvm::ArrayRef<Effect> Effects = {});
  /// The same, if it uses no more than the values of its operands.
  Op *notify(llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
             const Type *ResultTy = nullptr);

  /// A deep copy of \p O, whose operands go through \p Map. The copies of the
  /// values that it defines are added to \p Map.
  Op *clone(Op &O, ValueMap &Map);
  /// Copies all but the Yield of \p From, and returns what the copy yields.
  Values cloneBody(Block &From, ValueMap &Map);

private:
  Op *Position;
};

/// Gives the External or step \p O one more operand, and returns its text.
std::string appendOperand(Op &O, Value *V, Effect Does = Effect::None);

/// What the Accumulate \p Update adds, before it was rounded to a narrow real.
Value *termOf(Op &Update);
/// Has it add \p Term, which has the same type.
void setTerm(Op &Update, Value *Term);

/// Gives \p If one more result, from a value of each branch.
Value *addIfResult(Op &If, Value *Then, Value *Else, llvm::StringRef Name = "");

/// A copy of \p F that calls the same functions.
Function *cloneFunction(Function &F);
/// A copy of \p F and of everything that it calls.
Function *cloneProgram(Function &F);

/// A value equal to the result of the pure operation \p O, but simpler, or
/// null. What it needs is built before \p O.
Value *fold(Op &O);

} // namespace clad::ir

#endif // CLAD_IR_BUILDER_H
