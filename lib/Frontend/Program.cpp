//===- Program.cpp - Lowers a function and all that it calls --------------===//

#include "Frontend/Program.h"

#include "Frontend/Externals.h"
#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Kokkos.h"
#include "Frontend/Models/Library.h"
#include "Frontend/Models/Links.h"
#include "Frontend/Models/MessageModels.h"
#include "Frontend/Models/OwnerModels.h"
#include "Frontend/Nested.h"
#include "IR/Messages.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace clad::frontend {

NamedDecl *lookUp(ASTContext &Ctx, StringRef Path) {
  NamedDecl *Found = nullptr;
  const DeclContext *Scope = Ctx.getTranslationUnitDecl();
  for (StringRef Name : llvm::split(Path.rtrim(':'), "::")) {
    Found = Scope ? Scope->lookup(&Ctx.Idents.get(Name)).find_first<NamedDecl>()
                  : nullptr;
    Scope = dyn_cast_or_null<NamespaceDecl>(Found);
  }
  return Found;
}

bool hasAnnotation(const Decl &D, StringRef Text) {
  const Decl *Latest = isa<TagDecl>(D) ? &D : D.getMostRecentDecl();
  return llvm::any_of(Latest->specific_attrs<AnnotateAttr>(),
                      [&](auto *A) { return A->getAnnotation() == Text; });
}

bool isNonDifferentiable(const Decl &D) {
  return hasAnnotation(D, "non_differentiable");
}

bool hasObject(const FunctionDecl &F) {
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  return Method && Method->isImplicitObjectMemberFunction();
}

bool isDeviceOnly(const FunctionDecl &F) {
  return F.hasAttr<CUDAGlobalAttr>() ||
         (F.hasAttr<CUDADeviceAttr>() && !F.hasAttr<CUDAHostAttr>());
}

std::string describe(const NamedDecl &D) {
  const auto *Class = dyn_cast<CXXRecordDecl>(D.getDeclContext());
  if (Class && Class->isLambda())
    return "a lambda";
  std::string Scope = Class ? identifierFor(*Class) + "::" : "";
  return "'" + Scope + D.getNameAsString() + "'";
}

uint32_t hashOf(const ValueDecl &D) {
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  const PrintingPolicy &Policy = D.getASTContext().getPrintingPolicy();
  D.getNameForDiagnostic(OS, Policy, /*Qualified=*/true);
  D.getType().getCanonicalType().print(OS, Policy);
  // What is private to one of several files has that file's tag.
  if (const auto *Tags = D.getAttr<AbiTagAttr>())
    OS << llvm::join(Tags->tags(), "");
  return llvm::xxh3_64bits(Text);
}

ir::Op *callOf(ir::Builder &B, ir::Function &Callee,
               ArrayRef<Value *> Operands) {
  ir::Op *Call = B.create(Opcode::Call, Operands);
  Call->Callee = &Callee;
  for (Value *Result : Callee.Body->yield()->operands())
    Call->addResult(Result->Ty);
  return Call;
}

Value *detach(ir::Builder &B, Value *V) {
  return V->Ty->isBool() || V->isConstant() ? V : B.unary(Opcode::Detach, V);
}

bool leadsToReals(const ir::Type *Ty, unsigned Depth) {
  return Ty->contains([&](const ir::Type &Part) {
    return Part.isReal() ||
           (Part.isPointer() && Depth && leadsToReals(Part.Element, Depth - 1));
  });
}

Invocation Invocation::of(const FunctionDecl &Callee, ir::Builder &B,
                          ArrayRef<Value *> Operands) {
  Invocation Call{Callee, B};
  if (hasObject(Callee))
    Call.Object = Operands.consume_front();
  if (isAggregate(Callee.getReturnType()))
    Call.Result = Operands.consume_back();
  Call.Args.assign(Operands);
  return Call;
}

ir::Values Invocation::operands() const {
  ir::Values All;
  if (Object)
    All.push_back(Object);
  All.append(Args);
  if (Result)
    All.push_back(Result);
  return All;
}

QualType Invocation::argumentType(unsigned I) const {
  if (I < Callee.getNumParams())
    return Callee.getParamDecl(I)->getType();
  return Site->getArg(Site->getNumArgs() - Args.size() + I)->getType();
}

