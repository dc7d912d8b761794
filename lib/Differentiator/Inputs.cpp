//===- Inputs.cpp - Differentiation by single numbers ---------------------===//

#include "Differentiator/Inputs.h"

#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

llvm::DenseMap<Function *, Values>
passEverywhere(Function &Entry, llvm::ArrayRef<Value *> Shared) {
  llvm::DenseMap<Function *, Values> Known;
  for (Function *F : Entry.reachable()) {
    Values Own;
    for (Value *V : Shared)
      Own.push_back(F == &Entry ? V : F->addParam(V->Ty, V->Name));
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Call))
        for (Value *V : Own)
          O.addOperand(V);
    });
    Known[F] = Own;
  }
  return Known;
}

void disownEscapingBlocks(Function &Entry) {
  Module &M = Entry.module();
  PointsTo Mem(Entry);
  ObjectSet Outside;
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Mem[Id].isOutside())
      Outside.set(Id);
  Global Mailbox;
  Mailbox.Name = "new_block";
  Mailbox.Spelling = "clad::detail::new_block";
  Mailbox.Ty = M.pointerTo(M.voidTy());
  for (unsigned Id : Mem.closureOf(Outside)) {
    Op *O = Mem[Id].Kind == MemoryObject::Heap ? Mem[Id].Root->Def : nullptr;
    // The tangent at an address may be that of an earlier block, which only a
    // store replaces.
    if (!O || O->Role == Role::Calloc)
      continue;
    Builder B(O);
    Value *Cell = M.createGlobal(Mailbox);
    B.inert("*$1 = " + O->Text, {O->operand(0), Cell}, nullptr,
            {Effect::None, Effect::Write});
    O->replaceWith(B.load(Cell, O->result()->Ty));
  }
}

void changeResult(Op &O,
                  llvm::function_ref<Value *(Builder &, Value *)> Change) {
  Builder Before(&O);
  ValueMap Unchanged;
  O.replaceWith(Change(Before, Before.clone(O, Unchanged)->result()));
}

void changeParameter(Builder &B, Value *Param,
                     llvm::function_ref<Value *(Builder &, Value *)> Change) {
  Block &Body = *Param->Owner;
  unsigned Position = Param->position();
  Value *Given = Body.addArg(Param->Ty, Param->Name);
  Body.Args.pop_back();
  Body.Args[Position] = Given;
  Param->Name.clear();
  Param->replaceWith(Change(B, Given));
}

static Value *addressOf(Builder &B, Value *Param, const Input &In) {
  Module &M = B.module();
  Value *Pointer = Param;
  for (auto [Hop, Step] : llvm::enumerate(In.Path)) {
    auto [Offset, Ty] = Step;
    if (Hop)
      Pointer = B.load(Pointer, In.Path[Hop - 1].second);
    auto Size = static_cast<int64_t>(Ty->Size);
    bool IsWhole = Offset % Size == 0;
    Pointer = B.index(Pointer,
                      M.constant(M.intTy(64), IsWhole ? Offset / Size : Offset),
                      IsWhole ? Ty : M.intTy(8));
  }
  return Pointer;
}

/// Whether \p O does anything to \p Objects but load from them, or may read a
/// number of type \p Ty there as something else.
static bool disturbs(Op &O, const ObjectSet &Objects, const Type *Ty,
                     const PointsTo &Mem) {
  if (O.isOpaque())
    return (O.isStep() || O.isUnknown() || O.Role == Role::Rule) &&
           llvm::any_of(O.operands(), [&](Value *V) {
             return Mem.reachableFrom(V).intersects(Objects);
           });
  if (!isAccess(O) || !Mem.targets(O.operand(0)).intersects(Objects))
    return false;
  if (!O.is(Opcode::Load))
    return true;
  const Type *Loaded = O.result()->Ty;
  if (Loaded == Ty || Loaded->isPointer())
    return false;
  const Type *Declared = Mem[Objects.find_first()].Declared;
  return Declared->contains([](const Type &Part) { return Part.IsUnion; }) ||
         !Declared->contains(
             [&](const Type &Part) { return Part.Canonical == Loaded; });
}

namespace {

class Perturber {
public:
  Perturber(Function &Entry, llvm::ArrayRef<Value *> Extra, Perturbation Delta)
      : Entry(Entry), M(Entry.module()), Extra(Extra), Delta(Delta),
        Start(Entry.Body->front()) {}

