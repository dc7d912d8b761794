// A header of the user's, which an export includes and does not copy.
#pragma once

struct Material {
  real stiffness, damping;
};
