// Writes results for people and for programs.
#pragma once

#include "measure.h"

#include <ostream>
#include <string>
#include <vector>

namespace bench {

struct Report {
  std::string card;
  bool tiny;
  std::vector<Result> results;
};

// A Markdown table, followed by the failures.
void write_table(std::ostream &out, const Report &report);
void write_json(std::ostream &out, const Report &report);

} // namespace bench
