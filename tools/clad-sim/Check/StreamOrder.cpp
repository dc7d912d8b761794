//===- StreamOrder.cpp - The order of work on streams ---------------------===//

#include "Check/StreamOrder.h"

#include <algorithm>

namespace clad::sim {

StreamId StreamOrder::create(bool Blocking) {
  Streams[NextId].Blocking = Blocking;
  return NextId++;
}

void StreamOrder::destroy(StreamId Id) { Streams.at(Id).Destroyed = true; }

bool StreamOrder::exists(StreamId Id) const {
  auto Found = Streams.find(Id);
  return Found != Streams.end() && !Found->second.Destroyed;
}

std::string StreamOrder::describe(const Operation &Op, StreamId Id) {
  return Op.Description + (Id == DefaultStream
                               ? " on the default stream"
                               : " on stream " + std::to_string(Id));
}

void StreamOrder::wait(StreamId Id, const StreamClock &For) {
  StreamClock &Clock = Streams.at(Id).Clock;
  for (auto [Other, Count] : For)
    if (Streams.count(Other))
      Clock[Other] = std::max(Clock[Other], Count);
}

const StreamClock &StreamOrder::record(StreamId Id) {
  Stream &S = Streams.at(Id);
  for (const auto &[OtherId, Other] : Streams)
    if (S.Blocking && Other.Blocking &&
        (Id == DefaultStream) != (OtherId == DefaultStream))
      wait(Id, Other.Clock);
  return S.Clock;
}

// Kernels that hand a lock to each other order accesses in ways that their
// footprints do not show.
static bool shareALock(const Operation &Earlier, const Operation &Later) {
  constexpr AccessKind Update = AccessKind::AtomicWrite;
  return Earlier.Releases &&
         (Earlier.Touched.overlap(Update, Later.Touched, Update) ||
          Earlier.Touched.overlap(Update, Later.Touched,
                                  AccessKind::AtomicRead));
}

std::optional<StreamOrder::Clash> StreamOrder::findClash(StreamId Id,
                                                         const Operation &Op) {
  const StreamClock &Clock = record(Id);
  for (const auto &[OtherId, Other] : Streams) {
    auto Known = Clock.find(OtherId);
    uint64_t Over =
        std::max(Known == Clock.end() ? 0 : Known->second, Other.Retired);
    for (size_t I = Over - Other.Retired; I < Other.Pending.size(); ++I) {
      const Operation &Earlier = Other.Pending[I];
      auto Conflict = Op.Touched.conflictWith(Earlier.Touched);
      if (Conflict && !shareALock(Earlier, Op))
        return Clash{*Conflict, describe(Earlier, OtherId)};
    }
  }
  return std::nullopt;
}

std::optional<StreamOrder::Clash>
StreamOrder::findClash(const Footprint &Touched) const {
  for (const auto &[Id, S] : Streams)
    for (const Operation &Op : S.Pending)
      if (auto Conflict = Touched.conflictWith(Op.Touched))
        return Clash{*Conflict, describe(Op, Id)};
  return std::nullopt;
}

void StreamOrder::submit(StreamId Id, Operation Op) {
  record(Id);
  Stream &S = Streams.at(Id);
  S.Pending.push_back(std::move(Op));
  S.Clock[Id] = S.Retired + S.Pending.size();
}

StreamClock StreamOrder::everything() const {
  StreamClock All;
  for (const auto &[Id, S] : Streams)
    All[Id] = S.Retired + S.Pending.size();
  return All;
}

bool StreamOrder::hostWait(const StreamClock &For) {
  bool Retired = false;
  std::vector<StreamId> Gone;
  for (auto &[Id, S] : Streams) {
    auto Known = For.find(Id);
    for (; Known != For.end() && S.Retired < Known->second; ++S.Retired) {
      S.Pending.pop_front();
      Retired = true;
    }
    if (S.Destroyed && S.Pending.empty())
      Gone.push_back(Id);
  }
  for (StreamId Id : Gone) {
    Streams.erase(Id);
    for (auto &[OtherId, Other] : Streams)
      Other.Clock.erase(Id);
  }
  return Retired;
}

} // namespace clad::sim
