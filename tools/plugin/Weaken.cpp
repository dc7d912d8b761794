//===- Weaken.cpp - Lets the plugin load into any Clang -------------------===//
//
// The dynamic linker refuses a library that names a missing symbol, before any
// of its code can say which Clang it is for. This step of the build makes the
// plugin's references to Clang and LLVM weak, which no linker has a flag for.
//
//===----------------------------------------------------------------------===//

#include <cstdio>
#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static void weaken(char *File) {
  const auto *Header = reinterpret_cast<Elf64_Ehdr *>(File);
  const auto *Sections = reinterpret_cast<Elf64_Shdr *>(File + Header->e_shoff);
  for (unsigned I = 0; I < Header->e_shnum; ++I) {
    if (Sections[I].sh_type != SHT_DYNSYM)
      continue;
    const char *Names = File + Sections[Sections[I].sh_link].sh_offset;
    auto *Symbols = reinterpret_cast<Elf64_Sym *>(File + Sections[I].sh_offset);
    for (size_t J = 0; J < Sections[I].sh_size / sizeof *Symbols; ++J) {
      Elf64_Sym &Symbol = Symbols[J];
      const char *Name = Names + Symbol.st_name;
      if (Symbol.st_shndx == SHN_UNDEF &&
          (std::strstr(Name, "5clang") || std::strstr(Name, "4llvm")))
        Symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(Symbol.st_info));
    }
  }
}

int main(int argc, char **argv) {
  int Descriptor = argc == 2 ? open(argv[1], O_RDWR) : -1;
  void *File = mmap(nullptr, lseek(Descriptor, 0, SEEK_END),
                    PROT_READ | PROT_WRITE, MAP_SHARED, Descriptor, 0);
  if (File == MAP_FAILED || std::memcmp(File, ELFMAG, SELFMAG) != 0 ||
      static_cast<char *>(File)[EI_CLASS] != ELFCLASS64) {
    std::fputs("clad-weaken: expected a writable 64-bit ELF library\n", stderr);
    return 1;
  }
  weaken(static_cast<char *>(File));
}
