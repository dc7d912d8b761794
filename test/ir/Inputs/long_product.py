"""Prints a kernel that multiplies 150 elements."""

print("kernel @product(%x: *const f32, %y: *f32) {")
print("  %p0 = load %y")
for i in range(1, 151):
    print(f"  %a{i} = index %x, {i}\n  %v{i} = load %a{i}\n  %p{i} = mul %p{i - 1}, %v{i}")
print("  store %y, %p150\n}")
