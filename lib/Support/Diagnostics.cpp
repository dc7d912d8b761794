//===- Diagnostics.cpp - Messages for the user, free of Clang's types -----===//

#include "Support/Diagnostics.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace clad {

void Diagnostics::report(Diag Kind, ir::Location Loc, llvm::StringRef First,
                         llvm::StringRef Second) {
  using Row = std::pair<DiagLevel, llvm::StringRef>;
  static const std::array Table = {
#define CLAD_DIAG(Name, Level, Text) Row{DiagLevel::Level, Text},
#include "Support/Diagnostics.def"
  };
  auto [Level, Format] = Table[static_cast<unsigned>(Kind)];
  std::string Message;
  while (!Format.empty()) {
    if (Format.consume_front("%0")) {
      Message += First;
    } else if (Format.consume_front("%1")) {
      Message += Second;
    } else {
      Message += Format.front();
      Format = Format.drop_front();
    }
  }
  if (llvm::none_of(List, [&](const Diagnostic &D) {
        return D.Loc.Raw == Loc.Raw && D.Message == Message;
      }))
    List.push_back({Kind, Level, Loc, Message});
}

void Diagnostics::take(Diagnostics &Other) {
  llvm::append_range(List, std::exchange(Other.List, {}));
}

bool Diagnostics::hasErrors() const {
  return llvm::any_of(
      List, [](const Diagnostic &D) { return D.Level == DiagLevel::Error; });
}

} // namespace clad
