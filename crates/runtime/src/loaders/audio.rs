//! WAV, Ogg Vorbis, FLAC and MP3.

use resident_formats::assets::{AudioClip, AudioSettings};

use super::asset_type;

asset_type!(AudioClip, AudioSettings, Self, "audio", on::AudioLoader);

#[cfg(feature = "audio")]
mod on {
    use std::io::Cursor;

    use resident_core::budget::Domain;
    use resident_core::error::{Error, Result};
    use resident_core::units::Bytes;
    use resident_formats::assets::{AudioClip, AudioSettings};
    use resident_formats::audio::{self, Decoder};

    use crate::jobs::{LoadContext, Loader};

    /// A WAV file that was written to a pipe claims about 2 or 4 GiB, which is more frames than this.
    const UNKNOWN_LENGTH: u64 = 1 << 26;

    pub(super) struct AudioLoader;

    impl Loader for AudioLoader {
        type Asset = AudioClip;

        async fn load(&self, context: &LoadContext, _: &AudioSettings) -> Result<AudioClip> {
            crate::loaders::refuse_label(context)?;
            let mut file = context.read().await?;
            let len = file.len() - audio::trailer_len(&file, &file);
            file.truncate(len);
            audio::check_head(&mut file, len as u64)?;
            let head = file[..len.min(4)].to_vec();
            context.reserve(Domain::Scratch, audio::DECODER_BYTES).await?;
            let mut decoder = Decoder::open(Cursor::new(file), &head)?;

            let mut samples = Vec::new();
            let mut packet = Vec::new();
            let mut room = 0;
            while decoder.next(&mut packet)? {
                let end = samples.len() + packet.len();
                if end > room {
                    // A header may lie, so the room grows with what is really there, and up to what it says.
                    let whole =
                        decoder.stated.and_then(|frames| usize::try_from(frames).ok()?.checked_mul(decoder.channels));
                    let more = whole.filter(|&it| it >= end).map_or(end + end / 8, |whole| whole.min(2 * end)) - room;
                    context.reserve(Domain::Decoded, Bytes::new(4 * more as u64)).await?;
                    room += more;
                    samples.reserve_exact(room - samples.len());
                }
                samples.extend_from_slice(&packet);
            }
            let Decoder { sample_rate, channels, stated, skipped, .. } = decoder;
            let clip = AudioClip::new(sample_rate, channels, samples);
            // MP3 may have no length, and Ogg's comes from the last page that is there.
            let frames = clip.frames() as u64;
            let knows_length = head == b"RIFF" || head == b"fLaC";
            if let Some(stated) = stated.filter(|&stated| knows_length && frames < stated && stated < UNKNOWN_LENGTH) {
                return Err(Error::invalid(format!(
                    "the audio is damaged or cut short: it has {frames} frames of {stated}"
                )));
            }
            if frames == 0 && stated != Some(0) {
                return Err(Error::invalid("the audio is damaged or cut short: nothing could be decoded"));
            }
            if skipped > 0 {
                context.warn(format!("{skipped} damaged packets are left out"));
            }
            Ok(clip)
        }
    }
}
