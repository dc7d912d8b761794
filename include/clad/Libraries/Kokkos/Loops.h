//===- Loops.h - Runs generated bodies as Kokkos's loops --------*- C++ -*-===//
//
// A body is a function of the indices, of an array of sums if it has any, and
// of numbers and pointers. It runs under the policy that the user wrote.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_LOOPS_H
#define CLAD_LIBRARIES_KOKKOS_LOOPS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/LoopStep.h"
#include "clad/Runtime/Matrices.h"
#include "clad/Runtime/Runtime.h"

#include <array>
#include <climits>
#include <tuple>

#if defined(__CUDA_ARCH__) && defined(KOKKOS_ENABLE_CUDA)
#define CLAD_DETAIL_KOKKOS_ON_GPU
#endif

namespace clad::detail::kokkos {

template <class T, std::size_t Count> struct sums {
  T values[Count] = {};

  KOKKOS_INLINE_FUNCTION void operator+=(const sums &other) {
    for (std::size_t i = 0; i < Count; ++i)
      values[i] += other.values[i];
  }
#if KOKKOS_VERSION < 30700
  KOKKOS_INLINE_FUNCTION void operator+=(const volatile sums &other) volatile {
    for (std::size_t i = 0; i < Count; ++i)
      values[i] = values[i] + other.values[i];
  }
#endif
};

} // namespace clad::detail::kokkos

template <class T, std::size_t Count>
struct Kokkos::reduction_identity<clad::detail::kokkos::sums<T, Count>> {
  KOKKOS_INLINE_FUNCTION static clad::detail::kokkos::sums<T, Count> sum() {
    return {};
  }
};

namespace clad::detail::kokkos {

KOKKOS_INLINE_FUNCTION unsigned number_of_block() {
#ifdef CLAD_DETAIL_KOKKOS_ON_GPU
  return blockIdx.x + gridDim.x * blockIdx.y;
#else
  return 0;
#endif
}

/// Takes the writes of the loop that is running in order.
inline thread_local undo_log *overwritten = nullptr;

/// What generated bodies call, on any back end.
namespace bodies {

KOKKOS_INLINE_FUNCTION void save([[maybe_unused]] const volatile void *element,
                                 [[maybe_unused]] std::size_t bytes) {
#ifndef CLAD_DETAIL_KOKKOS_ON_GPU
  undo_log::save(overwritten, element, bytes);
#endif
}

/// Widens \p bounds, the least and the greatest address, to take in an element.
KOKKOS_INLINE_FUNCTION void reach(long *bounds, const volatile void *element,
                                  long bytes) {
  bounds[0] = min(bounds[0], reinterpret_cast<long>(element));
  bounds[1] = max(bounds[1], reinterpret_cast<long>(element) + bytes);
}

#ifdef CLAD_DETAIL_KOKKOS_ON_GPU
using detail::thread_tape;
#else
using thread_tape = host_tape;
#endif

template <class T> KOKKOS_INLINE_FUNCTION void add_to_argument(T *cell, T v) {
#ifdef CLAD_DETAIL_KOKKOS_ON_GPU
  detail::add_to_argument(cell, v);
#else
  Kokkos::atomic_add(cell, v);
#endif
}

template <class T> KOKKOS_INLINE_FUNCTION void add_to_parameter(T *cell, T v) {
#ifdef CLAD_DETAIL_KOKKOS_ON_GPU
  detail::add_to_parameter(cell, v);
#else
  Kokkos::atomic_add(cell, v);
#endif
}

template <class T> KOKKOS_INLINE_FUNCTION T exchange_argument(T *cell, T v) {
#ifdef CLAD_DETAIL_KOKKOS_ON_GPU
  return detail::exchange_argument(cell, v);
#else
  return Kokkos::atomic_exchange(cell, v);
#endif
}

} // namespace bodies

/// The indices that a policy runs over. Its rank is 0 if it has teams.
template <class Policy> struct box {
  static constexpr std::size_t rank = 0;
};
template <class... P> struct box<Kokkos::RangePolicy<P...>> {
  using policy = Kokkos::RangePolicy<P...>;
  static constexpr std::size_t rank = 1;
  static long lower(const policy &p, std::size_t) { return p.begin(); }
  static long extent(const policy &p, std::size_t) {
    return p.begin() < p.end() ? p.end() - p.begin() : 0;
  }
};
template <class... P> struct box<Kokkos::MDRangePolicy<P...>> {
  using policy = Kokkos::MDRangePolicy<P...>;
  static constexpr std::size_t rank = policy::rank;
  static long lower(const policy &p, std::size_t d) { return p.m_lower[d]; }
  static long extent(const policy &p, std::size_t d) {
    return std::max<long>(p.m_upper[d] - p.m_lower[d], 0);
  }
};

template <class Policy>
using dimensions = std::make_index_sequence<box<Policy>::rank>;
template <std::size_t> using index = long;

struct no_tag {};
template <class Policy>
using tag_of = std::conditional_t<std::is_void_v<typename Policy::work_tag>,
                                  no_tag, typename Policy::work_tag>;

template <class Body, class Tag, class Dimensions> struct functor;
template <class Body, class Tag, std::size_t... D>
struct functor<Body, Tag, std::index_sequence<D...>> {
  Body body;

