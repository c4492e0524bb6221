//! The spatial index.

use gridsight_geometry::RectIndex;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{rects, seeded};

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn a_search_finds_what_trying_every_box_finds(all in vec(rects(200.0), 0..700), searches in vec(rects(200.0), 40)) {
        let index = RectIndex::new(all.iter().copied().zip(0_usize..));
        for wanted in searches {
            let mut found: Vec<_> = index.intersecting(wanted).copied().collect();
            found.sort_unstable();
            let intersects = |&at: &usize| {
                !wanted.is_empty() && !all[at].is_empty() && !all[at].intersection(wanted).is_empty()
            };
            prop_assert_eq!(found, (0..all.len()).filter(intersects).collect::<Vec<_>>());
        }
    }
}
