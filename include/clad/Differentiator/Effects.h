//===- Effects.h - What a call with a rule touches --------------*- C++ -*-===//
//
// docs/reference/custom-derivatives.md describes how a `g_effects` uses this.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_EFFECTS_H
#define CLAD_DIFFERENTIATOR_EFFECTS_H

#include <cstddef>
#include <type_traits>

namespace clad {

/// A buffer is named by its first element and the number of its elements, or
/// of its bytes if the pointer is to `void`.
class effects {
public:
  template <class T> effects &reads(const T *buffer, std::size_t count) {
    return declare(buffer, count, read);
  }
  /// The call may leave some of the elements as they are.
  template <class T> effects &writes(T *buffer, std::size_t count) {
    return declare(buffer, count, written);
  }
  template <class T> effects &updates(T *buffer, std::size_t count) {
    return declare(buffer, count, read | written);
  }

  /// The pullback reads \p buffer, which has been named above, as it was before
  /// the call.
  effects &needs(const void *buffer) { return declare(buffer, 0, needed); }
  /// It reads \p buffer as the call left it.
  effects &needs_result(const void *buffer) {
    return declare(buffer, 0, result_needed);
  }
  /// It may read any buffer of the program as it was before the call, write it,
  /// and use handles of CUDA's libraries that the function destroys.
  effects &needs_all() {
    needs_all_ = true;
    return *this;
  }
  /// Whether \p buffer, which has been named above, may have a derivative.
  virtual bool is_varied(const void *buffer) = 0;

  /// The call and its rules give the GPU work on \p stream alone.
  effects &on(void *stream) {
    has_stream_ = true;
    stream_ = stream;
    return *this;
  }
  /// The call may be made again in the reverse sweep, with copies of its
  /// buffers.
  effects &repeatable() {
    is_repeatable_ = true;
    return *this;
  }

  /// Inside a rule: the adjoint or tangent of a named buffer, even if that is
  /// no argument. Null if it has none.
  template <class T> static T *derivative_of(const T *buffer) {
    return static_cast<T *>(current ? current->find_derivative(buffer)
                                    : nullptr);
  }
  /// Inside a rule or an `_effects`: ends the derivative with an error that
  /// gives this reason.
  static void fail(const char *why) {
    if (current && !current->failure_)
      current->failure_ = why;
  }
  /// Inside the function: whether the reverse sweep is making the call again.
  static bool is_replay() { return current && current->is_replay_; }

protected:
  enum use : unsigned { read = 1, written = 2, needed = 4, result_needed = 8 };

  ~effects() = default;
  virtual void add(const volatile void *buffer, std::size_t bytes,
                   unsigned uses) = 0;
  virtual void *find_derivative(const volatile void *buffer) = 0;

  static inline thread_local effects *current = nullptr;
  void *stream_ = nullptr;
  const char *failure_ = nullptr;
  bool has_stream_ = false, is_repeatable_ = false, is_replay_ = false,
       needs_all_ = false;

private:
  template <class T>
  effects &declare(const T *buffer, std::size_t count, unsigned uses) {
    add(buffer, count * sizeof(std::conditional_t<std::is_void_v<T>, char, T>),
        uses);
    return *this;
  }
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_EFFECTS_H
