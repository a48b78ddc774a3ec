#include "values.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "catalog.hpp"
#include "stoker/errors.hpp"

namespace stoker::python {
namespace {

constexpr std::size_t kLongestShown = 80;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string bytes_of(const nb::object& bytes) {
  return {PyBytes_AsString(bytes.ptr()), nb::len(bytes)};
}

std::string from_text(nb::handle text) {
  return bytes_of(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
}

std::string quoted_names(Arguments::Choice choice) {
  std::string list;
  for (const std::string_view name : choice.names) {
    list.append(list.empty() ? "\"" : ", \"").append(name).append("\"");
  }
  return list;
}

/// Sets one argument from one object.
class Setter {
 public:
  /// Arrays and scalars of NumPy, PyTorch and JAX are read as the lists and numbers they hold.
  Setter(nb::handle given, std::string where)
      : given_(!given.is_type() && nb::hasattr(given, "tolist") ? given.attr("tolist")()
                                                                : nb::borrow(given)),
        where_(std::move(where)) {}

  void operator()(bool* target) const {
    expect(is_bool(), "True or False");
    *target = given_.ptr() == Py_True;
  }

  template <std::integral T>
  void operator()(T* target) const {
    using Range = std::numeric_limits<T>;
    expect(PyIndex_Check(given_.ptr()) != 0 && !is_bool(), "a whole number");
    if (nb::try_cast(checked(PyNumber_Index(given_.ptr())), *target)) return;
    throw PipelineError(complaint("a whole number from " + std::to_string(Range::min()) + " to " +
                                  std::to_string(Range::max())));
  }

  template <std::floating_point T>
  void operator()(T* target) const {
    expect(!is_bool() && nb::try_cast(given_, *target), "a number");
  }

  void operator()(std::string* target) const {
    expect(nb::isinstance<nb::str>(given_), "a string");
    *target = from_text(given_);
  }

  void operator()(std::filesystem::path* target) const {
    expect(is_text() || nb::hasattr(given_, "__fspath__"), "a path");
    *target = bytes_of(nb::module_::import_("os").attr("fsencode")(given_));
  }

  template <class T>
  void operator()(std::optional<T>* target) const {
    target->reset();
    if (!given_.is_none()) (*this)(&target->emplace());
  }

  void operator()(std::array<double, 2>* target) const {
    expect(is_list() && nb::len(given_) == 2, "two numbers");
    std::vector<double> both;
    (*this)(&both);
    *target = {both[0], both[1]};
  }

  template <class T>
  void operator()(std::vector<T>* target) const {
    expect(is_list(), "a list");
    target->clear();
    for (const nb::handle item : given_) {
      const Setter set(item, where_ + "[" + std::to_string(target->size()) + "]");
      set(&target->emplace_back());
    }
  }

  template <class T>
  void operator()(OneOrMore<T>* target) const {
    if (is_list()) {
      (*this)(&target->values);
    } else {
      target->values.resize(1);
      (*this)(target->values.data());
    }
  }

  template <class T>
  void operator()(std::map<std::string, T>* target) const {
    expect(nb::hasattr(given_, "keys"), "a dict");
    target->clear();
    for (const nb::handle key : given_) {
      const auto name = value_from<std::string>(key, where_);
      Setter(nb::object(given_[key]), where_ + "." + name)(&(*target)[name]);
    }
  }

  void operator()(NumbersOrWord* target) const {
    target->word.reset();
    if (is_text()) {
      (*this)(&target->word);
    } else {
      (*this)(&target->numbers);
    }
  }

  void operator()(Description* target) const { *target = description_from(given_); }

  /// Each object is a dict, or has its arguments as attributes.
  void operator()(Arguments::Objects objects) const {
    expect(is_list(), "a list");
    objects.reset(objects.vector, nb::len(given_));
    for (std::size_t i = 0; i < objects.size(objects.vector); ++i) {
      const nb::object item = given_[i];
      const nb::object members = nb::getattr(item, "__dict__", item);
      const std::string where = where_ + "[" + std::to_string(i) + "]";
      Setter(item, where).expect(nb::isinstance<nb::dict>(members), "a dict");
      assign(objects.arguments(objects.vector, i), nb::borrow<nb::dict>(members), where);
    }
  }

  /// Besides words, this takes what other libraries use for the same: `InterpolationMode.BICUBIC`,
  /// `numpy.float16` or `torch.bfloat16`.
  void operator()(Arguments::Choice choice) const {
    const nb::object named = nb::getattr(given_, given_.is_type() ? "__name__" : "value", given_);
    std::string word = from_text(nb::str(nb::handle(named)));
    if (!is_text()) word.erase(0, word.rfind('.') + 1);
    const auto found = std::ranges::find(choice.names, word);
    if (found == choice.names.end())
      throw PipelineError(complaint("one of " + quoted_names(choice)));
    *choice.value = static_cast<std::uint8_t>(found - choice.names.begin());
  }

 private:
  [[nodiscard]] bool is_bool() const { return nb::isinstance<nb::bool_>(given_); }
  [[nodiscard]] bool is_text() const {
    return nb::isinstance<nb::str>(given_) || nb::isinstance<nb::bytes>(given_);
  }
  [[nodiscard]] bool is_list() const { return PySequence_Check(given_.ptr()) != 0 && !is_text(); }

  [[nodiscard]] std::string complaint(const std::string& expected) const {
    std::string found = from_text(nb::repr(given_));
    if (found.size() > kLongestShown) found = found.substr(0, kLongestShown) + "...";
    return where_ + ": expected " + expected + ", found " + found;
  }

  void expect(bool holds, const char* expected) const {
    // An `Error` makes its message valid UTF-8.
    if (!holds) throw nb::type_error(Error(complaint(expected)).what());
  }

  nb::object given_;
  std::string where_;
};

struct Getter {
  template <class T>
  nb::object operator()(T* value) const {
    return nb::cast(*value);
  }
  nb::object operator()(std::string* value) const { return to_text(*value); }
  nb::object operator()(std::filesystem::path* value) const {
    return checked(PyUnicode_DecodeFSDefault(value->c_str()));
  }
  template <class T>
  nb::object operator()(std::optional<T>* value) const {
    return *value ? (*this)(&**value) : nb::none();
  }
  nb::object operator()(std::array<double, 2>* pair) const {
    return nb::make_tuple((*pair)[0], (*pair)[1]);
  }
  template <class T>
  nb::object operator()(std::vector<T>* values) const {
    nb::list list;
    for (T& value : *values) list.append((*this)(&value));
    return nb::tuple(list);
  }
  template <class T>
  nb::object operator()(std::map<std::string, T>* values) const {
    nb::dict dict;
    for (auto& [key, value] : *values) dict[to_text(key)] = (*this)(&value);
    return dict;
  }
  template <class T>
  nb::object operator()(OneOrMore<T>* value) const {
    return value->values.size() == 1 ? (*this)(value->values.data()) : (*this)(&value->values);
  }
  nb::object operator()(NumbersOrWord* value) const {
    return value->word ? to_text(*value->word) : (*this)(&value->numbers);
  }
  /// Python keeps the object that it was given.
  nb::object operator()(Description* /*value*/) const { return nb::none(); }
  nb::object operator()(Arguments::Objects objects) const {
    nb::list list;
    for (std::size_t i = 0; i < objects.size(objects.vector); ++i) {
      list.append(to_dict(objects.arguments(objects.vector, i)));
    }
    return nb::tuple(list);
  }
  nb::object operator()(Arguments::Choice choice) const {
    if (*choice.value >= choice.names.size()) return nb::none();
    return to_text(choice.names[*choice.value]);
  }
};

struct Annotator {
  template <class T>
  [[nodiscard]] std::string of() const {
    return (*this)(static_cast<T*>(nullptr));
  }

  std::string operator()(bool* /*tag*/) const { return "bool"; }
  std::string operator()(std::integral auto* /*tag*/) const { return "SupportsIndex"; }
  std::string operator()(std::floating_point auto* /*tag*/) const { return "float"; }
  std::string operator()(std::string* /*tag*/) const { return "str"; }
  std::string operator()(std::filesystem::path* /*tag*/) const { return "AnyPath"; }
  std::string operator()(std::array<double, 2>* /*tag*/) const { return "Sequence[float]"; }
  std::string operator()(NumbersOrWord* /*tag*/) const { return "float | Sequence[float] | str"; }
  std::string operator()(Description* /*tag*/) const { return "Source"; }
  std::string operator()(Arguments::Objects /*tag*/) const { return "Sequence[object]"; }
  std::string operator()(Arguments::Choice choice) const {
    return "Literal[" + quoted_names(choice) + "]";
  }
  template <class T>
  std::string operator()(std::optional<T>* /*tag*/) const {
    return of<T>() + " | None";
  }
  template <class T>
  std::string operator()(std::vector<T>* /*tag*/) const {
    return "Sequence[" + of<T>() + "]";
  }
  template <class T>
  std::string operator()(OneOrMore<T>* /*tag*/) const {
    return of<T>() + " | " + of<std::vector<T>>();
  }
  template <class T>
  std::string operator()(std::map<std::string, T>* /*tag*/) const {
    return "Mapping[str, " + of<T>() + "]";
  }
};

}  // namespace

nb::object to_text(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

void assign(const Arguments::Target& target, nb::handle given, const std::string& where) {
  std::visit(Setter(given, where), target);
}

void assign(const Arguments& arguments, const nb::dict& given, std::string_view owner) {
  const std::string prefix = owner.empty() ? "" : std::string(owner) + ": ";
  for (const Arguments::Entry& entry : arguments.entries()) {
    const nb::object key = to_text(entry.key);
    if (given.contains(key)) {
      assign(entry.target, nb::object(given[key]), prefix + std::string(entry.key));
    }
  }
}

nb::dict to_dict(const Arguments& arguments) {
  nb::dict dict;
  for (const Arguments::Entry& entry : arguments.entries()) {
    dict[to_text(entry.key)] = std::visit(Getter(), entry.target);
  }
  return dict;
}

std::string annotation(const Arguments::Target& target) { return std::visit(Annotator(), target); }

}  // namespace stoker::python
