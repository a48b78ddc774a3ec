#include "shm/protocol/protocol.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"

namespace stoker::protocol {
namespace {

struct Header {
  std::uint32_t bytes;
  std::uint32_t type;
};

static_assert(sizeof(TaskRow) == 32 && std::has_unique_object_representations_v<TaskRow>);

constexpr auto greatest(Handoff /*tag*/) { return Handoff::packed; }
constexpr auto greatest(Refusal::Reason /*tag*/) { return Refusal::Reason::full; }

class Encoder {
 public:
  void operator()(const auto&... members) { (put(members), ...); }

  std::string finish(std::size_t type) && {
    const Header header{static_cast<std::uint32_t>(out_.size() - sizeof(Header)),
                        static_cast<std::uint32_t>(type)};
    std::memcpy(out_.data(), &header, sizeof header);
    return std::move(out_);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      put(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_scalar_v<T>) {
      const auto number = static_cast<std::uint64_t>(value);
      out_ += text_of(bytes_of(std::span(&number, 1)));
    } else {
      put(value.size());
      out_ += text_of(bytes_of(value));
    }
  }

  std::string out_ = std::string(sizeof(Header), '\0');
};

class Decoder {
 public:
  explicit Decoder(std::string_view body) : rest_(body) {}

  void operator()(auto&... members) { (get(members), ...); }

  void finish() const {
    if (!rest_.empty()) throw Violation("a message is longer than its content");
  }

 private:
  std::string_view take(std::uint64_t count, std::size_t each) {
    if (count > rest_.size() / each) throw Violation("a message is cut short");
    const std::string_view taken = rest_.substr(0, count * each);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(1, sizeof value).data(), sizeof value);
    if (value > most) throw Violation("a number in a message is out of range");
    return value;
  }

  void get(double& value) {
    value = std::bit_cast<double>(number());
    if (!std::isfinite(value)) throw Violation("a number in a message is not finite");
  }

  void get(std::string& text) { text = take(number(), 1); }

  void get(std::vector<TaskRow>& rows) {
    const std::string_view bytes = take(number(kMostAskRows), sizeof(TaskRow));
    if (bytes.empty()) throw Violation("a message asks for no row");
    rows.resize(bytes.size() / sizeof(TaskRow));
    std::memcpy(static_cast<void*>(rows.data()), bytes.data(), bytes.size());
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(static_cast<std::uint64_t>(greatest(value))));
    } else {
      value = static_cast<T>(number(static_cast<std::uint64_t>(std::numeric_limits<T>::max())));
    }
  }

  std::string_view rest_;
};

template <class Variant>
std::string encode(Variant& message) {
  Encoder encoder;
  std::visit([&](auto& kind) { kind.describe(encoder); }, message);
  return std::move(encoder).finish(message.index());
}

template <class Variant, std::size_t Type = 0>
Variant blank_message(std::size_t type) {
  if constexpr (Type == std::variant_size_v<Variant>) {
    throw Violation(fmt::format("there is no message of type {}", type));
  } else {
    return type == Type ? Variant(std::in_place_index<Type>)
                        : blank_message<Variant, Type + 1>(type);
  }
}

/// `Large` is the one type of message that may exceed `kMostSmallBytes`.
template <class Variant, class Large>
std::optional<Variant> take_message(std::string_view& bytes) {
  Header header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  auto message = blank_message<Variant>(header.type);
  const std::size_t most =
      std::holds_alternative<Large>(message) ? kMostLargeBytes : kMostSmallBytes;
  if (header.bytes > most) {
    throw Violation(fmt::format("a message of {} is over the limit of {}",
                                format_bytes(header.bytes), format_bytes(most)));
  }
  if (bytes.size() - sizeof header < header.bytes) return std::nullopt;
  Decoder decoder(bytes.substr(sizeof header, header.bytes));
  std::visit([&](auto& kind) { kind.describe(decoder); }, message);
  decoder.finish();
  bytes.remove_prefix(sizeof header + header.bytes);
  return message;
}

}  // namespace

std::string encode_request(Request request) { return encode(request); }
std::string encode_reply(Reply reply) { return encode(reply); }

std::optional<Request> take_request(std::string_view& bytes) {
  return take_message<Request, Open>(bytes);
}

std::optional<Reply> take_reply(std::string_view& bytes) {
  return take_message<Reply, Report>(bytes);
}

}  // namespace stoker::protocol
