//===- Options.h - Command-line options -----------------------------------===//

#ifndef CLAD_SIM_SUPPORT_OPTIONS_H
#define CLAD_SIM_SUPPORT_OPTIONS_H

#include <cstdint>
#include <string>
#include <vector>

namespace clad::sim {

/// Carries the options from the launcher to the preloaded library.
constexpr const char *OptionsVariable = "CLAD_SIM_OPTIONS";

constexpr unsigned MaxDevices = 8;

struct Options {
  uint64_t Seed = 0;
  uint64_t MemoryBytes = uint64_t(4) << 30;
  uint64_t FailAllocation = 0;
  uint64_t FailLaunch = 0;
  uint64_t Multiprocessors = 2;
  uint64_t Devices = 1;
  bool PeerAccess = true;
  bool ConcurrentManagedAccess = true;
  bool Stats = false;
  bool LeakCheck = false;
  bool RaceCheck = true;
};

/// Reads the options at the front of \p Words and returns how many words they
/// took. A bad option sets \p Error.
size_t parseOptions(const std::vector<std::string> &Words, Options &Result,
                    std::string &Error);

/// Reads OptionsVariable, and stops the process if it is malformed.
Options optionsFromEnvironment();

} // namespace clad::sim

#endif // CLAD_SIM_SUPPORT_OPTIONS_H
