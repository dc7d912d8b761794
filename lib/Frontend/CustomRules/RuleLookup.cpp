//===- RuleLookup.cpp - Finds custom derivatives by their names -----------===//

#include "Frontend/CustomRules/RuleLookup.h"

#include "Frontend/Models/Library.h"

#include "clang/Basic/SourceManager.h"
#include "clang/Sema/Overload.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/TemplateDeduction.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace clad::frontend {

using Candidates = llvm::SmallSetVector<NamedDecl *, 4>;

static ClassTemplateDecl *tagTemplate(ASTContext &Ctx) {
  return dyn_cast_or_null<ClassTemplateDecl>(lookUp(Ctx, "clad::Tag"));
}

/// Which of the files of a whole program \p D was read in.
static FileID fileOf(const Decl &D) {
  const SourceManager &Sources = D.getASTContext().getSourceManager();
  SourceLocation End = Sources.getLocForEndOfFile(Sources.getMainFileID());
  FileID File = Sources.getFileID(Sources.getExpansionLoc(D.getLocation()));
  for (SourceLocation From;
       (From = Sources.getIncludeLoc(File)).isValid() && From != End;)
    File = Sources.getFileID(From);
  return File;
}

/// Whether two files have read \p A and \p B at one place of one header.
static bool areCopies(const Decl &A, const Decl &B) {
  const SourceManager &Sources = A.getASTContext().getSourceManager();
  auto TextOf = [&](const Decl &D) {
    return Sources.getCharacterData(Sources.getExpansionLoc(D.getLocation()));
  };
  return TextOf(A) == TextOf(B) && fileOf(A) != fileOf(B);
}

/// Whether \p Rule is for a function that is private to its own file, and that
/// only has the name of \p F.
static bool isForNamesake(const Decl &Rule, const FunctionDecl &F) {
  return fileOf(Rule) != fileOf(F) &&
         llvm::any_of(
             F.getDeclContext()->getRedeclContext()->lookup(F.getDeclName()),
             [&](const NamedDecl *D) {
               const auto *Other = dyn_cast<FunctionDecl>(D);
               return Other && !declaresSameEntity(Other, &F) &&
                      ASTContext::hasSameType(Other->getType(), F.getType()) &&
                      fileOf(*Other) == fileOf(Rule) && !areCopies(*Other, F);
             });
}

static void addCandidate(NamedDecl &Rule, const FunctionDecl &F,
                         Candidates &Found) {
  if (isForNamesake(Rule, F))
    return;
  auto IsCopy = [&](NamedDecl *Other) { return areCopies(*Other, Rule); };
  if (fileOf(Rule) == fileOf(F))
    Found.remove_if(IsCopy);
  if (llvm::none_of(Found, IsCopy))
    Found.insert(&Rule);
}

static Candidates candidatesFor(const FunctionDecl &F, StringRef Name) {
  ASTContext &Ctx = F.getASTContext();
  Candidates Found;
  auto Search = [&](const Twine &Path) {
    for (const auto *Scope =
             dyn_cast_or_null<NamespaceDecl>(lookUp(Ctx, Path.str()));
         Scope; Scope = Scope->getAnonymousNamespace())
      for (NamedDecl *D : Scope->lookup(&Ctx.Idents.get(Name)))
        if (D->getAsFunction())
          addCandidate(*D->getUnderlyingDecl(), F, Found);
  };
  const std::string Root = "clad::custom_derivatives::";
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  if (Method || F.isOverloadedOperator())
    Search(Root + "class_functions");
  if (!Method) {
    Search(Root + namespaceOf(F));
  } else if (Method->isStatic()) {
    std::string Scope = namespaceOf(F);
    Search(Root + Scope + (Scope.empty() ? "" : "::") +
           identifierFor(*Method->getParent()));
  }
  if (Method || !isLibraryFunction(F) ||
      !llvm::is_contained({"", "std"}, namespaceOf(F)))
    return Found;
  // Which of the two declares a function of C is up to the library.
  Search(Root);
  Search(Root + "std");
  return Found;
}

bool mayHaveRules(const FunctionDecl &F) {
  if (isa<CXXDestructorDecl>(F))
    return false;
  std::string Stem =
      isa<CXXConstructorDecl>(F) ? "constructor" : identifierFor(F);
  const IdentifierTable &Known = F.getASTContext().Idents;
  return Known.getExternalIdentifierLookup() ||
         llvm::any_of(RuleSuffixes, [&](const char *Suffix) {
           return Known.find(Stem + Suffix) != Known.end();
         });
}

