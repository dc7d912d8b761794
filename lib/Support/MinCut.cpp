//===- MinCut.cpp - The cheapest set of nodes that separates a graph ------===//
//
// Dinic's maximum flow, with each node split into an entrance and an exit that
// are joined by an arc of the node's cost.
//
//===----------------------------------------------------------------------===//

#include "Support/MinCut.h"

#include <algorithm>
#include <climits>

namespace clad {

static constexpr unsigned Source = 0, Sink = 1, Unreached = UINT_MAX;
static unsigned entranceOf(unsigned Node) { return 2 * Node + 2; }
static unsigned exitOf(unsigned Node) { return 2 * Node + 3; }

void MinCut::addArc(unsigned From, unsigned To, int64_t Capacity) {
  Adjacent[From].push_back(Arcs.size());
  Arcs.push_back({To, Capacity});
  Adjacent[To].push_back(Arcs.size());
  Arcs.push_back({From, 0});
}

unsigned MinCut::addNode(int64_t Cost) {
  unsigned Node = Adjacent.size() / 2 - 1;
  Adjacent.resize(Adjacent.size() + 2);
  addArc(entranceOf(Node), exitOf(Node), Cost);
  return Node;
}

void MinCut::addEdge(unsigned From, unsigned To) {
  addArc(exitOf(From), entranceOf(To), Uncuttable);
}
void MinCut::markSource(unsigned Node) {
  addArc(Source, entranceOf(Node), Uncuttable);
}
void MinCut::chargeBeyondCut(unsigned Node, int64_t Cost) {
  addArc(Source, entranceOf(Node), Cost);
}

void MinCut::markSink(unsigned Node) { addArc(exitOf(Node), Sink, Uncuttable); }

std::vector<unsigned> MinCut::distancesToSink() const {
  std::vector<unsigned> Distance(Adjacent.size(), Unreached), Queue = {Sink};
  Distance[Sink] = 0;
  for (size_t I = 0; I < Queue.size(); ++I) {
    for (unsigned A : Adjacent[Queue[I]]) {
      if (Arcs[A ^ 1].Capacity > 0 && Distance[Arcs[A].To] == Unreached) {
        Distance[Arcs[A].To] = Distance[Queue[I]] + 1;
        Queue.push_back(Arcs[A].To);
      }
    }
  }
  return Distance;
}

/// Sends flow along shortest paths until none is left.
void MinCut::saturate(const std::vector<unsigned> &Distance) {
  std::vector<unsigned> Tried(Adjacent.size()), Path;
  for (;;) {
    unsigned At = Path.empty() ? Source : Arcs[Path.back()].To;
    if (At == Sink) {
      int64_t Flow = Uncuttable;
      for (unsigned A : Path)
        Flow = std::min(Flow, Arcs[A].Capacity);
      for (unsigned A : Path) {
        Arcs[A].Capacity -= Flow;
        Arcs[A ^ 1].Capacity += Flow;
      }
      Path.clear();
    } else if (Tried[At] < Adjacent[At].size()) {
      unsigned A = Adjacent[At][Tried[At]];
      if (Arcs[A].Capacity > 0 && Distance[Arcs[A].To] == Distance[At] - 1)
        Path.push_back(A);
      else
        ++Tried[At];
    } else if (Path.empty()) {
      return;
    } else {
      ++Tried[Arcs[Path.back() ^ 1].To];
      Path.pop_back();
    }
  }
}

std::vector<bool> MinCut::solve() {
  std::vector<unsigned> Distance = distancesToSink();
  for (; Distance[Source] != Unreached; Distance = distancesToSink())
    saturate(Distance);
  std::vector<bool> IsCut(Adjacent.size() / 2 - 1);
  for (unsigned Node = 0; Node < IsCut.size(); ++Node)
    IsCut[Node] = Distance[entranceOf(Node)] == Unreached &&
                  Distance[exitOf(Node)] != Unreached;
  return IsCut;
}

} // namespace clad
