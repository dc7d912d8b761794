//===- Intrinsics.cpp - What our own headers may say ----------------------===//
//
// clad/Libraries/Intrinsics.h is the other party.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/StandIns.h"
#include "Frontend/Nested.h"
#include "IR/Slopes.h"

using namespace clang;

namespace clad::frontend {

static Modelled modelTextures(Program &P, Invocation &Call, StringRef Name) {
  ir::Builder &B = Call.B;
  if (Name == "forget_twin") {
    B.notify("program.forget_twin($0)", Call.Args)->Role = ir::Role::Runtime;
    return nullptr;
  }
  if (Name == "twin_of") {
    P.CallsRuntime = true;
    ir::Op *O = B.notify("program.twin_of($0)", Call.Args,
                         P.Ty.value(Call.resultType()));
    O->Role = ir::Role::Twin;
    return O->result();
  }
  if (Name == "coordinate_of") {
    ir::Op *O = B.external("$1", Call.Args, Call.Args[1]->Ty,
                           {ir::Effect::None, ir::Effect::None});
    O->Role = ir::Role::TextureField;
    O->IsPure = true;
    O->Spelling = "this fetch by its coordinates";
    O->Reason = "it is not known whether they are normalised; pass the texture "
                "as an argument of the kernel";
    return O->result();
  }
  if (Name != "field_of" && Name != "texels_of")
    return std::nullopt;
  ir::Op *O = B.notify("0", Call.Args[0], P.Ty.value(Call.resultType()));
  O->Role = ir::Role::TextureField;
  O->Imm = Name == "field_of" ? Call.Args[1]->Int : -1;
  O->IsPure = true;
  return O->result();
}

Modelled modelUntraced(Program &P, Invocation &Call) {
  if (namespaceOf(Call.Callee) != "clad::detail::untraced")
    return std::nullopt;
  StringRef Name = baseName(Call.Callee);
  if (Name == "derivative_order")
    return P.M.constant(P.M.intTy(), P.Order);
  if (Name == "constant")
    return detach(Call.B, Call.Args[0]);
  if (Name == "with_slope_of")
    return withSlopeOf(Call.B, Call.Args[0], Call.Args[1]);
  if (Modelled Result = modelTextures(P, Call, Name))
    return Result;
  // The device pass must see the kernels that it launches.
  P.Host.instantiate(Call.Callee);
  if (Name == "call_derivative")
    return callDerivative(P, Call);
  if (Name == "push_forward")
    return pushForward(P, Call);
  ir::Op *O = callInert(P, Call);
  for (unsigned I = 0; I < Call.Args.size(); ++I)
    if (QualType Ty = Call.argumentType(I);
        O->Effects[I] == ir::Effect::ReadWrite &&
        (!Ty->isPointerType() || Ty->getPointeeType().isConstQualified()))
      O->Effects[I] = ir::Effect::Read;
  O->IsPure |= Name.starts_with("sample");
  if (Name == "sample")
    O->Role = ir::Role::Fetch;
  if (Name == "bits_of")
    O->Role = ir::Role::Hide;
  if (Name == "run_solver") {
    O->Role = ir::Role::Solver;
    P.addHiddenEffects(Call.Callee, *O);
  }
  return resultOf(O);
}

} // namespace clad::frontend
