//===- MpiGreetings.h - Whether the other end is a gradient -----*- C++ -*-===//
//
// Only a gradient answers a message with an adjoint, and a slow one is as
// silent as plain code. So the first message of each stream goes in synchronous
// mode, behind a *greeting* that does too. A gradient posts a receive for the
// greeting before that for the message. Messages between two ranks are matched
// in their order, so each end learns of the other without a clock:
//
// - If the message is matched and the greeting is not, the receiver is plain.
// - If the message has come and no greeting has, the sender is plain.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPIGREETINGS_H
#define CLAD_LIBRARIES_MESSAGES_MPIGREETINGS_H

#include <array>
#include <list>
#include <map>
#include <mpi.h>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

namespace clad::detail {

/// The messages with one tag between this rank and another, in one direction.
struct mpi_stream {
  MPI_Comm comm;
  int peer, tag;

  bool operator<(const mpi_stream &other) const {
    return std::tie(comm, peer, tag) <
           std::tie(other.comm, other.peer, other.tag);
  }
};

inline int adjoint_tag() {
  static const int tag = [] {
    int *largest = nullptr, is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void *>(&largest),
                      &is_set);
    constexpr int guaranteed = 32767;
    return is_set ? *largest : guaranteed;
  }();
  return tag;
}
inline int greeting_tag() { return adjoint_tag() - 1; }

/// One for the process, as a thread may come across another's greeting.
class mpi_greetings {
public:
  /// Tells a stream of one call of a gradient from that of another call.
  using serial = long long;

  static mpi_greetings &get() {
    static mpi_greetings greetings;
    return greetings;
  }

  /// The caller sends the first message next, in synchronous mode.
  serial greet(const mpi_stream &stream) {
    std::lock_guard<std::mutex> lock(mutex_);
    sent &s = sent_[++last_];
    s.stream = stream;
    s.words = {stream.tag, last_};
    MPI_Issend(s.words.data(), 2, MPI_LONG_LONG, stream.peer, greeting_tag(),
               stream.comm, &s.greeting);
    return last_;
  }

  /// Sends that message from a copy, for a caller that must not wait.
  int send_copy(serial id, const void *buffer, int count, MPI_Datatype type) {
    std::lock_guard<std::mutex> lock(mutex_);
    sent &s = sent_[id];
    auto [comm, peer, tag] = s.stream;
    int room = 0, used = 0;
    MPI_Pack_size(count, type, comm, &room);
    s.copy.resize(room);
    if (int error =
            MPI_Pack(buffer, count, type, s.copy.data(), room, &used, comm))
      return error;
    return MPI_Issend(s.copy.data(), used, MPI_PACKED, peer, tag, comm,
                      &s.message);
  }

  /// Whether the stream seems to end in plain code. The forward sweep must be
  /// over, since a message that the caller sent itself counts as matched.
  bool is_ignored(serial id) {
    std::lock_guard<std::mutex> lock(mutex_);
    sent &own = sent_[id];
    own.is_awaited = true;
    // A receive takes the oldest greeting, which may be another stream's.
    int missing = 0;
    for (auto &[other, s] : sent_)
      if (s.stream.comm == own.stream.comm && s.stream.peer == own.stream.peer)
        missing +=
            int((s.is_awaited || !s.copy.empty()) && is_done(s.message)) -
            int(is_done(s.greeting));
    return missing > 0 && is_done(own.message) && !is_done(own.greeting);
  }

  /// The stream is over. MPI keeps what it has not delivered.
  void close(serial id) {
    std::lock_guard<std::mutex> lock(mutex_);
    auto node = sent_.extract(id);
    bool is_delivered = true;
    for (MPI_Request *open :
         {&node.mapped().greeting, &node.mapped().message}) {
      if (is_done(*open))
        continue;
      MPI_Request_free(open);
      is_delivered = false;
    }
    if (!is_delivered)
      undelivered_.insert(std::move(node));
  }

  /// Posts a receive for a greeting from \p peer, on behalf of \p owner.
  void listen(const void *owner, MPI_Comm comm, int peer) {
    std::lock_guard<std::mutex> lock(mutex_);
    listener &l = listeners_.emplace_back(listener{owner, comm, peer});
    MPI_Irecv(l.words.data(), 2, MPI_LONG_LONG, peer, greeting_tag(), comm,
              &l.request);
  }

  /// Withdraws those receives.
  void stop_listening(const void *owner) {
    std::lock_guard<std::mutex> lock(mutex_);
    listeners_.remove_if([&](listener &l) {
      if (l.owner != owner)
        return false;
      MPI_Status status;
      int is_cancelled = 0;
      MPI_Cancel(&l.request);
      MPI_Wait(&l.request, &status);
      MPI_Test_cancelled(&status, &is_cancelled);
      if (!is_cancelled)
        note(l.comm, l.peer, l.words);
      return true;
    });
  }

  /// Takes in a greeting from \p peer that no receive was posted for.
  void collect(MPI_Comm comm, int peer) {
    std::lock_guard<std::mutex> lock(mutex_);
    collect_next(comm, peer);
  }

  /// The greeting of \p stream, of which a message has come.
  std::optional<serial> take(const mpi_stream &stream) {
    std::lock_guard<std::mutex> lock(mutex_);
    listeners_.remove_if([&](listener &l) {
      if (l.comm != stream.comm || l.peer != stream.peer || !is_done(l.request))
        return false;
      note(l.comm, l.peer, l.words);
      return true;
    });
    while (!heard_.count(stream))
      if (!collect_next(stream.comm, stream.peer))
        return std::nullopt;
    return heard_.extract(stream).mapped();
  }

private:
  /// The tag of a stream, and its serial.
  using greeting = std::array<long long, 2>;

  struct sent {
    mpi_stream stream = {};
    mpi_greetings::greeting words = {};
    std::vector<char> copy;
    MPI_Request greeting = MPI_REQUEST_NULL, message = MPI_REQUEST_NULL;
    bool is_awaited = false;
  };

  struct listener {
    const void *owner;
    MPI_Comm comm;
    int peer;
    greeting words = {};
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static bool is_done(MPI_Request &request) {
    int flag = 0;
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return flag;
  }

  void note(MPI_Comm comm, int peer, const greeting &words) {
    heard_[{comm, peer, static_cast<int>(words[0])}] = words[1];
  }

  bool collect_next(MPI_Comm comm, int peer) {
    int has_come = 0;
    MPI_Message message;
    MPI_Improbe(peer, greeting_tag(), comm, &has_come, &message,
                MPI_STATUS_IGNORE);
    if (!has_come)
      return false;
    greeting words;
    MPI_Mrecv(words.data(), 2, MPI_LONG_LONG, &message, MPI_STATUS_IGNORE);
    note(comm, peer, words);
    return true;
  }

  std::mutex mutex_;
  serial last_ = 0;
  std::map<serial, sent> sent_, undelivered_;
  std::list<listener> listeners_;
  std::map<mpi_stream, serial> heard_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPIGREETINGS_H
