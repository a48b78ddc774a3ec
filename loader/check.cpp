#include "stoker/check.hpp"

#include <algorithm>
#include <deque>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "loader/assembly/misfit.hpp"
#include "loader/assembly/validate.hpp"
#include "loader/session/settings.hpp"
#include "loader/streams/drawn/drawing.hpp"
#include "pipeline/order/sample_filter.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kRunRows = 512;
constexpr std::size_t kRunsAhead = 8;
constexpr double kInterruptPoll = 0.025;

/// Has a feed inspect the samples in runs of `kRunRows`, and reports the runs in order. A run's
/// batch id is its number. It needs no batches, so it runs the event loop on the calling thread.
class Checker final : Feed::Listener {
 public:
  Checker(const PipelineSpec& spec, const Settings& settings,
          const std::function<void(const CheckProgress&)>& report)
      : spec_(spec),
        settings_(settings),
        report_(report),
        feed_(make_feed(loop_, *this, settings, spec)),
        poll_(loop_, [this] { poll(); }) {}

  void run() {
    if (settings_.options.interrupt) poll();
    loop_.run();
  }

 private:
  struct Run {
    std::vector<bool> seen;
    std::vector<std::uint32_t> fields_typed;
    std::size_t left;
    std::vector<Finding> findings;
  };

  void poll() {
    if (settings_.options.interrupt()) throw Interrupted();
    poll_.fire_within(kInterruptPoll);
  }

  void on_index(std::shared_ptr<const Segment> segment) override {
    segment_ = std::move(segment);
    index_ = std::make_unique<Index>(segment_->bytes());
    for (const std::string& note : index_->catalog().notes) log::info(note);
    plan_ = compile(spec_, *index_);
    for (const FieldPlan& field : plan_.fields) types_.emplace_back(field);
    subset_ = Subset(spec_.order.subset, index_->size()).each_once();
    filter_.emplace(spec_, *index_);
    CheckProgress start{0, subset_->size(), {}};
    for (const std::string& refusal : index_->catalog().refusals) {
      start.findings.push_back({Finding::kWholeSource, true, printable(refusal)});
    }
    if (!start.findings.empty()) report_(start);
    advance();
  }

  void on_slot(Slot slot) override {
    for (const Record& record : slot.records) {
      const CheckedRecord checked = validate(record, slot.payload, plan_, Handoff::inspected);
      const bool bad = record.kind != Record::Kind::inspected;
      if (!bad) note_type(checked);
      if (!bad && record.field + 1 < plan_.fields.size()) continue;
      note(record.batch_id, record.row, bad,
           std::string(checked.payload.begin(), checked.payload.end()));
    }
    feed_->release(slot);
    advance();
  }

  void on_lost(LostRow lost) override {
    note(lost.batch_id, lost.row.row, /*bad=*/true, lost.reason);
    advance();
  }

  [[nodiscard]] std::int64_t sample_at(std::uint64_t batch_id, std::uint32_t row) const {
    return subset_->at((static_cast<std::int64_t>(batch_id) * kRunRows) + row);
  }

  // After a worker's death, the fields of a row may come a second time.
  void note_type(const CheckedRecord& checked) {
    const Record& record = checked.record;
    if (record.batch_id < first_batch_id_) return;
    std::uint32_t& typed = runs_.at(record.batch_id - first_batch_id_).fields_typed.at(record.row);
    if (record.field != typed) return;
    ++typed;
    types_[record.field].add(sample_at(record.batch_id, record.row), checked.type());
  }

  void note(std::uint64_t batch_id, std::uint32_t row, bool bad, const std::string& text) {
    if (batch_id < first_batch_id_) return;
    Run& run = runs_.at(batch_id - first_batch_id_);
    if (run.seen.at(row)) return;
    run.seen[row] = true;
    --run.left;
    const std::int64_t sample = sample_at(batch_id, row);
    const std::string fault = bad ? "" : filter_->fault(sample);
    if (!bad && text.empty() && fault.empty()) return;
    run.findings.push_back(
        {sample, bad || !fault.empty(),
         printable(index_->location(sample) + ": " + (fault.empty() ? text : fault))});
  }

  void add_misfits(std::vector<Finding>& findings) const {
    if (spec_.batch_size == 1 && !spec_.order.batch_tokens) return;
    for (const TypeCensus& field : types_) {
      const std::string misfits = field.misfits(*index_);
      if (!misfits.empty()) findings.push_back({Finding::kWholeSource, true, printable(misfits)});
    }
  }

  void advance() {
    const std::int64_t samples = subset_->size();
    for (; !runs_.empty() && runs_.front().left == 0; runs_.pop_front()) {
      const auto checked =
          std::min(samples, static_cast<std::int64_t>(++first_batch_id_) * kRunRows);
      std::ranges::sort(runs_.front().findings, {}, &Finding::index);
      if (checked == samples) add_misfits(runs_.front().findings);
      report_({checked, samples, std::move(runs_.front().findings)});
    }
    while (runs_.size() < kRunsAhead && asked_ < samples) {
      Task task{first_batch_id_ + runs_.size(), Handoff::inspected, {}};
      for (std::uint32_t row = 0; row < kRunRows && asked_ < samples; ++row, ++asked_) {
        task.rows.push_back({subset_->at(asked_), {0, asked_}, row, 0});
      }
      const std::size_t rows = task.rows.size();
      runs_.push_back({std::vector<bool>(rows), std::vector<std::uint32_t>(rows), rows, {}});
      feed_->submit(std::move(task));
    }
    if (runs_.empty()) loop_.stop();
  }

  const PipelineSpec& spec_;
  const Settings& settings_;
  const std::function<void(const CheckProgress&)>& report_;
  EventLoop loop_;
  std::unique_ptr<Feed> feed_;
  Timer poll_;
  std::shared_ptr<const Segment> segment_;
  std::unique_ptr<Index> index_;
  Plan plan_;
  std::vector<TypeCensus> types_;  ///< By field.
  std::optional<Subset> subset_;
  std::optional<SampleFilter> filter_;
  std::deque<Run> runs_;
  std::uint64_t first_batch_id_ = 0;
  std::int64_t asked_ = 0;
};

}  // namespace

void check(const Pipeline& pipeline, const Options& options,
           const std::function<void(const CheckProgress&)>& report) {
  if (is_drawn(spec_of(pipeline))) {
    throw PipelineError(
        "source: check reads samples by index, and a stream that is drawn has none; load it with "
        R"(on_error "mask" to see its bad samples)");
  }
  Options local = options;
  local.daemon.clear();
  const Settings settings(local, Resources::of_this_process());
  Checker(spec_of(pipeline), settings, report).run();
}

}  // namespace stoker
