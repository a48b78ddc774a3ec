#include "cli/output/dump.hpp"

#include <cstring>

#include "stoker/errors.hpp"

namespace stoker::cli {
namespace {

template <class T>
std::vector<float> widen(const std::vector<std::byte>& bytes) {
  std::vector<float> floats(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < floats.size(); ++i) {
    T element{};
    std::memcpy(static_cast<void*>(&element), &bytes[i * sizeof(T)], sizeof(T));
    floats[i] = static_cast<float>(element);
  }
  return floats;
}

}  // namespace

std::vector<float> floats_of(const Batch& batch, std::string_view field) {
  const std::vector<std::byte> bytes = batch.to_host(field);
  switch (batch[field].dtype()) {
    case DType::uint8: return widen<std::uint8_t>(bytes);
    case DType::int8: return widen<std::int8_t>(bytes);
    case DType::uint16: return widen<std::uint16_t>(bytes);
    case DType::int16: return widen<std::int16_t>(bytes);
    case DType::uint32: return widen<std::uint32_t>(bytes);
    case DType::int32: return widen<std::int32_t>(bytes);
    case DType::uint64: return widen<std::uint64_t>(bytes);
    case DType::int64: return widen<std::int64_t>(bytes);
    case DType::float16: return widen<Float16>(bytes);
    case DType::bfloat16: return widen<BFloat16>(bytes);
    case DType::float32: return widen<float>(bytes);
    case DType::float64: return widen<double>(bytes);
  }
  throw Error("not a dtype");
}

}  // namespace stoker::cli
