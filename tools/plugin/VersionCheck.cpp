//===- VersionCheck.cpp - Stops a Clang that the plugin is not for --------===//
//
// In another release, some of the plugin's references are null (Weaken.cpp) and
// the others mean something else. So this runs before all its other code.
//
//===----------------------------------------------------------------------===//

#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <cstdlib>
#include <string>

namespace clang {
/// As in clang/Basic/Version.h of every release.
[[gnu::weak, gnu::visibility("default")]] std::string getClangFullVersion();
} // namespace clang

[[gnu::constructor(101)]] static void checkVersion() {
  const std::string Wanted = std::to_string(LLVM_VERSION_MAJOR) + "." +
                             std::to_string(LLVM_VERSION_MINOR);
  const std::string Found =
      &clang::getClangFullVersion
          ? clang::getClangFullVersion()
          : "a program that does not export Clang's symbols, or that uses "
            "another C++ library";
  if (Found.find("version " + Wanted + ".") != std::string::npos)
    return;
  std::fprintf(stderr,
               "error: the Clad plugin needs Clang %s, but was loaded by %s; "
               "compile with clang++-%d\n",
               Wanted.c_str(), Found.c_str(), LLVM_VERSION_MAJOR);
  std::_Exit(1);
}
