#include "stoker/batch.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/text/text.hpp"
#include "loader/session/lease.hpp"
#include "pipeline/plan/packed_form.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Reorders the elements of a `channels_last` tensor as its shape, N x C x H x W, says.
std::vector<std::byte> with_channels_first(const std::vector<std::byte>& nhwc,
                                           const Tensor& tensor) {
  const std::size_t element = size_of(tensor.dtype());
  const std::size_t channels = to_size(tensor.shape()[1]);
  const std::size_t pixels = to_size(tensor.shape()[2] * tensor.shape()[3]);
  std::vector<std::byte> nchw(nhwc.size());
  std::byte* to = nchw.data();
  for (std::size_t plane = 0; plane < to_size(tensor.shape()[0]) * channels; ++plane) {
    const std::size_t first = (plane / channels * channels * pixels) + (plane % channels);
    for (std::size_t pixel = 0; pixel < pixels; ++pixel, to += element) {
      std::memcpy(to, &nhwc[(first + (pixel * channels)) * element], element);
    }
  }
  return nchw;
}

std::string is_a_number(std::string_view field) {
  return fmt::format("the field \"{}\" is a number on the host: use number()", field);
}

}  // namespace

Batch::Batch() = default;
Batch::Batch(std::shared_ptr<Lease> lease) : lease_(std::move(lease)) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

Batch::Lease& Batch::lease() const {
  if (!lease_) throw Error("the batch is empty: it was moved from, or its loop has gone on");
  lease_->mailbox().owner().require();
  return *lease_;
}

Batch Batch::share() const { return Batch(lease().shared_from_this()); }

void Batch::record_stream(Stream stream) const { lease().add_stream(stream); }

const Tensor& Batch::operator[](std::string_view field) const {
  const Lease& self = lease();
  if (const auto& tensor = self.tensor(self.find(field))) return *tensor;
  if (has_number(field)) throw Error(is_a_number(field));
  throw Error(
      fmt::format("the field \"{}\" has no decoder, so it is not a tensor: use bytes(), or add a "
                  "decoder such as decode_image or parse_int",
                  field));
}

const std::vector<std::string>& Batch::bytes(std::string_view field) const {
  const Lease& self = lease();
  const std::size_t number = self.find(field);
  if (self.tensor(number)) {
    throw Error(fmt::format("the field \"{}\" is a tensor: use [] or to_host()", field));
  }
  if (has_number(field)) throw Error(is_a_number(field));
  return self.batch().host_bytes[self.plan().outputs[number].field];
}

std::int64_t Batch::number(std::string_view field) const {
  const Lease& self = lease();
  const Output& output = self.plan().outputs[self.find(field)];
  if (has_number(field)) return self.batch().layout.packed().value().number(output.made);
  throw Error(fmt::format("the field \"{}\" is not a number: use [] or bytes()", field));
}

std::vector<std::string> Batch::fields() const {
  std::vector<std::string> names;
  for (const Output& output : lease().plan().outputs) names.push_back(output.name);
  return names;
}

bool Batch::has_tensor(std::string_view field) const {
  const Plan& plan = lease().plan();
  return std::ranges::any_of(plan.outputs, [&](const Output& known) {
    if (known.name != field) return false;
    if (known.part == Output::Part::packed) return plan.packed->made[known.made].is_tensor();
    return plan.fields[known.field].form != FieldPlan::Form::host_bytes;
  });
}

bool Batch::has_number(std::string_view field) const {
  const Plan& plan = lease().plan();
  return std::ranges::any_of(plan.outputs, [&](const Output& known) {
    return known.name == field && known.part == Output::Part::packed &&
           !plan.packed->made[known.made].is_tensor();
  });
}

std::vector<std::byte> Batch::to_host(std::string_view field) const {
  const Tensor& tensor = (*this)[field];
  const Lease& self = lease();
  std::vector<std::byte> bytes(tensor.size_bytes());
  self.mailbox().opened().backend->read(tensor.data(), bytes, self.stream());
  const Plan& plan = self.plan();
  if (plan.layout_of(plan.outputs[self.find(field)]) != Layout::channels_last) return bytes;
  return with_channels_first(bytes, tensor);
}

std::vector<std::int64_t> Batch::row_shapes(std::string_view field) const {
  std::ignore = (*this)[field];
  const Lease& self = lease();
  const Output& output = self.plan().outputs[self.find(field)];
  const FieldPlan& planned = self.plan().fields[output.field];
  const PackedForm::Made* const made =
      output.part == Output::Part::packed ? &self.plan().packed->made[output.made] : nullptr;
  if (made != nullptr && made->kind == PackedForm::Made::Kind::cumulative_lengths) {
    throw Error(fmt::format(R"("{}" describes the batch's documents, and has no rows)", field));
  }
  if (made == nullptr && output.part != Output::Part::values) {
    throw Error(fmt::format(R"("{}" only describes the rows of "{}")", field, planned.name));
  }
  const std::vector<std::int64_t>& rows = index();
  std::vector<std::int64_t> shapes;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row] < 0) continue;
    const Shape& shape =
        made != nullptr ? made->row : self.batch().layout.type(output.field, row).shape;
    shapes.resize(rows.size() * shape.rank);
    const auto own = std::span(shapes).subspan(row * shape.rank, shape.rank);
    std::copy_n(shape.extents.begin(), shape.rank, own.begin());
    if (self.plan().layout_of(output) == Layout::nhwc) continue;
    std::ranges::rotate(own, own.end() - 1);
  }
  return shapes;
}

std::int64_t Batch::size() const { return std::ssize(index()); }
std::int64_t Batch::valid() const { return size() - std::ranges::count(index(), -1); }
const std::vector<std::int64_t>& Batch::index() const { return lease().batch().index; }
const std::vector<BadSample>& Batch::errors() const { return lease().batch().errors; }
std::int64_t Batch::epoch() const { return lease().batch().at.epoch; }
std::int64_t Batch::step() const { return lease().batch().at.step; }
State Batch::state() const { return lease().after().get(); }
DeferredState Batch::deferred_state() const { return lease().after(); }

}  // namespace stoker
