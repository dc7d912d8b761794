//===- NcclGroup.cuh - Calls of NCCL that run together ----------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_NCCLGROUP_CUH
#define CLAD_LIBRARIES_MESSAGES_NCCLGROUP_CUH

#include "clad/Libraries/Messages/DeviceLog.cuh"

#include <nccl.h>

namespace clad::detail {

struct nccl_operation {
  enum class kind_type : char {
    all_reduce,
    reduce,
    reduce_scatter,
    broadcast,
    all_gather,
    send,
    recv
  };

  struct side {
    std::size_t bytes = 0;
    pointer_pair pointer;
    cell_layout layout = {1, {}};
    /// Its adjoint or its tangent, packed, while that is passed.
    char *adjoint = nullptr;
  };

  kind_type kind;
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
  /// Or the root.
  int peer;
  ncclComm_t comm;

  int rank = 0, size = 0;
  lane stream = {};
  side sent = {}, received = {};
  /// What this rank put into a reduction that is not linear, and what all did.
  char *input = nullptr, *inputs = nullptr;

  /// Finds out how much it moves. False if it is not valid.
  bool locate(cudaStream_t handle) {
    stream.handle = handle;
    if (ncclCommUserRank(comm, &rank) || ncclCommCount(comm, &size) ||
        ncclCommCuDevice(comm, &stream.device))
      return false;
    std::size_t bytes = count * cell().bytes;
    bool is_root = rank == peer;
    if (kind != kind_type::recv && (kind != kind_type::broadcast || is_root))
      sent.bytes = bytes * (kind == kind_type::reduce_scatter ? size : 1);
    if (kind != kind_type::send && (kind != kind_type::reduce || is_root))
      received.bytes = bytes * (kind == kind_type::all_gather ? size : 1);
    return true;
  }

  void describe(side &s, const void *buffer, const message_end &end,
                message_log &log) const {
    s.pointer = {buffer, end.shadow};
    if (cell().kind != 'i')
      s.layout = {cell().bytes, {cell()}};
    else if (is_reversed() && end.elements.bytes)
      s.layout = end.elements;
    else if (end.shadow && s.bytes &&
             (end.elements.is_uniform() || is_reversed()))
      log.fail("NCCL moves floating-point values as integers, or as bytes "
               "whose type is unknown");
    if (cell().kind != 'i' && op > ncclAvg)
      log.fail("a reduction of NCCL's has an operator of the user's");
  }

  /// All ranks agree on this, whatever their buffers hold.
  bool is_reversed() const {
    bool is_direct = kind == kind_type::send || kind == kind_type::recv;
    return count && (cell().kind != 'i' || (is_direct && cell().bytes == 1));
  }
  bool is_linear() const { return op == ncclSum || op >= ncclAvg; }

  cell_run cell() const {
    switch (type) {
    case ncclFloat16:
      return {0, 1, 2, 'f'};
    case ncclBfloat16:
      return {0, 1, 2, 'b'};
    case ncclFloat32:
      return {0, 1, 4, 'f'};
    case ncclFloat64:
      return {0, 1, 8, 'f'};
    case ncclInt32:
    case ncclUint32:
      return {0, 1, 4, 'i'};
    case ncclInt64:
    case ncclUint64:
      return {0, 1, 8, 'i'};
    default:
      return {0, 1, 1, 'i'};
    }
  }

  ncclResult_t gather_inputs() const {
    return inputs ? ncclAllGather(input, inputs, sent.bytes / cell().bytes,
                                  type, comm, stream)
                  : ncclSuccess;
  }

  /// Queues the call that takes the tangents in sent.adjoint, times any slopes,
  /// to received.adjoint.
  ncclResult_t push_tangents() const {
    const char *from = sent.adjoint;
    char *to = received.adjoint;
    ncclRedOp_t sum = op == ncclAvg ? op : ncclSum;
    switch (kind) {
    case kind_type::all_reduce:
      return ncclAllReduce(from, to, count, type, sum, comm, stream);
    case kind_type::reduce:
      return ncclReduce(from, to, count, type, sum, peer, comm, stream);
    case kind_type::reduce_scatter:
      return ncclReduceScatter(from, to, count, type, sum, comm, stream);
    case kind_type::broadcast:
      return ncclBroadcast(from, to, count, type, peer, comm, stream);
    case kind_type::all_gather:
      return ncclAllGather(from, to, count, type, comm, stream);
    case kind_type::send:
      return ncclSend(from, count, type, peer, comm, stream);
    case kind_type::recv:
      break;
    }
    return ncclRecv(to, count, type, peer, comm, stream);
  }

