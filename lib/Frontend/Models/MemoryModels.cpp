//===- MemoryModels.cpp - Allocation, copying and identity builtins -------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/OwnerModels.h"

#include "clang/Basic/Builtins.h"

using namespace clang;

namespace clad::frontend {

void noteElementType(Value *Pointer, const ir::Type *Element) {
  ir::Op *Allocation = Pointer->definedBy(Opcode::Allocate);
  if (!Allocation || !Allocation->Ty->isVoid() || Element->isVoid())
    return;
  Allocation->Ty = Element;
  Pointer->Ty = Allocation->module().pointerTo(Element);
  Allocation->Text = "(" + ir::spell(Pointer->Ty) + ")" + Allocation->Text;
}

Value *allocate(ir::Builder &B, Value *Bytes, ir::Role Owner, StringRef Text) {
  ir::Module &M = B.module();
  ir::Op *O = B.create(Opcode::Allocate, Bytes, M.pointerTo(M.voidTy()));
  O->Ty = M.voidTy();
  O->Role = Owner;
  O->Text = Text;
  return O->result();
}

std::nullptr_t release(ir::Builder &B, Value *Pointer, ir::Role Owner,
                       StringRef Text) {
  ir::Op *O = B.create(Opcode::Free, Pointer);
  O->Role = Owner;
  O->Text = Text;
  return nullptr;
}

static Modelled modelOperator(Invocation &Call, StringRef Name, bool IsNew) {
  std::string Arguments = IsNew ? "($0" : "((void *)$0";
  ir::Role Owner = Name.ends_with("[]") ? ir::Role::NewArray : ir::Role::New;
  for (unsigned I = 1; I < Call.Args.size(); ++I) {
    QualType Ty = Call.argumentType(I);
    if (Ty->isAlignValT() && !Call.Args[I]->isConstant())
      return std::nullopt;
    if (Ty->isAlignValT()) {
      Owner = ir::Role::AlignedNew;
      Arguments +=
          ", ::std::align_val_t(" + std::to_string(Call.Args[I]->Int) + ")";
    } else if (Ty->isReferenceType()) {
      Arguments += ", ::std::nothrow_t()";
    }
  }
  std::string Text = "::" + Name.str() + Arguments + ")";
  return IsNew ? allocate(Call.B, Call.Args[0], Owner, Text)
               : release(Call.B, Call.Args[0], Owner, Text);
}

static Modelled modelAllocation(Invocation &Call, StringRef Name) {
  const FunctionDecl &F = Call.Callee;
  ir::Builder &B = Call.B;
  if (F.isReplaceableGlobalAllocationFunction())
    return modelOperator(Call, F.getNameAsString(),
                         F.getDeclName().isAnyOperatorNew());
  if (Name == "operator_new")
    return modelOperator(Call, "operator new", true);
  if (Name == "operator_delete")
    return modelOperator(Call, "operator delete", false);
  if (Name == "malloc" && Call.Args.size() == 1)
    return allocate(B, Call.Args[0]);
  if (Name == "calloc" && Call.Args.size() == 2)
    return allocate(B, B.mul(Call.Args[0], Call.Args[1]), ir::Role::Calloc,
                    "::calloc($0, 1)");
  if (Name == "aligned_alloc" && Call.Args[0]->isConstant())
    return allocate(B, Call.Args[1], ir::Role::Malloc,
                    "::aligned_alloc(" + std::to_string(Call.Args[0]->Int) +
                        ", $0)");
  if (Name == "free" && Call.Args.size() == 1)
    return release(B, Call.Args[0]);
  return std::nullopt;
}

namespace {
/// memcpy, memmove and memset, as loops over the elements that they affect.
class BlockOperation {
public:
  BlockOperation(Program &P, Invocation &Call)
      : P(P), M(P.M), B(Call.B), Call(Call), To(Call.Args[0]),
        Bytes(Call.Args[2]) {}

  Modelled copy(bool MayOverlap);
  Modelled fill();

private:
  const ir::Type *elementOf(unsigned Argument) {
    return elementBehind(P, Call, Argument);
  }
  const ir::Type *unitFor(const ir::Type *Element);
  /// Calls \p Body with the index of each whole element.
  void forEach(ir::Builder &At, const ir::Type *Element, bool IsBackwards,
               llvm::function_ref<void(ir::Builder &, Value *)> Body);
  void finishPartialElement(ir::Builder &At, const ir::Type *Element);

