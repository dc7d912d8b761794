//===- Prelude.cpp - What stands before the derivatives in an export ------===//

#include "Export/Prelude.h"

#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "llvm/ADT/StringExtras.h"

#include <filesystem>

using namespace clang;

namespace clad::exporter {
namespace {

/// Writes out Clad's headers in place of the directives that include them. They
/// keep their guards, so the real ones can be included too.
class Amalgam {
public:
  Amalgam(SourceManager &Sources, bool OnlyIncludes)
      : Sources(Sources), OnlyIncludes(OnlyIncludes) {}

  std::string of(const std::set<std::string> &Paths) {
    std::string Text;
    for (const std::string &Path : Paths)
      add(Path, Text);
    return Text;
  }

private:
  /// The header that \p Line includes, if it is ours and has been read here.
  std::optional<std::string> includedBy(StringRef Line, StringRef From) {
    if (!Line.consume_front("#include \"clad/"))
      return std::nullopt;
    std::string Path =
        (From.take_front(From.rfind("clad/")) + "clad/" + Line.split('"').first)
            .str();
    OptionalFileEntryRef File =
        Sources.getFileManager().getOptionalFileRef(Path);
    if (!File || Sources.translateFile(*File).isInvalid())
      return std::nullopt;
    return Path;
  }

  void add(StringRef Path, std::string &Text) {
    auto File = Sources.getFileManager().getOptionalFileRef(Path);
    if (!File || !Written.insert(&File->getFileEntry()).second)
      return;
    if (OnlyIncludes) {
      Text += ("#include \"" + Path.substr(Path.rfind("clad/")) + "\"\n").str();
      return;
    }
    // What a conditional has included may be missing after it.
    std::vector<std::set<const FileEntry *>> Before;
    StringRef Source = Sources.getMemoryBufferForFileOrFake(*File).getBuffer();
    for (StringRef Line : llvm::split(Source.rtrim(), '\n')) {
      if (Line.starts_with("#if"))
        Before.push_back(Written);
      if ((Line.starts_with("#el") || Line.starts_with("#endif")) &&
          Before.size() > 1)
        Written = Before.back();
      if (Line.starts_with("#endif"))
        Before.pop_back();
      if (std::optional<std::string> Inner = includedBy(Line, Path))
        add(*Inner, Text);
      else if (Line != "#pragma clang system_header")
        Text += (Line + "\n").str();
    }
  }

  SourceManager &Sources;
  bool OnlyIncludes;
  std::set<const FileEntry *> Written;
};

/// Puts chunks back into their namespaces, and hides the host's from NVRTC.
class DeclarationWriter {
public:
  void add(StringRef Chunk, const std::vector<std::string> &Scopes,
           bool IsForHost) {
    if (Scopes != Open || IsForHost != IsHostOnly) {
      close();
      Open = Scopes;
      IsHostOnly = IsForHost;
      for (const std::string &Head : Open)
        Run += Head + "\n";
    }
    Run += Chunk;
  }

  std::string finish() {
    close();
    return Text;
  }

private:
  void close() {
    for (size_t I = 0; I < Open.size(); ++I)
      Run += "}\n";
    Text += IsHostOnly ? exceptAtRunTime(Run) : Run;
    Run.clear();
  }

