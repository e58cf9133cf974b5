//! Type descriptors, itabs and static data.
