//===- Consumer.cpp - Serves the requests of one file ---------------------===//
//
// A request is seen before code is generated for it. It is then pointed at an
// entry function that is only declared, as the functions to differentiate may
// be defined later. At the end of the file the entries are defined by text,
// which the parser reads as if the user had written it:
//
//   1. The main file is given a last line, `#pragma __clad_end`. The parser
//      looks ahead, so this is met before the last declaration is complete.
//   2. That enters two empty declarations, which absorb the look-ahead, and
//      `#pragma __clad_next`.
//   3. That instantiates the pending templates. It enters another file of a
//      whole program and comes again, or else the stand-ins of libraries and
//      `#pragma __clad_generate`, which enters the gradients.

//
//===----------------------------------------------------------------------===//

#include "Consumer.h"

#include "Entry.h"
#include "Files/OtherFiles.h"
#include "Frontend/Report.h"
#include "Interject.h"
#include "Macros.h"
#include "OverlapFolding.h"
#include "RegisterLimit.h"

#include "clang/AST/Attr.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaConsumer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace clang;
using namespace clad::frontend;

namespace clad::plugin {
namespace {

class CallbackPragma : public PragmaHandler {
public:
  CallbackPragma(StringRef Name, std::function<void()> Callback)
      : PragmaHandler(Name), Callback(std::move(Callback)) {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer, Token &) override {
    PP.DiscardUntilEndOfDirective();
    Callback();
  }

private:
  std::function<void()> Callback;
};

class Consumer : public SemaConsumer, Compiler {
public:
  Consumer(CompilerInstance &CI, const Settings &Chosen);

  void InitializeSema(Sema &Semantics) override { S = &Semantics; }
  ASTMutationListener *GetASTMutationListener() override {
    return Others ? &Others->listener() : nullptr;
  }
  bool HandleTopLevelDecl(DeclGroupRef Group) override;
  void HandleCXXStaticMemberVarInstantiation(VarDecl *Var) override {
    scan(*Var);
  }
  void HandleTranslationUnit(ASTContext &) override {
    if (Export)
      Export->finish();
  }

private:
  Sema &sema() override { return *S; }
  void instantiate(const FunctionDecl &F) override;
  std::string outline(const Stmt &Statement) override;

  void extendMainFile();
  void enterAtEnd(tok::TokenKind Kind);
  void reachEnd();
  bool completeFile();
  void enterNextFile();
  void generate();
  void enter(StringRef Text);
  /// Whether clad-link is going to compile this file again.
  bool isDeferring() const {
    return CI.getPreprocessor().isMacroDefined("CLAD_WHOLE_PROGRAM");
  }
  bool mayHaveRequests();
  void scan(Decl &D);
  void serve(const Request &R);
  void serveImmediately(const Request &R);
  void pass(FunctionDecl &Function, CallExpr &Call, unsigned Position);
  FunctionDecl *declareFunction(StringRef Name, QualType Ty);
  void bringIntoScope();
  FunctionDecl *entryFor(const Request &R, bool IsInKernel);

