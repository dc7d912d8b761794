//===- History.h - The log of steps, with its checkpoints -------*- C++ -*-===//
//
// The forward sweep keeps every needed version while they fit, and opens a
// checkpoint each time that a sixteenth of the limit has been filled. Once they
// do not fit, it keeps checkpoints alone, and halves their number whenever they
// take half of the limit. In a counted loop it foresees that they will not fit,
// and places checkpoints by the binomial rule from the start. If there is room
// for so few that steps would be replayed many times, it spaces them evenly in
// the host's memory instead.
//
// Once a budget has proved too small, the log only counts what would do.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_HISTORY_H
#define CLAD_RUNTIME_LOG_HISTORY_H

#include "clad/Runtime/Log/Demand.h"
#include "clad/Runtime/Log/Progress.h"
#include "clad/Runtime/Log/Replay.h"

#include <optional>

namespace clad::detail {

class history {
public:
  /// \p restores says that the caller's buffers are to end as they began.
  history(const char *name, log_backend &memory, buffer_list &buffers,
          bool restores)
      : progress_(name), reports_(name, memory), memory_(memory),
        buffers_(buffers), store_(memory, reports_), restores_(restores) {}

  history(const history &) = delete;
  history &operator=(const history &) = delete;
  /// Other slots go with their back end.
  ~history() {
    for (version &v : versions_)
      if (v.slot && v.owner->parent->is_loose() && v.owner->base)
        store_.drop(v);
  }

  /// A counted loop, inside \p depth others, begins an iteration.
  void begin_iteration(unsigned depth, double number, double trips) {
    bool is_known = forecast_.begin_iteration(depth, number, trips);
    iteration_start_ = now();
    if (depth == 0 && number == 0) {
      schedule_.reset();
      store_.saves_away = false;
    }
    if (!is_known || is_counting_)
      return;
    double left = forecast_.left(),
           state = std::max(forecast_.last_state(), 1.0),
           room = double(store_.room()) - 2 * state;
    if (left <= room) {
      store_.is_caching |= schedule_.has_value();
      store_.saves_away = false;
      return;
    }
    if (!schedule_ || store_.is_caching) {
      schedule_.emplace();
      double pieces =
          room < 0 ? 1
                   : pieces_of_loop(left / state, std::floor(room / state) + 1,
                                    double(memory_.room_away()) / state);
      store_.saves_away = pieces > 1;
      piece_ = left / pieces;
      next_piece_ = left;
    }
    store_.is_caching = false;
    if (store_.saves_away && left <= next_piece_) {
      open_checkpoint();
      store_.last_away = now();
      next_piece_ -= piece_;
    } else if (!store_.saves_away &&
               schedule_->is_due(left, room + state, state)) {
      open_checkpoint();
    }
    since_checkpoint_ = 0;
  }

  /// Saves what \p s is about to overwrite.
  log_status before(step &s) {
    demand_.add(s);
    reports_.note_logged(s.name);
    return unless_counting([&] { return save_for(s); });
  }

