//===- Versions.h - Past contents of buffers --------------------*- C++ -*-===//
//
// Each write of a buffer starts a new version of it. A version is *used* by a
// step if running the step again would read it, or if the step's adjoint does;
// then it is also *needed*. It lives at home, in the user's own memory, until
// it is overwritten, and then in a slot of ours if it is worth keeping.
//
// A checkpoint at step t promises that the steps from t on can run again. For
// each buffer it holds the first version that is used from t on, as a write may
// leave any part of the old contents. So opening one costs nothing until those
// are overwritten, and a buffer that is only read is never copied.
//
// Versions that differ only in the bytes that one kernel writes, again and
// again, share a *frame*. The last of them is kept, and any other can be made
// in a slot that has held one, without the version before it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_VERSIONS_H
#define CLAD_RUNTIME_LOG_VERSIONS_H

#include "clad/Runtime/Log/Reporter.h"

#include <climits>

namespace clad::detail {

/// The number of a step.
using moment = long long;
constexpr moment no_moment = LLONG_MAX;

struct frame {
  /// The last version, and the step that made the first.
  version *holder;
  moment start;
  buffer *owner;
  /// Slots that have held one.
  std::vector<char *> spares = {};
};

struct version {
  buffer *owner;
  /// A checkpoint before this can compute it, and a later one must hold it.
  moment since = 0;
  /// The version that its step wrote a part of, and the one that starts from
  /// it.
  version *base = nullptr, *successor = nullptr;
  /// The first used one among this and its successors.
  version *goal = nullptr;
  moment first_use = no_moment, first_need = no_moment, last_use = -1;
  /// The step that overwrote it.
  moment end = no_moment;
  /// It is fresh memory, or it must last until the call is over.
  bool is_undefined = false, is_result = false;
  char *slot = nullptr;
  /// Whether that is in slower memory, and the last turn that had its address.
  bool is_away = false;
  unsigned long long turn = 0;
  /// Of the step that made it, and how many steps in a row have had that.
  unsigned long long pattern = 0;
  unsigned repeats = 0;
  detail::frame *frame = nullptr;

  bool is_at_home() const { return owner->at_home == this; }
  bool is_there() const { return slot || is_at_home() || is_undefined; }
};

class version_store {
public:
  version_store(log_backend &memory, reporter &reports)
      : reports(reports), memory_(memory) {}

  reporter &reports;

  /// In ascending order.
  std::vector<moment> checkpoints;
  /// The last step that is yet to be reversed.
  moment cursor = no_moment - 1;
  /// The step that is running again, if any. Later ones count on what is there.
  moment position = no_moment;
  /// Whether needed versions are kept even if they could be computed again.
  bool is_caching = true;
  /// The checkpoint from which steps are running again, if any.
  moment origin = no_moment;
  /// How far apart checkpoints are, relative to the first ones.
  double spacing = 1;

  /// Whether what is saved goes away at once, and the last checkpoint that has.
  bool saves_away = false;
  moment last_away = -1;
  /// Counts the steps that have asked for places, which last for their turn.
  unsigned long long turn = 0;

  std::deque<frame> frames;

  std::size_t used() const { return used_; }
  std::size_t room() const {
    return memory_.limit() - std::min(memory_.limit(), used_);
  }

  /// Whether it must stay, though no step may use it.
  bool is_pinned(const version &v) const {
    return v.is_result ||
           (v.frame && v.frame->holder == &v && v.frame->start <= cursor &&
            !checkpoints.empty() && checkpoints.front() < v.since);
  }
  bool must_keep(const version &v) const {
    if (is_pinned(v))
      return true;
    if (v.first_use > cursor || v.is_undefined)
      return false;
    return is_held(v) ||
           (v.first_need <= cursor &&
            (checkpoints.empty() || checkpoints.front() >= v.since));
  }
  bool is_held(const version &v) const {
    auto holder =
        std::lower_bound(checkpoints.begin(), checkpoints.end(), v.since);
    return holder != checkpoints.end() && *holder <= v.last_use;
  }
  bool is_worth_keeping(const version &v) const {
    return must_keep(v) ||
           (is_caching && v.first_need <= cursor && !v.is_undefined);
  }

  /// A slot for the first step that uses \p v to fill, if there is room.
  char *offer_slot(version &v) {
    fill_slot(v, nullptr);

    return v.slot;
  }

  void hand_over(version &from, version &to) {
    to.slot = std::exchange(from.slot, nullptr);
    to.turn = turn;
    slotted_.push_back(&to);
  }

  void drop(version &v) {
    if (!v.slot)
      return;
    reports.note_copy(*v.owner, false, used_);
    if (std::exchange(v.is_away, false))
      return memory_.release(v.slot, *v.owner);
    used_ -= v.owner->bytes;
    if (!v.frame)
      return memory_.release(v.slot, *v.owner);
    v.frame->spares.push_back(std::exchange(v.slot, nullptr));
    spare_ += v.owner->bytes;
  }

  /// Gives \p v a slot that has its frame, if there is a spare one.
  bool take_spare(version &v) {
    if (v.frame->spares.empty() || v.owner->bytes > room())
      return false;
    v.slot = v.frame->spares.back();
    v.frame->spares.pop_back();
    spare_ -= v.owner->bytes;
    count_slot(v);
    return true;
  }

  /// Drops all that can be computed again, and that no step ahead counts on.
  void shed() {
    for (version *v : slotted_)
      if (std::max(v->last_use, v->successor ? v->end : -1) < position &&
          !must_keep(*v))
        drop(*v);
    std::sort(slotted_.begin(), slotted_.end());
    slotted_.erase(std::unique(slotted_.begin(), slotted_.end()),
                   slotted_.end());
    slotted_.erase(std::remove_if(slotted_.begin(), slotted_.end(),
                                  [](version *v) { return !v->slot; }),
                   slotted_.end());
  }

