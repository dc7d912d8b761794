//===- MpiCalls.h - MPI, as generated code calls it -------------*- C++ -*-===//
//
// A receive is reversed where it was completed: it sends its buffer's adjoint
// back. A send is reversed where it was started: it waits for that adjoint. A
// tangent is sent where the send starts, and awaited where the receive
// completes.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPICALLS_H
#define CLAD_LIBRARIES_MESSAGES_MPICALLS_H

#include "clad/Libraries/Messages/MpiCollectives.h"

#ifdef __CUDACC__
#include "clad/Libraries/Messages/DeviceLog.cuh"
#endif

namespace clad::detail {

/// The plugin looks for this name.
inline constexpr bool mpi_runtime_is_included = true;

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
    if (peer == MPI_ANY_SOURCE || (tag == MPI_ANY_TAG && log_.is_forward)) {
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
    departure sent = start_send(from, count, type, target, tag, comm);
    receive &r = start_receive(to, to_count, to_type, source, to_tag, comm);
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    return complete(r,
                    MPI_Sendrecv(sent.side.host(), count, type,
                                 after_copy(sent, count, type, target), tag,
                                 r.side.host(), to_count, to_type, source,
                                 to_tag, comm, status),
                    *status);
  }

  int sendrecv_replace(void *buffer, int count, MPI_Datatype type, int target,
                       int tag, int source, int to_tag, MPI_Comm comm,
                       MPI_Status *status) {
    departure sent = start_send(buffer, count, type, target, tag, comm);
    receive &r = start_receive(buffer, count, type, source, to_tag, comm);
    if (sent.side.is_staged())
      r.side.share(sent.side);
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    return complete(r,
                    MPI_Sendrecv_replace(r.side.host(), count, type,
                                         after_copy(sent, count, type, target),
                                         tag, source, to_tag, comm, status),
                    *status);
  }