bool isWithinRule(const FunctionDecl &F, SourceLocation Loc) {
  const SourceManager &Sources = F.getASTContext().getSourceManager();
  for (const char *Suffix : RuleSuffixes)
    for (const NamedDecl *D : candidatesFor(F, identifierFor(F) + Suffix))
      if (const FunctionDecl *Rule = D->getAsFunction()->getDefinition();
          Rule &&
          Sources.isPointWithin(Loc, Rule->getBeginLoc(), Rule->getEndLoc()))
        return true;
  return false;
}

/// Adds the functions called \p Name in \p Scope and the namespaces within it,
/// unless there is a function \p Stem that they are right for. \p Path is the
/// way to \p Scope from `custom_derivatives`.
static void findStrays(const NamespaceDecl &Scope, const std::string &Path,
                       StringRef Name, StringRef Stem, Candidates &Found) {
  ASTContext &Ctx = Scope.getASTContext();
  for (NamedDecl *D : Scope.lookup(&Ctx.Idents.get(Name)))
    if (D->getAsFunction() && !lookUp(Ctx, Path + Stem.str()))
      Found.insert(D->getUnderlyingDecl());
  for (const NamespaceDecl *Part : Scope.redecls())
    for (const Decl *D : Part->decls())
      if (const auto *Inner = dyn_cast<NamespaceDecl>(D);
          Inner && Inner->isFirstDecl() && Inner->getIdentifier())
        findStrays(*Inner, Path + Inner->getName().str() + "::", Name, Stem,
                   Found);
}

/// The functions that have the name of a rule of \p F, in a namespace where
/// they are the rule of nothing.
static Candidates straysFor(const FunctionDecl &F, StringRef Name) {
  Candidates Found;
  std::string Own = namespaceOf(F);
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  // The rule of a method names its class, so it can mean nothing else.
  std::string Stem = hasObject(F) ? "?" : identifierFor(F);
  for (const std::string &Root :
       {std::string("clad::"), std::string(), Own + "::", Own + "::clad::"})
    if (const auto *Scope = dyn_cast_or_null<NamespaceDecl>(
            lookUp(F.getASTContext(), Root + "custom_derivatives")))
      findStrays(*Scope, Root == "clad::" ? "" : "?::", Name, Stem, Found);
  Candidates Proper = candidatesFor(F, Name);
  Found.remove_if([&](NamedDecl *D) {
    // That may be for a static method.
    return Proper.contains(D) || isForNamesake(*D, F) ||
           (!Method && isLibraryFunction(F) &&
            StringRef(namespaceOf(*D)).ends_with("class_functions"));
  });
  return Found;
}

const Slot *FoundRule::find(Slot::RoleType Role) const {
  const auto *It =
      llvm::find_if(Slots, [&](const Slot &S) { return S.Role == Role; });
  return It == Slots.end() ? nullptr : It;
}

/// The type that \p Ty points or refers to, in the end, without qualifiers.
static QualType coreOf(QualType Ty) {
  while (Ty->isPointerOrReferenceType())
    Ty = Ty->getPointeeType();
  return Ty.getCanonicalType().getUnqualifiedType();
}

static const TemplateDecl *templateOf(QualType Ty) {
  if (const auto *Instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(
          Ty->getAsCXXRecordDecl()))
    return Instance->getSpecializedTemplate();
  const auto *Dependent = Ty->getAs<TemplateSpecializationType>();
  return Dependent ? Dependent->getTemplateName().getAsTemplateDecl() : nullptr;
}

static bool isInstanceOf(QualType Ty, StringRef Name) {
  const TemplateDecl *Template = templateOf(coreOf(Ty));
  return Template && Template->getName() == Name;
}

/// Whether a parameter of type \p Declared is written for the type \p Actual.
static bool isWrittenFor(QualType Declared, QualType Actual) {
  Declared = coreOf(Declared);
  Actual = coreOf(Actual);
  if (!Declared->isDependentType())
    return Declared == Actual;
  return !templateOf(Declared) ||
         declaresSameEntity(templateOf(Declared), templateOf(Actual));
}

