//===- Flags.cpp - One command of Clang for several files -----------------===//

#include "Flags.h"

#include "Programs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <set>

using namespace llvm;

namespace clad::link {

bool isByClang(const CompileCommand &Command) {
  return sys::path::filename(Command.Compiler).contains("clang");
}

static bool matches(StringRef Pattern, StringRef Flag) {
  return Regex(("^(" + Pattern + ")$").str()).match(Flag);
}

static Words fromClang(const CompileCommand &Lead) {
  Words Flags;
  for (ArrayRef<std::string> Rest = Lead.Flags; !Rest.empty();)
    if (StringRef Flag = Rest.consume_front(); matches("-x|-M[FTQ]", Flag))
      Rest = Rest.drop_front(!Rest.empty());
    else if (!matches("-c|-M.*|-std=.*|-fgpu-rdc|-fplugin-arg-clad.*", Flag))
      Flags.push_back(Flag.str());
  return Flags;
}

/// What GCC's flags and nvcc's have in common with Clang's, and decides what a
/// program does or how fast.
static bool isPortable(StringRef Flag) {
  return matches(
      "-O.?|-Ofast|-g|-pthread|-m(arch|tune|cpu)=.*|-m(sse|avx|fma).*|"
      "-f(no-)?(fast-math|rtti|exceptions|strict-aliasing|wrapv|"
      "(un)?signed-char|visibility.*)",
      Flag);
}

static Words fromNvcc(const CompileCommand &Lead) {
  std::string Toolkit = installationOf(Lead.Compiler);
  // It optimises device code unless it is told not to, and embeds PTX.
  Words Flags = {
      "--cuda-path=" + Toolkit, "-isystem" + Toolkit + "/include/cccl",
      "--cuda-include-ptx=all", "-Xcuda-fatbinary", "--compress=false"};
  std::set<std::string> Architectures;
  std::string Previous;
  for (const std::string &Flag : Lead.Flags) {
    std::string Joined = std::exchange(Previous, Flag) + "=" + Flag;
    SmallVector<StringRef> Parts;
    if (Regex("^(.*arch=(compute|sm)_)([0-9]+a?)").match(Joined, &Parts))
      Architectures.insert("sm_" + Parts[3].str());
    else if (StringRef(Joined).ends_with("-arch=native"))
      Architectures.insert("native");
    else if (matches(".*-default-stream=per-thread", Joined))
      Flags.emplace_back("-fgpu-default-stream=per-thread");
    else if (matches("--?use_fast_math", Flag))
      append_values(Flags, "-fgpu-approx-transcendentals",
                    "-fgpu-flush-denormals-to-zero");
    else if (matches(".*-fmad=false", Joined))
      append_values(Flags, "-Xarch_device", "-ffp-contract=off");
    StringRef OfHost = Flag;
    OfHost.consume_front("-Xcompiler=");
    for (StringRef Each : split(OfHost, ','))
      if (isPortable(Each))
        Flags.push_back(Each.str());
  }
  append_values(Flags, "-Xarch_device",
                is_contained(Lead.Flags, "-G") ? "-O0" : "-O3");
  if (Architectures.empty())
    Architectures.insert("sm_75");
  for (const std::string &Each : Architectures)
    Flags.push_back("--cuda-gpu-arch=" + Each);
  return Flags;
}

Words flagsFor(const CompileCommand &Lead, ArrayRef<CompileCommand> Files) {
  Words Flags;
  if (isByClang(Lead))
    Flags = fromClang(Lead);
  else if (Lead.isCuda())
    Flags = fromNvcc(Lead);
  else
    copy_if(Lead.Flags, std::back_inserter(Flags), isPortable);
  // These may hold CUDA's own headers.
  for (const std::string &Folder : Lead.SystemFolders)
    Flags.push_back("-isystem" + Folder);
  unsigned Standard = 17;
  for (const CompileCommand &File : Files)
    for (StringRef Flag : File.Flags) {
      unsigned Year = 0;
      if (matches("--?std=.*[+]2[0-9]", Flag) &&
          !Flag.take_back(2).getAsInteger(10, Year))
        Standard = std::max(Standard, Year);
      std::string Kept = Flag.ends_with("-fopenmp") ? "-fopenmp" : Flag.str();
      if (matches("-fopenmp|-fplugin-arg-clad.*", Kept) &&
          !is_contained(Flags, Kept))
        Flags.push_back(Kept);
    }
  // The project's compiler has given its warnings.
  append_values(Flags, "-std=gnu++" + std::to_string(Standard), "-fPIC",
                "-Wno-everything", "-Wno-error", "-Qunused-arguments");
  return Flags;
}

} // namespace clad::link
