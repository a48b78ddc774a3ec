#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/math/random.hpp"
#include "base/tensor/packing.hpp"
#include "stoker/datum.hpp"
#include "stoker/errors.hpp"

namespace stoker {

constexpr const char* kDamagedPacking = "the state's snapshot of the packed stream is damaged";

struct HeldDocument {
  std::int32_t length = 0;
  std::vector<Datum> columns{};  ///< The packed ones.
};

/// What a `StreamPacker` saves.
struct PackingSnapshot {
  /// Throws Error.
  static PackingSnapshot parse(std::string_view saved) try {
    const std::vector<std::uint8_t> aligned(saved.begin(), saved.end());
    Unpacker in(aligned);
    const Bytes body = in.array<std::uint8_t>();
    if (in.number() != Hash().add(text_of(body)).value()) throw Error(kDamagedPacking);
    in = Unpacker(body);
    return {in.number(), static_cast<std::int64_t>(in.number()),
            static_cast<std::int64_t>(in.number()), std::string(in.text()), in.texts()};
  } catch (const std::out_of_range&) {
    throw Error(kDamagedPacking);
  }

  [[nodiscard]] std::string to_text() const {
    Packer body;
    body.number(rules);
    body.number(to_size(window));
    body.number(to_size(given));
    body.array(documents);
    body.texts(carried);
    const std::vector<std::uint8_t> bytes = body.finish();
    Packer out;
    out.array(bytes);
    out.number(Hash().add(text_of(bytes)).value());
    return std::string(text_of(out.finish()));
  }

  std::uint64_t rules = 0;  ///< A hash of the arguments and the columns.
  std::int64_t window = 0;
  std::int64_t given = 0;  ///< Of that window's rows and faults.
  std::string documents{};
  std::vector<std::string> carried{};  ///< By document, then by column.
};

/// Consecutive documents of a stream, which are packed together.
struct DocumentWindow {
  std::int64_t number = 0;
  std::optional<PackingSnapshot> start{};
  std::vector<HeldDocument> documents{};
  std::vector<std::string> faults{};
  std::int64_t drawn = 0;

  /// A bad document counts as a row, so that a stream of nothing else is reported too.
  std::int64_t tokens = 0;
};

}  // namespace stoker
