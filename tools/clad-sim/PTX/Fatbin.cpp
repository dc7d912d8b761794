//===- Fatbin.cpp - Finding PTX in a fat binary ---------------------------===//

#include "PTX/Fatbin.h"

#include "Support/Bits.h"
#include "Support/Elf.h"

#include <dlfcn.h>
#include <optional>

namespace clad::sim {
namespace {

constexpr uint32_t WrapperMagic = 0x466243b1;
constexpr uint32_t FatbinMagic = 0xba55ed50;
constexpr uint32_t SimulatedArch = 90;
constexpr uint16_t PTXEntry = 1, CubinEntry = 2;
constexpr uint64_t LZ4Flag = 0x2000, ZstdFlag = 0x8000;

struct FatbinWrapper {
  uint32_t Magic, Version;
  const char *Data;
};

struct FatbinHeader {
  uint32_t Magic;
  uint16_t Version, HeaderSize;
  uint64_t Size;
};

struct EntryHeader {
  uint16_t Kind, Version;
  uint32_t HeaderSize;
  uint64_t Size;
  uint32_t CompressedSize, OptionsOffset, CodeVersion, Arch;
  uint64_t Name, Flags, Reserved, ExpandedSize;
};

struct Entry {
  EntryHeader Header;
  std::string_view Payload;
};

// Loaded on demand, so that only compressed programs need the library.
std::string expandZstd(std::string_view Frame, size_t Size) {
  using Decompress = size_t (*)(void *, size_t, const void *, size_t);
  static void *const Library = dlopen("libzstd.so.1", RTLD_NOW);
  void *Symbol = Library ? dlsym(Library, "ZSTD_decompress") : nullptr;
  std::string Text(Size, '\0');
  if (!Symbol || reinterpret_cast<Decompress>(Symbol)(
                     Text.data(), Size, Frame.data(), Frame.size()) > Size)
    return {};
  return Text;
}

std::string expand(const Entry &E) {
  std::string_view Packed = E.Payload.substr(0, E.Header.CompressedSize);
  if (E.Header.Flags & ZstdFlag)
    return expandZstd(Packed, E.Header.ExpandedSize);
  if (E.Header.Flags & LZ4Flag)
    return expandLZ4(Packed, E.Header.ExpandedSize);
  return std::string(E.Payload);
}

// The newest PTX that the device could run, or else the oldest there is.
bool isBetterArch(uint32_t Arch, uint32_t Best) {
  return Best > SimulatedArch ? Arch < Best
                              : Arch > Best && Arch <= SimulatedArch;
}

// Each record of .nv.info is a format byte, an attribute byte and 16 bits that
// are either the value or the length of the value that follows.
void readRegisterCounts(const std::string &Cubin, DeviceImage &Image) {
  constexpr char SizedFormat = 4, RegisterCount = 0x2f;
  ElfFile File(Cubin);
  std::vector<ElfFile::Symbol> Symbols = File.symbols(".symtab");
  std::string_view Info = File.section(".nv.info");
  while (Info.size() >= 4) {
    size_t Size = 4 + (Info[0] == SizedFormat ? readAs<uint16_t>(&Info[2]) : 0);
    if (Size > Info.size())
      return;
    if (Info[1] == RegisterCount && Size == 12)
      if (auto Index = readAs<uint32_t>(&Info[4]); Index < Symbols.size())
        Image.Registers.emplace(Symbols[Index].Name,
                                readAs<uint32_t>(&Info[8]));
    Info.remove_prefix(Size);
  }
}

} // namespace

std::string expandLZ4(std::string_view Block, size_t Size) {
  std::string Text;
  size_t At = 0;
  auto Byte = [&]() -> size_t {
    return At < Block.size() ? uint8_t(Block[At++]) : 0;
  };
  auto Length = [&](size_t Total) {
    for (size_t More = Total == 15 ? 255 : 0; More == 255; Total += More)
      More = Byte();
    return Total;
  };
  while (At < Block.size() && Text.size() < Size) {
    size_t Token = Byte();
    size_t Count = Length(Token >> 4);
    std::string_view Literals = Block.substr(At, Count);
    Text += Literals;
    At += Literals.size();
    size_t Distance = Byte();
    Distance |= Byte() << 8;
    if (Distance == 0 || Distance > Text.size())
      break;
    for (Count = Length(Token & 15) + 4; Count && Text.size() < Size; --Count)
      Text += Text[Text.size() - Distance];
  }
  return Text;
}

DeviceImage readFatbin(const void *Wrapper) {
  DeviceImage Image;
  auto Outer = readAs<FatbinWrapper>(Wrapper);
  if (Outer.Magic != WrapperMagic ||
      readAs<uint32_t>(Outer.Data) != FatbinMagic) {
    Image.Error = "the program's device code is not a CUDA fat binary";
    return Image;
  }
  auto Header = readAs<FatbinHeader>(Outer.Data);
  std::string_view Rest(Outer.Data + Header.HeaderSize, Header.Size);
  std::optional<Entry> Best;
  while (Rest.size() >= sizeof(EntryHeader)) {
    auto Next = readAs<EntryHeader>(Rest.data());
    if (Next.HeaderSize < sizeof(EntryHeader) || Next.HeaderSize > Rest.size())
      break;
    Entry E{Next, Rest.substr(Next.HeaderSize, Next.Size)};
    if (Next.Kind == PTXEntry &&
        (!Best || isBetterArch(Next.Arch, Best->Header.Arch)))
      Best = E;
    if (Next.Kind == CubinEntry && Next.Arch == SimulatedArch)
      readRegisterCounts(expand(E), Image);
    Rest.remove_prefix(Next.HeaderSize + E.Payload.size());
  }
  if (!Best) {
    Image.Error = "the program contains no PTX; compile it with "
                  "--cuda-include-ptx=all";
    return Image;
  }
  Image.PTX = expand(*Best);
  Image.PTX.resize(std::strlen(Image.PTX.c_str()));
  if (Image.PTX.find(".version") == std::string::npos)
    Image.Error = "cannot decompress the program's PTX; install libzstd or "
                  "compile with -Xcuda-fatbinary --compress=false";
  return Image;
}

} // namespace clad::sim
