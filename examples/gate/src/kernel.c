#include <math.h>

void rms_norm(const float* in, float* out, int rows, int width) {
  for (int row = 0; row < rows; ++row, in += width, out += width) {
    float squares = 0;
    for (int i = 0; i < width; ++i) squares += in[i] * in[i];
    const float scale = 1 / sqrtf(squares / width + 1e-6f);
    for (int i = 0; i < width; ++i) out[i] = in[i] * scale;
  }
}
