#include "loader/collators/buffer_plan.hpp"

#include <algorithm>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

constexpr std::size_t kTensorAlignment = 256;
constexpr std::size_t kBeyondAnyMemory = std::size_t{1} << 50;

}  // namespace

std::size_t capped_product(std::size_t count, std::size_t each) {
  return each != 0 && count > kBeyondAnyMemory / each ? kBeyondAnyMemory : count * each;
}

std::size_t BufferPlan::reserve(std::size_t bytes) {
  return std::exchange(bytes_, std::min(kBeyondAnyMemory, bytes_ + bytes));
}

std::size_t BufferPlan::reserve_rows(std::size_t count, std::size_t each) {
  return reserve(capped_product(count, round_up(each, kRowAlignment)));
}

std::size_t BufferPlan::reserve_tensor(std::size_t count, std::size_t each) {
  const std::size_t bytes = round_up(capped_product(count, each), kTensorAlignment);
  return round_up(reserve(bytes + slack_), kTensorAlignment);
}

void BufferPlan::expect_rows() { slack_ = kTensorAlignment; }

}  // namespace stoker
