//===- OwnerModels.cpp - realloc, shared_ptr and std::function ------------===//

#include "Frontend/Models/OwnerModels.h"

#include "Frontend/Externals.h"

#include "clang/Sema/Sema.h"

using namespace clang;

namespace clad::frontend {

static const std::string BlockSizes = "::clad::detail::block_sizes<>::";

void noteBlockSizes(ir::Module &M) {
  for (ir::Function &F : M.functions())
    F.Body->walk([](ir::Op &O) {
      if (O.Role != ir::Role::Malloc && O.Role != ir::Role::Calloc)
        return;
      if (O.is(Opcode::Allocate))
        ir::Builder(O.next()).notify(BlockSizes + "note($0, $1)",
                                     {O.result(), O.operand(0)});
      else
        ir::Builder(&O).notify(BlockSizes + "forget($0)", O.operand(0));
    });
}

// A new block, a copy of the elements that both hold, and a free.
static Modelled modelRealloc(Program &P, Invocation &Call) {
  ir::Builder &B = Call.B;
  const ir::Type *Element = elementBehind(P, Call, 0);
  Value *Old = Call.Args[0], *Bytes = Call.Args[1];
  if (P.isOnDevice() || (!Element && !Old->is(0)))
    return std::nullopt;
  P.CallsRealloc = true;
  Value *New = allocate(B, Bytes);
  if (!Element)
    return New;
  noteElementType(New, Element);
  ir::Op *If = B.createIf(B.binary(Opcode::Ne, New, B.constantLike(New, 0)));
  ir::Builder Inside(If->Regions[0], B.Loc);
  Value *Had = Inside.notify(BlockSizes + "of($0)", Old, Bytes->Ty)->result();
  Value *Count = Inside.binary(Opcode::Div, Inside.math("min", {Had, Bytes}),
                               B.constantLike(Bytes, Element->Size));
  ir::Loop Each(*Inside.createFor(B.constantLike(Count, 0), Count,
                                  B.constantLike(Count, 1)));
  ir::Builder Iteration(Each.body(), B.Loc);
  Value *To = Iteration.index(New, Each.variable(), Element);
  Iteration.copy(To, Iteration.index(Old, Each.variable(), Element), Element);
  release(Inside, Old);
  return New;
}

bool isSharedCount(const CXXRecordDecl &Class) {
  return Class.isInStdNamespace() && Class.getIdentifier() &&
         Class.getName().starts_with("_Sp_counted");
}

ir::Op *callUnseen(Program &P, Invocation &Call) {
  ir::Op *O = callInert(P, Call);
  O->Effects.assign(O->numOperands(), ir::Effect::None);
  return O;
}

namespace {

/// A std::function moves a small functor as bytes, which have no derivatives.
/// So here it is copied instead, which goes by the functor's type.
class FunctionMoves {
public:
  FunctionMoves(Program &P, Invocation &Call, const CXXRecordDecl &Class)
      : P(P), B(Call.B), Class(*const_cast<CXXRecordDecl *>(&Class)) {}

  void copy(Value *To, Value *From) {
    CXXConstructorDecl *Constructor =
        P.Host.sema().LookupCopyingConstructor(&Class, Qualifiers::Const);
    P.Host.sema().MarkFunctionReferenced(Class.getLocation(), Constructor);
    Invocation Call{*Constructor, B, To, {From}};
    P.call(Call);
  }

  void swap(Value *First, Value *Second) {
    Value *Spare = B.allocaOf(P.Ty.memory(P.Ctx.getCanonicalTagType(&Class)));
    for (auto [To, From] :
         {std::pair(Spare, First), {First, Second}, {Second, Spare}}) {
      copy(To, From);
      Invocation Call{*Class.getDestructor(), B, From};
      P.call(Call);
    }
  }

private:
  Program &P;
  ir::Builder &B;
  CXXRecordDecl &Class;
};

} // namespace

static Modelled modelFunction(Program &P, Invocation &Call,
                              const CXXRecordDecl &Class) {
  const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Call.Callee);
  if (Constructor && Constructor->isMoveConstructor()) {
    FunctionMoves(P, Call, Class).copy(Call.Object, Call.Args[0]);
    return nullptr;
  }
  if (baseName(Call.Callee) != "swap")
    return std::nullopt;
  ir::Op *If =
      Call.B.createIf(Call.B.binary(Opcode::Ne, Call.Object, Call.Args[0]));
  ir::Builder Inside(If->Regions[0], Call.B.Loc);
  Invocation Guarded{Call.Callee, Inside};
  FunctionMoves(P, Guarded, Class).swap(Call.Object, Call.Args[0]);
  return nullptr;
}

Modelled modelOwners(Program &P, Invocation &Call) {
  StringRef Name = baseName(Call.Callee);
  const auto *Class = dyn_cast<CXXRecordDecl>(Call.Callee.getDeclContext());
  if (!Class && Name == "realloc" && Call.Args.size() == 2)
    return modelRealloc(P, Call);
  // Counts of references lie beside what they count, and must stay atomic.
  if (Class
          ? isSharedCount(*Class) &&
                llvm::is_contained(
                    {"_M_add_ref_lock_nothrow", "_M_get_use_count"}, Name)
          : llvm::is_contained(
                {"__exchange_and_add_dispatch", "__atomic_add_dispatch"}, Name))
    return resultOf(callUnseen(P, Call));
  if (Class && Class->isInStdNamespace() && identifierFor(*Class) == "function")
    return modelFunction(P, Call, *Class);
  return std::nullopt;
}

} // namespace clad::frontend
