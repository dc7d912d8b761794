//===- Remarks.cpp - Tells the user what a gradient kernel does -----------===//

#include "Driver/Remarks.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"

#include "llvm/ADT/StringExtras.h"

namespace clad {
using namespace ir;
namespace {

class Remarker {
public:
  Remarker(Function &Kernel, const Variant *Large, const Options &Opts,
           Diagnostics &Diags)
      : Kernel(Kernel), Mem(Kernel), Large(Large), Opts(Opts), Diags(Diags) {}

  void run() {
    for (const std::string &Decision :
         Large ? Large->Decisions : std::vector<std::string>())
      passed(Kernel.Loc, Decision);
    Kernel.walkAll([&](Op &O) {
      if (!isFallback(O))
        visit(O);
    });
  }

private:
  void say(Diag Kind, Location Loc, const llvm::Twine &Text) {
    std::string Plain = Text.str();
    // What both kernels do alike is said once.
    if (Large && llvm::any_of(Diags.all(), [&](const Diagnostic &D) {
          return D.Loc.Raw == Loc.Raw &&
                 llvm::StringRef(D.Message).starts_with(Plain);
        }))
      return;
    Diags.report(Kind, Loc, (Large ? "in a large launch, " : "") + Plain);
  }
  void passed(Location Loc, const llvm::Twine &Text) {
    if (Opts.RemarksPassed)
      say(Diag::Passed, Loc, Text);
  }
  void missed(Location Loc, const llvm::Twine &Text) {
    if (Opts.RemarksMissed)
      say(Diag::Missed, Loc, Text);
  }

  /// Whether \p O is the slower code for a launch that a pass does not suit.
  static bool isFallback(Op &O) {
    Op *Outer = O.parentOp();
    return Outer &&
           ((Outer->is(Opcode::If) && O.Parent == Outer->Regions[1] &&
             (O.Unroll == 1 || Outer->operand(0)->Name == "broadcasts")) ||
            isFallback(*Outer));
  }

  /// Empty unless \p Element is in an adjoint that threads can share.
  std::string adjointAt(Value *Element) const {
    for (unsigned Id : Mem.targets(Element)) {
      const MemoryObject &Object = Mem[Id];
      if (Object.IsAdjoint && Object.Where != Space::Local)
        return "'" +
               (Object.Root->Var ? Object.Root->Var->Name : Object.Root->Name) +
               "'";
    }
    return "";
  }

  static bool comesFromData(Value *V, unsigned Depth = 0) {
    constexpr unsigned MaxDepth = 8;
    return V->Def && Depth < MaxDepth && !V->Def->is(Opcode::External) &&
           ((V->Def->is(Opcode::Load) && !V->Ty->isPointer()) ||
            V->Ty->isReal() ||
            llvm::any_of(
                V->Def->operands(),
                [&](Value *X) { return comesFromData(X, Depth + 1); }));
  }

  const char *whyAtomic(Op &O) const {
    if (!Opts.Ownership)
      return "plain updates are switched off";
    if (O.function() != &Kernel)
      return "it is in a function that is not inlined";
    if (Mem.targets(O.operand(0)).count() > 1)
      return "the pointer may lead to more than one array";
    if (comesFromData(O.operand(0)))
      return "the index depends on data";
    return "other threads may use the same element";
  }

  void visitSum(Op &O, const std::string &Name) {
    std::string Start = Name + " is ";
    if (O.operand(1)->Def && O.operand(1)->Def->isLoop())
      Start += "summed in a register, and then ";
    auto Kind = O.kind<Sharing>();
    if (Kind == Sharing::Block)
      return passed(O.Loc,
                    Start + "summed over the block, with one atomic for each");
    if (Kind == Sharing::Neighbouring) {
      passed(O.Loc,
             Start + "summed over the warp, with one atomic for each element");
      if (isInLoop(O) && !isInvariant(O.operand(0), *O.parentOp()))
        missed(O.Loc, Name +
                          " is summed over the warp in every iteration: the "
                          "iterations are "
                          "few, depend on each other, or have other effects");
      return;
    }
    passed(O.Loc, Start + "updated atomically");
    missed(O.Loc, Name + " needs atomics: " + whyAtomic(O));
  }

