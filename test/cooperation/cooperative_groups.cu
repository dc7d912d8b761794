// Cooperative groups: this_thread_block().sync(), tiled_partition<16>,
// cg::reduce with plus: cosine similarity.
#include "gradcheck.h"
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;
constexpr int DIM = 37;

__global__ void cosine_scores(const double *query, const double *keys,
                              double *scores, int count) {
  __shared__ double q[DIM];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);

  for (int d = block.thread_rank(); d < DIM; d += block.size())
    q[d] = query[d];
  block.sync();

  int key =
      block.group_index().x * tile.meta_group_size() + tile.meta_group_rank();
  if (key >= count)
    return;
  double qk = 0, kk = 0, qq = 0;
  for (int d = tile.thread_rank(); d < DIM; d += tile.size()) {
    double k = keys[key * DIM + d];
    qk += q[d] * k;
    kk += k * k;
    qq += q[d] * q[d];
  }
  qk = cg::reduce(tile, qk, cg::plus<double>());
  kk = cg::reduce(tile, kk, cg::plus<double>());
  for (int d = tile.size() / 2; d > 0; d /= 2)
    qq += tile.shfl_down(qq, d);
  if (tile.thread_rank() == 0)
    scores[key] = qk / sqrt(qq * kk);
}

int main() {
  const int count = 15;
  dim3 block(64), grid((count + 3) / 4);

  gradcheck::Case t("cooperative_groups");
  auto query = t.device<double>("query", DIM);
  auto keys = t.device<double>("keys", count * DIM);
  auto scores = t.device<double>("scores", count);

  auto grad = GRADCHECK_GRADIENT(cosine_scores, "query, keys, scores");
  return t.check(
      [&] {
        cosine_scores<<<grid, block>>>(query.val, keys.val, scores.val, count);
      },
      [&] {
        grad.execute_kernel(grid, block, query.val, keys.val, scores.val, count,
                            query.adj, keys.adj, scores.adj);
      });
}
