//===- Nested.cpp - Derivatives in differentiated code --------------------===//

#include "Frontend/Nested.h"
#include "Frontend/Externals.h"

#include "clang/AST/Attr.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace clad::frontend {

ir::Function *bodyOf(Program &P, const FunctionDecl &F, const Request &R,
                     const Selection &Chosen) {
  if (R.Kind == Mode::Gradient)
    return P.withGradient(F, Chosen.Name, Chosen.Selected);
  if (R.Kind == Mode::Derivative && R.order() == 1 &&
      Chosen.Inputs.size() == 1 && Chosen.Inputs[0].Path.empty())
    return P.withPartial(F, Chosen.Name, Chosen.Inputs[0].Parameter);
  return P.requested(F);
}

static bool canNest(const Request &R, const FunctionDecl &F) {
  QualType Result = F.getReturnType();
  return llvm::is_contained({Mode::Gradient, Mode::Derivative, Mode::Vector,
                             Mode::JacobianProduct},
                            R.Kind) &&
         F.hasBody() && !F.hasAttr<CUDAGlobalAttr>() && !overridableEntry(F) &&
         (Result->isVoidType() || Result->isRealFloatingType());
}

/// (place for the value, addresses of the arguments, derivatives...) -> status
static ir::Function *defineEntry(Program &P, const Request &R,
                                 const Selection &Chosen, ir::Global &Entry) {
  ir::Module &M = P.M;
  const FunctionDecl &F = R.definition();
  const ir::Type *Pointer = M.pointerTo(M.voidTy());
  ir::Function *Run = M.createFunction(Chosen.Name);
  Value *Given = Run->addParam(Pointer, "value"),
        *Addresses = Run->addParam(M.pointerTo(Pointer), "arguments");
  llvm::SaveAndRestore Place(P.RequestedAt, R.Call->getExprLoc());
  ir::Function *Primal = bodyOf(P, F, R, Chosen);
  ir::Builder B(Run->Body);
  ir::Values Arguments, Derivatives;
  for (auto [I, Param] : llvm::enumerate(Primal->Body->Args)) {
    Value *Address =
        B.load(B.index(Addresses,
                       M.constant(M.intTy(), static_cast<int64_t>(I)), Pointer),
               Pointer);
    bool IsObject = hasObject(F) && I == 0;
    QualType Ty =
        IsObject ? QualType() : F.getParamDecl(I - hasObject(F))->getType();
    Arguments.push_back(IsObject || Ty->isReferenceType() || isAggregate(Ty)
                            ? Address
                            : B.load(Address, Param->Ty));
    if (Chosen.Selected[I])
      Derivatives.push_back(Run->addParam(Pointer, ""));
  }
  QualType Result = F.getReturnType();
  ir::Op *Call = B.create(Opcode::Call, Arguments,
                          Result->isVoidType() ? nullptr : P.Ty.value(Result));
  Call->Callee = Primal;
  if (!Call->Results.empty())
    ir::Builder(B.createIf(B.convert(Given, M.boolTy()))->Regions[0])
        .store(Given, Call->result());
  Run->Body->yield()->addOperand(M.constant(M.intTy(), 0));
  P.Nested.push_back({Call, Derivatives, R.Kind, R.order(),
                      R.has(Request::AdjointOnly), Chosen, &Entry});
  return Run;
}

void nestRequest(Program &P, Invocation &Call) {
  std::optional<Request> R =
      Call.Site && Call.Site->getDirectCallee() == &Call.Callee
          ? requestAt(*Call.Site)
          : std::nullopt;
  if (!R)
    return;
  // A pass that does not compile this code has not given it an entry.
  Value *&Given = Call.Args[2];
  ir::Global Entry;
  Entry.Name = "entry";
  Entry.Spelling =
      Given->Var ? Given->Var->Spelling : "::clad::detail::no_entry";
  Entry.Ty = P.M.voidTy();
  Entry.IsConst = true;
  Given = P.M.createGlobal(Entry);
  if (R->Function)
    P.Host.instantiate(*R->Function);
  Diagnostics Repeated; // The request reports on itself.
  if (std::optional<Selection> Chosen = select(*R, P.Ty, Repeated);
      Chosen && canNest(*R, R->definition()))
    Given->Var->Body = defineEntry(P, *R, *Chosen, *Given->Var);
}

Value *callDerivative(Program &P, Invocation &Call) {
  ir::Op *O = callExternal(
      P, Call,
      "to be differentiated again, it must be a gradient, a derivative or a "
      "Jacobian product that is requested in this code, of a function that "
      "launches nothing; if that writes a buffer, list all that it takes");
  O->IsIndirect = true;
  O->Spelling = "the call of a derivative";
  O->Loc = {};
  llvm::replace(O->Effects, ir::Effect::Read, ir::Effect::ReadWrite);
  return O->result();
}

Value *pushForward(Program &P, Invocation &Call) {
  ir::Op *O = Call.B.create(Opcode::Call, Call.Args);
  O->Callee = P.function(Call.Callee);
  // Its arguments are locals of our own.
  O->Callee->HasDistinctArguments = true;
  O->Loc = {};
  P.Nested.push_back({O,
                      {Call.Args[3], Call.Args[4]},
                      Mode::JacobianProduct,
                      1,
                      false,
                      {"", {false, true, true, false, false}, ""}});
  return nullptr;
}

} // namespace clad::frontend
