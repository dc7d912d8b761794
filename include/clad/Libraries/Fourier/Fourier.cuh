//===- Fourier.cuh - cuFFT, as a header of rules ----------------*- C++ -*-===//
//
// A transform is linear, so nothing is saved. Its adjoint is the transform in
// the other direction. Half of a spectrum stands for the whole, so there the
// elements that have a twin in the other half count twice.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_FOURIER_FOURIER_CUH
#define CLAD_LIBRARIES_FOURIER_FOURIER_CUH
#pragma clang system_header

#include "clad/Libraries/Fourier/Plans.cuh"

namespace clad::detail::fourier {

/// Where the numbers of a batch of arrays are.
struct places {
  index n[3], steps[3], distance, batch;
  /// The reals in a number, and the last extent of the whole of half a
  /// spectrum, or 0.
  index parts, whole;

  __host__ __device__ index count() const { return batch * n[0] * n[1] * n[2]; }
  index reals() const {
    index last = (batch - 1) * distance;
    for (int axis = 0; axis < 3; ++axis)
      last += (n[axis] - 1) * steps[axis];
    return (last + 1) * parts;
  }

  /// Of the first part of number \p i, or of that at the opposite frequency.
  __device__ index operator()(index i, bool is_opposite = false) const {
    index place = i % n[2] * steps[2];
    i /= n[2];
    for (int axis = 1; axis >= 0; i /= n[axis--]) {
      index k = i % n[axis];
      place += (is_opposite && k ? n[axis] - k : k) * steps[axis];
    }
    return (place + i * distance) * parts;
  }
  /// Whether the other half of the spectrum has the twin of number \p i.
  __device__ bool is_twinned(index i) const {
    return i % n[2] != 0 && 2 * (i % n[2]) != whole;
  }
};

/// cuFFT takes half a spectrum only if the whole is that of reals.
template <class T>
__global__ void gather(index count, T *dense, const T *from, places of,
                       T twin_weight) {
  for (index i = index{blockIdx.x} * linear::block_size + threadIdx.x;
       i < count; i += index{gridDim.x} * linear::block_size)
    for (index part = 0; part < of.parts; ++part) {
      T x = from[of(i) + part];
      if (of.whole && of.is_twinned(i))
        x *= twin_weight;
      else if (of.whole)
        x = (x + (part ? -1 : 1) * from[of(i, true) + part]) / 2;
      dense[i * of.parts + part] = x;
    }
}

/// Without \p dense, it stores zeros.
template <class T>
__global__ void scatter(index count, T *to, places of, const T *dense,
                        T twin_weight, bool adds) {
  for (index i = index{blockIdx.x} * linear::block_size + threadIdx.x;
       i < count; i += index{gridDim.x} * linear::block_size)
    for (index part = 0; part < of.parts; ++part) {
      T x = dense ? dense[i * of.parts + part] : 0, &cell = to[of(i) + part];
      x *= of.whole && of.is_twinned(i) ? twin_weight : 1;
      cell = adds ? cell + x : x;
    }
}

enum class kind { complex, from_reals, to_reals };

struct transform {
  plan_record record;
  cufftHandle plan;
  kind form;
  int direction;
  bool is_in_place;

  bool is_known() const { return record.rank && !record.has_callbacks; }
  cudaStream_t stream() const {
    return reinterpret_cast<cudaStream_t>(record.stream);
  }

  places side(bool is_output) const {
    bool is_real = form == (is_output ? kind::to_reals : kind::from_reals);
    const embedding &given = record.sides[is_output];
    index last = record.n[record.rank - 1], half = last / 2 + 1;
    places p = {{1, 1, 1},
                {},
                0,
                record.batch,
                is_real ? 1 : 2,
                form == kind::complex || is_real ? 0 : last};
    index step = given.stride ? given.stride : 1;
    for (int axis = 2, k = record.rank - 1; k >= 0; --axis, --k) {
      p.n[axis] = axis == 2 && p.whole ? half : record.n[k];
      p.steps[axis] = step;
      step *= given.stride                          ? given.extents[k]
              : axis == 2 && is_real && is_in_place ? 2 * half
                                                    : p.n[axis];
    }
    p.distance = given.stride ? given.distance : step;
    return p;
  }