  CompilerInstance &CI;
  Settings Chosen;
  Sema *S = nullptr;
  Names Spell{CI.getASTContext()};
  std::vector<Entry> Entries;
  std::unique_ptr<exporter::Exporter> Export;
  std::unique_ptr<OtherFiles> Others;
  std::vector<FunctionDecl *> OutOfScope;
  /// Where Clang would put the end of the main file.
  SourceLocation End;
  unsigned Constants = 0;
  llvm::SmallPtrSet<const CallExpr *, 8> Served;
  llvm::DenseSet<const Decl *> Scanned;
  llvm::DenseMap<const Stmt *, std::string> Outlined;
  bool HasRequests = false;
  /// The parser is in the middle of a pragma from then on.
  bool IsPastEnd = false;
  bool HasGenerated = false;
};

} // namespace

Consumer::Consumer(CompilerInstance &CI, const Settings &Chosen)
    : CI(CI), Chosen(Chosen) {
  Preprocessor &PP = CI.getPreprocessor();
  // The requests of a precompiled header are served where it is used.
  if (PP.TUKind != TU_Complete || CI.getLangOpts().isCompilingModule()) {
    HasGenerated = true;
    return;
  }
  PP.AddPragmaHandler(new CallbackPragma("__clad_end", [this] { reachEnd(); }));
  PP.AddPragmaHandler(
      new CallbackPragma("__clad_generate", [this] { generate(); }));
  PP.AddPragmaHandler(
      new CallbackPragma("__clad_next", [this] { enterNextFile(); }));
  extendMainFile();
  if (!Chosen.OtherFiles.empty())
    Others = std::make_unique<OtherFiles>(CI, Chosen.OtherFiles);
  if (Chosen.SourceFile && Others) {
    Diagnostics Diags;
    Diags.report(Diag::BadOption, {}, "-fgenerate-source-file",
                 "is for one file; other compilers get a whole program from "
                 "clad_whole_program or clad-link");
    show(Diags, CI.getDiagnostics());
  } else if (Chosen.SourceFile)
    Export = exporter::Exporter::create(CI, *Chosen.SourceFile,
                                        Chosen.IncludesRuntime);
  if (CI.getLangOpts().CUDAIsDevice)
    CI.getCodeGenOpts().PassBuilderCallbacks.emplace_back(foldOverlapTests);
  // A callee in another file may need more registers than a kernel would have.
  if (CI.getLangOpts().CUDAIsDevice &&
      !CI.getLangOpts().GPURelocatableDeviceCode)
    CI.getCodeGenOpts().PassBuilderCallbacks.emplace_back(limitRegisters);
}

void Consumer::extendMainFile() {
  SourceManager &Sources = CI.getSourceManager();
  FileID Main = Sources.getMainFileID();
  OptionalFileEntryRef File = Sources.getFileEntryRefForID(Main);
  std::optional<llvm::MemoryBufferRef> Old = Sources.getBufferOrNone(Main);
  if (!File || !Old)
    return;
  StringRef Text = Old->getBuffer();
  if (!Text.consume_back("\r\n"))
    Text.consume_back("\n");
  // The empty line ends a last line that lacks its own end or is continued.
  Sources.overrideFileContents(
      *File, llvm::MemoryBuffer::getMemBufferCopy(
                 (Old->getBuffer() + "\n\n#pragma __clad_end\n").str(),
                 Old->getBufferIdentifier()));
  Sources.setMainFileID(Sources.createFileID(*File, {}, SrcMgr::C_User));
  End = Sources.getComposedLoc(Sources.getMainFileID(), Text.size());
}

void Consumer::enter(StringRef Text) {
  FileID File = CI.getSourceManager().createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(Text, "<clad>"), SrcMgr::C_System);
  CI.getPreprocessor().EnterSourceFile(File, nullptr, {});
}

/// So that an error in what the file leaves unfinished is shown at its end.
void Consumer::enterAtEnd(tok::TokenKind Kind) {
  Token Word;
  Word.startToken();
  Word.setKind(Kind);
  Word.setLocation(End);
  CI.getPreprocessor().EnterToken(Word, /*IsReinject=*/true);
}

/// Text that leaves the parser between declarations at `#pragma Name`.
static std::string leadUpTo(StringRef Name) {
  return ("_Static_assert(1, \"\");\n_Static_assert(1, \"\");\n#pragma " +
          Name + "\n")
      .str();
}

void Consumer::reachEnd() {
  // The main file may include itself.
  if (!CI.getPreprocessor().isInPrimaryFile() || !CI.getLangOpts().CPlusPlus11)
    return;
  if (CI.getDiagnostics().hasUncompilableErrorOccurred())
    return enterAtEnd(tok::eof);
  enter("(1, \"\");\n" + leadUpTo("__clad_next"));
  enterAtEnd(tok::kw_static_assert);
}

/// CMake makes all that it precompiles a system header.
static bool mayBeUsers(const Decl &D) {
  return D.isFromASTFile() ||
         !D.getASTContext().getSourceManager().isInSystemHeader(
             D.getLocation());
}

/// Instantiates what has been left to the end, and serves the requests in that.
/// Returns false, having ended the input, if there was an error.
bool Consumer::completeFile() {
  DiagnosticsEngine &Engine = CI.getDiagnostics();
  if (!S->CurContext->isTranslationUnit() ||
      Engine.hasUncompilableErrorOccurred()) {
    enterAtEnd(tok::eof);
    return false;
  }
  bringIntoScope();
  // Clang would ask a precompiled header for these only after the last token.
  SmallVector<Sema::PendingImplicitInstantiation> Precompiled;
  if (ExternalSemaSource *Header = S->getExternalSource())
    Header->ReadPendingInstantiations(Precompiled);
  S->PendingInstantiations.insert(S->PendingInstantiations.begin(),
                                  Precompiled.begin(), Precompiled.end());
  do
    S->PerformPendingInstantiations();
  while (S->DefineUsedVTables());
  // No callback shows a default member initialiser that was instantiated, or
  // the inline functions of a precompiled header.
  if (mayHaveRequests() && !Engine.hasUncompilableErrorOccurred())
    for (Decl *D :
         llvm::to_vector(CI.getASTContext().getTranslationUnitDecl()->decls()))
      if (mayBeUsers(*D) && Scanned.insert(D).second)
        scan(*D);
  return !Engine.hasUncompilableErrorOccurred();
}

