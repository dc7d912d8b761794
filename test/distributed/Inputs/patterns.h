// Ways to use MPI on an array of reals that nothing else touches, so that it
// may be in any kind of memory. There may be up to 4 ranks.
#ifndef CLAD_TEST_DISTRIBUTED_PATTERNS_H
#define CLAD_TEST_DISTRIBUTED_PATTERNS_H

#include "ranks.h"

constexpr int cells = 48, half = cells / 2;
inline const MPI_Comm world = MPI_COMM_WORLD;

inline void ring(double *x) {
  if (rank == 0)
    MPI_Sendrecv(x, 3, MPI_DOUBLE, right, 0, x + half, 3, MPI_DOUBLE, left, 0,
                 world, MPI_STATUS_IGNORE);
  if (rank > 0) {
    MPI_Recv(x + 1, 5, MPI_DOUBLE, left, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    MPI_Ssend(x, 3, MPI_DOUBLE, right, 0, world);
  }
  MPI_Barrier(world);
  MPI_Sendrecv_replace(x + 2, 4, MPI_DOUBLE, left, 1, right, 1, world,
                       MPI_STATUS_IGNORE);
}

// The receives end in another order than they start, and so do the tags.
inline void halos(double *x) {
  int before = rank > 0 ? left : MPI_PROC_NULL,
      after = right > 0 ? right : MPI_PROC_NULL;
  MPI_Request requests[8];
  MPI_Irecv(x + half, 2, MPI_DOUBLE, before, 7, world, &requests[0]);
  MPI_Irecv(x + half + 2, 2, MPI_DOUBLE, before, 7, world, &requests[1]);
  MPI_Irecv(x + half + 4, 2, MPI_DOUBLE, before, 8, world, &requests[2]);
  MPI_Irecv(x + half + 6, 2, MPI_DOUBLE, after, 7, world, &requests[3]);
  MPI_Isend(x, 2, MPI_DOUBLE, after, 8, world, &requests[4]);
  MPI_Isend(x + 1, 2, MPI_DOUBLE, after, 7, world, &requests[5]);
  MPI_Issend(x + 4, 2, MPI_DOUBLE, after, 7, world, &requests[6]);
  MPI_Isend(x + 6, 0, MPI_DOUBLE, before, 7, world, &requests[7]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

inline void polling(double *x) {
  MPI_Request requests[4], sends[4];
  for (int i = 0; i < 4; ++i) {
    MPI_Irecv(x + half + 2 * i, 2, MPI_DOUBLE, MPI_ANY_SOURCE, 20 + i, world,
              &requests[i]);
    MPI_Isend(x + i, 2, MPI_DOUBLE, i % 2 ? left : right, 20 + i, world,
              &sends[i]);
  }
  MPI_Request_free(&sends[3]);
  int done = 0, indices[4];
  while (!done)
    MPI_Test(&requests[2], &done, MPI_STATUS_IGNORE);
  MPI_Waitany(4, requests, &done, MPI_STATUS_IGNORE);
  while (done != MPI_UNDEFINED)
    MPI_Waitsome(4, requests, &done, indices, MPI_STATUSES_IGNORE);
  for (done = 0; !done;)
    MPI_Testall(3, sends, &done, MPI_STATUSES_IGNORE);
  MPI_Barrier(world);
}

// The first to answer is reversing while the root still takes anything.
inline void workers(double *x) {
  if (rank > 0) {
    MPI_Recv(x, 2, MPI_DOUBLE, 0, 0, world, MPI_STATUS_IGNORE);
    MPI_Send(x + 1, 3, MPI_DOUBLE, 0, rank, world);
    return;
  }
  for (int other = 1; other < ranks; ++other)
    MPI_Send(x + other, 2, MPI_DOUBLE, other, 0, world);
  for (int other = 1; other < ranks; ++other) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
    MPI_Recv(x + half + 3 * status.MPI_TAG, 3, MPI_DOUBLE, status.MPI_SOURCE,
             status.MPI_TAG, world, &status);
  }
}

inline void reductions(double *x) {
  int root = ranks - 1;
  MPI_Allreduce(x, x + half, 3, MPI_DOUBLE, MPI_MAX, world);
  MPI_Allreduce(MPI_IN_PLACE, x + 3, 3, MPI_DOUBLE, MPI_MIN, world);
  MPI_Allreduce(x + 6, x + half + 3, 2, MPI_DOUBLE, MPI_PROD, world);
  MPI_Allreduce(MPI_IN_PLACE, x + 1, 4, MPI_DOUBLE, MPI_SUM, world);
  MPI_Allreduce(x, x + half, 0, MPI_DOUBLE, MPI_SUM, world);
  MPI_Reduce(x + 8, rank == root ? x + half + 6 : nullptr, 2, MPI_DOUBLE,
             MPI_MAX, root, world);
  MPI_Reduce(rank == root ? MPI_IN_PLACE : x + 7, x + 7, 4, MPI_DOUBLE, MPI_SUM,
             root, world);
  MPI_Bcast(x + 9, 5, MPI_DOUBLE, root, world);
  // All ranks now tie.
  MPI_Allreduce(x + 9, x + half + 9, 2, MPI_DOUBLE, MPI_MAX, world);
}

inline void layouts(double *x) {
  int root = ranks / 2;
  const int counts[] = {2, 0, 3, 1}, starts[] = {7, 0, 1, 5},
            ones[] = {1, 1, 1, 1};
  MPI_Gather(x, 2, MPI_DOUBLE, x + half, 2, MPI_DOUBLE, root, world);
  MPI_Scatter(x + half + 1, 3, MPI_DOUBLE, x + 2, 3, MPI_DOUBLE, root, world);
  MPI_Gather(rank == root ? MPI_IN_PLACE : x + 3, 2, MPI_DOUBLE, x + 10, 2,
             MPI_DOUBLE, root, world);
  MPI_Scatter(x + 11, 2, MPI_DOUBLE, rank == root ? MPI_IN_PLACE : x + 5, 2,
              MPI_DOUBLE, root, world);
  MPI_Gatherv(x + 4, counts[rank], MPI_DOUBLE, x + 34, counts, starts,
              MPI_DOUBLE, root, world);
  MPI_Scatterv(x + 33, counts, starts, MPI_DOUBLE, x + 7, counts[rank],
               MPI_DOUBLE, root, world);
  MPI_Allgather(x + 6, 2, MPI_DOUBLE, x + 40, 2, MPI_DOUBLE, world);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, x + 14, counts, starts,
                 MPI_DOUBLE, world);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, x + 1, 2, MPI_DOUBLE, world);
  MPI_Alltoallv(x + 2, ones, starts, MPI_DOUBLE, x + 26, ones, starts,
                MPI_DOUBLE, world);
}

