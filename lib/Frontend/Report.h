//===- Report.h - Shows our diagnostics through Clang's engine ------------===//

#ifndef CLAD_FRONTEND_REPORT_H
#define CLAD_FRONTEND_REPORT_H

#include "Support/Diagnostics.h"

#include "clang/Basic/Diagnostic.h"

namespace clad::frontend {

/// Shows each message at a line of the user's, with the calls that led there
/// and then with the notes of \p Context.
void show(const Diagnostics &Diags, clang::DiagnosticsEngine &Engine,
          const Diagnostics &Context = {});

/// Shows only what `-Rpass`, `-Rpass-missed` and deterministic mode asked for.
void showRemarks(const Diagnostics &Diags, clang::DiagnosticsEngine &Engine);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_REPORT_H
