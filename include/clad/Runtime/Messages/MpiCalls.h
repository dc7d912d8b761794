//===- MpiCalls.h - MPI, as generated code calls it -------------*- C++ -*-===//
//
// A receive is reversed where it was completed: it sends its buffer's adjoint
// back. A send is reversed where it was started: it waits for that adjoint.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_MESSAGES_MPICALLS_H
#define CLAD_RUNTIME_MESSAGES_MPICALLS_H

#include "clad/Runtime/Messages/MpiCollectives.h"
#include "clad/Runtime/Messages/MpiMailbox.h"

#ifdef __CUDACC__
#include "clad/Runtime/Messages/DeviceLog.cuh"
#endif

namespace clad::detail {

/// The plugin looks for this name.
inline constexpr bool mpi_runtime_is_included = true;

/// The sends and receives of one call of a gradient.
struct mpi_traffic : message_library {
  struct receive {
    message_side side;
    mpi_envelope envelope;
    bool is_reversed;
  };

  explicit mpi_traffic(message_log &log) : log(log) {}
  mpi_traffic(const mpi_traffic &) = delete;
  mpi_traffic &operator=(const mpi_traffic &) = delete;
  ~mpi_traffic() override {
    outbox.flush();
    for (auto &[request, r] : posted)
      keep_for_ever(r->side);
    for (auto &[request, side] : staged)
      keep_for_ever(side);
    for (auto &[request, side] : abandoned)
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (MPI_Comm &comm : freed)
      MPI_Comm_free(&comm);
  }

  void turn() override {
    std::map<mpi_envelope, long long> counts;
    for (receive &r : receives)
      if (r.is_reversed)
        r.envelope.number = counts[r.envelope]++;
    if (!posted.empty() || !staged.empty())
      log.fail("it returns before it has waited for all its requests");
  }

  /// MPI may use the copy of an open request's buffer at any time.
  static void keep_for_ever(const message_side &side) {
    static std::mutex mutex;
    static std::vector<message_side> kept;
    std::lock_guard<std::mutex> lock(mutex);
    if (side.is_staged())
      kept.push_back(side);
  }

  message_log &log;
  /// In the order in which they were posted.
  std::deque<receive> receives;
  std::map<mpi_envelope, long long> sends;
  /// Requests under way: receives, and sends from a copy on the host. Several
  /// that are complete already may share a handle.
  std::multimap<MPI_Request, receive *> posted;
  std::multimap<MPI_Request, message_side> staged;
  std::vector<std::pair<MPI_Request, message_side>> abandoned;
  /// The reverse sweep still needs them.
  std::vector<MPI_Comm> freed;
  mpi_outbox outbox;
};

/// Each method stands for MPI's function of that name.
class mpi_call : public mpi_collectives {
public:
  using mpi_collectives::mpi_collectives;

  template <class... A> int send(A... arguments) {
    return send_with(MPI_Send, arguments...);
  }
  template <class... A> int bsend(A... arguments) {
    return send_with(MPI_Bsend, arguments...);
  }
  template <class... A> int rsend(A... arguments) {
    return send_with(MPI_Rsend, arguments...);
  }
  template <class... A> int ssend(A... arguments) {
    return send_with(MPI_Ssend, arguments...);
  }
  template <class... A> int isend(A... arguments) {
    return post_with(MPI_Isend, arguments...);
  }
  template <class... A> int ibsend(A... arguments) {
    return post_with(MPI_Ibsend, arguments...);
  }
  template <class... A> int irsend(A... arguments) {
    return post_with(MPI_Irsend, arguments...);
  }
  template <class... A> int issend(A... arguments) {
    return post_with(MPI_Issend, arguments...);
  }

  int recv(void *buffer, int count, MPI_Datatype type, int peer, int tag,
           MPI_Comm comm, MPI_Status *status) {
    MPI_Status found;
    if (takes_anything(peer, tag)) {
      if (int error = probe(peer, tag, comm, &found))
        return error;
      peer = found.MPI_SOURCE;
      tag = found.MPI_TAG;
    }
    receive &r = start_receive(buffer, count, type, peer, tag, comm);
    status = status == MPI_STATUS_IGNORE ? &found : status;
    return complete(
        r, MPI_Recv(r.side.host(), count, type, peer, tag, comm, status),
        *status);
  }

  int irecv(void *buffer, int count, MPI_Datatype type, int peer, int tag,
            MPI_Comm comm, MPI_Request *request) {
    if (peer == MPI_PROC_NULL)
      return MPI_Irecv(buffer, count, type, peer, tag, comm, request);
    receive &r = start_receive(buffer, count, type, peer, tag, comm);
    int error = checked(
        MPI_Irecv(r.side.host(), count, type, peer, tag, comm, request));
    if (!error)
      traffic_.posted.emplace(*request, &r);
    return error;
  }

