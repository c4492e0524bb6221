//! ImageNet weights as the timm library publishes them.

use std::path::Path;

use super::backbone::Backbone;
use crate::{Error, Role, Spec, Weights, file, tensor_file};

/// A file on the Hugging Face Hub.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pretrained {
    /// The repository, as `owner/name`.
    pub repo: &'static str,
    /// The commit that holds the file, so that a new upload cannot break the digest.
    pub revision: &'static str,
    /// The file's name in it.
    pub file: &'static str,
    /// The file's SHA-256 digest, in hexadecimal.
    pub sha256: &'static str,
}

impl Backbone {
    pub(super) fn pretrained(self) -> Option<Pretrained> {
        let (repo, revision, sha256) = match self {
            Self::Nano | Self::Yolov1 => return None,
            Self::Mobilenetv3Small => (
                "timm/mobilenetv3_small_100.lamb_in1k",
                "1824797e7887cbec1990e4adbd6675960a36c589",
                "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
            ),
            Self::Mobilenetv4Small => (
                "timm/mobilenetv4_conv_small.e2400_r224_in1k",
                "331fb803779522b685cf942e15f914fb6741c1eb",
                "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
            ),
            Self::Resnet18 => (
                "timm/resnet18.a1_in1k",
                "491b427b45c94c7fb0e78b5474cc919aff584bbf",
                "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
            ),
            Self::Resnet50 => (
                "timm/resnet50.a1_in1k",
                "767268603ca0cb0bfe326fa87277f19c419566ef",
                "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
            ),
        };
        Some(Pretrained { repo, revision, file: "model.safetensors", sha256 })
    }
}

/// Every tensor of `spec`'s backbone. The file must have them all, in the right shapes.
pub(super) fn read(path: &Path, spec: &Spec) -> Result<Weights, Error> {
    tensor_file::open(path, |mut file| file::read_weights(&mut file, spec, key))
}

/// timm's name for a tensor; `None` outside the backbone.
fn key(node: &str, role: Role) -> Option<String> {
    let conv = node.strip_prefix("backbone.")?;
    Some(match role {
        Role::Weight | Role::Bias => format!("{conv}.{role}"),
        Role::Scale => format!("{}.weight", norm_of(conv)),
        Role::Shift => format!("{}.bias", norm_of(conv)),
        Role::Mean => format!("{}.running_mean", norm_of(conv)),
        Role::Variance => format!("{}.running_var", norm_of(conv)),
    })
}

/// The name of the batch norm that follows `conv`. timm numbers them within each block.
fn norm_of(conv: &str) -> String {
    let (block, layer) = conv.split_at(conv.rfind('.').map_or(0, |dot| dot + 1));
    // MobileNetV3's first block has no expansion, so it starts with its depthwise layer.
    let norm = match (block == "blocks.0.0.", layer) {
        (_, "0") => "1",
        // MobileNetV4 keeps each of these with its own norm, as in `pw_exp.conv` and `pw_exp.bn`.
        (_, "conv") if block.contains("w_") => "bn",
        (true, "conv_pw") | (false, "conv_dw" | "conv2") => "bn2",
        (_, "conv_pwl" | "conv3") => "bn3",
        _ => "bn1",
    };
    format!("{block}{norm}")
}