  template <class T> cufftResult run(cufftHandle with, T *in, T *out) const {
    if constexpr (std::is_same_v<T, float>)
      return form == kind::complex
                 ? cufftExecC2C(with, (float2 *)in, (float2 *)out, direction)
             : form == kind::from_reals ? cufftExecR2C(with, in, (float2 *)out)
                                        : cufftExecC2R(with, (float2 *)in, out);
    else
      return form == kind::complex
                 ? cufftExecZ2Z(with, (double2 *)in, (double2 *)out, direction)
             : form == kind::from_reals
                 ? cufftExecD2Z(with, in, (double2 *)out)
                 : cufftExecZ2D(with, (double2 *)in, out);
  }
  template <class T> cufftResult run_own(T *in, T *out) const {
    static constexpr cufftType types[2][3] = {
        {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R}, {CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    plan_record wanted = record;
    wanted.type = types[std::is_same_v<T, double>][static_cast<int>(form)];
    cufftHandle own = 0;
    CLAD_DETAIL_TRY(own_plan(wanted, own));
    return run(own, in, out);
  }

  transform reversed() const {
    transform other = *this;
    other.direction = -direction;
    if (form != kind::complex)
      other.form = form == kind::to_reals ? kind::from_reals : kind::to_reals;
    std::swap(other.record.sides[0], other.record.sides[1]);
    return other;
  }

  /// For an adjoint, it adds to \p to and clears \p from. Either may be null.
  template <class T> void apply(T *from, T *to, bool is_adjoint) const {
    const linear::elementwise<T> work = {stream()};
    const places in = side(false), out = side(true);
    if (from && from == to && form == kind::complex &&
        !std::memcmp(&in, &out, sizeof in))
      return work.require(run_own(from, to));
    T *given = nullptr, *result = nullptr;
    if (from && to) {
      transform plain = *this;
      plain.record.sides[0] = plain.record.sides[1] = {};
      given = work.allocate(in.count() * in.parts);
      result = form == kind::complex ? given
                                     : work.allocate(out.count() * out.parts);
      if (given && result) {
        work.launch(gather<T>, in.count(), given, from, in,
                    T(is_adjoint ? .5 : 1));
        work.require(plain.run_own(given, result));
      }
    }
    if (from && is_adjoint)
      work.launch(scatter<T>, in.count(), from, in, nullptr, T(1), false);
    if (to && (result || !is_adjoint))
      work.launch(scatter<T>, out.count(), to, out, result,
                  T(is_adjoint ? 2 : 1), is_adjoint);
    if (given)
      cudaFreeAsync(given, stream());
    if (result && result != given)
      cudaFreeAsync(result, stream());
  }

  /// The call that has rules.
  template <class T> void fourier_transform(T *in, T *out, int *status) const {
    *status = effects::is_replay() ? run_own(in, out) : run(plan, in, out);
  }
};

} // namespace clad::detail::fourier

namespace clad::detail::untraced {

inline fourier::plan_record record_of(cufftHandle plan) {
  return fourier::plan_table::get().find(plan);
}

} // namespace clad::detail::untraced

namespace clad::detail::fourier {

template <class In, class Out>
cufftResult execute(cufftHandle plan, In *in, Out *out, int direction = 0) {
  constexpr kind form = std::is_floating_point_v<In>    ? kind::from_reals
                        : std::is_floating_point_v<Out> ? kind::to_reals
                                                        : kind::complex;
  using T =
      std::conditional_t<std::max(sizeof(In), sizeof(Out)) == sizeof(float2),
                         float, double>;
  int status = 0;
  const transform t = {untraced::record_of(plan), plan, form, direction,
                       (void *)in == (void *)out};
  t.fourier_transform((T *)in, (T *)out, &status);
  return static_cast<cufftResult>(status);
}

} // namespace clad::detail::fourier

namespace clad::custom_derivatives {

// clang-format off
CLAD_DETAIL_STAND_IN(cufftExecC2C, fourier::execute)
CLAD_DETAIL_STAND_IN(cufftExecR2C, fourier::execute)
CLAD_DETAIL_STAND_IN(cufftExecC2R, fourier::execute)
CLAD_DETAIL_STAND_IN(cufftExecZ2Z, fourier::execute)
CLAD_DETAIL_STAND_IN(cufftExecD2Z, fourier::execute)
CLAD_DETAIL_STAND_IN(cufftExecZ2D, fourier::execute)
CLAD_DETAIL_SET_UP(cufftCreate)
CLAD_DETAIL_SET_UP(cufftPlan1d)
CLAD_DETAIL_SET_UP(cufftPlan2d)
CLAD_DETAIL_SET_UP(cufftPlan3d)
CLAD_DETAIL_SET_UP(cufftPlanMany)
CLAD_DETAIL_SET_UP(cufftMakePlan1d)
CLAD_DETAIL_SET_UP(cufftMakePlan2d)
CLAD_DETAIL_SET_UP(cufftMakePlan3d)
CLAD_DETAIL_SET_UP(cufftMakePlanMany)
CLAD_DETAIL_SET_UP(cufftMakePlanMany64)
CLAD_DETAIL_SET_UP(cufftSetWorkArea)
CLAD_DETAIL_DESTROY(cufftDestroy)

namespace class_functions {
// clang-format on

template <class T>
void fourier_transform_effects(effects &call,
                               const ::clad::detail::fourier::transform *t,
                               T *in, T *out, int *status) {
  if (!t->is_known())
    return effects::fail(
        "a plan of cuFFT has callbacks, or was not seen when it was made; link "
        "the shared library, and use cufftPlanMany or a simpler form");
  call.on(t->stream()).repeatable().writes(status, 1);
  call.reads(in, t->side(false).reals()).writes(out, t->side(true).reals());
  // It uses its input as scratch.
  if (t->form == ::clad::detail::fourier::kind::to_reals)
    call.writes(in, t->side(false).reals());
}

template <class T>
void fourier_transform_pullback(const ::clad::detail::fourier::transform *t,
                                T *, T *, int *,
                                ::clad::detail::fourier::transform *, T *d_in,
                                T *d_out, int *) {
  if (d_out)
    t->reversed().apply(d_out, d_in, /*is_adjoint=*/true);
}

template <class T>
void fourier_transform_pushforward(const ::clad::detail::fourier::transform *t,
                                   T *in, T *out, int *status,
                                   const ::clad::detail::fourier::transform *,
                                   T *d_in, T *d_out, int *) {
  t->fourier_transform(in, out, status);
  if (t->is_known())
    t->apply(d_in, d_out, /*is_adjoint=*/false);
}

} // namespace class_functions
} // namespace clad::custom_derivatives

#endif // CLAD_LIBRARIES_FOURIER_FOURIER_CUH
