//===- MessageSteps.cpp - Calls of MPI and NCCL in the two sweeps ---------===//

#include "Differentiator/MessageSteps.h"

#include "Analysis/Messages.h"
#include "Differentiator/DeviceSteps.h"

#include "llvm/ADT/StringExtras.h"

namespace clad {
using namespace ir;

void MessageSteps::describeAll(Function &Entry) {
  std::vector<Op *> Messages;
  Entry.walkAll([&](Op &O) {
    if (isLoggedMessage(O) && !O.IsCovered)
      Messages.push_back(&O);
  });
  if (Messages.empty())
    return;
  for (Op *O : Messages)
    describe(*O);
  Builder(Entry.Body->front())
      .inert(Entry.UsesDevice
                 ? "clad::detail::device_message_log __messages(program)"
                 : "clad::detail::message_log __messages",
             {});
  Builder(Entry.Body, Entry.Loc).inert("__messages.turn()", {});
}

/// A clad::detail::message_end.
std::string MessageSteps::describeEnd(Op &O, End &E) {
  if (!E.Buffer)
    return "{}";
  const char *Undo = E.IsUndone ? ", true}" : "}";
  if (!mayCarryReals(E.Buffer) && !E.Buffer->definedBy(Opcode::Detach))
    return std::string("{nullptr, {1, {}}") + Undo;
  std::string Place = "nullptr";
  if (Act.hasShadow(E.Buffer) && !E.Buffer->definedBy(Opcode::Detach)) {
    if (!Act.isAddressed(E.Buffer))
      E.Shadow = Shadow.of(E.Buffer);
    Place = appendOperand(O, E.Shadow ? E.Shadow : E.Buffer,
                          E.Shadow ? Effect::ReadWrite : Effect::None);
  }
  return "{" + Place + ", " + layoutOf(elementsOf(E.Buffer), false) + Undo;
}

void MessageSteps::describe(Op &O) {
  Ends &Both = Described[&O];
  if (Values Sent = buffersOf(O, Flow::Sent); !Sent.empty())
    Both.Sent.Buffer = Sent.front();
  for (Value *Buffer : buffersOf(O, Flow::Received))
    Both.Received = {Buffer, nullptr,
                     Undoes && !Mem.allTargets(Buffer, [](auto &Object) {
                       return !Object.isOutside();
                     })};
  std::string Text = describeEnd(O, Both.Sent) + ", ";
  Text += describeEnd(O, Both.Received);
  // The reverse of the wait takes that adjoint.
  if (Both.Received.Shadow)
    O.Imm |= bitOf(Flow::Received, O.numOperands() - 1);

  llvm::StringRef Name = llvm::StringRef(O.Spelling).trim('\'');
  llvm::StringRef Arguments = llvm::StringRef(O.Text).split(Name).second;
  bool IsNccl = Name.consume_front("nccl");
  Name.consume_front("MPI_");
  O.Text = (IsNccl ? "clad::detail::nccl_call(" : "clad::detail::mpi_call(") +
           Text + ")." + llvm::convertToSnakeFromCamelCase(Name) +
           Arguments.substr(Arguments.find('(')).str();
}

// The halves of a callee have different locals, so the log is told again where
// the adjoints are.
void MessageSteps::reverse(Op &O, Builder &B) {
  auto Found = Described.find(&O);
  if (Found == Described.end())
    return;
  auto [Sent, Received] = Found->second;
  Op *Reverse = B.inert("", {});
  Reverse->TouchesDerivatives = true;
  Reverse->Role =
      O.Role == Role::MessageAwait ? Role::MessageAwait : Role::Message;
  llvm::SmallVector<std::string> Places;
  for (const End &E : {Sent, Received})
    Places.push_back(E.Shadow
                         ? appendOperand(*Reverse, E.Shadow, Effect::ReadWrite)
                         : "nullptr");
  if (Received.IsUndone)
    appendOperand(*Reverse, Received.Buffer, Effect::Write);
  Reverse->Text = "clad::detail::message_log::current().reverse(" +
                  llvm::join(Places, ", ") + ")";
}

} // namespace clad
