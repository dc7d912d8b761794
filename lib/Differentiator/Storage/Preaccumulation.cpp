//===- Preaccumulation.cpp - Carries a small Jacobian forwards ------------===//
//
// Each carried value gets a tangent for each input that it depends on. A chain
// of operations is not applied to each of those: its partial derivatives are
// multiplied together first, and the product scales the tangents once.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Storage/Preaccumulation.h"

#include "Analysis/Control.h"
#include "Differentiator/Partials.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

/// Beyond these, checkpoints and replay take less arithmetic and registers.
constexpr unsigned MostInputs = 4, MostTangents = 12;
/// The values of a shorter loop fit in local arrays.
constexpr uint64_t FewestIterations = 33;

/// The derivative by each input, or null where it is always 0.
using Tangents = std::array<Value *, MostInputs>;
/// A sum of multiples of the tangents of other values.
using Combination = llvm::SmallMapVector<Value *, Value *, 4>;

class Carrier {
public:
  Carrier(Op &O, const Activity &Act) : O(O), L(O), M(O.module()), Act(Act) {}

  bool qualifies() {
    for (Value *V : O.freeValues())
      if (Act.isActive(V))
        Inputs.insert(V);
    for (unsigned I = 0; I < L.size(); ++I)
      if (Act.isActive(L.current(I)) || Act.isActive(L.final(I)))
        State.push_back(I);
    if (Inputs.empty() || Inputs.size() > MostInputs ||
        Inputs.size() * State.size() > MostTangents ||
        O.any([&](Op &Inner) { return !isSmooth(Inner); }))
      return false;
    findSources();
    // A loop that only sums needs no tape either way.
    return O.any([&](Op &Inner) {
      return (Inner.is(Opcode::Mul) || Inner.is(Opcode::Div) ||
              Inner.is(Opcode::Math)) &&
             (Sources.lookup(Inner.result()) & FromState);
    });
  }

  std::vector<JacobianEntry> run() {
    for (auto [J, V] : llvm::enumerate(Inputs))
      Known[V][J] = M.constant(V->Ty, 1);
    llvm::SmallVector<std::array<unsigned, 3>> Added;
    for (unsigned I : State) {
      Value *Current = L.current(I);
      Known[Current] = {};
      for (auto [J, V] : llvm::enumerate(Inputs)) {
        if (!(Sources[L.final(I)] >> J & 1))
          continue;
        unsigned New = L.add(M.constant(Current->Ty, L.initial(I) == V),
                             slopeName(*Current, *V));
        Known[Current][J] = L.current(New);
        Added.push_back({I, static_cast<unsigned>(J), New});
      }
    }
    O.walk([&](Op &Inner) {
      for (Value *V : Inner.operands())
        ++Uses[V];
    });
    visit(*L.body());
    Builder End(L.body(), O.Loc);
    std::vector<JacobianEntry> Entries;
    for (auto [I, J, New] : Added) {
      L.setNext(New, orZero(tangentsOf(End, L.next(I))[J], L.next(I)));
      Entries.push_back({L.final(I), Inputs[J], L.final(New)});
    }
    return Entries;
  }

private:
  /// In Sources, beside a bit for each input.
  static constexpr unsigned FromState = 1U << MostInputs;

  static std::string slopeName(const Value &Of, const Value &By) {
    if (Of.Name.empty() || By.Name.empty())
      return "slope";
    return Of.Name + "_by_" + By.Name;
  }

  Value *orZero(Value *Tangent, Value *Of) {
    return Tangent ? Tangent : M.constant(Of->Ty, 0);
  }

  bool carries(Op &Inner, unsigned I) const {
    return isDifferentiableIn(Inner, I) && Act.isActive(Inner.operand(I)) &&
           Act.isActive(Inner.result());
  }

  bool isSmooth(Op &Inner) const {
    auto IsActive = [&](Value *V) { return Act.isActive(V); };
    if (Inner.is(Opcode::Call) || llvm::any_of(Inner.operands(), [&](Value *V) {
          return IsActive(V) && !V->Ty->isReal();
        }))
      return false;
    if (&Inner == &O || Inner.is(Opcode::If) ||
        llvm::none_of(Inner.Results, IsActive))
      return true;
    if (!Inner.isPure() || Inner.is(Opcode::External) ||
        Inner.is(Opcode::Bitcast) || Inner.Results.size() != 1)
      return false;
    for (unsigned I = 0; I < Inner.numOperands(); ++I)
      if (carries(Inner, I) && slopeOf(Inner, I) == Slope::Singular)
        return false;
    return true;
  }

