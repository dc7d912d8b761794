//===- Objects.h - The inputs of a link, and their sources ----------------===//

#ifndef CLAD_LINK_OBJECTS_H
#define CLAD_LINK_OBJECTS_H

#include "Support/CompileCommands.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <deque>

namespace clad::link {

/// Ends the program with a message.
extern llvm::ExitOnError OrExit;

struct Object {
  /// Null if the database does not have it.
  const CompileCommand *Command = nullptr;
  /// Which word of the link command names it, or its archive.
  size_t Position = 0;
  /// Its name in that archive.
  std::string Member;
  llvm::StringSet<> Defines, Uses;
  /// The symbols for which a derivative may need its source.
  Words Offers;

  explicit Object(llvm::MemoryBufferRef Contents);
};

using Objects = llvm::SetVector<const Object *>;

class Inputs {
public:
  Inputs(const Words &Link, llvm::ArrayRef<CompileCommand> Database);

  /// The objects of the command, and the members that the database has.
  const std::deque<Object> &all() const { return All; }
  /// Those that the linker takes, if it takes \p Roots.
  Objects linkedWith(Objects Roots) const;
  /// The command without \p Dropped. Archives are copied to \p Folder for that.
  Words without(const Objects &Dropped, llvm::StringRef Folder) const;

private:
  void read(size_t Position, llvm::StringRef Path,
            llvm::ArrayRef<CompileCommand> Database);

  Words Link;
  std::deque<Object> All;
  Objects Forced;
};

} // namespace clad::link

#endif // CLAD_LINK_OBJECTS_H
