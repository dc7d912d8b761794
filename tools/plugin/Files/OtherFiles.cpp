//===- OtherFiles.cpp - Reads a whole program as one unit -----------------===//

#include "Files/OtherFiles.h"

#include "Files/Reach.h"
#include "Frontend/Report.h"

#include "clang/Lex/HeaderSearch.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::plugin {

class OtherFiles::Includes : public PPCallbacks {
public:
  explicit Includes(OtherFiles &Files) : Files(Files) {}

  void LexedFileChanged(FileID File, LexedFileChangeReason Reason,
                        SrcMgr::CharacteristicKind Kind, FileID,
                        SourceLocation) override {
    if (Reason == LexedFileChangeReason::EnterFile && !SrcMgr::isSystem(Kind))
      Files.Headers.push_back(File);
  }
  void InclusionDirective(SourceLocation, const Token &, StringRef Name, bool,
                          CharSourceRange, OptionalFileEntryRef, StringRef,
                          StringRef, const Module *, bool,
                          SrcMgr::CharacteristicKind) override {
    Files.Sought.insert(Name);
  }
  void HasInclude(SourceLocation, StringRef Name, bool, OptionalFileEntryRef,
                  SrcMgr::CharacteristicKind) override {
    Files.Sought.insert(Name);
  }

private:
  OtherFiles &Files;
};

OtherFiles::OtherFiles(CompilerInstance &CI, ArrayRef<std::string> Paths)
    : CI(CI), Apart(CI) {
  Preprocessor &PP = CI.getPreprocessor();
  PP.addPPCallbacks(std::make_unique<Includes>(*this));
  llvm::append_range(MainFolders, PP.getHeaderSearchInfo().search_dir_range());
  Apart.beginFile(CI.getSourceManager().getMainFileID(),
                  CI.getLangOpts().GPURelocatableDeviceCode);
  for (StringRef Path : Paths)
    add(Path);
}

void OtherFiles::refuse(StringRef Path, StringRef Why) const {
  Diagnostics Diags;
  Diags.report(Diag::CannotRead, {}, Path, Why);
  frontend::show(Diags, CI.getDiagnostics());
}

void OtherFiles::add(StringRef Path) {
  bool IsDatabase = Path.ends_with(".json");
  std::vector<CompileCommand> Commands(1);
  Commands[0].File = Path;
  if (IsDatabase)
    if (llvm::Error Failure = readCompileCommands(Path).moveInto(Commands))
      return refuse(Path, llvm::toString(std::move(Failure)));
  const SourceManager &Sources = CI.getSourceManager();
  FileManager &Files = CI.getFileManager();
  for (CompileCommand &Command : Commands) {
    llvm::Expected<FileEntryRef> File = Files.getFileRef(Command.File);
    if (!File) {
      refuse(Command.File, llvm::toString(File.takeError()));
    } else if (Command.isC()) {
      if (!IsDatabase)
        refuse(Command.File, "it is C; see -flink-bitcode");
    } else if (Command.isCuda() && !CI.getLangOpts().CUDA) {
      refuse(Command.File, "it is CUDA, so this file needs '-x cuda'");
    } else if (*File != Sources.getFileEntryRefForID(Sources.getMainFileID()) &&
               llvm::none_of(Waiting, [&](const Source &Other) {
                 return Other.Command.Macros == Command.Macros &&
                        *File == Files.getOptionalFileRef(Other.Command.File);
               })) {
      Waiting.push_back({std::move(Command), IsDatabase});
    }
  }
}

std::optional<OtherFiles::Source>
OtherFiles::takeNext(ArrayRef<const FunctionDecl *> Requested) {
  auto Next = llvm::find_if(
      Waiting, [](const Source &Each) { return !Each.Command.Offers; });
  if (Next == Waiting.end() && !Waiting.empty()) {
    llvm::StringSet<> Wanted = findWantedSymbols(Requested, CI.getASTContext());
    for (Source &Each : Waiting)
      if (llvm::any_of(*Each.Command.Offers,
                       [&](StringRef Name) { return Wanted.contains(Name); }))
        Each.Command.Offers.reset();
    Next = llvm::find_if(
        Waiting, [](const Source &Each) { return !Each.Command.Offers; });
  }
  if (Next == Waiting.end())
    return std::nullopt;
  Source Found = std::move(*Next);
  Waiting.erase(Next);
  return Found;
}

// Our own settings stay, since the runtime is included after the last file.
void OtherFiles::forgetMacros(bool KeepsCommandLine) {
  Preprocessor &PP = CI.getPreprocessor();
  const SourceManager &Sources = CI.getSourceManager();
  SourceLocation Here = Sources.getLocForEndOfFile(Sources.getMainFileID());
  SmallVector<IdentifierInfo *> Names;
  for (const auto &Entry : PP.macros())
    if (!Entry.first->getName().starts_with("CLAD_") &&
        !Entry.first->getName().starts_with("__CLAD"))
      Names.push_back(const_cast<IdentifierInfo *>(Entry.first));
  for (IdentifierInfo *Name : Names) {
    MacroInfo *Kept = nullptr;
    for (MacroDirective *Step = PP.getLocalMacroDirectiveHistory(Name); Step;
         Step = Step->getPrevious()) {
      auto *Definition = dyn_cast<DefMacroDirective>(Step);
      SourceLocation Loc = Definition
                               ? Definition->getInfo()->getDefinitionLoc()
                               : Step->getLocation();
      if (Loc.isValid() && Sources.isWrittenInCommandLineFile(Loc)
              ? KeepsCommandLine
              : isShared(Loc, Sources)) {
        Kept = Definition ? Definition->getInfo() : nullptr;
        break;
      }
    }
    if (Kept == PP.getMacroInfo(Name))
      continue;
    if (Kept)
      PP.appendDefMacroDirective(Name, Kept, Here);
    else
      PP.appendMacroDirective(Name, new (PP.getPreprocessorAllocator())
                                        UndefMacroDirective(Here));
  }
}

