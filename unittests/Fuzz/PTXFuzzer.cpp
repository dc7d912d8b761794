//===- PTXFuzzer.cpp - Any text is refused, or decodes --------------------===//

#include "Decode/Module.h"
#include "Support/Report.h"

#include <csetjmp>

using namespace clad::sim;

static std::jmp_buf Refusal;
static bool IsReading = false;

// The simulator refuses by ending the process. The linker chooses these names.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier,readability-identifier-naming)
extern "C" [[noreturn]] void __real__Exit(int Status);
extern "C" [[noreturn]] void __wrap__Exit(int Status) {
  if (IsReading && Status == UnsupportedStatus)
    std::longjmp(Refusal, 1);
  __real__Exit(Status);
}
extern "C" const char *__asan_default_options() { return "detect_leaks=0"; }
// NOLINTEND(clang-diagnostic-reserved-identifier,readability-identifier-naming)

static void decode(const std::string &Text, const ptx::Module &Syntax,
                   AddressSpace &Memory) {
  Module M({Text, {}, {}}, Memory, /*Seed=*/1);
  for (const ptx::Function &F : Syntax.Functions)
    M.kernel(F.Name);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  std::string Text(reinterpret_cast<const char *>(Data), Size);
  expandLZ4(Text, 4 * Size);
  ptx::Module Syntax = ptx::parseModule(Text);
  for (const ptx::Function &F : Syntax.Functions)
    ptx::parseBody(F);
  constexpr uint64_t LargestVariable = 1 << 20;
  for (const ptx::Variable &V : Syntax.Variables)
    if (V.Size > LargestVariable)
      return 0;
  AddressSpace Memory;
  IsReading = Syntax.Error.empty();
  if (IsReading && setjmp(Refusal) == 0)
    decode(Text, Syntax, Memory);
  IsReading = false;
  return 0;
}
