//===- Intrinsics.cpp - What our own headers may say ----------------------===//
//
// clad/Libraries/Intrinsics.h is the other party.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/StandIns.h"
#include "Frontend/Nested.h"
#include "IR/Slopes.h"
#include "IR/Tiles.h"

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

static Value *multiplyTiles(Program &P, Invocation &Call) {
  ir::Builder &B = Call.B;
  const ir::Type *Float = P.M.realTy(32);
  auto Element = [&](unsigned Operand, int64_t Slot) {
    return B.index(Call.Args[Operand], P.M.constant(P.M.intTy(), Slot), Float);
  };
  auto Extent = [&](unsigned I) {
    return Call.Callee.getTemplateSpecializationArgs()
        ->get(I)
        .getAsIntegral()
        .getExtValue();
  };
  ir::Tile Factors[] = {{{}, Extent(0), Extent(2)}, {{}, Extent(1), Extent(2)}};
  for (auto [I, T] : llvm::enumerate(Factors))
    for (int64_t Slot = 0; Slot < T.Rows * T.Columns / ir::WarpSize; ++Slot)
      T.Elements.push_back(B.load(Element(I + 1, Slot), Float));
  for (auto [Slot, V] :
       llvm::enumerate(multiply(B, Factors[0], Factors[1]).Elements))
    B.store(Element(0, Slot), V);
  return nullptr;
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
  if (Name == "multiply_tiles")
    return multiplyTiles(P, Call);
  if (Name == "await_lanes")
    return resultOf(
        Call.B.create(ir::Opcode::WarpBarrier,
                      {P.M.constant(P.M.intTy(32, false), -1), Call.Args[0]}));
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
