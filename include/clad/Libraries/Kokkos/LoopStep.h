//===- LoopStep.h - A parallel loop as a step of the log --------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_KOKKOS_LOOPSTEP_H
#define CLAD_LIBRARIES_KOKKOS_LOOPSTEP_H
#pragma clang system_header

#include "clad/Libraries/Kokkos/Call.h"

namespace clad::detail::kokkos {

/// What a loop and the two bodies of its reverse do with a buffer.
struct use {
  const volatile void *pointer;
  std::size_t bytes;
  /// It has `i` if the loop reads it, `w` if it writes it, and `a` if it has an
  /// adjoint. The tuned body reads it with `r` and changes it with `c`; the
  /// general one with `R` and `C`. With `l` it does not outlive the function
  /// that runs the loop, and with `n` it may change unseen.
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

class loop_step : public step {
public:
  loop_step(std::initializer_list<use> uses, bool may_be_tuned,
            bool is_in_order, bool is_on_host)
      : is_in_order(is_in_order),
        is_tuned(may_be_tuned && !is_in_order && are_apart(uses)), uses_(uses),
        owners_(uses.size()), is_on_host_(is_on_host) {}

  const bool is_in_order, is_tuned;
  /// Each runs on the buffers where at() says that they are.
  std::function<void()> run_again, run_reverse;

  /// Saves what it is about to overwrite. False if it cannot be logged.
  bool start() {
    open_log &log = call::current->log();
    bool can_log = call::current->start_step();
    for (std::size_t i = 0; i < uses_.size(); ++i)
      survey(uses_[i], owners_[i], can_log);
    if (!can_log)
      return false;
    for (std::size_t i = 0; i < uses_.size(); ++i)
      if (owners_[i])
        note(uses_[i], *(owners_[i] = &owners_[i]->outermost()));
    for (const use &u : uses_)
      if (u.has(changes()) &&
          std::any_of(uses_.begin(), uses_.end(), [&](const use &other) {
            return other.bytes == unknown && !owner_of(other) &&
                   other.range().overlaps(u.range());
          }))
        give_up("a parallel loop writes through a pointer that overlaps "
                "another; capture Views instead");
    if (is_in_order && !is_repeatable)
      for (access &a : accesses)
        if (a.writes && std::exchange(a.needs, false))
          copies_[a.target] = nullptr;
    return log.check(log.steps().before(*this));
  }

  /// The loop has run, and \p self goes into the log.
  static void finish(std::unique_ptr<loop_step> self) {
    loop_step &s = *self;
    if (s.is_in_order && !s.is_repeatable)
      for (auto &[b, copy] : s.copies_)
        call::current->log().check(s.make_copy(copy, b->base, *b));
    call::current->log().steps().after(std::move(self));
    for (const use &u : s.uses_)
      if (u.has('l') && s.owner_of(u))
        call::current->loses(u.range().range());
  }

  /// Where buffer \p number is, while the loop runs again or is reversed.
  void *at(std::size_t number) const {
    char *pointer = block_at(uses_[number].pointer, 0).start;
    void *copy = is_reversing_ ? in_copy(owners_[number], pointer) : nullptr;
    return copy              ? copy
           : owners_[number] ? moved(owners_[number], pointer)
                             : pointer;
  }

  /// Where the reverse finds an element that a loop in order has written, if it
  /// is needed.
  void *copy_of(void *element) const {
    if (is_repeatable)
      return element;
    for (auto [b, copy] : copies_)
      if (b->range().overlaps(byte_range::at(element, 1)))
        return in_copy(b, static_cast<char *>(element));
    return nullptr;
  }

  log_status prepare() override { return {}; }
  log_status repeat() override {
    run_again();
    return {};
  }
  bool has_seed() const override { return static_cast<bool>(run_reverse); }
  /// What the reverse changes is a copy, which all the names of an element see.
  log_status reverse() override {
    for (auto &[b, copy] : copies_)
      if (!copy)
        CLAD_DETAIL_TRY(make_copy(copy, place_of(b), *b));
    is_reversing_ = true;
    run_reverse();
    for (auto &[b, copy] : copies_)
      call::current->recycle(copy_block(copy, *b));
    return {};
  }

private:
  static bool are_apart(std::initializer_list<use> uses) {
    for (const use &a : uses)
      for (const use &b : uses)
        if (&a != &b && (a.has('w') || (a.has('a') && b.has('a'))) &&
            a.range().overlaps(b.range()))
          return false;
    return true;
  }

  block copy_block(char *start, const detail::buffer &like) const {
    return {start, like.bytes,
            is_on_host_ ? memory_kind::pageable : like.parent->kind};
  }
  log_status make_copy(char *&copy, const char *from,
                       const detail::buffer &like) const {
    copy = call::current->take(like.bytes, copy_block(copy, like).where).start;
    return from ? call::current->log().memory().copy(copy, from, like)
                : log_status();
  }

  char reads() const { return is_tuned ? 'r' : 'R'; }
  char changes() const { return is_tuned ? 'c' : 'C'; }
  detail::buffer *owner_of(const use &u) const {
    return owners_[&u - uses_.data()];
  }
  void *in_copy(detail::buffer *b, char *pointer) const {
    auto copy = copies_.find(b);
    return copy == copies_.end() ? nullptr : copy->second + (pointer - b->base);
  }

  void survey(const use &u, detail::buffer *&owner, bool can_log) {
    if (!u.bytes || !u.pointer || !*u.flags)
      return;
    open_log &log = call::current->log();
    known_allocation &a = log.allocation_of(u.range().start);
    byte_range range = u.bytes != unknown ? u.range().range() : a.range();
    if (can_log && (u.bytes != unknown || !a.is_loose())) {
      // The host cannot reach the slots of CUDA's buffers.
      owner = is_on_host_ && !a.is_loose() ? &log.buffers().fix(a)
                                           : &log.buffers().cover(a, range);
      return;
    }
    if (u.has('w'))
      call::current->loses(range);
    if (can_log && u.has('n') && u.has(reads()))
      give_up("a parallel loop reads host memory that is overwritten later, "
              "through a pointer of unknown extent; capture a View instead");
    is_repeatable &= !u.has('w') && !u.has('n');
  }

  void note(const use &u, detail::buffer &owner) {
    access &a = touch(owner);
    a.reads |= u.has('i');
    a.writes |= u.has('w');
    owner.is_varied |= u.has('w') && u.has('a');
    if (is_silent)
      return;
    // A loop in order runs again, to log what each iteration overwrites.
    bool runs_again = is_in_order && is_repeatable;
    a.needs |= u.has(reads()) || (runs_again && u.has('i'));
    if (u.has(changes()) || (runs_again && u.has('w')))
      copies_[&owner] = nullptr;
  }

  std::vector<use> uses_;
  std::vector<detail::buffer *> owners_;
  std::map<detail::buffer *, char *> copies_;
  bool is_on_host_, is_reversing_ = false;
};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_LOOPSTEP_H
