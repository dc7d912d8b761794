//===- Xla.cpp - Lets XLA call an operator --------------------------------===//
//
// The Python package compiles this into a library that is built for JAX.
//
//===----------------------------------------------------------------------===//

#include "xla/ffi/api/ffi.h"

#include <vector>

extern "C" const char *clad_run(int stage, const long long *constants,
                                void *const *buffers, void *stream, int device);

namespace ffi = xla::ffi;

static ffi::Error run(void *stream, int32_t device, int32_t stage,
                      ffi::Span<const int64_t> constants,
                      ffi::RemainingArgs operands, ffi::RemainingRets results) {
  std::vector<void *> buffers;
  for (size_t i = 0; i < operands.size(); ++i)
    buffers.push_back(operands.get<ffi::AnyBuffer>(i)->untyped_data());
  for (size_t i = 0; i < results.size(); ++i)
    buffers.push_back(results.get<ffi::AnyBuffer>(i).value()->untyped_data());
  std::vector<long long> words(constants.begin(), constants.end());
  const char *problem =
      clad_run(stage, words.data(), buffers.data(), stream, device);
  return problem ? ffi::Error::InvalidArgument(problem) : ffi::Error::Success();
}

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(clad_xla, run,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<void *>>()
                                  .Ctx<ffi::DeviceOrdinal>()
                                  .Attr<int32_t>("stage")
                                  .Attr<ffi::Span<const int64_t>>("constants")
                                  .RemainingArgs()
                                  .RemainingRets());
#pragma GCC visibility pop
