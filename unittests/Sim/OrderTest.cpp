//===- OrderTest.cpp - What counts as a race ------------------------------===//

#include "Check/Shadow.h"
#include "Check/StreamOrder.h"

#include <gtest/gtest.h>

using namespace clad::sim;

namespace {

constexpr ThreadId SecondBlock = 1 << ThreadBits;
constexpr AccessKind Read = AccessKind::Read, Write = AccessKind::Write;

TEST(HappensBefore, AnEventVouchesOnlyForThePastOfItsLanes) {
  HappensBefore Order;
  Event Before = Order.now();
  Event E = Order.markLanes(32, 0b101, 0);
  EXPECT_TRUE(Order.reaches(E, 34, Before));
  EXPECT_FALSE(Order.reaches(E, 33, Before));
  EXPECT_FALSE(Order.reaches(E, 2, Before));
  EXPECT_FALSE(Order.reaches(E, 34, Order.now()));
}

TEST(HappensBefore, IsTransitive) {
  HappensBefore Order;
  Event Before = Order.now();
  Event Barrier = Order.markBlock(0, 0);
  Event Other = Order.markLanes(SecondBlock, 1, 0);
  Event Both = Order.join(Other, Order.markLanes(0, 1, Barrier));
  EXPECT_TRUE(Order.reaches(Both, 700, Before));
  EXPECT_FALSE(Order.reaches(Other, 700, Before));
}

class Cells : public testing::Test {
protected:
  template <AccessKind Kind>
  bool races(ThreadId Thread, uint64_t Offset, unsigned Size) {
    return !History.record<Kind>(
        Offset, Size, {Order, {Thread, Order.now(), 0}, Seen, 0}, false, Found);
  }

  HappensBefore Order;
  Event Seen = 0;
  Shadow History{8192};
  Race Found;
};

TEST_F(Cells, KeepTheirHistoryWhenTheySplit) {
  EXPECT_FALSE(races<Write>(0, 8, 8));
  EXPECT_FALSE(races<Write>(1, 16, 1));
  EXPECT_FALSE(races<Write>(2, 17, 1));
  EXPECT_TRUE(races<Read>(3, 14, 2));
  EXPECT_EQ(Found.Earlier.Thread, 0U);
}

TEST_F(Cells, RememberAReaderThatABarrierDoesNotOrder) {
  for (ThreadId Thread :
       {ThreadId(5), SecondBlock, SecondBlock + 1, SecondBlock + 40})
    EXPECT_FALSE(races<Read>(Thread, 0, 4));
  Seen = Order.markBlock(SecondBlock, 0);
  EXPECT_TRUE(races<Write>(SecondBlock, 0, 4));
  EXPECT_EQ(Found.Earlier.Thread, 5U);
}

TEST_F(Cells, SummarizeAcrossPages) {
  EXPECT_FALSE(races<Write>(0, 2040, 8) || races<Write>(1, 2048, 4));
  Footprint Touched;
  History.summarize(0x10000, Touched);
  ASSERT_EQ(Touched.ranges(Write).size(), 1U);
  EXPECT_EQ(Touched.ranges(Write)[0].Begin, 0x10000U + 2040);
  EXPECT_EQ(Touched.ranges(Write)[0].End, 0x10000U + 2052);
}

Operation touching(AccessKind Kind, uint64_t Address = 0) {
  Operation Op;
  Op.Touched.add(Kind, Address, 8);
  return Op;
}

TEST(StreamOrder, OnlyBlockingStreamsWaitForTheDefaultStream) {
  StreamOrder Order;
  StreamId Blocking = Order.create(true);
  StreamId Apart = Order.create(false);
  Order.submit(DefaultStream, touching(Write));
  EXPECT_FALSE(Order.findClash(Blocking, touching(Read)));
  EXPECT_TRUE(Order.findClash(Apart, touching(Read)));
  EXPECT_FALSE(Order.findClash(Apart, touching(Write, 8)));
}

TEST(StreamOrder, AnEventCoversOnlyEarlierWork) {
  StreamOrder Order;
  StreamId First = Order.create(false);
  StreamId Second = Order.create(false);
  Order.submit(First, touching(Write));
  Order.wait(Second, Order.record(First));
  Order.submit(First, touching(Write, 8));
  Order.destroy(First);
  EXPECT_FALSE(Order.findClash(Second, touching(Read)));
  EXPECT_TRUE(Order.findClash(Second, touching(Read, 8)));
  Order.hostWait(Order.everything());
  EXPECT_FALSE(Order.findClash(Second, touching(Read, 8)));
}

TEST(StreamOrder, AtomicsDoNotRaceWithEachOther) {
  StreamOrder Order;
  Order.submit(Order.create(false), touching(AccessKind::AtomicWrite));
  EXPECT_FALSE(
      Order.findClash(DefaultStream, touching(AccessKind::AtomicWrite)));
  EXPECT_TRUE(Order.findClash(DefaultStream, touching(Read)));
}

} // namespace
