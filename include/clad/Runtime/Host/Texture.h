//===- Texture.h - A texture, as a gradient kernel takes it -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_TEXTURE_H
#define CLAD_RUNTIME_HOST_TEXTURE_H

namespace clad::detail {

/// lib/Host/Textures.cpp passes these to a kernel one by one, as ints.
enum class texture_field {
  is_bound,
  width,
  height,
  depth,
  /// The channels in a row, with its padding, and in a texel.
  pitch,
  channels,
  format,
  is_linear,
  is_normalised,
  /// A cudaTextureAddressMode for each axis, two bits each.
  address_modes,
  /// The bits of four floats.
  border,
  count = border + 4
};

enum class texel_format {
  /// Floats that may have derivatives.
  varied,
  floats,
  halves,
  /// These are scaled to [0, 1] or [-1, 1].
  unsigned8,
  signed8,
  unsigned16,
  signed16
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TEXTURE_H
