//===- Call.cuh - One call of a derivative, in either mode ------*- C++ -*-===//
//
// Generated code tells this class of each step. The primal always runs to its
// end as the user wrote it. After a failure of ours no more derivatives are
// computed, and finish() says why.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_CALL_CUH
#define CLAD_RUNTIME_HOST_CALL_CUH

#include "clad/Runtime/Host/Graphs.cuh"
#include "clad/Runtime/Host/Interface.cuh"
#include "clad/Runtime/Host/Kernels.cuh"
#include "clad/Runtime/Host/Outputs.cuh"
#include "clad/Runtime/Host/Rules.cuh"
#include "clad/Runtime/Host/Textures.cuh"
#include "clad/Runtime/Log/OpenLog.h"

namespace clad::detail {

/// What libraries of steps see of it.
class program_call : public open_log {
public:
  program_context &context() { return context_; }

  history &steps() override { return log_; }
  buffer_list &buffers() override { return context_.buffers; }
  log_backend &memory() override { return context_.backend; }
  known_allocation &allocation_of(const char *pointer) override {
    known_allocation *a = start() ? find_unless_pageable(pointer) : nullptr;
    return a ? *a : context_.buffers.loose(memory_kind::pageable);
  }
  void adopt(char *start, std::size_t bytes) override {
    pageable_page_ = 0;
    if (allocation extent = allocation_if_any(start); extent.bytes)
      context_.buffers.add(extent.base, extent.bytes).is_local = true;
    if (!context_.buffers.known(start) ||
        context_.buffers.known(start)->kind == memory_kind::pinned)
      context_.buffers.host.clear(start, bytes);
  }
  void enter_stream(void *handle, bool is_primal) override {
    lane stream = lane::of(static_cast<cudaStream_t>(handle));
    check(context_.memory.settle());
    check(is_primal ? context_.streams.before_primal(stream)
                    : context_.streams.before_own(stream));
  }
  void enter_host() override { wait(); }

  bool has_failed() const override { return has_failed_; }
  /// Of our own work.
  bool check(log_status status) override {
    if (!status)
      status = context_.backend.merge_status;
    if (status && !std::exchange(has_failed_, true))
      explain(status);
    return !status;
  }

  using primal_work = std::function<cudaError_t()>;
  /// Runs \p s, whose own work \p primal queues. Gives it back if it is logged.
  virtual transfer *run(std::unique_ptr<transfer> s, const char *what, queue q,
                        bool is_undone, const primal_work &primal,
                        cudaError_t &status) = 0;

  /// Host code is about to go on, after kernels of our own.
  void hand_back_managed_memory() {
    if (kernels_claim_managed_memory())
      wait();
  }

protected:
  program_call(const char *name, bool undoes, unsigned fingerprint)
      : name_(name), fingerprint_(fingerprint),
        log_(name, context_.backend, context_.buffers, undoes) {}

  template <class... Access>
  void check_name(pointer_pair place, Access... access) {
    if (place.is_listed())
      place =
          context_.buffers.plain(context_.buffers.known(place.primal), place);
    if (!context_.names.host_uses(place, access...) && !has_failed_)
      check(context_.refuse(std::string("host code ") + name_check::problem));
  }

  void report(cudaError_t status, const std::string &message) {
    if (status_ == cudaSuccess)
      status_ = status;
    std::fprintf(stderr, "clad: %s: %s\n", name_, message.c_str());
  }

  /// Of a call that the primal makes, and may well deal with.
  void note(cudaError_t status, const char *what) {
    if (status != cudaSuccess && status_ == cudaSuccess)
      report(status,
             std::string(what) + " failed: " + cudaGetErrorString(status));
  }

  void explain(log_status status) {
    // Host code goes on without being told to wait.
    if (!graphs_.is_capturing())
      context_.streams.synchronize();
    // The primal must not take this error for its own.
    cudaGetLastError();
    cudaError_t error = context_.backend.explain(status);
    const std::string &cause = context_.backend.cause;
    report(error, std::string("there is no ") +
                      (context_.is_forward ? "derivative: " : "gradient: ") +
                      (cause.empty() ? cudaGetErrorString(error) : cause));
  }

