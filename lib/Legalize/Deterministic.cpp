//===- Deterministic.cpp - Passes for the same bits in every run ----------===//

#include "Legalize/Deterministic.h"

#include "Analysis/PointsTo.h"
#include "Analysis/Uniformity.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;

void electExchangers(Function &Kernel) {
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  std::vector<std::pair<Op *, unsigned>> Common;
  // Threads along an axis that the kernel ignores would race in all that they
  // do.
  unsigned Axes = 1;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Geometry))
      Axes |= 1U << O.Imm % 3;
    if (!O.is(Opcode::Exchange) || O.kind<Sharing>() == Sharing::Owned ||
        O.kind<Sharing>() == Sharing::Unknown || !O.operand(1)->is(0))
      return;
    unsigned Differs = Uniform.of(O.operand(0));
    for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
      Differs |= Uniform.ofControl(*Outer);
    bool IsOfGrid = !Differs && Mem.isIn(O.operand(0), Space::Global);
    if (!(Differs & Uniformity::WithinBlock))
      Common.emplace_back(&O, IsOfGrid ? 6 : 3);
  });
  for (auto [O, Coordinates] : Common) {
    Builder B(O);
    Value *IsFirst = B.module().boolean(true);
    for (unsigned I = 0; I < Coordinates; ++I) {
      if (!(Axes >> I % 3 & 1))
        continue;
      Value *Place = B.geometry(static_cast<Geometry>(I));
      IsFirst = B.both(IsFirst,
                       B.binary(Opcode::Eq, Place, B.constantLike(Place, 0)));
    }
    ValueMap Map;
    O->replaceWith(B.guarded(
        IsFirst,
        [&, O = O](Builder &In) { return In.clone(*O, Map)->result(); },
        O->operand(1)));
  }
}

static bool isSummable(const Type *Ty) {
  return Ty->isReal() && (Ty->Size == 4 || Ty->Size == 8);
}

static bool isAtomicSum(const Op &O) {
  return O.is(Opcode::Atomic) && O.kind<AtomicKind>() <= AtomicKind::Sub &&
         O.result()->Ty->isReal();
}

bool sumsAtomically(Function &Kernel) { return Kernel.any(isAtomicSum); }

namespace {

class ExactSummer {
public:
  ExactSummer(Function &Kernel, Diagnostics &Diags)
      : Kernel(Kernel), Diags(Diags), Mem(Kernel) {}

  void run() {
    Kernel.walkAll([&](Op &O) {
      llvm::for_each(O.operands(), [&](Value *V) { Used.insert(V); });
      if (O.is(Opcode::External) && !O.IsPure) {
        Effects Own = Mem.effectsOf(O);
        Opaque |= Own.Reads;
        Opaque |= Own.Writes;
      } else if (isAccess(O) && !isSummable(accessedType(O)) &&
                 !O.operand(0)->definedBy(Opcode::Field)) {
        Opaque |= Mem.targets(O.operand(0));
      }
    });
    Kernel.walkAll([&](Op &O) {
      if (choose(O)) {
        Sums.insert(&O);
        All |= Mem.aliasesOf(Mem.targets(O.operand(0)));
      }
    });
    for (Function *F : Kernel.reachable()) {
      ObjectSet Pending = F == &Kernel ? ObjectSet() : All;
      findReaders(*F->Body, Pending);
    }
    for (Op *O : Sums)
      lowerSum(*O);
    for (Op *O : Readers)
      lowerReader(*O);
  }

private:
  bool choose(Op &O) {
    if (O.is(Opcode::Accumulate))
      return isSummable(accessedType(O));
    if (!O.is(Opcode::Atomic))
      return false;
    const char *Problem = nullptr;
    if (Used.contains(O.result()))
      Problem = "the result of this atomic depends on the order of threads";
    else if (!isAtomicSum(O))
      return false;
    else if (!isSummable(accessedType(O)))
      Problem = "this atomic sums 16-bit values; sum them as floats";
    else if (Opaque.intersects(Mem.targets(O.operand(0))))
      Problem = "the kernel also uses this atomic's memory as another type, or "
                "in code that cannot be seen";
    if (Problem)
      Diags.report(Diag::MayVary, O.Loc, Problem);
    return !Problem;
  }

  /// Without a race, a sum that an access must see comes before it in the text,
  /// or is in a loop with it.
  void findReaders(Block &B, ObjectSet &Pending) {
    auto Note = [&](Op &O) {
      if (Sums.contains(&O))
        Pending |= Mem.aliasesOf(Mem.targets(O.operand(0)));
      else if (O.is(Opcode::Call))
        Pending |= All;
    };
    for (Op &O : B.Ops) {
      if (O.isLoop())
        O.walk(Note);
      Note(O);
      for (Block *Inner : O.Regions)
        findReaders(*Inner, Pending);
      if (isAccess(O) && !Sums.contains(&O) &&
          O.Role != Role::BesideExactSums && isSummable(accessedType(O)) &&
          Pending.intersects(Mem.targets(O.operand(0))) &&
          !Mem.isIn(O.operand(0), Space::Local))
        Readers.push_back(&O);
    }
  }

  Op *call(Builder &B, const llvm::Twine &Text,
           llvm::ArrayRef<Value *> Operands, const Type *Result = nullptr) {
    Op *O = B.notify(("exact." + Text).str(), Operands, Result);
    O->Role = Role::ExactSum;
    O->Imm = !Mem.isIn(Operands[0], Space::Global);
    return O;
  }

  void lowerSum(Op &O) {
    Builder B(&O);
    std::string Ty = spell(accessedType(O)->Canonical);
    Value *Term = O.operand(1);
    auto Kind =
        O.is(Opcode::Atomic) ? Sharing::Neighbouring : O.kind<Sharing>();
    if (O.is(Opcode::Atomic) && O.kind<AtomicKind>() == AtomicKind::Sub)
      Term = B.unary(Opcode::Neg, Term);
    std::string Method =
        Kind == Sharing::Block
            ? llvm::formatv("add_of_block<{0}, {1}>", Sites++, Ty).str()
            : "add<" + Ty + (Kind == Sharing::Neighbouring ? ", true>" : ">");
    call(B, Method + "($0, $1)", {O.operand(0), Term});
    O.erase();
  }

  void lowerReader(Op &O) {
    Builder B(&O);
    const Type *Ty = accessedType(O);
    bool Overwrites = O.is(Opcode::Store) || O.is(Opcode::Exchange);
    Op *Pending = call(
        B, (Overwrites ? "take<" : "pending<") + spell(Ty->Canonical) + ">($0)",
        O.operand(0), O.Results.empty() ? nullptr : Ty);
    if (O.Results.empty())
      return;
    ValueMap Map;
    O.replaceWith(B.add(B.clone(O, Map)->result(), Pending->result()));
  }

  Function &Kernel;
  Diagnostics &Diags;
  PointsTo Mem;
  llvm::DenseSet<Value *> Used;
  llvm::SetVector<Op *> Sums;
  std::vector<Op *> Readers;
  /// What the sums may go to, and what is used in ways that would miss them.
  ObjectSet All, Opaque;
  unsigned Sites = 0;
};

} // namespace

void sumExactly(Function &Kernel, Diagnostics &Diags) {
  ExactSummer(Kernel, Diags).run();
}

} // namespace clad
