//===- Plugin.cpp - Registers the plugin and reads its flags --------------===//

#include "Bitcode.h"
#include "CcclGuides.h"
#include "Checkpoints.h"
#include "Consumer.h"
#include "Frontend/Report.h"
#include "HeaderShield.h"
#include "LeanRuntime.h"
#include "ManagedDecls.h"
#include "Predefines.h"
#include "Signature.h"

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"

using namespace clang;

namespace clad::plugin {
namespace {

constexpr llvm::StringLiteral Help =
    R"(Flags of the Clad plugin. Pass each as -fplugin-arg-clad-<flag>.
  -fdump-derived-fn  Print the generated derivatives.
  -fdump-source-fn   Print the functions that are differentiated.
  -fdump-derived-fn-ast, -fdump-source-fn-ast
                     Print the syntax trees of either.
  -fgenerate-source-file[=<path>]
                     Write the derivatives as source for other compilers, by
                     default to Derivatives.cpp.
  -finclude-runtime  Have that source include the installed runtime.
  -fwhole-program=<path>,...
                     Compile these sources too, or those of a compilation
                     database, so that derivatives pass through them.
  -flink-bitcode=<path>
                     Link and inline functions from a file of LLVM IR.
  -fclad-porting-hints
                     Remark on library functions that are differentiated
                     through their bodies.
  -fdeterministic    Give every request clad::opts::deterministic.
  -fcheck-finite     Report where a NaN or an infinity first enters an adjoint.
  -fdump-ir[=<pass>] Print the IR after each pass, or after one.
  -fplain            Turn every optimisation of the gradient off.
  -fno-<name>        Turn one off: ownership, sums, recompute, arrays,
                     checkpoints, fusion, schedule, specialise, gather,
                     interchange, rotate, broadcast, join, rows, winners,
                     ungate, tables, owners, vectors, trials or records.
  -fassume-large     Treat every launch as large, for testing.
  -version, -v       Print the version.
  -help              Print this text.
These are accepted for Clad's programs, and change nothing:
  -enable-tbr, -disable-tbr, -enable-va, -disable-va, -enable-ua, -disable-ua,
  -fprint-num-diff-errors, -fno-validate-clang-version
)";

constexpr std::pair<llvm::StringLiteral, bool Settings::*> Switches[] = {
    {"-fdump-derived-fn", &Settings::DumpsGradients},
    {"-fdump-derived-fn-ast", &Settings::DumpsGradientTrees},
    {"-fdump-source-fn", &Settings::DumpsSources},
    {"-fdump-source-fn-ast", &Settings::DumpsSourceTrees},
    {"-finclude-runtime", &Settings::IncludesRuntime},
    {"-fclad-porting-hints", &Settings::GivesHints}};

/// Returns whether \p Flag is known.
bool parseFlag(StringRef Flag, Settings &Chosen, llvm::raw_ostream &OS) {
  for (auto [Name, Switch] : Switches)
    if (Flag == Name)
      return Chosen.*Switch = true;
  if (auto [Name, Path] = Flag.split('='); Name == "-fgenerate-source-file")
    Chosen.SourceFile = Path;
  else if (Name == "-flink-bitcode" && !Path.empty())
    Chosen.BitcodeFiles.emplace_back(Path);
  else if (Name == "-fwhole-program" && !Path.empty())
    for (StringRef Each : llvm::split(Path, ','))
      Chosen.OtherFiles.emplace_back(Each);
  else if (Name == "-fprogram-database")
    Chosen.OtherFiles.emplace_back(Path);
  else if (Name == "-flist-needed-files")
    Chosen.FileList = Path;
  else if (Name == "-fdescribe")
    Chosen.Described = Path;
  else if (Flag == "-help")
    OS << Help;
  else if (Flag == "-version" || Flag == "-v")
    OS << "clad-gpu version " CLAD_VERSION ", for Clang " LLVM_VERSION_STRING
          "\n";
  else if (Flag.consume_front("-enable-") || Flag.consume_front("-disable-"))
    return llvm::is_contained({"tbr", "va", "ua"}, Flag);
  else if (Flag != "-fprint-num-diff-errors" &&
           Flag != "-fno-validate-clang-version")
    return Chosen.Passes.parse(Flag);
  return true;
}

class CladAction : public PluginASTAction {
  ActionType getActionType() override { return AddBeforeMainAction; }

