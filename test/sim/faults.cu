// Each check catches a planted fault, and says where it is. The argument names
// the fault.
//
// RUN: %cudaxx -O2 -gline-tables-only %s -o %t
// DEFINE: %{fault} = not %sim %t
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix
#include <cstdio>
#include <string>

// RUN: %{fault} missing-barrier %{check} SHARED
// RUN: not %sim --seed 1 %t missing-barrier %{check} ANY-ORDER
// RUN: not %sim --seed 2 %t missing-barrier %{check} ANY-ORDER
// RUN: %sim --no-race-check %t missing-barrier
// ANY-ORDER: error: data race on shared memory
// SHARED:      error: data race on shared memory in kernel 'reverse(float*)'
// SHARED-NEXT: write of 4 bytes at offset 128 of shared variable 'reverse(float*)::tile' (256 bytes)
// SHARED-NEXT: by thread (32,0,0) of block (0,0,0) at {{.*}}faults.cu:[[@LINE+5]] (PTX line {{[0-9]+}})
// SHARED-NEXT: is not ordered with the read
// SHARED-NEXT: by thread (31,0,0) of block (0,0,0) at {{.*}}faults.cu:[[@LINE+4]]
__global__ void reverse(float *x) {
  __shared__ float tile[64];
  tile[threadIdx.x] = threadIdx.x;
  x[threadIdx.x] = tile[63 - threadIdx.x];
}

// A block barrier does not order blocks.
// RUN: %{fault} between-blocks %{check} GLOBAL
// GLOBAL:      error: data race on global memory in kernel 'sum(float*)'
// GLOBAL-NEXT: at offset 0 of device allocation #1 (1024 bytes)
// GLOBAL-NEXT: of block (1,0,0)
// GLOBAL:      of block (0,0,0)
__global__ void sum(float *x) {
  __syncthreads();
  if (threadIdx.x == 0)
    x[0] += 1;
  __syncthreads();
}

// RUN: %{fault} different-values %{check} STORES
// STORES: error: data race on global memory in kernel 'stamp(float*)'
// STORES: is not ordered with the write
__global__ void stamp(float *x) { x[0] = threadIdx.x; }

// RUN: %{fault} atomic-and-plain %{check} ATOMIC
// ATOMIC: error: data race on global memory in kernel 'peek(float*)'
// ATOMIC: is not ordered with the atomic or volatile write
__global__ void peek(float *x) {
  atomicAdd(x, 1);
  x[1 + threadIdx.x] = x[0];
}

// RUN: %{fault} byte-in-word %{check} BYTE
// BYTE:      error: data race on global memory in kernel 'overlap(float*)'
// BYTE-NEXT: write of 1 bytes at offset 6
__global__ void overlap(float *x) {
  if (blockIdx.x == 0)
    *reinterpret_cast<double *>(x) = 1;
  else
    reinterpret_cast<char *>(x)[6] = 1;
}

// RUN: %{fault} shuffle-as-barrier %{check} SHUFFLE
// SHUFFLE: error: data race on global memory in kernel 'pass(float*)'
__global__ void pass(float *x) {
  x[threadIdx.x] = threadIdx.x;
  x[32 + threadIdx.x] = x[__shfl_xor_sync(~0U, threadIdx.x, 1)];
}

