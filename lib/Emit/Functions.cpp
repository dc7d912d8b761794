//===- Functions.cpp - Signatures and prologues ---------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Registers.h"
#include "Analysis/SharedLayout.h"
#include "Emit/Emit.h"
#include "Emit/Writer.h"
#include "llvm/Support/FormatVariadic.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clad::emit {
using namespace ir;
namespace {

/// What a program needs besides its arguments.
struct Needs {
  bool Tape = false, Scratch = false;
  /// Exact sums, and whether some may be in shared memory.
  bool Exact = false, ExactInBlock = false;
  /// The type of its watch, if it has one.
  std::string Watch;

  void add(Function &F) {
    F.Body->walk([&](Op &O) {
      if (O.Role == Role::Watch && !O.Spelling.empty())
        Watch = O.Spelling;
      Exact |= O.Role == Role::ExactSum;
      ExactInBlock |= O.Role == Role::ExactSum && O.Imm;
      Tape |= O.is(Opcode::Push) || O.is(Opcode::Pop);
      Scratch |= O.Role == Role::FiniteCheck || O.is(Opcode::Scratch) ||
                 llvm::any_of(O.operands(), [](Value *V) {
                   return V->Var && V->Var->IsAdjoint &&
                          V->Var->Where != Space::Shared;
                 });
    });
  }
};

std::string signature(llvm::StringRef Head,
                      llvm::ArrayRef<std::string> Params) {
  constexpr size_t Width = 96;
  std::string Text = Head.str() + "(";
  size_t LineStart = 0;
  for (auto [I, Param] : llvm::enumerate(Params)) {
    Text += I ? "," : "";
    if (Text.size() - LineStart + Param.size() > Width) {
      LineStart = Text.size();
      Text += "\n    ";
    } else if (I) {
      Text += " ";
    }
    Text += Param;
  }
  return Text + ")";
}

bool isCopy(const Parameter &Info) { return Info.IsByValue && !Info.IsAdjoint; }

/// Left to itself, ptxas may take far more registers than the live values need,
/// which leaves few warps to hide latency. Gives the launch bounds that prevent
/// that, or nothing.
std::string boundsForOccupancy(Function &Kernel, bool IsLarge) {
  constexpr unsigned RegisterFile = 65536, MostBlocks = 16, FitsAnyBlock = 72;
  auto Has = [&](auto Test) { return Kernel.any(Test); };
  auto Within = [&](unsigned Limit, unsigned Threads) {
    return llvm::formatv("{0}, {1}", Threads,
                         std::clamp<unsigned>(RegisterFile / Limit /
                                                  llvm::alignTo(Threads, 32),
                                              1, MostBlocks))
        .str();
  };
  if (unsigned Limit = Kernel.MostRegisters)
    return Within(Limit, Kernel.MaxThreads
                             ? Kernel.MaxThreads
                             : llvm::alignDown(RegisterFile / Limit, 128));
  if (Has([](Op &O) { return O.is(Opcode::Alloca) || O.is(Opcode::Call); }))
    return "";
  unsigned Peak = peakRegisters(Kernel);
  // A loop of lookups waits for memory, so two full blocks should be resident.
  constexpr unsigned FitsFullBlocks = 48;
  if (!Kernel.MaxThreads && Peak <= FitsFullBlocks &&
      Has([](Op &O) { return O.Role == Role::OpenTable; }) &&
      Has([](Op &O) { return O.isLoop() && isInLoop(O); }))
    return "1024, clad::detail::resident_full_blocks";
  if (!Kernel.MaxThreads)
    return Peak <= FitsAnyBlock && Has([](Op &O) { return O.is(Opcode::Push); })
               ? "1024"
               : "";
  // The count includes addresses and conditions that ptxas computes again.
  bool IsBrief = Peak <= 100 && Has(isBlockBarrier) &&
                 !Has([](Op &O) { return O.isLoop(); });
  unsigned Needed = IsBrief ? Peak / 2 : Peak * 2 / 3;
  for (unsigned Limit : {40, 64, 96, 128, 168})
    if (IsLarge && Needed > 32 && Needed <= Limit)
      return Within(Limit, Kernel.MaxThreads);
  return "";
}

std::string kernelHead(Function &Kernel, bool IsLarge, bool IsPrimal) {
  std::string Bounds =
      Kernel.MaxThreads ? std::to_string(Kernel.MaxThreads) : "";
  // The general kernel must fit any block that the primal does. With a grid
  // barrier it must also fit as many at once, which may fill a multiprocessor.
  if (!Kernel.HasDistinctArguments && !IsPrimal) {
    if (Bounds.empty())
      Bounds = "1024";
    Kernel.Body->walk([&](Op &O) {
      if (O.is(Opcode::GridBarrier))
        Bounds = "1024, clad::detail::resident_full_blocks";
    });
  }
  if (std::string Tight = Kernel.HasDistinctArguments
                              ? boundsForOccupancy(Kernel, IsLarge)
                              : "";
      !Tight.empty())
    Bounds = Tight;
  // Given only the first bound, ptxas may spill a crowded kernel down to 32
  // registers.
  if (!Bounds.empty() && !llvm::is_contained(Bounds, ',') &&
      peakRegisters(Kernel) > MostRegisters / 2)
    Bounds += ", 1";
  return "__global__ void " +
         (Bounds.empty() ? "" : "__launch_bounds__(" + Bounds + ") ") +
         Kernel.Name;
}

/// The parameters of \p Kernel that overlap no other, as the launcher has shown
/// or, inside a kernel, the user has promised.
llvm::DenseSet<Value *> restrictable(Function &Kernel) {
  llvm::DenseSet<Value *> Found;
  for (auto [Param, Info] : llvm::zip_equal(Kernel.Body->Args, Kernel.Params))
    if (Kernel.IsInKernel && Info.IsRestrict)
      Found.insert(Param);
  if (!Kernel.HasDistinctArguments)
    return Found;
  PointsTo Mem(Kernel);
  bool Orders = false;
  for (Function *F : Kernel.reachable())
    F->Body->walk([&](Op &O) {
      Orders |= O.isBarrier() || O.IsVolatile ||
                (O.is(Opcode::External) && !O.IsPure);
    });
  for (Value *Param : Kernel.Body->Args) {
    const ObjectSet &Objects = Mem.targets(Param);
    // The compiler moves accesses through such a pointer across barriers.
    if (Objects.count() == 1 && Mem[Objects.find_first()].IsVisible &&
        !Mem[Objects.find_first()].IsIsolated &&
        Mem.aliasesOf(Objects) == Objects &&
        !(Orders && Objects.intersects(Mem.total().Writes)))
      Found.insert(Param);
  }
  return Found;
}

void declareShared(Function &Kernel, Writer &Body) {
  SharedLayout Layout(Kernel);
  Expressions &Exprs = Body.expressions();
  std::vector<std::string> Cleared;
  if (!Layout.Offsets.empty()) {
    if (Kernel.HasDistinctArguments) {
      Body.line("char *extra = " +
                Exprs.helper("extra_shared_memory", {"launch"}).Text + ";");
    } else {
      std::string Room = Body.claim("room");
      Body.line("clad::detail::spillable_shared_memory " + Room + "(launch);");
      Body.line("char *extra = " + Room + ".get();");
    }
    Cleared.emplace_back("extra, launch.shared_bytes");
  }
  for (Value *V : Layout.Variables) {
    const Global &Var = *V->Var;
    if (Var.IsDynamic || Layout.Offsets.contains(V)) {
      Code Start = Exprs.helper("dynamic_shared_memory", {});
      if (Var.IsAdjoint)
        Start = {"extra + " + std::to_string(Layout.Offsets[V]),
                 Binding::Additive};
      const Type *Element = Var.Ty->isArray() ? Var.Ty->Element : Var.Ty;
      const Type *Ty = Kernel.module().pointerTo(Element);
      Body.line(Body.name(V, Ty) + " = " + cast(Start, spell(Ty)).Text + ";");
      continue;
    }
    // An adjoint is cleared in whole words, and may be read as the primal is.
    uint64_t Align = std::max<uint64_t>(Var.Align, Var.IsAdjoint ? 4 : 1);
    // Neighbouring elements can then be loaded together.
    if (Kernel.HasDistinctArguments && Var.Ty->Size >= 16)
      Align = std::max<uint64_t>(Align, 16);
    Body.declareObject(V, Var.Ty,
                       Align > Var.Ty->Align ? "__shared__ __align__(" +
                                                   std::to_string(Align) + ") "
                                             : "__shared__ ",
                       false);
    if (Var.IsAdjoint)
      Cleared.push_back("(void *)" + Exprs.of(V).in(Binding::Unary) + ", " +
                        std::to_string(Var.Ty->Size));
  }
  for (const std::string &Range : Cleared)
    Body.line(Exprs.helper("clear_together", Range).Text + ";");
  if (!Cleared.empty())
    Body.line("__syncthreads();");
}

class ProgramWriter {
public:
  ProgramWriter(Function &Entry, llvm::StringRef Suffix, bool IsPrimal)
      : Entry(Entry), Functions(Entry.reachable()),
        IsLarge(llvm::is_contained(
            llvm::ArrayRef(VariantSuffixes)
                .slice(FirstAlternative, CautiousVariant - FirstAlternative),
            Suffix)),
        IsPrimal(IsPrimal) {
    Context.OnDevice = Entry.isOnDevice();
    Context.InKernel = Entry.IsInKernel;
    Context.Reserved.reserve(Entry.Name);
    Needs InCallees;
    for (Function *F : Functions) {
      All.add(*F);
      F->Body->walk([&](Op &O) {
        if (O.is(Opcode::Math))
          Context.Reserved.reserve(mathName(O));
      });
      if (F == &Entry)
        continue;
      InCallees.add(*F);
      F->Name = Context.Reserved.claim(F->Name + Suffix.str());
    }
    auto Pass = [&](const char *Qualifier, const char *Type, const char *Name) {
      Context.Used.insert(Type);
      Context.ExtraArguments.emplace_back(Name);
      ExtraParameters.push_back(std::string(Qualifier) + Type + " &" + Name);
    };
    if (InCallees.Tape)
      Pass("", tapeType(), "tape");
    if (!InCallees.Watch.empty()) {
      Context.ExtraArguments.emplace_back("watch");
      ExtraParameters.push_back(InCallees.Watch + " &watch");
    }
    if (InCallees.Exact)
      Pass("const ", "exact_sums", "exact");
    if (Entry.UsesDevice) {
      Pass("", "device_program", "program");
      Context.Scratch = "program";
    } else if (InCallees.Scratch && Entry.IsKernel)
      Pass("const ", "launch_context", "launch");
    else if (InCallees.Scratch)
      Pass("", "host_scratch", "scratch");
  }

