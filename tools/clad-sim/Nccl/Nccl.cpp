//===- Nccl.cpp - The part of NCCL that gradients use ---------------------===//
//
// A group first posts all that it sends, and then waits for all that it
// receives. Buffers move through the runtime's own copies, on the call's
// stream, so their bounds and their order with other work are checked.
//
//===----------------------------------------------------------------------===//

#include "Nccl/Post.h"
#include "Support/Half.h"
#include "Support/Report.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <nccl.h>
#include <random>
#include <vector>

using namespace clad::sim;

struct ncclComm {
  std::string Id;
  int Size, Rank, Device;
  /// How many messages have had each route.
  std::map<std::string, uint64_t> Posted = {}, Collected = {};
};

namespace {

/// Stands for all ranks, and for none.
constexpr int Everyone = -1, Nobody = -2;

struct Call {
  const char *Name;
  const void *From;
  void *To;
  size_t Count;
  ncclDataType_t Type;
  ncclComm_t Comm;
  cudaStream_t Stream;
  /// Whom this rank sends to, and receives from.
  int Target, Source;
  /// Without one, what is received is put side by side.
  std::optional<ncclRedOp_t> Op = std::nullopt;
  /// Whether each rank is sent another part of the buffer.
  bool Scatters = false;
};

thread_local unsigned GroupDepth = 0;
thread_local std::vector<Call> Group;

size_t sizeOf(ncclDataType_t Type) {
  switch (Type) {
  case ncclInt8:
  case ncclUint8:
    return 1;
  case ncclFloat16:
  case ncclBfloat16:
    return 2;
  case ncclInt32:
  case ncclUint32:
  case ncclFloat32:
    return 4;
  case ncclInt64:
  case ncclUint64:
  case ncclFloat64:
    return 8;
  default:
    reportUnsupported(format("NCCL's data type %d is not supported", Type));
  }
}

template <class T> T combine(T A, T B, ncclRedOp_t Op) {
  if (Op == ncclMax || Op == ncclMin)
    return Op == ncclMax ? std::max(A, B) : std::min(A, B);
  return Op == ncclProd ? A * B : A + B;
}

/// Cells of type \p Stored are computed with as \p Widen makes them.
template <class Stored, class Widener, class Narrower>
std::string reduceAs(const std::vector<std::string> &Parts, ncclRedOp_t Op,
                     Widener Widen, Narrower Narrow) {
  std::string Result = Parts[0];
  for (size_t At = 0; At < Result.size(); At += sizeof(Stored)) {
    auto ValueOf = [&](const std::string &Part) {
      Stored Cell;
      std::memcpy(&Cell, &Part[At], sizeof Cell);
      return Widen(Cell);
    };
    auto Total = ValueOf(Parts[0]);
    for (size_t I = 1; I < Parts.size(); ++I)
      Total = combine(Total, ValueOf(Parts[I]), Op);
    Stored Cell = Narrow(Op == ncclAvg ? Total / int(Parts.size()) : Total);
    std::memcpy(&Result[At], &Cell, sizeof Cell);
  }
  return Result;
}

template <class T>
std::string reduceAs(const std::vector<std::string> &Parts, ncclRedOp_t Op) {
  auto Same = [](T Value) { return Value; };
  return reduceAs<T>(Parts, Op, Same, Same);
}

std::string reduce(const std::vector<std::string> &Parts, ncclDataType_t Type,
                   ncclRedOp_t Op) {
  switch (Type) {
  case ncclInt8:
    return reduceAs<int8_t>(Parts, Op);
  case ncclUint8:
    return reduceAs<uint8_t>(Parts, Op);
  case ncclInt32:
    return reduceAs<int32_t>(Parts, Op);
  case ncclUint32:
    return reduceAs<uint32_t>(Parts, Op);
  case ncclInt64:
    return reduceAs<int64_t>(Parts, Op);
  case ncclUint64:
    return reduceAs<uint64_t>(Parts, Op);
  case ncclFloat32:
    return reduceAs<float>(Parts, Op);
  case ncclFloat64:
    return reduceAs<double>(Parts, Op);
  default:
    HalfFormat Format =
        Type == ncclFloat16 ? HalfFormat::IEEE : HalfFormat::Brain;
    return reduceAs<uint16_t>(
        Parts, Op, [&](uint16_t Bits) { return widenHalf(Bits, Format); },
        [&](double Value) { return narrowToHalf(Value, Format); });
  }
}

bool isDirect(const Call &C) {
  return !std::strcmp(C.Name, "ncclSend") || !std::strcmp(C.Name, "ncclRecv");
}

/// What the two ends of a message must agree on.
std::string signatureOf(const Call &C) {
  return format("%s of %zu cells of type %d\n",
                isDirect(C) ? "ncclSend" : C.Name, C.Count, C.Type);
}

std::string nextAddress(const Call &C, int From, int To,
                        std::map<std::string, uint64_t> &Counts) {
  std::string Route = format("-%d-%d-%d-", isDirect(C), From, To);
  return C.Comm->Id + Route + std::to_string(Counts[Route]++);
}

bool copy(const Call &C, void *To, const void *From, size_t Bytes) {
  int Device = 0;
  cudaGetDevice(&Device);
  cudaSetDevice(C.Comm->Device);
  cudaError_t Error =
      cudaMemcpyAsync(To, From, Bytes, cudaMemcpyDefault, C.Stream);
  cudaSetDevice(Device);
  return Error == cudaSuccess;
}

bool send(const Call &C) {
  ncclComm &Comm = *C.Comm;
  size_t Bytes = C.Count * sizeOf(C.Type);
  std::string Data(
      C.Target == Nobody ? 0 : Bytes * (C.Scatters ? Comm.Size : 1), 0);
  bool Works = copy(C, Data.data(), C.From, Data.size());
  for (int To = 0; To < Comm.Size; ++To)
    if (C.Target == Everyone || C.Target == To)
      post(nextAddress(C, Comm.Rank, To, Comm.Posted),
           signatureOf(C) + Data.substr(C.Scatters ? To * Bytes : 0, Bytes));
  return Works;
}

bool receive(const Call &C) {
  ncclComm &Comm = *C.Comm;
  std::string Signature = signatureOf(C), Data;
  std::vector<std::string> Parts;
  for (int From = 0; From < Comm.Size; ++From) {
    if (C.Source != Everyone && C.Source != From)
      continue;
    std::optional<std::string> Message =
        collect(nextAddress(C, From, Comm.Rank, Comm.Collected));
    if (!Message)
      reportFault(format("deadlock: %s on rank %d waits for rank %d", C.Name,
                         Comm.Rank, From));
    if (Message->compare(0, Signature.size(), Signature))
      reportFault(format("ranks disagree\n  rank %d expects ", Comm.Rank) +
                  Signature + format("  rank %d calls ", From) +
                  Message->substr(0, Message->find('\n')));
    Data += Parts.emplace_back(Message->substr(Signature.size()));
  }
  if (C.Op && !Parts.empty())
    Data = reduce(Parts, C.Type, *C.Op);
  return copy(C, C.To, Data.data(), Data.size());
}

ncclResult_t submit(const Call &C, int Peer = 0) {
  int Device = 0;
  if (!C.Comm || Peer < 0 || Peer >= C.Comm->Size ||
      C.Op.value_or(ncclSum) > ncclAvg)
    return ncclInvalidArgument;
  if (C.Stream &&
      (cudaStreamGetDevice(C.Stream, &Device) || Device != C.Comm->Device))
    return ncclInvalidUsage;
  ncclGroupStart();
  if (C.Count)
    Group.push_back(C);
  return ncclGroupEnd();
}

int ifRank(ncclComm_t Comm, int Rank) {
  return Comm && Comm->Rank == Rank ? Everyone : Nobody;
}

ncclResult_t answer(int *Result, ncclComm_t Comm, int ncclComm::*Fact) {
  if (!Comm || !Result)
    return ncclInvalidArgument;
  *Result = Comm->*Fact;
  return ncclSuccess;
}

} // namespace

