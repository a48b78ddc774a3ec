#include "capsule.hpp"

#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "gil.hpp"
#include "stoker/dlpack.hpp"

namespace stoker::python {
namespace {

constexpr std::uint64_t kIsCopied = 2;

// DLPack's two envelopes. nanobind declares only the tensor inside them.
struct PlainEnvelope {
  nb::dlpack::dltensor tensor;
  void* owner;
  void (*release)(PlainEnvelope*);

  static constexpr const char* kName = "dltensor";
};

struct VersionedEnvelope {
  std::uint64_t version;
  void* owner;
  void (*release)(VersionedEnvelope*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;

  static constexpr const char* kName = "dltensor_versioned";
};

struct Release {
  void operator()(auto* envelope) const { envelope->release(envelope); }
};

template <class Envelope>
using Export = std::unique_ptr<Envelope, Release>;

/// Copies `original` with another shape and row-major strides. `owner` keeps the memory alive.
template <class Envelope>
Export<Envelope> reshaped(const Envelope& original, std::vector<std::int64_t> shape,
                          std::shared_ptr<void> owner) {
  struct Held {
    std::shared_ptr<void> owner;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;
    Envelope envelope;
  };
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t i = shape.size() - 1; i-- > 0;) strides[i] = strides[i + 1] * shape[i + 1];
  auto* const held = new Held{std::move(owner), std::move(shape), std::move(strides), original};
  Envelope& envelope = held->envelope;
  envelope.tensor.ndim = static_cast<std::int32_t>(held->shape.size());
  envelope.tensor.shape = held->shape.data();
  envelope.tensor.strides = held->strides.data();
  envelope.owner = held;
  envelope.release = [](Envelope* self) { delete static_cast<Held*>(self->owner); };
  return Export<Envelope>(&envelope);
}

template <class Envelope>
nb::object wrap(Export<Envelope> envelope) {
  // A consumer renames the capsule as it takes the tensor.
  PyObject* const capsule = PyCapsule_New(envelope.get(), Envelope::kName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Envelope::kName) == 0) return;
    Release()(static_cast<Envelope*>(PyCapsule_GetPointer(self, Envelope::kName)));
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = envelope.release();
  return nb::steal(capsule);
}

template <class Envelope>
nb::object capsule_of(void* exported, const Batch& batch, std::string_view field, bool copied) {
  Export<Envelope> original(static_cast<Envelope*>(exported));
  if (!copied) return wrap(std::move(original));
  const auto bytes =
      without_gil([&] { return std::make_shared<std::vector<std::byte>>(batch.to_host(field)); });
  Export<Envelope> copy = reshaped(*original, batch[field].shape(), bytes);
  copy->tensor.data = bytes->data();
  copy->tensor.device = {nb::device::cpu::value, 0};
  if constexpr (requires { copy->flags; }) copy->flags |= kIsCopied;
  return wrap(std::move(copy));
}

}  // namespace

nb::object make_capsule(const Batch& batch, std::string_view field, bool versioned, bool copied) {
  return versioned ? capsule_of<VersionedEnvelope>(to_dlpack_versioned(batch, field), batch, field,
                                                   copied)
                   : capsule_of<PlainEnvelope>(to_dlpack(batch, field), batch, field, copied);
}

nb::object Loan::capsule(std::string_view field) const {
  const Export<PlainEnvelope> original(reinterpret_cast<PlainEnvelope*>(to_dlpack(*hold_, field)));
  return wrap(reshaped(*original, {(*hold_)[field].size()}, hold_));
}

}  // namespace stoker::python
