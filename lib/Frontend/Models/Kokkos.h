//===- Kokkos.h - Kokkos's Views and parallel patterns --------------------===//

#ifndef CLAD_FRONTEND_MODELS_KOKKOS_H
#define CLAD_FRONTEND_MODELS_KOKKOS_H

#include "Frontend/Models/Library.h"

namespace clad::frontend {

// KokkosModels.cpp
/// Kokkos is known by its namespace, as its headers need not be the system's.
Modelled modelKokkos(Program &P, Invocation &Call);
bool isView(const clang::CXXRecordDecl *Class);
/// Whether it is a View, or a class that is built like one.
bool mapsElements(const clang::CXXRecordDecl *Class);
/// Whether \p Record counts the references to a View. The IR has it as one
/// integer, so that no analysis follows it.
bool isViewTracker(const clang::RecordDecl &Record);
/// Emits how many bytes the elements of \p View reach over. If \p IsFlat, the
/// gap after the last counts too.
Value *bytesOfView(Program &P, ir::Builder &B, Value *View,
                   const clang::CXXRecordDecl &Class, bool IsFlat);
/// Makes \p To another reference to the View \p From.
void copyView(Program &P, ir::Builder &B, Value *To, Value *From,
              clang::QualType Ty);
/// Visits the Views that are members of \p Object, and that can be assigned.
void forEachView(Program &P, ir::Builder &B, Value *Object, clang::QualType Ty,
                 llvm::function_ref<void(Value *, clang::QualType)> Visit);

// KokkosThreads.cpp
/// Whether \p Kernel runs a league of teams. It has a meaning only as lowered.
bool isLeague(const clang::FunctionDecl &Kernel);
/// Emits `clad::detail::kokkos::steps::member`.
Value *makeTeamMember(Program &P, Invocation &Call);
/// The scratch space of such a member, of \p Class.
Value *scratchOfMember(Program &P, Invocation &Call,
                       const clang::CXXRecordDecl &Class);
/// Emits `get_shmem` of its scratch space.
Value *takeScratch(Program &P, Invocation &Call);
/// Emits the shuffle of any object that the functor \p Class stands for.
Value *shuffleInPlace(Program &P, Invocation &Call,
                      const clang::CXXRecordDecl &Class);
/// Emits a method of a ScatterAccess or a ScatterValue.
Modelled modelScatter(Program &P, Invocation &Call,
                      const clang::CXXRecordDecl &Class);

// KokkosLoops.cpp
/// Emits the ir::ParallelLoop for `clad::detail::kokkos::steps::launch`.
Value *launchLoop(Program &P, Invocation &Call);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_KOKKOS_H
