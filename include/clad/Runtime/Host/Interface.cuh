//===- Interface.cuh - What generated host code calls -----------*- C++ -*-===//
//
// Reverse.cuh and Forward.cuh implement these. A file that links the compiled
// runtime reads nothing more of it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_INTERFACE_CUH
#define CLAD_RUNTIME_HOST_INTERFACE_CUH

#include "clad/Runtime/Host/Operands.cuh"
#include "clad/Runtime/Owners.h"

namespace clad::detail {

class open_log;

/// One call of a derivative, in either mode. A status is a cudaError_t.
class host_program {
public:
  using any_pointer = const volatile void *;

  host_program() = default;
  host_program(const host_program &) = delete;
  host_program &operator=(const host_program &) = delete;
  virtual ~host_program() = default;

  /// A variable of the device that the host can name.
  virtual void declare(long long id, const void *symbol, std::size_t bytes,
                       bool is_managed, unsigned flows) = 0;
  virtual void *address_of_symbol(any_pointer symbol) = 0;
  /// A listed parameter. The primal is null if that is a number.
  virtual void bind(any_pointer primal, any_pointer shadow) = 0;

  virtual int launch(const launched_kernel &kernel, const launch_shape &shape,
                     std::initializer_list<kernel_argument> arguments) = 0;
  virtual int copy(transfer_side to, transfer_side from, std::size_t width,
                   std::size_t height, unsigned kind, queue q,
                   cell_layout layout, bool is_undone) = 0;
  virtual int fill(transfer_side to, int byte, std::size_t width,
                   std::size_t height, queue q) = 0;

  /// The primal has allocated memory, or failed to.
  virtual void *adopt(unsigned long long address, int status,
                      bool is_private) = 0;
  /// The primal has registered memory that is not the caller's.
  virtual void registered(any_pointer block) = 0;
  virtual int release(any_pointer block, cudaError_t (*free)(void *)) = 0;
  virtual int release(any_pointer block, void *stream) = 0;
  virtual int destroy(void *stream) = 0;

  // Graphs.cuh
  virtual int begin_capture(void *stream, unsigned mode) = 0;
  virtual void end_capture(void *graph) = 0;
  virtual void instantiated(void *executable, void *graph) = 0;
  virtual int launch_graph(void *executable, void *stream) = 0;

  // Textures.cuh
  virtual void *twin_of(unsigned long long array) = 0;
  virtual void forget_twin(unsigned long long array) = 0;
  virtual void *texels_of(unsigned long long texture) = 0;
  /// Of the texture that was last asked for.
  virtual int texture_field(int number) = 0;
  /// The shadow of texels, which may lie in a listed buffer.
  virtual void *shadow_of(any_pointer texels) = 0;

  /// The shadow of a pointer that was given none, and of one that is known to
  /// lead to the host's memory.
  virtual void *adjoint_of(any_pointer primal) = 0;
  virtual void *host_adjoint_of(any_pointer primal) = 0;
  /// The derivative itself, for code that may touch all of the allocation.
  virtual void *derivative_of(any_pointer primal, any_pointer shadow) = 0;
  virtual void clear_adjoint(any_pointer block, std::size_t bytes) = 0;

  /// Host code, or a library, is about to write where \p place leads.
  virtual void host_writes(any_pointer place) = 0;
  virtual void host_writes_all() = 0;
  /// Host code reads or has written memory that may have another name. A loop
  /// also gives its first, second and last access, of so many \p bytes each.
  virtual void host_uses(pointer_pair place, unsigned flows, bool writes) = 0;
  virtual void host_uses(pointer_pair place, unsigned flows, bool writes,
                         any_pointer first, any_pointer second,
                         any_pointer last, std::size_t bytes) = 0;

