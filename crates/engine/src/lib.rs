//! Plan, refuel, fly, review and land.
