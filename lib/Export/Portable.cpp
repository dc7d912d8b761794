//===- Portable.cpp - Generated text, for a compiler without the plugin ---===//

#include "Export/Portable.h"

#include "Export/Primal.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using namespace clad::frontend;
using llvm::formatv;

namespace clad::exporter {

static constexpr llvm::StringLiteral AliasPrefix = "__clad_";

static bool isHidden(const Decl &D) {
  return D.getAccess() == AS_private || D.getAccess() == AS_protected;
}

static bool mentions(StringRef Text, StringRef Name) {
  for (size_t At = Text.find(Name); At != StringRef::npos;
       At = Text.find(Name, At + 1)) {
    StringRef Next = Text.substr(At + Name.size(), 1);
    if (Next.empty() || !(llvm::isAlnum(Next[0]) || Next == "_"))
      return true;
  }
  return false;
}

Portable::Portable(Program &P, std::string Namespace)
    : Ctx(P.Ctx), Namespace(std::move(Namespace)) {
  for (const Type *Ty : Ctx.getTypes())
    if (const auto *Record = dyn_cast<RecordType>(Ty))
      if (const RecordDecl *Class = Record->getDecl()->getDefinition())
        for (const FieldDecl *Field : Class->fields())
          if (isHidden(*Field))
            Hidden.emplace(Field->getName(), Class->getName());
  for (ir::Function &F : P.M.functions()) {
    for (Value *Param : F.Body->Args)
      survey(Param->Ty);
    F.Body->walk([&](ir::Op &O) {
      survey(O.Ty);
      for (Value *V : O.operands())
        survey(V->Ty);
      for (Value *V : O.Results)
        survey(V->Ty);
      if (O.is(Opcode::External) && !O.Spelling.empty())
        Opaque += O.Text + "\n";
    });
  }
  std::vector<ir::Function *> Launched;
  for (ir::Function &F : P.M.functions())
    if (F.Original)
      Launched.push_back(&F);
  for (ir::Function *Kernel : Launched)
    copyIfUnnamed(*Kernel);
}

/// What \p Spelling stands for, if it is an alias.
static const NamedDecl *behindAlias(StringRef Spelling, ASTContext &Ctx) {
  const NamedDecl *Alias =
      Spelling.consume_front("::") && Spelling.starts_with(AliasPrefix)
          ? lookUp(Ctx, Spelling)
          : nullptr;
  return Alias ? Alias->getUnderlyingDecl() : nullptr;
}

/// An instance of a template for a lambda has no name.
void Portable::copyIfUnnamed(ir::Function &Kernel) {
  const NamedDecl *D = behindAlias(Kernel.Original->Spelling, Ctx);
  if (!D || function(*cast<FunctionDecl>(D), /*IsAddressed=*/true))
    return;
  std::string Name = Kernel.Label + "_primal";
  KernelNames[Kernel.Original->Spelling] = "::" + Namespace + "::" + Name;
  if (!Ctx.getLangOpts().CUDAIsDevice)
    return;
  std::string Definition = definePrimal(Kernel, Name);
  if (Definition.empty())
    refuse("the kernel " + describe(*D) +
           " depends on a lambda or a local class, and cannot be written "
           "again; use a functor that is declared in a namespace");
  Kernels += Definition;
}

void Portable::survey(const ir::Type *Ty) {
  if (!Ty || !Types.insert(Ty))
    return;
  survey(Ty->Element);
  const auto *Alias =
      dyn_cast_or_null<TypedefDecl>(behindAlias(Ty->Spelling, Ctx));
  bool IsTwin = Alias && !type(Alias->getUnderlyingType());
  for (ir::Field &Field : const_cast<ir::Type *>(Ty)->Fields) {
    survey(Field.Ty);
    if (IsTwin || hidesField(*Ty, Field.Name))
      Field.Name.clear();
  }
}

/// It may be wrong in favour of an offset, which is only harder to read.
bool Portable::hidesField(const ir::Type &Record, StringRef Name) const {
  return llvm::any_of(
      llvm::make_range(Hidden.equal_range(Name)), [&](const auto &Entry) {
        return StringRef(Record.Spelling).contains(Entry.second);
      });
}

/// Offsets have been computed from the layouts that Clang saw.
std::string Portable::layoutChecks(StringRef Generated) const {
  std::map<std::string, uint64_t> Sizes;
  for (const ir::Type *Ty : Types)
    if (!Ty->Fields.empty() && !StringRef(Ty->Spelling).contains(AliasPrefix) &&
        mentions(Generated, Ty->Spelling))
      Sizes[Ty->Spelling] = Ty->Size;
  std::string Checks;
  for (const auto &[Name, Size] : Sizes)
    Checks += formatv("static_assert(sizeof({0}) == {1}, \"a type has changed; "
                      "export again\");\n",
                      Name, Size);
  return Checks;
}

std::string Portable::code(const std::string &Generated, bool OnDevice) {
  IsForDevice = OnDevice;
  IsInterface = false;
  std::string All = std::exchange(Kernels, "") + Generated;
  std::string Rewritten = rewrite(layoutChecks(All) + All);
  return std::exchange(Added, "") + Rewritten;
}

std::string Portable::interface(const std::string &Generated) {
  IsInterface = true;
  return rewrite(Generated);
}

Portable::Text Portable::refuse(const Twine &Why) {
  if (Problem.empty())
    Problem = Why.str();
  return std::nullopt;
}

std::string Portable::rewrite(const std::string &Generated) {
  std::vector<Word> Words = wordsOf(Generated, Ctx);
  Edits Changes;
  for (const QualifiedName &Name : qualifiedNames(Words, Ctx))
    if (Text New = replacement(Name, Generated))
      Changes.replace(Name, *New);
  for (auto [I, W] : llvm::enumerate(Words)) {
    if (W.Text.starts_with("__nvvm_"))
      refuse("it calls '" + W.Text +
             "', which only Clang knows; use a function of CUDA's");
    if (!I || !W.Text.starts_with(AliasPrefix) ||
        (Words[I - 1].Text == "::" && (I == 1 || !Words[I - 2].IsIdentifier)))
      continue;
    const NamedDecl *Alias = lookUp(Ctx, W.Text);
    if (W.Text.starts_with("__clad_initialize_"))
      refuse("it initialises a static variable of a function; move that out "
             "of the function");
    // A method.
    if (const auto *Method = dyn_cast_or_null<CXXMethodDecl>(
            Alias ? Alias->getUnderlyingDecl() : nullptr);
        Method && Method->isInstance()) {
      const TemplateArgumentList *List =
          Method->getTemplateSpecializationArgs();
      Text Own = Method->getNameAsString();
      Text Rest = List ? arguments(List->asArray()) : "";
      if (const auto *Conversion = dyn_cast<CXXConversionDecl>(Method)) {
        Rest = type(Conversion->getConversionType());
        Own = "operator ";
      }
      if (isHidden(*Method) || !Rest)
        refuse("it calls " + describe(*Method) +
               ", which cannot be named outside its class; make it public");
      else
        Changes.replace(W, *Own + *Rest);
    }
  }
  return Changes.apply(Generated);
}

Portable::Text Portable::replacement(const QualifiedName &Name,
                                     StringRef Generated) {
  const NamedDecl &Meaning = *Name.Meanings.front();
  const NamedDecl &D = *Meaning.getUnderlyingDecl();
  StringRef Written = Name.in(Generated);
  if (Written == "::clad::detail::table_of")
    return refuse("it makes a virtual call, or an object that has virtual "
                  "functions; use a template or a switch");
  if (Written.ltrim(':').starts_with("clad::detail::kokkos"))
    return refuse("it uses Kokkos, whose derivatives need the plugin");
  if (Written.starts_with("::__nv_") && isa<FunctionDecl>(D))
    return refuse("it calls " + describe(D) +
                  ", which only Clang declares; use a function of CUDA's");

  if (auto Copy = KernelNames.find(Written); Copy != KernelNames.end())
    return Copy->second;

  bool IsAlias = Meaning.getName().starts_with(AliasPrefix);
  if (const auto *Var = dyn_cast<VarDecl>(&D)) {
    // Clang lets device code read the host's constants, and nvcc does not.
    const Attr *Mark = Var->getAttr<CUDAConstantAttr>();
    bool IsOfHost = Mark ? Mark->isImplicit() : !Var->hasAttr<CUDADeviceAttr>();
    if (IsForDevice && IsOfHost && Var->getType().isConstant(Ctx))
      if (Text Copy = copy(*Var))
        return Copy;
    if (IsAlias) {
      Text Own = name(*Var);
      Own = Own ? Own : copy(*Var);
      return Own ? Own
                 : refuse("the variable " + describe(*Var) +
                          " cannot be named from outside; make it constant, "
                          "or move it to a namespace");
    }
  }
  if (const auto *F = dyn_cast<FunctionDecl>(&D); F && IsAlias) {
    Text Own = function(*F, Generated.take_front(Name.Begin).ends_with("&"));
    return Own ? Own
               : refuse("it names " + describe(*F) +
                        ", which is private or depends on a lambda or a local "
                        "class; make it public, or use a functor that is "
                        "declared in a namespace");
  }
  if (const auto *Alias = dyn_cast<TypedefDecl>(&D); Alias && IsAlias) {
    QualType Ty = Alias->getUnderlyingType();
    bool MayBeTwin = !IsInterface && !mentions(Opaque, Written) &&
                     !Generated.substr(Name.End).starts_with("::");
    Text Own = type(Ty, MayBeTwin);
    return Own ? Own
               : refuse("the type '" + Ty.getAsString(Ctx.getPrintingPolicy()) +
                        "' cannot be named from outside; declare it in a "
                        "namespace");
  }

  // Libraries name these after the compiler's settings.
  std::string Plain = Written.starts_with("::") ? "::" : "";
  for (const NamedDecl *Scope : Name.Scopes)
    if (const auto *Outer = dyn_cast<NamespaceDecl>(Scope);
        !Outer || !Outer->isInline() ||
        !Ctx.getSourceManager().isInSystemHeader(Outer->getLocation()))
      Plain += Scope->getName().str() + "::";
  return Plain + Meaning.getName().str();
}

Portable::Text Portable::scope(const DeclContext &DC) {
  const DeclContext *Scope = DC.getRedeclContext();
  if (Scope->isTranslationUnit())
    return "::";
  const auto *Outer = dyn_cast<NamespaceDecl>(Scope);
  if (Outer && (Outer->isAnonymousNamespace() || Outer->isInline()))
    return scope(*Outer->getParent());
  Text Own = Outer || isa<TagDecl>(Scope) ? name(*cast<NamedDecl>(Scope))
                                          : std::nullopt;
  return Own ? Text(*Own + "::") : std::nullopt;
}

Portable::Text Portable::name(const NamedDecl &D) {
  const NamedDecl *Named = &D;
  Text Arguments = "";
  if (const auto *Class = dyn_cast<ClassTemplateSpecializationDecl>(&D)) {
    Named = Class->getSpecializedTemplate();
    Arguments = arguments(Class->getTemplateArgs().asArray());
  } else if (const auto *Var = dyn_cast<VarTemplateSpecializationDecl>(&D)) {
    Named = Var->getSpecializedTemplate();
    Arguments = arguments(Var->getTemplateArgs().asArray());
  } else if (const auto *F = dyn_cast<FunctionDecl>(&D);
             F && F->getPrimaryTemplate()) {
    Arguments = arguments(F->getTemplateSpecializationArgs()->asArray());
  } else if (const auto *Tag = dyn_cast<TagDecl>(&D);
             Tag && Tag->getTypedefNameForAnonDecl()) {
    Named = Tag->getTypedefNameForAnonDecl();
  }
  Text Scope = scope(*Named->getDeclContext());
  if (!Scope || !Arguments || Named->getDeclName().isEmpty() ||
      isHidden(*Named))
    return std::nullopt;
  std::string Own = Named->getNameAsString();
  return *Scope + Own + (Own.back() == '<' ? " " : "") + *Arguments;
}

Portable::Text Portable::argument(const TemplateArgument &Argument) {
  switch (Argument.getKind()) {
  case TemplateArgument::Type:
    return type(Argument.getAsType());
  case TemplateArgument::Integral:
    return value(APValue(Argument.getAsIntegral()), Argument.getIntegralType());
  case TemplateArgument::NullPtr:
    return "nullptr";
  case TemplateArgument::Template:
    return name(*Argument.getAsTemplate().getAsTemplateDecl());
  case TemplateArgument::Declaration: {
    Text Own = name(*Argument.getAsDecl());
    return Own && !Argument.getParamTypeForDecl()->isReferenceType()
               ? "&" + *Own
               : Own;
  }
  case TemplateArgument::Pack: {
    Text List = arguments(Argument.pack_elements());
    return List ? Text(List->substr(1, List->size() - 2)) : std::nullopt;
  }
  default:
    return std::nullopt;
  }
}

Portable::Text Portable::arguments(ArrayRef<TemplateArgument> List) {
  SmallVector<std::string> Parts;
  for (const TemplateArgument &Argument : List) {
    Text Part = argument(Argument);
    if (!Part)
      return std::nullopt;
    if (!Part->empty())
      Parts.push_back(*Part);
  }
  return "<" + llvm::join(Parts, ", ") + ">";
}

Portable::Text Portable::type(QualType Ty, bool MayBeTwin) {
  Ty = Ty.getCanonicalType();
  Text Own;
  if (const TagDecl *Tag = Ty->getAsTagDecl()) {
    Own = name(*Tag);
    if (!Own && MayBeTwin)
      Own = twin(*Tag);
  } else if (Ty->isNullPtrType()) {
    Own = "decltype(nullptr)";
  } else if (Ty->isBuiltinType() || Ty->isAnyComplexType()) {
    Own = Ty.getUnqualifiedType().getAsString(Ctx.getPrintingPolicy());
  } else if (Text Whole = compound(Ty, MayBeTwin)) {
    Own = "::clad::detail::same<" + *Whole + ">";
  }
  if (!Own || Ty->isArrayType())
    return Own;
  return std::string(Ty.isConstQualified() ? "const " : "") +
         (Ty.isVolatileQualified() ? "volatile " : "") + *Own;
}

Portable::Text Portable::compound(QualType Ty, bool MayBeTwin) {
  auto Followed = [&](QualType Part, const Twine &End) -> Text {
    Text Start = type(Part, MayBeTwin);
    return Start ? Text((*Start + End).str()) : std::nullopt;
  };
  if (Ty->isPointerOrReferenceType())
    return Followed(Ty->getPointeeType(), Ty->isPointerType() ? " *"
                                          : Ty->isLValueReferenceType()
                                              ? " &"
                                              : " &&");
  if (const auto *Array = Ctx.getAsConstantArrayType(Ty))
    return Followed(Array->getElementType(),
                    "[" + Twine(Array->getZExtSize()) + "]");
  if (const auto *Array = Ctx.getAsIncompleteArrayType(Ty))
    return Followed(Array->getElementType(), "[]");
  if (const auto *Member = Ty->getAs<MemberPointerType>())
    if (Text Class = name(*Member->getMostRecentCXXRecordDecl()))
      return Followed(Member->getPointeeType(), "(" + *Class + "::*)");
  const auto *Signature = Ty->getAs<FunctionProtoType>();
  if (!Signature)
    return std::nullopt;
  SmallVector<std::string> Parts;
  for (QualType Param : Signature->param_types()) {
    Text Part = type(Param, MayBeTwin);
    if (!Part)
      return std::nullopt;
    Parts.push_back(*Part);
  }
  if (Signature->isVariadic())
    Parts.emplace_back("...");
  return Followed(Signature->getReturnType(),
                  "(" + llvm::join(Parts, ", ") + ")" +
                      Signature->getMethodQuals().getAsString() +
                      std::string(Signature->getRefQualifier(), '&') +
                      (Signature->isNothrow() ? " noexcept" : ""));
}

Portable::Text Portable::twin(const TagDecl &Tag) {
  if (const auto *Enum = dyn_cast<EnumDecl>(&Tag))
    return type(Enum->getIntegerType());
  std::string &Name = Additions[Tag.getCanonicalDecl()];
  if (Name.empty()) {
    Name = formatv("__{0}_{1}{2}", identifierFor(Tag), IsForDevice ? 'd' : 'h',
                   Additions.size());
    TypeInfoChars Layout;
    if (Tag.getDefinition())
      Layout = Ctx.getTypeInfoInChars(Ctx.getCanonicalTagType(&Tag));
    Added += !Tag.getDefinition()
                 ? "struct " + Name + ";\n"
                 : formatv("struct alignas({0}) {1} {{ unsigned char "
                           "bytes[{2}]; };\n",
                           Layout.Align.getQuantity(), Name,
                           Layout.Width.getQuantity())
                       .str();
  }
  return "::" + Namespace + "::" + Name;
}

Portable::Text Portable::function(const FunctionDecl &F, bool IsAddressed) {
  // A friend that is declared nowhere else is found through its arguments.
  if (F.getMostRecentDecl()->getFriendObjectKind() == Decl::FOK_Undeclared)
    return IsAddressed ? std::nullopt : Text(F.getNameAsString());
  // Arguments that are given to an operator may not suit its other overloads.
  if (F.isOverloadedOperator() && F.getPrimaryTemplate() && !IsAddressed)
    return name(*F.getPrimaryTemplate());
  Text Own = name(F), Signature = type(F.getType());
  if (!Own || !IsAddressed)
    return Own;
  // That chooses among overloads.
  return Signature ? Text("*static_cast<" + *Signature + " *>(" + *Own + ")")
                   : std::nullopt;
}

Portable::Text Portable::copy(const VarDecl &Var) {
  if (!Additions.contains(Var.getCanonicalDecl())) {
    const VarDecl *Defined = nullptr;
    if (!Var.getType().isConstant(Ctx) || !Var.getAnyInitializer(Defined))
      return std::nullopt;
    const APValue *Known = Defined->evaluateValue();
    Text Ty = type(Defined->getType());
    Text Content = Known ? value(*Known, Defined->getType()) : std::nullopt;
    if (!Ty || !Content)
      return std::nullopt;
    std::string Name = formatv("__{0}_{1}{2}", identifierFor(Var),
                               IsForDevice ? 'd' : 'h', Additions.size() + 1);
    Added += formatv("static {0}{1} {2} = {3};\n",
                     IsForDevice ? "__device__ " : "", *Ty, Name, *Content);
    Additions[Var.getCanonicalDecl()] = Name;
  }
  return "::" + Namespace + "::" + Additions[Var.getCanonicalDecl()];
}

Portable::Text Portable::value(const APValue &V, QualType Ty) {
  Ty = Ty.getCanonicalType().getUnqualifiedType();
  if (V.isInt() || V.isFloat()) {
    SmallString<32> Digits;
    if (V.isInt())
      V.getInt().toString(Digits);
    else if (V.getFloat().isFinite())
      V.getFloat().toString(Digits, 0, 0);
    else
      Digits = {V.getFloat().isNegative() ? "-" : "",
                V.getFloat().isNaN() ? "__builtin_nan(\"\")"
                                     : "__builtin_inf()"};
    if (Ty == Ctx.IntTy || Ty == Ctx.DoubleTy)
      return Digits.str().str();
    if (V.isInt() && V.getInt().isUnsigned())
      Digits += 'u';
    if (Ty == Ctx.LongDoubleTy && V.getFloat().isFinite())
      Digits += 'L';
    Text Cast = type(Ty);
    return Cast ? Text(("(" + *Cast + ")" + Digits).str()) : std::nullopt;
  }

  SmallVector<Text> Parts;
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (V.isArray()) {
    for (unsigned I = 0; I < V.getArraySize(); ++I)
      Parts.push_back(value(I < V.getArrayInitializedElts()
                                ? V.getArrayInitializedElt(I)
                                : V.getArrayFiller(),
                            Ctx.getAsArrayType(Ty)->getElementType()));
  } else if (V.isStruct() && Class->isAggregate() && !Class->getNumBases()) {
    for (const FieldDecl *Field : Class->fields())
      Parts.push_back(
          value(V.getStructField(Field->getFieldIndex()), Field->getType()));
  } else {
    return std::nullopt;
  }
  std::string List;
  for (auto [I, Part] : llvm::enumerate(Parts)) {
    if (!Part)
      return std::nullopt;
    List += (!I ? "" : I % 4 ? ", " : ",\n    ") + *Part;
  }
  return "{" + List + "}";
}

} // namespace clad::exporter
