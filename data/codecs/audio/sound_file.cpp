#include "data/codecs/audio/sound_file.hpp"

#ifdef STOKER_WITH_SNDFILE

#include <fmt/core.h>
#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <new>
#include <utility>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"

namespace stoker {
namespace {

class LibsndFile final : public SoundFile {
 public:
  explicit LibsndFile(const SoundStream& stream) : file_(stream.bytes), format_(stream.format) {
    // libsndfile keeps the reason for a failure to open in a global.
    static std::mutex opening;
    const std::scoped_lock lock(opening);
    SF_VIRTUAL_IO calls{on_size, on_seek, on_read, nullptr, on_tell};
    errno = 0;
    sound_.reset(sf_open_virtual(&calls, SFM_READ, &info_, this));
    if (!sound_ && sf_error(nullptr) != SF_ERR_UNRECOGNISED_FORMAT) {
      throw_failure("cannot be decoded");
    }
  }

  [[nodiscard]] bool is_recognised() const { return sound_ != nullptr; }

  [[nodiscard]] AudioInfo info() const override {
    return {info_.frames, info_.channels, info_.samplerate};
  }

  std::int64_t read(std::span<float> out) override {
    // A damaged block of ADPCM may be counted as read, though part of it was not written.
    std::ranges::fill(out, 0.0F);
    errno = 0;
    const sf_count_t frames =
        sf_readf_float(sound_.get(), out.data(), std::ssize(out) / info_.channels);
    if (sf_error(sound_.get()) != SF_ERR_NO_ERROR) throw_failure("is cut short or damaged");
    return frames;
  }

 private:
  [[noreturn]] void throw_failure(std::string_view problem) const {
    if (errno == ENOMEM) throw std::bad_alloc();  // No fault of the file's.
    std::string_view reason = sf_strerror(sound_.get());
    if (reason.starts_with("Error : ")) reason.remove_prefix(8);
    if (reason.ends_with('.')) reason.remove_suffix(1);
    throw BadData(fmt::format("the {} {}: {}", format_, problem, reason));
  }

  static LibsndFile& from(void* self) { return *static_cast<LibsndFile*>(self); }
  static sf_count_t on_size(void* self) { return std::ssize(from(self).file_); }
  static sf_count_t on_tell(void* self) { return from(self).position_; }

  static sf_count_t on_seek(sf_count_t offset, int whence, void* self) {
    // Hide the size of an MP3. Without a Xing header, libmpg123 would use it to guess the length
    // from the first frame's bit rate, and libsndfile would stop reading there.
    if (whence == SEEK_END && from(self).format_ == "MP3") return -1;
    sf_count_t base = 0;
    if (whence == SEEK_CUR) base = on_tell(self);
    if (whence == SEEK_END) base = on_size(self);
    if (offset < -base || offset > SF_COUNT_MAX - base) return -1;
    return from(self).position_ = base + offset;
  }

  static sf_count_t on_read(void* out, sf_count_t size, void* self) {
    LibsndFile& sound = from(self);
    const auto copied =
        static_cast<sf_count_t>(part_of(sound.file_, static_cast<std::uint64_t>(sound.position_))
                                    .copy(static_cast<char*>(out),
                                          static_cast<std::size_t>(std::max<sf_count_t>(size, 0))));
    sound.position_ += copied;
    return copied;
  }

  std::string_view file_;
  std::string_view format_;
  sf_count_t position_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<SoundFile> open_sound_file(const SoundStream& stream) {
  auto sound = std::make_unique<LibsndFile>(stream);
  if (!sound->is_recognised()) return nullptr;
  return sound;
}

void describe_sound_formats(std::vector<std::string>& descriptions) {
  constexpr auto kFormats =
      std::to_array<std::pair<std::string_view, int>>({{"WAV", SF_FORMAT_WAV},
                                                       {"FLAC", SF_FORMAT_FLAC},
                                                       {"MP3", SF_FORMAT_MPEG},
                                                       {"Ogg", SF_FORMAT_OGG},
                                                       {"AIFF", SF_FORMAT_AIFF}});
  std::string library = sf_version_string();  // "libsndfile-1.2.0"
  std::ranges::replace(library, '-', ' ');
  for (const auto& [name, format] : kFormats) {
    SF_FORMAT_INFO info{format, nullptr, nullptr};
    if (sf_command(nullptr, SFC_GET_FORMAT_INFO, &info, sizeof info) != 0) continue;
    descriptions.push_back(fmt::format("{} ({})", name, library));
  }
}

}  // namespace stoker

#else

#include "data/codecs/content.hpp"

namespace stoker {

std::unique_ptr<SoundFile> open_sound_file(const SoundStream& /*stream*/) {
  refuse_without("sound", "libsndfile1-dev");
}

void describe_sound_formats(std::vector<std::string>& /*descriptions*/) {}

}  // namespace stoker

#endif
