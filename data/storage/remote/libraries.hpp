#pragma once

// libcurl and OpenSSL's libcrypto, loaded when the first URL is read. libcurl brings some thirty
// libraries with it, which would slow the start of every worker, and have to be put in the wheel.

#include <curl/curl.h>

#include <string>
#include <string_view>

namespace stoker {

struct Curl {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
  decltype(&curl_multi_init) multi_init;
  decltype(&curl_multi_setopt) multi_setopt;
  decltype(&curl_multi_add_handle) multi_add_handle;
  decltype(&curl_multi_remove_handle) multi_remove_handle;
  decltype(&curl_multi_perform) multi_perform;
  decltype(&curl_multi_info_read) multi_info_read;
  decltype(&curl_multi_poll) multi_poll;
  decltype(&curl_multi_wakeup) multi_wakeup;
  decltype(&curl_getdate) getdate;
};

// These throw LastingFault if their library is not installed.

const Curl& libcurl();

std::string sha256(std::string_view message);
std::string hmac_sha256(std::string_view key, std::string_view message);

/// An RSASSA-PKCS1-v1_5 signature with SHA-256. Throws LastingFault if the key is not one in PEM.
std::string rsa_signature(std::string_view pem_key, std::string_view message);

}  // namespace stoker