  // A call that has a rule; see Rules.cuh.
  virtual void begin_rule(std::initializer_list<rule_operand> operands,
                          declared_call call = {}) = 0;
  /// The derivative of an operand of that call, or of another, until
  /// finish_rule().
  virtual void *rule_derivative(std::size_t operand, any_pointer shadow) = 0;
  virtual void *rule_derivative(const rule_operand &operand) = 0;
  virtual void finish_rule() = 0;
  /// Nothing more is wanted of that call.
  virtual void close_rule() = 0;

  /// For a library that has steps of its own.
  virtual open_log &log() = 0;
  /// Ends the forward sweep of listed objects that have got other buffers.
  virtual void finish_owners(owners &changed) = 0;

  /// Gives the first error of the call.
  virtual int finish() = 0;
};

class device_program : public host_program {
public:
  /// A block of the host's heap, which an exception would leak.
  virtual void hold(any_pointer block, void (*free)(void *)) = 0;
  virtual void drop(any_pointer block) = 0;
  virtual void expect_adjoint(any_pointer block, std::size_t bytes) = 0;
  /// Host code is about to touch the adjoint of where \p place leads.
  virtual void host_waits(any_pointer place) = 0;

  /// A counted loop over steps, inside \p depth others, begins an iteration.
  virtual void begin_iteration(unsigned depth, double number, double trips) = 0;

  /// The adjoint of a number that kernels take.
  virtual int start_sum(bool is_float) = 0;
  virtual double finish_sum() = 0;

  /// Comes after a call that has a rule.
  virtual void end_rule() = 0;
  /// Gets the last call's buffers ready. Returns whether its pullback can run.
  virtual bool reverse_rule() = 0;
  virtual void *rule_primal(std::size_t operand) = 0;

  /// Ends the forward sweep.
  virtual void turn() = 0;
  /// Reverses the last step.
  virtual void reverse() = 0;
  /// The same for all the steps of the last graph.
  virtual void reverse_graph() = 0;
  /// The same for a copy, whose adjoints are now at these places, unless null.
  virtual void reverse(void *d_to, void *d_from) = 0;
};

class tangent_program : public host_program {
public:
  /// Sets the tangent of the input, which may be in any kind of memory.
  template <class T> void seed(void *element, T tangent) {
    write(element, &tangent, sizeof tangent);
  }

  /// Whether the caller's memory is put back at the end, as for all but the
  /// last column of a Jacobian.
  bool undoes = false;
  /// Host code or a copy is about to write these rows of it.
  virtual void keep(any_pointer first, std::size_t width,
                    std::size_t height = 1, std::size_t pitch = 0) = 0;

protected:
  virtual void write(void *to, const void *from, std::size_t bytes) = 0;
};

/// Owns a program, as std::unique_ptr would without its header.
template <class Program> class running {
public:
  running(Program *started) : program_(started) {}
  running(const running &) = delete;
  running &operator=(const running &) = delete;
  ~running() { delete program_; }

  Program &operator*() const { return *program_; }

private:
  Program *program_;
};

// These are templates so that only a file with a request compiles their
// kernels. Every pass over that file must instantiate them.
template <class = void>
running<device_program> start_gradient(const char *name, bool undoes,
                                       unsigned fingerprint);
template <class = void>
running<tangent_program> start_tangent(const char *name, unsigned fingerprint);

#ifdef CLAD_DETAIL_IS_COMPILED
extern template running<device_program> start_gradient<>(const char *, bool,
                                                         unsigned);
extern template running<tangent_program> start_tangent<>(const char *,
                                                         unsigned);
#endif

/// Zeroes the tangent of a new allocation, for work on any stream.
inline void zero_allocated(unsigned long long address, std::size_t bytes,
                           int status) {
  if (status != cudaSuccess || !bytes)
    return;
  // The program reports an error that these leave behind.
  (void)cudaDeviceSynchronize();
  (void)cudaMemset(reinterpret_cast<void *>(address), 0, bytes);
  (void)cudaDeviceSynchronize();
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_INTERFACE_CUH
