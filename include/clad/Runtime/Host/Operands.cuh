//===- Operands.cuh - How generated code describes a step -------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_OPERANDS_CUH
#define CLAD_RUNTIME_HOST_OPERANDS_CUH

#include "clad/Differentiator/Effects.h"
#include "clad/Runtime/Host/Cells.h"
#include "clad/Runtime/Launch/Launch.cuh"

#include <functional>

namespace clad::detail {

struct buffer;

/// A kernel that a host program launches. Ours take its records as scalars.
struct launched_kernel {
  kernel_entry gradient;
  /// As the user wrote it.
  const void *primal;
  /// The same without its printing. If it has none: the same, but it also
  /// saves its record and its captured buffers, through more arguments.
  const void *twin;
  /// The parameters are packed into one block. These say where each starts, and
  /// then the size; and the place and the size of each scalar.
  unsigned parameters;
  const unsigned *starts, *places;
  struct scalar {
    const char *name;
    /// The size of the float or double that it is, or that alone it points to.
    unsigned real_bytes;
  };
  const scalar *scalars;
};

struct launch_shape {
  dim3 grid, block;
  std::size_t shared_bytes;
  void *stream;
  bool is_cooperative = false;
};

struct kernel_argument {
  pointer_pair pointer;
  unsigned long long bits = 0;
  /// The number of the sum that takes a number's adjoint, if any.
  int sum = -1;
  /// A number's tangent, in forward mode.
  double tangent = 0;
  unsigned char flows = 0;
  bool is_pointer = false;
  /// Whether the pointer is one byte less than the user's.
  bool is_retracted = false;
  /// Whether the kernel overwrites all of its range.
  bool is_overwritten = false;
  buffer *owner = nullptr;
  /// The addresses that the kernel may touch through it.
  byte_range range;

  kernel_argument(const volatile void *primal, const volatile void *shadow,
                  unsigned char flows = 0)
      : pointer(primal, shadow), flows(flows), is_pointer(true) {
    std::memcpy(&bits, &pointer.primal, sizeof bits);
  }
  template <class T, std::enable_if_t<std::is_arithmetic_v<T> ||
                                          std::is_enum_v<T> || is_narrow<T>,
                                      int> = 0>
  kernel_argument(T number, int sum = -1) : sum(sum) {
    static_assert(sizeof number <= sizeof bits,
                  "a launch cannot take so wide a number");
    std::memcpy(&bits, &number, sizeof number);
  }
  template <class T,
            std::enable_if_t<std::is_arithmetic_v<T> || is_narrow<T>, int> = 0>
  kernel_argument(T number, double slope) : kernel_argument(number) {
    tangent = slope;
  }

  bool is_varied_number() const { return sum >= 0 || tangent != 0; }
};

/// One side of a transfer, as generated code gives it.
struct transfer_side {
  pointer_pair pointer;
  std::size_t pitch = 0;
  unsigned flows = 0;
  buffer *owner = nullptr;

  transfer_side() = default;
  transfer_side(const volatile void *primal, const volatile void *shadow,
                std::size_t pitch, unsigned flows = 0)
      : pointer(primal, shadow), pitch(pitch), flows(flows) {}
};

/// A stream, or none for a call that is not asynchronous.
struct queue {
  bool is_async = false;
  cudaStream_t stream = nullptr;

  queue() = default;
  queue(void *stream)
      : is_async(true), stream(static_cast<cudaStream_t>(stream)) {}
};

/// An argument of a call that has a rule.
struct rule_operand {
  enum use : unsigned {
    /// By the call.
    written = 1,
    /// The pullback sees its results.
    output = 2,
    /// By the pullback.
    read = 4,
    clobbered = 8,
    /// Its contents are lost by the time of the pullback, unless it is CUDA's.
    overwritten = 16,
    /// It may hold floating-point values.
    real = 32,
    /// It is what a `_reverse_forw` leaves for the pullback.
    state = 64,
    /// It is a number that may have a derivative.
    varied = 128,
    /// It is a handle that may lead to buffers.
    descriptor = 256
  };
  struct member {
    std::size_t offset;
    bool is_real;
  };

  pointer_pair pointer;
  unsigned uses = 0, flows = 0;
  /// If it leads to one object of the host: its type, and its buffers.
  cell_layout object = {};
  std::vector<member> members = {};

  bool is(unsigned flags) const { return (uses & flags) == flags; }
  /// Visits the buffers, each with whether it may have derivatives.
  template <class Visit> void for_each_buffer(Visit visit) const {
    if (!object.bytes)
      visit(pointer, is(real));
    for (member m : members)
      visit(member_at(m.offset), m.is_real);
  }
  pointer_pair member_at(std::size_t offset) const {
    pointer_pair held;
    std::memcpy(&held.primal, pointer.primal + offset, sizeof held.primal);
    if (pointer.is_listed())
      std::memcpy(&held.shadow, pointer.shadow + offset, sizeof held.shadow);
    return {held.primal, held.shadow ? held.shadow : held.primal};
  }
};

/// A call whose rule says what it touches.
struct declared_call {
  std::function<void(effects &)> describe;
  /// Takes a pointer for each argument, which counts if that is a pointer.
  std::function<void(void *const *)> repeat;

  declared_call() = default;
  template <class Describe, class Call, class... A>
  declared_call(Describe describe, Call call, A... arguments)
      : describe([=](effects &e) { describe(&e, arguments...); }),
        repeat(repeater(std::index_sequence_for<A...>(), call, arguments...)) {}

private:
  template <class T> static T moved(T argument, [[maybe_unused]] void *place) {
    if constexpr (std::is_pointer_v<T>)
      return (T)place;
    else
      return argument;
  }
  template <std::size_t... I, class Call, class... A>
  static auto repeater(std::index_sequence<I...>, Call call, A... arguments) {
    return [=]([[maybe_unused]] void *const *places) {
      call(moved(arguments, places[I])...);
    };
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_OPERANDS_CUH
