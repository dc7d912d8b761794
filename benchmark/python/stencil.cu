// A 5-point stencil with a coefficient for each cell, and a fixed border.
__global__ void diffuse(float *next, const float *u, const float *k, int rows,
                        int columns) {
  int x = blockIdx.x * blockDim.x + threadIdx.x,
      y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= columns || y >= rows)
    return;
  int i = y * columns + x;
  float change = 0;
  if (x > 0 && y > 0 && x < columns - 1 && y < rows - 1)
    change = k[i] *
             (u[i - 1] + u[i + 1] + u[i - columns] + u[i + columns] - 4 * u[i]);
  next[i] = u[i] + change;
}

// So small that its time is the call's.
__global__ void square(float *y, const float *x) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
