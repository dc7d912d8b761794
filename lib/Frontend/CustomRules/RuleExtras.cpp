//===- RuleExtras.cpp - A function's stand-in and its effects -------------===//

#include "Frontend/CustomRules/RuleLookup.h"
#include "Frontend/Externals.h"

using namespace clang;

namespace clad::frontend {

/// The rule of this \p Kind, which must take the operands of \p F as they are.
static const FunctionDecl *findExact(Program &P, const FunctionDecl &F,
                                     RuleKind Kind) {
  RuleSignature Wanted(F, Kind);
  std::optional<FoundRule> Found = findRule(P.Host.sema(), Wanted, P.Messages);
  if (!Found)
    return nullptr;
  auto IsAddress = [](QualType Ty) {
    return Ty->isReferenceType() || isAggregate(Ty);
  };
  bool Fits = Found->Slots.size() == Found->Function->getNumParams();
  for (auto [S, Param] :
       llvm::zip(Found->Slots, Found->Function->parameters())) {
    QualType Own = Param->getType();
    Fits &= IsAddress(Own) == IsAddress(S.Ty) &&
            (Own->isPointerType()
                 ? S.Ty->isPointerType()
                 : ASTContext::hasSameUnqualifiedType(
                       Own.getNonReferenceType(), S.Ty.getNonReferenceType()));
  }
  if (Fits)
    return Found->Function;
  P.Messages.report(Diag::RuleMismatch,
                    locationOf(Found->Function->getLocation()), describe(F),
                    Wanted.spelled());
  return nullptr;
}

const FunctionDecl *Program::standInFor(const Invocation &Call) {
  const FunctionDecl &F = Call.Callee;
  if (Call.IsVirtual || isa<CXXConstructorDecl>(F) || !mayHaveRules(F))
    return nullptr;
  if (!StandIns.contains(keyOf(F))) {
    const FunctionDecl *Found = findExact(*this, F, RuleKind::StandIn);
    StandIns[keyOf(F)] = Found;
  }
  // It may call the function itself.
  const FunctionDecl *StandIn = StandIns[keyOf(F)];
  const FunctionDecl *Caller =
      Bodies.lookup(Call.B.position()->function()).Decl;
  return declaresSameEntity(Caller, StandIn) ? nullptr : StandIn;
}

void Program::declareEffects(const FunctionDecl &F,
                             const FunctionDecl &Derivative,
                             ir::CustomRule &Rule) {
  const FunctionDecl *Effects =
      !OnDevice && Ctx.getLangOpts().CUDA && !isa<CXXConstructorDecl>(F)
          ? findExact(*this, F, RuleKind::Effects)
          : nullptr;
  if (!Effects)
    return;
  if (llvm::any_of(F.parameters(), [](auto *Param) {
        return Param->getType().isDestructedType();
      }))
    return Messages.report(Diag::InapplicableRule,
                           locationOf(Effects->getLocation()), describe(F),
                           "it has an '_effects', and takes an object that has "
                           "a destructor by value; take a reference");
  for (const FunctionDecl *Part : {&F, &Derivative}) {
    // The device pass must see the kernels that it launches.
    Host.instantiate(*Part);
    AsWritten.insert(keyOf(*Part));
  }
  CallsRuntime = true;

  auto CallOf = [&](const FunctionDecl &Callee) {
    ir::Function *Place = declare(Callee);
    ir::Builder B(Place->Body);
    Invocation Call = Invocation::of(Callee, B, Place->Body->Args);
    return callExternal(*this, Call, "");
  };
  ir::Op *Plain = CallOf(F);
  for (auto [Operand, Does] : llvm::zip(Rule.Operands, Plain->Effects))
    Operand.IsDescriptor = Does == ir::Effect::Descriptor;
  Rule.Repeats = Plain->Text;
  Rule.Describes = CallOf(*Effects)->Text;
}

} // namespace clad::frontend
