// A square plate that is heated evenly, and cooled at the middle of one edge.
#ifndef HEAT_SINK_PLATE_H
#define HEAT_SINK_PLATE_H

/// The mean temperature, for a density of metal between 0 and 1 in each cell.
/// \p temperature is on the device, and starts as a guess.
double mean_temperature(const double *density, double *temperature, int side);

#endif // HEAT_SINK_PLATE_H