  Program &P;
  ir::Module &M;
  ir::Builder &B;
  Invocation &Call;
  Value *To, *Bytes;
};
} // namespace

const ir::Type *elementBehind(Program &P, const Invocation &Call,
                              unsigned Number) {
  if (!Call.Site)
    return nullptr;
  const Expr *E = Call.Site->getArg(Number)->IgnoreParens();
  auto IsBytes = [](QualType Ty) {
    return Ty->isVoidPointerType() ||
           (Ty->isPointerType() && Ty->getPointeeType()->isCharType());
  };
  for (const CastExpr *Cast; (Cast = dyn_cast<CastExpr>(E)) &&
                             IsBytes(E->getType()) &&
                             Cast->getSubExpr()->getType()->isPointerType();)
    E = Cast->getSubExpr()->IgnoreParens();
  const ir::Type *Element = P.Ty.memory(Call.Site->getArg(Number)->isGLValue()
                                            ? E->getType()
                                            : E->getType()->getPointeeType());
  Element = Element->withoutArrays();
  return Element->Size ? Element : nullptr;
}

/// The elements that a constant size covers, as one array.
const ir::Type *BlockOperation::unitFor(const ir::Type *Element) {
  if (!Bytes->isConstant() || Bytes->Int % Element->Size != 0)
    return nullptr;
  uint64_t Count = Bytes->Int / Element->Size;
  return Count == 1 ? Element : M.arrayOf(Element, Count);
}

void BlockOperation::forEach(
    ir::Builder &At, const ir::Type *Element, bool IsBackwards,
    llvm::function_ref<void(ir::Builder &, Value *)> Body) {
  Value *Count =
      At.binary(Opcode::Div, Bytes, At.constantLike(Bytes, Element->Size));
  Value *One = At.constantLike(Count, 1);
  ir::Loop Each(*At.createFor(At.constantLike(Count, 0), Count, One));
  ir::Builder Inside(Each.body(), At.Loc);
  Body(Inside, IsBackwards ? Inside.sub(Inside.sub(Count, One), Each.variable())
                           : Each.variable());
}

// The size is rarely not a multiple of the element's, but few programs prove
// it. A part of a number has no derivative, so its bytes are left to the
// library, out of the analyses' sight.
void BlockOperation::finishPartialElement(ir::Builder &At,
                                          const ir::Type *Element) {
  if (ir::Op *Product = Bytes->definedBy(Opcode::Mul))
    for (Value *Factor : Product->operands())
      if (Factor->isConstant() && Factor->Int % Element->Size == 0)
        return;
  Value *Rest =
      At.binary(Opcode::Rem, Bytes, At.constantLike(Bytes, Element->Size));
  if (Rest->is(0) || Element->Size == 1)
    return;
  ir::Op *If =
      At.createIf(At.binary(Opcode::Ne, Rest, At.constantLike(Rest, 0)));
  ir::Builder Inside(If->Regions[0], B.Loc);
  Value *Source = Call.Args[1];
  Inside.notify(
      Source->Ty->isPointer()
          ? "__builtin_memmove((char *)$0 + $2, (const char *)$1 + $2, $3)"
          : "__builtin_memset((char *)$0 + $2, $1, $3)",
      {To, Source, Inside.sub(Bytes, Rest), Rest});
}

Modelled BlockOperation::copy(bool MayOverlap) {
  Value *From = Call.Args[1];
  const ir::Type *Written = elementOf(0), *Read = elementOf(1);
  if (Written && Read && Written->isScalar() && Read->isScalar() &&
      Written->Size == Read->Size && Bytes->is(Read->Size)) {
    Value *V = B.load(From, Read->Canonical);
    B.store(To, Written->Kind == Read->Kind && Read->isPointer()
                    ? V
                    : B.bitcast(V, Written->Canonical));
    return To;
  }
  // Derivatives survive only if reals move as reals.
  const ir::Type *Element = Written;
  if (!Written || (Read && !Written->contains(ir::Type::Real) &&
                   (Read->contains(ir::Type::Real) || Written->Size == 1)))
    Element = Read;
  // Floats go into a vector of them as floats.
  else if (Read && Read->isReal() && Read->Align < Written->Align &&
           P.isOnDevice())
    Element = Read;
  if (!Element || (Bytes->isConstant() && !unitFor(Element)))
    return std::nullopt;
  // A GPU faults on a misaligned access, and to avoid one is a reason to copy.
  auto IsAligned = [&](const ir::Type *Side) {
    return (Side ? Side->Align : 1) >= Element->Align;
  };
  if (P.isOnDevice() && !(IsAligned(Written) && IsAligned(Read)))
    return std::nullopt;
  if (const ir::Type *Unit = unitFor(Element); Unit && !MayOverlap) {
    B.copy(To, From, Unit);
    return To;
  }

  auto CopyOne = [&](ir::Builder &At, Value *I) {
    Value *Target = At.index(To, I, Element);
    At.copy(Target, At.index(From, I, Element), Element);
  };
  if (!MayOverlap) {
    forEach(B, Element, false, CopyOne);
    finishPartialElement(B, Element);
    return To;
  }
  ir::Op *If = B.createIf(B.binary(Opcode::Gt, To, From));
  for (bool IsBackwards : {true, false}) {
    ir::Builder Arm(If->Regions[!IsBackwards], B.Loc);
    if (IsBackwards)
      finishPartialElement(Arm, Element);
    forEach(Arm, Element, IsBackwards, CopyOne);
    if (!IsBackwards)
      finishPartialElement(Arm, Element);
  }
  return To;
}

Modelled BlockOperation::fill() {
  const ir::Type *Element = elementOf(0);
  if (!Element || (Bytes->isConstant() && !unitFor(Element)))
    return std::nullopt;
  Value *Byte = B.convert(Call.Args[1], M.intTy(8, false));
  if (!Byte->is(0) && Element->contains([](const ir::Type &Part) {
        return Part.isScalar() && (Part.Size > 8 || Part.isBool());
      }))
    return std::nullopt;
  auto Fill = [&](ir::Builder &At, const ir::Type *Part,
                  ArrayRef<Value *> Address) {
    Value *V = M.constant(Part->Canonical, 0);
    if (!Byte->is(0)) {
      const ir::Type *Word = M.intTy(64, false);
      V = At.mul(At.convert(Byte, Word), M.constant(Word, 0x0101010101010101));
      V = At.bitcast(At.convert(V, M.intTy(Part->bits(), false)),
                     Part->Canonical);
    }
    At.store(Address[0], V);
  };
  if (const ir::Type *Unit = unitFor(Element)) {
    B.forEachScalar(Unit, To, Fill);
    return To;
  }
  forEach(B, Element, false, [&](ir::Builder &At, Value *I) {
    At.forEachScalar(Element, At.index(To, I, Element), Fill);
  });
  finishPartialElement(B, Element);
  return To;
}

Modelled modelMemory(Program &P, Invocation &Call) {
  switch (Call.Callee.getBuiltinID()) {
  case Builtin::BImove:
  case Builtin::BImove_if_noexcept:
  case Builtin::BIforward:
  case Builtin::BIforward_like:
  case Builtin::BIas_const:
  case Builtin::BIaddressof:
  case Builtin::BI__addressof:
  case Builtin::BI__builtin_addressof:
  case Builtin::BI__builtin_launder:
  case Builtin::BI__builtin_assume_aligned:
  case Builtin::BI__builtin_expect:
  case Builtin::BI__builtin_expect_with_probability:
  case Builtin::BI__builtin_unpredictable:
    return Call.Args[0];
  case Builtin::BI__builtin_assume:
  case Builtin::BI__builtin_prefetch:
    return nullptr;
  default:
    break;
  }
  if (isa<CXXMethodDecl>(Call.Callee) || !namespaceOf(Call.Callee).empty())
    return std::nullopt;
  StringRef Name = baseName(Call.Callee);
  if (Call.Args.size() == 3 && Name == "memset")
    return BlockOperation(P, Call).fill();
  if (Call.Args.size() == 3 && (Name == "memcpy" || Name == "memmove"))
    return BlockOperation(P, Call).copy(Name == "memmove");
  return modelAllocation(Call, Name);
}

} // namespace clad::frontend
