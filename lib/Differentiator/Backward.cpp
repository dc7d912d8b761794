//===- Backward.cpp - What a kernel must be to run after its primal -------===//

#include "Differentiator/Backward.h"

#include "Analysis/AccessMap.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {

using namespace ir;
namespace {

class OverwriteCheck {
public:
  explicit OverwriteCheck(Function &Kernel) : Mem(Kernel), Index(Kernel) {
    Kernel.walkAll([&](Op &O) {
      forEachEdge(O,
                  [&](Value *From, Value *To) { Flows[From].push_back(To); });
      if (O.Regions.empty() && !O.is(Opcode::Yield))
        for (Value *V : O.operands())
          Users[V].push_back(&O);
    });
    for (unsigned Id : Mem.aliasesOf(Mem.total().Writes))
      if (Mem[Id].isOutside())
        Overwritten.set(Id);
  }

  /// Operations must come in the order of the program.
  bool needsOldContents(Op &O) {
    if (O.is(Opcode::Store))
      Stores.push_back(&O);
    if (!O.Regions.empty() || O.is(Opcode::Call) ||
        !Mem.effectsOf(O).Reads.intersects(Overwritten))
      return false;
    if (O.is(Opcode::Atomic))
      return Users.contains(O.result()) || Flows.contains(O.result());
    return !O.is(Opcode::Load) ||
           !(isOnlyAddedTo(O) || llvm::any_of(Stores, [&](Op *Store) {
               return isSameElement(*Store, O) &&
                      runsWhenever(*Store, O, Index) && !Sums.contains(Store);
             }));
  }

private:
  bool isSameElement(Op &A, Op &B) {
    return Mem.targets(A.operand(0)).count() == 1 &&
           Mem.targets(A.operand(0)) == Mem.targets(B.operand(0)) &&
           accessedType(A) == accessedType(B) &&
           Index.expand(A.operand(0)) == Index.expand(B.operand(0));
  }

  /// Whether \p Load is the start of a sum that goes back to its element.
  bool isOnlyAddedTo(Op &Load) {
    llvm::SetVector<Value *> Parts;
    llvm::SmallVector<Op *> Ends;
    Parts.insert(Load.result());
    for (size_t I = 0; I < Parts.size(); ++I) {
      Value *V = Parts[I];
      Parts.insert_range(Flows.lookup(V));
      for (Op *User : Users.lookup(V)) {
        bool Adds = User->is(Opcode::Add) ||
                    (User->is(Opcode::Sub) && User->operand(0) == V);
        if (User->is(Opcode::Store) && isSameElement(*User, Load))
          Ends.push_back(User);
        else if (!V->Ty->isReal() ||
                 !(Adds || User->is(Opcode::Convert) ||
                   User->is(Opcode::Select) ||
                   (User->Text == "fma" && User->operand(2) == V)))
          return false;
        else
          Parts.insert(User->result());
      }
    }
    bool Doubles = llvm::any_of(Parts, [&](Value *V) {
      return V->Def && V->Def->isPure() && !V->Def->is(Opcode::Select) &&
             llvm::count_if(V->Def->operands(),
                            [&](Value *X) { return Parts.contains(X); }) > 1;
    });
    Sums.insert_range(Ends);
    return !Doubles;
  }

  PointsTo Mem;
  Indices Index;
  ObjectSet Overwritten;
  llvm::DenseMap<Value *, Values> Flows;
  llvm::DenseMap<Value *, llvm::SmallVector<Op *, 2>> Users;
  std::vector<Op *> Stores;
  /// The stores whose values may hold what the element held before the launch.
  llvm::DenseSet<Op *> Sums;
};

} // namespace

void checkBackward(Function &Kernel, const std::vector<bool> &Selected,
                   Diagnostics &Diags) {
  for (auto [Param, IsSelected] : llvm::zip(Kernel.Body->Args, Selected))
    if (IsSelected && Param->Ty->isPointer() &&
        Param->Ty->Element->contains(Type::Pointer))
      return Diags.report(
          Diag::BadOption, Kernel.Loc, "backward",
          "cannot assign the adjoints behind the pointers in '" + Param->Name +
              "'; use 'adjoint_only'");
  OverwriteCheck Check(Kernel);
  Kernel.any([&](Op &O) {
    if (!Check.needsOldContents(O))
      return false;
    Diags.report(Diag::BadOption, O.Loc, "backward",
                 "runs after the kernel, which may have overwritten what it "
                 "reads here; use 'adjoint_only' before the kernel runs");
    return true;
  });
}

std::map<unsigned, Coverage> countReads(Function &Kernel,
                                        const std::vector<bool> &Selected) {
  PointsTo Mem(Kernel);
  AccessModel Model(Kernel);
  std::map<unsigned, Coverage> Found;
  for (auto [Param, IsSelected] : llvm::zip(Kernel.Body->Args, Selected)) {
    std::vector<Op *> Loads, Stores;
    bool IsRead = false;
    Kernel.Body->walk([&, &Own = Mem.targets(Param)](Op &O) {
      if (O.is(Opcode::Load) && Mem.targets(O.operand(0)) == Own)
        Loads.push_back(&O);
      if (O.is(Opcode::Store) && Mem.targets(O.operand(0)) == Own)
        Stores.push_back(&O);
      IsRead |= O.Regions.empty() && Mem.effectsOf(O).Reads.intersects(Own);
    });
    if (std::optional<Coverage> Bytes =
            IsSelected ? countBytes(Model, IsRead ? Loads : Stores)
                       : std::nullopt)
      Found.emplace(Param->position(), *Bytes);
  }
  return Found;
}

} // namespace clad
