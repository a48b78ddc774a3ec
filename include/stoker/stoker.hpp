#pragma once

// The whole public interface, but for <stoker/torch.hpp>, which needs LibTorch.
// docs/reference/compatibility.md says what later releases keep.

#include "stoker/arguments.hpp"
#include "stoker/batch.hpp"
#include "stoker/batch_ops.hpp"
#include "stoker/catalog.hpp"
#include "stoker/check.hpp"
#include "stoker/daemon.hpp"
#include "stoker/datum.hpp"
#include "stoker/device.hpp"
#include "stoker/dlpack.hpp"
#include "stoker/dtype.hpp"
#include "stoker/errors.hpp"
#include "stoker/extension.hpp"
#include "stoker/faults.hpp"
#include "stoker/loader.hpp"
#include "stoker/ops.hpp"
#include "stoker/options.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/random.hpp"
#include "stoker/sources.hpp"
#include "stoker/state.hpp"
#include "stoker/stats.hpp"
#include "stoker/system.hpp"
#include "stoker/tensor.hpp"
#include "stoker/worker.hpp"
