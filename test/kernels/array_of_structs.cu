// Array of structs with array, double3 and integer members, loaded whole,
// changed and stored back.
#include "gradcheck.h"

struct Particle {
  double3 pos;
  double vel[3];
  double charge;
  int species;
};

__global__ void push(Particle *particles, const double3 *field, double dt,
                     int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  Particle p = particles[i];
  const double3 &B = field[p.species];
  double q = dt * p.charge / (1.0 + norm3d(p.pos.x, p.pos.y, p.pos.z));
  double3 kick = make_double3(p.vel[1] * B.z - p.vel[2] * B.y,
                              p.vel[2] * B.x - p.vel[0] * B.z,
                              p.vel[0] * B.y - p.vel[1] * B.x);
  p.vel[0] += q * kick.x;
  p.vel[1] += q * kick.y;
  p.vel[2] += q * kick.z;
  p.pos = make_double3(p.pos.x + dt * p.vel[0], p.pos.y + dt * p.vel[1],
                       p.pos.z + dt * p.vel[2]);
  particles[i] = p;
}

int main() {
  const int n = 203, species = 3;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("array_of_structs");
  auto particles = t.device<Particle, double>("particles", n);
  for (int i = 0; i < n; i++)
    t.fix(particles, i, &Particle::species, t.below(species));
  auto field = t.device<double3, double>("field", species, -2, 2);
  auto dt = t.byValue<double>("dt", 0.3, 0.5);

  auto grad = GRADCHECK_GRADIENT(push, "particles, field, dt");
  return t.check(
      [&] { push<<<grid, block>>>(particles.val, field.val, *dt.val, n); },
      [&] {
        grad.execute_kernel(grid, block, particles.val, field.val, *dt.val, n,
                            particles.adj, field.adj, dt.adj);
      });
}
