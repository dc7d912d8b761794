//===- HostOperation.cpp - Rules that run as written, beside the GPU ------===//

#include "Differentiator/CustomRules/HostOperation.h"

#include "Analysis/KernelArguments.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/CustomRules/Preserve.h"
#include "Differentiator/Partials.h"
#include "Host/DeviceSteps.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad::rules {
using namespace ir;
using llvm::formatv;

namespace {
/// As clad::detail::rule_operand::use.
enum Use : uint16_t {
  Written = 1,
  Output = 2,
  Read = 4,
  Clobbered = 8,
  Overwritten = 16,
  Real = 32,
  State = 64,
  Varied = 128,
  Descriptor = 256
};
} // namespace

bool needsRuntime(const Call &Site, Function &F) {
  if (Site.Rule.VisibleCall || Site.Rule.isDeclared())
    return true;
  auto MayBeOfCuda = [](Value *V) {
    Op *Local = decompose(V).Root->definedBy(Opcode::Alloca);
    return V->Ty->isPointer() && (!Local || Local->Ty->contains(Type::Pointer));
  };
  return Site.Rule.IsOnHost && llvm::any_of(Site.Operands, MayBeOfCuda) &&
         F.any([](Op &O) {
           return O.isUnknown() && O.Role != Role::Exit &&
                  llvm::any_of(O.Effects, mayAccess);
         });
}

Function &withKernelsInlined(Function &F) {
  Function &Copy = inlinedCopy(F);
  Copy.walkAll([](Op &O) {
    if (!O.is(Opcode::Launch))
      return;
    Builder(&O).create(Opcode::Call, argumentsOf(O))->Callee = O.Callee;
    O.replaceWith(O.module().constant(O.result()->Ty, 0));
  });
  return inlinedCopy(Copy);
}

/// Whether operand \p I leads to one object of the host.
static bool isObject(const Call &Site, unsigned I) {
  return I == Site.Rule.Operands.size() || Site.Rule.Operands[I].IsReference ||
         Site.pointee(I)->contains(Type::Pointer);
}

static bool mayHoldReals(const Type *Ty) {
  return Ty->isVoid() || Ty->contains(Type::Real);
}

static void addMembers(const Type *Ty, uint64_t Offset,
                       llvm::SmallVectorImpl<std::string> &Members) {
  if (Ty->isPointer())
    Members.push_back(
        formatv("{{{0}, {1}}", Offset, mayHoldReals(Ty->Element)));
  if (Ty->IsUnion || !Ty->contains(Type::Pointer))
    return;
  for (uint64_t I = 0; I < Ty->Count; ++I)
    addMembers(Ty->Element, Offset + I * Ty->Element->Size, Members);
  for (const Field &Part : Ty->Fields)
    addMembers(Part.Ty, Offset + Part.Offset, Members);
}

/// Gives \p O a clad::detail::rule_operand, and returns its text.
static std::string describe(Op &O, const Call &Site, unsigned I, Value *Shadow,
                            unsigned Uses) {
  const Type *Ty = Site.pointee(I);
  std::string Primal =
      appendOperand(O, Site.Operands[I]->resolve(), Effect::Read);
  bool IsDescriptor =
      I < Site.Rule.Operands.size() && Site.Rule.Operands[I].IsDescriptor;
  std::string Text = formatv(
      "{{{0}, {1}}, {2}, {3}", Primal, appendOperand(O, Shadow, Effect::Read),
      Uses | (mayHoldReals(Ty) ? Real : 0) | (IsDescriptor ? Descriptor : 0),
      I < Site.Flows.size() ? Site.Flows[I] : 0);
  if (isObject(Site, I)) {
    llvm::SmallVector<std::string> Members;
    addMembers(Ty, 0, Members);
    Text += formatv(", {0}, {{{1}}", layoutOf(Ty, false),
                    llvm::join(Members, ", "));
  }
  return "{" + Text + "}";
}

/// A lambda that takes \p Count operands, and evaluates the \p Text of an
/// External with them.
static std::string lambdaFor(llvm::StringRef Text, unsigned Count) {
  llvm::SmallVector<std::string> Parameters;
  while (Parameters.size() < Count)
    Parameters.push_back("auto __a" + std::to_string(Parameters.size()));
  return formatv("[]({0}) {{ (void)({1}); }", llvm::join(Parameters, ", "),
                 llvm::join(llvm::split(Text, "$"), "__a"));
}

/// Makes \p O the start of the call, whose operands have these \p Texts.
static void begin(Op &O, const Call &Site, llvm::ArrayRef<std::string> Texts) {
  O.Text = "program.begin_rule({" + llvm::join(Texts, ", ") + "}";
  if (unsigned Count = Site.Operands.size(); Site.Rule.isDeclared()) {
    O.Text += ", {" + lambdaFor(Site.Rule.Describes, Count + 1) + ", " +
              lambdaFor(Site.Rule.Repeats, Count);
    for (Value *Operand : Site.Operands)
      O.Text += ", " + appendOperand(O, Operand->resolve(),
                                     Operand->Ty->isPointer() ? Effect::Read
                                                              : Effect::None);
    O.Text += "}";
  }
  O.Text += ")";
}

