//===- RuleCalls.cpp - Lowers calls that have custom derivatives ----------===//
//
// IR/CustomRule.h describes what such a call becomes.
//
//===----------------------------------------------------------------------===//

#include "Frontend/CustomRules/RuleAdapters.h"
#include "Frontend/Externals.h"
#include "Frontend/Models/Library.h"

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
    // A pullback that follows a `_reverse_forw` may rely on it.
    Diagnostics OfOtherMode;
    auto Exists = [&](RuleKind Kind) {
      return findRule(P.Host.sema(), {F, Kind}, OfOtherMode).has_value();
    };
    AreExchangeable = isFunctionOfNumbers(F) &&
                      (!F.hasBody() || !Exists(RuleKind::ReverseForward));
    if (Reverses ||
        (!Pushforward && AreExchangeable && !P.Messages.hasErrors()))
      Pullback = Find(Back);
    if (Reverses && !Pullback && !Pushforward && AreExchangeable &&
        !P.Messages.hasErrors())
      Pushforward = Find(Ahead);
    if (!Pullback && !Pushforward && !Forward && !IsElided && F.hasBody())
      ServesOtherMode =
          Exists(Reverses ? RuleKind::Pushforward : RuleKind::Pullback);
    IsElided &= !F.hasBody() && F.getReturnType()->isPointerOrReferenceType();
  }

  /// Whether each of the pullback and the pushforward can stand for the other.
  bool AreExchangeable = false;
  /// Whether there is a rule, but none for this request.
  bool ServesOtherMode = false;
};

} // namespace

ir::CustomRule &Program::addRule(const FunctionDecl &F) {
  ir::CustomRule &Rule = Rules.emplace_back();
  Rule.Name = describe(F);
  Rule.HasBody = F.hasBody();
  Rule.IsOnHost = !OnDevice;
  Rule.IsKernel = F.hasAttr<CUDAGlobalAttr>();
  return Rule;
}

/// Reports the rule of a pure virtual method that \p F overrides, by way of
/// \p Through. No call would ever use it.
void Program::refuseRulesOfInterfaces(const FunctionDecl &F,
                                      const FunctionDecl &Through) {
  const auto *Method = dyn_cast<CXXMethodDecl>(&Through);
  if (!Method)
    return;
  for (const CXXMethodDecl *Base : Method->overridden_methods()) {
    RuleSignature Wanted(*Base, Needs & Pushforwards ? RuleKind::Pushforward
                                                     : RuleKind::Pullback);
    Diagnostics Mismatches;
    if (!Base->isPureVirtual() || Base->hasBody())
      refuseRulesOfInterfaces(F, *Base);
    else if (auto Found = findRule(Host.sema(), Wanted, Mismatches))
      Messages.report(
          Diag::InapplicableRule, locationOf(Found->Function->getLocation()),
          describe(*Base),
          "the method is pure virtual; write '" + ruleToWrite(F) + "'");
  }
}

ir::CustomRule *Program::ruleFor(const FunctionDecl &F) {
  if (auto Known = RuleOf.find(keyOf(F)); Known != RuleOf.end())
    return Known->second;
  RuleOf[keyOf(F)] = nullptr;
  if (!mayHaveRules(F))
    return nullptr;
  Host.instantiate(F);
  Choice Found(*this, F);
  if (!Found.Pullback && !Found.Forward && !Found.Pushforward &&
      !Found.IsElided && !Found.ServesOtherMode) {
    refuseRulesOfInterfaces(F, F);
    return nullptr;
  }

  ir::CustomRule &Rule = addRule(F);
  RuleOf[keyOf(F)] = &Rule;
  if (Found.ServesOtherMode)
    Rule.Missing = ruleToWrite(F);
  bool CopiesResult = F.getReturnType()->isReferenceType() && Found.Pullback &&
                      Found.Pullback->find(Slot::Seed) && !Found.Forward &&
                      !Found.IsElided;
  RuleAdapters Adapt(*this, F, Rule, CopiesResult);
  if (const auto &Used = Needs & Pullbacks ? Found.Pullback : Found.Pushforward;
      Used && !CopiesResult)
    declareEffects(F, *Used->Function, Rule);
  if (Rule.isDeclared() && (Found.Forward || Found.IsElided))
    Messages.report(
        Diag::InapplicableRule, locationOf(F.getLocation()), describe(F),
        "it has both an '_effects' and a '_reverse_forw'; keep one");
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
  if (Pushforward && !Rule.Pullback && Found.AreExchangeable &&
      (Needs & Pullbacks))
    Rule.Pullback = Adapt.pullbackFrom(*Pushforward);
  if (!(Needs & Pushforwards))
    return &Rule;
  if (!Pushforward && Found.Pullback && !Rule.State && Found.AreExchangeable)
    Pushforward = Adapt.pushforwardFrom(*Rule.Pullback);
  Rule.Pushforward = Pushforward;
  return &Rule;
}

