//===- MpiTraffic.h - What one call of a gradient has under way -*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPITRAFFIC_H
#define CLAD_LIBRARIES_MESSAGES_MPITRAFFIC_H

#include "clad/Libraries/Messages/MpiMailbox.h"

#include <algorithm>

namespace clad::detail {

struct mpi_traffic : message_library {
  struct receive {
    message_side side;
    mpi_stream stream;
    bool is_reversed;
    long long number = -1;
    /// Whether the stream and the length of its message are known.
    bool is_matched = false;
  };

  /// A communicator that has collectives to reverse. Its ranks first tell each
  /// other that they have come that far. That call does not block, so it cannot
  /// be taken for a collective of a rank that is in plain code.
  struct meeting {
    MPI_Comm comm;
    MPI_Request request = MPI_REQUEST_NULL;
    std::unique_ptr<int> has_all = nullptr;
  };

  explicit mpi_traffic(message_log &log) : log(log) {}
  mpi_traffic(const mpi_traffic &) = delete;
  mpi_traffic &operator=(const mpi_traffic &) = delete;
  ~mpi_traffic() override {
    if (log.is_forward)
      deliver_tangents();
    else if (!has_turned)
      abandon();
    for (auto &[stream, tally] : sent) {
      mpi_greetings::get().close(tally.id);
      mpi_inbox::get().close(stream, tally.id);
    }
    for (auto &[stream, tally] : received)
      mpi_inbox::get().close(stream, -tally.id);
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

  static mpi_traffic &of(message_log &log) {
    if (!log.mpi)
      log.mpi = std::make_unique<mpi_traffic>(log);
    return static_cast<mpi_traffic &>(*log.mpi);
  }

  void turn() override {
    has_turned = true;
    mpi_greetings::get().stop_listening(this);
    for (auto &[request, r] : posted)
      r->is_reversed = false;
    for (receive &r : receives)
      if (r.is_reversed && !log.is_forward)
        r.number = received[r.stream].messages++;
    for (meeting &m : meetings)
      if (!m.has_all)
        attend(m);
    if (!posted.empty() || !staged.empty())
      log.fail("it returns before it has waited for all its requests");
  }

  /// The adjoint of message \p number of \p stream, or nothing.
  packed_reals await(const mpi_stream &stream, long long number) {
    mpi_inbox &inbox = mpi_inbox::get();
    auto [id, messages] = sent[stream];
    if (number == messages - 1)
      answered[stream] = inbox.await_total(stream, id);
    long long total = answered[stream];
    if (total == mpi_tally::ignored)
      log.fail("a message of floating-point values or bytes was received "
               "outside a gradient, "
               "or as another type; receive it inside one, or send it after "
               "the call");
    else if (total == mpi_tally::abandoned)
      log.fail(left_by_exception);
    else if (total != messages)
      log.fail("two ranks disagree on how many messages of floating-point "
               "values or bytes "
               "passed under one tag; keep both ends of each inside gradient "
               "calls, with the same type");
    // The receiver waits until all its answers are taken.
    for (long long extra = messages; number == 0 && extra < total; ++extra)
      inbox.await(stream, id, extra);
    return number < total ? inbox.await(stream, id, number) : packed_reals();
  }

  void will_derive(MPI_Comm comm) {
    if (find_meeting(comm) == meetings.end())
      meetings.push_back({comm});
    if (meeting &m = *find_meeting(comm); log.is_forward && !m.has_all)
      attend(m);
  }

  /// Whether all ranks of \p comm will pass the derivatives of its collectives.
  bool has_all(MPI_Comm comm) {
    meeting &m = *find_meeting(comm);
    mpi_patience patience;
    for (int is_done = 0; !is_done;) {
      patience.wait_for("the other ranks of a collective");
      MPI_Test(&m.request, &is_done, MPI_STATUS_IGNORE);
    }
    if (!*m.has_all)
      log.fail(left_by_exception);
    return *m.has_all;
  }

  message_log &log;
  /// In the order in which they were posted. Forward mode keeps only open ones.
  std::list<receive> receives;
  /// The streams that have been greeted.
  std::map<mpi_stream, mpi_tally> sent, received;
  /// Requests under way: receives, and sends from a copy on the host. Several
  /// that are complete already may share a handle.
  std::multimap<MPI_Request, receive *> posted;
  std::multimap<MPI_Request, message_side> staged;
  std::vector<std::pair<MPI_Request, message_side>> abandoned;
  /// The reverse sweep still needs them.
  std::vector<MPI_Comm> freed;
  mpi_outbox outbox;

private:
  static constexpr const char *left_by_exception =
      "an exception left the gradient on another rank";

  std::vector<meeting>::iterator find_meeting(MPI_Comm comm) {
    return std::find_if(meetings.begin(), meetings.end(),
                        [&](const meeting &m) { return m.comm == comm; });
  }

  void attend(meeting &m) const {
    m.has_all = std::make_unique<int>(has_turned || log.is_forward);
    MPI_Iallreduce(MPI_IN_PLACE, m.has_all.get(), 1, MPI_INT, MPI_MIN, m.comm,
                   &m.request);
  }

  /// Waits until the tangents have been taken, unless plain code got a message.
  void deliver_tangents() {
    mpi_greetings::get().stop_listening(this);
    while (!outbox.is_empty())
      if (!has_turned ||
          std::any_of(sent.begin(), sent.end(), [](auto &stream) {
            return mpi_greetings::get().is_ignored(stream.second.id);
          }))
        keep_for_ever(outbox.abandon());
  }

  /// Tells the ranks that would wait for the reverse sweep. It waits for none
  /// of them, as they may be waiting for the exception's handler.
  void abandon() {
    mpi_greetings::get().stop_listening(this);
    for (auto &[stream, tally] : received)
      outbox.answer(stream, {tally.id, mpi_tally::abandoned}, 0, {});
    for (meeting &m : meetings) {
      attend(m);
      keep_for_ever(std::move(m.has_all));
    }
  }

  /// MPI may use the buffer of an open request at any time.
  template <class Buffer> static void keep_for_ever(Buffer buffer) {
    static std::mutex mutex;
    static std::vector<Buffer> kept;
    std::lock_guard<std::mutex> lock(mutex);
    kept.push_back(std::move(buffer));
  }

  std::vector<meeting> meetings;
  /// How many messages the other end of each stream counted.
  std::map<mpi_stream, long long> answered;
  bool has_turned = false;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPITRAFFIC_H
