//===- LaunchCheck.cuh - Holds a launch against a kernel's plan -*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_LAUNCHCHECK_CUH
#define CLAD_RUNTIME_LAUNCH_LAUNCHCHECK_CUH

#include "clad/Runtime/Launch/Allocations.cuh"
#include "clad/Runtime/Launch/Ranges.h"

#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace clad::detail {

/// A pointer, and the addresses that a launch touches through it.
class pointer_use {
public:
  const char *start = nullptr;
  footprint bytes;
  /// All of those.
  byte_range touched;

  pointer_use() = default;
  /// With \p size, no more than that many bytes can be reached from \p pointer.
  pointer_use(const char *pointer, const footprint &offsets,
              const std::size_t *size = nullptr)
      : start(pointer), bytes(pointer ? offsets + pointer : footprint()),
        touched(bytes.touched()) {
    if (!size)
      return;
    extent_ = byte_range::at(pointer, *size);
    touched = touched.clipped(*extent_);
  }

  /// Its allocation. It is empty if CUDA knows of none.
  byte_range extent() const {
    if (!extent_) {
      allocation found = allocation_of(anchor());
      extent_ = byte_range::at(found.base, found.bytes);
    }
    return *extent_;
  }
  /// The part of \p range that can be reached through it.
  byte_range within_reach(byte_range range) const {
    return extent().empty() ? range : range.clipped(extent());
  }

  /// The address in the allocation that is nearest to the pointer. That itself
  /// may point past the end, or before an array that counts from 1.
  const char *anchor() const {
    auto address = reinterpret_cast<long long>(start);
    if (touched.empty())
      return nullptr;
    return start +
           (std::clamp(address, touched.begin, touched.end - 1) - address);
  }

  /// What \p mine, of this pointer, and \p theirs, of \p other, may share.
  byte_range shared(byte_range mine, const pointer_use &other,
                    byte_range theirs) const {
    byte_range common = mine.clipped(theirs);
    if (common.empty() || bytes.interleaves(other.bytes) ||
        extent().begin != other.extent().begin)
      return {};
    return within_reach(common);
  }

private:
  mutable std::optional<byte_range> extent_;
};

/// Runs the code of a plan on the shape and the arguments of one launch.
class launch_check {
public:
  struct buffer {
    pointer_use primal, adjoint;
    long long flags;
    /// Of the primal's pointer, among the arguments. A variable has none.
    void *place;
    bool has_scratch = false;
    /// The position of its adjoint among the arguments, if it has one.
    long long position = -1;
  };

  struct variant {
    /// Whether all that this kernel assumes is true.
    bool suits = false;
    long long tape_bytes = 0;
    /// The position of each replicable adjoint, and the size of its reals.
    std::vector<std::pair<unsigned, unsigned>> replicable = {};
    /// The numbers of those among them that may go into shared memory.
    std::vector<unsigned> tables = {};
    std::vector<plan::wide_sum> wide_sums = {};
    /// By the position of an adjoint; see plan::covers and plan::changes_seed.
    std::map<long long, long long> covered = {};
    std::vector<long long> changed_seeds = {};
    /// The operands of each plan::may_keep_seed.
    std::vector<std::pair<long long, bool>> keepable_seeds = {};
  };

  /// The primal's pointer and what it touches, or null and a variable's size.
  struct scratch_need {
    const char *start;
    byte_range bytes;
  };

  std::vector<buffer> buffers;
  variant variants[variant_count];
  /// Of a backward: what the primal is sure to read, and the adjoints of
  /// values.
  bool is_backward = false;
  unsigned normalised = 0;
  variant primal;
  std::vector<byte_range> values;
  /// Why there can be no gradient, if that is so.
  const char *error = nullptr;
  std::vector<scratch_need> scratch;
  /// The addresses of the adjoints that the launch may update.
  std::vector<byte_range> updated;
  /// Where the general kernel must watch its accesses, and their least size.
  std::vector<byte_range> watched;
  long long watched_element = sizeof(double);

  /// \p tensors has the size of each argument's buffer, if the caller knows
  /// those and that none which is written overlaps another.
  launch_check(const kernel_plan &kernel, int device, dim3 grid, dim3 block,
               void *const *arguments, const std::size_t *tensors = nullptr)
      : kernel_(kernel), ranges_(kernel, grid, block, arguments),
        next_(ranges_.instructions()), arguments_(arguments), tensors_(tensors),
        device_(device), are_distinct_(tensors) {
    constexpr std::size_t usual_pointers = 8;
    buffers.reserve(usual_pointers);
    updated.reserve(usual_pointers);
    while (*next_ != plan::end)
      run(static_cast<plan::instruction>(operand()));
    if (are_tangents_)
      updated.clear();
  }

