//===- Forward.cuh - One call of a host program's tangent -------*- C++ -*-===//
//
// Nothing is logged: each copy is repeated on the tangents at once, and each
// active kernel is replaced by its tangent. Both go to the step's own stream,
// so the program's synchronisation orders the tangents too.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_FORWARD_CUH
#define CLAD_RUNTIME_HOST_FORWARD_CUH

#include "clad/Runtime/Host/Interface.cuh"
#include "clad/Runtime/Host/Launched.cuh"
#include "clad/Runtime/Host/Outputs.cuh"
#include "clad/Runtime/Host/Routines.cuh"
#include "clad/Runtime/Host/Rules.cuh"
#include "clad/Runtime/Host/Tangents.cuh"
#include "clad/Runtime/Host/Transfers.cuh"

namespace clad::detail {

class forward_program final : public tangent_program {
public:
  struct argument : tangent_argument {
    argument(const tangent_argument &given) : tangent_argument(given) {}

    /// What the kernel may touch through it, and the block of that.
    byte_range range;
    tangent_table::block *owner = nullptr;
  };

  forward_program(const char *name, unsigned fingerprint)
      : name_(name), fingerprint_(fingerprint) {}

  template <class T> void load_kernels() {
    launch_tangent_ = launch_gradient<T>;
  }
  void declare(long long id, const void *symbol, std::size_t bytes,
               bool is_managed, unsigned flows) override {
    variables_[id] = {symbol, bytes, is_managed, flows};
    variable_on_device(id);
  }

  int launch(const launched_kernel &kernel, const launch_shape &shape,
             std::initializer_list<tangent_argument> list) override {
    std::vector<argument> arguments(list.begin(), list.end());
    int device = 0;
    const loaded_kernel *loaded = nullptr;
    if (status_ != cudaSuccess || !check(cudaGetDevice(&device)) ||
        !check(find_kernel(kernel.gradient, device, loaded)))
      return note(launch_primal(kernel, shape, arguments),
                  kernel.gradient.name);
    kernel_summary summary(loaded->plan);
    if (summary.fingerprint && summary.fingerprint != fingerprint_)
      fail(cudaErrorInvalidValue,
           "its host code must not depend on __CUDA_ARCH__ through macros");
    retract_end_pointers(summary, arguments);
    bool has_tangent = survey(loaded->plan, summary, shape, arguments);
    if (!names_.end_step())
      refuse_name("kernel '" + std::string(kernel.gradient.name) + "'");

    std::vector<void *> addresses, variables;
    if (has_tangent)
      gather(summary, arguments, addresses, variables);
    if (addresses.empty() || status_ != cudaSuccess)
      return note(launch_primal(kernel, shape, {list.begin(), list.end()}),
                  kernel.gradient.name);
    if (const library_routine *routine = routine_for(kernel.primal))
      return run_routine(*routine, summary, shape, arguments);
    cudaError_t status = launch_tangent_(
        kernel.gradient, shape.grid, shape.block, shape.shared_bytes,
        static_cast<cudaStream_t>(shape.stream), addresses.data(),
        addresses.size() - 1, variables.data(), nullptr);
    if (status != cudaSuccess)
      fail(status, cudaGetErrorString(status));
    return status;
  }

  int copy(transfer_side to, transfer_side from, std::size_t width,
           std::size_t height, unsigned kind, queue q) override {
    cudaError_t status =
        note(copy_rows({to.pointer.primal, to.pitch},
                       {from.pointer.primal, from.pitch}, width, height, q,
                       static_cast<cudaMemcpyKind>(kind)),
             "cudaMemcpy");
    if (status != cudaSuccess || width == 0 || height == 0)
      return status;
    byte_range read = survey(from, width, height, /*is_written=*/false),
               written = survey(to, width, height, /*is_written=*/true);
    if (!names_.end_step())
      refuse_name("a copy");
    if (!to.pointer.shadow)
      return status;
    if (!tangent_of(from.pointer, read, /*is_needed=*/false))
      clear_rows(to, written, width, height, q);
    else if (char *target = tangent_of(to.pointer, written, /*is_needed=*/true))
      check(copy_rows(
          {target, to.pitch},
          {tangent_of(from.pointer, read, /*is_needed=*/true), from.pitch},
          width, height, q));
    return status;
  }

