#include "device_memory.h"

#include "cuda_check.h"

namespace bench {
namespace {

// Each element is a hash (splitmix64) of its index, so gigabytes are refilled
// on the device, between two timed runs.
template <class T>
__global__ void fill_uniform(T *data, size_t count, double low, double high,
                             uint64_t stream) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  uint64_t z = ((stream << 40) + i + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  data[i] = T(low + (high - low) * double((z ^ (z >> 31)) >> 11) * 0x1p-53);
}

template <class T> void fill_as(const Buffer &b) {
  fill_uniform<<<(b.count + 255) / 256, 256>>>(
      static_cast<T *>(b.data), b.count, b.low, b.high, b.random_stream);
  cuda_check(cudaGetLastError(), "filling " + b.name);
}

template <class T> std::vector<T> read_as(const Buffer &b) {
  std::vector<T> values(b.count);
  cuda_check(cudaMemcpy(values.data(), b.data, b.count * sizeof(T),
                        cudaMemcpyDeviceToHost),
             "reading " + b.name);
  return values;
}

} // namespace

void Buffer::fill() const {
  if (is_float)
    fill_as<float>(*this);
  else
    fill_as<double>(*this);
}

std::vector<double> Buffer::read() const {
  if (!is_float)
    return read_as<double>(*this);
  std::vector<float> values = read_as<float>(*this);
  return {values.begin(), values.end()};
}

Memory::~Memory() {
  for (void *allocation : allocations_)
    cudaFree(allocation);
}

void *Memory::workspace(size_t bytes) {
  void *data = nullptr;
  cuda_check(cudaMalloc(&data, bytes), "allocating device memory");
  allocations_.push_back(data);
  return data;
}

} // namespace bench