ncclResult_t ncclGetVersion(int *Result) {
  *Result = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t Status) {
  switch (Status) {
  case ncclSuccess:
    return "no error";
  case ncclInvalidArgument:
    return "invalid argument";
  case ncclInvalidUsage:
    return "invalid usage";
  default:
    return "unhandled cuda error";
  }
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *Result) {
  std::random_device Source;
  *Result = {};
  std::snprintf(Result->internal, sizeof Result->internal, "%08x%08x%08x",
                Source(), Source(), Source());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *Result, int Size, ncclUniqueId Id,
                              int Rank) {
  int Device = 0;
  std::string Name(Id.internal, strnlen(Id.internal, sizeof Id.internal));
  if (Rank < 0 || Rank >= Size || Name.empty() ||
      Name.find_first_not_of("0123456789abcdef") != std::string::npos)
    return ncclInvalidArgument;
  cudaGetDevice(&Device);
  *Result = new ncclComm{Name, Size, Rank, Device};
  return ncclSuccess;
}

ncclResult_t ncclCommInitAll(ncclComm_t *Results, int Size,
                             const int *Devices) {
  int Count = 0;
  cudaGetDeviceCount(&Count);
  std::vector<bool> IsTaken(Count);
  ncclUniqueId Id;
  ncclGetUniqueId(&Id);
  for (int Rank = 0; Rank < Size; ++Rank) {
    int Device = Devices ? Devices[Rank] : Rank;
    if (Device < 0 || Device >= Count || IsTaken[Device])
      return ncclInvalidUsage;
    IsTaken[Device] = true;
    Results[Rank] = new ncclComm{Id.internal, Size, Rank, Device};
  }
  return ncclSuccess;
}

