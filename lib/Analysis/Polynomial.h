//===- Polynomial.h - Integers and addresses as polynomials ---------------===//
//
// Index arithmetic is taken not to overflow, so conversions between integers of
// at least 32 bits are looked through.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_POLYNOMIAL_H
#define CLAD_ANALYSIS_POLYNOMIAL_H

#include "IR/IR.h"

namespace clad {

/// A polynomial with integer coefficients. What a variable's number stands for
/// is up to the user.
class Polynomial {
public:
  /// A product of variables, sorted.
  using Monomial = llvm::SmallVector<unsigned, 2>;
  std::map<Monomial, int64_t> Terms;

  Polynomial(int64_t Constant = 0) { addTerm({}, Constant); }
  static Polynomial variable(unsigned Number);

  void addTerm(const Monomial &M, int64_t Coefficient);
  std::optional<int64_t> asConstant() const;
  bool allVariables(llvm::function_ref<bool(unsigned)> Test) const;
  /// The polynomial Q with `*this == Q * Divisor`, if there is one and the
  /// divisor is a single term.
  std::optional<Polynomial> dividedBy(const Polynomial &Divisor) const;

  bool uses(unsigned Number) const {
    return !allVariables([&](unsigned Other) { return Other != Number; });
  }
  /// The terms whose variables all satisfy \p Test, and the constant.
  Polynomial partIn(llvm::function_ref<bool(unsigned)> Test) const;
  int64_t constant() const;
  /// The number of the variable that this is, if it is one.
  std::optional<unsigned> asVariable() const;
  /// This with what \p New gives in place of each variable.
  Polynomial substitute(llvm::function_ref<Polynomial(unsigned)> New) const;
  Polynomial substitute(unsigned Number, const Polynomial &New) const;

  Polynomial operator+(const Polynomial &Other) const;
  Polynomial operator-(const Polynomial &Other) const {
    return *this + Other * -1;
  }
  Polynomial operator*(const Polynomial &Other) const;
  bool operator==(const Polynomial &Other) const {
    return Terms == Other.Terms;
  }
  bool operator!=(const Polynomial &Other) const {
    return Terms != Other.Terms;
  }
  bool operator<(const Polynomial &Other) const { return Terms < Other.Terms; }
};

/// Expands values into polynomials. A pointer is its address in bytes.
class Expander {
public:
  virtual ~Expander() = default;
  Polynomial expand(ir::Value *V);

protected:
  /// What to make of a value that is no sum or product. By default, a variable
  /// of its own.
  virtual Polynomial leaf(ir::Value *V);
  /// Another way to write \p Difference, if a better one is known.
  virtual Polynomial simplified(const Polynomial &Difference) {
    return Difference;
  }

private:
  std::optional<Polynomial> arithmetic(ir::Op &O);

  llvm::DenseMap<ir::Value *, Polynomial> Known;
  unsigned Variables = 0;
};

/// A pointer as the one that it was derived from by Index and Field.
struct Address {
  ir::Value *Root;
  std::optional<int64_t> Offset; ///< In bytes, if it is a constant.
};
Address decompose(ir::Value *Pointer);

/// \p V without conversions between integers of at least \p Bytes bytes.
ir::Value *stripConversions(ir::Value *V, uint64_t Bytes = 4);

} // namespace clad

#endif // CLAD_ANALYSIS_POLYNOMIAL_H
