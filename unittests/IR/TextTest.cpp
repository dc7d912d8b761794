//===- TextTest.cpp - Printing and parsing --------------------------------===//

#include "IR/Builder.h"
#include "IRTest.h"

#include <random>

namespace clad::ir {
namespace {

constexpr llvm::StringLiteral EveryOperation = R"ir(
record Pair "Pair" size 16 align 8 { x: f64 at 0, const f64 at 8 }
global @tile: [8][4]f64 in shared align 16
global @rest: f32 in shared dynamic adjoint
global @scale: f64 in constant const spelling "::scale"
global @square: void spelling "square" body @square

kernel @all(%out: *f64 restrict adjoint, %p: *const Pair byvalue, %n: i32) distinct threads 128 {
  %t = geometry.thread_x
  %i: i32 = convert %t
  %0 = lt %i, %n
  %x = field.x %p
  %1 = field.1 %p
  %2 = load %x cached
  %3 = load %1 volatile
  %v = if %0 {
    %4 = math.exp %2 spelling "__expf"
    yield %4
  } else {
    yield undef:f64
  }
  %row = index @tile, 0 of [4]f64
  %cell = index %row, %i of f64
  store %cell, %v
  %5: f64 = load @rest
  %6 = load @scale
  barrier
  %7 = barrier.count %0
  %8 = vote.ballot 4294967295u, %0
  %9 = shuffle.down %8, %v, 1, 32
  warp_barrier %8
  grid_barrier
  %10 = trips.ge %n, 0, 2
  %11, %sum = for.ge %n, 0, 2, %3 unroll 4 reversed (%iteration, %k, %sum.1) {
    %12: f64 = call @square %sum.1
    push.7 %12, %k
    yield %12
  }
  %13, %14 = while %0 (%15, %going) {
    %16: f64, %17: i32 = pop.7
    %18 = ne %17, 0
    yield %18
  }
  %s, %c = math.sincos %sum
  %19 = gate %s, %c
  %20 = detach %19
  %21 = select %0, %20, %9
  %22 = atomic.cas %out, 0.0, %21 spelling "atomicCAS"
  %d_out = scratch.2 %out
  accumulate.owned %d_out, %22
  %23 = exchange %out, 0.0
  %local = alloca of Pair
  %heap = allocate 64ul of f64 text "malloc($0)"
  %24 = distance %heap, %local
  if %0 {
    free %heap text "free($0)"
  }
  %25: f64 = external @square, %23 indirect reason "it is unknown" effects(none, none)
  external %out inert text "printf(\22%p\\n\22, $0)" role print effects(read) data(1, -2)
}

func @square(%x: f64) {
  %0 = mul %x, %x
  yield %0
}
)ir";

class TextTest : public IRTest {
protected:
  void expectRoundIteration(llvm::StringRef Source) {
    Function &F = read(Source);
    EXPECT_EQ(fault(F), "");
    EXPECT_EQ(text(F), Source);
  }
  Value *constant(const std::string &Text) {
    Op *Yield = read("func @f() { yield " + Text + " }").Body->yield();
    return Yield->numOperands() ? Yield->operand(0) : nullptr;
  }
  std::string error(llvm::StringRef Source) {
    return llvm::toString(parse(Source, M).takeError());
  }
};

TEST_F(TextTest, OperationsRoundIteration) {
  expectRoundIteration(EveryOperation);
}

TEST_F(TextTest, ConstantsRoundIteration) {
  expectRoundIteration(R"(
func @f() {
  push.1 true, -2147483648, 4294967295u, -1l, 18446744073709551615ul, -1:i8
  push.2 0.1, -0.0, 1e+300, 5e-324, 0.1f, 1e-07f, 0.1:f128
  push.3 inf:f64, -inf:f32, nan:f64, null:*const f32, 16:*void, undef:u16
}
)");
}

TEST_F(TextTest, LiteralsHaveTheirTypes) {
  EXPECT_EQ(constant("-3"), M.constant(M.intTy(), -3));
  EXPECT_EQ(constant("0xffu"), M.constant(M.intTy(32, false), 255));
  EXPECT_EQ(constant("0.1"), M.realConstant(M.realTy(), 0.1));
  EXPECT_EQ(constant("0.1f"), M.realConstant(M.realTy(32), 0.1F));
  EXPECT_EQ(constant("2:f64"), M.constant(M.realTy(), 2));
}

TEST_F(TextTest, TypesThatReferToEachOtherRoundIteration) {
  expectRoundIteration(R"(
alias long_long "long long" = i64
record Leaf "Leaf" size 8 align 8 union { owner: *[2]Node at 0, id: long_long at 0 }
record Node "Node" size 24 align 8 nontrivial { next: *Node at 0, leaves: [2]Leaf at 8 }

func @f(%root: *Node) {
}
)");
}

TEST_F(TextTest, NamesLoseTheirNumbers) {
  Function &F = read("func @f.1(%x.3: f64, %7: f64) {}");
  EXPECT_EQ(F.Name, "f");
  EXPECT_EQ(F.Body->Args[0]->Name, "x");
  EXPECT_EQ(F.Body->Args[1]->Name, "");
}

TEST_F(TextTest, AwkwardNamesBecomeReadable) {
  Function *F = M.createFunction("operator()");
  F->addParam(M.pointerTo(M.createRecord("f32", 1, 1)), "a.b");
  F->addParam(M.pointerTo(M.createRecord("f32", 1, 1)), "a_b");
  F->addParam(M.intTy(), "0");
  EXPECT_EQ(text(*F), R"(
record f32_t "f32" size 1 align 1 { }
record f32_t.1 "f32" size 1 align 1 { }

func @operator__(%a_b: *f32_t, %a_b.1: *f32_t.1, %_0: i32) {
}
)");
  Function &Again = read(text(*F));
  EXPECT_EQ(text(Again), text(*F));
}

TEST_F(TextTest, PrintsInvalidFunctions) {
  Function &F = read("func @f(%x: f64) {\n %y = neg %x\n yield %y\n }");
  F.Body->front()->erase();
  Builder(F.Body).create(Opcode::Call);
  Builder(F.Body).create(Opcode::Field, {}, M.intTy());
  EXPECT_EQ(text(F), R"(
func @f(%x: f64) {
  call <none>
  %0: i32 = field.0
  yield %y<erased>
}
)");
}

TEST_F(TextTest, ErrorsHaveTheirPlaces) {
  EXPECT_EQ(error(""), "1:1: expected a function");
  EXPECT_EQ(error("func @f() {\n  jump\n}"), "2:3: unknown operation 'jump'");
  EXPECT_EQ(error("func @f() { yield %x }"), "1:19: '%x' is not defined");
  EXPECT_EQ(error("func @f(%x: f64, %x: f64) {}"),
            "1:18: '%x' is already defined");
  EXPECT_EQ(error("func @f() { %x = convert 1 }"), "1:13: '%x' needs a type");
  EXPECT_EQ(error("func @f() { yield 300:u8 }"),
            "1:19: '300' is not a value of type 'unsigned char'");
  EXPECT_EQ(error("func @f() { barrier.xor }"),
            "1:13: 'barrier' has no suffix 'xor'");
  EXPECT_EQ(error("func @f() { push 1 }"), "1:13: 'push' needs a suffix");
  EXPECT_EQ(error("func @f() { yield\nbarrier }"),
            "2:1: expected '}' after a yield");
  EXPECT_EQ(error("func @f() { external text \"x }"),
            "1:27: expected a string");
  EXPECT_EQ(error("record R \"R\" size 8 align 8 { r: [1]R at 0 }"),
            "1:37: 'R' is incomplete here");
  EXPECT_EQ(error("func @f(%p: " + std::string(100000, '*')),
            "1:513: nested too deeply");
}

TEST_F(TextTest, DamagedTextIsRejectedOrRoundIterations) {
  std::mt19937 Random(1);
  unsigned Rejected = 0, Accepted = 0;
  for (int Trial = 0; Trial < 3000; ++Trial) {
    std::string Source = EveryOperation.str();
    size_t At = Random() % Source.size(), From = Random() % Source.size();
    Source.replace(At, Random() % 8, Source.substr(From, Random() % 8));
    Module Fresh;
    llvm::Expected<Function *> F = parse(Source, Fresh);
    if (!F) {
      EXPECT_NE(llvm::toString(F.takeError()), "");
      ++Rejected;
    } else if (std::string Text = text(**F); fault(**F).empty()) {
      EXPECT_EQ(text(read(Text)), Text);
      ++Accepted;
    }
  }
  EXPECT_GT(Rejected, 100U);
  EXPECT_GT(Accepted, 100U);
}

} // namespace
} // namespace clad::ir
