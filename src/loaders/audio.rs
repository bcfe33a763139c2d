//! WAV, Ogg Vorbis, FLAC and MP3.

use super::asset_type;
use crate::assets::AudioClip;

asset_type!(AudioClip, (), Self, "audio", on::AudioLoader);

#[cfg(feature = "audio")]
mod on {
    use std::io::{Cursor, ErrorKind};

    use symphonia::core::errors::Error as Fault;
    use symphonia::core::formats::TrackType;
    use symphonia::core::io::MediaSourceStream;

    use crate::assets::AudioClip;
    use crate::budget::Domain;
    use crate::error::{Error, Result};
    use crate::formats::sniff::FileType;
    use crate::loader::{LoadContext, Loader};
    use crate::units::Bytes;

    /// Covers the decoder's buffers.
    const DECODER_BYTES: Bytes = Bytes::mib(4);
    /// A WAV file that was written to a pipe claims about 2 or 4 GiB, which is more frames than this.
    const UNKNOWN_LENGTH: u64 = 1 << 26;

    pub(super) struct AudioLoader;

    fn failed(fault: Fault) -> Error {
        match fault {
            Fault::IoError(_) => Error::invalid("the audio is cut short"),
            Fault::Unsupported(what) => {
                Error::unsupported(format!("the audio is damaged, or of a kind that is not supported: {what}"))
            }
            fault => Error::invalid(format!("the audio is damaged: {fault}")),
        }
    }

    impl Loader for AudioLoader {
        type Asset = AudioClip;

        async fn load(&self, context: &LoadContext, (): &()) -> Result<AudioClip> {
            crate::loaders::refuse_label(context)?;
            let head = context.head(context.file()).await?;
            // MP3 may start with anything.
            if let other @ (FileType::Other(_) | FileType::Json | FileType::Image("png" | "jpeg" | "webp")) =
                FileType::of(head.bytes())
            {
                return Err(other.instead_of("audio"));
            }
            // MP3's and Ogg's lengths are estimates, or come from the last page that is there.
            let knows_length = head.bytes().starts_with(b"RIFF") || head.bytes().starts_with(b"fLaC");
            let stream = MediaSourceStream::new(Box::new(Cursor::new(context.read().await?)), Default::default());
            context.reserve(Domain::Scratch, DECODER_BYTES).await?;
            let probed = symphonia::default::get_probe().probe(
                &Default::default(),
                stream,
                Default::default(),
                Default::default(),
            );
            let mut reader = probed.map_err(failed)?;
            let track = reader
                .default_track(TrackType::Audio)
                .and_then(|it| Some((it.id, it.num_frames, it.codec_params.as_ref()?.audio()?.clone())));
            let (id, stated, parameters) = track.ok_or_else(|| Error::invalid("it has no audio track"))?;
            let mut decoder = symphonia::default::get_codecs()
                .make_audio_decoder(&parameters, &Default::default())
                .map_err(failed)?;

            let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
            let mut clip =
                AudioClip { sample_rate: parameters.sample_rate.unwrap_or(0), channels, samples: Vec::new() };
            let (mut room, mut skipped) = (0, 0);
            loop {
                let packet = match reader.next_packet() {
                    Ok(Some(packet)) if packet.track_id != id => continue,
                    Ok(Some(packet)) => packet,
                    Ok(None) | Err(Fault::ResetRequired) => break,
                    Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                    Err(fault) => return Err(failed(fault)),
                };
                let decoded = match decoder.decode(&packet) {
                    Ok(decoded) => decoded,
                    Err(Fault::DecodeError(_) | Fault::IoError(_)) => {
                        skipped += 1;
                        continue;
                    }
                    Err(fault) => return Err(failed(fault)),
                };
                let (start, spec) = (clip.samples.len(), (decoded.spec().rate(), decoded.spec().channels().count()));
                if start > 0 && spec != (clip.sample_rate, clip.channels) {
                    return Err(Error::unsupported("its sample rate or its channels change on the way"));
                }
                (clip.sample_rate, clip.channels) = spec;
                let end = start + decoded.samples_interleaved();
                if end > room {
                    // A header may lie, so the room grows with what is really there, and up to what it says.
                    let whole = stated
                        .and_then(|frames| usize::try_from(frames).ok()?.checked_mul(clip.channels))
                        .filter(|&it| it >= end);
                    let more = whole.map_or(end + end / 8, |whole| whole.min(2 * end)) - room;
                    context.reserve(Domain::Decoded, Bytes::new(4 * more as u64)).await?;
                    room += more;
                    clip.samples.reserve_exact(room - start);
                }
                clip.samples.resize(end, 0.0);
                decoded.copy_to_slice_interleaved(&mut clip.samples[start..]);
            }
            let frames = clip.frames() as u64;
            if let Some(stated) = stated.filter(|&stated| knows_length && frames < stated && stated < UNKNOWN_LENGTH) {
                return Err(Error::invalid(format!(
                    "the audio is damaged or cut short: it has {frames} frames of {stated}"
                )));
            }
            if clip.sample_rate == 0 || clip.channels == 0 || (frames == 0 && stated != Some(0)) {
                return Err(Error::invalid("the audio is damaged or cut short: nothing could be decoded"));
            }
            if skipped > 0 {
                context.warn(format!("{skipped} damaged packets are left out"));
            }
            Ok(clip)
        }
    }
}
