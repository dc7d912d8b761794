//===- Textures.cuh - Fetches from textures ---------------------*- C++ -*-===//
//
// In a host program, a texture that is a kernel's argument is *bound*: the
// gradient takes its texels as a pointer, and interpolates as the hardware
// does. Any other is fetched from as it is, and again nearby for the slopes.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_CUDA_TEXTURES_CUH
#define CLAD_LIBRARIES_CUDA_TEXTURES_CUH
#pragma clang system_header

#include "clad/Libraries/Intrinsics.h"
#include "clad/Runtime/Host/Texture.h"

namespace clad::detail::untraced {

// The plugin replaces these three. The last gives its coordinate, if the
// launcher can tell whether that is normalised.
__device__ inline int field_of(cudaTextureObject_t, int) { return 0; }
__device__ inline const float *texels_of(cudaTextureObject_t) {
  return nullptr;
}
__device__ inline float coordinate_of(cudaTextureObject_t, float x) {
  return x;
}

__device__ inline float decode_texel(const float *texels, long long i,
                                     int format) {
  auto half = [&] {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(((const short *)texels)[i]));
    return value;
  };
  switch (static_cast<texel_format>(format)) {
  case texel_format::halves:
    return half();
  case texel_format::unsigned8:
    return ((const unsigned char *)texels)[i] / 255.f;
  case texel_format::signed8:
    return fmaxf(((const signed char *)texels)[i] / 127.f, -1);
  case texel_format::unsigned16:
    return ((const unsigned short *)texels)[i] / 65535.f;
  case texel_format::signed16:
    return fmaxf(((const short *)texels)[i] / 32767.f, -1);
  default:
    return texels[i];
  }
}

/// With no dimensions, \p layer is the index of tex1Dfetch.
template <class T, int Dimensions, bool IsLayered>
__device__ float sample(cudaTextureObject_t texture, float x, float y, float z,
                        int layer, int channel) {
  T texel;
  if constexpr (Dimensions == 0)
    texel = ::tex1Dfetch<T>(texture, layer);
  else if constexpr (Dimensions == 1)
    texel = IsLayered ? ::tex1DLayered<T>(texture, x, layer)
                      : ::tex1D<T>(texture, x);
  else if constexpr (Dimensions == 2)
    texel = IsLayered ? ::tex2DLayered<T>(texture, x, y, layer)
                      : ::tex2D<T>(texture, x, y);
  else
    texel = ::tex3D<T>(texture, x, y, z);
  return reinterpret_cast<float *>(&texel)[channel];
}

template <int Axis>
__device__ float sample_extent(cudaTextureObject_t texture) {
  unsigned extent;
  if constexpr (Axis == 0)
    asm("txq.width.b32 %0, [%1];" : "=r"(extent) : "l"(texture));
  else if constexpr (Axis == 1)
    asm("txq.height.b32 %0, [%1];" : "=r"(extent) : "l"(texture));
  else
    asm("txq.depth.b32 %0, [%1];" : "=r"(extent) : "l"(texture));
  return extent;
}

} // namespace clad::detail::untraced