  bool ParseArgs(const CompilerInstance &CI,
                 const std::vector<std::string> &Flags) override {
    Diagnostics Diags;
    for (StringRef Flag : Flags) {
      if (!parseFlag(Flag, Chosen,
                     CI.getLangOpts().CUDAIsDevice ? llvm::nulls()
                                                   : llvm::outs()))
        Diags.report(Diag::UnknownFlag, {}, Flag);
      std::string Opposite = "-dis" + Flag.substr(3).str();
      if (Flag.starts_with("-enable-") && llvm::is_contained(Flags, Opposite))
        Diags.report(Diag::BadOption, {}, Flag,
                     "contradicts '" + Opposite + "'");
    }
    frontend::show(Diags, CI.getDiagnostics());
    return !Diags.hasErrors() && CI.getLangOpts().CPlusPlus;
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &CI,
                                                 StringRef) override {
    Preprocessor &PP = CI.getPreprocessor();
    PP.setPredefines(PP.getPredefines() +
                     "#define __CLAD__ 1\n#define __CLAD_COMPILING__ 1\n");
    // An export stands alone, so it needs all of the runtime's text.
    if (Chosen.SourceFile)
      PP.setPredefines(PP.getPredefines() + "#undef CLAD_COMPILED_RUNTIME\n");
    shieldHeaders(PP);
    const CodeGenOptions &CodeGen = CI.getCodeGenOpts();
    Chosen.HasLineTable =
        CodeGen.getDebugInfo() > llvm::codegenoptions::LocTrackingOnly;
    Chosen.Passes.RemarksPassed =
        CodeGen.OptimizationRemark.patternMatches("clad");
    Chosen.Passes.RemarksMissed =
        CodeGen.OptimizationRemarkMissed.patternMatches("clad");
    std::vector<std::unique_ptr<ASTConsumer>> Consumers;
    if (CI.getLangOpts().CUDA && !CI.getLangOpts().HIP) {
      Consumers.push_back(enableManagedVariables(CI));
      Consumers.push_back(trimRuntime(CI));
      defineNvccBuiltins(PP);
      acceptCcclGuides(PP);
    }
    Consumers.push_back(createConsumer(CI, Chosen));
    if (!Chosen.Described.empty())
      Consumers.push_back(describeFunction(Chosen.Described));
    if (!Chosen.BitcodeFiles.empty())
      Consumers.push_back(linkBitcode(CI, Chosen.BitcodeFiles));
    return std::make_unique<MultiplexConsumer>(std::move(Consumers));
  }

  Settings Chosen;
};

/// `#pragma clad ON`, `OFF` and `DEFAULT`, which change nothing. The first one
/// sets up a run that only preprocesses, and so has no consumer.
class CladPragma : public PragmaHandler {
public:
  CladPragma() : PragmaHandler("clad") {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer, Token &Name) override {
    IdentifierInfo *Macro = PP.getIdentifierInfo("__CLAD__");
    if (!PP.isMacroDefined(Macro)) {
      MacroInfo *Definition = PP.AllocateMacroInfo(Name.getLocation());
      Token One;
      One.startToken();
      One.setKind(tok::numeric_constant);
      PP.CreateString("1", One);
      Definition->setTokens(One, PP.getPreprocessorAllocator());
      Definition->setDefinitionEndLoc(Name.getLocation());
      PP.appendDefMacroDirective(Macro, Definition);
      shieldHeaders(PP, Name.getLocation());
    }

    Token Word;
    PP.LexUnexpandedToken(Word);
    if (llvm::is_contained({"ON", "OFF", "DEFAULT"}, PP.getSpelling(Word)))
      return;
    Diagnostics Diags;
    ir::Location Loc{Word.getLocation().getRawEncoding()};
    if (!readCheckpoint(PP, Word))
      Diags.report(Diag::UnknownPragma, Loc);
    else if (!precedesLoop(PP, Word.getLocation()))
      Diags.report(Diag::MisplacedCheckpoint, Loc);
    frontend::show(Diags, PP.getDiagnostics());
  }
};

const FrontendPluginRegistry::Add<CladAction>
    RegisterAction("clad", "Differentiates C++ and CUDA");
const PragmaHandlerRegistry::Add<CladPragma> RegisterPragma("clad",
                                                            "Clad's pragmas");

} // namespace
} // namespace clad::plugin
