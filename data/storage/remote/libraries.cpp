#include "data/storage/remote/libraries.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <memory>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

class SharedLibrary {
 public:
  SharedLibrary(const char* file, const char* package)
      : file_(file), handle_(::dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    throw LastingFault(fmt::format("reading a URL takes {} (install the package {}): {}", file,
                                   package, ::dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    if (void* const symbol = ::dlsym(handle_, name)) return reinterpret_cast<Function*>(symbol);
    throw LastingFault(fmt::format("{} is too old to read a URL: it lacks {}", file_, name));
  }

 private:
  const char* file_;
  void* handle_;
};

#define STOKER_FIND(library, name) (library).find<decltype(name)>(#name)

const SharedLibrary& libcrypto() {
  static const SharedLibrary library("libcrypto.so.3", "libssl3");
  return library;
}

Curl load_curl() {
  const SharedLibrary library("libcurl.so.4", "libcurl4");
  if (STOKER_FIND(library, curl_global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    throw LastingFault("libcurl cannot start");
  }
  return {
      STOKER_FIND(library, curl_easy_init),        STOKER_FIND(library, curl_easy_setopt),
      STOKER_FIND(library, curl_easy_getinfo),     STOKER_FIND(library, curl_easy_perform),
      STOKER_FIND(library, curl_easy_strerror),    STOKER_FIND(library, curl_easy_cleanup),
      STOKER_FIND(library, curl_slist_append),     STOKER_FIND(library, curl_slist_free_all),
      STOKER_FIND(library, curl_multi_init),       STOKER_FIND(library, curl_multi_setopt),
      STOKER_FIND(library, curl_multi_add_handle), STOKER_FIND(library, curl_multi_remove_handle),
      STOKER_FIND(library, curl_multi_perform),    STOKER_FIND(library, curl_multi_info_read),
      STOKER_FIND(library, curl_multi_poll),       STOKER_FIND(library, curl_multi_wakeup),
      STOKER_FIND(library, curl_getdate)};
}

const EVP_MD* sha256_method() {
  static const EVP_MD* const method = STOKER_FIND(libcrypto(), EVP_sha256)();
  return method;
}

const unsigned char* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* unsigned_room(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

template <class T, class Free>
std::unique_ptr<T, Free> owned_with(T* pointer, Free free) {
  return {pointer, free};
}

constexpr std::size_t kSha256Bytes = 32;

}  // namespace

const Curl& libcurl() {
  static const Curl functions = load_curl();
  return functions;
}

std::string sha256(std::string_view message) {
  static const auto digest = STOKER_FIND(libcrypto(), EVP_Digest);
  std::string result(kSha256Bytes, 0);
  if (digest(message.data(), message.size(), unsigned_room(result), nullptr, sha256_method(),
             nullptr) != 1) {
    throw LastingFault("OpenSSL cannot compute SHA-256");
  }
  return result;
}

std::string hmac_sha256(std::string_view key, std::string_view message) {
  static const auto hmac = STOKER_FIND(libcrypto(), HMAC);
  std::string result(kSha256Bytes, 0);
  if (hmac(sha256_method(), key.data(), static_cast<int>(key.size()), unsigned_bytes(message),
           message.size(), unsigned_room(result), nullptr) == nullptr) {
    throw LastingFault("OpenSSL cannot compute an HMAC");
  }
  return result;
}

std::string rsa_signature(std::string_view pem_key, std::string_view message) {
  const SharedLibrary& crypto = libcrypto();
  const auto text = owned_with(
      STOKER_FIND(crypto, BIO_new_mem_buf)(pem_key.data(), static_cast<int>(pem_key.size())),
      STOKER_FIND(crypto, BIO_free));
  // With no password, OpenSSL would ask for one on the terminal.
  std::string password;
  const auto key = owned_with(
      STOKER_FIND(crypto, PEM_read_bio_PrivateKey)(text.get(), nullptr, nullptr, password.data()),
      STOKER_FIND(crypto, EVP_PKEY_free));
  const auto context =
      owned_with(STOKER_FIND(crypto, EVP_MD_CTX_new)(), STOKER_FIND(crypto, EVP_MD_CTX_free));
  std::string signature(2048, 0);
  std::size_t size = signature.size();
  if (!key || !context ||
      STOKER_FIND(crypto, EVP_DigestSignInit)(context.get(), nullptr, sha256_method(), nullptr,
                                              key.get()) != 1 ||
      STOKER_FIND(crypto, EVP_DigestSign)(context.get(), unsigned_room(signature), &size,
                                          unsigned_bytes(message), message.size()) != 1) {
    throw LastingFault("its private_key is not an RSA key in PEM");
  }
  signature.resize(size);
  return signature;
}

#undef STOKER_FIND

}  // namespace stoker
