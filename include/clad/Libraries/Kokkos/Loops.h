//===- Loops.h - Runs generated bodies as Kokkos's loops --------*- C++ -*-===//
//
// A body is a function of the indices, of an array of sums if it has any, and
// of numbers and pointers. It runs under the policy that the user wrote.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_LOOPS_H
#define CLAD_LIBRARIES_KOKKOS_LOOPS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Call.h"
#include "clad/Runtime/Matrices.h"
#include "clad/Runtime/Runtime.h"

#include <array>
#include <climits>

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
#ifdef __CUDA_ARCH__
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
#ifndef __CUDA_ARCH__
  undo_log::save(overwritten, element, bytes);
#endif
}

/// Widens \p bounds, the least and the greatest address, to take in an element.
KOKKOS_INLINE_FUNCTION void reach(long *bounds, const volatile void *element,
                                  long bytes) {
  bounds[0] = min(bounds[0], reinterpret_cast<long>(element));
  bounds[1] = max(bounds[1], reinterpret_cast<long>(element) + bytes);
}

#ifdef __CUDA_ARCH__
using detail::thread_tape;
#else
using thread_tape = host_tape;
#endif

template <class T> KOKKOS_INLINE_FUNCTION void add_to_argument(T *cell, T v) {
#ifdef __CUDA_ARCH__
  detail::add_to_argument(cell, v);
#else
  Kokkos::atomic_add(cell, v);
#endif
}

template <class T> KOKKOS_INLINE_FUNCTION void add_to_parameter(T *cell, T v) {
#ifdef __CUDA_ARCH__
  detail::add_to_parameter(cell, v);
#else
  Kokkos::atomic_add(cell, v);
#endif
}

template <class T> KOKKOS_INLINE_FUNCTION T exchange_argument(T *cell, T v) {
#ifdef __CUDA_ARCH__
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
// that can be ruled out, the loop runs *in order*: it logs what it overwrites,
// and its reverse undoes the iterations one by one, from the last.

/// What a loop and the two bodies of its reverse do with a buffer.
struct use {
  const volatile void *pointer;
  std::size_t bytes;
  /// It has `w` if the loop writes it and `a` if it has an adjoint. The tuned
  /// body reads it with `r` and changes it with `c`; the general one with `R`
  /// and `C`. With `l` it does not outlive the function that runs the loop.
  const char *flags;
  /// Where the bytes begin, from the pointer.
  long first = 0;

  bool has(char flag) const { return std::strchr(flags, flag); }
  block range() const {
    return block_at(static_cast<const volatile char *>(pointer) + first,
                    bytes == unknown ? 1 : bytes);
  }
  bool may_overlap(const use &other) const {
    return bytes == unknown || other.bytes == unknown ||
           range().overlaps(other.range());
  }
};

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

/// Where the reverse of a loop finds the buffers as they were.
class loop_inputs {
public:
  loop_inputs(std::initializer_list<use> uses, bool may_be_tuned,
              bool is_in_order)
      : is_in_order(is_in_order),
        is_tuned(may_be_tuned && !is_in_order && are_apart(uses)), uses_(uses),
        versions_(uses.size()) {
    if (!is_in_order)
      keep();
  }

  /// Takes the buffers as they are now. For a loop in order, that is after it.
  void keep() {
    const char reads = is_tuned ? 'r' : 'R', changes = is_tuned ? 'c' : 'C';
    for (const use &u : uses_)
      if (u.has(changes) || (is_in_order && u.has(reads) &&
                             u.bytes != unknown && may_be_written(u)))
        keep_private(u);
    for (const use &u : uses_)
      if (!version_of(u) && u.has(reads) && u.bytes && u.bytes != unknown)
        version_of(u) = &call::current->keep(u.range(), u.has('l'));
  }

  void *at(std::size_t number) const {
    char *pointer = block_at(uses_[number].pointer, 0).start;
    return versions_[number] ? versions_[number]->find(pointer) : pointer;
  }

  /// The copy of an element that the loop has written, if it is needed.
  void *copy_of(void *element) const {
    for (const version *v : private_)
      if (v->original.overlaps(block_at(element, 1)))
        return v->find(element);
    return nullptr;
  }

  const bool is_in_order, is_tuned;

private:
  static bool are_apart(std::initializer_list<use> uses) {
    for (const use &a : uses)
      for (const use &b : uses)
        if (&a != &b && (a.has('w') || (a.has('a') && b.has('a'))) &&
            a.range().overlaps(b.range()))
          return false;
    return true;
  }

  bool may_be_written(const use &read) const {
    return std::any_of(uses_.begin(), uses_.end(), [&](const use &u) {
      return u.has('w') && u.may_overlap(read);
    });
  }

  const version *&version_of(const use &u) {
    return versions_[&u - uses_.data()];
  }

  /// All the names of a cell must see what the reverse writes there.
  void keep_private(const use &changed) {
    if (version_of(changed) || !changed.bytes)
      return;
    block all = changed.range();
    for (std::size_t round = 0; round < uses_.size(); ++round) {
      for (const use &u : uses_) {
        if (!u.range().overlaps(all))
          continue;
        if (u.bytes == unknown)
          give_up("a parallel loop writes through a pointer that overlaps "
                  "another; capture Views instead");
        char *end = std::max(all.end(), u.range().end());
        all.start = std::min(all.start, u.range().start);
        all.bytes = end - all.start;
      }
    }
    private_.push_back(&call::current->keep(all, /*is_private=*/true));
    for (const use &u : uses_)
      if (u.range().overlaps(all))
        version_of(u) = private_.back();
  }

  std::vector<use> uses_;
  std::vector<const version *> versions_, private_;
};

template <class Policy> struct recorded_loop : loop_inputs {
  recorded_loop(const Policy &policy, std::initializer_list<use> uses,
                bool may_be_tuned, bool is_in_order)
      : loop_inputs(uses, may_be_tuned, is_in_order), policy(policy) {}

  struct iteration {
    std::array<long, box<Policy>::rank> indices;
    /// The size of the log before it.
    std::size_t writes;
  };

  Policy policy;
  /// Of a loop in order.
  std::vector<iteration> iterations;
  undo_log writes;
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
  loop_inputs &made = call::current->make<recorded_loop<Policy>>(
      policy, uses, hold(conditions), is_in_order);
  return reinterpret_cast<std::uintptr_t>(&made);
}

/// Buffer \p number of \p loop, as it was.
inline void *before(std::uintptr_t loop, std::size_t number) {
  return reinterpret_cast<const loop_inputs *>(loop)->at(number);
}

template <class Policy> recorded_loop<Policy> &recorded(std::uintptr_t number) {
  return static_cast<recorded_loop<Policy> &>(
      *reinterpret_cast<loop_inputs *>(number));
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
  loop.keep();
}

/// Runs the loop that has just been remembered. Logged is a Body that saves
/// what it overwrites.
template <auto Body, auto Logged, class Policy, class Results, class... A>
void run_remembered(std::uintptr_t number, const Policy &policy,
                    Results results, A... arguments) {
  if constexpr (is_serial<typename Policy::execution_space>)
    if (auto &loop = recorded<Policy>(number); loop.is_in_order)
      return run_in_order<Logged>(dimensions<Policy>(), loop, results,
                                  arguments...);
  run<Body>(policy, results, arguments...);
}

template <auto General, std::size_t... D, class Policy, class Results,
          class... A>
void reverse_in_order(std::index_sequence<D...>, recorded_loop<Policy> &loop,
                      Results results, A... arguments) {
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
