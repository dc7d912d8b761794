//===- Thrust.cuh - Thrust's algorithms in plain CUDA -----------*- C++ -*-===//
//
// A gradient runs and differentiates these *stand-ins* in place of the
// functions of Thrust's CUDA back end that have the same names and types. The
// algorithms that are not here are written in terms of these, or are opaque.
// lib/Frontend/Models/ThrustModels.cpp is the other party, and the plugin
// includes this header in a file that uses Thrust.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_THRUST_THRUST_CUH
#define CLAD_LIBRARIES_THRUST_THRUST_CUH
#pragma clang system_header

#include "clad/Libraries/Thrust/Patterns.cuh"

#include <thrust/type_traits/is_contiguous_iterator.h>

namespace clad::detail::parallel::on_host {

//===--- Stand-ins that map -----------------------------------------------===//

template <class D, class F, class Size>
void parallel_for(policy<D> &exec, F f, Size n) {
  parallel::map(stream(exec), n, called<F, Size>{f});
  parallel::finish(exec);
}

template <class D, class In, class Size, class Op>
In for_each_n(policy<D> &exec, In first, Size n, Op op) {
  parallel::map(stream(exec), n, visited<Op, In>{op, first});
  parallel::finish(exec);
  return first + n;
}

template <class D, class In, class Out, class Op>
Out transform(policy<D> &exec, In first, In last, Out out, Op op) {
  parallel::assign(stream(exec), last - first, applied<Op, In>{op, first}, out);
  parallel::finish(exec);
  return out + (last - first);
}

template <class D, class A, class B, class Out, class Op>
Out transform(policy<D> &exec, A first, A last, B second, Out out, Op op) {
  parallel::assign(stream(exec), last - first,
                   applied_to_pairs<Op, A, B>{op, first, second}, out);
  parallel::finish(exec);
  return out + (last - first);
}

template <class D, class Out, class Size, class T>
Out fill_n(policy<D> &exec, Out out, Size n, const T &value) {
  parallel::assign(stream(exec), n, repeated<T>{value}, out);
  parallel::finish(exec);
  return out + n;
}

template <class D, class In, class Size, class Out, class Op>
Out transform_n(policy<D> &exec, In first, Size n, Out out, Op op) {
  return on_host::transform(exec, first, first + n, out, op);
}

template <class D, class In, class Out, class Op, class Test>
Out transform_if(policy<D> &exec, In first, In last, Out out, Op op,
                 Test test) {
  parallel::map(stream(exec), last - first,
                stored_if<Op, Test, In, Out>{op, test, first, out});
  parallel::finish(exec);
  return out + (last - first);
}

template <class D, class In, class Size, class Out>
Out copy_n(policy<D> &exec, In first, Size n, Out out) {
  if constexpr (thrust::is_contiguous_iterator_v<In> &&
                thrust::is_contiguous_iterator_v<Out> &&
                std::is_same_v<value_t<In>, value_t<Out>> &&
                std::is_trivially_copyable_v<value_t<In>>) {
    if (n > 0)
      untraced::check(cudaMemcpyAsync(
          thrust::raw_pointer_cast(&*out), thrust::raw_pointer_cast(&*first),
          n * sizeof(value_t<In>), cudaMemcpyDeviceToDevice, stream(exec)));
  } else {
    parallel::assign(stream(exec), n, elements<In>{first}, out);
  }
  parallel::finish(exec);
  return out + n;
}

template <class D, class In, class Out>
Out copy(policy<D> &exec, In first, In last, Out out) {
  return on_host::copy_n(exec, first, last - first, out);
}

template <class D, class In, class Out, class Op>
Out adjacent_difference(policy<D> &exec, In first, In last, Out out, Op op) {
  index n = last - first;
  snapshot<value_t<In>> old(stream(exec), first, n);
  parallel::map(stream(exec), n,
                stored_differences<Op, value_t<In>, Out>{op, old.get(), out});
  parallel::finish(exec);
  return out + n;
}

//===--- Stand-ins that reduce --------------------------------------------===//

template <class D, class In, class Size, class T, class Op>
T reduce_n(policy<D> &exec, In first, Size n, T initial, Op op) {
  return parallel::fold(exec, n, elements<In>{first}, initial, op);
}

template <class D, class In, class F, class T, class Op>
T transform_reduce(policy<D> &exec, In first, In last, F f, T initial, Op op) {
  return parallel::fold(exec, last - first, applied<F, In>{f, first}, initial,
                        op);
}

template <class D, class A, class B, class T, class Op, class F>
T inner_product(policy<D> &exec, A first, A last, B second, T initial, Op op,
                F f) {
  return parallel::fold(exec, last - first,
                        applied_to_pairs<F, A, B>{f, first, second}, initial,
                        op);
}

template <class D, class In, class Compare>
In min_element(policy<D> &exec, In first, In last, Compare compare) {
  return parallel::find_best<false>(exec, first, last - first, compare);
}

template <class D, class In, class Compare>
In max_element(policy<D> &exec, In first, In last, Compare compare) {
  return parallel::find_best<true>(exec, first, last - first, compare);
}

template <class Pair, class D, class In, class Compare>
Pair minmax_element(policy<D> &exec, In first, In last, Compare compare) {
  return Pair(on_host::min_element(exec, first, last, compare),
              on_host::max_element(exec, first, last, compare));
}

template <class D, class In, class Size, class Test>
In find_if_n(policy<D> &exec, In first, Size n, Test test) {
  if (n <= 0)
    return first;
  return first + parallel::reduce<index>(
                     stream(exec), n,
                     matches<applied<Test, In>>{{test, first}, n}, earlier());
}

//===--- Stand-ins that scan ----------------------------------------------===//
//
// Thrust keeps the running value in the type of the initial one if the scan is
// exclusive, and in that of the elements if there is none.

template <class D, class In, class Size, class Out, class Op>
Out inclusive_scan_n(policy<D> &exec, In first, Size n, Out out, Op op) {
  parallel::scan<value_t<In>>(stream(exec), n, elements<In>{first}, op,
                              stored<Out>{out});
  parallel::finish(exec);
  return out + n;
}

template <class D, class In, class Size, class Out, class T, class Op>
Out inclusive_scan_n(policy<D> &exec, In first, Size n, Out out, T initial,
                     Op op) {
  using Sum = accumulator_t<Op, T, value_t<In>>;
  parallel::scan<Sum>(
      stream(exec), n + 1,
      prepended<Sum, elements<In>>{static_cast<Sum>(initial), {first}}, op,
      stored_after_first<Out>{out});
  parallel::finish(exec);
  return out + n;
}

template <class D, class In, class Size, class Out, class T, class Op>
Out exclusive_scan_n(policy<D> &exec, In first, Size n, Out out, T initial,
                     Op op) {
  parallel::scan<T>(stream(exec), n,
                    prepended<T, elements<In>>{initial, {first}}, op,
                    stored<Out>{out});
  parallel::finish(exec);
  return out + n;
}

template <class D, class Keys, class In, class Out, class Equal, class Op>
Out inclusive_scan_by_key(policy<D> &exec, Keys first, Keys last, In values,
                          Out out, Equal equal, Op op) {
  using Sum = value_t<In>;
  parallel::scan<segment<Sum>>(
      stream(exec), last - first,
      segment_items<Sum, heads<Keys, Equal>, In>{{first, equal}, values},
      segment_combiner<Sum, Op>{op}, stored_values<Out>{out});
  parallel::finish(exec);
  return out + (last - first);
}

template <class D, class Keys, class In, class Out, class T, class Equal,
          class Op>
Out exclusive_scan_by_key(policy<D> &exec, Keys first, Keys last, In values,
                          Out out, T initial, Equal equal, Op op) {
  parallel::scan<segment<T>>(stream(exec), last - first,
                             shifted_segment_items<T, heads<Keys, Equal>, In>{
                                 {first, equal}, values, initial},
                             segment_combiner<T, Op>{op},
                             stored_values<Out>{out});
  parallel::finish(exec);
  return out + (last - first);
}

template <class Pair, class D, class Keys, class In, class KeysOut, class Out,
          class Equal, class Op>
Pair reduce_by_key(policy<D> &exec, Keys first, Keys last, In values,
                   KeysOut keys_out, Out out, Equal equal, Op op) {
  using Sum = value_t<In>;
  using Heads = heads<const value_t<Keys> *, Equal>;
  index n = last - first;
  if (n <= 0)
    return Pair(keys_out, out);
  temporary<index> count(1, stream(exec));
  snapshot<value_t<Keys>> keys(stream(exec), first, n);
  Heads is_head = {keys.get(), equal};
  parallel::scan<segment<Sum>>(
      stream(exec), n, segment_items<Sum, Heads, In>{is_head, values},
      segment_combiner<Sum, Op>{op},
      stored_runs<Heads, KeysOut, Out>{is_head, keys_out, out, n, count.get()});
  parallel::finish(exec);
  index runs = fetch(count.get(), stream(exec));
  return Pair(keys_out + runs, out + runs);
}

//===--- Stand-ins that select --------------------------------------------===//

template <class D, class In, class Stencil, class Out, class Test>
Out copy_if(policy<D> &exec, In first, In last, Stencil stencil, Out out,
            Test test) {
  return parallel::select<true>(exec, first, last - first,
                                applied<Test, Stencil>{test, stencil}, out);
}

template <class D, class In, class Out, class Test>
Out copy_if(policy<D> &exec, In first, In last, Out out, Test test) {
  return on_host::copy_if(exec, first, last, first, out, test);
}

template <class D, class In, class Stencil, class Test>
In remove_if(policy<D> &exec, In first, In last, Stencil stencil, Test test) {
  return parallel::select<false>(exec, first, last - first,
                                 applied<Test, Stencil>{test, stencil}, first);
}

template <class D, class In, class Test>
In remove_if(policy<D> &exec, In first, In last, Test test) {
  return on_host::remove_if(exec, first, last, first, test);
}

template <class D, class In, class Out, class Equal>
Out unique_copy(policy<D> &exec, In first, In last, Out out, Equal equal) {
  return parallel::select<true>(exec, first, last - first,
                                heads<In, Equal>{first, equal}, out);
}

template <class D, class In, class Equal>
In unique(policy<D> &exec, In first, In last, Equal equal) {
  return on_host::unique_copy(exec, first, last, first, equal);
}

//===--- Stand-ins that permute -------------------------------------------===//

template <class D, class Keys, class Compare>
void sort(policy<D> &exec, Keys first, Keys last, Compare compare) {
  parallel::sort_together(exec, first, last - first, compare);
}

template <class D, class Keys, class Compare>
void stable_sort(policy<D> &exec, Keys first, Keys last, Compare compare) {
  parallel::sort_together(exec, first, last - first, compare);
}

template <class D, class Keys, class Values, class Compare>
void sort_by_key(policy<D> &exec, Keys first, Keys last, Values values,
                 Compare compare) {
  parallel::sort_together(exec, first, last - first, compare, values);
}

template <class D, class Keys, class Values, class Compare>
void stable_sort_by_key(policy<D> &exec, Keys first, Keys last, Values values,
                        Compare compare) {
  parallel::sort_together(exec, first, last - first, compare, values);
}

} // namespace clad::detail::parallel::on_host

#endif // CLAD_LIBRARIES_THRUST_THRUST_CUH