  int fill(transfer_side to, int byte, std::size_t width, std::size_t height,
           queue q) override {
    cudaError_t status =
        note(fill_rows({to.pointer.primal, to.pitch}, byte, width, height, q),
             "cudaMemset");
    if (status != cudaSuccess || width == 0 || height == 0)
      return status;
    byte_range written = survey(to, width, height, /*is_written=*/true);
    names_.end_step();
    clear_rows(to, written, width, height, q);
    return status;
  }

  void bind(const volatile void *primal, const volatile void *shadow) override {
    if (primal)
      listed_.insert(pointer_pair(primal, shadow).primal);
    if (primal && primal == shadow)
      fail(cudaErrorInvalidValue, "a primal is passed as its own tangent; give "
                                  "the tangent memory of its own");
  }

  void host_uses(pointer_pair place, unsigned flows, bool writes) override {
    check_name(place, flows, writes);
  }
  void host_uses(pointer_pair place, unsigned flows, bool writes,
                 any_pointer first, any_pointer second, any_pointer last,
                 std::size_t bytes) override {
    check_name(place, flows, writes, first, second, last, bytes);
  }

  void finish_owners(owners &changed) override {
    struct program_tangents : cuda_derivatives {
      forward_program &program;

      explicit program_tangents(forward_program &program) : program(program) {}
      char *derivative_of(pointer_pair buffer) override {
        return program.whole_tangent_of(buffer);
      }
      void copy(char *to, const char *from, std::size_t bytes) override {
        program.check(cudaDeviceSynchronize());
        std::vector<char> zeros(from ? 0 : bytes);
        program.check(cudaMemcpy(to, from ? from : zeros.data(), bytes,
                                 cudaMemcpyDefault));
        program.check(cudaStreamSynchronize(nullptr));
      }
      void refuse(const char *why) override {
        program.fail(cudaErrorInvalidValue, why);
      }
    };
    changed.keep_tangents(program_tangents(*this));
  }

  void *rule_derivative(const rule_operand &operand) override {
    return derivatives_.of(operand, [&](pointer_pair pointer) {
      return whole_tangent_of(pointer);
    });
  }
  void finish_rule() override { derivatives_.finish(); }

  void write(void *to, const void *from, std::size_t bytes) override {
    if (check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)))
      check(cudaStreamSynchronize(nullptr));
  }

  void *adjoint_of(const volatile void *pointer) override {
    if (!pointer)
      return nullptr;
    char *tangent = whole_tangent_of({pointer, pointer});
    return tangent ? tangent : host_adjoint_of(pointer);
  }
  void *host_adjoint_of(const volatile void *pointer) override {
    return tangents_.pageable.adjoint_of(pointer);
  }
  void clear(const volatile void *block, std::size_t bytes) override {
    if (block)
      tangents_.pageable.clear(block, bytes);
  }

  void *address_of_symbol(const volatile void *symbol) override {
    for (const auto &[id, v] : variables_)
      if (v.symbol == symbol)
        return variable_on_device(id);
    void *address = nullptr;
    cudaGetSymbolAddress(&address, const_cast<const void *>(symbol));
    return address;
  }
  void *adopt(unsigned long long address, int status) override {
    note(static_cast<cudaError_t>(status), "an allocation");
    return reinterpret_cast<void *>(address);
  }
  int release(const volatile void *pointer,
              cudaError_t (*free)(void *)) override {
    forget(pointer);
    return free(const_cast<void *>(pointer));
  }
  int release(const volatile void *pointer, void *stream) override {
    forget(pointer);
    return cudaFreeAsync(const_cast<void *>(pointer),
                         static_cast<cudaStream_t>(stream));
  }
  int destroy(void *stream) override {
    return cudaStreamDestroy(static_cast<cudaStream_t>(stream));
  }

  int finish() override {
    if (!names_.keeps_outputs())
      fail(cudaErrorInvalidValue, name_check::lost_output);
    return status_ != cudaSuccess ? status_ : primal_status_;
  }

