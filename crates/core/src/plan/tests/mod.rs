mod graph;
mod reading;
mod round_trip;
