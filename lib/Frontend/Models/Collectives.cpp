//===- Collectives.cpp - Reductions and scans, built from shuffles --------===//

#include "Frontend/Models/Collectives.h"

#include "Frontend/Externals.h"

#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace clad::frontend {

Value *threadRank(ir::Builder &B) {
  using G = ir::Geometry;
  Value *Rank = B.geometry(G::ThreadZ);
  for (auto [Extent, Index] : {std::pair(G::BlockDimY, G::ThreadY),
                               std::pair(G::BlockDimX, G::ThreadX)}) {
    Rank = B.mul(Rank, B.geometry(Extent));
    Rank = B.add(Rank, B.geometry(Index));
  }
  return Rank;
}

unsigned tileSize(const CXXRecordDecl *Class) {
  const auto *Tile = dyn_cast_or_null<ClassTemplateSpecializationDecl>(Class);
  if (!Tile || !Tile->getName().contains("tile") ||
      Tile->getTemplateArgs()[0].getKind() != TemplateArgument::Integral)
    return 0;
  return Tile->getTemplateArgs()[0].getAsIntegral().getZExtValue();
}

Lanes::Lanes(ir::Builder &B, Value *Rank, unsigned Size)
    : Size(Size), Width(llvm::isPowerOf2_32(Size) ? Size : WarpSize),
      Lane(B.binary(Opcode::Rem, Rank, B.constantLike(Rank, Width))),
      Mask(B.constantLike(Rank, llvm::maskTrailingOnes<uint32_t>(Size))) {
  if (Width < WarpSize)
    Mask = B.binary(Opcode::Shl, Mask,
                    B.both(Rank, B.constantLike(Rank, WarpSize - Width)));
}

Functor functorArgument(const Invocation &Call, unsigned I) {
  QualType Declared = Call.argumentType(I);
  Functor F{Declared.getNonReferenceType(), Call.Args[I]};
  if (!F.Ty->isFunctionPointerType())
    return F;
  ir::Module &M = Call.B.module();
  if (Declared->isReferenceType())
    F.Address = Call.B.load(F.Address, M.pointerTo(M.voidTy()));
  F.Ty = F.Ty->getPointeeType();
  return F;
}

/// The library's functor for `+` that \p S, or what it calls, passes on.
static QualType findPlus(const Stmt *S, unsigned Depth) {
  if (!S)
    return {};
  const auto *E = dyn_cast<Expr>(S);
  const CXXRecordDecl *Class = E ? E->getType()->getAsCXXRecordDecl() : nullptr;
  if (Class && isInSystemHeader(*Class) &&
      llvm::is_contained({"plus", "Sum"}, Class->getName()))
    return E->getType();
  for (const Stmt *Child : S->children())
    if (QualType Found = findPlus(Child, Depth); !Found.isNull())
      return Found;
  const auto *Call = dyn_cast<CallExpr>(S);
  return Depth && Call && Call->getDirectCallee()
             ? findPlus(Call->getDirectCallee()->getBody(), Depth - 1)
             : QualType();
}

Items::Items(Program &P, Invocation &Call, QualType Ty, Functor Combiner)
    : P(P), Call(Call), B(Call.B),
      Ty(Ty.getNonReferenceType().getUnqualifiedType()),
      Lowered(P.Ty.memory(this->Ty)), Combiner(Combiner) {
  if (Combiner.Address || Lowered->isScalar())
    return;
  QualType Plus = findPlus(Call.Callee.getBody(), 2);
  if (!Plus.isNull())
    this->Combiner = {Plus, B.allocaOf(P.Ty.memory(Plus))};
}

Value *Items::copyOf(Value *Item) {
  Value *Copy = create();
  assign(Copy, Item);
  return Copy;
}

Value *Items::zero() {
  Value *Item = create();
  B.zero(Item, Lowered);
  return Item;
}

Value *Items::argument(unsigned I) {
  QualType Declared = Call.argumentType(I);
  if (!Lowered->isScalar())
    return copyOf(Call.Args[I]);
  Value *V = Call.Args[I];
  if (Declared->isReferenceType())
    V = B.load(V, P.Ty.value(Declared.getNonReferenceType()));
  Value *Item = create();
  B.store(Item, B.convert(V, Lowered->Canonical));
  return Item;
}

