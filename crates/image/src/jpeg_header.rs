//! An ordinary JPEG's size and orientation, without the decoder.
//!
//! The decoder builds its Huffman tables as it reads a header, which would be a quarter of the time
//! that opening a dataset takes.

use gridsight_geometry::ImageSize;
use image::metadata::Orientation;

use crate::header::Header;

const EXIF: &[u8] = b"Exif\0\0";

/// The header of the file that begins with `start`. `None` if `start` does not hold all of it, or
/// if anything in it is unusual: the decoder must then say.
pub(crate) fn ordinary_header(start: &[u8]) -> Option<Header> {
    let mut rest = start.strip_prefix(b"\xff\xd8")?;
    let mut size = None;
    let mut exif = None;
    loop {
        let &[0xff, marker, high, low, ..] = rest else { return None };
        let (segment, after) =
            rest[2..].split_at_checked(u16::from_be_bytes([high, low]).into())?;
        let contents = segment.get(2..)?;
        match marker {
            // A baseline, extended or progressive frame.
            0xc0..=0xc2 if size.is_none() => size = Some(frame_size(contents)?),
            0xe1 if contents.starts_with(EXIF) => {
                if exif.replace(&contents[EXIF.len()..]).is_some() {
                    return None;
                }
            }
            // Tables, the restart interval, applications' data and comments.
            0xc4 | 0xdb | 0xdd | 0xe0..=0xef | 0xfe => {}
            // The pixel data starts.
            0xda => return Header::new(size?, exif.and_then(Orientation::from_exif_chunk)).ok(),
            _ => return None,
        }
        rest = after;
    }
}

/// `None` unless the frame has 8 bits a sample, and is grey or has three colours.
fn frame_size(frame: &[u8]) -> Option<ImageSize> {
    let &[8, height_high, height_low, width_high, width_low, 1 | 3, ..] = frame else {
        return None;
    };
    let width = u16::from_be_bytes([width_high, width_low]);
    let height = u16::from_be_bytes([height_high, height_low]);
    Some(ImageSize::new(width.into(), height.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Picture;

    #[test]
    fn it_agrees_with_the_decoder_and_gives_up_on_a_header_that_is_cut_off() {
        let plain = Picture::filled(ImageSize::new(300, 7), [9; 3]).to_jpeg().unwrap();
        let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
        for orientation in 0..10 {
            let file = [&plain[..2], exif, &[orientation], &[0; 6], &plain[2..]].concat();
            let header = ordinary_header(&file).unwrap();
            assert_eq!(header.upright_size(), Picture::decode(&file).unwrap().size());
            assert!((0..300).all(|length| ordinary_header(&file[..length]).is_none()));
        }
    }
}
