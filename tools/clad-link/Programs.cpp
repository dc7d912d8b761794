//===- Programs.cpp - Finding and running other programs ------------------===//

#include "Programs.h"

#include "Objects.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace clad::link {

void fail(const Twine &Why) {
  OrExit(createStringError(Why));
  std::abort();
}

static std::string findProgram(StringRef Name) {
  ErrorOr<std::string> Path = sys::findProgramByName(Name);
  if (!Path)
    fail("cannot find '" + Name + "'");
  return *Path;
}

void run(const Words &Command) {
  std::string Why;
  int Status =
      sys::ExecuteAndWait(findProgram(Command[0]),
                          to_vector_of<StringRef>(Command), {}, {}, 0, 0, &Why);
  if (Status < 0)
    fail(Command[0] + ": " + Why);
  if (Status)
    std::exit(Status);
}

std::string installationOf(StringRef Name) {
  SmallString<128> Path;
  OrExit(errorCodeToError(sys::fs::real_path(findProgram(Name), Path)));
  return sys::path::parent_path(sys::path::parent_path(Path)).str();
}

} // namespace clad::link
