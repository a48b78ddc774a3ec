#include "stoker/loader.hpp"

#include "base/text/text.hpp"
#include "loader/session/session.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Loader::Loader(const Pipeline& pipeline, const Options& options)
    : session_(Session::make(pipeline, options)) {}
Loader::Loader(std::shared_ptr<Session> session) : session_(std::move(session)) {}
Loader::Loader(Loader&& other) noexcept = default;
Loader& Loader::operator=(Loader&& other) noexcept = default;
Loader::~Loader() = default;

Loader::Session& Loader::session() const {
  if (!session_) throw Error("the loader was moved from");
  session_->owner().require();
  return *session_;
}

Epoch Loader::epoch(std::int64_t epoch, Stream stream) {
  const std::uint64_t range = session().begin_epoch(epoch, stream);
  return {session_, range};
}

State Loader::state() const { return session().position().state().get(); }
void Loader::load_state(const State& state) { session().load_state(state); }
void Loader::request(std::span<const std::int64_t> samples, std::uint64_t key) {
  session().request(samples, key);
}

bool Loader::is_stream() const { return session().opened().index->catalog().is_stream; }

std::int64_t Loader::samples() const {
  if (is_stream()) {
    throw Error("a stream has no number of samples, since its end is found only by reading it");
  }
  return session().opened().order->sampler.size();
}

std::int64_t Loader::steps(std::int64_t epoch) const { return session().position().steps(epoch); }
Device Loader::device() const { return session().opened().backend->device(); }
Stats Loader::stats() const { return session().stats(); }

const std::vector<std::string>& Loader::classes() const {
  return session().opened().index->catalog().classes;
}

std::string Loader::key(std::int64_t index) const {
  const Index& source = *session().opened().index;
  if (is_stream() && index < 0) {
    throw Error(fmt::format("there is no item {}; a padding row has the index -1", index));
  }
  if (!is_stream() && (index < 0 || index >= source.size())) {
    throw Error(fmt::format("there is no sample {} among {}{}", index, source.size(),
                            index == -1 ? ": that is the index of a padding row" : ""));
  }
  return source.key(index);
}

Epoch::Epoch(std::weak_ptr<Loader::Session> session, std::uint64_t serial)
    : session_(std::move(session)), serial_(serial) {}

void Epoch::advance() {
  batch_ = {};
  const auto session = session_.lock();
  if (!session) throw Error("the loader of this epoch has been destroyed");
  session->owner().require();
  batch_ = session->next(serial_);
  ended_ = !batch_;
}

}  // namespace stoker