  /// Queues the call that takes received.adjoint to sent.adjoint.
  ncclResult_t transpose() const {
    const char *seeds = received.adjoint;
    char *sums = sent.adjoint;
    if (ncclResult_t status = gather_inputs())
      return status;
    switch (kind) {
    case kind_type::all_reduce:
      return ncclAllReduce(seeds, sums, count, type,
                           op == ncclAvg ? op : ncclSum, comm, stream);
    case kind_type::reduce:
      return ncclBroadcast(seeds, sums, count, type, peer, comm, stream);
    case kind_type::reduce_scatter:
      return ncclAllGather(seeds, sums, count, type, comm, stream);
    case kind_type::broadcast:
      return ncclReduce(seeds, sums, count, type, ncclSum, peer, comm, stream);
    case kind_type::all_gather:
      return ncclReduceScatter(seeds, sums, count, type, ncclSum, comm, stream);
    case kind_type::send:
      return ncclRecv(sums, count, type, peer, comm, stream);
    case kind_type::recv:
      break;
    }
    return ncclSend(seeds, count, type, peer, comm, stream);
  }

  /// Whether transpose() leaves slope() to be applied.
  bool has_slopes() const {
    return inputs || (op == ncclAvg && kind != kind_type::all_reduce);
  }

  /// Of a result in this rank's input, given those of all. Ranks that tie
  /// share it.
  template <class InputOf> double slope(InputOf input_of) const {
    if (op == ncclAvg)
      return 1.0 / size;
    double product = 1, own = input_of(rank);
    int winners = 0;
    for (int other = 0; other < size; ++other) {
      double theirs = input_of(other);
      if (op == ncclProd)
        product *= other == rank ? 1 : theirs;
      else if (other == rank || theirs == own)
        ++winners;
      else if ((theirs > own) == (op == ncclMax))
        return 0;
    }
    return op == ncclProd ? product : 1.0 / winners;
  }
};

class nccl_group {
public:
  nccl_group(device_message_log &log, std::vector<nccl_operation> operations)
      : log_(log), program_(log.program), context_(program_.context()),
        operations_(std::move(operations)) {}

  /// Logs all that the calls read, and then all that they write.
  void before_primal() {
    device_guard guard;
    for (nccl_operation &op : operations_) {
      if (log_.is_forward)
        is_ready_ &= allocate_derivatives(op);
      carry(op, op.sent, /*is_arrival=*/false);
      if (op.is_reversed() && !op.is_linear() &&
          allocate(op, op.input, op.sent.bytes))
        program_.check(cudaMemcpyAsync(op.input, op.sent.pointer.primal,
                                       op.sent.bytes, cudaMemcpyDefault,
                                       op.stream));
    }
    for (nccl_operation &op : operations_)
      if (transfer *arrival = log_.is_forward
                                  ? nullptr
                                  : carry(op, op.received, /*is_arrival=*/true))
        arrivals_.push_back(arrival);
    enter_streams();
  }

  void after_primal(bool has_run) {
    device_guard guard;
    is_ready_ &= has_run;
    for (transfer *arrival : arrivals_)
      program_.check(arrival->keep_delivery());
  }

  void push_tangents() {
    device_guard guard;
    if (is_ready_)
      exchange(&nccl_operation::gather_inputs);
    for (nccl_operation &op : operations_)
      if (is_ready_ && op.inputs)
        program_.check(apply_slopes(op));
    if (is_ready_)
      exchange(&nccl_operation::push_tangents);
    for (nccl_operation &op : operations_) {
      carry(op, op.received, /*is_arrival=*/true);
      release(op);
    }
    program_.hand_back_managed_memory();
  }

