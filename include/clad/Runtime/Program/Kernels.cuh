//===- Kernels.cuh - Launches, and their adjoints ---------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_PROGRAM_KERNELS_CUH
#define CLAD_RUNTIME_PROGRAM_KERNELS_CUH

#include "clad/Runtime/Program/History.cuh"
#include "clad/Runtime/Program/Launched.cuh"
#include "clad/Runtime/Program/Routines.cuh"
#include "clad/Runtime/Program/Tables.cuh"

namespace clad::detail {

class kernel_launch : public step {
public:
  kernel_launch(program_context &context, const variable_table &variables,
                const launched_kernel &kernel, const launch_shape &shape,
                std::initializer_list<kernel_argument> arguments)
      : step({static_cast<cudaStream_t>(shape.stream), current_device()}),
        context_(context), variables_(variables), kernel_(kernel),
        shape_(shape), arguments_(arguments) {}

  /// Launches the user's kernel. The accesses may have moved its buffers.
  cudaError_t launch_primal(bool is_repeated = false) {
    std::vector<unsigned long long> words = moved_arguments();
    if (routine_)
      return routine_->run(words.data(), stream, is_repeated);
    if (captures_ || summary_.sums_exactly)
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
  cudaError_t survey(unsigned fingerprint, history &log, table_reader &tables) {
    const loaded_kernel *loaded = nullptr;
    if (find_kernel(kernel_.gradient, stream.device, loaded) != cudaSuccess)
      return survey_unseen();
    summary_ = kernel_summary(loaded->plan);
    if (summary_.fingerprint && summary_.fingerprint != fingerprint)
      return refuse("was differentiated for other host code, which must not "
                    "depend on __CUDA_ARCH__ through macros");
    is_repeatable = summary_.is_repeatable;
    retract_end_pointers();
    find_owners();
    for (const plan::use &use : summary_.uses)
      if (use.depth == 0)
        CLAD_DETAIL_TRY(survey_root(use, log, tables));

    for (long long i : summary_.selected)
      is_active_ |= arguments_[i].sum >= 0;
    for (const reach &r : reached_)
      is_active_ |= r.owner->is_varied && r.pointer.shadow;
    for (access &a : accesses) {
      a.needs &= is_active_;
      a.clobbers &= is_active_;
      if (context_.memory.share(a.target->device, stream.device) != cudaSuccess)
        return refuse("uses a buffer that belongs to another device, to which "
                      "its own has no peer access");
    }
    if (!routine_)
      choose_captures();
    for (const reach &r : reached_) {
      if (!is_active_ || !r.pointer.shadow)
        continue;
      context_.buffers.expect_adjoint(*r.owner, r.pointer);
      r.owner->is_varied |= r.is_written;
      if (r.is_written && !r.pointer.is_listed())
        r.owner->outputs.insert(r.pointer.primal);
    }
    return cudaSuccess;
  }

  cudaError_t repeat() override {
    return summary_.prints ? launch_twin()
                           : launch_primal(/*is_repeated=*/true);
  }

  bool has_seed() const override {
    return is_active_ &&
           std::any_of(reached_.begin(), reached_.end(), [](const reach &r) {
             return r.is_written &&
                    buffer_table::has_adjoint(r.owner, r.pointer);
           });
  }

  cudaError_t reverse() override {
    std::vector<unsigned long long> words = moved_arguments();
    if (auto numbers = std::count_if(
            summary_.selected.begin(), summary_.selected.end(),
            [&](long long i) { return !arguments_[i].is_pointer; }))
      CLAD_DETAIL_TRY(context_.sums.reserve(numbers));
    for (long long i : summary_.selected) {
      const kernel_argument &argument = arguments_[i];
      char *adjoint = nullptr;
      if (!argument.is_pointer)
        adjoint = static_cast<char *>(context_.sums.cell_of(argument.sum));
      else
        CLAD_DETAIL_TRY(
            device_adjoint(argument.owner, argument.pointer, adjoint));
      words.push_back(reinterpret_cast<unsigned long long>(adjoint));
      // The launcher would find no allocation behind a pointer that was freed.
      if (argument.owner && argument.owner->is_gone &&
          !place_of(argument.owner))
        words[i] = words.back();
    }
    CLAD_DETAIL_TRY(routine_ ? reverse_routine(words) : reverse_kernel(words));
    for (stand_in &s : stand_ins_) {
      if (s.home)
        CLAD_DETAIL_TRY(context_.download(s.home, s.memory, s.owner->bytes));
      context_.memory.release(s.memory);
    }
    return cudaSuccess;
  }

private:
  /// \p words are the arguments, and then the selected ones' adjoints.
  cudaError_t reverse_routine(const std::vector<unsigned long long> &words) {
    std::vector<char *> adjoints(arguments_.size());
    const unsigned long long *word = &words[arguments_.size()];
    for (long long i : summary_.selected) {
      const kernel_argument &a = arguments_[i];
      if (a.sum >= 0 || (a.owner && a.owner->is_varied))
        adjoints[i] = reinterpret_cast<char *>(*word);
      ++word;
    }
    CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    return routine_->reverse(words.data(), adjoints.data(), stream, context_);
  }

  cudaError_t reverse_kernel(std::vector<unsigned long long> &words) {
    std::vector<void *> variables;
    for (long long id : summary_.scratch) {
      char *adjoint = nullptr;
      if (buffer *b = variables_.find(id, stream.device))
        CLAD_DETAIL_TRY(device_adjoint(b, b->with_shadow(b->base), adjoint));
      variables.push_back(adjoint);
    }
    CLAD_DETAIL_TRY(fill_tables());
    std::vector<void *> addresses = addresses_of(words);
    CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    return context_.launch(kernel_.gradient, shape_.grid, shape_.block,
                           shape_.shared_bytes, stream, addresses.data(),
                           addresses.size(), variables.data());
  }

  /// A pointer whose adjoint the gradient uses.
  struct reach {
    buffer *owner;
    pointer_pair pointer;
    bool is_written;
    /// Where the kernel loads it from, if it does.
    buffer *table;
    pointer_pair cell;
  };

  /// Device memory for an adjoint that is pageable, or that nobody wants.
  struct stand_in {
    buffer *owner;
    char *home, *memory;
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

  cudaError_t launch_twin() {
    std::vector<unsigned long long> words = moved_arguments();
    for (const plan::use &use : summary_.uses) {
      if (!(use.flags & plan::use::captured))
        continue;
      const kernel_argument &a = arguments_[use.source];
      char *slot =
          a.owner ? std::exchange(touch(*a.owner).capture, nullptr) : nullptr;
      words.push_back(slot ? reinterpret_cast<unsigned long long>(
                                 slot + (a.pointer.primal - a.owner->base))
                           : 0);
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
    constexpr std::size_t least_bytes = 1 << 20;
    for (const plan::use &use : summary_.uses) {
      buffer *b = use.flags & plan::use::captured ? arguments_[use.source].owner
                                                  : nullptr;
      if (!b || b->bytes < least_bytes || b->is_fixed || !b->is_streamed)
        continue;
      access &a = touch(*b);
      auto names = std::count_if(
          arguments_.begin(), arguments_.end(),
          [&](const kernel_argument &other) { return other.owner == b; });
      a.can_capture = a.needs && !a.writes && names == 1;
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

  void find_owners() {
    for (kernel_argument &a : arguments_)
      a.owner = context_.buffers.find(a.pointer.primal);
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      // The end of a range must move with its start.
      kernel_argument &a = arguments_[i];
      if (a.pointer.primal && (!a.owner || !flags_of(i, 0)))
        for (const kernel_argument &other : arguments_)
          if (other.owner && other.owner->holds(a.pointer.primal - 1))
            a.owner = other.owner;
      if (a.pointer.primal && !a.owner)
        a.owner = context_.buffers.find(a.pointer.primal - 1);
      if (a.owner)
        a.owner->bind(a.pointer);
    }
  }

  /// Libraries hide some launches from the device pass, so there is no plan.
  cudaError_t survey_unseen() {
    cudaGetLastError();
    is_repeatable = false;
    find_owners();
    for (const kernel_argument &a : arguments_) {
      if (a.sum >= 0 || (a.owner && a.owner->is_varied))
        return refuse(
            "has no gradient, as its launch is hidden from the "
            "device pass; use Thrust in place of CUB's device-wide algorithms");
      if (a.owner)
        touch(*a.owner).writes = true;
    }
    return cudaSuccess;
  }

  cudaError_t survey_root(const plan::use &use, history &log,
                          table_reader &tables) {
    bool is_variable = use.source < 0;
    buffer *owner = is_variable ? variables_.find(use.source, stream.device)
                                : arguments_[use.source].owner;
    if (!owner && is_variable) {
      bool is_written = use.flags & plan::use::written;
      is_repeatable &= !is_written;
      if ((use.flags & plan::use::followed) ||
          (is_written && (use.flags & (plan::use::needed | plan::use::active))))
        return refuse("uses a variable that the host cannot name; declare it "
                      "outside any function");
      return cudaSuccess;
    }
    pointer_pair pointer = is_variable ? owner->with_shadow(owner->base)
                                       : arguments_[use.source].pointer;
    if (!owner)
      return pointer.primal ? refuse("is given a pointer that lies in no "
                                     "allocation of CUDA's")
                            : cudaSuccess;
    if ((use.flags & plan::use::constant) && pointer.shadow &&
        owner->outputs.count(pointer.primal))
      return refuse("is given a buffer that derivatives were written to under "
                    "another name; list both names");
    if ((use.flags & plan::use::unused) && (use.flags & plan::use::written))
      owner->outputs.insert(pointer.primal);
    note({owner, pointer, false, nullptr, {}}, use.flags, is_variable);
    if (!(use.flags & plan::use::followed))
      return cudaSuccess;
    std::set<buffer *> seen;
    return follow(use.source, 1, *owner, pointer, log, tables, seen);
  }

  void note(reach r, long long flags, bool is_fixed) {
    access &a = touch(*r.owner);
    r.is_written = flags & plan::use::written;
    a.reads |= flags & (plan::use::read | plan::use::followed);
    a.writes |= r.is_written;
    a.needs |= flags & plan::use::needed;
    // The launcher makes its own copy of what the arguments point to.
    a.clobbers |= is_fixed && (flags & plan::use::clobbered);
    r.owner->is_fixed |= is_fixed;
    if (flags & plan::use::active)
      reached_.push_back(r);
  }

  /// Notes what the pointers in \p table lead to, which are \p depth away.
  cudaError_t follow(long long source, long long depth, buffer &table,
                     pointer_pair start, history &log, table_reader &tables,
                     std::set<buffer *> &seen) {
    // Only the first level can have pointers at known places.
    std::ptrdiff_t first = table.base - start.primal,
                   last = first + table.bytes;
    if (depth == 1 && !flags_of(source, 1)) {
      std::ptrdiff_t end = 0;
      for (const plan::use &use : summary_.uses)
        if (use.source == source && use.depth == 1)
          end = std::max<std::ptrdiff_t>(end, use.offset + sizeof(char *));
      first = 0;
      last = std::min(last, end);
    }
    const std::vector<table_reader::entry> *entries = nullptr;
    CLAD_DETAIL_TRY(
        tables.read(log.latest(table), start + first, last - first, entries));
    for (const table_reader::entry &e : *entries) {
      long long offset = e.cell - start.primal,
                flags = flags_of(source, depth, offset);
      if (!flags)
        continue;
      pointer_pair pointer = e.target->with_shadow(e.pointer);
      note({e.target, pointer, false, &table, start + offset}, flags, true);
      if ((flags & plan::use::followed) && seen.insert(e.target).second)
        CLAD_DETAIL_TRY(
            follow(source, 2, *e.target, pointer, log, tables, seen));
    }
    return cudaSuccess;
  }

  /// The adjoint at \p pointer, where a kernel can reach it.
  cudaError_t device_adjoint(buffer *owner, pointer_pair pointer,
                             char *&adjoint) {
    adjoint = pointer.shadow;
    if (!owner)
      return cudaSuccess;
    CLAD_DETAIL_TRY(context_.buffers.adjoint_of(owner, pointer, adjoint));
    bool is_ours = !pointer.is_listed() && owner->kind != cudaMemoryTypeHost;
    if (adjoint && (is_ours || allocation_if_any(adjoint).bytes ||
                    allocation_if_any(adjoint - 1).bytes))
      return cudaSuccess;
    if (adjoint && owner->kind != cudaMemoryTypeHost)
      return refuse("needs an adjoint that the device cannot reach; put it in "
                    "the same kind of memory as its primal");

    std::ptrdiff_t offset = pointer.primal - owner->base;
    char *home = adjoint ? adjoint - offset : nullptr;
    auto s = std::find_if(stand_ins_.begin(), stand_ins_.end(),
                          [&](const stand_in &other) {
                            return other.owner == owner && other.home == home;
                          });
    if (s == stand_ins_.end()) {
      s = stand_ins_.insert(s, {owner, home, nullptr});
      CLAD_DETAIL_TRY(context_.memory.allocate_zeroed(s->memory, owner->bytes));
      if (home)
        CLAD_DETAIL_TRY(cudaMemcpyAsync(s->memory, home, owner->bytes,
                                        cudaMemcpyHostToDevice,
                                        context_.streams.current()));
    }
    adjoint = s->memory + offset;
    return cudaSuccess;
  }

  /// Puts the shadow of each pointer that the gradient loads into the adjoint
  /// of its table, unless the caller has.
  cudaError_t fill_tables() {
    for (const reach &r : reached_) {
      if (!r.table || r.cell.is_listed())
        continue;
      char *cell = nullptr, *shadow = nullptr;
      CLAD_DETAIL_TRY(device_adjoint(r.table, r.cell, cell));
      CLAD_DETAIL_TRY(device_adjoint(r.owner, r.pointer, shadow));
      if (std::exchange(r.table->links[cell], shadow) == shadow &&
          r.table->kind == cudaMemoryTypeDevice && r.cell.shadow)
        continue;
      CLAD_DETAIL_TRY(
          context_.streams.on(device_of(cell), [&](cudaStream_t own) {
            return cudaMemcpyAsync(cell, &shadow, sizeof shadow,
                                   cudaMemcpyDefault, own);
          }));
    }
    return cudaSuccess;
  }

  program_context &context_;
  const variable_table &variables_;
  const launched_kernel &kernel_;
  const library_routine *routine_ = routine_for(kernel_.primal);
  launch_shape shape_;
  std::vector<kernel_argument> arguments_;
  kernel_summary summary_;
  std::vector<reach> reached_;
  std::vector<stand_in> stand_ins_;
  bool is_active_ = false, captures_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_PROGRAM_KERNELS_CUH
