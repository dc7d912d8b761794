//===- KokkosLoops.cpp - A functor as the body of a parallel loop ---------===//
//
// The host takes the functor apart into numbers and pointers, and the body puts
// it together again in a local. Both then lose their copies of it to the usual
// passes, and each View is left as a pointer whose extent is known.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Kokkos.h"

#include "IR/ParallelLoop.h"

#include "clang/AST/DeclTemplate.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace clad::frontend {
namespace {

class FunctorCopier {
public:
  FunctorCopier(Program &P, ir::Builder &Host, ir::Function &Body)
      : P(P), Host(Host), Body(Body), Inside(Body.Body) {}

  /// The arguments of the body, each with the bytes that it points to.
  SmallVector<std::pair<Value *, Value *>> Arguments;

  /// The address in the body of a copy of the host's object \p From.
  Value *copyOf(Value *From, QualType Ty, const std::string &Name) {
    Value *To = Inside.allocaOf(P.Ty.memory(Ty), Name);
    copy(To, From, Ty, {Name, number(ir::ParallelLoop::Unknown)});
    return To;
  }

  /// Ends the body with a test that it has not changed what it only borrowed.
  void finish() {
    for (auto [Element, First] : Borrowed)
      Inside.notify("", {Inside.load(Element, First->Ty), First})->Role =
          ir::Role::Capture;
  }

private:
  /// What is known of the scalars in a part of the functor.
  struct Part {
    std::string Name;
    Value *Bytes;
  };

  Value *number(int64_t N) { return P.M.constant(P.M.intTy(64, false), N); }

  void pass(Value *To, Value *From, const ir::Type *Ty, const Part &Of) {
    Value *Parameter = Body.addParam(Ty->Canonical, Of.Name);
    Arguments.emplace_back(Host.load(From, Ty->Canonical),
                           Ty->isPointer() ? Of.Bytes : number(0));
    Inside.store(To, Parameter)->Role = ir::Role::Capture;
    if (IsBorrowed)
      Borrowed.emplace_back(To, Parameter);
  }

  void passAll(Value *To, Value *From, const ir::Type *Ty, const Part &Of) {
    if (Ty->isScalar())
      return pass(To, From, Ty, Of);
    for (int64_t I = 0; I < static_cast<int64_t>(Ty->Count); ++I)
      passAll(Inside.index(To, number(I), Ty->Element),
              Host.index(From, number(I), Ty->Element), Ty->Element, Of);
    // The first member of a union covers all the others.
    for (auto [I, F] : llvm::enumerate(Ty->Fields))
      if (!Ty->IsUnion || I == 0)
        passAll(Inside.field(To, Ty, I), Host.field(From, Ty, I), F.Ty,
                {nameOf(Of, F.Name), Of.Bytes});
  }

  /// A View's data pointer has the View's name, and an extent has `u_N0`.
  static std::string nameOf(const Part &Whole, StringRef Member) {
    if (Member == "m_stride")
      return Whole.Name + "_stride";
    if (Member.empty() ||
        (Member.starts_with("m_") && !Whole.Bytes->isConstant()))
      return Whole.Name;
    return Whole.Name.empty() ? Member.str() : Whole.Name + "_" + Member.str();
  }

  /// The body gets its own copy of what a reference leads to, as that is in the
  /// host's memory, unless it is plain data that the body may write.
  void follow(Value *To, Value *From, QualType Ty, const Part &Of) {
    constexpr uint64_t MostBytes = 4096;
    constexpr unsigned MostReferences = 6;
    QualType Target = Ty->getPointeeType();
    const ir::Type *Lowered = P.Ty.memory(Target);
    if (!Target->isObjectType() || Target->isIncompleteType())
      return pass(To, From, P.Ty.memory(Ty), Of);
    bool IsConst = P.Ctx.getBaseElementType(Target).isConstQualified();
    if (!(IsConst || Lowered->contains(ir::Type::Pointer)) ||
        (Depth > 0 && Lowered->Size > MostBytes) || Depth > MostReferences)
      return pass(To, From, P.Ty.memory(Ty),
                  {Of.Name, number(static_cast<int64_t>(Lowered->Size))});
    llvm::SaveAndRestore Deeper(Depth, Depth + 1);
    llvm::SaveAndRestore Borrows(IsBorrowed, !IsConst);
    Inside
        .store(To, copyOf(Host.load(From, P.Ty.value(Ty)), Target,
                          Depth == 1 ? "" : Of.Name))
        ->Role = ir::Role::Capture;
  }

  void copy(Value *To, Value *From, QualType Ty, Part Of) {
    const ir::Type *Lowered = P.Ty.memory(Ty);
    const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
    if (Ty->isReferenceType())
      return follow(To, From, Ty, Of);
    // The lowest bit says that references are not counted.
    if (Class && isViewTracker(*Class)) {
      Inside.store(Inside.field(To, Lowered, 0), number(1))->Role =
          ir::Role::Capture;
      return;
    }
    if (const ConstantArrayType *Array = P.Ctx.getAsConstantArrayType(Ty)) {
      for (int64_t I = 0; I < Array->getSExtSize(); ++I)
        copy(Inside.index(To, number(I), Lowered->Element),
             Host.index(From, number(I), Lowered->Element),
             Array->getElementType(), Of);
      return;
    }
    if (!Class || Class->isUnion() || Class->getNumVBases() ||
        llvm::any_of(Class->fields(),
                     [](const FieldDecl *F) { return F->isBitField(); }) ||
        (Lowered->Fields.size() == 1 && Lowered->Fields[0].Ty->isNarrow()))
      return passAll(To, From, Lowered, Of);
    if (mapsElements(Class)) {
      Of.Bytes = bytesOfView(P, Host, From, *Class, /*IsFlat=*/false);
      P.CapturedViews.push_back({&Body, From, Class, Of.Bytes});
    }
    copyMembers(To, From, *Class, Of);
  }

