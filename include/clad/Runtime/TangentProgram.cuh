//===- TangentProgram.cuh - A host program in forward mode ------*- C++ -*-===//
//
// Nothing is logged: each copy is repeated on the tangents at once, and each
// active kernel is replaced by its tangent. Both go to the step's own stream,
// so the program's synchronisation orders the tangents too.
//
// Unless the caller gave it, the tangent of an allocation is found from its
// address. It is made when it is first needed, in the same kind of memory.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_TANGENTPROGRAM_CUH
#define CLAD_RUNTIME_TANGENTPROGRAM_CUH

#include "clad/Runtime/Program/Launched.cuh"
#include "clad/Runtime/Program/Routines.cuh"
#include "clad/Runtime/Program/Transfers.cuh"

#include <set>

namespace clad::detail {

/// The plugin looks for this name.
inline constexpr bool tangent_runtime_is_included = true;

class tangent_program {
public:
  /// A scalar that a kernel takes, with its shadow or its tangent.
  struct argument {
    unsigned long long bits = 0;
    pointer_pair pointer;
    double tangent = 0;
    bool is_pointer = false;

    argument(const volatile void *primal, const volatile void *shadow)
        : bits(reinterpret_cast<unsigned long long>(primal)),
          pointer(primal, shadow), is_pointer(true) {}
    template <class T, std::enable_if_t<std::is_arithmetic_v<T> || is_narrow<T>,
                                        int> = 0>
    argument(T number, double tangent)
        : bits(kernel_argument(number).bits), tangent(tangent) {}
  };

  tangent_program(const char *name, unsigned fingerprint)
      : name_(name), fingerprint_(fingerprint) {}
  tangent_program(const tangent_program &) = delete;
  tangent_program &operator=(const tangent_program &) = delete;
  ~tangent_program() { finish(); }

  /// Must be instantiated in every pass over the file.
  template <class T = void> void load_kernels() {
    launch_tangent_ = launch_gradient<T>;
  }
  void declare(long long id, const void *symbol, std::size_t bytes,
               bool is_managed) {
    variables_[id] = {symbol, bytes, is_managed};
    variable_on_device(id);
  }

  int launch(const launched_kernel &kernel, const launch_shape &shape,
             std::initializer_list<argument> list) {
    std::vector<argument> arguments(list);
    int device = 0;
    const loaded_kernel *loaded = nullptr;
    if (status_ != cudaSuccess || !check(cudaGetDevice(&device)) ||
        !check(find_kernel(kernel.gradient, device, loaded)))
      return launch_primal(kernel, shape, arguments);
    kernel_summary summary(loaded->plan);
    if (summary.fingerprint && summary.fingerprint != fingerprint_)
      fail(cudaErrorInvalidValue,
           "its host code must not depend on __CUDA_ARCH__ through macros");
    retract_end_pointers(summary, arguments);
    refuse_second_names(summary, arguments);

    // The plan of a kernel that no derivative reaches has no code.
    std::vector<void *> addresses, variables;
    if (loaded->plan.summary > 1)
      gather(summary, arguments, addresses, variables);
    if (addresses.empty() || status_ != cudaSuccess)
      return launch_primal(kernel, shape, list);
    if (const library_routine *routine = routine_for(kernel.primal))
      return run_routine(*routine, summary, shape, arguments);
    cudaError_t status = launch_tangent_(
        kernel.gradient, shape.grid, shape.block, shape.shared_bytes,
        static_cast<cudaStream_t>(shape.stream), addresses.data(),
        addresses.size() - 1, variables.data());
    if (status != cudaSuccess)
      fail(status, cudaGetErrorString(status));
    return status;
  }

  int copy(pointer_pair to, std::size_t to_pitch, pointer_pair from,
           std::size_t from_pitch, std::size_t width, std::size_t height,
           unsigned kind, queue q) {
    cudaError_t status =
        copy_rows({to.primal, to_pitch}, {from.primal, from_pitch}, width,
                  height, q, static_cast<cudaMemcpyKind>(kind));
    if (status != cudaSuccess || !to.shadow || width == 0 || height == 0)
      return status;
    char *source = tangent_of(from, /*is_needed=*/false);
    if (!source)
      clear_rows(to, to_pitch, width, height, q);
    else if (char *target = tangent_of(to, /*is_needed=*/true))
      check(copy_rows({target, to_pitch}, {source, from_pitch}, width, height,
                      q));
    return status;
  }

  int fill(pointer_pair to, std::size_t pitch, int byte, std::size_t width,
           std::size_t height, queue q) {
    cudaError_t status = fill_rows({to.primal, pitch}, byte, width, height, q);
    if (status == cudaSuccess)
      clear_rows(to, pitch, width, height, q);
    return status;
  }

