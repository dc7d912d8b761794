//===- CladConfig.h - Options and annotations -----------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CLADCONFIG_H
#define CLAD_DIFFERENTIATOR_CLADCONFIG_H

// With the plugin loaded this defines __CLAD__, even in a run that only
// preprocesses (-E, -save-temps), where no other part of a plugin is called.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma clad ON
#pragma GCC diagnostic pop

#ifdef __CUDA__
#define CUDA_HOST_DEVICE __host__ __device__
#else
#define CUDA_HOST_DEVICE
#endif

/// Makes a variable, field, parameter, function or class a constant.
#define CLAD_NONDIFFERENTIABLE __attribute__((annotate("non_differentiable")))

namespace clad {

/// Template arguments of a request. They can be listed, or joined with `|`.
enum opts : unsigned {
  /// Leave primal memory as it was, and skip work that no adjoint needs.
  adjoint_only = 1U << 0,

  // Accepted for Clad's programs. The analyses always run.
  enable_tbr = 1U << 1,
  disable_tbr = 1U << 2,
  enable_va = 1U << 3,
  disable_va = 1U << 4,
  enable_ua = 1U << 5,
  disable_ua = 1U << 6,
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_CLADCONFIG_H
