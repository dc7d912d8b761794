//===- Rules.cuh - Calls whose custom derivatives use the GPU ---*- C++ -*-===//
//
// Such a function and its rules run as they were written. If its `_effects`
// names the buffers that are arguments, they may be copies in the log's own
// memory. Any other buffer is a whole allocation, whose contents the log brings
// back home, as it does for memory that kernels find through tables. Unless a
// stream is named, the device is idle before and after each run.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_RULES_CUH
#define CLAD_RUNTIME_HOST_RULES_CUH

#include "clad/Runtime/Host/Context.cuh"
#include "clad/Runtime/Host/RuleObjects.cuh"
#include "clad/Runtime/Log/History.h"

#include <optional>

namespace clad::detail {

/// In reverse mode, a call is three steps of the log. In the order of their
/// reverses: the last fetches the results that the pullback reads, and the
/// middle one, which writes them, the inputs. The first keeps those and the
/// adjoints until the pullback has returned.
class ruled_call final : public effects {
public:
  ruled_call(program_context &context, std::vector<rule_operand> operands,
             declared_call call)
      : context_(context), operands_(std::move(operands)),
        call_(std::move(call)) {}
  ruled_call(const ruled_call &) = delete;
  ruled_call &operator=(const ruled_call &) = delete;
  ~ruled_call() {
    if (current == this)
      current = outer_;
    for (auto &[b, use] : buffers_)
      if (use.pinned)
        cudaFreeHost(use.pinned);
  }

  /// Whether the function is running in the forward sweep, and has said what it
  /// writes.
  bool is_running() const { return is_running_; }
  /// Whether a derivative may pass through it.
  bool is_active() const { return is_active_; }
  bool is_deriving() const { return current == this; }

  /// Finds out what it touches, before it runs.
  cudaError_t survey() {
    outer_ = std::exchange(current, this);
    if (call_.describe)
      call_.describe(*this);
    else
      assume_effects();
    current = outer_;
    if (failure_)
      return context_.refuse(failure_);
    if (needs_all_)
      keep_everything();
    lane_ = has_stream_ ? lane::of(static_cast<cudaStream_t>(stream_))
                        : context_.streams.current();
    CLAD_DETAIL_TRY(has_stream_ ? context_.streams.before_primal(lane_)
                                : cudaDeviceSynchronize());
    is_active_ = !call_.describe;
    for (const rule_operand &operand : operands_) {
      originals_.push_back(operand.pointer.primal);
      is_active_ |= operand.is(rule_operand::varied) ||
                    (operand.object.bytes && operand.is(rule_operand::real) &&
                     operand.pointer.shadow);
      if (known_allocation *a =
              operand.object.bytes
                  ? context_.buffers.find(operand.pointer.primal)
                  : nullptr;
          a && a->kind == memory_kind::device)
        return context_.refuse(
            "a custom derivative takes a reference, or a pointer to pointers, "
            "that leads to device memory; pass the buffers themselves");
    }
    for (region &r : regions_)
      CLAD_DETAIL_TRY(survey(r));
    if (!context_.names.end_step())
      return context_.refuse(std::string("a call that has a rule ") +
                             name_check::problem);
    for (region &r : regions_)
      if (r.owner)
        note_use(r);
    return cudaSuccess;
  }

  template <class Visit> void for_each_written(Visit visit) const {
    for (const auto &[b, use] : buffers_)
      if (use.is_written)
        visit(*b);
  }

  /// Logs it, before it runs.
  cudaError_t begin(history &log) {
    for (rule_operand &operand : operands_)
      if (!operand.is(rule_operand::state))
        keep(operand);
    keep_pageable(needed | (is_repeatable_ ? read | written : 0));
    auto first = std::make_unique<part>(*this),
         middle = std::make_unique<part>(*this);
    for (auto &[b, use] : buffers_) {
      if (b->is_fixed && use.needs_old && use.needs_new)
        return context_.refuse(
            "a pullback reads an output and an overwritten input that lie in "
            "one allocation; allocate them separately");
      use.goes_home = b->is_fixed && use.needs_new;
      access &a = middle->touch(*b);
      a.reads = use.is_read;
      a.writes = use.is_written;
      a.needs = first->touch(*b).needs = use.is_needed && !use.goes_home;
      a.clobbers = use.is_clobbered || use.goes_home;
    }
    middle->is_repeatable = is_repeatable_;
    if (is_active_)
      middle->on_reverse = &ruled_call::fetch_inputs;
    CLAD_DETAIL_TRY(append(log, std::move(first)));
    CLAD_DETAIL_TRY(append(log, std::move(middle)));
    is_running_ = static_cast<bool>(call_.describe);
    return enter(/*is_primal=*/true);
  }

