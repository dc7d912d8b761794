// Four floats that move as one, for hand-written adjoints.
#pragma once

struct alignas(16) Four {
  float at[4];
};

__device__ inline Four &four_at(float *p, size_t i) {
  return reinterpret_cast<Four *>(p)[i];
}
__device__ inline Four four_at(const float *p, size_t i) {
  return reinterpret_cast<const Four *>(p)[i];
}

// Clears seeds that have been read. A store to an element whose load is still
// in flight is slow, so it waits for the values.
__device__ inline void clear_seeds(Four &place, const Four &seeds) {
  if (seeds.at[0] != 0 || seeds.at[1] != 0 || seeds.at[2] != 0 ||
      seeds.at[3] != 0)
    place = {};
}
