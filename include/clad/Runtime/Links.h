//===- Links.h - The links of std::list and std::map ------------*- C++ -*-===//
//
// libstdc++ keeps these functions in its binary. A derivative calls the ones
// here instead, since the links of the adjoint have to follow the primal's.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LINKS_H
#define CLAD_RUNTIME_LINKS_H

namespace clad::detail::links {

template <class Node> void join(Node *first, Node *second) {
  first->_M_next = second;
  second->_M_prev = first;
}

template <class Node> void hook(Node *node, Node *position) {
  join(position->_M_prev, node);
  join(node, position);
}

template <class Node> void unhook(Node *node) {
  join(node->_M_prev, node->_M_next);
}

template <class Node> void transfer(Node *position, Node *first, Node *end) {
  if (position == end || first == end)
    return;
  Node *last = end->_M_prev;
  join(first->_M_prev, end);
  join(position->_M_prev, first);
  join(last, position);
}

template <class Node> void reverse(Node *head) {
  Node *node = head;
  do {
    Node *next = node->_M_next;
    node->_M_next = node->_M_prev;
    node->_M_prev = next;
    node = next;
  } while (node != head);
}

template <class Node> void swap(Node *a, Node *b) {
  if (a == b)
    return;
  Node *rest = a->_M_next;
  transfer(rest, b->_M_next, b);
  transfer(b, rest, a);
}

// A red-black tree. Its header is red, and points to the root as its parent and
// to the two ends as its children.

template <class Node> Node *&child(Node *node, bool right) {
  return right ? node->_M_right : node->_M_left;
}

template <class Node> bool is_red(Node *node) {
  return node && !node->_M_color;
}

template <class Node> void paint(Node *node, bool red) {
  node->_M_color = static_cast<decltype(node->_M_color)>(!red);
}

template <class Node> Node *outermost(Node *node, bool right) {
  while (child(node, right))
    node = child(node, right);
  return node;
}

template <class Node> bool is_header(Node *node) {
  return is_red(node) && node->_M_parent->_M_parent == node;
}

template <class Node> Node *neighbour(Node *node, bool right) {
  if (child(node, right))
    return outermost(child(node, right), !right);
  Node *parent = node->_M_parent;
  while (!is_header(parent) && node == child(parent, right)) {
    node = parent;
    parent = node->_M_parent;
  }
  return parent;
}

template <class Node> Node *increment(Node *node) {
  return neighbour(node, true);
}

template <class Node> Node *decrement(Node *node) {
  return is_header(node) ? node->_M_right : neighbour(node, false);
}

/// Puts \p other, which may be null, where \p node hangs.
template <class Node> void replace(Node *node, Node *other, Node *header) {
  Node *parent = node->_M_parent;
  (parent == header ? header->_M_parent
                    : child(parent, parent->_M_left != node)) = other;
  if (other)
    other->_M_parent = parent;
}

template <class Node> void adopt(Node *parent, bool right, Node *node) {
  child(parent, right) = node;
  if (node)
    node->_M_parent = parent;
}

/// Moves \p node down to one side.
template <class Node> void rotate(Node *node, bool right, Node *header) {
  Node *rising = child(node, !right);
  adopt(node, !right, child(rising, right));
  replace(node, rising, header);
  adopt(rising, right, node);
}

template <class Node>
void insert_and_rebalance(bool left, Node *node, Node *parent, Node *header) {
  node->_M_left = node->_M_right = nullptr;
  paint(node, true);
  if (parent == header)
    header->_M_parent = header->_M_right = node;
  else if (parent == child(header, !left))
    child(header, !left) = node;
  adopt(parent, !left, node);

  while (node != header->_M_parent && is_red(node->_M_parent)) {
    parent = node->_M_parent;
    Node *above = parent->_M_parent;
    bool right = above->_M_left != parent;
    Node *uncle = child(above, !right);
    paint(above, true);
    if (is_red(uncle)) {
      paint(parent, false);
      paint(uncle, false);
      node = above;
      continue;
    }
    if (node == child(parent, !right)) {
      rotate(parent, right, header);
      parent = node;
    }
    paint(parent, false);
    rotate(above, !right, header);
    break;
  }
  paint(header->_M_parent, false);
}

/// Mends a tree in which the paths through \p node, which may be null, lack one
/// black node.
template <class Node> void refill(Node *node, Node *parent, Node *header) {
  while (node != header->_M_parent && !is_red(node)) {
    bool right = parent->_M_left != node;
    if (is_red(child(parent, !right))) {
      paint(child(parent, !right), false);
      paint(parent, true);
      rotate(parent, right, header);
    }
    Node *sibling = child(parent, !right);
    if (!is_red(sibling->_M_left) && !is_red(sibling->_M_right)) {
      paint(sibling, true);
      node = parent;
      parent = node->_M_parent;
      continue;
    }
    if (!is_red(child(sibling, !right))) {
      rotate(sibling, !right, header);
      sibling = child(parent, !right);
    }
    paint(sibling, is_red(parent));
    paint(parent, false);
    paint(child(sibling, !right), false);
    rotate(parent, right, header);
    return;
  }
  if (node)
    paint(node, false);
}

template <class Node> Node *rebalance_for_erase(Node *node, Node *header) {
  if (node == header->_M_left)
    header->_M_left = neighbour(node, true);
  if (node == header->_M_right)
    header->_M_right = neighbour(node, false);
  // This leaves its place, and has one child at most.
  Node *moved = node->_M_left && node->_M_right ? neighbour(node, true) : node;
  Node *heir = child(moved, !moved->_M_left), *parent = moved->_M_parent;
  bool was_red = is_red(moved);
  replace(moved, heir, header);
  if (moved != node) {
    replace(node, moved, header);
    adopt(moved, false, node->_M_left);
    adopt(moved, true, node->_M_right);
    moved->_M_color = node->_M_color;
    parent = parent == node ? moved : parent;
  }
  if (!was_red)
    refill(heir, parent, header);
  return node;
}

} // namespace clad::detail::links

#endif // CLAD_RUNTIME_LINKS_H
