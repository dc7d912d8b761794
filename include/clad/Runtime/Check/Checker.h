//===- Checker.h - Compares adjoints with differences -----------*- C++ -*-===//
//
// With a random weight on each cell that the function writes, let
//
//   L(memory before) = the result + sum(weight * memory after).
//
// Given the weights as seeds, the gradient must leave the slopes of L in the
// adjoints. That covers results, outputs and updates in place alike.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_CHECK_CHECKER_H
#define CLAD_RUNTIME_CHECK_CHECKER_H

#include "clad/Differentiator/CheckResult.h"
#include "clad/Runtime/Check/Estimate.h"
#include "clad/Runtime/Check/Replica.h"

#include <cstdio>

namespace clad::detail::checking {

template <class Memory> struct subject : call<Memory> {
  const char *name;
  /// Of the result, or 0 if that is not a real.
  double epsilon;
  /// Both take the copies of the arguments, and give null or what went wrong.
  std::function<const char *(std::vector<void *>, double &result)> primal = {};
  std::function<const char *(std::vector<void *>, std::vector<void *> adjoints)>
      gradient = {};
  /// Given a way to run the gradient again, says where a mismatch comes from.
  std::function<std::string(const std::function<void()> &)> narrow = {};
};

inline check_result failure(check_result result, const check_options &options) {
  if (options.prints)
    std::fprintf(stderr, "clad: %s\n", result.message.c_str());
  return result;
}

template <class Memory> class checker {
public:
  checker(const subject<Memory> &f, const check_options &options)
      : f(f), options(options), state(options.seed) {}

  check_result run() {
    problem = Memory::synchronize() ? "CUDA has failed before the check" : "";
    if (problem.empty() && find_outputs() && run_gradient())
      for (std::size_t first = 0, end = 0; first < x.size(); first = end) {
        while (end < x.size() && cells[end].argument == cells[first].argument)
          ++end;
        check_argument(first, end);
      }
    conclude();
    return result.passed ? result : failure(result, options);
  }

private:
  /// Cells, and how far each moves in a step of 1.
  using direction = std::vector<std::pair<std::size_t, double>>;
  using numbers = std::vector<double>;

  struct outcome {
    /// The outputs, and last the result.
    numbers values;
    /// The change of L that the gradient predicts.
    double predicted = 0;
  };

  struct verdict : estimate {
    enum { agrees, undecided, differs } kind = undecided;
  };

  std::uint64_t random() {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 24;
  }
  /// Between 1/2 and 1 in size, with either sign.
  double random_factor() {
    double size = 0.5 + double(random() % 1024) / 2048;
    return random() >> 20 & 1 ? size : -size;
  }

  bool is_sound(const replica<Memory> &copy) {
    if (problem.empty())
      problem = copy.problem;
    return problem.empty();
  }

  /// For each group, the median size of the values that are not 0.
  numbers typical(const numbers &values) const {
    std::vector<numbers> sizes(group_count);
    for (std::size_t i = 0; i < cells.size(); ++i)
      if (is_finite(values[i]) && std::abs(values[i]) >= 0x1p-126)
        sizes[cells[i].group].push_back(std::abs(values[i]));
    numbers medians;
    for (numbers &each : sizes) {
      auto middle = each.begin() + each.size() / 2;
      std::nth_element(each.begin(), middle, each.end());
      medians.push_back(each.empty() ? 0 : *middle);
    }
    return medians;
  }

  /// Runs the function on fresh copies, after a \p step along \p way.
  outcome evaluate(const direction &way, double step) {
    outcome got = {numbers(outputs.size() + 1)};
    if (work && work->is_reusable()) {
      work->restore();
    } else {
      work.reset();
      work.reset(new replica<Memory>(f, false));
    }
    if (!is_sound(*work))
      return got;
    for (auto [i, length] : way) {
      double moved = work->cells[i].store(x[i] + step * length) - x[i];
      got.predicted +=
          !slopes.empty() && is_finite(slopes[i]) ? moved * slopes[i] : 0;
    }
    before.clear();
    if (slopes.empty())
      before = contents(*work);
    work->upload();
    if (work->problem.empty() &&
        !work->fail(f.primal(work->copies, got.values.back())))
      work->collect();
    for (std::size_t j = 0; j < outputs.size() && is_sound(*work); ++j)
      got.values[j] = work->cells[outputs[j]].load();
    is_sound(*work);
    return got;
  }

  static numbers contents(const replica<Memory> &copy) {
    numbers values;
    for (const cell &each : copy.cells)
      values.push_back(each.load());
    return values;
  }

  /// Its own size, so that a step keeps its sign.
  double length_of(std::size_t i) const {
    return std::abs(x[i]) >= 0x1p-126 ? std::abs(x[i]) : usual[cells[i].group];
  }

  /// An output may hold its result already, so a second run starts elsewhere.
  bool find_outputs() {
    double value = evaluate({}, 0).values.back();
    if (!problem.empty())
      return false;
    cells = work->cells;
    group_count = work->groups.size();
    x = before;
    const numbers y = contents(*work), usual_y = typical(y);
    usual = typical(x);
    for (std::size_t g = 0; g < group_count; ++g)
      usual[g] = usual[g] != 0 ? usual[g] : usual_y[g] != 0 ? usual_y[g] : 1;

    direction everywhere;
    for (std::size_t i = 0; i < x.size(); ++i)
      if (is_finite(x[i]))
        everywhere.emplace_back(i, length_of(i) * random_factor());
    double coarsest = 0;
    for (const cell &each : cells)
      coarsest = std::max(coarsest, each.type->epsilon);
    evaluate(everywhere, std::max(largest_step(coarsest) / 16, 4 * coarsest));
    if (!problem.empty())
      return false;
    const numbers elsewhere = contents(*work);

    epsilon = f.epsilon;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!is_finite(y[i]) ||
          (is_finite(x[i]) && y[i] == x[i] && is_finite(elsewhere[i]) &&
           elsewhere[i] == before[i]))
        continue;
      // Weights even the outputs out, so that small ones count too.
      double size = std::max(std::abs(y[i]), usual_y[cells[i].group]);
      outputs.push_back(i);
      weights.push_back(random_factor() * (value != 0 ? std::abs(value) : 1) /
                        (size != 0 ? size : 1));
      epsilon = std::max(epsilon, cells[i].type->epsilon);
      centre.push_back(y[i]);
    }
    if (outputs.size() == 1 && f.epsilon == 0)
      weights[0] = 1;
    weights.push_back(1);
    centre.push_back(value);
    if (cells.empty())
      problem = "no selected argument holds a real";
    else if (!is_finite(value))
      problem = "the function's result is not finite";
    else if (epsilon == 0)
      problem = "the function returns no real, and writes no finite one to a "
                "selected argument; name its outputs in the request too";
    return problem.empty();
  }

  bool run_gradient() {
    replica<Memory> primals(f, false), adjoints(f, true);
    if (!is_sound(primals) || !is_sound(adjoints))
      return false;
    for (const cell &each : adjoints.cells)
      each.store(0);
    for (std::size_t j = 0; j < outputs.size(); ++j) {
      const cell &seed = adjoints.cells[outputs[j]];
      weights[j] =
          is_finite(seed.store(weights[j])) ? seed.load() : seed.store(1);
    }
    std::vector<void *> selected;
    for (std::size_t i = 0; i < f.arguments.size(); ++i)
      if (f.arguments[i].is_selected)
        selected.push_back(adjoints.copies[i]);
    primals.upload();
    adjoints.upload();
    if (is_sound(primals) && is_sound(adjoints) &&
        !adjoints.fail(f.gradient(primals.copies, selected)))
      adjoints.collect();
    if (!is_sound(adjoints))
      return false;
    slopes = contents(adjoints);
    usual_slopes = typical(slopes);
    return true;
  }

  double largest_step(double precision) const {
    return options.step > 0      ? options.step
           : precision > 0x1p-16 ? 0x1p-3
           : precision > 0x1p-30 ? 0x1p-7
                                 : 0x1p-12;
  }
  double tolerance(double precision) const {
    return options.tolerance > 0 ? options.tolerance
           : precision > 0x1p-16 ? 5e-2
           : precision > 0x1p-30 ? 1e-3
                                 : 1e-6;
  }

  difference measure(const direction &way, double step) {
    const outcome up = evaluate(way, step), down = evaluate(way, -step);
    double rise = down.predicted - up.predicted;
    double bend = -up.predicted - down.predicted;
    double terms = 0, changed = 0, largest = 0;
    for (std::size_t j = 0; j < centre.size(); ++j) {
      double term = weights[j] * (up.values[j] - down.values[j]);
      double size = weights[j] * centre[j];
      rise += term;
      bend += weights[j] *
              ((up.values[j] - centre[j]) + (down.values[j] - centre[j]));
      terms += term * term;
      changed += term != 0 ? size * size : 0;
      largest = std::max(largest, size * size);
    }
    double width = 2 * step;
    return {step, rise / width, bend / width,
            epsilon * std::sqrt(std::max(changed, largest)) / width,
            std::sqrt(terms) / width};
  }

  verdict judge(const direction &way) {
    double precision = epsilon, size = 0;
    bool has_slopes = true;
    for (auto [i, length] : way) {
      precision = std::max(precision, cells[i].type->epsilon);
      has_slopes &= is_finite(slopes[i]);
      double slope = is_finite(slopes[i]) ? std::abs(slopes[i]) : 0;
      size = std::hypot(size,
                        length * std::max(slope, usual_slopes[cells[i].group]));
    }
    difference ladder[most_steps];
    unsigned count = 0;
    double allowed = 0;
    for (unsigned k = 0; k < most_steps && problem.empty(); ++k) {
      const double step = largest_step(precision) / std::pow(step_ratio, k);
      if (k >= 3 && step <= 8 * precision)
        break;
      const difference next = measure(way, step);
      if (!is_finite(next.residual) || !is_finite(next.size)) {
        count = 0; // The step has left the function's domain.
        continue;
      }
      double close = tolerance(precision) * std::max(size, next.size);
      if (has_slopes && std::abs(next.residual) <= close)
        return {{}, verdict::agrees};
      allowed = count == 0 ? close : std::min(allowed, close);
      ladder[count++] = next;
    }
    if (count < 3)
      return {};
    verdict found = {best_of(ladder, count)};
    found.uncertainty += allowed;
    if (std::abs(found.residual) > found.uncertainty)
      found.kind = verdict::differs;
    else if (!has_slopes)
      found.kind =
          found.uncertainty <= size / 4 ? verdict::differs : verdict::undecided;
    else if (size == 0 || found.uncertainty <= size / 4)
      found.kind = verdict::agrees;
    return found;
  }

  void check_entry(std::size_t i) {
    double length = length_of(i);
    verdict found = judge({{i, length}});
    // A value that is small by chance needs its neighbours' step.
    if (double longer = usual[cells[i].group];
        found.kind == verdict::undecided && longer > 2 * length)
      found = judge({{i, length = longer}});
    if (!problem.empty())
      return;
    if (found.kind == verdict::agrees) {
      ++result.agreed;
      has_evidence |= slopes[i] != 0;
    } else if (found.kind == verdict::undecided) {
      ++result.undecided;
    } else {
      const replica<Memory> names(f, true, i);
      result.mismatches.push_back(
          {f.arguments[cells[i].argument].name, names.index, names.named,
           slopes[i],
           (is_finite(slopes[i]) ? slopes[i] : 0) + found.residual / length});
    }
  }

  /// Moves all the cells at once. If that shows an error, halves them until one
  /// is left, which it gives.
  std::size_t search(direction way) {
    if (way.empty() || judge(way).kind != verdict::differs)
      return unknown;
    while (way.size() > 1) {
      direction upper(way.begin() + way.size() / 2, way.end());
      way.resize(way.size() / 2);
      if (judge(way).kind != verdict::differs)
        way = std::move(upper);
    }
    return way[0].first;
  }

  void check_argument(std::size_t first, std::size_t end) {
    std::vector<std::size_t> finite, chosen;
    direction all;
    for (std::size_t i = first; i < end; ++i) {
      if (!is_finite(x[i]))
        continue;
      finite.push_back(i);
      if (is_finite(slopes[i]))
        all.emplace_back(i, length_of(i) * random_factor());
      else if (chosen.size() <= options.entries / 4)
        chosen.push_back(i);
    }
    if (finite.size() <= options.entries) {
      chosen = finite;
    } else {
      // Both ends, where errors are most common, and one from each stretch.
      const std::size_t stretches =
          std::max<std::size_t>(options.entries, 2) - 2;
      chosen.insert(chosen.end(), {finite.front(), finite.back()});
      for (std::size_t k = 0; k < stretches; ++k)
        chosen.push_back(finite[k * finite.size() / stretches +
                                random() % (finite.size() / stretches)]);
      if (std::size_t suspect = search(std::move(all)); suspect != unknown)
        chosen.push_back(suspect);
    }
    std::sort(chosen.begin(), chosen.end());
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    const std::size_t undecided = result.undecided;
    for (std::size_t i : chosen)
      check_entry(i);
    if (!chosen.empty() && result.undecided - undecided == chosen.size())
      notes += "\n  no entry of '" + f.arguments[cells[first].argument].name +
               "' could be decided";
  }

  /// Differences move a buffer under all of its names.
  void note_second_names() {
    for (const auto &selected : f.arguments)
      for (const auto &other : f.arguments)
        if (selected.is_selected && !other.is_selected && other.first &&
            other.first == selected.first && other.passing != other.value &&
            selected.passing != selected.value)
          notes += "\n  '" + other.name + "' is the memory of '" +
                   selected.name +
                   "' but is not selected; select both, or "
                   "pass a copy";
  }

  void conclude() {
    const std::string name = f.name;
    const std::size_t wrong = result.mismatches.size();
    if (problem.empty() && wrong == 0 && result.undecided != 0 && !has_evidence)
      problem = "its finite differences do not settle; the function may keep "
                "state, be at a kink or be too noisy";
    if (!problem.empty()) {
      result.message = "cannot check " + name + ": " + problem;
      return;
    }
    result.passed = wrong == 0;
    result.message = name + (wrong ? " disagrees" : " agrees") +
                     " with finite differences in " +
                     std::to_string(wrong ? wrong : result.agreed) + " of " +
                     std::to_string(wrong + result.agreed + result.undecided) +
                     " entries";
    if (wrong && weights.size() - (f.epsilon == 0) > 1)
      result.message += ", for a random sum of the outputs";
    constexpr std::size_t shown = 4; // For each argument.
    for (std::size_t k = 0; k < wrong; ++k) {
      const auto &each = result.mismatches[k];
      if (k >= shown && result.mismatches[k - shown].argument == each.argument)
        continue;
      char figures[80];
      std::snprintf(figures, sizeof figures,
                    ": gradient %.7g, finite difference %.7g", each.gradient,
                    each.finite_difference);
      result.message += "\n  " + each.entry + figures;
    }
    if (wrong)
      note_second_names();
    result.message += notes;
    if (std::any_of(slopes.begin(), slopes.end(),
                    [](double slope) { return !is_finite(slope); }))
      result.message +=
          "\n  the gradient is not finite; compile with "
          "-fplugin-arg-clad--fcheck-finite to see where that starts";
    else if (wrong && f.narrow)
      result.message += f.narrow([this] { run_gradient(); });
  }

  const subject<Memory> &f;
  const check_options &options;
  std::uint64_t state;
  std::unique_ptr<replica<Memory>> work;
  /// Only their kinds count, as each replica has its own addresses.
  std::vector<cell> cells;
  std::size_t group_count = 0;
  /// For each cell: the caller's value, that at the start of the last run while
  /// outputs are sought, and the gradient.
  numbers x, before, slopes;
  /// For each group.
  numbers usual, usual_slopes;
  std::vector<std::size_t> outputs;
  /// For each output and then the result.
  numbers weights, centre;
  /// Of the coarsest output.
  double epsilon = 0;
  bool has_evidence = false;
  std::string problem, notes;
  check_result result;
};

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_CHECKER_H
