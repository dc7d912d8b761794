//===- Export.cpp - Writes derivatives as source for other compilers ------===//

#include "Export/Export.h"

#include "Schedule/Variants.h"

#include "Export/Interface.h"
#include "Export/Portable.h"
#include "Export/Prelude.h"
#include "Frontend/Report.h"
#include "Frontend/Request.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace clang;
using namespace clad::frontend;
using llvm::formatv;

namespace clad::exporter {
namespace {

/// The text of one exported name.
struct Piece {
  enum Role : uint8_t {
    /// The gradient of a device function, or those of a kernel.
    DeviceCode,
    /// The function through which device code calls the former.
    DeviceCall,
    /// What NVRTC does not see.
    HostCode,
    Roles
  };
  std::array<std::string, Roles> Parts;
  /// The request, if this pass has served it.
  const Request *Source = nullptr;
  bool OnDevice = false, OnHost = false;
};

/// Starts the lines by which the host pass finds the device's pieces.
constexpr llvm::StringLiteral Marker = "\n//=== ";

/// The file's name, a guard, a check of the language, the prelude and the code.
constexpr const char *Frame =
    R"(// Derivatives that clad-gpu has generated from {0}. Do not edit.
// They follow the parts of its runtime and of that file which they need.
#ifndef {1}
#define {1}
{2}#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 174, 177, 186, 549, 550 // Unused, or always so.
#endif
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-value"
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif

{3}
{4}
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif
#endif // {1}
)";

class FileExporter : public Exporter {
public:
  FileExporter(CompilerInstance &CI, StringRef Wish, bool IncludesRuntime);

  void begin(const Entry &E, Program &P) override;
  void add(const Entry &E, Program &P, const Selection &Chosen,
           const std::string &Definitions, bool IsProgram) override;
  void finish() override;

private:
  bool isDevicePass() const { return CI.getLangOpts().CUDAIsDevice; }
  std::string stamp() const;
  void readDevicePass();
  void addFunction(const Entry &E, const Interface &Face, Piece &To,
                   const std::string &Definitions);
  void addKernel(const Interface &Face, StringRef Name, Piece &To,
                 const std::string &Definitions);
  void addProgram(const Interface &Face, Piece &To,
                  const std::string &Definitions);
  std::string inNamespace(const std::string &Code, StringRef Open) const;
  void leaveOut(const Request &R, const Twine &Why) const;
  std::string shielded(const std::string &Code) const;
  std::string contents();

  CompilerInstance &CI;
  std::string Path, MainName;
  bool IsPathChosen, IncludesRuntime, HasBegun = false;
  Preprocessing Seen;
  /// By a hash of their signatures.
  llvm::MapVector<uint64_t, Piece> Pieces;
  std::set<std::string> KernelNames;
  /// Of the request at hand.
  std::optional<Portable> Speller;
  std::string Namespace;
};

} // namespace

FileExporter::FileExporter(CompilerInstance &CI, StringRef Wish,
                           bool IncludesRuntime)
    : CI(CI), Path(Wish.empty() ? "Derivatives.cpp" : Wish),
      IsPathChosen(!Wish.empty()), IncludesRuntime(IncludesRuntime) {
  StringRef Main = CI.getFrontendOpts().Inputs.front().getFile();
  MainName = llvm::sys::path::filename(Main);
  if (Wish.ends_with("/"))
    Path += (llvm::sys::path::stem(Main) + "_derivatives" +
             (CI.getLangOpts().CUDA ? ".cu" : ".cpp"))
                .str();
  Seen.watch(CI.getPreprocessor());
}

/// Is the same in the passes of one command, and changes with the main file.
std::string FileExporter::stamp() const {
  const SourceManager &Sources = CI.getSourceManager();
  return (Marker + "The device pass of " +
          llvm::utohexstr(llvm::xxh3_64bits(
              CI.getLangOpts().CUID +
              Sources.getBufferData(Sources.getMainFileID()).str())))
      .str();
}