Modelled Items::give(Value *Item) {
  if (Lowered->isScalar())
    return B.load(Item, Lowered->Canonical);
  assign(Call.Result, Item);
  return nullptr;
}

Value *sharedPartials(ir::Module &M, const ir::Type *Ty) {
  ir::Global Array;
  Array.Name = "partials";
  Array.Ty = Ty;
  Array.Where = ir::Space::Shared;
  return M.createGlobal(Array);
}

Value *Items::sharedArray(unsigned Count) {
  return sharedPartials(P.M, P.M.arrayOf(Lowered, Count));
}

void Items::when(Value *Condition, llvm::function_ref<void()> Body) {
  if (Condition->isConstant())
    return Condition->Int ? Body() : void();
  ir::Builder Outer = B;
  B.moveToEnd(B.createIf(Condition)->Regions[0]);
  Body();
  B = Outer;
}

// The library's own body has been instantiated, and with it the operator that
// it calls, if that is a template.
const FunctionDecl *Items::findOperator(const CXXRecordDecl &Class,
                                        unsigned Arity) {
  SmallVector<const FunctionDecl *> Candidates;
  for (const NamedDecl *D :
       Class.lookup(P.Ctx.DeclarationNames.getCXXOperatorName(OO_Call))) {
    D = D->getUnderlyingDecl();
    if (const auto *Template = dyn_cast<FunctionTemplateDecl>(D))
      llvm::append_range(Candidates, Template->specializations());
    else if (const auto *Plain = dyn_cast<FunctionDecl>(D))
      Candidates.push_back(Plain);
  }
  llvm::erase_if(Candidates, [&](const FunctionDecl *F) {
    return F->getNumParams() != Arity || F->isDeleted() ||
           F->getReturnType()->isUndeducedType();
  });
  for (const FunctionDecl *F : Candidates)
    if (F->isReferenced() &&
        llvm::all_of(F->parameters(), [&](const ParmVarDecl *Param) {
          return P.Ctx.hasSameUnqualifiedType(
              Param->getType().getNonReferenceType(), Ty);
        }))
      return F;
  if (Candidates.size() == 1 && !Candidates[0]->getPrimaryTemplate())
    return Candidates[0];
  for (const CXXBaseSpecifier &Base : Class.bases())
    if (const CXXRecordDecl *Inherited = Base.getType()->getAsCXXRecordDecl();
        Candidates.empty() &&
        (Inherited->isEmpty() || Class.getNumBases() == 1))
      if (const FunctionDecl *F = findOperator(*Inherited, Arity))
        return F;
  return nullptr;
}

Value *Items::apply(const Functor &F, ArrayRef<Value *> Arguments) {
  Value *Result = create();
  const CXXRecordDecl *Class =
      F.Ty.isNull() ? nullptr : F.Ty->getAsCXXRecordDecl();
  const FunctionDecl *Operator =
      Class ? findOperator(*Class, Arguments.size()) : nullptr;
  QualType Type = Operator ? Operator->getType() : F.Ty;
  const auto *Signature =
      Type.isNull() ? nullptr : Type->getAs<FunctionProtoType>();
  auto Fits = [&](QualType Other) {
    Other = Other.getNonReferenceType();
    return P.Ctx.hasSameUnqualifiedType(Other, Ty) ||
           (isScalar(Other) && Lowered->isScalar());
  };
  if (!Signature || !Fits(Signature->getReturnType()) ||
      !llvm::all_of(Signature->param_types(), Fits)) {
    Call.IsUnsupported = true;
    return Result;
  }

  ir::Values Passed;
  for (auto [Item, Param] : llvm::zip(Arguments, Signature->param_types())) {
    if (!Lowered->isScalar()) {
      Passed.push_back(copyOf(Item));
      continue;
    }
    Value *V = B.convert(B.load(Item, Lowered->Canonical),
                         P.Ty.value(Param.getNonReferenceType()));
    Passed.push_back(Param->isReferenceType() ? B.allocaOf(V->Ty) : V);
    if (Param->isReferenceType())
      B.store(Passed.back(), V);
  }
  QualType Returned = Signature->getReturnType();
  Value *Slot = isAggregate(Returned) ? Result : nullptr;
  Value *V = nullptr;
  if (Operator) {
    Invocation Inner{*Operator, B, hasObject(*Operator) ? F.Address : nullptr,
                     Passed, Slot};
    V = P.call(Inner);
  } else {
    V = callIndirect(P, B, F.Address, Type, Passed, Signature->param_types(),
                     Slot);
  }
  if (Returned->isReferenceType() && !Lowered->isScalar())
    assign(Result, V);
  else if (Returned->isReferenceType())
    V = B.load(V, P.Ty.value(Returned.getNonReferenceType()));
  if (Lowered->isScalar())
    B.store(Result, B.convert(V, Lowered->Canonical));
  return Result;
}

