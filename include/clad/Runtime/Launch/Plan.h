//===- Plan.h - What a kernel and its launcher agree on ---------*- C++ -*-===//
//
// The host pass and each device pass of a CUDA compilation may see different
// bodies of one kernel. So the host assumes nothing: the device pass stores
// what its kernels need in a variable, which the launcher reads once.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_PLAN_H
#define CLAD_RUNTIME_LAUNCH_PLAN_H

#include "clad/Runtime/Standard.h"

namespace clad::detail {

namespace plan {

// The code of a plan has three parts:
//  - A count, and that many formulas, each with three operands.
//  - A count, and that many rows: the argument and the offset of a pointer, and
//    the formulas of the four members of its footprint.
//  - Instructions, up to `end`.

/// Each stands for an interval of integers; see Ranges.h. The operands x and y
/// are the numbers of earlier formulas.
enum formula : long long {
  /// (low, high)
  between,
  /// (argument, offset, bytes): an integer, signed if bytes is negative.
  argument,
  /// (0 to 5): an extent of the block, then of the grid.
  dimension,
  /// (0 to 5): the coordinates within that extent.
  coordinate,
  /// (x, x): 1 << x
  power_of_two,
  /// (x, x): how many integers it holds.
  count,
  /// (x, y, rounding): down for -1, towards zero for 0, and up for 1.
  divide,

  // These take (x, y).
  either,
  add,
  multiply,
  modulo,
  common_divisor,
  minimum,
  maximum,
  bitwise_and,
  /// It holds the exclusive one too.
  bitwise_or,
  /// The integers whose product with the positive constant y is in x.
  unscale,
  /// What x may become in a type whose values are y.
  wrapped,

  // (x, y, is_unsigned): the part of x for which the comparison may hold.
  if_less,
  if_at_most,
  if_greater,
  if_at_least,
  if_equal,
  if_unequal
};
constexpr unsigned max_formulas = 768;

/// Each is followed by its operands.
enum instruction : long long {
  end,

  /// (argument, offset, adjoint argument or -1, flags): a pointer that the
  /// kernel uses. The tuned kernel needs those that matter not to overlap.
  pointer,
  /// (number, bytes): the next pointer is one of the plan's variables.
  named,
  /// (): the next scratch adjoint mirrors what the last pointer touches.
  scratch,
  /// (bytes): the next scratch adjoint is that of a variable of this size.
  variable,
  /// (argument, bytes): the adjoint of a value, which must not be null.
  required,
  /// (): the kernel also updates adjoints whose addresses it loads.
  loads_adjoints,
  /// (argument, offset, bit): it is to be told whether that texture is
  /// normalised.
  texture,
  /// (): what stands for adjoints here are tangents.
  tangents,
  /// (pointer, pointer, bytes, flags): what is written through the first may be
  /// read through the second, in elements of at least this size. A pointer that
  /// the kernel loads is -1. See AliasWatch.h.
  flow,
  /// (bytes): the same for every two pointers so far.
  all_flows,

  /// (): no two of the pointers that follow overlap.
  distinct,
  /// (): the contract is that of clad::opts::backward.
  backward,
  /// (adjoint argument, x, count): if the next so many conditions hold, the
  /// primal reads at least x different bytes of that pointer. In a variant: it
  /// assigns them.
  covers,

  /// (number): what follows is of that variant. An alternative needs what
  /// the tuned one does.
  variant,
  /// (argument, bytes): the next adjoint to which it only adds, and atomically,
  /// reals of this size. It may be replicated; see Replicas.cuh.
  replicable,
  /// (number): a replicable adjoint of which each block can keep a copy in
  /// shared memory; see Tables.cuh.
  table,
  /// (the members of a wide_sum)
  wide,
  /// (x): the tape of a thread is likely to take the most of x, in bytes.
  tapes,
  /// (adjoint argument): it must be given a copy of these seeds.
  changes_seed,
  /// (adjoint argument, is_second): it can be told not to clear these seeds;
  /// see StaleAdjoints.cuh. Its second launch may be there only to clear such.
  may_keep_seed,
  /// (adjoint argument, bytes): it needs that to be aligned as its primal is.
  aligned,
  /// (0 to 5, number): it needs that extent of the launch.
  dimension_is,
  /// (argument, bytes, bits): it needs that argument.
  argument_is,
  /// (kind, count, as many formulas): the kernel needs this condition.
  holds
};

/// What a kernel may need of the formulas x, y and so on.
enum condition : long long {
  /// Each is one number, and y divides x.
  divisible,
  /// All of x is at least all of y.
  at_least,
  /// They are the same number.
  equal,
  /// They have no number in common.
  apart,
  /// They are pairs of a stride and the values of a digit. The sum of stride *
  /// digit differs for all values.
  one_to_one
};

enum pointer_flag : long long {
  written = 1,
  active = 2,
  restricted = 4,
  /// That kernel makes writes that it cannot take back, so it gets a copy.
  copied_for_tuned = 8,
  copied_for_general = 16,
  /// That kernel goes wrong if an adjoint lies in this memory.
  needed_by_tuned = 32,
  needed_by_general = 64
};

enum flow_flag : long long {
  /// It is an error for the two pointers to be equal.
  must_differ = 1,
  /// The write is an atomic that the gradient drops, or makes on a copy.
  dropped = 2
};

/// Floats in which one of the kernels sums a 16-bit adjoint; see WideSums.cuh.
struct wide_sum {

