//===- MessageModels.h - MPI and NCCL -------------------------------------===//

#ifndef CLAD_FRONTEND_MODELS_MESSAGEMODELS_H
#define CLAD_FRONTEND_MODELS_MESSAGEMODELS_H

#include "Frontend/Models/Library.h"

namespace clad::frontend {

/// Gives Externals as IR/Messages.h describes them.
Modelled modelMessages(Program &P, Invocation &Call);
/// Whether \p F is one of their functions that takes a buffer.
bool passesMessages(const clang::FunctionDecl &F);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_MESSAGEMODELS_H
