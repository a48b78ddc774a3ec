#pragma once

// The whole public interface.

#include "stoker/arguments.hpp"
#include "stoker/batch.hpp"
#include "stoker/check.hpp"
#include "stoker/device.hpp"
#include "stoker/dtype.hpp"
#include "stoker/errors.hpp"
#include "stoker/loader.hpp"
#include "stoker/ops.hpp"
#include "stoker/options.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/sources.hpp"
#include "stoker/state.hpp"
#include "stoker/stats.hpp"
#include "stoker/system.hpp"
#include "stoker/tensor.hpp"
