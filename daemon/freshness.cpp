#include "daemon/freshness.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <thread>

#include "base/system/listing_stamps.hpp"

namespace stoker::daemon {
namespace {

constexpr eventfd_t kFresh = 1;
constexpr eventfd_t kStale = 2;
constexpr double kLongestCheck = 3600;

}  // namespace

FreshnessCheck::FreshnessCheck(EventLoop& loop, std::shared_ptr<const Segment> stamps,
                               double timeout, std::function<void(bool fresh)> on_result)
    : result_(std::make_shared<const Descriptor>(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))),
      deadline_(loop, [on_result] { on_result(false); }),
      watch_(loop, result_->get(), [fd = result_->get(), on_result = std::move(on_result)] {
        eventfd_t result = 0;
        if (::eventfd_read(fd, &result) == 0) on_result(result == kFresh);
      }) {
  deadline_.fire_within(std::min(timeout, kLongestCheck));
  std::thread([result = result_, stamps = std::move(stamps)] {
    try {
      ::eventfd_write(result->get(), stamps_match(stamps->bytes()) ? kFresh : kStale);
    } catch (const std::exception&) {
      ::eventfd_write(result->get(), kStale);
    }
  }).detach();
}

}  // namespace stoker::daemon