QualType Invocation::resultType() const {
  // A builtin can be generic, and then only the call has the true type.
  return Site && Site->isPRValue() ? Site->getType() : Callee.getReturnType();
}

static unsigned launchBound(const FunctionDecl &Kernel, const ASTContext &Ctx) {
  const auto *Bounds = Kernel.getAttr<CUDALaunchBoundsAttr>();
  if (!Bounds)
    return 0;
  auto Threads = Bounds->getMaxThreads()->getIntegerConstantExpr(Ctx);
  return Threads && Threads->isStrictlyPositive() ? Threads->getZExtValue() : 0;
}

ir::Function *Program::declare(const FunctionDecl &Decl) {
  ir::Function *F = M.createFunction(identifierFor(Decl));
  F->Loc = locationOf(Decl.getLocation());
  F->IsKernel = Decl.hasAttr<CUDAGlobalAttr>();
  F->MaxThreads = launchBound(Decl, Ctx);
  if (hasObject(Decl))
    F->addParam(Ty.value(cast<CXXMethodDecl>(Decl).getThisType()), "self");
  for (const ParmVarDecl *Param : Decl.parameters()) {
    QualType Type = Param->getType();
    F->addParam(Ty.value(Type), Param->getName(),
                {F->IsKernel && isAggregate(Type), Type.isRestrictQualified()});
  }
  if (isAggregate(Decl.getReturnType()))
    F->addParam(Ty.value(Decl.getReturnType()), "result");
  return F;
}

ir::Function *Program::function(const FunctionDecl &Declared) {
  if (ir::Function *Known = Functions.lookup(keyOf(Declared)))
    return Known;
  const FunctionDecl *Decl = Declared.getDefinition();
  if (!Decl)
    Decl = &Declared;
  ir::Function *F = declare(*Decl);
  Functions[keyOf(Declared)] = F;
  Bodies.insert({F, {Decl, std::nullopt, OnDevice}});
  return F;
}

Value *Program::call(Invocation &Call) {
  nestRequest(*this, Call);
  const auto *Class = dyn_cast<CXXRecordDecl>(Call.Callee.getDeclContext());
  if (!isNonDifferentiable(Call.Callee) && !(Class && isConstant(*Class))) {
    ir::CustomRule *Rule = Call.IsVirtual ? nullptr : ruleFor(Call.Callee);
    return Rule ? callWithRules(Call, *Rule) : callWithoutRules(Call);
  }

  ir::Builder &B = Call.B;
  if (Call.Object)
    Call.Object = detach(B, Call.Object);
  for (Value *&Arg : Call.Args)
    Arg = detach(B, Arg);
  Value *Result = callWithoutRules(Call);
  return Result ? detach(B, Result) : nullptr;
}

Value *Program::callWithoutRules(Invocation &Call) {
  const FunctionDecl &Callee = Call.Callee;
  if (AsWritten.contains(keyOf(Callee))) {
    ir::Op *O = callExternal(*this, Call, RunsAsWritten);
    if (!isInSystemHeader(Callee))
      addHiddenEffects(Callee, *O);
    return resultOf(O);
  }
  if (const FunctionDecl *StandIn = standInFor(Call)) {
    Invocation Instead = Invocation::of(*StandIn, Call.B, Call.operands());
    return call(Instead);
  }
  if (Modelled Result =
          Call.IsVirtual ? std::nullopt : modelKokkos(*this, Call))
    return *Result;
  if (Modelled Result = modelVectors(*this, Call))
    return *Result;
  if (!Call.IsVirtual && isLibraryFunction(Callee))
    for (auto *Model : {modelLibraryCall, modelOwners})
      if (Modelled Result = Model(*this, Call))
        return *Result;
  if (Call.IsVirtual)
    if (ir::Function *F = Dispatch.dispatcher(cast<CXXMethodDecl>(Callee)))
      return resultOf(callOf(Call.B, *F, Call.operands()));
  Host.instantiate(Callee);
  if (std::optional<std::string> Reason = whyOpaque(*this, Call))
    return resultOf(callExternal(*this, Call, *Reason));

  // A variadic function that gets here ignores its other arguments.
  Call.Args.truncate(Callee.getNumParams());
  if (GivesHints)
    hintAtRule(Call);
  QualType Type = Callee.getReturnType();
  ir::Op *O = Call.B.create(Opcode::Call, Call.operands(),
                            isScalar(Type) ? Ty.value(Type) : nullptr);
  O->Callee = function(Callee);
  return resultOf(O);
}

