// Messages whose other end is slow, packed, outside any gradient, or gone by an
// exception; ties; and a datatype that joins two variables.
//
// REQUIRES: mpi
// RUN: %cladcxx -Wall -Wextra -Werror %mpi_include %s -o %t %mpi_link
// RUN: %mpirun -n 2 %t 2>&1 | FileCheck %s
#include "Inputs/ranks.h"

#include <unistd.h>

static const MPI_Comm world = MPI_COMM_WORLD;

static double produce(double x, int tag, int count) {
  Reals square(count, x * x);
  MPI_Send(square.data(), count, MPI_DOUBLE, 1, tag, world);
  return 0;
}

static double consume(double weight, int count, unsigned pause, bool throws) {
  Reals got(count);
  MPI_Request request;
  MPI_Irecv(got.data(), count, MPI_DOUBLE, 0, MPI_ANY_TAG, world, &request);
  // This lets MPI match the message long before the gradient hears of it.
  for (unsigned i = 0; i < pause; ++i) {
    usleep(1000);
    int has_come = 0;
    MPI_Iprobe(0, 99, world, &has_come, MPI_STATUS_IGNORE);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (throws)
    throw 1;
  return weight * got[0];
}

static double twice(double x) { return produce(x, 4, 1) + produce(x, 4, 1); }

static double after_header(double x, bool packs) {
  int header = 3, place = 0;
  char bytes[16];
  if (rank == 0 && packs) {
    MPI_Pack(&header, 1, MPI_INT, bytes, sizeof bytes, &place, world);
    MPI_Send(bytes, place, MPI_PACKED, 1, 0, world);
  } else if (rank == 0) {
    MPI_Send(&header, 1, MPI_INT, 1, 0, world);
  } else if (packs) {
    MPI_Recv(&header, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(bytes, sizeof bytes, MPI_PACKED, 0, 0, world, MPI_STATUS_IGNORE);
    MPI_Unpack(bytes, sizeof bytes, &place, &header, 1, MPI_INT, world);
  }
  return rank == 0 ? produce(x, 0, 1) : consume(header, 1, 0, false);
}

static double largest(double x, bool throws) {
  double top = 0;
  MPI_Allreduce(&x, &top, 1, MPI_DOUBLE, MPI_MAX, world);
  if (throws)
    throw 1;
  return rank == 0 ? top : 0;
}

static double joined(const double *a, const double *, MPI_Datatype both) {
  double got[2];
  MPI_Sendrecv(a, 1, both, 0, 0, got, 2, MPI_DOUBLE, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  return got[0] * got[1];
}

template <class Gradient, class... A>
static void expect(const char *name, double wanted, Gradient gradient,
                   A... rest) {
  double slope = 0;
  try {
    int status = gradient.evaluate(2, rest..., &slope).status;
    require(std::isnan(wanted) ? status != 0 : status == 0 && slope == wanted,
            name, "wrong");
  } catch (int) {
    require(rank == 1, name, "it threw");
  }
  MPI_Barrier(world);
}

static void datatypes() {
  double values[] = {2, 0, 0, 3}, adjoints[6] = {};
  const int lengths[] = {1, 1};
  const MPI_Aint places[] = {0, 3 * sizeof(double)};
  MPI_Datatype both;
  MPI_Type_create_hindexed(2, lengths, places, MPI_DOUBLE, &both);
  MPI_Type_commit(&both);
  auto status = [&](double *d_b) {
    return clad::gradient(joined, "0, 1")
        .evaluate(values, values + 3, both, adjoints, d_b)
        .status;
  };
  require(status(adjoints + 3) == 0 && adjoints[0] == 3 && adjoints[3] == 2,
          "one array", "wrong");
  require(status(adjoints + 5) != 0 && adjoints[3] == 2, "two arrays", "wrong");
}

int main(int argc, char **argv) {
  World session(argc, argv);
  auto producer = clad::gradient(produce, "x");
  auto consumer = clad::gradient(consume, "weight");
  constexpr int many = 200000;
  for (int count : {1, many})
    rank == 0
        ? expect("slow", 8, producer, 0, count)
        : expect("slow", 4, consumer, count, count == 1 ? 1200U : 0, false);
  for (bool packs : {false, true})
    expect("packed", rank == 0 ? 12 : 0, clad::gradient(after_header, "x"),
           packs);
  expect("tie", 0.5, clad::gradient(largest, "x"), false);

  // What plain code sends is a constant.
  if (rank == 0)
    produce(2, 1, many), MPI_Barrier(world);
  else
    expect("plain sender", 4, consumer, many, 0U, false);

  // CHECK-NOT: clad:
  // CHECK: clad: there is no gradient: an exception left the gradient
  // CHECK: clad: there is no gradient: an exception left the gradient
  rank == 0 ? expect("exception", NAN, producer, 2, 1)
            : expect("exception", 0, consumer, 1, 0U, true);
  expect("exception", NAN, clad::gradient(largest, "x"), rank == 1);

  // CHECK: clad: there is no gradient: two ranks disagree on how many messages
  double got = 0;
  if (rank == 0) {
    expect("one of two", NAN, clad::gradient(twice));
  } else {
    expect("one of two", 4, consumer, 1, 0U, false);
    MPI_Recv(&got, 1, MPI_DOUBLE, 0, 4, world, MPI_STATUS_IGNORE);
  }

  // CHECK: clad: there is no gradient: a message of floating-point values or bytes was received outside
  // CHECK: clad: there is no gradient: a datatype leads from its buffer
  if (rank == 0) {
    expect("plain receiver", NAN, producer, 3, 1);
    datatypes();
  } else {
    MPI_Recv(&got, 1, MPI_DOUBLE, 0, 3, world, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
  }
}
