//===- HostScratch.h - Adjoints of unlisted host memory ---------*- C++ -*-===//
//
// Nothing tells how far a host pointer reaches, but no buffer spans a page that
// is not mapped. So the run of mapped pages around the pointer gets a mirror,
// whose own pages exist only once touched. Within a wide *window* of addresses
// all mirrors are at one distance, so adjoints alias as their primals do.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOSTSCRATCH_H
#define CLAD_RUNTIME_HOSTSCRATCH_H

#include "clad/Runtime/Scalars.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <sys/mman.h>
#include <utility>
#include <vector>

namespace clad::detail {

/// Zeroed adjoints for memory that carries derivatives but was given none.
class host_scratch {
public:
  host_scratch() = default;
  host_scratch(const host_scratch &) = delete;
  host_scratch &operator=(const host_scratch &) = delete;
  ~host_scratch() {
    for (span s : mapped_)
      munmap(as_pointer(s.begin), s.end - s.begin);
  }

  /// Each \p level has adjoints of its own.
  void *adjoint_of(const volatile void *pointer, unsigned level = 0) {
    auto address = reinterpret_cast<std::intptr_t>(pointer);
    for (const run &r : runs_)
      if (r.primal.holds(address) && r.level == level)
        return as_pointer(address + r.distance);
    return as_pointer(address + mirror_run(address, level));
  }

  /// Memory has been allocated, which may have made a run longer.
  void note_block(const volatile void *block) {
    if (block != std::exchange(newest_, block))
      runs_.clear();
  }
  void note_block(const volatile void *block, std::size_t bytes) {
    if (bytes > margin / 2)
      mirror(block, bytes);
  }

  /// The adjoint of a buffer whose extent is known.
  char *mirror(const volatile void *start, std::size_t bytes) {
    auto first = reinterpret_cast<std::intptr_t>(start);
    first += window_of(first, 0).distance;
    require(map_gaps({round_down(first), round_down(first + bytes) + page}));
    return as_pointer(first);
  }

  /// Whether \p pointer leads into these adjoints.
  bool holds(const void *pointer) const {
    for (span s : mapped_)
      if (s.holds(reinterpret_cast<std::intptr_t>(pointer)))
        return true;
    return false;
  }

  /// Zeroes an adjoint, and gives whole pages of it back to the system.
  void clear(const volatile void *pointer, std::size_t bytes) {
    char *start = mirror(pointer, bytes);
    auto first = reinterpret_cast<std::intptr_t>(start);
    if (bytes >= 4 * page) {
      std::size_t head = round_down(first + page - 1) - first,
                  whole = round_down(bytes - head);
      std::memset(start, 0, head);
      madvise(start + head, whole, MADV_DONTNEED);
      start += head + whole;
      bytes -= head + whole;
    }
    std::memset(start, 0, bytes);
  }

private:
  /// A multiple of every system's page.
  static constexpr std::intptr_t page = 1 << 16;
  /// A mirror is so much longer at each end, since a pointer may lie outside
  /// its buffer, and small blocks are added to the heap.
  static constexpr std::intptr_t margin = 1 << 26;
  /// Half of a window.
  static constexpr std::intptr_t reach = std::intptr_t{1} << 37;

  struct span {
    std::intptr_t begin, end;
    bool holds(std::intptr_t address) const {
      return address >= begin && address < end;
    }
  };
  struct run {
    span primal;
    std::intptr_t distance;
    unsigned level;
  };

  static char *as_pointer(std::intptr_t address) {
    return reinterpret_cast<char *>(address);
  }
  static std::intptr_t round_down(std::intptr_t n) { return n & -page; }

  static bool is_mapped(std::intptr_t start, std::intptr_t bytes) {
    // The start must be that of one of the system's pages.
    int earlier = errno;
    bool answer = msync(as_pointer(start & -4096), bytes, MS_ASYNC) == 0 ||
                  (errno == EINVAL &&
                   msync(as_pointer(round_down(start)), bytes, MS_ASYNC) == 0);
    errno = earlier;
    return answer;
  }

