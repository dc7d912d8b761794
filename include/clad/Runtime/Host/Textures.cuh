//===- Textures.cuh - The memory behind textures and arrays -----*- C++ -*-===//
//
// A gradient interpolates by itself, in linear memory. So each CUDA array has a
// *twin* there for the time of a call, and copies go to both.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_TEXTURES_CUH
#define CLAD_RUNTIME_HOST_TEXTURES_CUH

#include "clad/Runtime/Host/Context.cuh"
#include "clad/Runtime/Host/Texture.h"

namespace clad::detail {

/// Fetches from outside a texture. CUDA's own query leaves the colour of the
/// border unset.
template <class = void>
__global__ void probe_border(cudaTextureObject_t texture, int dimensions,
                             bool is_layered, float4 *colour) {
  constexpr float far = -8;
  if (dimensions == 1)
    *colour = is_layered ? tex1DLayered<float4>(texture, far, 0)
                         : tex1D<float4>(texture, far);
  else if (dimensions == 2)
    *colour = is_layered ? tex2DLayered<float4>(texture, far, far, 0)
                         : tex2D<float4>(texture, far, far);
  else
    *colour = tex3D<float4>(texture, far, far, far);
}

class texture_table {
public:
  explicit texture_table(program_context &context) : context_(context) {}
  texture_table(const texture_table &) = delete;
  texture_table &operator=(const texture_table &) = delete;
  ~texture_table() {
    for (char *twin : made_)
      cudaFree(twin);
    if (colour_)
      cudaFree(colour_);
  }

  /// An instance of probe_border.
  const void *probe = nullptr;

  int field(int number) const { return fields_[number]; }

  /// Its rows have no padding.
  cudaError_t twin_of(cudaArray_t array, char *&twin) {
    if ((twin = twins_[array]))
      return cudaSuccess;
    cudaChannelFormatDesc format;
    cudaMemcpy3DParms copy = {};
    CLAD_DETAIL_TRY(shape_of(array, format, copy.extent));
    std::size_t row = copy.extent.width * bytes_of(format),
                bytes = row * copy.extent.height * copy.extent.depth;
    CLAD_DETAIL_TRY(cudaMalloc(&twin, bytes));
    made_.push_back(twins_[array] = twin);
    context_.buffers.add(twin, bytes).is_local = true;
    copy.srcArray = array;
    copy.dstPtr = {twin, row, row, copy.extent.height};
    copy.kind = cudaMemcpyDeviceToDevice;
    CLAD_DETAIL_TRY(cudaDeviceSynchronize());
    CLAD_DETAIL_TRY(cudaMemcpy3D(&copy));
    return cudaDeviceSynchronize();
  }
  /// A later array may have its address.
  void forget(cudaArray_t array) { twins_.erase(array); }

