//===- Elf.h - A bounds-checked view of an ELF file -----------------------===//

#ifndef CLAD_SIM_SUPPORT_ELF_H
#define CLAD_SIM_SUPPORT_ELF_H

#include <cstdint>
#include <elf.h>
#include <string_view>
#include <vector>

namespace clad::sim {

/// Anything that is not a well-formed 64-bit ELF file looks like an empty one.
class ElfFile {
public:
  struct Symbol {
    std::string_view Name;
    bool Defined;
  };

  explicit ElfFile(std::string_view Bytes);

  /// The contents of a section, empty if there is none.
  std::string_view section(std::string_view Name) const;
  std::vector<Symbol> symbols(std::string_view TableName) const;

private:
  const Elf64_Shdr *find(std::string_view Name) const;
  std::string_view contents(const Elf64_Shdr &Section) const;
  std::string_view stringAt(size_t Table, size_t Offset) const;

  std::string_view Bytes;
  std::vector<Elf64_Shdr> Sections;
  size_t NameTable = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_SUPPORT_ELF_H
