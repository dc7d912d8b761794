//===- ManagedLowering.cpp - Gives __managed__ variables their memory -----===//
//
// On the device, such a variable is `.global .attribute(.managed)`.
//
// On the host, Clang has made a shadow that only names the device's variable.
// It is replaced by a slot, in which the CUDA runtime stores the address when
// it loads the module. As with nvcc, the first use asks for that:
//
//   __cudaRegisterVar(h, &x, ...)   ->  __cudaRegisterManagedVar(h, &slot, ...)
//   use(&x)                         ->  prepare(); use(slot)
//   static double *table[] = {&x};  ->  table[0] = slot, in prepare()
//
// where prepare() calls __cudaInitModule(h) once.
//
// Relocatable code is registered by the linker, which does not know CUDA's
// protocol for this. There the shadow stays, and prepare() asks for its
// address:
//
//   cudaMemcpyToSymbol(p, ...)      ->  cudaMemcpyToSymbol(p == slot ? &x : p,
//   ...)
//
//===----------------------------------------------------------------------===//

#include "ManagedLowering.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace clad::plugin {
namespace {

using GlobalSet = SmallSetVector<GlobalVariable *, 8>;

/// Before the program's own constructors, which may use the variables.
constexpr int RegistrationPriority = 101;

GlobalSet findManaged(Module &M, const ManagedUnit &Unit) {
  GlobalSet Found;
  for (StringRef Name : Unit.External)
    if (GlobalVariable *Var = M.getNamedGlobal(Name))
      Found.insert(Var);
  GlobalVariable *Table = M.getNamedGlobal("llvm.global.annotations");
  if (!Table || !Table->hasInitializer())
    return Found;
  for (Value *Row : Table->getInitializer()->operands()) {
    auto *Entry = cast<Constant>(Row);
    auto *Var =
        dyn_cast<GlobalVariable>(Entry->getOperand(0)->stripPointerCasts());
    StringRef Text;
    if (Var && getConstantStringInfo(Entry->getOperand(1), Text) &&
        Text == ManagedAnnotation)
      Found.insert(Var);
  }
  return Found;
}

void markOnDevice(Module &M, GlobalVariable &Var) {
  LLVMContext &Ctx = M.getContext();
  Constant *One = ConstantInt::get(Type::getInt32Ty(Ctx), 1);
  M.getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(MDNode::get(Ctx, {ValueAsMetadata::get(&Var),
                                     MDString::get(Ctx, "managed"),
                                     ValueAsMetadata::get(One)}));
  // Host code takes arrays to be aligned as its own ABI says.
  Var.setAlignment(std::max(Var.getAlign().valueOrOne(), Align(16)));
  if (Var.isDeclaration())
    return;
  Var.setExternallyInitialized(true);
  appendToCompilerUsed(M, &Var);
}

/// Adds the variables in whose initial value \p C is a part.
void findHolders(Constant &C, GlobalSet &Holders) {
  for (User *U : C.users()) {
    if (auto *Var = dyn_cast<GlobalVariable>(U)) {
      if (!Var->getName().starts_with("llvm.") &&
          !Var->getName().starts_with(".offloading.entry"))
        Holders.insert(Var);
    } else if (isa<ConstantExpr, ConstantAggregate>(U)) {
      findHolders(*cast<Constant>(U), Holders);
    }
  }
}

/// The operands of instructions that are \p Var, or were constants made of it.
SmallVector<Use *> usesInCode(GlobalVariable &Var) {
  convertUsersOfConstantsToInstructions(&Var);
  SmallVector<Use *> Uses;
  for (Use &U : Var.uses())
    if (auto *I = dyn_cast<Instruction>(U.getUser());
        I && I->getFunction()->getName() != "__cuda_register_globals")
      Uses.push_back(&U);
  return Uses;
}

class HostLowering {
public:
  HostLowering(Module &M, const GlobalSet &Shadows, bool IsRelocatable);
  void run();

private:
  Function *createFunction(StringRef Name);
  GlobalVariable *createVariable(Type *Ty, const Twine &Name);
  CallInst *call(StringRef Name, Type *Result, ArrayRef<Value *> Arguments);
  void moveBefore(const Use &U);