void OtherFiles::searchFirst(const Words &Folders, const Words &SystemFolders) {
  std::vector<DirectoryLookup> All;
  auto Add = [&](StringRef Path, SrcMgr::CharacteristicKind Kind) {
    OptionalDirectoryEntryRef Folder =
        CI.getFileManager().getOptionalDirectoryRef(Path);
    auto Has = [&](const DirectoryLookup &Other) {
      return Other.isSystemHeaderDirectory() &&
             Other.getDir() == &Folder->getDirEntry();
    };
    if (Folder && llvm::none_of(MainFolders, Has) && llvm::none_of(All, Has))
      All.emplace(SrcMgr::isSystem(Kind) ? All.end() : All.begin(), *Folder,
                  Kind, false);
  };
  for (StringRef Path : SystemFolders)
    Add(Path, SrcMgr::C_System);
  for (StringRef Path : llvm::reverse(Folders))
    Add(Path, SrcMgr::C_User);
  llvm::append_range(All, MainFolders);
  HeaderSearch &Search = CI.getPreprocessor().getHeaderSearchInfo();
  Search.SetSearchPaths(std::move(All), 0, 0,
                        llvm::DenseMap<unsigned, unsigned>());
  // Clang remembers in which of the folders it found each name.
  for (StringRef Name : Sought.keys())
    (void)Search.LookupFile(Name, {}, true, nullptr, nullptr, {}, nullptr,
                            nullptr, nullptr, nullptr, nullptr, nullptr,
                            /*SkipCache=*/true);
}

void OtherFiles::enterText(StringRef Text, SourceLocation From) {
  FileID File = CI.getSourceManager().createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(Text, "<flags>"), SrcMgr::C_User, 0,
      0, From);
  CI.getPreprocessor().EnterSourceFile(File, nullptr, From);
}

static std::string directivesFor(const CompileCommand &Command) {
  std::string Text;
  for (StringRef Macro : Command.Macros) {
    auto [Name, Value] = Macro.drop_front(2)
                             .take_until([](char C) { return C == '\n'; })
                             .split('=');
    Text += ("#undef " + Name.split('(').first + "\n").str();
    // The empty line ends a value whose last character is a backslash.
    if (Macro.starts_with("-D"))
      Text += ("#define " + Name + " " + (Macro.contains('=') ? Value : "1") +
               "\n\n")
                  .str();
  }
  for (const std::string &Header : Command.ForcedIncludes)
    Text += "#include \"" + Header + "\"\n";
  return Text;
}

bool OtherFiles::enterNext(ArrayRef<const FunctionDecl *> Requested,
                           StringRef Trailer) {
  Preprocessor &PP = CI.getPreprocessor();
  SourceManager &Sources = CI.getSourceManager();
  Apart.endFile();
  std::optional<Source> Next = takeNext(Requested);
  if (!Next) {
    Apart.finish();
    searchFirst(AllFolders, AllSystemFolders);
    return false;
  }
  const CompileCommand &Command = Next->Command;
  Taken.push_back(Command.Output);
  llvm::append_range(AllFolders, Command.Folders);
  llvm::append_range(AllSystemFolders, Command.SystemFolders);
  for (FileID Header : std::exchange(Headers, {}))
    if (OptionalFileEntryRef File = Sources.getFileEntryRefForID(Header);
        File && !isShared(Sources.getLocForStartOfFile(Header), Sources))
      PP.getHeaderSearchInfo().getFileInfo(*File).isPragmaOnce = false;
  forgetMacros(!Next->HasOwnFlags);
  searchFirst(Command.Folders, Command.SystemFolders);

  // The last to be entered is the first to be read.
  SourceLocation End = Sources.getLocForEndOfFile(Sources.getMainFileID());
  FileEntryRef Entry = *CI.getFileManager().getOptionalFileRef(Command.File);
  // Clang expects to have met each file that includes another.
  PP.getHeaderSearchInfo().getFileInfo(Entry);
  FileID File = Sources.createFileID(Entry, End, SrcMgr::C_User);
  Apart.beginFile(File, Next->HasOwnFlags
                            ? Command.isRelocatable()
                            : CI.getLangOpts().GPURelocatableDeviceCode);
  enterText(Trailer, End);
  PP.EnterSourceFile(File, nullptr, End);
  enterText(directivesFor(Command), Sources.getLocForStartOfFile(File));
  return true;
}

} // namespace clad::plugin
