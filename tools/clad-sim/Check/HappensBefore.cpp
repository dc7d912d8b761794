//===- HappensBefore.cpp - The order of accesses within a launch ----------===//

#include "Check/HappensBefore.h"

#include <algorithm>

namespace clad::sim {

Event HappensBefore::add(const Node &N) {
  Nodes.push_back(N);
  return Nodes.size() - 1;
}

Event HappensBefore::join(Event A, Event B) {
  Event Older = std::min(A, B);
  Event Newer = std::max(A, B);
  // A spin loop acquires the same event over and over.
  const std::array<Event, 2> &Parents = Nodes[Newer].Parents;
  if (!Older || Older == Newer || Parents[0] == Older || Parents[1] == Older)
    return Newer;
  Node N;
  N.Parents = {Newer, Older};
  return add(N);
}

Event HappensBefore::markLanes(ThreadId First, LaneMask Lanes, Event Parent) {
  Node N;
  N.Parents = {Parent, 0};
  N.First = First;
  N.Lanes = Lanes;
  return add(N);
}

Event HappensBefore::markBlock(ThreadId First, Event Parent) {
  Event E = markLanes(First, 0, Parent);
  Nodes[E].WholeBlock = true;
  return E;
}

void HappensBefore::gather(const WarpClocks &Clocks, LaneMask Lanes,
                           Clock &Total) {
  Clock Previous = Total;
  for (unsigned Lane : LanesOf(Lanes)) {
    const Clock &C = Clocks[Lane];
    if (C.Seen != Previous.Seen)
      Total.Seen = join(Total.Seen, C.Seen);
    if (C.BlockFence != Previous.BlockFence)
      Total.BlockFence = join(Total.BlockFence, C.BlockFence);
    if (C.DeviceFence != Previous.DeviceFence)
      Total.DeviceFence = join(Total.DeviceFence, C.DeviceFence);
    Previous = C;
  }
}

Event HappensBefore::search(Event Start, ThreadId Thread, Event Time) {
  ++Searches;
  Queue.assign(1, Start);
  for (size_t Next = 0; Next < Queue.size(); ++Next) {
    Event Candidate = Queue[Next];
    if (covers(Candidate, Thread, Time))
      return Candidate;
    for (Event Parent : Nodes[Candidate].Parents)
      if (Parent >= Time &&
          std::exchange(Nodes[Parent].LastSearch, Searches) != Searches)
        Queue.push_back(Parent);
  }
  return 0;
}

bool HappensBefore::reaches(Event E, ThreadId Thread, Event Time) {
  if (E < Time)
    return false;
  Answer &A = Answers[(E + Thread / WarpSize + (Thread >> ThreadBits)) %
                      Answers.size()];
  bool Known = A.Start == E && (covers(A.Found, Thread, Time) ||
                                (A.Thread == Thread && A.Time == Time));
  if (!Known)
    A = {E, Time, Thread, search(E, Thread, Time)};
  return A.Found;
}

} // namespace clad::sim
