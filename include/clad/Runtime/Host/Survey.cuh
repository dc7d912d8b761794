//===- Survey.cuh - What a launch is going to touch -------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_SURVEY_CUH
#define CLAD_RUNTIME_HOST_SURVEY_CUH

#include "clad/Runtime/Host/Launched.cuh"
#include "clad/Runtime/Host/Tables.cuh"

namespace clad::detail {

class surveyed_launch : public stream_step {
public:
  surveyed_launch(program_context &context, const variable_table &variables,
                  const launched_kernel &kernel, const launch_shape &shape,
                  std::vector<kernel_argument> arguments)
      : stream_step(context, {static_cast<cudaStream_t>(shape.stream),
                              current_device()}),
        variables_(variables), kernel_(kernel), shape_(shape),
        arguments_(std::move(arguments)) {
    name = kernel.gradient.name;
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

  bool is_active() const { return is_active_; }

protected:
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

  std::size_t threads() const {
    return std::size_t{shape_.grid.x} * shape_.grid.y * shape_.grid.z *
           shape_.block.x * shape_.block.y * shape_.block.z;
  }

  cudaError_t refuse(const char *why) const {
    return context_.refuse("kernel '" + std::string(kernel_.gradient.name) +
                           "' " + why);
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

  const variable_table &variables_;
  const launched_kernel &kernel_;

  launch_shape shape_;
  std::vector<kernel_argument> arguments_;
  kernel_summary summary_;
  std::vector<reach> reached_;
  int shared_limit_ = 0;
  bool is_active_ = false, captures_ = false;

private:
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
    if ((use.flags & plan::use::read) &&
        !std::exchange(owner->has_reader, true)) {
      owner->reader = name;
      owner->parameter =
          is_variable ? "a variable" : kernel_.scalars[use.source].name;
    }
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
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_SURVEY_CUH
