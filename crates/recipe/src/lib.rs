//! Training settings as plain data, and the choices that complete them.
