//===- Regions.h - Private copies of the caller's memory --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_CHECK_REGIONS_H
#define CLAD_RUNTIME_CHECK_REGIONS_H

#include "clad/Runtime/Spaces.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace clad::detail::checking {

/// Each copy is in the same kind of memory as its original. Addresses that
/// share an allocation share a copy, so arguments overlap as they did.
template <class Memory> class regions {
public:
  struct region {
    extent original;
    /// Where the function finds the copy, and where the host does. They differ
    /// for device memory.
    char *address = nullptr, *view = nullptr;
    bool owns_address = false;
    std::vector<char> storage = {}, saved = {};
    /// The bytes whose meaning is known.
    std::vector<bool> claimed = {};

    /// Whether nobody has claimed \p part of the view before.
    bool claim(const void *part, std::size_t bytes) {
      auto first = claimed.begin() + (static_cast<const char *>(part) - view);
      bool is_new = !*first;
      std::fill_n(first, bytes, true);
      return is_new;
    }
  };

  /// \p on_host are the buffers whose size CUDA cannot tell.
  explicit regions(std::vector<extent> on_host) {
    std::sort(on_host.begin(), on_host.end(),
              [](auto &a, auto &b) { return a.first < b.first; });
    for (const extent &next : on_host) {
      if (known.empty() || next.first >= known.back().end())
        known.push_back(next);
      else if (next.end() > known.back().end())
        known.back().bytes = next.end() - known.back().first;
    }
  }
  regions(const regions &) = delete;
  regions &operator=(const regions &) = delete;
  ~regions() {
    for (auto &each : all)
      if (each->owns_address)
        Memory::release(each->address, each->original.where);
  }

  /// The copy of the buffer that holds \p address or ends there, or null if
  /// that has no known size. \p bytes is its size if nothing else tells.
  region *copy_of(const void *address, std::size_t bytes = 0) {
    const char *at = static_cast<const char *>(address);
    auto after = by_original.upper_bound(at);
    region *before =
        after == by_original.begin() ? nullptr : std::prev(after)->second;
    if (before && at < before->original.end())
      return before;
    extent whole = Memory::find(at);
    for (const extent &each : known)
      if (!whole.bytes && each.first <= at && at < each.end())
        whole = each;
    if (!whole.bytes && bytes)
      whole = {at, bytes};
    if (!whole.bytes)
      return before && at == before->original.end() ? before : nullptr;
    if (after != by_original.end() && after->first < whole.end())
      return nullptr;
    return by_original[whole.first] = copy(whole, whole.where);
  }

  /// A copy in \p where, which no other address leads to.
  region *copy(extent original, space where) {
    region &made = add({original.first, original.bytes, where});
    if (where != space::host) {
      void *block = nullptr;
      if (fail(Memory::allocate(&block, original.bytes, where)))
        return nullptr;
      made.address = static_cast<char *>(block);
      made.owns_address = true;
      if (where != space::device)
        made.view = made.address;
    }
    if (original.where == space::device)
      fail(Memory::copy(made.view, original.first, original.bytes));
    else
      std::memcpy(made.view, original.first, original.bytes);
    return &made;
  }

  /// Gives the host a view of device memory that is private already.
  region *borrow(void *address, std::size_t bytes) {
    region &made = add({static_cast<char *>(address), bytes, space::device});
    made.address = static_cast<char *>(address);
    fail(Memory::copy(made.view, address, bytes));
    return &made;
  }

  void clear_unclaimed() {
    for (auto &each : all)
      for (std::size_t i = 0; i < each->original.bytes; ++i)
        if (!each->claimed[i])
          each->view[i] = 0;
  }
  void save() {
    for (auto &each : all)
      each->saved.assign(each->view, each->view + each->original.bytes);
  }
  void restore() {
    for (auto &each : all)
      std::copy(each->saved.begin(), each->saved.end(), each->view);
  }

  void upload() {
    for (auto &each : all)
      if (each->view != each->address && problem.empty())
        fail(Memory::copy(each->address, each->view, each->original.bytes));
    fail(Memory::synchronize());
  }
  void download() {
    for (auto &each : all)
      if (each->view != each->address && problem.empty())
        fail(Memory::copy(each->view, each->address, each->original.bytes));
  }

  /// Keeps the first reason that is not null, and tells whether this is one.
  bool fail(const char *reason) {
    if (reason && problem.empty())
      problem = reason;
    return reason != nullptr;
  }

  std::string problem;

private:
  /// The view is aligned as the original is.
  region &add(extent original) {
    constexpr std::uintptr_t alignment = 256;
    region &made = *all.emplace_back(new region{original});
    made.storage.resize(original.bytes + alignment);
    made.claimed.resize(original.bytes);
    auto shift = reinterpret_cast<std::uintptr_t>(original.first) -
                 reinterpret_cast<std::uintptr_t>(made.storage.data());
    made.address = made.view = made.storage.data() + shift % alignment;
    return made;
  }

  std::vector<extent> known;
  std::vector<std::unique_ptr<region>> all;
  std::map<const char *, region *> by_original;
};

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_REGIONS_H
