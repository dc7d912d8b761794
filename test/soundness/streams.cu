// Gradients on different streams, graphs and host threads may share an adjoint.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

#include <deque>
#include <thread>
using namespace gradcheck;

constexpr int N = 32;

__global__ void scale(float *y, const float *w) {
  y[threadIdx.x] = 2 * w[threadIdx.x];
}

// Each launch adds 2 to every element of d_w.
struct Model {
  Cells<float> w = Cells<float>(N, 1), d_w = Cells<float>(N, 0);
  Cells<float> y = Cells<float>(64 * N, 0), d_y = Cells<float>(64 * N, 1);

  void launch(int batch, cudaStream_t stream) const {
    require(clad::gradient(scale).execute_kernel(
        1, N, 0, stream, y.get() + batch * N, w.get(), d_y.get() + batch * N,
        d_w.get()));
  }
  void expect(const char *what, float launches) const {
    d_w.expect(what, std::vector<float>(N, 2 * launches));
  }
};

static cudaStream_t newStream() {
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static void streams() {
  constexpr int Batches = 40;
  Model model;
  model.launch(Batches, nullptr);
  for (int batch = 0; batch < Batches; ++batch) {
    cudaStream_t stream = newStream();
    model.launch(batch, stream);
    require(cudaStreamDestroy(stream));
  }
  model.launch(Batches + 1, nullptr);
  model.expect("streams that are destroyed", Batches + 2);
}

static void threads() {
  Model model;
  std::deque<std::thread> threads;
  for (int batch = 0; batch < 3; ++batch)
    threads.emplace_back(
        [&, batch] { model.launch(batch, cudaStreamPerThread); });
  for (std::thread &thread : threads)
    thread.join();
  model.expect("each thread's own stream", 3);
}

template <class Work> cudaGraphExec_t captured(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiate(&replay, graph, 0));
  return replay;
}

static void graphs() {
  Model model;
  cudaStream_t a = newStream(), b = newStream(), c = newStream();
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event));
  model.launch(0, c);
  cudaGraphExec_t forked = captured(a, [&] {
    require(cudaEventRecord(event, a));
    require(cudaStreamWaitEvent(b, event));
    model.launch(1, a);
    model.launch(2, b);
    require(cudaEventRecord(event, b));
    require(cudaStreamWaitEvent(a, event));
  });
  cudaGraphExec_t single = captured(b, [&] { model.launch(3, b); });
  require(cudaGraphLaunch(forked, a));
  model.launch(4, c);
  require(cudaGraphLaunch(single, b));
  model.expect("graphs and their branches", 5);
}

double loss(const double *w, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += 2 * w[i % 2];
  return sum;
}

static void hostFunctions() {
  constexpr int Calls = 200, Terms = 2000;
  double w[2] = {1, 1}, d_w[2] = {};
  auto work = [&] {
    for (int call = 0; call < Calls; ++call)
      clad::gradient(loss, "w").execute(w, Terms, d_w);
  };
  std::thread other(work);
  work();
  other.join();
  require(d_w[0] == 2 * Calls * Terms && d_w[1] == d_w[0], "host threads");
}

int main() {
  for (int round = 0; round < 2; ++round) {
    streams();
    threads();
    graphs();
    require(cudaDeviceReset());
  }
  hostFunctions();
}
