//===- Rules.cuh - Calls whose custom derivatives use the GPU ---*- C++ -*-===//
//
// Such a function and its rules run as they were written, on streams that we do
// not know, so the device is idle before and after each. A pullback gets the
// addresses that the call got. The log therefore brings the contents of those
// buffers back home, as it does for memory that kernels find through tables.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_RULES_CUH
#define CLAD_RUNTIME_HOST_RULES_CUH

#include "clad/Runtime/Host/Context.cuh"
#include "clad/Runtime/Host/History.cuh"

#include <functional>

namespace clad::detail {

/// Bytes that are aligned for any object.
class object_copy {
public:
  object_copy(const char *object, std::size_t bytes)
      : words_((bytes + sizeof(word) - 1) / sizeof(word)) {
    std::memcpy(data(), object, bytes);
  }
  char *data() { return reinterpret_cast<char *>(words_.data()); }

private:
  struct alignas(64) word {
    char bytes[64];
  };
  std::vector<word> words_;
};

/// Generated code leaves out of an adjoint or a tangent the pointers that the
/// runtime finds by their addresses, and the sizes. A rule gets complete ones.
class rule_derivatives {
public:
  /// \p find gives the derivative of a buffer.
  template <class Find> void *of(const rule_operand &operand, Find find) {
    pointer_pair pointer = operand.pointer;
    if (!operand.object.bytes) {
      if (!pointer.primal ||
          !(operand.is(rule_operand::real) || pointer.shadow))
        return nullptr;
      return find(
          {pointer.primal, pointer.shadow ? pointer.shadow : pointer.primal});
    }
    if (operand.members.empty() && pointer.is_listed())
      return pointer.shadow;
    object &made = objects_.emplace_back(
        object{{pointer.primal, operand.object.bytes},
               pointer.is_listed() ? pointer.shadow : nullptr,
               operand.object});
    copy_numbers(made.copy.data(), made.home, made.layout);
    for (rule_operand::member m : operand.members)
      if (pointer_pair held = operand.member_at(m.offset);
          m.is_real && held.primal) {
        void *derivative = find(held);
        std::memcpy(made.copy.data() + m.offset, &derivative,
                    sizeof derivative);
      }
    return made.copy.data();
  }

  /// The rule has returned.
  void finish() {
    for (; !objects_.empty(); objects_.pop_back())
      if (object &last = objects_.back(); last.home)
        copy_numbers(last.home, last.copy.data(), last.layout);
  }

private:
  struct object {
    object_copy copy;
    char *home;
    cell_layout layout;
  };

  /// Clears them if \p from is null.
  static void copy_numbers(char *to, const char *from,
                           const cell_layout &layout) {
    for (const cell_run &run : layout.runs)
      if (run.kind != 'p' && from)
        std::memcpy(to + run.offset, from + run.offset, run.count * run.bytes);
      else if (run.kind != 'p')
        std::memset(to + run.offset, 0, run.count * run.bytes);
  }

  std::vector<object> objects_;
};

/// One call, which is three steps of the log. In the order of their reverses:
/// the last fetches the outputs that the pullback reads, and the middle one,
/// which writes them, the inputs. The first keeps the adjoints until the
/// pullback has returned.
class ruled_call {
public:
  ruled_call(program_context &context, history &log,
             std::vector<rule_operand> operands)
      : context_(context), log_(log), operands_(std::move(operands)) {}

  /// Comes before the call.
  cudaError_t begin() {
    CLAD_DETAIL_TRY(cudaDeviceSynchronize());
    for (const rule_operand &operand : operands_)
      CLAD_DETAIL_TRY(survey(operand));
    for (rule_operand &operand : operands_)
      if (!operand.is(rule_operand::state))
        keep(operand);

    auto first = std::make_unique<part>(context_.streams.current());
    auto middle = std::make_unique<part>(context_.streams.current());
    for (auto &[b, use] : buffers_) {
      if (use.needs_old && use.needs_new)
        return context_.refuse(
            "a pullback reads an output and an overwritten input that lie in "
            "one allocation; allocate them separately");
      first->touch(*b);
      access &a = middle->touch(*b);
      a.writes = use.is_written;
      a.needs = use.is_read && !use.needs_new;
      a.clobbers = use.is_clobbered || use.needs_new;
    }
    middle->on_reverse = [this] { return move_outputs(/*is_aside=*/false); };
    CLAD_DETAIL_TRY(append(std::move(first)));
    CLAD_DETAIL_TRY(append(std::move(middle)));
    return context_.streams.synchronize();
  }

