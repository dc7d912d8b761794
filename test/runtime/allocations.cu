// The launcher must find the extent of every kind of memory, for a scratch
// adjoint and to tell that two pointers overlap. The kernel's arguments also
// pass 4 KB once the gradient's are added.
//
// REQUIRES: gpu
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
#include <cuda.h>
using namespace gradcheck;

#define DRIVER(name, ...)                                                      \
  require(clad::detail::driver_function<decltype(name)>(#name)(__VA_ARGS__) == \
              CUDA_SUCCESS,                                                    \
          #name)

constexpr int piece = 2 << 20, N = 3 * piece / sizeof(double);

struct Table {
  int entries[1000];
};

__global__ void cube(const double *x, double *scratch, double *y, Table table) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  scratch[i] = x[i] * x[i];
  __syncthreads();
  y[i] = scratch[i ^ 1] * x[i] * table.entries[i % 1000];
}

// Three pieces, which a gap follows.
double *mapped() {
  CUdeviceptr start = 0;
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  DRIVER(cuMemAddressReserve, &start, 8 * piece, 0, 0, 0);
  start += piece;
  for (int i = 0; i < 3; ++i) {
    CUmemGenericAllocationHandle memory = 0;
    DRIVER(cuMemCreate, &memory, piece, &kind, 0);
    DRIVER(cuMemMap, start + i * piece, piece, 0, memory, 0);
  }
  CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  DRIVER(cuMemSetAccess, start, 3 * piece, &access, 1);
  return reinterpret_cast<double *>(start);
}

void check(const char *kind, double *scratch) {
  clad::detail::allocation found = clad::detail::allocation_of(scratch + N / 2);
  require(found.base == reinterpret_cast<char *>(scratch) &&
              found.bytes == N * sizeof(double),
          kind);
  Cells<> x(N, 2), y(N, 0), d_x(N, 0), d_y(N, 1);
  Table table;
  std::fill_n(table.entries, 1000, 5);
  require(clad::gradient(cube, "x, y")
              .execute_kernel(N / 256, 256, x.get(), scratch, y.get(), table,
                              d_x.get(), d_y.get()));
  d_x.expect(kind, std::vector<double>(N, 60));
}

int main() {
  double *memory = nullptr;
  size_t bytes = N * sizeof(double);
  require(cudaMalloc(&memory, bytes));
  check("device", memory);
  require(cudaMallocManaged(&memory, bytes));
  check("managed", memory);
  for (int i = 0; i < 2; ++i)
    require(cudaMallocAsync(&memory, bytes, nullptr));
  check("pooled", memory);
  require(cudaMallocHost(&memory, bytes));
  check("pinned", memory);
  std::vector<double> pageable(N + 1);
  require(cudaHostRegister(&pageable[1], bytes, cudaHostRegisterMapped));
  check("registered", &pageable[1]);
  check("mapped", mapped());
}
