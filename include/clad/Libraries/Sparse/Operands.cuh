//===- Operands.cuh - What the descriptors of cuSPARSE hold -----*- C++ -*-===//
//
// They are read at each call, as a descriptor may be changed or destroyed
// before the reverse sweep. Addresses are integers here, since they are no
// arguments.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_SPARSE_OPERANDS_CUH
#define CLAD_LIBRARIES_SPARSE_OPERANDS_CUH
#pragma clang system_header

#include "clad/Libraries/Linear/Elements.cuh"

#include <cusparse.h>

namespace clad::detail::sparse {

using namespace linear;
using linear::index;

struct dense_matrix {
  std::uintptr_t values;
  layout places;

  template <class T> T *data() const { return reinterpret_cast<T *>(values); }

  /// These give false for what has no derivative here.
  bool read(cusparseConstDnVecDescr_t vector, cudaDataType wanted) {
    int64_t length = 0;
    cudaDataType type = {};
    bool fails =
        cusparseConstDnVecGet(vector, &length, (const void **)&values, &type);
    places = {0, 1, length, length, 1};
    return !fails && type == wanted;
  }
  bool read(cusparseConstDnMatDescr_t matrix, cudaDataType wanted,
            cusparseOperation_t op = CUSPARSE_OPERATION_NON_TRANSPOSE) {
    int64_t rows = 0, columns = 0, leading = 0, stride = 0;
    cudaDataType type = {};
    cusparseOrder_t order = {};
    int batch = 0;
    bool fails = cusparseConstDnMatGet(matrix, &rows, &columns, &leading,
                                       (const void **)&values, &type, &order) ||
                 cusparseDnMatGetStridedBatch(matrix, &batch, &stride);
    bool is_by_rows = order == CUSPARSE_ORDER_ROW;
    if (op != CUSPARSE_OPERATION_NON_TRANSPOSE) {
      std::swap(rows, columns);
      is_by_rows = !is_by_rows;
    }
    places = {0, is_by_rows ? leading : 1, is_by_rows ? 1 : leading, rows,
              columns};
    return !fails && type == wanted && batch <= 1;
  }
};

struct index_array {
  std::uintptr_t address;
  cusparseIndexType_t type;

  __host__ __device__ void *data() const { return (void *)address; }
  std::size_t bytes(index count) const {
    return count * (type == CUSPARSE_INDEX_64I ? 8 : 4);
  }
  __device__ index operator[](index i) const {
    return type == CUSPARSE_INDEX_64I ? static_cast<int64_t *>(data())[i]
                                      : static_cast<int *>(data())[i];
  }
};

struct sparse_matrix {
  cusparseFormat_t format;
  int64_t rows, columns, entries;
  /// The offsets, or the rows in COO; and the other coordinate.
  index_array major, minor;
  cusparseIndexBase_t base;
  std::uintptr_t values;
  cusparseFillMode_t fill;
  cusparseDiagType_t diagonal;

  template <class T> T *data() const { return reinterpret_cast<T *>(values); }
  __host__ __device__ index majors() const {
    return format == CUSPARSE_FORMAT_COO
               ? entries
               : (format == CUSPARSE_FORMAT_CSR ? rows : columns) + 1;
  }

  bool read(cusparseConstSpMatDescr_t matrix, cudaDataType wanted) {
    cudaDataType type = {};
    int batch = 0;
    auto **first = (const void **)&major.address,
         **second = (const void **)&minor.address,
         **third = (const void **)&values;
    if (cusparseSpMatGetFormat(matrix, &format))
      return false;
    bool fails = true;
    if (format == CUSPARSE_FORMAT_COO) {
      fails = cusparseConstCooGet(matrix, &rows, &columns, &entries, first,
                                  second, third, &major.type, &base, &type);
      minor.type = major.type;
    } else if (format == CUSPARSE_FORMAT_CSR || format == CUSPARSE_FORMAT_CSC) {
      fails = (format == CUSPARSE_FORMAT_CSR ? cusparseConstCsrGet
                                             : cusparseConstCscGet)(
          matrix, &rows, &columns, &entries, first, second, third, &major.type,
          &minor.type, &base, &type);
    }
    cusparseSpMatGetStridedBatch(matrix, &batch);
    cusparseSpMatGetAttribute(matrix, CUSPARSE_SPMAT_FILL_MODE, &fill,
                              sizeof fill);
    cusparseSpMatGetAttribute(matrix, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal,
                              sizeof diagonal);
    return !fails && type == wanted && batch <= 1;
  }

  /// One like it, with \p numbers for values.
  cusparseStatus_t create(cusparseSpMatDescr_t &made, const void *numbers,
                          cudaDataType type, bool is_triangle) const {
    void *third = const_cast<void *>(numbers);
    CLAD_DETAIL_TRY(
        format == CUSPARSE_FORMAT_COO
            ? cusparseCreateCoo(&made, rows, columns, entries, major.data(),
                                minor.data(), third, major.type, base, type)
            : (format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr
                                             : cusparseCreateCsc)(
                  &made, rows, columns, entries, major.data(), minor.data(),
                  third, major.type, minor.type, base, type));
    if (!is_triangle)
      return CUSPARSE_STATUS_SUCCESS;
    auto part = fill;
    auto ones = diagonal;
    cusparseSpMatSetAttribute(made, CUSPARSE_SPMAT_FILL_MODE, &part,
                              sizeof part);
    cusparseSpMatSetAttribute(made, CUSPARSE_SPMAT_DIAG_TYPE, &ones,
                              sizeof ones);
    return CUSPARSE_STATUS_SUCCESS;
  }

  __device__ void locate(index entry, index &row, index &column) const {
    index first = 0;
    if (format == CUSPARSE_FORMAT_COO)
      first = major[entry] - base;
    else
      for (index last = majors() - 1; last - first > 1;) {
        index middle = (first + last) / 2;
        (major[middle] - base <= entry ? first : last) = middle;
      }
    index second = minor[entry] - base;
    row = format == CUSPARSE_FORMAT_CSC ? second : first;
    column = format == CUSPARSE_FORMAT_CSC ? first : second;
  }
  /// Whether a triangular solve reads that element.
  __device__ bool is_in_triangle(index row, index column) const {
    return row == column ? diagonal == CUSPARSE_DIAG_TYPE_NON_UNIT
                         : (row < column) == (fill == CUSPARSE_FILL_MODE_UPPER);
  }
};

} // namespace clad::detail::sparse

#endif // CLAD_LIBRARIES_SPARSE_OPERANDS_CUH
