//===- TangentSteps.cpp - Launches and copies in forward mode -------------===//

#include "Host/TangentSteps.h"

#include "Analysis/KernelArguments.h"
#include "Differentiator/Inputs.h"
#include "Host/DeviceSteps.h"
#include "Host/Flows.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
namespace {

class StepWriter {
public:
  using TangentFinder = llvm::function_ref<Value *(Builder &, Value *)>;

  StepWriter(const PointsTo &Mem, const Activity &Act, Shadows &Shadow,
             TangentFinder TangentOf)
      : Mem(Mem), Act(Act), Shadow(Shadow), TangentOf(TangentOf) {}

  void describe(Op &O) {
    O.TouchesDerivatives |= O.isStep() || O.Role == Role::Graph;
    if (O.is(Opcode::Launch))
      describeLaunch(O);
    else if (O.is(Opcode::Copy) || O.is(Opcode::Fill))
      describeTransfer(O);
    else if (O.is(Opcode::Allocate))
      describeAllocation(O);
  }

private:
  static std::string pass(Op &O, Value *V) {
    return appendOperand(O, V,
                         V->Ty->isPointer() ? Effect::ReadWrite : Effect::None);
  }

  /// The shadow of a pointer: itself if the runtime is to find the tangent from
  /// the address, and null if it has none.
  std::string shadowOf(Op &O, unsigned Operand) {
    Value *Pointer = O.operand(Operand);
    bool IsConstant = !O.is(Opcode::Launch) && !Act.hasShadow(Pointer) &&
                      !Mem.targets(Pointer).empty();
    if (IsConstant || Pointer->definedBy(Opcode::Detach))
      return "nullptr";
    return Act.isAddressed(Pointer) ? "$" + std::to_string(Operand)
                                    : pass(O, Shadow.of(Pointer));
  }

  void describeLaunch(Op &O) {
    Builder Before(&O);
    llvm::SmallVector<std::string> Arguments;
    for (auto [I, V] : llvm::enumerate(argumentsOf(O))) {
      unsigned Operand = FirstLaunchArgument + I;
      Arguments.push_back(llvm::formatv(
          "{{${0}, {1}}", Operand,
          V->Ty->isPointer() ? shadowOf(O, Operand) + flowsText(O, Operand)
                             : pass(O, Before.convert(TangentOf(Before, V),
                                                      O.module().realTy()))));
    }
    O.Text = llvm::formatv(
        "program.launch({0}::kernel, {{{{$0, $1, $2}, {{$3, $4, $5}, $6, $7, "
        "{1}}, {{{2}})",
        O.Callee->Label, O.Imm != 0, llvm::join(Arguments, ", "));
  }

  void describeTransfer(Op &O) {
    bool IsCopy = O.is(Opcode::Copy);
    unsigned Stream = IsCopy ? 7 : 5;
    std::string Queue =
        O.numOperands() > Stream ? "$" + std::to_string(Stream) : "";
    bool MovesNumbers = !IsCopy || !O.Ty->isInt() ||
                        Act.hasActiveElement(Mem.targets(O.operand(0)), true);
    std::string To = MovesNumbers ? shadowOf(O, 0) : "nullptr";
    To = "{$0, " + To + ", $1" + flowsText(O, 0) + "}";
    if (IsCopy)
      O.Text = llvm::formatv("program.copy({0}, {{$2, {1}, $3{2}}, $4, $5, $6, "
                             "{{{3}}, {4}, false)",
                             To, shadowOf(O, 2), flowsText(O, 2), Queue,
                             layoutOf(O.Ty, false));
    else
      O.Text =
          llvm::formatv("program.fill({0}, $2, $3, $4, {{{1}})", To, Queue);
  }

  void describeAllocation(Op &O) {
    if (O.Imm)
      O.Text = "program.adopt($0, $1, false)";
    // An earlier block may have had this address, and so this tangent.
    else if (Act.hasShadow(O.result()))
      Builder(O.next())
          .notify("program.clear_adjoint($0, $1)", {O.result(), O.operand(0)})
          ->TouchesDerivatives = true;
  }

  const PointsTo &Mem;
  const Activity &Act;
  Shadows &Shadow;

  TangentFinder TangentOf;
};

} // namespace

void describeTangentSteps(
    Function &Entry, llvm::ArrayRef<Op *> Primal, const PointsTo &Mem,
    const Activity &Act, Shadows &Shadow, const RuleSites &Rules,
    llvm::function_ref<Value *(Builder &, Value *)> TangentOf) {
  StepWriter Steps(Mem, Act, Shadow, TangentOf);
  announceHostWrites(findHostAccesses(Entry, Mem, Act, Rules));
  announceListed(Entry, Shadow);
  announceHostFlows(Primal, Act, Shadow);
  for (Op *O : Primal)
    Steps.describe(*O);

  // The input may be in the device's memory, which host code must not touch.
  Module &M = Entry.module();
  Entry.Body->walk([&](Op &O) {
    if (O.Role != Role::Seed)
      return;
    if (Act.hasActiveElement(O))
      Builder(&O).inert(
          "program.seed($0, $1)",
          {Shadow.of(O.operand(0)), M.constant(O.operand(1)->Ty, 1)});
    O.erase();
  });
}

} // namespace clad
