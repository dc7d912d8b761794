//===- Nested.cpp - Gradients as plain code -------------------------------===//
//
// What only a reverse sweep has is rewritten, so that it can be differentiated.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Nested.h"
#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Differentiator/Inputs.h"
#include "llvm/ADT/STLExtras.h"

#include <map>

namespace clad {

using namespace ir;

static void runForwards(Op &For) {
  For.IsReversed = false;
  Builder Before(&For);
  Value *Trips = iterationsOf(Before, For);
  Loop L(For);
  Builder Start(L.body()->front());
  Value *Mirrored = nullptr;
  changeParameter(Start, L.iteration(), [&](Builder &B, Value *Number) {
    return Mirrored = B.sub(B.sub(Trips, B.constantLike(Trips, 1)), Number);
  });
  changeParameter(Start, L.variable(), [&](Builder &B, Value *) {
    return variableAt(B, For, For.operand(0), Mirrored);
  });
}

namespace {

/// An array on the heap that doubles when it is full. The members are the
/// addresses of variables.
struct Stack {
  Value *Data, *Size, *Capacity;

  const Type *element() const { return Data->Ty->Element->Element; }
  static Value *get(Builder &B, Value *Variable) {
    return B.load(Variable, Variable->Ty->Element);
  }

  void release(Builder &B) const {
    Op *Free = B.create(Opcode::Free, get(B, Data));
    Free->Role = Role::Malloc;
    Free->Text = "::free($0)";
  }

  void grow(Builder &B, Value *Used) const {
    constexpr int64_t Fewest = 8;
    const Type *Ty = element();
    Value *Room = B.add(B.add(Used, Used), B.constantLike(Used, Fewest));
    Op *Larger = B.create(
        Opcode::Allocate,
        B.mul(Room, B.constantLike(Room, static_cast<int64_t>(Ty->Size))),
        Data->Ty->Element);
    Larger->Ty = Ty;
    Larger->Role = Role::Malloc;
    Larger->Text = "(" + spell(Data->Ty->Element) + ")::malloc($0)";
    Value *Old = get(B, Data);
    Loop Each(
        *B.createFor(B.constantLike(Used, 0), Used, B.constantLike(Used, 1)));
    Builder Inside(Each.body(), B.Loc);
    Value *To = Inside.index(Larger->result(), Each.variable(), Ty);
    Inside.copy(To, Inside.index(Old, Each.variable(), Ty), Ty);
    release(B);
    B.store(Data, Larger->result());
    B.store(Capacity, Room);
  }

  void push(Builder &B, Value *V) const {
    Value *Used = get(B, Size);
    Builder Full(
        B.createIf(B.binary(Opcode::Eq, Used, get(B, Capacity)))->Regions[0],
        B.Loc);
    grow(Full, Used);
    B.store(B.index(get(B, Data), Used, element()), V);
    B.store(Size, B.add(Used, B.constantLike(Used, 1)));
  }

  Value *pop(Builder &B) const {
    Value *Left =
        B.add(get(B, Size), B.module().constant(Size->Ty->Element, -1));
    B.store(Size, Left);
    return B.load(B.index(get(B, Data), Left, element()), element());
  }
};

} // namespace

/// Each value of each record gets a stack of its own.
static void replaceTape(Function &Gradient) {
  Module &M = Gradient.module();
  Builder Start(Gradient.Body->front()), End(Gradient.Body);
  Values Variables;
  std::map<int64_t, size_t> FirstOf;
  Gradient.walkAll([&](Op &O) {
    if (!O.is(Opcode::Push) || !FirstOf.emplace(O.Imm, Variables.size()).second)
      return;
    for (Value *V : O.operands())
      for (const Type *Ty :
           {M.pointerTo(V->Ty), M.intTy(64, false), M.intTy(64, false)}) {
        Variables.push_back(Start.allocaOf(Ty, "tape"));
        Start.zero(Variables.back(), Ty);
      }
  });
  if (Variables.empty())
    return;
  auto Known = passEverywhere(Gradient, Variables);
  auto StackAt = [](const Values &Own, size_t I) {
    return Stack{Own[I], Own[I + 1], Own[I + 2]};
  };
  Gradient.walkAll([&](Op &O) {
    if (!O.is(Opcode::Push) && !O.is(Opcode::Pop))
      return;
    Builder B(&O);
    const Values &Own = Known.at(O.function());
    Values Popped;
    for (auto [I, V] : llvm::enumerate(O.operands()))
      StackAt(Own, FirstOf.at(O.Imm) + 3 * I).push(B, V);
    while (Popped.size() < O.Results.size())
      Popped.push_back(
          StackAt(Own, FirstOf.at(O.Imm) + 3 * Popped.size()).pop(B));
    O.replaceWith(Popped);
  });
  for (size_t I = 0; I < Variables.size(); I += 3)
    StackAt(Variables, I).release(End);
}

void openReverseSweep(Function &Gradient) {
  replaceTape(Gradient);
  Gradient.walkAll([](Op &O) {
    O.IsCovered = false;
    if (O.is(Opcode::For) && O.IsReversed)
      runForwards(O);
  });
  for (Parameter &Info : Gradient.Params)
    Info = {};
}

bool openUpdates(Function &Entry) {
  auto IsUpdate = [](Op &O) {
    return O.is(Opcode::Accumulate) || O.is(Opcode::Exchange);
  };
  if (!Entry.any(IsUpdate))
    return false;
  PointsTo Mem(Entry);
  Entry.walkAll([&](Op &O) {
    if (!IsUpdate(O))
      return;
    Builder B(&O);
    Value *Element = O.operand(0), *V = O.operand(1);
    if (O.is(Opcode::Accumulate) && Entry.isOnDevice() &&
        !Mem.isIn(Element, Space::Local)) {
      Op *Add = B.create(Opcode::Atomic, {Element, V}, V->Ty);
      Add->setKind(AtomicKind::Add);
      Add->Spelling = "atomicAdd";
      return O.erase();
    }
    Value *Old = B.load(Element, V->Ty);
    B.store(Element, O.Results.empty() ? B.add(Old, V) : V);
    O.replaceWith(O.Results.empty() ? Values() : Values{Old});
  });
  return true;
}

} // namespace clad
