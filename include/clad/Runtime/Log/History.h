//===- History.h - The log of steps, with its checkpoints -------*- C++ -*-===//
//
// The forward sweep keeps every needed version while they fit, and opens a
// checkpoint each time that a sixteenth of the limit has been filled. Once they
// do not fit, it keeps checkpoints alone, and halves their number whenever they
// take half of the limit.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_HISTORY_H
#define CLAD_RUNTIME_LOG_HISTORY_H

#include "clad/Runtime/Log/Replay.h"

namespace clad::detail {

class history {
public:
  /// \p restores says that the caller's buffers are to end as they began.
  history(log_backend &memory, buffer_list &buffers, bool restores)
      : memory_(memory), buffers_(buffers), store_(memory),
        restores_(restores) {}

  history(const history &) = delete;
  history &operator=(const history &) = delete;
  /// Other slots go with their back end.
  ~history() {
    for (version &v : versions_)
      if (v.slot && v.owner->parent->is_loose())
        store_.drop(v);
  }

  /// Saves what \p s is about to overwrite.
  log_status before(step &s) {
    CLAD_DETAIL_TRY(end_merged());
    double overwritten = 0;
    for (access &a : s.accesses) {
      version &v = *(a.before = &latest(*a.target));
      if (a.target->first_step < 0)
        a.target->first_step = now();
      if (a.needs)
        v.first_need = std::min(v.first_need, now());
      if (a.needs || (a.reads && s.is_repeatable)) {
        v.first_use = std::min(v.first_use, now());
        v.last_use = now();
      }
      if (a.writes)
        overwritten += demand_of(v);
    }
    pace(overwritten);
    for (access &a : s.accesses)
      if (a.writes)
        CLAD_DETAIL_TRY(overwrite(*a.target, a.target->is_fixed));
    for (access &a : s.accesses)
      if (a.can_capture && store_.is_caching && a.before->first_use == now())
        a.capture = store_.offer_slot(*a.before);
    return log_status();
  }

  /// Logs \p s, which has been queued.
  void after(std::unique_ptr<step> s) {
    for (access &a : s->accesses) {
      if (s->is_void && a.before->is_sparse && a.before->first_use == now())
        store_.drop(*a.before);
      if (!a.writes)
        continue;
      version &old = *a.before;
      version &v = *(a.after = &start_version(*a.target));
      if (!s->is_repeatable)
        continue;
      if (a.writes_all && !s->is_void) {
        v.since = now() + 1;
      } else {
        v.since = old.last_use >= 0 ? old.last_use + 1 : old.since;
        v.base = &old;
        old.successor = &v;
      }
    }
    steps_.push_back(std::move(s));
  }

  version &latest(buffer &b) {
    if (b.latest)
      return *b.latest;
    version &v = start_version(b);
    if (b.is_undefined) {
      v.since = now() + 1;
      v.is_undefined = true;
    } else if (restores_ && !b.parent->is_local && !b.parent->is_new) {
      keep_result(v);
      b.original = &v;
    }
    return v;
  }

  /// Whether what is in \p b would be missed, if it were overwritten.
  bool would_save(buffer &b) {
    if (!b.at_home && !is_reversing_)
      latest(b);
    if (!is_reversing_ && (b.is_fixed || restores_) && b.parent->is_shared())
      return true;
    return b.at_home && (!b.at_home->slot || b.at_home->is_sparse) &&
           store_.is_worth_keeping(*b.at_home);
  }
  /// Whether there are merged buffers that may have to be saved.
  bool has_merges() const { return merged_ < buffers_.ended.size(); }

  /// Something that is no step is about to write \p b, or to free it.
  log_status disturb(buffer &b) {
    if (is_reversing_)
      return store_.vacate(b);
    CLAD_DETAIL_TRY(end_merged());
    version &old = latest(b);
    pace(demand_of(old));
    // Host code undoes its own stores, which brings this version back.
    CLAD_DETAIL_TRY(overwrite(b, b.is_fixed || restores_));
    if (old.last_use < 0 && old.since == 0 && !old.base && !old.is_result)
      b.at_home = &old;
    else
      start_version(b);
    return log_status();
  }

  bool has_checkpoints() const { return !store_.checkpoints.empty(); }

  bool is_reversing() const { return is_reversing_; }

  /// The step that reverse() will take.
  step &last() {
    return **std::find_if(steps_.rbegin(), steps_.rend(),
                          [](auto &s) { return !s->is_silent; });
  }

  /// Ends the forward sweep.
  log_status turn() {
    CLAD_DETAIL_TRY(end_merged());
    is_reversing_ = true;
    for (buffer &b : buffers_.all) {
      if (b.at_home && b.at_home->is_sparse)
        store_.drop(*b.at_home);
      if (b.latest && b.is_fixed && !b.parent->is_freed && !restores_)
        keep_result(*b.latest);
      if (b.original && b.at_home)
        CLAD_DETAIL_TRY(mark_changes(b));
    }
    for (auto v = versions_.rbegin(); v != versions_.rend(); ++v)
      v->goal = v->last_use >= 0 ? &*v
                : v->successor   ? v->successor->goal
                                 : nullptr;
    while (store_.used() && store_.used() > memory_.limit())
      if (!store_.relieve() && !memory_.stretch())
        return log_status::over_budget;
    return memory_.has_room_for_adjoints()
               ? log_status()
               : log_status(log_status::over_budget);
  }

