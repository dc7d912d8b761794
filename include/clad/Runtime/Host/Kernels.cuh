//===- Kernels.cuh - Launches, and their derivatives ------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_KERNELS_CUH
#define CLAD_RUNTIME_HOST_KERNELS_CUH

#include "clad/Runtime/Host/Audit.h"
#include "clad/Runtime/Host/Survey.cuh"

namespace clad::detail {

class kernel_launch : public surveyed_launch {
public:
  using surveyed_launch::surveyed_launch;

  /// Which launch of its kernel this is, from 1.
  std::size_t number = 0;

  /// Launches the user's kernel. The accesses may have moved its buffers.
  cudaError_t launch_primal() { return launch_primal(moved_arguments()); }
  cudaError_t launch_primal(const std::vector<unsigned long long> &words) {
    if (captures_ || record_bytes || summary_.sums_exactly ||
        kernel_.primal == kernel_.twin)
      return launch_twin(words);
    std::vector<char> block(kernel_.starts[kernel_.parameters]);
    const unsigned *place = kernel_.places;
    for (std::size_t i = 0; i < words.size(); ++i) {
      unsigned long long bits = words[i] + arguments_[i].is_retracted;
      std::memcpy(&block[place[0]], &bits, place[1]);
      place += 2;
    }
    std::vector<void *> addresses(kernel_.parameters);
    for (unsigned i = 0; i < kernel_.parameters; ++i)
      addresses[i] = &block[kernel_.starts[i]];
    return launch(kernel_.primal, addresses);
  }

  /// Shows it to the auditor, if its arguments are all that it uses.
  cudaError_t audit() {
    bool is_plain = summary_.selected.first != summary_.selected.last &&
                    is_repeatable && !summary_.prints && !finds_pointers() &&
                    !shape_.is_cooperative;
    for (const plan::use &use : summary_.uses)
      is_plain &=
          !(use.flags & (plan::use::hidden | plan::use::followed |
                         plan::use::of_address | plan::use::retracted)) &&
          (use.source >= 0 || !(use.flags & plan::use::written));
    if (!is_plain)
      return cudaSuccess;
    audited_launch shown = {name, number, {}, moved_arguments(), {}, {}};
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const kernel_argument &a = arguments_[i];
      shown.arguments.push_back(
          {kernel_.scalars[i].name, a.is_pointer,
           std::count(summary_.selected.begin(), summary_.selected.end(), i) >
               0,
           kernel_.scalars[i].real_bytes,
           byte_range{reinterpret_cast<long long>(a.pointer.primal),
                      a.range.end}
               .size()});
    }
    shown.primal = [&](const audited_launch::words &words) {
      return launch_primal(words);
    };
    shown.gradient = [&](audited_launch::words words,
                         const std::vector<void *> &adjoints) {
      return launch_alone(std::move(words), adjoints);
    };
    CLAD_DETAIL_TRY(context_.streams.synchronize());
    launch_auditor()(shown);
    return cudaSuccess;
  }

  log_status prepare() override {
    if (is_independent() && !context_.streams.batch.empty())
      return {};
    return is_independent() ? context_.streams.before_primal(stream)
                            : context_.streams.before_own(stream);
  }
  bool knows_stale_adjoints() const override { return !finds_pointers(); }

  log_status repeat() override {
    CLAD_DETAIL_TRY(stream_step::prepare());
    return summary_.prints ? launch_twin(moved_arguments()) : launch_primal();
  }

  /// Runs the tangent kernel, in place of the primal.
  cudaError_t launch_tangent() {
    for (const reach &r : reached_)
      if (r.is_found)
        CLAD_DETAIL_TRY(context_.settle(*r.owner->parent));
    std::vector<unsigned long long> words = moved_arguments();
    for (long long i : summary_.selected)
      if (arguments_[i].is_pointer)
        CLAD_DETAIL_TRY(add_adjoint(i, words));
    for (long long i : summary_.selected)
      if (!arguments_[i].is_pointer)
        words.push_back(kernel_argument(arguments_[i].tangent).bits);
    return launch_derivative(words);
  }

  bool has_seed() const override {
    return is_active_ &&
           std::any_of(reached_.begin(), reached_.end(), [](const reach &r) {
             return r.is_written &&
                    buffer_table::has_adjoint(r.owner, r.settled());
           });
  }

  std::vector<byte_range> listed_adjoints() const override {
    std::vector<byte_range> ranges;
    for (const reach &r : reached_) {
      pointer_pair p = context_.buffers.plain(r.owner->parent, r.settled());
      if (!p.is_listed())
        continue;
      std::ptrdiff_t shift = p.shadow - p.primal;
      known_allocation *room = context_.buffers.known(r.inside() + shift);
      bool is_bounded = r.range.size() < r.owner->parent->bytes;
      ranges.push_back(room && !is_bounded ? room->range() : r.range + shift);
    }
    return ranges;
  }