  KOKKOS_INLINE_FUNCTION void operator()(index<D>... i) const { body(i...); }
  KOKKOS_INLINE_FUNCTION void operator()(const Tag &, index<D>... i) const {
    body(i...);
  }
};

template <class Body, class Tag, class Sums, class Dimensions>
struct summing_functor;
template <class Body, class Tag, class Sums, std::size_t... D>
struct summing_functor<Body, Tag, Sums, std::index_sequence<D...>> {
  using value_type = Sums;
  Body body;

  KOKKOS_INLINE_FUNCTION void operator()(index<D>... i, Sums &s) const {
    body(i..., s.values);
  }
  KOKKOS_INLINE_FUNCTION void operator()(const Tag &, index<D>... i,
                                         Sums &s) const {
    body(i..., s.values);
  }
};

template <class Policy, class Body>
void dispatch(const Policy &policy, std::nullptr_t, const Body &body) {
  call::current->enter(policy.space());
  Kokkos::parallel_for("clad", policy,
                       functor<Body, tag_of<Policy>, dimensions<Policy>>{body});
}

template <class Policy, class T, std::size_t Count, class Body>
void dispatch(const Policy &policy, T (*results)[Count], const Body &body) {
  using value = sums<T, Count>;
  value total;
  call::current->enter(policy.space());
  Kokkos::parallel_reduce(
      "clad", policy,
      summing_functor<Body, tag_of<Policy>, value, dimensions<Policy>>{body},
      Kokkos::Sum<value, Kokkos::HostSpace>(total));
  policy.space().fence();
  std::copy_n(total.values, Count, *results);
}

/// Runs Body. \p results is null, or points to an array for its sums.
template <auto Body, class Policy, class Results, class... A>
void run(const Policy &policy, Results results, A... arguments) {
  dispatch(policy, results,
           [=](auto... first) { Body(first..., arguments...); });
}

// The reverse of a loop has two bodies. The tuned one takes its buffers not to
// overlap, and some addresses to tell the iteration that computes them.
//
// On the Serial back end an iteration may use what an earlier one wrote. Unless
// that can be ruled out, the loop is reversed *in order*: it logs what it
// overwrites, and its reverse undoes the iterations one by one, from the last.

template <class Body, class Tag, class Dimensions> struct bounding_functor;
template <class Body, class Tag, std::size_t... D>
struct bounding_functor<Body, Tag, std::index_sequence<D...>> {
  using value_type = Kokkos::MinMaxScalar<long>;
  Body body;

