//===- ParallelLoops.cpp - Parallel loops as calls of the runtime ---------===//
//
// Each pass over a CUDA file writes the bodies anew, and the host finds their
// kernels by name. A name holds a hash of all that the host relies on, so that
// passes which see different code fail to launch instead of computing wrongly.
//
//===----------------------------------------------------------------------===//

#include "Host/ParallelLoops.h"

#include "Analysis/Clobbers.h"
#include "Analysis/KernelUses.h"
#include "Canonicalize/Passes.h"
#include "Emit/Emit.h"
#include "Host/AroundLoops.h"
#include "Host/LoopBodies.h"
#include "Host/ParallelSteps.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace clad {
using namespace ir;
using llvm::formatv;

static std::string replaced(llvm::StringRef Text, llvm::StringRef Old,
                            llvm::StringRef New) {
  return llvm::join(llvm::split(Text, Old), New);
}

static std::string braced(llvm::ArrayRef<std::string> Items) {
  return "{" + llvm::join(Items, ", ") + "}";
}

namespace {

/// The text of an External, with its operands.
class CallText {
public:
  std::string operand(Value *V, Effect Does = Effect::None) {
    Operands.push_back(V);
    Effects.push_back(Does);
    return "$" + std::to_string(Operands.size() - 1);
  }
  /// The same, as exactly the type \p Ty.
  std::string as(const Type *Ty, Value *V, Effect Does) {
    std::string Text = operand(V, Does);
    return Ty->isPointer() ? "(" + spell(Ty) + ")" + Text : Text;
  }
  Op *finish(Op &Place, const std::string &Text, const Type *Ty = nullptr) {
    return Builder(&Place).inert(Text, Operands, Ty, Effects);
  }

private:
  Values Operands;
  EffectList Effects;
};

class LoopWriter {
public:
  LoopWriter(Function &Entry, const GradientRequest &Request, bool IsReverse,
             PassRunner &Passes)
      : Entry(Entry), M(Entry.module()), Request(Request), IsReverse(IsReverse),
        Passes(Passes), Diags(Passes.Diags), Mem(Entry), Order(Entry, Mem, {}) {
    Entry.walkAll([&](Op &O) {
      Times[&O] = Ops.size();
      Ops.push_back(&O);
      if (O.Role == Role::Reversed)
        Reverses[O.Data[0]] = &O;
    });
  }

  std::string run() {
    llvm::MapVector<Op *, ReversedBody> Reversed;
    for (Op *O : Ops)
      if (O->Role == Role::Remember && Reverses.contains(O->Data[0]))
        findNeeds(*O, Reversed[O] = reverseBody(*O, Passes));
    if (Request.AdjointOnly)
      refuseLastingWrites();
    if (Diags.hasErrors())
      return "";
    findLogged();
    for (Op *O : Ops)
      announce(*O);
    watchBytes();
    for (Op *O : Ops) {
      if (O->Role == Role::Parallel)
        writeLoop(*O);
      else if (Reversed.contains(O))
        writeReverse(*O, Reversed[O]);
      else if (O->Role == Role::Remember)
        O->replaceWith(M.undefined(O->result()->Ty));
    }
    return Definitions;
  }

  emit::Preamble Before;

private:
  /// The locals of a callee are gone by the time of its reverse.
  bool isPassing(Op &O, Value *V) const {
    return O.function() != &Entry && !Mem.allTargets(V, [](auto &At) {
      return At.Kind != MemoryObject::Local;
    });
  }

  /// The flags of a clad::detail::kokkos::use that are of the primal.
  std::string flagsOf(Op &O, unsigned I) const {
    ParallelLoop L(O);
    Value *V = L.argument(I);
    bool Reads = mayRead(L.effect(I));
    bool MayChange = Reads && L.bytes(I)->is(ParallelLoop::Unknown) &&
                     !Reaches.contains({&O, I}) &&
                     (isPassing(O, V) ||
                      Order.isWrittenAfter(O, Mem.aliasesOf(Mem.targets(V))));
    return std::string(Reads, 'i') + std::string(L.writes(I), 'w') +
           std::string(mayAccess(L.effect(I)) && isPassing(O, V), 'l') +
           std::string(MayChange, 'n');
  }

