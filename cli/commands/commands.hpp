#pragma once

// What each command is asked to do. Each `execute` returns the exit status, or throws.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <variant>

#include "stoker/options.hpp"

namespace stoker::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFault = 1;  ///< In the data, or at run time.
inline constexpr int kUsage = 2;  ///< In the command line or the pipeline.

/// What to load and how.
struct Input {
  std::filesystem::path pipeline{};
  Options options{};
};

struct RunCommand {
  Input input{};
  std::int64_t epochs = 1;
  std::optional<std::int64_t> batches{};
  bool digest = false;

  // Each is empty unless asked for.
  std::filesystem::path save_state{};
  std::filesystem::path resume{};
  std::filesystem::path dump{};
};

struct BenchCommand {
  Input input{};
  double seconds = 5;
  bool json = false;
};

struct PreviewCommand {
  Input input{};
  std::filesystem::path output = "preview.png";
};

struct CheckCommand {
  Input input{};
};

struct IndexCommand {
  std::filesystem::path pipeline{};
  std::filesystem::path output{};  ///< Empty for beside the data.
};

struct DoctorCommand {
  bool json = false;
};

struct StatusCommand {
  std::filesystem::path socket{};
  bool json = false;
};

struct CacheCommand {
  bool clear = false;
  bool json = false;
};

using Command = std::variant<RunCommand, BenchCommand, PreviewCommand, CheckCommand, IndexCommand,
                             DoctorCommand, StatusCommand, CacheCommand>;

int execute(const RunCommand& command);
int execute(const BenchCommand& command);
int execute(const PreviewCommand& command);
int execute(const CheckCommand& command);
int execute(const IndexCommand& command);
int execute(const DoctorCommand& command);
int execute(const StatusCommand& command);
int execute(const CacheCommand& command);

}  // namespace stoker::cli
