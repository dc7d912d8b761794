//===- Tables.cuh - Pointers that kernels load from memory ------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_TABLES_CUH
#define CLAD_RUNTIME_HOST_TABLES_CUH

#include "clad/Runtime/Host/Context.cuh"

#include <tuple>

namespace clad::detail {

/// Finds the words of a buffer that point into CUDA's memory. They are read
/// once between two writes.
class table_reader {
public:
  struct entry {
    char *cell, *pointer;
    known_allocation *target;
  };

  explicit table_reader(program_context &context) : context_(context) {}

  /// Of the \p bytes from \p start, which lie in \p table. The
  /// kernel's pointer leads to \p inside.
  cudaError_t read(buffer &table, pointer_pair start, std::size_t bytes,
                   const char *inside, const std::vector<entry> *&entries) {
    contents &known = read_[{&table, start.primal, bytes}];
    entries = &known.entries;
    if (known.writes == table.writes)
      return cudaSuccess;
    known = {table.writes};
    if (start.is_listed() && table.has_copied_pointers)
      return context_.refuse("pointers are copied into a table that has a "
                             "listed adjoint; fill both before the call");
    std::vector<char *> words(bytes / sizeof(char *)), shadows(words.size());
    bytes = words.size() * sizeof(char *);
    CLAD_DETAIL_TRY(context_.download(words.data(), start.primal, bytes));
    // Only the caller and host code put shadows there that we do not know.
    if (buffer_table::has_adjoint(&table, start) &&
        !table.has_copied_pointers &&
        (start.is_listed() || table.parent->kind != memory_kind::device)) {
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
      for (auto [element, shadow] : table.links)
        if (std::size_t i = (element - adjoint) / sizeof(char *);
            i < shadows.size() && shadows[i] == shadow)
          shadows[i] = nullptr;
    }
    for (std::size_t i = 0; i < words.size(); ++i) {
      known_allocation *target =
          may_be_address(words[i]) ? context_.buffers.find(words[i]) : nullptr;
      if (!target)
        continue;
      if (may_be_address(shadows[i]))
        context_.buffers.bind(*target, {words[i], shadows[i]});
      known.entries.push_back(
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
  struct contents {
    unsigned long long writes = ~0ULL;
    std::vector<entry> entries = {};
  };
  std::map<std::tuple<const buffer *, char *, std::size_t>, contents> read_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TABLES_CUH
