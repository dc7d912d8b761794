//===- Replica.h - A deep copy of a call's arguments ------------*- C++ -*-===//
//
// A check never gives the caller's memory to the function. It copies each
// argument's bytes, and then walks the copy: a real becomes a cell, a pointer
// is turned to a copy of its buffer, and a container is copy-constructed in
// place. No other constructor or destructor of the user's runs, since a class
// that frees a buffer often has a shallow copy.
//
// Adjoints have the shape of their primals, so a second replica serves as them.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_CHECK_REPLICA_H
#define CLAD_RUNTIME_CHECK_REPLICA_H

#include "clad/Runtime/Check/Regions.h"
#include "clad/Runtime/Check/Shapes.h"

#include <functional>
#include <typeinfo>

namespace clad::detail::checking {

template <class Memory> class replica;

inline constexpr std::size_t unknown = ~std::size_t(0);

template <class Memory> struct argument {
  /// The value, or what the pointer or the reference leads to.
  const void *first;
  /// Of a pointer's buffer, it may be unknown.
  std::size_t bytes;
  enum { value, reference, pointer } passing;
  /// Copies it, and gives the copy of `first`.
  void *(*copy)(replica<Memory> &, const argument &);
  std::string name = {};
  bool is_selected = false;
};

template <class Memory> struct call {
  std::vector<argument<Memory>> arguments;
  std::vector<extent> buffers;
  bool is_kernel;
};

/// A real of a selected argument.
struct cell {
  char *at;
  const real_type *type;
  unsigned argument;
  /// Cells of one field or array are alike in size.
  unsigned group;