  /// Reverses the last step of the log, and takes it off.
  log_status reverse() {
    while (steps_.back()->is_silent)
      pop();
    step &s = *steps_.back();
    moment t = now() - 1;
    retreat(t);
    CLAD_DETAIL_TRY(s.prepare());
    if (!s.is_void && s.has_seed()) {
      if (std::any_of(s.accesses.begin(), s.accesses.end(), [&](access &a) {
            return a.needs && !a.before->is_there();
          }))
        CLAD_DETAIL_TRY(replay_.run_until(t));
      store_.position = t;
      for (access &a : s.accesses) {
        a.place = nullptr;
        if (a.needs)
          CLAD_DETAIL_TRY(store_.locate(*a.before, a.place));
      }
      store_.cursor = t - 1;
      // A gradient kernel may leave values in a buffer that no version has.
      for (access &a : s.accesses)
        if (a.clobbers)
          CLAD_DETAIL_TRY(store_.vacate(*a.target));
      CLAD_DETAIL_TRY(memory_.reverse(s));
      store_.position = no_moment;
    }
    pop();
    return log_status();
  }

  /// Puts back what the reverse sweep has displaced, and what is to be undone.
  log_status restore() {
    // A merged buffer started with what its parts ended with.
    for (; !results_.empty(); results_.pop_back())
      if (version &v = *results_.back();
          v.slot && !v.is_at_home() && v.is_result)
        CLAD_DETAIL_TRY(memory_.bring_home(*v.owner, v.slot));
    return log_status();
  }

private:
  moment now() const { return static_cast<moment>(steps_.size()); }

  void pop() {
    moment t = now() - 1;
    for (access &a : steps_.back()->accesses) {
      for (version *v : {a.before, a.after})
        if (v && v->first_use >= t && !v->is_result)
          store_.drop(*v);
      if (a.writes)
        a.target->outermost().links.clear();
      if (buffer &b = a.target->outermost(); b.first_step == t)
        memory_.retire(b);
    }
    steps_.pop_back();
    retreat(t - 1);
  }

  /// The forward sweep is about to write \p b. \p may_return says that the
  /// reverse sweep may bring the present contents home again.
  log_status overwrite(buffer &b, bool may_return) {
    if (may_return)
      CLAD_DETAIL_TRY(mark_changes(b));
    b.is_written = true;
    ++b.writes;
    return store_.vacate(b);
  }

  log_status mark_changes(buffer &b) {
    if (!b.parent->is_shared() || (b.is_written && !b.original)) {
      b.has_unmarked_changes |= b.is_written;
    } else if (b.is_written) {
      return memory_.mark_changes(b, b.original->slot);
    } else {
      b.original = b.latest;
      b.original->is_result = true;
    }
    return log_status();
  }

  /// Saves what is wanted of the buffers that have been merged into others.
  log_status end_merged() {
    while (has_merges()) {
      buffer &b = *buffers_.ended[merged_++];
      if (!b.latest)
        continue;
      if (b.original && b.is_written)
        CLAD_DETAIL_TRY(mark_changes(b));
      else
        b.latest->is_result = false;
      CLAD_DETAIL_TRY(store_.vacate(b));
    }
    return log_status();
  }

  static double demand_of(const version &v) {
    return v.first_need != no_moment && !v.is_undefined ? double(v.owner->bytes)
                                                        : 0;
  }

  version &start_version(buffer &b) {
    if (version *old = b.latest) {
      old->end = now();
      if (old->first_need != no_moment)
        b.is_streamed = old->first_use == old->last_use;
    }
    versions_.push_back({&b});
    return *(b.latest = b.at_home = &versions_.back());
  }

  void keep_result(version &v) {
    v.is_result = true;
    results_.push_back(&v);
  }

  void retreat(moment t) {
    store_.cursor = t;
    while (has_checkpoints() && store_.checkpoints.back() > t)
      store_.checkpoints.pop_back();
  }

  /// Opens a checkpoint when enough needed bytes have been overwritten.
  void pace(double overwritten) {
    constexpr double first_checkpoints = 16;
    if (overwritten == 0)
      return;
    since_checkpoint_ += overwritten;
    if (since_checkpoint_ <
        store_.spacing * double(memory_.limit()) / first_checkpoints)
      return;
    since_checkpoint_ = 0;
    while (!store_.is_caching && store_.used() > memory_.limit() / 2 &&
           store_.thin())
      ;
    if (!has_checkpoints() || store_.checkpoints.back() != now())
      store_.checkpoints.push_back(now());
  }

  log_backend &memory_;
  buffer_list &buffers_;
  version_store store_;
  bool restores_, is_reversing_ = false;
  std::vector<std::unique_ptr<step>> steps_;
  replay replay_{steps_, store_};
  std::deque<version> versions_;
  std::vector<version *> results_;
  /// How many of the merged buffers have been dealt with.
  std::size_t merged_ = 0;
  double since_checkpoint_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_HISTORY_H
