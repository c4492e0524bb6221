//! From a pretrained model's name to a detector.

use gridsight_detect::Detector;
use gridsight_fetch::Pretrained;

use crate::{Error, open};

/// Opens a pretrained model by name, such as `yolox-nano`, and downloads it on first use.
///
/// [`Pretrained::ALL`] lists the names. To show progress, or to choose a size or a runtime, give
/// the path from [`Pretrained::fetch`] to [`open_with`](crate::open_with).
///
/// ```no_run
/// let detector = gridsight::open_pretrained("yolox-nano")?;
/// println!("{} objects", detector.detect("photo.jpg")?.len());
/// # Ok::<(), gridsight::Error>(())
/// ```
pub fn open_pretrained(name: &str) -> Result<Detector, Error> {
    open(Pretrained::named(name)?.fetch(|_| {})?)
}
