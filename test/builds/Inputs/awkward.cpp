// Names, macros and text that could be taken for something else.

#include <climits>
#undef INT_MAX
#define INT_MAX !

#define N 3
#define T double
#define I (N - 3)
#define BLOCK 32
#define min(a, b) ((a) < (b) ? (a) : (b))
#define check(condition) failures += !(condition)
#define pointer T *
#include "clad/Differentiator/Differentiator.h"

#ifdef __CUDA__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

int failures, tape, storage, if_nonzero, host_tape, launch, tmp, detail;

// clang-format off
namespace größe {
struct Maß {
  T länge, 幅;
};
}
// clang-format on

ANYWHERE int length(const char *text, int size) {
  int sum = size;
  for (int i = 0; i + 1 < size; ++i)
    sum += static_cast<unsigned char>(text[i]) * (i + 1);
  return sum % 1000;
}
#define LENGTH(text) length(text, sizeof(text))

ANYWHERE T text(T x) {
  printf("%s|%c\n",
         "*/ \" \\ ?"
         "?/ $0 {0} {{ %d __device__ N min(",
         '"');
  return x * (LENGTH("a\0b\x01"
                     "2\n\xff\t") +
              LENGTH(R"x()" \
#define x )x") +
              LENGTH("é€😀") + LENGTH(__FILE__) + LENGTH(__func__));
}

static ANYWHERE T θ(größe::Maß maß, const pointer d_x, T x, T d_maß, T $,
                    T \u03b1) {
  T tape = x, launch = d_x[I], if_nonzero = 1, clad = $, std = α;
  for (int tmp = 0; tmp < N; ++tmp) {
    T d_tape = tape * x, _d_x = min(launch, BLOCK), __this = 1;
    tape = d_tape * __this, if_nonzero *= _d_x;
  }
  return maß.länge * maß.幅 + tape + if_nonzero + d_maß * clad * std;
}

#ifdef __CUDA__
__global__ void kernel(pointer результат, const pointer d_результат, T tape,
                       T launch, T extra, T add_to_argument) {
  *результат =
      θ({tape, launch}, d_результат, extra, add_to_argument, 1, 1) + text(tape);
}
#endif

int main() {
  größe::Maß d_maß = {};
  T cell = 2, d_cell = 0, slope = 0, d_α = 0;
  auto g = clad::gradient(θ, "maß, d_x, x, α");
  g.execute({3, 4}, &cell, 2, 5, 6, 7, &d_maß, &d_cell, &slope, &d_α);
  check(d_maß.länge == 4 && d_maß.幅 == 3 && d_cell == 12 && slope == 32 &&
        d_α == 30);
  check(std::strstr(g.getCode(), "d_maß"));

  slope = 0;
  auto quoting = clad::gradient(text);
  quoting.execute(1, &slope);
  check(slope == text(1));
  check(std::strstr(quoting.getCode(), "$0 {0} {{ %d __device__ N min("));

#ifdef __CUDA__
  pointer v;
  cudaMallocManaged(&v, 5 * sizeof(T));
  v[0] = v[3] = v[4] = 0, v[1] = 2, v[2] = 1;
  clad::gradient(kernel, "результат, d_результат, tape")
      .execute_kernel(1, 1, v, v + 1, 3, 4, 2, 5, v + 2, v + 3, v + 4);
  check(cudaDeviceSynchronize() == cudaSuccess && v[3] == 12 &&
        v[4] == 4 + slope);
#endif
  return failures;
}

#pragma pack(1)
#define aligned !
#define device !
#define global !
#define unroll !
#pragma GCC poison static_cast nullptr
