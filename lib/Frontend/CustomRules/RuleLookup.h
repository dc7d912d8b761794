//===- RuleLookup.h - Finds custom derivatives by their names -------------===//

#ifndef CLAD_FRONTEND_CUSTOMRULES_RULELOOKUP_H
#define CLAD_FRONTEND_CUSTOMRULES_RULELOOKUP_H

#include "Frontend/CustomRules/RuleSignature.h"
#include "Frontend/Program.h"

namespace clad::frontend {

/// A call of a rule, as Clang has checked it.
struct FoundRule {
  const clang::FunctionDecl *Function = nullptr;
  const clang::Expr *Call = nullptr;
  /// The parameters that the rule has, and the glvalue that stands for each.
  llvm::SmallVector<Slot> Slots;
  llvm::SmallVector<clang::Expr *> Arguments;
  /// Constructs the clad::pullback_state, if a `_reverse_forw` takes one.
  const clang::Expr *StateInitializer = nullptr;

  const Slot *find(Slot::RoleType Role) const;
};

/// Whether anything at all could be a rule for \p F. This is quick.
bool mayHaveRules(const clang::FunctionDecl &F);

/// Whether \p Loc is in the definition of one of the rules of \p F.
bool isWithinRule(const clang::FunctionDecl &F, clang::SourceLocation Loc);

/// Resolves the overloads of the rule. A declaration that is meant for this
/// function and does not fit, or that is in the wrong namespace, is reported.
std::optional<FoundRule> findRule(clang::Sema &S, const RuleSignature &Wanted,
                                  Diagnostics &Diags);

/// Whether a specialisation of clad::Tag marks \p Class as a constant.
bool hasConstantTag(clang::Sema &S, const clang::RecordDecl &Class);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_CUSTOMRULES_RULELOOKUP_H
