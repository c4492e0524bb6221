//! Recipes, and the plans that they give.

mod layering;
mod plans;
