// A library's view: it is handed the text of a user's function as it runs, gets
// the adjoint from the plugin, and has NVRTC inline both into its own kernel.
//
//   pointwise FUNCTION EXPORT [CLANG ARGUMENT...]
//
// FUNCTION defines `double pointwise(const double *parameters, double x)`, with
// four parameters. The command, if there is one, writes its adjoint to EXPORT.
// Otherwise that file is left from an earlier run, perhaps on another machine.

#include <cmath>
#include <cstdio>
#include <cuda_runtime.h>
#include <fstream>
#include <nvrtc.h>
#include <spawn.h>
#include <sstream>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace {

constexpr int kParameters = 4, kPoints = 128;

constexpr const char *kRequest = R"(
#include "clad/Differentiator/Differentiator.h"
__device__ void request() { clad::gradient(pointwise); }
)";

// All threads add to d_parameters, which the adjoint does without a race.
constexpr const char *kKernel = R"(
extern "C" __global__ void apply(const double *parameters, const double *x,
                                 double *y, double *d_parameters, double *d_x) {
  unsigned i = threadIdx.x;
  y[i] = pointwise(parameters, x[i]);
  pointwise_grad(parameters, x[i], d_parameters, &d_x[i]);
}
)";

void require(bool holds, const std::string &problem) {
  if (!holds)
    throw std::runtime_error(problem);
}

void check(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

std::string read_file(const std::string &path) {
  std::ifstream file(path);
  require(file.good(), "cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void export_adjoint(const std::string &function, const std::string &path,
                    std::vector<std::string> command) {
  std::string request = path + ".request.cu";
  std::ofstream(request) << function << kRequest;
  command.insert(command.end(),
                 {"-fsyntax-only", "--cuda-device-only", "-Qunused-arguments",
                  "-fplugin-arg-clad--fgenerate-source-file=" + path, request});
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  int status = 1;
  if (!posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ))
    waitpid(child, &status, 0);
  std::remove(request.c_str());
  require(status == 0, "cannot export the adjoint with " + command[0]);
}

std::string compile(const std::string &source) {
  int major = 0, minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0));
  std::string arch = "-arch=compute_" + std::to_string(10 * major + minor);
  const char *options[] = {arch.c_str(), "-std=c++17", "-default-device"};

  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "apply.cu", 0, nullptr, nullptr);
  bool compiled = nvrtcCompileProgram(program, 3, options) == NVRTC_SUCCESS;
  size_t size = 0;
  (compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &size);
  std::string text(size, '\0');
  (compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text.data());
  nvrtcDestroyProgram(&program);
  require(compiled, text);
  return text;
}

struct Data {
  double parameters[kParameters], d_parameters[kParameters];
  double x[kPoints], y[kPoints], d_x[kPoints];
};

double sum_of_values(cudaKernel_t kernel, Data &data) {
  void *buffers[] = {data.parameters, data.x, data.y, data.d_parameters,
                     data.d_x};
  void *arguments[] = {&buffers[0], &buffers[1], &buffers[2], &buffers[3],
                       &buffers[4]};
  check(cudaLaunchKernel(static_cast<const void *>(kernel), 1, kPoints,
                         arguments, 0, nullptr));
  check(cudaDeviceSynchronize());
  double sum = 0;
  for (double y : data.y)
    sum += y;
  return sum;
}

void check_gradient(cudaKernel_t kernel) {
  Data *data = nullptr;
  check(cudaMallocManaged(&data, sizeof(Data)));
  *data = {{0.6, 0.1, 1.3, 2.5}, {}, {}, {}, {}};
  for (int i = 0; i < kPoints; ++i)
    data->x[i] = 0.5 + 1.5 * i / kPoints;
  sum_of_values(kernel, *data);
  const Data found = *data;

  auto compare = [&](double &input, double adjoint) {
    constexpr double step = 1e-5;
    double old = input;
    input = old + step;
    double above = sum_of_values(kernel, *data);
    input = old - step;
    double slope = (above - sum_of_values(kernel, *data)) / (2 * step);
    input = old;
    std::printf("adjoint % .8f, finite difference % .8f\n", adjoint, slope);
    require(std::fabs(slope - adjoint) <= 1e-7 * (1 + std::fabs(slope)),
            "gradient check failed");
  };
  for (int k = 0; k < kParameters; ++k)
    compare(data->parameters[k], found.d_parameters[k]);
  compare(data->x[7], found.d_x[7]);
  std::puts("gradient check passed");
  check(cudaFree(data));
}

} // namespace

int main(int argc, char **argv) try {
  require(argc >= 3, "usage: pointwise FUNCTION EXPORT [CLANG ARGUMENT...]");
  std::string function = read_file(argv[1]);
  if (argc > 3)
    export_adjoint(function, argv[2], {argv + 3, argv + argc});
  std::string ptx =
      compile(function + "\n#define CLAD_EXPORT_NO_DECLARATIONS\n" +
              read_file(argv[2]) + kKernel);
  require(ptx.find("pointwise") == std::string::npos, "a call is left");
  std::puts("the function and its adjoint are inlined");

  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr,
                            nullptr, 0));
  check(cudaLibraryGetKernel(&kernel, library, "apply"));
  check_gradient(kernel);
  check(cudaLibraryUnload(library));
} catch (const std::exception &failure) {
  std::fprintf(stderr, "error: %s\n", failure.what());
  return 1;
}