void FileExporter::readDevicePass() {
  if (std::exchange(HasBegun, true) || isDevicePass() || Path == "-")
    return;
  auto Old = llvm::MemoryBuffer::getFile(Path);
  if (!Old)
    return;
  StringRef Rest = (*Old)->getBuffer().rsplit(stamp()).second;
  for (StringRef Part : llvm::drop_begin(llvm::split(Rest, Marker))) {
    uint64_t Key = 0;
    unsigned Role = 0;
    if (Part.consumeInteger(16, Key) || !Part.consume_front(".") ||
        Part.consumeInteger(10, Role) || Role >= Piece::Roles)
      continue;
    Pieces[Key].OnDevice = true;
    Pieces[Key].Parts[Role] = Part.split('\n').second;
  }
}

void FileExporter::begin(const Entry &E, Program &P) {
  readDevicePass();
  Namespace = E.Function->getName().ltrim('_');
  Speller.emplace(P, Namespace);
}

void FileExporter::leaveOut(const Request &R, const Twine &Why) const {
  Diagnostics Diags;
  Diags.report(Diag::NotExported, locationOf(R.Call->getExprLoc()),
               ("the " + R.noun() + " of " + describe(*R.Function)).str(),
               Why.str());
  show(Diags, CI.getDiagnostics());
}

std::string FileExporter::inNamespace(const std::string &Code,
                                      StringRef Open = "namespace {\n") const {
  return formatv("namespace {0} {{\n{1}{2}}\n} // namespace {0}\n", Namespace,
                 Open, Code);
}

void FileExporter::addFunction(const Entry &E, const Interface &Face, Piece &To,
                               const std::string &Definitions) {
  std::string Code = inNamespace(Speller->code(Definitions, E.IsInKernel));
  auto Call = [&](StringRef Specifiers) {
    return Speller->interface(Face.function(Specifiers, "::" + Namespace));
  };
  std::string &DeviceCall = To.Parts[Piece::DeviceCall];
  if (E.IsInKernel) {
    To.Parts[Piece::DeviceCode] = Code;
    DeviceCall = Call("__device__ __forceinline__ ");
  } else if (DeviceCall.empty()) {
    To.Parts[Piece::HostCode] = Code + Call("");
  } else {
    // nvcc cannot overload a function for the two sides.
    DeviceCall.insert(DeviceCall.find("__device__"), "__host__ ");
    DeviceCall = "#ifdef __CUDA_ARCH__\n" + DeviceCall + "#endif\n";
    To.Parts[Piece::HostCode] = Code + "#ifndef __CUDA_ARCH__\n" +
                                Call("__host__ __device__ ") + "#endif\n";
  }
}

void FileExporter::addKernel(const Interface &Face, StringRef Name, Piece &To,
                             const std::string &Definitions) {
  // A program that has compiled them at run time finds them by these names.
  std::string Symbol = Face.qualifiedName("_");
  Edits Changes;
  StringRef Before;
  for (const Word &W : wordsOf(Definitions, CI.getASTContext())) {
    StringRef Suffix = W.Text;
    if (!llvm::is_contained({"::", ".", "->"}, std::exchange(Before, W.Text)) &&
        Suffix.consume_front(Name) &&
        (Suffix == "_plan" || llvm::is_contained(VariantSuffixes, Suffix)))
      Changes.replace(W, Symbol + Suffix.str());
  }
  To.Parts[Piece::DeviceCode] = inNamespace(
      Speller->code(Changes.apply(Definitions), true),
      KernelNames.insert(Symbol).second ? "#ifdef __CUDACC_RTC__\nextern \"C\" "
                                          "{\n#else\nnamespace {\n#endif\n"
                                        : "namespace {\n");
  To.Parts[Piece::HostCode] =
      Speller->interface(Face.launcher("::" + Namespace, Symbol));
}

