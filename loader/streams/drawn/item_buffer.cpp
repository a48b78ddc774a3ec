#include "loader/streams/drawn/item_buffer.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/system/blocked_signals.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/index.hpp"
#include "shm/item_layout.hpp"
#include "stoker/errors.hpp"
#include "workers/user/user_source.hpp"

namespace stoker {
namespace {

/// How far to draw beyond the caller's next batch. If that batch needs more, as it may with a
/// shuffle buffer, then as much again.
constexpr std::uint64_t kBytesAhead = std::uint64_t{256} << 20;

/// Copying less than this takes no longer than waking another thread.
constexpr std::size_t kLeastLentBytes = 16 << 10;
constexpr std::size_t kCopiers = 3;

bool is_deferred(const ItemQueue::Value& value) {
  return value.lent && value.bytes.size() >= kLeastLentBytes;
}

std::size_t aligned_in_item(std::size_t bytes) { return round_up(bytes, ItemPart::kAlignment); }

std::size_t bytes_of_item(std::span<const ItemQueue::Value> values) {
  std::size_t size = aligned_in_item(values.size() * sizeof(ItemPart));
  for (const ItemQueue::Value& value : values) size += aligned_in_item(value.bytes.size());
  return size;
}

/// Writes the parts, which say where in the block each value's bytes belong.
std::span<const ItemPart> lay_out_item(std::span<const ItemQueue::Value> values,
                                       MutableBytes block) {
  auto* const parts = reinterpret_cast<ItemPart*>(block.data());
  std::size_t offset = aligned_in_item(values.size() * sizeof(ItemPart));
  for (std::size_t at = 0; at < values.size(); ++at) {
    const ItemQueue::Value& value = values[at];
    Shape shape{static_cast<std::uint32_t>(std::min(value.shape.size(), Shape::kMaxRank))};
    for (std::size_t axis = 0; axis < shape.rank; ++axis) {
      shape.extents[axis] = static_cast<std::int32_t>(value.shape[axis]);
    }
    parts[at] = {static_cast<ItemPart::Kind>(value.kind), value.dtype, shape, offset,
                 value.bytes.size()};
    offset += aligned_in_item(value.bytes.size());
  }
  return {parts, values.size()};
}

std::vector<std::uint8_t> index_of_items(const ItemQueue::Traits& traits) {
  const std::vector<std::uint8_t> plain =
      list_stream("stream", schema_of(traits.columns, "source"), 0);
  Catalog catalog = Index(plain).catalog();
  catalog.classes = traits.classes;
  for (Column& column : catalog.schema) {
    column.is_text = std::ranges::count(traits.text, column.name) > 0;
  }
  IndexBuilder index;
  index.fingerprint().add(Drawn::name);
  index.begin_group("");
  index.add_numbered(1);
  return index.finish(catalog);
}

}  // namespace

std::shared_ptr<ItemQueue> ItemQueue::make(DrawnRanks ranks) {
  return std::make_shared<ItemBuffer>(ranks);
}

std::optional<ItemQueue::Pass> ItemBuffer::next_pass() {
  std::unique_lock lock(mutex_);
  for_drawer_.wait(lock, [&] { return closed_ || request_; });
  if (closed_) return std::nullopt;
  is_abandoned_ = false;
  return std::exchange(request_, {});
}

void ItemBuffer::describe(const Traits& traits) {
  const std::scoped_lock lock(mutex_);
  if (closed_ || !traits_.columns.empty()) return;
  if (traits.columns.empty()) throw PipelineError("source: the stream's first item is empty");
  store_->set_index(index_of_items(traits));
  traits_ = traits;
}

void ItemBuffer::mark(Mark mark) {
  const std::scoped_lock lock(mutex_);
  if (!takes_items()) return;
  if (resumed_from_ && resumed_from_->item == mark.item && !resumed_from_->digest.empty() &&
      resumed_from_->digest != mark.digest) {
    throw PipelineError(fmt::format(
        "the stream cannot be resumed: its item {} is not the one that it gave when the state was "
        "saved (make it depend only on the epoch or on its state_dict, or if other items will do, "
        "remove \"snapshots\" from the state)",
        mark.item));
  }
  // A replay may skip any number of items, and only its last mark is of use.
  if (mark.item <= first_ && items_.empty()) marks_.clear();
  marks_.push_back(std::move(mark));
}

MutableBytes ItemBuffer::allocate(std::size_t size) {
  if (const auto block = store_->allocate(size)) return *block;
  throw Error(fmt::format(
      "an item of {} and the {} before it are more than the {} that a stream may hold; lower the "
      "batch size or the shuffle buffer",
      format_bytes(size), items_.size(), format_bytes(store_bytes_)));
}

bool ItemBuffer::put(std::span<const Value> values) {
  std::unique_lock lock(mutex_);
  const std::int64_t put = puts_++;
  if (!takes_items()) return false;
  const bool is_fault = values.size() == 1 && (values[0].kind == Value::Kind::bad ||
                                               values[0].kind == Value::Kind::unfit);
  if (traits_.columns.empty() || (!is_fault && values.size() != traits_.columns.size())) {
    throw Error("an item needs a value for each of the columns that were described");
  }
  if (copiers_.size() < std::min(kCopiers, copies_.size() + 1) &&
      std::ranges::any_of(values, is_deferred)) {
    const BlockedSignals blocked;
    copiers_.emplace_back([this] { copy_until_closed(); });
  }
  const MutableBytes block = allocate(bytes_of_item(values));
  const std::span<const ItemPart> parts = lay_out_item(values, block);
  // This thread's own copying counts as one, and keeps the item from being dropped meanwhile.
  Item& item = items_.emplace_back(Item{block, bytes_put_, put, 1});
  bytes_put_ += block.size();
  ++copying_;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!is_deferred(values[at])) continue;
    copies_.push_back({&item, values[at].bytes, block.data() + parts[at].offset});
    ++item.copies_left;
  }
  const bool defers = item.copies_left > 1;
  lock.unlock();
  if (defers) for_copiers_.notify_one();
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!is_deferred(values[at])) copy_bytes(values[at].bytes, block.data() + parts[at].offset);
  }
  lock.lock();
  --item.copies_left;
  --copying_;
  publish();
  return takes_items() && has_room();
}