// RUN: %{fault} narrow-syncwarp %{check} HALVES
// HALVES: error: data race on global memory in kernel 'halves(float*)'
__global__ void halves(float *x) {
  x[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  x[32 + threadIdx.x] = x[threadIdx.x ^ 16];
}

// RUN: %{fault} no-fence %{check} FLAG
// RUN: %{fault} block-fence %{check} FLAG
// FLAG:      error: data race on global memory in kernel 'signal(int*, bool)'
// FLAG-NEXT: read of 4 bytes at offset 4
__global__ void signal(int *x, bool fence) {
  if (blockIdx.x == 0) {
    x[1] = 7;
    if (fence)
      __threadfence_block();
    atomicAdd(x, 1);
    return;
  }
  while (atomicAdd(x, 0) == 0)
    continue;
  __threadfence();
  x[2] = x[1];
}

// RUN: %{fault} past-end %{check} PAST
// PAST:      error: out-of-bounds access in kernel 'put(float*, int)'
// PAST-NEXT: write of 4 bytes at 0 bytes past the end of device allocation #1 (1024 bytes)
// RUN: %{fault} before-start %{check} BEFORE
// BEFORE: write of 4 bytes at 8 bytes before device allocation #1
// RUN: %{fault} null %{check} NULL
// NULL: write of 4 bytes at address 0x4 (a null pointer)
// RUN: %{fault} host-pointer %{check} PAGEABLE
// PAGEABLE: (not device, managed or pinned memory)
// RUN: %{fault} freed %{check} FREED
// FREED:      error: use after free in kernel 'put(float*, int)'
// FREED-NEXT: offset 4 of freed device allocation #1
// RUN: %{fault} constant %{check} CONSTANT
// CONSTANT:      error: write to read-only memory
// CONSTANT-NEXT: constant variable 'table' (16 bytes)
__global__ void put(float *x, int i) { x[i] = 1; }
__constant__ float table[4];

// RUN: %{fault} misaligned %{check} ALIGN
// ALIGN:      error: misaligned access in kernel 'twice(float4*)'
// ALIGN-NEXT: read of 16 bytes at offset 8
__global__ void twice(float4 *x) { x[1] = __ldg(x); }

// RUN: %{fault} static-shared %{check} STATIC
// STATIC: 0 bytes past the end of shared variable '{{.*}}first' (16 bytes)
// RUN: %{fault} dynamic-shared %{check} DYNAMIC
// DYNAMIC: 4 bytes past the end of dynamic shared memory (8 bytes)
__global__ void neighbours(float *x, int i, int j) {
  __shared__ float first[4];
  extern __shared__ float second[];
  first[i] = second[j] = x[0];
  __syncthreads();
  x[0] = first[j] + second[i];
}

// RUN: %{fault} local %{check} LOCAL
// LOCAL: past the end of the thread's local memory
__global__ void lookup(float *x, int i) {
  volatile float row[4] = {1, 2, 3, 4};
  x[0] = row[i];
}

// RUN: %{fault} local-atomic %{check} PRIVATE
// PRIVATE: error: atomic operation on local memory in kernel 'tally(float*)'
__device__ __noinline__ void bump(float *x) { atomicAdd(x, 1); }
__global__ void tally(float *x) {
  float own = 0;
  bump(&own);
  x[0] = own;
}

// RUN: %{fault} recursion %{check} STACK
// STACK: error: stack overflow in kernel 'descend(float*)'
__device__ __noinline__ float deeper(float v) {
  return v < 0 ? v : v * deeper(v + 1);
}
__global__ void descend(float *x) { x[0] = deeper(x[0]); }

// RUN: %{fault} two-barriers %{check} DIVERGENCE
// DIVERGENCE:      error: barrier divergence
// DIVERGENCE-NEXT: by thread (0,0,0)
// DIVERGENCE-NEXT: and thread (32,0,0)
__global__ void split(float *x) {
  for (unsigned i = 0; i <= threadIdx.x / 32; ++i)
    __syncthreads();
  x[threadIdx.x] = 1;
  __syncthreads();
}

// RUN: %{fault} absent-lane %{check} ABSENT
// ABSENT:      error: deadlock: a warp operation names a lane that never arrives
// ABSENT-NEXT: thread (0,0,0) {{.*}} waits for the lanes in mask 0xffffffff
// ABSENT-NEXT: thread (16,0,0) {{.*}} waits at a block barrier
// RUN: %{fault} outside-mask %{check} OUTSIDE
// OUTSIDE: error: warp operation whose mask 0x000000ff leaves out the calling lane
__global__ void partial(float *x, unsigned mask) {
  if (threadIdx.x < 16)
    x[threadIdx.x] = __shfl_sync(mask, x[threadIdx.x], 0);
  __syncthreads();
}

// RUN: %{fault} short-barrier %{check} SHORT
// SHORT: error: deadlock: a barrier waits for threads that never arrive
__global__ void meet() { asm volatile("bar.sync 1, 64;"); }

// RUN: %{fault} spin %{check} SPIN
// SPIN: error: deadlock: threads spin on memory that no running thread changes
__global__ void spin(volatile float *x) {
  while (*x == 0)
    continue;
}

// RUN: %{fault} host-reads-device %{check} HOST
// HOST:      error: host access to device memory
// HOST-NEXT: at offset 12 of device allocation #1 (1024 bytes)
// RUN: %{fault} host-reads-freed %{check} STALE
// STALE:      error: use after free on the host
// STALE-NEXT: freed managed allocation #2

// RUN: %{fault} host-reads-early %{check} EARLY
// EARLY:      error: data race between the host and the device
// EARLY-NEXT: the host accesses offset 4 of managed allocation #2
// EARLY-NEXT: without waiting for the write
// EARLY-NEXT: by kernel 'put(float*, int)' on the default stream
// RUN: %{fault} host-writes-early %{check} REUSE
// REUSE:      the host writes offset 0 of managed allocation #2
// REUSE-NEXT: without waiting for the read
// REUSE-NEXT: by cudaMemcpyAsync on stream 1

// RUN: %{fault} two-streams %{check} STREAMS
// STREAMS:      error: data race between streams
// STREAMS-NEXT: write at offset 12 of device allocation #1
// STREAMS-NEXT: by kernel 'put(float*, int)' on stream 2
// STREAMS-NEXT: is not ordered with the write
// STREAMS-NEXT: by kernel 'put(float*, int)' on stream 1
// RUN: %{fault} non-blocking %{check} COPY
// COPY: by cudaMemcpy on the default stream
// RUN: %{fault} free-async %{check} FREE
// FREE: by cudaFreeAsync on stream 2

int main(int, char **argv) {
  const std::string fault = argv[1];
  float *x, *managed, pageable[4];
  cudaMalloc(&x, 1024);
  cudaMallocManaged(&managed, 1024);
  cudaMemset(x, 0, 1024);
  cudaDeviceSynchronize();
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreate(&second);

  if (fault == "missing-barrier") {
    reverse<<<1, 64>>>(x);
  } else if (fault == "between-blocks") {
    sum<<<2, 32>>>(x);
  } else if (fault == "different-values") {
    stamp<<<1, 2>>>(x);
  } else if (fault == "atomic-and-plain") {
    peek<<<1, 2>>>(x);
  } else if (fault == "byte-in-word") {
    overlap<<<2, 1>>>(x);
  } else if (fault == "shuffle-as-barrier") {
    pass<<<1, 32>>>(x);
  } else if (fault == "narrow-syncwarp") {
    halves<<<1, 32>>>(x);
  } else if (fault == "no-fence" || fault == "block-fence") {
    signal<<<2, 1>>>(reinterpret_cast<int *>(x), fault == "block-fence");
  } else if (fault == "past-end") {
    put<<<1, 1>>>(x, 256);
  } else if (fault == "before-start") {
    put<<<1, 1>>>(x, -2);
  } else if (fault == "null") {
    put<<<1, 1>>>(nullptr, 1);
  } else if (fault == "host-pointer") {
    put<<<1, 1>>>(pageable, 1);
  } else if (fault == "freed") {
    cudaFree(x);
    put<<<1, 1>>>(x, 1);
  } else if (fault == "constant") {
    cudaGetSymbolAddress(reinterpret_cast<void **>(&x), table);
    put<<<1, 1>>>(x, 1);
  } else if (fault == "misaligned") {
    twice<<<1, 1>>>(reinterpret_cast<float4 *>(x + 2));
  } else if (fault == "static-shared") {
    neighbours<<<1, 1, 64>>>(x, 4, 0);
  } else if (fault == "dynamic-shared") {
    neighbours<<<1, 1, 8>>>(x, 0, 3);
  } else if (fault == "local") {
    lookup<<<1, 1>>>(x, 5);
  } else if (fault == "local-atomic") {
    tally<<<1, 1>>>(x);
  } else if (fault == "recursion") {
    descend<<<1, 1>>>(x);
  } else if (fault == "two-barriers") {
    split<<<1, 64>>>(x);
  } else if (fault == "absent-lane") {
    partial<<<1, 32>>>(x, ~0U);
  } else if (fault == "outside-mask") {
    partial<<<1, 32>>>(x, 0xff);
  } else if (fault == "short-barrier") {
    meet<<<1, 32>>>();
  } else if (fault == "spin") {
    spin<<<1, 1>>>(x);
  } else if (fault == "host-reads-device") {
    printf("%g\n", x[3]);
  } else if (fault == "host-reads-freed") {
    cudaFree(managed);
    printf("%g\n", managed[0]);
  } else if (fault == "host-reads-early") {
    put<<<1, 1>>>(managed, 1);
    printf("%g\n", managed[1]);
  } else if (fault == "host-writes-early") {
    cudaMemcpyAsync(x, managed, 16, cudaMemcpyDefault, first);
    managed[0] = 1;
  } else {
    put<<<1, 1, 0, first>>>(x, 3);
    if (fault == "two-streams")
      put<<<1, 1, 0, second>>>(x, 3);
    if (fault == "non-blocking")
      cudaMemcpy(pageable, x, 16, cudaMemcpyDeviceToHost);
    if (fault == "free-async")
      cudaFreeAsync(x, second);
  }
  return cudaDeviceSynchronize();
}
