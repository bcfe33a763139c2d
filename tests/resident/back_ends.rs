//! The same work on each back end, with its own limits and with WebGL2's. Everything is judged by what a fragment shader reads.

use resident::{Asset, Demand, Mesh, MeshData, MipLevel, Texture, TextureData};
use wgpu::{Backends, Features, Limits};

use crate::support::encode::{BC1, Ktx2, png};
use crate::support::{Gpu, Workshop, config, each_rig_on, psnr};

fn devices() -> impl Iterator<Item = Gpu> {
    let backends = [Backends::PRIMARY, Backends::GL].into_iter().take(if cfg!(target_os = "linux") { 2 } else { 1 });
    let limits: [fn(Limits) -> Limits; 2] = [|own| own, |_| Limits::downlevel_webgl2_defaults()];
    backends.flat_map(move |backend| limits.map(|limits| Gpu::open(backend, Features::TEXTURE_COMPRESSION_BC, limits)))
}

/// Level `n` of it is red, green or blue, by `n % 3`.
fn coloured(side: u32) -> Ktx2 {
    let block = |level: u32| {
        [[0, 0xf8], [0xe0, 7], [0x1f, 0]][level as usize % 3].into_iter().chain([0; 6]).collect::<Vec<_>>()
    };
    let level = |level: u32| block(level).repeat((side as usize >> level).div_ceil(4).pow(2));
    Ktx2 { format: BC1, size: [side, side, 0], levels: (0..=side.ilog2()).map(level).collect(), ..Ktx2::default() }
}

#[test]
fn every_level_is_right_after_growing_and_shrinking() {
    for gpu in devices() {
        println!("{:?}", gpu.device.adapter_info().backend);
        each_rig_on(&gpu, config(64), |rig| {
            let files = [coloured(4096).bytes(), Ktx2::numbered(1024, 0).bytes(), png(300, [255, 0, 0, 255])];
            let textures: Vec<Asset<Texture>> =
                (0..).zip(files).map(|(at, file)| rig.stream(&format!("{at}"), file)).collect();
            for texture in textures.iter() {
                drop(rig.ready(texture));
            }
            for (top, mib) in [(3, 64), (0, 64), (2, 2)] {
                rig.resources.set_budget(resident::Budget::device(resident::Bytes::mib(mib))).map(drop).unwrap();
                let frame = rig.until(&[], |frame| {
                    for texture in textures.iter() {
                        rig.resources.demand(texture, Demand::level(MipLevel::new(top)));
                    }
                    frame.is_settled() && textures.iter().all(|it| frame.texture(it).finest_level().get() <= top)
                });
                for (kind, texture) in textures.iter().map(|it| frame.texture(it)).enumerate() {
                    let skipped = (texture.info().stored_size.width / texture.info().size.width).ilog2();
                    let found = gpu.first_texels(texture.view());
                    let expected = (texture.finest_level().get()..texture.info().mips).map(|level| match kind {
                        0 => [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255]][(level + skipped) as usize % 3],
                        1 => [level as u8, 0, 0, 255],
                        _ => [255, 0, 0, 255],
                    });
                    assert_eq!(found, expected.collect::<Vec<_>>(), "texture {kind} for level {top}");
                }
            }
        });
    }
}

#[test]
fn cubes_arrays_volumes_and_other_formats_keep_their_levels_as_they_grow() {
    use wgpu::TextureFormat::{Rg8Snorm, Rgb9e5Ufloat, Rgba8Unorm, Rgba8UnormSrgb};
    use wgpu::TextureViewDimension::{Cube, D2, D2Array, D3};
    let cases = [
        (Rgba8Unorm, Cube, 6, "cube", "textureSampleLevel(t, nearest, vec3f(0, 0, -1), floor(at.x))", vec![51; 4], 0.2),
        (Rgba8Unorm, D2Array, 3, "2d_array", "textureLoad(t, vec2u(0), 2, i32(at.x))", vec![51; 4], 0.2),
        (Rgba8Unorm, D3, 16, "3d", "textureLoad(t, vec3u(0, 0, 15u >> u32(at.x)), i32(at.x))", vec![51; 4], 0.2),
        (Rgba8UnormSrgb, D2, 1, "2d", "textureLoad(t, vec2u(0), i32(at.x))", vec![188; 4], 0.503),
        (Rg8Snorm, D2, 1, "2d", "textureLoad(t, vec2u(0), i32(at.x))", vec![0xc0; 2], -0.504),
        (
            Rgb9e5Ufloat,
            D2,
            1,
            "2d",
            "textureLoad(t, vec2u(0), i32(at.x))",
            (24u32 << 27 | 300).to_le_bytes().into(),
            300.0,
        ),
    ];
    for gpu in devices() {
        each_rig_on(&gpu, config(64), |rig| {
            for (format, dimension, layers, shape, read, texel, red) in cases.clone() {
                let produce = move |_, size: wgpu::Extent3d| {
                    Ok(texel.repeat((size.width * size.height * size.depth_or_array_layers) as usize))
                };
                let data = TextureData::produced(format, [256, 256], produce).layers(dimension, layers);
                let texture: Asset<Texture> = rig.resources.create(format!("{format:?} {shape}"), data);
                drop(rig.ready(&texture));
                let frame = rig.until(&[], |frame| {
                    rig.resources.demand(&texture, Demand::level(MipLevel::FINEST));
                    frame.texture(&texture).presence() == resident::Presence::Whole
                });
                let found: Vec<_> =
                    gpu.draw(frame.texture(&texture).view(), [9, 1], shape, read).into_iter().step_by(4).collect();
                let backend = gpu.device.adapter_info().backend;
                assert!(found.iter().all(|it| (it - red).abs() < 0.01), "{backend} {format:?} {shape}: {found:?}");
            }
        });
    }
}

#[test]
fn meshes_have_their_vertices() {
    for gpu in devices() {
        each_rig_on(&gpu, config(16), |rig| {
            let made = |at: u32| {
                rig.resources.create(
                    format!("{at}"),
                    MeshData::new((0..3000).map(|x| [x as f32, at as f32, 0.0]), vec![2, 1, at])
                        .with(resident::Attribute::Normal, vec![[1.0]; 3000]),
                )
            };
            let meshes: Vec<Asset<Mesh>> = (0..9).map(made).collect();
            for (at, mesh) in (0..).zip(&meshes) {
                let frame = rig.ready(mesh);
                assert_eq!(gpu.read::<u32>(frame.mesh(mesh).indices()), [2, 1, at]);
                assert_eq!(gpu.read::<[f32; 8]>(frame.mesh(mesh).vertices(0))[2999][..2], [2999.0, at as f32]);
            }
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_flight_gives_the_same_picture_on_vulkan_and_gl() {
    let workshop = Workshop::new();
    workshop.run("demo --write assets --size 16MiB").exits(0);
    let [vulkan, gl] = ["vulkan", "gl"].map(|backend| {
        let flight = "fly assets/world.gltf --path assets/tour.json --frames 30 --fps 15 --budget 8MiB --resolution 320x180 --no-draw --settle";
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_resident"));
        command.args(flight.split(' ')).args(["--screenshot", "a.png"]).current_dir(workshop.path(""));
        let output = command.env("WGPU_BACKEND", backend).env_remove("VK_ADD_DRIVER_FILES").env_remove("WGPU_ADAPTER_NAME").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        image::open(workshop.path("a.png")).unwrap().into_rgba8()
    });
    assert!(psnr(&vulkan, &gl) > 35.0, "{}", psnr(&vulkan, &gl));
}
