//===- LowerOpenMP.cpp - OpenMP, for a team of one thread -----------------===//

#include "Frontend/Lower/FunctionLowering.h"

#include "clang/AST/StmtOpenMP.h"

using namespace clang;

namespace clad::frontend {

/// Whether \p S asks how many threads there are, or which this is.
static bool asksForTeam(const Stmt *S) {
  const auto *Call = dyn_cast_or_null<CallExpr>(S);
  const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
  if (const auto *Inner = dyn_cast_or_null<OMPExecutableDirective>(S))
    return Inner->hasAssociatedStmt() && asksForTeam(Inner->getRawStmt());
  return (Callee && Callee->getIdentifier() &&
          Callee->getName().starts_with("omp_get_")) ||
         (S && llvm::any_of(S->children(), asksForTeam));
}

FunctionLowering::Exits
FunctionLowering::directive(const OMPExecutableDirective &S) {
  bool IsLoop = isa<OMPParallelForDirective, OMPParallelForSimdDirective,
                    OMPForDirective, OMPForSimdDirective, OMPSimdDirective>(S);
  if (isa<OMPBarrierDirective>(S))
    return 0;
  // A region that shares out its work by hand may count on its threads.
  if (!IsLoop &&
      !isa<OMPAtomicDirective, OMPCriticalDirective, OMPSingleDirective,
           OMPMasterDirective>(S) &&
      !(isa<OMPParallelDirective>(S) && !asksForTeam(S.getRawStmt()) &&
        !S.hasClausesOfKind<OMPReductionClause>())) {
    unsupported(S.getBeginLoc(),
                "an OpenMP directive that is no parallel loop");
    return 0;
  }
  // The one thread works on the variables themselves, so it puts back those
  // that were to be private.
  SmallVector<std::pair<Place, Value *>> Saved;
  for (const OMPClause *Clause : S.clauses()) {
    if (!isa<OMPPrivateClause, OMPFirstprivateClause>(Clause))
      continue;
    for (const Stmt *Item : Clause->children()) {
      Place Variable = place(llvm::cast<Expr>(Item));
      if (!Variable.Ty.isTriviallyCopyableType(Ctx))
        unsupported(Item->getBeginLoc(),
                    "a private copy of an object that owns memory");
      Saved.push_back({Variable, temporary(Variable.Ty)});
      copy(Saved.back().second, Variable);
    }
  }
  Exits Taken = statement(S.getRawStmt());
  for (auto &[Variable, Copy] : Saved)
    copy(Variable.Address, {Copy, Variable.Ty});
  return Taken;
}

} // namespace clad::frontend
