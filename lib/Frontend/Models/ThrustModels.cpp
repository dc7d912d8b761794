//===- ThrustModels.cpp - Thrust's CUDA back end --------------------------===//
//
// Thrust's containers, iterators, functors and dispatch are ordinary C++. They
// lead to a few functions of the back end, which call CUB and look different in
// each pass over the file. Those have stand-ins in clad/Libraries/Thrust, or
// else are opaque.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/StandIns.h"

#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

static bool takesCudaPolicy(const FunctionDecl &F) {
  if (F.param_empty() || isa<CXXMethodDecl>(F))
    return false;
  QualType Ty = F.getParamDecl(0)->getType().getNonReferenceType();
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  return Class && !Ty.isConstQualified() &&
         Class->getName() == "execution_policy" &&
         namespaceOf(*Class) == "thrust::cuda_cub";
}

static bool leadsToReals(const ir::Type *Ty,
                         llvm::SmallPtrSetImpl<const ir::Type *> &Seen) {
  return Seen.insert(Ty).second && Ty->contains([&](const ir::Type &Part) {
    return Part.isReal() || Part.isVoid() ||
           (Part.isPointer() && leadsToReals(Part.Element, Seen));
  });
}

/// An algorithm writes only through the iterators and functors that follow its
/// policy. So one that orders indices by differentiated data has no derivative.
static bool givesReals(Program &P, Invocation &Call, const ir::Op &O) {
  llvm::SmallPtrSet<const ir::Type *, 8> Seen;
  for (unsigned I = 1; I < Call.Args.size(); ++I)
    if (mayWrite(O.Effects[I]) &&
        leadsToReals(P.Ty.memory(Call.argumentType(I).getNonReferenceType()),
                     Seen))
      return true;
  return P.Ty.memory(Call.resultType())->contains(ir::Type::Real);
}

/// Whether the back end writes \p Name in terms of what has stand-ins.
static bool isComposed(StringRef Name) {
  static const llvm::Regex Names(
      "^((fill|generate|uninitialized_(fill|copy))(_n)?|for_each|tabulate|"
      "(gather|scatter|count|transform)(_if)?|find(_if(_not)?)?|swap_ranges|"
      "(replace|remove|reverse)(_copy)?(_if)?|equal|mismatch|is_partitioned|"
      "unique_count|reduce|(transform_)?(in|ex)clusive_scan|(get_)?stream|"
      "synchronize.*|must_perform.*)$");
  return Names.match(Name);
}

Modelled modelThrust(Program &P, Invocation &Call) {
  const FunctionDecl &F = Call.Callee;
  std::string Scope = namespaceOf(F);
  if (!P.Ctx.getLangOpts().CUDA || !StringRef(Scope).starts_with("thrust"))
    return std::nullopt;
  const DeclContext *StandIns = findStandIns(
      P.Ctx, {"parallel", P.isOnDevice() ? "in_kernels" : "on_host"});
  if (StandIns)
    if (Modelled Result = callStandIn(P, Call, *StandIns, baseName(F)))
      return Result;
  if (Scope != "thrust::cuda_cub" || !takesCudaPolicy(F))
    return std::nullopt;

  // In a kernel an algorithm is a loop, which only the device pass sees.
  if (P.isOnDevice() ? P.Ctx.getLangOpts().CUDAIsDevice
                     : StandIns && (isComposed(baseName(F)) ||
                                    !StandIns->lookup(F.getDeclName()).empty()))
    return std::nullopt;
  ir::Op *O = callExternal(
      P, Call,
      StandIns ? "no derivative is known for this algorithm of Thrust; apply "
                 "it to indices, and move the data with 'thrust::gather'"
               : "the file was preprocessed without Thrust's derivatives; "
                 "include 'clad/Differentiator/ThrustDerivatives.h'");
  O->IsInert |= !givesReals(P, Call, *O);
  return resultOf(O);
}

} // namespace clad::frontend
