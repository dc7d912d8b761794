//===- Call.cuh - One call of a framework's operator ------------*- C++ -*-===//
//
// The Python package describes a call by *constants* and *buffers*; see
// python/clad_gpu/_library.py, which is the other party.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_OPERATOR_CALL_CUH
#define CLAD_OPERATOR_CALL_CUH

#include "clad/Differentiator/Differentiator.h"
#include "clad/Runtime/Host/Devices.cuh"

#include <deque>

namespace clad::detail {

/// A kernel or a host function, with its derivatives.
struct operator_code {
  const void *kernel;
  void (*function)(void *const *arguments);
  /// The second has no name if it was not built.
  gradient_info gradient, product;
  /// It has kernels, so every pass over the file must instantiate it.
  cudaError_t (*launch)(const kernel_entry &, dim3, dim3, std::size_t,
                        cudaStream_t, void **, unsigned,
                        launch_extras) = nullptr;
};

class operator_call {
public:
  /// The buffers of each are, in order:
  enum stage : int {
    /// inputs; outputs
    forward,
    /// inputs, seeds; gradients, room for the outputs
    backward,
    /// inputs, seeds, directions; their products with the Hessian and with the
    /// Jacobian, room for the outputs
    second
  };

  operator_call(const operator_code &code, const long long *constants,
                void *const *buffers, cudaStream_t stream)
      : code_(code), grid_(constants[1], constants[2], constants[3]),
        block_(constants[4], constants[5], constants[6]),
        shared_bytes_(constants[7]), next_(buffers), stream_(stream) {
    parameters_.reserve(constants[0]);
    for (const long long *row = constants + 8;
         row != constants + 8 + 3 * constants[0]; row += 3)
      parameters_.push_back(
          {row[0], row[1], row[2],
           std::size_t(row[0] & (input | output) ? row[1] : 0)});
  }
  operator_call(const operator_call &) = delete;
  operator_call &operator=(const operator_call &) = delete;
  ~operator_call() {
    for (void *block : temporaries_)
      cudaFreeAsync(block, stream_);
  }

  /// Why it failed, if the status does not say.
  std::string problem;

  cudaError_t run(stage which) {
    take(input, &parameter::primal);
    if (which != forward)
      take(output | listed, &parameter::adjoint);
    if (which == backward)
      take(input | listed, &parameter::adjoint);
    if (which == second) {
      take(input | listed, &parameter::tangent);
      take(input | listed, &parameter::product);
      take(output | listed, &parameter::tangent);
    }
    take(output, &parameter::primal);
    CLAD_DETAIL_TRY(prepare_arguments());
    return which == forward    ? run_primal()
           : which == backward ? run_gradient()
                               : run_product();
  }

private:
  enum role : long long {
    input = 1,
    output = 2,
    is_stream = 4,
    /// It has derivatives.
    listed = 8,
    /// It is a number that comes in a tensor.
    by_value = 16,
    is_const = 32
  };

  struct parameter {
    long long roles;
    /// The bits that the function is given.
    long long word;
    long long alignment;
    std::size_t bytes;
    void *primal = nullptr, *adjoint = nullptr, *tangent = nullptr,
         *product = nullptr;

    bool is(long long all) const { return (roles & all) == all; }
  };
  using buffer_of = void *parameter::*;

  void take(long long roles, buffer_of member) {
    for (parameter &p : parameters_)
      if (p.is(roles))
        p.*member = *next_++;
  }

  cudaError_t refuse(std::string why) {
    problem = std::move(why);
    return cudaErrorInvalidValue;
  }
  cudaError_t refuse(const parameter &p, const std::string &why) {
    const char *name = code_.gradient.parameters;
    for (const parameter *before = parameters_.data(); before != &p; ++before)
      name = std::strchr(name, ',') + 1;
    return refuse("'" + std::string(name, std::strchr(name, ',')) + "' " + why);
  }

  bool is_empty() const {
    return code_.kernel && !(grid_.x && grid_.y && grid_.z);
  }

  cudaError_t wait() {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    CLAD_DETAIL_TRY(cudaStreamIsCapturing(stream_, &status));
    return status == cudaStreamCaptureStatusNone
               ? cudaStreamSynchronize(stream_)
               : refuse("a CUDA graph cannot capture a host function, or a "
                        "number that comes in a tensor");
  }

