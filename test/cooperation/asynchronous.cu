// Asynchronous copies in each spelling, tiles of two warps, and bit masks.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline_primitives.h>

#include "gradcheck.h"

namespace cg = cooperative_groups;
constexpr int n = 128;

enum Way { Primitive, Assembly, Group, Pipeline, Barrier };

template <Way How> __global__ void mirror(const float *x, float *y) {
  __shared__ alignas(16) float tile[n];
  auto block = cg::this_thread_block();
  int i = threadIdx.x;
  if constexpr (How == Primitive) {
    __pipeline_memcpy_async(&tile[i], &x[i], sizeof(float));
    __pipeline_commit();
    __pipeline_wait_prior(0);
  } else if constexpr (How == Assembly) {
    unsigned start = __cvta_generic_to_shared(tile);
    if (i < n / 4)
      asm volatile(
          "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(start + 16 * i),
          "l"(x + 4 * i));
    asm volatile("cp.async.wait_all;");
  } else if constexpr (How == Group) {
    cg::memcpy_async(block, tile, x, sizeof tile);
    cg::wait(block);
  } else if constexpr (How == Pipeline) {
    auto pipe = cuda::make_pipeline();
    pipe.producer_acquire();
    cuda::memcpy_async(&tile[i], &x[i], cuda::aligned_size_t<4>(4), pipe);
    pipe.producer_commit();
    pipe.consumer_wait();
    pipe.consumer_release();
  } else {
    using BlockBarrier = cuda::barrier<cuda::thread_scope_block>;
    __shared__ alignas(BlockBarrier) char room[sizeof(BlockBarrier)];
    auto &ready = *reinterpret_cast<BlockBarrier *>(room);
    if (i == 0)
      init(&ready, n);
    block.sync();
    cuda::memcpy_async(block, tile, x, sizeof tile, ready);
    ready.arrive_and_wait();
  }
  if (How != Group && How != Barrier)
    block.sync();
  y[i] = tile[i] * tile[n - 1 - i];
}

__global__ void wideTiles(const float *x, float *y) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  float v = x[threadIdx.x];
  float total = cg::reduce(tile, v * v, cg::plus<float>());
  y[threadIdx.x] =
      (cg::exclusive_scan(tile, v) + cg::inclusive_scan(tile, v * v)) / total +
      tile.shfl(v, 37);
}

__global__ void masks(const float *x, float *y) {
  unsigned i = threadIdx.x, a = __float_as_uint(x[i]),
           b = __float_as_uint(x[n - 1 - i]), mask = -unsigned(i % 3 == 0);
  y[i] =
      __uint_as_float(a ^ i << 31) * __uint_as_float((a & mask) | (b & ~mask)) +
      __uint_as_float(a ^ ((a ^ b) & mask)) * __uint_as_float(b & 0x7fffffff);
}

#define CHECK_KERNEL(kernel)                                                   \
  {                                                                            \
    gradcheck::Case t(#kernel);                                                \
    auto x = t.device<float>("x", n, 0.2, 1), y = t.device<float>("y", n);     \
    auto g = clad::gradient(kernel);                                           \
    t.check(                                                                   \
        [&] { (kernel)<<<1, n>>>(x.val, y.val); },                             \
        [&] { t.cuda(g.execute_kernel(1, n, x.val, y.val, x.adj, y.adj)); });  \
  }

int main(int argc, char **) {
  CHECK_KERNEL(masks);
  CHECK_KERNEL(mirror<Primitive>);
  CHECK_KERNEL(mirror<Assembly>);
  CHECK_KERNEL(mirror<Group>);
  CHECK_KERNEL(mirror<Pipeline>);
  CHECK_KERNEL(wideTiles);
  // The simulator has no barriers in memory.
  // RUN: %if gpu %{ %run %t all %}
  if (argc > 1)
    CHECK_KERNEL(mirror<Barrier>);
}
