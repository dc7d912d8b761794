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
};

/// A fact about an index: the polynomial is below 0, or equal to it.
struct Constraint {
  Polynomial P;
  bool IsEquality;
  bool operator<(const Constraint &Other) const {
    return std::tie(P, IsEquality) < std::tie(Other.P, Other.IsEquality);
  }
};

/// A comparison of two integers that holds where some code runs.
struct Guard {
  Polynomial Left;
  ir::Opcode Test;
  Polynomial Right;
  /// If so, a side whose polynomial is negative counts as very large.
  bool IsUnsigned;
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
  /// What holds in the body of the loop \p For.
  Guard guardOf(ir::Op &For);
  /// What the enclosing branches and For loops say whenever \p O runs.
  std::set<Constraint> constraintsAt(ir::Op &O);

protected:
  Polynomial leaf(ir::Value *V) override;

private:
  Polynomial intern(std::vector<Polynomial> Key, const IndexVariable &New);
  std::optional<Polynomial> fromArgument(ir::Value *V);
  std::optional<Polynomial> fromLoop(ir::Value *V, ir::Op &L);
  std::optional<Polynomial> fromDivision(ir::Op &O);

  ir::Function &Kernel;
  std::deque<IndexVariable> Variables;
  std::map<std::vector<Polynomial>, unsigned> Numbers;
  std::set<unsigned> Used;
};

} // namespace clad

#endif // CLAD_ANALYSIS_INDICES_H
