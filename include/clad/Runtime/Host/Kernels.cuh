//===- Kernels.cuh - Launches, and their derivatives ------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_KERNELS_CUH
#define CLAD_RUNTIME_HOST_KERNELS_CUH

#include "clad/Runtime/Host/Launched.cuh"
#include "clad/Runtime/Host/Tables.cuh"

namespace clad::detail {

class kernel_launch : public stream_step {
public:
  kernel_launch(program_context &context, const variable_table &variables,
                const launched_kernel &kernel, const launch_shape &shape,
                std::vector<kernel_argument> arguments)
      : stream_step(context, {static_cast<cudaStream_t>(shape.stream),
                              current_device()}),
        variables_(variables), kernel_(kernel), shape_(shape),
        arguments_(std::move(arguments)) {}

  /// Launches the user's kernel. The accesses may have moved its buffers.
  cudaError_t launch_primal() {
    std::vector<unsigned long long> words = moved_arguments();
    if (captures_ || record_bytes || summary_.sums_exactly ||
        kernel_.primal == kernel_.twin)
      return launch_twin();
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

  /// Finds out what it touches, before it runs.
  cudaError_t survey(unsigned fingerprint, table_reader &tables) {
    const loaded_kernel *loaded = nullptr;
    if (find_kernel(kernel_.gradient, stream.device, loaded) != cudaSuccess)
      return survey_unseen();
    summary_ = kernel_summary(loaded->plan);
    shared_limit_ = loaded->shared_limit;
    if (summary_.fingerprint && summary_.fingerprint != fingerprint)
      return refuse("was differentiated for other host code, which must not "
                    "depend on __CUDA_ARCH__ through macros");
    if (summary_.arguments != arguments_.size())
      return refuse("fetches from textures only under __CUDA_ARCH__; take that "
                    "test away");
    is_repeatable = summary_.is_repeatable;
    retract_end_pointers();
    std::vector<unsigned long long> words = moved_arguments();
    std::vector<void *> addresses = addresses_of(words);
    launch_ranges ranges(loaded->plan, shape_.grid, shape_.block,
                         addresses.data());
    CLAD_DETAIL_TRY(until_settled([&] {
      find_owners(&ranges);
      for (const plan::use &use : summary_.uses)
        if (use.flags & plan::use::hidden)
          CLAD_DETAIL_TRY(survey_hidden(use));
        else if (use.depth == 0 && (use.flags & ~plan::use::of_address))
          CLAD_DETAIL_TRY(survey_root(use, tables));
      return cudaSuccess;
    }));

    if (!context_.names.end_step())
      return refuse(name_check::problem);

    for (long long i : summary_.selected)
      is_active_ |= arguments_[i].is_varied_number();
    for (const reach &r : reached_)
      is_active_ |= r.owner->is_varied && r.pointer.shadow;
    for (access &a : accesses) {
      a.needs &= is_active_;
      a.clobbers &= is_active_;
      if (context_.memory.share(a.target->parent->device, stream.device) !=
          cudaSuccess)
        return refuse("uses a buffer that belongs to another device, to which "
                      "its own has no peer access");
    }
    note_written_sets(ranges, words);
    choose_captures();
    if (is_active_)
      record_bytes = summary_.record_bytes * threads();
    for (const reach &r : reached_) {
      if (!is_active_ || !r.pointer.shadow)
        continue;
      if (r.is_found)
        r.owner->parent->roots.note_found(r.pointer.primal, r.is_written);
      if (!r.is_found || !r.owner->parent->roots.has_listed())
        context_.buffers.expect_adjoint(*r.owner, r.pointer);
      r.owner->is_varied |= r.is_written;
    }
    return cudaSuccess;
  }

  log_status prepare() override {
    return is_independent() ? context_.streams.before_primal(stream)
                            : context_.streams.before_own(stream);
  }
  bool knows_stale_adjoints() const override { return !finds_pointers(); }

  log_status repeat() override {
    CLAD_DETAIL_TRY(stream_step::prepare());
    return summary_.prints ? launch_twin() : launch_primal();
  }

  bool is_active() const { return is_active_; }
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
  std::size_t threads() const {
    return std::size_t{shape_.grid.x} * shape_.grid.y * shape_.grid.z *
           shape_.block.x * shape_.block.y * shape_.block.z;
  }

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

  void note_written_sets(const launch_ranges &ranges,
                         const std::vector<unsigned long long> &words) {
    auto launch = reinterpret_cast<unsigned long long>(&kernel_);
    for (long long axis = 0; axis < 6; ++axis)
      launch = written_set::mixed(launch, ranges.extent(axis));
    for (const long long *word = summary_.written; *word >= 0;) {
      written_set set(word, ranges, words.data(), launch);
      kernel_argument &a = arguments_[set.position];
      if (!a.owner || a.is_retracted)
        continue;
      a.is_overwritten = set.bytes == ranges.of(set.position).touched().size();
      access &target = touch(*a.owner);
      target.writes_all |= target.writes && set.bytes >= a.owner->bytes;
      if (set.pattern && names_of(*a.owner) == 1 && !a.owner->is_fixed)
        target.pattern = written_set::mixed(set.pattern, a.bits);
    }
  }

  std::ptrdiff_t names_of(const buffer &b) const {
    return std::count_if(
        arguments_.begin(), arguments_.end(),
        [&](const kernel_argument &a) { return a.owner == &b; });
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
    CLAD_DETAIL_TRY(context_.launch(
        kernel_.gradient, shape_.grid, shape_.block, shape_.shared_bytes,
        stream, addresses.data(), words.size(),
        {variables.data(), is_forward ? nullptr : &context_.memory.narrow_sums,
         nullptr, find_shortcuts(words)}));
    for (stand_in &s : stand_ins_) {
      if (s.shift)
        CLAD_DETAIL_TRY(context_.download(address(s.range.begin) + s.shift,
                                          s.memory, s.range.size()));
      context_.memory.release(s.memory);
    }
    return cudaSuccess;
  }

  /// A pointer whose adjoint the gradient uses.
  struct reach {
    buffer *owner;
    pointer_pair pointer;
    /// The addresses that the kernel may touch through it.
    byte_range range;
    /// Whether it is no argument, and so came without a shadow.
    bool is_found;
    /// Where the kernel loads it from, if it does.
    buffer *table = nullptr;
    pointer_pair cell = {};
    bool is_written = false;

    /// In the reverse sweep.
    pointer_pair settled() const {
      return is_found ? owner->parent->roots.with_shadow(pointer.primal)
                      : pointer;
    }
    char *inside() const { return nearest_in(range, pointer.primal); }
  };

  /// Device memory for an adjoint that is pageable, or that nobody wants.
  struct stand_in {
    /// Of the primal, and from there to the pageable adjoint, or 0.
    byte_range range;
    std::ptrdiff_t shift;
    char *memory;
  };

  cudaError_t refuse(const char *why) const {
    return context_.refuse("kernel '" + std::string(kernel_.gradient.name) +
                           "' " + why);
  }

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

  cudaError_t launch_twin() {
    if (shape_.shared_bytes)
      CLAD_DETAIL_TRY(prepare_twin());
    std::vector<unsigned long long> words = moved_arguments();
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

  /// The twin may round differently, so the choice does not depend on the
  /// budget.
  void choose_captures() {
    constexpr std::size_t word = 16, most_words = 4, most_threads = 1 << 29;
    for (const plan::use &use : summary_.uses) {
      buffer *b = use.flags & plan::use::captured ? arguments_[use.source].owner
                                                  : nullptr;
      if (!b || b->bytes > most_words * word * threads() ||
          threads() > most_threads || b->range().begin % word ||
          b->parent->kind != memory_kind::device || b->is_fixed ||
          !b->is_streamed)
        continue;
      access &a = touch(*b);
      a.can_capture = a.needs && !a.writes && names_of(*b) == 1;
      captures_ |= a.can_capture;
    }
  }

  static std::vector<void *>
  addresses_of(std::vector<unsigned long long> &words) {
    std::vector<void *> addresses;
    addresses.reserve(words.size() + 1);
    for (unsigned long long &word : words)
      addresses.push_back(&word);
    return addresses;
  }

  std::vector<unsigned long long> moved_arguments() const {
    std::vector<unsigned long long> words;
    words.reserve(2 * arguments_.size());
    for (const kernel_argument &a : arguments_)
      words.push_back(a.owner ? reinterpret_cast<unsigned long long>(
                                    moved(a.owner, a.pointer.primal))
                              : a.bits);
    return words;
  }

  /// The flags of what is \p depth pointers away from \p source, the first of
  /// them at \p offset.
  long long flags_of(long long source, long long depth,
                     long long offset = -1) const {
    long long flags = 0;
    for (const plan::use &use : summary_.uses)
      if (use.source == source && use.depth == depth &&
          (use.offset < 0 || use.offset == offset))
        flags |= use.flags;
    return flags;
  }

  void retract_end_pointers() {
    for (const plan::use &use : summary_.uses) {
      if (!(use.flags & plan::use::retracted))
        continue;
      kernel_argument &a = arguments_[use.source];
      a.is_retracted = a.pointer.primal;
      a.pointer = a.pointer + -std::ptrdiff_t{a.is_retracted};
      a.bits -= a.is_retracted;
    }
  }

  /// Runs \p survey again while it merges buffers, as it may hold old ones.
  template <class Survey> cudaError_t until_settled(Survey survey) {
    std::size_t merged = 0;
    do {
      merged = context_.buffers.ended.size();
      accesses.clear();
      reached_.clear();
      context_.names.drop_step();
      CLAD_DETAIL_TRY(survey());
    } while (merged != context_.buffers.ended.size());
    return cudaSuccess;
  }

  /// Without \p ranges, the kernel may touch anything.
  void find_owners(const launch_ranges *ranges) {
    constexpr byte_range anywhere = {-byte_range::unbounded,
                                     byte_range::unbounded};
    buffer_table &buffers = context_.buffers;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      kernel_argument &a = arguments_[i];
      char *pointer = a.pointer.primal;
      if (!pointer)
        continue;
      footprint used = ranges ? ranges->of(i) : footprint{anywhere, anywhere};
      known_allocation *parent = owner_of(
          pointer, used.touched(), [&](char *p) { return buffers.find(p); });
      if (!parent)
        continue;
      used = used + pointer;
      if (ranges)
        context_.names.add(used, buffers.plain(parent, a.pointer), a.flows,
                           parent->range());
      buffers.bind(*parent, a.pointer, used);
      a.range = part_in(parent->range(), used.touched(), pointer);
      // If the kernel puts it into a table, it must not be moved in a replay.
      a.owner = flags_of(i, 0) & plan::use::stored
                    ? &buffers.fix(*parent)
                    : &buffers.cover(*parent, a.range);
      a.owner->is_varied |= a.pointer.is_listed();
    }
    for (const plan::use &use : summary_.uses)
      if (use.source >= 0 && use.depth == 0 &&
          (use.flags & plan::use::compared))
        join_compared(arguments_[use.source],
                      !(use.flags & ~plan::use::of_address));
  }

  /// Pointers that the kernel compares or subtracts must move together. One
  /// that \p is_bound only marks an end, which may lie in another allocation.
  void join_compared(kernel_argument &a, bool is_bound) {
    for (std::size_t i = 0; i < arguments_.size() && a.pointer.primal; ++i) {
      const kernel_argument &other = arguments_[i];
      if (&other == &a || !other.owner ||
          !(flags_of(i, 0) & plan::use::compared))
        continue;
      known_allocation &parent = *other.owner->parent;
      if (a.owner && a.owner->parent == &parent)
        a.owner = &context_.buffers.cover(parent, a.range.hull(other.range));
      else if (is_bound && parent.holds(a.pointer.primal - 1))
        a.owner = other.owner;
    }
  }

  /// Libraries hide some launches from the device pass, so there is no plan.
  cudaError_t survey_unseen() {
    cudaGetLastError();
    is_repeatable = false;
    find_owners(nullptr);
    for (const kernel_argument &a : arguments_) {
      if (a.is_varied_number() || (a.owner && a.owner->is_varied))
        return refuse(
            "has no gradient, as its launch is hidden from the "
            "device pass; use an algorithm of CUB or Thrust that has one");
      if (a.owner)
        touch(*a.owner).writes = true;
    }
    return cudaSuccess;
  }

  /// The gradient and a replay find such memory where it is.
  cudaError_t survey_hidden(const plan::use &use) {
    char *pointer = hidden_pointer(arguments_[use.source].bits, use.flags);
    known_allocation *parent = context_.buffers.find(pointer);
    if (!parent)
      return cudaSuccess;
    if (!context_.names.is_constant(pointer) ||
        parent->roots.with_shadow(pointer).is_listed())
      return refuse(name_check::hidden);
    access &a = touch(context_.buffers.fix(*parent));
    a.reads = a.needs = true;
    return cudaSuccess;
  }

  cudaError_t survey_root(const plan::use &use, table_reader &tables) {
    bool is_variable = use.source < 0;
    buffer *owner = is_variable ? variables_.find(use.source, stream.device)
                                : arguments_[use.source].owner;
    if (!owner && is_variable) {
      bool is_written = use.flags & plan::use::written;
      is_repeatable &= !is_written;
      bool is_lost =
          (use.flags & plan::use::followed) ||
          (is_written && (use.flags & (plan::use::needed | plan::use::active)));
      if (context_.is_forward ? use.flags & plan::use::active : is_lost)
        return refuse("uses a variable that the host cannot name; declare it "
                      "outside any function");
      return cudaSuccess;
    }
    if (!owner)
      return arguments_[use.source].pointer.primal &&
                     (!context_.is_forward || (use.flags & plan::use::active))
                 ? refuse("is given a pointer that lies in no allocation of "
                          "CUDA's")
                 : cudaSuccess;
    reach r = is_variable ? found(*owner->parent, owner->base)
                          : reach{owner, arguments_[use.source].pointer,
                                  arguments_[use.source].range, false};
    if (is_variable)
      add_name(r, use.flags, variables_.flows_of(use.source));
    note(r, use.flags);
    if (!(use.flags & plan::use::followed))
      return cudaSuccess;
    std::set<buffer *> seen;
    return follow(use.source, 1, r, tables, seen);
  }

  /// The kernel finds \p pointer by itself, and may go anywhere from there.
  reach found(known_allocation &parent, char *pointer) {
    buffer &b = context_.buffers.fix(parent);
    b.is_varied |= parent.roots.has_listed();
    return {&b, parent.roots.with_shadow(pointer), b.range(), true};
  }

  /// Of a pointer that the kernel finds, or a variable.
  void add_name(const reach &r, long long flags, unsigned flows) {
    const known_allocation &parent = *r.owner->parent;
    pointer_pair pointer = r.pointer;
    if (parent.roots.has_listed() && !parent.roots.is_root(pointer.primal))
      pointer.shadow = nullptr;
    context_.names.add({flags & plan::use::read ? r.range : byte_range(),
                        flags & plan::use::written ? r.range : byte_range()},
                       pointer, flows, r.table ? byte_range() : r.range);
  }

  void note(reach r, long long flags) {
    access &a = touch(*r.owner);
    r.is_written = flags & plan::use::written;
    a.reads |= flags & (plan::use::read | plan::use::followed);
    a.writes |= r.is_written;
    a.needs |= flags & plan::use::needed;
    // The launcher makes its own copy of what the arguments point to.
    a.clobbers |= r.is_found && (flags & plan::use::clobbered);
    if (flags & plan::use::active)
      reached_.push_back(r);
  }

  /// Notes what the pointers in \p table lead to, which are \p depth away.
  cudaError_t follow(long long source, long long depth, const reach &table,
                     table_reader &tables, std::set<buffer *> &seen) {
    pointer_pair start = table.pointer;
    std::ptrdiff_t first = address(table.range.begin) - start.primal,
                   last = address(table.range.end) - start.primal;
    first += -first & (sizeof(char *) - 1);
    // Only the first level can have pointers at known places.
    if (depth == 1 && !flags_of(source, 1)) {
      std::ptrdiff_t end = 0;
      for (const plan::use &use : summary_.uses)
        if (use.source == source && use.depth == 1)
          end = std::max<std::ptrdiff_t>(end, use.offset + sizeof(char *));
      first = std::max<std::ptrdiff_t>(first, 0);
      last = std::min(last, end);
    }
    if (first >= last)
      return cudaSuccess;
    const std::vector<table_reader::entry> *entries = nullptr;
    CLAD_DETAIL_TRY(tables.read(*table.owner, start + first, last - first,
                                table.inside(), entries));
    for (const table_reader::entry &e : *entries) {
      long long offset = e.cell - start.primal,
                flags = flags_of(source, depth, offset);
      if (!flags)
        continue;
      reach r = found(*e.target, e.pointer);
      r.table = table.owner;
      r.cell = start + offset;
      note(r, flags);
      add_name(r, flags,
               (source < 0 ? variables_.flows_of(source)
                           : arguments_[source].flows) >>
                   flow::beyond);
      if ((flags & plan::use::followed) && seen.insert(r.owner).second)
        CLAD_DETAIL_TRY(follow(source, 2, r, tables, seen));
    }
    return cudaSuccess;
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

  const variable_table &variables_;
  const launched_kernel &kernel_;

  launch_shape shape_;
  std::vector<kernel_argument> arguments_;
  kernel_summary summary_;
  std::vector<reach> reached_;
  std::vector<stand_in> stand_ins_;
  int shared_limit_ = 0;
  bool is_active_ = false, captures_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_KERNELS_CUH
