//===- Arrays.cuh - Pitched memory, arrays and their copies -----*- C++ -*-===//
//
// A 3D copy is some 2D copies. One that involves an array is made as it is, and
// also with the array's twin; see clad/Runtime/Host/Textures.cuh.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_CUDA_ARRAYS_CUH
#define CLAD_LIBRARIES_CUDA_ARRAYS_CUH
#pragma clang system_header

#include "clad/Libraries/Untraced.cuh"

namespace clad::detail::untraced {

// The plugin replaces these two.
inline void *twin_of(std::uintptr_t) { return nullptr; }
inline void forget_twin(std::uintptr_t) {}

/// Its width is in bytes, and its depth is the size of an element.
inline cudaExtent layout_of(std::uintptr_t array) {
  cudaChannelFormatDesc format = {};
  cudaExtent extent = {};
  unsigned flags = 0;
  cudaArrayGetInfo(&format, &extent, &flags, (cudaArray_t)array);
  std::size_t bytes = (format.x + format.y + format.z + format.w) / 8;
  return {extent.width * bytes, extent.height ? extent.height : 1, bytes};
}

} // namespace clad::detail::untraced

namespace clad::detail::arrays {

/// A corner of a box in pitched memory.
struct corner {
  void *base;
  std::size_t pitch, rows;
  cudaPos at;

  static corner of(const cudaPitchedPtr &memory, cudaPos at) {
    return {memory.ptr, memory.pitch, memory.ysize, at};
  }
  /// The position is in bytes.
  static corner of(const cudaArray *array, cudaPos at) {
    cudaExtent layout = untraced::layout_of(word_of(array));
    return {untraced::twin_of(word_of(array)), layout.width, layout.height, at};
  }
  char *slice(std::size_t z) const {
    return (char *)base + ((at.z + z) * rows + at.y) * pitch + at.x;
  }
};

template <class... Stream>
cudaError_t copy_box(corner to, corner from, cudaExtent box,
                     cudaMemcpyKind kind, Stream... stream) {
  if (to.rows == box.height && from.rows == box.height)
    box = {box.width, box.height * box.depth, 1};
  cudaError_t status = cudaSuccess;
  for (std::size_t z = 0; z < box.depth && !status; ++z)
    if constexpr (sizeof...(Stream))
      status =
          cudaMemcpy2DAsync(to.slice(z), to.pitch, from.slice(z), from.pitch,
                            box.width, box.height, kind, stream...);
    else
      status = cudaMemcpy2D(to.slice(z), to.pitch, from.slice(z), from.pitch,
                            box.width, box.height, kind);
  return status;
}

template <auto Function, class... Stream>
cudaError_t copy_3d(const cudaMemcpy3DParms *p, Stream... stream) {
  const cudaArray *array = p->dstArray ? p->dstArray : p->srcArray;
  std::size_t bytes = array ? untraced::layout_of(word_of(array)).depth : 1;
  auto side = [&](const cudaArray *in, const cudaPitchedPtr &memory,
                  cudaPos at) {
    return in ? corner::of(in, {at.x * bytes, at.y, at.z})
              : corner::of(memory, at);
  };
  corner to = side(p->dstArray, p->dstPtr, p->dstPos),
         from = side(p->srcArray, p->srcPtr, p->srcPos);
  if (p->dstArray)
    if (cudaError_t status = aside<Function>(p, stream...))
      return status;
  return copy_box(to, from,
                  {p->extent.width * bytes, p->extent.height, p->extent.depth},
                  p->kind, stream...);
}

template <auto Function, class... Stream>
cudaError_t copy_to_array(cudaArray *to, std::size_t x, std::size_t y,
                          const void *from, std::size_t pitch,
                          std::size_t width, std::size_t height,
                          cudaMemcpyKind kind, Stream... stream) {
  corner twin = corner::of(to, {x, y, 0});
  if (cudaError_t status = aside<Function>(to, x, y, from, pitch, width, height,
                                           kind, stream...))
    return status;
  return copy_box(twin, {const_cast<void *>(from), pitch, height, {}},
                  {width, height, 1}, kind, stream...);
}

template <class... Stream>
cudaError_t copy_from_array(void *to, std::size_t pitch, const cudaArray *from,
                            std::size_t x, std::size_t y, std::size_t width,
                            std::size_t height, cudaMemcpyKind kind,
                            Stream... stream) {
  return copy_box({to, pitch, height, {}}, corner::of(from, {x, y, 0}),
                  {width, height, 1}, kind, stream...);
}

/// The bytes run on from row to row, as they do in the twin.
template <auto Function>
cudaError_t copy_bytes_to_array(cudaArray *to, std::size_t x, std::size_t y,
                                const void *from, std::size_t bytes,
                                cudaMemcpyKind kind) {
  char *twin = corner::of(to, {x, y, 0}).slice(0);
  cudaError_t status = aside<Function>(to, x, y, from, bytes, kind);
  return status ? status : cudaMemcpy(twin, from, bytes, kind);
}

template <class Pitched>
cudaError_t allocate_3d(Pitched *made, cudaExtent box) {
  void *base = nullptr;
  std::size_t pitch = 0;
  cudaError_t status =
      cudaMallocPitch(&base, &pitch, box.width, box.height * box.depth);
  *made = {base, pitch, box.width, box.height};
  return status;
}

template <class... Stream>
cudaError_t fill_3d(cudaPitchedPtr memory, int byte, cudaExtent box,
                    Stream... stream) {
  cudaError_t status = cudaSuccess;
  for (std::size_t z = 0; z < box.depth && !status; ++z) {
    char *slice = corner::of(memory, {}).slice(z);
    if constexpr (sizeof...(Stream))
      status = cudaMemset2DAsync(slice, memory.pitch, byte, box.width,
                                 box.height, stream...);
    else
      status = cudaMemset2D(slice, memory.pitch, byte, box.width, box.height);
  }
  return status;
}

inline cudaError_t make_array(cudaArray_t *made,
                              const cudaChannelFormatDesc *format,
                              std::size_t width, std::size_t height,
                              std::size_t depth, unsigned flags) {
  return cudaMalloc3DArray(made, format, {width, height, depth}, flags);
}

template <class Extent>
cudaError_t allocate_array(cudaArray_t *made,
                           const cudaChannelFormatDesc *format, Extent box,
                           unsigned flags) {
  return aside<make_array>(made, format, box.width, box.height, box.depth,
                           flags);
}

template <class Array> cudaError_t free_array(Array array) {
  untraced::forget_twin(word_of(array));
  return aside<::cudaFreeArray>(array);
}

} // namespace clad::detail::arrays