  std::string Text, Run;
  std::vector<std::string> Open;
  bool IsHostOnly = false;
};

} // namespace

/// Whether NVRTC does without the header that \p Directive names.
static bool isStandard(StringRef Directive) {
  StringRef Name = Directive.substr(Directive.find_first_of("<\"") + 1);
  Name = Name.take_front(Name.find_first_of(">\""));
  return Name.find_first_of("./") == StringRef::npos ||
         (Name.consume_back(".h") &&
          llvm::is_contained({"assert", "cuda", "cuda_runtime",
                              "cuda_runtime_api", "float", "limits", "math",
                              "stddef", "stdint", "stdio", "stdlib", "string",
                              "time"},
                             Name));
}

static std::string macrosOfCommand(const CompilerInstance &CI) {
  std::string Text;
  for (const auto &[Macro, IsUndone] : CI.getPreprocessorOpts().Macros) {
    auto [Name, Value] = StringRef(Macro).split('=');
    if (Name.starts_with("_") || Name == "CLAD_COMPILED_RUNTIME")
      continue;
    Text += ("#undef " + Name.split('(').first + "\n").str();
    if (!IsUndone)
      Text += ("#define " + Name + " " + (Name == Macro ? "1" : Value) + "\n")
                  .str();
  }
  return Text;
}

static void nameHeadersFrom(StringRef Folder, Outline &File,
                            const Preprocessing &Seen) {
  for (const auto &[Offset, Header] : Seen.Inclusions) {
    ArrayRef<Word> Line = File.wordsIn({Offset, File.Text.size()});
    if (!Header.IsBeside || !Line[2].Text.starts_with("\""))
      continue;
    std::error_code Failure;
    std::filesystem::path Way =
        std::filesystem::relative(Header.Path, Folder.str(), Failure);
    if (!Failure && !Way.empty())
      File.Changes.replace(Line[2], '"' + Way.string() + '"');
  }
}

static std::string declarationsOf(const Needs &Device, const Needs &All,
                                  const Outline &File) {
  DeclarationWriter Out;
  for (auto [Number, C] : llvm::enumerate(File.Chunks)) {
    std::string Text = File.textOf(C);
    bool IsSetting =
        C.Kind == Chunk::Setting || (C.IsConditional && C.Decls.empty() &&
                                     StringRef(Text).contains("define"));
    bool IsSystem = C.Kind == Chunk::SystemHeader;
    bool OnDevice = IsSetting || (Device.Chunks.count(Number) &&
                                  !(IsSystem && isStandard(Text)));
    if (IsSetting || IsSystem || All.Chunks.count(Number))
      Out.add(C.Kind == Chunk::Code ? "\n" + Text : Text, File.scopesOf(C),
              !OnDevice);
  }
  return Out.finish();
}

std::string preludeOf(const Needs &Device, const Needs &All, Outline &File,
                      const Preprocessing &Seen, StringRef Folder,
                      CompilerInstance &CI, bool IncludesRuntime) {
  nameHeadersFrom(Folder, File, Seen);
  // Macros that come before every header may be settings of the runtime.
  std::string Settings = macrosOfCommand(CI), Text;
  for (const Chunk &C : File.Chunks)
    if (C.Kind == Chunk::Setting &&
        File.wordsIn(C)[2].Text.starts_with("CLAD_"))
      Text += File.textOf(C);
  for (StringRef Line : llvm::split(Settings, '\n'))
    if (Line.split(' ').second.starts_with("CLAD_"))
      Text += (Line + "\n").str();

  Amalgam Runtime(CI.getSourceManager(), IncludesRuntime);
  Text += Runtime.of(Device.Runtime);
  Text += exceptAtRunTime(Runtime.of(All.Runtime));

  DeclarationWriter Headers;
  for (const std::string &Name : All.Headers)
    Headers.add("#include " + Name + "\n", {},
                !Device.Headers.count(Name) || isStandard(Name));
  Text += "\n#ifndef CLAD_EXPORT_NO_DECLARATIONS\n" + Settings + "#endif\n" +
          Headers.finish() + "#ifndef CLAD_EXPORT_NO_DECLARATIONS\n" +
          declarationsOf(Device, All, File) + "#endif\n";
  if (!All.Unshared.empty())
    Text +=
        exceptAtRunTime("#if __INCLUDE_LEVEL__ == 0\n#warning \"this file has "
                        "its own copy of '" +
                        llvm::join(All.Unshared, "', '") +
                        "'; include it in the file that sets that\"\n#endif\n");
  return Text;
}

} // namespace clad::exporter
