//! Elementwise operators: activations, biases, and the sums and products of two layers.
//!
//! An activation is recognised by its values at a few points, however it is spelt.

use gridsight_model::{Activation, NodeId, Op};
use ndarray::arr1;

use super::moved::Moved;
use super::{Map, Step, Value};
use crate::import::evaluate::{Call, UNSUPPORTED};
use crate::import::node::{Problem, require};
use crate::import::tensor::{Array, Tensor, reshaped};

/// Where curves are sampled: around every activation's bends, and far out on both sides.
const POINTS: [f32; 19] = [
    0.0, 64.0, -64.0, 12.0, -12.0, 6.5, 5.5, -5.0, 3.25, -3.25, 2.75, -2.75, 1.5, -1.5, 0.75,
    -0.75, 0.125, -0.125, 1024.0,
];
/// How far a sample may be off, as a share of its size. Files in f16 round 1/6 by less.
const TOLERANCE: f32 = 5e-4;
/// How many layers back an activation may start. The longest spellings take four operators.
const MOST_CURVES: usize = 6;

/// A value as an elementwise function of a layer.
#[derive(Clone)]
pub(super) struct Curve {
    layer: NodeId,
    /// The function at [`POINTS`].
    samples: Array<f32>,
}

impl Curve {
    fn follows(&self, function: impl Fn(f32) -> f32, tolerance: f32) -> bool {
        POINTS.iter().zip(&self.samples).all(|(&x, &sample)| {
            let expected = function(x);
            (sample - expected).abs() <= tolerance * expected.abs().max(1.0)
        })
    }

    fn activation(&self) -> Option<Activation> {
        let mut nonlinear = Activation::ALL.into_iter().filter(|it| *it != Activation::Linear);
        nonlinear.find(|activation| self.follows(|x| activation.apply(x), TOLERANCE))
    }

    /// Its gain and offset, if it is a straight line.
    fn line(&self) -> Option<(f32, f32)> {
        let last = POINTS.len() - 1;
        let offset = self.samples[0];
        let gain = (self.samples[last] - offset) / POINTS[last];
        self.follows(|x| gain * x + offset, 1e-5).then_some((gain, offset))
    }
}

impl Map {
    /// Every layer that this is a function of, its own last.
    fn all_curves(&self) -> Vec<Curve> {
        let identity = |&layer: &NodeId| Curve { layer, samples: arr1(&POINTS).into_dyn().into() };
        self.curves.iter().cloned().chain(self.layer.iter().map(identity)).collect()
    }
}

