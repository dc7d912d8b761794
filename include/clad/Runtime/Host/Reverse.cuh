//===- Reverse.cuh - One call of a host program's gradient ------*- C++ -*-===//
//
// Generated code tells this class of each step, and later has it reverse them
// one by one. The primal always runs to its end as the user wrote it. After a
// failure of ours nothing more is logged or reversed, and finish() says why.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_REVERSE_CUH
#define CLAD_RUNTIME_HOST_REVERSE_CUH

#include "clad/Runtime/Host/Interface.cuh"
#include "clad/Runtime/Host/Kernels.cuh"
#include "clad/Runtime/Host/Outputs.cuh"
#include "clad/Runtime/Host/Rules.cuh"

namespace clad::detail {

class reverse_program final : public device_program {
public:
  reverse_program(const char *name, bool undoes, unsigned fingerprint)
      : name_(name), undoes_(undoes), fingerprint_(fingerprint),
        log_(context_, undoes) {}

  /// An exception may have ended the call.
  ~reverse_program() override {
    if (!is_finished_)
      clean_up(/*is_abandoned=*/true);
  }

  template <class T> void load_kernels() {
    context_.launch = launch_gradient<T>;
    context_.mover = find_mover<T>;
    context_.sifter = reinterpret_cast<const void *>(sift_changes<T>);
  }
  void declare(long long id, const void *symbol, std::size_t bytes,
               bool is_managed, unsigned flows) override {
    variables_.declare(id, symbol, bytes, is_managed, flows);
  }

  int launch(const launched_kernel &kernel, const launch_shape &shape,
             std::initializer_list<kernel_argument> arguments) override {
    auto s = std::make_unique<kernel_launch>(context_, variables_, kernel,
                                             shape, arguments);
    kernel_launch &l = *s;
    return run(
        std::move(s), kernel.gradient.name,
        [&] { return l.survey(fingerprint_, log_, tables_); },
        [&] { return l.launch_primal(); });
  }

  int copy(transfer_side to, transfer_side from, std::size_t width,
           std::size_t height, unsigned kind, queue q, cell_layout layout,
           bool is_undone) override {
    return run_transfer(
        std::make_unique<transfer>(context_, to, from, 0, width, height,
                                   lane::of(q.stream), std::move(layout)),
        "cudaMemcpy", is_undone, [&] {
          return copy_rows({to.pointer.primal, to.pitch},
                           {from.pointer.primal, from.pitch}, width, height, q,
                           static_cast<cudaMemcpyKind>(kind));
        });
  }

  int fill(transfer_side to, int byte, std::size_t width, std::size_t height,
           queue q) override {
    return run_transfer(
        std::make_unique<transfer>(context_, to, transfer_side(), byte, width,
                                   height, lane::of(q.stream), cell_layout()),
        "cudaMemset", false, [&] {
          return fill_rows({to.pointer.primal, to.pitch}, byte, width, height,
                           q);
        });
  }

  /// Logs a copy between a buffer and a message. Null if there is no gradient.
  /// One to or from the host is made here, and is over on return.
  transfer *carry(transfer_side to, transfer_side from, std::size_t width,
                  std::size_t height, lane stream, cell_layout layout,
                  transfer::carrier moved_by) {
    auto s = std::make_unique<transfer>(context_, to, from, 0, width, height,
                                        stream, std::move(layout));
    transfer *logged = s.get();
    s->moved_by = moved_by;
    context_.passes_messages = true;
    run_transfer(std::move(s), "the copy of a message", false, [&] {
      if (moved_by == transfer::carrier::library)
        return cudaSuccess;
      CLAD_DETAIL_TRY(copy_rows({to.pointer.primal, to.pitch},
                                {from.pointer.primal, from.pitch}, width,
                                height, stream.handle));
      return cudaStreamSynchronize(stream);
    });
    return has_failed_ ? nullptr : logged;
  }

  /// For the libraries that pass messages.
  program_context &context() { return context_; }
  bool has_failed() const { return has_failed_; }

  /// Host code is about to go on, after kernels of our own.
  void hand_back_managed_memory() {
    if (kernels_claim_managed_memory())
      wait();
  }

