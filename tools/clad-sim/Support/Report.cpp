//===- Report.cpp - Messages and exit statuses ----------------------------===//

#include "Support/Report.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>

namespace clad::sim {

std::string format(const char *Format, ...) {
  va_list Args;
  va_start(Args, Format);
  int Length = std::vsnprintf(nullptr, 0, Format, Args);
  va_end(Args);
  std::string Text(std::max(Length, 0), '\0');
  va_start(Args, Format);
  std::vsnprintf(Text.data(), Text.size() + 1, Format, Args);
  va_end(Args);
  return Text;
}

std::string quote(std::string_view Text) {
  return "'" + std::string(Text) + "'";
}

std::string demangle(std::string_view Symbol) {
  std::string Name(Symbol);
  // The demangler also accepts bare types, and would turn 'f' into 'float'.
  if (Symbol.substr(0, 2) != "_Z")
    return Name;
  if (char *Text =
          abi::__cxa_demangle(Name.c_str(), nullptr, nullptr, nullptr)) {
    Name = Text;
    std::free(Text);
  }
  return Name;
}

void print(const std::string &Text) {
  std::fflush(stdout);
  std::fputs(Text.c_str(), stderr);
}

void warn(const std::string &Message) {
  print("clad-sim: warning: " + Message + "\n");
}

// Exit handlers would call back into the runtime in the middle of a launch.
[[noreturn]] static void stop(const std::string &Message, int Status) {
  print("clad-sim: error: " + Message + "\n");
  std::fflush(nullptr);
  std::_Exit(Status);
}

void reportFault(const std::string &Message) { stop(Message, FaultStatus); }

void reportUnsupported(const std::string &Message) {
  stop(Message, UnsupportedStatus);
}

} // namespace clad::sim