  int sendrecv(const void *from, int count, MPI_Datatype type, int target,
               int tag, void *to, int to_count, MPI_Datatype to_type,
               int source, int to_tag, MPI_Comm comm, MPI_Status *status) {
    message_side sent = start_send(from, count, type, target, tag, comm);
    receive &r = start_receive(to, to_count, to_type, source, to_tag, comm);
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    return complete(r,
                    MPI_Sendrecv(sent.host(), count, type, target, tag,
                                 r.side.host(), to_count, to_type, source,
                                 to_tag, comm, status),
                    *status);
  }

  int sendrecv_replace(void *buffer, int count, MPI_Datatype type, int target,
                       int tag, int source, int to_tag, MPI_Comm comm,
                       MPI_Status *status) {
    message_side sent = start_send(buffer, count, type, target, tag, comm);
    receive &r = start_receive(buffer, count, type, source, to_tag, comm);
    if (sent.is_staged())
      r.side.share(sent);
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    return complete(r,
                    MPI_Sendrecv_replace(r.side.host(), count, type, target,
                                         tag, source, to_tag, comm, status),
                    *status);
  }

  // A rank that is reversing already may have sent an adjoint.
  int probe(int peer, int tag, MPI_Comm comm, MPI_Status *status) {
    int has_come = 1;
    return skip_adjoints(comm, has_come, status, [&](MPI_Status *found) {
      return MPI_Probe(peer, tag, comm, found);
    });
  }
  int iprobe(int peer, int tag, MPI_Comm comm, int *has_come,
             MPI_Status *status) {
    return skip_adjoints(comm, *has_come, status, [&](MPI_Status *found) {
      return MPI_Iprobe(peer, tag, comm, has_come, found);
    });
  }

  int wait(MPI_Request *request, MPI_Status *status) {
    return await(1, request, status, MPI_STATUS_IGNORE, nullptr, nullptr,
                 [&](MPI_Status *found) { return MPI_Wait(request, found); });
  }
  int test(MPI_Request *request, int *is_done, MPI_Status *status) {
    return await(
        1, request, status, MPI_STATUS_IGNORE, nullptr, nullptr,
        [&](MPI_Status *found) { return MPI_Test(request, is_done, found); });
  }
  int waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
    return await(
        count, requests, statuses, MPI_STATUSES_IGNORE, nullptr, nullptr,
        [&](MPI_Status *found) { return MPI_Waitall(count, requests, found); });
  }
  int testall(int count, MPI_Request *requests, int *is_done,
              MPI_Status *statuses) {
    return await(count, requests, statuses, MPI_STATUSES_IGNORE, nullptr,
                 nullptr, [&](MPI_Status *found) {
                   return MPI_Testall(count, requests, is_done, found);
                 });
  }
  int waitany(int count, MPI_Request *requests, int *index,
              MPI_Status *status) {
    return await(count, requests, status, MPI_STATUS_IGNORE, index, nullptr,
                 [&](MPI_Status *found) {
                   return MPI_Waitany(count, requests, index, found);
                 });
  }
  int testany(int count, MPI_Request *requests, int *index, int *is_done,
              MPI_Status *status) {
    return await(count, requests, status, MPI_STATUS_IGNORE, index, nullptr,
                 [&](MPI_Status *found) {
                   return MPI_Testany(count, requests, index, is_done, found);
                 });
  }
  int waitsome(int count, MPI_Request *requests, int *done, int *indices,
               MPI_Status *statuses) {
    return await(count, requests, statuses, MPI_STATUSES_IGNORE, indices, done,
                 [&](MPI_Status *found) {
                   return MPI_Waitsome(count, requests, done, indices, found);
                 });
  }
  int testsome(int count, MPI_Request *requests, int *done, int *indices,
               MPI_Status *statuses) {
    return await(count, requests, statuses, MPI_STATUSES_IGNORE, indices, done,
                 [&](MPI_Status *found) {
                   return MPI_Testsome(count, requests, done, indices, found);
                 });
  }

  int request_free(MPI_Request *request) {
    auto held = traffic_.staged.extract(*request);
    if (!held)
      return MPI_Request_free(request);
    traffic_.abandoned.emplace_back(std::exchange(*request, MPI_REQUEST_NULL),
                                    held.mapped());
    return MPI_SUCCESS;
  }

  int comm_free(MPI_Comm *comm) {
    traffic_.freed.push_back(std::exchange(*comm, MPI_COMM_NULL));
    return MPI_SUCCESS;
  }

private:
  using receive = mpi_traffic::receive;

  static bool takes_anything(int peer, int tag) {
    return peer == MPI_ANY_SOURCE && tag == MPI_ANY_TAG;
  }

