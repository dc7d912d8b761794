//===- MpiCollectives.h - Collectives, and their derivatives ----*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPICOLLECTIVES_H
#define CLAD_LIBRARIES_MESSAGES_MPICOLLECTIVES_H

#include "clad/Libraries/Messages/MpiBuffers.h"

#include <climits>
#include <numeric>
#include <optional>

namespace clad::detail {

/// A rank's place in a communicator.
struct mpi_group {
  explicit mpi_group(MPI_Comm comm) : comm(comm) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Comm_test_inter(comm, &is_inter);
  }

  MPI_Comm comm;
  int rank = 0, size = 0, is_inter = 0;
};

/// Multiplies by the slopes of a reduction's result in one rank's input.
class mpi_reduction {
public:
  mpi_reduction(mpi_group group, MPI_Op op, const mpi_type &type,
                const message_side &input)
      : group_(group), op_(op) {
    bool is_located = op == MPI_MAXLOC || op == MPI_MINLOC;
    is_known_ =
        op == MPI_SUM ||
        (type.is_named && !type.is_complex &&
         (is_located || op == MPI_MAX || op == MPI_MIN || op == MPI_PROD));
    if (op == MPI_SUM || !is_known_)
      return;
    for (double value : input.values()) {
      bid own = {value, group.rank};
      if (is_located)
        std::memcpy(&own.index,
                    input.host() + bids_.size() * type.extent +
                        type.shape.strips()[0].width,
                    sizeof own.index);
      bids_.push_back(own);
    }
  }

  void apply(packed_reals &seeds, message_log &log) const {
    if (!is_known_) {
      if (std::any_of(seeds.begin(), seeds.end(),
                      [](double seed) { return seed != 0; }))
        log.fail("a reduction has no derivative; use MPI_SUM, MPI_PROD, "
                 "MPI_MIN, MPI_MAX or their LOC forms");
    } else if (op_ == MPI_PROD) {
      multiply_by_others(seeds);
    } else if (op_ != MPI_SUM) {
      keep_if_winner(seeds);
    }
  }

private:
  /// An MPI_DOUBLE_INT.
  struct bid {
    double value;
    int index;
  };

  int count() const { return static_cast<int>(bids_.size()); }

  void multiply_by_others(packed_reals &seeds) const {
    std::vector<bid> all(bids_.size() * group_.size);
    MPI_Allgather(bids_.data(), count(), MPI_DOUBLE_INT, all.data(), count(),
                  MPI_DOUBLE_INT, group_.comm);
    for (std::size_t i = 0; i < all.size(); ++i)
      if (double &seed = seeds[i % bids_.size()];
          all[i].index != group_.rank && seed != 0)
        seed *= all[i].value;
  }

  /// Ranks with the best bid share the seed. With a location, they must have
  /// the best of those too.
  void keep_if_winner(packed_reals &seeds) const {
    std::vector<bid> best = bids_;
    MPI_Allreduce(MPI_IN_PLACE, best.data(), count(), MPI_DOUBLE_INT,
                  op_ == MPI_MAX || op_ == MPI_MAXLOC ? MPI_MAXLOC : MPI_MINLOC,
                  group_.comm);
    bool is_located = op_ == MPI_MAXLOC || op_ == MPI_MINLOC;
    std::vector<int> wins, winners(best.size());
    for (std::size_t i = 0; i < best.size(); ++i)
      wins.push_back(is_located ? best[i].value == bids_[i].value &&
                                      best[i].index == bids_[i].index
                                : best[i].value == bids_[i].value ||
                                      best[i].index == group_.rank);
    MPI_Allreduce(wins.data(), winners.data(), count(), MPI_INT, MPI_SUM,
                  group_.comm);
    for (std::size_t i = 0; i < best.size(); ++i)
      seeds[i] = wins[i] ? seeds[i] / winners[i] : 0;
  }

  mpi_group group_;
  MPI_Op op_;
  bool is_known_;
  std::vector<bid> bids_;
};

/// Each method stands for MPI's function of that name.
class mpi_collectives : public mpi_buffers {
public:
  using mpi_buffers::mpi_buffers;

  int bcast(void *buffer, int count, MPI_Datatype handle, int root,
            MPI_Comm comm) {
    mpi_group group(comm);
    mpi_type type(handle);
    bool is_root = group.rank == root;
    sides s;
    if (!group.is_inter)
      (is_root ? s.sent : s.received) =
          is_root ? source(buffer, type, {{0, count}})
                  : target(buffer, type, {{0, count}});
    return run(
        std::move(s), group, type,
        [&](void *sent, void *received) {
          return MPI_Bcast(group.is_inter ? buffer
                           : is_root      ? sent
                                          : received,
                           count, handle, root, comm);
        },
        [=](const sides &, packed_reals &seeds, packed_reals &sums) {
          packed_reals &own = is_root ? sums : seeds;
          MPI_Reduce(is_root ? MPI_IN_PLACE : own.data(),
                     is_root ? own.data() : nullptr, length(own), MPI_DOUBLE,
                     MPI_SUM, root, comm);
        },
        [=](const sides &, packed_reals &tangents, packed_reals &given) {
          packed_reals &own = is_root ? given : tangents;
          MPI_Bcast(own.data(), length(own), MPI_DOUBLE, root, comm);
        });
  }

