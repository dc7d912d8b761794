//===- RuleAdapters.cpp - The user's rules in the IR's forms --------------===//

#include "Frontend/CustomRules/RuleAdapters.h"

#include "Frontend/Lower/FunctionLowering.h"

using namespace clang;

namespace clad::frontend {

RuleAdapters::RuleAdapters(Program &P, const FunctionDecl &Primal,
                           ir::CustomRule &Rule, bool CopiesResult)
    : P(P), M(P.M), Primal(Primal), Rule(Rule) {
  auto Add = [&](QualType Ty, bool IsResult) {
    if (IsResult)
      ResultOperand = Types.size();
    Types.push_back(P.Ty.value(Ty));
    Rule.Operands.push_back({Types.back()->Element,
                             isAggregate(Ty) || Ty->isReferenceType(),
                             IsResult});
  };
  if (hasObject(Primal))
    Add(P.Ctx.getLValueReferenceType(
            cast<CXXMethodDecl>(Primal).getFunctionObjectParameterType()),
        isa<CXXConstructorDecl>(Primal));
  for (const ParmVarDecl *Param : Primal.parameters())
    Add(Param->getType(), false);
  QualType Result = Primal.getReturnType();
  if (CopiesResult || isAggregate(Result))
    Add(P.Ctx.getLValueReferenceType(
            Result.getNonReferenceType().getUnqualifiedType()),
        true);
}

ir::Function *RuleAdapters::declare(StringRef Name, SourceLocation Loc) {
  ir::Function *F = M.createFunction(Name);
  F->Loc = locationOf(Loc);
  for (const ir::Type *Ty : Types)
    F->addParam(Ty, "");
  for (const ir::Type *Ty : Types)
    F->addParam(Ty->isPointer() ? M.pointerTo(Ty->Element) : Ty, "",
                {false, false, /*IsAdjoint=*/true});
  return F;
}

static Value *zeroedLocal(ir::Builder &B, const ir::Type *Ty) {
  Value *Local = B.allocaOf(Ty);
  B.zero(Local, Ty);
  return Local;
}

void RuleAdapters::call(ir::Function &F, const FoundRule &Found, Value *Result,
                        llvm::function_ref<Value *(const Slot &)> ValueOf) {
  ir::Builder B(F.Body);
  llvm::SaveAndRestore Quiet(P.GivesHints, false);
  ir::Values Addresses;
  for (const Slot &S : Found.Slots) {
    bool IsEmpty = S.Role == Slot::Tag || S.Role == Slot::Tracker;
    Value *V = IsEmpty ? B.allocaOf(P.Ty.memory(S.Ty)) : ValueOf(S);
    if (S.Role == Slot::Tracker)
      B.zero(V, V->Ty->Element);
    if (isScalar(S.Ty) && !S.Ty->isReferenceType()) {
      Value *Element = B.allocaOf(P.Ty.memory(S.Ty));
      B.store(Element, V);
      V = Element;
    }
    Addresses.push_back(V);
  }
  if (std::optional<Obstacle> Failure =
          FunctionLowering(P, *Found.Function, F)
              .runExpression(*Found.Call, Found.Arguments, Addresses, Result))
    P.Messages.report(Diag::InapplicableRule, F.Loc, Rule.Name,
                      "its call uses " + Failure->What);
}

ir::Function *RuleAdapters::pullback(const FoundRule &Found) {
  ir::Function &F =
      *declare(identifierFor(*Found.Function), Found.Function->getLocation());
  ir::Builder B(F.Body, F.Loc);
  Value *State =
      Rule.State ? F.addParam(M.pointerTo(Rule.State), "state") : nullptr;
  QualType Result = Primal.getReturnType();
  Value *Seed = ResultOperand ? derivative(F, *ResultOperand) : nullptr;
  if (!Seed && isScalar(Result) && !Result->isPointerOrReferenceType())
    Seed = F.addParam(P.Ty.value(Result), "d_result");

  ir::Values Elements;
  for (auto [I, Ty] : llvm::enumerate(Types)) {
    Elements.push_back(Ty->isPointer() ? derivative(F, I) : zeroedLocal(B, Ty));
    Rule.Operands[I].LacksAdjoint = I != ResultOperand;
  }
  call(F, Found, nullptr, [&](const Slot &S) {
    if (S.Role == Slot::Primal)
      return F.Body->Args[S.Operand];
    if (S.Role == Slot::Derivative) {
      Rule.Operands[S.Operand].LacksAdjoint = false;
      return Elements[S.Operand];
    }
    if (S.Role == Slot::State)
      return State;
    // The adjoint of a reference is in memory, and there it stays.
    Value *V = Seed ? Seed : zeroedLocal(B, P.Ty.memory(S.Ty));
    return isScalar(S.Ty) && (ResultOperand || !Seed)
               ? B.load(V, P.Ty.value(S.Ty))
               : V;
  });

  // The call made the object, so its adjoint is used up.
  if (ResultOperand)
    B.forEachScalar(
        Types[*ResultOperand]->Element, Elements[*ResultOperand],
        [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Element) {
          if (Part->isReal() || Part->isInt())
            At.store(Element[0], M.constant(Part, 0));
        });
  for (auto [Ty, Element] : llvm::zip_equal(Types, Elements))
    if (!Ty->isPointer())
      F.Body->yield()->addOperand(B.load(Element, Ty));
  return &F;
}

ir::Function *RuleAdapters::forward(const FoundRule &Found) {
  ir::Function &F =
      *declare(identifierFor(*Found.Function), Found.Function->getLocation());
  ir::Builder B(F.Body, F.Loc);
  Value *State = nullptr;
  if (const Slot *S = Found.find(Slot::State)) {
    Rule.State = P.Ty.memory(S->Ty);
    State = F.addParam(M.pointerTo(Rule.State), "state");
    FunctionLowering(P, *Found.Function, F)
        .runExpression(*Found.StateInitializer, {}, {}, State);
  }
  QualType PairTy = Found.Call->getType();
  Value *Pair =
      PairTy->isVoidType() ? nullptr : B.allocaOf(P.Ty.memory(PairTy));
  call(F, Found, Pair, [&](const Slot &S) {
    if (S.Role == Slot::Primal)
      return F.Body->Args[S.Operand];
    return S.Role == Slot::State ? State : derivative(F, S.Operand);
  });
  if (!Pair)
    return &F;

  // Both halves move out of the pair, which is therefore not destroyed.
  QualType Result = Primal.getReturnType();
  for (auto [I, Field] : llvm::enumerate(PairTy->getAsRecordDecl()->fields())) {
    Value *Half = P.Ty.field(B, Pair, *Field);
    if (isScalar(Field->getType()))
      Half = B.load(Half, P.Ty.value(Field->getType()));
    if (ResultOperand)
      B.copy(I ? derivative(F, *ResultOperand) : F.Body->Args[*ResultOperand],
             Half, Types[*ResultOperand]->Element);
    else
      F.Body->yield()->addOperand(
          Half->Ty->isPointer() ? Half : B.convert(Half, P.Ty.value(Result)));
  }
  return &F;
}

// f(x) + slope * (x - x), where only the first x of that difference varies.
ir::Function *RuleAdapters::withPartial(const FoundRule &Found, unsigned By) {
  ir::Function &F = *P.declare(Primal);
  ir::Builder B(F.Body, F.Loc);
  const ir::Type *Ty = P.Ty.value(Found.Call->getType());
  Value *Slope = B.allocaOf(Ty);
  ir::Values Constants;
  for (Value *Param : F.Body->Args)
    Constants.push_back(detach(B, Param));
  call(F, Found, Slope, [&](const Slot &S) { return Constants[S.Operand]; });
  Value *Result = detach(B, callPrimal(B, Constants)[0]);
  Value *Step = B.convert(B.sub(F.Body->Args[By], Constants[By]), Result->Ty);
  Slope = B.convert(detach(B, B.load(Slope, Ty)), Result->Ty);
  F.Body->yield()->addOperand(B.add(Result, B.mul(Slope, Step)));
  return &F;
}

ir::Function *RuleAdapters::stateDestructor(QualType State) {
  ir::Function *F = M.createFunction("destroy_state");
  Value *Object = F->addParam(M.pointerTo(Rule.State), "state");
  if (State.isDestructedType()) {
    ir::Builder B(F->Body);
    Invocation Call{*State->getAsCXXRecordDecl()->getDestructor(), B, Object};
    P.call(Call);
  }
  return F;
}

ir::Values RuleAdapters::callPrimal(ir::Builder &B,
                                    ArrayRef<Value *> Operands) {
  Invocation Call = Invocation::of(Primal, B, Operands);
  Value *Result = P.callWithoutRules(Call);
  return Result ? ir::Values{Result} : ir::Values();
}

ir::Function *RuleAdapters::elided() {
  ir::Function &F = *declare(identifierFor(Primal), Primal.getLocation());
  ir::Builder B(F.Body);
  ir::Values Operands(ArrayRef(F.Body->Args).take_front(Types.size()));
  ir::Values Results = callPrimal(B, Operands);
  for (auto [I, Operand] : llvm::enumerate(Operands))
    if (Operand->Ty->isPointer())
      Operand = derivative(F, I);
  Results.append(callPrimal(B, Operands));
  F.Body->yield()->setOperands(Results);
  return &F;
}

ir::Function *RuleAdapters::pullbackFrom(ir::Function &Pushforward) {
  ir::Function &F = *declare(Pushforward.Name, Primal.getLocation());
  ir::Builder B(F.Body);
  Value *Seed = F.addParam(P.Ty.value(Primal.getReturnType()), "d_result");
  for (auto [I, Ty] : llvm::enumerate(Types)) {
    ir::Values Operands(ArrayRef(F.Body->Args).take_front(Types.size()));
    for (auto [J, Other] : llvm::enumerate(Types)) {
      if (!Other->isPointer()) {
        Operands.push_back(M.constant(Other, I == J));
        continue;
      }
      Operands.push_back(B.allocaOf(Other->Element));
      B.store(Operands.back(), M.constant(Other->Element, I == J));
    }
    const ir::Type *Number = Ty->isPointer() ? Ty->Element->Canonical : Ty;
    Value *Share = B.convert(
        B.mul(Seed, callOf(B, Pushforward, Operands)->result(1)), Number);
    Value *Element = derivative(F, I);
    if (Ty->isPointer())
      B.store(Element, B.add(B.load(Element, Number), Share));
    else
      F.Body->yield()->addOperand(Share);
  }
  return &F;
}

ir::Function *RuleAdapters::pushforwardFrom(ir::Function &Pullback) {
  ir::Function &F = *declare(Pullback.Name, Primal.getLocation());
  ir::Builder B(F.Body);
  ir::Values Operands(ArrayRef(F.Body->Args).take_front(Types.size()));
  // With its rules, for the next order.
  Invocation Call = Invocation::of(Primal, B, Operands);
  Value *Result = P.call(Call);
  for (const ir::Type *Ty : Types)
    Operands.push_back(Ty->isPointer() ? zeroedLocal(B, Ty->Element)
                                       : M.constant(Ty, 0));
  Operands.push_back(B.constantLike(Result, 1));
  ArrayRef<Value *> Slopes = callOf(B, Pullback, Operands)->Results;
  Value *Sum = B.constantLike(Result, 0);
  for (auto [I, Ty] : llvm::enumerate(Types)) {
    auto Number = [&, Ty = Ty](Value *V) {
      return B.convert(Ty->isPointer() ? B.load(V, Ty->Element->Canonical) : V,
                       Result->Ty);
    };
    Value *Tangent = Number(derivative(F, I));
    Value *Slope = Number(Ty->isPointer() ? Operands[Types.size() + I]
                                          : Slopes.consume_front());
    Sum = B.add(Sum, B.gate(Tangent, B.mul(Tangent, Slope)));
  }
  F.Body->yield()->setOperands({Result, Sum});
  return &F;
}

} // namespace clad::frontend
