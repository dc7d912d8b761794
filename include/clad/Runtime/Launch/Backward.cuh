//===- Backward.cuh - Adjoints that are assigned ----------------*- C++ -*-===//
//
// Under clad::opts::backward all of an input's adjoint gets a new value, so the
// launcher must know its size. It zeroes the adjoint, unless the kernel is sure
// to store to every element.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_BACKWARD_CUH
#define CLAD_RUNTIME_LAUNCH_BACKWARD_CUH

#include "clad/Runtime/Launch/LaunchCheck.cuh"

namespace clad::detail {

class assigned_adjoints {
public:
  /// \p sizes has, by the position of an argument, the bytes that the caller
  /// has given for an adjoint, or 0. Returns why there can be no gradient, or
  /// null.
  const char *find(const launch_check &check,
                   const launch_check::variant &chosen,
                   const std::size_t *sizes) {
    zeroed_ = check.values;
    for (const launch_check::buffer &b : check.buffers) {
      if (const char *problem = problem_with(b, check))
        return problem;
      if (b.position < 0 || (b.flags & plan::written))
        continue;
      byte_range read = b.adjoint.touched, whole = read;
      bool is_exact = covers(check.primal, b) == read.size();
      if (sizes && sizes[b.position])
        whole = byte_range::at(b.adjoint.start, sizes[b.position]);
      else if (!is_exact && !(read.holds(b.adjoint.extent()) &&
                              b.adjoint.extent().holds(read)))
        return "the size of an input's adjoint does not follow from the "
               "launch; pass it as clad::array_ref(pointer, count)";
      if (is_exact && !read.empty() && !whole.holds(read))
        return "an adjoint is shorter than what the kernel reads of its input";
      if (covers(chosen, b) != whole.size() || !whole.holds(read))
        join(zeroed_, whole);
    }
    return nullptr;
  }

  const std::vector<byte_range> &zeroed() const { return zeroed_; }

  cudaError_t zero(cudaStream_t stream) const {
    for (byte_range range : zeroed_)
      CLAD_DETAIL_TRY(cudaMemsetAsync(reinterpret_cast<void *>(range.begin), 0,
                                      range.size(), stream));
    return cudaSuccess;
  }

private:
  static std::size_t covers(const launch_check::variant &v,
                            const launch_check::buffer &b) {
    auto found = v.covered.find(b.position);
    return found == v.covered.end() ? 0 : found->second;
  }

  static const char *problem_with(const launch_check::buffer &input,
                                  const launch_check &check) {
    for (const launch_check::buffer &output : check.buffers) {
      if (&output == &input || !(output.flags & plan::written) ||
          (input.flags & plan::written))
        continue;
      auto meet = [&](const pointer_use &x, const pointer_use &y) {
        return (x.start == y.start ||
                (x.touched.is_bounded() && y.touched.is_bounded()) ||
                !((input.flags | output.flags) & plan::restricted)) &&
               !x.shared(x.touched, y, y.touched).empty();
      };
      if (meet(input.primal, output.primal))
        return "the kernel may have overwritten an input, as an output "
               "overlaps it; use clad::opts::adjoint_only before it runs";
      if (meet(input.adjoint, output.adjoint))
        return "the adjoint of an input overlaps a seed; give it a buffer of "
               "its own";
    }
    return nullptr;
  }

  std::vector<byte_range> zeroed_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_BACKWARD_CUH
