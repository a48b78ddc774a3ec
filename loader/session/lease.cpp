#include "loader/session/lease.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "gpu_collate/collate/gpu_backend.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

Tensor tensor_of(Layout layout, const BatchLayout::Tensor& placed, const Assembled& batch,
                 Device device) {
  std::vector<std::int64_t> shape = placed.shape;
  const auto channels_first = [](std::vector<std::int64_t>& nhwc) {
    std::rotate(nhwc.begin() + 1, nhwc.end() - 1, nhwc.end());
  };
  if (layout == Layout::nchw) channels_first(shape);
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t i = shape.size() - 1; i-- > 0;) strides[i] = strides[i + 1] * shape[i + 1];
  if (layout == Layout::channels_last) {
    channels_first(shape);
    channels_first(strides);
  }
  return {batch.memory + placed.offset, placed.dtype, std::move(shape), std::move(strides), device};
}

}  // namespace

Batch::Lease::Lease(std::shared_ptr<Mailbox> mailbox, Assembled batch, Stream stream,
                    DeferredState after)
    : mailbox_(std::move(mailbox)),
      batch_(std::move(batch)),
      stream_(stream),
      after_(std::move(after)),
      tensors_(plan().outputs.size()) {
  const Backend& backend = *mailbox_->opened().backend;
  for (std::size_t number = 0; number < tensors_.size(); ++number) {
    const Output& output = plan().outputs[number];
    if (const auto& placed = batch_.layout.tensor(output)) {
      tensors_[number] = tensor_of(plan().layout_of(output), *placed, batch_, backend.device());
    }
  }
  add_stream(stream_);
}

Batch::Lease::~Lease() {
  if (mailbox_->owner().is_this_process()) {
    mailbox_->give_back(batch_.buffer, std::move(streams_));
  } else {
    // A forked child leaks the mailbox: its lock may be held for good, and freeing it calls CUDA.
    std::ignore = new (std::nothrow) std::shared_ptr<Mailbox>(std::move(mailbox_));
  }
}

void Batch::Lease::add_stream(Stream stream) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(streams_, stream) != streams_.end()) return;
  if (auto* const gpu = mailbox_->opened().gpu_backend) gpu->hand_over(batch_.buffer, stream);
  streams_.push_back(stream);
}

std::size_t Batch::Lease::find(std::string_view field) const {
  const std::vector<Output>& fields = plan().outputs;
  const auto found = std::ranges::find(fields, field, &Output::name);
  if (found != fields.end()) return to_size(found - fields.begin());
  throw Error(fmt::format("the batch has no field \"{}\", only {}", field,
                          list_of(names_in(fields), "and")));
}

}  // namespace stoker
