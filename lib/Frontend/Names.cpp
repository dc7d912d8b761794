//===- Names.cpp - C++ text that names the user's types and declarations --===//

#include "Frontend/Names.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::frontend {

/// Whether looking up the name of \p D in its scope finds nothing else.
static bool isOnlyMeaning(const NamedDecl &D) {
  auto Found = D.getDeclContext()->getRedeclContext()->lookup(D.getDeclName());
  return !Found.empty() && llvm::all_of(Found, [&](const NamedDecl *Other) {
    Other = Other->getUnderlyingDecl();
    // `typedef struct float2 float2` means the same.
    if (const auto *Typedef = dyn_cast<TypedefNameDecl>(Other))
      if (declaresSameEntity(Typedef->getUnderlyingType()->getAsTagDecl(), &D))
        return true;
    return declaresSameEntity(Other, &D);
  });
}

/// Whether \p D is declared in a namespace or a class, and not only as a friend
/// or inside a function.
static bool isVisibleInScope(const ValueDecl &D) {
  return D.isInIdentifierNamespace(Decl::IDNS_Ordinary | Decl::IDNS_Member);
}

/// The plugin could name such a member, but an export must know of it.
static bool isHidden(const Decl &D) {
  return D.getAccess() == AS_private || D.getAccess() == AS_protected;
}

std::optional<std::string> Names::scope(const DeclContext &DC) {
  const DeclContext *Scope = DC.getRedeclContext();
  if (Scope->isTranslationUnit())
    return "::";
  if (const auto *Tag = dyn_cast<TagDecl>(Scope))
    return specifier(Ctx.getCanonicalTagType(Tag)) + "::";
  const auto *Namespace = dyn_cast<NamespaceDecl>(Scope);
  if (!Namespace || Namespace->isAnonymousNamespace())
    return std::nullopt;
  std::optional<std::string> Outer = scope(*Namespace->getParent());
  if (!Outer)
    return std::nullopt;
  return *Outer + Namespace->getNameAsString() + "::";
}

std::optional<std::string>
Names::templateArguments(ArrayRef<TemplateArgument> Arguments) {
  SmallVector<std::string> Parts;
  for (const TemplateArgument &Argument : Arguments) {
    if (Argument.getKind() == TemplateArgument::Type)
      Parts.push_back(type(Argument.getAsType()));
    else if (Argument.getKind() == TemplateArgument::Integral &&
             Ctx.hasSameType(Argument.getIntegralType(), Ctx.IntTy))
      Parts.push_back(llvm::toString(Argument.getAsIntegral(), 10));
    else
      return std::nullopt;
    // A class that is made of one with an alias has an alias of its own.
    if (StringRef(Parts.back()).contains("::__clad_") &&
        !StringRef(Parts.back()).contains("::__clad_type_"))
      return std::nullopt;
  }
  return "<" + llvm::join(Parts, ", ") + ">";
}

std::optional<std::string> Names::tag(const TagDecl &Tag) {
  const NamedDecl *Named = &Tag;
  std::optional<std::string> Arguments = "";
  if (const auto *Instance = dyn_cast<ClassTemplateSpecializationDecl>(&Tag)) {
    Named = Instance->getSpecializedTemplate();
    Arguments = templateArguments(Instance->getTemplateArgs().asArray());
  } else if (const TypedefNameDecl *Typedef = Tag.getTypedefNameForAnonDecl()) {
    Named = Typedef;
  }
  if (!Arguments || !Named->getIdentifier() || Named->isImplicit() ||
      isHidden(*Named))
    return std::nullopt;
  std::optional<std::string> Scope = scope(*Named->getDeclContext());
  if (!Scope || !isOnlyMeaning(*Named))
    return std::nullopt;
  return *Scope + Named->getNameAsString() + *Arguments;
}

std::string Names::specifier(QualType Ty) {
  Ty = Ty.getCanonicalType();
  if (Ty->isArrayType())
    return typeAlias(Ty);
  std::string Qualifiers = Ty.isConstQualified() ? "const " : "";
  if (Ty.isVolatileQualified())
    Qualifiers += "volatile ";
  Ty = Ty.getUnqualifiedType();
  if (Ty->isNullPtrType())
    return Qualifiers + "decltype(nullptr)";
  if (Ty->isBuiltinType())
    return Qualifiers + Ty.getAsString(Ctx.getPrintingPolicy());
  if (const TagDecl *Tag = Ty->getAsTagDecl())
    if (std::optional<std::string> Name = tag(*Tag))
      return Qualifiers + *Name;
  return Qualifiers + typeAlias(Ty);
}

std::string Names::type(QualType Ty) {
  Ty = Ty.getCanonicalType();
  if (!Ty->isPointerType() && !Ty->isReferenceType())
    return specifier(Ty);
  std::string Text = type(Ty->getPointeeType());
  if (Text.back() != '*')
    Text += ' ';
  if (Ty->isReferenceType())
    return Text + (Ty->isLValueReferenceType() ? "&" : "&&");
  Text += Ty.isConstQualified() ? "*const" : "*";
  return Ty.isVolatileQualified() ? Text + " volatile" : Text;
}

