//===- Plans.cuh - What the plans of cuFFT are for --------------*- C++ -*-===//
//
// cuFFT cannot be asked what a plan does, and a program makes its plans long
// before it asks for a derivative. So these weak definitions take the place of
// the functions that make plans, in the whole program. They note the arguments,
// and pass them on to the shared library.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_FOURIER_PLANS_CUH
#define CLAD_LIBRARIES_FOURIER_PLANS_CUH
#pragma clang system_header

#include "clad/Libraries/Linear/Elements.cuh"

#include <algorithm>
#include <cstring>
#include <cufft.h>
#include <dlfcn.h>
#include <list>
#include <mutex>

namespace clad::detail::fourier {

using linear::index;

/// The layout of the input or the output, as cufftPlanMany takes it.
struct embedding {
  index extents[3], stride, distance;
};

/// It has no padding, so it can be compared as bytes.
struct plan_record {
  /// 0 for a plan that is not understood.
  index rank, type, n[3], batch;
  /// The strides are 0 in the basic layout.
  embedding sides[2];
  std::uintptr_t stream;
  index has_callbacks;
};

class plan_table {
public:
  static plan_table &get() {
    static auto *table = new plan_table;
    return *table;
  }

  template <class Change> void update(cufftHandle plan, Change change) {
    std::lock_guard lock(mutex_);
    change(plans_[plan]);
  }
  plan_record find(cufftHandle plan) {
    std::lock_guard lock(mutex_);
    return plans_[plan];
  }

private:
  std::mutex mutex_;
  std::map<cufftHandle, plan_record> plans_;
};

template <class... A>
cufftResult call_library(const char *name, A... arguments) {
  auto function =
      reinterpret_cast<cufftResult (*)(A...)>(dlsym(RTLD_NEXT, name));
  return function ? function(arguments...) : CUFFT_SETUP_FAILED;
}

template <class Int>
void describe(cufftHandle plan, cufftType type, int rank, const Int *n,
              index batch, const Int *in = nullptr, index in_stride = 0,
              index in_distance = 0, const Int *out = nullptr,
              index out_stride = 0, index out_distance = 0) {
  plan_table::get().update(plan, [&](plan_record &p) {
    p = {rank <= 3 ? rank : 0, type, {}, batch, {}, p.stream, p.has_callbacks};
    std::copy_n(n, p.rank, p.n);
    if (!in || !out)
      return;
    p.sides[0] = {{}, in_stride, in_distance};
    p.sides[1] = {{}, out_stride, out_distance};
    std::copy_n(in, p.rank, p.sides[0].extents);
    std::copy_n(out, p.rank, p.sides[1].extents);
  });
}

inline void describe(cufftHandle plan, cufftType type,
                     std::initializer_list<int> n, int batch = 1) {
  describe(plan, type, n.size(), n.begin(), batch);
}

inline cufftHandle fresh(cufftHandle plan) {
  plan_table::get().update(plan, [](plan_record &p) { p = {}; });
  return plan;
}

#define CLAD_DETAIL_UNPACK(...) __VA_ARGS__
#define CLAD_DETAIL_WATCH(name, parameters, arguments, ...)                    \
  __attribute__((weak)) cufftResult watch_##name parameters __asm__(#name);    \
  cufftResult watch_##name parameters {                                        \
    cufftResult status = call_library(#name, CLAD_DETAIL_UNPACK arguments);    \
    if (status == CUFFT_SUCCESS)                                               \
      __VA_ARGS__;                                                             \
    return status;                                                             \
  }
#define CLAD_DETAIL_WATCH_BOTH(form, parameters, arguments, ...)               \
  CLAD_DETAIL_WATCH(cufftPlan##form,                                           \
                    (cufftHandle * plan, CLAD_DETAIL_UNPACK parameters),       \
                    (plan, CLAD_DETAIL_UNPACK arguments),                      \
                    describe(fresh(*plan), type, __VA_ARGS__))                 \
  CLAD_DETAIL_WATCH_MAKE(form, parameters, arguments, __VA_ARGS__)
#define CLAD_DETAIL_WATCH_MAKE(form, parameters, arguments, ...)               \
  CLAD_DETAIL_WATCH(                                                           \
      cufftMakePlan##form,                                                     \
      (cufftHandle plan, CLAD_DETAIL_UNPACK parameters, size_t *bytes),        \
      (plan, CLAD_DETAIL_UNPACK arguments, bytes),                             \
      describe(plan, type, __VA_ARGS__))
#define CLAD_DETAIL_MANY(watch, form, Int)                                     \
  watch(form,                                                                  \
        (int rank, Int *n, Int *in, Int in_stride, Int in_distance, Int *out,  \
         Int out_stride, Int out_distance, cufftType type, Int batch),         \
        (rank, n, in, in_stride, in_distance, out, out_stride, out_distance,   \
         type, batch),                                                         \
        rank, n, batch, in, in_stride, in_distance, out, out_stride,           \
        out_distance)

// clang-format off
CLAD_DETAIL_WATCH_BOTH(1d, (int x, cufftType type, int batch), (x, type, batch), {x}, batch)
CLAD_DETAIL_WATCH_BOTH(2d, (int x, int y, cufftType type), (x, y, type), {x, y})
CLAD_DETAIL_WATCH_BOTH(3d, (int x, int y, int z, cufftType type), (x, y, z, type), {x, y, z})
CLAD_DETAIL_MANY(CLAD_DETAIL_WATCH_BOTH, Many, int)
CLAD_DETAIL_MANY(CLAD_DETAIL_WATCH_MAKE, Many64, long long)
CLAD_DETAIL_WATCH(cufftCreate, (cufftHandle *plan), (plan), fresh(*plan))
CLAD_DETAIL_WATCH(cufftSetStream, (cufftHandle plan, cudaStream_t stream), (plan, stream),
  plan_table::get().update(plan, [&](plan_record &p) { p.stream = untraced::bits_of(stream); }))
CLAD_DETAIL_WATCH(cufftXtSetJITCallback,
  (cufftHandle plan, const char *name, const void *code, size_t bytes, int kind, void **data),
  (plan, name, code, bytes, kind, data),
  plan_table::get().update(plan, [](plan_record &p) { p.has_callbacks = true; }))
// clang-format on

#undef CLAD_DETAIL_MANY
#undef CLAD_DETAIL_UNPACK
#undef CLAD_DETAIL_WATCH
#undef CLAD_DETAIL_WATCH_BOTH
#undef CLAD_DETAIL_WATCH_MAKE

/// A plan of ours, as the user's may be gone. Each thread keeps the last few.
inline cufftResult own_plan(plan_record wanted, cufftHandle &found) {
  constexpr std::size_t most_plans = 8;
  struct entry {
    plan_record record;
    int device;
    unsigned generation;
    cufftHandle plan;
  };
  thread_local std::list<entry> plans;
  entry made = {wanted};
  if (cudaGetDevice(&made.device) ||
      device_generation(made.device, made.generation))
    return CUFFT_SETUP_FAILED;
  // After a reset of the device, a plan cannot even be destroyed.
  plans.remove_if([&](const entry &e) {
    return e.device == made.device && e.generation != made.generation;
  });
  auto known = std::find_if(plans.begin(), plans.end(), [&](const entry &e) {
    return e.device == made.device &&
           !std::memcmp(&e.record, &wanted, sizeof wanted);
  });
  if (known == plans.end()) {
    auto &[in, out] = wanted.sides;
    std::size_t bytes = 0;
    CLAD_DETAIL_TRY(cufftCreate(&made.plan));
    if (cufftResult status = cufftMakePlanMany64(
            made.plan, wanted.rank, wanted.n, in.stride ? in.extents : nullptr,
            in.stride, in.distance, in.stride ? out.extents : nullptr,
            out.stride, out.distance, static_cast<cufftType>(wanted.type),
            wanted.batch, &bytes))
      return cufftDestroy(made.plan), status;
    known = plans.insert(plans.end(), made);
  }
  plans.splice(plans.begin(), plans, known);
  if (plans.size() > most_plans) {
    cufftDestroy(plans.back().plan);
    plans.pop_back();
  }
  found = known->plan;
  return cufftSetStream(found, reinterpret_cast<cudaStream_t>(wanted.stream));
}

} // namespace clad::detail::fourier

#endif // CLAD_LIBRARIES_FOURIER_PLANS_CUH
