//===- Indices.h - Addresses in terms of threads, iterations and arguments ===//

#ifndef CLAD_ANALYSIS_INDICES_H
#define CLAD_ANALYSIS_INDICES_H

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"

#include <set>

namespace clad {

/// What a variable of an index polynomial stands for.
struct IndexVariable {
  enum KindType : uint8_t {
    Coordinate, ///< Of threadIdx or blockIdx. Its number is its Geometry.
    Extent,     ///< Of blockDim or gridDim. Likewise.
    Argument,   ///< An integer among the bytes of the kernel's arguments.
    Counter,    ///< Of a Domain.
    Trip,       ///< Of a loop, or of several with the same bounds.
    Quotient,
    Remainder,
    Opaque
  };
  KindType Kind;
  ir::Value *Source = nullptr;
  Polynomial Dividend = 0, Divisor = 0;
  unsigned Position = 0; ///< Of an argument.
  int64_t Offset = 0;    ///< Within an argument.
  /// Of a quotient that is known at launch: whether it is a shift.
  bool RoundsDown = false;

  bool isDivision() const { return Kind == Quotient || Kind == Remainder; }
};

/// A comparison of two integers that holds where some code runs.
struct Guard {
  Polynomial Left;
  ir::Opcode Test;
  Polynomial Right;
  /// If so, a side whose polynomial is negative counts as very large.
  bool IsUnsigned;

  /// The same, with its sides exchanged.
  Guard turned() const { return {Right, swapped(Test), Left, IsUnsigned}; }
  /// The same without the terms that both sides have, if that says as much.
  Guard cancelled() const;
  bool operator<(const Guard &Other) const {
    return std::tie(Left, Test, Right, IsUnsigned) <
           std::tie(Other.Left, Other.Test, Other.Right, Other.IsUnsigned);
  }
  bool operator==(const Guard &Other) const {
    return !(*this < Other || Other < *this);
  }
};

/// Expands the integers and pointers of a kernel. A pointer is its distance
/// from the start of its object, where that start is an argument or a variable.
class Indices : public Expander {
public:
  explicit Indices(ir::Function &Kernel);

  const IndexVariable &operator[](unsigned Number) const {
    return Variables[Number];
  }
  unsigned size() const { return Variables.size(); }
  /// Whether the kernel reads this coordinate.
  bool isUsed(unsigned Coordinate) const { return Used.count(Coordinate); }
  /// Whether the launcher can compute this variable.
  bool isKnownAtLaunch(unsigned Number) const;
  bool isKnownAtLaunch(const Polynomial &P) const;
  /// The comparisons of integers among \p Known.
  std::vector<Guard> guardsOf(const Facts &Known);
  /// Comparisons that all hold exactly when \p Condition is \p Truth.
  std::optional<std::vector<Guard>> guardsOf(ir::Value *Condition, bool Truth);
  /// What holds in the body of the loop \p For.
  Guard guardOf(ir::Op &For);
  /// The variable that counts the iterations of the loop \p L.
  unsigned tripOf(ir::Op &L) {
    return *expand(ir::Loop(L).iteration()).asVariable();
  }

  /// Each spelling of one digit of a number gives the same variable.
  Polynomial quotient(const Polynomial &Dividend, const Polynomial &Divisor,
                      bool RoundsDown = false);
  Polynomial remainder(const Polynomial &Dividend, const Polynomial &Divisor);
  /// Whether \p P is made of threads, iterations and arguments alone.
  bool isIndex(const Polynomial &P) const;
  /// Whether \p P is so in every launch.
  bool isNonNegative(const Polynomial &P) const;
  /// A new variable of the kind Counter.
  unsigned addCounter();
  /// For each product of variables that vary within a launch, its factor.
  std::map<Polynomial::Monomial, Polynomial>
  stridesOf(const Polynomial &P) const;
  /// The part of \p P that varies within a launch.
  Polynomial varyingPart(const Polynomial &P) const;
  /// The variables of \p P that vary within a launch. With \p Deep, those that
  /// a division is made of stand in for it.
  std::set<unsigned> variablesOf(const Polynomial &P, bool Deep = false) const;

protected:
  Polynomial leaf(ir::Value *V) override;
  Polynomial simplified(const Polynomial &Difference) override;

private:
  Polynomial intern(std::vector<Polynomial> Key, const IndexVariable &New);
  std::optional<Polynomial> fromArgument(ir::Value *V);
  std::optional<Polynomial> fromLoop(ir::Value *V, ir::Op &L);
  std::optional<Polynomial> fromDivision(ir::Op &O);
  std::optional<Polynomial> fromRemainderTest(ir::Op &O);
  std::optional<int64_t> largestInBlock(const Polynomial &P) const;
  std::optional<Polynomial> plainQuotient(const Polynomial &Dividend,
                                          const Polynomial &Divisor) const;

  ir::Function &Kernel;
  std::deque<IndexVariable> Variables;
  std::map<std::vector<Polynomial>, unsigned> Numbers;
  std::set<unsigned> Used;
  /// For each quotient, the dividends and divisors that have given it.
  std::map<unsigned, std::set<std::pair<Polynomial, Polynomial>>> Spellings;
};

/// The F for which `F * Sum` is a part of \p P, if there is one.
std::optional<Polynomial> factorIn(const Polynomial &P, const Polynomial &Sum);
/// The variable of the extent of \p Coordinate.
inline Polynomial extentOf(unsigned Coordinate) {
  return Polynomial::variable(Coordinate + 6);
}

} // namespace clad

#endif // CLAD_ANALYSIS_INDICES_H
