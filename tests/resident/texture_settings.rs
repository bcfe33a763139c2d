//! Textures as the host's shaders want them.

use resident::{
    Asset, Binding, ColorSpace, Error, Handle, Model, ModelSettings, Role, Texture, TextureData, TextureSettings,
};
use wgpu::TextureFormat::*;
use wgpu::{TextureFormat, TextureSampleType, TextureUsages};

use crate::support::encode::{BC7, Ktx2, encode, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, config, each_rig, each_rig_on};

fn load(rig: &Rig, bytes: impl Into<Vec<u8>>, settings: TextureSettings) -> Result<Asset<Texture>, Error> {
    let name = format!("{}.file", fastrand::u64(..));
    rig.files.put(&name, bytes);
    let asset = rig.resources.load_with(name, settings);
    rig.resources.wait(&asset, PATIENCE).map(|()| asset)
}

fn stored(rig: &Rig, asset: &Asset<Texture>, level: u32) -> (TextureFormat, Vec<u8>) {
    let frame = rig.ready(asset);
    (frame.texture(asset).info().format, rig.gpu.level(frame.texture(asset).texture(), level))
}

fn any() -> TextureSettings {
    TextureSettings::default()
}

#[test]
fn a_texture_is_converted_to_the_first_accepted_format_that_it_can_be() {
    each_rig(config(8), |rig| {
        let convert = |settings| stored(rig, &load(rig, png(1, [188, 0, 255, 51]), settings).unwrap(), 0);
        assert_eq!(convert(any().accept([R8Unorm, Rgba8UnormSrgb])), (Rgba8UnormSrgb, vec![188, 0, 255, 51]));
        assert_eq!(convert(any().accept([Bc7RgbaUnorm, Bgra8Unorm, R8Unorm])), (Bgra8Unorm, vec![255, 0, 188, 51]));
        assert_eq!(convert(any().accept([R8Unorm])), (R8Unorm, vec![188]));
        assert_eq!(convert(any().accept([Rg16Uint])), (Rg16Uint, vec![188, 0, 0, 0]));
        assert_eq!(convert(any().sample_type(TextureSampleType::Uint)), (Rgba8Uint, vec![188, 0, 255, 51]));
        // sRGB 188 is half the light.
        assert_eq!(convert(TextureSettings::new(Role::BaseColor).accept([R8Unorm])), (R8Unorm, vec![128]));
        let (_, floats) = convert(any().accept([Rgba32Float]));
        let floats = bytemuck::pod_read_unaligned::<[f32; 4]>(&floats);
        assert!(glam::Vec4::from(floats).abs_diff_eq(glam::vec4(0.5029, 0.0, 1.0, 0.2), 1e-4), "{floats:?}");
    });
}

#[test]
fn blocks_stay_where_they_are_accepted_and_are_decoded_where_not() {
    each_rig(config(8), |rig| {
        let seen = |settings| {
            let asset = load(rig, Ktx2::noise(BC7, 16, 16), settings).unwrap();
            let frame = rig.ready(&asset);
            (
                frame.texture(&asset).info().format,
                rig.gpu.first_texels(frame.texture(&asset).view()),
                rig.resources.warnings(&asset).len(),
            )
        };
        let (format, texels, warnings) = seen(any().accept([Rgba8Unorm, Bc7RgbaUnorm]));
        assert_eq!((format, warnings), (Bc7RgbaUnorm, 0));
        assert_eq!(seen(any().accept([Rgba16Float])), (Rgba16Float, texels.clone(), 1));
        assert_eq!(seen(any().usages(TextureUsages::RENDER_ATTACHMENT)), (Rgba8Unorm, texels, 1));
    });
}

#[test]
fn alpha_is_premultiplied_in_linear_light_at_every_level() {
    each_rig(config(8), |rig| {
        let pair = image::RgbaImage::from_raw(2, 1, vec![255, 255, 0, 128, 0, 0, 255, 0]).unwrap();
        let file = encode(pair, image::ImageFormat::Png);
        let asset = load(rig, file.clone(), any().premultiply_alpha()).unwrap();
        assert_eq!(stored(rig, &asset, 0).1, [188, 188, 0, 128, 0, 0, 0, 0]);
        assert_eq!(stored(rig, &asset, 1).1, [137, 137, 0, 64]);
        let linear = load(rig, file.clone(), any().color_space(ColorSpace::Linear).premultiply_alpha()).unwrap();
        assert_eq!(stored(rig, &linear, 1).1, [64, 64, 0, 64]);

        rig.files.put("leaf.png", file);
        rig.files.put("tree.glb", Gltf::squares([("leaf.png", [0.0; 3])]));
        let model: Asset<Model> =
            rig.resources.load_with("tree.glb", ModelSettings::default().textures(any().premultiply_alpha()));
        let frame = rig.ready(&model);
        assert_eq!(
            rig.gpu.level(frame.texture(frame.get(&model).unwrap().materials()[0].base_color.texture).texture(), 1),
            [137, 137, 0, 64]
        );
    });
}