/// The other functions of the same name, and whether there can be any.
static bool findOverloads(const FunctionDecl &F,
                          SmallVectorImpl<const FunctionDecl *> &Others) {
  const FunctionDecl *Pattern =
      F.getPrimaryTemplate() ? F.getPrimaryTemplate()->getTemplatedDecl() : &F;
  for (const NamedDecl *D :
       F.getDeclContext()->getRedeclContext()->lookup(F.getDeclName()))
    if (const FunctionDecl *Other = D->getAsFunction();
        Other && !declaresSameEntity(Other, Pattern))
      Others.push_back(Other);
  return !Others.empty() || F.isTemplateInstantiation() ||
         F.isOverloadedOperator() || isLibraryFunction(F) ||
         isa<CXXConversionDecl>(F);
}

/// Whether \p Rule names the class of the method, where it must.
static bool isOfClass(const FunctionDecl &Rule, const RuleSignature &Wanted) {
  const FunctionDecl &F = *Wanted.Primal;
  if (!hasObject(F))
    return !isa<CXXMethodDecl>(F);
  bool IsTagged = Wanted.Slots[0].Role == Slot::Tag;
  unsigned Position =
      isa<CXXConstructorDecl>(F) && !IsTagged ? F.getNumParams() : 0;
  if (Position >= Rule.getNumParams())
    return false;
  QualType Declared = Rule.getParamDecl(Position)->getType();
  if (IsTagged ? !isInstanceOf(Declared, "Tag")
               : isa<CXXConstructorDecl>(F) && !Declared->isPointerType())
    return false;
  Declared = coreOf(Declared);
  if (IsTagged && Declared->isDependentType())
    Declared = Declared->castAs<TemplateSpecializationType>()
                   ->template_arguments()[0]
                   .getAsType();
  else if (IsTagged)
    Declared =
        cast<ClassTemplateSpecializationDecl>(Declared->getAsCXXRecordDecl())
            ->getTemplateArgs()[0]
            .getAsType();
  return (!Declared->isDependentType() || templateOf(Declared)) &&
         isWrittenFor(Declared, cast<CXXMethodDecl>(F).getThisType());
}

/// Whether \p Rule begins with the parameters of the function.
static bool beginsRight(const FunctionDecl &Rule, const RuleSignature &Wanted) {
  for (auto [I, S] : llvm::enumerate(Wanted.Slots))
    if (S.Role == Slot::Primal &&
        (I >= Rule.getNumParams() ||
         !isWrittenFor(Rule.getParamDecl(I)->getType(), S.Ty)))
      return false;
  return true;
}

/// Whether \p Rule is that of the method, without the object and its
/// derivative.
static bool lacksObject(const FunctionDecl &Rule, const RuleSignature &Wanted) {
  const auto &F = *cast<CXXMethodDecl>(Wanted.Primal);
  return !isa<CXXConstructorDecl>(F) && !F.isOverloadedOperator() &&
         !isLibraryFunction(F) &&
         Rule.getNumParams() + 2 == Wanted.Slots.size() &&
         llvm::all_of(llvm::zip(Rule.parameters(), F.parameters()), [](auto P) {
           return coreOf(std::get<0>(P)->getType()) ==
                  coreOf(std::get<1>(P)->getType());
         });
}

/// Whether \p Rule names a class that only inherits the method \p F.
static bool isOfHeir(const FunctionDecl &Rule, const FunctionDecl &F) {
  const CXXRecordDecl *Class =
      Rule.param_empty() || isa<CXXConstructorDecl>(F)
          ? nullptr
          : coreOf(Rule.getParamDecl(0)->getType())->getAsCXXRecordDecl();
  return Class && Class->hasDefinition() &&
         Class->isDerivedFrom(cast<CXXMethodDecl>(F).getParent()) &&
         Class->lookup(F.getDeclName()).empty();
}

