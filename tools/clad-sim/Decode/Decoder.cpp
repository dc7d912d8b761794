//===- Decoder.cpp - From PTX statements to instructions ------------------===//

#include "Decode/Decoder.h"

#include "Decode/Passes.h"
#include "Ops/Ops.h"
#include "Support/Report.h"

#include <algorithm>
#include <charconv>

namespace clad::sim {

using ptx::Declaration;
using ptx::Value;

void decodeFunction(Module &M, Function &F) { Decoder(M, F).run(); }

Decoder::Decoder(Module &M, Function &F)
    : M(M), F(F), Body(ptx::parseBody(*F.Syntax)) {
  if (!Body.Error.empty())
    reportUnsupported(Body.Error);
  constant(0);
  constant(~uint64_t(0));
}

void Decoder::fail(const std::string &Reason) {
  if (Error.empty())
    Error = Reason;
}

//===----------------------------------------------------------------------===//
// Modifiers
//===----------------------------------------------------------------------===//

bool Decoder::take(std::string_view Modifier) {
  auto At = std::find(Pending.begin(), Pending.end(), Modifier);
  if (At == Pending.end())
    return false;
  Pending.erase(At);
  return true;
}

std::optional<unsigned>
Decoder::takeOneOf(std::initializer_list<std::string_view> Choices) {
  for (const std::string_view &Choice : Choices)
    if (take(Choice))
      return &Choice - Choices.begin();
  return std::nullopt;
}

unsigned
Decoder::requireOneOf(std::initializer_list<std::string_view> Choices) {
  std::optional<unsigned> Choice = takeOneOf(Choices);
  if (!Choice)
    fail("unknown or missing modifier");
  return Choice.value_or(0);
}

void Decoder::takeAllStartingWith(std::string_view Prefix) {
  auto Matches = [&](std::string_view Text) {
    return Text.substr(0, Prefix.size()) == Prefix;
  };
  Pending.erase(std::remove_if(Pending.begin(), Pending.end(), Matches),
                Pending.end());
}

Type Decoder::peekType() const {
  for (std::string_view Modifier : Pending)
    if (std::optional<Type> T = typeNamed(Modifier))
      return *T;
  return Type::None;
}

Type Decoder::takeType() {
  for (std::string_view Modifier : Pending)
    if (std::optional<Type> T = typeNamed(Modifier); T && take(Modifier))
      return *T;
  fail("unknown or missing type");
  return Type::B32;
}

Space Decoder::takeSpace() {
  for (std::string_view Modifier : Pending)
    if (std::optional<Space> S = spaceNamed(Modifier); S && take(Modifier))
      return *S;
  return Space::Generic;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

Decoder::Symbol Decoder::placeInFrame(const ptx::Variable &V) {
  uint32_t Offset = alignTo(F.FrameBytes, V.Align);
  F.FrameBytes = Offset + V.Size;
  F.FrameAlign = std::max<uint32_t>(F.FrameAlign, V.Align);
  return {Space::Local, Offset, uint32_t(V.Size), true, V.Home == Space::Param};
}

Decoder::Symbol Decoder::placeInShared(const ptx::Variable &V,
                                       const Function *Owner) {
  unsigned Index = M.sharedSlot(V, Owner);
  F.SharedSlots.insert(Index);
  return {Space::Shared, uint64_t(Index) << SharedSlotShift, uint32_t(V.Size),
          false, false};
}

// A frame is: parameters, results, outgoing arguments, local variables. With
// the variables last, running off the end of them is caught.
void Decoder::layOutFrame() {
  auto Declare = [&](const ptx::Variable &V, std::vector<Slot> &Slots) {
    Symbol S{Space::Param, alignTo(F.KernelParameterBytes, V.Align),
             uint32_t(V.Size), false, true};
    if (F.Syntax->IsKernel)
      F.KernelParameterBytes = S.Address + V.Size;
    else
      S = placeInFrame(V);
    ParameterSymbols.emplace(V.Name, S);
    Slots.push_back({uint32_t(S.Address), S.Size});
  };
  for (const ptx::Variable &V : F.Syntax->Parameters)
    Declare(V, F.Parameters);
  for (const ptx::Variable &V : F.Syntax->Results)
    Declare(V, F.Results);

  // A scope starts where its parent ends, so all calls share one area.
  BodySymbols.resize(Body.Variables.size());
  std::vector<uint32_t> Ends(Body.Scopes.size(), F.FrameBytes);
  for (size_t I = 0; I < Body.Scopes.size(); ++I) {
    F.FrameBytes = Ends[Body.Scopes[I].Parent];
    for (const auto &[Text, D] : Body.Scopes[I].Names)
      if (D.Kind == Declaration::Storage &&
          Body.Variables[D.Index].Home == Space::Param)
        BodySymbols[D.Index] = placeInFrame(Body.Variables[D.Index]);
    Ends[I] = F.FrameBytes;
  }
  F.FrameBytes = *std::max_element(Ends.begin(), Ends.end());

  for (size_t I = 0; I < Body.Variables.size(); ++I) {
    const ptx::Variable &V = Body.Variables[I];
    if (V.Home == Space::Local)
      BodySymbols[I] = placeInFrame(V);
    else if (V.Home == Space::Shared)
      BodySymbols[I] = placeInShared(V, &F);
    else if (V.Home != Space::Param)
      reportUnsupported(quote(V.Name) +
                        " is a global variable inside a function");
  }
}

Decoder::Found Decoder::lookUp(std::string_view Symbol) const {
  size_t Digits = Symbol.find_last_not_of("0123456789") + 1;
  size_t Number = SIZE_MAX;
  std::from_chars(Symbol.data() + Digits, Symbol.data() + Symbol.size(),
                  Number);
  for (unsigned Index = Current->Scope;; Index = Body.Scopes[Index].Parent) {
    const ptx::Scope &S = Body.Scopes[Index];
    auto Range = S.RegisterRanges.find(Symbol.substr(0, Digits));
    if (Range != S.RegisterRanges.end() && Number < Range->second.Index)
      return {&Range->second, Index};
    if (auto Named = S.Names.find(Symbol); Named != S.Names.end())
      return {&Named->second, Index};
    if (Index == 0)
      return {};
  }
}

std::optional<Operand> Decoder::findRegister(std::string_view Symbol) {
  auto [Declared, Scope] = lookUp(Symbol);
  if (!Declared || Declared->Kind != Declaration::Register)
    return std::nullopt;
  auto [Entry, IsNew] = Registers.try_emplace({Scope, Symbol});
  if (IsNew)
    Entry->second = temporary(Declared->RegisterType == Type::Pred);
  return Entry->second;
}

std::optional<Decoder::Symbol> Decoder::findSymbol(std::string_view Text) {
  const Declaration *Declared = lookUp(Text).Declared;
  if (Declared && Declared->Kind == Declaration::Storage)
    return BodySymbols[Declared->Index];
  if (auto Named = ParameterSymbols.find(Text); Named != ParameterSymbols.end())
    return Named->second;
  if (const Allocation *A = M.variable(Text))
    return Symbol{Space::Global, A->Base, 0, false, false};
  if (const ptx::Variable *V = M.sharedVariable(Text))
    return placeInShared(*V, nullptr);
  if (Function *Callee = M.function(Text))
    return Symbol{Space::Global, M.takeAddress(*Callee), 0, false, false};
  fail(quote(Text) + " is not defined in this translation unit");
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

const Value &Decoder::operand(size_t N) {
  static const Value Missing;
  if (N < numOperands())
    return Current->Operands[N];
  fail("too few operands");
  return Missing;
}

std::vector<Value> Decoder::elements(size_t N) {
  const Value &V = operand(N);
  return V.Kind == Value::List && !V.Items.empty() ? V.Items
                                                   : std::vector<Value>{V};
}

Operand Decoder::constant(uint64_t Bits) {
  auto [Entry, IsNew] =
      Constants.try_emplace(Bits, Operand::makeConstant(F.Constants.size()));
  if (IsNew)
    F.Constants.emplace_back().fill(Bits);
  return Entry->second;
}

Operand Decoder::temporary(bool IsPredicate) {
  IsPredicateRegister.push_back(IsPredicate);
  return Operand::makeRegister(IsPredicateRegister.size() - 1);
}

Operand Decoder::namedSource(const Value &V) {
  if (std::optional<Operand> Register = findRegister(V.Symbol)) {
    if (V.Bits)
      fail("a register with an offset");
    return V.Negated ? emitNegation(*this, *Register) : *Register;
  }
  if (std::optional<Operand> Special = emitSpecialRegister(*this, V.Symbol))
    return *Special;
  if (V.Symbol == "%reserved_smem_offset_1") {
    F.SharedSlots.insert(ReservedSharedSlot);
    return constant(ReservedSharedSlot << SharedSlotShift);
  }
  std::optional<Symbol> S = findSymbol(V.Symbol);
  if (!S)
    return {};
  uint64_t Offset = S->Address + V.Bits;
  return S->InFrame ? emitFrameAddress(*this, Offset) : constant(Offset);
}

Operand Decoder::source(const Value &V, Type T) {
  if (V.Kind == Value::Name)
    return namedSource(V);
  if (V.Kind == Value::List || V.Kind == Value::Address)
    fail("expected a scalar operand");
  if (T == Type::Pred)
    return V.Bits ? Operand::allOnes() : Operand::zero();
  return constant(V.bitsAs(T));
}

Operand Decoder::result(const Value &V, bool IsPredicate) {
  if (V.Symbol == "_")
    return temporary(IsPredicate);
  std::optional<Operand> Register = findRegister(V.Symbol);
  if (Register && IsPredicateRegister[Register->index()] == IsPredicate)
    return *Register;
  fail("the result is not a register of the right kind");
  return {};
}

Decoder::Address Decoder::address(size_t N) {
  const Value &V = operand(N);
  if (V.Kind != Value::Address)
    fail("expected an address");
  if (V.Symbol.empty())
    return {Operand::zero(), V.Bits};
  if (std::optional<Operand> Register = findRegister(V.Symbol)) {
    if (Mods.Home == Space::Param && !F.Syntax->IsKernel)
      Mods.Home = Space::Local;
    return {*Register, V.Bits};
  }
  std::optional<Symbol> S = findSymbol(V.Symbol);
  if (!S)
    return {};
  Mods.Home = S->Home;
  Mods.InFrame = S->InFrame;
  Mods.IsArgument = S->IsArgument;
  return {Operand::zero(), S->Address + V.Bits};
}

Instruction &Decoder::emit(Handler Execute, const std::vector<Operand> &Results,
                           const std::vector<Operand> &Sources) {
  Instruction &I = F.Code.emplace_back(Prototype);
  Prototype.Weight = 0;
  I.Execute = Execute;
  I.Mods = Mods;
  if (Results.size() + Sources.size() > MaxOperands) {
    fail("too many operands");
    return I;
  }
  I.NumResults = Results.size();
  I.NumOperands = Results.size() + Sources.size();
  std::copy(Sources.begin(), Sources.end(),
            std::copy(Results.begin(), Results.end(), I.Operands.begin()));
  return I;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

// Until run() has seen every statement, a target is a statement's index.
Edge Decoder::edgeTo(const Value &Label) {
  const Declaration *Declared = lookUp(Label.Symbol).Declared;
  if (Declared && Declared->Kind == Declaration::Label)
    return {uint32_t(Declared->Index)};
  fail(quote(Label.Symbol) + " is not a label");
  return {};
}

std::vector<Slot> Decoder::callSlots(size_t N) {
  std::vector<Slot> Slots;
  for (const Value &V : operand(N).Items) {
    std::optional<Symbol> S = findSymbol(V.Symbol);
    if (S && S->InFrame)
      Slots.push_back({uint32_t(S->Address), S->Size});
    else
      fail("an argument is not a .param variable");
  }
  return Slots;
}

void Decoder::decodeCall() {
  CallSite Call;
  size_t Next = 0;
  if (operand(0).Kind == Value::List)
    Call.Results = callSlots(Next++);
  const Value &Target = operand(Next++);
  if (Next < numOperands())
    Call.Arguments = callSlots(Next);
  Call.Callee = M.function(Target.Symbol);
  Instruction &I = emit(
      nullptr, {}, {Call.Callee ? Operand::zero() : source(Target, Type::U64)});
  I.Kind = Flow::Call;
  I.Immediate = F.Calls.size();
  F.Calls.push_back(std::move(Call));
}

bool Decoder::decodeControl() {
  if (is("bra")) {
    Instruction &I = emit(nullptr, {}, {});
    I.Kind = Flow::Branch;
    I.Taken = edgeTo(operand(0));
  } else if (is("brx") && take("idx")) {
    Instruction &I = emit(nullptr, {}, {source(0, Type::U32)});
    I.Kind = Flow::Switch;
    I.Immediate = F.SwitchTables.size();
    std::vector<Edge> &Table = F.SwitchTables.emplace_back();
    const Declaration *Declared = lookUp(operand(1).Symbol).Declared;
    if (!Declared || Declared->Kind != Declaration::BranchTable)
      fail("expected a list of branch targets");
    else
      for (const Value &Label : Body.BranchTables[Declared->Index])
        Table.push_back(edgeTo(Label));
  } else if (is("call")) {
    decodeCall();
  } else if (is("ret")) {
    emit(nullptr, {}, {}).Kind = F.Syntax->IsKernel ? Flow::Exit : Flow::Return;
  } else if (is("exit")) {
    emit(nullptr, {}, {}).Kind = Flow::Exit;
  } else if (is("trap") || is("brkpt")) {
    emit(nullptr, {}, {}).Kind = Flow::Trap;
  } else {
    return false;
  }
  take("uni");
  return true;
}

void Decoder::decodeStatement(const ptx::Statement &S) {
  Current = &S;
  Mods = {};
  Error.clear();
  Pending.clear();
  for (size_t Start = 0; Start <= S.Opcode.size();) {
    size_t Stop = std::min(S.Opcode.find('.', Start), S.Opcode.size());
    Pending.push_back(S.Opcode.substr(Start, Stop - Start));
    Start = Stop + 1;
  }
  Name = Pending.front();
  Pending.erase(Pending.begin());

  Prototype = {};
  Prototype.Weight = 1;
  Prototype.Site = M.addSite(F, S.Where);
  if (S.Guard) {
    Prototype.Guard = result(*S.Guard, /*IsPredicate=*/true);
    Prototype.GuardFlip = S.Guard->Negated && Error.empty() ? AllLanes : 0;
  }

  size_t Start = F.Code.size();
  if (!decodeControl() && !decodeOperation(*this))
    fail("unknown opcode");
  if (!Pending.empty())
    fail("unknown modifier " + quote(Pending.front()));
  if (Error.empty())
    return;
  F.Code.resize(Start);
  emit(reportUndecoded, {}, {}).Immediate = F.Errors.size();
  F.Errors.push_back("cannot execute " + quote(S.Opcode) + ": " + Error);
}

void Decoder::run() {
  layOutFrame();
  // Control may fall off the end of a body, and a label may stand there.
  ptx::Statement &Last = Body.Statements.emplace_back();
  Last.Opcode = "ret";
  Last.Where.PTXLine = F.Syntax->BodyLine;

  std::vector<uint32_t> Starts;
  for (const ptx::Statement &S : Body.Statements) {
    Starts.push_back(F.Code.size());
    decodeStatement(S);
  }
  retarget(F, Starts);
  closeBlocks(F);
  rankBlocks(F, Chooser(M.seed()));
  packRegisters(F, IsPredicateRegister);
}

} // namespace clad::sim
