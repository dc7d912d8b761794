"""Prints a kernel whose first half makes as many values as it is told, for its second half."""

import sys

count = int(sys.argv[1])
print("kernel @long(%y: *f64, %v0: f64) {")
for i in range(count):
    print(f"  %square{i} = mul %v{i}, %v{i}")
    print(f"  %v{i + 1} = add %square{i}, %v0")
for i in range(count):
    print(f"  %v{count + i + 1} = mul %v{count + i}, %square{i}")
print(f"  store %y, %v{2 * count}")
print("}")
