//===- WholeProgram.cpp - One analysis of host code and its kernels -------===//

#include "Host/WholeProgram.h"

#include "Analysis/Control.h"
#include "Analysis/KernelArguments.h"
#include "Analysis/Polynomial.h"
#include "Analysis/Solvers.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/Moves.h"
#include "Driver/Pipeline.h"
#include "Host/EndPointers.h"
#include "Host/Flows.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace clad {
using namespace ir;
namespace {

bool isDetached(Value *V) { return V->definedBy(Opcode::Detach); }

bool hasRule(const Op &O) { return O.is(Opcode::Call) && O.Callee->Custom; }

bool isPointerLoad(const Op &O) {
  return O.is(Opcode::Load) && O.result()->Ty->isPointer();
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
  /// The store of a word of it, if its type has no reals.
  Op *Word = nullptr;
};

class Analyser {
public:
  Analyser(Function &Host, const std::vector<bool> &Selected,
           PassRunner &Passes)
      : Passes(Passes), Host(Host), M(Host.module()), Selected(Selected),
        Model(*cloneProgram(Host)), HostSide(Model.reachable()) {}

  WholeProgram run(Diagnostics &Diags, Diagnostics &KernelDiags) {
    buildModel();
    if (Diags.hasErrors())
      return {};
    Diagnostics Repeated; // Each gradient reports on its own rules.
    RuleSites Rules(Model, RuleSites::Either, Repeated);
    joinRoamers();
    PointsTo Mem(Model);
    addPhantoms(Model, Mem);
    Activity Act(Model, Mem, Selected);
    for (Function *F : Model.reachable()) {
      bool OnHost = llvm::is_contained(HostSide, F);
      F->Body->walk([&](Op &O) {
        if (Synthetic.contains(&O))
          return;
        Act.diagnose(O, OnHost ? Diags : KernelDiags);
        if ((O.Role == Role::Fetch || O.Role == Role::Surface) &&
            Act.givesUseful(O) && Act.isVaried(Mem.hidden()))
          KernelDiags.report(Diag::ActiveExternal, O.Loc, "this fetch",
                             "it may read differentiated data; pass the "
                             "texture as an argument "
                             "of the kernel, use 'tex1Dfetch' or a plain or "
                             "layered fetch, and no surfaces");
        if (!OnHost && losesShadow(O, Mem, Act))
          KernelDiags.report(Diag::KernelStoresPointer, O.Loc);
      });
    }
    Rules.diagnose(Mem, Act, Diags);
    markFlows(Mem, Act);
    findVariables(Mem, Act);
    inferCopiedTypes(Mem, Act, Diags);
    findOverwritten(Mem);
    for (const Site &S : Sites)
      if (S.Call) {
        describe(S, Mem, Act);
        describeViews(S, Mem, Act, KernelDiags);
        describeHandles(S, Mem, Act);
      }

    for (auto [Original, Copy] : Loops)
      if (WarmStart Kind = classifyWarmStart(*Copy, Mem, Act);
          Kind != WarmStart::No)
        checkWarmStart(*Original, Kind);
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
      if (O->isStep() || hasRule(*O) ||
          (isAccess(*O) && accessedType(*O)->isReal()))
        Users.emplace_back(Original, O->operands());
      if (O->is(Opcode::While))
        Loops.emplace_back(Original, O);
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
      K.Kernel = &prepareLaunched(*O.Callee, Passes);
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

  /// Some element of the object at \p Pointer.
  Value *anywhereIn(Builder &B, Value *Pointer) {
    return B.index(Pointer, M.undefined(M.intTy()), M.intTy(8));
  }

  Op *move(Builder &B, Value *To, Value *From, const Type *Ty) {
    Value *V = B.load(From, Ty);
    Op *Store = B.store(To, V);
    Synthetic.insert_range(llvm::ArrayRef<Op *>{V->Def, Store});
    return Store;
  }

  /// It stands for reals of any type, and says nothing of what memory holds.
  static void markUntyped(Op &Store) {
    Store.Role = Store.operand(1)->Def->Role = Role::AnyReal;
  }

  void modelCopy(Op &Original, Op &O) {
    takeTypeFromOperands(Original);
    if (isDetached(O.operand(0)) || isDetached(O.operand(2)))
      return;
    Builder B(&O);
    Value *To = anywhereIn(B, O.operand(0)),
          *From = anywhereIn(B, O.operand(2));
    const Type *Ty = Original.Ty;
    Op *Word = nullptr;
    for (const Type *Real : realsOf(Ty))
      move(B, To, From, Real);
    if (Ty->isVoid())
      markUntyped(*move(B, To, From, M.realTy()));
    else if (Ty->isInt())
      Word = move(B, To, From, Ty->Canonical);
    else if (!mayCopyPointers(Original) && !Ty->contains(Type::Real))
      Word = move(B, To, From, M.intTy(Ty->Size % 8 ? 32 : 64));
    if (mayCopyPointers(Original))
      move(B, To, From, M.pointerTo(M.voidTy()));
    Sites.push_back({&Original, nullptr, To, From, Word});
  }

  /// A pointer that was stored on the device before the call may lead to any of
  /// the caller's memory, which host code may know by another name.
  void joinRoamers() {
    PointsTo Mem(Model);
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
  static bool losesShadow(Op &O, const PointsTo &Mem, const Activity &Act) {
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

  void markFlows(const PointsTo &Mem, const Activity &Act) {
    // A record that holds pointers describes buffers, and is none itself.
    auto IsBuffer = [](const MemoryObject &O) {
      return O.Where != Space::Constant &&
             (O.Declared->isVoid() || !O.Declared->contains(Type::Pointer));
    };
    for (auto &[O, Operands] : Users) {
      for (Value *V : Operands)
        O->Data.push_back(
            !isDetached(V->resolve()) &&
                    (!isAccess(*O) || Mem.allTargets(V->resolve(), IsBuffer))
                ? flowsOf(V->resolve(), Mem, Act,
                          !O->is(Opcode::Launch) && !O->is(Opcode::Call))
                : 0);
      if (isAccess(*O) && (!O->Data[0] || O->Role == Role::Seed))
        O->Data.clear();
    }
  }

  void findVariables(const PointsTo &Mem, const Activity &Act) {
    for (unsigned Id = 0; Id < Mem.size(); ++Id) {
      Global *Var =
          Mem[Id].Kind == MemoryObject::Variable ? Mem[Id].Root->Var : nullptr;
      if (!Var || Var->Side == Global::Host)
        continue;
      Var->IsSelected =
          Mem.reachableFrom(Mem[Id].Root).intersects(Act.shadowed());
      if (Var->Side != Global::Hidden &&
          (!Var->IsConst || Var->Ty->contains(Type::Pointer)))
        Result.Variables[Var] = flowsOf(Mem[Id].Root, Mem, Act, false);
    }
  }

  void findOverwritten(const PointsTo &Mem) {
    auto Repeats = [&](const Site &S) {
      return isInLoop(*S.Step) || S.Step->function() != &Host;
    };
    ObjectSet Written;
    for (const Site &S : llvm::make_filter_range(Sites, Repeats))
      Written |= S.Call ? Mem.effectsOf(*S.Call).Writes : Mem.targets(S.To);
    for (const Site &S : llvm::make_filter_range(Sites, Repeats))
      for (auto [I, V] :
           llvm::enumerate(S.Call ? S.Call->operands() : Values()))
        if (Mem.targets(V).intersects(Written))
          Result.Kernels[S.Step->Callee].Overwritten.insert(I);
  }

  /// A copy may be declared by a header, or by words, and move reals.
  static void retypeCopy(const Site &S, const PointsTo &Mem,
                         const Activity &Act, Diagnostics &Diags) {
    const Type *&Ty = S.Step->Ty;
    if (Ty->isVoid() || !Act.isVaried(Mem.targets(S.From)) ||
        !Act.isUseful(Mem.targets(S.To)))
      return;
    if (S.Word && S.Word->Role == Role::Moved &&
        Ty->Size % S.Word->Ty->Size == 0) {
      Ty = S.Word->Ty;
      return;
    }
    // What is declared as the type of the copy must hold nothing else.
    for (unsigned Id : Mem.targets(S.From) | Mem.targets(S.To)) {
      const Type *Declared = Mem[Id].Declared->withoutArrays();
      for (const Type *Real : Act.types().realsIn(Id))
        if (Declared == Ty && Ty->isRecord() &&
            Mem[Id].Kind == MemoryObject::Heap &&
            Mem.targets(S.From).count() == 1 &&
            Mem.targets(S.To).count() == 1 &&
            !Ty->contains(
                [&](const Type &Part) { return Part.Canonical == Real; }))
          return Diags.report(Diag::UntypedCopy, S.Step->Loc);
    }
  }

  /// Tells a kernel what is in the memory that it uses as another type.
  void describeViews(const Site &S, const PointsTo &Mem, const Activity &Act,
                     Diagnostics &Diags) {
    Function &Kernel = *Result.Kernels[S.Step->Callee].Kernel;
    S.Call->Callee->walkAll([&](Op &O) {
      Pun Kind = isAccess(O) ? Act.types().punOf(O) : Pun::No;
      if (Kind == Pun::No ||
          !Act.hasActiveElement(Mem.targets(O.operand(0)), false))
        return;
      ElementTypes::TypeSet Reals = Act.types().realsAt(O.operand(0));
      const Type *Held = O.Role == Role::Moved ? O.Ty
                         : Reals.size() == 1   ? Reals[0]
                                               : nullptr;
      Value *Root = decompose(O.operand(0)).Root;
      for (auto [Param, Info] :
           llvm::zip_equal(S.Call->Callee->Body->Args, Kernel.Params)) {
        if (!Held || !Param->Ty->isPointer() ||
            (Root->Owner == Param->Owner
                 ? Root != Param
                 : !Mem.reachableFrom(Param).intersects(Mem.targets(Root))))
          continue;
        if (Info.Holds && Info.Holds != Held)
          Diags.report(Diag::UntypedCopy, O.Loc);
        Info.IsPool |= Kind == Pun::Maybe;
        Info.Holds = Held;
      }
    });
  }

  /// Has the runtime look at the memory that a kernel reads behind an integer.
  void describeHandles(const Site &S, const PointsTo &Mem,
                       const Activity &Act) {
    Function &Copy = *S.Call->Callee;
    KernelUses &Uses = Result.Kernels[S.Step->Callee].Facts.Uses;
    Copy.Body->walk([&](Op &O) {
      bool IsFetch = O.Role == Role::Fetch && Act.givesUseful(O);
      if (!IsFetch &&
          !(O.is(Opcode::Convert) && Act.isUseful(Mem.targets(O.result()))))
        return;
      llvm::SetVector<Value *> Terms(llvm::from_range, O.operands());
      for (size_t I = 0; I < Terms.size(); ++I) {
        Value *V = Terms[I];
        if (!V->Ty->isInt() || V->Ty->Size != sizeof(uint64_t))
          continue;
        if (V->Owner == Copy.Body)
          Uses.Flags[{V->position()}] |=
              IsFetch ? KernelUses::Texture : KernelUses::Address;
        else if (V->definedBy(Opcode::Add) || V->definedBy(Opcode::Convert) ||
                 V->definedBy(Opcode::Select))
          Terms.insert_range(V->Def->operands());
      }
    });
  }

  /// Gives each untyped copy the one type of real that its objects are used as.
  void inferCopiedTypes(const PointsTo &Mem, const Activity &Act,
                        Diagnostics &Diags) {
    std::map<unsigned, std::set<const Type *>> UsedAs;
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      UsedAs[Id].insert(Act.types().realsIn(Id).begin(),
                        Act.types().realsIn(Id).end());
    for (const Site &S : Sites)
      if (!S.Call)
        retypeCopy(S, Mem, Act, Diags);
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
        else if (IsLast && Act.hasActiveElement(Mem.targets(S.To), false))
          Diags.report(Diag::UntypedCopy, S.Step->Loc);
      }
    }
  }

  static bool carriesDerivatives(Value *Pointer, const PointsTo &Mem,
                                 const Activity &Act) {
    const Type *Element = Pointer->Ty->Element;
    // Integers that a listed record points to have no derivative.
    if (Element->isInt() && !Act.hasActiveElement(Mem.targets(Pointer), true) &&
        !isReadAsReals(Pointer, Mem, Act))
      return false;
    return Mem.reachableFrom(Pointer).intersects(Act.shadowed());
  }

  static bool isReadAsReals(Value *Parameter, const PointsTo &Mem,
                            const Activity &Act) {
    return Parameter->Owner->Of->any([&](Op &O) {
      return isAccess(O) && (accessedType(O)->isReal() || Act.isPunned(O)) &&
             Mem.targets(O.operand(0)).intersects(Mem.targets(Parameter));
    });
  }

  void describe(const Site &S, const PointsTo &Mem, const Activity &Act) {
    LaunchedKernel &K = Result.Kernels[S.Step->Callee];
    Function &Copy = *S.Call->Callee;
    meetConstants(K, *S.Step);
    K.Facts.AreDistinct = (S.Step == K.FirstLaunch || K.Facts.AreDistinct) &&
                          areDistinct(*S.Call, Mem);
    bool IsActive = Copy.any([&](Op &O) {
      return isAccess(O) && !O.is(Opcode::Load) &&
             (Act.hasActiveElement(O) ||
              (Act.isPunned(O) && Act.hasShadow(O.operand(0)))) &&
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
      // Another body of the kernel may write whatever its type allows.
      if (Param->Ty->IsElementConst &&
          !Param->Ty->Element->contains(Type::Pointer) &&
          !(IsUsed && (Use->second & KernelUses::Written)))
        S.Step->Effects[FirstLaunchArgument + I] = Effect::Read;
    }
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

  static bool areDistinct(Op &Call, const PointsTo &Mem) {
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

  PassRunner &Passes;
  Function &Host;
  Module &M;
  const std::vector<bool> &Selected;
  Function &Model;
  std::vector<Function *> HostSide;
  std::vector<Site> Sites;
  /// The host's steps and accesses, with their operands in the model.
  std::vector<std::pair<Op *, Values>> Users;
  /// The host's While loops, and their copies in the model.
  std::vector<std::pair<Op *, Op *>> Loops;
  /// The loads and stores of the model that the user did not write.
  llvm::DenseSet<Op *> Synthetic;
  WholeProgram Result;
};

} // namespace

WholeProgram analyseProgram(Function &Host, const std::vector<bool> &Selected,
                            PassRunner &Passes, Diagnostics &KernelDiags) {
  return Analyser(Host, Selected, Passes).run(Passes.Diags, KernelDiags);
}

} // namespace clad
