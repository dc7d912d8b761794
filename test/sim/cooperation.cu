// Race-free ways for threads to cooperate give the right values, make progress
// and draw no report, under any schedule and without optimisation too.
//
// RUN: %cudaxx -O2 %s -o %t
// RUN: %run %t
// RUN: %sim --seed 1 %t
// RUN: %sim --seed 2 --sms 1 %t
// RUN: %sim --seed 3 --sms 5 %t
// RUN: %cudaxx -O0 %s -o %t.O0
// RUN: %sim --seed 4 %t.O0
#include "expect.h"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;
constexpr unsigned All = ~0U;

__global__ void shuffles() {
  int lane = threadIdx.x % 32;
  EXPECT(__shfl_sync(All, lane, 37) == 5);
  EXPECT(__shfl_sync(All, lane, 11, 8) == lane / 8 * 8 + 3);
  EXPECT(__shfl_up_sync(All, lane, 3, 16) == (lane % 16 < 3 ? lane : lane - 3));
  EXPECT(__shfl_down_sync(All, lane, 3, 8) == (lane % 8 > 4 ? lane : lane + 3));
  EXPECT(__shfl_xor_sync(All, lane + 0.5, 5) == (lane ^ 5) + 0.5);
  // A lane may read an earlier segment, but not a later one.
  EXPECT(__shfl_xor_sync(All, lane, 8, 8) == (lane & ~8));
  EXPECT(__ballot_sync(All, lane % 4 == 1) == 0x22222222);
  EXPECT(__any_sync(All, lane == 9) && !__all_sync(All, lane != 9));
  EXPECT(__uni_sync(All, lane > 40) && !__uni_sync(All, lane > 4));
  EXPECT(__match_any_sync(All, (lane / 8ULL) << 40) == 0xffU << lane / 8 * 8);
  int same = 0;
  EXPECT(__match_all_sync(All, 3, &same) == All && same);
  EXPECT(__match_all_sync(All, lane, &same) == 0 && !same);
#if __CUDA_ARCH__ >= 800
  EXPECT(__reduce_add_sync(All, lane) == 496);
  EXPECT(__reduce_min_sync(All, lane - 5) == -5);
  EXPECT(__reduce_max_sync(All, unsigned(lane - 5)) == All);
#endif
}

__device__ __noinline__ int swapInHelper(int value) {
  return __shfl_xor_sync(All, value, 1);
}

__global__ void meetFromTwoBranches() {
  int lane = threadIdx.x;
  if (lane % 2)
    EXPECT(swapInHelper(lane) == lane - 1);
  else
    EXPECT(__shfl_xor_sync(All, lane, 1) == lane + 1);
}

// Lanes with one key elect a leader, however the warp happens to be split.
__global__ void combineByKey(int *bins) {
  unsigned lane = threadIdx.x % 32;
  for (unsigned round = 0; round <= lane % 3; ++round) {
    unsigned peers = __match_any_sync(__activemask(), lane % 4);
    if (lane == unsigned(__ffs(peers) - 1))
      atomicAdd(&bins[lane % 4], __popc(peers));
  }
}

__global__ void votesAfterExits() {
  __shared__ int early;
  if (threadIdx.x == 99)
    early = 5;
  if (threadIdx.x >= 70)
    return;
  EXPECT(__syncthreads_count(threadIdx.x % 2) == 35);
  EXPECT(__syncthreads_or(threadIdx.x == 69) &&
         !__syncthreads_and(threadIdx.x));
  EXPECT(early == 5);
}

__global__ void producerAndConsumer() {
  __shared__ int box[32];
  if (threadIdx.x < 32) {
    box[threadIdx.x] = threadIdx.x;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (threadIdx.x < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    EXPECT(box[63 - threadIdx.x] == int(63 - threadIdx.x));
  }
}

// Lane 0 is ordered before lane 2 only by way of lane 1.
__global__ void chainOfSyncwarps(int *x) {
  if (threadIdx.x == 0)
    *x = 3;
  if (threadIdx.x < 2)
    __syncwarp(0b011);
  if (threadIdx.x > 0)
    __syncwarp(0b110);
  if (threadIdx.x == 2)
    EXPECT(*x == 3);
}

__global__ void neighbouringBytesAndOneValue(char *bytes, int *flag) {
  bytes[blockIdx.x * blockDim.x + threadIdx.x] += 1;
  *flag = 1;
}

// The holder of the lock is in the same warp as most of those that want it.
__global__ void lockedCounter(int *lock, int *counter) {
  while (atomicCAS(lock, 0, 1) != 0)
    continue;
  __threadfence();
  *counter += 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void lastBlockSums(int *parts, unsigned *arrived, int *total) {
  __shared__ bool last;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0)
    last = atomicInc(arrived, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  for (unsigned b = 0; last && b < gridDim.x; ++b)
    atomicAdd(total, parts[b * blockDim.x + blockDim.x - 1 - threadIdx.x]);
}

__global__ void rotateAcrossGrid(int *x) {
  cg::grid_group grid = cg::this_grid();
  unsigned self = grid.thread_rank(), count = grid.size();
  int value = self;
  for (int step = 0; step < 3; ++step) {
    x[self] = value;
    grid.sync();
    value = x[(self + 50) % count];
    grid.sync();
  }
  EXPECT(value == int((self + 150) % count));
}

__global__ void groups(const int *ones) {
  __shared__ int copy[128];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, copy, ones, sizeof copy);
  cg::wait(block);
  int one = copy[127 - threadIdx.x];
  auto tile = cg::tiled_partition<8>(block);
  EXPECT(cg::inclusive_scan(tile, one) == int(tile.thread_rank()) + 1);
  auto wide = cg::tiled_partition<64>(block);
  EXPECT(cg::reduce(wide, one, cg::plus<int>()) == 64);
  if (threadIdx.x % 3 == 0) {
    cg::coalesced_group active = cg::coalesced_threads();
    EXPECT(cg::reduce(active, 1.0, cg::plus<double>()) == active.size());
  }
}

int main() {
  RUN(shuffles, 1, 64);
  RUN(meetFromTwoBranches, 1, 32);
  RUN(votesAfterExits, 2, 100);
  RUN(producerAndConsumer, 1, 96);
  RUN(chainOfSyncwarps, 1, 3, zeroed<int>(1));
  RUN(neighbouringBytesAndOneValue, 3, 33, zeroed<char>(99), zeroed<int>(1));

  int *bins = zeroed<int>(4);
  RUN(combineByKey, 2, 32, bins);
  EXPECT(bins[0] == 30 && bins[1] == 34 && bins[2] == 32 && bins[3] == 30);

  int *counter = zeroed<int>(1);
  RUN(lockedCounter, 5, 48, zeroed<int>(1), counter);
  EXPECT(*counter == 240);

  int *ones = zeroed<int>(150 * 64), *total = zeroed<int>(1);
  RUN(lastBlockSums, 150, 64, ones, zeroed<unsigned>(1), total);
  EXPECT(*total == 150 * 64);
  RUN(groups, 2, 128, ones);

  int *ring = zeroed<int>(4 * 40);
  void *arguments[] = {&ring};
  OK(cudaLaunchCooperativeKernel(rotateAcrossGrid, 4, 40, arguments));
  OK(cudaDeviceSynchronize());
}
