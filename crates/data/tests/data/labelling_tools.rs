//! What is particular to labelme, AnyLabeling, CVAT and Create ML.

use gridsight_data::ProblemKind::{DuplicateBox, UnusedLabel};
use gridsight_data::check;
use serde_json::{Value, json};

use crate::fixture::{CAT, Folder, boxes, problems, splits};

fn labelme(shapes: Value) -> String {
    json!({"shapes": shapes, "imagePath": "..\\somewhere\\else.png", "imageData": "AAAA"})
        .to_string()
}

#[test]
fn each_labelme_shape_with_an_area_gives_its_box() {
    let shapes = labelme(json!([
        {"label": "cat", "points": [[20, 10], [60, 10], [60, 30], [20, 30]], "shape_type": "rectangle", "difficult": true},
        {"label": "cat", "points": [[40, 10], [60, 20], [40, 30], [20, 20]], "shape_type": "rotation"},
        {"label": "cat", "points": [[20, 10], [25, 10], [25, 15]], "group_id": 1},
        {"label": "dog", "points": [[40, 20], [43, 24]], "shape_type": "circle", "group_id": 1},
        {"label": "cat", "points": [[55, 25], [60, 25], [60, 30]], "shape_type": "polygon", "group_id": 1},
        {"label": "nose", "points": [[40, 20]], "shape_type": "point"},
    ]));
    let only_a_line =
        labelme(json!([{"label": "cat", "points": [[1, 1], [9, 9]], "shape_type": "line"}]));
    let dataset = Folder::with(&[
        ("a.json", &shapes),
        ("a.jpg", ""),
        ("b.json", &only_a_line),
        ("b.jpg", ""),
        ("settings.json", "{}"),
        ("labels.txt", "__ignore__\n_background_\ndog\ncat"),
    ])
    .inspect("");
    assert_eq!(boxes(&dataset), [CAT, CAT, CAT, "dog 35 15 45 25"]);
    assert_eq!(
        (&dataset.classes[..], check(&dataset).difficult),
        (&["dog", "cat"].map(String::from)[..], 1)
    );
    assert_eq!(
        (&*splits(&dataset), problems(&dataset)),
        ("all 1", [[(UnusedLabel, None); 2], [(DuplicateBox, None); 2]].concat())
    );
}

#[test]
fn faults_in_json_name_their_field() {
    let bad_point = labelme(json!([{"label": "cat", "points": [[1, 2], [3, "far"]]}]));
    let no_height = json!([{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": {"x": 1, "y": 1, "width": 1}}]}]);
    for (text, expected) in [
        (bad_point, "a.json:1: shapes[0].points[1][1]: invalid value"),
        (no_height.to_string(), "a.json:1: [0].annotations[0].coordinates: missing field `height`"),
    ] {
        let error = Folder::with(&[("a.json", &text), ("a.jpg", "")]).error("");
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_cvat_project_has_its_classes_subsets_and_shapes() {
    let text = r#"<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>
        <meta><project><name>pets</name><labels>
          <label><name>dog</name><attributes><attribute><name>age</name></attribute></attributes></label>
          <label><name>indoors</name><type>tag</type></label><label><name>cat</name></label>
        </labels></project></meta>
        <image id="0" name="a.jpg" subset="Train" width="80" height="40"><tag label="indoors"/>
          <polygon label="cat" points="20.0,10.0;60,12;30,30"><attribute name="age">3</attribute></polygon>
          <ellipse label="cat" cx="40" cy="20" rx="10" ry="20" rotation="90"/>
          <mask label="cat" rle="0, 800" left="20" top="10" width="40" height="20"/>
          <polyline label="cat" points="1,1;2,2"/></image>
        <image id="1" name="a.jpg" subset="Validation" width="80" height="40">
          <box label="dog" xtl="1" ytl="2" xbr="9" ybr="8"></box></image></annotations>"#;
    let folder = Folder::with(&[
        ("annotations.xml", text),
        ("images/Train/a.jpg", ""),
        ("images/Validation/a.jpg", ""),
    ]);
    let dataset = folder.inspect("");
    assert_eq!(dataset.classes, ["dog", "cat"]);
    assert_eq!(boxes(&dataset), [CAT, CAT, CAT, "dog 1 2 9 8"]);
    assert_eq!(
        (&*splits(&dataset), problems(&dataset)),
        (
            "train 1, val 1",
            vec![(UnusedLabel, Some(6)), (DuplicateBox, Some(8)), (DuplicateBox, Some(9))]
        )
    );
    folder.write("annotations.xml", text.replace("ybr=\"8\"", ""));
    assert!(folder.error("").contains("annotations.xml:12: <box> has no ybr"));
}

#[test]
fn cvat_tracks_label_the_frames_that_they_are_inside() {
    let corners = r#"xtl="20" ytl="10" xbr="60" ybr="30""#;
    let text = format!(
        r#"<annotations><meta/><track id="0" label="cat">
        <box frame="1" outside="0" {corners}/><box frame="2" outside="1" {corners}/></track></annotations>"#
    );
    let dataset =
        Folder::with(&[("annotations.xml", &text), ("images/frame_000001.PNG", "")]).open("");
    assert_eq!((boxes(&dataset), problems(&dataset)), (vec![CAT.into()], vec![]));
}

#[test]
fn create_ml_may_have_apples_keys_and_a_file_for_each_picture() {
    let file = |name: &str| {
        let coordinates = json!({"x": 40, "y": 20, "width": 40, "height": 20});
        json!([{"imagefilename": name, "annotation": [{"label": "cat", "coordinates": coordinates}]}]).to_string()
    };
    let (first, second) = (file("a.jpg"), file("test_1.jpg"));
    let dataset = Folder::with(&[
        ("a.json", &first),
        ("a.jpg", ""),
        ("test_1.json", &second),
        ("test_1.jpg", ""),
    ])
    .open("");
    assert_eq!((&*splits(&dataset), boxes(&dataset)), ("all 2", vec![CAT.into(); 2]));
}
