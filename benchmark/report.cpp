#include "report.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <iomanip>

namespace bench {
namespace {

std::array<std::pair<const char *, const Measurement *>, 4>
variants(const Result &result) {
  return {{{"primal", &result.primal},
           {"by_hand", &result.by_hand},
           {"gradient", &result.gradient},
           {"adjoint_only", &result.adjoint_only}}};
}

std::string number(const char *format, double value) {
  char text[64];
  std::snprintf(text, sizeof text, format, value);
  return text;
}

std::string time_cell(const Measurement &measurement) {
  if (!measurement.timing)
    return "FAILED";
  return number("%.3f", measurement.timing->median) +
         number(" (%.3f)", measurement.timing->spread);
}

std::string ratio_cell(const Measurement &a, const Measurement &b) {
  if (!a.timing || !b.timing || b.timing->median <= 0)
    return "-";
  return number("%.2f", a.timing->median / b.timing->median);
}

constexpr std::array<int, 7> kWidths = {13, 15, 15, 16, 16, 8, 9};

void write_row(std::ostream &out,
               const std::array<std::string, kWidths.size()> &cells) {
  for (size_t i = 0; i < cells.size(); ++i)
    out << "| " << (i == 0 ? std::left : std::right) << std::setw(kWidths[i])
        << cells[i] << ' ';
  out << "|\n";
}

void write_json_measurement(std::ostream &out, const Measurement &measurement) {
  const char *separator = "";
  out << '{';
  if (const auto &t = measurement.timing) {
    out << "\"median_ms\": " << t->median << ", \"spread_ms\": " << t->spread
        << ", \"min_ms\": " << t->min << ", \"max_ms\": " << t->max
        << ", \"runs\": " << t->runs;
    separator = ", ";
  }
  // JSON cannot spell an infinite error.
  if (measurement.error && std::isfinite(*measurement.error))
    out << separator << "\"error\": " << *measurement.error;
  out << '}';
}

void write_json_result(std::ostream &out, const Result &result) {
  out << "    {\n      \"name\": " << std::quoted(result.name) << ",\n";
  for (const auto &[name, measurement] : variants(result)) {
    out << "      " << std::quoted(name) << ": ";
    write_json_measurement(out, *measurement);
    out << ",\n";
  }
  out << "      \"failures\": [";
  for (size_t i = 0; i < result.failures.size(); ++i)
    out << (i > 0 ? ", " : "") << std::quoted(result.failures[i]);
  out << "]\n    }";
}

} // namespace

void write_table(std::ostream &out, const Report &report) {
  out << report.card << (report.tiny ? ", tiny sizes" : "")
      << ". Median (interquartile range) in ms; the ratios are "
         "adjoint_only's.\n\n";
  write_row(out, {"kernel", "primal", "by hand", "gradient", "adjoint_only",
                  "/ primal", "/ by hand"});
  for (int width : kWidths)
    out << '|' << std::string(width + 2, '-');
  out << "|\n";
  for (const Result &r : report.results)
    write_row(out, {r.name, time_cell(r.primal), time_cell(r.by_hand),
                    time_cell(r.gradient), time_cell(r.adjoint_only),
                    ratio_cell(r.adjoint_only, r.primal),
                    ratio_cell(r.adjoint_only, r.by_hand)});
  for (const Result &result : report.results)
    for (const std::string &failure : result.failures)
      out << "FAIL " << result.name << ": " << failure << '\n';
}

void write_json(std::ostream &out, const Report &report) {
  out << "{\n  \"card\": " << std::quoted(report.card)
      << ",\n  \"size\": " << (report.tiny ? "\"tiny\"" : "\"full\"")
      << ",\n  \"kernels\": [\n";
  for (size_t i = 0; i < report.results.size(); ++i) {
    out << (i > 0 ? ",\n" : "");
    write_json_result(out, report.results[i]);
  }
  out << "\n  ]\n}\n";
}

} // namespace bench
