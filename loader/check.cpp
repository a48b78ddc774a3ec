#include "stoker/check.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "loader/assembly/misfit.hpp"
#include "loader/assembly/validate.hpp"
#include "loader/session/settings.hpp"
#include "loader/streams/drawn/drawing.hpp"
#include "loader/streams/supply.hpp"
#include "pipeline/order/sample_filter.hpp"
#include "pipeline/plan/shape_groups.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kRunRows = 512;
constexpr std::size_t kRunsAhead = 8;
constexpr double kInterruptPoll = 0.025;

/// Has a feed inspect the samples in runs of `kRunRows`, or a stream's in its steps, and reports
/// the runs in order. A run's batch id is its number. It needs no batches, so it runs the event
/// loop on the calling thread.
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
    Step step;
    std::vector<bool> seen = std::vector<bool>(step.samples.size());
    std::vector<std::uint32_t> fields_typed = std::vector<std::uint32_t>(seen.size());
    std::size_t left = seen.size();
    std::vector<Finding> findings{};
  };

  void poll() {
    if (settings_.options.interrupt()) throw Interrupted();
    poll_.fire_within(kInterruptPoll);
  }

  void on_index(std::shared_ptr<const Segment> segment) override {
    segment_ = std::move(segment);
    index_ = std::make_unique<Index>(open_index(segment_->bytes()));
    for (const std::string& note : index_->catalog().notes) log::info(note);
    plan_ = compile(spec_, *index_);
    if (index_->catalog().is_stream) {
      supply_ =
          make_supply({loop_, *feed_, spec_, *index_, settings_.options, [this] { advance(); }});
      supply_->seek({}, "");
    } else {
      // A mixture splits each part by itself, so all of it is checked.
      const bool is_mixed = mixture_in(spec_.source).has_value();
      subset_ = Subset(is_mixed ? SubsetSpec() : spec_.order.subset, index_->size()).each_once();
      filter_.emplace(spec_, *index_);
    }
    CheckProgress start{0, samples(), {}};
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
    return runs_.at(batch_id - first_batch_id_).step.samples.at(row);
  }

  [[nodiscard]] std::int64_t samples() const { return subset_ ? subset_->size() : 0; }

  // After a worker's death, the fields of a row may come a second time.
  void note_type(const CheckedRecord& checked) {
    const Record& record = checked.record;
    if (record.batch_id < first_batch_id_) return;
    std::uint32_t& typed = runs_.at(record.batch_id - first_batch_id_).fields_typed.at(record.row);
    if (record.field != typed) return;
    ++typed;
    const std::int64_t sample = sample_at(record.batch_id, record.row);
    const GroupNumber group =
        spec_.order.batch_shapes ? index_->items<GroupNumber>(ShapeTables::kGroups)[to_size(sample)]
                                 : GroupNumber{0};
    types_.try_emplace({record.field, group}, plan_.fields[record.field])
        .first->second.add(sample, checked.type());
  }

  void note(std::uint64_t batch_id, std::uint32_t row, bool bad, const std::string& text) {
    if (batch_id < first_batch_id_) return;
    Run& run = runs_.at(batch_id - first_batch_id_);
    if (run.seen.at(row)) return;
    run.seen[row] = true;
    --run.left;
    const std::int64_t sample = sample_at(batch_id, row);
    const std::string fault = bad || !filter_ ? "" : filter_->fault(sample);
    if (!bad && text.empty() && fault.empty()) return;
    run.findings.push_back(
        {sample, bad || !fault.empty(),
         printable(index_->location(sample) + ": " + (fault.empty() ? text : fault))});
  }

  void add_misfits(std::vector<Finding>& findings) const {
    if (spec_.batch_size == 1 && !spec_.order.batch_tokens) return;
    for (const auto& [rows, census] : types_) {
      const std::string misfits = census.misfits(*index_);
      if (!misfits.empty()) findings.push_back({Finding::kWholeSource, true, printable(misfits)});
    }
  }

  std::optional<Step> next_run() const {
    if (supply_) {
      const auto batcher = supply_->batcher();
      return batcher->is_known(unasked_) ? std::optional(batcher->step(unasked_)) : std::nullopt;
    }
    const std::int64_t end = std::min(samples(), unasked_.position + kRunRows);
    Step step{unasked_, {end < samples() ? 0 : 1, 0, end}};
    for (std::int64_t position = unasked_.position; position < end; ++position) {
      step.places.push_back({0, position});
      step.samples.push_back(subset_->at(position));
    }
    return step;
  }

  void ask_for(Step step) {
    Task task{first_batch_id_ + runs_.size(), Handoff::inspected, {}};
    for (std::uint32_t row = 0; row < step.samples.size(); ++row) {
      task.rows.push_back({step.samples[row], step.places[row], row, 0});
    }
    unasked_ = step.next;
    runs_.push_back({std::move(step)});
    if (task.rows.empty()) return;
    if (supply_) {
      for (Task& part : supply_->assign(std::move(task))) feed_->submit(std::move(part));
    } else {
      feed_->submit(std::move(task));
    }
  }

  void report_run(Run run) {
    checked_ += std::ssize(run.seen);
    if (settings_.options.items) Drawing::on_taken(*supply_->batcher());
    std::ranges::sort(run.findings, {}, &Finding::index);
    try {
      if (run.step.failure) std::rethrow_exception(run.step.failure);
    } catch (const SampleError& error) {  // The stream has failed, and nothing after it is checked.
      run.findings.push_back({error.index(), true, error.what()});
    }
    if (run.step.next.epoch > 0) add_misfits(run.findings);
    report_({checked_, samples(), std::move(run.findings)});
  }

  void advance() {
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (; !runs_.empty() && runs_.front().left == 0; runs_.pop_front(), ++first_batch_id_) {
        report_run(std::move(runs_.front()));
      }
      while (runs_.size() < kRunsAhead && unasked_.epoch == 0) {
        std::optional<Step> step = next_run();
        if (!step) break;
        ask_for(std::move(*step));
        has_moved = true;
      }
    }
    if (unasked_.epoch > 0) {
      if (runs_.empty()) loop_.stop();
    } else if (supply_) {
      supply_->follow(runs_.empty() ? unasked_ : runs_.front().step.at, unasked_);
    }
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
  std::map<std::pair<std::size_t, GroupNumber>, TypeCensus> types_;  ///< By field and group.
  std::optional<Subset> subset_;
  std::optional<SampleFilter> filter_;
  std::unique_ptr<Supply> supply_;  ///< For a stream, in the place of those two.
  std::deque<Run> runs_;
  std::uint64_t first_batch_id_ = 0;
  std::int64_t checked_ = 0;
  Cursor unasked_;
};

}  // namespace

void check(const Pipeline& pipeline, const Options& options,
           const std::function<void(const CheckProgress&)>& report) {
  Options local = options;
  local.daemon.clear();
  local.shard = {.local_world = options.shard.local_world};
  local.prefetch = kRunsAhead;  // A drawn stream makes room for so many steps.
  Settings settings(local, Resources::of_this_process());
  // A stream's items are checked in their own order, each once.
  PipelineSpec spec = spec_of(pipeline);
  spec.order.buffer = 1;
  spec.last_batch = LastBatch::keep;
  const auto drawing = Drawing::start(spec, settings);
  Checker(spec, settings, report).run();
}

}  // namespace stoker
