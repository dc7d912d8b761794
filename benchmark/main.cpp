// Checks and then times each kernel's gradient, beside its primal and an
// adjoint written by hand.
#include "cuda_check.h"
#include "measure.h"
#include "report.h"

#include <charconv>
#include <fstream>
#include <iostream>

namespace {

struct Options {
  bool help = false, tiny = false;
  int runs = 0; // Zero for the default.
  std::string json_path;
  std::vector<std::string> kernels;
};

void print_usage() {
  std::cout << "usage: clad-benchmark [--tiny] [--runs N] [--json FILE] "
               "[KERNEL...]\n\n"
               "  --tiny       sizes for clad-sim, whose times mean nothing\n"
               "  --runs N     timed runs of each variant (15; 1 if tiny)\n"
               "  --json FILE  write the JSON there instead of printing it\n\n"
               "kernels:";
  for (const auto &workload : bench::workloads())
    std::cout << ' ' << workload.first;
  std::cout << '\n';
}

int parse_runs(const std::string &text) {
  int runs = 0;
  const char *end = text.data() + text.size();
  if (std::from_chars(text.data(), end, runs).ptr != end || runs < 1)
    throw std::runtime_error("--runs takes a positive number, not '" + text +
                             "'");
  return runs;
}

Options parse_options(int argc, char **argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    std::string argument = argv[i];
    auto value = [&]() -> std::string {
      if (++i == argc)
        throw std::runtime_error(argument + " needs a value");
      return argv[i];
    };
    if (argument == "--help")
      options.help = true;
    else if (argument == "--tiny")
      options.tiny = true;
    else if (argument == "--runs")
      options.runs = parse_runs(value());
    else if (argument == "--json")
      options.json_path = value();
    else if (bench::workloads().count(argument))
      options.kernels.push_back(argument);
    else
      throw std::runtime_error("unknown option or kernel '" + argument +
                               "'; try --help");
  }
  if (options.runs == 0)
    options.runs = options.tiny ? 1 : 15;
  if (options.kernels.empty())
    for (const auto &workload : bench::workloads())
      options.kernels.push_back(workload.first);
  return options;
}

std::string card_name() {
  cudaDeviceProp properties;
  bench::cuda_check(cudaGetDeviceProperties(&properties, 0), "no usable GPU");
  return properties.name;
}

// Returns whether every check passed.
bool run(const Options &options) {
  bench::Report report{card_name(), options.tiny, {}};
  // Opened first, so that a bad path does not waste the whole run.
  std::ofstream file;
  if (!options.json_path.empty())
    file.open(options.json_path);
  std::ostream &json = options.json_path.empty() ? std::cout : file;
  if (!json)
    throw std::runtime_error("cannot write " + options.json_path);

  bool passed = true;
  for (const std::string &name : options.kernels) {
    std::cerr << "measuring " << name << '\n';
    report.results.push_back(bench::measure(name, bench::workloads().at(name),
                                            options.tiny, options.runs));
    passed &= report.results.back().failures.empty();
  }
  bench::write_json(json, report);
  bench::write_table(std::cout, report);
  if (!json.flush())
    throw std::runtime_error("cannot write the JSON");
  return passed;
}

} // namespace

int main(int argc, char **argv) {
  try {
    Options options = parse_options(argc, argv);
    if (options.help) {
      print_usage();
      return 0;
    }
    return run(options) ? 0 : 1;
  } catch (const std::runtime_error &error) {
    std::cerr << "clad-benchmark: " << error.what() << '\n';
    return 2;
  }
}
