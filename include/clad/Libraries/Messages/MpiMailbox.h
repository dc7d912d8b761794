//===- MpiMailbox.h - Derivatives on their way to a peer --------*- C++ -*-===//
//
// They travel on the primal's communicator, since making another would take
// all its ranks, under the largest tag. Each names the message that it answers
// by the serial of its stream, and by its number in that. Both ends can count
// that, as messages do not overtake each other. Each also says how many the
// receiver counted, so that the sender can tell that they agree.
//
// A tangent travels in the same way from the sender, with the serial negated.
//
// Sending never waits. So the reverse sweep only waits where the primal's
// receiver did, with the roles exchanged, and cannot deadlock if that did not.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPIMAILBOX_H
#define CLAD_LIBRARIES_MESSAGES_MPIMAILBOX_H

#include "clad/Libraries/Messages/MpiGreetings.h"
#include "clad/Libraries/Messages/Side.h"

#include <deque>

namespace clad::detail {

/// What one end knows of a stream, in one call of a gradient.
struct mpi_tally {
  mpi_greetings::serial id = 0;
  long long messages = 0;

  /// In place of a count: the receiver is plain code, or left by an exception.
  static constexpr long long ignored = -1, abandoned = -2;
};

/// Says once what a long wait may mean, as the wait cannot tell.
class mpi_patience {
public:
  void wait_for(const char *what) {
    constexpr double seconds = 60;
    if (MPI_Wtime() - start_ > seconds && !std::exchange(has_spoken_, true))
      std::fprintf(stderr,
                   "note: a gradient has waited a minute for %s; it will go on "
                   "waiting, in vain if they are not inside gradient calls\n",
                   what);
  }

private:
  double start_ = MPI_Wtime();
  bool has_spoken_ = false;
};

/// One for the process, as a thread may come across another's adjoint.
class mpi_inbox {
public:
  static mpi_inbox &get() {
    static mpi_inbox inbox;
    return inbox;
  }

  /// Takes in the next adjoint from \p peer, if one has come.
  void collect(MPI_Comm comm, int peer) {
    std::lock_guard<std::mutex> lock(mutex_);
    int has_come = 0, count = 0;
    MPI_Message message;
    MPI_Status status;
    MPI_Improbe(peer, adjoint_tag(), comm, &has_come, &message, &status);
    if (!has_come)
      return;
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    packed_reals words(count);
    MPI_Mrecv(words.data(), count, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
    auto last = [&](int i) { return static_cast<long long>(words[count - i]); };
    answers &own = arrived_[{comm, peer, last(3)}];
    long long number = last(2);
    own.total = last(1);
    words.resize(count - 3);
    own.terms[number] = std::move(words);
  }

  /// How many messages the receiver of a stream counted.
  long long await_total(const mpi_stream &stream, mpi_greetings::serial id) {
    // MPI may report two matches in either order.
    constexpr double grace_seconds = 1;
    mpi_patience patience;
    for (double last_hope = MPI_Wtime();; collect(stream.comm, stream.peer)) {
      if (std::lock_guard<std::mutex> lock(mutex_);
          arrived_.count(key_of(stream, id)))
        return arrived_[key_of(stream, id)].total;
      double now = MPI_Wtime();
      if (!mpi_greetings::get().is_ignored(id))
        last_hope = now;
      else if (now - last_hope > grace_seconds)
        return mpi_tally::ignored;
      patience.wait_for("the receivers of its messages");
    }
  }

  packed_reals await(const mpi_stream &stream, mpi_greetings::serial id,
                     long long number) {
    for (;; collect(stream.comm, stream.peer)) {
      std::lock_guard<std::mutex> lock(mutex_);
      if (auto found = arrived_[key_of(stream, id)].terms.extract(number))
        return std::move(found.mapped());
    }
  }

  void close(const mpi_stream &stream, mpi_greetings::serial id) {
    std::lock_guard<std::mutex> lock(mutex_);
    arrived_.erase(key_of(stream, id));
  }

private:
  using key = std::tuple<MPI_Comm, int, mpi_greetings::serial>;
  static key key_of(const mpi_stream &stream, mpi_greetings::serial id) {
    return {stream.comm, stream.peer, id};
  }

  struct answers {
    long long total = 0;
    std::map<long long, packed_reals> terms;
  };

  std::mutex mutex_;
  std::map<key, answers> arrived_;
};

class mpi_outbox {
public:
  mpi_outbox() = default;
  mpi_outbox(const mpi_outbox &) = delete;
  mpi_outbox &operator=(const mpi_outbox &) = delete;
  ~mpi_outbox() { flush(); }

  void answer(const mpi_stream &stream, mpi_tally received, long long number,
              packed_reals seeds) {
    is_empty();
    seeds.insert(seeds.end(), {double(received.id), double(number),
                               double(received.messages)});
    auto &[request, words] =
        leaving_.emplace_back(MPI_REQUEST_NULL, std::move(seeds));
    MPI_Isend(words.data(), static_cast<int>(words.size()), MPI_DOUBLE,
              stream.peer, adjoint_tag(), stream.comm, &request);
  }

  /// Forgets what has been delivered.
  bool is_empty() {
    for (int is_done = 1; is_done && !leaving_.empty();) {
      MPI_Test(&leaving_.front().first, &is_done, MPI_STATUS_IGNORE);
      if (is_done)
        leaving_.pop_front();
    }
    return leaving_.empty();
  }

  /// Gives up waiting, and gives what MPI may yet read.
  auto abandon() {
    for (auto &[request, words] : leaving_)
      if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
    return std::exchange(leaving_, {});
  }

  void flush() {
    for (; !leaving_.empty(); leaving_.pop_front())
      MPI_Wait(&leaving_.front().first, MPI_STATUS_IGNORE);
  }

private:
  std::deque<std::pair<MPI_Request, packed_reals>> leaving_;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPIMAILBOX_H