  static mpi_traffic &traffic_of(message_log &log) {
    if (!log.mpi)
      log.mpi = std::make_unique<mpi_traffic>(log);
    return static_cast<mpi_traffic &>(*log.mpi);
  }

  /// The side keeps a staged message alive.
  message_side start_send(const void *buffer, int count, MPI_Datatype handle,
                          int peer, int tag, MPI_Comm comm) {
    if (peer == MPI_PROC_NULL)
      return message_side(buffer);
    if (tag == adjoint_tag())
      log_.fail("a message has the tag MPI_TAG_UB, which adjoints need");
    mpi_type type(handle);
    message_side sent = source(buffer, type, {{0, count}}), logged = sent;
    sent.depart();
    logged.close();
    mpi_envelope envelope = {comm, peer, tag};
    bool is_reversed = type.is_reversed() && sent.shape.bytes();
    if (is_reversed)
      envelope.number = traffic_.sends[envelope]++;
    log_.on_reverse([=, &log = log_, side = std::move(logged)]() mutable {
      packed_reals terms;
      if (is_reversed)
        terms = mpi_inbox::get().await(envelope);
      if (!terms.empty() && side.shape.reals() &&
          terms.size() != side.shape.reals())
        log.fail("the two ends of a message hold different types");
      terms.resize(side.shape.reals());
      side.add(terms.data());
    });
    return sent;
  }

  template <class Send>
  int send_with(Send call, const void *buffer, int count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm) {
    message_side sent = start_send(buffer, count, type, peer, tag, comm);
    return checked(call(sent.host(), count, type, peer, tag, comm));
  }

  template <class Send>
  int post_with(Send call, const void *buffer, int count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    message_side sent = start_send(buffer, count, type, peer, tag, comm);
    int error =
        checked(call(sent.host(), count, type, peer, tag, comm, request));
    if (!error && sent.is_staged())
      traffic_.staged.emplace(*request, std::move(sent));
    return error;
  }

  receive &start_receive(void *buffer, int count, MPI_Datatype handle, int peer,
                         int tag, MPI_Comm comm) {
    if (takes_anything(peer, tag))
      log_.fail("a receive that cannot look first takes any tag from any "
                "source; name one of them");
    mpi_type type(handle);
    receive &r = traffic_.receives.emplace_back(
        receive{peer == MPI_PROC_NULL ? message_side(buffer)
                                      : target(buffer, type, {{0, count}}),
                {comm, peer, tag},
                type.is_reversed()});
    r.side.expect();
    return r;
  }

  int complete(receive &r, int error, MPI_Status &status) {
    int bytes = 0;
    if (!checked(error))
      MPI_Get_count(&status, MPI_BYTE, &bytes);
    // More than an int can count is the whole.
    if (bytes != MPI_UNDEFINED &&
        static_cast<std::size_t>(bytes) < r.side.shape.bytes())
      r.side.shape = r.side.shape.front(bytes);
    r.is_reversed &= r.side.shape.bytes() > 0;
    r.envelope.peer = status.MPI_SOURCE;
    r.envelope.tag = status.MPI_TAG;
    r.side.arrive();
    r.side.close();
    log_.on_reverse([&r, &outbox = traffic_.outbox] {
      packed_reals seeds = r.side.take();
      if (r.is_reversed)
        outbox.answer(r.envelope, std::move(seeds));
    });
    return error;
  }

  template <class Probe>
  static int skip_adjoints(MPI_Comm comm, const int &has_come,
                           MPI_Status *status, Probe look) {
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    for (;; mpi_inbox::get().collect(comm, status->MPI_SOURCE))
      if (int error = look(status);
          error || !has_come || status->MPI_TAG != adjoint_tag())
        return error;
  }

  /// Completes the requests that \p call has set to null. Their statuses are in
  /// the order of \p indices, if there are any; \p listed says how many, or 1.
  int await(int count, const MPI_Request *requests, MPI_Status *statuses,
            const MPI_Status *ignored, const int *indices, const int *listed,
            const std::function<int(MPI_Status *)> &call) {
    std::vector<MPI_Request> before(requests, requests + std::max(count, 0));
    std::vector<MPI_Status> found(before.size() + 1);
    statuses = statuses == ignored ? found.data() : statuses;
    int error = checked(call(statuses));
    for (int i = 0; i < count; ++i) {
      if (requests[i] != MPI_REQUEST_NULL)
        continue;
      if (auto posted = traffic_.posted.extract(before[i]))
        complete(
            *posted.mapped(), error,
            statuses[indices ? std::find(indices,
                                         indices + (listed ? *listed : 1), i) -
                                   indices
                             : i]);
      else
        traffic_.staged.extract(before[i]);
    }
    return error;
  }

  mpi_traffic &traffic_ = traffic_of(log_);
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_MESSAGES_MPICALLS_H