#[test]
fn extra_usages_and_view_formats_work_on_every_version() {
    each_rig(config(8), |rig| {
        rig.files.put("a.png", png(256, [188, 0, 0, 255]));
        let settings = any().usages(TextureUsages::RENDER_ATTACHMENT).view_formats([Bgra8Unorm, Rgba8Unorm]);
        let streamed: Asset<Texture> = rig.resources.stream_with("a.png", settings.clone());
        for (level, _whole) in [2, 0]
            .into_iter()
            .map(|level| (level, (level == 0).then(|| rig.resources.load_with::<Texture>("a.png", settings.clone()))))
        {
            let frame = rig.settle(&[]);
            let texture = frame.texture(&streamed);
            assert_eq!((texture.info().size.width, texture.finest_level().get()), (256, level));
            assert!(texture.texture().usage().contains(TextureUsages::RENDER_ATTACHMENT));
            let raw = texture
                .texture()
                .create_view(&wgpu::TextureViewDescriptor { format: Some(Rgba8Unorm), ..Default::default() });
            assert_eq!([texture.view(), &raw].map(|view| rig.gpu.first_texels(view)[0][0]), [128, 188]);
        }
    });
}

#[test]
fn an_integer_binding_gets_integers_before_and_after_its_texture_and_for_none() {
    each_rig(config(8), |rig| {
        let probe =
            rig.gpu.probe("@group(0) @binding(0) var t: texture_2d<u32>;", "f32(textureLoad(t, vec2u(0), 0).r)");
        let read = |texture: Handle<Texture>, frame: &resident::Frame| {
            let group = rig.resources.bind(&probe.get_bind_group_layout(0), [(0, Binding::texture(texture))]);
            rig.gpu.evaluate(&probe, frame.bind_group(&group), 1)[0][0]
        };
        rig.files.put("ids.png", png(8, [42; 4]));
        let early = rig.resources.begin_frame(&[]);
        let [ids, missing] =
            ["ids.png", "missing.png"].map(|key| rig.resources.load_with::<Texture>(key, any().accept([R8Uint])));
        let made = rig.resources.create("made", TextureData::new(R32Uint, [1, 1], 70_000u32.to_le_bytes()));
        let handles =
            [ids.handle(), missing.handle(), made.handle(), Handle::null().with_sample_type(TextureSampleType::Uint)];
        assert_eq!(handles.map(|handle| read(handle, &early)), [0.0; 4]);
        assert_eq!(handles.map(|handle| read(handle, &rig.settle(&[]))), [42.0, 1.0, 70_000.0, 0.0]);
        let signed = rig.resources.create("signed", TextureData::new(R8Sint, [1, 1], [255]));
        assert_eq!(early.texture(&signed).info().format, Rgba8Sint);
    });
}

#[test]
fn what_cannot_be_met_is_refused_with_the_reason() {
    each_rig(config(8), |rig| {
        for (settings, complaint) in [
            (any().accept([]), "the list of accepted formats is empty"),
            (
                any().accept([Bc7RgbaUnorm, Depth32Float]),
                "cannot be converted to Bc7RgbaUnorm; it cannot be converted to Depth32Float",
            ),
            (any().accept([R16Unorm]), "the device lacks R16Unorm"),
            (any().usages(TextureUsages::STORAGE_BINDING), "Rgba8UnormSrgb does not allow STORAGE_BINDING"),
            (any().view_formats([R32Uint]), "cannot be viewed as R32Uint"),
            (any().sample_type(TextureSampleType::Sint), "not of the sample type"),
            (
                any().accept([R32Float]).sample_type(TextureSampleType::Float { filterable: true }),
                "cannot filter R32Float",
            ),
            (any().accept([Rgba8Uint]).premultiply_alpha(), "cannot be premultiplied"),
        ] {
            let error = load(rig, png(4, [0; 4]), settings).unwrap_err().to_string();
            assert!(error.contains(".file: it is Rgba8UnormSrgb") && error.contains(complaint), "{error}");
        }
    });
    // Only wgpu knows that GL has no views in another format.
    each_rig_on(&Gpu::open(wgpu::Backends::GL, wgpu::Features::empty(), |limits| limits), config(8), |rig| {
        let settings = any().view_formats([Rgba8Unorm]);
        let now = rig
            .resources
            .create_now("now", TextureData::new(Rgba8UnormSrgb, [1, 1], [0; 4]).settings(settings.clone()));
        for error in [load(rig, png(4, [0; 4]), settings).unwrap_err().to_string(), rig.refusal(&now)] {
            assert!(error.contains("VIEW_FORMATS"), "{error}");
        }
    });
}
