//! The interface between detection and whatever runs a network.
