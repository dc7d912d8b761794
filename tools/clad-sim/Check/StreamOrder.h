//===- StreamOrder.h - The order of work on streams -----------------------===//

#ifndef CLAD_SIM_CHECK_STREAMORDER_H
#define CLAD_SIM_CHECK_STREAMORDER_H

#include "Check/Footprint.h"

#include <deque>
#include <map>
#include <string>

namespace clad::sim {

using StreamId = uint64_t;
/// That of the first device. Those of the others follow it.
constexpr StreamId DefaultStream = 0;

/// For each stream, how many of its operations are known to be over.
using StreamClock = std::map<StreamId, uint64_t>;

/// A launch, copy, fill or stream-ordered allocation.
struct Operation {
  std::string Description;
  Footprint Touched;
  /// It is a kernel that released something through a fence and an atomic.
  bool Releases = false;
  bool IsKernel = false;
};

/// The simulator does each operation as soon as it is asked to. This remembers
/// the ones that a GPU might still be doing, until the host waits for them.
class StreamOrder {
public:
  struct Clash {
    Footprint::Conflict At;
    /// The pending operation, and its stream.
    std::string With;
  };

  explicit StreamOrder(unsigned Devices = 1);

  /// A blocking stream takes turns with its device's default stream.
  StreamId create(bool Blocking, unsigned Ordinal = 0);
  void destroy(StreamId Id);
  bool exists(StreamId Id) const;
  bool isBlocking(StreamId Id) const { return Streams.at(Id).Blocking; }
  bool isDefault(StreamId Id) const { return Id < Devices; }
  unsigned ordinalOf(StreamId Id) const { return Streams.at(Id).Ordinal; }
  std::string describe(const Operation &Op, StreamId Id) const;

  /// Returns a pending operation that races with \p Op if that is put on \p Id.
  std::optional<Clash> findClash(StreamId Id, const Operation &Op);
  /// Returns any pending operation that races with \p Touched.
  std::optional<Clash> findClash(const Footprint &Touched) const;
  void submit(StreamId Id, Operation Op);

  /// What an event recorded on the stream stands for.
  const StreamClock &record(StreamId Id);
  void wait(StreamId Id, const StreamClock &For);
  /// Returns whether that retired anything.
  bool hostWait(const StreamClock &For);
  StreamClock everything() const;
  StreamClock everythingOn(unsigned Ordinal) const;
  /// Puts later work on the blocking streams of a device behind \p For.
  void waitOn(unsigned Ordinal, const StreamClock &For);

  template <class Visitor> void forEachPending(Visitor Visit) const {
    for (const auto &[Id, S] : Streams)
      for (const Operation &Op : S.Pending)
        Visit(Op);
  }

private:
  struct Stream {
    StreamClock Clock;
    std::deque<Operation> Pending;
    uint64_t Retired = 0;
    unsigned Ordinal = 0;
    bool Blocking = true, Destroyed = false;
  };

  std::map<StreamId, Stream> Streams;
  unsigned Devices;
  StreamId NextId = DefaultStream;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_STREAMORDER_H
