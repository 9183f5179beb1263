"""Where a run is wrong. The analysis is plain Python; `packing` joins it to the stored `Report`."""
