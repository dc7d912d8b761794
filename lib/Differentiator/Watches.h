//===- Watches.h - Variables that code in other files must not change -----===//
//
// A function that is defined in another file can name this file's variables.
// Most such functions, like loggers, leave them alone, and only the run time
// can tell. So a derivative compares the variables that it depends on before
// and after the call, and stops if one has changed.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_WATCHES_H
#define CLAD_DIFFERENTIATOR_WATCHES_H

#include "Analysis/Activity.h"

namespace clad {

/// Adds those comparisons to the function that \p Act is of.
void watchVariables(const Activity &Act);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_WATCHES_H