  /// The loops that the log must know: those that are reversed, and those that
  /// write what a logged one uses.
  void findLogged() {
    for (size_t Known = -1;
         std::exchange(Known, Logged.size()) != Logged.size();) {
      for (Op *O : Ops) {
        if (O->Role != Role::Parallel || !isParallelStep(*O))
          continue;
        ParallelLoop L(*O);
        ObjectSet Used, Written;
        for (unsigned I = 0; I < L.size(); ++I)
          if (mayAccess(L.effect(I)))
            (L.writes(I) ? Written : Used) |=
                Mem.aliasesOf(Mem.targets(L.argument(I)));
        if ((IsReverse && Entry.UsesDevice) || isReversed(*O) ||
            Written.intersects(Needed))
          Needed |= Logged[O] = Used | Written;
      }
    }
    for (auto &[O, Objects] : Logged)
      for (unsigned I = 0; I < ParallelLoop(*O).size(); ++I)
        PlainFlags[{O, I}] = flagsOf(*O, I);
  }

  bool isReversed(Op &Loop) const {
    Op *Before = Loop.previous();
    while (Before && Before->Role != Role::Remember &&
           Before->Role != Role::Parallel)
      Before = Before->previous();
    return Before && Before->Role == Role::Remember &&
           Reverses.contains(Before->Data[0]);
  }

  /// Whether a logged loop may have used one of \p Objects when \p O runs.
  bool mayFollowLoop(Op &O, const ObjectSet &Objects) const {
    auto Nest = [](Op *Inner) {
      Op *Outermost = Inner;
      for (; Inner; Inner = Inner->parentOp())
        Outermost = Inner->isLoop() ? Inner : Outermost;
      return Outermost;
    };
    return llvm::any_of(Logged, [&](const auto &Each) {
      Op *Loop = Each.first;
      return Each.second.intersects(Objects) &&
             (Loop->function() != &Entry || O.function() != &Entry ||
              Times.at(Loop) < Times.at(&O) || Nest(Loop) == Nest(&O));
    });
  }

  /// Notes the buffers that the reverse of a loop reads, and their adjoints.
  void findNeeds(Op &O, ReversedBody &Body) {
    ParallelLoop L(O);
    for (auto [I, Flags] : llvm::enumerate(Body.Flags)) {
      Value *V = L.argument(I);
      const ObjectSet &Objects = Mem.targets(V);
      // The runtime knows the extents of CUDA's allocations.
      bool MayBeOfCuda = Entry.UsesDevice && !Mem.allTargets(V, [](auto &At) {
        return At.Kind == MemoryObject::Local ||
               (At.Kind == MemoryObject::Heap && !At.Root->Def->Imm);
      });
      if (!Flags.empty() && L.bytes(I)->is(ParallelLoop::Unknown) &&
          !MayBeOfCuda &&
          (isPassing(O, V) || Order.isWrittenAfter(O, Objects) ||
           (Order.isWrittenAfter(O, Mem.aliasesOf(Objects)) &&
            !(Reaches[{&O, I}] = reachingBody(O, I, Passes)))))
        Diags.report(
            Diag::ActiveExternal, O.Loc, "this parallel loop",
            "it reads '" + L.parameter(I)->Name +
                "', which may be overwritten or freed later, through a "
                "pointer of unknown extent; capture a View instead");
      Flags += flagsOf(O, I) + std::string(O.Data[1 + I], 'a');
    }
    for (Value *V : Reverses[O.Data[0]]->operands()) {
      Adjoints |= Mem.targets(V);
      // The clearing of a local cannot be put off.
      if (Body.Gathered && !Mem.allTargets(V, [](auto &At) {
            return At.Kind != MemoryObject::Local;
          }))
        Body.Gathered->AddedAndCleared.clear();
    }
  }

