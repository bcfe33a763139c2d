//! Bytes, text, JSON, shaders, audio and fonts.

use resident::{AssetType, AudioClip, Bytes, Domain, Font, Json, Shader};

use crate::support::{Rig, config, each_rig};

/// Stereo, at 8,000 Hz.
pub fn wav(samples: &[i16]) -> Vec<u8> {
    let data = bytemuck::cast_slice::<_, u8>(samples);
    let word = |number: usize| (number as u32).to_le_bytes();
    let format = [word(16), [1, 0, 2, 0], word(8000), word(32000), [4, 0, 16, 0]].concat();
    [b"RIFF", &word(36 + data.len()), &b"WAVEfmt "[..], &format, b"data", &word(data.len()), data].concat()
}

fn value<T: AssetType<Loaded = T> + Clone>(rig: &Rig, bytes: impl Into<Vec<u8>>) -> Result<T, String> {
    let asset = rig.try_load::<T>(&fastrand::u64(..).to_string(), bytes).map_err(|error| error.reason().to_owned())?;
    Ok(rig.ready(&asset).get(&asset).unwrap().clone())
}

#[test]
fn bytes_are_as_they_are_and_charged_while_they_are_held() {
    each_rig(config(8), |rig| {
        assert_eq!(value::<Vec<u8>>(rig, []), Ok(Vec::new()));
        let bytes = rig.load::<Vec<u8>>("a.bin", crate::support::encode::noise(100_000, 1));
        assert_eq!(rig.settle(&[]).get(&bytes), Some(&crate::support::encode::noise(100_000, 1)));
        assert_eq!(
            [Domain::Decoded, Domain::Encoded].map(|it| rig.resources.usage().domain(it).total()),
            [Bytes::new(100_000), Bytes::ZERO]
        );
    });
}

#[test]
fn text_and_json_lose_their_byte_order_mark_and_say_where_they_are_wrong() {
    #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
    struct Enemy {
        health: Vec<u8>,
    }
    each_rig(config(8), |rig| {
        assert_eq!(value::<String>(rig, "\u{FEFF}na\u{EF}ve\r\n").unwrap(), "na\u{EF}ve\r\n");
        assert_eq!(value::<Json<Enemy>>(rig, "\u{FEFF}{\"health\": [3, 4.0]}").unwrap().health, [3, 4]);
        assert!(
            value::<Json<Enemy>>(rig, "{\"health\": [3, 400]}")
                .unwrap_err()
                .starts_with("the JSON is invalid at health[1]")
        );
        assert_eq!(value::<Json<Enemy>>(rig, "<html>404").unwrap_err(), "the file is an HTML or XML page, not JSON");
        assert_eq!(value::<Json<Enemy>>(rig, "").unwrap_err(), "the file is empty, not JSON");
        assert!(
            value::<String>(rig, "version https://git-lfs.github.com/spec/v1").unwrap_err().contains("Git LFS pointer")
        );
    });
}

#[test]
fn a_shader_compiles_or_fails_with_its_line() {
    each_rig(config(8), |rig| {
        let shader = value::<Shader>(rig, "@compute @workgroup_size(1) fn main() {}").unwrap();
        let module = &shader.module;
        let entry_point = Some("main");
        let compilation_options = Default::default();
        let pipeline = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point,
            compilation_options,
            cache: None,
        };
        drop(rig.gpu.device.create_compute_pipeline(&pipeline));
        let error = value::<Shader>(rig, "fn a() {}\nfn b() { c(); }").unwrap_err();
        assert!(error.contains(":2:") && error.contains("`c`"), "{error}");
    });
}

#[test]
fn audio_has_its_samples_or_says_that_it_is_cut_short() {
    each_rig(config(8), |rig| {
        let file = wav(&[0, 16384, -32768, -8192].repeat(4000));
        let clip = value::<AudioClip>(rig, file.clone()).unwrap();
        assert_eq!((clip.sample_rate, clip.channels, clip.duration().as_millis()), (8000, 2, 1000));
        assert_eq!(clip.samples, [0.0, 0.5, -1.0, -0.25].repeat(4000));
        for (riff_len, data_len) in [(36u32, 0u32), (32_030, 32_000)] {
            let mut file = file.clone();
            file[4..8].copy_from_slice(&riff_len.to_le_bytes());
            file[40..44].copy_from_slice(&data_len.to_le_bytes());
            assert_eq!(value::<AudioClip>(rig, file).unwrap(), clip);
        }
        assert!(value::<AudioClip>(rig, &file[..20_000]).unwrap_err().contains("cut short"));
    });
}

#[test]
fn a_collection_has_a_face_for_each_of_its_fonts() {
    /// The tables that a font must have, which start at `at`.
    fn face(at: u32, glyphs: u16) -> Vec<u8> {
        let record = |tag: &[u8; 4], start: u32, len: u32| {
            [*tag, [0; 4], (at + 60 + start).to_be_bytes(), len.to_be_bytes()].concat()
        };
        let head = [&[0; 18][..], &1000u16.to_be_bytes(), &[0; 36]].concat();
        let records = [record(b"cmap", 0, 4), record(b"head", 4, 54), record(b"maxp", 60, 6)].concat();
        [
            &[0, 1, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0][..],
            &records,
            &[0; 4],
            &head,
            &[0, 0, 0x50, 0],
            &glyphs.to_be_bytes(),
            &[0; 2],
        ]
        .concat()
    }
    each_rig(config(8), |rig| {
        let file =
            [&b"ttcf"[..], &[0x10000u32, 2, 20, 148].map(u32::to_be_bytes).concat(), &face(20, 7), &face(148, 9)]
                .concat();
        let font = value::<Font>(rig, file.clone()).unwrap();
        assert!(
            font.faces.iter().map(|face| (face.glyphs, face.units_per_em)).eq([(7, 1000), (9, 1000)])
                && font.data[..] == file
        );
        assert!(value::<Font>(rig, &file[..file.len() - 4]).unwrap_err().contains("its maxp table ends at byte"));
    });
}
