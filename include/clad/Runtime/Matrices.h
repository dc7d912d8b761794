//===- Matrices.h - Fills Jacobians -----------------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_MATRICES_H
#define CLAD_RUNTIME_MATRICES_H

#include "clad/Differentiator/Matrix.h"
#include "clad/Runtime/HostTape.h"
#include "clad/Runtime/Spaces.h"
#include "clad/Runtime/Status.h"

namespace clad::detail {

/// What a function has overwritten in its caller's memory.
class undo_log {
public:
  static void save(void *log, const volatile void *cell, std::size_t bytes) {
    record old = {const_cast<void *>(cell), bytes, {}};
    std::memcpy(old.content, old.cell, bytes);
    static_cast<undo_log *>(log)->records_.push_back(old);
  }

  /// Whether this run's writes are to stay.
  bool is_last = false;

  std::size_t size() const { return records_.size(); }

  void undo() {
    undo(0, [](void *cell) { return cell; });
  }
  /// Undoes all but the first \p kept writes. \p place_of says where an element
  /// is now, or gives null if it is of no interest.
  template <class Place> void undo(std::size_t kept, Place place_of) {
    for (; records_.size() > kept; records_.pop_back())
      if (const record &old = records_.back(); void *place = place_of(old.cell))
        std::memcpy(place, old.content, old.bytes);
  }

private:
  struct record {
    void *cell;
    std::size_t bytes;
    unsigned char content[16];
  };
  std::vector<record> records_;
};

/// A parameter of a function whose Jacobian is taken. T is const if the
/// function cannot change it, and otherwise it is put back before each run.
template <class T, class Memory = without_cuda> class jacobian_part {
  using number = std::remove_cv_t<T>;

public:
  /// A number that is an input.
  explicit jacobian_part(T *value) : jacobian_part(value, 1, true, nullptr) {}
  /// A buffer, with as many numbers as its matrix has rows.
  jacobian_part(T *values, bool is_input, matrix<number> *slopes)
      : jacobian_part(values, slopes->rows(), is_input, slopes) {}

  jacobian_part(const jacobian_part &) = delete;
  jacobian_part &operator=(const jacobian_part &) = delete;
  ~jacobian_part() {
    if (twin_)
      Memory::release(twin_, where_);
  }

  number *tangents() {
    return where_ == space::host ? tangents_.ptr()
                                 : static_cast<number *>(twin_);
  }

  /// Takes the next columns, if it is an input.
  void claim(std::size_t &columns) {
    first_ = columns;
    columns += is_input_ ? tangents_.size() : 0;
  }

  void prepare(std::size_t column, std::size_t columns) {
    if (slopes_ && slopes_->cols() != columns)
      *slopes_ = matrix<number>(slopes_->rows(), columns);
    for (std::size_t i = 0; i < tangents_.size(); ++i)
      tangents_[i] = number(is_input_ && first_ + i == column);
    if constexpr (!std::is_const_v<T>)
      copy(column ? values_ : saved_.ptr(), column ? saved_.ptr() : values_);
    if (twin_)
      copy(twin_, tangents_.ptr());
  }

  void collect(std::size_t column) {
    if (twin_)
      copy(tangents_.ptr(), twin_);
    for (std::size_t i = 0; slopes_ && i < tangents_.size(); ++i)
      (*slopes_)(i, column) = tangents_[i];
  }

private:
  jacobian_part(T *values, std::size_t size, bool is_input,
                matrix<number> *slopes)
      : values_(values), slopes_(slopes), is_input_(is_input), tangents_(size),
        saved_(std::is_const_v<T> ? 0 : size),
        where_(Memory::find(values).where) {
    if (where_ != space::host && size)
      check(Memory::allocate(&twin_, size * sizeof(T), where_));
  }

  static void check(const char *failure) {
    if (failure)
      fail_derivative(failure);
  }
  void copy(void *to, const void *from) const {
    std::size_t bytes = tangents_.size() * sizeof(T);
    if (where_ != space::host) {
      check(Memory::synchronize());
      check(Memory::copy(to, from, bytes));
      check(Memory::synchronize());
    } else if (bytes) {
      std::memcpy(to, from, bytes);
    }
  }

  T *values_;
  matrix<number> *slopes_;
  bool is_input_;
  std::size_t first_ = 0;
  array<number> tangents_, saved_;
  space where_;
  /// The tangents in the same kind of memory, if that is CUDA's.
  void *twin_ = nullptr;
};

/// Runs `push(log, tangents...)` for each column, from the same memory.
template <class Push, class... Part>
void fill_jacobian(Push push, Part &&...parts) {
  std::size_t columns = 0;
  (parts.claim(columns), ...);
  undo_log log;
  for (std::size_t column = 0; column < columns; ++column) {
    log.undo();
    log.is_last = column + 1 == columns;
    (parts.prepare(column, columns), ...);
    push(&log, parts.tangents()...);
    (parts.collect(column), ...);
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_MATRICES_H
