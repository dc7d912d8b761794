//===- MessageModels.cpp - MPI and NCCL -----------------------------------===//
//
// Both take the buffers of a message as `const void *` and `void *`, and
// nothing else in that way. So a function that is not named here, and has no
// such parameter, moves no data.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/MessageModels.h"

#include "Frontend/Externals.h"
#include "IR/Messages.h"

#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {
namespace {

/// Patterns of names, without the library's prefix.
struct Interface {
  /// clad/Libraries/Messages has a method for each of these.
  StringRef Blocking, Posts, Awaits;
  /// Those whose `void *` is only written, and never stands for both buffers.
  StringRef OnlyReceives;
  /// Those that only take addresses, and those that are opaque like any other.
  StringRef Addresses, Ordinary;
  /// Those that are refused whatever they move. Their other end, or their
  /// buffer, may be one that the gradient follows.
  StringRef Refused;
  StringRef Advice;
};

constexpr Interface MPI = {
    "[BRS]send|Send|Recv|Sendrecv(_replace)?|Probe|Iprobe|Bcast|Reduce|"
    "Allreduce|(Gather|Scatter|Allgather|Alltoall)v?|Comm_free|Request_free",
    "I[brs]?send|Irecv",
    "(Wait|Test)(all|any|some)?",
    "Recv|Irecv|Sendrecv|Scatterv?",
    "Get_address",
    "File_.*|.*_mem|.*attr.*|Attr_.*|.*[kK]eyval.*|Buffer_.*|Win_allocate.*|"
    "Win_shared_query",
    "Start(all)?|Cancel|Finalize|I?[mM](probe|recv)|Isendrecv.*|Request_get_"
    "status|"
    "([BRS]?[sS]end|Recv|Sendrecv.*|I[brs]?send|Irecv)_c|Comm_disconnect",
    "of MPI, only sends, receives and their waits, and the blocking forms of "
    "bcast, reduce, allreduce, gather, scatter, allgather and alltoall have "
    "derivatives; use those"};

constexpr Interface NCCL = {
    "GroupStart|CommDestroy|CommFinalize",
    "AllReduce|Reduce|Broadcast|Bcast|AllGather|ReduceScatter|Send|Recv",
    "GroupEnd",
    "AllReduce|Reduce|Broadcast|AllGather|ReduceScatter|Recv",
    "Comm(Window)?(Register|Deregister)",
    "Mem(Alloc|Free)",
    "CommAbort|RedOpCreatePreMulSum",
    "of NCCL, only send, receive, broadcast, the reductions and all-gather "
    "have derivatives, in a CUDA file; use those"};

bool matches(StringRef Name, StringRef Pattern) {
  return llvm::Regex(("^(" + Pattern + ")$").str()).match(Name);
}

ir::Role roleOf(StringRef Name, const Interface &Library) {
  if (matches(Name, Library.Blocking))
    return ir::Role::Message;
  if (matches(Name, Library.Posts))
    return ir::Role::MessagePost;
  return matches(Name, Library.Awaits) ? ir::Role::MessageAwait
                                       : ir::Role::MessageSetup;
}

/// A datatype made from the addresses of separate variables leads from one to
/// the next, but not from one adjoint to the next.
bool mayJoinObjects(const Invocation &Call, StringRef Name) {
  if (Name != "Get_address")
    return false;
  Value *Place = Call.Args[0];
  while (Place->definedBy(Opcode::Index))
    Place = Place->Def->operand(0);
  return !Place->definedBy(Opcode::Field) &&
         !Place->Ty->Element->contains(
             [](const ir::Type &Part) { return Part.isRecord(); });
}

void markOperands(ir::Op &O, const Invocation &Call, StringRef Name,
                  const Interface &Library) {
  for (unsigned I = 0; I < Call.Args.size(); ++I) {
    QualType Ty = Call.argumentType(I);
    if (!Ty->isPointerType())
      continue;
    bool IsConst = Ty->getPointeeType().isConstQualified();
    if (!Ty->isVoidPointerType()) {
      // The headers need not be system headers, so handles are not known as
      // such.
      if (Ty->getPointeeType()->isIncompleteType())
        O.Effects[I] = ir::Effect::None;
      else if (Name == "Comm_rank" || Name == "Comm_size")
        O.Effects[I] = ir::Effect::Write;
    } else if (matches(Name, Library.Addresses) &&
               !mayJoinObjects(Call, Name)) {
      O.Effects[I] = ir::Effect::None;
    } else {
      bool IsSent = IsConst || !matches(Name, Library.OnlyReceives);
      O.Imm |= (IsSent ? bitOf(ir::Flow::Sent, I) : 0) |
               (IsConst ? 0 : bitOf(ir::Flow::Received, I));
      O.Effects[I] = IsSent ? O.Effects[I] : ir::Effect::Write;
    }
  }
}

/// Such a receive could take an adjoint from a rank that is already reversing.
/// A blocking one can look first.
bool postsForAnything(const Invocation &Call, StringRef Name) {
  auto IsWildcard = [](Value *V) { return V->isConstant() && V->Int < 0; };
  return Name == "Irecv" && IsWildcard(Call.Args[3]) &&
         IsWildcard(Call.Args[4]);
}

} // namespace

bool passesMessages(const FunctionDecl &F) {
  StringRef Name = baseName(F);
  const Interface &Library = Name.starts_with("nccl") ? NCCL : MPI;
  return (Name.consume_front("nccl") || Name.consume_front("MPI_")) &&
         F.isExternC() && !matches(Name, Library.Ordinary) &&
         !matches(Name, Library.Addresses) &&
         llvm::any_of(F.parameters(), [](const ParmVarDecl *Param) {
           return Param->getType()->isVoidPointerType();
         });
}

Modelled modelMessages(Program &P, Invocation &Call) {
  StringRef Name = baseName(Call.Callee);
  bool IsNccl = Name.consume_front("nccl"),
       IsProfiled = Name.consume_front("PMPI_");
  const Interface &Library = IsNccl ? NCCL : MPI;
  if (!(IsNccl || IsProfiled || Name.consume_front("MPI_")) || P.isOnDevice() ||
      !Call.Callee.isExternC() || Call.Callee.hasBody() ||
      matches(Name, Library.Ordinary))
    return std::nullopt;

  bool InCuda = P.Ctx.getLangOpts().CUDA;
  ir::Op *O = callInert(P, Call);
  markOperands(*O, Call, Name, Library);
  O->Role = IsProfiled || (IsNccl && !InCuda) ? ir::Role::MessageSetup
                                              : roleOf(Name, Library);
  bool IsRefused =
      matches(Name, Library.Refused) || postsForAnything(Call, Name);
  if (IsRefused || (O->Role == ir::Role::MessageSetup && O->Imm)) {
    O->Role = ir::Role::MessageUnfollowed;
    O->setUnknown(
        Name == "Irecv" && !IsProfiled
            ? "it takes any tag from any source; name one of them, or "
              "use 'MPI_Probe' first"
            : Library.Advice);
    O->Imm = IsRefused ? 0 : O->Imm;
  }
  if (Name == "Get_address" && O->Imm)
    O->setUnknown("a datatype may only join the members of one struct; send "
                  "other variables one by one");
  if (InCuda && ir::isLoggedMessage(*O)) {
    O->Imm |= ir::MessageOfCuda;
    P.CallsRuntime = true;
  }
  return resultOf(O);
}

} // namespace clad::frontend