  int reduce(const void *from, void *to, int count, MPI_Datatype type,
             MPI_Op op, int root, MPI_Comm comm) {
    return reduction(from, to, count, type, op, root, comm,
                     [&](const void *sent, void *received) {
                       return MPI_Reduce(sent, received, count, type, op, root,
                                         comm);
                     });
  }
  int allreduce(const void *from, void *to, int count, MPI_Datatype type,
                MPI_Op op, MPI_Comm comm) {
    return reduction(from, to, count, type, op, everyone, comm,
                     [&](const void *sent, void *received) {
                       return MPI_Allreduce(sent, received, count, type, op,
                                            comm);
                     });
  }

  int gather(const void *from, int count, MPI_Datatype type, void *to, int each,
             MPI_Datatype to_type, int root, MPI_Comm comm) {
    return gathering({from, type, count}, {to, to_type, each}, root, comm,
                     [&](const void *sent, void *received) {
                       return MPI_Gather(sent, count, type, received, each,
                                         to_type, root, comm);
                     });
  }
  int gatherv(const void *from, int count, MPI_Datatype type, void *to,
              const int *counts, const int *starts, MPI_Datatype to_type,
              int root, MPI_Comm comm) {
    return gathering({from, type, count}, {to, to_type, 0, counts, starts},
                     root, comm, [&](const void *sent, void *received) {
                       return MPI_Gatherv(sent, count, type, received, counts,
                                          starts, to_type, root, comm);
                     });
  }
  int allgather(const void *from, int count, MPI_Datatype type, void *to,
                int each, MPI_Datatype to_type, MPI_Comm comm) {
    return gathering({from, type, count}, {to, to_type, each}, everyone, comm,
                     [&](const void *sent, void *received) {
                       return MPI_Allgather(sent, count, type, received, each,
                                            to_type, comm);
                     });
  }
  int allgatherv(const void *from, int count, MPI_Datatype type, void *to,
                 const int *counts, const int *starts, MPI_Datatype to_type,
                 MPI_Comm comm) {
    return gathering({from, type, count}, {to, to_type, 0, counts, starts},
                     everyone, comm, [&](const void *sent, void *received) {
                       return MPI_Allgatherv(sent, count, type, received,
                                             counts, starts, to_type, comm);
                     });
  }

  int scatter(const void *from, int each, MPI_Datatype type, void *to,
              int count, MPI_Datatype to_type, int root, MPI_Comm comm) {
    return scattering({from, type, each}, {to, to_type, count}, root, comm,
                      [&](const void *sent, void *received) {
                        return MPI_Scatter(sent, each, type, received, count,
                                           to_type, root, comm);
                      });
  }
  int scatterv(const void *from, const int *counts, const int *starts,
               MPI_Datatype type, void *to, int count, MPI_Datatype to_type,
               int root, MPI_Comm comm) {
    return scattering({from, type, 0, counts, starts}, {to, to_type, count},
                      root, comm, [&](const void *sent, void *received) {
                        return MPI_Scatterv(sent, counts, starts, type,
                                            received, count, to_type, root,
                                            comm);
                      });
  }

  int alltoall(const void *from, int each, MPI_Datatype type, void *to,
               int to_each, MPI_Datatype to_type, MPI_Comm comm) {
    return transposition({from, type, each}, {to, to_type, to_each}, comm,
                         [&](const void *sent, void *received) {
                           return MPI_Alltoall(sent, each, type, received,
                                               to_each, to_type, comm);
                         });
  }
  int alltoallv(const void *from, const int *counts, const int *starts,
                MPI_Datatype type, void *to, const int *to_counts,
                const int *to_starts, MPI_Datatype to_type, MPI_Comm comm) {
    return transposition(
        {from, type, 0, counts, starts}, {to, to_type, 0, to_counts, to_starts},
        comm, [&](const void *sent, void *received) {
          return MPI_Alltoallv(sent, counts, starts, type, received, to_counts,
                               to_starts, to_type, comm);
        });
  }

private:
  /// Stands for a root.
  static constexpr int everyone = INT_MIN;

