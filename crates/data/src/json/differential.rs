//! The stream against `serde_json`, on valid and damaged files cut into windows of any size.

use proptest::prelude::*;
use serde_json::{Map, Value};

use super::source::Options;
use super::stream::Stream;
use crate::Error;

/// Reads an object as COCO files are read: its arrays in parallel, and the rest value by value.
fn streamed(text: &[u8], options: Options) -> Result<Value, Error> {
    let mut stream = Stream::new("a.json".as_ref(), text, options);
    let mut fields = Map::new();
    stream.object(|stream, key| {
        let value = match stream.peek()? {
            Some(b'[') => {
                stream.array::<Value>(key)?.into_iter().flatten().map(|(it, _)| it).collect()
            }
            _ => stream.value()?,
        };
        fields.insert(key.into(), value);
        Ok(())
    })?;
    stream.finish()?;
    Ok(fields.into())
}

fn without_polygons(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => *items = items.drain(..).map(without_polygons).collect(),
        Value::Object(fields) => {
            for (key, field) in fields {
                *field = if key.ends_with("segmentation") {
                    Value::Null
                } else {
                    without_polygons(field.take())
                };
            }
        }
        _ => {}
    }
    value
}

fn list(item: impl Strategy<Value = String>, most: usize) -> impl Strategy<Value = String> {
    let separator = prop::sample::select(&[",", ", ", ",\r\n\t", " ,"][..]);
    (prop::collection::vec(item, 0..most), separator)
        .prop_map(|(items, it)| format!("[{}]", items.join(it)))
}

fn document() -> impl Strategy<Value = String> {
    let number = || {
        prop_oneof![
            20 => (0..2000u32).prop_map(|it| (f64::from(it) / 8.0).to_string()),
            1 => Just("-1.5e2".to_owned()),
        ]
    };
    let odd = [
        r#""},{""#,
        r#""\"segmentation\":[[1]]""#,
        "[{},{}]",
        r#"{"counts":[1]}"#,
        "null",
        "\"한\"",
        "7",
    ];
    let odd = move || prop::sample::select(odd.to_vec()).prop_map(String::from);
    let mask = prop_oneof![4 => list(list(number(), 40), 3), 1 => list(number(), 9), 1 => odd()];
    let object = (mask, odd(), list(number(), 5)).prop_map(|(mask, odd, bbox)| {
        format!(r#"{{"segmentation":{mask},"odd": {odd},"bbox":{bbox}}}"#)
    });
    (list(prop_oneof![6 => object, 1 => odd()], 6), odd()).prop_map(|(objects, odd)| {
        format!("{{\"info\":{odd},\n\"annotations\": {objects}, \"n\": 12 }}\n")
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_stream_gives_what_serde_json_gives_and_refuses_what_it_refuses(
        text in document(),
        // Each is tried alone: a place, how many bytes to remove there, and what to insert.
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..3usize, prop::sample::select(&["", ",", ".", "0", " ", "]", "[", "}", "\"", "\x0c", "e", "-", "NaN"][..])),
            24,
        ),
        (block, window, piece, keeps_polygons) in (1..900usize, 4..900usize, 1..200usize, any::<bool>()),
    ) {
        let damaged = edits.into_iter().map(|(place, removed, inserted)| {
            let (before, after) = text.as_bytes().split_at(place.index(text.len()));
            [before, inserted.as_bytes(), &after[removed.min(after.len())..]].concat()
        });
        for bytes in damaged.chain([text.clone().into()]) {
            let ours = streamed(&bytes, Options { keeps_polygons, block, window, piece }).ok();
            let theirs = serde_json::from_slice::<Map<String, Value>>(&bytes).ok().map(Value::from);
            let comparable = |value: Value| if keeps_polygons { value } else { without_polygons(value) };
            prop_assert_eq!(ours.map(comparable), theirs.map(comparable), "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn every_short_polygon_is_judged_as_serde_json_judges_it() {
    let alphabet = ['0', '7', '.', ',', ' '];
    for code in 0..alphabet.len().pow(5) {
        let tail: String = (0..5)
            .map(|place| alphabet[code / alphabet.len().pow(place) % alphabet.len()])
            .collect();
        // The second start puts the tail across the end of the first 64 bytes.
        for start in [String::new(), "1.5,".repeat(15) + "1,"] {
            let text = format!(r#"{{"segmentation":[[{start}{tail}]],"padding":"{:64}"}}"#, "");
            let options = Options { block: 512, ..Options::default() };
            assert_eq!(
                streamed(text.as_bytes(), options).is_ok(),
                serde_json::from_str::<Value>(&text).is_ok(),
                "{text}"
            );
        }
    }
}
