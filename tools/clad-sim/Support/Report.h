//===- Report.h - Messages and exit statuses ------------------------------===//

#ifndef CLAD_SIM_SUPPORT_REPORT_H
#define CLAD_SIM_SUPPORT_REPORT_H

#include <string>
#include <string_view>

namespace clad::sim {

/// A check found a fault in the program.
constexpr int FaultStatus = 66;
/// The simulator cannot run the program, which may well be correct.
constexpr int UnsupportedStatus = 69;

[[gnu::format(printf, 1, 2)]] std::string format(const char *Format, ...);
std::string quote(std::string_view Text);
std::string demangle(std::string_view Symbol);

/// Writes to standard error, after whatever the program has printed so far.
void print(const std::string &Text);
void warn(const std::string &Message);
[[noreturn]] void reportFault(const std::string &Message);
[[noreturn]] void reportUnsupported(const std::string &Message);

} // namespace clad::sim

#endif // CLAD_SIM_SUPPORT_REPORT_H
