#include "report/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"

namespace stepsim::report {
namespace {

constexpr std::string_view bold = "\033[1m";
constexpr std::string_view bold_red = "\033[1;31m";
constexpr std::string_view plain = "\033[0m";

std::size_t columns(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::string element(std::string_view tag, std::string_view text, std::string_view attributes = {}) {
  std::string escaped;
  for (const char each : text) {
    if (each == '&' || each == '<' || each == '>') {
      escaped += fmt::format("&#{};", static_cast<int>(each));
    } else {
      escaped += each;
    }
  }
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, escaped);
}

std::string table_element(const std::vector<Page::Row>& rows) {
  std::string text = "<table>\n";
  for (const Page::Row& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row) text += element("td", cell);
    text += "</tr>\n";
  }
  return text + "</table>\n";
}

}  // namespace

void Page::answer(std::string_view sentence, bool bad_news) {
  if (colour_ == Colour::html) {
    text_ += element("h1", sentence, bad_news ? R"( class="bad")" : "");
    return;
  }
  wrap("", sentence, bad_news ? bold_red : bold);
}

void Page::heading(std::string_view title) {
  if (!text_.empty()) gap();
  if (colour_ == Colour::html) {
    text_ += element("h2", title);
    return;
  }
  wrap("", title, bold);
}

void Page::paragraph(std::string_view text, std::size_t indent) {
  if (colour_ == Colour::html) {
    text_ += element("p", text, indent > 2 ? R"( class="indented")" : "");
    return;
  }
  wrap(std::string(indent, ' '), text);
}

void Page::bullets(const std::vector<std::string>& sentences) {
  if (colour_ == Colour::html) {
    text_ += "<ul>";
    for (const std::string& sentence : sentences) text_ += element("li", sentence);
    text_ += "</ul>";
    return;
  }
  for (const std::string& sentence : sentences) wrap("  - ", sentence);
}

void Page::verbatim(std::string_view lines) {
  if (colour_ == Colour::html) {
    text_ += element("pre", lines);
    return;
  }
  text_ += lines;
}

void Page::table(const std::vector<Row>& rows) {
  if (colour_ == Colour::html) {
    text_ += table_element(rows);
    return;
  }
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columns(row[i]));
  }
  for (const Row& row : rows) {
    std::string line = "  ";
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      line.append(row[i]).append(widths[i] - columns(row[i]) + 2, ' ');
    }
    const auto is_too_long = [&](const std::string& word) {
      return columns(line) + columns(word) > width;
    };
    if (row.size() > 1 && std::ranges::any_of(split(row.back(), " \n"), is_too_long)) {
      wrap(line, "");
      line.assign(widths.front() + 4, ' ');
    }
    wrap(line, row.back());
  }
}

void Page::wrap(std::string line, std::string_view text, std::string_view style) {
  const std::size_t indent = columns(line);
  const auto finish_line = [&] {
    line.erase(line.find_last_not_of(' ') + 1);
    if (colour_ == Colour::on && !style.empty()) {
      text_.append(style).append(line).append(plain);
    } else {
      text_ += line;
    }
    text_ += '\n';
    line.assign(indent, ' ');
  };
  for (const std::string& word : split(text, " \n")) {
    if (columns(line) > indent && columns(line) + columns(word) > width) finish_line();
    line.append(word) += ' ';
  }
  finish_line();
}

}  // namespace stepsim::report
