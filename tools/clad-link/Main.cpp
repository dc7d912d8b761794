//===- Main.cpp - Links a program whose derivatives span files ------------===//
//
// Files that were compiled with CLAD_WHOLE_PROGRAM leave their requests open.
// Before the link, this has the plugin find the other files that those need,
// and compile them all as one unit. That object takes the place of theirs.
//
//===----------------------------------------------------------------------===//

#include "Flags.h"
#include "Objects.h"
#include "Programs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;
using namespace clad;
using namespace clad::link;

static constexpr const char *Usage =
    R"(Usage: clad-link [OPTION...] DATABASE COMMAND...
Runs the link COMMAND, with the derivatives of the whole program. DATABASE is the
compile_commands.json of its objects, which were compiled with -DCLAD_WHOLE_PROGRAM.
  --clang=PATH   Clang 22, if that is not clang++-22
  -FLAG          Passed on to Clang
)";

static std::string readText(const Twine &Path) {
  auto Contents = MemoryBuffer::getFile(Path);
  return Contents ? (*Contents)->getBuffer().str() : "";
}

static void writeText(const std::string &Path, StringRef Text) {
  OrExit(writeToOutput(Path, [&](raw_ostream &OS) {
    OS << Text;
    return Error::success();
  }));
}

/// nvcc calls a kernel's stub by the kernel's own name, and Clang does not.
static std::optional<std::string> kernelOf(StringRef Stub) {
  static const Regex Name("^(.*[^0-9])?([0-9]*)__device_stub__(.*)");
  SmallVector<StringRef> Parts;
  unsigned Length = 0;
  if (!Name.match(Stub, &Parts))
    return std::nullopt;
  return Parts[2].getAsInteger(10, Length)
             ? Parts[3].str()
             : (Parts[1] + Twine(Length - StringRef("__device_stub__").size()) +
                Parts[3])
                   .str();
}

namespace {
class Program {
public:
  Program(const Inputs &Files, Words Clang, StringRef Output)
      : Files(Files), Clang(std::move(Clang)), Folder(Output.str() + ".clad") {}

  /// Returns whether any file waits to be compiled again.
  bool addRequestingFiles();
  Words link();

private:
  Words command(const Objects &Candidates) const;
  void addNeededFiles();
  std::string stamp() const;
  void addAliases(Words &Link) const;

  const Inputs &Files;
  Words Clang;
  std::string Folder, Unit = Folder + "/program.o";
  Objects Joined;
};
} // namespace

// Relocatable files are linked among themselves, so it is all of them or none.
bool Program::addRequestingFiles() {
  size_t Before = Joined.size();
  Objects Linked = Files.linkedWith(Joined);
  for (const Object *Each : Linked)
    if (Each->Defines.contains("clad_whole_program_file")) {
      if (!Each->Command)
        fail("the database does not say how an object with requests was "
             "compiled");
      Joined.insert(Each);
    }
  auto IsRelocatable = [](const Object *Each) {
    return Each->Command && Each->Command->isRelocatable();
  };
  if (any_of(Joined, IsRelocatable))
    Joined.insert_range(make_filter_range(Linked, IsRelocatable));
  return Joined.size() > Before;
}

/// The command that reads the joined files, and \p Candidates if it needs them.
Words Program::command(const Objects &Candidates) const {
  std::vector<CompileCommand> Commands;
  for (const Object *Each : concat<const Object *const>(Joined, Candidates)) {
    CompileCommand &Added = Commands.emplace_back(*Each->Command);
    erase_if(Added.Macros, [](StringRef Macro) {
      return Macro.starts_with("-DCLAD_WHOLE_PROGRAM");
    });
    if (!Joined.contains(Each))
      Added.Offers = Each->Offers;
  }
  std::string Database = Folder + "/files.json";
  OrExit(writeCompileCommands(Database, Commands));
  auto Cuda = find_if(Commands, std::mem_fn(&CompileCommand::isCuda));
  std::string Main =
      Folder + "/program" + (Cuda != Commands.end() ? ".cu" : ".cpp");
  writeText(Main, "");
  Words All = Clang;
  append_range(
      All, flagsFor(Cuda != Commands.end() ? *Cuda : Commands[0], Commands));
  append_values(All, "-fplugin-arg-clad--fprogram-database=" + Database, Main);
  return All;
}

void Program::addNeededFiles() {
  Objects Candidates;
  for (const Object &Each : Files.all())
    if (Each.Command && !Each.Command->isC() && !Joined.contains(&Each))
      Candidates.insert(&Each);
  if (Candidates.empty())
    return;
  std::string List = Folder + "/needed";
  Words Search = command(Candidates);
  append_values(Search, "-fsyntax-only", "--cuda-host-only",
                "-fplugin-arg-clad--flist-needed-files=" + List);
  run(Search);
  std::string Text = readText(List);
  for (StringRef Output : split(Text, '\0'))
    for (const Object *Each : Candidates)
      if (Each->Command->Output == Output)
        Joined.insert(Each);
}

