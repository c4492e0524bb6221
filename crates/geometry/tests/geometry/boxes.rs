//! The forms of a box, sizes and placements.

use gridsight_geometry::{
    Alignment, Annotation, ImageSize, Placement, Rect, RelativeBox, ResizeMode, Size, Xywh,
};
use proptest::prelude::*;

use crate::seeded;

#[test]
fn forms_convert_both_ways() {
    let (rect, image) = (Rect::new(80.0, 60.0, 240.0, 300.0), ImageSize::new(640, 480));
    let relative = RelativeBox { x: 0.25, y: 0.375, width: 0.25, height: 0.5 };
    assert_eq!((RelativeBox::from_rect(rect, image), relative.to_rect(image)), (relative, rect));
    let bounds = Xywh::from([80.0, 60.0, 160.0, 240.0]);
    assert_eq!((Xywh::from(rect), Rect::from(bounds)), (bounds, rect));
    assert_eq!(Rect::from_center(rect.center(), rect.size()), rect);
}

#[test]
fn flat_inverted_and_nan_boxes_are_empty() {
    for edges in [[1.0, 1.0, 1.0, 5.0], [5.0, 5.0, 1.0, 1.0], [f32::NAN, 0.0, 5.0, 5.0]] {
        let rect = Rect::from(edges);
        assert!(rect.is_empty());
        assert_eq!((rect.area(), rect.iou(Rect::new(0.0, 0.0, 9.0, 9.0))), (0.0, 0.0));
    }
    assert_eq!(Size::default().iou(Size::default()), 0.0);
}

#[test]
fn a_truth_is_clipped_and_never_a_crowd() {
    let image = ImageSize::new(100, 50);
    let label = Annotation::new(2, Rect::new(-10.0, 20.0, 30.0, 80.0));
    assert_eq!(label.area, 2400.0);
    assert_eq!(label.truth(image).unwrap().rect, Rect::new(0.0, 20.0, 30.0, 50.0));
    assert_eq!(Annotation { crowd: true, ..label }.truth(image), None);
    assert_eq!(Annotation::new(0, Rect::new(100.0, 0.0, 120.0, 9.0)).truth(image), None);
}

#[test]
fn sizes_are_read_as_people_write_them() {
    assert_eq!("416".parse(), Ok(ImageSize::square(416)));
    for text in ["640x480", "640X480", "640 × 480"] {
        assert_eq!(text.parse::<ImageSize>().unwrap().to_string(), "640x480");
    }
    for text in ["", "0", "640x", "-3", "1x2x3", "4.5"] {
        assert!(text.parse::<ImageSize>().is_err(), "{text}");
    }
}

#[test]
fn a_letterbox_is_centred_and_keeps_a_pixel() {
    let fit = |source| Placement::new(source, ImageSize::square(416), ResizeMode::Letterbox);
    let photo = fit(ImageSize::new(768, 576));
    assert_eq!((photo.resized, photo.left, photo.top), (ImageSize::new(416, 312), 0, 52));
    assert_eq!(fit(ImageSize::new(1, 9000)).resized, ImageSize::new(1, 416));
}

#[test]
fn a_top_left_placement_has_no_padding_before_it() {
    let mode = ResizeMode::Padded { value: 114, alignment: Alignment::TopLeft };
    let at = Placement::new(ImageSize::new(768, 576), ImageSize::square(416), mode);
    assert_eq!((at.resized, at.left, at.top), (ImageSize::new(416, 312), 0, 0));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_placement_fits_and_is_undone(sides in prop::array::uniform4(1_u32..2000), stretch: bool) {
        let (source, input) = (ImageSize::new(sides[0], sides[1]), ImageSize::new(sides[2], sides[3]));
        let mode = if stretch { ResizeMode::Stretch } else { ResizeMode::Letterbox };
        let placement = Placement::new(source, input, mode);
        let whole = Rect::new(0.0, 0.0, source.width as f32, source.height as f32);
        let placed = placement.to_input(whole);
        prop_assert!(placed.iou(placed.clip(input)) > 0.999);
        prop_assert!(placement.to_source(placed).iou(whole) > 0.999);
    }
}