  void refuseLastingWrites() {
    auto IsCallers = [&](Value *V) {
      return !Mem.allTargets(
          V, [](auto &At) { return !At.isOutside() || !At.Root; });
    };
    for (Op *O : Ops) {
      bool Lasts = O->is(Opcode::Store) && IsCallers(O->operand(0)) &&
                   O->operand(1)->Ty->isPointer();
      for (unsigned I = 0;
           O->Role == Role::Parallel && I < ParallelLoop(*O).size(); ++I)
        Lasts |= ParallelLoop(*O).writes(I) &&
                 Mem.allTargets(ParallelLoop(*O).argument(I),
                                [](auto &At) { return !At.IsAdjoint; }) &&
                 IsCallers(ParallelLoop(*O).argument(I));
      if (Lasts)
        return Diags.report(Diag::CannotRestore, O->Loc);
    }
  }

  /// Tells the runtime of a write to what a logged loop uses, and has the host
  /// wait for the loops that may be adding to what it touches.
  void announce(Op &O) {
    if (Logged.empty() || !O.Regions.empty() || O.isPure() ||
        (O.Role == Role::Parallel && isParallelStep(O)) ||
        O.is(Opcode::Launch) || O.is(Opcode::Call) ||
        O.Role == Role::Remember || O.Role == Role::Reversed)
      return;
    Builder B(&O);
    auto Announce = [&](Value *Pointer, Value *Bytes) {
      if (!Mem.aliasesOf(Mem.targets(Pointer)).intersects(Needed))
        return;
      if (Bytes->is(ParallelLoop::Unknown))
        B.inert("kokkos::writes_anything()", {});
      else
        B.notify("kokkos::writes($0, $1)", {Pointer, Bytes});
    };
    if (O.Role == Role::Transfer)
      return Announce(O.operand(0), O.operand(2));
    if (O.isStep()) {
      unsigned Width = O.is(Opcode::Copy) ? 4 : 3;
      if (Mem.aliasesOf(Mem.targets(O.operand(0))).intersects(Needed))
        B.notify("kokkos::writes($0, $1 * ($3 - 1) + $2)",
                 {O.operand(0), O.operand(1), O.operand(Width),
                  O.operand(Width + 1)});
      return;
    }

    Effects Does = Mem.effectsOf(O);
    // What is known to be harmless writes only what it is given.
    bool IsExact = O.IsInert;
    if (IsExact && !O.TouchesDerivatives) {
      Does = {};
      for (auto [V, Effect] : llvm::zip(O.operands(), O.Effects))
        if (mayAccess(Effect))
          (mayWrite(Effect) ? Does.Writes : Does.Reads) |= Mem.targets(V);
    }
    ObjectSet Touched = Does.Reads | Does.Writes;
    if (mayFollowLoop(O, Does.Writes)) {
      if (isAccess(O))
        Announce(
            O.operand(0),
            M.constant(M.intTy(), static_cast<int64_t>(accessedType(O)->Size)));
      else
        B.inert("kokkos::writes_anything()", {});
    }
    if ((IsExact ? Touched : Mem.aliasesOf(Touched)).intersects(Adjoints) &&
        !(isAccess(O) && accessedType(O)->isPointer()))
      B.inert("kokkos::wait()", {});
  }

  /// A copy of bytes takes no derivatives along. Whether floating-point values
  /// lie in them is known only at run time.
  void watchBytes() {
    auto IsByte = [](Value *Param) {
      const Type *Ty = Param->Ty->Element;
      return Ty->isInt() && Ty->Size == 1;
    };
    auto IsReal = [](Value *Param) {
      return Param->Ty->Element->contains(Type::Real);
    };
    auto ForEachBuffer = [&](auto Visit) {
      for (Op *O : Ops)
        for (unsigned I = 0;
             O->Role == Role::Parallel && I < ParallelLoop(*O).size(); ++I)
          if (mayAccess(ParallelLoop(*O).effect(I)))
            Visit(Builder(O), ParallelLoop(*O), I);
    };
    bool MovesBytes = false;
    ForEachBuffer([&](Builder B, ParallelLoop L, unsigned I) {
      if (!IsByte(L.parameter(I)))
        return;
      B.notify("kokkos::moves_bytes($0, $1)", {L.argument(I), L.bytes(I)});
      MovesBytes = true;
    });
    ForEachBuffer([&](Builder B, ParallelLoop L, unsigned I) {
      if (MovesBytes && L.writes(I) && IsReal(L.parameter(I)))
        B.notify("kokkos::writes_reals($0, $1)", {L.argument(I), L.bytes(I)});
    });
  }

