//===- Unsupported.cpp - The rest of a library's functions ----------------===//

#include "Support/Report.h"

[[noreturn]] static void refuse(const char *Name) {
  clad::sim::reportUnsupported("the program calls " + clad::sim::quote(Name) +
                               ", which is not supported");
}

// The list has every function that the real library exports. These definitions
// are weak, so that the ones in the other files win.
#define CLAD_RUNTIME_FUNCTION(Name)                                            \
  extern "C" [[gnu::weak]] void Name() { refuse(#Name); }
#include "RuntimeFunctions.inc"
