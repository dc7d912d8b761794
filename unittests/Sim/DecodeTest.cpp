//===- DecodeTest.cpp - Ranks, rows and refusals --------------------------===//

#include "Decode/Module.h"

#include <gmock/gmock.h>

using namespace clad::sim;

namespace {

class Decode : public testing::Test {
protected:
  const Function &decode(const std::string &Body, uint64_t Seed = 0) {
    DeviceImage Image;
    Image.PTX = ".entry k() { .reg .pred p; .reg .b32 %r<9>;" + Body + "}";
    M = std::make_unique<Module>(Image, Memory, Seed);
    return *M->kernel("k")->Entry;
  }

  /// The rank of the block that holds "mov.b32 %r0, Tag".
  static uint32_t rankOf(const Function &F, uint64_t Tag) {
    for (const Instruction &I : F.Code)
      if (I.NumResults && F.Constants[I.source(0).index()][0] == Tag)
        return I.Rank;
    ADD_FAILURE() << "no tag " << Tag;
    return 0;
  }

  AddressSpace Memory;
  std::unique_ptr<Module> M;
};

// Laid out backwards, as a compiler may well do.
constexpr const char *LoopWithBranch = R"(
         bra head;
  after: mov.b32 %r0, 5; ret;
  join:  mov.b32 %r0, 4; bra head;
  left:  mov.b32 %r0, 2; bra join;
  right: mov.b32 %r0, 3; bra join;
  head:  mov.b32 %r0, 1; @p bra after; @p bra left; bra right;
)";

TEST_F(Decode, RefusesAVariableThatIsDefinedTwice) {
  DeviceImage Image;
  Image.PTX = ".global .b8 v[64]; .global .b8 v[1];";
  EXPECT_EXIT(Module(Image, Memory, 0), testing::ExitedWithCode(69),
              "defines 'v' twice");
}

TEST_F(Decode, RanksJoinsAndLoopExitsLast) {
  std::set<bool> LeftFirst;
  for (uint64_t Seed = 0; Seed < 16; ++Seed) {
    const Function &F = decode(LoopWithBranch, Seed);
    EXPECT_LT(rankOf(F, 1), std::min(rankOf(F, 2), rankOf(F, 3)));
    EXPECT_LT(std::max(rankOf(F, 2), rankOf(F, 3)), rankOf(F, 4));
    std::vector<uint32_t> BackEdges;
    for (const Instruction &I : F.Code)
      if (I.Taken.IsBackEdge)
        BackEdges.push_back(I.Taken.Rank);
    EXPECT_THAT(BackEdges,
                testing::ElementsAre(testing::AllOf(
                    testing::Gt(rankOf(F, 4)), testing::Lt(rankOf(F, 5)))));
    LeftFirst.insert(rankOf(F, 2) < rankOf(F, 3));
  }
  EXPECT_EQ(LeftFirst.size(), 2U);
}

TEST_F(Decode, ReusesTheRowsOfShortLivedRegisters) {
  EXPECT_EQ(decode("mov.b32 %r0, 1; neg.s32 %r1, %r0; neg.s32 %r2, %r1; "
                   "neg.s32 %r3, %r2;")
                .NumRows,
            2U);
}

TEST_F(Decode, KeepsTheRowOfAValueFromTheLastIteration) {
  EXPECT_EQ(decode("top: neg.s32 %r1, %r0; neg.s32 %r0, %r1; mov.b32 %r2, 1;"
                   "neg.s32 %r3, %r2; bra top;")
                .NumRows,
            3U);
}

TEST_F(Decode, RefusesWhatItDoesNotUnderstand) {
  EXPECT_THAT(
      decode(
          "add.odd.s32 %r0, 1, 2; neg.s32 %r9, 1; add.s32 %r0, 1; bra nowhere;")
          .Errors,
      testing::ElementsAre(
          testing::EndsWith("unknown modifier 'odd'"),
          testing::EndsWith("not a register of the right kind"),
          testing::EndsWith("too few operands"),
          testing::EndsWith("'nowhere' is not a label")));
}

} // namespace
