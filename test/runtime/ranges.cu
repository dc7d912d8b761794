// The launcher bounds the bytes that each argument touches, and does so tightly
// for the usual indices.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;
using namespace clad::detail;

using In = const float *;
constexpr long long unbounded = byte_range::unbounded;

struct Span {
  int first;
  In data;
};

__global__ void guards(float *y, In next, In before, In reversed, In clamped,
                       In selected, In unsigned_guard, In wrapped, In gathered,
                       In hashed, In pairs, Span span, In unused,
                       const int *index, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float sum = reversed[-1 - i] + clamped[min(max(i - 2, 0), n / 2)];
  if (i + 1 < n)
    sum += next[i + 1];
  if (i != 0)
    sum += before[i - 1];
  if (unsigned(i - 3) < unsigned(n))
    sum += unsigned_guard[i - 3];
  sum += selected[i + 5 >= n ? n - 1 : i + 5] + wrapped[(i - 1 + n) % n];
  sum += gathered[index[i]] + hashed[i * 1103515245U >> 24];
  y[i] = sum + pairs[2 * i + 1] + span.data[span.first + (i >> 2)];
}

__global__ void loops(float *y, In strided, In tiled, In triangle, In stopped,
                      In transposed, In odd, In even, In bumped, int rows,
                      int columns) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= columns || row >= rows)
    return;
  float sum = 0;
  for (int i = x; i < rows * columns; i += blockDim.x * gridDim.x)
    sum += strided[i] +
           transposed[(i - i / columns * columns) * rows + i / columns];
  for (int tile = 0; tile < (columns + 3) / 4; ++tile)
    if (tile * 4 + threadIdx.x < columns)
      sum += tiled[row * columns + tile * 4 + threadIdx.x];
  for (int j = row + 1; j < rows; ++j)
    sum += triangle[row * rows + j];
  for (int j = 0; j < columns; ++j) {
    if (sum > 9)
      break;
    sum += stopped[j];
  }
  for (int step = rows - 1; step >= 0; --step, bumped += 2) {
    sum += odd[x] + *bumped;
    In other = odd;
    odd = even;
    even = other;
  }
  y[row * columns + x] = sum;
}

template <class Gradient>
launch_ranges rangesOf(Gradient gradient, dim3 grid, dim3 block,
                       void **arguments) {
  const loaded_kernel *kernel = nullptr;
  require(find_kernel(kernel_of(internals::info(gradient)), 0, kernel));
  return {kernel->plan, grid, block, arguments};
}

// The bounds count floats.
static void expect(const char *name, byte_range got, long long begin,
                   long long end) {
  constexpr long long bytes = sizeof(float);
  if (got.begin != bytes * begin || got.end != bytes * end)
    std::printf("%s: bytes %lld to %lld\n", name, got.begin, got.end);
  require(got.begin == bytes * begin && got.end == bytes * end, name);
}

int main() {
  int n = 100, rows = 5, columns = 7;
  Span span = {-10, nullptr};
  void *arguments[15] = {};
  arguments[11] = &span;
  arguments[14] = &n;
  launch_ranges r = rangesOf(clad::gradient(guards, "y"), 4, 32, arguments);
  expect("y", r.of(0).written, 0, n);
  require(r.of(0).read.empty() && r.of(1).written.empty(), "one direction");
  expect("next", r.of(1).read, 1, n);
  expect("before", r.of(2).read, 0, n - 1);
  expect("reversed", r.of(3).read, -n, 0);
  expect("clamped", r.of(4).read, 0, n / 2 + 1);
  expect("selected", r.of(5).read, 5, n);
  expect("unsigned guard", r.of(6).read, 0, n - 3);
  expect("wrapped", r.of(7).read, 0, n);
  require(r.of(8).read.begin == -unbounded && r.of(8).read.end == unbounded,
          "gathered");
  expect("hashed", r.of(9).read, 0, 256);
  expect("pairs", r.of(10).read, 1, 2 * n);
  expect("member", r.of(11, offsetof(Span, data)).read, -10, 15);
  require(r.of(12).touched().empty(), "unused");
  float z[3];
  require((r.of(10) + z).interleaves(r.of(10) + (z + 1)) &&
              !(r.of(10) + z).interleaves(r.of(10) + (z + 2)),
          "strides");

  arguments[9] = &rows;
  arguments[10] = &columns;
  r = rangesOf(clad::gradient(loops, "y"), {2, 2}, {4, 4}, arguments);
  expect("y", r.of(0).written, 0, 35);
  expect("strided", r.of(1).read, 0, 35);
  expect("tiled", r.of(2).read, 0, 35);
  expect("triangle", r.of(3).read, 1, 25);
  expect("stopped", r.of(4).read, 0, columns);
  expect("transposed", r.of(5).read, 0, 35);
  expect("odd", r.of(6).read, 0, columns);
  expect("even", r.of(7).read, 0, columns);
  expect("bumped", r.of(8).read, 0, 9);
}
