// A workload's device memory, filled with repeatable random numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace bench {

enum class Role { Input, InputAdjoint, Output, Seed };

struct Buffer {
  std::string name;
  Role role;
  bool is_float; // Otherwise double.
  size_t count;
  double low, high;
  uint64_t random_stream;
  void *data;

  // Queues a refill with the same numbers as every time.
  void fill() const;
  std::vector<double> read() const;
};

template <class T> struct Variable {
  T *val;
  T *adj;
};

class Memory {
public:
  Memory() = default;
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  // An input that is not differentiated, uniform in [low, high).
  template <class T>
  T *constant(const std::string &name, size_t count, double low, double high) {
    return add<T>(name, Role::Input, count, low, high);
  }
  template <class T>
  Variable<T> input(const std::string &name, size_t count, double low = -1,
                    double high = 1) {
    return {constant<T>(name, count, low, high),
            add<T>("d_" + name, Role::InputAdjoint, count)};
  }
  template <class T> Variable<T> output(const std::string &name, size_t count) {
    return {add<T>(name, Role::Output, count),
            add<T>("d_" + name, Role::Seed, count)};
  }
  // The adjoint of an argument that is passed by value.
  template <class T> T *scalar_adjoint(const std::string &name) {
    return add<T>("d_" + name, Role::InputAdjoint, 1);
  }
  // Bytes that are neither filled nor checked.
  void *workspace(size_t bytes);

  const std::vector<Buffer> &buffers() const { return buffers_; }

private:
  template <class T>
  T *add(const std::string &name, Role role, size_t count, double low = -1,
         double high = 1) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);
    void *data = workspace(count * sizeof(T));
    buffers_.push_back({name, role, std::is_same_v<T, float>, count, low, high,
                        buffers_.size(), data});
    return static_cast<T *>(data);
  }

  std::vector<Buffer> buffers_;
  std::vector<void *> allocations_;
};

} // namespace bench
