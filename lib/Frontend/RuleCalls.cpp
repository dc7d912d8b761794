//===- RuleCalls.cpp - Lowers calls that have custom derivatives ----------===//
//
// IR/CustomRule.h describes what such a call becomes.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Library.h"
#include "Frontend/RuleAdapters.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace clad::frontend {

static bool passesNumber(QualType Ty) {
  if (Ty->isLValueReferenceType() && Ty->getPointeeType().isConstQualified())
    Ty = Ty->getPointeeType();
  return isScalar(Ty) && Ty->isArithmeticType();
}

/// Whether \p F makes a real of numbers, and does nothing else.
static bool isFunctionOfNumbers(const FunctionDecl &F) {
  QualType Result = F.getReturnType();
  return !hasObject(F) && isScalar(Result) && Result->isRealFloatingType() &&
         llvm::all_of(F.parameters(), [](const ParmVarDecl *Param) {
           return passesNumber(Param->getType());
         });
}

namespace {

/// The rules of one function that a request can use.
struct Choice {
  std::optional<FoundRule> Pullback, Forward, Pushforward;
  bool IsElided = false;

  Choice(Program &P, const FunctionDecl &F) {
    auto Find = [&](const RuleSignature &Wanted) {
      return findRule(P.Host.sema(), Wanted, P.Messages);
    };
    bool Reverses = P.Needs & Program::Pullbacks;
    bool IsOpaque = !F.hasBody() || isLibraryFunction(F);
    bool AreExchangeable = isFunctionOfNumbers(F);
    RuleSignature Back(F, RuleKind::Pullback), Ahead(F, RuleKind::Pushforward);
    if (P.Needs & Program::Pushforwards)
      Pushforward = Find(Ahead);
    if (Reverses && (Forward = Find({F, RuleKind::ReverseForward}))) {
      if (const Slot *State = Forward->find(Slot::State)) {
        Back.Slots.push_back(*State);
        Back.Slots.back().IsOptional = true;
      }
      IsElided = !Forward->Function->hasBody() &&
                 hasAnnotation(*Forward->Function, "elidable_reverse_forw");
      if (IsElided)
        Forward.reset();
    }
    if (Reverses || (!Pushforward && AreExchangeable && !F.hasBody()))
      Pullback = Find(Back);
    ReversesPushforward = Reverses && !Pullback && !P.Messages.hasErrors() &&
                          AreExchangeable &&
                          (F.getNumParams() == 1 || IsOpaque);
    if (ReversesPushforward && !Pushforward)
      Pushforward = Find(Ahead);
    IsElided &= !F.hasBody() && F.getReturnType()->isPointerOrReferenceType();
  }

  /// Whether the pushforward stands in for the pullback.
  bool ReversesPushforward = false;
};

} // namespace

ir::CustomRule *Program::ruleFor(const FunctionDecl &F) {
  if (auto Known = RuleOf.find(keyOf(F)); Known != RuleOf.end())
    return Known->second;
  RuleOf[keyOf(F)] = nullptr;
  if (!mayHaveRules(F))
    return nullptr;
  Host.instantiate(F);
  Choice Found(*this, F);
  if (!Found.Pullback && !Found.Forward && !Found.Pushforward &&
      !Found.IsElided)
    return nullptr;

  ir::CustomRule &Rule = Rules.emplace_back();
  RuleOf[keyOf(F)] = &Rule;
  Rule.Name = describe(F);
  Rule.HasBody = F.hasBody();
  bool CopiesResult = F.getReturnType()->isReferenceType() && Found.Pullback &&
                      Found.Pullback->find(Slot::Seed) && !Found.Forward &&
                      !Found.IsElided;
  RuleAdapters Adapt(*this, F, Rule, CopiesResult);
  if (Found.IsElided)
    Rule.ReverseForward = Adapt.elided();
  if (Found.Forward) {
    Rule.ReverseForward = Adapt.forward(*Found.Forward);
    Rule.Restores = Found.Forward->find(Slot::Tracker);
    if (const Slot *State = Found.Forward->find(Slot::State))
      Rule.DestroyState = Adapt.stateDestructor(State->Ty);
  }
  if (Found.Pullback)
    Rule.Pullback = Adapt.pullback(*Found.Pullback);
  ir::Function *Pushforward =
      Found.Pushforward ? Adapt.forward(*Found.Pushforward) : nullptr;
  if (Pushforward && Found.ReversesPushforward)
    Rule.Pullback = Adapt.pullbackFrom(*Pushforward);
  if (!(Needs & Pushforwards))
    return &Rule;
  if (!Pushforward && Found.Pullback && !Rule.State && !F.hasBody() &&
      isFunctionOfNumbers(F))
    Pushforward = Adapt.pushforwardFrom(*Rule.Pullback);
  Rule.Pushforward = Pushforward;
  return &Rule;
}

