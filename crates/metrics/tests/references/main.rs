//! Scores against published figures and against pycocotools.

mod case;
mod published;
mod pycocotools;