void beginTangent(Builder &B, const Call &Site,
                  llvm::ArrayRef<Value *> Derivatives) {
  Op *O = B.inert("", {});
  O->TouchesDerivatives = true;
  llvm::SmallVector<std::string> Texts;
  for (auto [I, D] : llvm::enumerate(Derivatives))
    Texts.push_back(D->Ty->isPointer() ? describe(*O, Site, I, D, 0)
                    : D->Ty->isReal()
                        ? formatv("{{{{}, {0} != 0 ? {1}u : 0u}",
                                  appendOperand(*O, D), int{Varied})
                              .str()
                        : "{}");
  begin(*O, Site, Texts);
}

/// The runtime follows the pointers in an object, but none beyond them.
static bool hasDeepPointers(const Type *Ty) {
  return Ty->contains([](const Type &Part) {
    return Part.isPointer() && leadsToReals(Part.Element);
  });
}

static constexpr const char *TooDeep =
    "it uses the GPU, and takes an object that reaches its buffers through "
    "more than one pointer; pass the buffers themselves";

Value *completeDerivative(Builder &B, Call &Site, unsigned I, Value *Shadow) {
  if (hasDeepPointers(Site.pointee(I)))
    Site.Obstacle = TooDeep;
  Op *O = B.inert("", {}, Shadow->Ty);
  O->Text = formatv("({0})program.rule_derivative({1})", spell(Shadow->Ty),
                    Site.Rule.isDeclared()
                        ? std::to_string(I) + ", " +
                              appendOperand(*O, Shadow, Effect::Read)
                        : describe(*O, Site, I, Shadow, 0));
  return O->result();
}

void finishRule(Builder &B, llvm::ArrayRef<Value *> Shadows) {
  B.inert("program.finish_rule()", Shadows, nullptr,
          EffectList(Shadows.size(), Effect::ReadWrite))
      ->TouchesDerivatives = true;
}

HostOperation::HostOperation(Call &Site, const CallEffects &Primal,
                             Builder &Before, Builder &After)
    : Site(Site), Begin(Before.inert("(void)0", {})),
      End(After.inert("program.end_rule()", {})) {
  const CustomRule &Rule = Site.Rule;
  Begin->Role = Role::Runtime;
  CallEffects Back(withKernelsInlined(Rule.VisiblePullback
                                          ? *Rule.VisiblePullback
                                          : *Rule.Pullback),
                   Rule);
  for (auto [I, Operand] : llvm::enumerate(Site.Operands)) {
    unsigned &Flags = Uses.emplace_back();
    if (!Operand->Ty->isPointer())
      continue;
    if (I == Rule.Operands.size()) {
      Flags = State;
      appendOperand(*End, Operand, Effect::Read);
      if (!Rule.DestroyState->Body->empty())
        Site.Obstacle = "it uses the GPU, and its state has a destructor; "
                        "keep a plain pointer, and free that in the pullback";
      continue;
    }
    const OperandUse &Does = Primal.Operands[I], &Needs = Back.Operands[I];
    Flags = (Does.IsWritten ? Written : 0) | (Does.IsOutput ? Output : 0) |
            (Needs.IsRead ? Read : 0) | (Needs.IsWritten ? Clobbered : 0);
    if (hasDeepPointers(Site.pointee(I)) && !Site.IsConstant[I])
      Site.Obstacle = TooDeep;
    if (Needs.IsReshaped && !Rule.Operands[I].IsResult)
      Site.Obstacle = Reshapes;
    if (Site.IsConstant[I] && !Rule.Operands[I].LacksAdjoint &&
        !Rule.isDeclared() && mayHoldReals(Site.pointee(I)) &&
        !isObject(Site, I))
      Site.Obstacle = "it needs the adjoint of a buffer that is marked "
                      "non-differentiable; remove the mark";
    if (!Site.IsConstant[I] && !Rule.Operands[I].LacksAdjoint)
      Site.Flow.demand(Before, Operand, Site.pointee(I),
                       Does.IsWritten || !Operand->Ty->IsElementConst);
    else if (Rule.Operands[I].IsResult)
      Site.demand(After, I);
  }
}

