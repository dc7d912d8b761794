//===- WholeProgram.cpp - One analysis of host code and its kernels -------===//

#include "Driver/WholeProgram.h"

#include "Analysis/KernelArguments.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/Rules/Sites.h"
#include "Driver/EndPointers.h"
#include "Transforms/NarrowReals.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace clad {
using namespace ir;
namespace {

bool isDetached(Value *V) { return V->definedBy(Opcode::Detach); }

bool isPointerLoad(const Op &O) {
  return O.is(Opcode::Load) && O.result()->Ty->isPointer();
}

Function *prepared(Function &Flat) {
  Function *Kernel = cloneFunction(Flat);
  inlineCalls(*Kernel);
  Kernel = cloneProgram(*Kernel);
  resolveDetachedPointers(*Kernel);
  localiseStorage(*Kernel);
  cleanUp(*Kernel);
  unpackNarrowMoves(*Kernel);
  recogniseIdioms(*Kernel);
  cleanUp(*Kernel);
  return Kernel;
}

/// A helper may take bytes, though its caller knows better.
void takeTypeFromOperands(Op &Copy) {
  for (unsigned Side : {0, 2}) {
    const Type *Ty = Copy.operand(Side)->Ty->Element->withoutArrays();
    if (Ty->Size > 1 &&
        (Copy.Ty->isVoid() || (!Copy.Ty->contains(Type::Real) &&
                               Copy.Ty->isScalar() && Ty->isReal())))
      Copy.Ty = Ty;
  }
}

/// A step of the program, and what stands for it in the model.
struct Site {
  Op *Step;
  /// Of a launch.
  Op *Call = nullptr;
  /// Of a copy.
  Value *To = nullptr, *From = nullptr;
};

class Analyser {
public:
  Analyser(Function &Host, const std::vector<bool> &Selected)
      : Host(Host), M(Host.module()), Selected(Selected),
        Model(*cloneProgram(Host)), HostSide(Model.reachable()) {}

  WholeProgram run(Diagnostics &Diags, Diagnostics &KernelDiags) {
    buildModel();
    Diagnostics Repeated; // Each gradient reports on its own rules.
    RuleSites Rules(Model, RuleSites::Either, Repeated);
    joinRoamers();
    Memory Mem(Model);
    Activity Act(Model, Mem, Selected);
    for (Function *F : Model.reachable()) {
      bool OnHost = llvm::is_contained(HostSide, F);
      F->Body->walk([&](Op &O) {
        if (Synthetic.contains(&O))
          return;
        Act.diagnose(O, OnHost ? Diags : KernelDiags);
        if (!OnHost && losesShadow(O, Mem, Act))
          KernelDiags.report(Diag::KernelStoresPointer, O.Loc);
      });
    }
    findVariables(Mem, Act);
    inferCopiedTypes(Mem, Act, Diags);
    for (const Site &S : Sites)
      if (S.Call)
        describe(S, Mem, Act);

    return std::move(Result);
  }

private:
  void buildModel() {
    std::vector<Op *> Originals, Copies;
    Host.walkAll([&](Op &O) { Originals.push_back(&O); });
    Model.walkAll([&](Op &O) { Copies.push_back(&O); });
    for (auto [Original, O] : llvm::zip_equal(Originals, Copies)) {
      if (O->Role == Role::Symbol)
        O->replaceWith(O->operand(0));
      if (O->is(Opcode::Launch))
        modelLaunch(*Original, *O);
      if (O->is(Opcode::Copy))
        modelCopy(*Original, *O);
      if (O->isStep())
        O->replaceWith(M.undefined(M.intTy()));
    }
  }

  void modelLaunch(Op &Original, Op &O) {
    LaunchedKernel &K = Result.Kernels[O.Callee];
    if (!K.Kernel) {
      K.Kernel = prepared(*O.Callee);
      K.FirstLaunch = &Original;
      K.Selected.resize(K.Kernel->Params.size());
      K.Facts.Uses.addPrimal(*K.Kernel);
      retractEndPointers(*K.Kernel, K.Facts.Uses);
    }
    Builder B(&O);
    Values Arguments;
    for (Value *V : argumentsOf(O))
      Arguments.push_back(
          V->Ty->isPointer() && isDetached(V) ? B.constantLike(V, 0) : V);
    Op *Call = B.create(Opcode::Call, Arguments);
    Call->Callee = cloneProgram(*K.Kernel);
    placeWithin(*Call->Callee->Body, *Call);
    Sites.push_back({&Original, Call});
  }

  /// Some cell of the object at \p Pointer.
  Value *anywhereIn(Builder &B, Value *Pointer) {
    return B.index(Pointer, M.undefined(M.intTy()), M.intTy(8));
  }

  void move(Builder &B, Value *To, Value *From, const Type *Ty) {
    Value *V = B.load(From, Ty);
    Synthetic.insert_range(llvm::ArrayRef<Op *>{V->Def, B.store(To, V)});
  }