  /// Logs \p s, which has been queued.
  void after(std::unique_ptr<step> s) {
    for (access &a : s->accesses) {
      if (is_counting_) {
        a.target->at_home = a.writes ? nullptr : a.target->at_home;
        continue;
      }
      if (s->is_void && a.can_capture && a.before->first_need == now())
        store_.drop(*a.before);
      if (!a.writes)
        continue;
      version &old = *a.before;
      version &v = *(a.after = &start_version(*a.target));
      if (!s->is_repeatable)
        continue;
      bool is_framed = continue_run(a, *s);
      if ((a.writes_all || is_framed) && !s->is_void) {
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
    if (is_counting_)
      return false;
    if (!b.at_home && !is_reversing_)
      latest(b);
    if (!is_reversing_ && (b.is_fixed || restores_) && b.parent->is_shared())
      return true;
    return b.at_home && !b.at_home->slot && store_.is_worth_keeping(*b.at_home);
  }
  /// Whether there are merged buffers that may have to be saved.
  bool has_merges() const { return merged_ < buffers_.ended.size(); }

  /// Something that is no step is about to write \p b, or to free it.
  log_status disturb(buffer &b) {
    if (is_reversing_)
      return store_.vacate(b);
    demand_.overwrite(b);
    if (is_counting_)
      b.at_home = nullptr;
    return unless_counting([&] { return save_before_host(b); });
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
    if (is_counting_)
      return log_status::over_budget;
    store_.saves_away = false;
    ++store_.turn;
    CLAD_DETAIL_TRY(end_merged());
    is_reversing_ = true;
    progress_.turn(steps_.size());
    for (buffer &b : buffers_.all) {
      if (b.at_home && !b.at_home->is_result)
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
      if (!store_.make_room(/*is_limit=*/true))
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
    store_.prefetch();
    if (!s.knows_stale_adjoints())
      CLAD_DETAIL_TRY(memory_.settle_adjoints());
    if (!s.is_void && s.has_seed()) {
      if ((s.record && !s.record->slot) ||
          std::any_of(s.accesses.begin(), s.accesses.end(), [&](access &a) {
            return a.needs && !a.before->is_there();
          })) {
        progress_report::range shown("replay");
        CLAD_DETAIL_TRY(replay_.run_until(t));
      }
      store_.position = t;
      ++store_.turn;
      s.record_place = nullptr;
      if (s.record)
        CLAD_DETAIL_TRY(store_.read_slot(*s.record, s.record_place));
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
      CLAD_DETAIL_TRY(reports_.time(s.name, /*is_replay=*/false,
                                    [&] { return memory_.reverse(s); }));
      store_.position = no_moment;
    }
    pop();
    progress_.report(steps_.size(), replay_.repeated);
    return log_status();
  }

  /// Puts back what the reverse sweep has displaced, and what is to be undone.
  log_status restore() {
    // A merged buffer started with what its parts ended with.
    for (; !results_.empty(); results_.pop_back())
      if (version &v = *results_.back();
          v.slot && !v.is_at_home() && v.is_result)
        CLAD_DETAIL_TRY(memory_.bring_home(*v.owner, v.slot));
    return reports_.deliver();
  }

private:
  moment now() const { return static_cast<moment>(steps_.size()); }

  template <class Work> log_status unless_counting(Work work) {
    memory_.enough = demand_.bytes();
    ++store_.turn;
    log_status status = is_counting_ ? log_status() : work();
    is_counting_ |= status.is(log_status::over_budget);
    return is_counting_ ? log_status() : status;
  }

  log_status save_for(step &s) {
    CLAD_DETAIL_TRY(end_merged());
    double overwritten = double(s.record_bytes);
    forecast_.needed += overwritten;
    for (access &a : s.accesses) {
      version &v = *(a.before = &latest(*a.target));
      if (a.target->first_step < 0)
        a.target->first_step = now();
      foresee(a, s);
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
    for (access &a : s.accesses) {
      // The next version will hold the frame.
      if (a.before->frame && continues_run(a, s))
        a.before->frame->holder = nullptr;
      if (a.writes)
        CLAD_DETAIL_TRY(overwrite(*a.target, a.target->is_fixed));
    }
    if (s.record_bytes)
      CLAD_DETAIL_TRY(start_record(s));
    for (access &a : s.accesses)
      if (a.can_capture && store_.is_caching && !a.before->slot)
        a.capture = store_.offer_slot(*a.before);
    return log_status();
  }

  log_status save_before_host(buffer &b) {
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

  void pop() {
    moment t = now() - 1;
    for (access &a : steps_.back()->accesses) {
      for (version *v : {a.before, a.after})
        if (v && v->first_use >= t && !store_.is_pinned(*v))
          store_.drop(*v);
      if (a.writes)
        a.target->outermost().links.clear();
      if (buffer &b = a.target->outermost(); b.first_step == t)
        memory_.retire(b);
    }
    if (version *record = steps_.back()->record)
      store_.drop(*record);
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

  static bool continues_run(const access &a, const step &s) {
    return a.pattern && a.writes && !a.reads && !a.writes_all &&
           s.is_repeatable && a.before->pattern == a.pattern;
  }

  /// Returns whether the version that \p a has made can do with its frame.
  bool continue_run(access &a, const step &s) {
    // A frame keeps one version for good, so short runs have none.
    constexpr unsigned least_repeats = 2, most_frames = 2;
    version &old = *a.before, &v = *a.after;
    v.pattern = a.reads ? 0 : a.pattern;
    if (!continues_run(a, s))
      return false;
    v.repeats = old.repeats + 1;
    v.frame = old.frame;
    if (v.frame) {
      v.frame->holder = &v;
    } else if (v.repeats == least_repeats && a.target->frames++ < most_frames) {
      store_.frames.push_back({&v, now(), a.target});
      v.frame = &store_.frames.back();
    }
    return v.frame;
  }

  log_status start_record(step &s) {
    const known_allocation &near = *s.accesses[0].target->parent;
    auto [place, is_new] = record_kinds_.try_emplace(
        {near.device, s.record_bytes},
        record_kind{{nullptr, 0, memory_kind::device, near.device}, {}});
    record_kind &kind = place->second;
    if (is_new) {
      kind.like.emplace(buffer{&kind.nowhere, nullptr, s.record_bytes});
      kind.like->reader = s.name;
      kind.like->parameter = nullptr;
    }
    versions_.push_back({&*kind.like});
    version &v = *(s.record = &versions_.back());
    v.first_use = v.first_need = v.last_use = now();
    v.since = s.is_repeatable ? now() + 1 : 0;
    CLAD_DETAIL_TRY(store_.make_slot(v, nullptr, /*is_optional=*/true));
    s.record_place = v.slot;
    return log_status();
  }

  /// Comes before \p a is noted in the version that it finds.
  void foresee(const access &a, const step &s) {
    const version &v = *a.before;
    if (!a.target->is_written && !a.writes)
      return;
    if (a.needs && v.first_need == no_moment)
      forecast_.needed += double(a.target->bytes);
    bool takes = a.reads || a.needs || (!a.writes_all && !continues_run(a, s));
    if (takes && v.since <= iteration_start_ && v.last_use < iteration_start_)
      forecast_.state += double(a.target->bytes);
  }

  void open_checkpoint() {
    if (!has_checkpoints() || store_.checkpoints.back() != now())
      store_.checkpoints.push_back(now());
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
    if (overwritten == 0 || (schedule_ && !forecast_.is_over()))
      return;
    since_checkpoint_ += overwritten;
    if (since_checkpoint_ <
        store_.spacing * double(memory_.limit()) / first_checkpoints)
      return;
    since_checkpoint_ = 0;
    while (!store_.is_caching && store_.used() > memory_.limit() / 2 &&
           store_.thin())
      ;
    open_checkpoint();
  }

  /// Records have no home, and their versions share a buffer for each size.
  struct record_kind {
    known_allocation nowhere;
    std::optional<buffer> like;
  };

  progress_report progress_;
  reporter reports_;
  log_backend &memory_;
  buffer_list &buffers_;
  version_store store_;
  bool restores_, is_reversing_ = false, is_counting_ = false;
  least_demand demand_;
  std::vector<std::unique_ptr<step>> steps_;
  replay replay_{steps_, store_};
  std::deque<version> versions_;
  std::vector<version *> results_;
  /// How many of the merged buffers have been dealt with.
  std::size_t merged_ = 0;
  double since_checkpoint_ = 0;
  std::map<std::pair<int, std::size_t>, record_kind> record_kinds_;
  loop_forecast forecast_;
  moment iteration_start_ = 0;
  /// Of the loop at hand, if its needs do not fit.
  std::optional<binomial_schedule> schedule_;
  /// In needed bytes: from one checkpoint that is away to the next, and what
  /// will be left at that.
  double piece_ = 0, next_piece_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_HISTORY_H