  /// Comes after it.
  cudaError_t end(history &log) {
    is_running_ = false;
    CLAD_DETAIL_TRY(leave());
    for (rule_operand &operand : operands_)
      if (operand.is(rule_operand::state))
        keep(operand);
    keep_pageable(result_needed);
    auto last = std::make_unique<part>(*this);
    for (auto &[b, use] : buffers_)
      if (use.needs_new)
        last->touch(*b).needs = true;
    if (is_active_)
      last->on_reverse = &ruled_call::fetch_results;
    return append(log, std::move(last));
  }

  /// Comes before a pullback or a pushforward.
  cudaError_t start_deriving() {
    bool is_forward = context_.is_forward;
    for (region &r : regions_)
      if (r.owner && call_.describe)
        CLAD_DETAIL_TRY(make_derivative(r));
    context_.memory.narrow_sums.doubt();
    CLAD_DETAIL_TRY(enter(is_forward));
    outer_ = std::exchange(current, this);
    if (is_forward || !has_stream_ || listed_.empty())
      return cudaSuccess;
    // The pullback may wait for its stream, and other threads wait meanwhile.
    if (context_.passes_messages)
      CLAD_DETAIL_TRY(context_.streams.synchronize());
    lock_ = launch_order::get().hold();
    return order_updates();
  }

  cudaError_t finish_deriving() {
    current = outer_;
    if (auto lock = std::move(lock_))
      CLAD_DETAIL_TRY(order_updates());
    CLAD_DETAIL_TRY(leave());
    for (auto &[b, use] : buffers_) {
      if (use.aside)
        context_.memory.release(use.aside);
      if (!use.pinned)
        continue;
      CLAD_DETAIL_TRY(context_.streams.synchronize());
      std::memcpy(context_.buffers.pinned_adjoint_of(*b->parent, b->base),
                  use.pinned, b->bytes);
    }
    return failure_ ? context_.refuse(failure_) : cudaSuccess;
  }

  /// Operand \p number, as the pullback is to see it.
  char *primal(std::size_t number) {
    char *pointer = operands_[number].pointer.primal;
    region *r = operands_[number].object.bytes ? nullptr : region_at(pointer);
    if (!r || !r->is_movable || !r->has(needed | result_needed))
      return pointer;
    if (!r->owner)
      return r->copy ? r->copy->data() : pointer;
    const buffer_use &use = buffers_[r->owner];
    char *place = r->has(result_needed) ? use.aside : use.place;
    return place ? place + (pointer - r->owner->base) : pointer;
  }

  /// Operand \p number, with the \p shadow that it has now. Each half of a
  /// recursive function has locals of its own.
  rule_operand operand(std::size_t number, const volatile void *shadow) const {
    rule_operand found = operands_[number];
    if (shadow != found.pointer.shadow || originals_[number] != shadow)
      found.pointer = {found.pointer.primal, shadow};
    else
      found.pointer.shadow =
          found.object.bytes ? nullptr : found.pointer.primal;
    return found;
  }

  /// The derivative of a buffer, if the effects decide that.
  std::optional<char *> derivative(pointer_pair pointer) {
    if (!call_.describe)
      return std::nullopt;
    region *r = region_at(pointer.primal);
    if (!r || !r->has_derivative())
      return nullptr;
    return r->owner ? std::optional(r->derivative) : std::nullopt;
  }