  cudaError_t zero(void *buffer, const parameter &p) const {
    return p.bytes ? cudaMemsetAsync(buffer, 0, p.bytes, stream_) : cudaSuccess;
  }
  cudaError_t zero(long long roles, buffer_of member) const {
    for (const parameter &p : parameters_)
      if (p.is(roles))
        CLAD_DETAIL_TRY(zero(p.*member, p));
    return cudaSuccess;
  }

  /// Replaces \p buffer by a copy, or by zeros if it is null.
  cudaError_t make_own(void *&buffer, const parameter &p) {
    const void *from = buffer;
    if (!p.bytes)
      return cudaSuccess;
    CLAD_DETAIL_TRY(cudaMallocAsync(&buffer, p.bytes, stream_));
    temporaries_.push_back(buffer);
    return from ? cudaMemcpyAsync(buffer, from, p.bytes, cudaMemcpyDefault,
                                  stream_)
                : zero(buffer, p);
  }

  cudaError_t prepare_arguments() {
    arguments_.reserve(4 * parameters_.size());
    sizes_.reserve(4 * parameters_.size());
    for (parameter &p : parameters_) {
      arguments_.push_back(&p.word);
      sizes_.push_back(p.bytes);
      if (p.is(is_stream))
        p.word = reinterpret_cast<long long>(stream_);
      if (p.is(by_value)) {
        CLAD_DETAIL_TRY(wait());
        CLAD_DETAIL_TRY(
            cudaMemcpy(&p.word, p.primal, p.bytes, cudaMemcpyDefault));
      } else if (p.is(input) || p.is(output)) {
        // Nothing shows whether a host function keeps its hands off it.
        if (code_.function && p.is(input) && !p.is(is_const))
          CLAD_DETAIL_TRY(make_own(p.primal, p));
        p.word = reinterpret_cast<long long>(p.primal);
        if (p.word % p.alignment)
          return refuse(p, "must start at a multiple of " +
                               std::to_string(p.alignment) +
                               " bytes; pass a copy of that view");
      }
    }
    return cudaSuccess;
  }

  /// Appends the listed parameters' \p member to the kernel's arguments.
  void append(buffer_of member) {
    for (parameter &p : parameters_) {
      if (!p.is(listed))
        continue;
      arguments_.push_back(static_cast<void *>(&(p.*member)));
      sizes_.push_back(p.bytes);
    }
  }

  /// Checks the tensors against the gradient's plan, and zeroes the outputs
  /// that the kernel may not fill.
  cudaError_t prepare_kernel() {
    capture_scope capture(stream_);
    const loaded_kernel *loaded = nullptr;
    CLAD_DETAIL_TRY(
        find_kernel(kernel_of(code_.gradient), current_device(), loaded));
    append(&parameter::primal);
    launch_check check(loaded->plan, current_device(), grid_, block_,
                       arguments_.data(), sizes_.data());
    for (parameter &p : parameters_) {
      auto b = std::find_if(check.buffers.begin(), check.buffers.end(),
                            [&](const launch_check::buffer &each) {
                              return each.place == &p.word;
                            });
      bool is_used = b != check.buffers.end();
      std::size_t least = is_used ? check.primal.covered[b->position] : 0;
      if (least > p.bytes)
        return refuse(p, "has " + std::to_string(p.bytes) +
                             " bytes, but the launch uses " +
                             std::to_string(least));
      if (is_used && p.is(input) && (b->flags & plan::written))
        return refuse(p, "is an input, but the kernel writes it");
      if (p.is(output) &&
          (least < p.bytes || (is_used && !b->primal.bytes.read.empty())))
        CLAD_DETAIL_TRY(zero(p.primal, p));
    }
    constexpr std::size_t most_without_opting_in = 48 << 10;
    return shared_bytes_ <= most_without_opting_in
               ? cudaSuccess
               : cudaFuncSetAttribute(
                     code_.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                     int(shared_bytes_));
  }

