//===- BuilderTest.cpp - Creating, changing and copying operations --------===//

#include "IR/Builder.h"
#include "IRTest.h"

namespace clad::ir {
namespace {

using BuilderTest = IRTest;

unsigned count(Function &F, Opcode Code) {
  unsigned Found = 0;
  F.Body->walk([&](Op &O) { Found += O.is(Code); });
  return Found;
}

TEST_F(BuilderTest, WhatFoldsLeavesNoOperation) {
  Function &F = read("func @f(%n: i32) {}");
  Builder B(F.Body);
  Value *N = F.Body->Args[0];
  EXPECT_EQ(B.add(B.mul(N, B.constantLike(N, 1)), B.sub(N, N)), N);
  EXPECT_TRUE(F.Body->empty());
}

TEST_F(BuilderTest, BuildsLoopsAndBranches) {
  Function &F = read("func @f(%p: *f64, %n: i32, %c: bool) {}");
  Value *P = F.Body->Args[0], *N = F.Body->Args[1];
  Value *Zero = M.constant(M.realTy(), 0);
  Builder B(F.Body);
  Loop L(*B.createFor(B.constantLike(N, 0), N, B.constantLike(N, 1)));
  unsigned Unused = L.add(N, "unused");
  L.add(Zero, "sum");
  L.erase(Unused);
  Builder Inside(L.body());
  Value *Term = Inside.guarded(
      F.Body->Args[2],
      [&](Builder &Then) {
        return Then.load(Then.index(P, L.variable(), M.realTy()), M.realTy());
      },
      Zero);
  L.setNext(0, Inside.add(L.current(0), Term));
  B.store(P, L.final(0));
  EXPECT_EQ(fault(F), "");
  EXPECT_EQ(text(F), R"(
func @f(%p: *f64, %n: i32, %c: bool) {
  %0, %sum = for 0, %n, 1, 0.0 (%1, %2, %sum.1) {
    %3 = if %c {
      %4 = index %p, %2
      %5 = load %4
      yield %5
    } else {
      yield 0.0
    }
    %6 = add %sum.1, %3
    yield %6
  }
  store %p, %sum
}
)");
}

TEST_F(BuilderTest, ACopyLoadsBeforeItStores) {
  Function &F = read("func @f(%to: *f32, %from: *f32) {}");
  Builder(F.Body).copy(F.Body->Args[0], F.Body->Args[1],
                       M.arrayOf(M.realTy(32), 2));
  EXPECT_EQ(text(F), R"(
func @f(%to: *f32, %from: *f32) {
  %0 = load %from
  %1 = index %to, 1
  %2 = index %from, 1
  %3 = load %2
  store %to, %0
  store %1, %3
}
)");
}

TEST_F(BuilderTest, ALongArrayIsClearedByALoop) {
  Function &F = read("func @f(%p: *[1000]f64) {}");
  Builder(F.Body).zero(F.Body->Args[0], F.Body->Args[0]->Ty->Element);
  EXPECT_EQ(fault(F), "");
  EXPECT_EQ(count(F, Opcode::For), 1U);
  EXPECT_EQ(count(F, Opcode::Store), 1U);
}

TEST_F(BuilderTest, AUnionIsClearedThroughItsLargestMember) {
  Function &F = read(R"(
record U "U" size 8 align 8 union { i: i32 at 0, d: f64 at 0 }
func @f(%p: *U) {})");
  Builder(F.Body).zero(F.Body->Args[0], F.Body->Args[0]->Ty->Element);
  EXPECT_EQ(count(F, Opcode::Store), 1U);
  EXPECT_EQ(F.Body->yield()->previous()->operand(1)->Ty, M.realTy());
}

TEST_F(BuilderTest, AReplacementTakesOverUsesAndTheName) {
  Function &F = read(R"(
func @f(%x: f64) {
  %0 = neg %x
  %y = neg %x
  yield %y
})");
  F.Body->yield()->previous()->replaceWith(F.Body->front()->result());
  EXPECT_EQ(text(F), R"(
func @f(%x: f64) {
  %y = neg %x
  yield %y
}
)");
}

TEST_F(BuilderTest, FreeValuesAreThoseFromOutside) {
  Function &F = read(R"(
func @f(%p: *i32, %n: i32, %unused: i32) {
  %t = for 0, %n, 1 (%iteration, %i) {
    %j = add %i, %n
    store %p, %j
  }
})");
  EXPECT_EQ(F.Body->front()->freeValues(),
            Values({F.Body->Args[1], F.Body->Args[0]}));
}

TEST_F(BuilderTest, AClonedProgramCallsItsOwnFunctions) {
  Function &F = read(R"(
func @even(%c: bool) {
  if %c { call @odd %c }
}
func @odd(%c: bool) { call @even %c })");
  Function *Copy = cloneProgram(F);
  EXPECT_EQ(fault(*Copy), "");
  EXPECT_EQ(text(*Copy), text(F));
  ASSERT_EQ(Copy->reachable().size(), 2U);
  EXPECT_NE(Copy->reachable()[1], F.reachable()[1]);
  EXPECT_EQ(cloneFunction(F)->reachable()[1], F.reachable()[1]);
}

} // namespace
} // namespace clad::ir
