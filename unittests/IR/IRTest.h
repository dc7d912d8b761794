//===- IRTest.h - A fixture that reads and writes the IR as text ----------===//

#ifndef CLAD_UNITTESTS_IR_IRTEST_H
#define CLAD_UNITTESTS_IR_IRTEST_H

#include "IR/Text.h"
#include "IR/Verifier.h"

#include "gtest/gtest.h"

namespace clad::ir {

class IRTest : public testing::Test {
protected:
  /// \p Source must be well formed, but need not be valid.
  Function &read(llvm::StringRef Source) {
    llvm::Expected<Function *> F = parse(Source, M);
    if (F)
      return **F;
    ADD_FAILURE() << llvm::toString(F.takeError());
    return *M.createFunction("unreadable");
  }

  /// Starts with a line break, as a raw string in a test does.
  static std::string text(Function &F) {
    std::string Text = "\n";
    llvm::raw_string_ostream OS(Text);
    print(F, OS);
    return Text;
  }

  /// What the verifier says, which is nothing if \p F is valid.
  static std::string fault(Function &F) { return llvm::toString(verify(F)); }

  Module M;
};

} // namespace clad::ir

#endif // CLAD_UNITTESTS_IR_IRTEST_H