  /// Sets the fields too.
  cudaError_t texels_of(cudaTextureObject_t texture, char *&texels) {
    cudaResourceDesc resource = {};
    cudaTextureDesc how = {};
    std::fill(std::begin(fields_), std::end(fields_), 0);
    // A kernel may be given one that it does not use.
    if (!texture)
      return cudaSuccess;
    CLAD_DETAIL_TRY(cudaGetTextureObjectResourceDesc(&resource, texture));
    CLAD_DETAIL_TRY(cudaGetTextureObjectTextureDesc(&how, texture));
    cudaChannelFormatDesc format = resource.res.linear.desc;
    cudaExtent extent = {1, 1, 1};
    cudaArray_t array = nullptr;
    texels = static_cast<char *>(resource.res.linear.devPtr);
    if (resource.resType == cudaResourceTypeLinear) {
      extent.width = resource.res.linear.sizeInBytes / bytes_of(format);
    } else if (resource.resType == cudaResourceTypePitch2D) {
      extent = {resource.res.pitch2D.width, resource.res.pitch2D.height, 1};
    } else {
      array = resource.res.array.array;
      if (resource.resType == cudaResourceTypeMipmappedArray)
        CLAD_DETAIL_TRY(
            cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, 0));
      CLAD_DETAIL_TRY(shape_of(array, format, extent));
      CLAD_DETAIL_TRY(twin_of(array, texels));
    }
    if (format.f > cudaChannelFormatKindFloat || how.sRGB)
      return context_.refuse(
          "a texture is compressed or in sRGB; give it plain "
          "integers or floating-point values");
    int channels = bytes_of(format) * 8 / format.x;
    set(texture_field::width, extent.width);
    set(texture_field::height, extent.height);
    set(texture_field::depth, extent.depth);
    set(texture_field::pitch,
        resource.resType == cudaResourceTypePitch2D
            ? resource.res.pitch2D.pitchInBytes * 8 / format.x
            : extent.width * channels);
    set(texture_field::channels, channels);
    set(texture_field::is_linear, how.filterMode == cudaFilterModeLinear);
    set(texture_field::is_normalised, how.normalizedCoords != 0);
    set(texture_field::address_modes,
        how.addressMode[0] | how.addressMode[1] << 2 | how.addressMode[2] << 4);
    if (resource.resType != cudaResourceTypeLinear &&
        std::count(how.addressMode, how.addressMode + 3, cudaAddressModeBorder))
      CLAD_DETAIL_TRY(find_border(texture, array));
    return set_format(format, texels);
  }

private:
  static std::size_t bytes_of(cudaChannelFormatDesc format) {
    return (format.x + format.y + format.z + format.w) / 8;
  }
  static cudaError_t shape_of(cudaArray_t array, cudaChannelFormatDesc &format,
                              cudaExtent &extent) {
    unsigned flags = 0;
    CLAD_DETAIL_TRY(cudaArrayGetInfo(&format, &extent, &flags, array));
    extent.height += !extent.height;
    extent.depth += !extent.depth;
    return cudaSuccess;
  }
  template <class T> void set(texture_field field, T value) {
    fields_[static_cast<int>(field)] = static_cast<int>(value);
  }

  /// Without \p array, it lies over pitched memory.
  cudaError_t find_border(cudaTextureObject_t texture, cudaArray_t array) {
    cudaChannelFormatDesc format;
    cudaExtent extent = {1, 1, 0};
    unsigned flags = 0;
    if (array)
      CLAD_DETAIL_TRY(cudaArrayGetInfo(&format, &extent, &flags, array));
    bool is_layered = flags & cudaArrayLayered;
    int dimensions = 1 + (extent.height != 0) + (extent.depth && !is_layered);
    if (!colour_)
      CLAD_DETAIL_TRY(cudaMalloc(&colour_, sizeof *colour_));
    void *arguments[] = {&texture, &dimensions, &is_layered, &colour_};
    CLAD_DETAIL_TRY(cudaLaunchKernel(probe, 1, 1, arguments, 0, nullptr));
    return cudaMemcpy(&fields_[static_cast<int>(texture_field::border)],
                      colour_, sizeof *colour_, cudaMemcpyDeviceToHost);
  }

  cudaError_t set_format(cudaChannelFormatDesc format, const char *texels) {
    known_allocation *a = context_.buffers.find(texels);
    bool is_varied =
        a && (a->kind != memory_kind::device || a->roots.has_listed());
    if (a)
      for (auto [start, b] : a->buffers)
        is_varied |= b->is_varied;
    bool is_signed = format.f == cudaChannelFormatKindSigned;
    if (format.f != cudaChannelFormatKindFloat)
      set(texture_field::format,
          format.x == 8
              ? (is_signed ? texel_format::signed8 : texel_format::unsigned8)
              : (is_signed ? texel_format::signed16
                           : texel_format::unsigned16));
    else if (format.x == 32)
      set(texture_field::format,
          is_varied ? texel_format::varied : texel_format::floats);
    else if (is_varied && a->kind == memory_kind::device)
      return context_.refuse("differentiated data is in a texture of 16-bit "
                             "values; use floats");
    else
      set(texture_field::format, texel_format::halves);
    return cudaSuccess;
  }

  program_context &context_;
  std::map<cudaArray_t, char *> twins_;
  std::vector<char *> made_;
  float4 *colour_ = nullptr;
  int fields_[static_cast<int>(texture_field::count)] = {};
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TEXTURES_CUH
