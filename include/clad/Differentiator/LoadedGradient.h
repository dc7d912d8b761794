//===- LoadedGradient.h - Kernels that were compiled at run time ----------===//
//
// docs/reference/export.md describes it. It needs no plugin.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_LOADEDGRADIENT_H
#define CLAD_DIFFERENTIATOR_LOADEDGRADIENT_H

#include "clad/Runtime/Launch/Launch.cuh"

#include <memory>
#include <string>

namespace clad {

/// Launches the exported gradient of a kernel that NVRTC has compiled.
class loaded_gradient {
public:
  /// Finds the gradient \p name in \p library, for the current device. The
  /// library must stay loaded while this is used.
  cudaError_t load(cudaLibrary_t library, const std::string &name) {
    auto found = std::make_shared<state>();
    found->name = name;
    detail::kernel_entry &entry = found->entry;
    entry.name = found->name.c_str();
    entry.loaded = &found->kernel;
    const void **kernel = entry.kernels;
    for (const char *suffix : {"_general", "", "_large", "_other", "_cautious"})
      CLAD_DETAIL_TRY(find(library, name + suffix, *kernel++));
    CLAD_DETAIL_TRY(cudaGetDevice(&found->device));
    CLAD_DETAIL_TRY(
        detail::read_attributes(entry, found->device, found->kernel));

    void *plan = nullptr;
    std::size_t bytes = 0;
    CLAD_DETAIL_TRY(
        cudaLibraryGetGlobal(&plan, &bytes, library, (name + "_plan").c_str()));
    if (bytes != sizeof found->kernel.plan)
      return refuse(entry.name, "another release has exported it");
    CLAD_DETAIL_TRY(
        cudaMemcpy(&found->kernel.plan, plan, bytes, cudaMemcpyDeviceToHost));
    state_ = found;
    return cudaSuccess;
  }

  /// Takes the kernel's arguments and then its adjoints, which must have the
  /// very types of the parameters. Only their sizes can be checked.
  template <class... A>
  cudaError_t execute_kernel(dim3 grid, dim3 block, std::size_t shared_bytes,
                             cudaStream_t stream, A... arguments) const {
    if (!state_)
      return refuse("a gradient", "none has been loaded");
    const detail::kernel_entry &entry = state_->entry;
    int device = 0;
    CLAD_DETAIL_TRY(cudaGetDevice(&device));
    if (device != state_->device)
      return refuse(entry.name, "it was loaded for another device");
    std::size_t position = 0;
    for (std::size_t given : {sizeof(A)..., sizeof(detail::launch_context)}) {
      std::size_t offset = 0, bytes = 0;
      if (cudaFuncGetParamInfo(entry.kernels[0], position++, &offset, &bytes) ||
          bytes != given)
        return refuse(entry.name, "the arguments do not fit its parameters");
    }
    void *addresses[] = {&arguments...};
    return detail::launch_gradient(entry, grid, block, shared_bytes, stream,
                                   addresses, sizeof...(A));
  }

private:
  struct state {
    std::string name;
    int device;
    detail::kernel_entry entry;
    detail::loaded_kernel kernel;
  };

  static cudaError_t find(cudaLibrary_t library, const std::string &name,
                          const void *&function) {
    cudaKernel_t kernel = nullptr;
    cudaError_t status = cudaLibraryGetKernel(&kernel, library, name.c_str());
    function = kernel;
    return status;
  }

  static cudaError_t refuse(const char *name, const char *problem) {
    std::fprintf(stderr, "clad: cannot launch %s: %s\n", name, problem);
    return cudaErrorInvalidValue;
  }

  std::shared_ptr<const state> state_;
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_LOADEDGRADIENT_H