static ir::Global::SideType sideOf(const VarDecl &Var) {
  if (hasAnnotation(Var, "clad_managed"))
    return ir::Global::Managed;
  if (!Var.hasAttr<CUDADeviceAttr>() && !Var.hasAttr<CUDAConstantAttr>())
    return ir::Global::Host;
  return Var.isStaticLocal() ? ir::Global::Hidden : ir::Global::Device;
}

Value *Program::global(const VarDecl &Declared) {
  if (Value *Known = Globals.lookup(Declared.getCanonicalDecl()))
    return Known;
  const VarDecl &Var = *Declared.getMostRecentDecl();
  QualType Type = Var.getType().getNonReferenceType();
  ir::Global G;
  G.Name = identifierFor(Var);
  G.Ty = Ty.memory(Type);
  if (Var.hasAttr<CUDASharedAttr>()) {
    G.Where = ir::Space::Shared;
    G.IsDynamic = Var.hasExternalStorage() && Type->isIncompleteArrayType();
    if (G.IsDynamic)
      G.Ty = G.Ty->Element;
    if (uint64_t Align = Var.getMaxAlignment() / 8; Align > G.Ty->Align)
      G.Align = Align;
  } else {
    G.Spelling = Spell.entity(Var);
    G.IsConst = Type.isConstantStorage(Ctx, true, true) &&
                !Var.getType()->isReferenceType();
    if (Var.hasAttr<CUDAConstantAttr>())
      G.Where = ir::Space::Constant;
    G.Side = sideOf(Var);
    G.Id = hashOf(Var);
    G.IsExported = Var.isExternallyVisible() && !Var.isStaticLocal() &&
                   !isInSystemHeader(Var);
  }
  return Globals[Declared.getCanonicalDecl()] = M.createGlobal(G);
}

Value *Program::global(const FunctionDecl &Function) {
  if (Value *Known = FunctionAddresses.lookup(keyOf(Function)))
    return Known;
  ir::Global G;
  G.Name = identifierFor(Function);
  G.Spelling = Spell.entity(Function);
  G.Ty = M.voidTy();
  G.IsConst = true;
  if (!Function.hasAttr<CUDAGlobalAttr>() && !Function.isVariadic())
    G.Body = forwarder(Function);
  Value *Address = M.createGlobal(G);
  if (Function.hasAttr<CUDAGlobalAttr>() && !OnDevice)
    Kernels.emplace_back(&Function, Address->Var);
  return FunctionAddresses[keyOf(Function)] = Address;
}

// A call through a pointer must mean what a direct call means, be that a model,
// a body or an External.
ir::Function *Program::forwarder(const FunctionDecl &Target) {
  ir::Function *F = M.createFunction(identifierFor(Target));
  F->Loc = locationOf(Target.getLocation());
  ir::Builder B(F->Body, F->Loc);
  Invocation Call{Target, B};
  for (const ParmVarDecl *Param : Target.parameters())
    Call.Args.push_back(
        F->addParam(Ty.value(Param->getType()), Param->getName()));
  if (isAggregate(Target.getReturnType()))
    Call.Result = F->addParam(Ty.value(Target.getReturnType()), "result");
  if (Value *Result = call(Call))
    F->Body->yield()->addOperand(Result);
  return F;
}

Value *Program::global(const StringLiteral &Literal) {
  Value *&Address = Globals[&Literal];
  if (!Address) {
    ir::Global G;
    G.Name = "text";
    llvm::raw_string_ostream OS(G.Spelling);
    Literal.outputString(OS);
    G.Ty = Ty.memory(Literal.getType());
    G.IsConst = true;
    Address = M.createGlobal(G);
  }
  return Address;
}

Value *Program::typeInfo(QualType Of) {
  Value *&Address = Globals[Of.getCanonicalType().getAsOpaquePtr()];
  if (!Address) {
    ir::Global G;
    G.Name = "type";
    G.Spelling = "*(const char *)&typeid(" + Spell.type(Of) + ")";
    G.Ty = Ty.memory(Ctx.CharTy);
    G.IsConst = true;
    Address = M.createGlobal(G);
  }
  return Address;
}

