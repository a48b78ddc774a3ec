#include "cli/output/dump.hpp"
#include <fmt/format.h>
#include <zlib.h>
#include <bit>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>
#include "cli/output/output.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

/// Version 1.0 of NumPy's format: a magic string, a length, and a dictionary padded to 64 bytes.
std::string npy_header(DType dtype, const std::vector<std::int64_t>& shape) {
  // NumPy's letter for a kind of number is the first of its name: "u", "i" or "f".
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': (",
                  size_of(dtype) == 1 ? '|' : '<', name_of(dtype).front(), size_of(dtype));
  for (const std::int64_t extent : shape) text += fmt::format("{},", extent);
  text += ")}";
  std::string header("\x93NUMPY\x01\x00", 8);
  text.append(63 - ((header.size() + 2 + text.size()) % 64), ' ');
  text += '\n';
  header += static_cast<char>(text.size() % 256);
  header += static_cast<char>(text.size() / 256);
  return header + text;
}

template <class Elements>
void write_npy(const std::string& stem, DType dtype, const std::vector<std::int64_t>& shape,
               const Elements& elements) {
  const std::string header = npy_header(dtype, shape);
  write_file(stem + ".npy", {std::as_bytes(std::span(header)), std::as_bytes(std::span(elements))});
}

void write_rows(const std::string& stem, const std::vector<std::string>& rows) {
  std::string joined;
  std::vector<std::int64_t> offsets = {0};
  for (const std::string& row : rows) {
    joined += row;
    offsets.push_back(std::ssize(joined));
  }
  write_npy(stem, DType::uint8, {std::ssize(joined)}, joined);
  write_npy(stem + "_offsets", DType::int64, {std::ssize(offsets)}, offsets);
}

uLong extend(uLong crc, std::span<const std::byte> bytes) {
  // Given a null pointer, zlib would start again.
  if (bytes.empty()) return crc;
  return ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

uLong crc_of(const Batch& batch, const std::string& field) {
  if (batch.has_tensor(field)) return extend(0, batch.to_host(field));
  if (batch.has_number(field)) {
    const std::int64_t number = batch.number(field);
    return extend(0, std::as_bytes(std::span(&number, 1)));
  }
  uLong crc = 0;
  for (const std::string& row : batch.bytes(field))
    crc = extend(crc, std::as_bytes(std::span(row)));
  return crc;
}

}  // namespace

void prepare_dump_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw PipelineError(
        fmt::format("--dump: cannot make the folder {}: {}", folder.string(), error.message()));
  }
  require_writable("--dump", folder / "000000");
}

void dump_batch(const Batch& batch, const fs::path& folder, std::int64_t number) {
  for (const std::string& field : batch.fields()) {
    const std::string stem = folder / fmt::format("{:06}.{}", number, field);
    if (batch.has_number(field)) {
      write_npy(stem, DType::int64, {}, std::vector{batch.number(field)});
    } else if (!batch.has_tensor(field)) {
      write_rows(stem, batch.bytes(field));
    } else if (const Tensor& tensor = batch[field]; tensor.dtype() == DType::bfloat16) {
      write_npy(stem, DType::float32, tensor.shape(), floats_of(batch, field));
    } else {
      write_npy(stem, tensor.dtype(), tensor.shape(), batch.to_host(field));
    }
  }
}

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