  /// Of our own work.
  bool check(cudaError_t status) {
    if (status != cudaSuccess && !std::exchange(has_failed_, true))
      explain(status);
    return status == cudaSuccess;
  }

  void *address_of_symbol(const volatile void *symbol) override {
    void *address = nullptr;
    cudaGetSymbolAddress(&address, static_cast<const void *>(
                                       pointer_pair(symbol, nullptr).primal));
    return address;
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
    return release(pointer_pair(pointer, nullptr).primal, free, {});
  }
  int release(const volatile void *pointer, void *stream) override {
    return release(pointer_pair(pointer, nullptr).primal, cudaFree, stream);
  }
  int destroy(void *stream) override {
    return context_.streams.destroy(static_cast<cudaStream_t>(stream));
  }

  void hold(const volatile void *block, void (*free)(void *)) override {
    held_[pointer_pair(block, nullptr).primal] = free;
  }
  void drop(const volatile void *block) override {
    held_.erase(pointer_pair(block, nullptr).primal);
  }

  void bind(const volatile void *primal, const volatile void *shadow) override {
    if (primal && primal == shadow)
      check(context_.refuse("a primal is passed as its own adjoint; give the "
                            "adjoint memory of its own"));
    listed_.emplace_back(primal, shadow);
  }

  void finish_owners(owners &changed) override {
    start();
    changed.move_seeds(program_adjoints(
        context_, has_failed_, [this](cudaError_t status) { check(status); }));
  }

  void begin_rule(std::initializer_list<rule_operand> operands) override {
    device_guard guard;
    calls_.emplace_back(context_, log_, operands);
    if (start())
      check(calls_.back().begin());
    pageable_page_ = 0;
  }
  void end_rule() override {
    device_guard guard;
    if (!has_failed_)
      check(calls_.back().end());
  }
  bool reverse_rule() override {
    reverse();
    reverse();
    wait();
    return !has_failed_;
  }
  void *rule_primal(std::size_t operand) override {
    return calls_.back().primal(operand);
  }
  void *rule_adjoint(std::size_t operand,
                     const volatile void *shadow) override {
    return rule_derivative(calls_.back().operand(operand, shadow));
  }
  void *rule_derivative(const rule_operand &operand) override {
    device_guard guard;
    start();
    void *derivative = derivatives_.of(operand, [&](pointer_pair pointer) {
      char *adjoint = nullptr;
      check(context_.buffers.whole_adjoint_of(pointer, adjoint));
      return adjoint;
    });
    wait();
    return derivative;
  }
  void finish_rule() override {
    check(cudaDeviceSynchronize());
    context_.memory.narrow_sums.doubt();
    derivatives_.finish();
  }
  void end_reverse_of_rule() override {
    reverse();
    calls_.pop_back();
  }

  void host_writes(const volatile void *pointer) override {
    char *address = pointer_pair(pointer, nullptr).primal;
    if (undoes_ && !start())
      return;
    if (known_allocation *a = undoes_ ? find_unless_pageable(address)
                                      : context_.buffers.known(address)) {
      disturb(*a);
      if (is_reversing_)
        wait();
    }
  }
  void host_writes_all() override {
    for (known_allocation &a : context_.buffers.allocations)
      if (!a.is_freed && (a.is_new || !a.buffers.empty()))
        disturb(a);
  }

  void host_uses(pointer_pair place, unsigned flows, bool writes) override {
    check_name(place, flows, writes);
  }
  void host_uses(pointer_pair place, unsigned flows, bool writes,
                 any_pointer first, any_pointer second, any_pointer last,
                 std::size_t bytes) override {
    check_name(place, flows, writes, first, second, last, bytes);
  }

  void host_waits(const volatile void *pointer) override {
    if (!context_.buffers.known(pointer_pair(pointer, nullptr).primal))
      return;
    context_.memory.narrow_sums.doubt();
    wait();
  }