void ItemBuffer::copy_until_closed() {
  ::pthread_setname_np(::pthread_self(), "stoker-copier");
  std::unique_lock lock(mutex_);
  for (;;) {
    for_copiers_.wait(lock, [&] { return closed_ || !copies_.empty(); });
    if (closed_) return;
    const Copy copy = copies_.front();
    copies_.pop_front();
    ++copying_;
    lock.unlock();
    copy_bytes(copy.from, copy.to);
    lock.lock();
    --copy.item->copies_left;
    --copying_;
    publish();
  }
}

void ItemBuffer::publish() {
  for (; ready_ < drawn() && items_[to_size(ready_ - first_)].copies_left == 0; ++ready_) {
    const MutableBytes block = items_[to_size(ready_ - first_)].block;
    store_->publish(ready_, block);
    store_->offer_specimen(block);
  }
  const bool is_over = ready_ == drawn() && (end_ || failure_);
  for_loader_.notify_all();
  if (!wake_ || !wake_at_ || (ready_ < *wake_at_ && !is_over)) return;
  wake_at_.reset();
  wake_();
}

bool ItemBuffer::has_room() const {
  if (drawn() < bounds_.needed || items_.empty()) return drawn() < bounds_.wanted;
  if (drawn() >= bounds_.wanted || std::ssize(items_) >= most_items_) return false;
  if (drawn() == bounds_.needed) return true;
  const std::uint64_t ahead_from =
      items_[to_size(std::max(bounds_.needed, first_) - first_)].bytes_before;
  const std::uint64_t begin = items_.front().bytes_before;
  return bytes_put_ - ahead_from < std::max(kBytesAhead, ahead_from - begin) &&
         bytes_put_ - begin < store_bytes_ / 2;
}