  /// Refuses an adjoint that is a primal which has \p flag.
  void keep_adjoints_out_of(plan::pointer_flag flag) {
    if (tensors_)
      return;
    for (const buffer &a : buffers)
      for (const buffer &b : buffers)
        if (a.adjoint.start == b.primal.start && (b.flags & flag) &&
            !a.adjoint.shared(a.adjoint.touched, b.primal, b.primal.touched)
                 .empty())
          error = "one buffer is passed both as an argument and as an adjoint "
                  "or tangent; give that a buffer of its own";
  }

private:
  long long operand() { return *next_++; }

  void add_coverage() {
    long long position = operand(), bytes = ranges_.value(operand()).low;
    for (long long count = operand(); count > 0; --count) {
      ++next_;
      bytes = ranges_.meets(next_) ? bytes : 0;
    }
    current_->covered[position] = bytes;
  }

  void add_alignment() {
    long long position = operand(), bytes = operand();
    for (const buffer &b : buffers)
      current_->suits &= b.position != position ||
                         (b.adjoint.start - b.primal.start) % bytes == 0;
  }

  const char *pointer_at(long long argument, long long offset = 0) const {
    const char *pointer = nullptr;
    std::memcpy(&pointer, static_cast<char *>(arguments_[argument]) + offset,
                sizeof pointer);
    return pointer;
  }

  void add_adjoint(const pointer_use &adjoint) {
    if (!adjoint.anchor())
      return;
    if (adjoint.extent().empty() && is_out_of_reach(adjoint.anchor(), device_))
      error = "an adjoint or tangent is in host memory, which the GPU cannot "
              "reach; allocate it with cudaMalloc or cudaMallocManaged, also "
              "for an argument that is passed by value";
    updated.push_back(adjoint.within_reach(adjoint.touched));
  }

  /// Whether __restrict__ says that neither touches what the other writes. It
  /// says nothing of bytes that are only read.
  static bool is_promised(const buffer &a, const buffer &b) {
    return ((a.flags | b.flags) & plan::restricted) &&
           a.primal.start != b.primal.start;
  }

  /// Whether the tuned kernel can take \p a and \p b to be distinct objects.
  static bool are_apart(const buffer &a, const buffer &b) {
    if (!a.primal.touched.overlaps(b.primal.touched) &&
        !a.adjoint.touched.overlaps(b.adjoint.touched))
      return true;
    auto meet = [](const pointer_use &x, byte_range of_x, const pointer_use &y,
                   byte_range of_y) {
      return !x.shared(of_x, y, of_y).empty();
    };
    const footprint &p = a.primal.bytes, &q = b.primal.bytes;
    const footprint &dp = a.adjoint.bytes, &dq = b.adjoint.bytes;
    if (!is_promised(a, b) &&
        (meet(a.primal, p.written, b.primal, q.touched()) ||
         meet(a.primal, p.touched(), b.primal, q.written)))
      return false;
    if ((a.flags & b.flags & plan::active) &&
        meet(a.primal, p.read, b.primal, q.read))
      return false;
    // Adjoints are laid out as their primals are.
    if (is_promised(a, b) && a.adjoint.start != b.adjoint.start &&
        !(dp.touched().is_bounded() && dq.touched().is_bounded()))
      return !meet(a.adjoint, dp.read, b.adjoint, dq.read);
    return !meet(a.adjoint, dp.touched(), b.adjoint, dq.touched());
  }

  void add_pointer() {
    long long argument = operand(), offset = operand(), adjoint = operand();
    footprint offsets = ranges_.of(argument, offset);
    const std::size_t *size = tensors_ ? &tensors_[argument] : nullptr;
    buffer added = {{pointer_at(argument, offset), offsets, size},
                    {},
                    operand(),
                    static_cast<char *>(arguments_[argument]) + offset};
    if (adjoint >= 0 && added.primal.start) {
      added.position = adjoint;
      added.adjoint = {pointer_at(adjoint), offsets, size};
      if (!added.adjoint.start)
        error = "an adjoint pointer is null";
      if ((added.flags & plan::active) || is_backward)
        add_adjoint(added.adjoint);
    }
    for (std::size_t i = 0; i < buffers.size() && !are_distinct_; ++i)
      if (buffers[i].place)
        are_apart_ = are_apart_ && are_apart(added, buffers[i]);
    buffers.push_back(added);
  }

  void add_scratch() {
    const pointer_use &last = buffers.back().primal;
    buffers.back().has_scratch = true;
    if (last.anchor() && last.extent().empty())
      error = "a scratch buffer was not allocated by CUDA, so its size is "
              "unknown; list it in the request and pass its adjoint";
    scratch.push_back({last.start, last.within_reach(last.touched)});
  }

  /// Whether each byte that the two share has one adjoint.
  static bool share_adjoints(const buffer &a, const buffer &b) {
    if (a.adjoint.start && b.adjoint.start)
      return a.adjoint.start - a.primal.start ==
             b.adjoint.start - b.primal.start;
    return a.has_scratch && b.has_scratch && a.place && b.place;
  }

