// Draws the samples of a user's C++ function.

#include <fmt/core.h>

#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/json.hpp"
#include "loader/streams/drawn/item_buffer.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/user/user_source.hpp"

namespace stoker {
namespace {

class FunctionProducer final : public Producer {
 public:
  explicit FunctionProducer(DrawnStream stream) : stream_(std::move(stream)) {
    if ((stream_.next == nullptr) == (stream_.begin == nullptr)) {
      refuse("draw", "set either next or begin");
    }
    for (const Column& column : schema_of(stream_.columns, "draw")) {
      declared_.push_back({ValueType::of(column), fmt::format("the column \"{}\"", column.name)});
    }
    if (declared_.empty()) refuse("draw", "there are no columns");
  }

  void begin(std::int64_t epoch, int /*stop*/) override {
    if (!stream_.begin) return;
    stream_.next = nullptr;
    stream_.next = stream_.begin(epoch);
  }

  Item next() override {
    values_.clear();
    sample_ = stream_.next();
    try {
      if (sample_) add_values(*sample_);
    } catch (const UserFault& fault) {
      message_ = fault.what();
      values_ = {{ItemQueue::Value::Kind::unfit, bytes_of(message_)}};
    }
    return values_;
  }

  [[nodiscard]] ItemQueue::Traits traits() const override {
    const bool begins = stream_.begin != nullptr;
    return {.columns = stream_.columns,
            .classes = stream_.classes,
            .replays = begins,
            .takes_epoch = begins};
  }

 private:
  struct Declared {
    ValueType type;
    std::string by;
  };

  void add_values(const Sample& sample) {
    if (sample.size() != declared_.size()) {
      throw UserFault(fmt::format("the stream has {} columns, and gave {} values", declared_.size(),
                                  sample.size()));
    }
    for (const Datum& value : sample) {
      const Declared& declared = declared_[values_.size()];
      returned_type(value, declared.type, "the stream", declared.by);
      values_.push_back(
          {ItemQueue::Value::Kind::present, value.bytes(), value.dtype(), value.shape()});
    }
  }

  DrawnStream stream_;
  std::vector<Declared> declared_;
  std::optional<Sample> sample_;
  std::string message_;
  std::vector<ItemQueue::Value> values_;
};

}  // namespace

std::shared_ptr<ItemQueue> draw(DrawnStream stream) {
  const DrawnRanks ranks = stream.ranks;
  return std::make_shared<ItemBuffer>(ranks, std::make_unique<FunctionProducer>(std::move(stream)));
}

}  // namespace stoker
