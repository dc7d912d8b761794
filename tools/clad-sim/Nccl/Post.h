//===- Post.h - Bytes on their way between ranks --------------------------===//
//
// Ranks may be processes, so each message is a temporary file until it is read.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_SIM_NCCL_POST_H
#define CLAD_SIM_NCCL_POST_H

#include <optional>
#include <string>

namespace clad::sim {

/// Never waits.
void post(const std::string &Address, const std::string &Bytes);
/// Nothing, if the message does not come within a minute.
std::optional<std::string> collect(const std::string &Address);

} // namespace clad::sim

#endif // CLAD_SIM_NCCL_POST_H