void Consumer::enterNextFile() {
  IsPastEnd = true;
  if (Others) {
    if (!completeFile())
      return;
    SmallVector<const FunctionDecl *> Requested;
    for (const Entry &E : Entries)
      Requested.push_back(E.Request.Function);
    if (Others->enterNext(Requested,
                          "#pragma pack()\n" + leadUpTo("__clad_next"))) {
      IsPastEnd = false;
      return;
    }
  }
  if (Others && !Chosen.FileList.empty()) {
    HasGenerated = true;
    llvm::consumeError(llvm::writeToOutput(Chosen.FileList, [&](auto &OS) {
      OS << llvm::join(Others->taken(), StringRef("", 1));
      return llvm::Error::success();
    }));
  } else if (!requestTemplates(CI.getASTContext()).empty() && !isDeferring()) {
    liftPoison(CI.getPreprocessor());
    enter("#pragma pack()\n" +
          (CI.getFrontendOpts().Inputs[0].isPreprocessed()
               ? ""
               : includeStandIns(CI.getPreprocessor())) +
          leadUpTo("__clad_generate"));
  }
}

bool Consumer::mayHaveRequests() {
  if (!HasRequests)
    HasRequests =
        llvm::any_of(requestTemplates(CI.getASTContext()), [](auto *Template) {
          return !Template->specializations().empty();
        });
  return HasRequests;
}

bool Consumer::HandleTopLevelDecl(DeclGroupRef Group) {
  for (Decl *D : Group) {
    scan(*D);
    if (HasGenerated && Chosen.DumpsGradientTrees && isa<NamespaceDecl>(D) &&
        cast<NamespaceDecl>(D)->getName().starts_with("__clad_"))
      D->dump(llvm::outs());
  }
  return true;
}

void Consumer::scan(Decl &D) {
  if (HasGenerated || !mayHaveRequests())
    return;
  std::vector<Request> Requests;
  findRequests(D, Requests);
  for (const Request &R : Requests) {
    if (!Served.insert(R.Call).second)
      continue;
    if (!isDeferring())
      serve(R);
    if (R.has(Request::Immediate))
      serveImmediately(R);
  }
}

FunctionDecl *Consumer::declareFunction(StringRef Name, QualType Ty) {
  ASTContext &Ctx = CI.getASTContext();
  TranslationUnitDecl *Unit = Ctx.getTranslationUnitDecl();
  SourceLocation Loc = CI.getSourceManager().getLocForStartOfFile(
      CI.getSourceManager().getMainFileID());
  auto *F = FunctionDecl::Create(Ctx, Unit, Loc, Loc, &Ctx.Idents.get(Name), Ty,
                                 Ctx.getTrivialTypeSourceInfo(Ty), SC_Static);
  F->setIsUsed();
  F->setReferenced();
  Unit->addDecl(F);
  OutOfScope.push_back(F);
  bringIntoScope();
  return F;
}

/// A precompiled header shows its definitions before there is a scope.
void Consumer::bringIntoScope() {
  if (!S || !S->TUScope)
    return;
  for (FunctionDecl *F : std::exchange(OutOfScope, {})) {
    S->IdResolver.AddDecl(F);
    S->TUScope->AddDecl(F);
  }
}

FunctionDecl *Consumer::entryFor(const Request &R, bool IsInKernel) {
  std::string Identity = R.Function ? R.identity() : "";
  unsigned Namesakes = 0;
  for (const Entry &Other : Entries) {
    const Request &Earlier = Other.Request;
    if (Other.IsInKernel != IsInKernel ||
        (Earlier.Function ? Earlier.identity() : "") != Identity)
      continue;
    if (R.Function && R.IsSpecConstant && Earlier.IsSpecConstant &&
        declaresSameEntity(R.Function, Earlier.Function))
      return Other.Function;
    ++Namesakes;
  }
  // The host launches kernels by name, so every pass must choose the same one,
  // even if it sees other requests.
  std::string Name =
      "__clad_" +
      llvm::utohexstr(llvm::xxh3_64bits(Identity) + Namesakes, true);
  FunctionDecl *F =
      declareFunction(IsInKernel ? Name + "_device" : Name,
                      R.Call->getArg(2)->getType()->getPointeeType());
  if (IsInKernel) {
    F->addAttr(CUDADeviceAttr::Create(CI.getASTContext()));
    F->addAttr(AlwaysInlineAttr::CreateImplicit(CI.getASTContext()));
  }
  Entries.push_back({R, F, IsInKernel});
  return F;
}