  double load() const { return type->load(at); }
  /// Gives the value as it is rounded.
  double store(double value) const {
    type->store(at, value);
    return load();
  }
};

template <class Memory> class replica : public regions<Memory> {
  using region = typename regions<Memory>::region;

public:
  /// Notes in `named` and `index` where the cell number \p wanted is.
  replica(const call<Memory> &original, bool is_adjoint,
          std::size_t wanted = unknown)
      : regions<Memory>(original.buffers), copies(original.arguments.size()),
        original(original), is_adjoint(is_adjoint), wanted(wanted) {
    // A buffer under two names has the cells of the selected one.
    for (bool selected : {true, false})
      for (current = 0; current < copies.size(); ++current)
        if (const auto &each = original.arguments[current];
            each.is_selected == selected && (selected || !is_adjoint))
          copies[current] = each.copy(*this, each);
    if (is_adjoint)
      this->clear_unclaimed();
    else if (is_reusable())
      this->save();
  }
  replica(const replica &) = delete;
  replica &operator=(const replica &) = delete;
  ~replica() {
    if (!has_same_containers(/*follows=*/false))
      return; // What the undoing would touch is gone.
    for (auto step = undo.rbegin(); step != undo.rend(); ++step)
      (*step)();
  }

  /// Whether `restore` gives the first state back.
  bool is_reusable() const { return undo.empty(); }

  /// Makes the cells show what a call has left.
  void collect() {
    this->fail(Memory::synchronize());
    if (has_same_containers(/*follows=*/true))
      this->download();
  }

  template <class T>
  static void *copy_argument(replica &self, const argument<Memory> &given) {
    if (given.passing != given.value)
      return self.follow((T *)given.first, self.reach(given),
                         given.passing == given.pointer);
    if constexpr (has<definition, T>) {
      // Even the adjoints of a kernel's values are in device memory.
      region *own =
          self.copy({static_cast<const char *>(given.first), sizeof(T)},
                    self.is_adjoint && self.original.is_kernel ? space::device
                                                               : space::host);
      if (own) {
        self.walk(*reinterpret_cast<T *>(own->view), own);
        return own->address;
      }
    }
    return nullptr;
  }

  /// For each argument, the copy of its `first`.
  std::vector<void *> copies;
  std::vector<cell> cells;
  /// For each group: its argument and its field.
  std::vector<std::pair<unsigned, const char *>> groups;
  std::string named;
  std::size_t index = 0;

private:
  struct step {
    const char *field;
    std::size_t index = unknown;
  };

  bool is_selected() const { return original.arguments[current].is_selected; }

  std::string path_text() const {
    std::string text = original.arguments[current].name;
    for (const step &each : path) {
      // The standard library's own fields mean nothing to the reader.
      if (each.field && each.field[0] != '_')
        text.append(".").append(each.field);
      if (each.index != unknown)
        text += "[" + std::to_string(each.index) + "]";
    }
    return text;
  }

  void refuse(const char *before, const char *after) {
    this->fail((before + ("'" + path_text() + "'") + after).c_str());
  }

  /// A pointer into a pool reaches as far as the next argument.
  std::size_t reach(const argument<Memory> &given) const {
    std::size_t bytes = given.bytes;
    for (const auto &other : original.arguments)
      if (given.bytes == unknown && other.passing == other.pointer &&
          other.first > given.first)
        bytes = std::min<std::size_t>(
            bytes, static_cast<const char *>(other.first) -
                       static_cast<const char *>(given.first));
    return bytes;
  }

  /// Copies the buffer of \p pointer, walks at most \p bytes of it, and gives
  /// the address in the copy. With \p has_size, that is all of the buffer.
  template <class T>
  void *follow(T *pointer, std::size_t bytes, bool is_array = true,
               bool has_size = false) {
    using element = std::remove_cv_t<T>;
    auto *at = static_cast<char *>(
        const_cast<void *>(static_cast<const volatile void *>(pointer)));
    if (!at || !this->problem.empty())
      return at;
    region *home = this->copy_of(at, has_size ? bytes : 0);
    if (!home) {
      // Handles, strings and tables of constants can stay as they are.
      bool is_written = std::is_arithmetic_v<T> && !std::is_const_v<T> &&
                        !std::is_same_v<element, char>;
      bool has_adjoint = is_selected() && has<definition, T> &&
                         !std::is_integral_v<T> && !std::is_enum_v<T>;
      if ((is_written || has_adjoint) && bytes != 0)
        refuse("the size of the buffer of ",
               " is unknown; pass an array, a vector or a clad::array_ref, or "
               "use check_options::add_buffer");
      return at;
    }
    std::size_t offset = at - home->original.first;
    if constexpr (has<definition, T>) {
      bytes = std::min(bytes, home->original.bytes - offset);
      auto *first = reinterpret_cast<element *>(home->view + offset);
      if (is_array)
        walk_array(first, bytes / sizeof(T), home);
      else
        walk(*first, home);
    }
    return home->address + offset;
  }

  template <class T>
  void walk_array(T *first, std::size_t count, region *home) {
    if constexpr (!std::is_integral_v<T> && !std::is_enum_v<T>) {
      path.push_back({nullptr});
      for (std::size_t i = 0; i < count && (is_selected() || !is_real<T>);
           ++i) {
        path.back().index = i;
        walk(first[i], home);
      }
      path.pop_back();
    }
  }

  /// \p home is null for the elements of a container, which have one name.
  template <class Qualified> void walk(Qualified &qualified, region *home) {
    using T = typename unrestricted<std::remove_cv_t<Qualified>>::type;
    T &object = const_cast<T &>(qualified);
    auto claim = [&] {
      return !home || home->claim(__builtin_addressof(object), sizeof(T));
    };
    if constexpr (is_real<T>) {
      if (is_selected() && claim())
        add_cell(&object, type_of_real<T>());
    } else if constexpr (std::is_array_v<T>) {
      walk_array(&object[0], std::extent_v<T>, home);
    } else if constexpr (has<two_parts, T>) {
      walk_array(reinterpret_cast<typename T::value_type *>(&object), 2, home);
    } else if constexpr (std::is_pointer_v<T>) {
      if constexpr (!std::is_function_v<std::remove_pointer_t<T>>)
        if (claim())
          redirect(object, home);
    } else if constexpr (is_container<T>) {
      if (claim())
        walk_container(object, home);
    } else if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
      walk_fields(object, home);
    } else if (!path.empty()) {
      claim(); // An adjoint keeps the sizes of its primal.
    }
  }