  /// Declarations that must come first, and are of no interest to a reader.
  std::string Labels;

  std::string run(Helpers &Used) {
    llvm::DenseSet<Value *> Restricted = restrictable(Entry);
    std::string Prototypes, Callees;
    for (Function *F : llvm::drop_begin(Functions))
      Callees += defineCallee(*F, Prototypes);
    std::string Text = Prototypes + (Prototypes.empty() ? "" : "\n") + Callees +
                       defineEntry(Restricted);
    Used.insert(Context.Used.begin(), Context.Used.end());
    return Text;
  }

private:
  const char *tapeType() const {
    if (Entry.IsInKernel)
      return "thread_tape";
    return Entry.IsKernel ? "device_tape" : "host_tape";
  }

  static std::string define(Function &F, const std::string &Head,
                            const std::string &Body) {
    const Module &M = F.module();
    std::string Place = lineDirective(M, M.lineOf(F.Loc));
    return Place + Head + " {\n" + Body + Place + "}\n" +
           lineDirective(M, {"<clad>", 1});
  }

  std::string defineCallee(Function &F, std::string &Prototypes) {
    Writer Body(F, Context);
    std::vector<std::string> Params, Outputs;
    for (Value *Param : F.Body->Args)
      Params.push_back(Body.name(Param, Param->Ty->Canonical));
    llvm::append_range(Params, ExtraParameters);
    Values Results = F.Body->yield()->operands();
    for (unsigned I = 0; Results.size() > 1 && I < Results.size(); ++I) {
      Outputs.push_back(Body.claim("result"));
      Params.push_back(spell(Results[I]->Ty->Canonical, "&" + Outputs.back()));
    }
    std::string Head = Entry.isOnDevice() ? "static __device__ " : "static ";
    if (F.IsStage)
      Head += "__noinline__ ";
    if (Results.size() != 1)
      Head += "void " + F.Name;
    else if (Results[0]->Ty->isPointer())
      Head += "auto " + F.Name;
    else
      Head += spell(Results[0]->Ty, F.Name);
    Head = signature(Head, Params);
    if (Results.size() == 1 && Results[0]->Ty->isPointer())
      Head += " -> " + spell(Results[0]->Ty->Canonical);
    Prototypes += Head + ";\n";
    return define(F, Head, Body.finish(Outputs)) + "\n";
  }

