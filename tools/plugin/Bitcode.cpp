//===- Bitcode.cpp - Links functions that other compilers have made -------===//

#include "Bitcode.h"

#include "Frontend/Report.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

namespace clad::plugin {
namespace {

/// What the pass needs, after the syntax tree has been freed.
struct Job {
  std::vector<std::string> Files;
  std::string MathLibrary;
  StringMap<ir::Location> Declarations;
  clang::DiagnosticsEngine *Engine;
};

class LinkPass : public PassInfoMixin<LinkPass> {
public:
  explicit LinkPass(std::shared_ptr<const Job> Work) : Work(std::move(Work)) {}

  static bool isRequired() { return true; }
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &);

private:
  void refuse(StringRef File, const Twine &Why, ir::Location Loc = {}) {
    Diags.report(Diag::BadOption, Loc, ("-flink-bitcode=" + File).str(),
                 Why.str());
  }
  std::unique_ptr<Module> read(StringRef File, const Module &Into);
  void compareSignatures(StringRef File, const Module &Foreign,
                         const Module &Into);
  void adaptToDevice(Module &Foreign);

  std::shared_ptr<const Job> Work;
  Diagnostics Diags;
};

class Recorder : public clang::ASTConsumer {
public:
  explicit Recorder(std::shared_ptr<Job> Work) : Work(std::move(Work)) {}

  void HandleTranslationUnit(clang::ASTContext &Ctx) override {
    record(*Ctx.getTranslationUnitDecl());
  }

private:
  void record(const clang::DeclContext &Scope) {
    for (const clang::Decl *D : Scope.decls()) {
      const auto *F = dyn_cast<clang::FunctionDecl>(D);
      if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(D))
        record(*cast<clang::DeclContext>(D));
      else if (F && F->getIdentifier() && F->isExternC())
        Work->Declarations[F->getName()] = {F->getLocation().getRawEncoding()};
    }
  }

  std::shared_ptr<Job> Work;
};

} // namespace

static void retarget(Module &M, const Module &Like) {
  M.setTargetTriple(Like.getTargetTriple());
  M.setDataLayout(Like.getDataLayout());
}

/// Null if there is nothing for this side in it.
std::unique_ptr<Module> LinkPass::read(StringRef File, const Module &Into) {
  // Text cannot be parsed without the names of its values.
  LLVMContext &Context = Into.getContext();
  bool DiscardsNames = Context.shouldDiscardValueNames();
  Context.setDiscardValueNames(false);
  SMDiagnostic Failure;
  std::unique_ptr<Module> Foreign = parseIRFile(File, Failure, Context);
  Context.setDiscardValueNames(DiscardsNames);
  if (!Foreign) {
    refuse(File, "names nothing that this Clang can read as LLVM IR: " +
                     Failure.getMessage());
    return nullptr;
  }
  const Triple &Own = Foreign->getTargetTriple();
  if (!Into.getTargetTriple().isNVPTX() &&
      Own.getArch() != Into.getTargetTriple().getArch())
    return nullptr;
  if (!Own.isArch64Bit() || !Own.isLittleEndian()) {
    refuse(File, "names code for '" + Own.str() +
                     "'; compile it for the host or for nvptx64");
    return nullptr;
  }
  StripDebugInfo(*Foreign);
  for (NamedMDNode &Node : make_early_inc_range(Foreign->named_metadata()))
    Node.eraseFromParent();
  retarget(*Foreign, Into);
  return Foreign;
}

/// The machine's view of \p F. Each target has its own for a struct by value.
static std::string signatureOf(const Function &F) {
  std::string Text;
  raw_string_ostream OS(Text);
  F.getReturnType()->print(OS, false, /*NoDetails=*/true);
  OS << " (";
  interleaveComma(F.args(), OS, [&](const Argument &Param) {
    if (Type *Copied = Param.getParamByValType())
      OS << F.getDataLayout().getTypeAllocSize(Copied) << " bytes";
    else
      Param.getType()->print(OS, false, /*NoDetails=*/true);
  });
  return Text + ")";
}

void LinkPass::compareSignatures(StringRef File, const Module &Foreign,
                                 const Module &Into) {
  for (const GlobalValue &Symbol : Foreign.global_values()) {
    const auto *F = dyn_cast_or_null<Function>(Symbol.getAliaseeObject());
    const Function *Declared = Into.getFunction(Symbol.getName());
    if (F && Declared && !F->isDeclaration() && !Symbol.hasLocalLinkage() &&
        Declared->isDeclaration() && signatureOf(*F) != signatureOf(*Declared))
      refuse(File,
             "defines '" + Symbol.getName() + "' as '" + signatureOf(*F) +
                 "', but it is declared as '" + signatureOf(*Declared) +
                 "'; use the same types, and pass structs by pointer",
             Work->Declarations.lookup(Symbol.getName()));
  }
}

