//===- RuleSignature.h - What a custom derivative must look like ----------===//

#ifndef CLAD_FRONTEND_CUSTOMRULES_RULESIGNATURE_H
#define CLAD_FRONTEND_CUSTOMRULES_RULESIGNATURE_H

#include "clang/AST/DeclCXX.h"

namespace clad::frontend {

enum class RuleKind : uint8_t {
  Pullback,
  ReverseForward,
  Pushforward,
  Effects,
  StandIn,
  /// The derivative by one number, as in `f_darg0`.
  Partial
};

/// A parameter of a rule.
struct Slot {
  enum RoleType : uint8_t {
    Tag,
    Primal,
    Seed,
    Derivative,
    State,
    Tracker,
    Effects
  };
  RoleType Role;
  /// Null for a tag and for effects, until the lookup knows its type.
  clang::QualType Ty;
  std::string Name = {};
  /// The operand of the call that it is, or whose derivative it is.
  unsigned Operand = 0;
  /// Whether the rule may do without it.
  bool IsOptional = false;
};

/// By RuleKind.
inline constexpr std::array RuleSuffixes = {"_pullback",    "_reverse_forw",
                                            "_pushforward", "_effects",
                                            "_stand_in",    "_darg"};

struct RuleSignature {
  RuleSignature(const clang::FunctionDecl &Primal, RuleKind Kind);

  /// Its declaration, for messages.
  std::string spelled() const;

  const clang::FunctionDecl *Primal;
  RuleKind Kind;
  std::string Name;
  llvm::SmallVector<Slot> Slots;
  /// The result of the primal, or the class of a constructor.
  clang::QualType Result;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_CUSTOMRULES_RULESIGNATURE_H