  void *adjoint_of(const volatile void *pointer) override {
    pointer_pair own(pointer, pointer);
    known_allocation *a =
        own.primal && start() ? find_unless_pageable(own.primal) : nullptr;
    if (!own.primal || (a && a->kind == cudaMemoryTypeDevice))
      return own.primal;
    if (!a)
      return host_adjoint_of(pointer);
    if (a->kind != cudaMemoryTypeManaged)
      return context_.buffers.pinned_adjoint_of(*a, own.primal);
    device_guard guard;
    char *adjoint = nullptr;
    if (!is_reversing_)
      context_.buffers.expect_adjoint(context_.buffers.whole(*a), own);
    return check(context_.buffers.managed_adjoint_of(*a, own.primal, adjoint))
               ? adjoint
               : host_adjoint_of(pointer);
  }
  void *host_adjoint_of(const volatile void *pointer) override {
    return context_.buffers.host.adjoint_of(pointer);
  }
  void expect_adjoint(const volatile void *block, std::size_t bytes) override {
    if (block)
      context_.buffers.host.note_block(block, bytes);
  }
  void clear_adjoint(const volatile void *block, std::size_t bytes) override {
    if (block)
      context_.buffers.host.clear(block, bytes);
  }

  int start_sum(bool is_float) override {
    return context_.sums.start(is_float);
  }
  double finish_sum() override {
    device_guard guard;
    double total = 0;
    bool is_known = !has_failed_ && check(context_.sums.finish(total));
    hand_back_managed_memory();
    return is_known ? total : std::nan("");
  }

  void turn() override {
    is_reversing_ = true;
    if (!context_.names.keeps_outputs() && !has_failed_)
      check(context_.refuse(name_check::lost_output));
    if (context_.streams.devices().empty() || has_failed_)
      return;
    device_guard guard;
    if (check(settle_found_pointers()))
      check(log_.turn());
    // The primal's last kernels may be running too, on any stream.
    if (kernels_claim_managed_memory())
      for (int device : context_.streams.devices())
        if (check(select_device(device)))
          check(cudaDeviceSynchronize());
  }

  void reverse() override {
    device_guard guard;
    if (!has_failed_)
      check(log_.reverse());
    hand_back_managed_memory();
  }
  void reverse(void *d_to, void *d_from) override {
    if (!has_failed_)
      static_cast<transfer &>(log_.last()).move_adjoints_to(d_to, d_from);
    reverse();
  }

  int finish() override {
    clean_up(/*is_abandoned=*/status_ != cudaSuccess);
    return status_;
  }

private:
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

