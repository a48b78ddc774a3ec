#pragma once

#include <span>
#include <string>
#include <vector>

namespace stoker::yardstick {

using Bytes = std::vector<unsigned char>;
using ByteView = std::span<const unsigned char>;

// Every file under the folder, shuffled the same way on each call. Throws if there are none.
std::vector<std::string> list_shuffled(const std::string& folder);

// Reads whole files into one buffer that only grows, so that a read rarely allocates.
class FileReader {
 public:
  // The view lasts until the next read.
  ByteView read(const std::string& path);

 private:
  Bytes buffer_;
};

}  // namespace stoker::yardstick