  std::string defineEntry(const llvm::DenseSet<Value *> &Restricted) {
    Writer Body(Entry, Context);
    std::vector<std::string> Params;
    for (auto [Param, Info] : llvm::zip_equal(Entry.Body->Args, Entry.Params)) {
      std::string Name = Body.claim(Param->Name);
      bool IsRecord = Entry.IsKernel && isCopy(Info);
      const Type *Ty = IsRecord ? Param->Ty->Element : Param->Ty;
      if (IsRecord)
        Body.expressions().bind(Param, Place::named({Name}, Ty, false));
      else
        Body.expressions().bindVariable(Param, Name, Ty);
      bool IsRestrict = Restricted.contains(Param) && Ty == Ty->Canonical;
      Params.push_back(spell(Ty, (IsRestrict ? "__restrict__ " : "") + Name));
    }
    if (Entry.IsKernel) {
      if (!IsPrimal) {
        Context.Used.insert("launch_context");
        Params.emplace_back("launch_context launch");
      }
      if (All.Exact) {
        Context.Used.insert("exact_sums");
        Body.line("if (launch.is_settling) return "
                  "exact_sums::settle(launch.memory);");
      }
      declareShared(Entry, Body);
      if (All.Exact)
        Body.line(std::string("exact_sums exact(launch") +
                  (All.ExactInBlock ? ", true" : "") +
                  (All.ExactInBlock && !SharedLayout(Entry).Offsets.empty()
                       ? ", extra);"
                       : ");"));
    } else if (Entry.UsesDevice) {
      Params.emplace_back("device_program &program");
    } else if (All.Scratch) {
      Context.Used.insert("host_scratch");
      Body.line("host_scratch scratch;");
    }
    if (!All.Watch.empty())
      Body.line(All.Watch + (Entry.IsKernel ? " watch(launch);" : " watch;"));
    if (All.Tape) {
      Context.Used.insert(tapeType());
      Body.line(tapeType() +
                std::string(Entry.IsKernel ? " tape(launch);" : " tape;"));
    }
    Values Results = Entry.Body->yield()->operands();
    std::string Head = signature(
        Entry.IsKernel
            ? kernelHead(Entry, IsLarge, IsPrimal)
            : spell(Results.empty() ? Entry.module().voidTy() : Results[0]->Ty,
                    Entry.Name),
        Params);
    if (Entry.IsInKernel)
      Head = "__device__ __forceinline__ " + Head;
    if (Entry.IsKernel && Entry.Original)
      Labels = Head + labelOf(Entry.Label, Entry.Name) + ";\n";
    return define(Entry, Head, Body.finish({}));
  }

