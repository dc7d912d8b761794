//===- Reverse.cuh - One call of a host program's gradient ------*- C++ -*-===//
//
// It logs the steps, and generated code later has it reverse them one by one.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_REVERSE_CUH
#define CLAD_RUNTIME_HOST_REVERSE_CUH

#include "clad/Runtime/Host/Call.cuh"

namespace clad::detail {

class reverse_program final : public common_program<device_program> {
public:
  reverse_program(const char *name, bool undoes, unsigned fingerprint)
      : common_program(name, undoes, fingerprint), undoes_(undoes) {}

  /// An exception may have ended the call.
  ~reverse_program() override {
    if (!is_finished_)
      clean_up(/*is_abandoned=*/true);
  }

  int run_launch(const launched_kernel &kernel, const launch_shape &shape,
                 std::vector<kernel_argument> arguments) override {
    auto s = std::make_unique<kernel_launch>(context_, variables_, kernel,
                                             shape, std::move(arguments));
    kernel_launch &l = *s;
    l.number = ++launches_[&kernel];
    auto survey = [&] {
      CLAD_DETAIL_TRY(l.survey(fingerprint_, tables_));
      return launch_auditor() ? l.audit() : cudaSuccess;
    };
    return log_step(std::move(s), kernel.gradient.name, survey,
                    [&] { return l.launch_primal(); });
  }

  transfer *run(std::unique_ptr<transfer> s, const char *what, queue,
                bool is_undone, const primal_work &primal,
                cudaError_t &status) override {
    transfer &t = *s;
    status = log_step(
        std::move(s), what,
        [&] { return t.survey(log_.has_checkpoints(), is_undone); }, primal);
    return has_failed_ ? nullptr : &t;
  }

  void hold(const volatile void *block, void (*free)(void *)) override {
    held_[pointer_pair(block, nullptr).primal] = free;
  }
  void drop(const volatile void *block) override {
    held_.erase(pointer_pair(block, nullptr).primal);
  }

  void finish_owners(owners &changed) override {
    start();
    changed.move_seeds(program_adjoints(
        context_, has_failed_, [this](cudaError_t status) { check(status); }));
  }

  void begin_rule(std::initializer_list<rule_operand> operands,
                  declared_call call) override {
    device_guard guard;
    if (survey_rule(operands, std::move(call)))
      check(calls_.back().begin(log_));
  }
  void end_rule() override {
    device_guard guard;
    if (!has_failed_)
      check(calls_.back().end(log_));
  }
  bool reverse_rule() override {
    reverse();
    reverse();
    device_guard guard;
    return !has_failed_ && calls_.back().is_active() &&
           check(context_.memory.settle()) &&
           check(calls_.back().start_deriving());
  }
  void *rule_primal(std::size_t operand) override {
    return calls_.back().primal(operand);
  }
  void close_rule() override {
    reverse();
    calls_.pop_back();
  }

  void host_writes(const volatile void *pointer) override {
    char *address = pointer_pair(pointer, nullptr).primal;
    if (is_in_declared_call() || (undoes_ && !start()))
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
      if (!is_in_declared_call() && !a.is_freed &&
          (a.is_new || !a.buffers.empty()))
        disturb(a);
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
    if (!own.primal || (a && a->kind == memory_kind::device))
      return own.primal;
    if (!a)
      return host_adjoint_of(pointer);
    if (a->kind != memory_kind::managed)
      return context_.buffers.pinned_adjoint_of(*a, own.primal);
    device_guard guard;
    char *adjoint = nullptr;
    if (!is_reversing_)
      context_.buffers.expect_adjoint(context_.buffers.whole(*a), own);
    return check(context_.buffers.managed_adjoint_of(*a, own.primal, adjoint))
               ? adjoint
               : host_adjoint_of(pointer);
  }

  void expect_adjoint(const volatile void *block, std::size_t bytes) override {
    if (block)
      context_.buffers.host.note_block(block, bytes);
  }

  void begin_iteration(unsigned depth, double number, double trips) override {
    if (!has_failed_)
      log_.begin_iteration(depth, number, trips);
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
    settle_found_pointers();
    if (!has_failed_ && check(context_.streams.before_own()))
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
  void reverse_graph() override {
    if (has_failed_)
      return;
    for (std::size_t i = 0; i < graph_sizes_.back(); ++i)
      reverse();
    graph_sizes_.pop_back();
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
  void skip_step() override {
    struct idle final : step {
      log_status prepare() override { return {}; }
      log_status repeat() override { return {}; }
      bool has_seed() const override { return false; }
      log_status reverse() override { return {}; }
    };
    auto s = std::make_unique<idle>();
    s->is_void = true;
    if (!has_failed_ && check(log_.before(*s)))
      log_.after(std::move(s));
  }

  /// Such a call is a step, which has said what it writes.
  bool is_in_declared_call() const {
    return !calls_.empty() && calls_.back().is_running();
  }

  template <class Survey, class Primal>
  cudaError_t log_step(std::unique_ptr<stream_step> s, const char *what,
                       Survey survey, const Primal &primal) {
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

  int free_block(char *pointer, cudaError_t (*free)(void *), queue q) override {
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
          (is_fixed || a->kind != memory_kind::device)) {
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

  void clean_up(bool is_abandoned) {
    device_guard guard;
    is_finished_ = true;
    check(context_.memory.settle());
    check(log_.restore());
    context_.backend.spill.drain();
    context_.memory.release_all();
    wait();
    for (auto [pointer, free] : late_frees_)
      free(pointer);
    for (known_allocation &a : context_.buffers.allocations)
      if (a.is_new && !a.is_freed && (a.is_private ? is_abandoned : undoes_))
        a.kind == memory_kind::pinned ? cudaFreeHost(a.base) : cudaFree(a.base);
    for (auto [block, free] : held_)
      if (is_abandoned)
        free(block);
  }

  bool undoes_;
  std::map<const launched_kernel *, std::size_t> launches_;
  std::vector<std::pair<void *, cudaError_t (*)(void *)>> late_frees_;
  std::map<void *, void (*)(void *)> held_;
  bool is_reversing_ = false, is_finished_ = false;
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