void HostOperation::keepHostMemory(Preserver &Kept, const PointsTo &Mem,
                                   llvm::ArrayRef<Op *> Writes) {
  // Those write CUDA's memory alone. A solver is run again as it then stands.
  std::vector<Op *> OfHost;
  for (Op *O : Writes)
    if (!O->is(Opcode::Launch) && !O->is(Opcode::Fill) &&
        O->Role != Role::Solver && O->Role != Role::Graph)
      OfHost.push_back(O);
  for (auto [I, Flags] : llvm::enumerate(Uses)) {
    // The runtime copies what an `_effects` names.
    if (!(Flags & Read) || (Site.Rule.isDeclared() && !isObject(Site, I)))
      continue;
    Value *Operand = Site.Operands[I]->resolve();
    ObjectSet Objects = Mem.reachableFrom(Operand) - Mem.onDevice();
    if (isObject(Site, I))
      Objects = Objects - Mem.targets(Operand);
    for (unsigned Id : ObjectSet(Objects))
      if (Mem[Id].Kind == MemoryObject::Heap && Mem[Id].Root->Def->Imm)
        Objects.reset(Id);
    if (!Kept.keep(Flags & Output ? *End : *Begin, Objects, OfHost))
      Flags |= Overwritten;
  }
}

Value *HostOperation::shadowOf(unsigned I, const Activity &Act,
                               Shadows &Shadow) const {
  Value *Operand = Site.Operands[I]->resolve();
  return !Site.IsConstant[I] && Act.hasShadow(Operand)
             ? Shadow.of(Operand)
             : Begin->module().constant(Operand->Ty, 0);
}

void HostOperation::bind(const Activity &Act, Shadows &Shadow) {
  llvm::SmallVector<std::string> Operands;
  for (auto [I, Operand] : llvm::enumerate(Site.Operands))
    Operands.push_back(
        Operand->Ty->isPointer()
            ? describe(*Begin, Site, I, shadowOf(I, Act, Shadow), Uses[I])
        : Act.isActive(Operand->resolve())
            ? formatv("{{{{}, {0}}", int{Varied}).str()
            : "{}");
  begin(*Begin, Site, Operands);
}

void HostOperation::erase() {
  Begin->erase();
  End->erase();
}

void HostOperation::reverse(Builder &B, Adjoints &Sums, Value *Result,
                            ReverseTools &Tools) {
  Module &M = B.module();
  Function &F = inlinedCopy(*Site.Rule.Pullback);
  unsigned Count = Site.Rule.Operands.size();
  Value *Seed = Result ? Sums.takeValue(B, Result) : nullptr;
  Op *Ready = B.inert("program.reverse_rule()", {}, M.boolTy());
  Ready->TouchesDerivatives = true;
  Op *If = B.createIf(Ready->result());
  Builder Inside(If->Regions[0], B.Loc);

  Values Arguments, Shadows;
  auto Primal = [&](unsigned I) {
    Value *Operand = Site.Operands[I]->resolve();
    if (!Operand->Ty->isPointer() ||
        !(isObject(Site, I) || Site.Rule.isDeclared()))
      return Operand;
    return Inside
        .inert(formatv("({0})program.rule_primal({1})", spell(Operand->Ty), I)
                   .str(),
               {}, Operand->Ty)
        ->result();
  };
  for (unsigned I = 0; I < Count; ++I)
    Arguments.push_back(Primal(I));
  for (unsigned I = 0; I < Count; ++I) {
    const Type *Ty = F.Body->Args[Count + I]->Ty;
    Value *Adjoint = M.constant(Ty, 0);
    if (Ty->isPointer() && (!Site.Rule.Operands[I].LacksAdjoint)) {
      Shadows.push_back(shadowOf(I, Tools.Act, Tools.Shadow));
      Adjoint = Inside
                    .inert(formatv("({0})program.rule_derivative({1}, $0)",
                                   spell(Ty), I)
                               .str(),
                           Shadows.back(), Ty, Effect::Read)
                    ->result();
    }
    Arguments.push_back(Adjoint);
  }
  if (Site.Rule.State)
    Arguments.push_back(Primal(Count));
  if (Arguments.size() < F.Params.size()) {
    const Type *Ty = F.Body->Args.back()->Ty;
    Arguments.push_back(Seed ? Inside.convert(Seed, Ty) : M.constant(Ty, 0));
  }
  F.walkAll([](Op &O) { O.TouchesDerivatives |= O.isUnknown(); });
  Values Shares = spliceCall(Inside, F, Arguments);
  finishRule(Inside, Shadows);
  B.inert("program.close_rule()", {})->TouchesDerivatives = true;

  unsigned Next = 0;
  for (Value *Operand : Site.Operands) {
    Operand = Operand->resolve();
    if (Operand->Ty->isPointer())
      continue;
    Value *Share = Shares[Next++];
    if (Tools.Act.isActive(Operand))
      Sums.add(B, Operand,
               {B.convert(addIfResult(*If, Share, M.constant(Share->Ty, 0)),
                          derivativeType(M, Operand))});
  }
}

} // namespace clad::rules
