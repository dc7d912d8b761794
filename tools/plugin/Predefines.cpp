//===- Predefines.cpp - Adds to what Clang knows of CUDA ------------------===//

#include "Predefines.h"

#include "clang/Lex/Preprocessor.h"

namespace clad::plugin {

void predefineAfterCuda(clang::Preprocessor &PP, const std::string &Text) {
  std::string All = PP.getPredefines();
  size_t Wrapper = All.find("__clang_cuda_runtime_wrapper.h");
  All.insert(Wrapper == std::string::npos ? 0 : All.find('\n', Wrapper) + 1,
             Text);
  PP.setPredefines(std::move(All));
}

// They are templates, so the overloads in CUDA's headers and a program's own
// come first. A value moves as one to two words, whatever its type.
static constexpr const char *CacheHints = R"(
# 1 "<cache hints>" 3
template <class __T> struct __clad_moved {
  typedef __T __type;
  static_assert(sizeof(__T) <= 16 && sizeof(__T) == alignof(__T),
                "a cache hint needs a scalar or a vector type");
};
#define __CLAD_MOVE(__asm_of) \
  unsigned short __h = 0; unsigned __r = 0; unsigned long long __l[2] = {}; \
  void *__bits = sizeof(__T) < 4 ? (void *)&__h \
                 : sizeof(__T) == 4 ? (void *)&__r : (void *)__l; \
  __builtin_memcpy(__bits, &__v, sizeof __v); \
  if (sizeof __v == 1) { __asm_of("u8", "%0", "%1", "+h"(__h)); } \
  if (sizeof __v == 2) { __asm_of("u16", "%0", "%1", "+h"(__h)); } \
  if (sizeof __v == 4) { __asm_of("u32", "%0", "%1", "+r"(__r)); } \
  if (sizeof __v == 8) { __asm_of("u64", "%0", "%1", "+l"(__l[0])); } \
  if (sizeof __v == 16) { \
    __asm_of("v2.u64", "{%0, %1}", "%2", "+l"(__l[0]), "+l"(__l[1])); }
)";

static std::string hintedAccess(const std::string &Verb,
                                const std::string &Hint) {
  bool Loads = Verb == "ld";
  return "#define __CLAD_ASM(__t, __x, __a, ...) __asm__ volatile(\"" + Verb +
         ".global." + Hint + ".\" __t " +
         (Loads ? R"(" " __x ", [" __a "];")" : R"(" [" __a "], " __x ";")") +
         " : __VA_ARGS__ : \"l\"(__p) : \"memory\")\n"
         "template <class __T> __attribute__((device, always_inline)) inline " +
         (Loads ? "typename __clad_moved<__T>::__type __" : "void __") + Verb +
         Hint +
         (Loads ? "(const __T *__p) { __T __v = {}; __CLAD_MOVE(__CLAD_ASM) "
                  "__builtin_memcpy(&__v, __bits, sizeof __v); return __v; }"
                : "(__T *__p, typename __clad_moved<__T>::__type __v) { "
                  "__CLAD_MOVE(__CLAD_ASM) }") +
         "\n#undef __CLAD_ASM\n";
}

void defineCacheHints(clang::Preprocessor &PP) {
  std::string Text = CacheHints;
  for (const char *Hint : {"ca", "cg", "cs", "lu", "cv"})
    Text += hintedAccess("ld", Hint);
  for (const char *Hint : {"wb", "cg", "cs", "wt"})
    Text += hintedAccess("st", Hint);
  predefineAfterCuda(PP, Text + "#undef __CLAD_MOVE\n# 1 \"<built-in>\"\n");
}

} // namespace clad::plugin