  bool is_varied(const void *pointer) override {
    region *r = region_at(pointer);
    return r && may_vary(*r);
  }

private:
  struct region {
    pointer_pair pointer;
    /// 0 if it is not known.
    std::size_t bytes;
    unsigned uses, flows = 0;
    bool is_real = true, is_clobbered = false;
    /// Whether it is an argument, and whether no argument even holds it.
    bool is_movable = false, is_hidden = false;
    /// Whether the pullback would read host memory that has changed.
    bool is_lost = false;
    bool is_varied = false;
    buffer *owner = nullptr;
    std::optional<object_copy> copy = {};
    char *derivative = nullptr;

    bool has(unsigned any) const { return uses & any; }
    bool has_derivative() const {
      return is_real && (is_varied || has(written));
    }
    byte_range range() const {
      return bytes ? byte_range::at(pointer.primal, bytes)
                   : byte_range{0, byte_range::unbounded};
    }
  };

  struct buffer_use {
    bool is_read = false, is_written = false, is_needed = false,
         is_clobbered = false;
    bool needs_old = false, needs_new = false;
    /// Whether the pullback must find the results in the user's memory.
    bool goes_home = false;
    /// Where the inputs are, and the results while those are computed again.
    char *place = nullptr, *aside = nullptr;
    /// Stands in for the adjoint of pinned memory, which kernels cannot reach.
    char *pinned = nullptr;
  };

  struct part final : stream_step {
    explicit part(ruled_call &call)
        : stream_step(call.context_, call.lane_), call(call) {}
    log_status repeat() override { return call.repeat(*this); }
    bool has_seed() const override { return on_reverse; }
    log_status reverse() override { return (call.*on_reverse)(*this); }

    using step::moved;
    ruled_call &call;
    cudaError_t (ruled_call::*on_reverse)(part &) = nullptr;
  };

  static cudaError_t append(history &log, std::unique_ptr<part> s) {
    CLAD_DETAIL_TRY(log.before(*s));
    log.after(std::move(s));
    return cudaSuccess;
  }

  cudaError_t enter(bool is_primal) {
    if (!has_stream_)
      return context_.streams.synchronize();
    return is_primal ? context_.streams.before_primal(lane_)
                     : context_.streams.before_own(lane_);
  }
  cudaError_t leave() const {
    return has_stream_ ? cudaSuccess : cudaDeviceSynchronize();
  }
  cudaError_t order_updates() const {
    return launch_order::get().run(lane_.device, lane_, false, listed_,
                                   [] { return cudaSuccess; });
  }

  region *region_at(const volatile void *pointer) {
    for (region &r : regions_)
      if (r.pointer.primal == pointer)
        return &r;
    return nullptr;
  }

  static region region_of(const rule_operand &operand, pointer_pair pointer,
                          bool is_real) {
    region r = {pointer, 0, 0,
                operand.flows >> (operand.object.bytes ? flow::beyond : 0),
                is_real};
    r.is_lost =
        is_real && operand.is(rule_operand::read | rule_operand::overwritten);
    return r;
  }

  void keep_everything() {
    context_.postponed.open();
    for (known_allocation &a : context_.buffers.allocations)
      if (!a.is_freed && (a.is_new || !a.buffers.empty())) {
        buffer_use &use = buffers_[&context_.buffers.fix(a)];
        use.is_needed = use.is_clobbered = true;
      }
  }

  /// From what the compiler has seen of the function and of its pullback.
  void assume_effects() {
    for (const rule_operand &operand : operands_) {
      if (operand.is(rule_operand::state))
        continue;
      operand.for_each_buffer([&](pointer_pair pointer, bool is_real) {
        if (!pointer.primal)
          return;
        region &r = regions_.emplace_back(region_of(operand, pointer, is_real));
        bool is_output =
            operand.is(rule_operand::written | rule_operand::output);
        r.uses = (is_output ? 0 : read) |
                 (operand.is(rule_operand::written) ? written : 0);
        if (operand.is(rule_operand::read))
          r.uses |= is_output ? result_needed : needed;
        r.is_clobbered = operand.is(rule_operand::clobbered);
        if (!r.pointer.shadow)
          r.pointer.shadow = pointer.primal;
      });
    }
  }