  void explain(cudaError_t status) {
    // Host code goes on without being told to wait.
    context_.streams.synchronize();
    // The primal must not take this error for its own.
    cudaGetLastError();
    std::string cause =
        context_.cause.empty() ? cudaGetErrorString(status) : context_.cause;
    if (status == over_budget) {
      std::size_t budget = context_.memory.budget();
      cause =
          (budget ? "the memory budget of " + std::to_string(budget) + " bytes"
                  : "half of the device's free memory") +
          " is too small for the adjoints and the buffers that must be kept; "
          "see clad::set_memory_budget";
      status = cudaErrorMemoryAllocation;
    }
    report(status, "there is no gradient: " + cause);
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

  cudaError_t settle_found_pointers() {
    for (known_allocation &a : context_.buffers.allocations)
      if (!a.roots.settle([&](pointer_pair pointer) {
            context_.buffers.expect_adjoint(*a.whole, pointer);
          }))
        return context_.refuse(
            "a kernel finds a pointer that may lead into a listed buffer, or "
            "past its end in the same allocation; fill the table in the "
            "function, or list it with a table of adjoints");
    return cudaSuccess;
  }

  template <class Survey, class Primal>
  int run(std::unique_ptr<step> s, const char *what, Survey survey,
          Primal primal) {
    device_guard guard;
    start();
    if (!has_failed_ && check(context_.streams.before_primal(s->stream)) &&
        check(survey()))
      check(log_.before(*s));
    check(context_.streams.before_primal(s->stream));
    cudaError_t status = primal();
    note(status, what);
    s->is_void = status != cudaSuccess;
    if (!has_failed_)
      log_.after(std::move(s));
    return status;
  }

  template <class Primal>
  int run_transfer(std::unique_ptr<transfer> s, const char *what,
                   bool is_undone, Primal primal) {
    transfer &t = *s;
    return run(
        std::move(s), what,
        [&] { return t.survey(log_.has_checkpoints(), is_undone); }, primal);
  }

  int release(char *pointer, cudaError_t (*free)(void *), queue q) {
    device_guard guard;
    lane stream = lane::of(q.stream);
    known_allocation *a = undoes_ && start() ? context_.buffers.find(pointer)
                                             : context_.buffers.known(pointer);
    if (a && a->base == pointer && !a->is_freed) {
      if (undoes_ && !a->is_new && free != cudaHostUnregister)
        return cudaSuccess;
      a->is_freed = true;
      context_.names.forget(a->range());
      bool is_fixed = a->whole && a->whole->is_fixed;
      // Memory that the reverse sweep finds by its address must stay until
      // then.
      if (free != cudaHostUnregister &&
          (is_fixed || a->kind != cudaMemoryTypeDevice)) {
        late_frees_.emplace_back(pointer, free);
        return q.is_async ? cudaSuccess : cudaDeviceSynchronize();
      }
      if (is_fixed)
        check(context_.refuse(
            "memory that kernels find through a table is unregistered"));
      if (q.is_async)
        check(context_.streams.before_primal(stream));
      for (auto [start, b] : a->buffers)
        if (!has_failed_)
          check(log_.disturb(*b));
      if (free == cudaHostUnregister)
        wait();
      context_.buffers.remove(*a);
    }
    select_device(stream.device);
    if (q.is_async)
      return cudaFreeAsync(pointer, q.stream);
    // Unlike other memory, that of a pool is freed without waiting.
    if (a)
      wait();
    return free(pointer);
  }

  /// Host code may write any of \p a.
  void disturb(known_allocation &a) {
    constexpr std::size_t most_buffers = 32;
    if (has_failed_)
      return;
    device_guard guard;
    check(select_device(a.device));
    if (!is_reversing_ &&
        ((undoes_ && !a.is_new) || a.buffers.size() > most_buffers))
      context_.buffers.whole(a);
    // A library may still be writing it, on a stream that we do not know.
    bool saves = log_.has_merges();
    for (auto [start, b] : a.buffers)
      saves |= log_.would_save(*b);
    if (saves)
      check(cudaDeviceSynchronize());
    for (auto [start, b] : a.buffers) {
      if (!has_failed_)
        check(log_.disturb(*b));
      b->links.clear();
    }
    a.is_undefined = false;
    if (saves)
      wait();
  }

  void wait() { check(context_.streams.synchronize()); }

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

  void clean_up(bool is_abandoned) {
    device_guard guard;
    is_finished_ = true;
    check(log_.restore());
    context_.memory.release_all();
    wait();
    for (auto [pointer, free] : late_frees_)
      free(pointer);
    for (known_allocation &a : context_.buffers.allocations)
      if (a.is_new && !a.is_freed && (a.is_private ? is_abandoned : undoes_))
        a.kind == cudaMemoryTypeHost ? cudaFreeHost(a.base) : cudaFree(a.base);
    for (auto [block, free] : held_)
      if (is_abandoned)
        free(block);
  }

  const char *name_;
  bool undoes_;
  unsigned fingerprint_;
  program_context context_;
  variable_table variables_;
  table_reader tables_{context_};
  history log_;
  std::deque<ruled_call> calls_;
  rule_derivatives derivatives_;
  /// The listed parameters, until CUDA is first used.
  std::vector<pointer_pair> listed_;
  std::vector<std::pair<void *, cudaError_t (*)(void *)>> late_frees_;
  std::map<void *, void (*)(void *)> held_;
  std::uintptr_t pageable_page_ = 0;
  cudaError_t status_ = cudaSuccess;
  bool has_failed_ = false, is_reversing_ = false, is_finished_ = false;
};

template <class T>
running<device_program> start_gradient(const char *name, bool undoes,
                                       unsigned fingerprint) {
  auto *program = new reverse_program(name, undoes, fingerprint);
  program->load_kernels<T>();
  return program;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_REVERSE_CUH
