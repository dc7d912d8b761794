//===- Shadows.cpp - Where the adjoint of each element is -----------------===//

#include "Differentiator/Shadows.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/Partials.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The size of clad::detail::launch_context::scratch.
static constexpr unsigned MostScratchAdjoints = 32;
static constexpr const char *ListIt = "list it in the request";

std::string adjointName(llvm::StringRef Name) {
  return Name.empty() ? "" : "d_" + Name.str();
}

static const Type *writable(Module &M, Value *Pointer) {
  return M.pointerTo(Pointer->Ty->Element);
}

const Type *adjointParameterType(Module &M, Value *Param) {
  return Param->Ty->isPointer() ? writable(M, Param) : M.pointerTo(Param->Ty);
}

Shadows::Shadows(Function &Entry, const std::vector<bool> &Selected,
                 const PointsTo &Mem, const Activity &Act, LaunchFacts &Launch,
                 Diagnostics &Diags)
    : Entry(Entry), Mem(Mem), Act(Act), Launch(Launch), Diags(Diags) {
  Module &M = Entry.module();
  for (unsigned I = 0; I < Selected.size(); ++I) {
    Value *Param = Entry.Body->Args[I];
    if (!Selected[I])
      continue;
    bool IsPointer = Param->Ty->isPointer();
    // What all threads add to atomically cannot be harmed by aliasing.
    bool IsByValue = Entry.Params[I].IsByValue;
    Parameter Info{IsByValue, Entry.IsKernel && (IsByValue || !IsPointer),
                   true};
    // Host code goes on with the adjoint of an integer, so it is not truncated.
    const Type *Ty = Entry.Original && !IsPointer
                         ? M.pointerTo(derivativeType(M, Param))
                         : adjointParameterType(M, Param);
    Parameters[Param] = Entry.addParam(Ty, adjointName(Param->Name), Info);
    if (IsPointer)
      Known[Param] = Parameters[Param];
  }
  extendCallees();
}

void Shadows::extendCallees() {
  Module &M = Entry.module();
  std::vector<Function *> Functions = Entry.reachable();
  llvm::DenseMap<Function *, llvm::SmallVector<unsigned>> Params, Results;
  for (Function *F : llvm::drop_begin(Functions)) {
    for (auto [I, Param] : llvm::enumerate(Values(F->Body->Args))) {
      if (isPassed(Param)) {
        Params[F].push_back(I);
        Known[Param] =
            F->addParam(writable(M, Param), adjointName(Param->Name));
      }
    }
    for (auto [I, Result] : llvm::enumerate(F->Body->yield()->operands()))
      if (isPassed(Result))
        Results[F].push_back(I);
  }
  std::vector<Op *> Calls;
  for (Function *F : Functions)
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Call))
        Calls.push_back(&O);
    });
  for (Op *Call : Calls)
    for (unsigned I : Results.lookup(Call->Callee))
      Known[Call->result(I)] = Call->addResult(writable(M, Call->result(I)));
  for (Op *Call : Calls)
    for (unsigned I : Params.lookup(Call->Callee))
      Call->addOperand(of(Call->operand(I)));
  for (Function *F : Functions)
    for (unsigned I : Results.lookup(F))
      F->Body->yield()->addOperand(of(F->Body->yield()->operand(I)));
}

Value *Shadows::of(Value *Pointer) {
  if (Value *Shadow = Known.lookup(Pointer))
    return Shadow;
  if (!Act.hasShadow(Pointer))
    return Pointer;
  Value *Shadow = create(Pointer);
  if (Shadow->Name.empty())
    Shadow->Name = adjointName(Pointer->Name);
  return Known[Pointer] = Shadow;
}

unsigned Shadows::scratchNumber(Value *Pointer, Location Loc) {
  const MemoryObject &Object = Mem[Mem.targets(Pointer).find_first()];
  unsigned Number = Launch.scratchNumber(Object);
  bool CanLaunch =
      (Object.IsVisible || Object.Kind == MemoryObject::Variable) &&
      Number < MostScratchAdjoints;
  if (Entry.IsInKernel || (Entry.IsKernel && !CanLaunch))
    Diags.report(Diag::NoShadow, Loc.Raw ? Loc : Entry.Loc,
                 Object.Root ? Object.Root->Name : "",
                 Entry.IsInKernel && Object.Kind == MemoryObject::Variable
                     ? "pass it as an argument, and list that in the request"
                     : ListIt);
  return Number;
}

Value *Shadows::scratch(Builder B, Value *Pointer) {
  Op *O = B.create(Opcode::Scratch, Pointer, writable(B.module(), Pointer));
  O->Imm = scratchNumber(Pointer, B.Loc);
  bool IsPageable = Mem.allTargets(Pointer, [](const MemoryObject &Object) {
    return Object.Kind == MemoryObject::Heap && !Object.Root->Def->Imm;
  });
  if (!Entry.IsKernel)
    O->Text = !Entry.UsesDevice ? "scratch.adjoint_of($0)"
              : Pointer->Def && Pointer->Def->Role == Role::Texels
                  ? "program.shadow_of($0)"
              : IsPageable ? "program.host_adjoint_of($0)"
                           : "program.adjoint_of($0)";
  return O->result();
}

