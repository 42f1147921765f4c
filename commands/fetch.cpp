#include "commands/fetch.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "calibrate/child.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/model.hpp"
#include "formats/model_caches.hpp"
#include "formats/paths.hpp"

namespace stepsim::commands {
namespace {

using formats::Field;
using formats::quote;

constexpr const char* other_way = "give the path to its config.json";

struct Reply {
  std::string status;
  std::string body;
};

Reply download(const Field& model, const std::string& url, const std::string& token,
               const Progress& progress) {
  // The token goes through standard input, since anyone can read a command line. curl does not
  // pass it on when it is redirected to another host.
  const auto curl = calibrate::Child::start({"curl",
                                             "--disable",
                                             "--silent",
                                             "--show-error",
                                             "--location",
                                             "--globoff",
                                             "--proto",
                                             "=http,https",
                                             "--connect-timeout",
                                             "15",
                                             "--max-time",
                                             "60",
                                             "--max-filesize",
                                             "16000000",
                                             "--header",
                                             "@-",
                                             "--write-out",
                                             "%{http_code}",
                                             "--url",
                                             url});
  if (!curl)
    model.refuse("--fetch needs the program curl", "install it, or " + std::string(other_way));
  if (!token.empty()) curl->tell("Authorization: Bearer " + token + '\n');
  const std::optional<int> status =
      curl->finish(Seconds{70}, [&] { progress("fetching config.json", 0); });
  const std::string& output = curl->output();
  if (status != 0 || output.size() < 3) {
    model.refuse(
        fmt::format("{} could not be fetched: {}", url, trimmed(curl->errors())),
        "set HF_ENDPOINT to a mirror that this machine reaches, or " + std::string(other_way));
  }
  return {output.substr(output.size() - 3), output.substr(0, output.size() - 3)};
}

/// The Hub answers 401 alike for a model that is private and for one that does not exist.
[[noreturn]] void refuse(const Field& model, const Reply& reply, const std::string& page,
                         bool has_token) {
  const std::string name = quote(model.name());
  const std::string body = lower_case(reply.body);
  const char* const token =
      has_token ? "check that HF_TOKEN may read it" : "set HF_TOKEN to a token of your account";
  const bool says_gated =
      body.find("gated") != std::string::npos || body.find("restricted") != std::string::npos;
  if (reply.status == "403" || (reply.status == "401" && says_gated)) {
    model.refuse(name + " is gated",
                 fmt::format("accept its terms at {} and {}; or {}", page, token, other_way));
  }
  if (reply.status == "401") {
    model.refuse(name + " is not on the Hub, or is private or gated",
                 fmt::format("check its name; if that is right, {}", token));
  }
  if (reply.status == "404") {
    model.refuse(name + " is not on the Hub, or has no config.json",
                 "check its name; for an adapter or a GGUF file, name the base model");
  }
  model.refuse(fmt::format("{} answered with HTTP status {}", page, reply.status),
               "try again later, or " + std::string(other_way));
}

bool is_config(const std::string& text) {
  try {
    return formats::parse_json(text, {}).map() != nullptr;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void fetch_config(const formats::Node& model, const Progress& progress) {
  if (!formats::needs_download(model)) return;
  const Field field{model, "model"};
  std::string endpoint = formats::variable_or("HF_ENDPOINT", "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string page = endpoint + '/' + field.name();
  const std::string token = joined(split(formats::variable_or("HF_TOKEN", ""), " \t\r\n"), "");

  const Reply reply = download(field, page + "/resolve/main/config.json", token, progress);
  if (reply.status != "200") refuse(field, reply, page, !token.empty());
  if (!is_config(reply.body))
    field.refuse(page + " sent something other than a config.json", "check HF_ENDPOINT");

  const std::filesystem::path path = formats::fetched_config(field.name());
  std::error_code reported_by_writing;
  std::filesystem::create_directories(path.parent_path(), reported_by_writing);
  formats::write_file(path, reply.body);
}

}  // namespace stepsim::commands
