//===- LibraryAPI.cpp - PTX that a program loads as it runs ---------------===//

#include "Runtime/Device.h"
#include "Support/Report.h"

#include <cstring>

using namespace clad::sim;

/// Runs \p Body on a library that has been loaded and not yet unloaded.
template <class Function>
static cudaError_t withLibrary(cudaLibrary_t Handle, Function Body) {
  return withDevice([&](Device &D) {
    for (Binary &B : D.Binaries)
      if (&B == reinterpret_cast<Binary *>(Handle) && !B.PTX.empty())
        return Body(D, B);
    return cudaErrorInvalidResourceHandle;
  });
}

extern "C" {

cudaError_t cudaLibraryLoadData(cudaLibrary_t *Result, const void *Code,
                                cudaJitOption *, void **, unsigned,
                                cudaLibraryOption *, void **, unsigned) {
  return withDevice([&](Device &D) {
    const auto *Text = static_cast<const char *>(Code);
    if (!Result || !Text)
      return cudaErrorInvalidValue;
    if (!std::strstr(Text, ".version"))
      reportUnsupported("the program loads a library that is not PTX");
    Binary &B = D.Binaries.emplace_back();
    B.PTX = Text;
    return setResult(Result, reinterpret_cast<cudaLibrary_t>(&B));
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t Library) {
  return withLibrary(Library, [](Device &D, Binary &B) {
    for (auto It = D.Kernels.begin(); It != D.Kernels.end();)
      It = It->second.In == &B ? D.Kernels.erase(It) : std::next(It);
    B.PTX.clear();
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *Result, cudaLibrary_t Library,
                                 const char *Name) {
  return withLibrary(Library, [&](Device &D, Binary &B) {
    Kernel *K = D.load(B).kernel(Name);
    if (!K)
      return cudaErrorSymbolNotFound;
    D.Kernels[K] = {&B, Name};
    return setResult(Result, reinterpret_cast<cudaKernel_t>(K));
  });
}

cudaError_t cudaLibraryGetGlobal(void **Address, size_t *Bytes,
                                 cudaLibrary_t Library, const char *Name) {
  return withLibrary(Library, [&](Device &D, Binary &B) {
    const Allocation *A = D.load(B).variable(Name);
    if (!A)
      return cudaErrorSymbolNotFound;
    // Either may be null.
    setResult(Address, toPointer(A->Base));
    setResult(Bytes, A->Size);
    return cudaSuccess;
  });
}

cudaError_t cudaFuncGetParamInfo(const void *Stub, size_t Index, size_t *Offset,
                                 size_t *Bytes) {
  return withDevice([&](Device &D) {
    auto Found = D.Kernels.find(Stub);
    const Kernel *K =
        Found == D.Kernels.end()
            ? nullptr
            : D.load(*Found->second.In).kernel(Found->second.Name);
    if (!K)
      return cudaErrorInvalidDeviceFunction;
    if (Index >= K->Entry->Parameters.size())
      return cudaErrorInvalidValue;
    setResult(Bytes, K->Entry->Parameters[Index].Size);
    return setResult(Offset, K->Entry->Parameters[Index].Offset);
  });
}

} // extern "C"
