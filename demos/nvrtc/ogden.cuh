// A user's pointwise function: the energy of Ogden's rubber under a stretch.
// Its first two parameters are moduli, and the other two exponents.

__device__ double term(double modulus, double exponent, double stretch) {
  return modulus / exponent *
         (pow(stretch, exponent) + 2 * pow(stretch, -exponent / 2) - 3);
}

__device__ double pointwise(const double *parameters, double stretch) {
  double energy = 0;
  for (int k = 0; k < 2; ++k)
    energy += term(parameters[k], parameters[2 + k], stretch);
  return energy;
}
