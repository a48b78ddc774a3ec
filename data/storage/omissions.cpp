#include "data/storage/omissions.hpp"

#include <algorithm>
#include <array>

#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::array kOmissionKinds = {
    omission::kComments, omission::kDuplicates, omission::kEmpty,
    omission::kLinks,    omission::kLooseFiles, omission::kMissing,
    omission::kTrailing, omission::kUnlisted,   omission::kUnreadable};

constexpr std::array kSuspicionKinds = {suspicion::kCopies,  suspicion::kDuplicates,
                                        suspicion::kFormat,  suspicion::kPairing,
                                        suspicion::kResized, suspicion::kZeros};

}  // namespace

Omissions::Omissions(const std::vector<std::string>& leave_out, std::vector<std::string> accept)
    : accepted_(std::move(accept)) {
  for (const std::string& word : accepted_) {
    if (std::ranges::count(kSuspicionKinds, word) > 0) continue;
    throw PipelineError(fmt::format(R"(source.accept: unknown word "{:.100}"; {})", word,
                                    suggestion(word, kSuspicionKinds)));
  }
  for (const std::string& word : leave_out) {
    if (!word.starts_with('.') && std::ranges::count(kOmissionKinds, word) == 0) {
      throw PipelineError(
          fmt::format(R"(source.leave_out: "{:.100}" is neither a suffix such as ".heic" nor a )"
                      "kind; {}",
                      word, suggestion(word, kOmissionKinds)));
    }
    allowed_.insert(lower_case(word));
  }
}

void Omissions::note(std::string_view kind, std::string_view example, std::uint64_t count) {
  if (count == 0) return;
  if (found_.empty()) first_example_ = example;
  auto known = found_.find(kind);
  if (known == found_.end()) known = found_.emplace(kind, Found{std::string(example)}).first;
  known->second.count += count;
}

bool Omissions::accepts(std::string_view kind) const {
  return std::ranges::count(accepted_, kind) > 0;
}

void Omissions::suspect(std::string_view kind, std::string_view example, std::uint64_t count) {
  if (accepts(kind)) return;
  suspected_.try_emplace(kind, Found{std::string(example)}).first->second.count += count;
}

bool Omissions::repeats(std::string_view example) {
  if (accepts(suspicion::kDuplicates)) return true;
  note(omission::kDuplicates, example);
  return false;
}

void Omissions::stop_if_refused() const {
  Catalog catalog;
  report(catalog);
  catalog.notes.clear();
  admit(catalog);
}

void Omissions::report(Catalog& catalog) const {
  for (const auto& [kind, found] : found_) {
    if (allows(kind)) {
      catalog.notes.push_back(
          fmt::format(R"(left out {} as "{}": {})", found.count, kind, found.example));
    } else {
      catalog.refusals.push_back(fmt::format(
          R"({} ({} in all; if leaving {} out is meant, add "{}" to source.leave_out{}))",
          found.example, found.count, found.count == 1 ? "it" : "them", kind,
          kind == omission::kDuplicates ? ", and if reading twice is, to source.accept" : ""));
    }
  }
  for (const auto& [kind, found] : suspected_) {
    catalog.refusals.push_back(
        fmt::format(R"({} ({} in all; if the data is right as it is, add "{}" to source.accept))",
                    found.example, found.count, kind));
  }
}

}  // namespace stoker