/// \p Definitions without what stands in for the other pass's, and without the
/// labels by which the two would have found each other.
static std::string ownSide(const std::string &Definitions, bool OnDevice,
                           const ASTContext &Ctx) {
  std::vector<Word> Words = wordsOf(Definitions, Ctx);
  Edits Changes;
  for (size_t I = 0; I + 3 < Words.size(); ++I) {
    const Word &W = Words[I];
    if (I && W.Text == "asm" && !W.StartsLine && Words[I - 1].Text == ")")
      Changes.replace({Words[I - 1].End, Words[I + 3].End}, "");
    if (!W.StartsLine ||
        !(OnDevice ? Words[I + 1].Text == "__clad_declare"
                   : W.Text == "__global__" || W.Text == "__device__"))
      continue;
    // It ends with the first line that leaves no bracket open.
    for (int Depth = 0; I + 1 < Words.size(); ++I) {
      Depth += llvm::is_contained({"{", "("}, Words[I].Text) -
               llvm::is_contained({"}", ")"}, Words[I].Text);
      if (!Depth && Words[I + 1].StartsLine)
        break;
    }
    Changes.replace({W.Begin, Words[I].End + 1}, "");
  }
  return Changes.apply(Definitions);
}

void FileExporter::addProgram(const Interface &Face, Piece &To,
                              const std::string &Definitions) {
  To.Parts[Piece::HostCode] += inNamespace(Speller->code(
      ownSide(Definitions + "\n", isDevicePass(), CI.getASTContext()),
      isDevicePass()));
  if (!isDevicePass())
    To.Parts[Piece::HostCode] +=
        Speller->interface(Face.program("::" + Namespace));
}

void FileExporter::add(const Entry &E, Program &P, const Selection &Chosen,
                       const std::string &Definitions, bool IsProgram) {
  const Request &R = E.Request;
  const FunctionDecl &F = R.definition();
  bool IsKernel = F.hasAttr<CUDAGlobalAttr>();
  bool IsOfDevice = IsKernel || IsProgram || E.IsInKernel;
  if (isDevicePass() && !IsOfDevice)
    return;
  Interface Face(F, R, Chosen, P);
  Piece &To = Pieces[llvm::xxh3_64bits(Face.qualifiedName("::") +
                                       Speller->interface(Face.signature()))];
  if (const auto *Class = dyn_cast<CXXRecordDecl>(F.getDeclContext());
      Class && Class->isLambda())
    Speller->Problem = "it has no name; write it as a function";

  // The device pass has said why it left a piece empty.
  bool IsDone = isDevicePass() ? To.OnDevice : To.OnHost;
  bool IsEmpty = To.Parts[Piece::HostCode].empty();
  if (!isDevicePass() && IsOfDevice && To.OnDevice && (IsKernel || IsEmpty)) {
    To.Source = &R;
    return;
  }
  if (IsDone && Speller->Problem.empty()) {
    if (!declaresSameEntity(To.Source->Function, R.Function) ||
        (R.Kind == Mode::Hessian && R.Spec != To.Source->Spec))
      leaveOut(R, "an earlier request is exported as '" +
                      Face.qualifiedName("::") +
                      "' too; put one in another file");
    return;
  }
  if (!isDevicePass() && IsOfDevice && !To.OnDevice)
    return leaveOut(R, "its kernels come from the device pass, which has not "
                       "run; remove --cuda-host-only, and name a file");

  Piece Before = To;
  if (IsKernel)
    addKernel(Face, Chosen.Name, To, Definitions);
  else if (IsProgram)
    addProgram(Face, To, Definitions);
  else
    addFunction(E, Face, To, Definitions);
  if (!Speller->Problem.empty()) {
    To.Parts = IsProgram ? Piece().Parts : Before.Parts;
    leaveOut(R, Speller->Problem);
  }
  To.Source = &R;
  (isDevicePass() ? To.OnDevice : To.OnHost) = true;
}

