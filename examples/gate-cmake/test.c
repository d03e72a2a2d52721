#include "checksum.h"

int main(void) {
  const unsigned char bytes[] = {1, 2, 255};
  return checksum(bytes, 0) == 0 && checksum(bytes, 3) == 258 ? 0 : 1;
}
