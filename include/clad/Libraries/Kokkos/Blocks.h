//===- Blocks.h - Leagues of teams on CUDA ----------------------*- C++ -*-===//
//
// A league is the launch of a kernel in a host program, with the blocks that
// Kokkos would choose. So its barriers, shuffles and shared memory are
// differentiated as those of any kernel are. The kernels here run only as the
// front end has lowered them, with the nested patterns of Nested.h.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_BLOCKS_H
#define CLAD_LIBRARIES_KOKKOS_BLOCKS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Patterns.h"

#ifdef KOKKOS_ENABLE_CUDA
#include "clad/Libraries/Kokkos/CudaGroups.h"
#include "clad/Libraries/Untraced.cuh"
#endif

namespace clad::detail::kokkos {

template <class Policy> inline constexpr bool is_cuda_league = false;
template <class Policy> struct blocks;

#ifdef KOKKOS_ENABLE_CUDA

template <class... P>
inline constexpr bool is_cuda_league<Kokkos::TeamPolicy<P...>> =
    std::is_same_v<typename Kokkos::TeamPolicy<P...>::member_type, cuda_member>;

namespace untraced {

inline void check(cudaError_t status) {
  if (status)
    throw std::runtime_error(std::string("clad: a league of teams failed: ") +
                             cudaGetErrorString(status));
}

// A body may depend on the size that AUTO stands for, and that depends on the
// registers of Kokkos's own kernel. So these ask as its patterns do.

template <class Policy, class F>
int team_size_for(const Policy &policy, const F &f) {
  return policy.team_size() < 0
             ? policy.team_size_recommended(f, Kokkos::ParallelForTag())
             : policy.team_size();
}

template <class Policy, class F, class... R>
int team_size_to_reduce(const Policy &policy, const F &f, const R &...results) {
  namespace impl = Kokkos::Impl;
  if (policy.team_size() >= 0)
    return policy.team_size();
  if constexpr (sizeof...(R) > 1) {
    using space = Kokkos::DefaultHostExecutionSpace::memory_space;
    return [&](auto... copies) {
      decltype(impl::make_combined_reducer_value<space>(copies...)) value;
      return untraced::team_size_to_reduce(
          policy, impl::make_wrapped_combined_functor<space>(f, copies...),
          impl::make_combined_reducer<space>(value, copies...));
    }(results...);
  } else {
    using T =
        typename decltype(kokkos::monoid_of<no_tag>(f, results...))::value_type;
    auto ask = [&](const auto &owner) {
      using analysis =
          impl::FunctorAnalysis<impl::FunctorPatternInterface::REDUCE, Policy,
                                std::decay_t<decltype(owner)>, T>;
      return policy.team_size_recommended(f, typename analysis::Reducer(owner),
                                          Kokkos::ParallelReduceTag());
    };
    if constexpr ((compiles<reducer_of, R> || ...))
      return ask(results...);
    else
      return ask(f);
  }
}

} // namespace untraced

/// The scratch memory of a league, in doubles.
struct team_memory {
  int shared;
  /// Each team has a row of level 1.
  double *rows;
  long row;

  __device__ cuda_member member() const {
    extern __shared__ double clad_team_scratch[];
    return {clad_team_scratch,          0,
            shared * sizeof(double),    rows + blockIdx.x * row,
            row * sizeof(double),       static_cast<int>(blockIdx.x),
            static_cast<int>(gridDim.x)};
  }
};

template <class Policy, class F>
__global__ void team_kernel(team_memory memory, const F f) {
  kokkos::invoke<Policy>(f, memory.member());
}

template <class Policy, class F, class T, class... R>
__global__ void reducing_team_kernel(team_memory memory, const F f, T *totals,
                                     const R... results) {
  const auto joins = kokkos::monoid_of<tag_of<Policy>>(f, results...);
  T value;
  joins.init(value);
  joins.apply(value, [&](auto &...parts) {
    kokkos::invoke<Policy>(f, memory.member(), parts...);
  });
  __syncthreads();
  team_threads<false>::reduce_to_first(joins, value);
  if (team_threads<false>::position() == 0)
    totals[blockIdx.x] = value;
}

template <class Policy> struct blocks {
  template <class F> static void for_each(const Policy &policy, const F &f) {
    launch(team_kernel<Policy, F>, policy, untraced::team_size_for(policy, f),
           f);
  }

  template <class F, class... R>
  static void reduce(const Policy &policy, const F &f, R &...results) {
    const auto joins = kokkos::monoid_of<tag_of<Policy>>(f, results...);
    using T = typename decltype(joins)::value_type;
    const int teams = policy.league_size();
    const pooled<T, untraced::check> memory(teams,
                                            policy.space().cuda_stream());
    launch(reducing_team_kernel<Policy, F, T, std::remove_cv_t<R>...>, policy,
           untraced::team_size_to_reduce(policy, f, results...), f,
           memory.get(), results...);
    const Kokkos::View<T *, Kokkos::CudaSpace, Kokkos::MemoryUnmanaged> totals(
        memory.get(), teams);
    kokkos::join_terms(
        range<Kokkos::Cuda>(policy.space(), 0, teams), joins,
        [totals, &joins](T &value, long i) {
          const T own = totals(i);
          joins.join(value, own);
        },
        results...);
  }

private:
  template <class Kernel, class F, class... A>
  static void launch(Kernel kernel, const Policy &policy, int threads,
                     const F &f, const A &...rest) {
    auto doubles = [](long bytes) { return (bytes + 7) / 8; };
    const int teams = policy.league_size();
    if (teams <= 0)
      return;
    const int shared =
        doubles(policy.scratch_size(0, threads) +
                Kokkos::Impl::FunctorTeamShmemSize<F>::value(f, threads));
    const long row = doubles(policy.scratch_size(1, threads));
    cudaStream_t stream = policy.space().cuda_stream();
    const pooled<double, untraced::check> rows(teams * row, stream);
    const team_memory memory{shared, rows.get(), row};
    kernel<<<teams, dim3(policy.impl_vector_length(), threads),
             shared * sizeof(double), stream>>>(memory, f, rest...);
    untraced::check(cudaGetLastError());
  }
};

#endif // KOKKOS_ENABLE_CUDA

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_BLOCKS_H