  /// Gets the current device ready, when it is first needed.
  bool start() {
    int device = current_device();
    if (has_failed_ || !context_.streams.add_device(device))
      return !has_failed_;
    check(variables_.locate(context_.buffers, device));
    for (pointer_pair pointer : std::exchange(listed_, {})) {
      if (known_allocation *a = context_.buffers.find(pointer.primal))
        context_.buffers.bind(*a, pointer);
      else
        context_.buffers.note_adjoint(pointer.shadow);
    }
    return !has_failed_;
  }

  /// Gives their shadows to all the pointers that kernels have found.
  void settle_found_pointers() {
    for (known_allocation &a : context_.buffers.allocations)
      if (!has_failed_)
        check(context_.settle(a));
  }

  void wait() {
    check(context_.memory.settle());
    check(context_.streams.synchronize());
  }

  /// Host loops ask again and again about the same few pages.
  known_allocation *find_unless_pageable(const char *pointer) {
    constexpr std::uintptr_t page_bytes = 4096;
    known_allocation *a = context_.buffers.known(pointer);
    std::uintptr_t page =
        reinterpret_cast<std::uintptr_t>(pointer) / page_bytes;
    if (a || page == pageable_page_)
      return a;
    a = context_.buffers.find(pointer);
    if (!a)
      pageable_page_ = page;
    return a;
  }

  const char *name_;
  unsigned fingerprint_;
  program_context context_;
  variable_table variables_;
  table_reader tables_{context_};
  texture_table textures_{context_};
  graph_table graphs_;
  history log_;
  std::deque<ruled_call> calls_;
  rule_derivatives derivatives_;
  /// The listed parameters, until CUDA is first used.
  std::vector<pointer_pair> listed_;
  std::uintptr_t pageable_page_ = 0;
  cudaError_t status_ = cudaSuccess;
  bool has_failed_ = false;
};

/// What generated code sees of it.
template <class Interface>
class common_program : public Interface, public program_call {
public:
  using program_call::adopt;
  using typename Interface::any_pointer;

  template <class T> void load_kernels() {
    context_.launch = launch_gradient<T>;
    context_.mover = find_mover<T>;
    context_.backend.sifter = reinterpret_cast<const void *>(sift_changes<T>);
    textures_.probe = reinterpret_cast<const void *>(probe_border<T>);
  }

  void declare(long long id, const void *symbol, std::size_t bytes,
               bool is_managed, unsigned flows) override {
    variables_.declare(id, symbol, bytes, is_managed, flows);
  }

  void *address_of_symbol(const volatile void *symbol) override {
    void *address = nullptr;
    cudaGetSymbolAddress(&address, static_cast<const void *>(
                                       pointer_pair(symbol, nullptr).primal));
    return address;
  }

  void bind(any_pointer primal, any_pointer shadow) override {
    std::string noun = context_.is_forward ? "tangent" : "adjoint";
    if (primal && primal == shadow)
      check(context_.refuse("a primal is passed as its own " + noun +
                            "; give the " + noun + " memory of its own"));
    listed_.emplace_back(primal, shadow);
  }

  open_log &log() override { return *this; }

  int launch(const launched_kernel &kernel, const launch_shape &shape,
             std::initializer_list<kernel_argument> arguments) override {
    if (!graphs_.captures(shape.stream))
      return run_launch(kernel, shape, arguments);
    capture([this, &kernel, again = shape,
             given = std::vector(arguments)](void *stream) mutable {
      again.stream = stream;
      run_launch(kernel, again, given);
    });
    return kernel_launch(context_, variables_, kernel, shape, arguments)
        .launch_primal();
  }