  /// Defines \p Bodies, and returns the name to which each adds its suffix.
  /// \p Facts is what the host relies on besides their parameters.
  std::string define(llvm::ArrayRef<std::pair<Function *, const char *>> Bodies,
                     llvm::StringRef Kind, std::string Facts) {
    constexpr llvm::StringLiteral Placeholder = "__clad_body";
    for (Value *Param : Bodies[0].first->Body->Args)
      Facts += Param->Ty->isPointer() ? "*" : spell(Param->Ty);
    std::string Text;
    for (auto [Body, Suffix] : Bodies) {
      Body->Name = Placeholder.str() + Suffix;
      shortenNames(*Body);
      Text += emit::definitionsOf(*Body, "_of" + Body->Name, Before) + "\n";
    }
    // The passes may print a body differently, so its text is no part of a
    // name.
    std::string Name = formatv("{0}_{1}{2}_{3:x-4}", Request.Name, Kind,
                               ++Count, llvm::xxh3_64bits(Facts) % 0x10000);
    Text = replaced(Text, "__device__ __forceinline__ ",
                    "__host__ __device__ inline ");
    Text = replaced(Text, "static __device__ ", "static __host__ __device__ ");
    Text = replaced(Text, "_of" + Placeholder.str(), "_of_" + Name);
    Definitions += replaced(Text, Placeholder, Name);
    return Name;
  }

  /// The place for \p Count sums, or null.
  std::string sumsFor(Op &O, CallText &Call, const Type *Ty, unsigned Count,
                      Value *&Array) {
    if (!Count)
      return "nullptr";
    Array = Builder(&O).allocaOf(M.arrayOf(Ty, Count), "sums");
    return Call.operand(Array, Effect::Write);
  }

  static Value *sumAt(Op &O, Value *Array, unsigned Number) {
    Builder B(&O);
    const Type *Ty = Array->Ty->Element->Element;
    return B.load(
        B.index(Array, B.module().constant(B.module().intTy(), Number), Ty),
        Ty);
  }

  static bool isRepeatable(Function &Body) {
    return !findUnrepeatable(Body) && !Body.any([](Op &O) {
      return O.is(Opcode::External) && !O.IsPure && O.Role != Role::Exit;
    });
  }

  /// Logs a loop that has no reverse.
  Value *rememberPlain(Op &O) {
    ParallelLoop L(O);
    CallText Call;
    std::string Policy = formatv("*(const {0} *){1}", O.Text,
                                 Call.operand(O.operand(0), Effect::Read));
    llvm::SmallVector<std::string> Uses;
    for (unsigned I = 0; I < L.size(); ++I)
      if (L.argument(I)->Ty->isPointer())
        Uses.push_back(useOf(O, I, PlainFlags.at({&O, I}), Policy, Call));
    return Call
        .finish(O, "kokkos::remember(" + Policy + ", " + braced(Uses) + ")",
                M.intTy(64, false))
        ->result();
  }

