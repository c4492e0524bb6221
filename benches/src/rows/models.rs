//! The model, darknet and onnx crates, and preparing a model to run.

use gridsight::model::{Extras, Model};
use gridsight::{Engine, Runtime, darknet, onnx};

use crate::job::{Job, Row};

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for name in ["nano", "yolov3"] {
        rows.push(Row::new(format!("model/open/{name}"), move |inputs| {
            let path = inputs.model_file(name)?;
            Ok(Job::function(move || Ok(Model::open(&path)?)))
        }));
        rows.push(Row::new(format!("model/write/{name}"), move |inputs| {
            let model = inputs.model(name)?;
            let mut bytes = Vec::new();
            Ok(Job::function(move || {
                bytes.clear();
                Ok(model.write(&mut bytes, &Extras::default())?)
            }))
        }));
        rows.push(Row::new(format!("model/fold/{name}"), move |inputs| {
            let model = inputs.model(name)?;
            Ok(Job::function(move || Ok(model.folded())))
        }));
        rows.push(Row::new(format!("darknet/open/{name}"), move |inputs| {
            let cfg = inputs.cfg(name)?;
            Ok(Job::function(move || Ok(darknet::open(&cfg, &darknet::Options::default())?)))
        }));
        rows.push(Row::new(format!("onnx/encode/{name}"), move |inputs| {
            let model = inputs.model(name)?;
            Ok(Job::function(move || Ok(onnx::encode(&model, onnx::Outputs::default())?)))
        }));
        rows.push(Row::new(format!("cpu/prepare/{name}"), move |inputs| {
            let model = inputs.model(name)?;
            let runtime = Runtime { backend: Engine::Native, ..Runtime::default() };
            Ok(Job::function(move || Ok(runtime.detector(&model)?)))
        }));
    }
    rows
}