/// Whether \p Rule, which does not fit, cannot be meant for anything else.
static bool isMeantFor(const FunctionDecl &Rule, const RuleSignature &Wanted) {
  const FunctionDecl &F = *Wanted.Primal;
  SmallVector<const FunctionDecl *> Others;
  if (!isOfClass(Rule, Wanted))
    return hasObject(F) && (lacksObject(Rule, Wanted) || isOfHeir(Rule, F));
  if (!findOverloads(F, Others))
    return true;
  // Among a known set of overloads, it may fit none.
  if (!Others.empty() && !F.isTemplateInstantiation() &&
      !F.isOverloadedOperator() && !isLibraryFunction(F) &&
      !isa<CXXConstructorDecl>(F) &&
      llvm::none_of(Others, [&](const FunctionDecl *Other) {
        return Other->isTemplated() ||
               beginsRight(Rule, RuleSignature(*Other, Wanted.Kind));
      }))
    return true;
  return beginsRight(Rule, Wanted) &&
         llvm::none_of(Others, [&](const FunctionDecl *Other) {
           RuleSignature Theirs(*Other, Wanted.Kind);
           return (Other->getNumParams() >= F.getNumParams() ||
                   Theirs.Slots.size() == Rule.getNumParams()) &&
                  (Other->isTemplated() || beginsRight(Rule, Theirs));
         });
}

namespace {

class Resolver {
public:
  Resolver(Sema &S, const RuleSignature &Wanted, const Candidates &Overloads)
      : S(S), Ctx(S.Context), Wanted(Wanted), Overloads(Overloads),
        Loc(Overloads[0]->getLocation()), Scope(S, makeCaller(Ctx)) {}

  /// Tries the optional parameters in every selection, the fullest first.
  std::optional<FoundRule> run() {
    constexpr unsigned MostOptional = 10;
    unsigned Count = std::min<unsigned>(
        llvm::count_if(Wanted.Slots, [](auto &P) { return P.IsOptional; }),
        MostOptional);
    for (unsigned Dropped = 0; Dropped <= Count; ++Dropped) {
      std::optional<FoundRule> Best;
      for (unsigned Mask = 0; Mask < 1U << Count; ++Mask)
        if (unsigned(llvm::popcount(Mask)) == Dropped)
          if (std::optional<FoundRule> Found = attempt(Mask))
            if (!Best || likeness(*Found) > likeness(*Best))
              Best = std::move(Found);
      if (Best)
        return Best;
    }
    return std::nullopt;
  }

private:
  /// A function from which both the host's rules and the device's are seen.
  static FunctionDecl *makeCaller(ASTContext &Ctx) {
    QualType Ty = Ctx.getFunctionType(Ctx.VoidTy, {}, {});
    auto *F =
        FunctionDecl::Create(Ctx, Ctx.getTranslationUnitDecl(), {}, {},
                             &Ctx.Idents.get("__clad_rule"), Ty, nullptr,
                             SC_Static, false, /*isInlineSpecified=*/true);
    if (Ctx.getLangOpts().CUDA) {
      F->addAttr(CUDAHostAttr::CreateImplicit(Ctx));
      F->addAttr(CUDADeviceAttr::CreateImplicit(Ctx));
    }
    return F;
  }

  /// Types cannot tell which of two buffers lacks its adjoint, but names may.
  static unsigned likeness(const FoundRule &Found) {
    unsigned Score = 0;
    auto Name = [&](unsigned I) {
      return Found.Function->getParamDecl(I)->getName();
    };
    for (auto [I, Adjoint] : llvm::enumerate(Found.Slots))
      for (auto [J, Primal] : llvm::enumerate(Found.Slots))
        Score += Adjoint.Role == Slot::Derivative &&
                 Primal.Role == Slot::Primal &&
                 Primal.Operand == Adjoint.Operand &&
                 (Name(I).ends_with(Name(J)) || Name(I).starts_with(Name(J)));
    return Score;
  }

  QualType tagType() {
    TemplateArgumentListInfo Arguments;
    Arguments.addArgument({TemplateArgument(Wanted.Result),
                           Ctx.getTrivialTypeSourceInfo(Wanted.Result)});
    return S.CheckTemplateIdType(ElaboratedTypeKeyword::None,
                                 TemplateName(tagTemplate(Ctx)), Loc, Arguments,
                                 nullptr, false);
  }

  void add(FoundRule &Found, Slot Parameter) {
    if (Parameter.Role == Slot::Tag)
      Parameter.Ty = tagType();
    if (Parameter.Role == Slot::Effects)
      Parameter.Ty =
          Ctx.getCanonicalTagType(cast<TagDecl>(lookUp(Ctx, "clad::effects")));
    QualType Ty = Parameter.Ty.getNonReferenceType();
    S.isCompleteType(Loc, Ty);
    Found.Arguments.push_back(new (Ctx) OpaqueValueExpr(
        Loc, Ty,
        Parameter.Ty->isRValueReferenceType() ? VK_XValue : VK_LValue));
    Found.Slots.push_back(Parameter);
  }