  void reverse() {
    device_guard guard;
    std::reverse(operations_.begin(), operations_.end());

    for (nccl_operation &op : operations_) {
      is_ready_ &= allocate_derivatives(op);
      if (op.received.bytes)
        log_.reverse_copy(op.received.adjoint, /*is_arrival=*/true);
    }
    if (is_ready_)
      exchange(&nccl_operation::transpose);
    for (nccl_operation &op : operations_) {
      if (is_ready_ && op.is_reversed() && op.has_slopes())
        program_.check(apply_slopes(op));
      if (op.sent.bytes)
        log_.reverse_copy(op.sent.adjoint, /*is_arrival=*/false);
      release(op);
    }
    program_.hand_back_managed_memory();
  }

private:
  transfer *carry(const nccl_operation &op, const nccl_operation::side &s,
                  bool is_arrival) {

    if (!s.bytes)
      return nullptr;
    device_guard guard;
    select_device(op.stream.device);
    return log_.carry(s.pointer, {nullptr, s.adjoint}, {0, s.bytes, 0},
                      op.stream, s.layout, is_arrival,
                      transfer::carrier::library);
  }

  /// Zeroed, and leaves the operation's stream current.
  bool allocate(const nccl_operation &op, char *&block, std::size_t bytes) {
    return !bytes ||
           (program_.check(context_.streams.before_own(op.stream)) &&
            program_.check(context_.memory.allocate_zeroed(block, bytes)));
  }

  bool allocate_derivatives(nccl_operation &op) {
    return !op.is_reversed() ||
           (allocate(op, op.received.adjoint, op.received.bytes) &&
            allocate(op, op.sent.adjoint, op.sent.bytes) &&
            allocate(op, op.inputs,
                     op.is_linear() ? 0 : op.sent.bytes * op.size));
  }
  void release(nccl_operation &op) {
    for (char **block :
         {&op.sent.adjoint, &op.received.adjoint, &op.input, &op.inputs})
      if (*block)
        context_.memory.release(*block);
  }

  /// The calls must be able to run at the same time, each after our own work.
  void enter_streams() {
    for (const nccl_operation &op : operations_)
      program_.check(context_.streams.before_primal(op.stream));
  }

  void exchange(ncclResult_t (nccl_operation::*call)() const) {
    constexpr int nan_byte = 0xff;
    for (const nccl_operation &op : operations_)
      if (const auto &given = log_.is_forward ? op.sent : op.received;
          log_.has_failed() && given.adjoint &&
          context_.streams.before_own(op.stream) == cudaSuccess)
        cudaMemsetAsync(given.adjoint, nan_byte, given.bytes, op.stream);
    enter_streams();
    bool has_failed = ncclGroupStart();
    for (const nccl_operation &op : operations_)
      has_failed |= op.is_reversed() && (op.*call)();
    if (ncclGroupEnd() || has_failed)
      log_.fail("a call of NCCL failed");
  }

  cudaError_t apply_slopes(const nccl_operation &op) {
    return with_type(op.cell().bytes, op.cell().kind, [&](auto zero) {
      using real = decltype(zero);
      std::size_t count = op.sent.bytes / sizeof(real);
      std::vector<real> sums(count), inputs(op.inputs ? count * op.size : 0);
      CLAD_DETAIL_TRY(
          context_.download(sums.data(), op.sent.adjoint, op.sent.bytes));
      if (op.inputs)
        CLAD_DETAIL_TRY(context_.download(inputs.data(), op.inputs,
                                          op.sent.bytes * op.size));
      for (std::size_t i = 0; i < count; ++i) {
        double slope = op.slope(
            [&](int rank) { return double(inputs[rank * count + i]); });
        sums[i] =
            real(slope == 0 || sums[i] == 0 ? 0 : slope * double(sums[i]));
      }
      CLAD_DETAIL_TRY(context_.streams.before_own(op.stream));
      return cudaMemcpyAsync(op.sent.adjoint, sums.data(), op.sent.bytes,
                             cudaMemcpyDefault, op.stream);
    });
  }

  device_message_log &log_;
  program_call &program_;
  program_context &context_;
  std::vector<nccl_operation> operations_;
  std::vector<transfer *> arrivals_;
  bool is_ready_ = true;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_NCCLGROUP_CUH
