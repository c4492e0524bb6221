//! Darknet's rarer sections and options, against their definitions written out value by value.

use gridsight::darknet::{Export, parse_cfg};
use gridsight::model::{Model, Role};
use ndarray::{Array3, ArrayD};

use super::raw_outputs;

/// The picture's value in a channel, row and column, as the network sees it.
fn x(channel: usize, row: usize, col: usize) -> f32 {
    f32::from(byte(channel, row, col)) / 255.0
}

fn byte(channel: usize, row: usize, col: usize) -> u8 {
    ((channel * 89 + row * 37 + col * 11 + row * col * 5) % 256) as u8
}

/// Runs `layers` on an 8×4 picture, after a layer 0 that repeats it to six channels, and compares
/// their result with `expected` of channel, row and column. Every other weight is 1, and bias 0.
/// An export, if Darknet can say it again, must give the same.
#[track_caller]
fn check(channels: usize, layers: &str, expected: impl Fn(usize, usize, usize) -> f32) {
    let words = format!(
        "[net] width=8 height=4 channels={channels} [conv] filters=6 activation=linear {layers} \
         [yolo] classes=1 anchors=1,1"
    );
    let network = parse_cfg(&words.replace(' ', "\n")).unwrap();
    let spec = network.spec();
    let stored = spec.graph.parameters(spec.input).unwrap().into_iter();
    let count: usize =
        stored.filter(|p| spec.graph.nodes()[p.node].name != "grey").map(|p| p.values()).sum();
    let whole = gridsight::darknet::Coverage::Whole;
    let (spec, mut weights) =
        network.read_weights(&vec![0; 16 + 4 * count], whole).unwrap().into_parts();
    for node in spec.graph.nodes().iter().filter(|node| node.name.starts_with("layer")) {
        if let Some(weight) = weights.get(&node.name, Role::Weight) {
            let value =
                |at: ndarray::IxDyn| f32::from(node.name != "layer0" || at[0] % channels == at[1]);
            weights.insert(&node.name, Role::Weight, ArrayD::from_shape_fn(weight.shape(), value));
        }
    }
    let model = Model::new(spec, weights).unwrap();
    let again = Export::new(&model).ok().map(|export| {
        let mut bytes = Vec::new();
        export.write_weights(&mut bytes).unwrap();
        parse_cfg(export.cfg()).unwrap().read_weights(&bytes, whole).unwrap()
    });
    let picture = Array3::from_shape_fn((4, 8, 3), |(row, col, channel)| byte(channel, row, col));
    for model in [model].iter().chain(&again) {
        for output in raw_outputs(model, picture.view()) {
            for ((channel, row, col), found) in output.indexed_iter() {
                let wanted = expected(channel, row, col);
                assert!(
                    (found - wanted).abs() < 1e-5,
                    "{layers}: {found} for {wanted} at {channel}, {row}, {col}"
                );
            }
        }
    }
}

/// Layer 0's values.
fn first(channel: usize, row: usize, col: usize) -> f32 {
    x(channel % 3, row, col)
}

#[test]
fn shortcuts_weigh_and_match_up_unequal_layers() {
    let half = "[route] layers=0 groups=2 group_id=1 [route] layers=0";
    check(3, &format!("{half} [shortcut] from=1 alpha=2 beta=-3 activation=leaky"), |c, y, x| {
        if c < 3 { -0.1 * first(c, y, x) } else { first(c, y, x) }
    });
    let pooled = "[maxpool] size=1 stride=2";
    check(
        3,
        &format!(
            "[route] layers=0,0 {pooled} [route] layers=-1 groups=2 [shortcut] from=1 beta=.5"
        ),
        |c, y, x| 1.5 * first(c, 2 * y, 2 * x),
    );
    check(3, &format!("{pooled} [route] layers=0 [shortcut] from=1 alpha=3"), |c, y, x| {
        first(c, y, x) * if y % 2 == 0 && x % 2 == 0 { 4.0 } else { 1.0 }
    });
    check(3, "[upsample] stride=1 scale=2 [shortcut] from=0,1", |c, y, x| 5.0 * first(c, y, x));
}

#[test]
fn products_scale_by_value_and_by_place() {
    check(3, "[sam] from=0", |c, y, x| first(c, y, x).powi(2));
    let plane = "[route] layers=0 groups=6 group_id=2";
    check(3, &format!("{plane} [scale_channels] from=0 scale_wh=1"), |c, y, x| {
        first(c, y, x) * first(2, y, x)
    });
}

#[test]
fn windows_take_dilation_and_a_stride_for_each_axis() {
    let conv = "[conv] filters=6 groups=6 size=3 pad=1 dilation=2 stride_x=2 activation=linear";
    check(3, conv, |c, y, x| {
        let taps = |at: usize, side: usize| {
            (0..side).filter(move |tap| [0, 2].contains(&tap.abs_diff(at)))
        };
        taps(y, 4).flat_map(|row| taps(2 * x, 8).map(move |col| first(c, row, col))).sum()
    });
    check(3, "[maxpool] size=2 stride_y=2 padding=0", |c, y, x| {
        (0..4).map(|tap| first(c, 2 * y + tap / 2, x + tap % 2)).fold(0.0, f32::max)
    });
    check(3, "[upsample] stride=3 scale=-2", |c, y, x| -2.0 * first(c, y / 3, x / 3));
}

#[test]
fn reorg3d_is_space_to_depth_and_a_reverse_reorg_undoes_it() {
    check(3, "[reorg3d] stride=2 [route] layers=-1 groups=4 group_id=1", |c, y, x| {
        first(c, 2 * y, 2 * x + 1)
    });
    check(3, "[reorg3d] stride=2 [reorg] stride=2 reverse=1", first);
}

#[test]
fn a_network_of_one_channel_sees_grey() {
    check(1, "", |_, row, col| {
        0.299 * x(0, row, col) + 0.587 * x(1, row, col) + 0.114 * x(2, row, col)
    });
}

#[test]
fn a_layer_before_a_new_coords_head_is_logistic_for_later_readers() {
    let head = "[activation] activation=logistic [yolo] classes=1 anchors=1,1 new_coords=1";
    check(3, &format!("{head} [route] layers=1"), first);
    let text = format!(
        "[net] width=8 height=4 channels=3 [conv] filters=6 {head} [route] layers=1 [yolo] classes=1 anchors=1,1"
    );
    let graph = parse_cfg(&text.replace(' ', "\n")).unwrap().spec().graph.clone();
    let second = &graph.nodes()[graph.outputs()[1].node];
    assert_eq!(second.activation, gridsight::model::Activation::Logistic);
    assert_eq!(second.inputs, [graph.outputs()[0].node]);
}