  /// Returns where the pages are, or 0. Any place will do if \p start is 0.
  std::intptr_t map(std::intptr_t start, std::intptr_t bytes) {
    void *pages = mmap(as_pointer(start), bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
      return 0;
    auto found = reinterpret_cast<std::intptr_t>(pages);
    if (start && found != start) {
      munmap(pages, bytes);
      return 0;
    }
    mapped_.push_back({found, found + bytes});
    return found;
  }

  /// Maps what is not ours yet of \p wanted.
  bool map_gaps(span wanted) {
    if (wanted.begin >= wanted.end)
      return true;
    for (span s : mapped_)
      if (s.begin < wanted.end && wanted.begin < s.end)
        return map_gaps({wanted.begin, s.begin}) &&
               map_gaps({s.end, wanted.end});
    return map(wanted.begin, wanted.end - wanted.begin);
  }

  static void require(bool has_memory) {
    if (!has_memory)
      out_of_memory("the adjoint of a scratch buffer; list it in the request");
  }

  /// The mirrors of a window lie far from the heap and the libraries, where the
  /// system puts nothing. Mapping their first page keeps other calls away.
  run window_of(std::intptr_t address, unsigned level) {
    constexpr std::intptr_t lowest = std::intptr_t{1} << 45;
    constexpr unsigned places = 127, tries = 16;
    for (const run &w : windows_)
      if (w.level == level && w.primal.holds(address - reach / 2) &&
          w.primal.holds(address + reach / 2))
        return w;
    std::uintptr_t choice =
        reinterpret_cast<std::uintptr_t>(this) + windows_.size();
    std::intptr_t start = 0, first = round_down(address) - reach;
    for (unsigned i = 0; i < tries && !start; ++i)
      start = map(lowest + 2 * reach * ((choice + 8 * i) % places), page);
    // Some systems and sanitizers have no such place.
    require(start || (start = map(0, 2 * reach)));
    windows_.push_back({{first, first + 2 * reach}, start - first, level});
    return windows_.back();
  }

  /// Pages that are only reserved, as CUDA's are, hold no buffer. Only this
  /// slow way tells them apart.
  static span readable_around(std::intptr_t address, span most) {
    std::FILE *maps = std::fopen("/proc/self/maps", "re");
    if (!maps)
      return most;
    span found = {};
    char first[17], last[17], is_readable = 0;
    while (std::fscanf(maps, "%16[^-]-%16s %c%*[^\n] ", first, last,
                       &is_readable) == 3) {
      unsigned long begin = std::strtoul(first, nullptr, 16),
                    end = std::strtoul(last, nullptr, 16);
      bool goes_on = is_readable == 'r' && std::intptr_t(begin) == found.end;
      if (!goes_on && found.end > address)
        break;
      if (is_readable == 'r')
        found = {goes_on ? found.begin : std::intptr_t(begin),
                 std::intptr_t(end)};
    }
    std::fclose(maps);
    if (!found.holds(address))
      found = {address, address};
    return {round_down(std::max(found.begin, most.begin)),
            round_down(std::min(found.end, most.end)) + page};
  }

  /// Holds the run of mapped pages around \p address.
  static span run_around(std::intptr_t address) {
    constexpr std::intptr_t long_run = 1 << 29;
    std::intptr_t start = round_down(address), down = margin / 16, up = down;
    while (down < long_run && is_mapped(start - down, down))
      down *= 2;
    while (up < long_run && is_mapped(start + page, up))
      up *= 2;
    if (down < long_run && up < long_run)
      return {start - down, start + page + up};
    return readable_around(address, {start - reach / 3, start + reach / 3});
  }

  /// Returns the distance from \p address to its adjoint.
  std::intptr_t mirror_run(std::intptr_t address, unsigned level) {
    constexpr std::intptr_t far = std::intptr_t{1} << 32;
    run r = window_of(address, level);
    r.primal = run_around(address);
    // A pointer that leads nowhere may be far from its buffer.
    bool is_astray = address > margin &&
                     !holds(as_pointer(address + r.distance)) &&
                     !is_mapped(address, 1);
    std::intptr_t extra = is_astray ? far : margin;
    while (!map_gaps({r.primal.begin + r.distance - extra,
                      r.primal.end + r.distance + extra}))
      require((extra /= 4) >= page);
    runs_.push_back(r);
    return r.distance;
  }

  std::vector<run> windows_, runs_;
  std::vector<span> mapped_;
  const volatile void *newest_ = nullptr;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOSTSCRATCH_H
