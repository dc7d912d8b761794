#pragma once
#define WEIGHT 0.5