  /// Sets the tangent of the input, which may be in any kind of memory.
  template <class T> void seed(void *cell, T tangent) {
    if (check(cudaMemcpy(cell, &tangent, sizeof tangent, cudaMemcpyDefault)))
      check(cudaStreamSynchronize(nullptr));
  }

  void *adjoint_of(const volatile void *pointer) {
    if (!pointer)
      return nullptr;
    char *tangent = tangent_of({pointer, pointer}, /*is_needed=*/true);
    return tangent ? tangent : host_adjoint_of(pointer);
  }
  void *host_adjoint_of(const volatile void *pointer) {
    return pageable_.adjoint_of(pointer);
  }
  void clear(const volatile void *block, std::size_t bytes) {
    if (block)
      pageable_.clear(block, bytes);
  }

  void *address_of_symbol(const volatile void *symbol) {
    for (const auto &[id, v] : variables_)
      if (v.symbol == symbol)
        return variable_on_device(id);
    void *address = nullptr;
    cudaGetSymbolAddress(&address, const_cast<const void *>(symbol));
    return address;
  }
  void *adopt(unsigned long long address, int) {
    return reinterpret_cast<void *>(address);
  }
  int release(const volatile void *pointer, cudaError_t (*free)(void *)) {
    forget(pointer);
    return free(const_cast<void *>(pointer));
  }
  int release(const volatile void *pointer, void *stream) {
    forget(pointer);
    return cudaFreeAsync(const_cast<void *>(pointer),
                         static_cast<cudaStream_t>(stream));
  }
  int destroy(void *stream) {
    return cudaStreamDestroy(static_cast<cudaStream_t>(stream));
  }

  /// Frees the tangents, and gives the first error of the call.
  int finish() {
    while (!blocks_.empty())
      forget(blocks_.begin()->first);
    return status_;
  }

private:
  struct block {
    std::size_t bytes;
    cudaMemoryType kind;
    char *tangent = nullptr;
  };

  struct variable {
    const void *symbol;
    std::size_t bytes;
    bool is_managed;
  };

  /// Where the current device has a variable, which is a block of its own.
  char *variable_on_device(long long id) {
    const variable &v = variables_[id];
    void *address = v.is_managed ? const_cast<void *>(v.symbol) : nullptr;
    if (address || check(cudaGetSymbolAddress(&address, v.symbol)))
      blocks_.insert({static_cast<char *>(address),
                      {v.bytes, v.is_managed ? cudaMemoryTypeManaged
                                             : cudaMemoryTypeDevice}});
    return static_cast<char *>(address);
  }

  void fail(cudaError_t status, const char *cause) {
    if (status_ != cudaSuccess)
      return;
    status_ = status;
    std::fprintf(stderr, "clad: %s: there is no derivative: %s\n", name_,
                 cause);
  }

  /// Of our own work, whose errors the primal must not take for its own.
  bool check(cudaError_t status) {
    if (status == cudaSuccess)
      return true;
    cudaGetLastError();
    fail(status, cudaGetErrorString(status));
    return false;
  }

  static cudaMemoryType kind_of(const void *pointer) {
    cudaPointerAttributes attributes = {};
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type;
  }

  /// The allocation of CUDA's that holds \p pointer, if any.
  std::pair<const char *const, block> *block_of(const char *pointer) {
    auto found = blocks_.upper_bound(pointer);
    if (found != blocks_.begin() &&
        pointer < std::prev(found)->first + std::prev(found)->second.bytes)
      return &*std::prev(found);
    allocation extent = allocation_if_any(pointer);
    if (!extent.bytes)
      return nullptr;
    return &*blocks_.insert({extent.base, {extent.bytes, kind_of(pointer)}})
                 .first;
  }

  void make_tangent(const char *base, block &b) {
    device_guard guard;
    if (int device = device_of(base); device != any_device)
      select_device(device);
    void *made = nullptr;
    cudaError_t status = cudaSuccess;
    if (b.kind == cudaMemoryTypeManaged)
      status = cudaMallocManaged(&made, b.bytes);
    else if (b.kind == cudaMemoryTypeHost)
      status = cudaHostAlloc(&made, b.bytes, cudaHostAllocMapped);
    else
      status = cudaMalloc(&made, b.bytes);
    if (!check(status))
      return;
    b.tangent = static_cast<char *>(made);
    // It may be used next on any stream.
    if (b.kind == cudaMemoryTypeHost ||
        (b.kind == cudaMemoryTypeManaged && !kernels_claim_managed_memory()))
      std::memset(made, 0, b.bytes);
    else if (check(cudaMemset(made, 0, b.bytes)))
      check(cudaStreamSynchronize(nullptr));
  }

