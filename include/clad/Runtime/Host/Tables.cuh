//===- Tables.cuh - Pointers that kernels load from memory ------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_TABLES_CUH
#define CLAD_RUNTIME_HOST_TABLES_CUH

#include "clad/Runtime/Host/Context.cuh"
#include "clad/Runtime/Host/Versions.cuh"

#include <tuple>

namespace clad::detail {

/// Finds the words of a buffer that point into CUDA's memory. Each version is
/// read once.
class table_reader {
public:
  struct entry {
    char *cell, *pointer;
    known_allocation *target;
  };

  explicit table_reader(program_context &context) : context_(context) {}

  /// Of the \p bytes from \p start, which lie in the version \p contents. The
  /// kernel's pointer leads to \p inside.
  cudaError_t read(const version &contents, pointer_pair start,
                   std::size_t bytes, const char *inside,
                   const std::vector<entry> *&entries) {
    auto [known, is_new] = read_.try_emplace({&contents, start.primal, bytes});
    entries = &known->second;
    if (!is_new)
      return cudaSuccess;
    buffer &table = *contents.owner;
    if (start.is_listed() && table.has_copied_pointers)
      return context_.refuse("pointers are copied into a table that has a "
                             "listed adjoint; fill both before the call");
    std::vector<char *> words(bytes / sizeof(char *)), shadows(words.size());
    bytes = words.size() * sizeof(char *);
    CLAD_DETAIL_TRY(context_.download(words.data(), start.primal, bytes));
    if (buffer_table::has_adjoint(&table, start) &&
        !table.has_copied_pointers) {
      char *adjoint = nullptr;
      CLAD_DETAIL_TRY(context_.buffers.adjoint_of(&table, start, adjoint));
      // The table may be shorter than the range that is searched.
      byte_range held = byte_range::at(adjoint, bytes);
      if (known_allocation *room =
              start.is_listed()
                  ? context_.buffers.find(inside + (adjoint - start.primal))
                  : nullptr)
        held = held.clipped(room->range());
      CLAD_DETAIL_TRY(
          context_.download(reinterpret_cast<char *>(shadows.data()) +
                                (address(held.begin) - adjoint),
                            address(held.begin), held.size()));
    }
    for (std::size_t i = 0; i < words.size(); ++i) {
      known_allocation *target =
          may_be_address(words[i]) ? context_.buffers.find(words[i]) : nullptr;
      if (!target)
        continue;
      if (may_be_address(shadows[i]))
        context_.buffers.bind(*target, {words[i], shadows[i]});
      known->second.push_back(
          {start.primal + i * sizeof(char *), words[i], target});
    }
    return cudaSuccess;
  }

private:
  static bool may_be_address(const char *word) {
    auto bits = reinterpret_cast<unsigned long long>(word);
    return bits >> 20 && !(bits >> 57);
  }

  program_context &context_;
  std::map<std::tuple<const version *, char *, std::size_t>, std::vector<entry>>
      read_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TABLES_CUH