namespace clad::detail::textures {

template <texture_field Field, int Next = 0>
__device__ int field(cudaTextureObject_t texture) {
  return untraced::field_of(texture, static_cast<int>(Field) + Next);
}

/// The two texels between which a coordinate lies; -1 for the border.
struct neighbours {
  int first, second;
  /// Of the second.
  float weight;
};

__device__ inline int address(int i, int extent, int mode) {
  if (mode == cudaAddressModeBorder)
    return i >= 0 && i < extent ? i : -1;
  if (mode == cudaAddressModeClamp)
    return i < 0 ? 0 : i < extent ? i : extent - 1;
  int period = mode == cudaAddressModeWrap ? extent : 2 * extent;
  i = (i % period + period) % period;
  return i < extent ? i : period - 1 - i;
}

template <int Axis>
__device__ neighbours locate(cudaTextureObject_t texture, float x) {
  constexpr float farthest = 1 << 30, weights = 256;
  int extent = field<texture_field::width, Axis>(texture),
      mode = field<texture_field::address_modes>(texture) >> 2 * Axis & 3;
  bool is_linear = field<texture_field::is_linear>(texture);
  if (field<texture_field::is_normalised>(texture))
    x *= extent;
  else if (mode != cudaAddressModeBorder)
    mode = cudaAddressModeClamp;
  x -= is_linear ? .5f : 0;
  float whole =
      floorf(fminf(fmaxf(untraced::constant(x), -farthest), farthest));
  float part = is_linear ? x - whole : 0;
  return {address(whole, extent, mode), address(int(whole) + 1, extent, mode),
          untraced::with_slope_of(rintf(part * weights) / weights, part)};
}

template <int Channel>
__device__ float texel(cudaTextureObject_t texture, int x, int y, int z) {
  int channels = field<texture_field::channels>(texture),
      format = field<texture_field::format>(texture);
  if (Channel >= channels)
    return 0;
  if ((x | y | z) < 0)
    return __int_as_float(field<texture_field::border, Channel>(texture));
  long long row = 1LL * z * field<texture_field::height>(texture) + y,
            i = row * field<texture_field::pitch>(texture) +
                1LL * x * channels + Channel;
  const float *texels = untraced::texels_of(texture);
  return format == static_cast<int>(texel_format::varied)
             ? texels[i]
             : untraced::decode_texel(texels, i, format);
}

/// Along the first \p Axes, at \p y and \p z where those are not among them.
template <int Channel, int Axes>
__device__ float blend(cudaTextureObject_t texture, const neighbours *along,
                       int x, int y, int z) {
  if constexpr (Axes == 0) {
    return texel<Channel>(texture, x, y, z);
  } else {
    const neighbours &n = along[Axes - 1];
    auto at = [&](int i) {
      return blend<Channel, Axes - 1>(texture, along, Axes == 1 ? i : x,
                                      Axes == 2 ? i : y, Axes == 3 ? i : z);
    };
    float first = at(n.first);
    if (!field<texture_field::is_linear>(texture))
      return first;
    return first + n.weight * (at(n.second) - first);
  }
}

template <class T, int Dimensions, bool IsLayered> struct fetch {
  cudaTextureObject_t texture;
  float at[3];
  int layer;

  template <int Channel> __device__ float sample(int axis, float moved) const {
    return untraced::sample<T, Dimensions, IsLayered>(
        texture, axis == 0 ? moved : untraced::constant(at[0]),
        axis == 1 ? moved : untraced::constant(at[1]),
        axis == 2 ? moved : untraced::constant(at[2]), layer, Channel);
  }

  // Both places are in one texel, so the slope is 0 without a linear filter.
  template <int Channel, int Axis> __device__ float slope_term() const {
    constexpr float step = .375f;
    if constexpr (Axis >= Dimensions) {
      return 0;
    } else {
      float scale = field<texture_field::is_normalised>(texture)
                        ? untraced::sample_extent<Axis>(texture)
                        : 1,
            centre = floorf(untraced::constant(at[Axis]) * scale - .5f) + .5f;
      return untraced::coordinate_of(texture, at[Axis]) * (scale / step) *
             (sample<Channel>(Axis, (centre + step) / scale) -
              sample<Channel>(Axis, centre / scale));
    }
  }

  template <int Channel> __device__ float channel() const {
    if (!field<texture_field::is_bound>(texture))
      return sample<Channel>(-1, 0) +
             untraced::with_slope_of(0.f, slope_term<Channel, 0>() +
                                              slope_term<Channel, 1>() +
                                              slope_term<Channel, 2>());
    if constexpr (Dimensions == 0)
      return unsigned(layer) < unsigned(field<texture_field::width>(texture))
                 ? texel<Channel>(texture, layer, 0, 0)
                 : 0;
    const neighbours along[] = {locate<0>(texture, at[0]),
                                locate<1>(texture, at[1]),
                                locate<2>(texture, at[2])};
    int z = address(layer, field<texture_field::depth>(texture),
                    cudaAddressModeClamp);
    return blend<Channel, Dimensions>(texture, along, 0, 0, IsLayered ? z : 0);
  }

  __device__ T operator()() const {
    if constexpr (std::is_same_v<T, float>)
      return channel<0>();
    else if constexpr (std::is_same_v<T, float1>)
      return {channel<0>()};
    else if constexpr (std::is_same_v<T, float2>)
      return {channel<0>(), channel<1>()};
    else
      return {channel<0>(), channel<1>(), channel<2>(), channel<3>()};
  }
};

template <class T>
using if_floats =
    std::enable_if_t<std::is_same_v<T, float> || std::is_same_v<T, float1> ||
                     std::is_same_v<T, float2> || std::is_same_v<T, float4>>;

// The plugin finds these by the names and types of CUDA's.
#define CLAD_DETAIL_FETCH(name, dimensions, is_layered, place, layer, ...)     \
  template <class T, class = if_floats<T>>                                     \
  __device__ T name(cudaTextureObject_t texture, __VA_ARGS__) {                \
    return fetch<T, dimensions, is_layered>{                                   \
        texture, {CLAD_DETAIL_UNPACK place}, layer}();                         \
  }                                                                            \
  template <class T, class = if_floats<T>>                                     \
  __device__ void name(T *result, cudaTextureObject_t texture, __VA_ARGS__) {  \
    *result = fetch<T, dimensions, is_layered>{                                \
        texture, {CLAD_DETAIL_UNPACK place}, layer}();                         \
  }
#define CLAD_DETAIL_UNPACK(...) __VA_ARGS__

CLAD_DETAIL_FETCH(tex1Dfetch, 0, false, (), i, int i)
CLAD_DETAIL_FETCH(tex1D, 1, false, (x), 0, float x)
CLAD_DETAIL_FETCH(tex2D, 2, false, (x, y), 0, float x, float y)
CLAD_DETAIL_FETCH(tex3D, 3, false, (x, y, z), 0, float x, float y, float z)
CLAD_DETAIL_FETCH(tex1DLayered, 1, true, (x), layer, float x, int layer)
CLAD_DETAIL_FETCH(tex2DLayered, 2, true, (x, y), layer, float x, float y,
                  int layer)

#undef CLAD_DETAIL_FETCH
#undef CLAD_DETAIL_UNPACK

} // namespace clad::detail::textures

#endif // CLAD_LIBRARIES_CUDA_TEXTURES_CUH
