//===- StreamOrder.cpp - The order of work on streams ---------------------===//

#include "Check/StreamOrder.h"

#include <algorithm>

namespace clad::sim {

StreamOrder::StreamOrder(unsigned Devices) : Devices(Devices) {
  for (unsigned Ordinal = 0; Ordinal < Devices; ++Ordinal)
    create(/*Blocking=*/true, Ordinal);
}

StreamId StreamOrder::create(bool Blocking, unsigned Ordinal) {
  Streams[NextId].Blocking = Blocking;
  Streams[NextId].Ordinal = Ordinal;
  return NextId++;
}

void StreamOrder::destroy(StreamId Id) { Streams.at(Id).Destroyed = true; }

bool StreamOrder::exists(StreamId Id) const {
  auto Found = Streams.find(Id);
  return Found != Streams.end() && !Found->second.Destroyed;
}

std::string StreamOrder::describe(const Operation &Op, StreamId Id) const {
  return Op.Description +
         (isDefault(Id) ? " on the default stream"
                        : " on stream " + std::to_string(Id)) +
         (Devices > 1 ? " of device " + std::to_string(ordinalOf(Id)) : "");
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
    if (S.Blocking && Other.Blocking && S.Ordinal == Other.Ordinal &&
        isDefault(Id) != isDefault(OtherId))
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

StreamClock StreamOrder::everythingOn(unsigned Ordinal) const {
  StreamClock All;
  for (const auto &[Id, S] : Streams)
    if (S.Ordinal == Ordinal)
      for (auto [Other, Count] : S.Clock)
        All[Other] = std::max(All[Other], Count);
  return All;
}

void StreamOrder::waitOn(unsigned Ordinal, const StreamClock &For) {
  for (const auto &[Id, S] : Streams)
    if (S.Ordinal == Ordinal && S.Blocking)
      wait(Id, For);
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
