#include "cli/floats.hpp"

#include <fmt/format.h>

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
  const DType dtype = batch[field].dtype();
  switch (dtype) {
    case DType::uint8: return widen<std::uint8_t>(batch.to_host(field));
    case DType::float16: return widen<Float16>(batch.to_host(field));
    case DType::bfloat16: return widen<BFloat16>(batch.to_host(field));
    case DType::float32: return widen<float>(batch.to_host(field));
    default: throw Error(fmt::format("{} is {}, which float32 cannot hold", field, name_of(dtype)));
  }
}

}  // namespace stoker::cli