Value *Program::callWithRules(Invocation &Call, ir::CustomRule &Rule) {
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
  if (!OnDevice && !Copy && !Rule.isDeclared())
    HostWrappers.push_back({&Wrapper, &Call.Callee, &Rule});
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
  if (Rule.isDeclared())
    Inside.inert("(void)0", {})->Role = ir::Role::Runtime;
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

/// Whether \p F gives the GPU work, or manages its memory.
static bool drivesDevice(ir::Function &F) {
  return F.any([](ir::Op &O) {
    return O.isStep() || (O.is(Opcode::Allocate) && O.Imm) ||
           llvm::is_contained(
               {ir::Role::Launch, ir::Role::Runtime, ir::Role::Symbol}, O.Role);
  });
}

void Program::hideDeviceWork(ir::Function &Adapter) {
  Adapter.Body->walk([&](ir::Op &O) {
    if (!O.is(Opcode::Call) || !drivesDevice(*O.Callee))
      return;
    const FunctionDecl *Decl = Bodies.lookup(O.Callee).Decl;
    if (!Decl)
      return hideDeviceWork(*O.Callee);
    ir::Builder B(&O);
    Invocation Call = Invocation::of(*Decl, B, O.operands());
    O.replaceWith(callExternal(*this, Call, RunsAsWritten)->Results);
  });
}

void Program::hideDeviceRules() {
  auto Wrappers = std::exchange(HostWrappers, {});
  // All are decided first, as one may call another.
  llvm::erase_if(Wrappers, [&](const HostWrapper &W) {
    return !(Needs & Pullbacks ? W.Rule->Pullback : W.Rule->Pushforward) ||
           (!drivesDevice(*W.F) &&
            llvm::none_of(W.Rule->functions(),
                          [](auto *Part) { return drivesDevice(*Part); }));
  });
  llvm::SmallVector<ir::CustomRule *> Hidden;
  for (auto [F, Callee, Rule] : Wrappers) {
    if (Rule->VisibleCall)
      continue;
    Hidden.push_back(Rule);
    Rule->VisibleCall = ir::cloneProgram(*F);
    if (Rule->Pullback)
      Rule->VisiblePullback = ir::cloneProgram(*Rule->Pullback);
  }
  for (auto [F, Callee, Rule] : Wrappers) {
    ir::Op *Marker = F->Body->yield()->previous();
    while (F->Body->front() != Marker)
      F->Body->front()->erase();
    ir::Builder B(Marker);
    B.inert("(void)0", {})->Role = ir::Role::Runtime;
    Invocation Call = Invocation::of(*Callee, B, F->Body->Args);
    ir::Op *Plain = callExternal(*this, Call, RunsAsWritten);
    addHiddenEffects(*Callee, *Plain);
    F->Body->yield()->setOperands(Plain->Results);
  }
  for (ir::CustomRule *Rule : Hidden)
    for (ir::Function *Adapter :
         {Rule->Pullback, Rule->ReverseForward, Rule->Pushforward})
      if (Adapter)
        hideDeviceWork(*Adapter);
}

ir::Function *Program::withRules(const FunctionDecl &F, ir::CustomRule *Rule) {
  if (!Rule || !Rule->Missing.empty())
    return function(F);
  ir::Function *Entry = declare(F);
  ir::Builder B(Entry->Body, Entry->Loc);
  Invocation Call = Invocation::of(F, B, Entry->Body->Args);
  if (Value *Result = callWithRules(Call, *Rule))
    Entry->Body->yield()->addOperand(Result);
  return Entry;
}

ir::Function *Program::requested(const FunctionDecl &F) {
  // A rule may itself ask for the derivative of its function's body.
  return withRules(F, RequestedAt.isValid() && isWithinRule(F, RequestedAt)
                          ? nullptr
                          : ruleFor(F));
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
  std::optional<FoundRule> Found = findRule(Host.sema(), Wanted, Messages);
  if (!Found)
    return requested(F);
  if (F.getReturnType()->isReferenceType())
    Messages.report(Diag::InapplicableRule,
                    locationOf(Found->Function->getLocation()), describe(F),
                    "the function returns a reference; return a number");
  ir::CustomRule &Rule = addRule(F);
  Rule.Pullback = RuleAdapters(*this, F, Rule, false).pullback(*Found);
  for (ir::CustomRule::Operand &Operand : Rule.Operands)
    Operand.LacksAdjoint = false;
  return withRules(F, &Rule);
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
               : requested(F);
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