  KOKKOS_INLINE_FUNCTION void operator()(index<D>... i, value_type &v) const {
    long bounds[] = {v.min_val, v.max_val};
    body(i..., bounds);
    v.min_val = bounds[0];
    v.max_val = bounds[1];
  }
  KOKKOS_INLINE_FUNCTION void operator()(const Tag &, index<D>... i,
                                         value_type &v) const {
    (*this)(i..., v);
  }
};

/// The use of a plain pointer. Reach computes the addresses that an iteration
/// reads through it.
template <auto Reach, class Policy, class... A>
use measured(const Policy &policy, const volatile void *pointer,
             const char *flags, A... arguments) {
  auto body = [=](auto... first) { Reach(first..., arguments...); };
  Kokkos::MinMaxScalar<long> bounds;
  call::current->enter(policy.space());
  Kokkos::parallel_reduce(
      "clad", policy,
      bounding_functor<decltype(body), tag_of<Policy>, dimensions<Policy>>{
          body},
      Kokkos::MinMax<long, Kokkos::HostSpace>(bounds));
  policy.space().fence();
  if (bounds.min_val >= bounds.max_val)
    return {pointer, 0, flags};
  return {pointer, static_cast<std::size_t>(bounds.max_val - bounds.min_val),
          flags, bounds.min_val - reinterpret_cast<long>(pointer)};
}

/// Addresses move by \p stride bytes for each step along an axis. One iteration
/// takes up \p width steps, and the next along \p dimension is \p pitch
/// further.
struct axis {
  long stride, width, pitch = 0, dimension = 0;
};
using axes = std::initializer_list<axis>;

/// \p extent_of gives the number of iterations along a dimension.
template <class Extents>
bool is_one_to_one(axes all, const Extents &extent_of) {
  auto steps = [&](const axis &a) {
    return a.width - 1 + a.pitch * (extent_of(a.dimension) - 1);
  };
  // Each stride must exceed what the smaller ones can add up to.
  for (const axis &a : all) {
    long reach = 0;
    for (const axis &b : all)
      if (&b != &a && std::abs(b.stride) <= std::abs(a.stride))
        reach += std::abs(b.stride) * std::max(steps(b), 0L);
    if (steps(a) > 0 && std::abs(a.stride) <= reach)
      return false;
  }
  return true;
}

template <class Policy> struct recorded_loop : loop_step {
  recorded_loop(const Policy &policy, std::initializer_list<use> uses,
                bool may_be_tuned, bool is_in_order)
      : loop_step(uses, may_be_tuned, is_in_order,
                  is_host<typename Policy::execution_space>),
        policy(policy) {}

  struct iteration {
    std::array<long, box<Policy>::rank> indices;
    /// The size of the log before it.
    std::size_t writes;
  };

  Policy policy;
  /// Of a loop in order.
  std::vector<iteration> iterations;
  undo_log writes;
  std::function<void()> log_iterations;
};

/// Comes just before a loop that is to be reversed, and gives a number for it.
/// The tuned body needs \p conditions. No iteration uses what another writes
/// through the same argument if that \p may_be_parallel and \p written hold.
template <class Policy>
std::uintptr_t remember(const Policy &policy, std::initializer_list<use> uses,
                        std::initializer_list<axes> conditions,
                        bool may_be_parallel,
                        std::initializer_list<axes> written) {
  auto hold = [&](std::initializer_list<axes> list) {
    return std::all_of(list.begin(), list.end(), [&](axes all) {
      return is_one_to_one(
          all, [&](long d) { return box<Policy>::extent(policy, d); });
    });
  };
  bool is_in_order = false;
  if constexpr (is_serial<typename Policy::execution_space>) {
    is_in_order = !may_be_parallel || !hold(written);
    for (const use &a : uses)
      for (const use &b : uses)
        is_in_order |= &a != &b && a.has('w') && a.may_overlap(b);
  }
  return reinterpret_cast<std::uintptr_t>(static_cast<loop_step *>(
      new recorded_loop<Policy>(policy, uses, hold(conditions), is_in_order)));
}

/// The same for a loop that has no reverse, but may have to run again.
template <class Policy>
std::uintptr_t remember(const Policy &policy, std::initializer_list<use> uses) {
  loop_step *made = new recorded_loop<Policy>(policy, uses, false, false);
  made->is_silent = true;
  return reinterpret_cast<std::uintptr_t>(made);
}

/// Buffer \p number of \p loop, as it was.
inline void *before(std::uintptr_t loop, std::size_t number) {
  return reinterpret_cast<const loop_step *>(loop)->at(number);
}

template <class Policy> recorded_loop<Policy> &recorded(std::uintptr_t number) {
  return static_cast<recorded_loop<Policy> &>(
      *reinterpret_cast<loop_step *>(number));
}

template <auto Logged, std::size_t... D, class Policy, class Results,
          class... A>
void run_in_order(std::index_sequence<D...>, recorded_loop<Policy> &loop,
                  Results results, A... arguments) {
  overwritten = &loop.writes;
  dispatch(loop.policy, results, [&](index<D>... i, auto... sums) {
    loop.iterations.push_back({{i...}, loop.writes.size()});
    Logged(i..., sums..., arguments...);
  });
}

/// Calls \p use with a place for the sums of a loop that runs again, and with
/// its arguments as \p loop has moved them.
template <class Results, class Use, class... A>
void with_moved(const loop_step &loop, Use use, A... arguments) {
  std::size_t next = 0;
  [[maybe_unused]] auto moved = [&](auto argument) {
    if constexpr (std::is_pointer_v<decltype(argument)>)
      return (decltype(argument))loop.at(next++);
    else
      return argument;
  };
  std::remove_pointer_t<Results> sums = {};
  Results results = nullptr;
  if constexpr (std::is_pointer_v<Results>)
    results = &sums;
  std::apply(use, std::tuple<Results, A...>{results, moved(arguments)...});
}

/// Runs and logs the loop that has just been remembered. Logged is a Body that
/// saves what it overwrites.
template <auto Body, auto Logged, bool IsRepeatable, class Policy,
          class Results, class... A>
void run_remembered(std::uintptr_t number, const Policy &policy,
                    Results results, A... arguments) {
  std::unique_ptr<recorded_loop<Policy>> owned(&recorded<Policy>(number));
  recorded_loop<Policy> &loop = *owned;
  loop.is_repeatable = IsRepeatable;
  if (!loop.start())
    return run<Body>(policy, results, arguments...);
  loop.run_again = [&loop, arguments...] {
    with_moved<Results>(
        loop, [&](auto... all) { run<Body>(loop.policy, all...); },
        arguments...);
  };
  if constexpr (is_serial<typename Policy::execution_space>) {
    auto in_order = [&loop](auto... all) {
      run_in_order<Logged>(dimensions<Policy>(), loop, all...);
    };
    if (loop.is_in_order && loop.is_repeatable)
      loop.log_iterations = [=, &loop] {
        with_moved<Results>(loop, in_order, arguments...);
      };
    else if (loop.is_in_order)
      in_order(results, arguments...);
  }
  if (!loop.is_in_order || loop.is_repeatable)
    run<Body>(policy, results, arguments...);
  loop_step::finish(std::move(owned));
}

/// Gets the Views of a loop ready for \p reverse, and takes it off the log.
template <class Reverse>
void reverse_step(std::uintptr_t number, Reverse reverse) {
  open_log &log = call::current->log();
  if (call::current->start_step() && !call::current->program)
    log.check(log.steps().turn());
  if (log.has_failed())
    return;
  auto *loop = reinterpret_cast<loop_step *>(number);
  loop->run_reverse = std::ref(reverse);
  for (bool is_done = false; !is_done && !log.has_failed();) {
    is_done = &log.steps().last() == loop;
    log.check(log.steps().reverse());
  }
}

template <auto General, std::size_t... D, class Policy, class Results,
          class... A>
void reverse_in_order(std::index_sequence<D...>, recorded_loop<Policy> &loop,
                      Results results, A... arguments) {
  if (loop.log_iterations)
    loop.log_iterations();
  const Kokkos::RangePolicy<typename Policy::execution_space> once(0, 1);
  dispatch(once, results, [&](long, auto... sums) {
    for (; !loop.iterations.empty(); loop.iterations.pop_back()) {
      const auto &last = loop.iterations.back();
      loop.writes.undo(last.writes,
                       [&](void *element) { return loop.copy_of(element); });
      General(last.indices[D]..., sums..., arguments...);
    }
  });
}

template <class Policy, auto Tuned, auto General, class Results, class... A>
void reverse(std::uintptr_t number, Results results, A... arguments) {
  auto &loop = recorded<Policy>(number);
  if constexpr (is_serial<typename Policy::execution_space>)
    if (loop.is_in_order)
      return reverse_in_order<General>(dimensions<Policy>(), loop, results,
                                       arguments...);
  dispatch(loop.policy, results, [=, is_tuned = loop.is_tuned](auto... first) {
    if (is_tuned)
      Tuned(first..., arguments...);
    else
      General(first..., arguments...);
  });
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_LOOPS_H
