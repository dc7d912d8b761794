//===- MpiMailbox.h - Adjoints on their way back to a sender ----*- C++ -*-===//
//
// They travel on the primal's communicator, since making another would take
// all its ranks, under the largest tag. Each names the message that it answers
// by that one's tag, and by its number among those with this tag between the
// two ranks. Both ends can count that, as messages do not overtake each other.
//
// Sending never waits. So the reverse sweep only waits where the primal's
// receiver did, with the roles exchanged, and cannot deadlock if that did not.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_MESSAGES_MPIMAILBOX_H
#define CLAD_RUNTIME_MESSAGES_MPIMAILBOX_H

#include "clad/Runtime/Messages/Side.h"

#include <deque>
#include <map>
#include <mpi.h>
#include <mutex>
#include <tuple>

namespace clad::detail {

struct mpi_envelope {
  MPI_Comm comm;
  int peer, tag;
  long long number = 0;

  bool operator<(const mpi_envelope &other) const {
    return std::tie(comm, peer, tag, number) <
           std::tie(other.comm, other.peer, other.tag, other.number);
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
    mpi_envelope answered = {comm, peer, static_cast<int>(words[count - 2]),
                             static_cast<long long>(words[count - 1])};
    words.resize(count - 2);
    arrived_[answered] = std::move(words);
  }

  packed_reals await(const mpi_envelope &sent) {
    for (;; collect(sent.comm, sent.peer)) {
      std::lock_guard<std::mutex> lock(mutex_);
      if (auto found = arrived_.extract(sent))
        return std::move(found.mapped());
    }
  }

private:
  std::mutex mutex_;
  std::map<mpi_envelope, packed_reals> arrived_;
};

class mpi_outbox {
public:
  mpi_outbox() = default;
  mpi_outbox(const mpi_outbox &) = delete;
  mpi_outbox &operator=(const mpi_outbox &) = delete;
  ~mpi_outbox() { flush(); }

  void answer(const mpi_envelope &received, packed_reals seeds) {
    for (int is_done = 1; is_done && !leaving_.empty();) {
      MPI_Test(&leaving_.front().first, &is_done, MPI_STATUS_IGNORE);
      if (is_done)
        leaving_.pop_front();
    }
    seeds.insert(seeds.end(), {double(received.tag), double(received.number)});
    auto &[request, words] =
        leaving_.emplace_back(MPI_REQUEST_NULL, std::move(seeds));
    MPI_Isend(words.data(), static_cast<int>(words.size()), MPI_DOUBLE,
              received.peer, adjoint_tag(), received.comm, &request);
  }

  void flush() {
    for (; !leaving_.empty(); leaving_.pop_front())
      MPI_Wait(&leaving_.front().first, MPI_STATUS_IGNORE);
  }

private:
  std::deque<std::pair<MPI_Request, packed_reals>> leaving_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_MESSAGES_MPIMAILBOX_H
