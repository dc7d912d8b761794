//===- Virtuals.cpp - Virtual tables, and calls through them --------------===//

#include "Frontend/Virtuals.h"

#include "Frontend/Externals.h"
#include "Frontend/Models/OwnerModels.h"

#include "clang/AST/RecordLayout.h"
#include "clang/AST/VTableBuilder.h"
#include "clang/Sema/Sema.h"

using namespace clang;

namespace clad::frontend {

/// Visits \p Class and each of its bases, with their offsets.
static void
forEachPart(const CXXRecordDecl &Class, int64_t Offset,
            llvm::function_ref<void(const CXXRecordDecl &, int64_t)> Visit) {
  Visit(Class, Offset);
  const ASTRecordLayout &Layout =
      Class.getASTContext().getASTRecordLayout(&Class);
  for (const CXXBaseSpecifier &Specifier : Class.bases()) {
    const CXXRecordDecl *Base = Specifier.getType()->getAsCXXRecordDecl();
    forEachPart(*Base, Offset + Layout.getBaseClassOffset(Base).getQuantity(),
                Visit);
  }
}

/// Where \p Part lies in \p Class, if it is there exactly once.
static std::optional<int64_t> offsetOf(const CXXRecordDecl &Part,
                                       const CXXRecordDecl &Class) {
  SmallVector<int64_t> Offsets;
  if (!Class.getNumVBases())
    forEachPart(Class, 0, [&](const CXXRecordDecl &Base, int64_t Offset) {
      if (declaresSameEntity(&Base, &Part))
        Offsets.push_back(Offset);
    });
  return Offsets.size() == 1 ? std::optional(Offsets[0]) : std::nullopt;
}

static Value *advance(ir::Builder &B, Value *Pointer, int64_t Bytes) {
  ir::Module &M = B.module();
  return Bytes ? B.index(Pointer, M.constant(M.intTy(), Bytes), M.intTy(8))
               : Pointer;
}

/// Gives \p Class the constructor that clad::detail::table_of calls. It has no
/// initialisers at all, which C++ cannot say.
static void addTablesConstructor(ASTContext &Ctx, CXXRecordDecl &Class) {
  QualType Tag = Ctx.getCanonicalTagType(
      cast<TagDecl>(lookUp(Ctx, "clad::detail::tables_only")));
  DeclarationName Name = Ctx.DeclarationNames.getCXXConstructorName(
      Ctx.getCanonicalTagType(&Class));
  for (const NamedDecl *D : Class.lookup(Name))
    if (const auto *Other = dyn_cast<CXXConstructorDecl>(D);
        Other && Other->getNumParams() == 1 &&
        Other->getParamDecl(0)->getType() == Tag)
      return;

  SourceLocation Loc = Class.getLocation();
  QualType Ty = Ctx.getFunctionType(Ctx.VoidTy, Tag, {});
  auto *Constructor = CXXConstructorDecl::Create(
      Ctx, &Class, Loc, {Name, Loc}, Ty, Ctx.getTrivialTypeSourceInfo(Ty),
      {nullptr, ExplicitSpecKind::ResolvedTrue}, false, /*isInline=*/true,
      /*isImplicitlyDeclared=*/true, ConstexprSpecKind::Unspecified);
  Constructor->setParams(ParmVarDecl::Create(
      Ctx, Constructor, Loc, Loc, nullptr, Tag, nullptr, SC_None, nullptr));
  Constructor->setAccess(AS_public);
  Constructor->setBody(CompoundStmt::Create(Ctx, {}, {}, Loc, Loc));
  if (Ctx.getLangOpts().CUDA) {
    Constructor->addAttr(CUDAHostAttr::CreateImplicit(Ctx));
    Constructor->addAttr(CUDADeviceAttr::CreateImplicit(Ctx));
  }
  Class.makeDeclVisibleInContext(Constructor);
}

Value *Virtuals::table(const CXXRecordDecl &Class, int64_t Offset) {
  Value *&Address = Tables[{Class.getCanonicalDecl(), Offset}];
  if (Address)
    return Address;
  addTablesConstructor(P.Ctx, *Class.getDefinition());
  ir::Global G;
  G.Name = identifierFor(Class) + "_table";
  G.Spelling = "*::clad::detail::table_of<" +
               P.Spell.specifier(P.Ctx.getCanonicalTagType(&Class)) + ">(" +
               std::to_string(Offset) + ")";
  G.Ty = P.Ty.memory(P.Ctx.CharTy);
  G.IsConst = true;
  return Address = P.M.createGlobal(G);
}

void Virtuals::setTables(ir::Builder &B, Value *Object,
                         const CXXRecordDecl &Class) {
  if (!Class.isDynamicClass())
    return;
  Constructed.insert(Class.getDefinition());
  llvm::SmallSetVector<int64_t, 2> Offsets;
  forEachPart(Class, 0, [&](const CXXRecordDecl &Part, int64_t Offset) {
    if (Part.isDynamicClass())
      Offsets.insert(Offset);
  });
  // No object of an abstract class can be made to tell its table.
  for (int64_t Offset : Offsets)
    B.store(advance(B, Object, Offset),
            Class.isAbstract() ? P.M.constant(P.M.pointerTo(P.M.voidTy()), 0)
                               : table(Class, Offset));
}

Virtuals::Classes Virtuals::candidatesFor(const CXXMethodDecl &Method) {
  // The library has a control block for every shared_ptr of the file.
  Classes Found(Constructed.getArrayRef());
  if (!isSharedCount(*Method.getParent())) {
    Found.clear();
    for (auto [Class, IsDefined] : P.Host.sema().VTablesUsed)
      Found.push_back(Class->getDefinition());
    llvm::sort(Found,
               [&](auto *A, auto *B) { return A->getID() < B->getID(); });
  }
  DeclarationName Delete = P.Ctx.DeclarationNames.getCXXOperatorName(OO_Delete);
  llvm::erase_if(Found, [&](const CXXRecordDecl *Class) {
    if (!Class || Class->isAbstract() || Class->isDependentContext() ||
        !offsetOf(*Method.getParent(), *Class))
      return true;
    const CXXMethodDecl *Overrider =
        Method.getCorrespondingMethodInClass(Class);
    return !Overrider ||
           (isa<CXXDestructorDecl>(Method) && !Class->lookup(Delete).empty()) ||
           (P.isOnDevice() ? !Overrider->hasAttr<CUDADeviceAttr>()
                           : isDeviceOnly(*Overrider));
  });
  return Found;
}

ir::Function *Virtuals::dispatcher(const CXXMethodDecl &Method) {
  auto [Entry, IsNew] =
      Known.try_emplace({Method.getCanonicalDecl(), P.isOnDevice()});
  if (!IsNew)
    return Entry->second;
  const CXXRecordDecl &Static = *Method.getParent();
  auto HasReals = [&](QualType Ty) { return leadsToReals(P.Ty.memory(Ty)); };
  auto HoldsReals = [&](const CXXRecordDecl *Class) {
    return HasReals(P.Ctx.getCanonicalTagType(Class));
  };
  QualType Result = Method.getReturnType();
  if (!isSharedCount(Static)) {
    Classes All = Static.isInStdNamespace() || Method.isVariadic()
                      ? Classes()
                      : candidatesFor(Method);
    if (All.empty() || !(HasReals(Result) || llvm::any_of(All, HoldsReals) ||
                         llvm::any_of(Method.parameters(), [&](auto *Param) {
                           return HasReals(Param->getType());
                         })))
      return nullptr;
  }

  return Entry->second = open(Method).F;
}

Virtuals::Dispatcher &Virtuals::open(const CXXMethodDecl &Method) {
  QualType Result = Method.getReturnType();
  ir::Function *F = P.declare(Method);
  ir::Builder B(F->Body);
  if (isa<CXXDestructorDecl>(Method))
    Result = P.Ctx.VoidPtrTy;
  Value *Element = isScalar(Result) ? B.allocaOf(P.Ty.value(Result)) : nullptr;
  Open.push_back(
      {&Method, F, B.createIf(P.M.boolean(true))->Regions[0], Element});
  if (Element)
    F->Body->yield()->addOperand(B.load(Element, P.Ty.value(Result)));
  return Open.back();
}

std::optional<uint64_t> overridableEntry(const FunctionDecl &F) {
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  if (!Method || !Method->isVirtual() || Method->hasAttr<FinalAttr>() ||
      Method->getParent()->isEffectivelyFinal())
    return std::nullopt;
  return cast<ItaniumVTableContext>(F.getASTContext().getVTableContext())
      ->getMethodVTableIndex(Method->getCanonicalDecl());
}

// Any class that does not override the method will do, known or not.
ir::Function *Virtuals::requested(const CXXMethodDecl &Method,
                                  ir::Function *Own) {
  const CXXRecordDecl &Static = *Method.getParent();
  Dispatcher &D = open(Method);
  if (!Own || Static.isAbstract())
    return D.F;
  ir::Builder B(D.Rest);
  Value *Table = table(Static, 0);
  ir::Op *If = B.createIf(
      B.notify("::clad::detail::share_overrider($0, $1, " +
                   std::to_string(*overridableEntry(Method)) + ")",
               {B.load(D.F->Body->Args[0], Table->Ty), Table}, P.M.boolTy())
          ->result());
  If->operand(0)->Def->IsPure = true;
  D.Rest = If->Regions[1];
  B.moveToEnd(If->Regions[0]);
  ir::Op *Call = B.create(Opcode::Call, D.F->Body->Args,
                          D.Result ? D.Result->Ty->Element : nullptr);
  Call->Callee = Own;
  if (D.Result)
    B.store(D.Result, Call->result());
  for (const CXXRecordDecl *Class : candidatesFor(Method))
    if (declaresSameEntity(Method.getCorrespondingMethodInClass(Class),
                           &Method))
      D.Covered.push_back(Class);
  return D.F;
}

void Virtuals::addBranch(Dispatcher &D, const CXXRecordDecl &Class) {
  const CXXMethodDecl &Overrider =
      *D.Method->getCorrespondingMethodInClass(&Class);
  int64_t Offset = *offsetOf(*D.Method->getParent(), Class);
  Value *Object = D.F->Body->Args[0], *Table = table(Class, Offset);
  ir::Builder B(D.Rest);
  ir::Op *If =
      B.createIf(B.binary(Opcode::Eq, B.load(Object, Table->Ty), Table));
  D.Rest = If->Regions[1];
  B.moveToEnd(If->Regions[0]);

  Invocation Call = Invocation::of(Overrider, B, D.F->Body->Args);
  Call.Object = advance(
      B, Object, offsetOf(*Overrider.getParent(), Class).value_or(0) - Offset);
  Value *Result = Overrider.isTrivial() ? nullptr : P.call(Call);
  const CXXRecordDecl *Given =
      Overrider.getReturnType()->getPointeeCXXRecordDecl();
  if (isa<CXXDestructorDecl>(Overrider)) {
    Result = advance(B, Object, -Offset);
  } else if (Given && Given->hasDefinition()) {
    // The result may be covariant.
    const CXXRecordDecl &Wanted =
        *D.Method->getReturnType()->getPointeeCXXRecordDecl();
    Result = B.select(B.binary(Opcode::Eq, Result, B.constantLike(Result, 0)),
                      Result,
                      advance(B, Result, offsetOf(Wanted, *Given).value_or(0)));
  }
  if (D.Result)
    B.store(D.Result, Result);
}

bool Virtuals::extend() {
  bool Changed = false;
  // A branch may open further dispatchers.
  for (size_t I = 0; I < Open.size(); ++I) { // NOLINT(modernize-loop-convert)
    Dispatcher &D = Open[I];
    for (const CXXRecordDecl *Class : candidatesFor(*D.Method)) {
      if (llvm::is_contained(D.Covered, Class))
        continue;
      D.Covered.push_back(Class);
      addBranch(D, *Class);
      Changed = true;
    }
  }
  return Changed;
}

void Virtuals::addFallback(Dispatcher &D) {
  ir::Builder B(D.Rest);
  if (!isSharedCount(*D.Method->getParent()) || D.Result) {
    B.inert("::clad::detail::give_up(" +
                quoted("the virtual call of " + describe(*D.Method) +
                       " has met an object whose class this file never "
                       "constructs") +
                ")",
            {});
    return;
  }
  // The last owner of something of the caller's.
  Invocation Call = Invocation::of(*D.Method, B, D.F->Body->Args);
  Call.IsVirtual = true;
  callUnseen(P, Call);
}

void Virtuals::close() {
  for (Dispatcher &D : std::exchange(Open, {}))
    addFallback(D);
}

} // namespace clad::frontend
