#include "bindings/values.hpp"

#include <pybind11/pybind11.h>

#include <cmath>
#include <string>

namespace stepsim::bindings {
namespace {

namespace py = pybind11;
using formats::Node;

py::object owned(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

/// A path's bytes come back as they are on the disk.
std::string bytes_of(py::handle text) {
  return py::bytes(owned(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
}

/// NaN and Infinity are text, as they are when a file holds them.
Node number_node(py::handle object) {
  const double number = PyFloat_AsDouble(object.ptr());
  if (PyErr_Occurred()) {  // An int beyond any double.
    PyErr_Clear();
    return "Infinity";
  }
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

Value add_object(formats::TreeBuilder& tree, py::handle object, py::handle simplify) {
  if (object.is_none()) return tree.scalar({}, 0);
  if (py::isinstance<py::bool_>(object)) return tree.scalar(object.ptr() == Py_True, 0);
  if (py::isinstance<py::str>(object)) return tree.scalar(bytes_of(object), 0);
  if (py::isinstance<py::int_>(object) || py::isinstance<py::float_>(object))
    return tree.scalar(number_node(object), 0);
  if (py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object)) {
    tree.open_list(0);
    for (const py::handle item : object) add_object(tree, item, simplify);
    return tree.close();
  }
  if (py::isinstance<py::dict>(object)) {
    tree.open_map(0);
    for (const py::handle item : owned(PyDict_Items(object.ptr()))) {
      tree.key(bytes_of(py::str(py::handle(PyTuple_GetItem(item.ptr(), 0)))), 0);
      add_object(tree, PyTuple_GetItem(item.ptr(), 1), simplify);
    }
    return tree.close();
  }
  if (py::isinstance<Value>(object)) {
    const auto& value = object.cast<const Value&>();
    tree.alias(value, 0);
    return value;
  }
  return add_object(tree, simplify(object), simplify);
}

}  // namespace

Value value_of(py::handle object, py::handle simplify) {
  formats::TreeBuilder tree({});
  return add_object(tree, object, simplify);
}

py::str python_text(std::string_view text) {
  return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

py::object to_python(const Node& node) {
  if (node.boolean()) return py::bool_(*node.boolean());
  if (node.text()) return python_text(*node.text());
  if (const double* number = node.number(); number && std::isfinite(*number)) {
    const bool whole = *number == std::round(*number) && std::abs(*number) < 0x1p63;
    return owned(whole ? PyLong_FromDouble(*number) : PyFloat_FromDouble(*number));
  }
  if (node.list()) {
    py::list items;
    for (const Node& item : *node.list()) items.append(to_python(item));
    return items;
  }
  if (node.map()) {
    py::dict members;
    for (const auto& [name, value] : *node.map()) {
      PyObject* key = python_text(name).release().ptr();
      PyUnicode_InternInPlace(&key);  // The rows of a sweep then share their keys.
      members[owned(key)] = to_python(value);
    }
    return members;
  }
  return py::none();
}

}  // namespace stepsim::bindings
