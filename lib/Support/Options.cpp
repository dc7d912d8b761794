//===- Options.cpp - Switches for each optimisation -----------------------===//

#include "Support/Options.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace clad {

bool Options::parse(llvm::StringRef Flag) {
  if (Flag.consume_front("-fdump-ir=")) {
    DumpedPass = Flag.str();
    return DumpIR = true;
  }
  for (auto [Name, Switch] : {std::pair{"-fdump-ir", &DumpIR},
                              {"-fassume-large", &AssumeLarge},
                              {"-fdeterministic", &Deterministic}})
    if (Flag == Name)
      return *Switch = true;
  const std::array<std::pair<llvm::StringRef, bool *>, 21> Switches = {{
      {"-fno-ownership", &Ownership},
      {"-fno-sums", &Sums},
      {"-fno-gather", &Gather},
      {"-fno-interchange", &Interchange},
      {"-fno-ungate", &Ungate},
      {"-fno-tables", &Tables},
      {"-fno-rotate", &Rotate},
      {"-fno-broadcast", &Broadcast},
      {"-fno-join", &Join},
      {"-fno-rows", &Rows},
      {"-fno-winners", &Winners},
      {"-fno-recompute", &Recompute},
      {"-fno-arrays", &Arrays},
      {"-fno-checkpoints", &Checkpoints},
      {"-fno-fusion", &Fusion},
      {"-fno-schedule", &Schedule},
      {"-fno-specialise", &Specialise},
      {"-fno-vectors", &Vectors},
      {"-fno-owners", &Owners},
      {"-fno-records", &Records},
      {"-fno-trials", &Trials},
  }};
  if (Flag == "-fcheck-finite") {
    for (auto [Name, Switch] : Switches)
      *Switch &= llvm::is_contained(
          {&Ownership, &Recompute, &Arrays, &Specialise}, Switch);
    return ChecksFinite = true;
  }
  bool Known = false;
  for (auto [Name, Switch] : Switches) {
    if (Flag == Name || Flag == "-fplain") {
      *Switch = false;
      Known = true;
    }
  }
  return Known;
}

} // namespace clad
