//! Training as one of several processes, on libtorch's c10d.

use std::time::Duration;

use tch::{Device, Tensor};

use crate::bridge::Connection;
use crate::error::{Error, Result};
use crate::launch::Launch;

/// Values in one all-reduce: 25 MB of f32, so that several are in flight at once.
const BUCKET: i64 = 25 << 18;

/// The processes that train one model together: Gloo joins their CPUs, and NCCL their GPUs.
///
/// c10d has no authentication, so it belongs on a private network.
pub struct Group {
    rank: usize,
    ranks: usize,
    connection: Option<Connection>,
}

impl Group {
    /// A group of this process only, whose sums change nothing.
    pub fn alone() -> Self {
        Self { rank: 0, ranks: 1, connection: None }
    }

    /// Waits for every rank of `launch`. `timeout` bounds that wait, and each later one.
    pub fn join(launch: &Launch, device: Device, timeout: Duration) -> Result<Self> {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(i64::MAX);
        let connection =
            Connection::open(launch, milliseconds, device.is_cuda()).map_err(|cause| {
                let address = format!("{}:{}", launch.address, launch.port);
                Error::Join { address, cause: cause.to_string() }
            })?;
        Ok(Self { rank: launch.rank, ranks: launch.ranks, connection: Some(connection) })
    }

    /// Which process this is, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Replaces the contiguous tensor `values` with its sum over all ranks, the same bits on each.
    /// Every rank must make the same calls in the same order.
    pub fn sum(&self, values: &Tensor) -> Result<()> {
        self.sum_each(&[values])
    }

    /// [`Self::sum`] for several tensors, which travel at the same time.
    pub(crate) fn sum_each(&self, tensors: &[&Tensor]) -> Result<()> {
        let Some(connection) = &self.connection else { return Ok(()) };
        let mut buckets = Vec::new();
        for tensor in tensors.iter().filter(|tensor| tensor.numel() > 0) {
            buckets.extend(tensor.f_view(-1)?.f_split(BUCKET, 0)?);
        }
        (connection.sum(&buckets))
            .map_err(|cause| Error::LostRank { rank: self.rank, cause: cause.to_string() })
    }

    /// [`Self::sum`] for plain numbers. It never waits for a GPU.
    pub fn sum_numbers(&self, numbers: &mut [f64]) -> Result<()> {
        if self.connection.is_some() && !numbers.is_empty() {
            let tensor = Tensor::f_from_slice(numbers)?;
            self.sum(&tensor)?;
            tensor.f_copy_data(numbers, tensor.numel())?;
        }
        Ok(())
    }
}