namespace {
/// What a function that runs as it is does besides using its arguments.
struct HiddenEffects {
  bool Cooperates = false, PassesMessages = false;
  llvm::MapVector<const VarDecl *, bool> Written;
  llvm::SmallPtrSet<const Decl *, 16> Seen;
  /// One of the functions that it needs from other files.
  const FunctionDecl *Elsewhere = nullptr;

  void visit(const FunctionDecl &F) {
    if (!Elsewhere && isElsewhere(F))
      Elsewhere = &F;
    Cooperates |= isLibraryFunction(F) && isBarrier(F);
    PassesMessages |= passesMessages(F);
    const FunctionDecl *Definition = F.getDefinition();
    if (!Definition || !Seen.insert(Definition).second)
      return;
    if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(Definition))
      for (const CXXCtorInitializer *Init : Constructor->inits())
        visit(Init->getInit());
    visit(Definition->getBody());
  }

  void visit(const Stmt *S, bool IsRead = false) {
    if (!S)
      return;
    const ValueDecl *Used = nullptr;
    if (const auto *Ref = dyn_cast<DeclRefExpr>(S))
      Used = Ref->getDecl();
    else if (const auto *Member = dyn_cast<MemberExpr>(S))
      Used = Member->getMemberDecl();
    else if (const auto *Construct = dyn_cast<CXXConstructExpr>(S))
      Used = Construct->getConstructor();
    else if (const auto *Default = dyn_cast<CXXDefaultArgExpr>(S))
      visit(Default->getExpr());
    else if (const auto *Default = dyn_cast<CXXDefaultInitExpr>(S))
      visit(Default->getExpr());

    if (const auto *F = dyn_cast_or_null<FunctionDecl>(Used))
      visit(*F);
    const auto *Var = dyn_cast_or_null<VarDecl>(Used);
    if (Var && Var->hasAttr<CUDASharedAttr>())
      Cooperates = true;
    else if (Var && Var->hasGlobalStorage() && !isInSystemHeader(*Var) &&
             !Var->isUsableInConstantExpressions(Var->getASTContext()))
      Written[Var] |= !IsRead;

    // Reading an element or a member of a variable reads the variable.
    const auto *Cast = dyn_cast<ImplicitCastExpr>(S);
    if (Cast && Cast->getCastKind() == CK_LValueToRValue)
      IsRead = !Cast->getType()->isPointerType();
    else if (!Cast && !isa<MemberExpr, ArraySubscriptExpr, ParenExpr>(S))
      IsRead = false;
    for (const Stmt *Child : S->children())
      visit(Child, IsRead);
  }
};
} // namespace

static void addEffects(Program &P, const HiddenEffects &Effects,
                       ir::Op &External) {
  for (auto [Var, IsWritten] : Effects.Written)
    appendOperand(External, P.global(*Var),
                  IsWritten ? ir::Effect::ReadWrite : ir::Effect::Read);
  if (Effects.Elsewhere && External.Role == ir::Role::None)
    markElsewhere(*Effects.Elsewhere, External);
  if (Effects.PassesMessages)
    External.Role = ir::Role::Remote;
}

bool Program::addHiddenEffects(const FunctionDecl &Decl, ir::Op &External) {
  HiddenEffects Effects;
  Effects.visit(Decl);
  addEffects(*this, Effects, External);
  return Effects.Cooperates;
}

void Program::addHiddenEffects(const Expr &Init, ir::Op &External) {
  HiddenEffects Effects;
  Effects.visit(&Init);
  addEffects(*this, Effects, External);
}

void Program::replaceWithExternal(ir::Op &O, const Lowered &Callee,
                                  ir::Location Here, Diagnostics &Diags) {
  const FunctionDecl &Decl = *Callee.Decl;
  PresumedLoc Where =
      Ctx.getSourceManager().getPresumedLoc(Callee.Failure->Loc);
  std::string What = Callee.Failure->What;
  if (Where.isValid())
    What += (" at " + llvm::sys::path::filename(Where.getFilename()) + ":" +
             Twine(Where.getLine()))
                .str();
  ir::Builder B(&O);
  // Only the constructor of a derived class could call that.
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Decl);
      Constructor && Constructor->getParent()->isAbstract())
    return Diags.report(Diag::Unsupported, Here, describe(Decl), What);
  Invocation Call = Invocation::of(Decl, B, O.operands());
  ir::Op *External =
      callExternal(*this, Call,
                   "it uses " + What +
                       ", which is not supported; rewrite that, or give the "
                       "function a custom derivative");
  bool Cooperates = addHiddenEffects(Decl, *External);
  if (Callee.Failure->IsFatal)
    Diags.report(Diag::UnsupportedCollective,
                 {locationOf(Callee.Failure->Loc).Raw,
                  M.createSite(Here, O.Callee->Name)},
                 describe(Decl), Callee.Failure->What);
  else if (Cooperates && OnDevice)
    Diags.report(Diag::UnsupportedInCooperation, Here, describe(Decl), What);

  // Another kernel may reach this call, and must be told too.
  if (Callee.Failure->IsFatal || (Cooperates && OnDevice))
    External->erase();
  else
    O.replaceWith(External->Results);
}