  // Another rank may have sent a greeting, or already an adjoint.
  int probe(int peer, int tag, MPI_Comm comm, MPI_Status *status) {
    int has_come = 1;
    return skip_own(comm, has_come, status, [&](MPI_Status *found) {
      return MPI_Probe(peer, tag, comm, found);
    });
  }
  int iprobe(int peer, int tag, MPI_Comm comm, int *has_come,
             MPI_Status *status) {
    return skip_own(comm, *has_come, status, [&](MPI_Status *found) {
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

  struct departure {
    /// It keeps a staged message alive.
    message_side side;
    /// Of the stream, if this is its first message.
    mpi_greetings::serial greeting = 0;
  };

  void check_tag(int tag) {
    if (tag >= greeting_tag())
      log_.fail("a message has the tag MPI_TAG_UB or the one below, which "
                "gradients need; use a smaller tag");
  }

  departure start_send(const void *buffer, int count, MPI_Datatype handle,
                       int peer, int tag, MPI_Comm comm) {
    if (peer == MPI_PROC_NULL)
      return {message_side(buffer)};
    check_tag(tag);
    mpi_type type(handle);
    departure sent = {source(buffer, type, {{0, count}})};
    message_side logged = sent.side;
    sent.side.depart();
    logged.close();
    mpi_stream stream = {comm, peer, tag};
    long long number = -1;
    if (type.is_reversed() && logged.shape.bytes() && tag < greeting_tag()) {
      mpi_tally &tally = traffic_.sent[stream];
      number = tally.messages++;
      if (number == 0)
        sent.greeting = tally.id = mpi_greetings::get().greet(stream);
    }
    if (log_.is_forward) {
      if (number >= 0)
        traffic_.outbox.answer(stream, {-traffic_.sent[stream].id}, number,
                               sent.side.tangents());
      return sent;
    }
    log_.on_reverse(
        [=, &traffic = traffic_, side = std::move(logged)]() mutable {
          packed_reals terms;
          if (number >= 0)
            terms = traffic.await(stream, number);
          if (!terms.empty() && side.shape.reals() &&
              terms.size() != side.shape.reals())
            traffic.log.fail("the two ends of a message hold different types");
          terms.resize(side.shape.reals());
          side.add(terms.data());
        });
    return sent;
  }

  /// Sends the first message of a stream from a copy. Gives the rank to which
  /// the user's own call must then send.
  int after_copy(const departure &sent, int count, MPI_Datatype type,
                 int peer) {
    if (!sent.greeting)
      return peer;
    checked(mpi_greetings::get().send_copy(sent.greeting, sent.side.host(),
                                           count, type));
    return MPI_PROC_NULL;
  }

  /// \p synchronous is \p call in that mode, and \p buffered in that.
  template <class Send, class... Request>
  int send_as(Send call, Send synchronous, Send buffered, const departure &sent,
              int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              Request... request) {
    // No MPI sends this much before the receiver asks for it.
    constexpr std::size_t long_message = 1 << 20;
    if (sent.greeting && call != buffered &&
        sent.side.shape.bytes() > long_message)
      call = synchronous;
    if (call != synchronous)
      peer = after_copy(sent, count, type, peer);
    return checked(
        call(sent.side.host(), count, type, peer, tag, comm, request...));
  }

  template <class Send>
  int send_with(Send call, const void *buffer, int count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm) {
    return send_as(call, MPI_Ssend, MPI_Bsend,
                   start_send(buffer, count, type, peer, tag, comm), count,
                   type, peer, tag, comm);
  }

  template <class Send>
  int post_with(Send call, const void *buffer, int count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    departure sent = start_send(buffer, count, type, peer, tag, comm);
    int error = send_as(call, MPI_Issend, MPI_Ibsend, sent, count, type, peer,
                        tag, comm, request);
    if (!error && sent.side.is_staged())
      traffic_.staged.emplace(*request, std::move(sent.side));
    return error;
  }

  /// Posts receives for the greetings that may come ahead of a message.
  void listen(int peer, int tag, MPI_Comm comm) {
    int first = peer, end = peer + 1;
    if (peer == MPI_ANY_SOURCE) {
      first = 0;
      (mpi_group(comm).is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm,
                                                                        &end);
    }
    for (int rank = first; rank < end; ++rank)
      if (!traffic_.received.count({comm, rank, tag}))
        mpi_greetings::get().listen(&traffic_, comm, rank);
  }

  receive &start_receive(void *buffer, int count, MPI_Datatype handle, int peer,
                         int tag, MPI_Comm comm) {
    if (peer == MPI_ANY_SOURCE && tag == MPI_ANY_TAG)
      log_.fail("a receive that cannot look first takes any tag from any "
                "source; name one of them");
    if (tag == MPI_ANY_TAG && peer != MPI_PROC_NULL && log_.is_forward)
      give_up(
          "in forward mode, only MPI_Recv can take MPI_ANY_TAG; name the tag");
    check_tag(tag);
    mpi_type type(handle);
    receive &r = traffic_.receives.emplace_back(
        receive{peer == MPI_PROC_NULL ? message_side(buffer)
                                      : target(buffer, type, {{0, count}}),
                {comm, peer, tag},
                type.is_reversed()});
    r.side.expect();
    if (peer != MPI_PROC_NULL && tag < greeting_tag() &&
        (r.is_reversed || tag == MPI_ANY_TAG))
      listen(peer, tag, comm);
    return r;
  }

  /// Whether a gradient has sent \p stream. What plain code sends is constant.
  bool is_greeted(const mpi_stream &stream) {
    if (!traffic_.received.count(stream))
      if (auto id = mpi_greetings::get().take(stream))
        traffic_.received[stream].id = *id;
    return traffic_.received.count(stream);
  }

  void match(receive &r, int error, MPI_Status &status) {
    if (std::exchange(r.is_matched, true))
      return;
    int bytes = 0;
    if (!checked(error))
      MPI_Get_count(&status, MPI_BYTE, &bytes);
    // More than an int can count is the whole.
    if (bytes != MPI_UNDEFINED &&
        static_cast<std::size_t>(bytes) < r.side.shape.bytes())
      r.side.shape = r.side.shape.front(bytes);
    r.stream.peer = status.MPI_SOURCE;
    r.stream.tag = status.MPI_TAG;
    r.is_reversed =
        r.is_reversed && r.side.shape.bytes() && is_greeted(r.stream);
  }

  /// Messages are numbered in the order in which their receives were posted. An
  /// earlier receive that could take this message has been matched already.
  packed_reals await_tangents(receive &r) {
    for (receive &earlier : traffic_.receives) {
      const mpi_stream &s = earlier.stream;
      if (earlier.number < 0 && s.comm == r.stream.comm &&
          s.tag == r.stream.tag &&
          (s.peer == r.stream.peer || s.peer == MPI_ANY_SOURCE)) {
        look_at(earlier);
        if (earlier.is_reversed && s.peer == r.stream.peer)
          earlier.number = traffic_.received[s].messages++;
      }
      if (&earlier == &r)
        break;
    }
    packed_reals tangents = mpi_inbox::get().await(
        r.stream, -traffic_.received[r.stream].id, r.number);
    if (!tangents.empty() && r.side.shape.reals() &&
        tangents.size() != r.side.shape.reals())
      log_.fail("the two ends of a message hold different types");
    return tangents;
  }

  /// Matches \p r, and leaves its request for the user to complete.
  void look_at(receive &r) {
    for (auto [request, posted] : traffic_.posted) {
      MPI_Status status;
      for (int is_done = posted != &r || r.is_matched; !is_done;)
        if (int error = MPI_Request_get_status(request, &is_done, &status);
            is_done)
          match(r, error, status);
    }
  }

  int complete(receive &r, int error, MPI_Status &status) {
    match(r, error, status);
    if (log_.is_forward)
      r.side.set_tangents(r.is_reversed ? await_tangents(r) : packed_reals());
    if (traffic_.posted.empty())
      mpi_greetings::get().stop_listening(&traffic_);
    r.side.arrive();
    r.side.close();
    if (log_.is_forward) {
      traffic_.receives.remove_if([&](receive &other) { return &other == &r; });
      return error;
    }
    log_.on_reverse([&r, &traffic = traffic_] {
      packed_reals seeds = r.side.take();
      if (r.is_reversed)
        traffic.outbox.answer(r.stream, traffic.received[r.stream], r.number,
                              std::move(seeds));
    });
    return error;
  }

  template <class Probe>
  static int skip_own(MPI_Comm comm, const int &has_come, MPI_Status *status,
                      Probe look) {
    MPI_Status found;
    status = status == MPI_STATUS_IGNORE ? &found : status;
    for (;;) {
      if (int error = look(status);
          error || !has_come || status->MPI_TAG < greeting_tag())
        return error;
      if (status->MPI_TAG == greeting_tag())
        mpi_greetings::get().collect(comm, status->MPI_SOURCE);
      else
        mpi_inbox::get().collect(comm, status->MPI_SOURCE);
    }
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
    std::vector<std::pair<receive *, MPI_Status *>> done;
    for (int i = 0; i < count; ++i) {
      if (requests[i] != MPI_REQUEST_NULL)
        continue;
      if (auto posted = traffic_.posted.extract(before[i]))
        done.emplace_back(
            posted.mapped(),
            &statuses[indices ? std::find(indices,
                                          indices + (listed ? *listed : 1), i) -
                                    indices
                              : i]);
      else
        traffic_.staged.extract(before[i]);
    }
    for (auto [r, status] : done)
      match(*r, error, *status);
    for (auto [r, status] : done)
      complete(*r, error, *status);
    return error;
  }
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPICALLS_H
