//===- MpiTypes.h - Where the reals of an MPI datatype are ------*- C++ -*-===//

#ifndef CLAD_LIBRARIES_MESSAGES_MPITYPES_H
#define CLAD_LIBRARIES_MESSAGES_MPITYPES_H

#include "clad/Libraries/Messages/Shape.h"

#include <initializer_list>
#include <mpi.h>

namespace clad::detail {

struct mpi_type {
  explicit mpi_type(MPI_Datatype type) {
    MPI_Aint lower_bound = 0;
    int integers = 0, addresses = 0, types = 0, combiner = 0;
    if (type == MPI_DATATYPE_NULL)
      return;
    MPI_Type_get_extent(type, &lower_bound, &extent);
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    if (combiner == MPI_COMBINER_NAMED) {
      describe_named(type);
      return;
    }
    std::vector<int> numbers(integers + 1);
    std::vector<MPI_Aint> places(addresses + 1);
    std::vector<MPI_Datatype> handles(types);
    MPI_Type_get_contents(type, integers, addresses, types, numbers.data(),
                          places.data(), handles.data());
    has_struct = combiner == MPI_COMBINER_STRUCT;
    has_displacements =
        combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS &&
        combiner != MPI_COMBINER_VECTOR && combiner != MPI_COMBINER_SUBARRAY &&
        combiner != MPI_COMBINER_RESIZED;
    std::vector<mpi_type> parts;
    for (MPI_Datatype &handle : handles) {
      const mpi_type &part = parts.emplace_back(handle);
      has_bytes |= part.has_bytes;
      has_struct |= part.has_struct;
      has_displacements |= part.has_displacements;
      is_known &= part.is_known;
      if (!part.is_named)
        MPI_Type_free(&handle);
    }
    describe_derived(combiner, numbers.data(), places.data(), parts);
  }

  /// Of one element.
  message_shape shape;
  MPI_Aint extent = 0;
  bool is_known = true, is_named = false, is_complex = false;
  /// Whether some of it is untyped.
  bool has_bytes = false;
  /// Whether some of it is a struct type, whose parts may lie anywhere.
  bool has_struct = false;
  /// Whether it may have been made from the addresses of separate variables.
  bool has_displacements = false;

  /// Both ends of a message agree on this, whatever their buffers hold. No
  /// derivative is packed, so MPI_PACKED counts as integers.
  bool is_reversed() const { return has_bytes || shape.reals(); }

private:
  void describe_named(MPI_Datatype type) {
    auto is_one_of = [&](std::initializer_list<MPI_Datatype> list) {
      return std::find(list.begin(), list.end(), type) != list.end();
    };
    int size = 0;
    MPI_Type_size(type, &size);
    is_named = true;
    has_bytes = is_one_of({MPI_BYTE, MPI_CHAR, MPI_SIGNED_CHAR,
                           MPI_UNSIGNED_CHAR, MPI_INT8_T, MPI_UINT8_T});
    is_complex = is_one_of({MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
                            MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                            MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX,
                            MPI_COMPLEX, MPI_DOUBLE_COMPLEX});
    if (is_one_of({MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT})) {
      unsigned real = size - sizeof(int);
      shape.append(0, real, real);
      shape.append(real, sizeof(int), 0);
    } else if (is_one_of({
                   MPI_FLOAT,
                   MPI_DOUBLE,
                   MPI_LONG_DOUBLE,
                   MPI_REAL,
                   MPI_DOUBLE_PRECISION,
// An MPI that was built without Fortran may lack these.
#ifdef MPI_REAL4
                   MPI_REAL4,
#endif
#ifdef MPI_REAL8
                   MPI_REAL8,
#endif
               })) {
      shape.append(0, size, size);
    } else {
      shape.append(0, size, is_complex ? size / 2 : 0);
    }
  }

  /// The arrays are as MPI_Type_get_contents fills them.
  void describe_derived(int combiner, const int *numbers,
                        const MPI_Aint *places,
                        const std::vector<mpi_type> &parts) {
    if (parts.empty()) {
      is_known = combiner == MPI_COMBINER_STRUCT;
      return;
    }
    const mpi_type &old = parts[0];
    auto put = [&](const mpi_type &part, MPI_Aint offset, int length) {
      shape.append(part.shape, part.extent, offset, length);
    };
    if (combiner == MPI_COMBINER_DUP || combiner == MPI_COMBINER_RESIZED)
      return put(old, 0, 1);
    int count = numbers[0];
    if (combiner == MPI_COMBINER_CONTIGUOUS)
      return put(old, 0, count);
    if (combiner == MPI_COMBINER_SUBARRAY)
      return describe_subarray(old, numbers);
    for (int i = 0; i < count; ++i) {
      if (combiner == MPI_COMBINER_VECTOR)
        put(old, old.extent * i * numbers[2], numbers[1]);
      else if (combiner == MPI_COMBINER_HVECTOR)
        put(old, i * places[0], numbers[1]);
      else if (combiner == MPI_COMBINER_INDEXED)
        put(old, old.extent * numbers[1 + count + i], numbers[1 + i]);
      else if (combiner == MPI_COMBINER_HINDEXED)
        put(old, places[i], numbers[1 + i]);
      else if (combiner == MPI_COMBINER_INDEXED_BLOCK)
        put(old, old.extent * numbers[2 + i], numbers[1]);
      else if (combiner == MPI_COMBINER_HINDEXED_BLOCK)
        put(old, places[i], numbers[1]);
      else if (combiner == MPI_COMBINER_STRUCT)
        put(parts[i], places[i], numbers[1 + i]);
      else
        is_known = false;
    }
  }

  void describe_subarray(const mpi_type &old, const int *numbers) {
    int axes = numbers[0];
    const int *sizes = numbers + 1, *lengths = sizes + axes,
              *starts = lengths + axes;
    bool is_c_order = starts[axes] == MPI_ORDER_C;
    MPI_Aint stride = old.extent;
    shape = old.shape;
    for (int i = 0; i < axes; ++i) {
      int axis = is_c_order ? axes - 1 - i : i;
      message_shape wider;
      wider.append(shape, stride, starts[axis] * stride, lengths[axis]);
      shape = std::move(wider);
      stride *= sizes[axis];
    }
  }
};

} // namespace clad::detail

#endif // CLAD_LIBRARIES_MESSAGES_MPITYPES_H
