#include "cli/output/digest.hpp"

#include <zlib.h>

#include <nlohmann/json.hpp>
#include <span>

namespace stoker::cli {
namespace {

uLong extend(uLong crc, std::span<const std::byte> bytes) {
  // Given a null pointer, zlib would start again.
  if (bytes.empty()) return crc;
  return ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

uLong crc_of(const Batch& batch, const std::string& field) {
  if (batch.has_tensor(field)) return extend(0, batch.to_host(field));
  uLong crc = 0;
  for (const std::string& row : batch.bytes(field))
    crc = extend(crc, std::as_bytes(std::span(row)));
  return crc;
}

}  // namespace

std::string digest_line(const Batch& batch) {
  using Json = nlohmann::ordered_json;
  Json line = {{"epoch", batch.epoch()},
               {"step", batch.step()},
               {"index", batch.index()},
               {"crc32", Json::object()}};
  for (const std::string& field : batch.fields()) line["crc32"][field] = crc_of(batch, field);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace stoker::cli