  void add(const volatile void *buffer, std::size_t bytes,
           unsigned uses) override {
    if (region *known = region_at(buffer)) {
      known->bytes = std::max(known->bytes, bytes);
      known->uses |= uses;
      return;
    }
    if (!buffer || !bytes)
      return;
    region r = {{buffer, buffer},
                bytes,
                uses,
                flow::outside | flow::varied | flow::useful | flow::active};
    r.is_hidden = true;
    for (const rule_operand &operand : operands_)
      operand.for_each_buffer([&](pointer_pair pointer, bool is_real) {
        if (pointer.primal != buffer)
          return;
        bool is_movable =
            !operand.object.bytes && (r.is_hidden || r.is_movable);
        if (r.is_hidden || !r.pointer.shadow)
          r = region_of(operand, pointer, is_real);
        r.is_movable = is_movable;
      });
    r.bytes = bytes;
    r.uses = uses;
    regions_.push_back(std::move(r));
  }

  void *find_derivative(const volatile void *buffer) override {
    region *r = region_at(buffer);
    return r ? r->derivative : nullptr;
  }

  bool may_vary(const region &r) {
    if (!r.is_real || !r.pointer.shadow)
      return false;
    known_allocation *a = context_.buffers.find(r.pointer.primal);
    bool varies = !a || r.pointer.is_listed() ||
                  a->kind != memory_kind::device ||
                  (r.is_hidden && a->roots.has_listed());
    if (a)
      buffer_list::for_each_in(*a, r.range(),
                               [&](buffer &b) { varies |= b.is_varied; });
    return varies;
  }

  cudaError_t survey(region &r) {
    buffer_table &buffers = context_.buffers;
    known_allocation *a = buffers.find(r.pointer.primal);
    r.is_varied = may_vary(r);
    is_active_ |= r.is_varied;
    if (r.is_hidden &&
        (!a ||
         std::none_of(operands_.begin(), operands_.end(), [](auto &operand) {
           return operand.is(rule_operand::descriptor);
         })))
      return context_.refuse(
          "an '_effects' names memory that is no argument of the call, nor a "
          "buffer of CUDA's behind one of its descriptors");
    if (!a) {
      constexpr std::size_t most_copied = 4096;
      is_repeatable_ &=
          r.is_movable && (r.bytes <= most_copied || r.has(needed));
      return r.is_lost && !r.is_movable
                 ? context_.refuse("a pullback reads host memory that is "
                                   "overwritten by then; pass its call a copy")
                 : cudaSuccess;
    }
    if (r.bytes && !a->range().holds(r.range()))
      return context_.refuse(
          "an '_effects' names a buffer that is longer than its allocation");
    footprint used = {r.has(read) ? r.range() : byte_range(),
                      r.has(written) ? r.range() : byte_range()};
    pointer_pair name = buffers.plain(a, r.pointer);
    if (r.is_hidden) {
      a->roots.note_found(r.pointer.primal, r.has(written));
      name.shadow = a->roots.has_listed() && !a->roots.is_root(name.primal)
                        ? nullptr
                        : a->roots.with_shadow(name.primal).shadow;
    } else if (r.is_real) {
      buffers.bind(*a, r.pointer, used);
    }
    context_.names.add(used, name, r.flows, a->range());
    // The function may read memory that is not the device's on the host.
    r.is_movable &= a->kind == memory_kind::device;
    r.owner = r.is_movable ? &buffers.cover(*a, r.range()) : &buffers.fix(*a);
    return cudaSuccess;
  }

  void note_use(region &r) {
    r.owner = &r.owner->outermost();
    if (!is_active_)
      r.uses &= read | written;
    buffer_use &use = buffers_[r.owner];
    use.is_read |= r.has(read);
    use.is_written |= r.has(written);
    use.is_needed |= r.has(needed);
    use.is_clobbered |= r.is_clobbered;
    use.needs_old |= r.has(needed) && r.has(written);
    use.needs_new |= r.has(result_needed);
    if (r.has(written) && context_.is_forward)
      r.owner->note_write();
    if (!is_active_ || !r.has_derivative())
      return;
    r.owner->is_varied |= r.has(written) || r.pointer.is_listed();
    if (!r.is_hidden)
      context_.buffers.expect_adjoint(*r.owner, r.pointer);
  }

