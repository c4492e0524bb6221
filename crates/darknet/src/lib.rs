//! Darknet cfg and weights files, in and out.
