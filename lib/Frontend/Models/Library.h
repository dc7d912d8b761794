//===- Library.h - Library functions that are known by their names --------===//
//
// A model emits what a library function means, in place of its body. Each
// family has a file of its own.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_MODELS_LIBRARY_H
#define CLAD_FRONTEND_MODELS_LIBRARY_H

#include "Frontend/Program.h"

namespace clad::frontend {

/// Nothing if a model does not know the callee. Otherwise the result, which is
/// null unless it is a scalar.
using Modelled = std::optional<Value *>;

bool isInSystemHeader(const clang::Decl &D);
/// Whether the name of \p F is not the user's own choice.
bool isLibraryFunction(const clang::FunctionDecl &F);
/// The enclosing namespaces that are not inline, as in `std::chrono`.
std::string namespaceOf(const clang::Decl &D);
/// The identifier of \p F without `__builtin_` or `__nv_`; empty if it has
/// none.
llvm::StringRef baseName(const clang::FunctionDecl &F);

Modelled modelLibraryCall(Program &P, Invocation &Call);

// MathModels.cpp
Modelled modelMath(Program &P, Invocation &Call);
/// Whether \p F is a function of numbers alone that has no derivative.
bool isPureIntrinsic(const clang::FunctionDecl &F);

// ComplexModels.cpp
Modelled modelComplex(Program &P, Invocation &Call);

// MemoryModels.cpp
Modelled modelMemory(Program &P, Invocation &Call);
/// Tells an untyped allocation what it holds, if \p Pointer is one.
void noteElementType(Value *Pointer, const ir::Type *Element);
/// What argument \p Number pointed to before it was cast to bytes, or the
/// elements if that is an array. Null if unknown.
const ir::Type *elementBehind(Program &P, const Invocation &Call,
                              unsigned Number);

// GroupModels.cpp, CubModels.cpp and NarrowModels.cpp
Modelled modelGroups(Program &P, Invocation &Call);
Modelled modelCub(Program &P, Invocation &Call);
Modelled modelNarrow(Program &P, Invocation &Call);

// VectorModels.cpp
/// The builtins of SSE and AVX, and Eigen's functions of packets.
Modelled modelVectors(Program &P, Invocation &Call);
/// Empty unless the lanes of the vector type \p Ty are numbers.
ir::Values loadLanes(Program &P, ir::Builder &B, Value *From,
                     clang::QualType Ty);
void storeLanes(Program &P, ir::Builder &B, Value *To, clang::QualType Ty,
                llvm::ArrayRef<Value *> Lanes);

// AsyncModels.cpp
Modelled modelAsync(Program &P, Invocation &Call);
/// Emits the PTX \p Text, if it is a plain form of `cp.async`. \p Input gives
/// an operand.
bool lowerAsyncAssembly(ir::Builder &B, llvm::StringRef Text,
                        llvm::function_ref<Value *(unsigned)> Input);

// RuntimeModels.cpp
Modelled modelRuntime(Program &P, Invocation &Call);
/// Emits a launch from host code. \p Shape is the grid's and the block's
/// addresses, the shared bytes and the stream, and \p Arguments points to the
/// addresses of the arguments. Gives the status.
Value *launchKernel(Program &P, ir::Builder &B, Value *Kernel,
                    llvm::ArrayRef<Value *> Shape, Value *Arguments,
                    bool IsCooperative = false);

// CudaModels.cpp
Modelled modelCuda(Program &P, Invocation &Call);
/// Whether \p Var is `threadIdx` or one of its kind.
bool isGeometryVariable(const clang::VarDecl &Var);
bool isBarrier(const clang::FunctionDecl &F);
/// For `shfl`, `shfl_up`, `shfl_down` and `shfl_xor`.
std::optional<ir::ShuffleKind> shuffleKind(llvm::StringRef Name);
Value *shuffle(ir::Builder &B, ir::ShuffleKind Kind, Value *Mask, Value *V,
               Value *Lane, Value *Width);
Value *vote(ir::Builder &B, ir::VoteKind Kind, Value *Mask, Value *V);
/// Whether \p F is an intrinsic that is better called than looked into.
bool isOpaqueIntrinsic(const clang::FunctionDecl &F);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_LIBRARY_H
