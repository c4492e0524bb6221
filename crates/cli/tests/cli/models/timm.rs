//! The ImageNet backbones compute what timm's do.

use gridsight::encoding::Head;
use gridsight::geometry::Size;
use gridsight::image::Picture;
use gridsight::model::{Architecture, Graph, Model, Output, Spec};
use gridsight_testing::output_of;

use super::specimens::{picture, small};
use super::{raw_outputs, script};

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn backbones_give_timms_features() {
    for name in ["mobilenetv3-small", "mobilenetv4-small", "resnet18", "resnet50"] {
        let architecture = Architecture::named(name).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let spec = small(&architecture);
        let source = architecture.pretrained().unwrap();
        let picture = picture(folder.path(), spec.input, 0);
        let printed =
            output_of(script("timm_features.py").args([source.repo, source.file]).arg(&picture));
        let (weights, expected): (String, Vec<f32>) = serde_json::from_str(&printed).unwrap();

        // The backbone's last map becomes an output by posing as a head of as many channels.
        let node = spec.graph.backbone().iter().rposition(|&is| is).unwrap();
        let classes =
            vec![String::new(); spec.graph.shapes(spec.input).unwrap()[node].channels - 5];
        let head = Head::v3([Size::new(1.0, 1.0)], classes.len());
        let graph =
            Graph::new(spec.graph.nodes()[..=node].into(), vec![Output { node, head }]).unwrap();
        let weights = architecture.read_backbone(weights).unwrap();
        let model = Model::new(Spec { graph, classes, ..spec }, weights).unwrap();

        let largest = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        for features in raw_outputs(&model, Picture::open(&picture).unwrap().view()) {
            assert_eq!(features.len(), expected.len(), "{name}");
            let gap =
                features.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(largest > 1.0 && gap < 1e-4 * largest, "{name}: {gap} in {largest}");
        }
    }
}
