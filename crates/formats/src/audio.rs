//! WAV, Ogg Vorbis, FLAC and MP3, a packet at a time.

use std::io::ErrorKind;

use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_FLAC, CODEC_ID_MP3, CODEC_ID_OPUS};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::sniff::FileType;

/// Covers the decoder's buffers.
pub const DECODER_BYTES: Bytes = Bytes::mib(4);
/// An MP3 encoder pads with less than this many frames.
const MP3_PADDING: u64 = 2 * 1152;
/// A packet may depend on those of this many frames before it.
const RUN_UP: u64 = 16 << 10;

pub struct Decoder {
    reader: Box<dyn FormatReader>,
    codec: Box<dyn AudioDecoder>,
    track: u32,
    pub sample_rate: u32,
    pub channels: usize,
    /// The frames that the file says it has.
    pub stated: Option<u64>,
    /// Damaged packets that were left out.
    pub skipped: usize,
    has_decoded: bool,
    can_seek: bool,
    /// The frame that the next packet starts with, unless that must tell it.
    position: Option<u64>,
    /// Frames before this are left out.
    first_wanted: u64,
}

fn failed(fault: Fault) -> Error {
    match fault {
        Fault::IoError(_) => Error::invalid("the audio is cut short"),
        Fault::Unsupported(what) => {
            Error::unsupported(format!("the audio is damaged, or of a kind that is not supported: {what}"))
        }
        fault => Error::invalid(format!("the audio is damaged: {fault}")),
    }
}

/// Refuses what is plainly something else, and mends the lengths in a WAV header: recorders leave them short or at
/// zero, and RF64 has them elsewhere.
pub fn check_head(head: &mut [u8], file_len: u64) -> Result<()> {
    // MP3 may start with anything.
    if let other @ (FileType::Other(_) | FileType::Json | FileType::Image("png" | "jpeg" | "webp")) = FileType::of(head)
    {
        return Err(other.instead_of("audio"));
    }
    if head.get(8..12) != Some(b"WAVE") || !(head.starts_with(b"RIFF") || head.starts_with(b"RF64")) {
        return Ok(());
    }
    let word = |head: &[u8], at: usize| Some(u32::from_le_bytes(*head.get(at..)?.first_chunk()?));
    let is_rf64 = head.starts_with(b"RF64");
    let mut at = 12usize;
    let mut end = file_len;
    while let Some(len) = word(head, at.saturating_add(4)) {
        if head[at..].starts_with(b"data") {
            let rest = u32::try_from(file_len.saturating_sub(at as u64 + 8)).unwrap_or(u32::MAX);
            let is_last = word(head, 4).is_some_and(|all| all as usize <= at);
            let len = if is_rf64 {
                word(head, 28).unwrap_or(rest)
            } else if len == 0 && is_last {
                rest
            } else {
                len
            };
            head[at + 4..at + 8].copy_from_slice(&len.to_le_bytes());
            end = end.max(at as u64 + 8 + u64::from(len));
            break;
        }
        at = at.saturating_add(8).saturating_add(len as usize).saturating_add(len as usize % 2);
    }
    head[..4].copy_from_slice(b"RIFF");
    head[4..8].copy_from_slice(&u32::try_from(end).unwrap_or(u32::MAX).to_le_bytes());
    Ok(())
}

/// The length of an ID3v1 tag at the end of a file. It would spoil the last packet of FLAC.
pub fn trailer_len(head: &[u8], tail: &[u8]) -> usize {
    let is_tagged = tail.last_chunk::<128>().is_some_and(|tag| tag.starts_with(b"TAG"));
    if is_tagged && (head.starts_with(b"fLaC") || head.starts_with(b"ID3")) { 128 } else { 0 }
}

