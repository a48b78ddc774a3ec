// The layouts here are DLPack's binary interface (https://dmlc.github.io/dlpack). Debian 12 and
// Ubuntu 24.04 have only a header that is older than the versioned form.

#include "stoker/dlpack.hpp"

#include <cstdint>
#include <vector>

#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

enum class DlDevice : std::int32_t { cpu = 1, cuda = 2 };
enum class DlKind : std::uint8_t { integer = 0, natural = 1, ieee_float = 2, brain_float = 4 };

struct DlTensor {
  void* data;
  DlDevice device = DlDevice::cpu;
  std::int32_t ordinal;
  std::int32_t axes;
  DlKind kind;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t offset;
};

struct DlPlain {
  DlTensor tensor;
  void* owner;
  void (*release)(DlPlain*);
};

struct DlVersioned {
  std::uint32_t major_version = 1;
  std::uint32_t minor_version = 0;
  void* owner;
  void (*release)(DlVersioned*);
  std::uint64_t flags = 0;
  DlTensor tensor;
};

DlKind kind_of(DType dtype) {
  if (is_integer(dtype)) return is_unsigned(dtype) ? DlKind::natural : DlKind::integer;
  return dtype == DType::bfloat16 ? DlKind::brain_float : DlKind::ieee_float;
}

template <class Form>
Form* export_as(const Batch& batch, std::string_view field) {
  // Consumers get the extents as writable memory, so each export has its own.
  struct Export {
    Batch hold;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;
    Form form{};
  };
  const Tensor& tensor = batch[field];
  auto* const made = new Export{batch.share(), tensor.shape(), tensor.strides()};
  const bool on_gpu = tensor.device().is_cuda();
  made->form.tensor = {.data = tensor.data(),
                       .device = on_gpu ? DlDevice::cuda : DlDevice::cpu,
                       .ordinal = on_gpu ? tensor.device().index() : 0,
                       .axes = static_cast<std::int32_t>(made->shape.size()),
                       .kind = kind_of(tensor.dtype()),
                       .bits = static_cast<std::uint8_t>(8 * size_of(tensor.dtype())),
                       .lanes = 1,
                       .shape = made->shape.data(),
                       .strides = made->strides.data(),
                       .offset = 0};
  made->form.owner = made;
  made->form.release = [](Form* form) { delete static_cast<Export*>(form->owner); };
  return &made->form;
}

}  // namespace

DLManagedTensor* to_dlpack(const Batch& batch, std::string_view field) {
  return reinterpret_cast<DLManagedTensor*>(export_as<DlPlain>(batch, field));
}

DLManagedTensorVersioned* to_dlpack_versioned(const Batch& batch, std::string_view field) {
  return reinterpret_cast<DLManagedTensorVersioned*>(export_as<DlVersioned>(batch, field));
}

}  // namespace stoker