// All calls are over when they return.
ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t *Result) {
  return *Result = ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t Comm) {
  delete Comm;
  return ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t Comm) { return ncclCommDestroy(Comm); }

ncclResult_t ncclCommCount(ncclComm_t Comm, int *Result) {
  return answer(Result, Comm, &ncclComm::Size);
}
ncclResult_t ncclCommUserRank(ncclComm_t Comm, int *Result) {
  return answer(Result, Comm, &ncclComm::Rank);
}
ncclResult_t ncclCommCuDevice(ncclComm_t Comm, int *Result) {
  return answer(Result, Comm, &ncclComm::Device);
}

ncclResult_t ncclGroupStart() {
  ++GroupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (GroupDepth == 0)
    return ncclInvalidUsage;
  if (--GroupDepth > 0)
    return ncclSuccess;
  bool Works = true;
  for (auto *Phase : {send, receive})
    for (const Call &C : Group)
      Works &= Phase(C);
  Group.clear();
  return Works ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclSend(const void *From, size_t Count, ncclDataType_t Type,
                      int Peer, ncclComm_t Comm, cudaStream_t Stream) {
  return submit(
      {"ncclSend", From, nullptr, Count, Type, Comm, Stream, Peer, Nobody},
      Peer);
}

ncclResult_t ncclRecv(void *To, size_t Count, ncclDataType_t Type, int Peer,
                      ncclComm_t Comm, cudaStream_t Stream) {
  return submit(
      {"ncclRecv", nullptr, To, Count, Type, Comm, Stream, Nobody, Peer}, Peer);
}

ncclResult_t ncclBroadcast(const void *From, void *To, size_t Count,
                           ncclDataType_t Type, int Root, ncclComm_t Comm,
                           cudaStream_t Stream) {
  return submit({"ncclBroadcast", From, To, Count, Type, Comm, Stream,
                 ifRank(Comm, Root), Root},
                Root);
}

ncclResult_t ncclBcast(void *Buffer, size_t Count, ncclDataType_t Type,
                       int Root, ncclComm_t Comm, cudaStream_t Stream) {
  return ncclBroadcast(Buffer, Buffer, Count, Type, Root, Comm, Stream);
}

ncclResult_t ncclReduce(const void *From, void *To, size_t Count,
                        ncclDataType_t Type, ncclRedOp_t Op, int Root,
                        ncclComm_t Comm, cudaStream_t Stream) {
  return submit({"ncclReduce", From, To, Count, Type, Comm, Stream, Root,
                 ifRank(Comm, Root), Op},
                Root);
}

ncclResult_t ncclAllReduce(const void *From, void *To, size_t Count,
                           ncclDataType_t Type, ncclRedOp_t Op, ncclComm_t Comm,
                           cudaStream_t Stream) {
  return submit({"ncclAllReduce", From, To, Count, Type, Comm, Stream, Everyone,
                 Everyone, Op});
}

ncclResult_t ncclReduceScatter(const void *From, void *To, size_t Count,
                               ncclDataType_t Type, ncclRedOp_t Op,
                               ncclComm_t Comm, cudaStream_t Stream) {
  return submit({"ncclReduceScatter", From, To, Count, Type, Comm, Stream,
                 Everyone, Everyone, Op, /*Scatters=*/true});
}

ncclResult_t ncclAllGather(const void *From, void *To, size_t Count,
                           ncclDataType_t Type, ncclComm_t Comm,
                           cudaStream_t Stream) {
  return submit({"ncclAllGather", From, To, Count, Type, Comm, Stream, Everyone,
                 Everyone});
}
