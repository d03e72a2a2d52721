#include <stdio.h>
#include <string.h>
#include <time.h>

#include "checksum.h"

enum { kBytes = 16384, kCalls = 2000 };

int main(void) {
  static unsigned char bytes[kBytes];
  memset(bytes, 7, kBytes);
  const clock_t start = clock();
  for (int call = 0; call < kCalls; ++call) {
    if (checksum(bytes, kBytes) != 7 * kBytes) return 1;
  }
  printf("one call: %.3f us\n", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / kCalls);
  return 0;
}