  void copyMembers(Value *To, Value *From, const CXXRecordDecl &Class,
                   const Part &Of) {
    if (Class.isDynamicClass())
      pass(To, From, P.M.pointerTo(P.M.voidTy()), Of);
    for (const CXXBaseSpecifier &Specifier : Class.bases())
      if (const CXXRecordDecl &Base =
              *Specifier.getType()->getAsCXXRecordDecl();
          !Base.isEmpty())
        copy(P.Ty.base(Inside, To, Class, Base),
             P.Ty.base(Host, From, Class, Base), Specifier.getType(), Of);

    llvm::DenseMap<const ValueDecl *, FieldDecl *> Captures;
    FieldDecl *This = nullptr;
    if (Class.isLambda())
      Class.getCaptureFields(Captures, This);
    for (const FieldDecl *Field : Class.fields()) {
      Part Member{nameOf(Of, Field->getName()), Of.Bytes};
      for (auto [Variable, Holder] : Captures)
        if (Holder == Field)
          Member.Name = Variable->getName();
      Value *There = P.Ty.field(Inside, To, *Field);
      Value *Here = P.Ty.field(Host, From, *Field);
      if (Field == This && Field->getType()->isPointerType())
        follow(There, Here, Field->getType(), Member);
      else
        copy(There, Here, Field->getType(), Member);
    }
  }

  Program &P;
  ir::Builder &Host;
  ir::Function &Body;
  ir::Builder Inside;
  /// How many references have led to the present part.
  unsigned Depth = 0;
  bool IsBorrowed = false;
  /// The elements of such parts, and what they were given.
  SmallVector<std::pair<Value *, Value *>> Borrowed;
};

} // namespace

Value *launchLoop(Program &P, Invocation &Call) {
  QualType Closure = Call.argumentType(1).getNonReferenceType();
  const CXXMethodDecl &Operator =
      *Closure->getAsCXXRecordDecl()->getLambdaCallOperator();
  ir::Function &Body = *P.M.createFunction("loop");
  ir::Values Indices;
  for (unsigned I = 0; I < Operator.getNumParams(); ++I)
    Indices.push_back(
        Body.addParam(P.M.intTy(64), std::string(1, "ijklmn"[I])));

  FunctorCopier Copier(P, Call.B, Body);
  Value *Functor = Copier.copyOf(Call.Args[1], Closure, "");
  ir::Builder Inside(Body.Body);
  Invocation Iteration{Operator, Inside, Functor, Indices};
  Value *Term = P.call(Iteration);
  Copier.finish();
  if (Term)
    Body.Body->yield()->addOperand(Term);

  QualType Policy = Call.argumentType(0).getNonReferenceType();
  ir::Op *O =
      Call.B.inert(P.Spell.type(Policy.getUnqualifiedType()), Call.Args[0],
                   Term ? Term->Ty : nullptr, ir::Effect::Read);
  O->Role = ir::Role::Parallel;
  O->Spelling = "this parallel loop";
  O->Callee = &Body;
  O->Imm = ir::ParallelLoop::immediateFor(
      Indices.size(), Call.Callee.getTemplateSpecializationArgs()
                          ->get(0)
                          .getAsIntegral()
                          .getBoolValue());
  for (auto [Argument, Bytes] : Copier.Arguments)
    ir::ParallelLoop(*O).add(Argument, Bytes);
  return resultOf(O);
}

bool Program::widenFlatViews() {
  auto TakesData = [&](ir::Op &O) {
    const auto *Method = dyn_cast_or_null<CXXMethodDecl>(
        O.is(Opcode::Call) ? Bodies.lookup(O.Callee).Decl : nullptr);
    if (!Method || baseName(*Method) != "data" ||
        !mapsElements(Method->getParent()))
      return false;
    // Kokkos and our stand-ins keep to the elements.
    const FunctionDecl *Caller = Bodies.lookup(O.function()).Decl;
    std::string Scope = Caller ? namespaceOf(*Caller) : "";
    return !llvm::is_contained({"Kokkos", "clad"},
                               StringRef(Scope).split(':').first);
  };
  size_t Before = CapturedViews.size();
  llvm::erase_if(CapturedViews, [&](const CapturedView &View) {
    if (!View.Body->any(TakesData))
      return false;
    ir::Builder B(View.Bytes->Def);
    View.Bytes->Def->replaceWith(
        bytesOfView(*this, B, View.Address, *View.Class, /*IsFlat=*/true));
    return true;
  });
  return CapturedViews.size() < Before;
}

} // namespace clad::frontend