  void add_cell(void *at, const real_type &type) {
    const char *field = nullptr;
    for (const step &each : path)
      field = each.field ? each.field : field;
    std::pair<unsigned, const char *> key(current, field);
    auto group = std::find(groups.begin(), groups.end(), key);
    if (group == groups.end())
      group = groups.insert(group, key);
    if (cells.size() == wanted) {
      named = path_text();
      for (auto each = path.rbegin(); each != path.rend(); ++each)
        index = each->index != unknown ? each->index : index;
    }
    cells.push_back({static_cast<char *>(at), &type, current,
                     unsigned(group - groups.begin())});
  }

  template <class T> void redirect(T *&pointer, region *home) {
    // A view's other pointers lead to its label or its count of references.
    const volatile void *target = pointer;
    if (viewed.first && (target != viewed.first || viewed.bytes == 0))
      return;
    if (!home)
      undo.push_back([&pointer, old = pointer] { pointer = old; });
    const extent view = std::exchange(viewed, {});
    pointer =
        static_cast<T *>(follow(pointer, view.first ? view.bytes : unknown,
                                true, view.first && view.bytes != unknown));
    viewed = view;
  }

  template <class T> void walk_container(T &container, region *home) {
    if (home) {
      if (home->original.where == space::device && !is_adjoint)
        return refuse("", " is a container in device memory");
      const char *from = home->original.first +
                         (reinterpret_cast<char *>(&container) - home->view);
      new (&container) T(*reinterpret_cast<const T *>(from));
      undo.push_back([&container] { container.~T(); });
    }
    if constexpr (is_contiguous<T>) {
      walk_contiguous(container);
    } else {
      auto addresses = [&container] {
        std::vector<const void *> found;
        for (auto &&each : container)
          if constexpr (std::is_lvalue_reference_v<decltype(each)>)
            found.push_back(__builtin_addressof(each));
        return found;
      };
      containers.push_back(
          {path_text(), [addresses, before = addresses()](bool) {
             return addresses() == before;
           }});
      path.push_back({nullptr, 0});
      for (auto &&each : container) {
        if constexpr (std::is_lvalue_reference_v<decltype(each)>)
          walk(each, nullptr);
        ++path.back().index;
      }
      path.pop_back();
    }
  }

  template <class T> void walk_contiguous(T &container) {
    auto *first = first_element(container);
    using element = std::remove_pointer_t<decltype(first)>;
    if (std::is_integral_v<element> || (is_real<element> && !is_selected()))
      return;
    const std::size_t count = element_count(container), from = cells.size();
    region *staged = has<device_data, T> && count != 0
                         ? this->borrow(first, count * sizeof(element))
                         : nullptr;
    const std::size_t place = containers.size(), changes = undo.size();
    containers.push_back({path_text(), nullptr});
    walk_array(staged ? reinterpret_cast<element *>(staged->view) : first,
               count, staged);
    // Plain elements may have moved, as after an assignment or a swap.
    const bool may_move =
        containers.size() == place + 1 && undo.size() == changes;
    containers[place].second = [this, &container, first, count, from, staged,
                                may_move,
                                to = cells.size()](bool follows) mutable {
      element *now = first_element(container);
      if (!follows && may_move)
        return true;
      if (element_count(container) != count || (now != first && !may_move))
        return false;
      if (staged)
        staged->address = reinterpret_cast<char *>(now);
      for (std::size_t i = from; i < to && !staged; ++i)
        if (std::size_t offset = cells[i].at - reinterpret_cast<char *>(first);
            offset < count * sizeof(element))
          cells[i].at = reinterpret_cast<char *>(now) + offset;
      first = now;
      return true;
    };
  }

