//===- OverlapFolding.cpp - Removes alias checks that cannot fail ---------===//

#include "OverlapFolding.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;

namespace clad::plugin {
namespace {

constexpr StringLiteral MayOverlap = "_ZN4clad6detail11may_overlapEPVKvS2_";
constexpr StringLiteral MayShareAdjoint =
    "_ZN4clad6detail17may_share_adjointEPVKvS2_";
constexpr StringLiteral TestNames[] = {MayOverlap, MayShareAdjoint};

/// Whether \p Pointer is a parameter of a kernel, or a member of one.
bool isKernelParameter(const Value *Pointer) {
  const auto *Load = dyn_cast<LoadInst>(Pointer);
  const auto *Param = dyn_cast<Argument>(
      Load ? Load->getPointerOperand()->stripInBoundsConstantOffsets()
           : Pointer);
  return Param && Param->hasByValAttr() == (Load != nullptr) &&
         Param->getParent()->getCallingConv() == CallingConv::PTX_Kernel;
}

/// Whether the two are equally far apart in all threads.
bool haveUniformDistance(const Value *A, const Value *B) {
  A = A->stripInBoundsConstantOffsets();
  B = B->stripInBoundsConstantOffsets();
  const auto *X = dyn_cast<GetElementPtrInst>(A),
             *Y = dyn_cast<GetElementPtrInst>(B);
  if (X && Y)
    return X->getSourceElementType() == Y->getSourceElementType() &&
           equal(X->indices(), Y->indices()) &&
           haveUniformDistance(X->getPointerOperand(), Y->getPointerOperand());
  return isKernelParameter(A) && isKernelParameter(B);
}

/// Keeps the optimiser from taking the answer from the tests' bodies.
struct HideBodiesPass : PassInfoMixin<HideBodiesPass> {
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (StringRef Name : TestNames) {
      Function *Test = M.getFunction(Name);
      if (!Test)
        continue;
      Test->deleteBody();
      Test->setComdat(nullptr);
      Test->setDoesNotAccessMemory();
      Test->setWillReturn();
      for (Argument &Pointer : Test->args())
        Pointer.addAttr(
            Attribute::getWithCaptureInfo(M.getContext(), CaptureInfo::none()));
    }
    return PreservedAnalyses::none();
  }
};

/// Folds the tests that are false, and at the last chance the others too.
struct FoldTestsPass : PassInfoMixin<FoldTestsPass> {
  bool IsLastChance;

  explicit FoldTestsPass(bool IsLastChance) : IsLastChance(IsLastChance) {}
  static bool isRequired() { return true; }

  static bool isFalse(CallInst &Test, AAResults &Aliases) {
    Value *A = Test.getArgOperand(0), *B = Test.getArgOperand(1);
    if (Test.getCalledFunction()->getName() == MayShareAdjoint)
      return isa<AllocaInst>(getUnderlyingObject(B)) ||
             haveUniformDistance(A, B);
    return Aliases.isNoAlias(MemoryLocation::getBeforeOrAfter(A),
                             MemoryLocation::getBeforeOrAfter(B));
  }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) const {
    SmallVector<std::pair<CallInst *, bool>> Answers;
    for (StringRef Name : TestNames)
      if (Function *Test = F.getParent()->getFunction(Name))
        for (User *U : Test->users())
          if (auto *Call = dyn_cast<CallInst>(U);
              Call && Call->getFunction() == &F)
            if (bool May = !isFalse(*Call, Analyses.getResult<AAManager>(F));
                !May || IsLastChance)
              Answers.emplace_back(Call, May);
    if (Answers.empty())
      return PreservedAnalyses::all();
    for (auto [Call, May] : Answers) {
      Call->replaceAllUsesWith(ConstantInt::getBool(Call->getType(), May));
      Call->eraseFromParent();
    }
    FunctionPassManager Tidy;
    Tidy.addPass(SCCPPass());
    Tidy.addPass(SimplifyCFGPass());
    Analyses.invalidate(F, PreservedAnalyses::none());
    Tidy.run(F, Analyses);
    return PreservedAnalyses::none();
  }
};

} // namespace

void foldOverlapTests(PassBuilder &Builder) {
  Builder.registerPipelineStartEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel Level) {
        if (Level != OptimizationLevel::O0)
          Passes.addPass(HideBodiesPass());
      });
  Builder.registerPeepholeEPCallback(
      [](FunctionPassManager &Passes, OptimizationLevel) {
        Passes.addPass(FoldTestsPass(false));
      });
  Builder.registerOptimizerEarlyEPCallback([](ModulePassManager &Passes,
                                              OptimizationLevel Level, auto) {
    if (Level != OptimizationLevel::O0)
      Passes.addPass(createModuleToFunctionPassAdaptor(FoldTestsPass(true)));
  });
}

} // namespace clad::plugin
