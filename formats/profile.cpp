#include "formats/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/cluster_keys.hpp"
#include "formats/catalog.hpp"
#include "formats/gpu.hpp"
#include "formats/json.hpp"
#include "formats/measured_rates.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

template <class T, class Write>
Node list_of(const std::vector<T>& items, Write write) {
  Node::List list;
  list.reserve(items.size());
  for (const T& item : items) list.push_back(write(item));
  return list;
}

Node reading_node(const Reading& reading) {
  Node::Map members{{"probe", name_of(reading.probe)}};
  const auto add = [&](bool wanted, const char* name, Node value) {
    if (wanted) members.emplace_back(name, std::move(value));
  };
  const auto [rows, columns, depth] = reading.shape;
  const auto per_second = [&](double amount) {
    return std::round(1000 * amount / reading.time.value()) / 1000;
  };
  add(!reading.variant.empty(), "variant", reading.variant);
  add(reading.node != 0, "node", reading.node);
  add(reading.nodes != 1, "nodes", reading.nodes);
  add(!reading.gpus.empty(), "gpus", Node::List(reading.gpus.begin(), reading.gpus.end()));
  add(reading.threads != 0, "threads", reading.threads);
  add(reading.bytes > Bytes{}, "bytes", reading.bytes.value());
  add(rows != 0, "shape", Node::List{rows, columns, depth});
  add(reading.overlapped, "overlapped", true);
  add(reading.setup != 0, "setup", reading.setup);
  add(true, "time_s", reading.time.value());
  add(rows != 0, "tflops", per_second(2e-12 * rows * columns * depth));
  add(rows == 0 && reading.bytes > Bytes{}, "gbps", per_second(reading.bytes.value() / 1e9));
  add(true, "spread", reading.spread);
  add(true, "source", reading.source);
  return members;
}

std::string text_under(const Node& parent, std::string_view name) {
  const Node* const found = parent.find(name);
  return found && found->text() ? *found->text() : "";
}

std::vector<std::string> texts_under(const Node& parent, std::string_view name) {
  std::vector<std::string> texts;
  for (const Node& item : items_under(parent, name))
    texts.push_back(item.text() ? *item.text() : Field{item, name}.name());
  return texts;
}

Reading read_reading(const Node& node, int setups) {
  const auto count = [&](std::string_view name, Limits limits) {
    return node.find(name) ? required(node, name, limits).whole_number()
                           : static_cast<int>(limits.low);
  };
  const auto amount = [&](std::string_view name) {
    return node.find(name) ? required(node, name, {0, 1e15}).number() : 0;
  };
  Reading reading{.probe = required(node, "probe").choice<Probe>(),
                  .variant = text_under(node, "variant"),
                  .node = count("node", {0, 1e5}),
                  .nodes = count("nodes", {1, 1e5}),
                  .threads = count("threads", {0, 1e5}),
                  .bytes = Bytes{amount("bytes")},
                  .overlapped = node.find("overlapped") && required(node, "overlapped").boolean(),
                  .time = Seconds{required(node, "time_s", {1e-12, 1e9}).number()},
                  .spread = amount("spread"),
                  .source = text_under(node, "source"),
                  .setup = count("setup", {0, std::max(setups - 1.0, 0.0)})};
  for (const Node& gpu : items_under(node, "gpus"))
    reading.gpus.push_back(Field{gpu, "gpus", {0, 127}}.whole_number());
  if (const std::span<const Node> shape = items_under(node, "shape"); !shape.empty()) {
    if (shape.size() != 3) required(node, "shape").refuse("is rows, columns and depth", "");
    const auto side = [&](int i) { return Field{shape[i], "shape", {1, 1e9}}.whole_number(); };
    reading.shape = {side(0), side(1), side(2)};
  }
  return reading;
}

Node residuals_node(const Residuals& residuals) {
  return Node::Map{{"what", residuals.what},         {"setup", residuals.setup},
                   {"readings", residuals.readings}, {"median_error", residuals.median},
                   {"worst_error", residuals.worst}, {"catalog_error", residuals.catalog}};
}

Node log_node(const LogRecord& log) {
  return Node::Map{{"source", log.source},
                   {"kind", log.kind},
                   {"facts", parse_json(log.facts, Place::named(log.source))}};
}

Node left_out_node(const LeftOut& left_out) {
  return Node::Map{{"what", left_out.what}, {"reason", left_out.reason}};
}

}  // namespace

Node profile_node(const FittedProfile& fitted) {
  const Profile& profile = fitted.profile;
  return Node::Map{{"format", profile_format},
                   {"cluster", cluster_node(fitted.cluster)},
                   {"inferred", text_list(fitted.inferred)},
                   {"warnings", text_list(profile.warnings)},
                   {"notes", text_list(fitted.notes)},
                   {"left_out", list_of(profile.left_out, left_out_node)},
                   {"measured", measured_node(fitted.measured)},
                   {"residuals", list_of(fitted.residuals, residuals_node)},
                   {"node_names", text_list(profile.node_names)},
                   {"setups", list_of(profile.setups, cluster_node)},
                   {"logs", list_of(profile.logs, log_node)},
                   {"readings", list_of(profile.readings, reading_node)}};
}

bool is_profile(const Node& file) {
  return file.find("format") && file.find("cluster") && !file.find("model");
}

void check_profile(const Node& file) {
  // A later format need not have `cluster`.
  if (const Node* format = file.find("format");
      format && format->number() && *format->number() > profile_format) {
    Field{*format, "format"}.refuse(
        fmt::format("this profile is of format {}, and this stepsim reads up to format {}",
                    format->description(), profile_format),
        "upgrade stepsim, or make the profile anew with this release");
  }
  if (!is_profile(file) || !file.find("cluster")->map()) {
    Field{file}.refuse("this is not a profile of a machine",
                       "make one with `stepsim calibrate --output machine.json`, and add "
                       "`--from LOG` to make it from another tool's output");
  }
  static_cast<void>(required(file, "format", {1, profile_format}).whole_number());
}

Profile read_profile(const Node& file) {
  check_profile(file);
  const std::vector<std::string> inferred = texts_under(file, "inferred");
  const auto is_inferred = [&](std::string_view key) {
    return std::ranges::count(inferred, key) > 0;
  };
  Profile profile{.cluster = without(read_cluster(required(file, "cluster").node), is_inferred),
                  .node_names = texts_under(file, "node_names"),
                  .warnings = texts_under(file, "warnings")};
  for (const Node& setup : items_under(file, "setups"))
    profile.setups.push_back(read_cluster(setup));
  for (const Node& reading : items_under(file, "readings"))
    profile.readings.push_back(read_reading(reading, static_cast<int>(profile.setups.size())));
  for (const Node& item : items_under(file, "left_out"))
    profile.left_out.push_back({text_under(item, "what"), text_under(item, "reason")});
  for (const Node& log : items_under(file, "logs")) {
    profile.logs.push_back({text_under(log, "source"), text_under(log, "kind"),
                            json_text(required(log, "facts").node, Layout::one_line)});
  }
  return profile;
}

std::optional<Gpu> gpu_called(std::string_view name) {
  const Catalog::Row* const row = gpu_catalog().find(name);
  if (!row) return {};
  const Node known = row->name;
  return read_gpu({known, "cluster.gpu"});
}

}  // namespace stepsim::formats
