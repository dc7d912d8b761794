//===- Writer.cpp - Blocks as C++ statements ------------------------------===//

#include "Emit/Writer.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>

namespace clad::emit {
using namespace ir;

Writer::Writer(Function &F, ProgramContext &Program)
    : F(F), Program(Program), Plan(F),
      Exprs(Plan, Program.Used, Program.OnDevice, Program.Scratch),
      Scope(Program.Reserved), Source(F.module().lineOf(F.Loc)), Cited(Source) {
  nameRecords(F);
}

std::string lineDirective(const Module &M, SourceLine Line) {
  std::string Text;
  if (M.WantsLineTable && Line.Number) {
    llvm::raw_string_ostream OS(Text);
    OS << "#line " << Line.Number << " \"";
    OS.write_escaped(Line.Path) << "\"\n";
  }
  return Text;
}

void Writer::line(const std::string &Text) {
  // Deep nesting must not make the text grow as its square.
  constexpr unsigned DeepestIndent = 24;
  bool IsCode = Text[0] != '}' && Text[0] != '#';
  if (IsCode)
    Out += lineDirective(F.module(), Source);
  Out.append(2 * std::min(Depth, DeepestIndent), ' ').append(Text);
  if (IsCode && Source.Number &&
      (Source.Number != Cited.Number || Source.Path != Cited.Path)) {
    Out += " // " + Source.text();
    Cited = Source;
  }
  Out += "\n";
}

void Writer::open(const std::string &Header) {
  line(Header + " {");
  ++Depth;
  Scope.enterScope();
}

void Writer::close(llvm::StringRef Text) {
  Scope.leaveScope();
  --Depth;
  if (!Text.empty())
    line(Text.str());
}

std::string Writer::name(Value *V, const Type *Ty) {
  std::string Name = Scope.claim(describe(V));
  Exprs.bindVariable(V, Name, Ty);
  return spell(Ty, Name);
}

void Writer::declareObject(Value *V, const Type *Ty, llvm::StringRef Prefix,
                           bool IsZeroed) {
  std::string Name = Scope.claim(V->Name), End = IsZeroed ? " = {};" : ";";
  // An aggregate with a union or a constant in it cannot always be cleared so.
  if (!Ty->contains([&](const Type &Part) {
        return !Part.IsTrivial || (Part.IsUnion && IsZeroed);
      })) {
    line(Prefix.str() + spell(Ty, Name) + End);
    return Exprs.bind(V, Place::named({Name}, Ty, false));
  }
  Program.Used.insert("storage");
  line(Prefix.str() + "storage<" + spell(Ty) + "> " + Name + End);
  Exprs.bind(V, Place::at({Name + ".get()"}, Ty, false));
}

void Writer::define(Value *V, const Code &Text) {
  if (!Plan.isUsed(V))
    return line(Text.Text + ";");
  const Type *Ty = V->Ty->Canonical;
  std::string Value = Ty->isPointer() ? cast(Text, spell(Ty)).Text : Text.Text;
  line(name(V, Ty) + " = " + Value + ";");
}

/// `Target = Text`, where \p O computes Text, or else the shorter `Target +=
/// ...`.
std::string Writer::assignmentOf(const std::string &Target, Op &O,
                                 const Code &Text) {
  if (O.Code > Opcode::Div || O.result()->Ty->Size < 4 ||
      Exprs.of(O.operand(0)).Text != Target)
    return Target + " = " + Text.Text + ";";
  return Target + " " + "+-*/"[static_cast<int>(O.Code)] + "= " +
         Exprs.operandOf(O.operand(1)).Text + ";";
}

/// Empty if there is nothing to do.
std::string Writer::assignment(const std::string &Target, const Type *Ty,
                               Value *V) {
  Code Text = Exprs.as(V, Ty);
  if (Plan.isInline(V) && Ty == V->Ty)
    return assignmentOf(Target, *V->Def, Text);
  return Text.Text == Target ? "" : Target + " = " + Text.Text + ";";
}

static bool mentions(llvm::StringRef Text, llvm::StringRef Name) {
  auto IsPart = [](char C) { return llvm::isAlnum(C) || C == '_'; };
  for (size_t At = Text.find(Name); At != llvm::StringRef::npos;
       At = Text.find(Name, At + 1)) {
    size_t End = At + Name.size();
    if ((At == 0 || !(IsPart(Text[At - 1]) || Text[At - 1] == '.')) &&
        (End == Text.size() || !IsPart(Text[End])))
      return true;
  }
  return false;
}

/// Every right-hand side must see the old value of every variable.
void Writer::assignTogether(llvm::SmallVector<Assignment> List) {
  llvm::SmallVector<std::string> Reads, Deferred;
  for (const Assignment &A : List)
    Reads.push_back(Exprs.of(A.V).Text);
  for (auto [I, A] : llvm::enumerate(List)) {
    std::string Text = A.V->isUndefined() ? "" : assignment(A.Name, A.Ty, A.V);
    if (Text.empty())
      continue;
    if (llvm::none_of(llvm::drop_begin(Reads, I + 1), [&A = A](auto &Later) {
          return mentions(Later, A.Name);
        })) {
      line(Text);
      continue;
    }
    std::string Next = Scope.claim("next_" + A.Name);
    line(spell(A.Ty, Next) + " = " + Exprs.as(A.V, A.Ty).Text + ";");
    Deferred.push_back(A.Name + " = " + Next + ";");
  }
  for (const std::string &Text : Deferred)
    line(Text);
}

/// The variable of a result of a branch or loop, declared if it is a new one.
std::string Writer::variableFor(Value *V, Value *Initial) {
  if (Value *Carrier = Plan.carrierOf(V)) {
    Exprs.bind(V, Exprs.of(Carrier));
  } else {
    const Type *Ty = V->Ty->Canonical;
    std::string Value = Initial ? " = " + Exprs.as(Initial, Ty).Text : "";
    line(name(V, Ty) + Value + ";");
  }
  return Exprs.of(V).Text;
}

void Writer::writeIf(Op &O) {
  Block &Then = *O.Regions[0], &Else = *O.Regions[1];
  Value *Condition = O.operand(0);
  if (O.Results.size() == 1 && !O.result()->Ty->isPointer() &&
      !Plan.carrierOf(O.result()) && Plan.isExpression(Then) &&
      Plan.isExpression(Else)) {
    auto Part = [&](Value *V) { return Exprs.of(V).in(Binding::LogicalOr); };
    return define(O.result(),
                  {Part(Condition) + " ? " + Part(Then.yield()->operand(0)) +
                   " : " + Part(Else.yield()->operand(0))});
  }

  // A result starts as what the branch with less to do would give it.
  bool IsNegated = Then.empty();
  Block &Main = IsNegated ? Else : Then, &Other = IsNegated ? Then : Else;
  llvm::SmallVector<Assignment> InMain, InOther;
  for (auto [I, V] : llvm::enumerate(O.Results)) {
    Value *First = Main.yield()->operand(I),
          *Second = Other.yield()->operand(I);
    bool HasDefault = Second->block() != &Other && !Plan.carrierOf(V);
    Value *Initial = HasDefault             ? Second
                     : First->isUndefined() ? First
                                            : nullptr;
    std::string Name = variableFor(V, Initial);
    InMain.push_back({Name, V->Ty->Canonical, First});
    if (!HasDefault && Second != Plan.carrierOf(V))
      InOther.push_back({Name, V->Ty->Canonical, Second});
  }
  open("if (" +
       (IsNegated ? Exprs.negationOf(Condition) : Exprs.of(Condition)).Text +
       ")");
  write(Main);
  assignTogether(InMain);
  if (!Other.empty() || !InOther.empty()) {
    close("");
    open("} else");
    write(Other);
    assignTogether(InOther);
  }
  close();
}

void Writer::openFor(Op &O) {
  static constexpr std::array Tests = {" < ", " <= ", " > ", " >= "};
  Loop L(O);
  const Type *Ty = L.variable()->Ty;
  auto Test = O.kind<Opcode>();
  bool Up = isUpward(Test), ByOne = O.operand(2)->is(1);
  Code First = Exprs.operandOf(O.operand(0)),
       Bound = Exprs.operandOf(O.operand(1));
  Code Step = Exprs.operandOf(O.operand(2));
  std::string I =
      Scope.claim(L.variable()->Name.empty() ? "k" : L.variable()->Name);
  Exprs.bind(L.variable(), Code{I});

  if (O.IsReversed && !(ByOne && Test == Opcode::Lt && Ty->IsSigned)) {
    std::string Iteration = Scope.claim("trip");
    Exprs.bind(L.iteration(), Code{Iteration});
    open("for (" + spell(Ty, Iteration) + " = " + Exprs.trips(O).Text + "; " +
         Iteration + "-- > 0;)");
    std::string Offset =
        Iteration + (ByOne ? "" : " * " + Step.in(Binding::Unary));
    if (Plan.isUsed(L.variable()))
      line(spell(Ty, I) + " = " +
           (Up && O.operand(0)->is(0)
                ? ""
                : First.in(Binding::Additive) + (Up ? " + " : " - ")) +
           Offset + ";");
    return;
  }

  std::string Start = First.Text;
  std::string Holds = I + Tests[O.Imm - static_cast<int>(Opcode::Lt)] +
                      Bound.in(Binding::Shift);
  std::string Advance =
      ByOne ? (Up ? "++" : "--") + I : I + (Up ? " += " : " -= ") + Step.Text;
  if (O.IsReversed) {
    Start = O.operand(1)->isConstant() ? std::to_string(O.operand(1)->Int - 1)
                                       : Bound.in(Binding::Additive) + " - 1";
    Holds = I + " >= " + First.in(Binding::Shift);
    Advance = "--" + I;
  }
  if (ByOne && Up) {
    Exprs.bind(L.iteration(),
               O.operand(0)->is(0)
                   ? Code{I}
                   : Code{I + " - " + First.in(Binding::Multiplicative),
                          Binding::Additive});
  } else if (Plan.isUsed(L.iteration())) {
    std::string Iteration = Scope.claim("trip");
    Exprs.bind(L.iteration(), Code{Iteration});
    Start += ", " + Iteration + " = 0";
    Advance += ", ++" + Iteration;
  }
  open("for (" + spell(Ty, I) + " = " + Start + "; " + Holds + "; " + Advance +
       ")");
}

void Writer::writeLoop(Op &O) {
  Loop L(O);
  Value *Condition = Plan.conditionOf(O);
  llvm::SmallVector<Assignment> Carried;
  for (unsigned I = Condition ? 1 : 0; I < L.size(); ++I) {
    Value *V = L.current(I);
    if (V->Name.empty())
      V->Name = O.is(Opcode::While) && I == 0 ? "more" : L.final(I)->Name;
    std::string Name = variableFor(V, L.initial(I));
    Exprs.bindVariable(L.final(I), Name, V->Ty->Canonical);
    Carried.push_back({Name, V->Ty->Canonical, L.next(I)});
  }
  std::string Iterations;
  if (O.is(Opcode::While) &&
      (Plan.isUsed(L.iteration()) || Plan.isUsed(L.trips()))) {
    Iterations = Scope.claim("trips");
    line(spell(L.iteration()->Ty, Iterations) + " = 0;");
    Exprs.bind(L.iteration(), Code{Iterations});
    Exprs.bind(L.trips(), Code{Iterations});
  }
  std::string Lanes = O.HasLanes ? Scope.claim("lanes") : "";
  if (O.HasLanes)
    line("auto *" + Lanes + " = tape.lanes();");
  if (O.IsThreaded) {
    std::string Sums = llvm::join(
        llvm::map_range(Carried, [](auto &Sum) { return Sum.Name; }), ", ");
    line("#pragma omp parallel for" +
         (Sums.empty() ? "" : " reduction(+ : " + Sums + ")"));
  } else if (O.Unroll)
    line("#pragma unroll" +
         (O.Unroll > 0 ? " " + std::to_string(O.Unroll) : ""));
  Scope.enterScope();
  if (O.is(Opcode::For))
    openFor(O);
  else
    open("while (" + Exprs.of(Condition ? Condition : L.current(0)).Text + ")");
  if (O.HasLanes)
    line("host_tape &tape = " + Lanes + "[" + Exprs.of(L.variable()).Text +
         "].tape;");
  else if (O.IsThreaded &&
           O.any([](Op &Inner) { return Inner.is(Opcode::Push); }))
    line("host_tape tape;");
  write(*L.body());
  assignTogether(Carried);
  if (!Iterations.empty())
    line("++" + Iterations + ";");
  close();
  Scope.leaveScope();
}

/// Declares the results of \p O, and lists their names.
std::string Writer::declareResults(Op &O, llvm::StringRef Prefix) {
  llvm::SmallVector<std::string> List;
  for (Value *V : O.Results)
    List.push_back(Prefix.str() + variableFor(V, nullptr));
  return llvm::join(List, ", ");
}

void Writer::writeCall(Op &O) {
  std::vector<std::string> Arguments;
  for (auto [I, Param] : llvm::enumerate(O.Callee->Body->Args))
    Arguments.push_back(Exprs.as(O.operand(I), Param->Ty->Canonical).Text);
  llvm::append_range(Arguments, Program.ExtraArguments);
  if (O.Results.size() == 1)
    return define(O.result(), Exprs.call(O.Callee->Name, Arguments));
  for (auto [I, V] : llvm::enumerate(O.Results))
    V->Ty = O.Callee->Body->yield()->operand(I)->Ty;
  if (!O.Results.empty())
    Arguments.push_back(declareResults(O));
  line(Exprs.call(O.Callee->Name, Arguments).Text + ";");
}

void Writer::writeUpdate(Op &O) {
  const Type *Ty = O.operand(1)->Ty->Canonical;
  std::vector<std::string> Arguments = {
      Exprs.pointerTo(O.operand(0), Ty),
      (Ty->isPointer() ? cast(Exprs.of(O.operand(1)), spell(Ty))
                       : Exprs.of(O.operand(1)))
          .Text};
  auto Kind = O.kind<Sharing>();
  assert(Kind != Sharing::Owned && "lowerOwnedUpdates must run first");
  if (O.IsThreaded) {
    line("#pragma omp atomic");
    return line(Exprs.cell(O.operand(0), Ty, true, false).Object.Text +
                " += " + Arguments[1] + ";");
  }
  if (Program.InKernel && O.is(Opcode::Exchange))
    return define(O.result(), Exprs.helper("exchange_argument", Arguments));
  if (Program.InKernel) {
    Address Element = decompose(O.operand(0));
    bool IsFixed = Element.Offset && Element.Root->Owner == F.Body;
    return line(
        Exprs
            .helper(IsFixed ? "add_to_parameter" : "add_to_argument", Arguments)
            .Text +
        ";");
  }
  if (O.is(Opcode::Exchange))
    return define(O.result(),
                  Exprs.helper(Kind == Sharing::Unknown ? "exchange_anywhere"
                                                        : "atomic_exchange",
                               Arguments));
  llvm::append_range(Joined, Arguments);
  if (O.IsJoined)
    return;
  Arguments = std::exchange(Joined, {});
  Code Update;
  if (Kind == Sharing::Block)
    Update = Exprs.helper("block_add", Arguments, std::to_string(BlockSums++));
  else if (Kind == Sharing::Scattered && Ty->isReal())
    Update = Exprs.call("atomicAdd", Arguments);
  else
    Update = Exprs.helper(Kind == Sharing::Unknown     ? "add_anywhere"
                          : Kind == Sharing::Scattered ? "atomic_add"
                                                       : "warp_add",
                          Arguments);
  line(Update.Text + ";");
}

void Writer::writeLane(Op &O) {
  if (Joined.empty())
    Joined.push_back(Exprs.pointerTo(O.operand(0), accessedType(O)));
  Joined.push_back(O.is(Opcode::Load) ? declareResults(O)
                                      : Exprs.of(O.operand(1)).Text);
  const char *Name = O.is(Opcode::Load)    ? "load_vector"
                     : O.is(Opcode::Store) ? "store_vector"
                                           : "add_vector";
  if (!O.IsJoined)
    line(Exprs.helper(Name, std::exchange(Joined, {})).Text + ";");
}

void Writer::writeAtomic(Op &O) {
  const Type *Ty = O.result()->Ty;
  // CUDA has its 64-bit atomics for `long long` only.
  if (Ty->isInt() && Ty->Size == 8)
    Ty =
        F.module().alias(Ty, Ty->IsSigned ? "long long" : "unsigned long long");
  std::vector<std::string> Arguments = {Exprs.pointerTo(O.operand(0), Ty)};
  for (unsigned I = 1; I < O.numOperands(); ++I)
    Arguments.push_back((Ty == Ty->Canonical ? Exprs.of(O.operand(I))
                                             : Exprs.as(O.operand(I), Ty))
                            .Text);
  define(O.result(), Exprs.call(O.Spelling, Arguments));
}

/// \p V as a type that the warp's intrinsics have an overload for.
static Code widened(Expressions &Exprs, Value *V) {
  if (V->Ty->isPointer())
    return cast(Exprs.of(V), "unsigned long long");
  return V->Ty->Size < 4 ? cast(Exprs.of(V), "int") : Exprs.of(V);
}

Code Writer::shuffle(Op &O) {
  static constexpr std::array Kinds = {"shfl", "shfl_up", "shfl_down",
                                       "shfl_xor"};
  std::string Kind = Kinds[O.Imm], Lane = Exprs.of(O.operand(2)).Text;
  std::string Width = Exprs.of(O.operand(3)).Text;
  auto Forward = [&](const Code &Value) {
    std::vector<std::string> Arguments = {Exprs.of(O.operand(0)).Text,
                                          Value.Text, Lane};
    if (!O.operand(3)->is(32))
      Arguments.push_back(Width);
    return Exprs.call("__" + Kind + "_sync", Arguments);
  };
  Code Value = widened(Exprs, O.operand(1));
  if (!O.IsReversed)
    return Forward(Value);
  if (!O.IsDivergent)
    return Exprs.helper(Kind + "_adjoint", {Value.Text, Lane, Width});
  return Exprs.helper("shfl_any_adjoint",
                      {Value.Text, Forward(Exprs.helper("lane_id", {})).Text});
}

void Writer::writeTiles(Op &O) {
  static constexpr std::array Names = {"multiply_tiles", "multiply_gated_tiles",
                                       "transpose_tile"};
  std::vector<std::string> Arguments;
  for (const Tile &T : operandTiles(O)) {
    std::vector<std::string> Elements;
    for (Value *V : T.Elements)
      Elements.push_back(Exprs.of(V).Text);
    Arguments.push_back(
        Exprs
            .helper(T.IsDerivative ? "derivative_tile" : "factor_tile",
                    Elements,
                    llvm::utostr(T.Rows) + ", " + llvm::utostr(T.Columns))
            .Text);
  }
  Arguments.push_back(declareResults(O));
  line(Exprs.helper(Names[O.Imm], Arguments).Text + ";");
}

Code Writer::collective(Op &O) {
  static constexpr std::array Barriers = {
      "__syncthreads", "__syncthreads_count", "__syncthreads_and",
      "__syncthreads_or"};
  static constexpr std::array Votes = {"__all_sync", "__any_sync",
                                       "__ballot_sync", "__match_any_sync"};
  switch (O.Code) {
  case Opcode::GridBarrier:
    return {"::cooperative_groups::this_grid().sync()"};
  case Opcode::WarpBarrier:
    return {"__syncwarp()"};
  case Opcode::Barrier:
    return Exprs.call(Barriers[O.Imm],
                      O.numOperands() ? Exprs.of(O.operand(0)).Text : "");
  case Opcode::Shuffle:
    return shuffle(O);
  default:
    bool IsMatch = O.kind<VoteKind>() == VoteKind::Match;
    return Exprs.call(Votes.at(O.Imm), {Exprs.of(O.operand(0)).Text,
                                        (IsMatch ? widened(Exprs, O.operand(1))
                                                 : Exprs.of(O.operand(1)))
                                            .Text});
  }
}

void Writer::write(Op &O) {
  if (isLane(O) && O.kind<Sharing>() != Sharing::Neighbouring)
    return writeLane(O);
  if (O.is(Opcode::Tiles))
    return writeTiles(O);
  if (O.isCollective())
    return O.Results.empty() ? line(collective(O).Text + ";")
                             : define(O.result(), collective(O));
  switch (O.Code) {
  case Opcode::If:
    return writeIf(O);
  case Opcode::For:
  case Opcode::While:
    return writeLoop(O);
  case Opcode::Call:
    return writeCall(O);
  case Opcode::Accumulate:
  case Opcode::Exchange:
    return writeUpdate(O);
  case Opcode::Atomic:
    return writeAtomic(O);
  case Opcode::Alloca:
    return declareObject(O.result(), O.Ty, "", O.Imm);
  case Opcode::Store: {
    Place To = Exprs.cell(O.operand(0), O.operand(1)->Ty, true, O.IsVolatile);
    return line(assignment(To.Object.Text, To.Ty, O.operand(1)));
  }
  case Opcode::Push: {
    std::vector<std::string> Record;
    for (Value *V : O.operands())
      Record.push_back(Exprs.of(V).Text);
    return line(Exprs.call("tape.push", Record).Text + ";");
  }
  case Opcode::Pop:
    return line("tape.pop(" + declareResults(O) + ");");
  case Opcode::Allocate:
  case Opcode::Free:
  case Opcode::Launch:
  case Opcode::Copy:
  case Opcode::Fill:
  case Opcode::External:
    if (O.Results.empty())
      return line(Exprs.substitute(O) + ";");
    return define(O.result(), {Exprs.substitute(O), Binding::Conditional});
  default:
    break;
  }
  if (O.Results.size() == 2) {
    std::string Angle = Exprs.of(O.operand(0)).Text;
    return line(Exprs.call(mathName(O), {Angle, declareResults(O, "&")}).Text +
                ";");
  }
  Value *V = O.result();
  if (V->Ty->isPointer()) {
    Place P = Exprs.computePlace(O);
    return line(name(V, F.module().pointerTo(P.Ty, P.IsConst)) + " = " +
                P.Address.Text + ";");
  }
  Value *Carrier = Plan.carrierOf(V);
  bool IsImplicit =
      O.is(Opcode::Convert) && V->Ty->isInt() && O.operand(0)->Ty->isInt();
  Code Text = IsImplicit ? Exprs.of(O.operand(0)) : Exprs.compute(O);
  if (!Carrier)
    return define(V, Text);
  line(assignmentOf(Exprs.of(Carrier).Text, O, Text));
  Exprs.bind(V, Exprs.of(Carrier));
}

void Writer::write(Block &B) {
  for (Op &O : B.Ops)
    if (Plan.isStatement(O)) {
      if (SourceLine Own = F.module().lineOf(O.Loc);
          Own.Number && !O.is(Opcode::Alloca))
        Source = Own;
      write(O);
    }
}

std::string Writer::finish(llvm::ArrayRef<std::string> Outputs) {
  write(*F.Body);
  for (auto [I, V] : llvm::enumerate(F.Body->yield()->operands()))
    line((Outputs.empty() ? "return " : Outputs[I] + " = ") +
         Exprs.as(V, V->Ty->Canonical).Text + ";");
  return Out;
}

} // namespace clad::emit
