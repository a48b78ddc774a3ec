#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "stoker/extension.hpp"

namespace test {

/// Wanders at random among the images of a folder. Each label depends on all the draws before it.
class FileStream {
 public:
  std::filesystem::path path{};
  std::int64_t lanes = 5;

  static constexpr std::string_view name = "file_stream";
  void describe(stoker::Arguments& argument) { argument.required("path", path); }

  void open() {
    std::set<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      if (entry.path().has_extension()) paths.insert(entry.path());
    }
    for (const auto& each : paths) {
      std::ifstream in(each, std::ios::binary);
      files_.emplace_back(std::istreambuf_iterator<char>(in), std::istreambuf_iterator<char>());
    }
  }

  static stoker::Columns columns() {
    return {{"image", stoker::DatumType::bytes()},
            {"label", stoker::DatumType::scalar(stoker::DType::int64)}};
  }

  /// Lanes differ in length, and two are long enough for snapshots.
  void start(std::int64_t lane, std::int64_t /*epoch*/) { left_ = lane % 3 == 1 ? 90 + lane : 9; }

  std::optional<stoker::Sample> next(stoker::Random& random) {
    if (left_-- == 0) return std::nullopt;
    sum_ += random.below(1000);
    const std::string& file = files_[static_cast<std::size_t>(sum_) % files_.size()];
    return stoker::Sample{stoker::Datum::from_bytes(file), stoker::Datum::scalar(sum_)};
  }

  [[nodiscard]] std::string save() const {
    return std::to_string(left_) + " " + std::to_string(sum_);
  }
  void load(std::string_view saved) { std::istringstream(std::string(saved)) >> left_ >> sum_; }

 private:
  std::vector<std::string> files_;
  std::int64_t left_ = 0;
  std::int64_t sum_ = 0;
};

}  // namespace test
