// A stream is a series of messages: the schema, and then dictionaries and record batches. Each is
// the marker 0xffffffff, the size of its metadata, that metadata, and a body. Arrow reads a stream
// only from start to end, so this finds the messages, and has Arrow read one at a time.

#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>

#include <algorithm>
#include <deque>

#include "base/system/faults.hpp"
#include "data/arrow/formats.hpp"
#include "data/arrow/ipc_table.hpp"

namespace stoker {
namespace {

using arrow::ipc::Message;
using arrow::ipc::MessageType;

/// A message without its body.
struct Frame {
  std::unique_ptr<Message> message;
  std::int64_t begin = 0;
  std::int64_t body = 0;
  std::int64_t end = 0;
};

/// Returns nullopt at the marker that ends a stream.
std::optional<Frame> frame_at(ArrowInput& input, std::int64_t begin) {
  std::int64_t at = begin;
  const auto require = [&](std::int64_t count) {
    if (count >= 0 && count <= input.size() - at) return;
    throw BadData("the file is cut short, or damaged, in the message at offset " +
                  std::to_string(begin));
  };
  const auto next_number = [&] {
    std::int32_t number = 0;
    require(sizeof number);
    at += input.check(input.ReadAt(at, sizeof number, &number));
    return number;
  };
  std::int32_t size = next_number();
  if (size == -1) size = next_number();  // Before Arrow 0.15 there was no marker.
  if (size == 0) {
    if (at == input.size()) return std::nullopt;
    throw BadData("the stream ends at offset " + std::to_string(at) + ", but the file goes on");
  }
  require(size);
  auto message = input.check(Message::Open(input.check(input.ReadAt(at, size)), nullptr));
  at += size;
  const std::int64_t body_size = message->body_length();
  require(body_size);
  return Frame{std::move(message), begin, at, at + body_size};
}

Frame message_at(ArrowInput& input, std::int64_t begin) {
  if (auto frame = frame_at(input, begin)) return std::move(*frame);
  throw BadData("the stream ends at offset " + std::to_string(begin) +
                ", where a message should be");
}

/// The body of one message, as a file.
class Body final : public arrow::io::RandomAccessFile {
 public:
  Body(ArrowInput& input, const Frame& frame)
      : input_(input), begin_(frame.body), size_(frame.end - frame.body) {}

  using RandomAccessFile::ReadAt;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t position,
                                                       std::int64_t count) override {
    if (position < 0 || count > size_ - position) return outside();
    return input_.ReadAt(begin_ + position, count);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t /*count*/) override {
    return outside();
  }
  arrow::Result<std::int64_t> Read(std::int64_t /*count*/, void* /*out*/) override {
    return outside();
  }
  arrow::Status Seek(std::int64_t /*position*/) override { return outside(); }
  arrow::Result<std::int64_t> Tell() const override { return 0; }
  arrow::Result<std::int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  static arrow::Status outside() {
    return arrow::Status::Invalid("a buffer is outside its message");
  }

  ArrowInput& input_;
  std::int64_t begin_;
  std::int64_t size_;
};

/// A stream of only some of a file's messages.
class ChosenMessages final : public arrow::ipc::MessageReader {
 public:
  void add(ArrowInput& input, std::int64_t begin) {
    const Frame frame = message_at(input, begin);
    const auto body = input.check(input.ReadAt(frame.body, frame.end - frame.body));
    messages_.push_back(input.check(Message::Open(frame.message->metadata(), body)));
  }

  arrow::Result<std::unique_ptr<Message>> ReadNextMessage() override {
    if (messages_.empty()) return nullptr;
    std::unique_ptr<Message> next = std::move(messages_.front());
    messages_.pop_front();
    return next;
  }

 private:
  std::deque<std::unique_ptr<Message>> messages_;
};

class IpcStream final : public IpcTable {
 public:
  explicit IpcStream(std::shared_ptr<ArrowInput> file) : IpcTable(std::move(file)) {
    const Frame first = message_at(*input(), 0);
    set_schema(input()->check(arrow::ipc::ReadSchema(*first.message, &no_dictionaries_)));
    walked_ = first.end;
    after_schema_ = first.end;
  }

 private:
  // The format makes the marker at the end optional, but every writer adds it on closing. Without
  // it, a file that was cut between two batches would look whole.
  std::vector<Batch> find_batches() override {
    const auto no_fields = arrow::schema(arrow::FieldVector());
    const arrow::ipc::DictionaryMemo no_dictionaries;
    arrow::ipc::IpcReadOptions options = options_for(0);
    options.included_fields.clear();
    std::vector<Batch> batches;
    for (std::int64_t at = after_schema_; const auto frame = frame_at(*input(), at);) {
      at = frame->end;
      if (frame->message->type() == MessageType::DICTIONARY_BATCH) continue;
      Body body(*input(), *frame);
      const auto batch = input()->check(arrow::ipc::ReadRecordBatch(
          *frame->message->metadata(), no_fields, &no_dictionaries, options, &body));
      const ChunkRange range{to_size(frame->begin), to_size(at - frame->begin) & INT64_MAX};
      batches.push_back({batch->num_rows(), range});
    }
    return batches;
  }

  std::shared_ptr<arrow::RecordBatch> read_field(const ChunkPlace& place,
                                                 const LeafPath& path) override {
    const int field = path.members[0];
    const auto begin = static_cast<std::int64_t>(place.range.offset);
    const bool has_dictionary = std::ranges::any_of(leaves(), [&](const LeafPath& other) {
      return other.members[0] == field && other.has_dictionary;
    });
    if (has_dictionary) return read_with_dictionaries(begin, field);
    const Frame frame = message_at(*input(), begin);
    Body body(*input(), frame);
    return input()->check(arrow::ipc::ReadRecordBatch(
        *frame.message->metadata(), schema(), &no_dictionaries_, options_for(field), &body));
  }

  std::shared_ptr<arrow::RecordBatch> read_with_dictionaries(std::int64_t begin, int field) {
    while (walked_ < begin) {
      const Frame frame = message_at(*input(), walked_);
      if (frame.message->type() == MessageType::DICTIONARY_BATCH) dictionaries_.push_back(walked_);
      walked_ = frame.end;
    }
    auto messages = std::make_unique<ChosenMessages>();
    messages->add(*input(), 0);
    for (const std::int64_t dictionary : dictionaries_) {
      if (dictionary < begin) messages->add(*input(), dictionary);
    }
    messages->add(*input(), begin);
    const auto reader = input()->check(
        arrow::ipc::RecordBatchStreamReader::Open(std::move(messages), options_for(field)));
    return input()->check(reader->Next());
  }

  arrow::ipc::DictionaryMemo no_dictionaries_;
  std::int64_t after_schema_ = 0;

  /// The offsets of the dictionaries that start before `walked_`.
  std::vector<std::int64_t> dictionaries_;
  std::int64_t walked_ = 0;
};

}  // namespace

std::unique_ptr<TableFile> open_ipc_stream(const std::shared_ptr<ArrowInput>& input) {
  return std::make_unique<IpcStream>(input);
}

}  // namespace stoker