namespace clad::custom_derivatives {

// Macros may give these names the suffix of the per-thread default stream.
#define CLAD_DETAIL_COPY(name, function)                                       \
  CLAD_DETAIL_STAND_IN(name, arrays::function)

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
// clang-format off
CLAD_DETAIL_COPY(cudaMalloc3D, allocate_3d)
CLAD_DETAIL_COPY(cudaMalloc3DArray, allocate_array)
CLAD_DETAIL_COPY(cudaFreeArray, free_array)
CLAD_DETAIL_COPY(cudaMemset3D, fill_3d)
CLAD_DETAIL_COPY(cudaMemset3DAsync, fill_3d)
CLAD_DETAIL_COPY(cudaMemcpy3D, copy_3d<::cudaMemcpy3D>)
CLAD_DETAIL_COPY(cudaMemcpy3DAsync, copy_3d<::cudaMemcpy3DAsync>)
CLAD_DETAIL_COPY(cudaMemcpy2DToArray, copy_to_array<::cudaMemcpy2DToArray>)
CLAD_DETAIL_COPY(cudaMemcpy2DToArrayAsync, copy_to_array<::cudaMemcpy2DToArrayAsync>)
CLAD_DETAIL_COPY(cudaMemcpy2DFromArray, copy_from_array)
CLAD_DETAIL_COPY(cudaMemcpy2DFromArrayAsync, copy_from_array)
CLAD_DETAIL_COPY(cudaMemcpyToArray, copy_bytes_to_array<::cudaMemcpyToArray>)
CLAD_DETAIL_SET_UP(cudaMallocArray)
CLAD_DETAIL_SET_UP(cudaCreateTextureObject)
CLAD_DETAIL_DESTROY(cudaDestroyTextureObject)
#pragma clang diagnostic pop
#undef CLAD_DETAIL_COPY

} // namespace clad::custom_derivatives
// clang-format on

#endif // CLAD_LIBRARIES_CUDA_ARRAYS_CUH
