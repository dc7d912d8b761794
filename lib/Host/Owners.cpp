//===- Owners.cpp - Listed objects whose pointers change ------------------===//

#include "Host/Owners.h"

#include "Analysis/Control.h"
#include "Host/DeviceSteps.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
using llvm::formatv;

static const std::string Runtime = "clad::detail::owners::";

bool isVectorOfReals(const Type *Ty) {
  if (!llvm::StringRef(Ty->Spelling).starts_with("::std::vector<"))
    return false;
  while (Ty->isRecord() && !Ty->Fields.empty())
    Ty = Ty->Fields[0].Ty;
  const Type *Element = Ty->isPointer() ? Ty->Element : Ty;
  return Element->contains(Type::Pointer) ? isVectorOfReals(Element)
                                          : Element->contains(Type::Real);
}

bool isViewOfNumbers(const Type *Ty) {
  llvm::StringRef Name = Ty->Spelling;
  return (Name.starts_with("::Kokkos::View<") ||
          Name.starts_with("::__clad_View_")) &&
         Ty->contains([](const Type &Part) {
           return Part.isPointer() && Part.Element->isReal();
         });
}

namespace {

/// A record that holds a member, and where in it that is.
struct Level {
  const Type *Record;
  uint64_t Offset;
};
/// The innermost first.
using Nesting = llvm::SmallVector<Level, 8>;

Nesting nestingOf(Value *Member) {
  Nesting Found;
  uint64_t Offset = 0;
  for (Op *O = Member->Def; O; O = O->operand(0)->Def) {
    if (O->is(Opcode::Field))
      Found.push_back({O->Ty, Offset += O->Ty->Fields[O->Imm].Offset});
    else if (O->is(Opcode::Index) && O->operand(1)->isConstant() &&
             O->operand(0)->Ty->Element->isArray())
      Offset += O->operand(1)->Int * O->Ty->Size;
    else
      break;
  }
  return Found;
}

/// Visits the scalars of \p Ty outside unions and long arrays.
void forEachMember(
    const Type *Ty, uint64_t Offset, Nesting Around,
    llvm::function_ref<void(const Type *, uint64_t, const Nesting &)> Visit) {
  constexpr uint64_t Longest = 8;
  if (Ty->isScalar()) {
    for (Level &L : Around)
      L.Offset = Offset - L.Offset;
    return Visit(Ty, Offset, Around);
  }
  for (uint64_t I = 0; I < Ty->Count && Ty->Count <= Longest; ++I)
    forEachMember(Ty->Element, Offset + I * Ty->Element->Size, Around, Visit);
  Around.insert(Around.begin(), {Ty, Offset});
  for (const Field &Part : Ty->Fields)
    if (!Ty->IsUnion)
      forEachMember(Part.Ty, Offset + Part.Offset, Around, Visit);
}

bool isSize(const Type *Ty) {
  return Ty->isInt() && (Ty->Size == 4 || Ty->Size == 8);
}

/// Whether a pointer of type \p Ty may lead to an output.
bool ownsReals(const Type *Ty, unsigned Depth = 2) {
  return Ty->isPointer() && !Ty->IsElementConst &&
         Ty->Element->contains([&](const Type &Part) {
           return Part.isReal() || (Depth && ownsReals(&Part, Depth - 1));
         });
}

/// Whether it is one of the start, the end and the capacity of a std::vector.
bool isOfVector(const Nesting &Around) {
  return !Around.empty() && Around[0].Record->Fields.size() == 3 &&
         Around[0].Record->Fields[0].Name == "_M_start" &&
         Around[0].Record->Fields[0].Ty->isPointer();
}

/// The record whose integers may give the size of a buffer.
const Level *sizedBy(const Nesting &Around) {
  const auto *Found = llvm::find_if(Around, [](const Level &L) {
    return L.Record->contains([](const Type &Part) { return isSize(&Part); });
  });
  return Found == Around.end() || isOfVector(Around) ? nullptr : Found;
}

/// The text of a clad::detail::owned_buffer.
std::string describeBuffer(const Type *Pointer, uint64_t Offset,
                           const Nesting &Around, unsigned Depth = 2) {
  llvm::SmallVector<std::string> Sizes, Inner;
  if (const Level *Owner = sizedBy(Around))
    forEachMember(Owner->Record, 0, {}, [&](auto *Ty, uint64_t At, auto &) {
      if (isSize(Ty))
        Sizes.push_back(formatv(
            "{{{0}, {1}}", static_cast<int64_t>(At - Owner->Offset), Ty->Size));
    });
  forEachMember(Pointer->Element, 0, {},
                [&](const Type *Ty, uint64_t At, const Nesting &Within) {
                  if (Depth && ownsReals(Ty) &&
                      !(isOfVector(Within) && Within[0].Offset))
                    Inner.push_back(describeBuffer(Ty, At, Within, Depth - 1));
                });
  bool FollowsPointer =
      !Around.empty() &&
      llvm::any_of(Around[0].Record->Fields, [&](const Field &Other) {
        return Other.Ty == Pointer &&
               Other.Offset + Pointer->Size == Around[0].Offset;
      });
  bool IsHeapBlock = !Pointer->Element->contains(Type::Pointer) &&
                     llvm::any_of(Around, [](const Level &L) {
                       llvm::StringRef Name = L.Record->Spelling;
                       return Name.starts_with("::std::unique_ptr<") &&
                              Name.contains("::std::default_delete<");
                     });
  return formatv("{{{0}, clad::detail::owned_buffer::{1}, {2}, {{{3}}, {4}, "
                 "{{{5}}}",
                 Offset,
                 isOfVector(Around) ? "has_end"
                 : FollowsPointer   ? "may_be_end"
                                    : "alone",
                 IsHeapBlock, llvm::join(Sizes, ", "),
                 layoutOf(Pointer->Element, false), llvm::join(Inner, ", "));
}

class Watcher {
public:
  Watcher(Function &Entry, llvm::ArrayRef<Op *> Primal, const PointsTo &Mem,
          const Activity &Act, Shadows &Shadow, bool IsReverse)
      : Entry(Entry), M(Entry.module()), Primal(Primal), Mem(Mem), Act(Act),
        Shadow(Shadow), IsReverse(IsReverse) {}

