//===- Shape.h - The cells that a message covers ----------------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_SHAPE_H
#define CLAD_LIBRARIES_MESSAGES_SHAPE_H

#include "clad/Runtime/Host/Cells.h"

#include <algorithm>
#include <cstring>

namespace clad::detail {

/// Rows of cells of one type, at equal distances.
struct strip {
  std::ptrdiff_t offset;
  std::size_t width;
  /// The size of a real, or 0 if the cells are something else.
  unsigned real_bytes;
  std::size_t rows = 1, pitch = 0;

  std::ptrdiff_t start_of(std::size_t row) const {
    return offset + static_cast<std::ptrdiff_t>(row * pitch);
  }
  std::ptrdiff_t end() const {
    return start_of(rows - 1) + static_cast<std::ptrdiff_t>(width);
  }
};

/// In the order in which they are sent.
class message_shape {
public:
  const std::vector<strip> &strips() const { return strips_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t reals() const { return reals_; }

  void append(std::ptrdiff_t offset, std::size_t width, unsigned real_bytes) {
    if (width == 0)
      return;
    bytes_ += width;
    reals_ += real_bytes ? width / real_bytes : 0;
    strip *last = strips_.empty() ? nullptr : &strips_.back();
    if (!last || last->real_bytes != real_bytes || offset < last->end()) {
      strips_.push_back({offset, width, real_bytes});
    } else if (last->rows == 1 && offset == last->end()) {
      last->width += width;
    } else if (last->width == width &&
               (last->rows == 1 || offset == last->start_of(last->rows))) {
      last->pitch =
          static_cast<std::size_t>(offset - last->offset) / last->rows;
      ++last->rows;
    } else {
      strips_.push_back({offset, width, real_bytes});
    }
  }

  /// Appends \p count copies of \p element, which are \p extent apart.
  void append(const message_shape &element, std::ptrdiff_t extent,
              std::ptrdiff_t offset, std::ptrdiff_t count) {
    if (element.is_one_row() &&
        static_cast<std::ptrdiff_t>(element.bytes_) == extent) {
      const strip &whole = element.strips_[0];
      return append(offset + whole.offset,
                    whole.width * std::max<std::ptrdiff_t>(count, 0),
                    whole.real_bytes);
    }
    for (; count > 0; --count, offset += extent)
      element.for_each_row([&](std::ptrdiff_t start, const strip &s) {
        append(offset + start, s.width, s.real_bytes);
      });
  }

  /// Its first \p bytes.
  message_shape front(std::size_t bytes) const {
    message_shape part;
    for_each_row([&](std::ptrdiff_t start, const strip &s) {
      part.append(start, std::min(s.width, bytes - part.bytes_), s.real_bytes);
    });
    return part;
  }

  /// The same bytes, with the reals that an array of \p elements has there.
  message_shape seen_as(const cell_layout &elements) const {
    message_shape typed;
    auto size = static_cast<std::ptrdiff_t>(elements.bytes);
    for_each_row([&](std::ptrdiff_t next, const strip &s) {
      std::ptrdiff_t end = next + static_cast<std::ptrdiff_t>(s.width);
      auto add_reals = [&](std::ptrdiff_t first, std::ptrdiff_t last,
                           unsigned bytes) {
        if (first < next)
          first += (next - first + bytes - 1) / bytes * bytes;
        std::ptrdiff_t width = (std::min(last, end) - first) / bytes * bytes;
        if (width <= 0)
          return;
        typed.append(next, first - next, 0);
        typed.append(first, width, bytes);
        next = first + width;
      };
      std::ptrdiff_t base = next - (next % size + size) % size;
      if (elements.is_uniform())
        add_reals(base, end, elements.runs[0].bytes);
      for (; !elements.is_uniform() && base < end; base += size)
        for (const cell_run &run : elements.runs)
          if (std::ptrdiff_t first =
                  base + static_cast<std::ptrdiff_t>(run.offset);
              run.kind != 'p')
            add_reals(first,
                      first +
                          static_cast<std::ptrdiff_t>(run.count * run.bytes),
                      run.bytes);
      typed.append(next, end - next, 0);
    });
    return typed;
  }

  template <class Visit> void for_each_row(Visit visit) const {
    for (const strip &s : strips_)
      for (std::size_t row = 0; row < s.rows; ++row)
        visit(s.start_of(row), s);
  }

  /// Calls \p update with each real at \p base. It says whether it changed
  /// that.
  template <class Update> void update_reals(char *base, Update update) const {
    for_each_row([&](std::ptrdiff_t start, const strip &s) {
      if (s.real_bytes == sizeof(float))
        update_row<float>(base + start, s.width, update);
      else if (s.real_bytes == sizeof(double))
        update_row<double>(base + start, s.width, update);
      else if (s.real_bytes == sizeof(long double))
        update_row<long double>(base + start, s.width, update);
    });
  }

private:
  bool is_one_row() const {
    return strips_.size() == 1 && strips_[0].rows == 1;
  }

  template <class T, class Update>
  static void update_row(char *row, std::size_t width, Update &update) {
    for (std::size_t i = 0; i < width / sizeof(T); ++i) {
      T value = 0;
      std::memcpy(&value, row + i * sizeof(T), sizeof value);
      if (update(value))
        std::memcpy(row + i * sizeof(T), &value, sizeof value);
    }
  }

  std::vector<strip> strips_;
  std::size_t bytes_ = 0, reals_ = 0;
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_SHAPE_H
