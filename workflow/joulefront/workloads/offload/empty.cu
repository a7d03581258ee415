/* What a launch costs by itself. */
__global__ void empty(int *unused) {}
