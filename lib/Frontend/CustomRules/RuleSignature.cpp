//===- RuleSignature.cpp - What a custom derivative must look like --------===//

#include "Frontend/CustomRules/RuleSignature.h"

#include "Frontend/Models/Library.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::frontend {

/// \p Ty without const at any level of its pointers.
static QualType writable(ASTContext &Ctx, QualType Ty) {
  Qualifiers Dropped;
  return Ty->isPointerType()
             ? Ctx.getPointerType(writable(Ctx, Ty->getPointeeType()))
             : Ctx.getUnqualifiedArrayType(Ty, Dropped);
}

static Slot adjointOf(ASTContext &Ctx, const Slot &Primal) {
  QualType Ty = Primal.Ty;
  bool IsBuffer = Ty->isObjectPointerType() || Ty->isVoidPointerType();
  QualType Element = IsBuffer ? Ty->getPointeeType() : Ty.getNonReferenceType();
  return {Slot::Derivative, Ctx.getPointerType(writable(Ctx, Element)),
          "d_" + Primal.Name, Primal.Operand,
          Primal.IsOptional || Ty->isFunctionPointerType() ||
              (IsBuffer && Element.isConstQualified())};
}

RuleSignature::RuleSignature(const FunctionDecl &F, RuleKind Kind)
    : Primal(&F), Kind(Kind), Result(F.getReturnType()) {
  ASTContext &Ctx = F.getASTContext();
  bool IsConstructor = isa<CXXConstructorDecl>(F);

  Name = (IsConstructor ? "constructor" : identifierFor(F)) +
         RuleSuffixes[llvm::to_underlying(Kind)];

  SmallVector<Slot> Operands;
  if (hasObject(F))
    Operands.push_back(
        {Slot::Primal, cast<CXXMethodDecl>(F).getThisType(), "self"});
  for (const ParmVarDecl *Param : F.parameters()) {
    unsigned Number = Operands.size();
    Operands.push_back({Slot::Primal, Param->getType().getUnqualifiedType(),
                        Param->getName().empty()
                            ? "arg" + std::to_string(Number)
                            : Param->getNameAsString(),
                        Number, isNonDifferentiable(*Param)});
  }
  if (IsConstructor)
    Result = Operands[0].Ty->getPointeeType();
  if (IsConstructor && Kind != RuleKind::Pullback)
    Slots.push_back({Slot::Tag, {}});
  if (Kind == RuleKind::Effects)
    Slots.push_back({Slot::Effects, {}, "call"});
  for (Slot Operand : llvm::drop_begin(Operands, IsConstructor)) {
    Operand.IsOptional = false;
    Slots.push_back(Operand);
  }

  if (Kind >= RuleKind::Effects)
    return;
  if (Kind != RuleKind::Pullback) {
    for (const Slot &Operand : llvm::drop_begin(Operands, IsConstructor))
      Slots.push_back(
          {Slot::Derivative,
           Operand.Ty->isPointerType() ? writable(Ctx, Operand.Ty) : Operand.Ty,
           "d_" + Operand.Name, Operand.Operand});
    return;
  }
  QualType Given = Result.getNonReferenceType();
  bool IsIndirect = Result->isPointerOrReferenceType();
  if (!IsConstructor && !Result->isVoidType() &&
      (!Result->isReferenceType() || Given.isConstQualified()))
    Slots.push_back(
        {Slot::Seed, Given.getUnqualifiedType(), "d_result", 0, IsIndirect});
  for (const Slot &Operand : Operands) {
    Slots.push_back(adjointOf(Ctx, Operand));
    Slots.back().IsOptional &= Operand.Name != "self";
  }
}

std::string RuleSignature::spelled() const {
  PrintingPolicy Policy = Primal->getASTContext().getPrintingPolicy();
  Policy.SuppressUnwrittenScope = Policy.FullyQualifiedName = true;
  std::string Value = Result.getCanonicalType().getAsString(Policy);
  SmallVector<std::string> Parameters;
  for (const Slot &S : Slots) {
    if (S.Role == Slot::Seed && Result->isPointerType())
      continue;
    llvm::raw_string_ostream OS(Parameters.emplace_back());
    if (S.Role == Slot::Tag)
      OS << "clad::Tag<" << Value << ">";
    else if (S.Role == Slot::Effects)
      OS << "clad::effects &call";
    else
      S.Ty.getCanonicalType().print(OS, Policy, S.Name);
  }
  std::string Returned = Kind >= RuleKind::StandIn ? Value : "void";
  if (Kind != RuleKind::Pullback && Kind < RuleKind::Effects &&
      !Result->isVoidType())
    Returned = (Kind == RuleKind::Pushforward ? "clad::ValueAndPushforward<"
                                              : "clad::ValueAndAdjoint<") +
               Value + ", " + Value + ">";
  std::string Scope =
      isa<CXXMethodDecl>(Primal) ? "class_functions" : namespaceOf(*Primal);
  return Returned + " clad::custom_derivatives::" + Scope +
         (Scope.empty() ? "" : "::") + Name + "(" +
         llvm::join(Parameters, ", ") + ")";
}

} // namespace clad::frontend
