//===- Log.h - The messages of one call of a derivative ---------*- C++ -*-===//
//
// Each call of MPI or NCCL leaves what reverses it here. The reverse sweep runs
// these once each, last first, and no message of the primal is ever repeated.
// So ranks need not agree on what they save. In forward mode nothing is kept:
// each call passes the tangents too.
//
// A rank that has no gradient still takes part, and sends NaNs. The others then
// neither wait for ever, nor take a part of their gradient for the whole.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_LOG_H
#define CLAD_LIBRARIES_MESSAGES_LOG_H

#include "clad/Libraries/Messages/Shape.h"

#include "clad/Runtime/Status.h"

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

namespace clad::detail {

/// What the compiler knows of a buffer that is sent or received.
struct message_end {
  const volatile void *shadow = nullptr;
  cell_layout elements = {};
  /// Whether the reverse sweep must put back what was there.
  bool is_undone = false;
};

/// What a library keeps for the length of the call.
class message_library {
public:
  message_library() = default;
  message_library(const message_library &) = delete;
  message_library &operator=(const message_library &) = delete;
  virtual ~message_library() = default;
  virtual void turn() = 0;
};

class message_log {
public:
  explicit message_log(bool is_forward)
      : is_forward(is_forward), outer_(std::exchange(innermost(), this)) {}
  message_log(const message_log &) = delete;
  message_log &operator=(const message_log &) = delete;
  virtual ~message_log() {
    innermost() = outer_;
    constexpr int invalid_value = 1;
    if (has_failed_)
      host_status() = invalid_value;
  }

  static message_log &current() { return *innermost(); }

  const bool is_forward;
  std::unique_ptr<message_library> mpi, nccl;
  /// Where the adjoints of the call that is being reversed are now, if known.
  char *d_sent = nullptr, *d_received = nullptr;

  /// Each call that the compiler has seen must say this once.
  void open_call() {
    if (!is_forward)
      calls_.push_back(0);
  }
  void on_reverse(std::function<void()> action) {
    actions_.push_back(std::move(action));
    ++calls_.back();
  }

  /// The gradient is given \p primal, and for it \p adjoint or null.
  void note_argument(const volatile void *primal,
                     const volatile void *adjoint) {
    if (pointer_pair given(primal, adjoint); primal)
      if (char *&known = arguments_[given.primal]; !known)
        known = given.shadow;
  }

  /// The same for the pointer that lies \p offset bytes into such an argument.
  void note_member(const volatile void *primal, const volatile void *adjoint,
                   std::size_t offset) {
    note_argument(pointer_in(primal, offset), pointer_in(adjoint, offset));
  }

  /// Whether some of \p shape lies in another argument than \p buffer does, and
  /// the adjoints of the two are not as far apart.
  bool leaves_argument(const void *buffer, const message_shape &shape) const {
    auto distance_to_adjoint =
        [&](const char *place) -> std::optional<std::uintptr_t> {
      auto after = arguments_.upper_bound(place);
      if (after == arguments_.begin())
        return std::nullopt;
      return reinterpret_cast<std::uintptr_t>(std::prev(after)->second) -
             reinterpret_cast<std::uintptr_t>(std::prev(after)->first);
    };
    const char *start = static_cast<const char *>(buffer);
    auto own = distance_to_adjoint(start);
    bool leaves = false;
    shape.for_each_row([&](std::ptrdiff_t offset, const strip &) {
      leaves |= distance_to_adjoint(start + offset) != own;
    });
    return leaves;
  }

  /// Ends the forward sweep.
  void turn() {
    for (message_library *library : {mpi.get(), nccl.get()})
      if (library)
        library->turn();
  }

  /// Reverses the last call.
  void reverse(const volatile void *sent, const volatile void *received) {
    d_sent = pointer_pair(sent, nullptr).primal;
    d_received = pointer_pair(received, nullptr).primal;
    for (; calls_.back() > 0; --calls_.back(), actions_.pop_back())
      actions_.back()();
    calls_.pop_back();
  }

  virtual bool has_failed() const { return has_failed_; }
  virtual void fail(const char *why) {
    if (!std::exchange(has_failed_, true))
      std::fprintf(stderr, "clad: there is no %s: %s\n",
                   is_forward ? "derivative" : "gradient", why);
  }

  /// Null if host memory has no adjoint.
  virtual char *adjoint_of(pointer_pair pointer) {
    return pointer.is_listed() ? pointer.shadow : nullptr;
  }

  /// Memory of CUDA's is copied to and from the host, a strip at a time.
  class copier {
  public:
    /// The shadow of \p host is its tangent, in forward mode.
    virtual void copy(pointer_pair buffer, pointer_pair host, const strip &,
                      bool is_arrival) = 0;
    /// The same if the library is given the buffer itself, and only derivatives
    /// pass through the host.
    virtual void lend(pointer_pair buffer, char *tangent, const strip &,
                      bool is_arrival) = 0;
    /// Comes before the library may write a buffer that it is lent.
    virtual void expect(pointer_pair buffer, const strip &) = 0;
    /// Reverses the last copy, with the adjoint of its host side at \p host.
    virtual void reverse_copy(char *host, bool is_arrival) = 0;

  protected:
    ~copier() = default;
  };
  /// Null for other memory.
  virtual copier *copier_for(const void *) { return nullptr; }

private:
  static message_log *&innermost() {
    thread_local message_log *log = nullptr;
    return log;
  }

  message_log *outer_;
  std::vector<std::function<void()>> actions_;
  /// How many actions each call has left.
  std::vector<unsigned> calls_;
  std::map<const char *, char *> arguments_;
  bool has_failed_ = false;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_LOG_H
