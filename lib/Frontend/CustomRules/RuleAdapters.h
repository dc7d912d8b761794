//===- RuleAdapters.h - The user's rules in the IR's forms ----------------===//

#ifndef CLAD_FRONTEND_CUSTOMRULES_RULEADAPTERS_H
#define CLAD_FRONTEND_CUSTOMRULES_RULEADAPTERS_H

#include "Frontend/CustomRules/RuleLookup.h"
#include "IR/CustomRule.h"

namespace clad::frontend {

/// Builds the functions of the ir::CustomRule of one function.
class RuleAdapters {
public:
  /// With \p CopiesResult, a result that is a reference is taken as a value,
  /// for which there is one more operand.
  RuleAdapters(Program &P, const clang::FunctionDecl &Primal,
               ir::CustomRule &Rule, bool CopiesResult);

  ir::Function *pullback(const FoundRule &Found);
  /// Of a `_reverse_forw` or a `_pushforward`.
  ir::Function *forward(const FoundRule &Found);
  /// The function, changed to have the derivative by its operand \p By that
  /// \p Found computes. It takes the operands alone.
  ir::Function *withPartial(const FoundRule &Found, unsigned By);
  ir::Function *stateDestructor(clang::QualType State);
  /// A `_reverse_forw` that calls the function on the adjoints too.
  ir::Function *elided();

  /// For a function of numbers alone, each kind of rule gives the other.
  ir::Function *pullbackFrom(ir::Function &Pushforward);
  ir::Function *pushforwardFrom(ir::Function &Pullback);

private:
  /// A function with the operands and their derivatives as its parameters.
  ir::Function *declare(llvm::StringRef Name, clang::SourceLocation Loc);
  Value *derivative(ir::Function &F, unsigned Operand) const {
    return F.Body->Args[Types.size() + Operand];
  }
  /// Calls the rule, with what \p ValueOf gives for each of its parameters: a
  /// scalar, or the address of anything else.
  void call(ir::Function &F, const FoundRule &Found, Value *Result,
            llvm::function_ref<Value *(const Slot &)> ValueOf);
  ir::Values callPrimal(ir::Builder &B, llvm::ArrayRef<Value *> Operands);

  Program &P;
  ir::Module &M;
  const clang::FunctionDecl &Primal;
  ir::CustomRule &Rule;
  /// Of the operands.
  llvm::SmallVector<const ir::Type *> Types;
  /// The operand that is the address of the result, if any.
  std::optional<unsigned> ResultOperand;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_CUSTOMRULES_RULEADAPTERS_H