  /// Outer containers come first, so none that is gone is looked at.
  bool has_same_containers(bool follows) {
    for (auto &[name, is_same] : containers)
      if (!is_same(follows))
        return !this->fail(("the function changes the shape of '" + name +
                            "'; give it its final size beforehand")
                               .c_str());
    return true;
  }

  /// Takes the calls that __builtin_dump_struct would make to printf, which are
  /// Clang's one way to list the fields of any class.
  struct field_visitor {
    replica &self;
    region *home;
    const char *first, *end;
    const char *opening = nullptr;

    /// A brace, or the name of a type.
    void operator()(const char *format, const char * = nullptr,
                    const char * = nullptr) {
      if (std::strchr(format, '{'))
        self.path.push_back({std::exchange(opening, nullptr)});
      else if (std::strchr(format, '}'))
        self.path.pop_back();
    }
    /// An aggregate, whose fields follow in braces.
    void operator()(const char *, const char *, const char *,
                    const char *name) {
      opening = name;
    }
    /// What printf cannot show comes by its address.
    template <class T>
    void operator()(const char *, const char *, const char *, const char *name,
                    T &&given) {
      if constexpr (std::is_lvalue_reference_v<T>)
        visit(name, given);
      else if constexpr (!std::is_function_v<std::remove_pointer_t<T>>)
        visit(name, *given);
    }
    /// A bit-field.
    template <class T>
    void operator()(const char *, const char *, const char *, const char *,
                    std::size_t, const T &) {}

    template <class T> void visit(const char *name, T &field) {
      if constexpr (has<definition, T>) {
        auto *at = (const char *)__builtin_addressof(field);
        self.path.push_back({name});
        if (first <= at && at < end)
          self.walk(field, home);
        else if (self.is_selected())
          self.refuse("", " is a reference, so it cannot be given an adjoint");
        self.path.pop_back();
      }
    }
  };

  template <class T> void walk_fields(T &object, region *home) {
    const char *first = reinterpret_cast<char *>(__builtin_addressof(object));
#ifdef __cpp_rtti
    if constexpr (std::is_polymorphic_v<T>)
      if (typeid(object) != typeid(T))
        return refuse("", " is only a part of an object of a derived class");
#endif
    if (std::is_polymorphic_v<T> && home)
      home->claim(first, sizeof(void *));
    const extent outer = viewed;
    if constexpr (is_contiguous<T> && !std::is_aggregate_v<T>) {
      auto *data = first_element(object);
      if constexpr (std::is_arithmetic_v<std::remove_pointer_t<decltype(data)>>)
        if (auto *at = reinterpret_cast<const char *>(data);
            at < first || at >= first + sizeof(T))
          viewed = {at, element_count(object) * sizeof *data};
    }
    if constexpr (has<smart_pointer, T>) {
      viewed = {(const char *)object.get(), unknown};
      using element = typename T::element_type;
      if constexpr (std::is_class_v<element> && has<definition, element> &&
                    !has<subscript, T>)
        viewed.bytes =
            Memory::find(viewed.first).bytes ? unknown : sizeof(element);
    }
    field_visitor visitor = {*this, home, first, first + sizeof(T)};
    __builtin_dump_struct(__builtin_addressof(object), visitor);
    viewed = outer;
  }

  const call<Memory> &original;
  bool is_adjoint;
  std::size_t wanted;
  unsigned current = 0;
  std::vector<step> path;
  /// The elements of the view or smart pointer whose fields are being walked.
  extent viewed;
  std::vector<std::function<void()>> undo;
  /// Each tells whether its elements are as many as they were, and may make the
  /// cells follow them.
  std::vector<std::pair<std::string, std::function<bool(bool follows)>>>
      containers;
};

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_REPLICA_H
