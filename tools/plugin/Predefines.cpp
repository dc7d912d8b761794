//===- Predefines.cpp - Adds to what Clang knows of CUDA ------------------===//

#include "Predefines.h"

#include "clang/Lex/Preprocessor.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad::plugin {

void predefineAfterCuda(clang::Preprocessor &PP, const std::string &Text) {
  std::string All = PP.getPredefines();
  size_t Wrapper = All.find("__clang_cuda_runtime_wrapper.h");
  All.insert(Wrapper == std::string::npos ? 0 : All.find('\n', Wrapper) + 1,
             Text);
  PP.setPredefines(std::move(All));
}

// They are templates, so the overloads in CUDA's headers and a program's own
// come first. A value moves as one or two words, whatever its type. No macro
// may help, as none is expanded in a file that has been preprocessed.
static constexpr const char *MovedType = R"(
# 1 "<cache hints>" 3
template <class __T> struct __clad_moved {
  typedef __T __type;
  static_assert(sizeof(__T) <= 16 && sizeof(__T) == alignof(__T),
                "a cache hint needs a scalar or a vector type");
};
)";

static std::string hintedAccess(const std::string &Verb,
                                const std::string &Hint) {
  struct Width {
    const char *Bytes, *Type, *Value, *Address, *Words;
  };
  static constexpr Width Widths[] = {
      {"1", "u8", "%0", "[%1]", R"("+h"(__h))"},
      {"2", "u16", "%0", "[%1]", R"("+h"(__h))"},
      {"4", "u32", "%0", "[%1]", R"("+r"(__r))"},
      {"8", "u64", "%0", "[%1]", R"("+l"(__l[0]))"},
      {"16", "v2.u64", "{%0, %1}", "[%2]", R"("+l"(__l[0]), "+l"(__l[1]))"}};
  bool Loads = Verb == "ld";
  std::string Text =
      "template <class __T> __attribute__((device, always_inline)) inline " +
      (Loads ? "typename __clad_moved<__T>::__type __ld" + Hint +
                   "(const __T *__p) { __T __v = {};"
             : "void __st" + Hint +
                   "(__T *__p, typename __clad_moved<__T>::__type __v) {") +
      R"(
  unsigned short __h = 0; unsigned __r = 0; unsigned long long __l[2] = {};
  void *__bits = sizeof(__T) < 4 ? (void *)&__h
                 : sizeof(__T) == 4 ? (void *)&__r : (void *)__l;
  __builtin_memcpy(__bits, &__v, sizeof __v);)";
  for (const Width &W : Widths)
    Text +=
        llvm::formatv(R"(
  if (sizeof __v == {0})
    __asm__ volatile("{1}.global.{2}.{3} {4}, {5};" : {6} : "l"(__p) : "memory");)",
                      W.Bytes, Verb, Hint, W.Type, Loads ? W.Value : W.Address,
                      Loads ? W.Address : W.Value, W.Words);
  if (Loads)
    Text += "__builtin_memcpy(&__v, __bits, sizeof __v); return __v;";
  return Text + "}\n";
}

void defineCacheHints(clang::Preprocessor &PP) {
  std::string Text = MovedType;
  for (const char *Hint : {"ca", "cg", "cs", "lu", "cv"})
    Text += hintedAccess("ld", Hint);
  for (const char *Hint : {"wb", "cg", "cs", "wt"})
    Text += hintedAccess("st", Hint);
  predefineAfterCuda(PP, Text + "# 1 \"<built-in>\"\n");
}

} // namespace clad::plugin
