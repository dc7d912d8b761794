//===- RuleObjects.cuh - The objects that rules are given -------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_RULEOBJECTS_CUH
#define CLAD_RUNTIME_HOST_RULEOBJECTS_CUH

#include "clad/Runtime/Host/Operands.cuh"

namespace clad::detail {

/// Bytes that are aligned for any object.
class object_copy {
public:
  object_copy(const char *object, std::size_t bytes)
      : words_((bytes + sizeof(word) - 1) / sizeof(word)) {
    std::memcpy(data(), object, bytes);
  }
  char *data() { return reinterpret_cast<char *>(words_.data()); }

private:
  struct alignas(64) word {
    char bytes[64];
  };
  std::vector<word> words_;
};

/// Generated code leaves out of an adjoint or a tangent the pointers that the
/// runtime finds by their addresses, and the sizes. A rule gets complete ones.
class rule_derivatives {
public:
  /// \p find gives the derivative of a buffer.
  template <class Find> void *of(const rule_operand &operand, Find find) {
    pointer_pair pointer = operand.pointer;
    if (!operand.object.bytes) {
      if (!pointer.primal ||
          !(operand.is(rule_operand::real) || pointer.shadow))
        return nullptr;
      return find(
          {pointer.primal, pointer.shadow ? pointer.shadow : pointer.primal});
    }
    if (operand.members.empty() && pointer.is_listed())
      return pointer.shadow;
    object &made = objects_.emplace_back(
        object{{pointer.primal, operand.object.bytes},
               pointer.is_listed() ? pointer.shadow : nullptr,
               operand.object});
    copy_numbers(made.copy.data(), made.home, made.layout);
    for (rule_operand::member m : operand.members)
      if (pointer_pair held = operand.member_at(m.offset);
          m.is_real && held.primal) {
        void *derivative = find(held);
        std::memcpy(made.copy.data() + m.offset, &derivative,
                    sizeof derivative);
      }
    return made.copy.data();
  }

  /// The rule has returned.
  void finish() {
    for (; !objects_.empty(); objects_.pop_back())
      if (object &last = objects_.back(); last.home)
        copy_numbers(last.home, last.copy.data(), last.layout);
  }

private:
  struct object {
    object_copy copy;
    char *home;
    cell_layout layout;
  };

  /// Clears them if \p from is null.
  static void copy_numbers(char *to, const char *from,
                           const cell_layout &layout) {
    for (const cell_run &run : layout.runs)
      if (run.kind != 'p' && from)
        std::memcpy(to + run.offset, from + run.offset, run.count * run.bytes);
      else if (run.kind != 'p')
        std::memset(to + run.offset, 0, run.count * run.bytes);
  }

  std::vector<object> objects_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_RULEOBJECTS_CUH
