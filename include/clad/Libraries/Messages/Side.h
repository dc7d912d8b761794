//===- Side.h - One buffer of a message, as the host sees it ----*- C++ -*-===//
//
// primal:  received = f(sent), where f is linear and spans the ranks
// adjoint: d_sent += transpose(f)(d_received); d_received = 0
//
// Adjoints and tangents cross as packed doubles, whatever the primal's type.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_SIDE_H
#define CLAD_LIBRARIES_MESSAGES_SIDE_H

#include "clad/Libraries/Messages/Log.h"
#include "clad/Runtime/Scalars.h"

#include <cstdint>
#include <cstdlib>
#include <limits>

namespace clad::detail {

using packed_reals = std::vector<double>;

class message_side {
public:
  /// One that is empty, and hands \p primal to the library as it is.
  explicit message_side(const void *primal = nullptr)
      : pointer_(primal, nullptr), host_(pointer_.primal) {}

  /// \p place is the log's word on where its adjoint has moved to. A library to
  /// which we \p may_lend memory of CUDA's is given the buffer itself.
  message_side(message_log &log, const void *primal, const message_end &end,
               char *message_log::*place, message_shape cells, bool may_lend)
      : shape(std::move(cells)), log_(&log), pointer_(primal, end.shadow),
        place_(place), host_(pointer_.primal), is_undone_(end.is_undone) {
    if (shape.bytes())
      copier_ = log.copier_for(pointer_.primal + shape.strips()[0].offset);
    is_lent_ = copier_ && may_lend;
    if (is_staged())
      staging_ = allocate(host_, shape);
    if (log.is_forward)
      tangents_ = find_adjoint(tangent_);
  }

  message_shape shape;
  /// How many reals there are for each rank, in a collective.
  std::vector<int> parts;

  /// What to give the library.
  char *host() const { return host_; }
  bool is_staged() const { return copier_ && !is_lent_; }

  /// It lies within \p whole, and the library will look for it there.
  void share(const message_side &whole) {
    host_ = whole.host_;
    staging_ = whole.staging_;
  }

  /// The library may also touch the rest of \p whole, and leaves that as it is.
  void make_room(const message_side &whole) {
    if (is_staged())
      staging_ = allocate(host_, whole.shape);
  }

  /// Before the library reads it.
  void depart() { copy(/*is_arrival=*/false); }

  /// Before the library writes it, and after.
  void expect() {
    for (const strip &s : shape.strips())
      if (is_lent_)
        copier_->expect(pointer_ + s.offset, s);
    if (!is_undone_ || copier_)
      return;
    undone_ = shape;
    old_.reserve(shape.bytes());
    shape.for_each_row([&](std::ptrdiff_t start, const strip &s) {
      old_.insert(old_.end(), host_ + start, host_ + start + s.width);
    });
  }
  void arrive() { copy(/*is_arrival=*/true); }

  /// The library is done with it.
  void close() { staging_.reset(); }

  /// Of what has departed.
  packed_reals tangents() const {
    packed_reals found =
        tangent_ ? values_at(tangent_) : packed_reals(shape.reals());
    if (log_ && log_->has_failed())
      found.assign(found.size(), std::numeric_limits<double>::quiet_NaN());
    return found;
  }
  /// Of what is to arrive. Those that are missing are 0.
  void set_tangents(packed_reals given) {
    given.resize(shape.reals());
    const double *next = given.data();
    if (tangent_)
      shape.update_reals(tangent_, [&](auto &tangent) {
        tangent = static_cast<std::decay_t<decltype(tangent)>>(*next++);
        return true;
      });
  }

  packed_reals values() const { return values_at(host_); }

  /// Reverses the arrival: gives the adjoint, and zeroes it.
  packed_reals take() {
    packed_reals seeds(shape.reals());
    if (!log_)
      return seeds;
    char *adjoint = nullptr;
    std::shared_ptr<void> memory = find_adjoint(adjoint);
    reverse_copy(adjoint, /*is_arrival=*/true);
    double *next = seeds.data();
    if (adjoint)
      shape.update_reals(adjoint, [&](auto &seed) {
        *next++ = static_cast<double>(std::exchange(seed, 0));
        return true;
      });
    const char *old = old_.data();
    undone_.for_each_row([&](std::ptrdiff_t start, const strip &s) {
      std::memcpy(host_ + start, std::exchange(old, old + s.width), s.width);
    });
    if (log_->has_failed())
      seeds.assign(seeds.size(), std::numeric_limits<double>::quiet_NaN());
    return seeds;
  }

  /// Reverses the departure, with a term for each real.
  void add(const double *terms) {
    if (!log_)
      return;
    char *adjoint = nullptr;
    std::shared_ptr<void> memory = find_adjoint(adjoint);
    double poison =
        log_->has_failed() ? std::numeric_limits<double>::quiet_NaN() : 0;
    if (adjoint)
      shape.update_reals(adjoint, [&](auto &sum) {
        sum = static_cast<std::decay_t<decltype(sum)>>(sum + *terms++ + poison);
        return true;
      });
    reverse_copy(adjoint, /*is_arrival=*/false);
  }

private:
  packed_reals values_at(char *base) const {
    packed_reals found;
    shape.update_reals(base, [&](auto value) {
      found.push_back(static_cast<double>(value));
      return false;
    });
    return found;
  }

  /// Zeroed host memory, in which \p base stands for the buffer's address.
  static std::shared_ptr<void> allocate(char *&base,
                                        const message_shape &cells) {
    std::ptrdiff_t first = PTRDIFF_MAX, last = PTRDIFF_MIN;
    for (const strip &s : cells.strips()) {
      first = std::min(first, s.offset);
      last = std::max(last, s.end());
    }
    // The cells keep their alignment.
    first &= -std::ptrdiff_t{alignof(std::max_align_t)};
    void *memory = std::calloc(static_cast<std::size_t>(last - first), 1);
    if (!memory)
      out_of_memory("a message");
    base = static_cast<char *>(memory) - first;
    return {memory, [](void *block) { std::free(block); }};
  }

  std::shared_ptr<void> find_adjoint(char *&adjoint) const {
    if (copier_ && shape.bytes())
      return allocate(adjoint, shape);
    char *moved = pointer_.is_listed() ? log_->*place_ : nullptr;
    adjoint = moved ? moved : log_->adjoint_of(pointer_);
    return nullptr;
  }

  void copy(bool is_arrival) {
    for (const strip &s : shape.strips()) {
      pointer_pair on_host = pointer_pair(host_, tangent_) + s.offset;
      if (is_lent_)
        copier_->lend(pointer_ + s.offset, on_host.shadow, s, is_arrival);
      else if (copier_)
        copier_->copy(pointer_ + s.offset, on_host, s, is_arrival);
    }
  }
  void reverse_copy(char *adjoint, bool is_arrival) {
    for (auto s = shape.strips().rbegin();
         copier_ && s != shape.strips().rend(); ++s)
      copier_->reverse_copy(adjoint + s->offset, is_arrival);
  }

  message_log *log_ = nullptr;
  pointer_pair pointer_;
  char *message_log::*place_ = nullptr;
  message_log::copier *copier_ = nullptr;
  char *host_, *tangent_ = nullptr;
  std::shared_ptr<void> staging_, tangents_;
  bool is_undone_ = false, is_lent_ = false;
  message_shape undone_;
  std::vector<char> old_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_SIDE_H
