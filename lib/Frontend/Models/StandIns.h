//===- StandIns.h - Library functions that our headers write again --------===//
//
// A stand-in is a function in clad/Runtime that means the same as a library's,
// in code that can be differentiated. It has that function's name and type, but
// takes the object of a method as its first parameter.
//
// Stand-ins leave what has nothing to do with derivatives to the functions of
// `clad::detail::untraced`. Those run once, and write through nothing but their
// pointer parameters.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_MODELS_STANDINS_H
#define CLAD_FRONTEND_MODELS_STANDINS_H

#include "Frontend/Models/Library.h"

namespace clad::frontend {

/// The namespace \p Path within `clad::detail`, if the file has it.
const clang::DeclContext *findStandIns(clang::ASTContext &Ctx,
                                       llvm::ArrayRef<llvm::StringRef> Path);
/// The function \p Name of \p StandIns that has the type \p Ty, if any does.
const clang::FunctionDecl *findStandIn(Program &P,
                                       const clang::DeclContext &StandIns,
                                       llvm::StringRef Name, clang::QualType Ty,
                                       clang::SourceLocation Use);
/// Calls the function \p Name of \p StandIns that fits the callee, if any does.
Modelled callStandIn(Program &P, Invocation &Call,
                     const clang::DeclContext &StandIns, llvm::StringRef Name);
// Intrinsics.cpp
Modelled modelUntraced(Program &P, Invocation &Call);

// ThrustModels.cpp
Modelled modelThrust(Program &P, Invocation &Call);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_STANDINS_H
