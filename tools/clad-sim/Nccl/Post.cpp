//===- Post.cpp - Bytes on their way between ranks ------------------------===//

#include "Nccl/Post.h"

#include "Support/Report.h"

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace clad::sim {

static std::string pathOf(const std::string &Address) {
  std::error_code Error;
  return std::filesystem::temp_directory_path(Error) /
         ("clad-sim-nccl-" + Address);
}

void post(const std::string &Address, const std::string &Bytes) {
  std::string Path = pathOf(Address), Draft = Path + ".part";
  std::ofstream File(Draft, std::ios::binary);
  File << Bytes;
  File.close();
  if (!File || std::rename(Draft.c_str(), Path.c_str()))
    reportUnsupported("cannot write " + quote(Path));
}

std::optional<std::string> collect(const std::string &Address) {
  using Clock = std::chrono::steady_clock;
  std::string Path = pathOf(Address);
  for (auto End = Clock::now() + std::chrono::minutes(1); Clock::now() < End;) {
    if (std::ifstream File{Path, std::ios::binary}) {
      std::ostringstream Contents;
      Contents << File.rdbuf();
      std::remove(Path.c_str());
      return Contents.str();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return std::nullopt;
}

} // namespace clad::sim