  void run() {
    for (Op *O : Primal)
      if (O->is(Opcode::Free) && !IsReverse && !Entry.UsesDevice)
        Freed |= Mem.targets(O->operand(0));
    for (Op *O : Primal)
      if (changesListed(*O))
        findReplacement(*O);
    if (Replacements.empty())
      return;
    // Any other tangent comes from the primal's allocator, and can stay.
    NeedsRuntime = IsReverse ||
                   llvm::any_of(Primal, [&](Op *O) { return isReported(*O); });
    for (Op *O : Primal) {
      if (changesListed(*O))
        visitStore(*O);
      if (NeedsRuntime)
        visitBuffers(*O);
    }
    if (NeedsRuntime)
      finish();
  }

private:
  bool isListed(Value *Pointer) const {
    for (unsigned Id : Mem.targets(Pointer))
      if (Act.isListed(Id))
        return true;
    return false;
  }

  bool changesListed(Op &O) const {
    if (!O.is(Opcode::Store) || O.operand(1)->Ty->isReal() ||
        Mem.targets(O.operand(0)).intersects(Freed) || !isListed(O.operand(0)))
      return false;
    // Seeds.h sees to these.
    bool IsOutermost = Mem.allTargets(O.operand(0), [](auto &Object) {
      return Object.Kind != MemoryObject::Nested;
    });
    return llvm::none_of(nestingOf(O.operand(0)), [&](const Level &L) {
      if (!IsReverse || !isVectorOfReals(L.Record))
        return IsOutermost && isViewOfNumbers(L.Record);
      const Type *Held = O.operand(0)->Ty->Element;
      return IsOutermost ||
             (Held->isPointer() && Held->Element->contains(Type::Pointer));
    });
  }

  void findReplacement(Op &Store) {
    Value *Member = Store.operand(0);
    Nesting Around = nestingOf(Member);
    if (!ownsReals(Member->Ty->Element) ||
        (isOfVector(Around) && Around[0].Offset))
      return;
    Replacements.insert(&Store);
    if (const Level *Owner = sizedBy(Around))
      Sized.insert(Owner->Record);
    ObjectSet Buffers = Mem.reachableFrom(Store.operand(1));
    Taken |= Buffers;
    if (isOfVector(Around) &&
        !Member->Ty->Element->Element->contains(Type::Pointer))
      return;
    for (unsigned Id : Buffers)
      if (Mem[Id].isOutside())
        Exchanged.set(Id);
    for (unsigned Id : Mem.targets(Member))
      Given |= Mem.contents(Id);
  }

  /// Whether \p O allocates a buffer that the runtime must know.
  bool isReported(Op &O) const {
    return (O.Role == Role::Fresh ||
            (O.is(Opcode::Allocate) && (IsReverse || Entry.UsesDevice))) &&
           Mem.targets(O.result()).intersects(Taken);
  }

  void visitStore(Op &Store) {
    Value *Member = Store.operand(0), *V = Store.operand(1);
    Nesting Around = nestingOf(Member);
    bool IsSize = isSize(V->Ty) && llvm::any_of(Around, [&](const Level &L) {
                    return Sized.contains(L.Record);
                  });
    if (!IsSize && !ownsReals(Member->Ty->Element))
      return;
    Value *Twin = Shadow.of(Member);
    Builder B(&Store);
    std::string Text = formatv("keep($0, $1, {0})", V->Ty->Size);
    if (Replacements.contains(&Store))
      Text = "replace($0, $1, []() -> auto & { static const "
             "clad::detail::owned_buffer kind = " +
             describeBuffer(Member->Ty->Element, 0, Around) +
             "; return kind; }())";
    if (NeedsRuntime)
      B.inert(Runtime + Text, {Member, Twin}, nullptr,
              {Effect::Read, Effect::Read});
    // A tangent that takes another buffer takes its size too.
    if (IsSize && !IsReverse)
      B.store(Twin, V);
  }