  FunctionDecl *best(ArrayRef<Expr *> Arguments, bool MayTakeMore) {
    OverloadCandidateSet Set(Loc, OverloadCandidateSet::CSK_Normal);
    for (NamedDecl *D : Overloads) {
      DeclAccessPair Access = DeclAccessPair::make(D, AS_public);
      if (auto *Template = dyn_cast<FunctionTemplateDecl>(D))
        S.AddTemplateOverloadCandidate(Template, Access, nullptr, Arguments,
                                       Set, false, MayTakeMore);
      else
        S.AddOverloadCandidate(cast<FunctionDecl>(D), Access, Arguments, Set,
                               false, MayTakeMore);
    }
    OverloadCandidateSet::iterator Best;
    return Set.BestViableFunction(S, Loc, Best) == OR_Success ? Best->Function
                                                              : nullptr;
  }

  /// Adds the parameters that a `_reverse_forw` declares after the usual ones.
  void addTrailing(FoundRule &Found) {
    const FunctionDecl *F = best(Found.Arguments, /*MayTakeMore=*/true);
    for (unsigned I = Found.Slots.size(); F && I < F->getNumParams(); ++I) {
      QualType Ty = F->getParamDecl(I)->getType();
      const CXXRecordDecl *Class = coreOf(Ty)->getAsCXXRecordDecl();
      if (Class && identifierFor(*Class) == "restore_tracker")
        add(Found, {Slot::Tracker, coreOf(Ty)});
      if (!isInstanceOf(Ty, "pullback_state"))
        continue;
      add(Found, {Slot::State, coreOf(Ty), "state"});
      Found.StateInitializer =
          S.BuildCXXTypeConstructExpr(Ctx.getTrivialTypeSourceInfo(coreOf(Ty)),
                                      Loc, {}, Loc, false)
              .get();
    }
  }

  /// Conversions must not lead to the rule of a base class or of an overload.
  bool isExact(const FoundRule &Found) const {
    SmallVector<const FunctionDecl *> Others;
    bool IsOverloaded = findOverloads(*Wanted.Primal, Others);
    for (auto [Parameter, Declared] :
         llvm::zip(Found.Slots, Found.Function->parameters()))
      if (Parameter.Role == Slot::Primal &&
          (IsOverloaded || Parameter.Name == "self") &&
          !isWrittenFor(Declared->getType(), Parameter.Ty))
        return false;
    return true;
  }

  bool returnsRight(QualType Ty) const {
    if (Wanted.Kind == RuleKind::Partial)
      return Ty->isArithmeticType();
    if (Wanted.Kind == RuleKind::StandIn)
      return ASTContext::hasSameUnqualifiedType(Ty, Wanted.Result);
    if (Wanted.Kind == RuleKind::Pullback || Wanted.Kind == RuleKind::Effects ||
        Wanted.Result->isVoidType())
      return Ty->isVoidType();
    const CXXRecordDecl *Pair = Ty->getAsCXXRecordDecl();
    if (!isInstanceOf(Ty, "ValueAndPushforward") &&
        !isInstanceOf(Ty, "ValueAndAdjoint"))
      return false;
    return Pair && llvm::all_of(Pair->fields(), [&](const FieldDecl *Field) {
             QualType Own = Field->getType(), Result = Wanted.Result;
             if (Own->isArithmeticType() && Result->isArithmeticType())
               return true;
             return coreOf(Own) == coreOf(Result) &&
                    Own->isPointerType() == Result->isPointerType() &&
                    Own->isReferenceType() == Result->isReferenceType();
           });
  }

  /// The rule of a kernel is called in each thread, which Sema would not allow.
  ExprResult call(FunctionDecl &F, llvm::MutableArrayRef<Expr *> Arguments) {
    Expr *Name = S.BuildDeclRefExpr(&F, F.getType(), VK_LValue, Loc);
    if (!F.hasAttr<CUDAGlobalAttr>())
      return S.BuildCallExpr(nullptr, Name, Loc, Arguments, Loc);
    QualType Pointer = Ctx.getPointerType(F.getType());
    ExprResult Call = S.BuildCallExpr(
        nullptr, new (Ctx) OpaqueValueExpr(Loc, Pointer, VK_PRValue), Loc,
        Arguments, Loc);
    if (Call.isUsable())
      cast<CallExpr>(Call.get())
          ->setCallee(S.CallExprUnaryConversions(Name).get());
    return Call;
  }