impl Step<'_> {
    pub(super) fn elementwise(&mut self) -> Result<Value, Problem> {
        if let Some(scaled) = self.scaled_queries() {
            return Ok(scaled);
        }
        // Each input as a map, or `None` for a constant.
        let mut maps = Vec::new();
        for (index, value) in self.values.iter().enumerate() {
            maps.push(match value {
                None | Some(Value::Constant(_)) => None,
                Some(Value::Map(map)) => Some(map.clone()),
                Some(value) => {
                    let shape = value.shape().into();
                    Some(Map { shape, layer: Ok(self.layer(index)?), curves: Vec::new() })
                }
            });
        }
        let largest = maps.iter().flatten().max_by_key(|map| map.shape.iter().product::<usize>());
        let largest = largest.ok_or(UNSUPPORTED)?;
        let shape = largest.shape.clone();
        if self.call.inputs.iter().flatten().any(|constant| constant.scalar().is_none()) {
            return Ok(Value::shaped(self.with_constants(largest)?, shape));
        }
        let curves = self.curves(&maps)?;
        let layer = match self.recognise(&curves)? {
            Some(layer) => Ok(layer),
            None => self.of_two_layers(),
        };
        if let (Err(problem), []) = (&layer, &curves[..]) {
            return Err(problem.clone());
        }
        let layer = layer.map_err(|_| {
            let node = self.call.node.error("gives no activation that gridsight has");
            format!("it reads {node}")
        });
        Ok(Value::Map(Map { shape, layer, curves }))
    }

    /// Attention may scale its queries while they are still split by head.
    fn scaled_queries(&self) -> Option<Value> {
        let [Some(Value::Moved(moved)), Some(Value::Constant(factor))] = self.values else {
            return None;
        };
        let scale = moved.scale * factor.scalar().filter(|_| self.call.node.op_type == "Mul")?;
        Some(Value::Moved(Moved { scale, ..moved.clone() }))
    }

    /// The node's output as a function of each layer that all of `maps` are functions of.
    fn curves(&self, maps: &[Option<Map>]) -> Result<Vec<Curve>, Problem> {
        let lists: Vec<_> = maps.iter().map(|map| map.as_ref().map(Map::all_curves)).collect();
        let first = lists.iter().flatten().next().ok_or(UNSUPPORTED)?;
        let mut curves = Vec::new();
        for &Curve { layer, .. } in &first[first.len().saturating_sub(MOST_CURVES)..] {
            let sampled = |(list, constant): (&Option<Vec<Curve>>, &Option<Tensor>)| match list {
                None => Some(constant.clone()),
                Some(list) => (list.iter().find(|curve| curve.layer == layer))
                    .map(|curve| Some(Tensor::Floats(curve.samples.clone()))),
            };
            let inputs: Option<Vec<_>> = lists.iter().zip(self.call.inputs).map(sampled).collect();
            if let Some(inputs) = inputs {
                let samples = reshaped(&self.evaluate(&inputs)?, &[POINTS.len()])?;
                curves.push(Curve { layer, samples });
            }
        }
        Ok(curves)
    }

    fn evaluate(&self, inputs: &[Option<Tensor>]) -> Result<Array<f32>, Problem> {
        let outputs = Call { inputs, ..self.call }.evaluate()?;
        outputs.first().ok_or(UNSUPPORTED)?.floats().cloned()
    }

    /// The layer for the earliest of `curves` that is an activation or a straight line.
    fn recognise(&mut self, curves: &[Curve]) -> Result<Option<NodeId>, Problem> {
        for curve in curves {
            if let Some(activation) = curve.activation() {
                return self.draft.activated(curve.layer, activation).map(Some);
            }
            if let Some((gain, offset)) = curve.line() {
                let channels = self.draft.shape(curve.layer).channels;
                let budget = &self.call.context.budget;
                budget.spend::<f32>(&[2, channels])?;
                let [gains, offsets] = [gain, offset].map(|value| vec![value; channels]);
                return self.draft.affine(curve.layer, &gains, &offsets, budget).map(Some);
            }
        }
        Ok(None)
    }

    fn of_two_layers(&mut self) -> Result<NodeId, Problem> {
        let op = match self.call.node.op_type.as_str() {
            "Add" => Op::Add,
            "Mul" => Op::Multiply,
            _ => return Err(UNSUPPORTED.into()),
        };
        let mut inputs = [self.layer(0)?, self.layer(1)?];
        // The one that is broadcast comes second.
        inputs.sort_by_key(|&id| std::cmp::Reverse(self.draft.shape(id).values()));
        self.draft.op(op, &inputs)
    }

    /// `map` plus, minus, times or over a constant for each of its channels.
    fn with_constants(&mut self, map: &Map) -> Result<NodeId, Problem> {
        let id = map.layer.clone()?;
        let operator = self.call.node.op_type.as_str();
        let (constant, is_second) = match self.call.inputs {
            [None, Some(constant)] => (constant.floats()?, true),
            [Some(constant), None] => (constant.floats()?, false),
            _ => return Err(UNSUPPORTED.into()),
        };
        if operator == "Add" && matches!(self.draft.layer(id).node.op, Op::Local { .. }) {
            return self.local_bias(id, constant);
        }
        let channels = self.draft.shape(id).channels;
        let mut by_channel = vec![1; map.shape.len().max(2)];
        by_channel[1] = channels;
        let spread = constant.broadcast(by_channel).filter(|_| map.shape.get(1) == Some(&channels));
        let values: Vec<f32> = spread
            .ok_or("its constant is not one number for each channel")?
            .iter()
            .copied()
            .collect();
        let budget = &self.call.context.budget;
        budget.spend::<f32>(&[2, channels])?;
        let all = |value: f32| vec![value; channels];
        require(is_second || matches!(operator, "Add" | "Mul"), UNSUPPORTED)?;
        let (gains, offsets) = match operator {
            "Add" => (all(1.0), values),
            "Sub" => (all(1.0), values.iter().map(|value| -value).collect()),
            "Mul" => (values, all(0.0)),
            "Div" => (values.iter().map(|value| value.recip()).collect(), all(0.0)),
            _ => return Err(UNSUPPORTED.into()),
        };
        self.draft.affine(id, &gains, &offsets, budget)
    }
}
