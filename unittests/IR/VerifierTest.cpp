//===- VerifierTest.cpp - The rules of the IR -----------------------------===//

#include "IRTest.h"

#include "Driver/PassRunner.h"

namespace clad::ir {
namespace {

class VerifierTest : public IRTest {
protected:
  /// The fault of a function with this body, without the function's name.
  std::string check(const std::string &Body) {
    std::string Found =
        fault(read("func @f(%x: f64, %n: i32, %c: bool, %p: *f64) {\n" + Body +
                   "\n}\nfunc @g(%x: f64) { yield %x }"));
    llvm::StringRef Rest = Found;
    Rest.consume_front("invalid IR in 'f': ");
    return Rest.str();
  }
};

TEST_F(VerifierTest, APassThatBreaksTheIRIsAnInternalError) {
  Options Opts;
  Diagnostics Diags;
  Function &F = read("func @f(%x: f64) { %y = neg %x\n yield %y }");
  F.Body->front()->erase();
  PassRunner(Opts, Diags).check("careless", F);
  ASSERT_TRUE(Diags.hasErrors());
  EXPECT_EQ(Diags.all().front().Message.find(
                "internal error in clad: after careless: invalid IR"),
            0U);
}

TEST_F(VerifierTest, AValueIsNotVisibleAfterItsBlock) {
  EXPECT_EQ(check("if %c { %y = neg %x }\n store %p, %y"),
            "operand 1 is not visible: store %p, %y");
  EXPECT_EQ(check("%t = for 0, %n, 1 (%trip, %i) {}\n yield %i"),
            "operand 0 is not visible: yield %i");
}

TEST_F(VerifierTest, AValueIsNotVisibleBeforeItsDefinition) {
  Function &F = read("func @f() {\n %a = neg 1\n %b = neg %a\n }");
  Op *Definition = F.Body->front();
  Definition->moveBefore(F.Body->yield());
  EXPECT_EQ(fault(F),
            "invalid IR in 'f': operand 0 is not visible: %b = neg %a");
  Definition->erase();
  EXPECT_EQ(fault(F),
            "invalid IR in 'f': operand 0 is not visible: %b = neg %a<erased>");
}

TEST_F(VerifierTest, ChecksArities) {
  EXPECT_EQ(check("store %p"), "needs 2 operands: store %p");
  EXPECT_EQ(check("load %p"), "needs 1 result: load %p");
  EXPECT_EQ(check("%s = math.sincos %x"),
            "needs 2 results: %s = math.sincos %x");
  EXPECT_EQ(check("%q = allocate 8ul, %n of f64"), "");
}

TEST_F(VerifierTest, ChecksTypes) {
  EXPECT_EQ(check("%y = add %x, 1"),
            "operand 1 is 'int' but must be 'double': %y = add %x, 1");
  EXPECT_EQ(check("%y: f32 = neg %x"),
            "result 0 is 'float' but must be 'double': %y: f32 = neg %x");
  EXPECT_EQ(check("if %n {}"), "operand 0 must be a bool: if %n");
  EXPECT_EQ(check("%b: i32 = bitcast %x"),
            "changes the size: %b: i32 = bitcast %x");
}

TEST_F(VerifierTest, PointersAndUndefinedValuesAreInterchangeable) {
  EXPECT_EQ(check("%q = select %c, %p, null:*i32"), "");
  EXPECT_EQ(check("%y = add %x, undef:bool"), "");
}

TEST_F(VerifierTest, ChecksAttributes) {
  EXPECT_EQ(check("%y = math.zeta %x"),
            "is not in MathFunctions.def: %y = math.zeta %x");
  EXPECT_EQ(check("%q: *f64 = field.0 %p"),
            "has no such field: %q: *f64 = field.0 %p");
  EXPECT_EQ(check("barrier.9"), "has no such kind: barrier.9");
  EXPECT_EQ(check("external %p"),
            "needs an effect for each operand: external %p");
  EXPECT_EQ(check("external"), "is not inert, and needs a reason: external");
}

TEST_F(VerifierTest, RegionsYieldTheResults) {
  EXPECT_EQ(check("%y = if %c { yield %x }"),
            "yield and results differ in number: %y = if %c");
  EXPECT_EQ(check("%t, %s = for 0, %n, 1, %x (%trip, %i, %a) { yield %i }"),
            "yield and results differ in type: %t, %s = for 0, %n, 1, %x");
  EXPECT_EQ(check("%t, %d = while %c (%trip) { yield %c }"),
            "arguments and results differ in number: %t, %d = while %c");
}

TEST_F(VerifierTest, CallsMatchTheirCallees) {
  EXPECT_EQ(check("%y: f64 = call @g %x"), "");
  EXPECT_EQ(check("%y: f64 = call @g %n"),
            "operands and parameters differ in type: %y: f64 = call @g %n");
  EXPECT_EQ(check("call @g %x"),
            "results and the callee's yield differ in number: call @g %x");
}

TEST_F(VerifierTest, ChecksCallees) {
  EXPECT_EQ(fault(read("func @f() { call @g }\n func @g() { free 1 }")),
            "invalid IR in 'g': operand 0 must be a pointer: free 1");
}

} // namespace
} // namespace clad::ir
