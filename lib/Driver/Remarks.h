//===- Remarks.h - Tells the user what a gradient kernel does -------------===//

#ifndef CLAD_DRIVER_REMARKS_H
#define CLAD_DRIVER_REMARKS_H

#include "Emit/Emit.h"
#include "Support/Diagnostics.h"
#include "Support/Options.h"

namespace clad {

/// Reports how the finished \p Kernel makes each update and what it stores, and
/// what kept it from a faster way. \p Large is null for the tuned kernel.
void remarkOn(ir::Function &Kernel, const Variant *Large, const Options &Opts,
              Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DRIVER_REMARKS_H
