//===- Elf.cpp - A bounds-checked view of an ELF file ---------------------===//

#include "Support/Elf.h"

#include "Support/Bits.h"

namespace clad::sim {

ElfFile::ElfFile(std::string_view Bytes) : Bytes(Bytes) {
  if (Bytes.size() < sizeof(Elf64_Ehdr) || Bytes.substr(0, SELFMAG) != ELFMAG ||
      Bytes[EI_CLASS] != ELFCLASS64)
    return;
  auto Header = readAs<Elf64_Ehdr>(Bytes.data());
  if (Header.e_shoff > Bytes.size() ||
      Header.e_shnum * sizeof(Elf64_Shdr) > Bytes.size() - Header.e_shoff)
    return;
  for (size_t I = 0; I < Header.e_shnum; ++I)
    Sections.push_back(
        readAs<Elf64_Shdr>(&Bytes[Header.e_shoff + I * sizeof(Elf64_Shdr)]));
  NameTable = Header.e_shstrndx;
}

std::string_view ElfFile::contents(const Elf64_Shdr &Section) const {
  if (Section.sh_offset > Bytes.size())
    return {};
  return Bytes.substr(Section.sh_offset, Section.sh_size);
}

std::string_view ElfFile::stringAt(size_t Table, size_t Offset) const {
  if (Table >= Sections.size())
    return {};
  std::string_view Strings = contents(Sections[Table]);
  if (Offset > Strings.size())
    return {};
  Strings.remove_prefix(Offset);
  return Strings.substr(0, Strings.find('\0'));
}

const Elf64_Shdr *ElfFile::find(std::string_view Name) const {
  for (const Elf64_Shdr &Section : Sections)
    if (stringAt(NameTable, Section.sh_name) == Name)
      return &Section;
  return nullptr;
}

std::string_view ElfFile::section(std::string_view Name) const {
  const Elf64_Shdr *Section = find(Name);
  return Section ? contents(*Section) : std::string_view();
}

std::vector<ElfFile::Symbol>
ElfFile::symbols(std::string_view TableName) const {
  std::vector<Symbol> Result;
  const Elf64_Shdr *Table = find(TableName);
  if (!Table)
    return Result;
  for (std::string_view Rest = contents(*Table);
       Rest.size() >= sizeof(Elf64_Sym);
       Rest.remove_prefix(sizeof(Elf64_Sym))) {
    auto Entry = readAs<Elf64_Sym>(Rest.data());
    Result.push_back(
        {stringAt(Table->sh_link, Entry.st_name), Entry.st_shndx != SHN_UNDEF});
  }
  return Result;
}

} // namespace clad::sim
