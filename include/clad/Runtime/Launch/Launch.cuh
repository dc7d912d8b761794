//===- Launch.cuh - Launches a gradient kernel ------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_LAUNCH_CUH
#define CLAD_RUNTIME_LAUNCH_LAUNCH_CUH

#include "clad/Runtime/Launch/ArenaPool.cuh"
#include "clad/Runtime/Launch/Backward.cuh"
#include "clad/Runtime/Launch/Batch.cuh"
#include "clad/Runtime/Launch/FiniteCheck.cuh"
#include "clad/Runtime/Launch/Mirrors.cuh"
#include "clad/Runtime/Launch/StaleAdjoints.cuh"
#include "clad/Runtime/Launch/TableChoice.cuh"
#include "clad/Runtime/Launch/Trials.cuh"
#include "clad/Runtime/Launch/WatchSetup.cuh"
#include "clad/Runtime/Launch/WideSums.cuh"

#include <climits>
#include <cmath>
#include <cstdio>

// A null stream must mean the same here and in the compiled runtime.
#if defined(CLAD_COMPILED_RUNTIME) && defined(__CLAD__) &&                     \
    !defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define CLAD_DETAIL_IS_COMPILED
#endif

namespace clad::detail {

struct loaded_kernel;

/// The gradient of a kernel is several kernels. The general one assumes
/// nothing, and launches wherever the primal does. The others assume what the
/// plan says.
struct kernel_entry {
  const char *name;
  const void *plan; ///< The symbol of a kernel_plan.
  const void *kernels[variant_count];
  /// Stands in for the plan of kernels that were loaded at run time.
  const loaded_kernel *loaded = nullptr;
};

/// What is read from a device once for each gradient.
struct loaded_kernel {
  kernel_plan plan;
  cudaFuncAttributes attributes[variant_count];
  int shared_limit; ///< For a block that opts in.
  int processors;
  /// Of the device, if the plan holds addresses, which a reset makes void.
  unsigned generation;
};

inline cudaError_t read_attributes(const kernel_entry &entry, int device,
                                   loaded_kernel &kernel) {
  for (unsigned i = 0; i < variant_count; ++i)
    CLAD_DETAIL_TRY(
        cudaFuncGetAttributes(&kernel.attributes[i], entry.kernels[i]));
  CLAD_DETAIL_TRY(cudaDeviceGetAttribute(
      &kernel.shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  return cudaDeviceGetAttribute(&kernel.processors,
                                cudaDevAttrMultiProcessorCount, device);
}

inline cudaError_t read_kernel(const kernel_entry &entry, int device,
                               loaded_kernel &kernel) {
  CLAD_DETAIL_TRY(read_attributes(entry, device, kernel));
  // A stream of our own neither waits for the user's work nor delays it.
  cudaStream_t stream = nullptr;
  CLAD_DETAIL_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaError_t status =
      cudaMemcpyFromSymbolAsync(&kernel.plan, entry.plan, sizeof kernel.plan, 0,
                                cudaMemcpyDeviceToHost, stream);
  if (status == cudaSuccess)
    status = cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  return status;
}

inline cudaError_t find_kernel(const kernel_entry &entry, int device,
                               const loaded_kernel *&found) {
  static std::mutex mutex;
  static std::map<std::pair<const void *, int>, loaded_kernel> loaded;
  std::lock_guard<std::mutex> lock(mutex);
  auto it = loaded.find({entry.plan, device});
  if (it == loaded.end()) {
    loaded_kernel fresh = {};
    CLAD_DETAIL_TRY(read_kernel(entry, device, fresh));
    it = loaded.insert({{entry.plan, device}, fresh}).first;
  }
  loaded_kernel &kernel = it->second;
  if (kernel.plan.variables[0]) {
    unsigned generation = 0;
    CLAD_DETAIL_TRY(device_generation(device, generation));
    if (kernel.generation && kernel.generation != generation)
      CLAD_DETAIL_TRY(read_kernel(entry, device, kernel));
    kernel.generation = generation;
  }
  found = &kernel;
  return cudaSuccess;
}

/// The user has sized the stack for the primal's frames, which are smaller.
inline cudaError_t enlarge_stack(int device, int processors) {
  constexpr std::size_t factor = 4, resident_threads = 2048;
  static std::mutex mutex;
  static std::map<std::pair<int, unsigned>, std::size_t> limits;
  std::lock_guard<std::mutex> lock(mutex);
  unsigned generation = 0;
  CLAD_DETAIL_TRY(device_generation(device, generation));
  std::size_t &settled = limits[{device, generation}];
  std::size_t bytes = 0, available = 0, total = 0;
  CLAD_DETAIL_TRY(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
  if (bytes == settled)
    return cudaSuccess;
  CLAD_DETAIL_TRY(cudaMemGetInfo(&available, &total));
  if (factor * bytes * resident_threads * processors <= available / 8)
    CLAD_DETAIL_TRY(cudaDeviceSetLimit(cudaLimitStackSize, factor * bytes));
  return cudaDeviceGetLimit(&settled, cudaLimitStackSize);
}

/// Lets this thread allocate, and wait for streams of our own, while the user's
/// stream, or another thread's, is being captured into a graph.
class capture_scope {
public:
  explicit capture_scope(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    is_active_ = cudaStreamIsCapturing(stream, &status) == cudaSuccess &&
                 status != cudaStreamCaptureStatusNone;
    exchange_mode();
  }
  capture_scope(const capture_scope &) = delete;
  capture_scope &operator=(const capture_scope &) = delete;
  ~capture_scope() { exchange_mode(); }

  bool is_active() const { return is_active_; }

private:
  void exchange_mode() { cudaThreadExchangeStreamCaptureMode(&mode_); }

  bool is_active_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Places the adjoints of shared memory after the primal's dynamic part, and
/// then the threads' room. Returns the total dynamic size.
inline std::size_t lay_out_shared(const kernel_needs &needs,
                                  std::size_t primal_bytes, dim3 block,
                                  launch_context &context) {
  context.primal_shared_bytes = primal_bytes;
  context.shared_offset = (primal_bytes + 15) / 16 * 16;
  context.shared_bytes =
      needs.shared_bytes + needs.mirrors_dynamic * context.shared_offset;
  std::size_t end = context.shared_offset + context.shared_bytes;
  context.room = (end + 15) / 16;
  if (needs.room_bytes)
    return std::size_t{16} * context.room +
           std::size_t{needs.room_bytes} * block.x * block.y * block.z;
  return context.shared_bytes ? end : primal_bytes;
}

/// Whether \p function can run blocks of this size, and all of them at once if
/// it has a grid barrier. It opts in to more shared memory where that helps.
inline bool has_room(const loaded_kernel &kernel, const void *function,
                     const cudaFuncAttributes &attributes, double blocks,
                     double threads, std::size_t dynamic) {
  constexpr std::size_t limit_without_opting_in = 48 * 1024;
  std::size_t most = kernel.shared_limit - attributes.sharedSizeBytes;
  if (attributes.sharedSizeBytes + dynamic > limit_without_opting_in &&
      cudaFuncSetAttribute(function,
                           cudaFuncAttributeMaxDynamicSharedMemorySize,
                           static_cast<int>(most)) != cudaSuccess)
    return false;
  if (threads > attributes.maxThreadsPerBlock || dynamic > most)
    return false;
  int resident = 0;
  return !kernel.plan.is_cooperative ||
         (cudaOccupancyMaxActiveBlocksPerMultiprocessor(
              &resident, function, static_cast<int>(threads), dynamic) ==
              cudaSuccess &&
          blocks <= 1.0 * resident * kernel.processors);
}

/// Divides \p block as a variant needs, if it can be.
inline bool join_threads(const kernel_needs &large, dim3 &block) {
  constexpr unsigned warp = 32;
  unsigned *extents[] = {&block.x, &block.y, &block.z};
  unsigned row = large.joined_axis == 2 ? block.x * block.y : block.x;
  if (large.joined == 1)
    return true;
  if (*extents[large.joined_axis] % large.joined ||
      (large.needs_whole_rows && row % warp))
    return false;
  *extents[large.joined_axis] /= large.joined;
  return (large.joined_axis ? block.x * block.y * block.z : block.x) % warp ==
         0;
}

/// One of the variants, and how it is launched.
struct chosen_kernel {
  unsigned number;
  const void *function;
  const cudaFuncAttributes *attributes;
  const kernel_needs *needs;
  dim3 block;
  std::size_t dynamic = 0;
  bool may_use_tables = true;
};

/// The ways to run a launch, the likeliest to be fastest first.
inline std::vector<chosen_kernel>
find_ways(const kernel_entry &entry, const loaded_kernel &kernel,
          const launch_check &check, dim3 grid, dim3 block,
          std::size_t shared_bytes, bool may_relay, launch_context &context) {
  constexpr double most_relay_bytes = 1 << 30;
  double blocks = 1.0 * grid.x * grid.y * grid.z,
         threads = blocks * block.x * block.y * block.z;
  auto variant = [&](unsigned number) {
    return chosen_kernel{number, entry.kernels[number],
                         &kernel.attributes[number],
                         &kernel.plan.variants[number], block};
  };
  auto fits = [&](chosen_kernel &k) {
    k.dynamic = lay_out_shared(*k.needs, shared_bytes, block, context);
    return has_room(kernel, k.function, *k.attributes, blocks,
                    1.0 * k.block.x * k.block.y * k.block.z, k.dynamic);
  };
  std::vector<chosen_kernel> ways;
  auto consider = [&](chosen_kernel k) {
    // An alternative counts the threads along an axis in 32 bits.
    if (check.variants[k.number].suits &&
        (k.number == tuned_kernel || k.number == cautious_kernel ||
         1.0 * grid.x * block.x <= INT_MAX) &&
        threads >= double(k.needs->least_threads) &&
        threads * k.needs->relay_bytes <= may_relay * most_relay_bytes &&
        join_threads(*k.needs, k.block) && fits(k))
      ways.push_back(k);
  };
  for (bool is_guess : {false, true}) {
    for (unsigned number = tuned_kernel + 1; number < cautious_kernel; ++number)
      if (kernel.plan.variants[number].is_guess == is_guess)
        consider(variant(number));
    if (!is_guess)
      consider(variant(tuned_kernel));
  }
  if (ways.empty())
    consider(variant(cautious_kernel));
  for (std::size_t i = 0, count = ways.size(); i < count; ++i) {
    if (check.variants[ways[i].number].tables.empty() ||
        threads < least_threads_for_tables)
      continue;
    ways.push_back(ways[i]);
    ways.back().may_use_tables = false;
  }
  if (!ways.empty())
    return ways;
  chosen_kernel general = variant(general_kernel);
  context.shared_is_spilled = !fits(general) && context.shared_bytes;
  if (context.shared_is_spilled)
    general.dynamic = shared_bytes;
  return {general};
}

/// What the launches have in common for which one of \p ways is the fastest.
inline trial::likeness likeness_of(const kernel_entry &entry, int device,
                                   const launch_check &check,
                                   const std::vector<chosen_kernel> &ways,
                                   dim3 block, double threads) {
  long long numbers = 1;
  double bytes = 1;
  for (const chosen_kernel &k : ways)
    numbers = numbers * variant_count + k.number;
  for (const launch_check::buffer &b : check.buffers)
    bytes +=
        b.primal.touched.is_bounded() ? double(b.primal.touched.size()) : 0;
  return {reinterpret_cast<long long>(entry.kernels[tuned_kernel]),
          device,
          numbers,
          (block.x * 2048LL + block.y) * 2048 + block.z,
          std::ilogb(threads),
          std::ilogb(bytes)};
}

/// What few launches have.
struct launch_extras {
  /// Of a host program, which keeps them between launches.
  void *const *scratch_adjoints = nullptr;
  wide_sums *kept_sums = nullptr;
  /// By the position of an argument: the bytes of an adjoint, or 0.
  const std::size_t *sizes = nullptr;
  shortcuts zeros = {};
  /// Where a small launch may be put off.
  launch_batch *batch = nullptr;
  /// Takes the cause of a failure, which is otherwise printed.
  std::string *problem = nullptr;
  /// Whether `sizes` has those of all buffers, and none that is written
  /// overlaps another, as with a framework's tensors.
  bool are_tensors = false;
};

inline cudaError_t refuse_launch(const std::string &why,
                                 const launch_extras &extras) {
  if (extras.problem)
    *extras.problem = why;
  else
    std::fprintf(stderr, "clad: %s\n", why.c_str());
  return cudaErrorInvalidValue;
}

/// Whether the gradient is one launch of \p k, with no other work before or
/// after.
inline bool is_one_launch(const kernel_plan &plan, const launch_check &check,
                          const chosen_kernel &k) {
  const kernel_needs &needs = *k.needs;
  return k.number != general_kernel && !plan.is_cooperative &&
         !plan.is_recursive && !plan.checks_finite && !needs.uses_tape &&
         !needs.has_exact_sums && !needs.has_second_launch &&
         !needs.has_owners && check.scratch.empty() &&
         check.variants[k.number].wide_sums.empty() &&
         std::none_of(check.buffers.begin(), check.buffers.end(),
                      [](const launch_check::buffer &b) {
                        return b.flags & plan::copied_for_tuned;
                      });
}

/// Gives each block of \p k several of the \p grid's, and shrinks that to
/// match.
inline cudaError_t share_out_blocks(chosen_kernel &k, int processors,
                                    dim3 &grid, launch_context &context) {
  // Enough blocks to even out the load, and few enough to make their sums rare.
  double waves = 4, blocks = 1.0 * grid.x * grid.y * grid.z;
  if (!k.needs->loops_over_blocks || blocks <= waves * processors ||
      grid.x > INT_MAX)
    return cudaSuccess;
  bool has_table = false, has_cache = false;
  for (const shared_table &table : context.tables)
    (table.is_cache ? has_cache : has_table) |= table.bytes != 0;
  if (has_table || has_cache) {
    context.stack = stack_for_tables(*k.needs, *k.attributes, k.block);
    k.block.z *= context.stack;
    waves = 1;
  }

  int resident = 0;
  CLAD_DETAIL_TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      &resident, k.function,
      static_cast<int>(k.block.x * k.block.y * k.block.z), k.dynamic));
  double rounds = std::ceil(
      blocks / (waves * std::max(resident, 1) * processors * context.stack));
  if (has_cache)
    rounds = std::min(rounds, std::ceil(1.0 * cached_threads /
                                        (k.block.x * k.block.y * k.block.z)));
  // A kernel without sums gains nothing from the loop.
  else if (!has_table && !k.needs->sums_over_blocks)
    rounds = 1;
  context.span =
      static_cast<unsigned>(std::min<double>(rounds, grid.x)) * context.stack;
  grid.x = (grid.x + context.span - 1) / context.span;
  return cudaSuccess;
}

/// Has \p function add its exact sums to their cells. The last of its
/// \p arguments points to \p context.
inline cudaError_t settle_sums(const void *function, void **arguments,
                               launch_context &context, int processors,
                               cudaStream_t stream) {
  cudaFuncAttributes attributes = {};
  CLAD_DETAIL_TRY(cudaFuncGetAttributes(&attributes, function));
  context.is_settling = true;
  return cudaLaunchKernel(function, 8 * processors,
                          std::min(256, attributes.maxThreadsPerBlock),
                          arguments, 0, stream);
}

/// Calls \p start, which launches such a kernel, and settles its sums.
template <class Start>
cudaError_t with_exact_sums(const void *function, void **arguments,
                            launch_context &context, cudaStream_t stream,
                            Start start) {
  int device = 0, processors = 0;
  CLAD_DETAIL_TRY(cudaGetDevice(&device));
  CLAD_DETAIL_TRY(cudaDeviceGetAttribute(
      &processors, cudaDevAttrMultiProcessorCount, device));
  auto launch = [&](const arena &memory, char *) {
    context.memory = memory;
    CLAD_DETAIL_TRY(start());
    return settle_sums(function, arguments, context, processors, stream);
  };
  return launch_order::get().run(
      device, stream, false, {arena_pool::token(device)}, [&] {
        return arena_pool::get().use(device, stream, false, true, false,
                                     launch);
      });
}

/// \p arguments point to the primal's \p count arguments and adjoints.
/// It is a template so that a file without a request compiles no kernel of
/// ours.
template <class = void>
cudaError_t launch_gradient(const kernel_entry &entry, dim3 grid, dim3 block,
                            std::size_t shared_bytes, cudaStream_t stream,
                            void **arguments, unsigned count,
                            launch_extras extras = {}) {
  capture_scope capture(stream);
  int device = 0;
  CLAD_DETAIL_TRY(cudaGetDevice(&device));
  const loaded_kernel *kernel = entry.loaded;
  if (!kernel)
    CLAD_DETAIL_TRY(find_kernel(entry, device, kernel));
  const kernel_plan &plan = kernel->plan;
  if (shared_bytes > std::size_t(kernel->shared_limit))
    return cudaErrorInvalidValue;

  launch_check check(plan, device, grid, block, arguments,
                     extras.are_tensors ? extras.sizes : nullptr);
  // A batch compares its bytes, padding included.
  launch_context context;
  std::memset(&context, 0, sizeof context);
  double blocks = 1.0 * grid.x * grid.y * grid.z;
  double threads = 1.0 * block.x * block.y * block.z;
  // A graph that allocates cannot be cloned, or instantiated twice.
  std::vector<chosen_kernel> ways =
      find_ways(entry, *kernel, check, grid, block, shared_bytes,
                /*may_relay=*/!capture.is_active(), context);
  // Below this, the events would take longer than the kernel.
  constexpr double least_timed_threads = 1 << 14;
  static_assert(launch_batch::most_threads <= least_timed_threads);
  bool is_put_off =
      extras.batch && blocks * threads < launch_batch::most_threads &&
      !capture.is_active() && is_one_launch(plan, check, ways[0]) &&
      extras.zeros.stale->empty() && !extras.zeros.overwritten &&
      extras.kept_sums->empty();
  if (extras.batch && !is_put_off)
    CLAD_DETAIL_TRY(extras.batch->flush());
  trial call;
  if (plan.may_try && ways.size() > 1 &&
      blocks * threads >= least_timed_threads)
    call.begin(likeness_of(entry, device, check, ways, block, blocks * threads),
               ways.size(), device, blocks * threads, !capture.is_active(),
               stream);
  chosen_kernel chosen = ways[call.way];
  mirrors relay(stream);
  if (chosen.needs->relay_bytes &&
      relay.supply_relay(
          std::llround(blocks * threads * chosen.needs->relay_bytes),
          context) != cudaSuccess) {
    cudaGetLastError();
    chosen = find_ways(entry, *kernel, check, grid, block, shared_bytes,
                       /*may_relay=*/false, context)[0];
  }
  const launch_check::variant &assumed = check.variants[chosen.number];
  bool tuned = chosen.number != general_kernel;
  lay_out_shared(*chosen.needs, shared_bytes, block, context);
  check.keep_adjoints_out_of(tuned && chosen.number != cautious_kernel
                                 ? plan::needed_by_tuned
                                 : plan::needed_by_general);
  assigned_adjoints inputs;
  if (check.is_backward && !check.error)
    check.error = inputs.find(check, assumed, extras.sizes);
  for (byte_range range : inputs.zeroed())
    check.updated.push_back(range);
  if (check.error)
    return refuse_launch("cannot launch " + std::string(entry.name) + ": " +
                             check.error,
                         extras);

  if (plan.is_recursive && !capture.is_active())
    CLAD_DETAIL_TRY(enlarge_stack(device, kernel->processors));

  bool skips_second = false;
  if (extras.zeros.stale)
    CLAD_DETAIL_TRY(extras.zeros.take(check, assumed, stream, skips_second));

  mirrors scratch(stream), stand_ins(stream), seeds(stream);
  CLAD_DETAIL_TRY(
      scratch.supply_adjoints(check, extras.scratch_adjoints, context));
  CLAD_DETAIL_TRY(stand_ins.replace_arguments(
      check, tuned ? plan::copied_for_tuned : plan::copied_for_general));
  CLAD_DETAIL_TRY(seeds.replace_seeds(check, assumed, arguments));
  watch_setup watch(stream);
  CLAD_DETAIL_TRY(watch.supply(check, stand_ins, context));
  wide_sums own_sums, &sums = extras.kept_sums ? *extras.kept_sums : own_sums;
  CLAD_DETAIL_TRY(sums.supply(check, assumed, arguments, stream, context));

  std::vector<void *> all(arguments, arguments + count);
  all.push_back(&context);
  replicas copies;
  for (unsigned i = 0; i < assumed.replicable.size(); ++i) {
    auto [position, real_bytes] = assumed.replicable[i];
    const std::vector<unsigned> &tables = assumed.tables;
    if (chosen.may_use_tables && std::count(tables.begin(), tables.end(), i))
      consider_table(*static_cast<char **>(all[position]), blocks * threads,
                     threads * stack_for_tables(*chosen.needs,
                                                *chosen.attributes,
                                                chosen.block),
                     kernel->processors, chosen.dynamic, context.tables[i]);
    if (!context.tables[i].bytes && !capture.is_active())
      copies.consider(i, &all[position], real_bytes, blocks * threads);
  }
  const unsigned extents[] = {block.x, block.y, block.z,
                              grid.x,  grid.y,  grid.z};
  std::copy(std::begin(extents), std::end(extents), context.extents);
  context.blocks = grid.x;
  context.normalised = check.normalised;
  context.span = context.stack = 1;
  CLAD_DETAIL_TRY(share_out_blocks(chosen, kernel->processors, grid, context));

  if (is_put_off && copies.empty())
    return extras.batch->add(chosen.function, grid, chosen.block,
                             chosen.dynamic, all.data(), count, check.updated,
                             device, stream);
  if (is_put_off)
    CLAD_DETAIL_TRY(extras.batch->flush());
  finite_check finite(stream);
  if (plan.checks_finite && !capture.is_active())
    CLAD_DETAIL_TRY(finite.start(context));

  auto start = [&] {
    return plan.is_cooperative
               ? cudaLaunchCooperativeKernel(chosen.function, grid,
                                             chosen.block, all.data(),
                                             chosen.dynamic, stream)
               : cudaLaunchKernel(chosen.function, grid, chosen.block,
                                  all.data(), chosen.dynamic, stream);
  };
  auto start_owners = [&] {
    // They share out their work among any number of threads, in whole warps.
    constexpr int owner_blocks = 64;
    int owner_threads = 128;
    while (owner_threads > chosen.attributes->maxThreadsPerBlock)
      owner_threads /= 2;
    return cudaLaunchKernel(chosen.function, owner_blocks * kernel->processors,
                            owner_threads, all.data(), chosen.dynamic, stream);
  };
  auto launch = [&](const arena &memory, char *room) {
    context.memory = memory;
    copies.redirect(room, context);
    CLAD_DETAIL_TRY(inputs.zero(stream));
    bool relays = chosen.needs->relay_bytes;
    CLAD_DETAIL_TRY(chosen.needs->has_owners && !relays ? start_owners()
                                                        : start());
    context.is_second = chosen.needs->has_second_launch && !skips_second;
    if (context.is_second)
      CLAD_DETAIL_TRY(relays ? start_owners() : start());
    if (chosen.needs->has_exact_sums)
      CLAD_DETAIL_TRY(settle_sums(chosen.function, all.data(), context,
                                  kernel->processors, stream));
    CLAD_DETAIL_TRY(sums.fold());
    CLAD_DETAIL_TRY(copies.fold(room, stream));
    call.end(stream);
    return cudaSuccess;
  };
  bool wants_arena = chosen.needs->uses_tape || chosen.needs->has_exact_sums ||
                     context.shared_is_spilled;
  if (assumed.tape_bytes > 0 && !capture.is_active()) {
    constexpr double most_resident = 2048, register_file = 65536;
    double resident = std::min(
        most_resident, register_file / std::max(chosen.attributes->numRegs, 1));
    CLAD_DETAIL_TRY(arena_pool::get().expect(
        device, stream,
        double(assumed.tape_bytes) *
            std::min(blocks * threads, resident * kernel->processors)));
  }
  // Nothing else can be using the new tensors that it writes.
  if (extras.are_tensors)
    check.updated.clear();
  bool wants_pool = wants_arena || !copies.empty();
  if (wants_pool)
    check.updated.push_back(arena_pool::token(device));
  CLAD_DETAIL_TRY(launch_order::get().run(
      device, stream, capture.is_active(), check.updated, [&] {
        return wants_pool
                   ? arena_pool::get().use(device, stream, capture.is_active(),
                                           wants_arena, !copies.empty(), launch)
                   : launch({}, nullptr);
      }));
  std::string finding;
  CLAD_DETAIL_TRY(finite.finish(finding));
  return finding.empty() ? cudaSuccess
                         : refuse_launch(finding + " of " + entry.name, extras);
}

#ifdef CLAD_DETAIL_IS_COMPILED
extern template cudaError_t launch_gradient<>(const kernel_entry &, dim3, dim3,
                                              std::size_t, cudaStream_t,
                                              void **, unsigned, launch_extras);
#endif

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_LAUNCH_CUH