/// The name in CUDA's math library of C's `expf`, or of `llvm.exp.f32`.
static std::string deviceNameOf(const Function &F) {
  StringRef Name = F.getName();
  if (!Name.consume_front("llvm."))
    return "__nv_" + Name.str();
  return ("__nv_" + Name.split('.').first +
          (F.getReturnType()->isFloatTy() ? "f" : ""))
      .str();
}

void LinkPass::adaptToDevice(Module &Foreign) {
  SMDiagnostic Ignored;
  std::unique_ptr<Module> Math =
      getLazyIRFileModule(Work->MathLibrary, Ignored, Foreign.getContext());
  for (Function &F : make_early_inc_range(Foreign)) {
    const Function *Own = Math ? Math->getFunction(deviceNameOf(F)) : nullptr;
    if (F.isDeclaration() && Own &&
        Own->getFunctionType() == F.getFunctionType()) {
      F.replaceAllUsesWith(
          Foreign.getOrInsertFunction(Own->getName(), F.getFunctionType())
              .getCallee());
      F.eraseFromParent();
      continue;
    }
    // A panic, or a failed assertion, stops the kernel.
    if (F.isDeclaration() && F.doesNotReturn() && !F.isIntrinsic()) {
      IRBuilder<> B(BasicBlock::Create(F.getContext(), "", &F));
      B.CreateIntrinsic(Intrinsic::trap, {});
      B.CreateUnreachable();
      F.setLinkage(GlobalValue::InternalLinkage);
    }
    for (StringRef Name : {"target-cpu", "target-features", "tune-cpu",
                           "probe-stack", "frame-pointer"})
      F.removeFnAttr(Name);
    for (Attribute::AttrKind Kind :
         {Attribute::NoInline, Attribute::OptimizeNone, Attribute::UWTable,
          Attribute::StackProtect, Attribute::StackProtectStrong,
          Attribute::StackProtectReq})
      F.removeFnAttr(Kind);
    if (!F.isDeclaration())
      F.addFnAttr(Attribute::AlwaysInline);
    for (BasicBlock &Block : F)
      for (Instruction &I : Block)
        if (auto *Call = dyn_cast<CallBase>(&I))
          Call->removeFnAttr(Attribute::NoInline);
  }
  for (GlobalObject &Object : Foreign.global_objects())
    Object.setComdat(nullptr);
  if (Math) {
    retarget(*Math, Foreign);
    Linker::linkModules(Foreign, std::move(Math), Linker::LinkOnlyNeeded);
  }
}

PreservedAnalyses LinkPass::run(Module &M, ModuleAnalysisManager &) {
  // They are joined first, as they may call each other.
  auto All = std::make_unique<Module>("foreign", M.getContext());
  retarget(*All, M);
  for (StringRef File : Work->Files)
    if (std::unique_ptr<Module> Foreign = read(File, M)) {
      compareSignatures(File, *Foreign, M);
      if (Linker::linkModules(*All, std::move(Foreign)))
        refuse(File, "names code that cannot be linked with that before it");
    }
  frontend::show(Diags, *Work->Engine);
  if (Diags.hasErrors())
    return PreservedAnalyses::all();
  if (M.getTargetTriple().isNVPTX())
    adaptToDevice(*All);
  Linker::linkModules(M, std::move(All), Linker::LinkOnlyNeeded,
                      [](Module &Whole, const StringSet<> &Added) {
                        internalizeModule(Whole, [&](const GlobalValue &V) {
                          return !Added.contains(V.getName());
                        });
                      });
  return PreservedAnalyses::none();
}

std::unique_ptr<clang::ASTConsumer> linkBitcode(clang::CompilerInstance &CI,
                                                ArrayRef<std::string> Files) {
  auto Work = std::make_shared<Job>(Job{Files, "", {}, &CI.getDiagnostics()});
  clang::CodeGenOptions &CodeGen = CI.getCodeGenOpts();
  for (const auto &Library : CodeGen.LinkBitcodeFiles)
    if (StringRef(Library.Filename).contains("libdevice"))
      Work->MathLibrary = Library.Filename;
  bool IsDevice = CI.getLangOpts().CUDAIsDevice;
  CodeGen.PassBuilderCallbacks.emplace_back([=](PassBuilder &Builder) {
    Builder.registerPipelineStartEPCallback(
        [=, &Builder](ModulePassManager &Passes, OptimizationLevel) {
          Passes.addPass(LinkPass(Work));
          // That fits the math library to the GPU, and has run once already.
          if (IsDevice)
            cantFail(Builder.parsePassPipeline(Passes, "nvvm-reflect"));
        });
  });
  return std::make_unique<Recorder>(Work);
}

} // namespace clad::plugin
