//===- ParserTest.cpp - Reading PTX and its containers --------------------===//

#include "PTX/Parser.h"
#include "PTX/Fatbin.h"
#include "Support/Bits.h"

#include <gmock/gmock.h>

using namespace clad::sim;
using testing::ElementsAre;

namespace {

constexpr std::string_view Sample = R"(.version 8.7
.target sm_90, debug
.address_size 64
.global .align 4 .u16 table[4] = {1, 0x203};
.global .align 1 .u8 packed[2] = {7, 0xFF00(generic(table)+4)};
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 .ptr .align 1 p, .param .align 8 .b8 s[24])
.maxntid 8, 4
{
  .reg .b32 %r<3>; /* two
  lines */
  .loc 1 12 3
top:
  @!%p1 ld.shared::cta.v2.b32 {%r1, %r2}, [dynamic+-8];
  { .reg .pred p; setp.lt.f32 p|_, 1.5e+1, 0fBF800000; }
}
.file 1 "a b.cu"
)";

TEST(Parser, ReadsDeclarations) {
  ptx::Module M = ptx::parseModule(Sample);
  ASSERT_EQ(M.Error, "");
  EXPECT_EQ(M.Arch, 90U);
  EXPECT_EQ(M.Files.at(1), "a b.cu");
  EXPECT_EQ(M.Variables.at(0).Size, 8U);
  EXPECT_THAT(M.Variables.at(0).Bytes, ElementsAre(1, 0, 3, 2));
  const ptx::Relocation &R = M.Variables.at(1).Relocations.at(0);
  EXPECT_EQ(std::tie(R.Offset, R.Shift, R.Symbol, R.Addend),
            std::make_tuple(1U, 8U, "table", 4U));
  EXPECT_TRUE(M.Variables.at(2).External);
  EXPECT_EQ(M.Functions.at(0).MaxThreads, 32U);
  EXPECT_EQ(M.Functions.at(0).Parameters.at(0).Align, 8U);
  EXPECT_EQ(M.Functions.at(0).Parameters.at(1).Size, 24U);
}

TEST(Parser, ReadsStatements) {
  ptx::Body B = ptx::parseBody(ptx::parseModule(Sample).Functions.at(0));
  ASSERT_EQ(B.Error, "");
  const ptx::Statement &Load = B.Statements.at(0);
  EXPECT_EQ(Load.Opcode, "ld.shared::cta.v2.b32");
  EXPECT_EQ(Load.Where.PTXLine, 14U);
  EXPECT_EQ(Load.Where.Source.Line, 12U);
  EXPECT_TRUE(Load.Guard->Negated);
  EXPECT_EQ(int64_t(Load.Operands.at(1).Bits), -8);
  const ptx::Statement &Compare = B.Statements.at(1);
  EXPECT_EQ(B.Scopes.at(Compare.Scope).Parent, Load.Scope);
  EXPECT_EQ(Compare.Operands.at(0).Items.size(), 2U);
  EXPECT_EQ(Compare.Operands.at(1).bitsAs(Type::F32), toBits(15.0F));
  EXPECT_EQ(Compare.Operands.at(2).bitsAs(Type::F64), toBits(-1.0));
}

TEST(Parser, NamesTheLineOfAnError) {
  EXPECT_EQ(
      ptx::parseModule("\n.global .b8 x[2] = {1, 2, 3};").Error,
      "PTX line 2: expected an initializer that fits its variable, found ';'");
  EXPECT_EQ(ptx::parseModule(".global .q8 x;").Error,
            "PTX line 1: expected a type, found '.q8'");
}

TEST(Parser, RejectsEveryTruncatedKernel) {
  for (size_t End = Sample.find(".entry") + 1; End <= Sample.rfind('}'); ++End)
    EXPECT_NE(ptx::parseModule(std::string(Sample.substr(0, End))).Error, "")
        << End;
}

TEST(Fatbin, ExpandsLZ4) {
  using namespace std::string_view_literals;
  // Two literals, a match that overlaps itself, and a last literal.
  EXPECT_EQ(expandLZ4("\x21xy\x02\x00\x10z"sv, 8), "xyxyxyxz");
  EXPECT_EQ(expandLZ4("\x1fx\x01\x00\x02"sv, 99), std::string(22, 'x'));
  // A match from before the start.
  EXPECT_EQ(expandLZ4("\x21xy\x09\x00"sv, 8), "xy");
}

} // namespace