impl Decoder {
    /// `head` is the start of `source`.
    pub fn open(source: impl MediaSource + 'static, head: &[u8]) -> Result<Self> {
        // Where it can seek, the reader of MP3 guesses the length from the bit rate, and cuts the sound off there.
        let can_seek = [b"RIFF", b"fLaC", b"OggS"].iter().any(|signature| head.starts_with(*signature));
        let source: Box<dyn MediaSource> =
            if can_seek { Box::new(source) } else { Box::new(ReadOnlySource::new(source)) };
        let stream = MediaSourceStream::new(source, Default::default());
        let probed =
            symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default());
        let reader = probed.map_err(failed)?;
        let (track, stated, codec) = Self::codec_for(&*reader)?;
        let parameters = codec.codec_params();
        let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
        let sample_rate = parameters.sample_rate.unwrap_or(0);
        if sample_rate == 0 || channels == 0 {
            return Err(Error::invalid("the audio is damaged: it has no sample rate or no channels"));
        }
        Ok(Self {
            reader,
            codec,
            track,
            sample_rate,
            channels,
            stated,
            skipped: 0,
            has_decoded: false,
            can_seek,
            position: Some(0),
            first_wanted: 0,
        })
    }

    /// The time of frame 0.
    fn origin(&self) -> i64 {
        self.reader.default_track(TrackType::Audio).map_or(0, |track| track.start_ts.get().max(0))
    }

    /// Makes a new decoder start at `frame`. Where it cannot jump there, `next` passes over the packets before.
    pub fn start_at(&mut self, frame: u64) -> Result<()> {
        self.first_wanted = frame;
        let landing = frame.min(self.stated.unwrap_or(0)).saturating_sub(RUN_UP);
        if self.can_seek && landing > 0 {
            let ts = Timestamp::new(self.origin().saturating_add_unsigned(landing));
            self.reader.seek(SeekMode::Accurate, SeekTo::Timestamp { ts, track_id: self.track }).map_err(failed)?;
            self.position = None;
        }
        Ok(())
    }

    /// How many frames there are before the next packet.
    pub fn position(&self) -> u64 {
        self.position.unwrap_or(self.first_wanted)
    }

    fn codec_for(reader: &dyn FormatReader) -> Result<(u32, Option<u64>, Box<dyn AudioDecoder>)> {
        let track =
            reader.default_track(TrackType::Audio).and_then(|it| Some((it, it.codec_params.as_ref()?.audio()?)));
        let (track, parameters) = track.ok_or_else(|| Error::invalid("it has no audio track"))?;
        let is_stereo = parameters.channels.as_ref().is_some_and(|channels| channels.count() == 2);
        if parameters.codec == CODEC_ID_OPUS {
            return Err(Error::unsupported("it is Opus, and of the codecs in Ogg only Vorbis and FLAC are supported"));
        } else if parameters.codec == CODEC_ID_FLAC && parameters.bits_per_sample == Some(32) && is_stereo {
            return Err(Error::unsupported("stereo FLAC of 32 bits is not supported"));
        }
        let codec = symphonia::default::get_codecs().make_audio_decoder(parameters, &Default::default());
        Ok((track.id, track.num_frames, codec.map_err(failed)?))
    }

    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track => {}
                Ok(packet) => return Ok(packet),
                // Ogg files may be joined end to end.
                Err(Fault::ResetRequired) => (self.track, _, self.codec) = Self::codec_for(&*self.reader)?,
                Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
                Err(fault) => return Err(failed(fault)),
            }
        }
    }

    /// Replaces `samples` by those of the next packet, which may be none. Returns whether there was a packet.
    pub fn next(&mut self, samples: &mut Vec<f32>) -> Result<bool> {
        samples.clear();
        let Some(mut packet) = self.next_packet()? else { return Ok(false) };
        // So may MP3 files, and then the header is that of the first.
        let beyond =
            |stated: u64| packet.pts.get() > 0 && packet.pts.get().unsigned_abs() >= stated.saturating_add(MP3_PADDING);
        let is_mp3 = self.codec.codec_params().codec == CODEC_ID_MP3;
        if is_mp3 && self.stated.is_some_and(beyond) {
            packet.trim_end = Default::default();
        }
        let stamped =
            || packet.pts.get().saturating_add_unsigned(packet.trim_start.get()).saturating_sub(self.origin());
        let start = self.position.unwrap_or_else(|| stamped().max(0).unsigned_abs());
        // Only the reader of MP3 counts what is trimmed in a packet's duration.
        let trimmed = if is_mp3 { packet.trim_start.get().saturating_add(packet.trim_end.get()) } else { 0 };
        let len = packet.dur.get().saturating_sub(trimmed);
        if start.saturating_add(len).saturating_add(RUN_UP) < self.first_wanted {
            self.position = Some(start + len);
            return Ok(true);
        }
        match self.codec.decode(&packet) {
            Ok(decoded) => {
                let spec = (decoded.spec().rate(), decoded.spec().channels().count());
                if self.has_decoded && spec != (self.sample_rate, self.channels) {
                    return Err(Error::unsupported("its sample rate or its channels change on the way"));
                }
                (self.sample_rate, self.channels) = spec;
                self.has_decoded = true;
                decoded.copy_to_vec_interleaved(samples);
            }
            Err(Fault::DecodeError(_) | Fault::IoError(_)) => self.skipped += 1,
            Err(fault) => return Err(failed(fault)),
        }
        let frames = (samples.len() / self.channels.max(1)) as u64;
        let early = self.first_wanted.saturating_sub(start);
        // The first packets of a run-up may give nothing.
        self.position = Some(start.saturating_add(if frames == 0 && early > 0 { len } else { frames }));
        samples.drain(..early.min(frames) as usize * self.channels);
        Ok(true)
    }
}