  int copy(transfer_side to, transfer_side from, std::size_t width,
           std::size_t height, unsigned kind, queue q, cell_layout layout,
           bool is_undone) override {
    auto primal = [&] {
      return copy_rows({to.pointer.primal, to.pitch},
                       {from.pointer.primal, from.pitch}, width, height, q,
                       static_cast<cudaMemcpyKind>(kind));
    };
    if (!q.is_async || !graphs_.captures(q.stream))
      return run_transfer(
          std::make_unique<transfer>(context_, to, from, 0, width, height,
                                     lane::of(q.stream), std::move(layout)),
          "cudaMemcpy", q, is_undone, primal);
    if (!context_.buffers.find(to.pointer.primal) ||
        !context_.buffers.find(from.pointer.primal))
      check(context_.refuse("a graph copies pageable memory; pin it"));
    capture(
        [this, to, from, width, height, kind, layout, is_undone](void *stream) {
          copy(to, from, width, height, kind, stream, layout, is_undone);
        });
    return primal();
  }

  int fill(transfer_side to, int byte, std::size_t width, std::size_t height,
           queue q) override {
    auto primal = [&] {
      return fill_rows({to.pointer.primal, to.pitch}, byte, width, height, q);
    };
    if (!q.is_async || !graphs_.captures(q.stream))
      return run_transfer(
          std::make_unique<transfer>(context_, to, transfer_side(), byte, width,
                                     height, lane::of(q.stream), cell_layout()),
          "cudaMemset", q, false, primal);
    capture([this, to, byte, width, height](void *stream) {
      fill(to, byte, width, height, stream);
    });
    return primal();
  }

  int begin_capture(void *stream, unsigned mode) override {
    start();
    if (graphs_.is_capturing())
      check(context_.refuse("two graphs are captured at once"));
    cudaError_t status =
        cudaStreamBeginCapture(static_cast<cudaStream_t>(stream),
                               static_cast<cudaStreamCaptureMode>(mode));
    if (status == cudaSuccess)
      graphs_.begin();
    return status;
  }
  void end_capture(void *graph) override { graphs_.end(graph); }
  void instantiated(void *executable, void *graph) override {
    graphs_.instantiate(executable, graph);
  }
  int launch_graph(void *executable, void *stream) override {
    const graph_table::steps *noted = graphs_.find(executable);
    if (!noted || graphs_.is_capturing())
      check(context_.refuse(
          "a graph was not captured in this call, or holds more than launches, "
          "copies and fills; make those calls directly"));
    if (has_failed_)
      return cudaGraphLaunch(static_cast<cudaGraphExec_t>(executable),
                             static_cast<cudaStream_t>(stream));
    for (const graph_table::step &again : *noted)
      again(stream);
    graph_sizes_.push_back(noted->size());
    return cudaSuccess;
  }

  void *twin_of(unsigned long long array) override {
    char *twin = nullptr;
    start();
    pageable_page_ = 0;
    check(textures_.twin_of(reinterpret_cast<cudaArray_t>(array), twin));
    return twin;
  }
  void forget_twin(unsigned long long array) override {
    textures_.forget(reinterpret_cast<cudaArray_t>(array));
  }
  void *texels_of(unsigned long long texture) override {
    char *texels = nullptr;
    if (start())
      check(textures_.texels_of(texture, texels));
    return texels;
  }
  int texture_field(int number) override { return textures_.field(number); }
  void *shadow_of(any_pointer texels) override {
    char *pointer = pointer_pair(texels, nullptr).primal;
    known_allocation *a = pointer ? context_.buffers.find(pointer) : nullptr;
    if (!a || !a->roots.has_listed())
      return pointer;
    if (!a->roots.is_root(pointer))
      check(context_.refuse("a texture starts inside an allocation that has a "
                            "listed buffer; let it start where that does"));
    return a->roots.with_shadow(pointer).shadow;
  }

  void *adopt(unsigned long long address, int status,
              bool is_private) override {
    auto *pointer = reinterpret_cast<void *>(address);
    note(static_cast<cudaError_t>(status), "an allocation");
    if (allocation extent = allocation_if_any(pointer);
        status == cudaSuccess && extent.bytes) {
      known_allocation &a = context_.buffers.add(extent.base, extent.bytes);
      a.is_new = a.is_undefined = true;
      a.is_private = is_private;
      pageable_page_ = 0;
    }
    return pointer;
  }

