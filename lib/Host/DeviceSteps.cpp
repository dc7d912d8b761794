//===- DeviceSteps.cpp - Launches and copies in the two sweeps ------------===//

#include "Host/DeviceSteps.h"

#include "Analysis/Control.h"
#include "Analysis/KernelArguments.h"
#include "Differentiator/Partials.h"
#include "Host/Flows.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clad {
using namespace ir;

static std::string operandText(unsigned Number) {
  return "$" + std::to_string(Number);
}

/// Tells the runtime how far each counted loop over steps has come.
static void announceIterations(Block &B, unsigned Depth) {
  auto HasSteps = [](Op &O) {
    return O.isStep() || O.Role == Role::Parallel || O.Role == Role::Graph ||
           (O.is(Opcode::Call) &&
            O.Callee->any([](Op &Inner) { return Inner.isStep(); }));
  };
  for (Op *O : B.snapshot()) {
    if (O->is(Opcode::While) || O->Regions.empty() || !O->any(HasSteps))
      continue;
    for (Block *Inner : O->Regions)
      announceIterations(*Inner, Depth + O->is(Opcode::For));
    if (!O->is(Opcode::For))
      continue;
    Builder Before(O);
    Value *Trips = iterationsOf(Before, *O);
    Builder(Loop(*O).body()->front())
        .notify("program.begin_iteration(" + std::to_string(Depth) +
                    ", $0, $1)",
                {Loop(*O).iteration(), Trips});
  }
}

DeviceSteps::DeviceSteps(Function &Entry, const PointsTo &Mem,
                         const Activity &Act, const RuleSites &Rules,
                         Shadows &Shadow, bool Undoes)
    : Mem(Mem), Act(Act), Shadow(Shadow), Undoes(Undoes),
      Messages(Mem, Act, Shadow, Undoes) {
  if (Entry.UsesDevice)
    Accesses = findHostAccesses(Entry, Mem, Act, Rules);
  Messages.describeAll(Entry, /*IsForward=*/false);
  if (!Entry.UsesDevice)
    return;
  Module &M = Entry.module();
  Escaping = findEscaping(Entry);
  for (unsigned Id : Act.shadowed())
    HasHeapAdjoints |=
        Mem[Id].Kind == MemoryObject::Heap && !Mem[Id].Root->Def->Imm;

  std::vector<Op *> Ops;
  Entry.walkAll([&](Op &O) { Ops.push_back(&O); });
  announceHostFlows(Ops, Act, Shadow);
  for (Op *O : Ops)
    if (O->is(Opcode::Launch))
      findSent(*O);
  for (auto [V, First] : FirstUses) {
    bool IsFloat = derivativeType(M, V) == M.realTy(32);
    SumOf[V] = Builder(First)
                   .inert(IsFloat ? "program.start_sum(true)"
                                  : "program.start_sum(false)",
                          {}, M.intTy())
                   ->result();
    SumOf[V]->Name = (V->Name.empty() ? "argument" : V->Name) + "_sum";
    Sent[First].push_back(V);
  }
  for (Op *O : Ops) {
    if (O->is(Opcode::Launch))
      describeLaunch(*O);
    else if (O->isStep())
      describeTransfer(*O);
    else if (O->is(Opcode::Allocate) || O->is(Opcode::Free))
      describeOwnership(*O);

    else if (O->Role == Role::Registered && mayBeCallers(O->operand(0)))
      O->erase();
  }

  announceHostWrites(Accesses);
  announceIterations(*Entry.Body, 0);
  announceListed(Entry, Shadow);
  Builder(Entry.Body, Entry.Loc).inert("program.turn()", {})->Role = Role::Turn;
}

/// The objects to which a pointer may be left when the call is over.
ObjectSet DeviceSteps::findEscaping(Function &Entry) const {
  ObjectSet Found = Mem.exposed();
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Mem[Id].isOutside())
      Found.set(Id);
  Entry.walkAll([&](Op &O) {
    if (O.isUnknown())
      for (Value *V : O.operands())
        Found |= Mem.targets(V);
  });
  return Mem.closureOf(Found);
}

bool DeviceSteps::mayBeCallers(Value *Pointer) const {
  return !Mem.allTargets(Pointer,
                         [](auto &Object) { return !Object.isOutside(); });
}

