//===- Blocks.cpp - Basic blocks and their ranks --------------------------===//

#include "Decode/Passes.h"

#include <algorithm>

namespace clad::sim {
namespace {

template <class Visitor>
void forEachJump(Function &F, Instruction &I, Visitor Visit) {
  if (I.Kind == Flow::Branch)
    Visit(I.Taken);
  if (I.Kind == Flow::Switch)
    for (Edge &E : F.SwitchTables[I.Immediate])
      Visit(E);
}

/// Orders blocks by splitting them into strongly connected components, and
/// each component again once its head is taken out (Bourdoncle, 1993).
class Ranker {
public:
  Ranker(Function &F, Chooser Choices);
  void run();

private:
  struct BasicBlock {
    std::vector<Edge *> Exits;
    uint32_t Rank = 0, BackEdgeRank = 0;
    /// The search that may enter this block, and Tarjan's numbers within it.
    unsigned Search = 0, Number = 0, Low = 0;
  };
  using Component = std::vector<unsigned>;

  std::vector<Component> findComponents(const Component &Members);
  void searchFrom(unsigned Root, std::vector<Component> &Found);
  void rank(const Component &Members);

  Function &F;
  std::vector<BasicBlock> Blocks;
  std::vector<unsigned> BlockOf;
  unsigned Searches = 0, Numbers = 0;
  uint32_t Ranks = 0;
};

Ranker::Ranker(Function &F, Chooser Choices) : F(F), Blocks(1) {
  for (Instruction &I : F.Code) {
    BlockOf.push_back(Blocks.size() - 1);
    if (!endsBlock(I))
      continue;
    std::vector<Edge *> &Exits = Blocks.back().Exits;
    forEachJump(F, I, [&](Edge &E) { Exits.push_back(&E); });
    I.NotTaken.Target = BlockOf.size();
    if (I.isGuarded())
      Exits.push_back(&I.NotTaken);
    Choices.shuffle(Exits);
    Blocks.emplace_back();
  }
  Blocks.pop_back();
}

// Tarjan's algorithm, with a stack of its own since kernels can be huge.
void Ranker::searchFrom(unsigned Root, std::vector<Component> &Found) {
  std::vector<std::pair<unsigned, size_t>> Trail;
  Component Open;
  auto Enter = [&](unsigned Index) {
    Blocks[Index].Number = Blocks[Index].Low = ++Numbers;
    Trail.emplace_back(Index, 0);
    Open.push_back(Index);
  };
  Enter(Root);
  while (!Trail.empty()) {
    auto [Index, NextExit] = Trail.back();
    BasicBlock &B = Blocks[Index];
    if (NextExit < B.Exits.size()) {
      unsigned Successor = BlockOf[B.Exits[NextExit]->Target];
      const BasicBlock &S = Blocks[Successor];
      if (S.Search == Searches && !S.Number) {
        Enter(Successor); // This exit is looked at again afterwards.
        continue;
      }
      if (S.Search == Searches)
        B.Low = std::min(B.Low, S.Low);
      ++Trail.back().second;
      continue;
    }
    Trail.pop_back();
    if (B.Low != B.Number)
      continue;
    auto Head = std::find(Open.rbegin(), Open.rend(), Index).base() - 1;
    for (unsigned Member : Found.emplace_back(Head, Open.end()))
      Blocks[Member].Search = 0;
    Open.erase(Head, Open.end());
  }
}

// Returns components in topological order, each starting with its head.
std::vector<Ranker::Component>
Ranker::findComponents(const Component &Members) {
  ++Searches;
  for (unsigned Index : Members) {
    Blocks[Index].Search = Searches;
    Blocks[Index].Number = 0;
  }
  std::vector<Component> Found;
  for (unsigned Index : Members)
    if (!Blocks[Index].Number)
      searchFrom(Index, Found);
  std::reverse(Found.begin(), Found.end());
  return Found;
}

void Ranker::rank(const Component &Members) {
  for (const Component &C : findComponents(Members)) {
    Blocks[C.front()].Rank = Ranks++;
    rank(Component(C.begin() + 1, C.end()));
    Blocks[C.front()].BackEdgeRank = Ranks++;
  }
}

void Ranker::run() {
  Component All(Blocks.size());
  for (unsigned I = 0; I < All.size(); ++I)
    All[I] = I;
  rank(All);
  for (size_t I = 0; I < F.Code.size(); ++I)
    F.Code[I].Rank = Blocks[BlockOf[I]].Rank;
  for (const BasicBlock &B : Blocks) {
    for (Edge *E : B.Exits) {
      const BasicBlock &Target = Blocks[BlockOf[E->Target]];
      E->IsBackEdge = Target.Rank <= B.Rank;
      E->Rank = E->IsBackEdge ? Target.BackEdgeRank : Target.Rank;
    }
  }
}

} // namespace

bool endsBlock(const Instruction &I) {
  return I.Kind == Flow::Branch || I.Kind == Flow::Switch ||
         I.Kind == Flow::Return || I.Kind == Flow::Exit || I.Kind == Flow::Trap;
}

void retarget(Function &F, const std::vector<uint32_t> &NewIndex) {
  for (Instruction &I : F.Code)
    forEachJump(F, I, [&](Edge &E) { E.Target = NewIndex[E.Target]; });
}

void closeBlocks(Function &F) {
  std::vector<bool> IsTarget(F.Code.size());
  for (Instruction &I : F.Code)
    forEachJump(F, I, [&](Edge &E) { IsTarget[E.Target] = true; });
  std::vector<Instruction> Closed;
  std::vector<uint32_t> NewIndex;
  for (uint32_t I = 0; I < F.Code.size(); ++I) {
    if (I > 0 && IsTarget[I] && !endsBlock(F.Code[I - 1])) {
      Instruction &Jump = Closed.emplace_back();
      Jump.Kind = Flow::Branch;
      Jump.Taken.Target = I;
      Jump.Site = F.Code[I].Site;
    }
    NewIndex.push_back(Closed.size());
    Closed.push_back(F.Code[I]);
  }
  F.Code = std::move(Closed);
  retarget(F, NewIndex);
}

void rankBlocks(Function &F, Chooser Choices) { Ranker(F, Choices).run(); }

} // namespace clad::sim
