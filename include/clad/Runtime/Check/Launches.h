//===- Launches.h - Narrows a mismatch to one launch ------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_CHECK_LAUNCHES_H
#define CLAD_RUNTIME_CHECK_LAUNCHES_H

#include "clad/Runtime/Check/Checker.h"
#include "clad/Runtime/Host/Audit.h"

namespace clad::detail::checking {

/// Checks each launch of a host program alone, on the data that it is given.
template <class Memory> class launch_search {
public:
  explicit launch_search(check_options options) : options(std::move(options)) {
    this->options.prints = false;
    this->options.entries = 2;
    launch_auditor() = [this](const audited_launch &launch) { visit(launch); };
  }
  launch_search(const launch_search &) = delete;
  launch_search &operator=(const launch_search &) = delete;
  ~launch_search() { launch_auditor() = nullptr; }

  /// A line or more for the check's message.
  std::string finding() const {
    if (!culprit.empty() || !agreed)
      return culprit;
    return "\n  " + std::to_string(agreed) +
           " of its launches were checked alone, and agree; look at host code, "
           "and at its custom derivatives";
  }

private:
  using passing = argument<Memory>;

  /// Past these, only launches 128, 256 and so on of a kernel are checked.
  static constexpr std::size_t first_launches = 64;

  /// False if a difference would move what is no floating-point value.
  static bool describe(const audited_launch &launch, subject<Memory> &f) {
    for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
      const audited_launch::argument &a = launch.arguments[i];
      if (a.is_selected && !a.real_bytes)
        return false;
      auto copy =
          a.real_bytes == sizeof(double)
              ? replica<Memory>::template copy_argument<double>
          : a.real_bytes ? replica<Memory>::template copy_argument<float>
          : a.is_pointer
              ? replica<Memory>::template copy_argument<char>
              : replica<Memory>::template copy_argument<unsigned long long>;
      const void *first = a.is_pointer
                              ? reinterpret_cast<const void *>(launch.values[i])
                              : &launch.values[i];
      f.arguments.push_back({first,
                             a.is_pointer   ? a.bytes
                             : a.real_bytes ? a.real_bytes
                                            : sizeof launch.values[i],
                             a.is_pointer ? passing::pointer : passing::value,
                             copy, a.name, a.is_selected});
    }
    for (std::size_t i = 0; i < f.arguments.size(); ++i)
      for (const passing &other : f.arguments)
        if (launch.arguments[i].is_pointer && !launch.arguments[i].real_bytes &&
            other.is_selected &&
            launch.values[i] -
                    reinterpret_cast<unsigned long long>(other.first) <
                other.bytes)
          return false;
    return true;
  }

  void visit(const audited_launch &launch) {
    subject<Memory> f = {{{}, {}, /*is_kernel=*/true}, launch.name, 0};
    if (!culprit.empty() ||
        (launch.number > first_launches &&
         (launch.number & (launch.number - 1))) ||
        !describe(launch, f))
      return;
    auto values = [&](const std::vector<void *> &copies) {
      audited_launch::words words(copies.size());
      for (std::size_t i = 0; i < copies.size(); ++i)
        if (launch.arguments[i].is_pointer)
          words[i] = reinterpret_cast<unsigned long long>(copies[i]);
        else
          std::memcpy(&words[i], copies[i], f.arguments[i].bytes);
      return words;
    };
    f.primal = [&](std::vector<void *> copies, double &) {
      return launch.primal(values(copies)) ? "the launch failed" : nullptr;
    };
    f.gradient = [&](std::vector<void *> copies, std::vector<void *> adjoints) {
      return launch.gradient(values(copies), adjoints) ? "the launch failed"
                                                       : nullptr;
    };
    check_result result = checker<Memory>(f, options).run();
    agreed += result.passed;

    if (!result.mismatches.empty())
      culprit = "\n  the first launch to disagree alone is launch " +
                std::to_string(launch.number) + " of " + launch.name + ":\n  " +
                result.message;
  }

  check_options options;
  std::string culprit;
  std::size_t agreed = 0;
};

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_LAUNCHES_H