/// The result for the functors that a library may turn into one instruction,
/// without ever instantiating them; null for others.
Value *Items::combineNumbers(Value *Left, Value *Right) {
  const CXXRecordDecl *Class =
      Combiner.Address ? Combiner.Ty->getAsCXXRecordDecl() : nullptr;
  if (!Ty->isArithmeticType() || !Lowered->isScalar() || Lowered->isBool() ||
      (Combiner.Address && (!Class || !isInSystemHeader(*Class))))
    return nullptr;
  StringRef Name = Class ? Class->getName() : "plus";
  bool IsSum = Name == "plus" || Name == "Sum";
  bool IsMax = Name == "maximum" || Name == "Max";
  if (!IsSum && !IsMax && Name != "minimum" && Name != "Min")
    return nullptr;
  Value *L = B.load(Left, Lowered->Canonical);
  Value *R = B.load(Right, Lowered->Canonical);
  if (IsSum)
    return B.add(L, R);
  return B.select(B.binary(IsMax ? Opcode::Lt : Opcode::Gt, L, R), R, L);
}

Value *Items::combine(Value *Left, Value *Right) {
  Value *Number = combineNumbers(Left, Right);
  if (!Number)
    return apply(Combiner, {Left, Right});
  Value *Item = create();
  B.store(Item, Number);
  return Item;
}

void shuffleObject(ir::Builder &B, const ir::Type *Ty, Value *To, Value *From,
                   ir::ShuffleKind Kind, Value *Mask, Value *Lane,
                   Value *Width) {
  B.forEachScalar(
      Ty, {To, From},
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Addresses) {
        Value *V = At.load(Addresses[1], Part->Canonical);
        if (Part->isPointer())
          V = At.convert(V, B.module().intTy(64, false));
        V = shuffle(At, Kind, Mask, V, Lane, Width);
        At.store(Addresses[0], At.convert(V, Part->Canonical));
      });
}

Value *Items::shuffled(const Lanes &Group, ir::ShuffleKind Kind, Value *Item,
                       Value *Lane) {
  Value *Received = create();
  shuffleObject(B, Lowered, Received, Item, Kind, Group.Mask, Lane,
                number(Group.Width));
  return Received;
}

void Items::reduceDown(const Lanes &Group, Value *Item, Value *End) {
  for (unsigned Step = 1; Step < Group.Size; Step *= 2) {
    Value *Above = shuffled(Group, ir::ShuffleKind::Down, Item, number(Step));
    when(End ? B.binary(Opcode::Lt, B.add(Group.Lane, number(Step)), End)
             : P.M.boolean(true),
         [&] { assign(Item, combine(Item, Above)); });
  }
}

void Items::scan(const Lanes &Group, Value *Item, bool IsOwnFirst) {
  for (unsigned Step = 1; Step < Group.Size; Step *= 2) {
    Value *Below = shuffled(Group, ir::ShuffleKind::Up, Item, number(Step));
    when(B.binary(Opcode::Ge, Group.Lane, number(Step)), [&] {
      assign(Item, IsOwnFirst ? combine(Item, Below) : combine(Below, Item));
    });
  }
}

} // namespace clad::frontend
