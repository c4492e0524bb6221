//! Which pictures a model is scored on.

use std::ops::Range;
use std::path::Path;

use gridsight_cpu::CpuBackend;
use gridsight_data::{Dataset, Sample, Split};
use gridsight_detect::Detector;
use gridsight_evaluate::{PictureRecord, choose_split, evaluate};
use gridsight_geometry::{Annotation, ImageSize};
use gridsight_model::{Architecture, Model};

/// A split of files whose lengths are their numbers plus `extra_bytes`.
fn split(folder: &Path, name: &str, numbers: Range<u64>, extra_bytes: u64) -> Split {
    let sample = |number: u64| {
        let path = folder.join(format!("{number}.jpg"));
        std::fs::write(&path, vec![0; (number + extra_bytes) as usize]).unwrap();
        let annotations = vec![Annotation::new(0, [1.0, 1.0, 2.0, 2.0])];
        Sample { id: number.into(), path, size: ImageSize::square(8), annotations }
    };
    Split { name: name.into(), samples: numbers.map(sample).collect(), lost: Vec::new() }
}

fn dataset(splits: Vec<Split>) -> Dataset {
    Dataset::new(vec!["cell".into()], splits)
}

fn untrained() -> Model {
    let classes = vec!["cell".into(), "dust".into()];
    let spec = Architecture::named("nano").unwrap().spec(classes, ImageSize::square(32), None);
    Model::seeded(spec.unwrap(), 0).unwrap()
}

/// A model that learned pictures 0 to 299 of another folder, and held out 300 to 309.
fn trained() -> Model {
    let files = |numbers: Range<u64>| numbers.map(|it| (format!("elsewhere/{it}.jpg"), it));
    let record = PictureRecord::new(files(0..300), files(300..310));
    untrained().with_origin(record.origin_entries().into())
}

#[test]
fn without_a_validation_split_the_held_out_pictures_are_scored() {
    let folder = tempfile::tempdir().unwrap();
    let all = split(folder.path(), "all", 0..320, 0);
    let expected = all.samples[300..310].to_vec();
    let val_repeats_train = ["train", "val"].map(|name| Split { name: name.into(), ..all.clone() });
    for dataset in [dataset(vec![all]), dataset(val_repeats_train.into())] {
        let chosen = choose_split(&dataset, None, &trained()).unwrap();
        assert_eq!((&chosen.split.samples, chosen.warning), (&expected, None));
    }
}

#[test]
fn a_split_that_was_learned_gets_a_warning_and_one_that_was_not_gets_none() {
    let folder = tempfile::tempdir().unwrap();
    let splits = [("train", 0..300), ("val", 300..310)];
    let dataset = dataset(splits.map(|(name, ids)| split(folder.path(), name, ids, 0)).into());
    let chosen = choose_split(&dataset, Some("train"), &trained()).unwrap();
    assert_eq!(chosen.split.samples.len(), 300);
    assert!(chosen.warning.unwrap().contains("too high"));
    let chosen = choose_split(&dataset, None, &trained()).unwrap();
    assert_eq!((&*chosen.split.name, chosen.note, chosen.warning), ("val", None, None));
}

#[test]
fn where_the_held_out_pictures_cannot_be_known_that_is_said() {
    let folder = tempfile::tempdir().unwrap();
    let namesakes = dataset(vec![split(folder.path(), "all", 0..320, 1)]);
    for (model, words) in [(untrained(), "does not say"), (trained(), "no picture's name")] {
        let chosen = choose_split(&namesakes, None, &model).unwrap();
        assert_eq!(chosen.split.samples.len(), 320);
        assert!(chosen.warning.unwrap().contains(words));
    }
}

#[test]
fn a_spec_that_names_too_few_classes_is_an_error() {
    let model = untrained();
    let backend = CpuBackend::new(&model, &Default::default()).unwrap();
    let mut spec = model.spec().clone();
    spec.classes.pop();
    let dataset = dataset(vec![Split::default()]);
    let detector = Detector::new(&spec, Box::new(backend));
    let error = evaluate(&detector, &dataset, &dataset.splits[0]).unwrap_err();
    assert!(error.to_string().contains("class"), "{error}");
}
