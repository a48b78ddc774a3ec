#include "workers/user/drawn_source.hpp"

#include <fcntl.h>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/json.hpp"
#include "shm/item_layout.hpp"
#include "shm/item_store.hpp"

namespace stoker {
namespace {

class DrawnSource final : public Source {
 public:
  DrawnSource(Descriptor store, const Limits& limits) : Source(limits), items_(std::move(store)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& /*alive*/) override {
    const Bytes index = items_.index();
    return {index.begin(), index.end()};
  }

  // An item is missing only for a task that has been cancelled, or while the source is listed.
  void turn_to(const Index& index, std::int64_t sample, Place /*place*/) override {
    parts_ = {};
    const auto item = sample == kExampleItem ? items_.next_specimen() : items_.read(sample);
    if (!item) throw BadData("it has not been drawn");
    item_ = *item;
    const std::span<const ItemPart> parts = items_of<ItemPart>(item_);
    const auto message = [&] { return std::string(text_of(bytes_in(parts[0]))); };
    if (parts[0].kind == ItemPart::Kind::bad) throw BadData(message());
    if (parts[0].kind == ItemPart::Kind::unfit) throw UserFault(message());
    parts_ = parts.first(index.catalog().schema.size());
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    type_ = {parts_[column].dtype, parts_[column].shape};
    return &type_;
  }

  bool has(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return column < parts_.size() && parts_[column].kind == ItemPart::Kind::present;
  }

  std::string file_of(const Index& /*index*/, std::int64_t /*sample*/) override {
    throw UserFault(kNoFileOfItsOwn);
  }

 private:
  [[nodiscard]] Bytes bytes_in(const ItemPart& part) const {
    return item_.subspan(part.offset, part.size);
  }

  Value open(const Index& /*index*/, std::int64_t /*sample*/, std::size_t column) override {
    return Value(bytes_in(parts_[column]));
  }

  void hint(const Index& /*index*/, std::int64_t /*sample*/, std::size_t /*column*/) override {}

  ItemReader items_;
  Bytes item_;  ///< The current one.
  std::span<const ItemPart> parts_;
  mutable SampleType type_;  ///< The one last asked for.
};

}  // namespace

std::unique_ptr<Source> open_drawn_source(const UserSpec& spec, const Limits& limits,
                                          const std::string& where) {
  StoredItems items;
  Arguments arguments;
  items.describe(arguments);
  read_arguments(spec, Role::source, arguments, where);
  if (!ItemReader::is_store(items.store)) {
    refuse(where, "a drawn stream can be read only by the loader that was given its items");
  }
  ::fcntl(items.store, F_SETFD, FD_CLOEXEC);
  Descriptor store(::fcntl(items.store, F_DUPFD_CLOEXEC, 0));
  if (!store) fail_system_call("open the store of items");
  return std::make_unique<DrawnSource>(std::move(store), limits);
}

}  // namespace stoker