  void registered(const volatile void *pointer) override {
    if (known_allocation *a =
            context_.buffers.find(pointer_pair(pointer, nullptr).primal))
      a->is_local = true;
    pageable_page_ = 0;
  }

  int release(const volatile void *pointer,
              cudaError_t (*free)(void *)) override {
    return free_block(pointer_pair(pointer, nullptr).primal, free, {});
  }
  int release(const volatile void *pointer, void *stream) override {
    return free_block(pointer_pair(pointer, nullptr).primal, cudaFree, stream);
  }

  int destroy(void *stream) override {
    return context_.streams.destroy(static_cast<cudaStream_t>(stream));
  }

  void *host_adjoint_of(const volatile void *pointer) override {
    return context_.buffers.host.adjoint_of(pointer);
  }

  void *derivative_of(any_pointer primal, any_pointer shadow) override {
    char *derivative = primal ? whole_derivative({primal, shadow}) : nullptr;
    if (known_allocation *a =
            context_.buffers.known(pointer_pair(primal, shadow).primal);
        a && a->whole)
      a->whole->is_adjoint_held = true;
    return derivative;
  }
  void clear_adjoint(const volatile void *block, std::size_t bytes) override {
    if (block)
      context_.buffers.host.clear(block, bytes);
  }

  void host_uses(pointer_pair place, unsigned flows, bool writes) override {
    check_name(place, flows, writes);
  }
  void host_uses(pointer_pair place, unsigned flows, bool writes,
                 any_pointer first, any_pointer second, any_pointer last,
                 std::size_t bytes) override {
    check_name(place, flows, writes, first, second, last, bytes);
  }

  void *rule_derivative(std::size_t operand, any_pointer shadow) override {
    ruled_call &call = calls_.back();
    return derivatives_.of(
        call.operand(operand, shadow), [&](pointer_pair pointer) {
          std::optional<char *> known = call.derivative(pointer);
          return known ? *known : whole_derivative(pointer);
        });
  }
  void *rule_derivative(const rule_operand &operand) override {
    return derivatives_.of(operand, [&](pointer_pair pointer) {
      return whole_derivative(pointer);
    });
  }
  void finish_rule() override {
    device_guard guard;
    check(!calls_.empty() && calls_.back().is_deriving()
              ? calls_.back().finish_deriving()
              : cudaDeviceSynchronize());
    context_.memory.narrow_sums.doubt();
    derivatives_.finish();
  }

protected:
  using program_call::program_call;

  virtual int run_launch(const launched_kernel &kernel,
                         const launch_shape &shape,
                         std::vector<kernel_argument> arguments) = 0;
  /// A step has been captured, and does nothing now.
  virtual void skip_step() {}
  virtual int free_block(char *pointer, cudaError_t (*free)(void *),
                         queue q) = 0;

  /// It is ready for any stream.
  char *whole_derivative(pointer_pair pointer) {
    device_guard guard;
    start();
    unsigned long long epoch = context_.streams.epoch();
    char *derivative = nullptr;
    check(context_.buffers.whole_adjoint_of(pointer, derivative));
    if (known_allocation *a = context_.buffers.known(pointer.primal);
        a && a->whole && context_.is_forward)
      a->whole->is_varied = true;
    if (epoch != context_.streams.epoch())
      wait();
    return derivative;
  }

  bool survey_rule(std::initializer_list<rule_operand> operands,
                   declared_call call) {
    calls_.emplace_back(context_, operands, std::move(call));
    pageable_page_ = 0;
    if (graphs_.is_capturing())
      check(context_.refuse("a call that has a rule is captured into a graph; "
                            "make it directly"));
    return start() && check(calls_.back().survey());
  }

  /// The steps of each graph that has been launched.
  std::vector<std::size_t> graph_sizes_;

private:
  void capture(graph_table::step again) {
    graphs_.add(std::move(again));
    skip_step();
  }

  int run_transfer(std::unique_ptr<transfer> s, const char *what, queue q,
                   bool is_undone, const primal_work &primal) {
    cudaError_t status = cudaSuccess;
    this->run(std::move(s), what, q, is_undone, primal, status);
    return status;
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_CALL_CUH
