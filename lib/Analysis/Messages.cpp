//===- Messages.cpp - What messages mean for derivatives ------------------===//

#include "Analysis/Messages.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The pointer from which \p Buffer is made by adding bytes, or itself.
static Value *beforeOffsets(Value *Buffer) {
  while (Buffer->Ty->Element->withoutArrays()->Size <= 1 &&
         Buffer->definedBy(Opcode::Index))
    Buffer = Buffer->Def->operand(0);
  return Buffer;
}

const Type *elementsOf(Value *Buffer) {
  return beforeOffsets(Buffer)->Ty->Element->withoutArrays();
}

bool mayCarryReals(Value *Buffer) {
  const Type *Ty = elementsOf(Buffer);
  return !Buffer->definedBy(Opcode::Detach) &&
         (Ty->isVoid() || Ty->contains(Type::Real));
}

ObjectSet objectsMoved(const Op &O, Flow Way, const PointsTo &Mem) {
  ObjectSet Objects;
  if (isLoggedMessage(O))
    for (Value *Buffer : buffersOf(O, Way))
      if (mayCarryReals(Buffer))
        Objects |= Mem.targets(Buffer);
  return Objects;
}

/// Whether \p Buffer leads to bytes that are not a member, nor a string's.
static bool isRawMemory(Value *Buffer, const PointsTo &Mem) {
  return elementsOf(Buffer)->Size == 1 && !Buffer->definedBy(Opcode::Detach) &&
         !beforeOffsets(Buffer)->definedBy(Opcode::Field) &&
         Mem.allTargets(Buffer, [](auto &Object) {
           return Object.Kind != MemoryObject::Foreign;
         });
}

/// Whether a derivative passes through a buffer of \p O that satisfies \p Test.
static bool movesDerivatives(const Op &O, const PointsTo &Mem,
                             const Activity &Act,
                             llvm::function_ref<bool(Value *)> Test) {
  return llvm::any_of(buffersOf(O, Flow::Sent),
                      [&](Value *V) {
                        return Test(V) && Act.isVaried(Mem.targets(V));
                      }) ||
         llvm::any_of(buffersOf(O, Flow::Received), [&](Value *V) {
           return Test(V) && Act.isUseful(Mem.targets(V));
         });
}

// The halves of a callee have different locals.
static bool postsToLocalOfCallee(const Op &O, const Function &Entry,
                                 const PointsTo &Mem, const Activity &Act) {
  if (O.Role != Role::MessagePost)
    return false;
  for (unsigned Id : objectsMoved(O, Flow::Received, Mem) & Act.shadowed())
    if (Mem[Id].Kind == MemoryObject::Local &&
        Mem[Id].Root->Def->function() != &Entry)
      return true;
  return false;
}

void diagnoseMessage(Op &O, const Function &Entry, const PointsTo &Mem,
                     const Activity &Act, Diagnostics &Diags) {
  auto IsRaw = [&](Value *V) { return isRawMemory(V, Mem); };
  auto Refuse = [&](llvm::StringRef Why) {
    Diags.report(Diag::ActiveExternal, O.Loc, O.Spelling, Why);
  };
  if (O.Role == Role::MessageUnfollowed) {
    // One that is given no buffer is refused whatever it moves.
    if (O.isUnknown() && (!(O.Imm & ~MessageOfCuda) ||
                          movesDerivatives(O, Mem, Act, [&](Value *V) {
                            return mayCarryReals(V) || IsRaw(V);
                          })))
      Refuse(O.Reason);
  } else if (movesDerivatives(O, Mem, Act, IsRaw)) {
    Refuse("its buffer is passed as characters, but holds floating-point "
           "values; pass a "
           "pointer to their type");
  } else if (postsToLocalOfCallee(O, Entry, Mem, Act)) {
    Refuse("it receives into a local variable of a function that is recursive "
           "or too large to inline; use memory from the heap");
  }
}

void refuseTangentMessages(Function &Entry, const PointsTo &Mem,
                           const Activity &Act, Diagnostics &Diags) {
  Entry.walkAll([&](Op &O) {
    if (!O.IsCovered && Act.isUseful(objectsMoved(O, Flow::Received, Mem)))
      Diags.report(Diag::NotForward, O.Loc,
                   O.Spelling +
                       ", which receives floating-point values from "
                       "other ranks, by several inputs or twice; use "
                       "clad::gradient or clad::jacobian_vector_product");
  });
}

} // namespace clad
