//===- HappensBefore.h - The order of accesses within a launch ------------===//

#ifndef CLAD_SIM_CHECK_HAPPENSBEFORE_H
#define CLAD_SIM_CHECK_HAPPENSBEFORE_H

#include "Support/Bits.h"

#include <array>
#include <vector>

namespace clad::sim {

/// (block << 10) | thread. The higher the first bit in which two of them
/// differ, the wider the synchronisation that it takes to order them.
using ThreadId = uint32_t;
constexpr unsigned ThreadBits = 10;
inline bool inSameBlock(ThreadId A, ThreadId B) {
  return !((A ^ B) >> ThreadBits);
}

/// A node of the graph below. Later events have higher numbers; 0 is none.
using Event = uint32_t;

/// Where one thread stands in the graph.
struct Clock {
  /// Everything that reaches this event happened before the thread's next step.
  Event Seen = 0;
  /// What the thread's next atomic or volatile store publishes to its block
  /// and to the device: Seen, as of the last fence of that scope.
  Event BlockFence = 0, DeviceFence = 0;
};
using WarpClocks = std::array<Clock, WarpSize>;

/// Synchronisation as a graph. An event vouches for the past of some threads
/// and for whatever its parents vouch for.
///
/// Vector clocks would make each lock hand-over cost as much as there are
/// threads. Here it adds one node, and the price moves to the rare question
/// that a thread's latest event does not answer. Even that search is short,
/// since events older than the access in question cannot vouch for it.
class HappensBefore {
public:
  /// The time stamp for an access that is made now.
  Event now() const { return Nodes.size(); }

  Event join(Event A, Event B);
  /// An event for \p Lanes of the warp that starts at thread \p First.
  Event markLanes(ThreadId First, LaneMask Lanes, Event Parent);
  Event markBlock(ThreadId First, Event Parent);
  /// Joins the clocks of \p Lanes into \p Total.
  void gather(const WarpClocks &Clocks, LaneMask Lanes, Clock &Total);

  /// Does \p E itself vouch for what \p Thread did at \p Time?
  bool covers(Event E, ThreadId Thread, Event Time) const {
    const Node &N = Nodes[E];
    if (E < Time || !inSameBlock(N.First, Thread))
      return false;
    return N.WholeBlock ||
           (Thread - N.First < WarpSize && hasLane(N.Lanes, Thread - N.First));
  }
  /// Does \p E or one of its ancestors?
  bool reaches(Event E, ThreadId Thread, Event Time);

private:
  struct Node {
    std::array<Event, 2> Parents = {};
    ThreadId First = 0;
    LaneMask Lanes = 0;
    uint32_t LastSearch = 0;
    bool WholeBlock = false;
  };

  struct Answer {
    Event Start = 0, Time = 0;
    ThreadId Thread = 0;
    /// The ancestor of Start that vouches for the access, if there is one.
    Event Found = 0;
  };

  Event add(const Node &N);
  Event search(Event Start, ThreadId Thread, Event Time);

  std::vector<Node> Nodes = {Node()};
  std::vector<Event> Queue;
  uint32_t Searches = 0;
  /// Neighbouring accesses ask much the same question.
  std::array<Answer, 64> Answers;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_HAPPENSBEFORE_H