  /// The position of an argument, or -1 less the number of a scratch adjoint.
  long long source;
  /// Where the adjoint's address is in the record that this leads to, or -1.
  long long offset;
  /// The number of the scratch adjoint that the floats are.
  long long slot;
  long long is_bfloat16;
};

/// Memory that a kernel touches when a host program launches it.
struct use {
  /// The position of an argument, or a negative number for a variable.
  long long source;
  /// How many pointers are loaded on the way from there; 2 stands for any more.
  long long depth;
  /// Where the first of those is, or -1 if it may be anywhere.
  long long offset;
  long long flags;

  enum flag : long long {
    read = 1,
    written = 2,
    /// The gradient reads it, or writes it.
    needed = 4,
    clobbered = 8,
    /// The gradient uses its adjoint.
    active = 16,
    /// Pointers in it are used.
    followed = 32,
    /// The kernel's twin can save a copy of it.
    captured = 64,
    /// The argument points past it, and our kernels take one byte less.
    retracted = 128,
    /// The kernel computes with its address, or leaves that in memory.
    compared = 256,
    stored = 512,
    of_address = compared | stored,
    /// The argument is a texture object, or an address as an integer. An output
    /// depends on what is behind it.
    texture = 1024,
    address = 2048,
    hidden = texture | address
  };
};

} // namespace plan

/// The variants of a gradient. Two *alternatives* follow the tuned one. The
/// cautious one stands in for it where it needs too much of the arguments.
enum variant_number : unsigned {
  general_kernel,
  tuned_kernel,
  cautious_kernel = 4,
  variant_count
};

/// What one variant needs of its launch.
struct kernel_needs {
  bool uses_tape;
  /// Room for the adjoints of static shared memory.
  unsigned shared_bytes;
  /// How many times the size of dynamic shared memory must follow that.
  unsigned char mirrors_dynamic;
  /// Whether each block takes several of the grid's, along x.
  bool loops_over_blocks;
  /// The shared memory through which each thread passes values to others.
  unsigned room_bytes;
  /// Whether several of the primal's blocks may be stacked along z into one.
  bool can_stack;
  /// Whether its loop over blocks carries sums.
  bool sums_over_blocks;
  /// Whether it is launched once more, to settle them; see ExactSums.cuh.
  bool has_exact_sums;

  // The rest is of an alternative.

  long long least_threads;
  /// How many of the primal's threads each one is, and along which axis.
  unsigned joined, joined_axis;
  /// Whether the axes before that one must hold whole warps.
  bool needs_whole_rows;
  /// Whether it is launched twice, and whether once in a shape of its own.
  bool has_second_launch, has_owners;
  /// Whether it is used only once it has been timed as the fastest.
  bool is_guess;
  /// What each thread leaves for the owners, which then come second.
  unsigned relay_bytes;
};

constexpr unsigned max_named_variables = 16;

struct kernel_plan {
  kernel_needs variants[variant_count];
  bool is_cooperative, is_recursive;
  /// Whether the launcher may time the variants; see Trials.cuh.
  bool may_try;
  /// Whether the kernels have `-fcheck-finite`.
  bool checks_finite;
  /// Where the code is over, and a kernel_summary may start.
  unsigned summary;
  /// The addresses of those that an argument must not be a second name for.
  const volatile void *variables[max_named_variables];
  long long code[4096];
};

/// What the threads leave for the owners follows the scratch adjoints.
constexpr int max_scratch_adjoints = 32, relay_scratch = max_scratch_adjoints;
constexpr unsigned max_replicated_adjoints = 4, replica_count = 32;

/// Memory that warps and blocks borrow while they are resident. See Arena.cuh.
struct arena {
  char *base;
  std::size_t bytes;
  /// The most warps, and so blocks, that can be resident at once.
  unsigned slots;
};

/// An allocation, and where its copy starts in dynamic shared memory. Without a
/// copy, it has no bytes.
struct shared_table {
  char *base;
  unsigned offset, bytes;
  /// Whether it holds only some pages of an allocation that is larger.
  bool is_cache;
};

struct watched_memory;
struct first_nonfinite;

/// The last argument of every gradient kernel.
struct launch_context {
  arena memory;
  /// Where the adjoints of shared memory start in dynamic shared memory, and
  /// their size. If they do not fit there they are in the arena.
  unsigned shared_offset, shared_bytes;
  bool shared_is_spilled;
  /// The dynamic shared memory that the primal is launched with.
  unsigned primal_shared_bytes;
  /// Where the threads' room starts after that, in units of 16 bytes.
  unsigned room;
  /// The primal's gridDim.x.
  unsigned blocks;
  /// How many of those each block runs, and how many of them at a time.
  unsigned span, stack;
  /// Those of the primal's block, and then of its grid.
  unsigned extents[6];
  bool is_second, is_settling;
  /// A bit for each texture of the plan.
  unsigned normalised;
  /// The bytes from one copy of each replicable adjoint to the next, or 0.
  unsigned replica_strides[max_replicated_adjoints];
  shared_table tables[max_replicated_adjoints];
  void *scratch[max_scratch_adjoints + 1];
  /// Null unless arguments overlap; see AliasWatch.cuh.
  watched_memory *watched;
  /// Null unless the launch checks its adjoints; see Finite.cuh.
  first_nonfinite *nonfinite;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_PLAN_H
