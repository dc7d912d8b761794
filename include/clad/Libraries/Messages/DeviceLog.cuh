//===- DeviceLog.cuh - The messages of a host program -----------*- C++ -*-===//
//
// What enters or leaves memory of CUDA's is a copy in the program's own log.
// That saves what is overwritten, and can repeat an arrival by itself.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH
#define CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH

#include "clad/Libraries/Messages/Log.h"
#include "clad/Runtime/Host/Reverse.cuh"

namespace clad::detail {

class device_message_log final : public message_log, message_log::copier {
public:
  explicit device_message_log(device_program &program)
      : program(static_cast<reverse_program &>(program)) {}
  device_message_log(const device_message_log &) = delete;
  device_message_log &operator=(const device_message_log &) = delete;
  ~device_message_log() override {
    nccl.reset();
    for (auto [device, stream] : streams_)
      if (stream)
        program.destroy(stream);
  }

  reverse_program &program;

  bool has_failed() const override { return program.has_failed(); }
  void fail(const char *why) override {
    if (!has_failed())
      program.check(program.context().refuse(why));
  }

  char *adjoint_of(pointer_pair pointer) override {
    return pointer.primal && pointer.shadow == pointer.primal
               ? static_cast<char *>(program.host_adjoint_of(pointer.primal))
               : pointer.shadow;
  }

  copier *copier_for(const void *pointer) override {
    return allocation_if_any(pointer).bytes ? this : nullptr;
  }

  /// Logs the copy between \p buffer and \p other, which is a message.
  transfer *carry(pointer_pair buffer, char *other, const strip &s, lane stream,
                  cell_layout layout, bool is_arrival,
                  transfer::carrier moved_by) {
    // The reverse says where the message's adjoint is, so any shadow will do.
    bool has_reals = !layout.runs.empty();
    transfer_side inside(buffer.primal, has_reals ? buffer.shadow : nullptr,
                         s.pitch),
        outside(other, has_reals ? other + 1 : nullptr, s.pitch);
    return program.carry(is_arrival ? inside : outside,
                         is_arrival ? outside : inside, s.width, s.rows, stream,
                         std::move(layout), moved_by);
  }

  void reverse_copy(char *adjoint, bool is_arrival) override {
    program.reverse(is_arrival ? nullptr : adjoint,
                    is_arrival ? adjoint : nullptr);
  }

private:
  void copy(pointer_pair buffer, char *host, const strip &s,
            bool is_arrival) override {
    cell_layout layout = {1, {}};
    if (s.real_bytes)
      layout = {s.real_bytes, {{0, 1, s.real_bytes, 'f'}}};
    carry(buffer, host, s, stream_for(buffer.primal), std::move(layout),
          is_arrival, transfer::carrier::staging);
  }

  /// One that waits for none of the user's, as a call of MPI does not.
  lane stream_for(const void *pointer) {
    device_guard guard;
    if (int owner = device_of(pointer); owner != any_device)
      select_device(owner);
    cudaStream_t &stream = streams_[current_device()];
    if (!stream)
      program.check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return {stream, current_device()};
  }

  std::map<int, cudaStream_t> streams_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH
