//===- LaunchCheck.cuh - Holds a launch against a kernel's plan -*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCHCHECK_CUH
#define CLAD_RUNTIME_LAUNCHCHECK_CUH

#include "clad/Runtime/Allocations.cuh"
#include "clad/Runtime/Plan.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace clad::detail {

/// Runs the code of a plan on the shape and the arguments of one launch.
class launch_check {
public:
  struct region {
    const char *start = nullptr;
    allocation extent;
  };
  struct buffer {
    region primal, adjoint;
    long long flags;
    void *place; ///< Of the primal's pointer, among the arguments.
  };

  struct variant {
    /// Whether all that this kernel assumes is true.
    bool suits;
    /// The position of each replicable adjoint, and the size of its reals.
    std::vector<std::pair<unsigned, unsigned>> replicable = {};
    /// The numbers of those among them that may go into shared memory.
    std::vector<unsigned> tables = {};
  };

  std::vector<buffer> buffers;
  variant tuned = {true}, large = {false};
  /// Why there can be no gradient, if that is so.
  const char *error = nullptr;
  /// Each is a pointer that needs a scratch adjoint, or null and a variable's
  /// size.
  std::vector<region> scratch;
  std::vector<plan::wide_sum> wide_sums;

  launch_check(const kernel_plan &kernel, dim3 grid, dim3 block,
               void *const *arguments)
      : next_(kernel.code), arguments_(arguments),
        extents_{block.x, block.y, block.z, grid.x, grid.y, grid.z} {
    while (*next_ != plan::end)
      run(static_cast<plan::instruction>(operand()));
  }

private:
  /// Larger than any address, and still safe to add.
  static constexpr long long unbounded = 1LL << 61;

  long long operand() { return *next_++; }
  void push(long long n) {
    stack_.push_back(std::clamp(n, -unbounded, +unbounded));
  }
  long long pop() {
    long long top = stack_.back();
    stack_.pop_back();
    return top;
  }
  static long long product(long long a, long long b) {
    long long result = 0;
    if (__builtin_mul_overflow(a, b, &result))
      return (a < 0) == (b < 0) ? unbounded : -unbounded;
    return std::clamp(result, -unbounded, +unbounded);
  }

  template <class T>
  T read(long long argument, long long offset = 0,
         std::size_t bytes = sizeof(T)) const {
    T value = {};
    std::memcpy(&value, static_cast<char *>(arguments_[argument]) + offset,
                bytes);
    return value;
  }

  static region region_at(const char *start) {
    return {start, allocation_of(start)};
  }
  static bool may_overlap(const region &a, const region &b, bool promised) {
    if (!a.start || !b.start)
      return false;
    return a.start == b.start || (!promised && a.extent.base == b.extent.base);
  }

  void add_pointer() {
    long long argument = operand(), offset = operand(), adjoint = operand();
    buffer added = {region_at(read<const char *>(argument, offset)),
                    {},
                    operand(),
                    static_cast<char *>(arguments_[argument]) + offset};
    if (adjoint >= 0) {
      added.adjoint = region_at(read<const char *>(adjoint));
      if (added.primal.start && !added.adjoint.start)
        error = "an adjoint pointer is null";
    }
    for (std::size_t i = 0; i < buffers.size() && !are_distinct_; ++i) {
      const buffer &other = buffers[i];
      long long either = added.flags | other.flags;
      long long both = added.flags & other.flags;
      // __restrict__ says nothing of two pointers that are only read.
      bool promised = (either & plan::written) && (either & plan::restricted);
      if ((either & plan::written) || (both & plan::active))
        current_->suits &= !may_overlap(added.primal, other.primal, promised);
      current_->suits &= !may_overlap(added.adjoint, other.adjoint, promised);
    }
    buffers.push_back(added);
  }

  void push_argument() {
    long long argument = operand(), offset = operand(), bytes = operand();
    int unused = 64 - 8 * std::abs(static_cast<int>(bytes));
    auto bits = read<unsigned long long>(argument, offset, std::abs(bytes));
    push(bytes < 0 ? static_cast<long long>(bits << unused) >> unused
                   : std::min<unsigned long long>(bits, unbounded));
  }

  /// As with the digits of a number, each stride must exceed all that the
  /// smaller ones can add up to.
  bool is_one_to_one(long long count) {
    std::vector<std::pair<long long, long long>> digits;
    while (count-- > 0) {
      long long extent = pop(), stride = std::abs(pop());
      if (extent > 1)
        digits.emplace_back(stride, extent);
    }
    long long span = 0;
    while (!digits.empty()) {
      auto least = std::min_element(digits.begin(), digits.end());
      if (least->first <= span)
        return false;
      span =
          std::min(span + product(least->first, least->second - 1), +unbounded);
      digits.erase(least);
    }
    return true;
  }

  void run(plan::instruction instruction) {
    switch (instruction) {
    case plan::pointer:
      return add_pointer();
    case plan::scratch: {
      const region &last = buffers.back().primal;
      if (last.start && !last.extent.bytes)
        error = "a scratch buffer was not allocated by CUDA, so its size is "
                "unknown; list it in the request and pass its adjoint";
      return scratch.push_back(last);
    }
    case plan::variable:
      return scratch.push_back(
          {nullptr, {nullptr, static_cast<std::size_t>(operand())}});
    case plan::required:
      if (!read<const char *>(operand()))
        error = "an adjoint pointer is null";
      return;
    case plan::unequal: {
      const char *a = buffers[operand()].primal.start;
      if (buffers[operand()].primal.start == a && a)
        error = "one buffer is passed both for a listed parameter and for one "
                "that is not, and derivatives pass between them; list both";
      return;
    }
    case plan::replicable: {
      long long argument = operand();
      current_->replicable.emplace_back(argument, operand());
      return;
    }
    case plan::table:
      return current_->tables.push_back(operand());
    case plan::large:
      large.suits = tuned.suits;
      current_ = &large;
      return;
    case plan::wide:
      return wide_sums.push_back(
          {operand(), operand(), operand(), operand(), operand()});
    case plan::distinct:
      are_distinct_ = true;
      return;
    case plan::dimension_is: {
      long long axis = operand();
      current_->suits &= extents_[axis] == operand();
      return;
    }
    case plan::argument_is: {
      long long argument = operand(), bytes = operand(), bits = operand();
      current_->suits &= std::memcmp(arguments_[argument], &bits, bytes) == 0;
      return;
    }
    case plan::constant:
      return push(operand());
    case plan::argument:
      return push_argument();
    case plan::dimension:
      return push(extents_[operand()]);
    case plan::one_to_one:
      current_->suits &= is_one_to_one(operand());
      return;
    default:
      return run_binary(instruction);
    }
  }

  void run_binary(plan::instruction instruction) {
    long long b = pop(), a = pop();
    if (instruction == plan::add)
      push(a + b);
    else if (instruction == plan::multiply)
      push(product(a, b));
    else if (instruction == plan::minimum)
      push(std::min(a, b));
    else if (instruction == plan::at_least)
      current_->suits &= a >= b;
    else if (instruction == plan::divide_up)
      push(b > 0 ? (a + b - 1) / b : unbounded);
    else
      current_->suits &= b != 0 && a % b == 0;
  }

  variant *current_ = &tuned;
  const long long *next_;
  void *const *arguments_;
  unsigned extents_[6];
  bool are_distinct_ = false;
  std::vector<long long> stack_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCHCHECK_CUH
