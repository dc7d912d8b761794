//===- Macros.cpp - Keeps generated text and the file's macros apart ------===//

#include "Macros.h"

#include "clang/Lex/Lexer.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringSet.h"

using namespace clang;

namespace clad::plugin {

/// The attribute that CUDA's macro \p Word stands for, if it is one.
static StringRef attributeFor(StringRef Word) {
  if (Word == "__align__")
    return "aligned";
  bool IsAttribute =
      llvm::is_contained({"__global__", "__device__", "__host__", "__shared__",
                          "__constant__", "__launch_bounds__"},
                         Word);
  return IsAttribute ? Word.trim('_') : "";
}

static std::string include(StringRef Header) {
  return ("#include \"clad/" + Header + "\"\n").str();
}

static bool hasSeen(StringRef Word, Preprocessor &PP) {
  return PP.getIdentifierTable().find(Word) != PP.getIdentifierTable().end();
}

static std::string includeProgramRuntime(Preprocessor &PP) {
  return hasSeen("program_runtime_is_included", PP)
             ? ""
             : include("Runtime/Host/Program.cuh");
}

void liftPoison(Preprocessor &PP) {
  for (const auto &Entry : PP.getIdentifierTable())
    if (IdentifierInfo *Name = Entry.getValue();
        Name && Name->isPoisoned() && !Name->getName().starts_with("_"))
      Name->setIsPoisoned(false);
}

std::string includeStandIns(Preprocessor &PP) {
  // No macro tells these from the parts of CUB that kernels use.
  bool HasCub =
      PP.isMacroDefined("CUB_VERSION") &&
      llvm::any_of(std::array{"DeviceMergeSort", "DeviceRadixSort",
                              "DeviceReduce", "DeviceScan",
                              "DeviceSegmentedReduce", "DeviceSelect"},
                   [&](StringRef Name) { return hasSeen(Name, PP); });
  return (HasCub ? "#define CLAD_DETAIL_HAS_CUB_ALGORITHMS\n" : "") +
         include("Libraries/StandIns.cuh");
}

std::string shieldFromMacros(StringRef Text, Preprocessor &PP) {
  std::string Source = Text.str(), Directives, Result;
  const char *Copied = Source.c_str();
  Lexer Words({}, PP.getLangOpts(), Copied, Copied, Copied + Source.size());
  llvm::StringSet<> Undone;
  bool IsForward = Text.contains("clad::detail::tangent_program");
  if (IsForward || Text.contains("clad::detail::device_program"))
    Directives = includeProgramRuntime(PP);
  if (IsForward && !hasSeen("tangent_runtime_is_included", PP))
    Directives += include("Runtime/Host/TangentProgram.cuh");
  if (Text.contains("clad::detail::mpi_call(") &&
      !hasSeen("mpi_runtime_is_included", PP))
    Directives += include("Libraries/Messages/MpiCalls.h");
  if (Text.contains("clad::detail::nccl_call(") &&
      !hasSeen("nccl_runtime_is_included", PP))
    Directives += include("Libraries/Messages/NcclCalls.cuh");
  auto Undo = [&](StringRef Word) {
    if (PP.isMacroDefined(Word) && Undone.insert(Word).second)
      Directives += ("#undef " + Word + "\n").str();
  };
  Token Next;
  for (Words.LexFromRawLexer(Next); Next.isNot(tok::eof);
       Words.LexFromRawLexer(Next)) {
    if (Next.isNot(tok::raw_identifier))
      continue;
    StringRef Word = Next.getRawIdentifier();
    if (StringRef Attribute = attributeFor(Word); !Attribute.empty()) {
      // The arguments are plain numbers.
      StringRef Rest(Word.end(), Source.c_str() + Source.size() - Word.end());
      StringRef Arguments =
          Rest.take_front(Rest.starts_with("(") ? Rest.find(')') + 1 : 0);
      Result.append(Copied, Word.begin());
      Result += ("__attribute__((" + Attribute + Arguments + "))").str();
      Copied = Arguments.end();
      Undo(Attribute);
    } else if (!Word.starts_with("__")) {
      Undo(Word);
    }
  }
  return Directives + Result + Copied;
}

} // namespace clad::plugin
