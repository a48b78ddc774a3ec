#include "datasets/omissions.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::array kOmissionKinds = {
    omission::kComments, omission::kDuplicates, omission::kEmpty,
    omission::kLinks,    omission::kLooseFiles, omission::kMissing,
    omission::kTrailing, omission::kUnlisted,   omission::kUnreadable};

}  // namespace

Omissions::Omissions(const std::vector<std::string>& leave_out) {
  for (const std::string& word : leave_out) {
    if (!word.starts_with('.') && std::ranges::count(kOmissionKinds, word) == 0) {
      throw PipelineError(
          fmt::format(R"(source.leave_out: "{:.100}" is neither a suffix such as ".heic" nor a )"
                      "kind; {}",
                      word, suggestion(word, kOmissionKinds)));
    }
    allowed_.insert(lower_ascii(word));
  }
}

void Omissions::note(std::string_view kind, std::string_view example, std::uint64_t count) {
  if (count == 0) return;
  if (found_.empty()) first_example_ = example;
  auto known = found_.find(kind);
  if (known == found_.end()) known = found_.emplace(kind, Found{std::string(example)}).first;
  known->second.count += count;
}

void Omissions::report(Catalog& catalog) const {
  for (const auto& [kind, found] : found_) {
    if (allows(kind)) {
      catalog.notes.push_back(
          fmt::format(R"(left out {} as "{}": {})", found.count, kind, found.example));
    } else {
      catalog.refusals.push_back(fmt::format(
          R"({} ({} in all; if leaving {} out is meant, add "{}" to source.leave_out))",
          found.example, found.count, found.count == 1 ? "it" : "them", kind));
    }
  }
}

}  // namespace stoker