Value *Shadows::ofVariable(Value *Pointer) {
  Global Adjoint = *Pointer->Var;
  Adjoint.Name = adjointName(Adjoint.Name);
  Adjoint.IsConst = false;
  Adjoint.IsAdjoint = true;
  if (Adjoint.Where != Space::Shared) {
    Adjoint.Where = Space::Global;
    Adjoint.Scratch = scratchNumber(Pointer, Entry.Loc);
  }
  return Entry.module().createGlobal(Adjoint);
}

Value *Shadows::ofLoaded(Op &Load) {
  Builder After(Load.next());
  After.Loc = Load.Loc;
  // An element that has never been given a shadow holds null.
  if (Entry.UsesDevice) {
    Value *Held =
        After.load(of(Load.operand(0)), writable(Load.module(), Load.result()));
    Value *IsMissing =
        After.binary(Opcode::Eq, Held, After.constantLike(Held, 0));
    if (Act.isMixed(Load.operand(0)) || !Act.hasShadow(Load.operand(0)))
      IsMissing = After.binary(Opcode::Or, IsMissing,
                               After.binary(Opcode::Eq, Held, Load.result()));
    return After.guarded(
        IsMissing, [&](Builder &In) { return scratch(In, Load.result()); },
        Held);
  }
  // Memory of the caller that is not listed has no shadows in it.
  const MemoryObject *Unlisted = nullptr;
  for (unsigned Id : Mem.targets(Load.operand(0)))
    if (Mem[Id].isOutside() && !Act.isListed(Id) &&
        (Mem.contents(Id) & Mem.targets(Load.result()))
            .intersects(Act.shadowed()))
      Unlisted = &Mem[Id];
  if (!Unlisted)
    return After.load(of(Load.operand(0)),
                      writable(Load.module(), Load.result()));
  bool AllScratch = true;
  for (unsigned Id : Mem.targets(Load.result()))
    AllScratch &= Mem[Id].isOutside() && !Act.isListed(Id);
  if ((!AllScratch && !Entry.IsInKernel) ||
      (Entry.IsKernel && Mem.targets(Load.result()).count() > 1))
    Diags.report(Diag::NoShadow, Load.Loc,
                 Unlisted->Root ? Unlisted->Root->Name : "", ListIt);
  return scratch(After, Load.result());
}

Value *Shadows::ofAddressed(Value *Pointer) {
  return scratch(
      Builder(Pointer->Def ? Pointer->Def->next() : Pointer->Owner->front()),
      Pointer);
}

Value *Shadows::ofCarried(Op &O, unsigned Carried, bool WantsFinal) {
  Loop L(O);
  Value *Current = L.current(Carried);
  unsigned New = L.add(of(L.initial(Carried)), adjointName(Current->Name));
  L.current(New)->Ty = L.final(New)->Ty = writable(O.module(), Current);
  Known[Current] = L.current(New);
  Known[L.final(Carried)] = L.final(New);
  L.setNext(New, of(L.next(Carried)));
  return WantsFinal ? L.final(New) : L.current(New);
}

Value *Shadows::create(Value *Pointer) {
  Module &M = Entry.module();
  if (Pointer->Var)
    return ofVariable(Pointer);
  if (Entry.UsesDevice && Act.isAddressed(Pointer) &&
      decompose(Pointer).Root == Pointer)
    return ofAddressed(Pointer);
  if (Op *L = Pointer->Owner ? Pointer->Owner->Parent : nullptr)
    return ofCarried(*L, Pointer->position() - (L->is(Opcode::For) ? 2 : 1),
                     false);
  if (Pointer->Owner)
    return scratch(Builder(Entry.Body->front()), Pointer);

  Op &O = *Pointer->Def;
  if (O.isLoop())
    return ofCarried(O, Pointer->position() - 1, true);
  if (O.is(Opcode::Load))
    return ofLoaded(O);
  // The former is a tangent that is differentiated again.
  if (O.is(Opcode::Scratch) || O.Role == Role::Fresh || O.Role == Role::Texels)
    return scratch(Builder(O.next()), Pointer);
  if (O.is(Opcode::If)) {
    Value *Then = of(O.Regions[0]->yield()->operand(Pointer->position()));
    Value *Else = of(O.Regions[1]->yield()->operand(Pointer->position()));
    Value *Shadow = addIfResult(O, Then, Else);
    Shadow->Ty = writable(M, Pointer);
    return Shadow;
  }
  if (!(O.is(Opcode::Alloca) || O.is(Opcode::Allocate) ||
        (O.isPure() && !O.is(Opcode::External)))) {
    Diags.report(Diag::ActivePointer, O.Loc, O.Spelling);
    return Pointer;
  }
  ValueMap Map;
  for (Value *V : O.operands())
    if (V->Ty->isPointer())
      Map[V] = of(V);
  Op *Copy = Builder(O.next()).clone(O, Map);
  Copy->result()->Ty = writable(M, Pointer);
  Copy->result()->Name.clear();
  if (O.is(Opcode::Alloca))
    Copy->Imm = 1;
  if (O.is(Opcode::Allocate)) {
    Copy->setOperands(O.operand(0));
    Copy->Text = "clad::detail::allocate_adjoint($0)";
  }
  return Copy->result();
}

} // namespace clad