/// Changes when the joined files have to be compiled again.
std::string Program::stamp() const {
  Words Parts = Clang;
  auto Add = [&](const std::string &Path) {
    sys::fs::file_status Status;
    if (std::error_code Why = sys::fs::status(Path, Status))
      fail(Path + ": " + Why.message());
    append_values(
        Parts, Path,
        std::to_string(
            Status.getLastModificationTime().time_since_epoch().count()));
  };
  Add(StringRef(Clang[1]).split('=').second.str());
  for (const Object *Each : Joined)
    Add(Each->Command->Output);
  return join(Parts, StringRef("", 1));
}

void Program::addAliases(Words &Link) const {
  Object Ours(*OrExit(errorOrToExpected(MemoryBuffer::getFile(Unit))));
  auto Others = [&](StringSet<> Object::*Symbols, StringRef Name) {
    return any_of(Files.all(), [&](const Object &Each) {
      return !Joined.contains(&Each) && (Each.*Symbols).contains(Name);
    });
  };
  for (StringRef Stub : Ours.Defines.keys())
    if (auto Kernel = kernelOf(Stub); Kernel && Others(&Object::Uses, *Kernel))
      Link.push_back("-Wl,--defsym," + *Kernel + "=" + Stub.str());
  for (StringRef Stub : Ours.Uses.keys())
    if (auto Kernel = kernelOf(Stub);
        Kernel && Others(&Object::Defines, *Kernel))
      Link.push_back("-Wl,-u," + *Kernel + ",--defsym," + Stub.str() + "=" +
                     *Kernel);
  if (Ours.Uses.contains("__kmpc_fork_call") &&
      !isByClang(*Joined[0]->Command)) {
    std::string Folder = installationOf(Clang[0]) + "/lib";
    append_values(Link, Folder + "/libomp.so", "-Wl,-rpath," + Folder);
  }
}

Words Program::link() {
  OrExit(errorCodeToError(sys::fs::create_directories(Folder)));
  std::string Stamp = Folder + "/stamp", Last = readText(Stamp);
  Objects Requesting = Joined;
  Joined.clear();
  for (StringRef Word : split(Last, '\0'))
    for (const Object &Each : Files.all())
      if (Each.Command && Each.Command->Output == Word)
        Joined.insert(&Each);
  Joined.insert_range(Requesting);
  if (stamp() != Last || !sys::fs::exists(Unit)) {
    Joined = Requesting;
    do
      addNeededFiles();
    while (addRequestingFiles());
    Words Compile = command({});
    append_values(Compile, "-c", "-o", Unit);
    run(Compile);
    writeText(Stamp, stamp());
  }

  Objects Dropped = Joined;
  if (any_of(Joined, [](auto *Each) { return Each->Command->isRelocatable(); }))
    for (const Object &Each : Files.all())
      if (!Each.Command && any_of(Each.Defines.keys(), [](StringRef Name) {
            return Name.starts_with("__cudaRegisterLinkedBinary");
          }))
        Dropped.insert(&Each);
  Words Link = Files.without(Dropped, Folder);
  Link.insert(Link.begin() + 1, Unit);
  addAliases(Link);
  return Link;
}

int main(int argc, char **argv) {
  SmallString<128> Plugin(
      sys::fs::getMainExecutable(argv[0], reinterpret_cast<void *>(&run)));
  sys::path::remove_filename(Plugin);
  sys::path::remove_filename(Plugin);
  Words Clang = {"clang++-22", ("-fplugin=" + Plugin + "/lib/clad.so").str()};
  ArrayRef<char *> Rest(argv + 1, argv + argc);
  while (!Rest.empty() && Rest[0][0] == '-')
    if (StringRef Flag = Rest.consume_front(); Flag.consume_front("--clang="))
      Clang[0] = Flag;
    else
      Clang.push_back(Flag.str());
  if (Rest.size() < 2) {
    errs() << Usage;
    return 2;
  }

  Words Given(Rest.begin() + 1, Rest.end());
  Words Link = OrExit(expandResponseFiles(Given, ""));
  // CMake puts its launcher before the link of device code too.
  if (!is_contained(Link, "-dlink") && !is_contained(Link, "-c") &&
      !is_contained({"nvlink", "fatbinary"}, sys::path::filename(Link[0]))) {
    auto Commands = readCompileCommands(Rest[0]);
    if (!Commands)
      OrExit(createFileError(Rest[0], Commands.takeError()));
    Inputs Files(Link, *Commands);
    auto Output = find(Link, "-o");
    Program Whole(Files, Clang, Output + 1 < Link.end() ? Output[1] : "a.out");
    if (Whole.addRequestingFiles())
      Given = Whole.link();
  }
  run(Given);
}
