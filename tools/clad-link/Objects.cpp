//===- Objects.cpp - The inputs of a link, and their sources --------------===//

#include "Objects.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/SymbolicFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace llvm;
using namespace llvm::object;

namespace clad::link {

ExitOnError OrExit("clad-link: ");

Object::Object(MemoryBufferRef Contents) {
  LLVMContext ForBitcode;
  auto File = OrExit(SymbolicFile::createSymbolicFile(
      Contents, file_magic::unknown, &ForBitcode));
  for (const BasicSymbolRef &Symbol : File->symbols()) {
    uint32_t Flags = OrExit(Symbol.getFlags());
    std::string Name;
    raw_string_ostream OS(Name);
    OrExit(Symbol.printName(OS));
    if (!(Flags & BasicSymbolRef::SF_Global))
      continue;
    bool IsUndefined = Flags & BasicSymbolRef::SF_Undefined;
    (IsUndefined ? Uses : Defines).insert(Name);
    // A class refers to the type information of its bases.
    if (!IsUndefined || StringRef(Name).starts_with("_ZTI"))
      Offers.push_back(Name);
  }
}

static std::unique_ptr<MemoryBuffer> contentsOf(StringRef Path) {
  return OrExit(errorOrToExpected(MemoryBuffer::getFile(Path)));
}

static void
forEachMember(StringRef Path,
              function_ref<void(const Archive::Child &, StringRef)> Visit) {
  // The new archive is written from these.
  static std::vector<
      std::pair<std::unique_ptr<MemoryBuffer>, std::unique_ptr<Archive>>>
      Open;
  auto &[Bytes, Members] = Open.emplace_back(contentsOf(Path), nullptr);
  Members = OrExit(Archive::create(*Bytes));
  Error Failure = Error::success();
  for (const Archive::Child &Member : Members->children(Failure))
    Visit(Member, sys::path::filename(OrExit(Member.getName())));
  OrExit(std::move(Failure));
}

static bool holds(StringRef Path, StringRef Bytes) {
  auto Contents = MemoryBuffer::getFile(Path);
  return Contents && (*Contents)->getBuffer() == Bytes;
}

void Inputs::read(size_t Position, StringRef Path,
                  ArrayRef<CompileCommand> Database) {
  auto Add = [&](MemoryBufferRef Contents, const CompileCommand *Command) {
    Object &Added = All.emplace_back(Contents);
    Added.Command = Command != Database.end() ? Command : nullptr;
    Added.Position = Position;
    return &Added;
  };
  file_magic Kind;
  if (identify_magic(Path, Kind))
    return;
  if (Kind == file_magic::elf_relocatable || Kind == file_magic::bitcode)
    Forced.insert(Add(*contentsOf(Path), find_if(Database, [&](const auto &C) {
      return sys::fs::equivalent(C.Output, Path);
    })));
  if (Kind != file_magic::archive)
    return;
  forEachMember(Path, [&](const Archive::Child &Member, StringRef Name) {
    MemoryBufferRef Contents = OrExit(Member.getMemoryBufferRef());
    const auto *Command = find_if(Database, [&](const CompileCommand &C) {
      return sys::path::filename(C.Output) == Name &&
             holds(C.Output, Contents.getBuffer());
    });
    if (Command != Database.end() &&
        none_of(All, [&](const Object &O) { return O.Command == Command; }))
      Add(Contents, Command)->Member = Name;
  });
}

Inputs::Inputs(const Words &Command, ArrayRef<CompileCommand> Database)
    : Link(Command) {
  bool TakesAll = false;
  for (size_t I = 1; I < Link.size(); ++I) {
    if (StringRef(Link[I]).contains("-whole-archive"))
      TakesAll = !StringRef(Link[I]).contains("-no-whole-archive");
    if (StringRef Name = Link[I]; Name.consume_front("-l"))
      for (StringRef Folder : Command) {
        if (!Folder.consume_front("-L"))
          continue;
        std::string Stem = (Folder + "/lib" + Name).str();
        if (sys::fs::exists(Stem + ".so"))
          break;
        if (sys::fs::exists(Stem + ".a")) {
          Link[I] = Stem + ".a";
          break;
        }
      }
    size_t First = All.size();
    if (Link[I - 1] != "-o")
      read(I, Link[I], Database);
    for (; TakesAll && First < All.size(); ++First)
      Forced.insert(&All[First]);
  }
}

Objects Inputs::linkedWith(Objects Roots) const {
  StringMap<const Object *> Definers;
  Roots.insert_range(Forced);
  for (const Object &Each : All)
    for (StringRef Name : Each.Defines.keys())
      if (const Object *&First = Definers[Name];
          !First || Roots.contains(&Each))
        First = &Each;
  for (size_t I = 0; I < Roots.size(); ++I)
    for (StringRef Name : Roots[I]->Uses.keys())
      if (const Object *Definer = Definers.lookup(Name))
        Roots.insert(Definer);
  return Roots;
}

Words Inputs::without(const Objects &Dropped, StringRef Folder) const {
  std::map<std::string, std::string> Replacements;
  for (const Object *Each : Dropped) {
    const std::string &Path = Link[Each->Position];
    auto [Entry, IsNew] = Replacements.try_emplace(Path);
    if (!IsNew || Each->Member.empty())
      continue;
    std::vector<NewArchiveMember> Kept;
    forEachMember(Path, [&](const Archive::Child &Member, StringRef Name) {
      if (none_of(Dropped, [&](const Object *O) {
            return O->Member == Name &&
                   holds(O->Command->Output, OrExit(Member.getBuffer()));
          }))
        Kept.push_back(OrExit(NewArchiveMember::getOldMember(Member, true)));
    });
    Entry->second =
        (Folder + "/" + Twine(Each->Position) + "-" + sys::path::filename(Path))
            .str();
    OrExit(writeArchive(Entry->second, Kept, SymtabWritingMode::NormalSymtab,
                        Archive::K_GNU, true, false));
  }
  Words Rest;
  for (const std::string &Word : Link)
    if (auto Found = Replacements.find(Word); Found == Replacements.end())
      Rest.push_back(Word);
    else if (!Found->second.empty())
      Rest.push_back(Found->second);
  return Rest;
}

} // namespace clad::link