  std::optional<FoundRule> attempt(unsigned Dropped) {
    Sema::SFINAETrap Trap(S);
    FoundRule Found;
    for (const Slot &Parameter : Wanted.Slots)
      if (!Parameter.IsOptional || !(std::exchange(Dropped, Dropped / 2) % 2))
        add(Found, Parameter);
    if (Wanted.Kind == RuleKind::ReverseForward)
      addTrailing(Found);
    FunctionDecl *F = best(Found.Arguments, /*MayTakeMore=*/false);
    if (!(Found.Function = F) || F->isVariadic() || !isExact(Found) ||
        (F->hasAttr<CUDAGlobalAttr>()
             ? !Wanted.Primal->hasAttr<CUDAGlobalAttr>()
             : Wanted.Primal->hasAttr<CUDAGlobalAttr>() &&
                   !F->hasAttr<CUDADeviceAttr>()))
      return std::nullopt;
    ExprResult Call =
        S.DiagnoseUseOfDecl(F, Loc) ? ExprError() : call(*F, Found.Arguments);
    if (!Call.isUsable() || Trap.hasErrorOccurred()) {
      S.DiscardCleanupsInEvaluationContext();
      return std::nullopt;
    }
    Found.Call = S.MaybeCreateExprWithCleanups(Call.get());
    return returnsRight(Found.Call->getType()) ? std::optional(Found)
                                               : std::nullopt;
  }

  Sema &S;
  ASTContext &Ctx;
  const RuleSignature &Wanted;
  const Candidates &Overloads;
  SourceLocation Loc;
  Sema::SynthesizedFunctionScope Scope;
};

} // namespace

std::optional<FoundRule> findRule(Sema &S, const RuleSignature &Wanted,
                                  Diagnostics &Diags) {
  const FunctionDecl &F = *Wanted.Primal;
  Candidates Overloads = candidatesFor(F, Wanted.Name);
  if (F.isVariadic()) {
    if (!Overloads.empty())
      Diags.report(
          Diag::InapplicableRule, locationOf(Overloads[0]->getLocation()),
          describe(F),
          "the function is variadic; give it a fixed list of parameters");
    return std::nullopt;
  }
  if (!Overloads.empty())
    if (std::optional<FoundRule> Found = Resolver(S, Wanted, Overloads).run())
      return Found;
  for (const NamedDecl *D : Overloads) {
    if (isMeantFor(*D->getAsFunction(), Wanted)) {
      Diags.report(Diag::RuleMismatch, locationOf(D->getLocation()),
                   describe(F), Wanted.spelled());
      return std::nullopt;
    }
  }
  Candidates Strays = straysFor(F, Wanted.Name);
  if (!Strays.empty())
    if (std::optional<FoundRule> Found = Resolver(S, Wanted, Strays).run())
      Diags.report(Diag::MisplacedRule,
                   locationOf(Found->Function->getLocation()), describe(F),
                   Wanted.spelled());
  return std::nullopt;
}

bool hasConstantTag(Sema &S, const RecordDecl &Class) {
  ClassTemplateDecl *Tag = tagTemplate(S.Context);
  if (!Tag)
    return false;
  TemplateArgument Argument(S.Context.getCanonicalTagType(&Class));
  void *Position = nullptr;
  if (const auto *Exact = Tag->findSpecialization(Argument, Position);
      Exact && Exact->isExplicitSpecialization())
    return isNonDifferentiable(*Exact->getDefinitionOrSelf());
  SmallVector<ClassTemplatePartialSpecializationDecl *> Families;
  Tag->getPartialSpecializations(Families);
  return llvm::any_of(Families, [&](auto *Family) {
    sema::TemplateDeductionInfo Info(Class.getLocation());
    return isNonDifferentiable(*Family) &&
           S.DeduceTemplateArguments(Family, Argument, Info) ==
               TemplateDeductionResult::Success;
  });
}

} // namespace clad::frontend
