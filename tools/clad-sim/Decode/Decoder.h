//===- Decoder.h - From PTX statements to instructions --------------------===//

#ifndef CLAD_SIM_DECODE_DECODER_H
#define CLAD_SIM_DECODE_DECODER_H

#include "Decode/Module.h"

namespace clad::sim {

/// Fills in \p F from its syntax. A statement that is not understood becomes
/// an instruction that reports so, since most never run.
void decodeFunction(Module &M, Function &F);

/// What an instruction family sees of the statement that it decodes. Nothing
/// here fails outright: the first error is kept and harmless values returned.
class Decoder {
public:
  struct Address {
    Operand Base;
    uint64_t Offset = 0;
  };

  Decoder(Module &M, Function &F);
  void run();

  /// The opcode up to its first dot.
  std::string_view name() const { return Name; }
  bool is(std::string_view Opcode) const { return Name == Opcode; }

  /// The take functions consume modifiers. One that is left over is an error.
  bool take(std::string_view Modifier);
  /// Returns the position in \p Choices of the one that is present.
  std::optional<unsigned>
  takeOneOf(std::initializer_list<std::string_view> Choices);
  unsigned requireOneOf(std::initializer_list<std::string_view> Choices);
  void takeAllStartingWith(std::string_view Prefix);
  Type peekType() const;
  Type takeType();
  Space takeSpace();

  size_t numOperands() const { return Current->Operands.size(); }
  const ptx::Value &operand(size_t N);
  /// The elements of a vector operand, or else the operand itself.
  std::vector<ptx::Value> elements(size_t N);

  Operand source(const ptx::Value &V, Type T);
  Operand source(size_t N, Type T) { return source(operand(N), T); }
  Operand result(const ptx::Value &V, bool IsPredicate = false);
  Operand result(size_t N, bool IsPredicate = false) {
    return result(operand(N), IsPredicate);
  }
  Operand constant(uint64_t Bits);
  Operand temporary(bool IsPredicate = false);
  /// Also updates Mods with what is known of the space.
  Address address(size_t N);

  /// Appends an instruction with the statement's guard and a copy of Mods.
  Instruction &emit(Handler Execute, const std::vector<Operand> &Results,
                    const std::vector<Operand> &Sources);
  void fail(const std::string &Reason);

  Modifiers Mods;

private:
  struct Symbol {
    Space Home;
    uint64_t Address;
    uint32_t Size;
    bool InFrame;
    bool IsArgument;
  };
  struct Found {
    const ptx::Declaration *Declared = nullptr;
    unsigned Scope = 0;
  };

  void layOutFrame();
  Symbol placeInFrame(const ptx::Variable &V);
  Symbol placeInShared(const ptx::Variable &V, const Function *Owner);
  Found lookUp(std::string_view Symbol) const;
  std::optional<Operand> findRegister(std::string_view Symbol);
  std::optional<Symbol> findSymbol(std::string_view Symbol);
  Operand namedSource(const ptx::Value &V);

  void decodeStatement(const ptx::Statement &S);
  bool decodeControl();
  void decodeCall();
  std::vector<Slot> callSlots(size_t N);
  Edge edgeTo(const ptx::Value &Label);

  Module &M;
  Function &F;
  ptx::Body Body;
  std::vector<Symbol> BodySymbols;
  std::unordered_map<std::string_view, Symbol> ParameterSymbols;
  std::map<std::pair<unsigned, std::string_view>, Operand> Registers;
  std::vector<bool> IsPredicateRegister;
  std::unordered_map<uint64_t, Operand> Constants;

  const ptx::Statement *Current = nullptr;
  std::string_view Name;
  std::vector<std::string_view> Pending;
  Instruction Prototype;
  std::string Error;
};

} // namespace clad::sim

#endif // CLAD_SIM_DECODE_DECODER_H
