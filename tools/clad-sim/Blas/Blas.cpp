//===- Blas.cpp - The part of cuBLAS that gradients use -------------------===//
//
// Operands move through the runtime's own copies, on the handle's stream, so
// their bounds and their order with other work are checked.
//
//===----------------------------------------------------------------------===//

#include <algorithm>
#include <cmath>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <vector>

struct cublasContext {
  cudaStream_t Stream = nullptr;
  cublasPointerMode_t Pointers = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t Math = CUBLAS_DEFAULT_MATH;
};

namespace {

/// The copies of one call, and whether they all worked.
class Transfers {
public:
  explicit Transfers(cublasHandle_t Handle) : Handle(Handle) {}

  void copy(void *To, size_t ToPitch, const void *From, size_t FromPitch,
            size_t Width, size_t Height) {
    HasFailed |=
        cudaMemcpy2DAsync(To, ToPitch, From, FromPitch, Width, Height,
                          cudaMemcpyDefault, Handle->Stream) != cudaSuccess;
  }
  template <class T> void copyNumber(T *To, const T *From) {
    if (Handle->Pointers == CUBLAS_POINTER_MODE_HOST)
      *To = *From;
    else
      copy(To, sizeof(T), From, sizeof(T), sizeof(T), 1);
  }
  template <class T> T read(const T *Factor) {
    T Value = 0;
    copyNumber(&Value, Factor);
    return Value;
  }
  cublasStatus_t status() const {
    return HasFailed ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
  }

private:
  cublasHandle_t Handle;
  bool HasFailed = false;
};

/// A matrix by columns. A vector is a row, and its increment is the leading
/// dimension.
template <class T> class Operand {
public:
  Operand(Transfers &Moves, const T *Device, int Rows, int Columns, int Leading,
          bool IsTransposed = false)
      : Moves(Moves), Device(const_cast<T *>(Device)), Rows(Rows),
        Columns(Leading ? Columns : std::min(Columns, 1)), Leading(Leading),
        IsTransposed(IsTransposed), Cells(size_t(Rows) * Columns) {
    Moves.copy(Cells.data(), Rows * sizeof(T), Device, pitch(),
               Rows * sizeof(T), this->Columns);
  }

  T &operator()(int Row, int Column) {
    if (IsTransposed)
      std::swap(Row, Column);
    if (Leading <= 0)
      Column = Leading ? Columns - 1 - Column : 0;
    return Cells[Row + size_t(Column) * Rows];
  }
  cublasStatus_t store() {
    Moves.copy(Device, pitch(), Cells.data(), Rows * sizeof(T),
               Rows * sizeof(T), Columns);
    return Moves.status();
  }

private:
  size_t pitch() const { return std::max(std::abs(Leading), Rows) * sizeof(T); }

  Transfers &Moves;
  T *Device;
  int Rows, Columns, Leading;
  bool IsTransposed;
  std::vector<T> Cells;
};

template <class T>
Operand<T> column(Transfers &Moves, const T *Device, int Length, int Step) {
  return {Moves, Device, 1, std::max(Length, 0), Step, true};
}

template <class T>
cublasStatus_t multiply(int M, int N, int K, T Alpha, Operand<T> A,
                        Operand<T> B, T Beta, Operand<T> C) {
  for (int J = 0; J < N; ++J) {
    for (int I = 0; I < M; ++I) {
      T Sum = 0;
      for (int L = 0; L < K && Alpha != 0; ++L)
        Sum += A(I, L) * B(L, J);
      C(I, J) = Alpha * Sum + (Beta == 0 ? 0 : Beta * C(I, J));
    }
  }
  return C.store();
}

template <class T>
cublasStatus_t gemm(Transfers Moves, bool FlipsA, bool FlipsB, int M, int N,
                    int K, const T *Alpha, const T *A, int LdA, const T *B,
                    int LdB, const T *Beta, T *C, int LdC) {
  if (std::min({M, N, K}) < 0 || LdA < std::max(FlipsA ? K : M, 1) ||
      LdB < std::max(FlipsB ? N : K, 1) || LdC < std::max(M, 1))
    return CUBLAS_STATUS_INVALID_VALUE;
  return multiply<T>(M, N, K, Moves.read(Alpha),
                     {Moves, A, FlipsA ? K : M, FlipsA ? M : K, LdA, FlipsA},
                     {Moves, B, FlipsB ? N : K, FlipsB ? K : N, LdB, FlipsB},
                     Moves.read(Beta), {Moves, C, M, N, LdC});
}

template <class Multiply> cublasStatus_t forBatch(int Count, Multiply One) {
  cublasStatus_t Status = CUBLAS_STATUS_SUCCESS;
  for (int I = 0; I < Count && Status == CUBLAS_STATUS_SUCCESS; ++I)
    Status = One(I);
  return Status;
}

// A solve from the right is one from the left with all transposed.
template <class T>
cublasStatus_t trsm(Transfers Moves, bool IsRight, bool IsUpper, bool Flips,
                    bool IsUnit, int M, int N, const T *Alpha, const T *A,
                    int LdA, T *B, int LdB) {
  int Order = IsRight ? N : M;
  T Factor = Moves.read(Alpha);
  Operand<T> Triangle(Moves, A, Order, Order, LdA, Flips != IsRight),
      Sides(Moves, B, M, N, LdB, IsRight);
  auto Row = [&](int Step) {
    return IsUpper != (Flips != IsRight) ? Order - 1 - Step : Step;
  };
  for (int J = 0; J < (IsRight ? M : N); ++J) {
    for (int Step = 0; Step < Order; ++Step) {
      int I = Row(Step);
      T Rest = Factor * Sides(I, J);
      for (int Earlier = 0; Earlier < Step; ++Earlier)
        Rest -= Triangle(I, Row(Earlier)) * Sides(Row(Earlier), J);
      Sides(I, J) = IsUnit ? Rest : Rest / Triangle(I, I);
    }
  }
  return Sides.store();
}

template <class T>
cublasStatus_t gemv(Transfers Moves, bool Flips, int M, int N, const T *Alpha,
                    const T *A, int LdA, const T *X, int IncX, const T *Beta,
                    T *Y, int IncY) {
  if (std::min(M, N) < 0 || LdA < std::max(M, 1) || !IncX || !IncY)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (!M || !N)
    return CUBLAS_STATUS_SUCCESS;
  int Outer = Flips ? N : M, Inner = Flips ? M : N;
  return multiply<T>(Outer, 1, Inner, Moves.read(Alpha),
                     {Moves, A, M, N, LdA, Flips},
                     column(Moves, X, Inner, IncX), Moves.read(Beta),
                     column(Moves, Y, Outer, IncY));
}

template <class T>
cublasStatus_t ger(Transfers Moves, int M, int N, const T *Alpha, const T *X,
                   int IncX, const T *Y, int IncY, T *A, int LdA) {
  if (std::min(M, N) < 0 || LdA < std::max(M, 1) || !IncX || !IncY)
    return CUBLAS_STATUS_INVALID_VALUE;
  return multiply<T>(M, N, 1, Moves.read(Alpha), column(Moves, X, M, IncX),
                     {Moves, Y, 1, N, IncY}, 1, {Moves, A, M, N, LdA});
}

template <class T>
cublasStatus_t dot(Transfers Moves, int N, const T *X, int IncX, const T *Y,
                   int IncY, T *Result, bool TakesRoot = false) {
  Operand<T> Left = column(Moves, X, N, IncX),
             Right = column(Moves, Y, N, IncY);
  long double Sum = 0;
  for (int I = 0; I < N; ++I)
    Sum += static_cast<long double>(Left(I, 0)) * Right(I, 0);
  T Value = TakesRoot ? std::sqrt(Sum) : Sum;
  Moves.copyNumber(Result, &Value);
  return Moves.status();
}

template <class T>
cublasStatus_t axpy(Transfers Moves, int N, const T *Alpha, const T *X,
                    int IncX, T *Y, int IncY) {
  T Factor = Moves.read(Alpha);
  Operand<T> From = column(Moves, X, N, IncX), To = column(Moves, Y, N, IncY);
  for (int I = 0; I < N; ++I)
    To(I, 0) += Factor * From(I, 0);
  return To.store();
}

template <class T>
cublasStatus_t scal(Transfers Moves, int N, const T *Alpha, T *X, int IncX) {
  T Factor = Moves.read(Alpha);
  N = IncX > 0 ? N : 0;
  Operand<T> Vector = column(Moves, X, N, IncX);
  for (int I = 0; I < N; ++I)
    Vector(I, 0) *= Factor;
  return Vector.store();
}

template <class Function>
cublasStatus_t withHandle(cublasHandle_t Handle, Function Body) {
  if (!Handle)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  if constexpr (std::is_invocable_v<Function, Transfers>)
    return Body(Transfers(Handle));
  else
    return Body(), CUBLAS_STATUS_SUCCESS;
}

} // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t *Handle) {
  *Handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy_v2(cublasHandle_t Handle) {
  return withHandle(Handle, [&] { delete Handle; });
}

