//===- BlasModels.cpp - cuBLAS --------------------------------------------===//
//
// Its routines have stand-ins in clad/Libraries/Blas.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/StandIns.h"

using namespace clang;

namespace clad::frontend {

Modelled modelBlas(Program &P, Invocation &Call) {
  StringRef Name = baseName(Call.Callee);
  if (P.isOnDevice() || !Call.Callee.isExternC() ||
      !Name.consume_front("cublas"))
    return std::nullopt;
  const DeclContext *StandIns = findStandIns(P.Ctx, {"blas", "on_host"});
  Name.consume_back("_v2");
  bool IsRoutine = Name.size() > 1 && llvm::isLower(Name[1]) &&
                   !Name.starts_with("Set") && !Name.starts_with("Destroy") &&
                   (Name[0] == 'S' || Name[0] == 'D');
  if (StandIns)
    if (Modelled Result =
            callStandIn(P, Call, *StandIns, Name.drop_front(IsRoutine)))
      return Result;
  return resultOf(callExternal(
      P, Call,
      StandIns ? "of cuBLAS, only gemm, gemv, dot, axpy, scal and nrm2 of "
                 "floats and doubles have derivatives"
               : "cuBLAS has derivatives only in a CUDA file, which must "
                 "include it before Clad if it is preprocessed"));
}

} // namespace clad::frontend