/// Generated names may be those of the user's macros.
std::string FileExporter::shielded(const std::string &Code) const {
  std::set<StringRef> Macros;
  for (const Word &W : wordsOf(Code, CI.getASTContext()))
    if (W.IsIdentifier && !W.Text.starts_with("__") &&
        CI.getASTContext().Idents.get(W.Text).hadMacroDefinition())
      Macros.insert(W.Text);
  std::string Saved, Undone, Restored;
  for (StringRef Name : Macros) {
    Saved += formatv("#pragma push_macro(\"{0}\")\n", Name);
    Undone += formatv("#undef {0}\n", Name);
    Restored += formatv("#pragma pop_macro(\"{0}\")\n", Name);
  }
  return exceptAtRunTime(Saved) + Undone + Code + exceptAtRunTime(Restored);
}

std::string FileExporter::contents() {
  Outline File(CI.getASTContext(), Seen);
  NeedsFinder Finder(CI.getASTContext(), File, Seen);
  Needs Device, All;
  std::string Code = isDevicePass() ? stamp() + "\n" : "";
  for (auto &[Key, Item] : Pieces) {
    auto &[DeviceCode, DeviceCall, HostCode] = Item.Parts;
    Needs OnDevice = Finder.of(DeviceCode + DeviceCall);
    Needs Own = Finder.of(HostCode);
    Own.add(OnDevice);
    if (!Own.Requester.empty()) {
      if (Item.Source)
        leaveOut(*Item.Source,
                 "it needs " + Own.Requester +
                     ", which makes a request; move that elsewhere, or put it "
                     "under '#ifdef __CLAD__'");
      Item.Parts = {};
    } else {
      Device.add(OnDevice);
      All.add(Own);
    }
    for (auto [Role, Part] : llvm::enumerate(Item.Parts)) {
      bool IsForHost = Role == Piece::HostCode;
      // One marker tells the host pass of a piece that has been left out.
      if (Part.empty() && (Role || !isDevicePass()))
        continue;
      std::string Text = Part;
      if (isDevicePass())
        Text = formatv("{0}{1:x-}.{2}\n{3}{0}end\n", Marker, Key, Role, Part);
      Code += "\n" + (IsForHost ? exceptAtRunTime(Text) : Text);
    }
  }

  StringRef Folder = llvm::sys::path::parent_path(Path);
  std::string Guard = formatv("CLAD_EXPORT_{0:X-}", llvm::xxh3_64bits(Code));
  return formatv(
      Frame, quoted(MainName), Guard,
      CI.getLangOpts().CUDA
          ? "#ifndef __CUDACC__\n#error \"this is CUDA; compile it with -x "
            "cu\"\n#endif\n"
          : "",
      preludeOf(Device, All, File, Seen, Folder.empty() ? "." : Folder, CI,
                IncludesRuntime),
      shielded(Code));
}

void FileExporter::finish() {
  readDevicePass();
  // One command may compile several files, of which some have no request.
  if (CI.getDiagnostics().hasUncompilableErrorOccurred() ||
      (Pieces.empty() && !IsPathChosen))
    return;
  const FrontendInputFile &Input = CI.getFrontendOpts().Inputs.front();
  std::string Problem;
  if (Input.isPreprocessed()) {
    Problem = "the input is already preprocessed; export without -save-temps";
  } else if (llvm::sys::fs::equivalent(Path, Input.getFile())) {
    Problem = "it is the file that is being compiled";
  } else {
    std::string Text = contents();
    // A reader sees the old file or the new one, but never a part.
    llvm::handleAllErrors(llvm::writeToOutput(Path,
                                              [&](raw_ostream &OS) {
                                                OS << Text;
                                                return llvm::Error::success();
                                              }),
                          [&](const llvm::ErrorInfoBase &Failure) {
                            Problem = Failure.convertToErrorCode().message();
                          });
  }
  Diagnostics Diags;
  if (!Problem.empty())
    Diags.report(Diag::CannotWrite, {}, Path, Problem);
  show(Diags, CI.getDiagnostics());
}

std::unique_ptr<Exporter> Exporter::create(CompilerInstance &CI, StringRef Path,
                                           bool IncludesRuntime) {
  return std::make_unique<FileExporter>(CI, Path, IncludesRuntime);
}

} // namespace clad::exporter