  /// Null if it is all zeros and not needed, or cannot be made.
  char *tangent_of(pointer_pair pointer, bool is_needed) {
    if (!pointer.primal || pointer.shadow != pointer.primal)
      return pointer.primal ? pointer.shadow : nullptr;
    auto *found = block_of(pointer.primal);
    if (!found)
      return static_cast<char *>(host_adjoint_of(pointer.primal));
    auto &[base, b] = *found;
    if (!b.tangent && is_needed)
      make_tangent(base, b);
    return b.tangent ? b.tangent + (pointer.primal - base) : nullptr;
  }

  void forget(const volatile void *pointer) {
    auto found = blocks_.find(pointer_pair(pointer, nullptr).primal);
    if (found == blocks_.end())
      return;
    // Both wait for the work that uses the tangent.
    if (const block &b = found->second; b.tangent)
      b.kind == cudaMemoryTypeHost ? cudaFreeHost(b.tangent)
                                   : cudaFree(b.tangent);
    const char *end = found->first + found->second.bytes;
    for (std::set<const char *> *names : {&varied_, &untracked_})
      names->erase(names->lower_bound(found->first), names->lower_bound(end));
    blocks_.erase(found);
  }

  void clear_rows(pointer_pair to, std::size_t pitch, std::size_t width,
                  std::size_t height, queue q) {
    char *target = tangent_of(to, /*is_needed=*/false);
    if (!target || width == 0)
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

  /// The analysis takes pointers that are not listed to lead to different
  /// buffers. It has marked those where derivatives would be lost otherwise.
  void refuse_second_names(const kernel_summary &summary,
                           const std::vector<argument> &arguments) {
    for (const plan::use &use : summary.uses) {
      const char *pointer = use.source >= 0 && use.depth == 0
                                ? arguments[use.source].pointer.primal
                                : nullptr;
      if (!pointer)
        continue;
      bool is_selected = std::count(summary.selected.begin(),
                                    summary.selected.end(), use.source);
      if (use.flags & plan::use::constant
              ? varied_.count(pointer)
              : is_selected && (use.flags & plan::use::read) &&
                    untracked_.count(pointer))
        fail(cudaErrorInvalidValue,
             "one buffer is passed under two names, and derivatives pass "
             "between them; list both");
      bool is_unused = use.flags & plan::use::unused;
      if ((use.flags & plan::use::written) && (is_selected || is_unused) &&
          block_of(pointer)) {
        varied_.insert(pointer);
        if (is_unused)
          untracked_.insert(pointer);
      }
    }
  }

  /// Lists what the tangent kernel takes: the arguments, the shadows, the
  /// tangents of numbers and a null; and apart from them those of variables.
  void gather(const kernel_summary &summary, std::vector<argument> &arguments,
              std::vector<void *> &addresses, std::vector<void *> &variables) {
    for (argument &a : arguments)
      addresses.push_back(&a.bits);
    for (long long i : summary.selected) {
      pointer_pair &pointer = arguments[i].pointer;
      if (!arguments[i].is_pointer)
        continue;
      if (!pointer.shadow)
        pointer.shadow = pointer.primal;
      pointer.shadow = tangent_of(pointer, /*is_needed=*/true);
      if (pointer.shadow && !block_of(pointer.primal))
        fail(cudaErrorInvalidValue,
             "a kernel's pointer lies in no allocation of CUDA's");
      else if (pointer.shadow &&
               kind_of(pointer.shadow) == cudaMemoryTypeUnregistered)
        fail(cudaErrorInvalidValue,
             "a tangent is in memory that the GPU cannot reach");
      addresses.push_back(&pointer.shadow);
    }
    for (long long i : summary.selected)
      if (!arguments[i].is_pointer)
        addresses.push_back(&arguments[i].tangent);
    addresses.push_back(nullptr);
    for (long long id : summary.scratch) {
      bool is_known = variables_.count(id);
      if (id && !is_known)
        fail(cudaErrorInvalidValue, "derivatives pass through a static "
                                    "variable of a device function");
      variables.push_back(!is_known ? nullptr
                                    : adjoint_of(variable_on_device(id)));
    }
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
                                 cudaStream_t, void **, unsigned,
                                 void *const *) = nullptr;
  std::map<const char *, block> blocks_;
  std::map<long long, variable> variables_;
  /// Where kernels have written what depends on an input, and those of these
  /// places whose tangents were not computed.
  std::set<const char *> varied_, untracked_;
  host_scratch pageable_;
  cudaError_t status_ = cudaSuccess;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_TANGENTPROGRAM_CUH