void Consumer::serve(const Request &R) {
  bool IsCallable = !R.Function || isDeviceCallable(*R.Function);
  if (!R.RunsOnHost && !IsCallable) {
    Diagnostics Diags;
    Diags.report(Diag::DeviceRequest, locationOf(R.Call->getExprLoc()),
                 describe(*R.Function), R.noun());
    return show(Diags, CI.getDiagnostics());
  }
  // The device pass too serves the host's requests, as it makes their kernels.
  FunctionDecl *Function = R.RunsOnHost ? entryFor(R, false) : nullptr;
  if (CI.getLangOpts().CUDAIsDevice)
    Function = R.RunsOnDevice && IsCallable ? entryFor(R, true) : nullptr;
  if (Function)
    pass(*Function, *R.Call, 2);
}

/// Makes \p Function the argument of \p Call at \p Position.
void Consumer::pass(FunctionDecl &Function, CallExpr &Call, unsigned Position) {
  ASTContext &Ctx = CI.getASTContext();
  Expr *Name =
      DeclRefExpr::Create(Ctx, {}, {}, &Function, false, Call.getRParenLoc(),
                          Function.getType(), VK_LValue);
  Call.setArg(Position,
              ImplicitCastExpr::Create(Ctx, Call.getArg(Position)->getType(),
                                       CK_FunctionToPointerDecay, Name, nullptr,
                                       VK_PRValue, {}));
}

/// A constant expression cannot wait for the end of the file. If this gives up,
/// the request still works at run time.
void Consumer::serveImmediately(const Request &R) {
  constexpr unsigned Position = 3;
  if (R.Kind != Mode::Derivative || R.Call->getNumArgs() <= Position ||
      R.RunsOnDevice || IsPastEnd || !S || !canInterject(*S) ||
      CI.getDiagnostics().hasUncompilableErrorOccurred())
    return;
  ASTContext &Ctx = CI.getASTContext();
  std::string Name = "__clad_constant_" + std::to_string(Constants++);
  Session Own{Ctx, Chosen, Spell, *this, CompilerPass::Host};
  std::string Text = defineConstant(R, Name, Own);
  if (Text.empty())
    return;
  bool ChecksAccess = CI.getLangOpts().AccessControl;
  CI.getLangOpts().AccessControl = false;
  interject(Text, *S);
  CI.getLangOpts().AccessControl = ChecksAccess;
  if (auto *Function = Ctx.getTranslationUnitDecl()
                           ->lookup(&Ctx.Idents.get(Name))
                           .find_first<FunctionDecl>()) {
    Function->setIsUsed();
    pass(*Function, *R.Call, Position);
  }
}

void Consumer::instantiate(const FunctionDecl &F) {
  if (F.hasBody() || !F.isImplicitlyInstantiable())
    return;
  S->InstantiateFunctionDefinition(F.getPointOfInstantiation().isValid()
                                       ? F.getPointOfInstantiation()
                                       : F.getLocation(),
                                   const_cast<FunctionDecl *>(&F),
                                   /*Recursive=*/true);
}

std::string Consumer::outline(const Stmt &Statement) {
  std::string &Name = Outlined[&Statement];
  if (!Name.empty())
    return Name;
  ASTContext &Ctx = CI.getASTContext();
  Name = "__clad_initialize_" + std::to_string(Outlined.size());
  FunctionDecl *F =
      declareFunction(Name, Ctx.getFunctionType(Ctx.VoidTy, {}, {}));
  F->setBody(CompoundStmt::Create(Ctx, const_cast<Stmt *>(&Statement), {},
                                  Statement.getBeginLoc(),
                                  Statement.getEndLoc()));
  CI.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(F));
  return Name;
}

void Consumer::generate() {
  Scanned.clear();
  if (!completeFile() || !mayHaveRequests())
    return;
  HasGenerated = true;

  ASTContext &Ctx = CI.getASTContext();

  const CodeGenOptions &CodeGen = CI.getCodeGenOpts();
  CompilerPass Side = CompilerPass::Host;
  if (CI.getLangOpts().CUDAIsDevice)
    Side = CompilerPass::Device;
  else if (!CodeGen.CudaGpuBinaryFileName.empty() ||
           !CodeGen.OffloadObjects.empty())
    Side = CompilerPass::HostAfterDevice;
  Session Shared{Ctx, Chosen, Spell, *this, Side, Export.get()};
  std::string Text;
  for (const Entry &E : Entries)
    Text += defineEntry(E, Shared);
  // The gradient of a method uses what the method uses.
  CI.getLangOpts().AccessControl = false;
  enter(shieldFromMacros(Text, CI.getPreprocessor()));
}

std::unique_ptr<ASTConsumer> createConsumer(CompilerInstance &CI,
                                            const Settings &Chosen) {
  return std::make_unique<Consumer>(CI, Chosen);
}

} // namespace clad::plugin
