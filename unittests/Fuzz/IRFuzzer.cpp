//===- IRFuzzer.cpp - Any text is an error, or reads back -----------------===//

#include "IR/Text.h"
#include "IR/Verifier.h"

using namespace clad::ir;

/// The text of \p Source, if that is valid.
static std::optional<std::string> reprint(llvm::StringRef Source) {
  Module M;
  llvm::Expected<Function *> F = parse(Source, M);
  if (llvm::errorToBool(F.takeError()) || llvm::errorToBool(verify(**F)))
    return std::nullopt;
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  print(**F, OS);
  return Text;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  std::optional<std::string> Text =
      reprint({reinterpret_cast<const char *>(Data), Size});
  if (Text && !reprint(*Text))
    llvm::reportFatalInternalError("this does not read back:\n" +
                                   llvm::Twine(*Text));
  return 0;
}
