// The text of each launch file.
#pragma once

#include "deploy/engines.h"

namespace servefit {

/// The comment that opens a file; a script gets its interpreter line first.
std::string file_header(const Launch& launch);
std::string script_header(const Launch& launch);
std::string config_file_name(const Worker& pool);

std::string worker_script(const Launch& launch, const Worker& pool, const EngineSettings& settings);
std::string router_script(const Launch& launch);
/// The PyPI package that router_script runs; empty if the engine brings its own router.
std::string_view router_package(const Launch& launch);

std::string serve_script(const Launch& launch);
std::string slurm_script(const Launch& launch);
std::string benchmark_script(const Launch& launch);

/// `mounted` are the files that the pods read.
std::string kubernetes_manifest(const Launch& launch, const std::vector<LaunchFile>& mounted);
std::string dynamo_manifest(const Launch& launch, const std::vector<LaunchFile>& mounted);
/// Why that manifest cannot express the launch; or nothing.
std::optional<std::string> kubernetes_fault(const Launch& launch);
std::optional<std::string> dynamo_fault(const Launch& launch);

std::string launch_readme(const Launch& launch, const std::vector<LaunchFile>& files);

}  // namespace servefit