  void add(const Input &In, int64_t First, Diagnostics &Diags) {
    Value *Param = Entry.Body->Args[In.Parameter];
    Value *Number = M.constant(M.intTy(64), First);
    if (In.Path.empty())
      return changeParameter(Start, Param, [&](Builder &B, Value *V) {
        return B.add(V, Delta(B, Extra, Number, V->Ty));
      });

    Range R{addressOf(Start, Param, In), In.Path.back().second->Canonical,
            Number, static_cast<int64_t>(In.Count)};
    PointsTo Mem(Entry);
    const ObjectSet &Objects = Mem.targets(R.Address);
    if (!Entry.any([&](Op &O) { return disturbs(O, Objects, R.Ty, Mem); }))
      perturbLoads(R, Mem);
    else if (Entry.IsKernel)
      Diags.report(Diag::WrittenInput, Entry.Loc, Param->Name);
    else
      perturbElements(R);
  }

private:
  struct Range {
    Value *Address;
    const Type *Ty;
    Value *First;
    int64_t Count;
  };

  /// Once the perturbation is 0, these stores change nothing and are removed.
  void perturbElements(const Range &R) {
    auto Perturb = [&](Builder &B, Value *Element) {
      Value *Cell = B.index(R.Address, Element, R.Ty);
      Value *Old = B.load(Cell, R.Ty);
      Value *More = Delta(B, Extra, B.add(R.First, Element), R.Ty);
      B.store(Cell, B.add(Old, More))->Role = Role::Seed;
    };
    if (R.Count == 1)
      return Perturb(Start, Start.constantLike(R.First, 0));
    Loop Each(*Start.createFor(Start.constantLike(R.First, 0),
                               Start.constantLike(R.First, R.Count),
                               Start.constantLike(R.First, 1)));
    Builder Inside(Each.body(), Entry.Loc);
    Perturb(Inside, Each.variable());
  }

  /// Memory that is only read needs no tangent: a load tests its address.
  void perturbLoads(const Range &R, const PointsTo &Mem) {
    std::vector<Op *> Loads;
    Entry.walkAll([&](Op &O) {
      if (O.is(Opcode::Load) && O.result()->Ty == R.Ty &&
          Mem.targets(O.operand(0)).intersects(Mem.targets(R.Address)))
        Loads.push_back(&O);
    });
    Values Shared(Extra);
    Shared.push_back(R.Address);
    auto Known = passEverywhere(Entry, Shared);
    for (Op *Load : Loads) {
      llvm::ArrayRef<Value *> Own = Known.at(Load->function());
      changeResult(*Load, [&](Builder &B, Value *V) {
        Value *Cell = Load->operand(0), *Bytes = distance(B, Cell, Own.back());
        Value *Size = B.constantLike(Bytes, static_cast<int64_t>(R.Ty->Size));
        Value *Zero = B.constantLike(Bytes, 0);
        Value *Hits =
            R.Count == 1 && !Bytes->isConstant()
                ? B.binary(Opcode::Eq, Cell, Own.back())
                : B.both(B.binary(Opcode::Ge, Bytes, Zero),
                         B.binary(Opcode::Lt, Bytes,
                                  B.mul(Size, B.constantLike(Size, R.Count))));
        if (Hits->is(0))
          return V;
        return B.guarded(
            Hits,
            [&](Builder &In) {
              Value *Element =
                  R.Count == 1 ? Zero : In.binary(Opcode::Div, Bytes, Size);
              return In.add(V, Delta(In, Own.drop_back(),
                                     In.add(R.First, Element), R.Ty));
            },
            V);
      });
    }
  }

  Value *distance(Builder &B, Value *To, Value *From) {
    Address There = decompose(To), Here = decompose(From);
    if (There.Root == Here.Root && There.Offset && Here.Offset)
      return M.constant(M.intTy(64), *There.Offset - *Here.Offset);
    return B.distance(To, From);
  }

  Function &Entry;
  Module &M;
  llvm::ArrayRef<Value *> Extra;
  Perturbation Delta;
  Builder Start;
};

} // namespace

void perturbInputs(Function &Entry, llvm::ArrayRef<Input> Inputs,
                   llvm::ArrayRef<Value *> Extra, Perturbation Delta,
                   Diagnostics &Diags) {
  int64_t First = 0;
  for (const Input &In : Inputs) {
    Perturber(Entry, Extra, Delta).add(In, First, Diags);
    First += static_cast<int64_t>(In.Count);
  }
}

} // namespace clad