void DeviceSteps::findSent(Op &Launch) {
  for (Value *V : argumentsOf(Launch))
    if (Act.isActive(V))
      FirstUses.try_emplace(V, Launch.ancestorIn(V->block()));
}

/// The pointer, and its shadow: itself if the runtime is to find the adjoint
/// from the address, and null if it has none.
std::string DeviceSteps::withShadow(Op &O, unsigned Operand) {
  Value *Pointer = O.operand(Operand);
  std::string Text = operandText(Operand);
  if (Pointer->definedBy(Opcode::Detach) ||
      (!O.is(Opcode::Launch) && !Act.hasShadow(Pointer) &&
       !Mem.targets(Pointer).empty()))
    return Text + ", nullptr";
  if (Act.isAddressed(Pointer))
    return Text + ", " + Text;
  // The runtime reads the shadows that lie beside pointers.
  ShadowOperands.insert({&O, O.numOperands()});
  return Text + ", " + appendOperand(O, Shadow.of(Pointer), Effect::Read);
}

void DeviceSteps::describeLaunch(Op &O) {
  llvm::SmallVector<std::string> Arguments;
  for (unsigned I = FirstLaunchArgument, End = O.numOperands(); I < End; ++I) {
    Value *V = O.operand(I);
    if (V->Ty->isPointer())
      Arguments.push_back("{" + withShadow(O, I) + flowsText(O, I) + "}");
    else if (Value *Sum = SumOf.lookup(V))
      Arguments.push_back("{" + operandText(I) + ", " + appendOperand(O, Sum) +
                          "}");
    else
      Arguments.push_back(operandText(I));
  }
  O.Text = "program.launch(" + O.Callee->Label +
           "::kernel, {{$0, $1, $2}, {$3, $4, $5}, $6, $7" +
           (O.Imm ? ", true" : "") + "}, {" + llvm::join(Arguments, ", ") +
           "})";
}

namespace {
/// Scalars of one type that follow each other.
struct Run {
  uint64_t Offset, Count;
  const Type *Ty;
};
} // namespace

static void addRuns(const Type *Ty, uint64_t Offset, bool Integers,
                    std::vector<Run> &Runs) {
  if (Ty->isReal() || Ty->isPointer() ||
      (Integers && Ty->isInt() && (Ty->Size == 4 || Ty->Size == 8))) {
    Run *Last = Runs.empty() ? nullptr : &Runs.back();
    if (Last && Last->Ty->Kind == Ty->Kind && Last->Ty->Size == Ty->Size &&
        Last->Ty->IsBfloat == Ty->IsBfloat &&
        Last->Offset + Last->Count * Ty->Size == Offset)
      ++Last->Count;
    else
      Runs.push_back({Offset, 1, Ty});
  }
  for (uint64_t I = 0; I < Ty->Count; ++I)
    addRuns(Ty->Element, Offset + I * Ty->Element->Size, Integers, Runs);
  for (const Field &F :
       llvm::ArrayRef(Ty->Fields).take_front(Ty->IsUnion ? 1 : -1))
    addRuns(F.Ty, Offset + F.Offset, Integers, Runs);
}

std::string layoutOf(const Type *Element, bool Integers) {
  std::vector<Run> Runs;
  addRuns(Element, 0, Integers, Runs);
  llvm::SmallVector<std::string> Parts;
  for (auto [Offset, Count, Ty] : Runs) {
    const char *Kind = Ty->IsBfloat   ? "'b'"
                       : Ty->isReal() ? "'f'"
                       : Ty->isInt()  ? "'i'"
                                      : "'p'";
    Parts.push_back("{" + std::to_string(Offset) + ", " +
                    std::to_string(Count) + ", " + std::to_string(Ty->Size) +
                    ", " + Kind + "}");
  }
  return "{" + std::to_string(Element->Size) + ", {" + llvm::join(Parts, ", ") +
         "}}";
}

