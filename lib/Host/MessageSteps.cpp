//===- MessageSteps.cpp - Calls of MPI and NCCL in the two sweeps ---------===//

#include "Host/MessageSteps.h"

#include "Analysis/Messages.h"
#include "Host/DeviceSteps.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;

/// Notes the pointers to reals in the \p Ty at \p Offset in an argument.
static void noteMembers(Builder &B, const Values &Both, const Type *Ty,
                        uint64_t Offset) {
  if (Ty->isRecord())
    for (const auto &Member : Ty->Fields)
      noteMembers(B, Both, Member.Ty, Offset + Member.Offset);
  if (Ty->isPointer() && Ty->Element->contains(Type::Real))
    B.notify(llvm::formatv("__messages.note_member($0, $1, {0})", Offset).str(),
             Both);
}

void MessageSteps::describeAll(Function &Entry, bool IsForward) {
  std::vector<Op *> Messages;
  Entry.walkAll([&](Op &O) {
    if (isLoggedMessage(O) && !O.IsCovered)
      Messages.push_back(&O);
  });
  auto MovesReals = [](Op *O) {
    return llvm::any_of(buffersOf(*O, Flow::Sent), mayCarryReals) ||
           llvm::any_of(buffersOf(*O, Flow::Received), mayCarryReals);
  };
  if (Messages.empty() || (IsForward && llvm::none_of(Messages, MovesReals)))
    return;
  for (Op *O : Messages)
    describe(*O);
  Builder Start(Entry.Body->front());
  Start.inert(Entry.UsesDevice
                  ? "clad::detail::device_message_log __messages(program)"
                  : llvm::formatv("clad::detail::message_log __messages({0})",
                                  IsForward)
                        .str(),
              {});
  for (Value *Param : Entry.Body->Args)
    noteArgument(Start, Entry, Param);
  Builder(Entry.Body, Entry.Loc).inert("__messages.turn()", {});
}

/// Tells the log where the memory that the caller passes starts, so that it can
/// see a datatype lead from one variable into another.
void MessageSteps::noteArgument(Builder &B, const Function &Entry,
                                Value *Param) {
  if (!Param->Ty->isPointer() || Entry.Params[Param->position()].IsAdjoint ||
      !Param->Ty->Element->contains(
          [](const Type &Part) { return Part.isReal() || Part.isPointer(); }))
    return;
  Value *Adjoint = Shadow.adjointParameter(Param);
  Values Both = {Param, Adjoint ? Adjoint : B.constantLike(Param, 0)};
  B.notify("__messages.note_argument($0, $1)", Both);
  noteMembers(B, Both, Param->Ty->Element, 0);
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
