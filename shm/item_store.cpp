#include "shm/item_store.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <boost/interprocess/mem_algo/rbtree_best_fit.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>

#include "base/tensor/shape.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kItemStoreMagic = 0x736d6574696b7473;
constexpr std::int64_t kMostSpecimens = 32;
constexpr std::size_t kEnoughSpecimenBytes = 8 << 20;

/// The number of the index. The specimens have those below it.
constexpr std::int64_t kIndexItem = -1;

struct ItemEntry {
  std::atomic<std::uint64_t> version;  ///< Odd while the entry is in use.
  std::atomic<std::int64_t> number;
  std::atomic<std::uint64_t> offset;
  std::atomic<std::uint64_t> size;
};

/// The start of the store. The entries follow it, and then the heap.
struct ItemTable {
  std::uint64_t magic;
  std::uint64_t entries;  ///< A power of two.
  std::atomic<std::uint64_t> longest_probe;
  std::atomic<std::int64_t> specimens;

  static ItemTable& of(const Segment& segment) {
    return *reinterpret_cast<ItemTable*>(segment.bytes().data());
  }

  static std::size_t entries_for(std::size_t items) {
    return std::bit_ceil(2 * (items + kMostSpecimens + 1));
  }

  static std::size_t bytes_for(std::size_t items) {
    return round_up(sizeof(ItemTable) + (entries_for(items) * sizeof(ItemEntry)), 4096);
  }

  ItemEntry& at(std::int64_t number, std::uint64_t probe) {
    // Fibonacci hashing keeps consecutive numbers from forming one long cluster.
    const std::uint64_t home = (static_cast<std::uint64_t>(number) * 0x9E3779B97F4A7C15) >>
                               (64 - std::countr_zero(entries));
    return reinterpret_cast<ItemEntry*>(this + 1)[(home + probe) & (entries - 1)];
  }

  /// The entry, or null, and the version that it had.
  std::pair<ItemEntry*, std::uint64_t> find(std::int64_t number) {
    for (std::uint64_t probe = 0; probe <= longest_probe; ++probe) {
      ItemEntry& entry = at(number, probe);
      const std::uint64_t version = entry.version;
      if (version % 2 == 1 && entry.number == number) return {&entry, version};
    }
    return {nullptr, 0};
  }
};

}  // namespace

/// Best fit leaves the untouched end of the heap alone for as long as it can. Its bookkeeping is in
/// the heap, where only the parent looks at it.
struct ItemStore::Heap {
  using Fit = boost::interprocess::rbtree_best_fit<boost::interprocess::null_mutex_family, void*>;
  Fit* fit;
};

ItemStore::ItemStore(std::size_t bytes, std::size_t most_items)
    : segment_(Segment::create("stoker-items", ItemTable::bytes_for(most_items) + bytes)) {
  // A core dump would fill in every page that was never touched.
  ::madvise(segment_.bytes().data(), segment_.bytes().size(), MADV_DONTDUMP);
  ItemTable::of(segment_).magic = kItemStoreMagic;
  ItemTable::of(segment_).entries = ItemTable::entries_for(most_items);
  heap_ = std::make_unique<Heap>(new (segment_.bytes().last(bytes).data()) Heap::Fit(bytes, 0));
}

ItemStore::~ItemStore() = default;

std::optional<MutableBytes> ItemStore::allocate(std::size_t bytes) {
  auto* const block = static_cast<std::uint8_t*>(heap_->fit->allocate(bytes));
  return block == nullptr ? std::nullopt : std::optional(MutableBytes(block, bytes));
}

void ItemStore::free(MutableBytes block) { heap_->fit->deallocate(block.data()); }

void ItemStore::publish(std::int64_t number, MutableBytes block) {
  ItemTable& table = ItemTable::of(segment_);
  std::uint64_t probe = 0;
  while (table.at(number, probe).version % 2 == 1) {
    if (++probe == table.entries) throw Error("the store of items is full");
  }
  if (probe > table.longest_probe) table.longest_probe = probe;
  ItemEntry& entry = table.at(number, probe);
  entry.number.store(number, std::memory_order_release);
  entry.offset.store(to_size(block.data() - segment_.bytes().data()), std::memory_order_release);
  entry.size.store(block.size(), std::memory_order_release);
  ++entry.version;
}

MutableBytes ItemStore::withdraw(std::int64_t number) {
  ItemEntry* const entry = ItemTable::of(segment_).find(number).first;
  if (entry == nullptr) throw Error("an item was withdrawn twice");
  ++entry->version;
  return segment_.bytes().subspan(entry->offset, entry->size);
}

bool ItemStore::keep(std::int64_t number, Bytes content) {
  const auto block = allocate(content.size());
  if (!block) return false;
  copy_bytes(content, block->data());
  publish(number, *block);
  return true;
}

void ItemStore::set_index(Bytes index) {
  if (!keep(kIndexItem, index)) throw Error("the store of items has no room for the columns");
}

void ItemStore::offer_specimen(Bytes item) {
  ItemTable& table = ItemTable::of(segment_);
  if (table.specimens == kMostSpecimens || specimen_bytes_ >= kEnoughSpecimenBytes) return;
  specimen_bytes_ += item.size();
  if (keep(kIndexItem - 1 - table.specimens, item)) ++table.specimens;
}

bool ItemReader::is_store(int fd) {
  std::uint64_t magic = 0;
  return ::pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == kItemStoreMagic;
}

ItemReader::ItemReader(Descriptor store) : segment_(std::move(store), Segment::Access::read) {
  ::madvise(segment_.bytes().data(), segment_.bytes().size(), MADV_DONTDUMP);
}

std::optional<Bytes> ItemReader::read(std::int64_t number) {
  const auto [entry, version] = ItemTable::of(segment_).find(number);
  if (entry == nullptr) return std::nullopt;
  const std::uint64_t offset = entry->offset;
  const std::uint64_t size = entry->size;
  if (entry->version != version) return std::nullopt;
  const MutableBytes copy = copy_.take(size);
  copy_bytes(segment_.bytes().subspan(offset, size), copy.data());
  std::atomic_thread_fence(std::memory_order_acquire);
  return entry->version == version ? std::optional<Bytes>(copy) : std::nullopt;
}

Bytes ItemReader::index() {
  if (const auto index = read(kIndexItem)) return *index;
  throw Error("the store of items has no columns");
}

std::optional<Bytes> ItemReader::next_specimen() {
  const std::int64_t count = ItemTable::of(segment_).specimens;
  return count == 0 ? std::nullopt : read(kIndexItem - 1 - (specimens_read_++ % count));
}

}  // namespace stoker
