//===- Replay.h - Runs logged steps again -----------------------*- C++ -*-===//
//
// The log runs again from the last checkpoint. On the way new ones are placed
// by the binomial rule, until the
// rest of the way fits. The steps are pointed at slots, so they leave the
// user's memory alone where they can.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_REPLAY_H
#define CLAD_RUNTIME_LOG_REPLAY_H

#include "clad/Runtime/Log/Schedule.h"
#include "clad/Runtime/Log/Steps.h"

namespace clad::detail {

class replay {
public:
  replay(const std::vector<std::unique_ptr<step>> &steps, version_store &store)
      : steps_(steps), store_(store) {}

  /// How many steps have run again.
  unsigned long long repeated = 0;

  /// Brings back what step \p goal needs.
  log_status run_until(moment goal) {
    while (!store_.checkpoints.empty()) {
      log_status status = from_last_checkpoint(goal);
      moment origin = std::exchange(store_.origin, no_moment);
      if (!status.is(log_status::over_budget) ||
          store_.checkpoints.front() == origin)
        return status;
      // There is no room to go on from there, so give that checkpoint up too.
      abandon();
      while (store_.checkpoints.back() >= origin)
        store_.checkpoints.pop_back();
    }
    return log_status::over_budget;
  }

private:
  /// Forgets the places that a step was given to write, as it did not run.
  void abandon() {
    for (version *v : started_) {
      store_.drop(*v);
      if (v->is_at_home())
        v->owner->at_home = nullptr;
    }
    started_.clear();
    store_.position = no_moment;
  }

  /// Whether the step that made \p v must make it again.
  bool is_wanted(const version *v) const {
    const version *goal = v ? v->goal : nullptr;
    if (!goal || goal->first_use > store_.cursor || goal->slot)
      return false;
    return !goal->is_at_home() ||
           (goal->owner->is_fixed && !store_.must_keep(*goal));
  }

  /// Finds a place where \p a can write \p result, which has what it must keep.
  log_status prepare_write(access &a, version &result, bool keeps_contents) {
    buffer &b = *a.target;
    bool is_framed = result.frame && !result.base;
    if (is_framed && !b.is_fixed && store_.take_spare(result)) {
      started_.push_back(&result);
      a.place = result.slot;
      return log_status();
    }
    version &old = is_framed ? *result.frame->holder : *a.before;
    keeps_contents |= is_framed;
    char *source = nullptr;
    if (keeps_contents && !old.is_undefined)
      CLAD_DETAIL_TRY(store_.locate(old, source));
    if (b.is_fixed) {
      CLAD_DETAIL_TRY(store_.vacate(b));
      b.at_home = &result == a.after ? &result : nullptr;
    } else if (old.slot && !old.is_away && !store_.is_worth_keeping(old) &&
               !(a.needs && store_.position == store_.cursor)) {
      store_.hand_over(old, result);
    } else {
      CLAD_DETAIL_TRY(store_.make_slot(result, source));
    }
    started_.push_back(&result);
    a.place = b.is_fixed ? b.base : result.slot;
    return log_status();
  }

  log_status repeat(step &s) {
    CLAD_DETAIL_TRY(s.prepare());
    ++store_.turn;
    std::size_t discarded = 0;
    for (access &a : s.accesses) {
      a.place = nullptr;
      if (is_wanted(a.after)) {
        CLAD_DETAIL_TRY(prepare_write(a, *a.after, a.after->base || a.reads));
      } else if (a.writes) {
        if (discarded == litter_.size())
          litter_.emplace_back();
        version &unwanted = litter_[discarded++] = {a.target};
        unwanted.last_use = store_.position;
        CLAD_DETAIL_TRY(prepare_write(a, unwanted, a.reads));
      } else if (a.reads) {
        CLAD_DETAIL_TRY(store_.locate(*a.before, a.place));
      }
    }
    s.record_place = nullptr;
    if (is_wanted(s.record) &&
        (store_.is_caching || store_.position == store_.cursor)) {
      CLAD_DETAIL_TRY(store_.make_slot(*s.record, nullptr));
      s.record_place = s.record->slot;
    }
    started_.clear();
    ++repeated;
    if (!s.is_void)
      CLAD_DETAIL_TRY(store_.reports.time(s.name, /*is_replay=*/true,
                                          [&] { return s.repeat(); }));
    while (discarded > 0)
      store_.drop(litter_[--discarded]);
    return log_status();
  }

  /// The bytes of the versions that \p s would make and that satisfy \p test.
  template <class Test> double made_by(const step &s, Test test) const {
    double bytes =
        is_wanted(s.record) && test(*s.record) ? double(s.record_bytes) : 0;
    for (const access &a : s.accesses)
      if (a.after && a.after->goal == a.after && is_wanted(a.after) &&
          test(*a.after))
        bytes += double(a.target->bytes);
    return bytes;
  }

  log_status from_last_checkpoint(moment goal) {
    store_.origin = store_.checkpoints.back();
    store_.shed();
    // What is still to be cached from each step on, and what a checkpoint
    // takes.
    moment end = goal + is_wanted(steps_[goal]->record);
    std::vector<double> ahead(end - store_.origin + 1);
    moment middle = (store_.origin + goal + 1) / 2;
    double state = 1, largest = 0;
    for (moment t = end - 1; t >= store_.origin; --t) {
      const step &s = *steps_[t];
      ahead[t - store_.origin] =
          ahead[t - store_.origin + 1] +
          made_by(s, [&](version &v) { return v.first_need <= goal; });
      state += made_by(s, [&](version &v) {
        return v.since <= middle && middle <= v.last_use;
      });
      largest = std::max(largest, made_by(s, [](version &) { return true; }));
    }
    state = std::max(state, largest);

    store_.is_caching = false;
    binomial_schedule schedule;
    for (moment t = store_.origin; t < end; ++t) {
      store_.position = t;
      double left = ahead[t - store_.origin], room = double(store_.room());
      if (left + largest <= room)
        store_.is_caching = true;
      else if (!store_.is_caching &&
               schedule.is_due(left, room - largest, state) &&
               t > store_.origin)
        store_.checkpoints.push_back(t);
      step &s = *steps_[t];
      if ((is_wanted(s.record) && (store_.is_caching || t == goal)) ||
          std::any_of(s.accesses.begin(), s.accesses.end(),
                      [&](access &a) { return is_wanted(a.after); }))
        CLAD_DETAIL_TRY(s.is_repeatable ? repeat(s)
                                        : log_status(log_status::over_budget));
      for (access &a : s.accesses) {
        version &v = *a.before;
        if (!(t == goal && a.needs) && v.last_use <= t &&
            (v.end == t || !is_wanted(v.successor)) &&
            !store_.is_worth_keeping(v))
          store_.drop(v);
      }
    }
    return log_status();
  }

  const std::vector<std::unique_ptr<step>> &steps_;
  version_store &store_;

  /// What the step at hand is to write. Litter takes what nobody wants.
  std::vector<version *> started_;
  std::deque<version> litter_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_REPLAY_H
