// For the drawing thread of python/stoker/_drawn/. Only the waits release the GIL: taking it back
// from a busy thread costs milliseconds.

#include "item_queue.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "gil.hpp"

namespace stoker::python {
namespace {

/// Stands for an exception of Python's, which C++ could not let go of without the GIL.
struct DrawerFailure {
  nb::handle raise;  ///< A function that raises it, which the `OpenQueue` keeps.
};

void translate_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const DrawerFailure& failure) {
    Py_XDECREF(PyObject_CallNoArgs(failure.raise.ptr()));
  }
}

DType item_dtype(nb::handle name) {
  const auto names = names_of(DType{});
  return static_cast<DType>(std::ranges::find(names, nb::cast<std::string_view>(name)) -
                            names.begin());
}

std::span<const std::uint8_t> raw_bytes(const void* data, std::size_t size) {
  return {static_cast<const std::uint8_t*>(data), size};
}

/// Views of one item's values, as stoker/_code/values.py spells them, or None for one that it
/// lacks.
class ItemView {
 public:
  using Value = ItemQueue::Value;

  ItemView() = default;
  ItemView(const ItemView&) = delete;
  ItemView& operator=(const ItemView&) = delete;
  ~ItemView() {
    for (Memory& memory : memory_) PyBuffer_Release(&memory.buffer);
  }

  std::span<const Value> of(const nb::list& packed) {
    memory_.reserve(packed.size());
    values_.reserve(packed.size());
    for (const nb::handle value : packed) values_.push_back(view(value));
    return values_;
  }

 private:
  struct Memory {
    Py_buffer buffer{};
    std::int64_t integer = 0;
    double real = 0;
  };

  Value view(nb::handle value) {
    constexpr auto present = Value::Kind::present;
    if (value.is_none()) return {};
    if (nb::isinstance<nb::bytes>(value)) {
      const auto bytes = nb::borrow<nb::bytes>(value);
      return {.kind = present, .bytes = raw_bytes(bytes.c_str(), bytes.size()), .lent = true};
    }
    Memory& memory = memory_.emplace_back();
    if (nb::isinstance<nb::int_>(value)) {
      memory.integer = nb::cast<std::int64_t>(value);
      return {present, raw_bytes(&memory.integer, sizeof memory.integer), DType::int64};
    }
    if (nb::isinstance<nb::float_>(value)) {
      memory.real = nb::cast<double>(value);
      return {present, raw_bytes(&memory.real, sizeof memory.real), DType::float64};
    }
    Py_buffer& buffer = memory.buffer;
    if (PyObject_GetBuffer(nb::object(value[1]).ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) {
      throw nb::python_error();
    }
    return {present,
            raw_bytes(buffer.buf, static_cast<std::size_t>(buffer.len)),
            item_dtype(nb::object(value[0])),
            {buffer.shape, static_cast<std::size_t>(buffer.ndim)}};
  }

  std::vector<Memory> memory_;
  std::vector<Value> values_;
};

/// It must be closed before it is destroyed, or what it has lent may still be read.
class OpenQueue {
 public:
  explicit OpenQueue(bool ranks_share)
      : queue_(ItemQueue::make(ranks_share ? DrawnRanks::same : DrawnRanks::own)) {}

  [[nodiscard]] const std::shared_ptr<ItemQueue>& queue() const { return queue_; }

  nb::object next_pass() {
    const auto pass = without_gil([&] { return queue_->next_pass(); });
    if (!pass) return nb::none();
    const ItemQueue::Mark from = pass->from.value_or(ItemQueue::Mark{-1});
    return nb::make_tuple(pass->epoch, pass->first, pass->marks_every, from.item, from.saved);
  }

  void describe(const nb::list& columns, std::vector<std::string> text,
                std::vector<std::string> classes, bool replays, bool takes_epoch) {
    ItemQueue::Traits traits{{}, std::move(text), std::move(classes), replays, takes_epoch};
    for (const nb::handle column : columns) {
      DatumType type;
      if (const nb::object tensor = column[1]; !tensor.is_none()) {
        type = DatumType::tensor(item_dtype(nb::object(tensor[0])),
                                 nb::cast<std::vector<std::int64_t>>(tensor[1]));
      }
      traits.columns.emplace_back(nb::cast<std::string>(column[0]), std::move(type));
    }
    queue_->describe(traits);
  }

  void mark(std::int64_t item, std::string saved, std::string digest) {
    queue_->mark({item, std::move(saved), std::move(digest)});
  }

  /// These two return whether the pass is still wanted, once there is room for another item.
  bool put(const nb::list& packed) {
    ItemView item;
    return put_and_wait(item.of(packed), packed);
  }

  bool put_fault(bool is_bad_data, const nb::bytes& message) {
    using Kind = ItemQueue::Value::Kind;
    const ItemQueue::Value fault{is_bad_data ? Kind::bad : Kind::unfit,
                                 raw_bytes(message.c_str(), message.size())};
    return put_and_wait({&fault, 1}, message);
  }

  [[nodiscard]] bool is_wanted() const { return queue_->is_wanted(); }
  void end(std::int64_t items, std::string saved) { queue_->end({items, std::move(saved)}); }

  void fail(nb::handle raise) {
    raisers_.append(raise);
    queue_->fail(std::make_exception_ptr(DrawerFailure{raise}));
  }

  void close() {
    without_gil([&] { queue_->close(); });
  }

 private:
  bool put_and_wait(std::span<const ItemQueue::Value> values, nb::handle owner) {
    lent_.push_back(nb::borrow(owner));
    const bool has_room = queue_->put(values);
    const bool is_wanted = has_room || without_gil([&] { return queue_->wait_for_room(); });
    for (const std::int64_t copied = queue_->copied(); returned_ < copied; ++returned_) {
      lent_.pop_front();
    }
    return is_wanted;
  }

  std::shared_ptr<ItemQueue> queue_;
  std::deque<nb::object> lent_;  ///< One for each call of `put` from number `returned_` on.
  std::int64_t returned_ = 0;
  nb::list raisers_;
};

}  // namespace

std::shared_ptr<ItemQueue> item_queue_from(nb::handle given) {
  return nb::cast<const OpenQueue&>(given).queue();
}

void bind_item_queue(nb::module_& module) {
  nb::register_exception_translator(translate_failure);
  nb::class_<OpenQueue>(module, "ItemQueue")
      .def(nb::init<bool>())
      .def("next_pass", &OpenQueue::next_pass)
      .def("describe", &OpenQueue::describe)
      .def("mark", &OpenQueue::mark)
      .def("put", &OpenQueue::put)
      .def("put_fault", &OpenQueue::put_fault)
      .def("is_wanted", &OpenQueue::is_wanted)
      .def("end", &OpenQueue::end)
      .def("fail", &OpenQueue::fail)
      .def("close", &OpenQueue::close);
}

}  // namespace stoker::python