  log_status reverse() override {
    std::vector<unsigned long long> words = moved_arguments();
    if (summary_.record_bytes)
      words.push_back(reinterpret_cast<unsigned long long>(record_place));
    if (summary_.has_shortcuts)
      words.push_back(0);
    if (auto numbers = std::count_if(
            summary_.selected.begin(), summary_.selected.end(),
            [&](long long i) { return !arguments_[i].is_pointer; }))
      CLAD_DETAIL_TRY(context_.sums.reserve(numbers));
    for (long long i : summary_.selected) {
      const kernel_argument &argument = arguments_[i];
      if (argument.is_pointer)
        CLAD_DETAIL_TRY(add_adjoint(i, words));
      else
        words.push_back(reinterpret_cast<unsigned long long>(
            context_.sums.cell_of(argument.sum)));
      // The launcher would find no allocation behind a pointer that was freed.
      if (argument.owner && argument.owner->parent->is_gone &&
          !place_of(argument.owner))
        words[i] = words.back();
    }
    return launch_derivative(words);
  }

private:
  bool finds_pointers() const {
    return summary_.scratch.first != summary_.scratch.last ||
           std::any_of(reached_.begin(), reached_.end(),
                       [](const reach &r) { return r.is_found; });
  }
  /// Whether the launcher sees all that orders its gradient after others.
  bool is_independent() const {
    return !summary_.is_narrow && !finds_pointers() &&
           std::none_of(accesses.begin(), accesses.end(),
                        [](const access &a) { return a.clobbers; });
  }
  /// Whether the adjoint through \p a may be left stale.
  bool may_be_stale(const kernel_argument &a) const {
    if (context_.is_forward || !context_.streams.has_one() || !a.owner ||
        !a.pointer.shadow || summary_.is_narrow || finds_pointers() ||
        a.range.size() < summary_.least_stale_bytes)
      return false;
    known_allocation *home = context_.buffers.known(
        address(a.range.begin) + (a.pointer.shadow - a.pointer.primal));
    return !a.pointer.is_listed() ? a.owner->parent->kind == memory_kind::device
                                  : home && home->kind == memory_kind::device;
  }

  shortcuts find_shortcuts(std::vector<unsigned long long> &words) {
    if (context_.is_forward)
      return {};
    shortcuts found = {&context_.memory.stale};
    if (!summary_.has_shortcuts)
      return found;
    found.first_adjoint = static_cast<long long>(words.size()) -
                          (summary_.selected.last - summary_.selected.first);
    found.taken = &words[found.first_adjoint - 1];
    unsigned long long bit = 1;
    for (long long i : summary_.selected) {
      if (arguments_[i].is_overwritten && may_be_stale(arguments_[i]))
        found.overwritten |= bit;
      bit <<= 1;
    }
    return found;
  }

  cudaError_t add_adjoint(long long position,
                          std::vector<unsigned long long> &words) {
    const kernel_argument &a = arguments_[position];
    char *adjoint = nullptr;
    if (!a.pointer.is_listed() && may_be_stale(a))
      CLAD_DETAIL_TRY(
          context_.buffers.start_stale_adjoint(a.owner->outermost()));
    CLAD_DETAIL_TRY(device_adjoint(a.owner, a.pointer, a.range, adjoint,
                                   flags_of(position, 0) & plan::use::active));
    words.push_back(reinterpret_cast<unsigned long long>(adjoint));
    return cudaSuccess;
  }

  /// \p words are the arguments, and then the selected ones' derivatives.
  cudaError_t launch_derivative(std::vector<unsigned long long> &words) {
    std::vector<void *> variables;
    for (long long id : summary_.scratch) {
      char *adjoint = nullptr;
      if (buffer *b = variables_.find(id, stream.device))
        CLAD_DETAIL_TRY(device_adjoint(b, b->parent->roots.with_shadow(b->base),
                                       b->range(), adjoint));
      variables.push_back(adjoint);
    }
    CLAD_DETAIL_TRY(fill_tables());
    std::vector<void *> addresses = addresses_of(words);
    // Tangents are ordered as the user has ordered the primal.
    bool is_forward = context_.is_forward;
    CLAD_DETAIL_TRY(is_forward
                        ? log_status(context_.streams.before_primal(stream))
                        : prepare());
    addresses.push_back(nullptr);
    std::string problem;
    cudaError_t status = context_.launch(
        kernel_.gradient, shape_.grid, shape_.block, shape_.shared_bytes,
        stream, addresses.data(), words.size(),
        {variables.data(), is_forward ? nullptr : &context_.memory.narrow_sums,
         nullptr, find_shortcuts(words),
         !is_forward && context_.streams.has_one() && !context_.passes_messages
             ? &context_.streams.batch
             : nullptr,
         &problem});
    if (!problem.empty())
      return context_.refuse(
          problem +
          (number ? ", in its launch " + std::to_string(number) : ""));
    CLAD_DETAIL_TRY(status);
    for (stand_in &s : stand_ins_) {
      if (s.shift)
        CLAD_DETAIL_TRY(context_.download(address(s.range.begin) + s.shift,
                                          s.memory, s.range.size()));
      context_.memory.release(s.memory);
    }
    return cudaSuccess;
  }

