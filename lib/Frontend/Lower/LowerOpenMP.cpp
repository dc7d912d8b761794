//===- LowerOpenMP.cpp - OpenMP, as one thread would run it ---------------===//
//
// A parallel loop is marked, and Schedule/HostThreads.cpp shares it out again.
//
//===----------------------------------------------------------------------===//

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

/// Whether the IR of \p S will show all that its threads keep to themselves.
static bool hasOnlyScalarCopies(const OMPExecutableDirective &S) {
  return llvm::all_of(S.clauses(), [](const OMPClause *Clause) {
    return !isa<OMPPrivateClause, OMPFirstprivateClause, OMPLastprivateClause,
                OMPReductionClause>(Clause) ||
           llvm::all_of(Clause->children(), [](const Stmt *Item) {
             const auto *Name = dyn_cast<DeclRefExpr>(Item);
             return Name && Name->getType()->isScalarType();
           });
  });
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
  // Where this stays, as for a critical section, a loop around it keeps to one
  // thread.
  ir::Op *Start = B.inert("(void)0", {});
  Exits Taken = statement(S.getRawStmt());
  if (isa<OMPParallelForDirective, OMPParallelForSimdDirective>(S) &&
      hasOnlyScalarCopies(S))
    for (ir::Op *O = Start; O != B.position(); O = O->next())
      O->IsParallel = O->isLoop();
  if (IsLoop || isa<OMPParallelDirective>(S))
    Start->erase();
  for (auto &[Variable, Copy] : Saved)
    copy(Variable.Address, {Copy, Variable.Ty});
  return Taken;
}

} // namespace clad::frontend