  void visitBuffers(Op &O) {
    if (isReported(O))
      Builder(O.next()).notify(Runtime + "allocated($0, $1)",
                               {O.result(), O.Role == Role::Fresh ? O.operand(1)
                                            : O.Imm ? M.constant(M.intTy(), 1)
                                                    : O.operand(0)});
    if (!IsReverse)
      return;
    if (O.is(Opcode::Free) && O.Role != Role::AlignedNew &&
        Mem.targets(O.operand(0)).intersects(Given))
      Builder(&O).notify(Runtime + "freed($0)", O.operand(0));
    if (isAccess(O))
      touch(O, O.operand(0),
            M.constant(M.intTy(), static_cast<int64_t>(accessedType(O)->Size)));
    if (O.is(Opcode::Copy) && O.operand(5)->is(1))
      for (unsigned Side : {0, 2})
        touch(O, O.operand(Side), O.operand(4));
    if (O.Role != Role::Parallel)
      return;
    ParallelLoop L(O);
    for (unsigned I = 0; I < L.size(); ++I)
      if (!L.bytes(I)->is(ParallelLoop::Unknown))
        touch(O, L.argument(I), L.bytes(I));
  }

  /// Loops keep the least and the greatest offset in locals.
  void touch(Op &O, Value *Pointer, Value *Bytes) {
    if (Exchanged.empty() ||
        !Mem.targets(Pointer).intersects(Exchanged | Given) ||
        Mem.allTargets(Pointer, [](auto &At) { return !At.isOutside(); }))
      return;
    const Type *Long = M.intTy(64);
    Value *Buffer = bufferOf(Pointer);
    Op *Anchor = &O;
    while (Anchor->parentOp() && isInvariant(Buffer, *Anchor->parentOp()))
      Anchor = Anchor->parentOp();
    auto &[Least, Most] = Bounds[{Anchor, Buffer}];
    if (!Least) {
      Builder Before(Anchor), After(Anchor->next());
      Before.store(Least = Before.allocaOf(Long, "first"),
                   M.constant(Long, INT64_MAX));
      Before.store(Most = Before.allocaOf(Long, "last"),
                   M.constant(Long, -INT64_MAX));
      After.notify(Runtime + "touched($0, $1, $2)",
                   {Buffer, After.load(Least, Long), After.load(Most, Long)});
    }
    Builder B(&O);
    Value *First = B.distance(Pointer, Buffer);
    B.store(Least, B.math("min", {B.load(Least, Long), First}));
    B.store(Most, B.math("max", {B.load(Most, Long),
                                 B.add(First, B.convert(Bytes, Long))}));
  }

  void finish() {
    Builder(Entry.Body->front())
        .inert(
            formatv("clad::detail::owners __clad_owners{0}", M.freshId()).str(),
            {});
    bool UsesKokkos = Entry.any([](Op &O) {
      return O.Role == Role::Parallel || O.Role == Role::Fresh;
    });
    std::string Text =
        Entry.UsesDevice
            ? "program.finish_owners(*" + Runtime + "current())"
            : formatv("{0}current()->{1}(clad::detail::{2}())", Runtime,
                      IsReverse ? "move_seeds" : "keep_tangents",
                      UsesKokkos ? "kokkos::any_space" : "owned_memory")
                  .str();
    Builder End(Entry.Body, Entry.Loc);
    for (Op &O : Entry.Body->Ops)
      if (O.Role == Role::Turn)
        End = Builder(&O);
    Op *Last = End.inert(Text, {});
    Last->TouchesDerivatives = true;
    for (Value *Param : Entry.Body->Args) {
      Value *Derivative = Shadow.adjointParameter(Param);
      if (Derivative && Param->Ty->isPointer()) {
        appendOperand(*Last, Param, Effect::Read);
        appendOperand(*Last, Derivative, Effect::ReadWrite);
      }
    }
    if (IsReverse)
      return;
    Last->Spelling = "a listed object that gets a new buffer";
    Last->setUnknown(
        "that has first derivatives only; take differences of clad::gradient");
  }

  Function &Entry;
  Module &M;
  llvm::ArrayRef<Op *> Primal;
  const PointsTo &Mem;
  const Activity &Act;
  Shadows &Shadow;
  bool IsReverse, NeedsRuntime = false;
  llvm::DenseSet<Op *> Replacements;
  llvm::DenseSet<const Type *> Sized;
  /// The buffers that listed objects may take, and those of them that are the
  /// caller's and tell no size. Then those that such objects may give up.
  ObjectSet Taken, Exchanged, Given;
  /// The memory whose tangent may be freed with it.
  ObjectSet Freed;
  llvm::DenseMap<std::pair<Op *, Value *>, std::pair<Value *, Value *>> Bounds;
};

} // namespace

void watchOwners(Function &Entry, llvm::ArrayRef<Op *> Primal,
                 const PointsTo &Mem, const Activity &Act, Shadows &Shadow,
                 bool IsReverse) {
  if (!Entry.isOnDevice())
    Watcher(Entry, Primal, Mem, Act, Shadow, IsReverse).run();
}

} // namespace clad
