//===- DeviceLog.cuh - The messages of a host program -----------*- C++ -*-===//
//
// What enters or leaves memory of CUDA's is a copy in the program's own log.
// That saves what is overwritten, and can repeat an arrival by itself.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH
#define CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH

#include "clad/Libraries/Messages/Log.h"
#include "clad/Runtime/Host/Call.cuh"

namespace clad::detail {

class device_message_log final : public message_log, message_log::copier {
public:
  explicit device_message_log(host_program &running)
      : message_log(
            static_cast<program_call &>(running.log()).context().is_forward),
        program(static_cast<program_call &>(running.log())), running_(running) {
  }
  device_message_log(const device_message_log &) = delete;
  device_message_log &operator=(const device_message_log &) = delete;
  ~device_message_log() override {
    nccl.reset();
    for (auto [device, stream] : streams_)
      if (stream)
        running_.destroy(stream);
  }

  program_call &program;

  bool has_failed() const override { return program.has_failed(); }
  void fail(const char *why) override {
    if (!has_failed())
      program.check(program.context().refuse(why));
  }

  char *adjoint_of(pointer_pair pointer) override {
    return pointer.primal && pointer.shadow == pointer.primal
               ? static_cast<char *>(running_.host_adjoint_of(pointer.primal))
               : pointer.shadow;
  }

  copier *copier_for(const void *pointer) override {
    return allocation_if_any(pointer).bytes ? this : nullptr;
  }

  /// Logs the copy between \p buffer and \p other, which is a message. Null if
  /// there is no gradient. One to or from the host is made here, and is over on
  /// return.
  transfer *carry(pointer_pair buffer, pointer_pair other, const strip &s,
                  lane stream, cell_layout layout, bool is_arrival,
                  transfer::carrier moved_by) {
    static char elsewhere[2];
    bool has_reals = !layout.runs.empty();
    if (!other.primal)
      other.primal = elsewhere;
    // The reverse says where the message's adjoint is, so any shadow will do.
    if (!is_forward)
      other.shadow = other.primal + 1;
    transfer_side inside(buffer.primal, has_reals ? buffer.shadow : nullptr,
                         s.pitch),
        outside(other.primal, has_reals ? other.shadow : nullptr, s.pitch);
    transfer_side to = is_arrival ? inside : outside,
                  from = is_arrival ? outside : inside;
    auto step =
        std::make_unique<transfer>(program.context(), to, from, 0, s.width,
                                   s.rows, stream, std::move(layout));
    step->moved_by = moved_by;
    return run(std::move(step), [&] {
      if (moved_by != transfer::carrier::staging)
        return cudaSuccess;
      CLAD_DETAIL_TRY(copy_rows({to.pointer.primal, to.pitch},
                                {from.pointer.primal, from.pitch}, s.width,
                                s.rows, stream.handle));
      return cudaStreamSynchronize(stream);
    });
  }

  void reverse_copy(char *adjoint, bool is_arrival) override {
    static_cast<device_program &>(running_).reverse(
        is_arrival ? nullptr : adjoint, is_arrival ? adjoint : nullptr);
  }

private:
  transfer *run(std::unique_ptr<transfer> step,
                const program_call::primal_work &primal) {
    cudaError_t status = cudaSuccess;
    queue q(step->stream.handle);
    program.context().passes_messages = true;
    return program.run(std::move(step), "the copy of a message", q, false,
                       primal, status);
  }

  static cell_layout layout_of(const strip &s) {
    if (s.real_bytes)
      return {s.real_bytes, {{0, 1, s.real_bytes, 'f'}}};
    return {1, {}};
  }

  void copy(pointer_pair buffer, pointer_pair host, const strip &s,
            bool is_arrival) override {
    lane stream = stream_for(buffer.primal);
    carry(buffer, host, s, stream, layout_of(s), is_arrival,
          transfer::carrier::staging);
    if (is_forward)
      program.check(cudaStreamSynchronize(stream));
  }

  void lend(pointer_pair buffer, char *tangent, const strip &s,
            bool is_arrival) override {
    lane stream = stream_for(buffer.primal);
    transfer *logged = carry(buffer, {nullptr, tangent}, s, stream,
                             layout_of(s), is_arrival, transfer::carrier::lent);
    if (logged && is_arrival)
      program.check(logged->keep_delivery());
    if (is_forward)
      program.check(cudaStreamSynchronize(stream));
  }

  /// The library does not wait for the copy that saves what was there.
  void expect(pointer_pair buffer, const strip &s) override {
    if (is_forward)
      return;
    lane stream = stream_for(buffer.primal);
    auto step = std::make_unique<transfer>(
        program.context(), transfer_side(buffer.primal, nullptr, s.pitch),
        transfer_side(), 0, s.width, s.rows, stream, cell_layout());
    step->is_silent = true;
    run(std::move(step), [&] { return cudaStreamSynchronize(stream); });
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

  host_program &running_;
  std::map<int, cudaStream_t> streams_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_DEVICELOG_CUH