std::string Names::entity(const ValueDecl &D) {
  if (D.getIdentifier() && isVisibleInScope(D) && !isHidden(D))
    if (std::optional<std::string> Scope = scope(*D.getDeclContext()))
      // The runtime of host programs is included later, and its headers may
      // overload a global name such as `link` or `read`.
      if (isOnlyMeaning(D) && !(*Scope == "::" && D.hasAttr<CUDAGlobalAttr>()))
        return *Scope + D.getNameAsString();
  return "::" + declAlias(D, *Ctx.getTranslationUnitDecl());
}

std::string Names::callee(const FunctionDecl &F) {
  bool IsPlain =
      !F.getPrimaryTemplate() && !isa<CXXConversionDecl>(F) && !isHidden(F);
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  if (Method && Method->isImplicitObjectMemberFunction())
    return IsPlain ? F.getNameAsString()
                   : declAlias(
                         F, *const_cast<CXXRecordDecl *>(Method->getParent()));
  if (F.getBuiltinID() && F.getIdentifier() && F.getName().starts_with("__"))
    return F.getNameAsString();
  if (IsPlain && isVisibleInScope(F))
    if (std::optional<std::string> Scope = scope(*F.getDeclContext()))
      return *Scope + F.getNameAsString();
  return entity(F);
}

IdentifierInfo &Names::freshName(StringRef Hint) {
  return Ctx.Idents.get(("__clad_" + Hint + "_" + Twine(++AliasCount)).str());
}

std::string Names::typeAlias(QualType Ty) {
  std::string &Alias = Aliases[Ty.getAsOpaquePtr()];
  if (Alias.empty()) {
    const TagDecl *Tag = Ty->getAsTagDecl();
    IdentifierInfo &Name = freshName(Tag ? identifierFor(*Tag) : "type");
    TranslationUnitDecl *Unit = Ctx.getTranslationUnitDecl();
    auto *Typedef = TypedefDecl::Create(Ctx, Unit, {}, {}, &Name,
                                        Ctx.getTrivialTypeSourceInfo(Ty));
    Typedef->setImplicit();
    Unit->addDecl(Typedef);
    Alias = ("::" + Name.getName()).str();
  }
  return Alias;
}

namespace {
/// A using-declaration under another name, which C++ has no syntax for.
struct RenamingDecl : UsingShadowDecl {
  using UsingShadowDecl::operator new;
  RenamingDecl(ASTContext &Ctx, DeclContext &Home, IdentifierInfo &Name,
               const ValueDecl &Target)
      : UsingShadowDecl(
            UsingShadow, Ctx, &Home, {}, &Name,
            UsingDecl::Create(Ctx, &Home, {}, {}, {&Name, {}}, false),
            const_cast<ValueDecl *>(&Target)) {
    // It would be as visible as its target, which lookup may not find at all.
    IdentifierNamespace = IDNS_Ordinary;
    setImplicit();
    if (Home.isRecord())
      setAccess(AS_public);
  }
};
} // namespace

std::string Names::declAlias(const ValueDecl &D, DeclContext &Home) {
  std::string &Alias = Aliases[D.getCanonicalDecl()];
  if (Alias.empty()) {
    IdentifierInfo &Name = freshName(identifierFor(D));
    Home.addDecl(new (Ctx, &Home) RenamingDecl(Ctx, Home, Name, D));
    // An export looks every alias up in the global scope.
    if (TranslationUnitDecl *Unit = Ctx.getTranslationUnitDecl(); &Home != Unit)
      Unit->addDecl(new (Ctx, Unit) RenamingDecl(Ctx, *Unit, Name, D));
    Alias = Name.getName();
  }
  return Alias;
}

std::string identifierFor(const NamedDecl &D) {
  if (D.getIdentifier())
    return D.getNameAsString();
  if (const auto *Record = dyn_cast<CXXRecordDecl>(&D))
    return Record->isLambda() ? "lambda" : "unnamed";
  const auto *F = dyn_cast<FunctionDecl>(&D);
  if (!F)
    return "unnamed";
  if (isa<CXXConstructorDecl, CXXDestructorDecl>(F))
    return identifierFor(*cast<CXXMethodDecl>(F)->getParent()) +
           (isa<CXXConstructorDecl>(F) ? "_constructor" : "_destructor");
  switch (F->getOverloadedOperator()) {
#define OVERLOADED_OPERATOR(Name, Spelling, Token, Unary, Binary, MemberOnly)  \
  case OO_##Name:                                                              \
    return "operator_" + llvm::convertToSnakeFromCamelCase(#Name);
#include "clang/Basic/OperatorKinds.def"
  default:
    return isa<CXXConversionDecl>(F) ? "conversion_operator" : "literal";
  }
}

std::string quoted(StringRef Text) {
  std::string Literal;
  llvm::raw_string_ostream(Literal).write_escaped(Text);
  return '"' + Literal + '"';
}

} // namespace clad::frontend
