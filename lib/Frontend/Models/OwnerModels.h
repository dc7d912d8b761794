//===- OwnerModels.h - realloc, shared_ptr and std::function --------------===//

#ifndef CLAD_FRONTEND_MODELS_OWNERMODELS_H
#define CLAD_FRONTEND_MODELS_OWNERMODELS_H

#include "Frontend/Models/Library.h"

namespace clad::frontend {

// MemoryModels.cpp
/// An untyped Allocate, which the C++ \p Text makes.
Value *allocate(ir::Builder &B, Value *Bytes, ir::Role Owner = ir::Role::Malloc,
                llvm::StringRef Text = "::malloc($0)");
/// The Free of such a block. It has no value.
std::nullptr_t release(ir::Builder &B, Value *Pointer,
                       ir::Role Owner = ir::Role::Malloc,
                       llvm::StringRef Text = "::free((void *)$0)");

Modelled modelOwners(Program &P, Invocation &Call);

/// Whether \p Class is the control block of a shared_ptr, or its base.
bool isSharedCount(const clang::CXXRecordDecl &Class);
/// Emits the call as an External that touches nothing which is differentiated.
ir::Op *callUnseen(Program &P, Invocation &Call);
/// Has each `malloc` and `free` of \p M keep the table that `realloc` reads.
void noteBlockSizes(ir::Module &M);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_OWNERMODELS_H