  cudaError_t make_derivative(region &r) {
    if (!r.has_derivative())
      return cudaSuccess;
    known_allocation &a = *r.owner->parent;
    if (r.is_hidden)
      CLAD_DETAIL_TRY(context_.settle(a));
    pointer_pair pointer = r.is_hidden ? a.roots.with_shadow(r.pointer.primal)
                                       : context_.buffers.plain(&a, r.pointer);
    if (!pointer.shadow)
      pointer.shadow = pointer.primal;
    CLAD_DETAIL_TRY(
        context_.buffers.adjoint_of(r.owner, pointer, r.derivative));
    if (pointer.is_listed()) {
      listed_.push_back(byte_range::at(r.derivative, r.bytes));
      if (a.kind == memory_kind::device && !context_.buffers.find(r.derivative))
        return context_.refuse(
            "a rule needs an adjoint that the device cannot reach; put it in "
            "the same kind of memory as its primal");
    } else if (a.kind == memory_kind::pinned) {
      char *&pinned = buffers_[r.owner].pinned;
      std::ptrdiff_t offset = pointer.primal - r.owner->base;
      CLAD_DETAIL_TRY(context_.streams.synchronize());
      if (!pinned)
        CLAD_DETAIL_TRY(cudaMallocHost(&pinned, r.owner->bytes));
      std::memcpy(pinned, r.derivative - offset, r.owner->bytes);
      r.derivative = pinned + offset;
    }
    return cudaSuccess;
  }

  /// The pullback sees an object of the host as it is now.
  void keep(rule_operand &operand) {
    if (operand.object.bytes && operand.pointer.primal)
      operand.pointer.primal =
          copies_.emplace_back(operand.pointer.primal, operand.object.bytes)
              .data();
  }
  void keep_pageable(unsigned uses) {
    for (region &r : regions_)
      if (!r.owner && r.is_movable && r.has(uses))
        r.copy.emplace(r.pointer.primal, r.bytes);
  }

  cudaError_t repeat(part &s) {
    std::vector<void *> places;
    std::vector<object_copy> scratch;
    for (const rule_operand &operand : operands_) {
      char *place = operand.pointer.primal;
      region *r = operand.object.bytes ? nullptr : region_at(place);
      if (r && r->owner)
        place = s.moved(r->owner, place);
      else if (r)
        place = r->copy->data();
      if (std::size_t bytes = !r         ? operand.object.bytes
                              : r->owner ? 0
                                         : r->bytes;
          bytes && place)
        place = scratch.emplace_back(place, bytes).data();
      places.push_back(place);
    }
    CLAD_DETAIL_TRY(enter(/*is_primal=*/false));
    is_replay_ = true;
    outer_ = std::exchange(current, this);
    call_.repeat(places.data());
    current = outer_;
    is_replay_ = false;
    return failure_ ? context_.refuse(failure_) : leave();
  }

  cudaError_t fetch_results(part &s) {
    for (access &a : s.accesses) {
      buffer &b = *a.target;
      char *&aside = buffers_[&b].aside;
      CLAD_DETAIL_TRY(context_.backend.allocate(aside, b));
      CLAD_DETAIL_TRY(context_.backend.copy(aside, a.place, b));
    }
    return cudaSuccess;
  }

  cudaError_t fetch_inputs(part &s) {
    for (access &a : s.accesses) {
      buffer_use &use = buffers_[a.target];
      use.place = a.place;
      if (use.goes_home)
        CLAD_DETAIL_TRY(
            context_.backend.copy(a.target->base, use.aside, *a.target));
    }
    return cudaSuccess;
  }

  program_context &context_;
  std::vector<rule_operand> operands_;
  declared_call call_;
  lane lane_ = {};
  std::vector<const char *> originals_;
  std::vector<object_copy> copies_;
  std::vector<region> regions_;
  std::map<buffer *, buffer_use> buffers_;
  /// The caller's adjoints, which other threads may be updating.
  std::vector<byte_range> listed_;
  std::unique_lock<std::recursive_mutex> lock_;
  effects *outer_ = nullptr;
  bool is_active_ = false, is_running_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_RULES_CUH
