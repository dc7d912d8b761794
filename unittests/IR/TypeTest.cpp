//===- TypeTest.cpp - Types and their C++ spellings -----------------------===//

#include "IR/Type.h"

#include "gtest/gtest.h"

namespace clad::ir {
namespace {

TEST(TypeTest, StructuralTypesAreUnique) {
  TypeTable T;
  EXPECT_EQ(T.pointerTo(T.realTy()), T.pointerTo(T.realTy()));
  EXPECT_EQ(T.arrayOf(T.intTy(), 3), T.arrayOf(T.intTy(), 3));
  EXPECT_NE(T.pointerTo(T.realTy()), T.pointerTo(T.realTy(), true));
  EXPECT_NE(T.intTy(32, true), T.intTy(32, false));
  EXPECT_NE(T.createRecord("S", 4, 4), T.createRecord("S", 4, 4));
}

TEST(TypeTest, AnArrayHasTheLayoutOfItsElements) {
  TypeTable T;
  const Type *Matrix = T.arrayOf(T.arrayOf(T.realTy(32), 3), 2);
  EXPECT_EQ(Matrix->Size, 24U);
  EXPECT_EQ(Matrix->Align, 4U);
}

TEST(TypeTest, AnAliasDiffersOnlyInSpelling) {
  TypeTable T;
  const Type *Alias = T.alias(T.intTy(64), "long long");
  EXPECT_EQ(Alias->Canonical, T.intTy(64));
  EXPECT_TRUE(Alias->isInt());
  EXPECT_EQ(spell(T.pointerTo(Alias), "p"), "long long *p");
}

TEST(TypeTest, ContainsStopsAtPointers) {
  TypeTable T;
  Type *Node = T.createRecord("Node", 24, 8);
  Node->Fields = {{"next", 0, T.pointerTo(Node)},
                  {"weights", 8, T.pointerTo(T.realTy())},
                  {"ids", 16, T.arrayOf(T.intTy(), 2)}};
  EXPECT_TRUE(Node->contains(Type::Int));
  EXPECT_TRUE(Node->contains(Type::Pointer));
  EXPECT_FALSE(Node->contains(Type::Real));
}

TEST(TypeTest, SpellsDeclarators) {
  TypeTable T;
  const Type *Real = T.realTy(), *Row = T.arrayOf(Real, 3);
  EXPECT_EQ(spell(T.intTy(8, false)), "unsigned char");
  EXPECT_EQ(spell(T.arrayOf(Row, 2), "m"), "double m[2][3]");
  EXPECT_EQ(spell(T.pointerTo(Row, true), "r"), "const double (*r)[3]");
  EXPECT_EQ(spell(T.arrayOf(T.pointerTo(Real), 2), "a"), "double *a[2]");
  EXPECT_EQ(spell(T.pointerTo(T.pointerTo(Real), true), "p"),
            "double *const *p");
}

} // namespace
} // namespace clad::ir
