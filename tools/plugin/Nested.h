//===- Nested.h - Derivatives in differentiated code ----------------------===//

#ifndef CLAD_PLUGIN_NESTED_H
#define CLAD_PLUGIN_NESTED_H

#include "Frontend/Program.h"
#include "Support/Options.h"

namespace clad::plugin {

/// Points the call of each of `P.Nested` at the IR of its derivative. One that
/// has none becomes unknown code.
void deriveNested(frontend::Program &P, const Options &Opts,
                  Diagnostics &Diags);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_NESTED_H
