//===- Launcher.cpp - Runs a program with the simulator preloaded ---------===//

#include "Support/Elf.h"
#include "Support/Options.h"
#include "Support/Report.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <unistd.h>

using namespace clad::sim;

namespace {

constexpr const char *Usage = R"(usage: clad-sim [options] program [arguments]

Runs a CUDA program on the CPU, checking for races and bad accesses. Compile it
with --cuda-include-ptx=all and link it with -lcudart.

options:
  --seed N          vary the schedule (default 0: everything in order)
  --stats           print what each kernel did and the peak memory, at exit
  --leak-check      fail if memory is still allocated at exit
  --no-race-check   do not look for races
  --memory SIZE     device memory, as in 64M (default 4G)
  --fail-alloc N    make the Nth allocation fail
  --fail-launch N   make the Nth kernel launch fail
  --sms N           number of multiprocessors (default 2)
  --devices N       number of devices (default 1)
  --no-peer-access  no device can map the memory of another
  --no-concurrent-managed-access
                    the host may not touch managed memory while a kernel runs
  -h, --help        print this text

Options are also read from CLAD_SIM_OPTIONS. The exit status is the program's,
or 66 if a check fails, or 69 if the program cannot be simulated.
)";

std::string findLibrary(const char *Name) {
  std::error_code Error;
  std::filesystem::path Self =
      std::filesystem::read_symlink("/proc/self/exe", Error);
  std::filesystem::path Library =
      Self.parent_path().parent_path() / "lib" / Name;
  if (!std::filesystem::exists(Library, Error))
    reportUnsupported("cannot find " + quote(Library.native()));
  return Library;
}

/// The libraries that stand in for those that \p Program uses.
std::vector<std::string> findStandIns(const std::string &Program) {
  std::ostringstream Contents;
  Contents << std::ifstream(Program, std::ios::binary).rdbuf();
  const std::string Bytes = Contents.str();
  ElfFile File(Bytes);
  std::vector<ElfFile::Symbol> Symbols = File.symbols(".dynsym");
  auto Imports = [&](std::string_view Prefix) {
    return std::any_of(Symbols.begin(), Symbols.end(), [&](ElfFile::Symbol S) {
      return !S.Defined && S.Name.substr(0, Prefix.size()) == Prefix;
    });
  };
  // A static runtime never asks the dynamic linker for anything, so nothing
  // could be put in its place.
  if (!Imports("__cudaRegisterFatBinary") &&
      !File.section(".nvFatBinSegment").empty())
    reportUnsupported(quote(Program) +
                      " contains a static CUDA runtime; link it with -lcudart "
                      "(with nvcc, -cudart shared)");
  std::vector<std::string> Libraries = {findLibrary("libclad-sim.so")};
  if (Imports("cublas"))
    Libraries.push_back(findLibrary("libclad-sim-blas.so"));
  if (Imports("nccl"))
    Libraries.push_back(findLibrary("libclad-sim-nccl.so"));
  return Libraries;
}

void appendToVariable(const char *Name, const std::string &Value) {
  const char *Earlier = std::getenv(Name);
  setenv(Name, (Earlier ? Earlier + (" " + Value) : Value).c_str(), 1);
}

void preload(std::string Library) {
  // LD_PRELOAD splits at spaces and cannot quote them, but the search path can
  // hold the folder.
  if (Library.find(' ') != std::string::npos) {
    std::string Search = Library.substr(0, Library.rfind('/'));
    if (const char *Earlier = std::getenv("LD_LIBRARY_PATH");
        Earlier && *Earlier)
      Search += std::string(":") + Earlier;
    setenv("LD_LIBRARY_PATH", Search.c_str(), 1);
    Library.erase(0, Library.rfind('/') + 1);
  }
  appendToVariable("LD_PRELOAD", Library);
}

} // namespace

int main(int argc, char **argv) {
  const std::vector<std::string> Words(argv + 1, argv + argc);
  if (!Words.empty() && (Words[0] == "-h" || Words[0] == "--help")) {
    std::fputs(Usage, stdout);
    return 0;
  }
  Options Checked = optionsFromEnvironment();
  std::string Error;
  size_t Next = parseOptions(Words, Checked, Error);
  for (size_t I = 0; I < Next; ++I)
    appendToVariable(OptionsVariable, Words[I]);
  if (Next < Words.size() && Words[Next] == "--")
    ++Next;
  if (Error.empty() && Next == Words.size())
    Error = "no program given";
  if (!Error.empty())
    reportUnsupported(Error + "; see 'clad-sim --help'");
#ifdef CLAD_SIM_AVX2
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    reportUnsupported(
        "this build needs AVX2; configure with -DCLAD_SIM_AVX2=OFF");
#endif

  for (const std::string &Library : findStandIns(Words[Next]))
    preload(Library);
  execvp(argv[Next + 1], argv + Next + 1);
  reportUnsupported("cannot run " + quote(Words[Next]) + ": " +
                    std::strerror(errno));
}