  Function &Entry;
  std::vector<Function *> Functions;
  bool IsLarge, IsPrimal;
  ProgramContext Context;
  Needs All;
  std::vector<std::string> ExtraParameters;
};

} // namespace

std::string definitionsOf(Function &Entry, llvm::StringRef Suffix,
                          Preamble &Before, bool IsPrimal) {
  ProgramWriter Program(Entry, Suffix, IsPrimal);
  std::string Text = Program.run(Before.Used);
  Before.Labels += Program.Labels;
  return Text;
}

static std::string stubOf(Function &Kernel, llvm::StringRef Suffix) {
  std::string Name = Kernel.Name + Suffix.str();
  if (Kernel.Original)
    return emptyKernel(Kernel.Label, Name);
  std::vector<std::string> Params;
  for (auto [Param, Info] : llvm::zip_equal(Kernel.Body->Args, Kernel.Params))
    Params.push_back(spell(isCopy(Info) ? Param->Ty->Element : Param->Ty));
  Params.emplace_back("clad::detail::launch_context");
  return signature("__global__ void " + Name, Params) + " {}\n";
}

std::string stubsOf(Function &Kernel, const Variants &All) {
  std::string Text;
  for (auto [Own, Suffix] : llvm::zip_equal(All, VariantSuffixes))
    if (!Own.Kernel)
      Text += stubOf(Kernel, Suffix);
  return Text;
}

std::string addressesOf(llvm::StringRef Name) {
  std::string Text = "&" + Name.str() + "_plan, {";
  for (llvm::StringRef Suffix : VariantSuffixes)
    Text += ("(const void *)" + Name + Suffix + ", ").str();
  return Text + "}";
}

std::string Preamble::text() const {
  std::string Text;
  for (const std::string &Name : Used)
    Text += "using clad::detail::" + Name + ";\n";
  return Text + Labels;
}

} // namespace clad::emit
