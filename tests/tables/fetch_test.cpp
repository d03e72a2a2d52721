#include "tables/fetch.h"

#include <fmt/core.h>

#include "support/loopback_server.h"
#include "support/support.h"
#include "tables/archive.h"
#include "tables/package_index.h"

namespace servefit::test {
namespace {

std::string little_endian(std::uint64_t value, int bytes) {
  std::string out;
  for (; bytes > 0; --bytes, value >>= 8U) out += static_cast<char>(value);
  return out;
}

/// Stored entries, as PKWARE's APPNOTE lays them out.
std::string zip_of(const std::vector<std::pair<std::string, std::string>>& entries) {
  std::string body;
  std::string directory;
  for (const auto& [name, content] : entries) {
    std::uint32_t crc = ~0U;
    for (const char letter : content) {
      crc ^= static_cast<std::uint8_t>(letter);
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xEDB88320U : 0);
    }
    const std::string header = little_endian(20, 10) + little_endian(~crc, 4) +
                               little_endian(content.size(), 4) + little_endian(content.size(), 4) +
                               little_endian(name.size(), 4);
    directory += "PK\1\2" + little_endian(20, 2) + header + little_endian(0, 10) +
                 little_endian(body.size(), 4) + name;
    body += "PK\3\4" + header + name + content;
  }
  return body + directory + "PK\5\6" + little_endian(0, 4) + little_endian(entries.size() * 0x10001, 4) +
         little_endian(directory.size(), 4) + little_endian(body.size(), 6);
}

constexpr const char* kWheelTable = "aiconfigurator_core/systems/data/toy/vllm/1/gemm_perf.txt";

TEST(Fetch, HashesAsFips180Says) {
  EXPECT_EQ(sha256_of("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Fetch, ChoosesTheNewestFinalWheel) {
  std::string page =
      "<a href='core-9.tar.gz#sha256=aa'><a data-yanked href='core-8.0-py3-none-any.whl#sha256=aa'>";
  for (const char* version : {"0.9.0", "0.12.0", "0.13.0rc1"})
    page += fmt::format("<a href=\"/f/core-{}-py3-none-any.whl#sha256=BB\">", version);
  const WheelLink link = choose_wheel(page, "https://index.example/simple/core/", "");
  EXPECT_EQ(link.url, "https://index.example/f/core-0.12.0-py3-none-any.whl");
  EXPECT_EQ(link.sha256, "bb");
  EXPECT_EQ(choose_wheel(page, "https://index.example/", "0.9.0").version, "0.9.0");
  EXPECT_TRUE(
      contains(error_of([] { choose_wheel("<a href='c-1-a-b-c.whl'>", "https://index.example/", ""); }),
               "no SHA-256"));
}

TEST(Fetch, AFailureLeavesTheCacheAsItWas) {
  const Scratch cache;
  std::string reply;
  std::string hash;
  std::mutex mutex;
  const LoopbackServer index([&](const std::string& path) {
    const std::scoped_lock lock(mutex);
    if (path == "/files/core-1.0-py3-none-any.whl") return reply;
    if (path != "/simple/aiconfigurator-core/") return http_reply(404, "");
    return http_reply(200, "<a href=\"../../files/core-1.0-py3-none-any.whl#sha256=" + hash + "\">core</a>");
  });
  const Scratch home;
  const std::string settings =
      home.write("pip.conf", "[global]\nindex-url = " + index.url() + "/simple\nproxy =\n");
  const auto fetch = [&](const std::string& wheel, const std::string& promised, std::size_t cut = 0) {
    {
      const std::scoped_lock lock(mutex);
      reply = http_reply(200, wheel);
      reply.resize(reply.size() - cut);
      hash = sha256_of(promised);
    }
    return servefit("tables fetch",
                    fmt::format("PIP_INDEX_URL= PIP_PROXY= PIP_CONFIG_FILE='{}' SERVEFIT_CACHE='{}'",
                                settings, cache.path().string()));
  };
  const auto cached = [&] {
    return read_bytes(cache.path() / "tables/data/toy/vllm/1/gemm_perf.txt", mebibytes(1));
  };
  const std::string first = zip_of({{kWheelTable, "first"}, {"aiconfigurator_core/sdk/code.py", ""}});
  ASSERT_EQ(fetch(first, first).status, 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(cache.path() / "tables"), {}), 1);

  const std::string second = zip_of({{kWheelTable, "second"}});
  const std::string escaping =
      zip_of({{kWheelTable, "second"}, {"aiconfigurator_core/systems/../outside", ""}});
  std::string damaged = second;
  damaged[damaged.find("second")] = 'S';
  for (const Ran& ran : {fetch(second, first), fetch(second, second, 10), fetch("no zip", "no zip"),
                         fetch(escaping, escaping), fetch(damaged, damaged)}) {
    EXPECT_EQ(ran.status, 3) << ran.err;
  }
  EXPECT_EQ(cached(), "first");
  ASSERT_EQ(fetch(second, second).status, 0);
  EXPECT_EQ(cached(), "second");
  EXPECT_EQ(std::distance(fs::directory_iterator(cache.path()), {}), 1);
}

}  // namespace
}  // namespace servefit::test
