// MPI in a file without CUDA.
//
// REQUIRES: mpi
// RUN: %cladcxx -Wall -Wextra -Werror %mpi_include %s -o %t %mpi_link
// RUN: %mpirun -n 1 %t 2>&1 | FileCheck %s --check-prefix MISUSE
// RUN: %mpirun -n 3 %t
// RUN: %mpirun -n 4 %t 2>&1 | FileCheck %s
#include "Inputs/patterns.h"

#include <string>

static double mixed(double *x, int which) {
  for (int i = 0; i < cells; ++i)
    x[i] = x[i] * x[i] + std::sin(x[(i + 1) % cells]);
  pattern(x, which);
  double sum = 0;
  for (int i = 1; i < cells; ++i)
    sum += std::sqrt(x[i] * x[i - 1] + i);
  return sum;
}

// Buffers, requests and the communicator are all members of one object.
class Rod {
public:
  Rod(const double *start, int length) : u(length + 2), next(length + 2) {
    std::copy_n(start, length, u.begin() + 1);
    MPI_Comm_dup(world, &comm);
    MPI_Bcast(name.data(), static_cast<int>(name.size()), MPI_CHAR, 0, comm);
  }
  Rod(const Rod &) = delete;
  Rod &operator=(const Rod &) = delete;
  ~Rod() { MPI_Comm_free(&comm); }

  void step() {
    size_t last = u.size() - 2;
    double peak = 0, edge[2] = {u[1], u[last]};
    requests.resize(4);
    MPI_Irecv(&u[0], 1, MPI_DOUBLE, left, 0, comm, &requests[0]);
    MPI_Irecv(&u.back(), 1, MPI_DOUBLE, right, 1, comm, &requests[1]);
    MPI_Isend(&edge[1], 1, MPI_DOUBLE, right, 0, comm, &requests[2]);
    MPI_Isend(&edge[0], 1, MPI_DOUBLE, left, 1, comm, &requests[3]);
    for (size_t i = 1; i <= last; ++i)
      peak = std::max(peak, u[i]);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    rate = 0.2 / peak;
    MPI_Allreduce(MPI_IN_PLACE, &rate, 1, MPI_DOUBLE, MPI_MIN, comm);
    for (size_t i = 1; i <= last; ++i)
      next[i] = u[i] + rate * u[i] * (u[i - 1] - 2 * u[i] + u[i + 1]);
    u.swap(next);
  }

  Reals u, next;
  double rate = 0;
  std::string name = "rod";
  MPI_Comm comm = MPI_COMM_NULL;
  std::vector<MPI_Request> requests;
};

static double solver(double *x, int) {
  double began = MPI_Wtime(), own = 0, sum = 0;
  Rod rod(x, cells);
  for (int step = 0; step < 20; ++step)
    rod.step();
  for (int i = 1; i <= cells; ++i)
    own += rod.u[i] * rod.u[i] * i;
  MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, world);
  double took = MPI_Wtime() - began;
  MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, world);
  if (took < 0)
    std::printf("%g\n", took);
  return sum;
}

// A value that a wait changes must be loaded again after it.
static double scalars(double *x, int) {
  double got = x[0], product = got * got;
  for (int i = 1; i < 4; ++i) {
    MPI_Request request;
    MPI_Irecv(&got, 1, MPI_DOUBLE, left, 0, world, &request);
    MPI_Send(&product, 1, MPI_DOUBLE, right, 0, world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    product = std::sin(product * got) + x[i];
  }
  struct {
    double value;
    int place;
  } own = {product, rank / 2}, best;
  MPI_Allreduce(&own, &best, 1, MPI_DOUBLE_INT, MPI_MINLOC, world);
  return best.value * x[4 + best.place];
}

struct Particle {
  int id;
  double place[2];
  float tag;
};

static double records(double *x, int) {
  std::vector<Particle> own(3), got(3);
  for (int i = 0; i < 3; ++i)
    own[i] = {i, {x[i], x[i] * x[i + 3]}, 2};
  MPI_Sendrecv(own.data(), 3 * sizeof(Particle), MPI_BYTE, right, 0, got.data(),
               3 * sizeof(Particle), MPI_BYTE, left, 0, world,
               MPI_STATUS_IGNORE);
  const int lengths[] = {1, 2};
  const MPI_Aint places[] = {offsetof(Particle, id), offsetof(Particle, place)};
  const MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE};
  MPI_Datatype members, particle;
  MPI_Type_create_struct(2, lengths, places, types, &members);
  MPI_Type_create_resized(members, 0, sizeof(Particle), &particle);
  MPI_Type_commit(&particle);
  MPI_Bcast(&got[1], 2, particle, 0, world);
  double sum = 0;
  for (const Particle &p : got)
    sum += p.tag * p.place[0] * p.place[1] * x[p.id];
  return sum;
}

static double descend(double value, int depth) {
  if (depth == 0)
    return value;
  double own = std::sin(value), sum = 0;
  MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, world);
  return value * descend(sum, depth - 1);
}
static double recursion(double *x, int) { return descend(x[0], 3); }

