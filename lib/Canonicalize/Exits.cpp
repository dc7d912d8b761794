//===- Exits.cpp - Code on the way to an exception or an exit -------------===//

#include "Canonicalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void excuseExits(Function &Entry) {
  Entry.walkAll([](Op &Exit) {
    if (Exit.Role != Role::Exit)
      return;
    Exit.Parent->walk([](Op &O) {
      if (O.is(Opcode::External) && O.Role != Role::Link)
        O.IsInert = true;
    });
  });
}

} // namespace clad
