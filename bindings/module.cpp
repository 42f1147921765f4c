// stepsim._core: what the package needs of C++. stepsim/_core.pyi describes it.

#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bindings/calls.hpp"
#include "bindings/task.hpp"
#include "bindings/values.hpp"
#include "commands/captured.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/key_names.hpp"
#include "formats/sweep.hpp"
#include "report/error.hpp"
#include "report/key_reference.hpp"

namespace stepsim::bindings {
namespace {

namespace py = pybind11;
using commands::Answer;
using formats::Node;

py::object python_error(const InputError& error) {
  return py::module_::import("stepsim._errors")
      .attr("reworded")(python_text(error.key()), python_text(error.problem()),
                        python_text(error.fix()), python_text(error.place()));
}

void translate_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const InputError& error) {
    const py::object raised = python_error(error);
    PyErr_SetObject(py::type::handle_of(raised).ptr(), raised.ptr());
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

/// A task, and what turns its outcome into Python's objects.
struct Running {
  std::shared_ptr<Task> task;
  std::function<py::object()> outcome;
};

template <class Work, class Convert>
Running start_task(Work work, Convert convert) {
  const auto made = std::make_shared<decltype(work(Progress{}))>();
  return {std::make_shared<Task>([made, work](const Progress& progress) {
            try {
              *made = work(progress);
            } catch (const InputError&) {
              throw;
            } catch (const Interrupted&) {
              throw;
            } catch (const std::exception& error) {
              throw std::runtime_error(report::failure_text(error));
            }
          }),
          [made, convert]() -> py::object { return convert(*made); }};
}

Running start_call(const Value& call) {
  return start_task(
      [node = call.node](const Progress& progress) { return answer_call(node, progress); },
      [](const Answer& answer) { return py::cast(answer); });
}

py::list python_rows(std::vector<commands::SweepRow>& rows) {
  py::list all;
  for (commands::SweepRow& row : rows) {
    all.append(py::make_tuple(
        row.request, row.error ? python_error(*row.error) : py::cast(std::move(row.answer))));
  }
  return all;
}

Running start_sweep(const py::list& values, const Value& grid) {
  Node::List calls;
  calls.reserve(values.size());
  for (const py::handle call : values) calls.push_back(call.cast<const Value&>().node);
  return start_task([calls, axes = grid.node](
                        const Progress& progress) { return sweep_calls(calls, axes, progress); },
                    python_rows);
}

Running start_data(const py::list& given) {
  std::vector<Answer> answers;
  answers.reserve(given.size());
  for (const py::handle answer : given) answers.push_back(answer.cast<const Answer&>());
  return start_task([answers](const Progress&) { return commands::list_node(answers); }, to_python);
}

Running start_page(const Answer& answer) {
  return start_task([html = answer.html](const Progress&) { return html ? html() : ""; },
                    python_text);
}

bool wait_for_task(const Running& running, double seconds) {
  // Python ends a daemon thread by unwinding it from here, which no destructor may be part of.
  PyThreadState* const state = PyEval_SaveThread();
  const bool ended = running.task->wait(seconds);
  PyEval_RestoreThread(state);
  return ended;
}

py::list key_names() {
  py::list all;
  for (const report::KeyEntry& key : report::key_entries()) all.append(key.name);
  return all;
}

py::str advice_on(const std::string& typed, const py::list& keywords) {
  std::vector<std::string> known;
  known.reserve(keywords.size());
  for (const py::handle keyword : keywords) known.push_back(keyword.cast<std::string>());
  const std::vector<std::string_view> candidates(known.begin(), known.end());
  const std::string advice = formats::advice_on_unknown_key(typed.substr(0, 200));
  return python_text(
      advice.starts_with("did you mean") ? advice : formats::suggestion(typed, candidates, advice));
}

py::object points_of(const std::string& range) {
  const std::vector<std::string> points = formats::parse_sweep(range, "").points;
  Node::List values;
  values.reserve(points.size());
  for (const std::string& point : points)
    values.push_back(formats::parse_change("point=" + point, "").value);
  return to_python(values);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("__version__") = STEPSIM_VERSION;
  py::register_local_exception_translator(translate_error);

  py::class_<Value>(module, "Value").def(py::init(&value_of)).def("plain", [](const Value& value) {
    return to_python(value.node);
  });
  py::class_<Running>(module, "Task")
      .def("wait", wait_for_task)
      .def("stop", [](const Running& running) { running.task->stop(); })
      .def("progress",
           [](const Running& running) {
             const auto [stage, done] = running.task->progress();
             return py::make_tuple(python_text(stage), done);
           })
      .def("result", [](const Running& running) {
        running.task->finish();
        return running.outcome();
      });
  py::class_<Answer>(module, "Answer")
      .def("data", [](const Answer& answer) { return to_python(answer.json()); })
      .def("text",
           [](const Answer& answer, bool as_html) {
             return python_text(answer.text(as_html ? report::Colour::html : report::Colour::off));
           })
      .def("start_page", start_page);

  module.def("start", start_call);
  module.def("start_sweep", start_sweep);
  module.def("start_data", start_data);
  module.def("key_names", key_names);
  module.def("advice_on", advice_on);
  module.def("points_of", points_of);
  module.def("summarize_captured",
             [](const Value& file) { return to_python(commands::summarize_captured(file.node)); });
  module.def("write_file", [](const std::string& path, const std::string& text) {
    formats::write_file(path, text);
  });
}

}  // namespace stepsim::bindings