  using library_call = std::function<int(void *sent, void *received)>;
  struct sides {
    message_side sent, received;
    /// Whether the library is told that, and finds what is sent in the other.
    bool is_in_place = false;
  };
  /// Takes the derivatives of one side to those of the other.
  using exchange = std::function<void(const sides &, packed_reals &of_received,
                                      packed_reals &of_sent)>;

  /// A buffer as the user gives it.
  struct argument {
    const void *buffer;
    MPI_Datatype type;
    int count;
    const int *counts = nullptr, *starts = nullptr;

    /// A block for each rank. That of \p skipped is empty.
    blocks by_rank(mpi_group group, int skipped = everyone) const {
      blocks list;
      for (int rank = 0; rank < group.size; ++rank) {
        list.push_back(counts ? block{starts[rank], counts[rank]}
                              : block{std::ptrdiff_t{rank} * count, count});
        list.back().count *= rank != skipped;
      }
      return list;
    }
  };

  static int length(const packed_reals &reals) {
    return static_cast<int>(reals.size());
  }
  static std::vector<int> starts_of(const message_side &side) {
    std::vector<int> starts(side.parts.size() + 1);
    std::partial_sum(side.parts.begin(), side.parts.end(), starts.begin() + 1);
    return starts;
  }

  int run(sides s, mpi_group group, const mpi_type &type,
          const library_call &primal, exchange back, const exchange &ahead) {
    if (group.is_inter && type.is_reversed())
      log_.fail("a collective of floating-point values or bytes is on an "
                "intercommunicator");
    if (s.is_in_place)
      s.sent.share(s.received);
    s.sent.depart();
    s.received.expect();
    int status = checked(primal(s.is_in_place ? MPI_IN_PLACE : s.sent.host(),
                                s.received.host()));
    if (group.is_inter || !type.is_reversed() || status != MPI_SUCCESS)
      back = nullptr;
    if (back)
      traffic_.will_derive(group.comm);
    if (back && log_.is_forward && traffic_.has_all(group.comm)) {
      packed_reals tangents(s.received.shape.reals()),
          given = s.sent.tangents();
      ahead(s, tangents, given);
      s.received.set_tangents(std::move(tangents));
    }
    s.received.arrive();
    s.sent.close();
    s.received.close();
    if (log_.is_forward)
      return status;
    log_.on_reverse([s = std::move(s), back = std::move(back), group,
                     &traffic = traffic_]() mutable {
      bool is_reversed = back && traffic.has_all(group.comm);
      packed_reals seeds = s.received.take(), sums(s.sent.shape.reals());
      if (is_reversed)
        back(s, seeds, sums);
      s.sent.add(sums.data());
    });
    return status;
  }

  int reduction(const void *from, void *to, int count, MPI_Datatype handle,
                MPI_Op op, int root, MPI_Comm comm,
                const library_call &primal) {
    mpi_group group(comm);
    mpi_type type(handle);
    may_lend_ &= op == MPI_SUM;
    sides s = {message_side(from), message_side(to), from == MPI_IN_PLACE};
    if (!group.is_inter) {
      s.sent = s.is_in_place ? target(to, type, {{0, count}})
                             : source(from, type, {{0, count}});
      if (root == everyone || root == group.rank)
        s.received = target(to, type, {{0, count}});
    }
    // The input is on the host only once the call is under way.
    auto slopes = std::make_shared<std::optional<mpi_reduction>>();
    message_shape cells = s.sent.shape;
    return run(
        std::move(s), group, type,
        [&](void *sent, void *received) {
          message_side input(sent == MPI_IN_PLACE ? received : sent);
          input.shape = std::move(cells);
          slopes->emplace(group, op, type, input);
          return primal(sent, received);
        },
        [=, &log = log_](const sides &, packed_reals &seeds,
                         packed_reals &sums) {
          std::copy(seeds.begin(), seeds.end(), sums.begin());
          if (root == everyone)
            MPI_Allreduce(MPI_IN_PLACE, sums.data(), length(sums), MPI_DOUBLE,
                          MPI_SUM, comm);
          else
            MPI_Bcast(sums.data(), length(sums), MPI_DOUBLE, root, comm);
          (*slopes)->apply(sums, log);
        },
        [&](const sides &, packed_reals &tangents, packed_reals &given) {
          (*slopes)->apply(given, log_);
          if (log_.has_failed())
            given.assign(given.size(),
                         std::numeric_limits<double>::quiet_NaN());
          if (root == everyone)
            MPI_Allreduce(given.data(), tangents.data(), length(given),
                          MPI_DOUBLE, MPI_SUM, comm);
          else
            MPI_Reduce(given.data(), tangents.data(), length(given), MPI_DOUBLE,
                       MPI_SUM, root, comm);
        });
  }

