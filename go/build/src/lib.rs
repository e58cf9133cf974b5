//! Schedules a build from loaded packages to executables.