#define CLAD_SETTING(Setter, Getter, Member)                                   \
  cublasStatus_t Setter(cublasHandle_t Handle,                                 \
                        decltype(cublasContext::Member) Value) {               \
    return withHandle(Handle, [&] { Handle->Member = Value; });                \
  }                                                                            \
  cublasStatus_t Getter(cublasHandle_t Handle,                                 \
                        decltype(cublasContext::Member) *Value) {              \
    return withHandle(Handle, [&] { *Value = Handle->Member; });               \
  }
CLAD_SETTING(cublasSetStream_v2, cublasGetStream_v2, Stream)
CLAD_SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, Pointers)
CLAD_SETTING(cublasSetMathMode, cublasGetMathMode, Math)

cublasStatus_t cublasSetMatrix(int Rows, int Columns, int Bytes,
                               const void *From, int LdFrom, void *To,
                               int LdTo) {
  size_t Size = Bytes;
  return cudaMemcpy2D(To, Size * LdTo, From, Size * LdFrom, Size * Rows,
                      Columns, cudaMemcpyDefault) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_INVALID_VALUE;
}
cublasStatus_t cublasGetMatrix(int Rows, int Columns, int Bytes,
                               const void *From, int LdFrom, void *To,
                               int LdTo) {
  return cublasSetMatrix(Rows, Columns, Bytes, From, LdFrom, To, LdTo);
}
cublasStatus_t cublasSetVector(int N, int Bytes, const void *From, int IncFrom,
                               void *To, int IncTo) {
  return cublasSetMatrix(1, N, Bytes, From, IncFrom, To, IncTo);
}
cublasStatus_t cublasGetVector(int N, int Bytes, const void *From, int IncFrom,
                               void *To, int IncTo) {
  return cublasSetMatrix(1, N, Bytes, From, IncFrom, To, IncTo);
}

