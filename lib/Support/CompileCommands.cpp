//===- CompileCommands.cpp - Reads a compilation database -----------------===//

#include "Support/CompileCommands.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace clad {

bool CompileCommand::isCuda() const {
  const auto Language = find(Flags, "-x");
  return Language != Flags.end() && Language + 1 != Flags.end()
             ? StringRef(Language[1]).starts_with("cu")
             : StringRef(File).ends_with(".cu");
}

bool CompileCommand::isRelocatable() const {
  return any_of(Flags, [](StringRef Flag) {
    return is_contained({"-fgpu-rdc", "-rdc=true", "-dc", "--device-c",
                         "--relocatable-device-code=true"},
                        Flag);
  });
}

Expected<Words> expandResponseFiles(const Words &Command, StringRef Directory) {
  BumpPtrAllocator Memory;
  StringSaver Saver(Memory);
  SmallVector<const char *> Arguments;
  bool NamesFile = false;
  for (const std::string &Word : Command) {
    bool IsFile = std::exchange(NamesFile, Word == "--options-file");
    if (!NamesFile) // The saver terminates what it saves.
      Arguments.push_back(Saver.save((IsFile ? "@" : "") + Word).begin());
  }
  if (Error Failure = cl::ExpansionContext(Memory, cl::TokenizeGNUCommandLine)
                          .setCurrentDir(Directory)
                          .expandResponseFiles(Arguments))
    return std::move(Failure);
  return Words(Arguments.begin(), Arguments.end());
}

namespace {
/// One object of the database.
struct Record {
  std::string Directory, File, Command;
  Words Arguments;
  std::optional<Words> Offers;

  std::string absolute(StringRef Path) const {
    SmallString<128> Whole = Path;
    sys::path::make_absolute(Directory, Whole);
    sys::path::remove_dots(Whole);
    return Whole.str().str();
  }
};

bool fromJSON(const json::Value &Object, Record &R, json::Path Where) {
  json::ObjectMapper Fields(Object, Where);
  return Fields && Fields.map("directory", R.Directory) &&
         Fields.map("file", R.File) &&
         Fields.mapOptional("command", R.Command) &&
         Fields.mapOptional("arguments", R.Arguments) &&
         Fields.map("offers", R.Offers);
}
} // namespace

static CompileCommand sortArguments(const Record &R,
                                    ArrayRef<std::string> All) {
  CompileCommand Sorted;
  Sorted.File = R.absolute(R.File);
  Sorted.Offers = R.Offers;
  Sorted.Compiler = All.empty() ? "" : All.consume_front();
  while (!All.empty()) {
    StringRef Word = All.consume_front(), Value;
    // The value is joined to the option, or follows it.
    auto Is = [&](StringRef Option) {
      if (!Word.starts_with(Option))
        return false;
      Value = Word.substr(Option.size());
      if (Value.empty() && !All.empty())
        Value = All.consume_front();
      Value.consume_front("=");
      return true;
    };
    // The header itself is named too.
    if (Word == "-Xclang" && !All.empty() &&
        StringRef(All[0]).starts_with("-include") && All.size() > 2) {
      if (All[0] == "-include")
        Sorted.ForcedIncludes.push_back(R.absolute(All[2]));
      All = All.drop_front(3);
    } else if (Is("-include-pch")) {
      continue;
    } else if (Is("-D") || Is("-U")) {
      Sorted.Macros.push_back((Word.take_front(2) + Value).str());
    } else if (Is("-I") || Is("-iquote")) {
      Sorted.Folders.push_back(R.absolute(Value));
    } else if (Is("-isystem") || Is("-idirafter")) {
      Sorted.SystemFolders.push_back(R.absolute(Value));
    } else if (Is("-include") || Is("--pre-include")) {
      bool IsHere = sys::fs::exists(R.absolute(Value));
      Sorted.ForcedIncludes.push_back(IsHere ? R.absolute(Value) : Value.str());
    } else if (Word == "-o" && Is("-o")) {
      Sorted.Output = R.absolute(Value);
    } else if (R.absolute(Word) != Sorted.File) {
      Sorted.Flags.push_back(Word.str());
    }
  }
  if (Sorted.Output.empty())
    Sorted.Output = R.absolute(sys::path::stem(R.File).str() + ".o");
  return Sorted;
}

Expected<std::vector<CompileCommand>> readCompileCommands(StringRef Path) {
  auto Text = errorOrToExpected(MemoryBuffer::getFile(Path));
  if (!Text)
    return Text.takeError();
  StringRef Contents = (*Text)->getBuffer();
  Contents.consume_front("\xEF\xBB\xBF");
  auto Records = json::parse<std::vector<Record>>(Contents);
  if (!Records)
    return Records.takeError();
  std::vector<CompileCommand> Commands;
  for (Record &R : *Records) {
    BumpPtrAllocator Memory;
    StringSaver Saver(Memory);
    SmallVector<const char *> Split;
    cl::TokenizeGNUCommandLine(R.Command, Saver, Split);
    if (R.Arguments.empty())
      R.Arguments.assign(Split.begin(), Split.end());
    Expected<Words> All = expandResponseFiles(R.Arguments, R.Directory);
    if (!All)
      return All.takeError();
    Commands.push_back(sortArguments(R, *All));
  }
  return Commands;
}

Error writeCompileCommands(StringRef Path, ArrayRef<CompileCommand> Commands) {
  json::Array Records;
  for (const CompileCommand &Command : Commands) {
    Words All = {Command.Compiler, "-o", Command.Output};
    append_range(All, Command.Macros);
    append_range(All, Command.Flags);
    for (auto [Option, Values] : {std::pair{"-I", &Command.Folders},
                                  {"-isystem", &Command.SystemFolders},
                                  {"-include", &Command.ForcedIncludes}})
      for (const std::string &Value : *Values)
        append_values(All, Option, Value);
    Records.push_back(json::Object{{"directory", "/"},
                                   {"file", Command.File},
                                   {"arguments", All},
                                   {"offers", json::toJSON(Command.Offers)}});
  }
  return writeToOutput(Path, [&](raw_ostream &OS) {
    OS << json::Value(std::move(Records));
    return Error::success();
  });
}

} // namespace clad
