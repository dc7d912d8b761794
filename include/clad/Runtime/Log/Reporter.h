//===- Reporter.h - Collects the report of one call -------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_REPORTER_H
#define CLAD_RUNTIME_LOG_REPORTER_H

#include "clad/Runtime/Log/Buffers.h"
#include "clad/Runtime/Log/Report.h"

namespace clad::detail {

/// It does nothing unless the user wants a report.
class reporter {
public:
  reporter(const char *name, log_backend &memory)
      : name_(name), memory_(memory) {}

  bool is_on() const { return is_on_; }

  void note_logged(const char *step) {
    if (is_on_)
      ++row_of(step).logged;
  }

  /// Runs \p work, which reverses a step or else replays it.
  template <class Work>
  log_status time(const char *step, bool is_replay, Work work) {
    if (!is_on_)
      return work();
    report::steps &row = row_of(step);
    ++(is_replay ? row.replayed : row.reversed);
    return memory_.time(work, is_replay ? row.replay_ms : row.reverse_ms);
  }

  /// A copy of \p b has been made, or else dropped. \p used is all that is
  /// saved.
  void note_copy(const buffer &b, bool is_made, std::size_t used) {
    if (!is_on_)
      return;
    most_used_ = std::max(most_used_, used);
    // It may get its name only later.
    kind *&own = kind_of_[&b];
    if (!own)
      own = &kinds_[{b.reader, b.parameter, b.bytes}];
    kind &all = *own;
    all.held += is_made ? 1 : -1;
    all.made += is_made;
    all.most = std::max(all.most, all.held);
  }

  log_status deliver() {
    if (!std::exchange(is_on_, false))
      return {};
    CLAD_DETAIL_TRY(memory_.finish_timing());
    report whole = {name_, {rows_.begin(), rows_.end()}};
    for (const auto &[key, all] : kinds_)
      whole.buffers.push_back({std::get<0>(key), std::get<1>(key),
                               std::get<2>(key), all.made, all.most});
    whole.adjoint_bytes = memory_.adjoint_bytes();
    whole.saved_bytes = most_used_;
    whole.bytes_on_host = memory_.bytes_away();
    if (report_callback())
      report_callback()(whole);
    else
      whole.print();
    return {};
  }

private:
  struct kind {
    std::size_t made = 0, held = 0, most = 0;
  };

  report::steps &row_of(const char *step) {
    for (report::steps &row : rows_)
      if (!std::strcmp(row.name, step))
        return row;
    return rows_.emplace_back(report::steps{step});
  }

  const char *name_;
  log_backend &memory_;
  bool is_on_ = report_callback() || std::getenv("CLAD_REPORT");
  std::deque<report::steps> rows_;
  std::map<std::tuple<const char *, const char *, std::size_t>, kind> kinds_;
  std::map<const buffer *, kind *> kind_of_;
  std::size_t most_used_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_REPORTER_H
