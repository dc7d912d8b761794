//===- Cub.cuh - CUB's device-wide algorithms -------------------*- C++ -*-===//
//
// These are made of the primitives of Thrust's stand-ins. An algorithm on
// integers alone has none, and runs as it is. The size of the storage is always
// the library's own answer, since the program may use that elsewhere.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_THRUST_CUB_CUH
#define CLAD_LIBRARIES_THRUST_CUB_CUH
#pragma clang system_header

#include "clad/Libraries/Thrust/Patterns.cuh"

#include <cub/util_type.cuh>

CUB_NAMESPACE_BEGIN
struct DeviceMergeSort;
struct DeviceRadixSort;
struct DeviceReduce;
struct DeviceScan;
struct DeviceSegmentedReduce;
struct DeviceSelect;
CUB_NAMESPACE_END

namespace clad::detail::untraced {

template <class Call> std::size_t storage_for(const Call &call) {
  std::size_t bytes = 0;
  call(nullptr, bytes);
  return bytes;
}

/// \p sort gets storage, and then the keys and positions to sort, each with
/// room for its result.
template <class Key, class Sort>
void find_order_by(cudaStream_t stream, long long n, const Key *keys,
                   unsigned *order, const Sort &sort) {
  if (n > UINT_MAX)
    throw std::length_error("clad: a sort has 2^32 or more elements");
  parallel::temporary<Key> spare(n, stream);
  parallel::temporary<unsigned> positions(n, stream);
  parallel::assign(stream, n, parallel::positions(), positions.get());
  std::size_t bytes = 0;
  check(sort(nullptr, bytes, keys, spare.get(), positions.get(), order));
  parallel::temporary<char> storage(bytes + 1, stream);
  check(sort(storage.get(), bytes, keys, spare.get(), positions.get(), order));
}

} // namespace clad::detail::untraced

namespace clad::detail::parallel {

template <class... Iterator>
using if_any_real =
    std::enable_if_t<(!std::is_integral_v<value_t<Iterator>> || ...),
                     cudaError_t>;

/// The class, once a template needs it. The file may not have it at all.
template <class Class, class> struct later {
  using type = Class;
};

/// What CUB takes to be the type of a result.
template <class Out, class In>
using result_t =
    std::conditional_t<std::is_void_v<value_t<Out>>, value_t<In>, value_t<Out>>;

template <class T> struct constant_item {
  T value;
  __device__ T operator()(index) const { return value; }
};

template <bool IsMax> struct extreme {
  template <class T> __device__ T operator()(const T &a, const T &b) const {
    return (IsMax ? a < b : b < a) ? b : a;
  }
};

template <class Item, class Out, class T, class Op>
cudaError_t reduce_into(cudaStream_t queue, index n, Item item, Out out,
                        T initial, Op op) {
  auto exec = thrust::cuda::par_nosync.on(queue);
  parallel::assign(queue, 1,
                   constant_item<T>{parallel::fold(exec, n, item, initial, op)},
                   out);
  return cudaGetLastError();
}

template <class In, class Out, class Offsets, class T, class Op>
__global__ __launch_bounds__(block_size) void segments_kernel(
    In in, Out out, Offsets first, Offsets last, T initial, Op op) {
  using block = ::cub::BlockReduce<T, block_size>;
  __shared__ typename block::TempStorage storage;
  T total = initial;
  for (index i = first[blockIdx.x] + threadIdx.x; i < last[blockIdx.x];
       i += block_size)
    total = op(total, static_cast<T>(in[i]));
  total = block(storage).Reduce(total, op);
  if (threadIdx.x == 0)
    out[blockIdx.x] = total;
}

template <class In, class Test, class Out, class Count>
cudaError_t select_into(cudaStream_t queue, In in, index n, Test test, Out out,
                        Count count) {
  auto exec = thrust::cuda::par_nosync.on(queue);
  index kept = parallel::select<true>(exec, in, n, test, out) - out;
  parallel::assign(queue, 1, constant_item<index>{kept}, count);
  return cudaGetLastError();
}

template <class Key, class Sort, class Value = char>
cudaError_t sort_into(cudaStream_t queue, index n, Sort sort, const Key *keys,
                      Key *keys_out, const Value *values = nullptr,
                      Value *values_out = nullptr) {
  if (n <= 0)
    return cudaSuccess;
  temporary<unsigned> order(n, queue);
  untraced::find_order_by(queue, n, keys, order.get(), sort);
  parallel::assign(queue, n, permuted<Key>{keys, order.get()}, keys_out);
  if (values)
    parallel::assign(queue, n, permuted<Value>{values, order.get()},
                     values_out);
  return cudaGetLastError();
}

template <bool Descends, class Key, class... Values>
cudaError_t radix_sort(cudaStream_t queue, index n, int first_bit, int end_bit,
                       const Key *keys, Key *keys_out, Values... values) {
  using Library = typename later<::cub::DeviceRadixSort, Key>::type;
  auto sort = [=](void *storage, std::size_t &bytes, const Key *from, Key *to,
                  const unsigned *positions, unsigned *order) {
    if constexpr (Descends)
      return Library::SortPairsDescending(storage, bytes, from, to, positions,
                                          order, n, first_bit, end_bit, queue);
    else
      return Library::SortPairs(storage, bytes, from, to, positions, order, n,
                                first_bit, end_bit, queue);
  };
  return parallel::sort_into(queue, n, sort, keys, keys_out, values...);
}

template <class Keys, class Compare, class... Values>
cudaError_t merge_sort(cudaStream_t queue, index n, Compare compare, Keys keys,
                       Values... values) {
  using Key = value_t<Keys>;
  using Library = typename later<::cub::DeviceMergeSort, Key>::type;
  if (n <= 0)
    return cudaSuccess;
  snapshot<Key> old(queue, keys, n);
  temporary<unsigned> order(n, queue);
  untraced::find_order_by(
      queue, n, old.get(), order.get(),
      [=](void *storage, std::size_t &bytes, const Key *from, Key *to,
          const unsigned *positions, unsigned *found) {
        return Library::SortPairsCopy(storage, bytes, from, positions, to,
                                      found, n, compare, queue);
      });
  parallel::assign(queue, n, permuted<Key>{old.get(), order.get()}, keys);
  (parallel::permute(queue, n, values, order.get()), ...);
  return cudaGetLastError();
}

} // namespace clad::detail::parallel

