#include "results/result_file.h"

#include <cmath>

#include "base/text.h"
#include "results/number_array.h"
#include "support/support.h"

namespace servefit::test {
namespace {

ResultFile result_from(const std::string& text) { return parse_result_file(decode_text(text), "result"); }

TEST(ResultFile, EachFormatIsRecognisedByContent) {
  for (const auto& [text, name, value] : std::vector<std::tuple<std::string, std::string, double>>{
           {"\xEF\xBB\xBF{\"results\": [{\"command\": \"ls\", \"times\": [3, 1, 8]}]}\r\n", "ls", 3},
           {R"({"machine_info": {}, "benchmarks": [{"fullname": "t[1]", "stats": {"median": 2}}]})", "t[1]",
            2},
           {R"({"devices": [], "benchmarks": [{"name": "k", "states": [{"name": "Device=0", "summaries": [
               {"tag": "nv/cold/time/gpu/mean", "hint": "duration", "data": [{"name": "value", "value": "0.5"}]}]}]}]})",
            "k Device=0", 0.5},
           {R"({"benchmarks": [{"name": "b", "real_time": 2, "cpu_time": 1, "time_unit": "us"},
                               {"name": "b", "real_time": 4000, "cpu_time": 1, "time_unit": "ns"}]})",
            "b", 3},
           {R"({"metrics": [{"name": "request_latency", "unit": "ms", "samples": [1, 2]}]})",
            "request_latency", 1.5}}) {
    const ResultRow row = result_from(text).rows.at(0);
    EXPECT_EQ(row.name, name);
    EXPECT_TRUE(row.figures.at(0).gated && row.figures[0].better == Better::lower);
    EXPECT_DOUBLE_EQ(row.figures[0].value, value);
  }
  EXPECT_EQ(
      result_from(R"({"results": [{"command": "x", "times": [1], "exit_codes": [null]}]})").rows.at(0).state,
      ResultRow::State::failed);
}

TEST(ResultFile, UnitsConvertOnlyWithinTheirKind) {
  EXPECT_DOUBLE_EQ(unit_factor("GiB/s", "MB/s").value(), 1073.741824);
  EXPECT_DOUBLE_EQ(unit_factor("tokens/min", "tokens/sec").value(), 1.0 / 60);
  EXPECT_FALSE(unit_factor("tokens/s", "requests/s"));
  EXPECT_EQ(better_for_unit("ms/token"), Better::lower);
  for (const char* unit : {"GB/s/GPU", "MB/second", "tokens/GPU/s"})
    EXPECT_EQ(better_for_unit(unit), Better::higher) << unit;
  for (const char* unit : {"points", "", "bytes/cycle", "GB/S", "USD/h", "ms/s"})
    EXPECT_EQ(better_for_unit(unit), std::nullopt) << unit;
}

TEST(ResultFile, ATestThatDidNotLoadIsAnError) {
  for (const char* text :
       {"<testsuites><testsuite errors='1'/></testsuites>", "<testsuite><error/></testsuite>",
        "<testsuite><testcase status='notrun'><skipped message='Unable to find executable'/>"
        "</testcase></testsuite>"}) {
    EXPECT_EQ(parse_junit(text, "r.xml").errors, 1) << text;
  }
}

TEST(NumberArray, ReadsNumpyFilesAndRefusesDamagedOnes) {
  const Scratch scratch;
  const std::string header = "{'descr': '<f2', 'fortran_order': False, 'shape': (2, 2), }\n";
  // 1, -2.5, the least subnormal and infinity, in half precision.
  const std::string bytes = std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' +
                            header + std::string("\x00\x3c\x00\xc1\x01\x00\x00\x7c", 8);
  const NumberArray array = read_number_array(scratch.write("a.npy", bytes));
  EXPECT_EQ(array.shape, (std::vector<std::size_t>{2, 2}));
  EXPECT_EQ(array.values, (std::vector<double>{1, -2.5, 0x1p-24, HUGE_VAL}));
  for (std::size_t size = 1; size < bytes.size(); ++size)
    EXPECT_TRUE(contains(error_of([&] { read_number_array(scratch.write("a.npy", bytes.substr(0, size))); }),
                         "a.npy"));
}

}  // namespace
}  // namespace servefit::test
