//===- Schedule.h - Where checkpoints go ------------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_SCHEDULE_H
#define CLAD_RUNTIME_LOG_SCHEDULE_H

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace clad::detail {

/// The binomial rule of Griewank and Walther, in bytes.
class binomial_schedule {
public:
  /// Whether a checkpoint is due, when versions of \p left bytes are yet to be
  /// needed. The first always is. Each takes \p state bytes of \p room.
  bool is_due(double left, double room, double state) {
    if (left > next_)
      return false;
    double spare = std::floor(room / state) - 1;
    next_ = spare < 1
                ? -1
                : left - std::max(1.0, advance(left / state, spare) * state);
    return true;
  }

private:
  /// How many of \p length steps to run before the next checkpoint, if there is
  /// room for \p spare more.
  static double advance(double length, double spare) {
    // With r repetitions, c checkpoints reverse C(c + r, r) steps.
    double with_all = 1, with_one_less = 1;
    for (int r = 1; with_all * (spare + 1 + r) / r < length; ++r) {
      with_all *= (spare + 1 + r) / r;
      with_one_less *= (spare + r) / r;
    }
    return std::min(with_all, length - with_one_less);
  }

  double next_ = HUGE_VAL;
};

/// How many steps it takes to reverse \p length with so many \p checkpoints.
inline double replayed_steps(double length, double checkpoints) {
  double reach = 1, total = 0;
  for (int r = 1; reach < length; ++r) {
    total += length - reach;
    reach *= (checkpoints + r) / r;
  }
  return total;
}

/// Into how many pieces to cut a loop of \p length steps, by checkpoints in
/// slower memory. Each piece then has all the \p checkpoints for itself.
inline double pieces_of_loop(double length, double checkpoints, double most) {
  // Such copies overlap the steps, but the memory for one must first be pinned.
  constexpr double steps_to_pin = 500;
  double best = 1, least = replayed_steps(length, checkpoints);
  for (int halvings = 1;; ++halvings) {
    double pieces = std::ldexp(1.0, halvings);
    if (pieces > most || pieces * steps_to_pin >= least)
      return best;
    double cost =
        length +
        pieces * (steps_to_pin + replayed_steps(length / pieces, checkpoints));
    if (cost < least) {
      least = cost;
      best = pieces;
    }
  }
}

/// Foresees the needs of a nest of counted loops from its first iterations.
class loop_forecast {
public:
  /// What the iteration at hand needs, and what it takes from earlier ones.
  double needed = 0, state = 0;

  /// Returns whether left() and last_state() are known, at the start of this
  /// iteration.
  bool begin_iteration(unsigned depth, double number, double trips) {
    if (depth == 0 && number == 0)
      *this = {};
    if (needed > 0) {
      total_ += std::exchange(needed, 0);
      last_state_ = state;
      ++samples_;
    }
    state = 0;
    loops_.resize(depth + 1);
    // The first iteration of a loop shows less than the later ones.
    loops_[depth] = {number, trips,
                     number == 1 ? total_ : loops_[depth].after_first};
    return samples_ > 1 && left() > 0;
  }

  /// The bytes that are yet to be needed.
  double left() const {
    double repeats = 1;
    for (const loop &l : loops_) {
      if (l.number > 1) {
        double each = (total_ - l.after_first) / (l.number - 1 + part_after(l));
        return each * (repeats * l.trips - l.number - part_after(l));
      }
      if (l.number == 1)
        return std::max(0.0, l.after_first * repeats * l.trips - total_) *
               (&l != &loops_.back());
      repeats *= l.trips;
    }
    return 0;
  }
  /// Whether the last iteration of the nest has begun.
  bool is_over() const {
    return std::all_of(loops_.begin(), loops_.end(),
                       [](const loop &l) { return l.number + 1 >= l.trips; });
  }
  double last_state() const { return last_state_; }

private:
  struct loop {
    double number = 0, trips = 1, after_first = 0;
  };
  /// How much of its present iteration is over.
  double part_after(const loop &l) const {
    return &l == &loops_.back() ? 0 : (&l)[1].number / (&l)[1].trips;
  }

  std::vector<loop> loops_;
  double total_ = 0, last_state_ = 0;
  unsigned long long samples_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_SCHEDULE_H
