//===- HideMacros.inc - Sets the commonest user macros aside --------------===//
//
// The plugin hides all of them from our headers. This is for tools that do not
// load it, such as clangd. RestoreMacros.inc has the same names.
//
//===----------------------------------------------------------------------===//

#pragma push_macro("A")
#undef A
#pragma push_macro("B")
#undef B
#pragma push_macro("C")
#undef C
#pragma push_macro("D")
#undef D
#pragma push_macro("F")
#undef F
#pragma push_macro("I")
#undef I
#pragma push_macro("K")
#undef K
#pragma push_macro("M")
#undef M
#pragma push_macro("N")
#undef N
#pragma push_macro("P")
#undef P
#pragma push_macro("R")
#undef R
#pragma push_macro("T")
#undef T
#pragma push_macro("U")
#undef U
#pragma push_macro("V")
#undef V
#pragma push_macro("W")
#undef W
#pragma push_macro("Size")
#undef Size
#pragma push_macro("Status")
#undef Status
#pragma push_macro("check")
#undef check
#pragma push_macro("count")
#undef count
#pragma push_macro("max")
#undef max
#pragma push_macro("min")
#undef min
#pragma push_macro("real")
#undef real
#pragma push_macro("size")
#undef size
#pragma push_macro("step")
#undef step