  void writeLoop(Op &O) {
    ParallelLoop L(O);
    CallText Call;
    Value *Sums = nullptr;
    std::string Text = formatv("*(const {0} *){1}, ", O.Text,
                               Call.operand(O.operand(0), Effect::Read));
    Text += sumsFor(O, Call, O.Results.empty() ? nullptr : O.result()->Ty,
                    O.Results.size(), Sums);
    for (unsigned I = 0; I < L.size(); ++I)
      Text += ", " + Call.as(L.parameter(I)->Ty, L.argument(I), L.effect(I));
    llvm::SmallVector<std::pair<Function *, const char *>> Parts = {
        {&summingBody(O, Passes), ""}};
    bool IsReversed = Remembered;
    if (IsReversed)
      Parts.emplace_back(&loggingBody(O, Passes), "_logged");
    else if (Logged.contains(&O))
      Remembered = rememberPlain(O);
    std::string Facts;
    for (Effect E : O.Effects)
      Facts += std::to_string(static_cast<int>(E));
    std::string Name = define(Parts, "loop", Facts);
    if (Value *Loop = std::exchange(Remembered, nullptr))
      Text = formatv(
          "kokkos::run_remembered<bodies::{0}, bodies::{0}{1}, {2}>({3}, {4})",
          Name, IsReversed ? "_logged" : "", isRepeatable(*Parts[0].first),
          Call.operand(Loop), Text);
    else
      Text = formatv("kokkos::run<bodies::{0}>({1})", Name, Text);
    Call.finish(O, Text);
    Values Results;
    for (unsigned I = 0; I < O.Results.size(); ++I)
      Results.push_back(sumAt(O, Sums, I));
    O.replaceWith(Results);
  }

  static std::string textOf(const Polynomial &P,
                            llvm::function_ref<std::string(unsigned)> Name) {
    llvm::SmallVector<std::string> Terms;
    for (const auto &[Product, Factor] : P.Terms) {
      Terms.push_back(std::to_string(Factor));
      for (unsigned Number : Product)
        Terms.back() += " * (long)" + Name(Number);
    }
    return Terms.empty() ? "0" : llvm::join(Terms, " + ");
  }

  static std::string textOf(llvm::ArrayRef<Axis> Axes,
                            llvm::function_ref<std::string(unsigned)> Name) {
    llvm::SmallVector<std::string> Parts;
    for (const Axis &A : Axes) {
      std::string Width = textOf(A.Widths[0], Name);
      for (const Polynomial &Other : llvm::drop_begin(A.Widths))
        Width = formatv("::clad::detail::max<long>({0}, {1})", Width,
                        textOf(Other, Name));
      Parts.push_back("{" + textOf(A.Stride, Name) + ", " + Width + ", " +
                      std::to_string(A.Pitch) + ", " +
                      std::to_string(A.Dimension) + "}");
    }
    return braced(Parts);
  }

  /// A clad::detail::kokkos::stencil.
  static std::string textOf(const GatheredBody &Split,
                            llvm::function_ref<std::string(unsigned)> Name) {
    llvm::SmallVector<std::string> Shifts, Conditions, Elements;
    for (auto [Least, Most] : Split.Shifts)
      Shifts.push_back(braced({std::to_string(Least), std::to_string(Most)}));
    for (const std::vector<Axis> &Axes : Split.Conditions)
      Conditions.push_back(textOf(Axes, Name));
    for (const auto &[Position, Terms] : Split.AddedAndCleared) {
      llvm::SmallVector<std::string> Form;
      for (const Polynomial &Term : Terms)
        Form.push_back(textOf(Term, Name));
      Form[0] += " + (long)" + Name(Position);
      Elements.push_back(braced(Form));
    }
    return braced({braced(Shifts), braced(Conditions), braced(Elements)});
  }

  /// Defines the functions of \p Body, and gives the statement that runs them.
  std::string reverseCall(Op &Remember, const ReversedBody &Body,
                          const std::string &Loop,
                          llvm::ArrayRef<std::string> Arguments,
                          const std::string &Conditions) {
    llvm::SmallVector<std::pair<Function *, const char *>> Parts = {
        {Body.Tuned, ""}, {Body.General, "_general"}};
    std::string Shape;
    if (const auto &Split = Body.Gathered) {
      Parts.append({{Split->Gather, "_gather"}, {Split->Rest, "_rest"}});
      Shape = textOf(*Split, [&](unsigned Position) {
        return Arguments[Position - Split->Shifts.size() + Body.Sums.empty()];
      });
    }
    std::string Name = define(Parts, "reverse",
                              llvm::join(Body.Flags, ",") + Conditions + Shape);
    std::string Text = formatv(
        "kokkos::reverse<{0}, bodies::{1}, bodies::{1}_general>({2}, {3})",
        Remember.Text, Name, Loop, llvm::join(Arguments, ", "));
    if (!Body.Gathered)
      return Text;
    return formatv("if (!kokkos::gather<{0}, bodies::{1}_gather, "
                   "bodies::{1}_rest, {2}, {3}>({4}, {5}, {6})) {7}",
                   Remember.Text, Name, Body.Gathered->IsFirstFastest,
                   Passes.Opts.AssumeLarge, Loop, Shape,
                   llvm::join(Arguments, ", "), Text);
  }

