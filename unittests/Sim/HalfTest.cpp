//===- HalfTest.cpp - Software half precision -----------------------------===//

#include "Support/Half.h"

#include <gtest/gtest.h>

#include <cmath>

using namespace clad::sim;

TEST(Half, EveryNumberSurvivesARoundTrip) {
  for (HalfFormat Format : {HalfFormat::IEEE, HalfFormat::Brain}) {
    for (unsigned Bits = 0; Bits <= 0xffff; ++Bits) {
      double Value = widenHalf(Bits, Format);
      ASSERT_EQ(narrowToHalf(Value, Format), std::isnan(Value) ? 0x7fff : Bits);
    }
  }
}

TEST(Half, KnownValues) {
  EXPECT_EQ(widenHalf(0x3c00, HalfFormat::IEEE), 1);
  EXPECT_EQ(widenHalf(0x7bff, HalfFormat::IEEE), 65504);
  EXPECT_EQ(widenHalf(0x8001, HalfFormat::IEEE), -0x1p-24);
  EXPECT_EQ(widenHalf(0x4049, HalfFormat::Brain), 3.140625);
}

TEST(Half, TiesGoToEven) {
  EXPECT_EQ(narrowToHalf(1 + 0x1p-11, HalfFormat::IEEE), 0x3c00);
  EXPECT_EQ(narrowToHalf(1 + 0x3p-11, HalfFormat::IEEE), 0x3c02);
  EXPECT_EQ(narrowToHalf(0x1p-25, HalfFormat::IEEE), 0);
}

TEST(Half, OverflowDependsOnTheDirection) {
  EXPECT_EQ(narrowToHalf(1e9, HalfFormat::IEEE, Rounding::Nearest), 0x7c00);
  EXPECT_EQ(narrowToHalf(1e9, HalfFormat::IEEE, Rounding::Zero), 0x7bff);
  EXPECT_EQ(narrowToHalf(-1e9, HalfFormat::IEEE, Rounding::Up), 0xfbff);
  EXPECT_EQ(narrowToHalf(-1e9, HalfFormat::IEEE, Rounding::Down), 0xfc00);
}