std::vector<const FunctionDecl *> Program::hostFunctions() const {
  std::vector<const FunctionDecl *> List;
  for (const auto &[F, Entry] : Bodies)
    if (!Entry.OnDevice)
      List.push_back(Entry.Decl);
  return List;
}

void Program::finish(ir::Function &Root, Diagnostics &Diags) {
  finishSide(Root, Diags);
  hideDeviceRules();
  OnDevice = true;
  if (!Diags.hasErrors())
    for (auto [Decl, Named] : Kernels)
      finishKernel(*Decl, *Named);
  Diags.take(Messages);
}

// A host program finds adjoints by their addresses, so it needs no links in
// them.
bool Program::replaceLinks() {
  if (usesCuda() || llvm::none_of(Links, [&](const auto &Link) {
        const FunctionDecl *Caller = Bodies.lookup(Link.first->function()).Decl;
        return Caller && linksReals(*this, *Caller);
      }))
    return false;
  for (auto [External, Callee] : std::exchange(Links, {}))
    replaceLink(*this, *External, *Callee);
  return true;
}

void Program::finishSide(ir::Function &Root, Diagnostics &Diags) {
  // Lowering a function adds those that it calls.
  do {
    for (; Finished < Bodies.size(); ++Finished) {
      auto [F, Entry] = Bodies.begin()[Finished];
      std::optional<Obstacle> Failure =
          FunctionLowering(*this, *Entry.Decl, *F).run();
      Bodies[F].Failure = Failure;
      // The calls among these stand-ins would only lengthen a diagnostic.
      if (StringRef(namespaceOf(*Entry.Decl))
              .starts_with("clad::detail::kokkos"))
        F->Body->walk([](ir::Op &O) { O.Loc = {}; });
    }
  } while (Dispatch.extend() || replaceLinks() || widenFlatViews());
  Dispatch.close();
  if (CallsRealloc && !OnDevice)
    noteBlockSizes(M);
  if (Lowered Entry = Bodies.lookup(&Root); Entry.Failure)
    return Diags.report(Entry.Failure->IsFatal ? Diag::UnsupportedCollective
                                               : Diag::Unsupported,
                        locationOf(Entry.Failure->Loc), describe(*Entry.Decl),
                        Entry.Failure->What);

  // Each function that is still needed, and one chain of calls that reaches it.
  llvm::MapVector<ir::Function *, const ir::InlineSite *> Needed;
  Needed.insert({&Root, nullptr});
  for (size_t I = 0; I < Needed.size(); ++I) {
    const ir::InlineSite *Chain = Needed.begin()[I].second;
    Needed.begin()[I].first->Body->walk([&](ir::Op &O) {
      ir::Location Here{O.Loc.Raw, Chain};
      auto Need = [&](ir::Function *F) {
        Needed.insert({F, M.createSite(Here, F->Name)});
      };
      for (Value *Operand : O.operands())
        if (Operand->Var && Operand->Var->Body)
          Need(Operand->Var->Body);
      if (O.is(Opcode::External) && O.Callee)
        Need(O.Callee);
      if (!O.is(Opcode::Call))
        return;
      const auto *Callee = Bodies.find(O.Callee);
      if (Callee != Bodies.end() && Callee->second.Failure)
        return replaceWithExternal(O, Callee->second, Here, Diags);
      Need(O.Callee);
      if (const ir::CustomRule *Rule = O.Callee->Custom)
        llvm::for_each(Rule->functions(), Need);
    });
  }
}

} // namespace clad::frontend
