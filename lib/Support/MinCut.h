//===- MinCut.h - The cheapest set of nodes that separates a graph --------===//

#ifndef CLAD_SUPPORT_MINCUT_H
#define CLAD_SUPPORT_MINCUT_H

#include <cstdint>
#include <vector>

namespace clad {

class MinCut {
public:
  static constexpr int64_t Uncuttable = INT32_MAX;

  MinCut() : Adjacent(2) {}
  unsigned addNode(int64_t Cost);
  void addEdge(unsigned From, unsigned To);
  void markSource(unsigned Node);
  void markSink(unsigned Node);
  /// Adds \p Cost to every cut that leaves \p Node on the side of the sinks.
  void chargeBeyondCut(unsigned Node, int64_t Cost);

  /// For each node, whether it is in the cheapest set that lies on every path
  /// from a source to a sink. Of equal sets, it is the one nearest the sinks.
  std::vector<bool> solve();

private:
  struct Arc {
    unsigned To;
    int64_t Capacity;
  };
  void addArc(unsigned From, unsigned To, int64_t Capacity);
  std::vector<unsigned> distancesToSink() const;
  void saturate(const std::vector<unsigned> &Distance);

  /// An arc's reverse is its neighbour: the numbers differ in the last bit.
  std::vector<Arc> Arcs;
  std::vector<std::vector<unsigned>> Adjacent;
};

} // namespace clad

#endif // CLAD_SUPPORT_MINCUT_H