  void visitRecord(Op &O) {
    llvm::SmallVector<std::string> Names;
    uint64_t Bytes = 0;
    for (Value *V : O.operands()) {
      Bytes += V->Ty->Size;
      if (!V->Name.empty() && !llvm::is_contained(Names, "'" + V->Name + "'"))
        Names.push_back("'" + V->Name + "'");
    }
    passed(O.Loc, llvm::Twine(Bytes) + " bytes go on the tape" +
                      (Names.empty() ? "" : ": ") + llvm::join(Names, ", "));
    Op *L = O.parentOp();
    if (!L)
      return missed(O.Loc, "the tape is needed: the function is recursive, or "
                           "too large to inline");
    Effects Does = Mem.effectsOf(*L);
    missed(
        O.Loc,
        llvm::Twine("the tape is needed: ") +
            (Does.Synchronises
                 ? "the loop synchronises, so it cannot be replayed"
             : Mem.aliasesOf(Does.Reads).intersects(Mem.total().Writes)
                 ? "the loop reads memory that is overwritten, so it cannot "
                   "be replayed"
                 : "each iteration depends on the one before, and they may be "
                   "many"));
  }

  void visit(Op &O) {
    if (O.is(Opcode::Push))
      return visitRecord(O);
    if (O.is(Opcode::If) && O.operand(0)->Name == "broadcasts")
      return passed(O.Loc, "the seed of this sum is broadcast");
    if (O.is(Opcode::Shuffle) && !O.IsReversed && O.parentOp() &&
        O.parentOp()->isLoop() &&
        llvm::any_of(O.parentOp()->Results,
                     [](Value *V) { return V->Name == "passed"; }))
      return passed(O.Loc,
                    "the sums for this loop's elements pass from lane to lane");
    if (O.is(Opcode::Store)) {
      Value *Root = decompose(O.operand(0)).Root;
      llvm::StringRef Array = Root->Name;
      if (Root->definedBy(Opcode::Alloca) && Array.consume_back("_saved"))
        return passed(O.Loc, "'" + Array + "' is saved in a local array");
    }
    if (O.is(Opcode::External) && O.numOperands()) {
      std::string Name = adjointAt(
          O.operand(O.operand(0)->Ty->isPointer() ? 0 : O.numOperands() > 1));
      if (O.Role == Role::HandOver)
        passed(O.Loc,
               Name + " is handed to the neighbour that owns the element");
      if (O.Role != Role::AddToTable)
        return;
      passed(O.Loc, Name + " is updated atomically, in shared memory if the "
                           "launch is large");
      missed(O.Loc, Name + " needs atomics: " + whyAtomic(O));
      return;
    }
    std::string Name = isAccess(O) ? adjointAt(O.operand(0)) : "";
    if (Name.empty())
      return;
    if (O.is(Opcode::Accumulate))
      visitSum(O, Name);
    else if (O.is(Opcode::Exchange))
      missed(O.Loc, Name + " is cleared atomically: " + whyAtomic(O));
    else if (O.is(Opcode::Store) && !O.operand(1)->is(0))
      passed(O.Loc, Name + " is updated without atomics");
  }

  Function &Kernel;
  PointsTo Mem;
  const Variant *Large;
  const Options &Opts;
  Diagnostics &Diags;
};

} // namespace

void remarkOn(Function &Kernel, const Variant *Large, const Options &Opts,
              Diagnostics &Diags) {
  if (Opts.RemarksPassed || Opts.RemarksMissed)
    Remarker(Kernel, Large, Opts, Diags).run();
}

} // namespace clad