  void modelCopy(Op &Original, Op &O) {
    takeTypeFromOperands(Original);
    if (isDetached(O.operand(0)) || isDetached(O.operand(2)))
      return;
    Builder B(&O);
    Value *To = anywhereIn(B, O.operand(0)),
          *From = anywhereIn(B, O.operand(2));
    const Type *Ty = Original.Ty;
    if (Ty->isVoid() || Ty->contains(Type::Real))
      move(B, To, From, M.realTy());
    if (Ty->isInt())
      move(B, To, From, Ty->Canonical);
    if (mayCopyPointers(Original))
      move(B, To, From, M.pointerTo(M.voidTy()));
    Sites.push_back({&Original, nullptr, To, From});
  }

  /// A pointer that was stored on the device before the call may lead to any of
  /// the caller's memory, which host code may know by another name.
  void joinRoamers() {
    Memory Mem(Model);
    std::vector<Op *> Loads;
    auto IsOutside = [&](Value *Pointer) {
      return !Mem.allTargets(Pointer, [](auto &O) { return !O.isOutside(); });
    };
    for (const Site &S : Sites) {
      if (!S.Call)
        continue;
      S.Call->Callee->walkAll([&](Op &O) {
        if (isPointerLoad(O) && IsOutside(O.operand(0))) {
          Loads.push_back(&O);
          S.Step->Role = Role::Roaming;
        }
      });
    }
    if (Loads.empty())
      return;
    Global Junction;
    Junction.Ty = M.pointerTo(M.voidTy());
    Junction.Where = Space::Shared;
    Value *Hub = M.createGlobal(Junction);
    for (Function *F : HostSide)
      F->Body->walk([&](Op &O) {
        bool Moves = isAccess(O) && accessedType(O)->isReal();
        if (!Moves && !(O.is(Opcode::Call) && O.Callee->IsKernel))
          return;
        for (Value *V : O.operands())
          if (IsOutside(V) && !decompose(V).Root->Var &&
              !V->Ty->Element->contains(Type::Pointer))
            Synthetic.insert(Builder(&O).store(Hub, V));
      });
    for (Op *Load : Loads) {
      Builder B(Load);
      const Type *Element = Load->result()->Ty->Element;
      if (Element->isVoid() || Element->contains(Type::Real))
        move(B, Load->operand(0), Hub, Junction.Ty);
    }
  }

  /// The runtime finds the shadows of the pointers that kernels store, but not
  /// those of the device's heap, and it does not tell the caller's adjoints.
  static bool losesShadow(Op &O, const Memory &Mem, const Activity &Act) {
    if (!O.is(Opcode::Store) || !Act.hasShadow(O.operand(1)))
      return false;
    bool IsOfDeviceHeap = !Mem.allTargets(O.operand(1), [](auto &Object) {
      return Object.Kind != MemoryObject::Heap ||
             !Object.Root->Def->function()->IsKernel;
    });
    for (unsigned Id : Mem.targets(O.operand(0)))
      if (Act.isListed(Id) ||
          (IsOfDeviceHeap && Mem[Id].Where == Space::Global))
        return true;
    return false;
  }

  void findVariables(const Memory &Mem, const Activity &Act) {
    for (unsigned Id = 0; Id < Mem.size(); ++Id) {
      Global *Var =
          Mem[Id].Kind == MemoryObject::Variable ? Mem[Id].Root->Var : nullptr;
      if (!Var || Var->Side == Global::Host)
        continue;
      Var->IsSelected =
          Mem.reachableFrom(Mem[Id].Root).intersects(Act.shadowed());
      if (Var->Side != Global::Hidden &&
          (!Var->IsConst || Var->Ty->contains(Type::Pointer)))
        Result.Variables.insert(Var);
    }
  }

  /// Gives each untyped copy the one type of real that its objects are used as.
  void inferCopiedTypes(const Memory &Mem, const Activity &Act,
                        Diagnostics &Diags) {
    std::map<unsigned, std::set<const Type *>> UsedAs;
    Model.walkAll([&](Op &O) {
      if (isAccess(O) && accessedType(O)->isReal() && !Synthetic.contains(&O))
        for (unsigned Id : Mem.targets(O.operand(0)))
          UsedAs[Id].insert(accessedType(O));
    });
    for (bool IsLast : {false, true}) {
      for (const Site &S : Sites) {
        if (S.Call || !S.Step->Ty->isVoid())
          continue;
        ObjectSet Objects = Mem.targets(S.To) | Mem.targets(S.From);
        std::set<const Type *> Types;
        for (unsigned Id : Objects)
          Types.insert(UsedAs[Id].begin(), UsedAs[Id].end());
        for (unsigned Id : Objects)
          UsedAs[Id] = Types;
        if (IsLast && Types.size() == 1)
          S.Step->Ty = *Types.begin();
        else if (IsLast && Act.hasActiveCell(Mem.targets(S.To), false))
          Diags.report(Diag::UntypedCopy, S.Step->Loc);
      }
    }
  }

  static bool carriesDerivatives(Value *Pointer, const Memory &Mem,
                                 const Activity &Act) {
    const Type *Element = Pointer->Ty->Element;
    // Integers that a listed record points to have no derivative.
    if (Element->isInt() && !Act.hasActiveCell(Mem.targets(Pointer), true) &&
        !isReadAsReals(Pointer, Mem))
      return false;
    return Mem.reachableFrom(Pointer).intersects(Act.shadowed());
  }

