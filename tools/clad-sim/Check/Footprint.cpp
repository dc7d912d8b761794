//===- Footprint.cpp - The bytes that an operation touched ----------------===//

#include "Check/Footprint.h"

#include <algorithm>

namespace clad::sim {

const char *nameOf(AccessKind K) {
  constexpr const char *Names[] = {"read", "write", "atomic or volatile read",
                                   "atomic or volatile write"};
  return Names[unsigned(K)];
}

void Footprint::add(AccessKind K, uint64_t Address, uint64_t Size) {
  std::vector<Range> &List = Ranges[unsigned(K)];
  if (!List.empty() && List.back().End == Address)
    List.back().End += Size;
  else if (Size)
    List.push_back({Address, Address + Size});
}

std::optional<uint64_t> Footprint::overlap(AccessKind Mine,
                                           const Footprint &Other,
                                           AccessKind Theirs) const {
  const std::vector<Range> &Others = Other.ranges(Theirs);
  auto Next = Others.begin();
  for (const Range &R : ranges(Mine)) {
    Next = std::partition_point(
        Next, Others.end(), [&](const Range &O) { return O.End <= R.Begin; });
    if (Next == Others.end())
      break;
    if (Next->Begin < R.End)
      return std::max(R.Begin, Next->Begin);
  }
  return std::nullopt;
}

std::optional<Footprint::Conflict>
Footprint::conflictWith(const Footprint &Other) const {
  for (AccessKind Mine : AccessKinds)
    for (AccessKind Theirs : AccessKinds)
      if (conflicts(Mine, Theirs))
        if (std::optional<uint64_t> Address = overlap(Mine, Other, Theirs))
          return Conflict{*Address, Mine, Theirs};
  return std::nullopt;
}

} // namespace clad::sim