  void registerSlot(GlobalVariable &Shadow, GlobalVariable &Slot);
  void registerEarly();
  void fetchAddress(GlobalVariable &Shadow, GlobalVariable &Slot);
  void translateSymbols();
  void definePrepare();
  void requireAddress(GlobalVariable &Shadow, GlobalVariable &Slot);
  void completeHolder(GlobalVariable &Holder);
  void storeAddresses(Constant &Part, Value *At);
  bool mentionsShadow(Constant &C) const;
  void redirect(GlobalVariable &Shadow, GlobalVariable &Slot);

  Module &M;
  bool IsRelocatable;
  IRBuilder<> B;
  MapVector<GlobalVariable *, GlobalVariable *> Slots;
  GlobalVariable *Handle;
  /// Prepare calls Load the first time.
  Function *Prepare, *Load;
};

HostLowering::HostLowering(Module &M, const GlobalSet &Shadows,
                           bool IsRelocatable)
    : M(M), IsRelocatable(IsRelocatable), B(M.getContext()),
      Handle(createVariable(B.getPtrTy(), "__clad_managed_module")),
      Prepare(createFunction("__clad_managed_prepare")),
      Load(createFunction("__clad_managed_load")) {
  for (GlobalVariable *Shadow : Shadows)
    Slots[Shadow] =
        createVariable(B.getPtrTy(), Shadow->getName() + ".managed");
  Load->addFnAttr(Attribute::Cold);
}

Function *HostLowering::createFunction(StringRef Name) {
  Function *F = Function::Create(FunctionType::get(B.getVoidTy(), false),
                                 GlobalValue::InternalLinkage, Name, M);
  F->setDoesNotThrow();
  ReturnInst::Create(M.getContext(), BasicBlock::Create(M.getContext(), "", F));
  return F;
}

GlobalVariable *HostLowering::createVariable(Type *Ty, const Twine &Name) {
  return new GlobalVariable(M, Ty, false, GlobalValue::InternalLinkage,
                            Constant::getNullValue(Ty), Name);
}

CallInst *HostLowering::call(StringRef Name, Type *Result,
                             ArrayRef<Value *> Arguments) {
  auto Types = map_to_vector(Arguments, [](Value *V) { return V->getType(); });
  return B.CreateCall(
      M.getOrInsertFunction(Name, FunctionType::get(Result, Types, false)),
      Arguments);
}

void HostLowering::moveBefore(const Use &U) {
  auto *Phi = dyn_cast<PHINode>(U.getUser());
  B.SetInsertPoint(Phi ? Phi->getIncomingBlock(U)->getTerminator()
                       : cast<Instruction>(U.getUser()));
}

void HostLowering::registerSlot(GlobalVariable &Shadow, GlobalVariable &Slot) {
  for (User *U : make_early_inc_range(Shadow.users())) {
    auto *Old = dyn_cast<CallInst>(U);
    if (!Old || Old->getCalledOperand()->getName() != "__cudaRegisterVar")
      continue;
    B.SetInsertPoint(Old);
    SmallVector<Value *> Arguments(Old->args());
    Arguments[1] = &Slot;
    B.CreateStore(Arguments[0], Handle);
    call("__cudaRegisterManagedVar", B.getVoidTy(), Arguments);
    Old->eraseFromParent();
  }
}

void HostLowering::registerEarly() {
  Function *Registration = M.getFunction("__cuda_module_ctor");
  transformGlobalCtors(M, [&](Constant *Entry) -> Constant * {
    if (Entry->getOperand(1) != Registration)
      return Entry;
    return ConstantStruct::get(cast<StructType>(Entry->getType()),
                               B.getInt32(RegistrationPriority), Registration,
                               cast<Constant>(Entry->getOperand(2)));
  });
}

void HostLowering::fetchAddress(GlobalVariable &Shadow, GlobalVariable &Slot) {
  B.SetInsertPoint(&*Load->front().getFirstInsertionPt());
  call("cudaGetSymbolAddress", B.getInt32Ty(), {&Slot, &Shadow});
}

void HostLowering::translateSymbols() {
  constexpr std::pair<StringLiteral, unsigned> Takers[] = {
      {"cudaMemcpyToSymbol", 0},
      {"cudaMemcpyFromSymbol", 1},
      {"cudaGetSymbol", 1}};
  for (Function &F : M)
    for (auto [Prefix, Position] : Takers) {
      if (!F.getName().starts_with(Prefix))
        continue;
      for (User *U : F.users()) {
        auto *Call = dyn_cast<CallBase>(U);
        if (!Call || Call->getCalledOperand() != &F)
          continue;
        B.SetInsertPoint(Call);
        Use &Symbol = Call->getArgOperandUse(Position);
        for (auto [Shadow, Slot] : Slots)
          Symbol.set(B.CreateSelect(
              B.CreateICmpEQ(Symbol, B.CreateLoad(B.getPtrTy(), Slot)), Shadow,
              Symbol));
      }
    }
}

// The C++ ABI's protocol for a static local makes this safe for threads.
void HostLowering::definePrepare() {
  GlobalVariable *Guard =
      createVariable(B.getInt64Ty(), "__clad_managed_guard");
  auto EnterIf = [&](Value *Condition) {
    B.SetInsertPoint(
        SplitBlockAndInsertIfThen(Condition, B.GetInsertPoint(), false));
  };
  B.SetInsertPoint(Prepare->back().getTerminator());
  LoadInst *Done = B.CreateLoad(B.getInt8Ty(), Guard);
  Done->setAtomic(AtomicOrdering::Acquire);
  EnterIf(B.CreateIsNull(Done));
  EnterIf(
      B.CreateIsNotNull(call("__cxa_guard_acquire", B.getInt32Ty(), Guard)));
  B.CreateCall(Load);
  call("__cxa_guard_release", B.getVoidTy(), Guard);

  // There is no module in a file that was compiled without its device code.
  B.SetInsertPoint(Load->back().getTerminator());
  Value *Module = B.CreateLoad(B.getPtrTy(), Handle);
  EnterIf(B.CreateIsNotNull(Module));
  call("__cudaInitModule", B.getInt8Ty(), Module);
}

// An access to a variable has no way to return an error.
void HostLowering::requireAddress(GlobalVariable &Shadow,
                                  GlobalVariable &Slot) {
  B.SetInsertPoint(Load->back().getTerminator());
  Value *IsMissing = B.CreateIsNull(B.CreateLoad(B.getPtrTy(), &Slot));
  B.SetInsertPoint(SplitBlockAndInsertIfThen(IsMissing, B.GetInsertPoint(),
                                             /*Unreachable=*/true));
  // Freeing nothing starts the runtime, and says why it cannot be started.
  Value *Status =
      call("cudaFree", B.getInt32Ty(), Constant::getNullValue(B.getPtrTy()));
  Value *Cause = B.CreateSelect(
      B.CreateIsNull(Status),
      B.CreateGlobalString("its device code could not be loaded"),
      call("cudaGetErrorString", B.getPtrTy(), Status));
  FunctionCallee Print = M.getOrInsertFunction(
      "dprintf",
      FunctionType::get(B.getInt32Ty(), {B.getInt32Ty(), B.getPtrTy()}, true));
  B.CreateCall(
      Print,
      {B.getInt32(2),
       B.CreateGlobalString("clad: cannot use __managed__ variable '%s': %s\n"),
       B.CreateGlobalString(demangle(Shadow.getName())), Cause});
  call("abort", B.getVoidTy(), {});
}

bool HostLowering::mentionsShadow(Constant &C) const {
  if (auto *Var = dyn_cast<GlobalVariable>(&C))
    return Slots.contains(Var);
  return isa<ConstantExpr, ConstantAggregate>(C) &&
         any_of(C.operands(),
                [&](Value *V) { return mentionsShadow(*cast<Constant>(V)); });
}

void HostLowering::storeAddresses(Constant &Part, Value *At) {
  if (!mentionsShadow(Part))
    return;
  if (!isa<ConstantAggregate>(Part)) {
    B.CreateAlignedStore(&Part, At, Align(1)); // The struct may be packed.
    return;
  }
  for (Use &Member : Part.operands())
    storeAddresses(*cast<Constant>(Member),
                   B.CreateConstInBoundsGEP2_32(Part.getType(), At, 0,
                                                Member.getOperandNo()));
}

void HostLowering::completeHolder(GlobalVariable &Holder) {
  if (Holder.isThreadLocal())
    return M.getContext().emitError(
        "the address of a __managed__ variable cannot initialize thread_local "
        "variable '" +
        demangle(Holder.getName()) + "'; assign it in a function");
  // The program starts CUDA before main only if it has to: if the holder can be
  // reached in a way that is not seen here.
  SmallVector<Use *> Uses = usesInCode(Holder);
  if (!Holder.hasLocalLinkage() || !Holder.hasNUses(Uses.size()))
    appendToGlobalCtors(M, Prepare, RegistrationPriority + 1);
  for (Use *U : Uses) {
    moveBefore(*U);
    B.CreateCall(Prepare);
  }
  Holder.setConstant(false);
  B.SetInsertPoint(Load->back().getTerminator());
  storeAddresses(*Holder.getInitializer(), &Holder);
}

void HostLowering::redirect(GlobalVariable &Shadow, GlobalVariable &Slot) {
  for (Use *U : usesInCode(Shadow)) {
    moveBefore(*U);
    if (B.GetInsertBlock()->getParent() != Load)
      B.CreateCall(Prepare);
    U->set(B.CreateLoad(B.getPtrTy(), &Slot));
    // A phi must have one value for all the edges from a block.
    if (auto *Phi = dyn_cast<PHINode>(U->getUser()))
      Phi->setIncomingValueForBlock(Phi->getIncomingBlock(*U), U->get());
  }
  if (IsRelocatable)
    return;
  // What is left are LLVM's own tables, and values that Load replaces.
  Shadow.replaceAllUsesWith(&Slot);
  Shadow.eraseFromParent();
}

void HostLowering::run() {
  registerEarly();
  definePrepare();
  GlobalSet Holders;
  for (auto [Shadow, Slot] : Slots) {
    if (!IsRelocatable)
      registerSlot(*Shadow, *Slot);
    GlobalSet Own;
    findHolders(*Shadow, Own);
    if (!Own.empty() || !usesInCode(*Shadow).empty())
      requireAddress(*Shadow, *Slot);
    Holders.insert_range(Own);
  }
  for (GlobalVariable *Holder : Holders)
    completeHolder(*Holder);
  for (auto [Shadow, Slot] : Slots)
    redirect(*Shadow, *Slot);
  if (!IsRelocatable)
    return;
  translateSymbols();
  for (auto [Shadow, Slot] : Slots)
    fetchAddress(*Shadow, *Slot);
}

struct ManagedLoweringPass : PassInfoMixin<ManagedLoweringPass> {
  static bool isRequired() { return true; }

  explicit ManagedLoweringPass(ManagedUnit Unit) : Unit(std::move(Unit)) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) const {
    GlobalSet Managed = findManaged(M, Unit);
    if (Managed.empty())
      return PreservedAnalyses::all();
    if (M.getTargetTriple().isNVPTX())
      for (GlobalVariable *Var : Managed)
        markOnDevice(M, *Var);
    else
      HostLowering(M, Managed, Unit.IsRelocatable).run();
    return PreservedAnalyses::none();
  }

  ManagedUnit Unit;
};

} // namespace

void lowerManagedVariables(PassBuilder &Builder, const ManagedUnit &Unit) {
  Builder.registerPipelineStartEPCallback(
      [Unit](ModulePassManager &Passes, OptimizationLevel) {
        Passes.addPass(ManagedLoweringPass(Unit));
      });
}

} // namespace clad::plugin
