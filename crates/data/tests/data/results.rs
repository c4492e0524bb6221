//! Results, as COCO files and as YOLO rows.

use gridsight_data::{Dataset, Error, Format, Results, ResultsWriter, ScoredBox};

use crate::fixture::{Folder, xml};
use crate::spelling::{Scene, spell};

fn pets() -> (Folder, Dataset) {
    let folder = Folder::with(&[
        ("train/a.xml", &xml("cat")),
        ("train/a.jpg", ""),
        ("val/007.xml", &xml("dog")),
        ("val/007.jpg", ""),
    ]);
    let dataset = folder.open("");
    (folder, dataset)
}

fn matched(text: impl AsRef<[u8]>) -> Result<(Vec<ScoredBox>, Vec<String>), Error> {
    let (folder, dataset) = pets();
    folder.write("results.json", text);
    let results = Results::open(folder.path("results.json"))?;
    let matched = results.match_to(&dataset, dataset.scoring_split(None)?)?;
    Ok((matched.by_sample.concat(), matched.notes))
}

fn result(image: &str, category: u32) -> String {
    format!(
        r#"{{"image_id": {image}, "category_id": {category}, "bbox": [1,2,3,4], "score": 0.5}}"#
    )
}

#[test]
fn written_results_read_back_exactly() {
    let expected =
        ScoredBox { class_id: 1, bounds: [0.1, 0.2, 1.0 / 3.0, 4.0].into(), score: 0.7 / 3.0 };
    let mut writer = ResultsWriter::new(Vec::new());
    writer.add(&7.into(), 1, expected.bounds, expected.score).unwrap();
    assert_eq!(matched(writer.finish().unwrap()).unwrap().0, [expected]);
    assert_eq!(matched(ResultsWriter::new(Vec::new()).finish().unwrap()).unwrap().0, []);
}

#[test]
fn names_win_over_ids() {
    let mut writer = ResultsWriter::new(Vec::new());
    writer.add_named(&1.into(), "007.jpg", 0, "dog", [0.0; 4].into(), 0.5).unwrap();
    writer.add_named(&1.into(), "007.jpg", 1, "yeti", [0.0; 4].into(), 0.5).unwrap();
    writer.add_named(&7.into(), "a.jpg", 0, "dog", [0.0; 4].into(), 0.5).unwrap();
    let (boxes, notes) = matched(writer.finish().unwrap()).unwrap();
    assert_eq!(boxes.iter().map(|found| found.class_id).collect::<Vec<_>>(), [1]);
    assert!(notes[0].contains("not in val") && notes[1].contains("yeti"), "{notes:?}");
}

#[test]
fn a_picture_is_found_by_id_or_name_and_strangers_are_errors() {
    let all = ["7", "7.0", "\"7\"", "\"007.jpg\""].map(|id| result(id, 0)).join(",");
    assert_eq!(matched(format!("[{all}]")).unwrap().0.len(), 4);
    assert!(matches!(matched(format!("[{}]", result("8", 0))), Err(Error::UnknownImage { .. })));
    assert!(matches!(matched(format!("[{}]", result("7", 2))), Err(Error::UnknownCategory { .. })));
}

#[test]
fn results_for_a_namesake_in_another_split_are_left_out() {
    let voc = xml("cat");
    let files =
        [("train/1.xml", &*voc), ("train/1.jpg", ""), ("val/1.xml", &voc), ("val/1.jpg", "")];
    let folder = Folder::with(&files);
    let dataset = folder.open("");
    let all = ["\"train/1.jpg\"", "\"val/1.jpg\"", "1"].map(|id| result(id, 0)).join(",");
    folder.write("results.json", format!("[{all}]"));
    let results = Results::open(folder.path("results.json")).unwrap();
    let matched = results.match_to(&dataset, &dataset.splits[1]).unwrap();
    assert_eq!(matched.by_sample[0].len(), 2);
    assert!(matched.notes[0].contains("left out 1 result"));
}

/// A cat and a dog in `format`. COCO's ids for them are 1 and 2, and the others' 0 and 1.
fn cat_and_dog(format: Format) -> (Folder, Dataset) {
    let boxes = [("cat", [8.0, 4.0, 32.0, 16.0]), ("dog", [40.0, 20.0, 72.0, 36.0])];
    let folder = spell(format, &[Scene::new("a.jpg", &boxes)]);
    let dataset = folder.open("");
    (folder, dataset)
}

fn classes_of(results: Results, dataset: &Dataset) -> Result<Vec<usize>, Error> {
    let matched = results.match_to(dataset, &dataset.splits[0])?;
    Ok(matched.by_sample[0].iter().map(|found| found.class_id).collect())
}

#[test]
fn shifted_category_ids_are_named_and_a_first_id_mends_them() {
    for format in Format::all() {
        let (_folder, dataset) = cat_and_dog(format);
        let first = u32::from(format != Format::Coco);
        let text = format!(
            r#"[{{"image_id": "a", "category_id": {first}, "bbox": [8,4,24,12], "score": 0.9}},
                {{"image_id": "a", "category_id": {}, "bbox": [40,20,32,16], "score": 0.8}}]"#,
            first + 1
        );
        let results = Folder::with(&[("r.json", &text)]);
        let open = || Results::open(results.path("r.json")).unwrap();
        let error = classes_of(open(), &dataset).unwrap_err().to_string();
        assert!(
            error.contains("shifted") && error.contains(&format!("--first-id {first}")),
            "{error}"
        );
        assert_eq!(classes_of(open().with_first_id(first), &dataset).unwrap(), [0, 1]);
    }
}

#[test]
fn a_folder_of_rows_with_scores_is_read_against_every_format() {
    let results = Folder::with(&[
        ("p/labels/a.txt", "1 0.7 0.7 0.4 0.4 0.9"),
        ("q/a.txt", "1 0.7 0.7 0.4 0.4"),
    ]);
    for format in Format::all() {
        let (_folder, dataset) = cat_and_dog(format);
        let matched =
            Results::open(results.path("p")).unwrap().match_to(&dataset, &dataset.splits[0]);
        let [found] = matched.unwrap().by_sample[0][..] else { panic!("{format}") };
        assert_eq!((found.class_id, found.score), (1, 0.9));
        assert_eq!(<[f64; 4]>::from(found.bounds).map(f64::round), [40.0, 20.0, 32.0, 16.0]);
    }
    let error = Results::open(results.path("q")).err().unwrap().to_string();
    assert!(error.contains("a.txt:1: the row has no score"), "{error}");
}

#[test]
fn results_in_fractions_or_for_a_missing_namesake_are_errors() {
    let fractions = result("7", 0).replace("[1,2,3,4]", "[0.1,0.1,0.3,0.3]");
    assert!(matched(format!("[{fractions}]")).unwrap_err().to_string().contains("fractions"));
    let both = [r#""val/007.jpg""#, r#""cam2/007.jpg""#].map(|id| result(id, 0)).join(",");
    assert!(matched(format!("[{both}]")).unwrap_err().to_string().contains("cam2/007.jpg"));
}
