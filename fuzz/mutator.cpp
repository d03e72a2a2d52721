// Most changes of bytes only break a text's syntax. A third of the changes here swap one number for an
// awkward value instead, which reaches the arithmetic behind the reader.
#include <array>
#include <random>
#include <string>
#include <string_view>

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  constexpr std::array kValues = {"0",
                                  "1",
                                  "-1",
                                  "2",
                                  "3",
                                  "64",
                                  "1000",
                                  "65536",
                                  "1000000",
                                  "16777216",
                                  "2147483647",
                                  "2147483648",
                                  "9223372036854775807",
                                  "0.5",
                                  "1e-9",
                                  "5e-324",
                                  "1e18",
                                  "1e308",
                                  "NaN",
                                  "null",
                                  "true",
                                  "\"\"",
                                  "[]",
                                  "{}",
                                  ""};
  std::minstd_rand random(seed);
  std::string text(data, size);
  const std::size_t digit = text.find_first_of("0123456789", random() % (size + 1));
  if (digit == std::string::npos || random() % 3 != 0) return LLVMFuzzerMutate(data, size, most);

  constexpr std::string_view kInNumber = "0123456789.";
  const std::size_t start = text.find_last_not_of(kInNumber, digit) + 1;
  text.replace(start, text.find_first_not_of(kInNumber, digit) - start,
               kValues.at(random() % kValues.size()));
  return text.copy(data, most);
}