Value *Program::callWithRules(Invocation &Call, const ir::CustomRule &Rule) {
  ir::Builder &B = Call.B;
  for (auto [Argument, Param] : llvm::zip(Call.Args, Call.Callee.parameters()))
    if (isNonDifferentiable(*Param))
      Argument = detach(B, Argument);
  ir::Values Operands = Call.operands();
  Value *Copy = nullptr;
  if (Operands.size() < Rule.Operands.size()) {
    ir::Builder Start(B.position()->function()->Body->front());
    Operands.push_back(Copy = Start.allocaOf(Ty.memory(
                           Call.Callee.getReturnType().getNonReferenceType())));
  }

  ir::Function &Wrapper = *M.createFunction(identifierFor(Call.Callee));
  Wrapper.Loc = B.Loc;
  Wrapper.Custom = &Rule;
  ir::EffectList Effects;
  for (Value *Operand : Operands) {
    Wrapper.addParam(Operand->Ty, "");
    Effects.push_back(Operand->Ty->isPointer() ? ir::Effect::Read
                                               : ir::Effect::None);
  }
  ir::Builder Inside(Wrapper.Body);
  ArrayRef<Value *> Params = Wrapper.Body->Args;
  Invocation Plain =
      Invocation::of(Call.Callee, Inside, Params.drop_back(Copy != nullptr));
  Plain.Site = Call.Site;
  Value *Result = callWithoutRules(Plain);
  Call.IsUnsupported = Plain.IsUnsupported;
  if (Copy && Result)
    Inside.copy(Params.back(), std::exchange(Result, nullptr),
                Copy->Ty->Element);
  if (Result)
    Wrapper.Body->yield()->addOperand(Result);
  Inside.inert("(void)0", Wrapper.Body->Args, nullptr, Effects)->Role =
      ir::Role::Rule;

  ir::Op *O = B.create(Opcode::Call, Operands, Result ? Result->Ty : nullptr);
  O->Callee = &Wrapper;
  return Copy ? Copy : resultOf(O);
}

ir::Function *Program::withGradient(const FunctionDecl &F, StringRef Name,
                                    const std::vector<bool> &Selected) {
  RuleSignature Wanted(F, RuleKind::Pullback);
  Wanted.Name = Name;
  llvm::erase_if(Wanted.Slots, [&](Slot &S) {
    S.IsOptional = false;
    return S.Role == Slot::Seed ||
           (S.Role == Slot::Derivative && !Selected[S.Operand]);
  });
  std::optional<FoundRule> Found =
      F.hasAttr<CUDAGlobalAttr>() || F.getReturnType()->isReferenceType()
          ? std::nullopt
          : findRule(Host.sema(), Wanted, Messages);
  if (!Found)
    return function(F);
  ir::CustomRule &Rule = Rules.emplace_back();
  Rule.Name = describe(F);
  Rule.HasBody = true;
  Rule.Pullback = RuleAdapters(*this, F, Rule, false).pullback(*Found);
  for (ir::CustomRule::Operand &Operand : Rule.Operands)
    Operand.LacksAdjoint = false;
  ir::Function *Entry = declare(F);
  ir::Builder B(Entry->Body, Entry->Loc);
  Invocation Call = Invocation::of(F, B, Entry->Body->Args);
  if (Value *Result = callWithRules(Call, Rule))
    Entry->Body->yield()->addOperand(Result);
  return Entry;
}

ir::Function *Program::withPartial(const FunctionDecl &F, StringRef Name,
                                   unsigned By) {
  RuleSignature Wanted(F, RuleKind::Partial);
  Wanted.Name = Name;
  QualType Result = F.getReturnType();
  std::optional<FoundRule> Found =
      isScalar(Result) && Result->isArithmeticType()
          ? findRule(Host.sema(), Wanted, Messages)
          : std::nullopt;
  ir::CustomRule Unused;
  return Found ? RuleAdapters(*this, F, Unused, false).withPartial(*Found, By)
               : function(F);
}

std::string Program::ruleToWrite(const FunctionDecl &F) const {
  if (Needs & Pushforwards)
    return RuleSignature(F, RuleKind::Pushforward).spelled();
  bool GivesAddress = F.getReturnType()->isPointerOrReferenceType();
  return RuleSignature(F, GivesAddress ? RuleKind::ReverseForward
                                       : RuleKind::Pullback)
      .spelled();
}

void Program::hintAtRule(const Invocation &Call) {
  const SourceManager &Sources = Ctx.getSourceManager();
  const FunctionDecl &F = *Call.Callee.getDefinition();
  auto IsInMainFile = [&](SourceLocation Loc) {
    return Loc.isValid() && Sources.isInMainFile(Sources.getExpansionLoc(Loc));
  };
  if (IsInMainFile(SourceLocation::getFromRawEncoding(Call.B.Loc.Raw)) &&
      !IsInMainFile(F.getLocation()) && !isa<CXXDestructorDecl>(F) &&
      llvm::any_of(Call.operands(),
                   [](Value *V) { return leadsToReals(V->Ty); }) &&
      !Functions.contains(keyOf(F)))
    Messages.report(Diag::PortingHint, Call.B.Loc, describe(F), ruleToWrite(F));
}

bool Program::isConstant(const RecordDecl &Class) {
  const RecordDecl &Defined = *Class.getDefinitionOrSelf();
  auto [Answer, IsNew] = Constants.try_emplace(&Defined);
  if (IsNew)
    Answer->second =
        isNonDifferentiable(Defined) || hasConstantTag(Host.sema(), Defined);
  return Answer->second;
}

} // namespace clad::frontend