#define CLAD_ROUTINE(Name, Parameters, Call)                                   \
  cublasStatus_t Name Parameters {                                             \
    return withHandle(Handle, [&](Transfers Moves) { return Call; });          \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define CLAD_ROUTINES(Letter, T)                                               \
  CLAD_ROUTINE(cublas##Letter##gemm_v2,                                        \
               (cublasHandle_t Handle, cublasOperation_t OpA,                  \
                cublasOperation_t OpB, int M, int N, int K, const T *Alpha,    \
                const T *A, int LdA, const T *B, int LdB, const T *Beta, T *C, \
                int LdC),                                                      \
               gemm(Moves, OpA != CUBLAS_OP_N, OpB != CUBLAS_OP_N, M, N, K,    \
                    Alpha, A, LdA, B, LdB, Beta, C, LdC))                      \
  CLAD_ROUTINE(                                                                \
      cublas##Letter##gemmStridedBatched,                                      \
      (cublasHandle_t Handle, cublasOperation_t OpA, cublasOperation_t OpB,    \
       int M, int N, int K, const T *Alpha, const T *A, int LdA,               \
       long long StrideA, const T *B, int LdB, long long StrideB,              \
       const T *Beta, T *C, int LdC, long long StrideC, int Count),            \
      forBatch(Count, [&](int I) {                                             \
        return gemm(Moves, OpA != CUBLAS_OP_N, OpB != CUBLAS_OP_N, M, N, K,    \
                    Alpha, A + I * StrideA, LdA, B + I * StrideB, LdB, Beta,   \
                    C + I * StrideC, LdC);                                     \
      }))                                                                      \
  CLAD_ROUTINE(                                                                \
      cublas##Letter##trsm_v2,                                                 \
      (cublasHandle_t Handle, cublasSideMode_t Side, cublasFillMode_t Fill,    \
       cublasOperation_t Op, cublasDiagType_t Diagonal, int M, int N,          \
       const T *Alpha, const T *A, int LdA, T *B, int LdB),                    \
      trsm(Moves, Side == CUBLAS_SIDE_RIGHT, Fill == CUBLAS_FILL_MODE_UPPER,   \
           Op != CUBLAS_OP_N, Diagonal == CUBLAS_DIAG_UNIT, M, N, Alpha, A,    \
           LdA, B, LdB))                                                       \
  CLAD_ROUTINE(cublas##Letter##gemv_v2,                                        \
               (cublasHandle_t Handle, cublasOperation_t Op, int M, int N,     \
                const T *Alpha, const T *A, int LdA, const T *X, int IncX,     \
                const T *Beta, T *Y, int IncY),                                \
               gemv(Moves, Op != CUBLAS_OP_N, M, N, Alpha, A, LdA, X, IncX,    \
                    Beta, Y, IncY))                                            \
  CLAD_ROUTINE(cublas##Letter##ger_v2,                                         \
               (cublasHandle_t Handle, int M, int N, const T *Alpha,           \
                const T *X, int IncX, const T *Y, int IncY, T *A, int LdA),    \
               ger(Moves, M, N, Alpha, X, IncX, Y, IncY, A, LdA))              \
  CLAD_ROUTINE(cublas##Letter##dot_v2,                                         \
               (cublasHandle_t Handle, int N, const T *X, int IncX,            \
                const T *Y, int IncY, T *Result),                              \
               dot(Moves, N, X, IncX, Y, IncY, Result))                        \
  CLAD_ROUTINE(                                                                \
      cublas##Letter##nrm2_v2,                                                 \
      (cublasHandle_t Handle, int N, const T *X, int IncX, T *Result),         \
      dot(Moves, IncX > 0 ? N : 0, X, IncX, X, IncX, Result, true))            \
  CLAD_ROUTINE(cublas##Letter##axpy_v2,                                        \
               (cublasHandle_t Handle, int N, const T *Alpha, const T *X,      \
                int IncX, T *Y, int IncY),                                     \
               axpy(Moves, N, Alpha, X, IncX, Y, IncY))                        \
  CLAD_ROUTINE(cublas##Letter##scal_v2,                                        \
               (cublasHandle_t Handle, int N, const T *Alpha, T *X, int IncX), \
               scal(Moves, N, Alpha, X, IncX))
// NOLINTEND(bugprone-macro-parentheses)
CLAD_ROUTINES(S, float)
CLAD_ROUTINES(D, double)

} // extern "C"
