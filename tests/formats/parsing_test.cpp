#include <doctest/doctest.h>
#include <fmt/format.h>

#include "tests/formats/reading.hpp"

using namespace stepsim::formats;

TEST_CASE("JSON and YAML give the same tree, however the file was saved") {
  const std::string clean = R"({"a":{"b":[1,2.5,1000000000],"c":"4"},"d":null,"e":true})";
  CHECK(one_line(json(clean)) == clean);
  CHECK(one_line(json("\xEF\xBB\xBF// mine\r\n" + clean + "\r\n")) == clean);
  CHECK(one_line(yaml("a:\n  b: [1, 2.5, 1e9]\n  c: '4'\nd:\ne: True\n")) == clean);
  CHECK(one_line(yaml("\xEF\xBB\xBF---\r\na:\r\n  b: [1, 2.5, 1_000_000_000]\r\n  c: \"4\"\r\nd: "
                      "~\r\ne: true\r\n")) == clean);
  CHECK(one_line(yaml("{a: {b: [1, 2.5, 1e9], c: '4'}, d: null, e: true}")) == clean);
}

TEST_CASE("each value knows the line of its key") {
  const Node from_json = json("{\n\"a\": 1\n,\"b\":\n [\n 2\n ,\n 3]}");
  CHECK(from_json.find("a")->place.text() == "job.json:2");
  CHECK(from_json.find("b")->place.text() == "job.json:3");
  CHECK(from_json.find("b")->list()->at(0).place.line == 5);
  CHECK(from_json.find("b")->list()->at(1).place.line == 7);
  CHECK(yaml("# note\r\na:\r\n\r\n  b: 1\r\n").find("a")->find("b")->place.text() == "job.yaml:4");
}

TEST_CASE("Python's NaN and Infinity are read, and text that holds them is left alone") {
  CHECK(one_line(json(R"({"a": [0.5, Infinity, -Infinity, NaN], "b": "x \" NaN \\", "c": NaN})")) ==
        R"({"a":[0.5,"Infinity","-Infinity","NaN"],"b":"x \" NaN \\","c":"NaN"})");
  CHECK(one_line(json("{ // a 19\" rack\n\"a\": \"NaN\", /* \" */ \"b\": NaN}")) ==
        R"({"a":"NaN","b":"NaN"})");
}

TEST_CASE("aliases and merge keys are expanded") {
  CHECK(one_line(yaml("- &base {a: 1, b: 2}\n- {<<: *base, b: 3}\n- *base")) ==
        R"([{"a":1,"b":2},{"b":3,"a":1},{"a":1,"b":2}])");
}

TEST_CASE("broken files are refused at their line") {
  CHECK(refusal([] { return json("{\"a\": 1,\n\"vocab_size\": 50,257}"); }) ==
        "job.json:2: not valid JSON: unexpected number literal; expected string literal\n"
        "  check the commas, quotes and brackets, and that the file is saved as UTF-8");
  CHECK(refusal([] { return yaml("a: 1\nb: c: 2\n"); }) ==
        "job.yaml:2: not valid YAML: illegal map value\n"
        "  check the brackets, the indentation, and the space after each colon");
  CHECK(refusal([] { return yaml("a:\n\tb: 2\n"); }) ==
        "job.yaml:2: not valid YAML: illegal map value\n  indent with spaces, not tabs");
  CHECK(refusal([] { return yaml("a:\n  b: 1\n  b: 2"); }) ==
        "job.yaml:3: a.b: is given twice, first on line 2\n  keep one");
  CHECK(refusal([] { return json("{\"b\": 1,\n\"b\": 2}"); }) ==
        "job.json:2: b: is given twice, first on line 1\n  keep one");
  CHECK(refusal([] { return yaml("a: 1\n---\nb: 2"); }) ==
        "job.yaml:3: more follows the end of the YAML document\n  remove it; for several "
        "scenarios, write a list");
  CHECK(refusal([] { return yaml("a: &a [*a]"); }) ==
        "job.yaml:1: an alias is used inside the value that it names\n  remove it");
  CHECK(refusal([] { return read_file("no/such.yaml"); }) ==
        "no/such.yaml: cannot be read: No such file or directory");
  CHECK(refusal([] { return read_file("tests"); }) == "tests: cannot be read: Is a directory");
}

TEST_CASE("64 levels are read and 65 refused, also where aliases make them") {
  const auto nest = [](int levels, const std::string& core) {
    return std::string(levels, '[') + core + std::string(levels, ']');
  };
  const std::string too_deep =
      ": the input is nested over 64 levels deep\n  a scenario needs only a few; is this the right "
      "file?";
  CHECK(json(nest(64, "1")).list());
  CHECK(refusal([&] { return json(nest(65, "1")); }) == "job.json:1" + too_deep);
  CHECK(refusal([] { return yaml("a: " + std::string(8'000'000, '[')); }) ==
        "job.yaml:1" + too_deep);
  CHECK(yaml("a: " + nest(63, "x")).map());
  CHECK(refusal([&] { return yaml("a: " + nest(64, "x")); }) == "job.yaml:1" + too_deep);
  CHECK(yaml("a: &a " + nest(40, "x") + "\nb: " + nest(23, "*a")).map());
  CHECK(refusal([&] { return yaml("a: &a " + nest(40, "x") + "\nb: " + nest(24, "*a")); }) ==
        "job.yaml:2" + too_deep);
}

TEST_CASE("a billion laughs are refused") {
  // Level n holds 10^n texts of four bytes, so level 8, on line 9, is the first over 64 MB.
  std::string text = "l0: &l0 lol\n";
  for (int level = 1; level <= 9; ++level) {
    text += fmt::format("l{0}: &l{0} [{1},{1},{1},{1},{1},{1},{1},{1},{1},{1}]\n", level,
                        fmt::format("*l{}", level - 1));
  }
  CHECK(refusal([&] { return yaml(text); }) ==
        "job.yaml:9: the input is over 64 MB with its aliases expanded\n  use fewer aliases, or "
        "split it into several files");
}