private:
  struct variable {
    const void *symbol;
    std::size_t bytes;
    bool is_managed;
    unsigned flows;
    /// Where it was last found.
    char *start = nullptr;
  };

  template <class... Access>
  void check_name(pointer_pair place, Access... access) {
    if (place.is_listed())
      place = tangents_.plain(tangents_.known(place.primal), place);
    if (!names_.host_uses(place, access...))
      refuse_name("host code");
  }

  /// Where the current device has a variable, which is a block of its own.
  char *variable_on_device(long long id) {
    variable &v = variables_[id];
    void *address = v.is_managed ? const_cast<void *>(v.symbol) : nullptr;
    if (address || check(cudaGetSymbolAddress(&address, v.symbol)))
      tangents_.add(static_cast<char *>(address), v.bytes,
                    v.is_managed ? cudaMemoryTypeManaged
                                 : cudaMemoryTypeDevice);
    return v.start = static_cast<char *>(address);
  }

  void fail(cudaError_t status, const char *cause) {
    if (status_ != cudaSuccess)
      return;
    status_ = status;
    std::fprintf(stderr, "clad: %s: there is no derivative: %s\n", name_,
                 cause);
  }

  void refuse_name(const std::string &subject) {
    fail(cudaErrorInvalidValue, (subject + " " + name_check::problem).c_str());
  }

  /// Of a call that the primal makes, and may well deal with.
  cudaError_t note(cudaError_t status, const char *what) {
    if (status != cudaSuccess && primal_status_ == cudaSuccess) {
      primal_status_ = status;
      std::fprintf(stderr, "clad: %s: %s failed: %s\n", name_, what,
                   cudaGetErrorString(status));
    }
    return status;
  }

  /// Of our own work, whose errors the primal must not take for its own.
  bool check(cudaError_t status) {
    if (status == cudaSuccess)
      return true;
    cudaGetLastError();
    fail(status, cudaGetErrorString(status));
    return false;
  }

  /// The tangent at \p pointer, which leads to \p range in \p owner or in
  /// pageable memory. Null if it is all zeros and not needed, or cannot be
  /// made.
  char *tangent_of(pointer_pair pointer, tangent_table::block *owner,
                   byte_range range, bool is_needed) {
    if (!pointer.primal || pointer.shadow != pointer.primal)
      return pointer.primal ? pointer.shadow : nullptr;
    if (!owner)
      return static_cast<char *>(host_adjoint_of(pointer.primal));
    char *tangent = nullptr;
    return (is_needed || tangent_table::has_any(*owner, range)) &&
                   check(tangent_table::cover(*owner, pointer.primal, range,
                                              tangent))
               ? tangent
               : nullptr;
  }
  char *tangent_of(pointer_pair pointer, byte_range range, bool is_needed) {
    bool is_ours = pointer.shadow == pointer.primal;
    return tangent_of(pointer,
                      is_ours ? tangents_.find(pointer.primal) : nullptr, range,
                      is_needed);
  }

  char *whole_tangent_of(pointer_pair pointer) {
    return tangent_of(pointer, {0, byte_range::unbounded}, /*is_needed=*/true);
  }

  void forget(const volatile void *pointer) {
    char *base = pointer_pair(pointer, nullptr).primal;
    tangents_.find(base);
    names_.forget(tangents_.forget(base));
  }

  void clear_rows(const transfer_side &to, byte_range range, std::size_t width,
                  std::size_t height, queue q) {
    char *target = tangent_of(to.pointer, range, /*is_needed=*/false);
    std::size_t pitch = to.pitch;
    if (!target)
      return;
    if (kind_of(target) != cudaMemoryTypeUnregistered)
      check(fill_rows({target, pitch}, 0, width, height, q));
    else
      for (std::size_t row = 0; row < height; ++row)
        std::memset(target + row * pitch, 0, width);
    // A copy to the host is over when it returns, and a fill need not be.
    if (!q.is_async && kind_of(target) != cudaMemoryTypeDevice)
      check(cudaStreamSynchronize(nullptr));
    else if (kernels_claim_managed_memory())
      check(cudaStreamSynchronize(q.stream));
  }

  static void retract_end_pointers(const kernel_summary &summary,
                                   std::vector<argument> &arguments) {
    for (const plan::use &use : summary.uses) {
      if (!(use.flags & plan::use::retracted) || !arguments[use.source].bits)
        continue;
      argument &a = arguments[use.source];
      a.pointer = a.pointer + -1;
      --a.bits;
    }
  }

  byte_range survey(const transfer_side &side, std::size_t width,
                    std::size_t height, bool is_written) {
    pointer_pair pointer = side.pointer;
    footprint rows =
        rows_at(pointer.primal, side.pitch, width, height, is_written);
    names_.add(rows, tangents_.plain(tangents_.known(pointer.primal), pointer),
               side.flows);
    return rows.touched();
  }

  /// Finds out what a kernel touches, and whether it has a tangent.
  bool survey(const kernel_plan &plan, const kernel_summary &summary,
              const launch_shape &shape, std::vector<argument> &arguments) {
    std::vector<void *> addresses;
    addresses.reserve(arguments.size());
    for (argument &a : arguments)
      addresses.push_back(&a.bits);
    launch_ranges ranges(plan, shape.grid, shape.block, addresses.data());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      argument &a = arguments[i];
      char *pointer = a.pointer.primal;
      footprint used = ranges.of(i);
      if (!pointer ||
          !(a.owner = owner_of(pointer, used.touched(),
                               [&](char *p) { return tangents_.find(p); })))
        continue;
      used = used + pointer;
      a.range = part_in(a.owner->range, used.touched(), pointer);
      names_.add(used, tangents_.plain(a.owner, a.pointer), a.flows,
                 a.owner->range);
    }
    for (const plan::use &use : summary.uses) {
      if (use.flags & plan::use::hidden)
        if (char *pointer =
                hidden_pointer(arguments[use.source].bits, use.flags);
            !names_.is_constant(pointer) || listed_.count(pointer))
          fail(cudaErrorInvalidValue,
               (std::string("a kernel ") + name_check::hidden).c_str());
      auto v = variables_.find(use.source);
      if (use.depth > 0 || v == variables_.end())
        continue;
      char *start = has_several_devices() ? variable_on_device(use.source)
                                          : v->second.start;
      byte_range all = byte_range::at(start, v->second.bytes);
      names_.add({use.flags & plan::use::read ? all : byte_range(),
                  use.flags & plan::use::written ? all : byte_range()},
                 {start, start}, v->second.flows);
    }
    // The plan of a kernel that no derivative reaches has no instructions.
    return *ranges.instructions() != plan::end;
  }

  /// Lists what the tangent kernel takes: the arguments, the shadows, the
  /// tangents of numbers and a null; and apart from them those of variables.
  void gather(const kernel_summary &summary, std::vector<argument> &arguments,
              std::vector<void *> &addresses, std::vector<void *> &variables) {
    for (argument &a : arguments)
      addresses.push_back(&a.bits);
    // A tangent may move when another is made.
    for (long long i : summary.selected) {
      argument &a = arguments[i];
      if (!a.pointer.shadow)
        a.pointer.shadow = a.pointer.primal;
      tangent_of(a.pointer, a.owner, a.range, /*is_needed=*/true);
    }
    for (long long id : summary.scratch) {
      bool is_known = variables_.count(id);
      if (id && !is_known)
        fail(cudaErrorInvalidValue, "derivatives pass through a static "
                                    "variable of a device function");
      variables.push_back(!is_known ? nullptr
                                    : adjoint_of(variable_on_device(id)));
    }
    for (long long i : summary.selected) {
      argument &a = arguments[i];
      pointer_pair &pointer = a.pointer;
      if (!a.is_pointer)
        continue;
      pointer.shadow =
          tangent_of(pointer, a.owner, a.range, /*is_needed=*/true);
      if (pointer.shadow && !a.owner)
        fail(cudaErrorInvalidValue,
             "a kernel's pointer lies in no allocation of CUDA's");
      else if (pointer.shadow &&
               kind_of(pointer.shadow + (nearest_in(a.range, pointer.primal) -
                                         pointer.primal)) ==
                   cudaMemoryTypeUnregistered)
        fail(cudaErrorInvalidValue,
             "a tangent is in memory that the GPU cannot reach");
      addresses.push_back(&pointer.shadow);
    }
    for (long long i : summary.selected)
      if (!arguments[i].is_pointer)
        addresses.push_back(&arguments[i].tangent);
    addresses.push_back(nullptr);
  }

  static std::vector<unsigned long long>
  words_of(const std::vector<argument> &arguments) {
    std::vector<unsigned long long> words(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i)
      words[i] = arguments[i].bits;
    return words;
  }

  cudaError_t run_routine(const library_routine &routine,
                          const kernel_summary &summary,
                          const launch_shape &shape,
                          std::vector<argument> &arguments) {
    std::vector<void *> tangents;
    tangents.reserve(arguments.size());
    for (argument &a : arguments)
      tangents.push_back(a.is_pointer ? nullptr : &a.tangent);
    for (long long i : summary.selected)
      if (arguments[i].is_pointer)
        tangents[i] = arguments[i].pointer.shadow;
    cudaError_t status =
        routine.forward(words_of(arguments).data(), tangents.data(),
                        static_cast<cudaStream_t>(shape.stream));
    if (status != cudaSuccess)
      fail(status, cudaGetErrorString(status));
    return status;
  }

  static cudaError_t launch_primal(const launched_kernel &kernel,
                                   const launch_shape &shape,
                                   const std::vector<argument> &arguments) {
    auto stream = static_cast<cudaStream_t>(shape.stream);
    if (const library_routine *routine = routine_for(kernel.primal))
      return routine->run(words_of(arguments).data(), stream,
                          /*is_repeated=*/false);
    std::vector<char> packed(kernel.starts[kernel.parameters]);
    for (std::size_t i = 0; i < arguments.size(); ++i)
      std::memcpy(&packed[kernel.places[2 * i]], &arguments[i].bits,
                  kernel.places[2 * i + 1]);
    std::vector<void *> addresses;
    while (addresses.size() < kernel.parameters)
      addresses.push_back(&packed[kernel.starts[addresses.size()]]);
    if (shape.is_cooperative)
      return cudaLaunchCooperativeKernel(kernel.primal, shape.grid, shape.block,
                                         addresses.data(), shape.shared_bytes,
                                         stream);
    return cudaLaunchKernel(kernel.primal, shape.grid, shape.block,
                            addresses.data(), shape.shared_bytes, stream);
  }

  const char *name_;
  unsigned fingerprint_;
  cudaError_t (*launch_tangent_)(const kernel_entry &, dim3, dim3, std::size_t,
                                 cudaStream_t, void **, unsigned, void *const *,
                                 wide_sums *) = nullptr;
  tangent_table tangents_;
  name_check names_;
  std::set<char *> listed_;
  rule_derivatives derivatives_;
  std::map<long long, variable> variables_;
  /// Our own first error, and the primal's.
  cudaError_t status_ = cudaSuccess, primal_status_ = cudaSuccess;
};

template <class T>
running<tangent_program> start_tangent(const char *name, unsigned fingerprint) {
  auto *program = new forward_program(name, fingerprint);
  program->load_kernels<T>();
  return program;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_FORWARD_CUH