  /// The clad::detail::kokkos::use of argument \p I.
  std::string useOf(Op &Remember, unsigned I, const std::string &Flags,
                    const std::string &Policy, CallText &Call) {
    ParallelLoop L(Remember);
    std::string Pointer = Call.operand(L.argument(I), Effect::Read);
    Function *Reach = Reaches.lookup({&Remember, I});
    if (!Reach)
      return braced({Pointer, Call.operand(L.bytes(I)), '"' + Flags + '"'});
    std::string Arguments;
    for (unsigned J = 0; J < L.size(); ++J)
      Arguments += ", " + Call.as(L.parameter(J)->Ty, L.argument(J),
                                  L.writes(J) ? Effect::Read : L.effect(J));
    return formatv("kokkos::measured<bodies::{0}>({1}, {2}, \"{3}\"{4})",
                   define({{Reach, ""}}, "reach", ""), Policy, Pointer, Flags,
                   Arguments);
  }

  void writeReverse(Op &Remember, const ReversedBody &Body) {
    ParallelLoop L(Remember);
    Op &O = *Reverses[Remember.Data[0]];
    CallText First, Second;
    std::string Policy =
        formatv("*(const {0} *){1}", Remember.Text,
                First.operand(Remember.operand(0), Effect::Read));
    llvm::SmallVector<std::string> Uses;
    llvm::DenseMap<unsigned, unsigned> Buffers;
    for (unsigned I = 0; I < L.size(); ++I) {
      if (!L.argument(I)->Ty->isPointer())
        continue;
      Buffers[I] = Uses.size();
      Uses.push_back(useOf(Remember, I, Body.Flags[I], Policy, First));
    }
    auto TextOf = [&](llvm::ArrayRef<std::vector<Axis>> All) {
      llvm::SmallVector<std::string> Each;
      for (const std::vector<Axis> &Axes : All)
        Each.push_back(textOf(Axes, [&](unsigned Position) {
          return First.operand(L.argument(Position - L.rank()));
        }));
      return braced(Each);
    };
    std::string Conditions = TextOf(Body.Conditions);
    std::string Independence =
        Body.Independence ? "true, " + TextOf(*Body.Independence) : "false, {}";

    Value *Sums = nullptr;
    std::string Loop = Second.operand(O.operand(0));
    Value *Later = Passes.Opts.Sums && Body.SumType == M.realTy()
                       ? deferSums(O, Body.Sums)
                       : nullptr;
    llvm::SmallVector<std::string> Arguments = {
        Later ? "kokkos::later<" + std::to_string(Body.Sums.size()) + ">{" +
                    Second.operand(Later) + "}"
              : sumsFor(O, Second, Body.SumType, Body.Sums.size(), Sums)};
    for (auto [I, Param] :
         llvm::zip_equal(Body.Inputs, llvm::ArrayRef(Body.Tuned->Body->Args)
                                          .take_back(Body.Inputs.size())))
      Arguments.push_back(
          Buffers.contains(I)
              ? formatv("({0})kokkos::before({1}, {2})", spell(Param->Ty), Loop,
                        Buffers[I])
                    .str()
              : Second.as(Param->Ty, O.operand(I + 1), O.Effects[I + 1]));
    Second.finish(
        O, formatv("kokkos::reverse_step({0}, [&] {{ {1}; })", Loop,
                   reverseCall(Remember, Body, Loop, Arguments, Conditions)));
    Values Results;
    for (Value *Result : O.Results)
      Results.push_back(M.constant(Result->Ty, 0));
    for (auto [I, Number] : llvm::enumerate(Body.Sums))
      if (!Later)
        Results[Number] =
            Builder(&O).convert(sumAt(O, Sums, I), Results[Number]->Ty);
    O.replaceWith(Results);
    Remembered =
        First
            .finish(Remember,
                    formatv("kokkos::remember({0}, {1}, {2}, {3})", Policy,
                            braced(Uses), Conditions, Independence),
                    Remember.result()->Ty)
            ->result();
    Remembered->Name = "loop";
    Remember.replaceWith(Remembered);
  }