void DeviceSteps::describeTransfer(Op &O) {
  bool IsCopy = O.is(Opcode::Copy);
  unsigned Stream = IsCopy ? 7 : 5;
  std::string Queue =
      O.numOperands() > Stream ? "{" + operandText(Stream) + "}" : "{}";
  std::string To = "{" + withShadow(O, 0) + ", $1" + flowsText(O, 0) + "}";
  if (!IsCopy) {
    O.Text = "program.fill(" + To + ", $2, $3, $4, " + Queue + ")";
    return;
  }
  bool IsUndone = Undoes && mayBeCallers(O.operand(0));
  bool Integers =
      O.Ty->isInt() && Act.hasActiveElement(Mem.targets(O.operand(0)), true);
  O.Text = "program.copy(" + To + ", {" + withShadow(O, 2) + ", $3" +
           flowsText(O, 2) + "}, $4, $5, $6, " + Queue + ", " +
           layoutOf(O.Ty, Integers) + (IsUndone ? ", true)" : ", false)");
}

// Generated code runs no destructors while an exception passes, so the runtime
// frees what only this call knows of.
void DeviceSteps::describeOwnership(Op &O) {
  if (O.is(Opcode::Free)) {
    Builder(&O).notify("program.drop($0)", O.operand(0));
    return;
  }
  bool IsPrivate = !Mem.targets(O.result()).intersects(Escaping);

  if (!O.Imm && HasHeapAdjoints)
    Builder(O.next()).notify("program.expect_adjoint($0, $1)",
                             {O.result(), O.operand(0)});
  if (O.Imm) {
    O.Text = std::string("program.adopt($0, $1, ") +
             (IsPrivate ? "true)" : "false)");
  } else if (IsPrivate && O.Role != Role::AlignedNew) {
    const char *Release = O.Role == Role::NewArray ? "::operator delete[]"
                          : O.Role == Role::New    ? "::operator delete"
                                                   : "::free";
    Builder(O.next()).notify(std::string("program.hold($0, ") + Release + ")",
                             O.result());
  }
}

// The halves of a callee have different locals, so the runtime is told again
// where the adjoints of a copy are.
void DeviceSteps::reverseStep(Op &O, Builder &B) {
  Op *Reverse = B.inert("", {});
  Reverse->TouchesDerivatives = true;
  llvm::SmallVector<std::string> Places;
  for (auto [I, Does] : llvm::enumerate(O.Effects)) {
    Value *Pointer = O.operand(I);
    if (!mayAccess(Does) || ShadowOperands.contains({&O, I}))
      continue;
    bool IsLocal = !Mem.allTargets(Pointer, [](auto &Object) {
      return Object.Kind != MemoryObject::Local;
    });
    bool IsTold = IsLocal && Act.hasShadow(Pointer) &&
                  !Pointer->definedBy(Opcode::Detach);
    Places.push_back(
        IsTold ? appendOperand(*Reverse, Shadow.of(Pointer), Effect::ReadWrite)
               : "nullptr");
  }
  bool TellsPlaces = O.is(Opcode::Copy) && Reverse->numOperands();
  Reverse->Text =
      "program.reverse(" + (TellsPlaces ? llvm::join(Places, ", ") : "") + ")";
}

void DeviceSteps::enter(Op &O, Builder &B) {
  if (O.isStep())
    reverseStep(O, B);
  if (O.Role == Role::Graph)
    B.inert("program.reverse_graph()", {})->TouchesDerivatives = true;
  Messages.reverse(O, B);
  for (auto [Root, Access] : Accesses.lookup(&O)) {
    if (Root && Undoes && Access.Writes)
      B.notify("program.host_writes($0)", Root);
    else if (Access.IsActive)
      B.notify("program.host_waits($0)", Root)->TouchesDerivatives = true;
  }
}

void DeviceSteps::leave(Op &O, Builder &B, Adjoints &Sums) {
  // An earlier block may have had this address, and so this adjoint.
  if (O.is(Opcode::Allocate) && !O.Imm && HasHeapAdjoints)
    B.notify("program.clear_adjoint($0, $1)", {O.result(), O.operand(0)})
        ->TouchesDerivatives = true;
  Values Numbers = Sent.lookup(&O);
  for (Value *V : llvm::reverse(Numbers)) {
    Op *Sum =
        B.inert("program.finish_sum()", {}, derivativeType(B.module(), V));
    Sums.add(B, V, {Sum->result()});
  }
}

} // namespace clad
