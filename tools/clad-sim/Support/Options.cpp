//===- Options.cpp - Command-line options ---------------------------------===//

#include "Support/Options.h"

#include "Support/Report.h"

#include <charconv>
#include <cstdlib>
#include <optional>
#include <sstream>

namespace clad::sim {
namespace {

struct NumericOption {
  std::string_view Name;
  uint64_t Options::*Field;
  uint64_t Min, Max;
};

constexpr NumericOption NumericOptions[] = {
    {"--seed", &Options::Seed, 0, UINT64_MAX},
    {"--memory", &Options::MemoryBytes, 0, uint64_t(128) << 30},
    {"--fail-alloc", &Options::FailAllocation, 1, UINT64_MAX},
    {"--fail-launch", &Options::FailLaunch, 1, UINT64_MAX},
    {"--sms", &Options::Multiprocessors, 1, 256},
    {"--devices", &Options::Devices, 1, MaxDevices}};

std::optional<uint64_t> parseNumber(std::string_view Text) {
  unsigned Shift = 0;
  size_t Unit = Text.empty() ? std::string_view::npos
                             : std::string_view("KMG").find(Text.back());
  if (Unit != std::string_view::npos) {
    Shift = 10 * (Unit + 1);
    Text.remove_suffix(1);
  }
  uint64_t Value = 0;
  const char *Begin = Text.data();
  const char *End = Begin + Text.size();
  auto [Stop, Error] = std::from_chars(Begin, End, Value);
  if (Error != std::errc() || Stop != End || Value > UINT64_MAX >> Shift)
    return std::nullopt;
  return Value << Shift;
}

const NumericOption *findNumeric(std::string_view Name) {
  for (const NumericOption &Option : NumericOptions)
    if (Option.Name == Name)
      return &Option;
  return nullptr;
}

} // namespace

size_t parseOptions(const std::vector<std::string> &Words, Options &Result,
                    std::string &Error) {
  size_t Next = 0;
  while (Error.empty() && Next < Words.size() && Words[Next][0] == '-' &&
         Words[Next] != "--") {
    std::string_view Word = Words[Next++];
    std::string_view Name = Word.substr(0, Word.find('='));
    if (Word == "--stats") {
      Result.Stats = true;
    } else if (Word == "--leak-check") {
      Result.LeakCheck = true;
    } else if (Word == "--no-race-check") {
      Result.RaceCheck = false;
    } else if (Word == "--no-peer-access") {
      Result.PeerAccess = false;
    } else if (Word == "--no-concurrent-managed-access") {
      Result.ConcurrentManagedAccess = false;
    } else if (const NumericOption *Option = findNumeric(Name)) {
      std::string_view Text;
      if (Name != Word)
        Text = Word.substr(Name.size() + 1);
      else if (Next < Words.size())
        Text = Words[Next++];
      std::optional<uint64_t> Value = parseNumber(Text);
      if (Value && *Value >= Option->Min && *Value <= Option->Max)
        Result.*Option->Field = *Value;
      else
        Error = quote(Name) +
                format(" needs a number from %lu to %lu, not ", Option->Min,
                       Option->Max) +
                quote(Text);
    } else {
      Error = "unknown option " + quote(Word);
    }
  }
  return Next;
}

Options optionsFromEnvironment() {
  const char *Text = std::getenv(OptionsVariable);
  std::istringstream Stream(Text ? Text : "");
  std::vector<std::string> Words;
  for (std::string Word; Stream >> Word;)
    Words.push_back(Word);
  Options Result;
  std::string Error;
  size_t Used = parseOptions(Words, Result, Error);
  if (Error.empty() && Used < Words.size())
    Error = "unknown option " + quote(Words[Used]);
  if (!Error.empty())
    reportUnsupported(Error + " in " + OptionsVariable);
  return Result;
}

} // namespace clad::sim