  /// Drops every second checkpoint, if there are two.
  bool thin() {
    if (checkpoints.size() < 2)
      return false;
    for (std::size_t i = 0; i < checkpoints.size(); i += 2)
      checkpoints[i / 2] = checkpoints[i];
    checkpoints.resize((checkpoints.size() + 1) / 2);
    spacing *= 2;
    shed();
    return true;
  }

  /// Gives up something that only saves time. False if there is nothing.
  bool relieve() {
    std::size_t before = used();
    bool was_caching = std::exchange(is_caching, false);
    shed();
    if (was_caching || used() < before)
      return true;
    if (origin == no_moment)
      return last_away < 0 && thin();
    // The checkpoint that steps are running from must stay.
    if (checkpoints.back() > origin)
      checkpoints.pop_back();
    else if (checkpoints.size() > 2 && checkpoints.end()[-2] > last_away)
      checkpoints.erase(checkpoints.end() - 2);
    else
      return false;
    shed();
    return true;
  }

  /// Does the least harm that makes some room, if it can. \p is_limit says that
  /// the limit is in the way, and not the memory itself.
  bool make_room(bool is_limit) {
    return relieve() || send_oldest_away() || (is_limit && memory_.stretch()) ||
           std::exchange(last_away, -1) >= 0;
  }

  /// Starts to bring back what went away last, as far as there is room.
  void prefetch() {
    while (!away_.empty() &&
           (!away_.back()->is_away || memory_.prefetch(away_.back()->slot)))
      away_.pop_back();
  }

  /// Gives \p v a slot. If it \p is_optional, only as long as that is worth it.
  log_status make_slot(version &v, const char *source,
                       bool is_optional = false) {
    while (!is_optional || is_worth_keeping(v)) {
      log_status status = fill_slot(v, source);
      bool is_full = status.is(log_status::over_budget);
      if ((!is_full && !status.is(log_status::no_memory)) ||
          !make_room(is_full))
        return status;
    }
    return log_status();
  }

  /// The home of \p b is about to be written.
  log_status vacate(buffer &b) {

    if (version *v = b.at_home; v && !v->slot) {
      CLAD_DETAIL_TRY(make_slot(*v, b.base, /*is_optional=*/true));
      if (saves_away && v->slot)
        send_away(*v);
    }
    b.at_home = nullptr;
    return log_status();
  }

  /// Where a step can read \p v.
  log_status locate(version &v, char *&place) {
    buffer &b = *v.owner;
    if (!v.is_there())
      return log_status::over_budget;
    v.turn = turn;
    if (b.is_fixed && !v.is_at_home()) {
      CLAD_DETAIL_TRY(vacate(b));
      CLAD_DETAIL_TRY(read_slot(v, place));
      if (place)
        CLAD_DETAIL_TRY(memory_.bring_home(b, place));
      b.at_home = &v;
    }
    if (!v.slot && !v.is_at_home())
      CLAD_DETAIL_TRY(make_slot(v, nullptr));
    if (!v.is_at_home())
      return read_slot(v, place);
    place = b.base;
    return log_status();
  }

  /// The same for its slot, which may be null.
  log_status read_slot(version &v, char *&place) {
    v.turn = turn;
    place = v.slot;
    return v.is_away ? memory_.fetch(v.slot, place) : log_status();
  }

private:
  void count_slot(version &v) {
    used_ += v.owner->bytes;
    v.turn = turn;
    slotted_.push_back(&v);
    reports.note_copy(*v.owner, true, used_);
  }

  void send_away(version &v) {
    if (v.is_result || !memory_.send_away(v.slot, *v.owner))
      return;
    v.is_away = true;
    used_ -= v.owner->bytes;
    away_.push_back(&v);
  }

  /// The reverse sweep comes to those last.
  bool send_oldest_away() {
    constexpr std::size_t share = 16;
    std::vector<version *> idle;
    for (version *v : slotted_)
      if (v->slot && !v->is_away && v->turn != turn)
        idle.push_back(v);
    std::sort(idle.begin(), idle.end(),
              [](version *a, version *b) { return a->last_use < b->last_use; });
    std::size_t before = used_;
    for (version *v : idle)
      if (before - used_ <= before / share)
        send_away(*v);
    return used_ < before;
  }

  /// Gives \p v a slot with the contents of \p source, or with any.
  log_status fill_slot(version &v, const char *source) {
    const buffer &b = *v.owner;
    if (b.bytes > room())
      return log_status::over_budget;
    release_spares(room() - b.bytes);
    log_status status = memory_.allocate(v.slot, b);
    if (status && spare_) {
      release_spares(0);
      status = memory_.allocate(v.slot, b);
    }
    CLAD_DETAIL_TRY(status);
    count_slot(v);
    return source ? memory_.copy(v.slot, source, b) : log_status();
  }

  void release_spares(std::size_t most) {
    for (auto f = frames.begin(); spare_ > most; ++f)
      for (; spare_ > most && !f->spares.empty(); f->spares.pop_back()) {
        memory_.release(f->spares.back(), *f->owner);
        spare_ -= f->owner->bytes;
      }
  }

  log_backend &memory_;
  /// All that have slots, and some that have had.
  std::vector<version *> slotted_;
  /// In the order in which they went, until they are on their way back.
  std::vector<version *> away_;
  std::size_t used_ = 0, spare_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_VERSIONS_H
