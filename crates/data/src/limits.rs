//! The largest inputs that are read. Anything larger is refused before its memory is taken.

/// Bytes in one picture's VOC or YOLO label file.
pub const LABEL_FILE_BYTES: u64 = 16 << 20;
/// Bytes in a `data.yaml`, a `.data` or a file of class names.
pub const SETTINGS_BYTES: u64 = 4 << 20;
/// Bytes in a list of pictures.
pub const LIST_BYTES: u64 = 256 << 20;
/// Bytes in a CVAT, CreateML or CSV file, or in a labelme file, which may hold its picture.
pub const LISTING_BYTES: u64 = 512 << 20;
/// Bytes in a COCO annotation or results file.
pub const JSON_BYTES: u64 = 8 << 30;
/// Bytes in one entry of such a file, such as an annotation with its mask.
pub const JSON_VALUE_BYTES: usize = 32 << 20;
/// Images, annotations or results in one such file.
pub const JSON_ENTRIES: usize = 12_000_000;
/// Classes in a dataset.
pub const CLASSES: usize = 100_000;
/// Files under a dataset's folder.
pub const FILES: usize = 5_000_000;
/// Levels of folders that are searched under it.
pub const FOLDER_DEPTH: usize = 12;
/// Levels of elements in an XML file.
pub const XML_DEPTH: usize = 32;
/// The magnitude of a box's coordinates, in pixels.
pub const COORDINATE: f64 = 1e9;
