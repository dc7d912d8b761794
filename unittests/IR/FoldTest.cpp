//===- FoldTest.cpp - Algebraic identities --------------------------------===//

#include "IR/Builder.h"
#include "IRTest.h"

namespace clad::ir {
namespace {

class FoldTest : public IRTest {
protected:
  /// Folds the last operation of \p Body. Gives the new operation that replaces
  /// it, or else the replacing value, or "kept".
  std::string folded(const std::string &Body) {
    Function &F =
        read("func @f(%x: f64, %y: f64, %n: i32, %c: bool, %p: *f64) {\n" +
             Body + "\n}");
    EXPECT_EQ(fault(F), "");
    Op *Yield = F.Body->yield(), *Last = Yield->previous();
    Op *Before = Last->previous();
    Value *V = fold(*Last);
    if (!V)
      return "kept";
    bool IsNew = V->Def && Last->previous() != Before;
    Yield->addOperand(Last->result());
    Last->replaceWith(V);
    EXPECT_EQ(fault(F), "");
    std::string Line;
    llvm::raw_string_ostream OS(Line);
    print(IsNew ? *V->Def : *Yield, F, OS);
    return llvm::StringRef(Line).split(IsNew ? " = " : " ").second.str();
  }
};

TEST_F(FoldTest, IntegersWrapAtTheirWidth) {
  EXPECT_EQ(folded("%r = add 200:u8, 100:u8"), "44:u8");
  EXPECT_EQ(folded("%r = sub 0u, 1u"), "4294967295u");
  EXPECT_EQ(folded("%r = not 0u"), "4294967295u");
  EXPECT_EQ(folded("%r = shl 1, 31"), "-2147483648");
}

TEST_F(FoldTest, IntegersKeepTheirSignedness) {
  EXPECT_EQ(folded("%r = div -7, 2"), "-3");
  EXPECT_EQ(folded("%r = rem -7, 2"), "-1");
  EXPECT_EQ(folded("%r = shr -8, 1"), "-4");
  EXPECT_EQ(folded("%r = lt 18446744073709551615ul, 1ul"), "false");
  EXPECT_EQ(folded("%r = math.min -1, 1"), "-1");
}

TEST_F(FoldTest, UndefinedArithmeticStays) {
  EXPECT_EQ(folded("%r = div 1, 0"), "kept");
  EXPECT_EQ(folded("%r = rem 1, 0"), "kept");
  EXPECT_EQ(folded("%r = shl 1, 32"), "kept");
  EXPECT_EQ(folded("%r: i32 = convert 1e+20"), "kept");
}

TEST_F(FoldTest, RealsRoundToTheirType) {
  EXPECT_EQ(folded("%r = add 0.1, 0.2"), "0.30000000000000004");
  EXPECT_EQ(folded("%r = add 16777216.0f, 1.0f"), "16777216.0f");
}

TEST_F(FoldTest, NoRuleHidesANaN) {
  EXPECT_EQ(folded("%r = mul %x, 0.0"), "kept");
  EXPECT_EQ(folded("%r = sub %x, %x"), "kept");
  EXPECT_EQ(folded("%r = eq %x, %x"), "kept");
  EXPECT_EQ(folded("%r = eq nan:f64, nan:f64"), "false");
  EXPECT_EQ(folded("%r = mul %n, 0"), "0");
  EXPECT_EQ(folded("%r = eq %n, %n"), "true");
}

TEST_F(FoldTest, SignsMoveIntoArithmetic) {
  EXPECT_EQ(folded("%m = neg %y\n %r = add %x, %m"), "sub %x, %y");
  EXPECT_EQ(folded("%m = neg %y\n %r = sub %x, %m"), "add %x, %y");
  EXPECT_EQ(folded("%m = neg %y\n %r = neg %m"), "%y");
  EXPECT_EQ(folded("%r = mul -1.0, %x"), "neg %x");
}

TEST_F(FoldTest, Selects) {
  EXPECT_EQ(folded("%r = select false, %x, %y"), "%y");
  EXPECT_EQ(folded("%r = select %c, undef:f64, %y"), "%y");
  EXPECT_EQ(folded("%d = not %c\n %r = select %d, %x, %y"),
            "select %c, %y, %x");
  EXPECT_EQ(folded("%s = select %c, 2, 5\n %r = eq %s, 5"), "not %c");
}

TEST_F(FoldTest, OnlyAWideningConversionIsUndone) {
  EXPECT_EQ(folded("%w: i64 = convert %n\n %r: i32 = convert %w"), "%n");
  EXPECT_EQ(folded("%w: f32 = convert %x\n %r: f64 = convert %w"), "kept");
  EXPECT_EQ(folded("%w: i64 = convert %x\n %r: f64 = convert %w"), "kept");
  EXPECT_EQ(folded("%r: bool = convert %x"), "ne %x, 0.0");
}

TEST_F(FoldTest, BitsThatComeBackAreTheReal) {
  EXPECT_EQ(folded("%b: i64 = bitcast %x\n %u: u64 = convert %b\n"
                   "%r: f64 = bitcast %u"),
            "%x");
  EXPECT_EQ(folded("%r: i64 = bitcast -0.0"), "kept");
}

TEST_F(FoldTest, CountsIterations) {
  EXPECT_EQ(folded("%r = trips 0, 9, 3"), "3");
  EXPECT_EQ(folded("%r = trips.le 0, 9, 3"), "4");
  EXPECT_EQ(folded("%r = trips.gt 9, -1, 4"), "3");
  EXPECT_EQ(folded("%r = trips 5, 5, 1"), "0");
  EXPECT_EQ(folded("%r = trips 0, %n, 1"), "kept");
}

TEST_F(FoldTest, Gates) {
  EXPECT_EQ(folded("%r = gate 0.0, %x"), "0.0");
  EXPECT_EQ(folded("%r = gate 2.0, %x"), "%x");
  EXPECT_EQ(folded("%r = gate %y, %x"), "kept");
}

TEST_F(FoldTest, AZeroIndexStaysIfItChangesTheElement) {
  EXPECT_EQ(folded("%r = index %p, 0"), "%p");
  EXPECT_EQ(folded("%r = index %p, 0 of f32"), "kept");
}

} // namespace
} // namespace clad::ir