  Function &Entry;
  Module &M;
  const GradientRequest &Request;
  bool IsReverse;
  PassRunner &Passes;
  Diagnostics &Diags;
  PointsTo Mem;
  Clobbers Order;
  std::vector<Op *> Ops;
  llvm::DenseMap<int64_t, Op *> Reverses;
  llvm::DenseMap<Op *, size_t> Times;
  /// With what each may use, all of which is Needed.
  llvm::MapVector<Op *, ObjectSet> Logged;
  llvm::DenseMap<std::pair<Op *, unsigned>, std::string> PlainFlags;
  ObjectSet Needed, Adjoints;
  /// What measures each plain pointer whose memory may change by another name.
  llvm::DenseMap<std::pair<Op *, unsigned>, Function *> Reaches;
  /// The runtime's number for the loop that comes next, if it is reversed.
  Value *Remembered = nullptr;
  std::string Definitions;
  unsigned Count = 0;
};

} // namespace

/// Has the runtime find the shadows that go by addresses, in any memory space.
static void redirectScratch(Op &O) {
  // A loop cannot leave it to the program to find a shadow later.
  if (O.Text == "program.adjoint_of($0)")
    O.Text = "program.derivative_of($0, $0)";
  if (!llvm::StringRef(O.Text).contains("scratch"))
    return;
  llvm::StringRef Level = O.Text;
  O.Text = "kokkos::shadow_of(scratch, $0, " +
           (Level.consume_front("clad::detail::tangent_in(scratch, $0, ")
                ? "1 + " + Level.str()
                : "0)");
}

std::string writeParallelLoops(Function &Entry, const GradientRequest &Request,
                               bool IsReverse, PassRunner &Passes) {
  if (Entry.isOnDevice() || Passes.Diags.hasErrors() || !Entry.any([](Op &O) {
        return O.Role == Role::Parallel || O.Role == Role::Fresh ||
               countsReference(O);
      }))
    return "";
  if (Passes.Opts.Deterministic && hasParallelLoops(Entry))
    Passes.Diags.report(Diag::MayVary, Entry.Loc,
                        "Kokkos chooses the order of sums and atomics");
  LoopWriter Writer(Entry, Request, IsReverse, Passes);
  std::string Bodies = Writer.run();
  Entry.walkAll([](Op &O) {
    if (O.is(Opcode::Scratch))
      redirectScratch(O);
  });
  for (Function *F : Entry.reachable())
    cancelCounts(*F->Body);
  Passes.run(Pass::CleanUp, Entry);
  shortenNames(Entry);
  Builder(Entry.Body->front())
      .inert(formatv("kokkos::call __clad_call(/*is_reverse=*/{0}{1})",
                     IsReverse, Entry.UsesDevice ? ", &program.log()" : "")
                 .str(),
             {});

  // The runtime has these in a form for any back end.
  for (const char *Name : {"thread_tape", "add_to_argument", "add_to_parameter",
                           "exchange_argument"})
    Writer.Before.Used.erase(Name);
  return "namespace kokkos = clad::detail::kokkos;\nnamespace bodies {\n"
         "using namespace kokkos::bodies;\n" +
         Writer.Before.text() + "\n" + Bodies + "}\n\n";
}

} // namespace clad
