// The other file of elsewhere.cpp.
#include <cstdio>

extern double field[2];

struct Journal {
  int lines;
};
Journal *openJournal() { return new Journal(); }
void closeJournal(Journal *journal) { delete journal; }
void write(Journal *journal, double) { ++journal->lines; }
void logValue(const char *name, double value) {
  std::printf("%s: %g\n", name, value);
}
void logStep(int step) { std::printf("step %d\n", step); }
double readSetting() { return 1.5; }
void applyBoundary() { field[1] = field[0]; }