  void add_flow(long long from, long long to, long long bytes,
                long long flags) {
    byte_range common;
    if (from < 0 || to < 0) {
      const pointer_use &seen = buffers[std::max(from, to)].primal;
      common =
          seen.within_reach(from < 0 ? seen.bytes.read : seen.bytes.written);
    } else if ((flags & plan::dropped) ||
               !share_adjoints(buffers[from], buffers[to])) {
      const pointer_use &a = buffers[from].primal, &b = buffers[to].primal;
      if (!is_promised(buffers[from], buffers[to]))
        common = a.shared(a.bytes.written, b, b.bytes.read);
      if (a.start == b.start && (flags & plan::must_differ) && !common.empty())
        error = "one buffer is passed both for a listed parameter and for one "
                "that is not, and derivatives pass between them; list both";
    }
    if (common.empty())
      return;
    if (!common.is_bounded())
      error = "two buffers may overlap, and CUDA does not know their sizes; "
              "allocate them with CUDA, or declare them __restrict__";
    are_apart_ = false;
    watched.push_back(common);
    watched_element = std::min(watched_element, bytes);
  }

  void run(plan::instruction instruction) {
    switch (instruction) {
    case plan::end:
      return;
    case plan::pointer:
      return add_pointer();
    case plan::named: {
      const volatile void *address = kernel_.variables[operand()];
      byte_range whole = {0, operand()};
      pointer_use use(static_cast<const char *>(const_cast<void *>(address)),
                      {whole, whole});
      return buffers.push_back({use, {}, 0, nullptr});
    }
    case plan::scratch:
      return add_scratch();
    case plan::variable:
      return scratch.push_back({nullptr, {0, operand()}});
    case plan::required: {
      const char *adjoint = pointer_at(operand());
      if (!adjoint)
        error = "an adjoint pointer is null";
      byte_range bytes = {0, operand()};
      if (is_backward)
        values.push_back(bytes + adjoint);
      return add_adjoint({adjoint, {bytes, {}}});
    }
    case plan::loads_adjoints:
      return updated.push_back({0, byte_range::unbounded});
    case plan::texture: {
      long long argument = operand(), offset = operand();
      cudaTextureDesc how = {};
      if (auto texture = reinterpret_cast<cudaTextureObject_t>(
              pointer_at(argument, offset)))
        cudaGetTextureObjectTextureDesc(&how, texture);
      normalised |= unsigned{how.normalizedCoords != 0} << operand();
      return;
    }
    case plan::tangents:
      are_tangents_ = true;
      return;
    case plan::flow: {
      long long from = operand(), to = operand(), bytes = operand();
      return add_flow(from, to, bytes, operand());
    }
    case plan::all_flows: {
      long long bytes = operand(), count = buffers.size();
      for (long long pair = 0; pair < count * count; ++pair)
        if (pair / count != pair % count)
          add_flow(pair / count, pair % count, bytes, 0);
      return;
    }
    case plan::replicable: {
      long long argument = operand();
      current_->replicable.emplace_back(argument, operand());
      return;
    }
    case plan::table:
      return current_->tables.push_back(operand());
    case plan::variant: {
      long long number = operand();
      current_ = &variants[number];
      current_->suits = number == general_kernel ||
                        (number == tuned_kernel || number == cautious_kernel
                             ? are_apart_
                             : variants[tuned_kernel].suits);
      return;
    }
    case plan::wide:
      return current_->wide_sums.push_back(
          {operand(), operand(), operand(), operand()});
    case plan::distinct:
      are_distinct_ = true;
      return;
    case plan::dimension_is: {
      long long axis = operand();
      current_->suits &= ranges_.extent(axis) == operand();
      return;
    }
    case plan::argument_is: {
      long long argument = operand(), bytes = operand(), bits = operand();
      current_->suits &= std::memcmp(arguments_[argument], &bits, bytes) == 0;
      return;
    }
    case plan::holds:
      current_->suits &= ranges_.meets(next_);
      return;
    case plan::backward:
      is_backward = true;
      return;
    case plan::covers:
      return add_coverage();
    case plan::aligned:
      return add_alignment();
    case plan::may_keep_seed: {
      long long position = operand();
      current_->keepable_seeds.emplace_back(position, operand());
      return;
    }
    case plan::tapes: {
      long long bytes = ranges_.value(operand()).high;
      current_->tape_bytes =
          bytes < std::numeric_limits<int>::max() ? bytes : 0;
      return;
    }
    case plan::changes_seed:
      return current_->changed_seeds.push_back(operand());
    }
  }

  const kernel_plan &kernel_;
  launch_ranges ranges_;
  variant *current_ = &primal;
  const long long *next_;
  void *const *arguments_;
  const std::size_t *tensors_;
  int device_;
  bool are_apart_ = true, are_distinct_, are_tangents_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_LAUNCHCHECK_CUH
