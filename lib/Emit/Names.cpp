//===- Names.cpp - Unique identifiers, close to the user's ----------------===//

#include "Emit/Names.h"

#include "Analysis/Polynomial.h"

#include "llvm/ADT/StringExtras.h"

#include <array>

namespace clad::emit {

using namespace ir;

/// `i`, or `ip1` and `im1` for its neighbours.
static std::string describeIndex(Value *V) {
  Op *O = V->Def;
  if (!O || !V->Name.empty())
    return V->Name;
  if (O->is(Opcode::Convert))
    return describeIndex(O->operand(0));
  if (!O->is(Opcode::Add) && !O->is(Opcode::Sub))
    return "";
  Value *Step = O->operand(1);
  std::string Distance = Step->isConstant() && Step->Int > 0
                             ? std::to_string(Step->Int)
                             : Step->Name;
  return O->operand(0)->Name.empty() || Distance.empty()
             ? ""
             : O->operand(0)->Name + (O->is(Opcode::Add) ? "p" : "m") +
                   Distance;
}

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
    Part = describeIndex(O->operand(1));
  return Whole.empty() || Part.empty() ? Whole : Whole + "_" + Part;
}

static std::string describe(Value *V, unsigned Depth);

/// `a_times_b`, or else `a_product` if that is too long or b has no name.
static std::string describeArithmetic(Op &O, unsigned Depth) {
  constexpr size_t Longest = 20;
  static constexpr std::pair<const char *, const char *> Words[] = {
      {"_plus_", "_sum"},
      {"_minus_", "_less"},
      {"_times_", "_term"},
      {"_over_", "_ratio"},
      {"_mod_", "_rest"}};
  auto [Joint, Ending] = Words[llvm::to_underlying(O.Code)];
  std::string First = describe(O.operand(0), Depth),
              Second = describe(O.operand(1), Depth);
  if (Value *Number = O.operand(1);
      Number->isConstant() && Number->Ty->isInt() && Number->Int > 0)
    Second = std::to_string(Number->Int);
  auto IsSimple = [](Value *V) {
    return !V->Name.empty() || !V->Def || !V->Def->isPure() ||
           V->Def->is(Opcode::Geometry);
  };
  if (!First.empty() && !Second.empty() && IsSimple(O.operand(0)) &&
      IsSimple(O.operand(1)) && First.size() + Second.size() < Longest)
    return First + Joint + Second;
  // An adjoint says more than its factor does.
  llvm::StringRef Stem =
      First.empty() || llvm::StringRef(Second).starts_with("d_") ? Second
                                                                 : First;
  for (auto [Between, Last] : Words) {
    Stem = Stem.split(Between).first;
    Stem.consume_back(Last);
  }
  return Stem.empty() || llvm::isDigit(Stem[0]) ? "" : Stem.str() + Ending;
}

/// The values of which the result \p V of a branch or a loop is one.
static Values sourcesOf(Value *V, Op &O) {
  if (O.is(Opcode::If))
    return {O.Regions[0]->yield()->operand(V->position()),
            O.Regions[1]->yield()->operand(V->position())};
  Loop L(O);
  for (unsigned I = 0; I < L.size(); ++I)
    if (V == L.current(I) || V == L.final(I))
      return {L.initial(I), L.next(I)};
  return {};
}

static std::string describe(Value *V, unsigned Depth) {
  Op *O = V->Def ? V->Def : V->Owner ? V->Owner->Parent : nullptr;
  if (!O || !V->Name.empty() || !Depth--)
    return V->Name;
  if (O->is(Opcode::Load) || O->is(Opcode::Exchange)) {
    std::string Element = describeElement(O->operand(0));
    bool IsBare = Element == decompose(O->operand(0)).Root->Name;
    return IsBare && !Element.empty() ? Element + "_value" : Element;
  }
  if (O->is(Opcode::Math)) {
    std::string Operand = describe(O->operand(0), Depth);
    return O->Text + "_" + (Operand.empty() ? "value" : Operand);
  }
  if (V->Ty->isBool())
    return "condition";
  if (O->Code <= Opcode::Rem)
    return describeArithmetic(*O, Depth);
  if (O->is(Opcode::Geometry))
    return std::array{"thread_", "block_", "block_size_",
                      "grid_size_"}[O->Imm / 3] +
           std::string(1, "xyz"[O->Imm % 3]);
  if (O->is(Opcode::Iterations))
    return "trips";
  if (O->is(Opcode::Index) || O->is(Opcode::Field))
    return describeElement(V);
  // Any other is named after a value that it passes on.
  Values From = O->Regions.empty() ? O->operands() : sourcesOf(V, *O);
  bool SkipsFirst =
      O->is(Opcode::Gate) || O->is(Opcode::Select) || O->is(Opcode::Shuffle);
  for (Value *Source : llvm::drop_begin(From, SkipsFirst))
    if (std::string Name = describe(Source, Depth); !Name.empty())
      return (O->is(Opcode::Neg) ? "minus_" : "") + Name;
  return "";
}

std::string describe(Value *V) {
  constexpr unsigned MostDepth = 5;
  return describe(V, MostDepth);
}

void nameRecords(Function &F) {
  llvm::DenseMap<int64_t, Op *> Pushes;
  F.Body->walk([&](Op &O) {
    if (O.is(Opcode::Push))
      Pushes[O.Imm] = &O;
    if (Op *Push = O.is(Opcode::Pop) ? Pushes.lookup(O.Imm) : nullptr)
      for (auto [Saved, Taken] : llvm::zip(Push->operands(), O.Results))
        Taken->Name = describe(Saved);
    if (Value *Array =
            O.is(Opcode::Store) ? decompose(O.operand(0)).Root : nullptr;
        Array && Array->Name == "saved" && !describe(O.operand(1)).empty())
      Array->Name = describe(O.operand(1)) + "_saved";
  });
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
        "trips_through", "warp_add", "add_vector", "load_vector",
        "store_vector", "derivative_tile", "factor_tile", "multiply_tiles",
        "multiply_gated_tiles", "transpose_tile"})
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