  /// Comes after it.
  cudaError_t end() {
    CLAD_DETAIL_TRY(cudaDeviceSynchronize());
    for (rule_operand &operand : operands_)
      if (operand.is(rule_operand::state))
        keep(operand);
    auto last = std::make_unique<part>(context_.streams.current());
    for (auto &[b, use] : buffers_)
      if (use.needs_new)
        last->touch(*b).needs = true;
    last->on_reverse = [this] { return move_outputs(/*is_aside=*/true); };
    return append(std::move(last));
  }

  char *primal(std::size_t number) const {
    return operands_[number].pointer.primal;
  }

  /// Operand \p number as the pullback takes it, with the \p shadow that it has
  /// now. Each half of a recursive function has locals of its own.
  rule_operand operand(std::size_t number, const volatile void *shadow) const {
    rule_operand found = operands_[number];
    if (shadow != found.pointer.shadow || originals_[number] != shadow)
      found.pointer = {found.pointer.primal, shadow};
    else
      found.pointer.shadow =
          found.object.bytes ? nullptr : found.pointer.primal;
    return found;
  }

private:
  struct part : step {
    explicit part(lane stream) : step(stream) { is_repeatable = false; }
    cudaError_t repeat() override { return cudaErrorNotSupported; }
    bool has_seed() const override { return static_cast<bool>(on_reverse); }
    cudaError_t reverse() override { return on_reverse(); }
    std::vector<byte_range> listed_adjoints() const override { return {}; }

    std::function<cudaError_t()> on_reverse;
  };

  struct buffer_use {
    bool is_written = false, is_read = false, is_clobbered = false;
    bool needs_old = false, needs_new = false;
    /// Holds the results while the inputs are computed again.
    char *aside = nullptr;
  };

  cudaError_t append(std::unique_ptr<part> s) {
    CLAD_DETAIL_TRY(log_.before(*s));
    log_.after(std::move(s));
    return cudaSuccess;
  }

  cudaError_t survey(const rule_operand &operand) {
    originals_.push_back(operand.pointer.primal);
    if (operand.is(rule_operand::state))
      return cudaSuccess;
    if (known_allocation *a = context_.buffers.find(operand.pointer.primal);
        operand.object.bytes && a && a->kind == cudaMemoryTypeDevice)
      return context_.refuse(
          "a custom derivative takes a reference, or a pointer to pointers, "
          "that leads to device memory; pass the buffers themselves");
    bool is_lost = false;
    operand.for_each_buffer([&](pointer_pair pointer, bool is_real) {
      known_allocation *a = context_.buffers.find(pointer.primal);
      if (!a) {
        is_lost |= pointer.primal && is_real &&
                   operand.is(rule_operand::read | rule_operand::overwritten);
        return;
      }
      buffer *b = &context_.buffers.fix(*a);
      buffer_use &use = buffers_[b];
      use.is_written |= operand.is(rule_operand::written);
      use.is_read |= operand.is(rule_operand::read);
      use.is_clobbered |= operand.is(rule_operand::clobbered);
      if (operand.is(rule_operand::read | rule_operand::written))
        (operand.is(rule_operand::output) ? use.needs_new : use.needs_old) =
            true;
      if (!is_real)
        return;
      if (!pointer.shadow)
        pointer.shadow = pointer.primal;
      byte_range anywhere = {0, byte_range::unbounded};
      context_.buffers.bind(*a, pointer,
                            {anywhere, operand.is(rule_operand::written)
                                           ? anywhere
                                           : byte_range()});
      context_.buffers.expect_adjoint(*b, pointer);
      b->is_varied |= operand.is(rule_operand::written);
    });
    if (is_lost)
      return context_.refuse("a pullback reads host memory that is overwritten "
                             "by then; pass its call a copy");
    return cudaSuccess;
  }

  /// The pullback sees an object of the host as it is now.
  void keep(rule_operand &operand) {
    if (operand.object.bytes && operand.pointer.primal)
      operand.pointer.primal =
          copies_.emplace_back(operand.pointer.primal, operand.object.bytes)
              .data();
  }

  cudaError_t move_outputs(bool is_aside) {
    for (auto &[b, use] : buffers_) {
      if (!use.needs_new)
        continue;
      if (is_aside)
        CLAD_DETAIL_TRY(
            context_.memory.allocate(use.aside, b->bytes, b->parent->device));
      char *to = is_aside ? use.aside : b->base,
           *from = is_aside ? b->base : use.aside;
      CLAD_DETAIL_TRY(context_.streams.on(
          b->parent->device, [&, bytes = b->bytes](cudaStream_t stream) {
            return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
          }));
      if (!is_aside)
        context_.memory.release(use.aside);
    }
    return cudaSuccess;
  }

  program_context &context_;
  history &log_;
  std::vector<rule_operand> operands_;
  std::vector<const char *> originals_;
  std::vector<object_copy> copies_;
  std::map<buffer *, buffer_use> buffers_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_RULES_CUH
