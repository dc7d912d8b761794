//===- Sums.h - Sums that many loops add to ---------------------*- C++ -*-===//
//
// Each step of a time loop adds to the adjoint of a coefficient. A reduction
// would make the host wait for every one, so on a GPU the sums stay there until
// the time loop is over.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_SUMS_H
#define CLAD_LIBRARIES_KOKKOS_SUMS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Loops.h"

namespace clad::detail::kokkos {

struct running_sums {
  /// Blocks share out their atomics among this many cells for each sum.
  static constexpr unsigned copies = 1024;

  explicit running_sums(std::size_t count) : on_host(count) {}

  std::vector<double> on_host;
  block on_device;
};

/// Stands for the results of a loop, which are Count of the running_sums with
/// this number.
template <std::size_t Count> struct later {
  std::uintptr_t number;
};

inline std::uintptr_t start_sums(std::size_t count) {
  return reinterpret_cast<std::uintptr_t>(
      &call::current->make<running_sums>(count));
}

inline double finish_sum(std::uintptr_t number, std::size_t which) {
  auto &all = *reinterpret_cast<running_sums *>(number);
  if (block cells = std::exchange(all.on_device, {}); cells.start) {
    std::vector<double> parts(cells.bytes / sizeof(double));
    transfer(parts.data(), cells.start, cells.bytes);
    for (std::size_t i = 0; i < parts.size(); ++i)
      all.on_host[i / running_sums::copies] += parts[i];
    call::current->recycle(cells);
  }
  return all.on_host[which];
}

template <class Policy, std::size_t Count, class Body>
void dispatch(const Policy &policy, later<Count> results, const Body &body) {
  auto &all = *reinterpret_cast<running_sums *>(results.number);
  if constexpr (is_host<typename Policy::execution_space>) {
    double terms[Count];
    kokkos::dispatch(policy, &terms, body);
    for (std::size_t i = 0; i < Count; ++i)
      all.on_host[i] += terms[i];
  } else {
    constexpr unsigned copies = running_sums::copies;
    if (!all.on_device.start)
      all.on_device = call::current->make_block(
          nullptr, Count * copies * sizeof(double), memory_kind::device);
    auto *cells = reinterpret_cast<double *>(all.on_device.start);
    kokkos::dispatch(policy, nullptr, [=](auto... indices) {
      double terms[Count] = {};
      body(indices..., terms);
      for (std::size_t i = 0; i < Count; ++i)
        bodies::add_to_parameter(
            cells + i * copies + number_of_block() % copies, terms[i]);
    });
  }
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_SUMS_H