  /// Runs the gradient outside the log, on other arguments.
  cudaError_t launch_alone(std::vector<unsigned long long> words,
                           const std::vector<void *> &adjoints) {
    char *record = nullptr;
    if (summary_.record_bytes)
      CLAD_DETAIL_TRY(make_record(words, record));
    if (summary_.record_bytes)
      words.push_back(reinterpret_cast<unsigned long long>(record));
    if (summary_.has_shortcuts)
      words.push_back(0);
    for (void *adjoint : adjoints)
      words.push_back(reinterpret_cast<unsigned long long>(adjoint));
    std::vector<void *> addresses = addresses_of(words);
    cudaError_t status = context_.launch(
        kernel_.gradient, shape_.grid, shape_.block, shape_.shared_bytes,
        stream, addresses.data(), words.size(), {});
    if (record)
      context_.memory.release(record);
    return status;
  }

  /// Has the twin fill a new \p record, and takes back its other writes.
  cudaError_t make_record(const std::vector<unsigned long long> &words,
                          char *&record) {
    std::map<char *, std::vector<char>> old;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (!arguments_[i].owner || !(flags_of(i, 0) & plan::use::written))
        continue;
      byte_range range = arguments_[i].range +
                         static_cast<long long>(words[i] - arguments_[i].bits);
      std::vector<char> &bytes = old[address(range.begin)];
      bytes.resize(std::max(bytes.size(), range.size()));
      CLAD_DETAIL_TRY(
          context_.download(bytes.data(), address(range.begin), bytes.size()));
    }
    CLAD_DETAIL_TRY(
        context_.memory.allocate(record, summary_.record_bytes * threads()));
    record_place = record;
    CLAD_DETAIL_TRY(launch_twin(words));
    for (const auto &[place, bytes] : old)
      CLAD_DETAIL_TRY(context_.download(place, bytes.data(), bytes.size()));
    return cudaSuccess;
  }

  /// Device memory for an adjoint that is pageable, or that nobody wants.
  struct stand_in {
    /// Of the primal, and from there to the pageable adjoint, or 0.
    byte_range range;
    std::ptrdiff_t shift;
    char *memory;
  };

  cudaError_t launch(const void *function,
                     std::vector<void *> &addresses) const {
    return shape_.is_cooperative
               ? cudaLaunchCooperativeKernel(function, shape_.grid,
                                             shape_.block, addresses.data(),
                                             shape_.shared_bytes, stream)
               : cudaLaunchKernel(function, shape_.grid, shape_.block,
                                  addresses.data(), shape_.shared_bytes,
                                  stream);
  }

  /// Gives the twin the attributes that the user has set for the kernel.
  cudaError_t prepare_twin() const {
    cudaFuncAttributes wanted = {}, given = {};
    CLAD_DETAIL_TRY(cudaFuncGetAttributes(&wanted, kernel_.primal));
    CLAD_DETAIL_TRY(cudaFuncGetAttributes(&given, kernel_.twin));
    if (wanted.preferredShmemCarveout != given.preferredShmemCarveout)
      CLAD_DETAIL_TRY(cudaFuncSetAttribute(
          kernel_.twin, cudaFuncAttributePreferredSharedMemoryCarveout,
          wanted.preferredShmemCarveout));
    int bytes = wanted.maxDynamicSharedSizeBytes;
    if (bytes <= given.maxDynamicSharedSizeBytes)
      return cudaSuccess;
    // The twin may declare more shared memory, and then has less to offer.
    return cudaFuncSetAttribute(
        kernel_.twin, cudaFuncAttributeMaxDynamicSharedMemorySize,
        std::min<int>(bytes, shared_limit_ - given.sharedSizeBytes));
  }

  cudaError_t launch_twin(std::vector<unsigned long long> words) {
    if (shape_.shared_bytes)
      CLAD_DETAIL_TRY(prepare_twin());
    if (summary_.record_bytes)
      words.push_back(reinterpret_cast<unsigned long long>(
          std::exchange(record_place, nullptr)));
    for (const plan::use &use : summary_.uses) {
      if (!(use.flags & plan::use::captured))
        continue;
      buffer *b = arguments_[use.source].owner;
      char *slot = b ? std::exchange(touch(*b).capture, nullptr) : nullptr;
      words.insert(words.end(),
                   {reinterpret_cast<unsigned long long>(slot),
                    reinterpret_cast<unsigned long long>(b ? b->base : nullptr),
                    b ? b->bytes : 0});
    }
    std::vector<void *> addresses = addresses_of(words);
    launch_context context = {};
    addresses.push_back(&context);
    if (!summary_.sums_exactly)
      return launch(kernel_.twin, addresses);
    return with_exact_sums(kernel_.twin, addresses.data(), context, stream,
                           [&] { return launch(kernel_.twin, addresses); });
  }

  /// The adjoint at \p pointer, where a kernel can reach that of \p range.
  cudaError_t device_adjoint(buffer *owner, pointer_pair pointer,
                             byte_range range, char *&adjoint,
                             bool is_used = true) {
    adjoint = pointer.shadow;
    if (!owner)
      return cudaSuccess;
    CLAD_DETAIL_TRY(context_.buffers.adjoint_of(owner, pointer, adjoint));
    bool is_pinned = owner->parent->kind == memory_kind::pinned;
    std::ptrdiff_t shift = adjoint ? adjoint - pointer.primal : 0;
    char *inside = nearest_in(range, pointer.primal) + shift;
    // A stand-in that nothing uses would come back over those of its
    // neighbours.
    if (adjoint &&
        (!is_used || (!pointer.is_listed() && !is_pinned) ||
         context_.buffers.find(inside) || context_.buffers.find(inside - 1)))
      return cudaSuccess;
    if (adjoint &&
        (!is_pinned ||
         (context_.buffers.plain(owner->parent, pointer).is_listed() &&
          range.size() == owner->parent->bytes &&
          !owner->parent->roots.has_one_shift())))
      return refuse("needs an adjoint that the device cannot reach; put it in "
                    "the same kind of memory as its primal");

    // Pointers with one adjoint get one stand-in.
    for (const reach &r : reached_)
      if (pointer_pair other = r.settled();
          r.owner == owner && !other.shadow == !adjoint &&
          (!adjoint ||
           other.shadow - other.primal == pointer.shadow - pointer.primal) &&
          (r.range.overlaps(range) || !pointer.is_listed()))
        range = range.hull(r.range);
    auto s = std::find_if(
        stand_ins_.begin(), stand_ins_.end(), [&](const stand_in &other) {
          return other.shift == shift && other.range.holds(range);
        });
    char *first = address(range.begin);
    if (s == stand_ins_.end()) {
      s = stand_ins_.insert(s, {range, shift, nullptr});
      CLAD_DETAIL_TRY(context_.memory.allocate_zeroed(s->memory, range.size(),
                                                      any_device, first));
      if (shift)
        CLAD_DETAIL_TRY(cudaMemcpyAsync(s->memory, first + shift, range.size(),
                                        cudaMemcpyHostToDevice,
                                        context_.streams.current()));
    }
    adjoint = s->memory + (pointer.primal - address(s->range.begin));
    return cudaSuccess;
  }

  /// Puts the shadow of each pointer that the gradient loads into the adjoint
  /// of its table, unless the caller has.
  cudaError_t fill_tables() {
    for (const reach &r : reached_) {
      if (!r.table || r.cell.is_listed())
        continue;
      char *cell = nullptr, *shadow = nullptr;
      CLAD_DETAIL_TRY(device_adjoint(
          r.table, r.cell, byte_range::at(r.cell.primal, sizeof cell), cell));
      CLAD_DETAIL_TRY(device_adjoint(r.owner, r.settled(), r.range, shadow));
      if (std::exchange(r.table->outermost().links[cell], shadow) == shadow &&
          r.table->parent->kind == memory_kind::device && r.cell.shadow)
        continue;
      CLAD_DETAIL_TRY(
          context_.streams.on(device_of(cell), [&](cudaStream_t own) {
            return cudaMemcpyAsync(cell, &shadow, sizeof shadow,
                                   cudaMemcpyDefault, own);
          }));
    }
    return cudaSuccess;
  }

  std::vector<stand_in> stand_ins_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_KERNELS_CUH
