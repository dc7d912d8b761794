//===- Untraced.cuh - What the stand-ins of libraries share -----*- C++ -*-===//

#ifndef CLAD_LIBRARIES_UNTRACED_CUH
#define CLAD_LIBRARIES_UNTRACED_CUH
#pragma clang system_header

#include "clad/Libraries/Intrinsics.h"
#include "clad/Runtime/Host/Postponed.h"
#include "clad/Runtime/Launch/Allocations.cuh"
#include "clad/Runtime/Launch/Pools.cuh"

namespace clad::detail {

/// Whether parameter \p I of \p Count takes a handle or a size back, as the
/// libraries of CUDA lay out their functions.
template <class P, std::size_t I, std::size_t Count>
inline constexpr bool is_result =
    std::is_pointer_v<std::remove_pointer_t<P>> ||
    std::is_same_v<P, std::size_t *> ||
    (std::is_same_v<P, int *> && (I == 0 || I + 1 == Count)) ||
    std::is_same_v<P, cudaTextureObject_t *>;

namespace untraced {

/// For temporaries. If it is null, their allocation fails.
inline cudaMemPool_t memory_pool() {
  cudaMemPool_t pool = nullptr;
  pool_table::get().find(pool);
  return pool;
}

template <class T> T from_bits(std::uintptr_t bits) { return (T)bits; }

template <auto Function, class... P, std::size_t... I>
int call_with(std::uintptr_t *words, std::index_sequence<I...>) {
  return Function(is_result<P, I, sizeof...(P)> && words[I]
                      ? (words[I] = 0, (P)(std::uintptr_t)&words[I])
                      : (P)words[I]...);
}

template <auto Destroy, class Handle> int destroy(std::uintptr_t bits) {
  auto call = [=] { return Destroy((Handle)bits); };
  return postponed_calls::add(call) ? 0 : call();
}

} // namespace untraced

template <class T> std::uintptr_t word_of(T argument) {
  if constexpr (std::is_pointer_v<T>)
    return untraced::bits_of(argument);
  else
    return static_cast<std::uintptr_t>(argument);
}

template <bool IsResult, class P>
void deliver_word(P place, std::uintptr_t word) {
  if constexpr (IsResult)
    if (place)
      *place = untraced::from_bits<std::remove_pointer_t<P>>(word);
}

template <auto Function, class... P, std::size_t... I>
auto call_aside(std::index_sequence<I...> numbers, P... arguments) {
  std::uintptr_t words[] = {is_result<P, I, sizeof...(P)>
                                ? std::uintptr_t{arguments != P()}
                                : word_of(arguments)...};
  int status = untraced::call_with<Function, P...>(words, numbers);
  (deliver_word<is_result<P, I, sizeof...(P)>>(arguments, words[I]), ...);
  return static_cast<decltype(Function(arguments...))>(status);
}

/// Makes a call that sets up a handle or a descriptor, and moves no numbers
/// that derivatives follow. Its results arrive by plain stores.
template <auto Function, class... P> auto aside(P... arguments) {
  return call_aside<Function>(std::index_sequence_for<P...>(), arguments...);
}

/// A handle of our own. They are slow to make, so each thread keeps one for
/// each device.
template <class Handle, auto Create> Handle own_handle() {
  thread_local std::map<int, std::pair<Handle, unsigned>> handles;
  int device = 0;
  unsigned generation = 0;
  if (cudaGetDevice(&device) || device_generation(device, generation))
    return nullptr;
  // After a reset of the device, a handle cannot even be destroyed.
  auto &[made, made_in] = handles[device];
  if (made_in != generation && Create(&made))
    return nullptr;
  made_in = generation;
  return made;
}

inline void leave_to_program(cudaError_t) {}

/// Device memory for the work of one stream.
template <class T, void Check(cudaError_t) = leave_to_program> class pooled {
public:
  pooled(long long n, cudaStream_t stream) : stream_(stream) {
    if (n > 0)
      Check(cudaMallocFromPoolAsync((void **)&data_, n * sizeof(T),
                                    untraced::memory_pool(), stream));
  }
  pooled(const pooled &) = delete;
  pooled &operator=(const pooled &) = delete;
  ~pooled() {
    if (data_)
      cudaFreeAsync(data_, stream_);
  }

  T *get() const { return data_; }
  void swap(pooled &other) { std::swap(data_, other.data_); }

private:
  T *data_ = nullptr;
  cudaStream_t stream_;
};

} // namespace clad::detail

// These go into clad::custom_derivatives.
#define CLAD_DETAIL_STAND_IN(name, ...)                                        \
  template <class... A> auto name##_stand_in(A... arguments) {                 \
    return ::clad::detail::__VA_ARGS__(arguments...);                          \
  }
#define CLAD_DETAIL_SET_UP(name) CLAD_DETAIL_STAND_IN(name, aside<::name>)
#define CLAD_DETAIL_DESTROY(name)                                              \
  template <class Handle> auto name##_stand_in(Handle handle) {                \
    return static_cast<decltype(::name(handle))>(                              \
        ::clad::detail::untraced::destroy<::name, Handle>(                     \
            ::clad::detail::word_of(handle)));                                 \
  }

#endif // CLAD_LIBRARIES_UNTRACED_CUH
