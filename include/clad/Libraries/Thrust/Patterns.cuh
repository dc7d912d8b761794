//===- Patterns.cuh - Folds, searches, selections and sorts -----*- C++ -*-===//
//
// What the stand-ins of Thrust.cuh make of the primitives: items and sinks over
// Thrust's iterators, and the steps that several algorithms share.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_THRUST_PATTERNS_CUH
#define CLAD_LIBRARIES_THRUST_PATTERNS_CUH
#pragma clang system_header

#include "clad/Libraries/Thrust/Primitives.cuh"

#include <cuda/std/type_traits>
#include <functional>
#include <thrust/detail/raw_reference_cast.h>
#include <thrust/functional.h>

namespace clad::detail::parallel {

using thrust::raw_reference_cast;
using thrust::cuda_cub::stream;

/// The type in which \p Op gathers items.
template <class Op, class Initial, class Item>
using accumulator_t =
    std::decay_t<::cuda::std::invoke_result_t<Op &, Initial, Item>>;
template <class Item>
using item_t = ::cuda::std::invoke_result_t<Item &, index>;

template <class Op, class T>
inline constexpr bool is_plus = std::is_same_v<Op, thrust::plus<T>> ||
                                std::is_same_v<Op, ::cuda::std::plus<T>> ||
                                std::is_same_v<Op, std::plus<T>>;

/// Ends an algorithm as Thrust does.
template <class D> void finish(policy<D> &exec) {
  untraced::check(cudaGetLastError());
  untraced::check(thrust::cuda_cub::synchronize_optional(exec));
}

template <class F, class Size> struct called {
  F f;
  __device__ void operator()(index i) { f(static_cast<Size>(i)); }
};

template <class Op, class In> struct visited {
  Op op;
  In in;
  __device__ void operator()(index i) { op(raw_reference_cast(in[i])); }
};

template <class T> struct repeated {
  T value;
  __device__ const T &operator()(index) const { return value; }
};

template <class Op, class In> struct applied {
  Op op;
  In in;
  __device__ auto operator()(index i) { return op(raw_reference_cast(in[i])); }
};

template <class Op, class A, class B> struct applied_to_pairs {
  Op op;
  A a;
  B b;
  __device__ auto operator()(index i) {
    return op(raw_reference_cast(a[i]), raw_reference_cast(b[i]));
  }
};

template <class Op, class Test, class In, class Out> struct stored_if {
  Op op;
  Test test;
  In in;
  Out out;
  __device__ void operator()(index i) {
    if (test(raw_reference_cast(in[i])))
      out[i] = op(raw_reference_cast(in[i]));
  }
};

template <class Op, class T, class Out> struct stored_differences {
  Op op;
  const T *in;
  Out out;
  __device__ void operator()(index i) {
    if (i == 0)
      out[i] = static_cast<accumulator_t<Op, const T &, const T &>>(in[i]);
    else
      out[i] = op(in[i], in[i - 1]);
  }
};

template <class Out> struct stored_after_first {
  Out out;
  template <class T> __device__ void operator()(index i, const T &value) {
    if (i > 0)
      out[i - 1] = value;
  }
};

/// A copy of a range, for an algorithm that may overwrite it.
template <class T> struct snapshot : temporary<T> {
  template <class In>
  snapshot(cudaStream_t stream, In first, index n) : temporary<T>(n, stream) {
    parallel::assign(stream, n, elements<In>{first}, this->get());
  }
};

template <class T, class D, class Item, class Op>
T fold(policy<D> &exec, index n, Item item, T initial, Op op) {
  using Sum = accumulator_t<Op, T, item_t<Item>>;
  if (n <= 0)
    return initial;
  if constexpr (std::is_arithmetic_v<Sum> && sizeof(Sum) >= sizeof(int) &&
                (is_plus<Op, Sum> || is_plus<Op, void>))
    initial = static_cast<T>(static_cast<Sum>(initial) +
                             parallel::sum<Sum>(stream(exec), n, item));
  else
    initial = static_cast<T>(parallel::reduce<Sum>(
        stream(exec), n + 1,
        prepended<Sum, Item>{static_cast<Sum>(initial), item}, op));
  parallel::finish(exec);
  return initial;
}

//===--- Searches ---------------------------------------------------------===//

/// Of two positions, the first unless the second's element is better.
template <class In, class Compare, bool IsMax> struct better_position {
  In in;
  Compare compare;
  __device__ index operator()(index i, index j) {
    value_t<In> first = in[i], second = in[j];
    return (IsMax ? compare(first, second) : compare(second, first)) ? j : i;
  }
};

template <class Test> struct matches {
  Test test;
  index none;
  __device__ index operator()(index i) { return test(i) ? i : none; }
};

struct earlier {
  __device__ index operator()(index i, index j) const { return i < j ? i : j; }
};

template <bool IsMax, class D, class In, class Compare>
In find_best(policy<D> &exec, In first, index n, Compare compare) {
  if (n <= 0)
    return first;
  return first + parallel::reduce<index>(
                     stream(exec), n, positions(),
                     better_position<In, Compare, IsMax>{first, compare});
}

//===--- Segments ---------------------------------------------------------===//

/// Whether a position starts a run of equal keys.
template <class Keys, class Equal> struct heads {
  Keys keys;
  Equal equal;
  __device__ bool operator()(index i) {
    return i == 0 ||
           !equal(raw_reference_cast(keys[i - 1]), raw_reference_cast(keys[i]));
  }
};

/// Of some positions: the combination of the items from the last head on, and
/// the number of heads.
template <class T> struct segment {
  T value;
  index heads;
};

template <class T, class Op> struct segment_combiner {
  Op op;
  __device__ segment<T> operator()(const segment<T> &a, const segment<T> &b) {
    if (b.heads)
      return {b.value, a.heads + b.heads};
    return {static_cast<T>(op(a.value, b.value)), a.heads};
  }
};

template <class T, class Heads, class In> struct segment_items {
  Heads is_head;
  In in;
  __device__ segment<T> operator()(index i) {
    return {static_cast<T>(elements<In>{in}(i)), is_head(i)};
  }
};

/// The same with each run moved up by one place, behind \p initial.
template <class T, class Heads, class In> struct shifted_segment_items {
  Heads is_head;
  In in;
  T initial;
  __device__ segment<T> operator()(index i) {
    if (is_head(i))
      return {initial, 1};
    return {static_cast<T>(elements<In>{in}(i - 1)), 0};
  }
};

template <class Out> struct stored_values {
  Out out;
  template <class T> __device__ void operator()(index i, const segment<T> &s) {
    out[i] = s.value;
  }
};

/// The last key of a run stands for it, as in Thrust's CUDA back end.
template <class Heads, class KeysOut, class Out> struct stored_runs {
  Heads is_head;
  KeysOut keys_out;
  Out out;
  index n, *count;
  template <class T> __device__ void operator()(index i, const segment<T> &s) {
    if (i == n - 1 || is_head(i + 1)) {
      keys_out[s.heads - 1] = is_head.keys[i];
      out[s.heads - 1] = s.value;
    }
    if (i == n - 1)
      *count = s.heads;
  }
};

//===--- Selections -------------------------------------------------------===//

/// Of some positions: how many are selected, and whether the last is.
struct tally {
  index count;
  bool is_selected;
};

template <class Test, bool Wanted> struct tallies {
  Test test;
  __device__ tally operator()(index i) {
    bool is_selected = static_cast<bool>(test(i)) == Wanted;
    return {is_selected, is_selected};
  }
};

struct tally_combiner {
  __device__ tally operator()(const tally &a, const tally &b) const {
    return {a.count + b.count, b.is_selected};
  }
};

template <class T, class Out> struct stored_selection {
  const T *in;
  Out out;
  index n, *count;
  __device__ void operator()(index i, const tally &t) {
    if (t.is_selected)
      out[t.count - 1] = in[i];
    if (i == n - 1)
      *count = t.count;
  }
};

/// Copies the elements at the positions where \p test is \p Wanted. The
/// output may be the input.
template <bool Wanted, class D, class In, class Test, class Out>
Out select(policy<D> &exec, In first, index n, Test test, Out out) {
  if (n <= 0)
    return out;
  temporary<index> count(1, stream(exec));
  snapshot<value_t<In>> old(stream(exec), first, n);
  parallel::scan<tally>(
      stream(exec), n, tallies<Test, Wanted>{test}, tally_combiner(),
      stored_selection<value_t<In>, Out>{old.get(), out, n, count.get()});
  parallel::finish(exec);
  return out + fetch(count.get(), stream(exec));
}

//===--- Sorts ------------------------------------------------------------===//

template <class T> struct permuted {
  const T *in;
  const unsigned *order;
  __device__ T operator()(index i) { return in[order[i]]; }
};

template <class In>
void permute(cudaStream_t stream, index n, In first, const unsigned *order) {
  snapshot<value_t<In>> old(stream, first, n);
  parallel::assign(stream, n, permuted<value_t<In>>{old.get(), order}, first);
}

template <class D, class Keys, class Compare, class... Values>
void sort_together(policy<D> &exec, Keys first, index n, Compare compare,
                   Values... values) {
  if (n <= 1)
    return;
  cudaStream_t queue = stream(exec);
  snapshot<value_t<Keys>> keys(queue, first, n);
  temporary<unsigned> order(n, queue);
  untraced::find_order(queue, n, keys.get(), compare, order.get());
  parallel::assign(queue, n, permuted<value_t<Keys>>{keys.get(), order.get()},
                   first);
  (parallel::permute(queue, n, values, order.get()), ...);
  parallel::finish(exec);
}

} // namespace clad::detail::parallel

#endif // CLAD_LIBRARIES_THRUST_PATTERNS_CUH