#define CLAD_DETAIL_UNPACK(...) __VA_ARGS__
/// \p iterators are the types whose elements may be reals.
#define CLAD_DETAIL_ALGORITHM(Class, name, types, iterators, parameters,       \
                              arguments, ...)                                  \
  namespace Class {                                                            \
  template <CLAD_DETAIL_UNPACK types, class N>                                 \
  if_any_real<CLAD_DETAIL_UNPACK iterators>                                    \
  name##_stand_in(void *storage, std::size_t &bytes,                           \
                  CLAD_DETAIL_UNPACK parameters, cudaStream_t queue) {         \
    if (storage)                                                               \
      return __VA_ARGS__;                                                      \
    bytes = ::clad::detail::untraced::storage_for([&](void *none,              \
                                                      std::size_t &size) {     \
      later<::cub::Class, N>::type::name(none, size,                           \
                                         CLAD_DETAIL_UNPACK arguments, queue); \
    });                                                                        \
    return cudaSuccess;                                                        \
  }                                                                            \
  }

namespace clad::custom_derivatives::cub {

using namespace ::clad::detail::parallel;
namespace parallel = ::clad::detail::parallel;

// clang-format off
#define CLAD_DETAIL_REDUCE(name, initial, op)                                  \
  CLAD_DETAIL_ALGORITHM(DeviceReduce, name, (class In, class Out), (In),       \
    (In in, Out out, N n), (in, out, n),                                       \
    reduce_into(queue, n, elements<In>{in}, out, initial, op))                 \
  CLAD_DETAIL_ALGORITHM(DeviceSegmentedReduce, name,                           \
    (class In, class Out, class Offsets), (In),                                \
    (In in, Out out, N n, Offsets first, Offsets last),                        \
    (in, out, n, first, last),                                                 \
    n > 0 ? segments_kernel<<<n, block_size, 0, queue>>>(in, out, first, last, \
                                                         initial, op)          \
          : void(), cudaGetLastError())
CLAD_DETAIL_REDUCE(Sum, (result_t<Out, In>()), ::cuda::std::plus<>())
CLAD_DETAIL_REDUCE(Min, ::cuda::std::numeric_limits<value_t<In>>::max(), extreme<false>())
CLAD_DETAIL_REDUCE(Max, ::cuda::std::numeric_limits<value_t<In>>::lowest(), extreme<true>())
CLAD_DETAIL_ALGORITHM(DeviceReduce, Reduce, (class In, class Out, class Op, class T), (In),
  (In in, Out out, N n, Op op, T initial), (in, out, n, op, initial),
  reduce_into(queue, n, elements<In>{in}, out, initial, op))
CLAD_DETAIL_ALGORITHM(DeviceReduce, TransformReduce,
  (class In, class Out, class Op, class F, class T), (In, T *),
  (In in, Out out, N n, Op op, F f, T initial), (in, out, n, op, f, initial),
  reduce_into(queue, n, applied<F, In>{f, in}, out, initial, op))

#define CLAD_DETAIL_SCAN(name, types, T, item, op, parameters, arguments)      \
  CLAD_DETAIL_ALGORITHM(DeviceScan, name,                                      \
    (class In, class Out CLAD_DETAIL_UNPACK types), (In),                      \
    (In in, Out out, CLAD_DETAIL_UNPACK parameters),                           \
    (in, out, CLAD_DETAIL_UNPACK arguments),                                   \
    parallel::scan<T>(queue, n, CLAD_DETAIL_UNPACK item, op, stored<Out>{out}),\
    cudaGetLastError())                                                        \
  CLAD_DETAIL_ALGORITHM(DeviceScan, name, (class In CLAD_DETAIL_UNPACK types), \
    (In), (In in, CLAD_DETAIL_UNPACK parameters),                              \
    (in, CLAD_DETAIL_UNPACK arguments),                                        \
    parallel::scan<T>(queue, n, CLAD_DETAIL_UNPACK item, op, stored<In>{in}),  \
    cudaGetLastError())
CLAD_DETAIL_SCAN(InclusiveSum, (), value_t<In>, (elements<In>{in}), ::cuda::std::plus<>(), (N n), (n))
CLAD_DETAIL_SCAN(ExclusiveSum, (), value_t<In>, (prepended<value_t<In>, elements<In>>{{}, {in}}),
  ::cuda::std::plus<>(), (N n), (n))
CLAD_DETAIL_SCAN(InclusiveScan, (, class Op), value_t<In>, (elements<In>{in}), op, (Op op, N n), (op, n))
CLAD_DETAIL_SCAN(ExclusiveScan, (, class Op, class T), T, (prepended<T, elements<In>>{initial, {in}}),
  op, (Op op, T initial, N n), (op, initial, n))

#define CLAD_DETAIL_RADIX_SORT(order, descends)                                \
  CLAD_DETAIL_ALGORITHM(DeviceRadixSort, SortKeys##order, (class K), (K *),    \
    (const K *keys, K *keys_out, N n, int first, int end),                     \
    (keys, keys_out, n, first, end),                                           \
    radix_sort<descends>(queue, n, first, end, keys, keys_out))                \
  CLAD_DETAIL_ALGORITHM(DeviceRadixSort, SortPairs##order, (class K, class V), \
    (K *, V *),                                                                \
    (const K *keys, K *keys_out, const V *values, V *values_out, N n,          \
     int first, int end),                                                      \
    (keys, keys_out, values, values_out, n, first, end),                       \
    radix_sort<descends>(queue, n, first, end, keys, keys_out, values,         \
                         values_out))                                          \
  CLAD_DETAIL_ALGORITHM(DeviceRadixSort, SortKeys##order, (class K), (K *),    \
    (::cub::DoubleBuffer<K> &keys, N n, int first, int end),                   \
    (keys, n, first, end), keys.selector ^= 1,                                 \
    radix_sort<descends, K>(queue, n, first, end, keys.Alternate(),            \
                            keys.Current()))                                   \
  CLAD_DETAIL_ALGORITHM(DeviceRadixSort, SortPairs##order, (class K, class V), \
    (K *, V *),                                                                \
    (::cub::DoubleBuffer<K> &keys, ::cub::DoubleBuffer<V> &values, N n,        \
     int first, int end),                                                      \
    (keys, values, n, first, end), keys.selector ^= 1, values.selector ^= 1,   \
    radix_sort<descends, K>(queue, n, first, end, keys.Alternate(),            \
                            keys.Current(), values.Alternate(),                \
                            values.Current()))
CLAD_DETAIL_RADIX_SORT(, false)
CLAD_DETAIL_RADIX_SORT(Descending, true)

#define CLAD_DETAIL_MERGE_SORT(stable)                                         \
  CLAD_DETAIL_ALGORITHM(DeviceMergeSort, stable##SortKeys,                     \
    (class K, class Compare), (K), (K keys, N n, Compare compare),             \
    (keys, n, compare), merge_sort(queue, n, compare, keys))                   \
  CLAD_DETAIL_ALGORITHM(DeviceMergeSort, stable##SortPairs,                    \
    (class K, class V, class Compare), (K, V),                                 \
    (K keys, V values, N n, Compare compare), (keys, values, n, compare),      \
    merge_sort(queue, n, compare, keys, values))
CLAD_DETAIL_MERGE_SORT()
CLAD_DETAIL_MERGE_SORT(Stable)

CLAD_DETAIL_ALGORITHM(DeviceSelect, Flagged, (class In, class Flags, class Out, class Count), (In),
  (In in, Flags flags, Out out, Count count, N n), (in, flags, out, count, n),
  select_into(queue, in, n, elements<Flags>{flags}, out, count))
CLAD_DETAIL_ALGORITHM(DeviceSelect, If, (class In, class Out, class Count, class Test), (In),
  (In in, Out out, Count count, N n, Test test), (in, out, count, n, test),
  select_into(queue, in, n, applied<Test, In>{test, in}, out, count))
CLAD_DETAIL_ALGORITHM(DeviceSelect, Unique, (class In, class Out, class Count), (In),
  (In in, Out out, Count count, N n), (in, out, count, n),
  select_into(queue, in, n, heads<In, ::cuda::std::equal_to<>>{in, {}}, out, count))

} // namespace clad::custom_derivatives::cub
// clang-format on

#undef CLAD_DETAIL_ALGORITHM
#undef CLAD_DETAIL_MERGE_SORT
#undef CLAD_DETAIL_RADIX_SORT
#undef CLAD_DETAIL_REDUCE
#undef CLAD_DETAIL_SCAN
#undef CLAD_DETAIL_UNPACK

#endif // CLAD_LIBRARIES_THRUST_CUB_CUH
