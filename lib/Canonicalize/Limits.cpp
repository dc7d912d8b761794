//===- Limits.cpp - How large a program may be ----------------------------===//

#include "Canonicalize/Limits.h"

#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
namespace {

constexpr unsigned DeepestBlock = 600, DeepestLoop = 48, DeepestCall = 1000;

class LimitChecker {
public:
  explicit LimitChecker(Diagnostics &Diags) : Diags(Diags) {}

  /// Returns the length of the longest chain of calls from \p F.
  unsigned visit(Function &F) {
    if (auto [Known, IsNew] = Chains.try_emplace(&F, 0); !IsNew)
      return Known->second;
    unsigned Longest = visit(*F.Body, 0, 0);
    return Chains[&F] = Longest;
  }

private:
  unsigned visit(Block &B, unsigned Blocks, unsigned Loops) {
    unsigned Longest = 0;
    for (Op &O : B.Ops) {
      if (O.is(Opcode::Call))
        Longest = std::max(Longest, visit(*O.Callee) + 1);
      bool Fits =
          allow(O, ++Operations, MostOperations,
                "with its calls inlined, the code has more than {0} operations",
                "split it, or give parts of it custom derivatives") &&
          allow(O, Longest, DeepestCall, "calls nest more than {0} deep",
                "write the chain as a loop") &&
          allow(O, Loops, DeepestLoop, "loops nest more than {0} deep",
                "merge some of them") &&
          allow(O, Blocks, DeepestBlock,
                "branches nest more than {0} deep, counting each 'else if' and "
                "'case'",
                "use a table, or branch in stages");
      if (!Fits)
        break;
      for (Block *Inner : O.Regions)
        Longest =
            std::max(Longest, visit(*Inner, Blocks + 1, Loops + O.isLoop()));
    }
    return Longest;
  }

  bool allow(const Op &O, unsigned Count, unsigned Limit, const char *Problem,
             llvm::StringRef Advice) {
    if (Count > Limit && !std::exchange(HasRefused, true)) {
      // The outermost call will do, in place of a note for each.
      Location Loc = O.Loc;
      while (Loc.InlinedAt)
        Loc = Loc.InlinedAt->Call;
      Diags.report(Diag::PastLimit, Loc, llvm::formatv(Problem, Limit).str(),
                   Advice);
    }
    return !HasRefused;
  }

  Diagnostics &Diags;
  llvm::DenseMap<Function *, unsigned> Chains;
  unsigned Operations = 0;
  bool HasRefused = false;
};

} // namespace

void checkLimits(Function &Entry, Diagnostics &Diags) {
  LimitChecker(Diags).visit(Entry);
}

} // namespace clad
