//! Operators that compute each value from the values at the same place.

use gridsight_model::Activation;
use ndarray::{ArrayViewD, Zip};

use super::movement::broadcast_shape;
use super::{Call, UNSUPPORTED};
use crate::import::node::{Problem, require};
use crate::import::tensor::{Array, Tensor};
use crate::proto::Node;

pub(in crate::import) fn is_elementwise(node: &Node) -> bool {
    node.op_type == "Clip" || unary(node).is_some() || on_floats(&node.op_type).is_some()
}

fn unary(node: &Node) -> Option<Box<dyn Fn(f32) -> f32>> {
    let below_zero = |x: f32, value: f32| if x < 0.0 { value } else { x };
    Some(match node.op_type.as_str() {
        "Relu" => Box::new(|x| Activation::Relu.apply(x)),
        "Sigmoid" => Box::new(|x| Activation::Logistic.apply(x)),
        "Mish" => Box::new(|x| Activation::Mish.apply(x)),
        "HardSwish" => Box::new(|x| Activation::HardSwish.apply(x)),
        "Tanh" => Box::new(f32::tanh),
        "Exp" => Box::new(f32::exp),
        "Log" => Box::new(f32::ln),
        "Sqrt" => Box::new(f32::sqrt),
        "Floor" => Box::new(f32::floor),
        "Ceil" => Box::new(f32::ceil),
        "Reciprocal" => Box::new(f32::recip),
        "Neg" => Box::new(|x| -x),
        "Softplus" => Box::new(|x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
        "LeakyRelu" => {
            let alpha = node.float("alpha", 0.01);
            Box::new(move |x| below_zero(x, alpha * x))
        }
        "Elu" => {
            let alpha = node.float("alpha", 1.0);
            Box::new(move |x| below_zero(x, alpha * x.exp_m1()))
        }
        "Selu" => {
            let alpha = node.float("alpha", Activation::SELU_ALPHA);
            let gamma = node.float("gamma", Activation::SELU_SCALE);
            Box::new(move |x| gamma * below_zero(x, alpha * x.exp_m1()))
        }
        "HardSigmoid" => {
            let alpha = node.float("alpha", 0.2);
            let beta = node.float("beta", 0.5);
            Box::new(move |x| (alpha * x + beta).clamp(0.0, 1.0))
        }
        _ => return None,
    })
}

fn on_floats(operator: &str) -> Option<fn(f32, f32) -> f32> {
    Some(match operator {
        "Add" => |a, b| a + b,
        "Sub" => |a, b| a - b,
        "Mul" => |a, b| a * b,
        "Div" => |a, b| a / b,
        "Pow" => f32::powf,
        "Min" => f32::min,
        "Max" => f32::max,
        _ => return None,
    })
}

fn on_integers(operator: &str) -> Option<fn(i64, i64) -> i64> {
    Some(match operator {
        "Add" => i64::wrapping_add,
        "Sub" => i64::wrapping_sub,
        "Mul" => i64::wrapping_mul,
        "Div" => |a, b| a.checked_div(b).unwrap_or(0),
        "Mod" => |a, b| a.checked_rem_euclid(b).unwrap_or(0),
        "Min" => i64::min,
        "Max" => i64::max,
        "Equal" => |a, b| (a == b).into(),
        _ => return None,
    })
}

fn spread<'a, T>(values: &'a Array<T>, shape: &[usize]) -> Result<ArrayViewD<'a, T>, Problem> {
    values.broadcast(shape).ok_or_else(|| format!("cannot broadcast {:?}", values.shape()))
}

impl Call<'_> {
    pub(super) fn elementwise(self) -> Result<Tensor, Problem> {
        let operator = self.node.op_type.as_str();
        if let Some(function) = unary(self.node) {
            return self.map(function);
        }
        if operator == "Clip" {
            let bound = |index, attribute, default| match self.optional(index)? {
                Some(bound) => bound.scalar().ok_or(Problem::from("a bound must be one number")),
                None => Ok(self.node.float(attribute, default)),
            };
            let least = bound(1, "min", f32::MIN)?;
            let most = bound(2, "max", f32::MAX)?;
            return self.map(|x| x.max(least).min(most));
        }
        require(self.inputs.len() == 2, UNSUPPORTED)?;
        match (self.input(0)?, self.input(1)?) {
            (Tensor::Integers(a), Tensor::Integers(b)) => {
                self.zip(a, b, on_integers(operator).ok_or(UNSUPPORTED)?).map(Tensor::Integers)
            }
            // An exponent may be an integer.
            (Tensor::Floats(a), Tensor::Integers(b)) if operator == "Pow" => {
                self.zip(a, b, |base, exponent| base.powf(exponent as f32)).map(Tensor::Floats)
            }
            (a, b) => {
                let function = on_floats(operator).ok_or(UNSUPPORTED)?;
                self.zip(a.floats()?, b.floats()?, function).map(Tensor::Floats)
            }
        }
    }

    /// Where, which exporters use to work out shapes.
    pub(super) fn choice(self) -> Result<Tensor, Problem> {
        let condition = self.input(0)?.integers()?;
        let chosen =
            self.zip(self.input(1)?.integers()?, condition, |a, it| a * i64::from(it != 0))?;
        let other =
            self.zip(self.input(2)?.integers()?, condition, |b, it| b * i64::from(it == 0))?;
        self.zip(&chosen, &other, i64::wrapping_add).map(Tensor::Integers)
    }

    fn map(self, function: impl Fn(f32) -> f32) -> Result<Tensor, Problem> {
        let input = self.input(0)?.floats()?;
        self.context.budget.spend::<f32>(input.shape())?;
        Ok(Tensor::Floats(input.mapv(function).into_shared()))
    }

    fn zip<A: Copy, B: Copy>(
        self,
        a: &Array<A>,
        b: &Array<B>,
        function: impl Fn(A, B) -> A,
    ) -> Result<Array<A>, Problem> {
        let shape = broadcast_shape(a.shape(), b.shape());
        self.context.budget.spend::<A>(&shape)?;
        let pairs = Zip::from(spread(a, &shape)?).and(spread(b, &shape)?);
        Ok(pairs.map_collect(|&a, &b| function(a, b)).into_shared())
    }
}