  int gathering(argument from, argument to, int root, MPI_Comm comm,
                const library_call &primal) {
    mpi_group group(comm);
    bool is_all = root == everyone,
         receives = is_all || (!group.is_inter && root == group.rank);
    sides s = {message_side(from.buffer), message_side(to.buffer),
               from.buffer == MPI_IN_PLACE};
    mpi_type type(receives || root == MPI_ROOT ? to.type : from.type);
    if (!group.is_inter) {
      if (!s.is_in_place)
        s.sent = source(from.buffer, mpi_type(from.type), {{0, from.count}});
      else if (is_all)
        s.sent = target(to.buffer, type, {to.by_rank(group)[group.rank]});
      if (receives)
        s.received = target(to.buffer, type,
                            to.by_rank(group, s.is_in_place ? root : everyone));
      if (receives && s.is_in_place && !is_all)
        s.received.make_room(target(to.buffer, type, to.by_rank(group)));
    }
    return run(
        std::move(s), group, type, primal,
        [=](const sides &both, packed_reals &seeds, packed_reals &sums) {
          const int *parts = both.received.parts.data();
          if (is_all)
            MPI_Reduce_scatter(seeds.data(), sums.data(), parts, MPI_DOUBLE,
                               MPI_SUM, comm);
          else
            MPI_Scatterv(seeds.data(), parts, starts_of(both.received).data(),
                         MPI_DOUBLE, sums.data(), length(sums), MPI_DOUBLE,
                         root, comm);
        },
        [=](const sides &both, packed_reals &tangents, packed_reals &given) {
          const int *parts = both.received.parts.data();
          if (is_all)
            MPI_Allgatherv(given.data(), length(given), MPI_DOUBLE,
                           tangents.data(), parts,
                           starts_of(both.received).data(), MPI_DOUBLE, comm);
          else
            MPI_Gatherv(given.data(), length(given), MPI_DOUBLE,
                        tangents.data(), parts, starts_of(both.received).data(),
                        MPI_DOUBLE, root, comm);
        });
  }

  int scattering(argument from, argument to, int root, MPI_Comm comm,
                 const library_call &primal) {
    mpi_group group(comm);
    bool sends = !group.is_inter && root == group.rank,
         keeps_own = to.buffer == MPI_IN_PLACE;
    sides s = {message_side(from.buffer), message_side(to.buffer)};
    mpi_type type(sends || root == MPI_ROOT ? from.type : to.type);
    if (sends)
      s.sent = source(from.buffer, type,
                      from.by_rank(group, keeps_own ? root : everyone));
    if (sends && keeps_own)
      s.sent.make_room(source(from.buffer, type, from.by_rank(group)));
    if (!group.is_inter && !keeps_own)
      s.received = target(to.buffer, mpi_type(to.type), {{0, to.count}});
    return run(
        std::move(s), group, type, primal,
        [=](const sides &both, packed_reals &seeds, packed_reals &sums) {
          MPI_Gatherv(seeds.data(), length(seeds), MPI_DOUBLE, sums.data(),
                      both.sent.parts.data(), starts_of(both.sent).data(),
                      MPI_DOUBLE, root, comm);
        },
        [=](const sides &both, packed_reals &tangents, packed_reals &given) {
          MPI_Scatterv(given.data(), both.sent.parts.data(),
                       starts_of(both.sent).data(), MPI_DOUBLE, tangents.data(),
                       length(tangents), MPI_DOUBLE, root, comm);
        });
  }

  int transposition(argument from, argument to, MPI_Comm comm,
                    const library_call &primal) {
    mpi_group group(comm);
    mpi_type type(to.type);
    sides s = {message_side(from.buffer), message_side(to.buffer),
               from.buffer == MPI_IN_PLACE};
    if (!group.is_inter) {
      s.received = target(to.buffer, type, to.by_rank(group));
      s.sent = s.is_in_place ? s.received
                             : source(from.buffer, mpi_type(from.type),
                                      from.by_rank(group));
    }
    return run(
        std::move(s), group, type, primal,
        [=](const sides &both, packed_reals &seeds, packed_reals &sums) {
          MPI_Alltoallv(seeds.data(), both.received.parts.data(),
                        starts_of(both.received).data(), MPI_DOUBLE,
                        sums.data(), both.sent.parts.data(),
                        starts_of(both.sent).data(), MPI_DOUBLE, comm);
        },
        [=](const sides &both, packed_reals &tangents, packed_reals &given) {
          MPI_Alltoallv(given.data(), both.sent.parts.data(),
                        starts_of(both.sent).data(), MPI_DOUBLE,
                        tangents.data(), both.received.parts.data(),
                        starts_of(both.received).data(), MPI_DOUBLE, comm);
        });
  }
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPICOLLECTIVES_H
