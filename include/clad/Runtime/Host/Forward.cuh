//===- Forward.cuh - One call of a host program's tangent -------*- C++ -*-===//
//
// The steps are those of reverse mode, but none is logged: each copy is
// repeated on the tangents at once, and each active kernel is replaced by its
// tangent. Both go to the step's own stream, so the program's synchronisation
// orders the tangents too. A tangent is kept where an adjoint would be.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_FORWARD_CUH
#define CLAD_RUNTIME_HOST_FORWARD_CUH

#include "clad/Runtime/Host/Call.cuh"

namespace clad::detail {

class forward_program final : public common_program<tangent_program> {
public:
  forward_program(const char *name, unsigned fingerprint)
      : common_program(name, /*undoes=*/false, fingerprint) {
    context_.is_forward = true;
  }
  ~forward_program() override {
    device_guard guard;
    context_.memory.release_all();
    context_.streams.synchronize();
  }

  int run_launch(const launched_kernel &kernel, const launch_shape &shape,
                 std::vector<kernel_argument> arguments) override {
    device_guard guard;
    kernel_launch l(context_, variables_, kernel, shape, std::move(arguments));
    bool is_active = start() &&
                     check(context_.streams.before_primal(l.stream)) &&
                     check(l.survey(fingerprint_, tables_)) && l.is_active();
    for (access &a : l.accesses)
      if (a.writes)
        keep(*a.target);
    cudaError_t status = cudaSuccess;
    if (!is_active || !check(l.launch_tangent())) {
      check(context_.streams.before_primal(l.stream));
      note(status = l.launch_primal(), kernel.gradient.name);
    }
    note_writes(l);
    return status;
  }

  transfer *run(std::unique_ptr<transfer> s, const char *what, queue q, bool,
                const primal_work &primal, cudaError_t &status) override {
    device_guard guard;
    if (start() && check(context_.streams.before_primal(s->stream)))
      check(s->survey(/*may_be_repeated=*/false, /*is_undone=*/false));
    check(context_.streams.before_primal(s->stream));
    note(status = primal(), what);
    if (status == cudaSuccess && !has_failed_)
      check(s->push_tangents(q));
    note_writes(*s);
    return nullptr;
  }

  void finish_owners(owners &changed) override {
    struct program_tangents : cuda_derivatives {
      forward_program &program;

      explicit program_tangents(forward_program &program) : program(program) {}
      char *derivative_of(pointer_pair buffer) override {
        return buffer.primal && buffer.shadow ? program.whole_derivative(buffer)
                                              : nullptr;
      }
      void copy(char *to, const char *from, std::size_t bytes) override {
        std::vector<char> zeros(from ? 0 : bytes);
        program.check(cudaDeviceSynchronize());
        program.write(to, from ? from : zeros.data(), bytes);
      }
      void refuse(const char *why) override {
        program.check(program.context_.refuse(why));
      }
    };
    changed.keep_tangents(program_tangents(*this));
  }

  void begin_rule(std::initializer_list<rule_operand> operands,
                  declared_call call) override {
    device_guard guard;
    if (!survey_rule(operands, std::move(call)))
      return;
    calls_.back().for_each_written([this](buffer &b) { keep(b); });
    check(calls_.back().start_deriving());
  }
  void close_rule() override { calls_.pop_back(); }

  void keep(any_pointer first, std::size_t width, std::size_t height,
            std::size_t pitch) override {
    char *row = pointer_pair(first, nullptr).primal;
    for (; undoes && start() && width && height-- > 0; row += pitch) {
      known_allocation *a = find_unless_pageable(row);
      if (a && a->is_new)
        continue;
      old_bytes &old = kept_.emplace_back(
          old_bytes{row, std::vector<char>(width), a != nullptr});
      if (a)
        check(context_.download(old.bytes.data(), row, width));
      else
        std::memcpy(old.bytes.data(), row, width);
    }
  }

  void host_writes(any_pointer pointer) override {
    if (known_allocation *a =
            undoes && start()
                ? find_unless_pageable(pointer_pair(pointer, nullptr).primal)
                : nullptr)
      keep(context_.buffers.whole(*a));
    if (known_allocation *a =
            context_.buffers.known(pointer_pair(pointer, nullptr).primal))
      note_writes(*a);
  }
  void host_writes_all() override {
    for (known_allocation &a : context_.buffers.allocations)
      note_writes(a);
  }

  void *adjoint_of(any_pointer pointer) override {
    pointer_pair own(pointer, pointer);
    known_allocation *a =
        own.primal && start() ? find_unless_pageable(own.primal) : nullptr;
    char *tangent = a ? whole_derivative(own) : nullptr;
    return tangent || !pointer ? tangent : host_adjoint_of(pointer);
  }

  int finish() override {
    if (!context_.names.keeps_outputs() && !has_failed_)
      check(context_.refuse(name_check::lost_output));
    settle_found_pointers();
    wait();
    for (; !kept_.empty(); kept_.pop_back())
      if (const old_bytes &old = kept_.back(); old.is_cudas)
        write(old.place, old.bytes.data(), old.bytes.size());
      else
        std::memcpy(old.place, old.bytes.data(), old.bytes.size());
    return status_;
  }

private:
  struct old_bytes {
    char *place;
    std::vector<char> bytes;
    bool is_cudas;
  };

  /// Only its first contents count.
  void keep(buffer &b) {
    if (undoes && !b.parent->is_local && kept_buffers_.insert(&b).second)
      keep(b.base, b.bytes, 1, 0);
  }

  void write(void *to, const void *from, std::size_t bytes) override {
    if (check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)))
      check(cudaStreamSynchronize(nullptr));
  }

  static void note_writes(const step &s) {
    for (const access &a : s.accesses)
      if (a.writes)
        a.target->note_write();
  }
  static void note_writes(known_allocation &a) {
    for (auto [start, b] : a.buffers)
      b->note_write();
  }

  int free_block(char *pointer, cudaError_t (*free)(void *), queue q) override {
    device_guard guard;
    lane stream = lane::of(q.stream);
    // The last run frees it.
    if (known_allocation *a = undoes ? context_.buffers.find(pointer) : nullptr;
        a && !a->is_new && free != cudaHostUnregister)
      return cudaSuccess;
    if (known_allocation *a = context_.buffers.known(pointer);
        a && a->base == pointer) {
      if (q.is_async)
        check(context_.streams.before_primal(stream));
      if (!q.is_async || a->kind != memory_kind::device)
        wait();
      context_.names.forget(a->range());
      context_.buffers.release_adjoints(*a);
      context_.buffers.remove(*a);
    }
    select_device(stream.device);
    return q.is_async ? cudaFreeAsync(pointer, q.stream) : free(pointer);
  }

  std::vector<old_bytes> kept_;
  std::set<buffer *> kept_buffers_;
};

template <class T>
running<tangent_program> start_tangent(const char *name, unsigned fingerprint) {
  auto *program = new forward_program(name, fingerprint);
  program->load_kernels<T>();
  return program;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_FORWARD_CUH
