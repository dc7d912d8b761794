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

// nvcc's __nv_atomic_* are written with the older atomics, which are relaxed,
// and with fences for the stronger orders. A wider scope is always right.
static constexpr const char *OrderedAtomics = R"(
# 1 "<atomics>" 3
enum { __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE,
       __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST };
enum { __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER,
       __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };
template <unsigned long __N> struct __clad_word;
template <> struct __clad_word<4> { typedef unsigned __type; };
template <> struct __clad_word<8> { typedef unsigned long long __type; };
template <class __T> using __clad_word_t = typename __clad_word<sizeof(__T)>::__type;
template <class __T> using __clad_same = typename __clad_moved<__T>::__type;
__attribute__((device, always_inline)) inline void
__nv_atomic_thread_fence(int __order, int __scope = __NV_THREAD_SCOPE_SYSTEM) {
  if (__order == __NV_ATOMIC_RELAXED) return;
  if (__scope == __NV_THREAD_SCOPE_SYSTEM) __asm__ volatile("membar.sys;" ::: "memory");
  else __asm__ volatile("membar.gl;" ::: "memory");
}
)";

/// \p Body sets `__old` unless \p Result is void.
static std::string orderedAtomic(const std::string &Result,
                                 const std::string &Name,
                                 const std::string &Parameters,
                                 const std::string &Body,
                                 const std::string &MoreOrders = "") {
  return llvm::formatv(R"(
template <class __T> __attribute__((device, always_inline)) inline {0}
__nv_atomic_{1}(__T *__p, {2} int __order, {5} int __scope = __NV_THREAD_SCOPE_SYSTEM) {{
  if (__order >= __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(__order, __scope);
  {3};
  if (__order != __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(__order, __scope);
  return {4};
}
)",
                       Result, Name, Parameters, Body,
                       Result == "void" ? "" : "__old", MoreOrders);
}

static std::string orderedAtomics() {
  auto Scoped = [](const std::string &Verb, const std::string &Arguments) {
    return llvm::formatv("(__scope == __NV_THREAD_SCOPE_SYSTEM ? "
                         "atomic{0}_system({1}) : atomic{0}({1}))",
                         Verb, Arguments)
        .str();
  };
  auto Bits = [](const std::string &V) {
    return ", __builtin_bit_cast(__clad_word_t<__T>, " + V + ")";
  };
  const std::string Word = "(__clad_word_t<__T> *)__p",
                    Value = "__clad_same<__T> __v,";
  auto OnWord = [&](const std::string &Verb, const std::string &Operands) {
    return "__builtin_bit_cast(__T, " + Scoped(Verb, Word + Operands) + ")";
  };
  auto Swap = [&](const std::string &New) {
    return "__T __seen = " + OnWord("CAS", Bits("*__e") + Bits(New)) +
           "; bool __old = __builtin_bit_cast(__clad_word_t<__T>, __seen) == "
           "__builtin_bit_cast(__clad_word_t<__T>, *__e); *__e = __seen";
  };
  std::string Text = OrderedAtomics;
  for (const auto &[Name, Update] :
       {std::pair("add", Scoped("Add", "__p, __v")),
        {"sub", Scoped("Add", "__p, -__v")},
        {"min", Scoped("Min", "__p, __v")},
        {"max", Scoped("Max", "__p, __v")},
        {"and", OnWord("And", Bits("__v"))},
        {"or", OnWord("Or", Bits("__v"))},
        {"xor", OnWord("Xor", Bits("__v"))}})
    Text += orderedAtomic("void", Name, Value, "(void)" + Update) +
            orderedAtomic("__T", std::string("fetch_") + Name, Value,
                          "__T __old = " + Update);
  const std::string Element = "*(volatile __T *)__p";
  Text +=
      orderedAtomic("__clad_same<__T>", "load_n", "", "__T __old = " + Element);
  Text += orderedAtomic("void", "load", "__remove_cv(__T) *__r,",
                        "*__r = " + Element);
  Text += orderedAtomic("void", "store_n", Value, Element + " = __v");
  Text +=
      orderedAtomic("void", "store", "const __T *__v,", Element + " = *__v");
  Text += orderedAtomic("__T", "exchange_n", Value,
                        "__T __old = " + OnWord("Exch", Bits("__v")));
  Text += orderedAtomic("void", "exchange", "const __T *__v, __T *__r,",
                        "*__r = " + OnWord("Exch", Bits("*__v")));
  // The order on success is the stronger of the two.
  for (auto [Name, Desired, New] :
       {std::tuple("compare_exchange_n", Value.c_str(), "__v"),
        {"compare_exchange", "const __T *__v,", "*__v"}})
    Text += orderedAtomic("bool", Name,
                          std::string("__T *__e, ") + Desired + " bool,",
                          Swap(New), "int,");
  return Text;
}

void defineNvccBuiltins(clang::Preprocessor &PP) {
  std::string Text = MovedType;
  for (const char *Hint : {"ca", "cg", "cs", "lu", "cv"})
    Text += hintedAccess("ld", Hint);
  for (const char *Hint : {"wb", "cg", "cs", "wt"})
    Text += hintedAccess("st", Hint);
  predefineAfterCuda(PP, Text + orderedAtomics() + "# 1 \"<built-in>\"\n");
}

} // namespace clad::plugin
