//===- Virtuals.h - Virtual tables, and calls through them ----------------===//
//
// A virtual call compares the object's table with that of each class that this
// file can construct, and calls the overrider directly. An object of any other
// class stops the program with a message.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_VIRTUALS_H
#define CLAD_FRONTEND_VIRTUALS_H

#include "Frontend/Types.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace clad::frontend {

class Program;

/// The entry of \p F in its class's table, if a derived class can override it.
std::optional<uint64_t> overridableEntry(const clang::FunctionDecl &F);

class Virtuals {
public:
  explicit Virtuals(Program &P) : P(P) {}

  /// Stores the pointers to the tables of \p Class in the object at \p Object.
  void setTables(ir::Builder &B, Value *Object,
                 const clang::CXXRecordDecl &Class);
  /// The function that makes the virtual call of \p Method, or null if no real
  /// is involved. That of a destructor gives the address of the whole object.
  ir::Function *dispatcher(const clang::CXXMethodDecl &Method);
  /// The function of a request for \p Method. \p Own stands for the method
  /// itself, and is null if that is pure.
  ir::Function *requested(const clang::CXXMethodDecl &Method,
                          ir::Function *Own);
  /// Adds the classes that are known by now to the dispatchers, and returns
  /// whether there were any.
  bool extend();
  /// Completes the dispatchers.
  void close();

private:
  using Classes = llvm::SmallVector<const clang::CXXRecordDecl *>;
  struct Dispatcher {
    const clang::CXXMethodDecl *Method;
    ir::Function *F;
    /// Where the classes that have no branch yet get to.
    ir::Block *Rest;
    Value *Result;
    Classes Covered = {};
  };

  Value *table(const clang::CXXRecordDecl &Class, int64_t Offset);
  Classes candidatesFor(const clang::CXXMethodDecl &Method);
  Dispatcher &open(const clang::CXXMethodDecl &Method);
  void addBranch(Dispatcher &D, const clang::CXXRecordDecl &Class);
  void addFallback(Dispatcher &D);

  Program &P;
  llvm::SetVector<const clang::CXXRecordDecl *> Constructed;
  std::map<std::pair<const clang::CXXRecordDecl *, int64_t>, Value *> Tables;
  std::map<std::pair<const clang::Decl *, bool>, ir::Function *> Known;
  std::deque<Dispatcher> Open;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_VIRTUALS_H