  void findSources() {
    for (auto [J, V] : llvm::enumerate(Inputs))
      Sources[V] = 1U << J;
    for (unsigned I : State)
      Sources[L.current(I)] = FromState;
    for (bool Changed = true; std::exchange(Changed, false);) {
      auto Flow = [&](Value *From, Value *To) {
        unsigned More = Sources.lookup(From) & ~Sources.lookup(To);
        Sources[To] |= More;
        Changed |= More != 0;
      };
      O.walk([&](Op &Inner) {
        forEachEdge(Inner, Flow);
        for (unsigned I = 0; I < Inner.numOperands(); ++I)
          if (carries(Inner, I))
            Flow(Inner.operand(I), Inner.result());
      });
    }
  }

  static void addTo(Builder &B, Value *&Sum, Value *More) {
    Sum = Sum ? B.add(Sum, More) : More;
  }

  Tangents tangentsOf(Builder &B, Value *V) {
    if (auto It = Known.find(V); It != Known.end())
      return It->second;
    Tangents Sum = {};
    for (auto [Base, Factor] : Pending.lookup(V))
      for (auto [J, T] : llvm::enumerate(Known.at(Base)))
        if (T)
          addTo(B, Sum[J], B.mul(Factor, B.convert(T, V->Ty)));
    return Sum;
  }

  void visit(Block &B) {
    for (Op *Inner : B.snapshot()) {
      if (Inner->is(Opcode::If))
        visitIf(*Inner);
      else if (Inner->isPure() && Inner->Results.size() == 1 &&
               Act.isActive(Inner->result()))
        visitPure(*Inner);
    }
  }

  void visitIf(Op &If) {
    for (Block *Branch : If.Regions)
      visit(*Branch);
    for (auto [I, V] : llvm::enumerate(Values(If.Results))) {
      if (!Act.isActive(V))
        continue;
      Tangents Sides[2];
      for (unsigned Side : {0, 1}) {
        Builder End(If.Regions[Side], If.Loc);
        Sides[Side] = tangentsOf(End, If.Regions[Side]->yield()->operand(I));
      }
      Tangents &Own = Known[V];
      for (unsigned J = 0; J < Inputs.size(); ++J)
        if (Sides[0][J] || Sides[1][J])
          Own[J] = addIfResult(If, orZero(Sides[0][J], V),
                               orZero(Sides[1][J], V), "slope");
    }
  }

  void visitPure(Op &Inner) {
    Builder B(Inner.next());
    B.Loc = Inner.Loc;
    Value *Result = Inner.result();
    Combination Sum;
    Tangents Masked = {};
    bool Masks = false;
    for (auto [I, V] : llvm::enumerate(Inner.operands()))
      Masks |= carries(Inner, I) && slopeOf(Inner, I) == Slope::Masking;
    for (auto [I, V] : llvm::enumerate(Inner.operands())) {
      if (!carries(Inner, I))
        continue;
      auto Through = [&, I = I](Value *D) {
        return B.convert(applyPartial(B, Inner, I, B.convert(D, Result->Ty)),
                         Result->Ty);
      };
      if (Masks) {
        // A factor of 0 would not hide a tangent that is not finite.
        for (auto [J, T] : llvm::enumerate(tangentsOf(B, V)))
          if (T)
            addTo(B, Masked[J], Through(T));
      } else if (Known.contains(V)) {
        addTo(B, Sum[V], Through(M.constant(V->Ty, 1)));
      } else {
        for (auto [Base, Factor] : Pending.lookup(V))
          addTo(B, Sum[Base], Through(Factor));
      }
    }
    Pending[Result] = Sum;
    if (Masks || Uses[Result] > 1 || Sum.size() > Inputs.size()) {
      Tangents Own = Masks ? Masked : tangentsOf(B, Result);
      Known[Result] = Own;
    }
  }

  Op &O;
  Loop L;
  Module &M;
  const Activity &Act;
  llvm::SetVector<Value *> Inputs;
  /// The carried values that are active.
  llvm::SmallVector<unsigned> State;
  llvm::DenseMap<Value *, unsigned> Sources, Uses;
  llvm::DenseMap<Value *, Tangents> Known;
  llvm::DenseMap<Value *, Combination> Pending;
};

} // namespace

std::vector<JacobianEntry> preaccumulate(Op &L, const PointsTo &Mem,
                                         const Activity &Act) {
  if (maxIterations(L).value_or(FewestIterations) < FewestIterations ||
      !Mem.effectsOf(L).isRepeatable())
    return {};
  Carrier Pass(L, Act);
  return Pass.qualifies() ? Pass.run() : std::vector<JacobianEntry>();
}

} // namespace clad
