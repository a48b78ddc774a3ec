#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "stoker/stoker.hpp"

namespace test {

using Digests = std::vector<std::size_t>;

/// Of every byte of a batch, and of its samples.
inline std::size_t digest_of(const stoker::Batch& batch) {
  std::size_t digest = 0;
  for (const std::int64_t index : batch.index())
    digest = digest * 31 + static_cast<std::size_t>(index);
  for (const std::string& field : batch.fields()) {
    const std::vector<std::byte> copy = batch.to_host(field);
    const std::string_view bytes(reinterpret_cast<const char*>(copy.data()), copy.size());
    digest = digest * 31 + std::hash<std::string_view>()(bytes);
  }
  return digest;
}

inline Digests digests_of(stoker::Loader& loader, std::int64_t epoch = 0,
                          stoker::Stream stream = nullptr) {
  Digests digests;
  for (const stoker::Batch& batch : loader.epoch(epoch, stream)) {
    digests.push_back(digest_of(batch));
  }
  return digests;
}

}  // namespace test
