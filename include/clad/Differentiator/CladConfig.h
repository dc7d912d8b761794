//===- CladConfig.h - Options and annotations -----------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CLADCONFIG_H
#define CLAD_DIFFERENTIATOR_CLADCONFIG_H

// With the plugin loaded this defines __CLAD__, even in a run that only
// preprocesses (-E, -save-temps), where no other part of a plugin is called.
#ifdef __clang__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma clad ON
#pragma GCC diagnostic pop
#endif

#ifdef __CUDACC__
#define CUDA_HOST_DEVICE __host__ __device__
#else
#define CUDA_HOST_DEVICE
#endif

/// Makes a variable, field, parameter, function or class a constant.
#ifdef __clang__
#define CLAD_NONDIFFERENTIABLE __attribute__((annotate("non_differentiable")))
#else
#define CLAD_NONDIFFERENTIABLE
#endif

namespace clad {

/// The orders of clad::differentiate. Any number up to 255 will do as well.
struct order {
  enum : unsigned { first = 1, second = 2, third = 3 };
};

/// Template arguments of a request. They can be listed, or joined with `|`.
enum opts : unsigned {
  /// Leave primal memory as it was, and skip work that no adjoint needs.
  adjoint_only = 1U << 8,
  /// Differentiate by several parameters at once.
  vector_mode = 1U << 9,
  /// Compute the diagonal of a Hessian.
  diagonal_only = 1U << 10,

  // Accepted for Clad's programs. They change no result.
  enable_tbr = 1U << 11,
  disable_tbr = 1U << 12,
  enable_va = 1U << 13,
  disable_va = 1U << 14,
  enable_ua = 1U << 15,
  disable_ua = 1U << 16,
  use_enzyme = 1U << 17,

  /// Let constant expressions use the derivative of a constexpr function.
  immediate_mode = 1U << 18,

  /// Give the same bits in every run, whatever the order of threads.
  deterministic = 1U << 19,

  /// As a framework's backward: the kernel has run, seeds stay as they are, and
  /// the adjoints of its inputs are assigned.
  backward = 1U << 20,
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_CLADCONFIG_H