  static bool isReadAsReals(Value *Parameter, const Memory &Mem) {
    return Parameter->Owner->Of->any([&](Op &O) {
      return isAccess(O) && accessedType(O)->isReal() &&
             Mem.targets(O.operand(0)).intersects(Mem.targets(Parameter));
    });
  }

  void describe(const Site &S, const Memory &Mem, const Activity &Act) {
    LaunchedKernel &K = Result.Kernels[S.Step->Callee];
    Function &Copy = *S.Call->Callee;
    meetConstants(K, *S.Step);
    K.Facts.AreDistinct = (S.Step == K.FirstLaunch || K.Facts.AreDistinct) &&
                          areDistinct(*S.Call, Mem);
    bool IsActive = Copy.any([&](Op &O) {
      return isAccess(O) && !O.is(Opcode::Load) && Act.hasActiveCell(O) &&
             !Mem.allTargets(O.operand(0), [](auto &Object) {
               return Object.Where == Space::Local ||
                      Object.Where == Space::Shared;
             });
    });
    K.IsActive |= IsActive;
    for (auto [I, Param] : llvm::enumerate(Copy.Body->Args)) {
      if (!Param->Ty->isPointer()) {
        K.Selected[I] = K.Selected[I] || (IsActive && Act.isActive(Param));
        continue;
      }
      K.Selected[I] =
          K.Selected[I] || (IsActive && carriesDerivatives(Param, Mem, Act));
      auto Use = K.Facts.Uses.Flags.find({static_cast<int64_t>(I)});
      bool IsUsed = Use != K.Facts.Uses.Flags.end();
      if (IsUsed)
        meetBlindSpots(Use->second, S.Step == K.FirstLaunch, Param, Mem, Act);
      // Another body of the kernel may write whatever its type allows.
      if (Param->Ty->IsElementConst &&
          !Param->Ty->Element->contains(Type::Pointer) &&
          !(IsUsed && (Use->second & KernelUses::Written)))
        S.Step->Effects[FirstLaunchArgument + I] = Effect::Read;
    }
  }

  /// The caller may give one buffer two names that are not listed. The runtime
  /// can tell, if it knows where the derivatives would end and go on.
  static void meetBlindSpots(unsigned &Flags, bool IsFirst, Value *Param,
                             const Memory &Mem, const Activity &Act) {
    constexpr unsigned Both = KernelUses::Constant | KernelUses::Unused;
    const ObjectSet &Objects = Mem.targets(Param);
    unsigned Here = 0;
    if (Mem.allTargets(Param,
                       [](auto &Object) { return Object.isOutside(); }) &&
        Act.isUseful(Objects) != Act.isVaried(Objects))
      Here = Act.isUseful(Objects) ? KernelUses::Constant : KernelUses::Unused;
    Flags = IsFirst ? Flags | Here : Flags & (Here | ~Both);
  }

  static void meetConstants(LaunchedKernel &K, Op &Launch) {
    bool IsFirst = &Launch == K.FirstLaunch;
    for (auto [Axis, Extent] : llvm::enumerate(K.Facts.Shape)) {
      Value *V = Launch.operand((Axis + 3) % 6);
      Extent = V->isConstant() && (IsFirst || Extent == V->Int) ? V->Int : 0;
    }
    for (unsigned I = 0; I < K.Selected.size(); ++I) {
      Value *V = Launch.operand(FirstLaunchArgument + I);
      auto Known = K.Facts.Constants.find(I);
      // A plan cannot spell the least integer, which has the bits of -0.
      if (IsFirst && V->isConstant() && V->Ty->Size <= 8 &&
          !V->Ty->isNarrow() && V->Int != INT64_MIN &&
          !(V->Real == 0 && std::signbit(V->Real)))
        K.Facts.Constants[I] = V;
      else if (Known != K.Facts.Constants.end() && Known->second != V)
        K.Facts.Constants.erase(Known);
    }
  }

  static bool areDistinct(Op &Call, const Memory &Mem) {
    ObjectSet Taken;
    for (Value *V : Call.operands()) {
      const ObjectSet &Objects = Mem.targets(V);
      if (Objects.intersects(Taken) ||
          (V->Ty->isPointer() && V->block() && Objects.empty()))
        return false;
      Taken |= Mem.aliasesOf(Objects);
    }
    return true;
  }

  Function &Host;
  Module &M;
  const std::vector<bool> &Selected;
  Function &Model;
  std::vector<Function *> HostSide;
  std::vector<Site> Sites;
  /// The loads and stores of the model that the user did not write.
  llvm::DenseSet<Op *> Synthetic;
  WholeProgram Result;
};

} // namespace

WholeProgram analyseProgram(Function &Host, const std::vector<bool> &Selected,
                            Diagnostics &Diags, Diagnostics &KernelDiags) {
  return Analyser(Host, Selected).run(Diags, KernelDiags);
}

} // namespace clad