// The ranks call different functions, and all but one list nothing that
// matters.
static double source(double *x, int) {
  double square = x[0] * x[0], back = 0;
  MPI_Bcast(&square, 1, MPI_DOUBLE, 0, world);
  MPI_Reduce(x + 1, &back, 1, MPI_DOUBLE, MPI_SUM, 0, world);
  return back * x[2];
}
static double relay(double *, int) {
  double got = 0;
  MPI_Bcast(&got, 1, MPI_DOUBLE, 0, world);
  got = std::exp(got);
  MPI_Reduce(&got, nullptr, 1, MPI_DOUBLE, MPI_SUM, 0, world);
  return 0;
}

// A rule may communicate by itself.
static double summed(double own) { return total(own); }
namespace clad::custom_derivatives {
static void summed_pullback(double, double seed, double *d_own) {
  MPI_Allreduce(MPI_IN_PLACE, &seed, 1, MPI_DOUBLE, MPI_SUM, world);
  *d_own += seed;
}
} // namespace clad::custom_derivatives
static double ruled(double *x, int) {
  MPI_Bcast(x + 1, 1, MPI_DOUBLE, 0, world);
  return x[1] * summed(x[0] * x[1]);
}

static void hypotenuse(void *in, void *out, int *, MPI_Datatype *) {
  *(double *)out = std::hypot(*(double *)in, *(double *)out);
}
static float custom(float x, double y, MPI_Op op, bool isUsed) {
  MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_FLOAT, MPI_SUM, world);
  MPI_Allreduce(MPI_IN_PLACE, &y, 1, MPI_DOUBLE, op, world);
  return isUsed && rank == 0 ? x * y : x * x;
}

static double misused(double x, MPI_Datatype type, int tag, MPI_Request *open) {
  double got = 0;
  MPI_Sendrecv(&x, 1, type, 0, tag, &got, 1, type, 0, tag, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  if (open)
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, open);
  return got;
}

static void misuse() {
  auto fails = [](MPI_Datatype type, int tag, MPI_Request *open) {
    double slope = 0;
    int status = clad::gradient(misused, "x")
                     .evaluate(1, type, tag, open, &slope)
                     .status;
    require(status != 0 && std::isnan(slope), "misused", "a failure was lost");
  };
  // MISUSE: there is no gradient: floating-point values are sent as integers
  fails(MPI_INT64_T, 0, nullptr);
  // MISUSE: there is no gradient: a message has a struct type
  const int length = 1;
  const MPI_Aint place = 0;
  MPI_Datatype member = MPI_DOUBLE, type;
  MPI_Type_create_struct(1, &length, &place, &member, &type);
  MPI_Type_commit(&type);
  double slope = 0;
  clad::gradient(misused, "x").execute(1, type, 0, nullptr, &slope);
  // MISUSE: there is no gradient: a message has the tag MPI_TAG_UB
  int *largest = nullptr, isSet = 0;
  MPI_Comm_get_attr(world, MPI_TAG_UB, &largest, &isSet);
  fails(MPI_DOUBLE, *largest, nullptr);
  // MISUSE: there is no gradient: it returns before it has waited
  MPI_Request open;
  fails(MPI_DOUBLE, 0, &open);
  MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&open, MPI_STATUS_IGNORE);
}

// Forward mode takes messages of which no tangent is asked.
static double counted(double x) {
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, world);
  return count * x;
}

template <class Gradient>
static void check(const char *name, double (*f)(double *, int), Gradient g,
                  int which = 0, bool restores = false) {
  check(
      name, cells,
      [&](Reals &x) {
        MPI_Barrier(world);
        return f(x.data(), which);
      },
      [&](Reals &x, Reals &d_x) {
        MPI_Barrier(world);
        return g.evaluate(x.data(), which, d_x.data()).value;
      },
      restores);
}
#define CHECK(f) check(#f, f, clad::gradient(f, "x"))

int main(int argc, char **argv) {
  World session(argc, argv);
  for (int which = 0; which < int(std::size(patternNames)); ++which) {
    check(patternNames[which], mixed, clad::gradient(mixed, "x"), which);
    check(patternNames[which], mixed,
          clad::gradient<clad::opts::adjoint_only>(mixed, "x"), which, true);
    checkTangent(
        patternNames[which], cells,
        [&](Reals &x) { return mixed(x.data(), which); },
        [&](Reals &x, Reals &d_x) {
          return clad::jacobian_vector_product(mixed, "x")
              .execute(x.data(), which, d_x.data());
        });
  }
  CHECK(solver);
  CHECK(scalars);
  CHECK(records);
  CHECK(recursion);
  CHECK(ruled);
  if (rank == 0)
    CHECK(source);
  else
    check("relay", relay, clad::gradient(relay, "0"));
  require(clad::differentiate(counted, "x").execute(3) == ranks, "counted",
          "wrong");

  if (ranks == 1)
    misuse();

  // CHECK-COUNT-4: clad: there is no gradient: a reduction has no derivative
  // CHECK-NOT: clad
  MPI_Op op;
  MPI_Op_create(hypotenuse, 1, &op);
  for (bool isUsed : {false, true}) {
    float d_x = 0;
    double d_y = 0;
    clad::gradient(custom, "x, y").execute(1, 2, op, isUsed, &d_x, &d_y);
    require(isUsed ? std::isnan(d_y)
                   : d_x == float(2 * ranks * ranks) && d_y == 0,
            "custom", "wrong");
  }
}