inline void datatypes(double *x) {
  MPI_Datatype column, patch, scattered;
  const int sizes[] = {4, 6}, lengths[] = {2, 2}, corner[] = {1, 3},
            places[] = {5, 0, 5, 2};
  MPI_Type_vector(4, 1, 6, MPI_DOUBLE, &column);
  MPI_Type_create_subarray(2, sizes, lengths, corner, MPI_ORDER_C, MPI_DOUBLE,
                           &patch);
  MPI_Type_create_indexed_block(4, 1, places, MPI_DOUBLE, &scattered);
  for (MPI_Datatype *type : {&column, &patch, &scattered})
    MPI_Type_commit(type);
  MPI_Sendrecv(x + 1, 1, column, right, 0, x + half, 1, patch, left, 0, world,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(x, 1, scattered, left, 0, x + half + 1, 1, column, right, 0,
               world, MPI_STATUS_IGNORE);
  MPI_Sendrecv(x + half + 9, 3 * sizeof(double), MPI_BYTE, left, 0,
               (char *)x + 16, 64, MPI_BYTE, right, 0, world,
               MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, x + 2, 2, MPI_C_DOUBLE_COMPLEX, MPI_SUM, world);
  for (MPI_Datatype *type : {&column, &patch, &scattered})
    MPI_Type_free(type);
}

inline void communicators(double *x) {
  MPI_Comm team;
  MPI_Comm_split(world, rank % 2, -rank, &team);
  int length = rank == 0 ? 5 : 0;
  MPI_Bcast(&length, 1, MPI_INT, 0, world);
  MPI_Bcast(x, length, MPI_DOUBLE, 0, team);
  if (rank % 2)
    MPI_Allreduce(x + 3, x + half, 4, MPI_DOUBLE, MPI_SUM, team);
  MPI_Sendrecv_replace(x + 4, 2, MPI_DOUBLE, 0, 0, 0, 0, MPI_COMM_SELF,
                       MPI_STATUS_IGNORE);
  MPI_Comm_free(&team);
}

constexpr const char *patternNames[] = {"ring",      "halos",        "polling",
                                        "workers",   "reductions",   "layouts",
                                        "datatypes", "communicators"};

inline void pattern(double *x, int which) {
  switch (which) {
  case 0:
    return ring(x);
  case 1:
    return halos(x);
  case 2:
    return polling(x);
  case 3:
    return workers(x);
  case 4:
    return reductions(x);
  case 5:
    return layouts(x);
  case 6:
    return datatypes(x);
  default:
    return communicators(x);
  }
}

#endif // CLAD_TEST_DISTRIBUTED_PATTERNS_H
