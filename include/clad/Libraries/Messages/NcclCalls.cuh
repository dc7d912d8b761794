//===- NcclCalls.cuh - NCCL, as generated code calls it ---------*- C++ -*-===//
//
// A group is reversed where it ends, by a group of the transposed calls in the
// opposite order. A call outside any is a group of its own. Adjoints stay on
// the device, in the primal's type, and use its communicator and its stream.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_NCCLCALLS_CUH
#define CLAD_LIBRARIES_MESSAGES_NCCLCALLS_CUH

#include "clad/Libraries/Messages/NcclGroup.cuh"

namespace clad::detail {

/// The plugin looks for this name.
inline constexpr bool nccl_runtime_is_included = true;

struct nccl_traffic : message_library {
  explicit nccl_traffic(device_message_log &log) : log(log) {}
  nccl_traffic(const nccl_traffic &) = delete;
  nccl_traffic &operator=(const nccl_traffic &) = delete;
  ~nccl_traffic() override {
    if (!destroyed.empty())
      log.program.context().streams.synchronize();
    for (ncclComm_t comm : destroyed)
      ncclCommDestroy(comm);
  }

  void turn() override {
    if (depth > 0)
      log.fail("it returns inside a group of NCCL's");
  }

  device_message_log &log;
  int depth = 0;
  std::vector<nccl_operation> group;
  /// The reverse sweep still needs them.
  std::vector<ncclComm_t> destroyed;
};

/// Each method stands for NCCL's function of that name.
class nccl_call {
public:
  nccl_call(message_end sent, message_end received)
      : sent_(std::move(sent)), received_(std::move(received)) {
    log_.open_call();
  }

  ncclResult_t group_start() {
    ++traffic_.depth;
    return ncclGroupStart();
  }
  ncclResult_t group_end() {
    if (traffic_.depth == 0)
      log_.fail("it ends a group of NCCL's that was started before the call");
    else if (--traffic_.depth == 0)
      return launch(ncclGroupEnd);
    return ncclGroupEnd();
  }

  ncclResult_t all_reduce(const void *from, void *to, std::size_t count,
                          ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                          cudaStream_t stream) {
    return submit(
        {kind::all_reduce, count, type, op, 0, comm}, from, to, stream,
        [&] { return ncclAllReduce(from, to, count, type, op, comm, stream); });
  }
  ncclResult_t reduce(const void *from, void *to, std::size_t count,
                      ncclDataType_t type, ncclRedOp_t op, int root,
                      ncclComm_t comm, cudaStream_t stream) {
    return submit(
        {kind::reduce, count, type, op, root, comm}, from, to, stream, [&] {
          return ncclReduce(from, to, count, type, op, root, comm, stream);
        });
  }
  ncclResult_t reduce_scatter(const void *from, void *to, std::size_t count,
                              ncclDataType_t type, ncclRedOp_t op,
                              ncclComm_t comm, cudaStream_t stream) {
    return submit({kind::reduce_scatter, count, type, op, 0, comm}, from, to,
                  stream, [&] {
                    return ncclReduceScatter(from, to, count, type, op, comm,
                                             stream);
                  });
  }
  ncclResult_t broadcast(const void *from, void *to, std::size_t count,
                         ncclDataType_t type, int root, ncclComm_t comm,
                         cudaStream_t stream) {
    return submit({kind::broadcast, count, type, ncclSum, root, comm}, from, to,
                  stream, [&] {
                    return ncclBroadcast(from, to, count, type, root, comm,
                                         stream);
                  });
  }
  ncclResult_t bcast(void *buffer, std::size_t count, ncclDataType_t type,
                     int root, ncclComm_t comm, cudaStream_t stream) {
    return broadcast(buffer, buffer, count, type, root, comm, stream);
  }
  ncclResult_t all_gather(const void *from, void *to, std::size_t count,
                          ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
    return submit(
        {kind::all_gather, count, type, ncclSum, 0, comm}, from, to, stream,
        [&] { return ncclAllGather(from, to, count, type, comm, stream); });
  }
  ncclResult_t send(const void *from, std::size_t count, ncclDataType_t type,
                    int peer, ncclComm_t comm, cudaStream_t stream) {
    return submit(
        {kind::send, count, type, ncclSum, peer, comm}, from, nullptr, stream,
        [&] { return ncclSend(from, count, type, peer, comm, stream); });
  }
  ncclResult_t recv(void *to, std::size_t count, ncclDataType_t type, int peer,
                    ncclComm_t comm, cudaStream_t stream) {
    return submit(
        {kind::recv, count, type, ncclSum, peer, comm}, nullptr, to, stream,
        [&] { return ncclRecv(to, count, type, peer, comm, stream); });
  }

  ncclResult_t comm_destroy(ncclComm_t comm) {
    traffic_.destroyed.push_back(comm);
    return ncclSuccess;
  }
  /// To destroy it will do that too.
  static ncclResult_t comm_finalize(ncclComm_t) { return ncclSuccess; }

private:
  using kind = nccl_operation::kind_type;

  static nccl_traffic &traffic_of(device_message_log &log) {
    if (!log.nccl)
      log.nccl = std::make_unique<nccl_traffic>(log);
    return static_cast<nccl_traffic &>(*log.nccl);
  }

  ncclResult_t checked(ncclResult_t status) {
    if (status != ncclSuccess)
      log_.fail(status == ncclInProgress
                    ? "a communicator of NCCL's is non-blocking"
                    : "a call of NCCL failed");
    return status;
  }

  ncclResult_t submit(nccl_operation op, const void *from, void *to,
                      cudaStream_t stream,
                      const std::function<ncclResult_t()> &primal) {
    if (!op.locate(stream))
      return checked(primal());
    op.describe(op.sent, from, sent_, log_);
    op.describe(op.received, to, received_, log_);
    traffic_.group.push_back(std::move(op));
    return traffic_.depth > 0 ? checked(primal()) : launch(primal);
  }

  ncclResult_t launch(const std::function<ncclResult_t()> &primal) {
    auto group =
        std::make_shared<nccl_group>(log_, std::exchange(traffic_.group, {}));
    group->before_primal();
    ncclResult_t status = checked(primal());
    group->after_primal(status == ncclSuccess);
    if (log_.is_forward)
      group->push_tangents();
    else
      log_.on_reverse([group] { group->reverse(); });
    return status;
  }

  device_message_log &log_ =
      static_cast<device_message_log &>(message_log::current());
  nccl_traffic &traffic_ = traffic_of(log_);
  message_end sent_, received_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_NCCLCALLS_CUH
