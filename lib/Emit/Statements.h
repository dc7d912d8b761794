//===- Statements.h - Which values are written where they are used --------===//

#ifndef CLAD_EMIT_STATEMENTS_H
#define CLAD_EMIT_STATEMENTS_H

#include "IR/IR.h"

#include "llvm/ADT/DenseSet.h"

namespace clad::emit {

/// Groups the operations of a function into statements. An operation is either
/// a statement, or part of the expression of each that uses it, or unused.
class Statements {
public:
  /// Rewrites the conditions of While loops where it can: see conditionOf().
  explicit Statements(ir::Function &F);

  bool isUsed(ir::Value *V) const { return Users.contains(V); }
  bool isInline(ir::Value *V) const { return Inline.contains(V->Def); }
  bool isStatement(ir::Op &O) const;
  /// Whether \p B needs no statement but its Yield.
  bool isExpression(ir::Block &B) const;
  /// An expression of the carried values that can stand in `while (...)`, if
  /// any.
  ir::Value *conditionOf(ir::Op &While) const {
    return Conditions.lookup(&While);
  }
  /// The carried value whose variable \p V can be assigned to at once, if any.
  ir::Value *carrierOf(ir::Value *V) const { return Carriers.lookup(V); }

private:
  void findCondition(ir::Op &While);
  void group(ir::Block &B);
  bool shouldInline(ir::Op &O);
  void findCarriers(ir::Op &L);

  /// The statements in which each value is read, once for each reading.
  llvm::DenseMap<ir::Value *, llvm::SmallVector<ir::Op *, 2>> Users;
  llvm::DenseSet<ir::Op *> Inline;
  /// Each value that a loop or a Yield assigns to a variable, with that
  /// operation.
  llvm::DenseSet<std::pair<ir::Value *, ir::Op *>> Handovers;
  /// How many operations have become part of each statement.
  llvm::DenseMap<ir::Op *, unsigned> Sizes;
  /// The place of each operation in its block, and of the next that may write.
  llvm::DenseMap<ir::Op *, unsigned> Places, NextWrites;
  llvm::DenseMap<ir::Op *, ir::Value *> Conditions;
  llvm::DenseMap<ir::Value *, ir::Value *> Carriers;
};

/// Whether \p O is one of several accesses that are written as one.
bool isLane(ir::Op &O);

} // namespace clad::emit

#endif // CLAD_EMIT_STATEMENTS_H
