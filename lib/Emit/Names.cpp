//===- Names.cpp - Unique identifiers, close to the user's ----------------===//

#include "Emit/Names.h"

#include "Analysis/Polynomial.h"

#include "llvm/ADT/StringExtras.h"

namespace clad::emit {

using namespace ir;

/// `x_i` for the element `x[i]`, and `p_pos` for `p->pos`.
static std::string describeElement(Value *Pointer) {
  Op *O = Pointer->Def;
  if (!O || !Pointer->Name.empty())
    return Pointer->Name;
  if (!O->is(Opcode::Index) && !O->is(Opcode::Field) && !O->is(Opcode::Load))
    return "";
  std::string Whole = describeElement(O->operand(0)), Part;
  if (O->is(Opcode::Field))
    Part = O->Ty->Fields[O->Imm].Name;
  else if (O->is(Opcode::Index))
    for (Value *V = O->operand(1); V && Part.empty();
         V = V->definedBy(Opcode::Convert) ? V->Def->operand(0) : nullptr)
      Part = V->Name;
  return Whole.empty() || Part.empty() ? Whole : Whole + "_" + Part;
}

std::string describe(Value *V) {
  Op *O = V->Def;
  if (!O || !V->Name.empty())
    return V->Name;
  if (O->is(Opcode::Load) || O->is(Opcode::Exchange)) {
    std::string Element = describeElement(O->operand(0));
    bool IsBare = Element == decompose(O->operand(0)).Root->Name;
    return IsBare && !Element.empty() ? Element + "_value" : Element;
  }
  if (O->is(Opcode::Math)) {
    std::string Operand = describe(O->operand(0));
    return O->Text + "_" + (Operand.empty() ? "value" : Operand);
  }
  return V->Ty->isBool() ? "condition" : "";
}

Names::Names() {
  for (const char *Name :
       {"threadIdx", "blockIdx", "blockDim", "gridDim", "launch", "tape",
        "watch", "scratch", "program", "extra", "exact", "exact_sums", "free",
        "malloc", "atomicAdd", "this", "operator",
        // The runtime's helpers.
        "add_anywhere", "add_to_argument", "add_to_parameter",
        "exchange_argument", "aliasing", "atomic_add", "atomic_exchange",
        "bits_as", "block_add", "clear_together", "device_program",
        "device_tape", "digamma", "dynamic_shared_memory", "exchange_anywhere",
        "extra_shared_memory", "host_scratch", "host_tape", "if_nonzero",
        "lane_id", "launch_context", "max", "min", "shfl_adjoint",
        "shfl_any_adjoint", "shfl_down_adjoint", "shfl_up_adjoint",
        "shfl_xor_adjoint", "spillable_shared_memory", "storage", "trips_below",
        "trips_through", "warp_add"})
    reserve(Name);
}

std::string Names::claim(llvm::StringRef Wish) {
  std::string Base;
  // Names with leading underscores are the library's, and may be macros.
  for (char C : Wish.ltrim('_'))
    Base += llvm::isAlnum(C) || !llvm::isASCII(C) ? C : '_';
  if (Base.empty() || llvm::isDigit(Base[0]))
    Base = "tmp" + Base;
  // What is left of `__this` or `__new` may be a keyword.
  if (Wish.starts_with("_"))
    Base += "_";
  std::string Name = Base;
  const char *Joint = llvm::isDigit(Base.back()) ? "_" : "";
  for (unsigned &Suffix = LastSuffix[Base]; !Taken.insert(Name).second;)
    Name = Base + Joint + std::to_string(++Suffix + 1);
  Scopes.back().emplace_back(Name, Base);
  return Name;
}

void Names::leaveScope() {
  for (const auto &[Name, Base] : Scopes.back()) {
    Taken.erase(Name);
    if (Name != Base && LastSuffix[Base] > 0)
      --LastSuffix[Base];
  }
  Scopes.pop_back();
}

} // namespace clad::emit