  cudaError_t run_primal() {
    if (code_.kernel && !is_empty()) {
      CLAD_DETAIL_TRY(prepare_kernel());
      return cudaLaunchKernel(code_.kernel, grid_, block_, arguments_.data(),
                              shared_bytes_, stream_);
    }
    CLAD_DETAIL_TRY(zero(output, &parameter::primal));
    if (code_.kernel)
      return cudaSuccess;
    CLAD_DETAIL_TRY(wait());
    code_.function(arguments_.data());
    CLAD_DETAIL_TRY(cudaGetLastError());
    return cudaDeviceSynchronize();
  }

  cudaError_t launch(const gradient_info &derivative) {
    launch_extras extras;
    extras.sizes = sizes_.data();
    extras.problem = &problem;
    extras.are_tensors = true;
    return is_empty() ? cudaSuccess
                      : code_.launch(kernel_of(derivative), grid_, block_,
                                     shared_bytes_, stream_, arguments_.data(),
                                     arguments_.size(), extras);
  }

  /// A host function has the derivatives of its numbers on the host.
  cudaError_t call(const gradient_info &derivative,
                   std::initializer_list<buffer_of> members) {
    struct number {
      void *home;
      std::size_t bytes;
      double value = 0;
    };
    std::deque<number> numbers;
    std::vector<void *> pointers;
    CLAD_DETAIL_TRY(wait());
    for (buffer_of member : members) {
      for (const parameter &p : parameters_) {
        if (p.is(listed))
          pointers.push_back(p.*member);
        if (!p.is(by_value))
          continue;
        number &own = numbers.emplace_back(number{
            member == &parameter::tangent ? nullptr : p.*member, p.bytes});
        CLAD_DETAIL_TRY(cudaMemcpy(pointers.back() = &own.value, p.*member,
                                   p.bytes, cudaMemcpyDefault));
      }
    }
    host_status() = 0;
    int status = derivative.run(arguments_.data(), pointers.data(), nullptr);
    CLAD_DETAIL_TRY(cudaError_t(status ? status : host_status()));
    for (const number &own : numbers)
      if (own.home)
        CLAD_DETAIL_TRY(
            cudaMemcpy(own.home, &own.value, own.bytes, cudaMemcpyDefault));
    return cudaDeviceSynchronize();
  }

  /// For a derivative that runs the function, adds to adjoints and consumes
  /// seeds.
  cudaError_t prepare_adjoints() {
    for (parameter &p : parameters_)
      if (p.is(listed))
        CLAD_DETAIL_TRY(p.is(input) && p.adjoint ? zero(p.adjoint, p)
                                                 : make_own(p.adjoint, p));
    return zero(output, &parameter::primal);
  }

  cudaError_t run_gradient() {
    if (code_.function || is_empty())
      CLAD_DETAIL_TRY(prepare_adjoints());
    if (code_.function)
      return call(code_.gradient, {&parameter::adjoint});
    append(&parameter::adjoint);
    return launch(code_.gradient);
  }

  cudaError_t run_product() {
    CLAD_DETAIL_TRY(prepare_adjoints());
    CLAD_DETAIL_TRY(zero(input | listed, &parameter::product));
    CLAD_DETAIL_TRY(zero(output | listed, &parameter::tangent));
    for (parameter &p : parameters_)
      if (p.is(listed))
        CLAD_DETAIL_TRY(p.is(output)     ? make_own(p.product, p)
                        : code_.function ? make_own(p.tangent, p)
                                         : cudaSuccess);
    if (code_.function)
      return call(code_.product, {&parameter::adjoint, &parameter::tangent,
                                  &parameter::product});
    for (buffer_of member :
         {&parameter::tangent, &parameter::product, &parameter::adjoint})
      append(member);
    hessian_product_mode::prepare_launch(nullptr, 0, shared_bytes_);
    return launch(code_.product);
  }

  const operator_code &code_;
  dim3 grid_, block_;
  std::size_t shared_bytes_;
  void *const *next_;
  cudaStream_t stream_;
  std::vector<parameter> parameters_;
  /// The address of each of the launch's arguments, and the size of its buffer.
  std::vector<void *> arguments_;
  std::vector<std::size_t> sizes_;
  std::vector<void *> temporaries_;
};

} // namespace clad::detail

#endif // CLAD_OPERATOR_CALL_CUH