bool ItemBuffer::wait_for_room() {
  std::unique_lock lock(mutex_);
  for_drawer_.wait(lock, [&] { return !takes_items() || has_room(); });
  return takes_items();
}

bool ItemBuffer::is_wanted() const {
  const std::scoped_lock lock(mutex_);
  return takes_items();
}

std::int64_t ItemBuffer::copied() const {
  const std::scoped_lock lock(mutex_);
  return ready_ < drawn() ? items_[to_size(ready_ - first_)].put : puts_;
}

void ItemBuffer::end(Mark end) {
  const std::scoped_lock lock(mutex_);
  if (!takes_items()) return;
  end_ = std::move(end);
  publish();
}

void ItemBuffer::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!takes_items()) return;
  failure_ = std::move(error);
  publish();
}

void ItemBuffer::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  stop_copies(lock);
  items_.clear();
  first_ = ready_;
  store_.reset();  // A generator that never returns must not keep the memory.
  std::vector<std::thread> copiers = std::exchange(copiers_, {});
  lock.unlock();
  for_drawer_.notify_all();
  for_copiers_.notify_all();
  for (std::thread& copier : copiers) copier.join();
}

// The drawing thread must already be unwanted, or it would add more.
void ItemBuffer::stop_copies(std::unique_lock<std::mutex>& lock) {
  copies_.clear();
  for_loader_.wait(lock, [&] { return copying_ == 0; });
}

int ItemBuffer::open(std::size_t bytes, std::int64_t most_items) {
  const std::scoped_lock lock(mutex_);
  if (store_ || closed_) throw Error("items: a queue serves only one loader");
  store_bytes_ = bytes;
  most_items_ = most_items;
  return store_.emplace(bytes, to_size(most_items)).fd();
}

void ItemBuffer::begin(Pass pass) {
  std::unique_lock lock(mutex_);
  if (closed_) return;
  is_abandoned_ = true;
  request_.reset();
  stop_copies(lock);
  if (closed_) return;
  drop_before(drawn());
  first_ = ready_ = pass.first;
  bounds_ = {first_, first_ + 1, first_ + 1};
  marks_.clear();
  resumed_from_ = pass.from;
  if (pass.from) marks_.push_back(*pass.from);
  end_.reset();
  failure_ = nullptr;
  request_ = std::move(pass);
  for_drawer_.notify_one();
}

void ItemBuffer::drop_before(std::int64_t item) {
  for (; first_ < item; ++first_, items_.pop_front()) {
    if (first_ < ready_) store_->withdraw(first_);
    store_->free(items_.front().block);
  }
}

void ItemBuffer::set_bounds(Bounds bounds) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  const bool had_room = has_room();
  bounds_ = bounds;
  drop_before(std::min(bounds.kept, ready_));
  if (!had_room && has_room()) for_drawer_.notify_one();
}

void ItemBuffer::connect(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  wake_ = std::move(wake);
}

ItemBuffer::Progress ItemBuffer::known() const {
  if (ready_ < drawn()) return {ready_};
  return {end_ ? end_->item : ready_, end_, failure_};
}

ItemBuffer::Progress ItemBuffer::progress(std::int64_t count) {
  const std::scoped_lock lock(mutex_);
  Progress now = known();
  if (now.ready < count && !now.is_over()) wake_at_ = count;
  return now;
}

ItemBuffer::Progress ItemBuffer::first_progress() {
  std::unique_lock lock(mutex_);
  for_loader_.wait_for(lock, std::chrono::milliseconds(20),
                       [&] { return ready_ > 0 || known().is_over(); });
  return known();
}

std::optional<ItemQueue::Mark> ItemBuffer::mark_for(std::int64_t item) {
  const std::scoped_lock lock(mutex_);
  while (marks_.size() > 1 && marks_[1].item <= item) marks_.pop_front();
  if (marks_.empty() || marks_.front().item > item) return std::nullopt;
  return marks_.front();
}

}  // namespace stoker
