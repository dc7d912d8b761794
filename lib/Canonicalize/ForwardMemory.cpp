//===- ForwardMemory.cpp - Removes needless loads and stores --------------===//

#include "Analysis/Overlap.h"
#include "Canonicalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// Older elements are forgotten, which keeps the pass linear.
constexpr unsigned MostElements = 128;

/// An element whose content is known.
struct Element {
  Value *Pointer;
  Value *Content;
  /// The store that put it there, if it is in this block and yet unread.
  Op *Unread;
};
using Elements = llvm::SmallVector<Element>;

class Forwarder {
public:
  explicit Forwarder(Function &Entry)
      : Mem(Entry), Written(Mem.aliasesOf(Mem.total().Writes)) {}

  void visit(Block &B, Elements Known) {
    for (Element &C : Known)
      C.Unread = nullptr;
    for (Op *O : B.snapshot()) {
      bool IsPlain =
          !O->IsVolatile && (O->is(Opcode::Load) || O->is(Opcode::Store));
      if (IsPlain) {
        visitAccess(*O, Known);
      } else if (!O->isPure()) {
        if (O->is(Opcode::If))
          for (Block *Branch : O->Regions)
            visit(*Branch, Known);
        forget(*O, Known);
        if (O->isLoop())
          visit(*O->Regions[0], Known);
      }
    }
  }

private:
  void visitAccess(Op &O, Elements &Known) {
    Value *Pointer = O.operand(0);
    const Type *Ty = accessedType(O);
    auto *Same = llvm::find_if(Known, [&](const Element &C) {
      const Type *Held = C.Content->Ty;
      return (Held == Ty || (Held->isPointer() && Ty->isPointer())) &&
             Addresses.distance(C.Pointer, Pointer) == 0;
    });
    bool IsKnown = Same != Known.end();
    if (IsKnown && O.is(Opcode::Load))
      return O.replaceWith(Same->Content);
    if (IsKnown && Same->Content->resolve() == O.operand(1))
      return O.erase();

    auto Overlaps = [&](const Element &C) {
      return Addresses.mayTouch(O, C.Pointer, C.Content->Ty);
    };
    if (O.is(Opcode::Load)) {
      for (Element &C : Known)
        if (C.Unread && Overlaps(C))
          C.Unread = nullptr;
      Known.push_back({Pointer, O.result(), nullptr});
    } else {
      if (IsKnown && Same->Unread)
        Same->Unread->erase();
      llvm::erase_if(Known, Overlaps);
      Known.push_back({Pointer, O.operand(1), &O});
    }
    if (Known.size() > MostElements)
      Known.erase(Known.begin());
  }

  void forget(Op &O, Elements &Known) {
    if (Known.empty())
      return;
    Effects Does = Mem.effectsOf(O);
    ObjectSet Changed = Mem.aliasesOf(Does.Writes);
    ObjectSet Read = Mem.aliasesOf(Does.Reads);
    bool Orders = Does.Synchronises || Does.IsObservable;
    llvm::erase_if(Known, [&](Element &C) {
      const ObjectSet &Objects = Mem.targets(C.Pointer);
      if (Objects.intersects(Read))
        C.Unread = nullptr;
      return Objects.intersects(Changed) ||
             (Orders && Objects.intersects(Written) &&
              !Mem.isIn(C.Pointer, Space::Local));
    });
  }

  PointsTo Mem;
  ObjectSet Written;
  Overlap Addresses{Mem};
};

} // namespace

void forwardMemory(Function &Entry) {
  Forwarder Pass(Entry);
  for (Function *F : Entry.reachable())
    Pass.visit(*F->Body, {});
}

} // namespace clad
