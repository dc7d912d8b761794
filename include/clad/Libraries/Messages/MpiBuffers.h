//===- MpiBuffers.h - The buffers of one call of MPI ------------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPIBUFFERS_H
#define CLAD_LIBRARIES_MESSAGES_MPIBUFFERS_H

#include "clad/Libraries/Messages/MpiTraffic.h"
#include "clad/Libraries/Messages/MpiTypes.h"

/// Open MPI and MPICH have this, if they are recent.
// NOLINTNEXTLINE(readability-identifier-naming,readability-redundant-declaration)
extern "C" [[gnu::weak]] int MPIX_Query_cuda_support();

namespace clad::detail {

inline bool is_cuda_aware() {
  static const bool answer =
      MPIX_Query_cuda_support && MPIX_Query_cuda_support();
  return answer;
}

class mpi_buffers {
public:
  mpi_buffers(message_end sent, message_end received)
      : sent_(std::move(sent)), received_(std::move(received)) {
    log_.open_call();
  }

protected:
  /// In elements.
  struct block {
    std::ptrdiff_t start, count;
  };
  using blocks = std::vector<block>;

  /// The call's first buffer, and its second. A call may have one for both.
  message_side source(const void *buffer, const mpi_type &type,
                      const blocks &parts) {
    return side(buffer, sent_, &message_log::d_sent, type, parts);
  }
  message_side target(const void *buffer, const mpi_type &type,
                      const blocks &parts) {
    return side(buffer, received_, &message_log::d_received, type, parts);
  }

  int checked(int status) {
    if (status != MPI_SUCCESS)
      log_.fail("a call of MPI failed");
    return status;
  }

  message_log &log_ = message_log::current();
  mpi_traffic &traffic_ = mpi_traffic::of(log_);
  /// Whether MPI can take memory of CUDA's, and we need not read it ourselves.
  bool may_lend_ = is_cuda_aware();

private:
  message_side side(const void *buffer, message_end end,
                    char *message_log::*place, const mpi_type &type,
                    const blocks &parts) {
    bool holds_reals =
        std::any_of(end.elements.runs.begin(), end.elements.runs.end(),
                    [](const cell_run &run) { return run.kind != 'p'; });
    message_shape whole;
    std::vector<int> reals;
    for (auto [start, count] : parts) {
      message_shape part;
      part.append(type.shape, type.extent, start * type.extent, count);
      if (type.has_bytes && holds_reals && buffer)
        part = part.seen_as(end.elements);
      whole.append(part, 0, 0, 1);
      reals.push_back(static_cast<int>(part.reals()));
    }
    if (const char *why = objection(buffer, end, type, whole))
      log_.fail(why);
    bool strays = end.shadow && type.has_displacements &&
                  log_.leaves_argument(buffer, whole);
    if (strays)
      log_.fail("a datatype leads from its buffer into another variable; send "
                "each variable by itself");
    // Its elements may be other variables, whose adjoints are not beside this.
    if (strays || joins_variables(end, type))
      end.shadow = nullptr;
    // Reals that are sent as integers must get their NaNs too.
    if (log_.has_failed() && end.elements.is_uniform() && !type.is_reversed())
      whole = whole.seen_as(end.elements);
    message_side made(log_, buffer, end, place, std::move(whole), may_lend_);
    made.parts = std::move(reals);
    return made;
  }

  static bool joins_variables(const message_end &end, const mpi_type &type) {
    return type.has_struct && end.elements.is_uniform() &&
           end.elements.runs[0].count == 1;
  }

  static const char *objection(const void *buffer, const message_end &end,
                               const mpi_type &type,
                               const message_shape &shape) {
    if (!type.is_known)
      return "a message has a distributed array's or a Fortran kind's datatype";
    if (buffer == MPI_BOTTOM && shape.reals())
      return "a message of floating-point values is addressed from MPI_BOTTOM";
    if (!end.shadow || !shape.bytes())
      return nullptr;
    if (joins_variables(end, type))
      return "a message has a struct type, but its buffer is no struct";
    if (type.has_bytes && !shape.reals() && !end.elements.bytes)
      return "the type of the elements of a message of bytes is unknown; pass "
             "a pointer to that type";
    if (end.elements.is_uniform() && end.elements.runs[0].bytes < sizeof(float))
      return "a message of MPI holds 16-bit values";
    if (end.elements.is_uniform() && !shape.reals())
      return "floating-point values are sent as integers, or packed";
    return nullptr;
  }

  message_end sent_, received_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPIBUFFERS_H
