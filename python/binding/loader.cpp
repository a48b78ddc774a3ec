// python/stoker/_loader.py ensures that only one thread uses a loader at a time.

#include "stoker/loader.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "gil.hpp"
#include "item_queue.hpp"
#include "records.hpp"
#include "stoker/check.hpp"
#include "stoker/errors.hpp"
#include "stoker/listings.hpp"

namespace stoker::python {
namespace {

/// The Python function that this thread's wait calls now and then, which is also when signal
/// handlers run. It ends the wait by raising.
thread_local PyObject* current_poll = nullptr;

class Polling {
 public:
  explicit Polling(nb::handle poll) : outer_(std::exchange(current_poll, poll.ptr())) {}
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;
  ~Polling() { current_poll = outer_; }

 private:
  PyObject* outer_;
};

std::optional<std::size_t> bytes_option(const nb::dict& given, const char* key) {
  if (!given.contains(key) || given[key].is_none()) return std::nullopt;
  return value_from<std::size_t>(nb::object(given[key]), key);
}

Options options_from(const nb::dict& given) {
  Options options;
  std::string device = "auto";
  double timeout = options.timeout.count();
  Arguments option;
  option("workers", options.workers);
  option("device", device);
  option("decode", options.decode);
  option("jpeg", options.jpeg);
  option("prefetch", options.prefetch);
  option("timeout", timeout);
  option("worker_program", options.worker_program);
  option("daemon", options.daemon);
  option("on_request", options.on_request);
  option("worker_arguments", options.worker_arguments);
  option("worker_environment", options.worker_environment);
  option("worker_descriptors", options.worker_descriptors);
  assign(option, given, "");
  options.device = device;
  options.timeout = std::chrono::duration<double>(timeout);
  options.memory = bytes_option(given, "memory");
  options.gpu_memory = bytes_option(given, "gpu_memory");
  if (given.contains("shard")) {
    options.shard = to_record<Shard>(nb::cast<nb::dict>(given["shard"]), "shard");
  }
  if (given.contains("items")) options.items = item_queue_from(nb::object(given["items"]));
  options.interrupt = [] { return !with_gil(current_poll); };
  return options;
}

/// A loader and its current epoch. Each call holds a reference to them, so `close` is safe at any
/// time, even from a signal handler that runs inside a wait.
class OpenLoader {
 public:
  OpenLoader(const Pipeline& pipeline, const nb::dict& given, nb::handle poll) {
    const Options options = options_from(given);
    const Polling polling(poll);
    open_ = without_gil([&] { return std::make_shared<Open>(Open{Loader(pipeline, options)}); });
  }

  void close() {
    auto open = std::exchange(open_, nullptr);
    without_gil([&] { open.reset(); });
  }

  void begin(nb::handle epoch, std::uintptr_t stream) const {
    const auto number = value_from<std::int64_t>(epoch, "epoch");
    run([&](Open& open) { open.epoch = open.loader.epoch(number, std::bit_cast<Stream>(stream)); });
  }

  /// Appends the next batch to `taken`, if there is one. A return value could be lost to a
  /// KeyboardInterrupt before Python stored it.
  void take(nb::list taken, nb::handle poll) const {
    const Polling polling(poll);
    Batch batch;
    run([&](Open& open) { batch = std::move(*open.epoch.value().begin()); });
    if (batch) taken.append(nb::cast(std::move(batch)));
  }

  void request(const nb::bytes& samples, std::uint64_t key) const {
    std::vector<std::int64_t> copy(samples.size() / sizeof(std::int64_t));
    std::copy_n(samples.c_str(), copy.size() * sizeof(std::int64_t),
                reinterpret_cast<char*>(copy.data()));
    share()->loader.request(copy, key);
  }

  void load_state(const nb::dict& given) const {
    const auto state = to_record<State>(given, "State");
    run([&](Open& open) { open.loader.load_state(state); });
  }

  [[nodiscard]] std::int64_t steps(nb::handle epoch) const {
    const auto number = value_from<std::int64_t>(epoch, "epoch");
    std::int64_t count = 0;
    run([&](Open& open) { count = open.loader.steps(number); });
    return count;
  }

  [[nodiscard]] nb::object key(nb::handle index) const {
    const auto number = value_from<std::int64_t>(index, "index");
    return to_text(share()->loader.key(number));
  }

  [[nodiscard]] nb::list classes() const {
    const auto open = share();
    nb::list names;
    for (const std::string& name : open->loader.classes()) names.append(to_text(name));
    return names;
  }

  [[nodiscard]] bool is_stream() const { return share()->loader.is_stream(); }
  [[nodiscard]] std::int64_t samples() const { return share()->loader.samples(); }
  [[nodiscard]] nb::object device() const { return to_text(share()->loader.device().to_string()); }
  [[nodiscard]] nb::dict state() const { return from_record(share()->loader.state()); }
  [[nodiscard]] nb::dict stats() const { return from_record(share()->loader.stats()); }

 private:
  struct Open {
    Loader loader;
    std::optional<Epoch> epoch{};
  };

  [[nodiscard]] std::shared_ptr<Open> share() const {
    if (!open_) throw Error("the loader is closed");
    return open_;
  }

  void run(const std::function<void(Open&)>& work) const {
    auto open = share();
    without_gil([&] { work(*std::exchange(open, nullptr)); });
  }

  std::shared_ptr<Open> open_;
};

void check_samples(const Pipeline& pipeline, const nb::dict& given, nb::handle poll,
                   nb::handle report) {
  const Options options = options_from(given);
  const Polling polling(poll);
  const auto pass_on = [&](const CheckProgress& progress) {
    const auto arguments = [&] {
      nb::list findings;
      for (const auto& [index, bad, message] : progress.findings) {
        findings.append(nb::make_tuple(index, bad, to_text(message)));
      }
      return nb::make_tuple(progress.checked, progress.samples, findings);
    };
    if (!with_gil(report, arguments)) throw Interrupted();
  };
  without_gil([&] { check(pipeline, options, pass_on); });
}

nb::tuple store_listings_of(const Pipeline& pipeline, const nb::dict& given, nb::handle poll) {
  std::optional<std::filesystem::path> folder;
  Arguments argument;
  argument("output", folder);
  assign(argument, given, "");
  const Options options = options_from(nb::dict());
  const Polling polling(poll);
  StoredListings stored;
  without_gil([&] { stored = store_listings(pipeline, folder, options.interrupt); });
  nb::list written;
  for (const std::filesystem::path& path : stored.written) written.append(to_text(path.native()));
  return nb::make_tuple(stored.samples, to_text(stored.data_folder), nb::tuple(written),
                        stored.kept);
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<OpenLoader>(module, "Loader")
      .def(nb::init<const Pipeline&, const nb::dict&, nb::handle>())
      .def("close", &OpenLoader::close)
      .def("begin", &OpenLoader::begin)
      .def("take", &OpenLoader::take)
      .def("request", &OpenLoader::request)
      .def("load_state", &OpenLoader::load_state)
      .def("steps", &OpenLoader::steps)
      .def("key", &OpenLoader::key)
      .def("classes", &OpenLoader::classes)
      .def("is_stream", &OpenLoader::is_stream)
      .def("samples", &OpenLoader::samples)
      .def("device", &OpenLoader::device)
      .def("state", &OpenLoader::state)
      .def("stats", &OpenLoader::stats);
  module.def("check", check_samples);
  module.def("store_listings", store_listings_of);
}

}  // namespace stoker::python
