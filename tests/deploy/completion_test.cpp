#include "deploy/fake_cluster.h"

namespace servefit::test {
namespace {

// The offers, between spaces, for the last word of `line`.
std::string offers_for(const std::string& shell, const std::string& line) {
  const Scratch scratch;
  const std::string bash = R"sh(
COMP_WORDS=(servefit "$@") COMP_CWORD=$#
compopt() { echo -n "paths:$2"; }
_servefit; echo " ${COMPREPLY[*]} ")sh";
  const std::string zsh = R"sh(
words=(servefit "$@") CURRENT=$(($# + 1)) PREFIX=${@[-1]}
compset() { false; }
compadd() { local found=(${(M)@[4,-1]:#$PREFIX*}); echo -n " $found "; (($#found)); }
_files() { if (($#)); then echo paths:dirnames; else echo paths:default; fi; }
_servefit)sh";
  const std::string script =
      "compdef() { :; }\n" + servefit("completion " + shell).out + (shell == "bash" ? bash : zsh);
  const std::string out = scratch.path() / "out";
  static_cast<void>(std::system(
      fmt::format("{} '{}' {} >'{}' 2>&1", shell, scratch.write("s", script), line, out).c_str()));
  return read_text(out, mebibytes(1));
}

class Completion : public ::testing::TestWithParam<std::string> {};

TEST_P(Completion, OffersCommandsFlagsAndNames) {
  if (std::system(fmt::format("command -v {} >/dev/null", GetParam()).c_str()) != 0)
    GTEST_SKIP() << "no such shell";
  for (const auto& [line, expected] : {std::pair{"pl", " plan "},
                                       {"tables q", " query "},
                                       {"plan --laun", " --launch "},
                                       {"plan --explain --js", " --json "},
                                       {"plan --model qwen3-8b --device h100_sxm h2", " h200_sxm "},
                                       {"estimate --decode-device gb", " gb200 "},
                                       {"plan --model Qwen/Qwen3-8", " Qwen/Qwen3-8B "},
                                       {"model Llama-3.1-8", " Llama-3.1-8B "},
                                       {"devices l4 mi3", " mi300x "},
                                       {"plan --engine ''", " sglang trtllm vllm "},
                                       {"plan --kv-cache f", " fp8 "},
                                       {"plan --launch ''", "paths:dirnames"},
                                       {"trace ''", "paths:default"},
                                       {"completion ''", " bash zsh "}}) {
    EXPECT_TRUE(contains(offers_for(GetParam(), line), expected)) << line;
  }
  EXPECT_EQ(trim(offers_for(GetParam(), "plan --isl ''")), "");
}

INSTANTIATE_TEST_SUITE_P(Shells, Completion, ::testing::Values("bash", "zsh"));

TEST(CompletionCommand, RefusesOtherShells) { EXPECT_EQ(servefit("completion fish").status, 2); }

}  // namespace
}  // namespace servefit::test
