//! Class names that tell left from right, which a mirrored picture would make wrong.

const SIDES: [&str; 11] = [
    "left",
    "right",
    "l",
    "r",
    "lh",
    "rh",
    "leftward",
    "rightward",
    "clockwise",
    "anticlockwise",
    "counterclockwise",
];

/// Whether any word of `class` names a side, as in `turn_left`, `RightHand` or `no-turn-l`.
pub(crate) fn names_a_side(class: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in class.chars() {
        if follows_lower_case && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        follows_lower_case = letter.is_lowercase();
    }
    spaced.split(|letter: char| !letter.is_alphabetic()).any(|word| SIDES.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_is_a_whole_word_in_any_spelling() {
        for class in ["do_not_turn_l", "RightHand", "keep LEFT", "eye-r", "turnLeft2"] {
            assert!(names_a_side(class), "{class}");
        }
        for class in ["bright light", "cleft", "RBC", "upright", "traffic_light", ""] {
            assert!(!names_a_side(class), "{class}");
        }
    }
}
