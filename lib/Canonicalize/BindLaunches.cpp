//===- BindLaunches.cpp - Turns launches of known kernels into steps ------===//

#include "Canonicalize/BindLaunches.h"

#include "Analysis/KernelArguments.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static const Type *valueIn(Value *Element) {
  return Element->Ty->Element->Canonical;
}

Function *LaunchBinder::flattened(Function &Kernel) {
  Function *&Flat = Flattened[&Kernel];
  if (Flat)
    return Flat;
  Flat = Kernel.module().createFunction(Kernel.Name);
  Block *Body = Flat->Body;
  *Flat = Kernel;
  Flat->Body = Body;
  Flat->Params.clear();
  Builder B(Body);
  Values Arguments;
  for (auto [Param, Info] : llvm::zip_equal(Kernel.Body->Args, Kernel.Params)) {
    if (!Info.IsByValue) {
      Arguments.push_back(Flat->addParam(Param->Ty, Param->Name, Info));
      continue;
    }
    const Type *Record = Param->Ty->Element;
    Arguments.push_back(B.allocaOf(Record, Param->Name));
    for (auto &[Element, Name] :
         scalarsIn(B, Arguments.back(), Record, Param->Name))
      B.store(Element, Flat->addParam(valueIn(Element), Name));
  }
  B.create(Opcode::Call, Arguments)->Callee = &Kernel;
  return Flat;
}

static bool isKernel(Value *V) {
  return V->Var && V->Var->Body && V->Var->Body->IsKernel;
}

static bool choosesKernel(Value *V) {
  Op *Choice = V->definedBy(Opcode::Select);
  return isKernel(V) || (Choice && (choosesKernel(Choice->operand(1)) ||
                                    choosesKernel(Choice->operand(2))));
}

/// Makes one launch for each arm of the Select that gives the kernel.
static void distribute(Op &O) {
  Op &Choice = *O.operand(0)->Def;
  Op *If = Builder(&O).createIf(Choice.operand(0));
  Values Statuses;
  for (unsigned Side : {0, 1}) {
    ValueMap Map;
    Map[Choice.result()] = Choice.operand(Side + 1);
    Statuses.push_back(Builder(If->Regions[Side]).clone(O, Map)->result());
  }
  O.replaceWith(addIfResult(*If, Statuses[0], Statuses[1]));
}

bool LaunchBinder::bind(Op &O) {
  if (O.Role != Role::Launch || !choosesKernel(O.operand(0)))
    return false;
  if (!isKernel(O.operand(0))) {
    distribute(O);
    return true;
  }
  Module &M = O.module();
  Function &Kernel = *O.operand(0)->Var->Body;
  Values Given = O.operands();
  auto Operands = Values(llvm::ArrayRef(Given).slice(1, FirstLaunchArgument));
  EffectList Effects(Operands.size(), Effect::None);
  Builder B(&O);
  const Type *Pointer = M.pointerTo(M.voidTy());
  for (unsigned I = 0; I < Kernel.Params.size(); ++I) {
    Value *Address = B.load(
        B.index(Given.back(), M.constant(M.intTy(), I), Pointer), Pointer);
    for (auto &[Element, Name] : scalarsIn(B, Address, passedType(Kernel, I))) {
      Operands.push_back(B.load(Element, valueIn(Element)));
      Effects.push_back(valueIn(Element)->isPointer() ? Effect::ReadWrite
                                                      : Effect::None);
    }
  }
  Op *Launch = B.create(Opcode::Launch, Operands, M.intTy());
  Launch->Imm = O.Imm;
  Launch->Callee = flattened(Kernel);
  Launch->Effects = Effects;
  O.replaceWith(Launch->result());
  return true;
}

} // namespace clad
