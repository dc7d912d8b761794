//===- Report.cpp - Shows our diagnostics through Clang's engine ----------===//

#include "Frontend/Report.h"

#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace clad::frontend {

static SourceLocation sourceLocation(ir::Location Loc) {
  return SourceLocation::getFromRawEncoding(Loc.Raw);
}

static void emit(const Diagnostic &D, DiagnosticsEngine &Engine) {
  static constexpr std::array Levels = {
      DiagnosticsEngine::Note, DiagnosticsEngine::Remark,
      DiagnosticsEngine::Warning, DiagnosticsEngine::Error};
  DiagnosticsEngine::Level Level = Levels[llvm::to_underlying(D.Level)];
  Engine.Report(sourceLocation(D.Loc), Engine.getCustomDiagID(Level, "%0"))
      << D.Message;
}

/// Clang does not apply `-w` to the diagnostics of a plugin.
static bool isSilenced(const Diagnostic &D, const DiagnosticsEngine &Engine) {
  return D.Level == DiagLevel::Warning && Engine.getIgnoreAllWarnings();
}

void show(const Diagnostics &Diags, DiagnosticsEngine &Engine,
          const Diagnostics &Context) {
  auto IsUsers = [&](ir::Location Loc) {
    return Loc.Raw &&
           !Engine.getSourceManager().isInSystemHeader(sourceLocation(Loc));
  };
  for (Diagnostic D : Diags.all()) {
    if (isSilenced(D, Engine))
      continue;
    // A problem inside a library is the problem of the line that called it.
    Diagnostics Notes;
    ir::Location Innermost = D.Loc;
    while (!IsUsers(D.Loc) && D.Loc.InlinedAt)
      D.Loc = D.Loc.InlinedAt->Call;
    if (!IsUsers(D.Loc) && !Context.all().empty())
      D.Loc = Context.all().front().Loc;
    if (Innermost.Raw && Innermost.Raw != D.Loc.Raw)
      Notes.report(Diag::InLibrary, Innermost);
    for (const ir::InlineSite *Site = D.Loc.InlinedAt; Site;
         Site = Site->Call.InlinedAt)
      Notes.report(Diag::InCall, Site->Call, Site->Callee);

    emit(D, Engine);
    if (D.Level >= DiagLevel::Warning)
      for (const Diagnostic &Note :
           llvm::concat<const Diagnostic>(Notes.all(), Context.all()))
        emit(Note, Engine);
  }
}

void showRemarks(const Diagnostics &Diags, DiagnosticsEngine &Engine) {
  for (Diagnostic D : Diags.all()) {
    while (D.Loc.InlinedAt &&
           Engine.getSourceManager().isInSystemHeader(sourceLocation(D.Loc)))
      D.Loc = D.Loc.InlinedAt->Call;
    if (llvm::is_contained({Diag::Passed, Diag::Missed, Diag::MayVary},
                           D.Kind) &&
        !isSilenced(D, Engine))
      emit(D, Engine);
  }
}

} // namespace clad::frontend
