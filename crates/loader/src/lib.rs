//! Seeded augmentation and batch loading for detector training.
