//! A bindless renderer: vertices pulled from one buffer, one texture array, a shadow map, reversed depth, and a render
//! thread that is a frame behind. It saves its last frame as `bindless.png`.
//!
//! `cargo run --release --example bindless [BUDGET]`

mod offscreen;

use std::sync::mpsc;
use std::time::Duration;

use glam::camera::rh::proj::directx::{orthographic, perspective_infinite_reverse};
use glam::camera::rh::view::look_at_mat4;
use glam::{Mat4, Vec3};
use offscreen::{DEPTH, Result, SIZE, Screen};
use resident::{
    Asset, BindGroup, Binding, Budget, Bytes, Config, Dir, Domain, Frame, Handle, Model, Resources, Role, Sampler,
    VertexLayout, View,
};
use wgpu::util::{BufferInitDescriptor, DeviceExt as _};
use wgpu::{CompareFunction, Features, ShaderStages};

const SHADOW_SIZE: [u32; 2] = [512, 512];

const VERTEX_SHADER: &str = "
    enable wgpu_binding_array;
    @group(0) @binding(0) var<storage> vertices: array<f32>;
    @group(0) @binding(1) var<storage> indices: array<u32>;
    @group(0) @binding(2) var textures: binding_array<texture_2d<f32>>;
    @group(0) @binding(3) var trilinear: sampler;

    struct Fragment {
        @builtin(position) clip: vec4f, @location(0) uv: vec2f, @location(1) from_sun: vec3f,
        @location(2) @interpolate(flat) texture: u32,
    }

    struct Draw {
        @location(0) x: vec4f, @location(1) y: vec4f, @location(2) z: vec4f, @location(3) w: vec4f,
        @location(4) sun_x: vec4f, @location(5) sun_y: vec4f, @location(6) sun_z: vec4f, @location(7) sun_w: vec4f,
        @location(8) places: vec4u,
    }

    // The layout's vertex is a position, a normal and texture coordinates: eight words.
    fn pull(corner: u32, draw: Draw) -> Fragment {
        let at = draw.places.x + 8 * indices[draw.places.y + corner];
        let position = vec4f(vertices[at], vertices[at + 1], vertices[at + 2], 1.0);
        let from_sun = mat4x4f(draw.sun_x, draw.sun_y, draw.sun_z, draw.sun_w) * position;
        let uv = vec2f(vertices[at + 6], vertices[at + 7]);
        return Fragment(mat4x4f(draw.x, draw.y, draw.z, draw.w) * position, uv, from_sun.xyz, draw.places.z);
    }";

const SHADOW_PASS: &str = "
    @vertex fn vertex(@builtin(vertex_index) corner: u32, draw: Draw) -> @builtin(position) vec4f {
        return vec4f(pull(corner, draw).from_sun, 1.0);
    }";

const MAIN_PASS: &str = "
    @group(1) @binding(0) var shadow: texture_depth_2d;

    @vertex fn vertex(@builtin(vertex_index) corner: u32, draw: Draw) -> Fragment {
        return pull(corner, draw);
    }

    @fragment fn fragment(in: Fragment) -> @location(0) vec4f {
        let texel = (in.from_sun.xy * vec2f(0.5, -0.5) + 0.5) * vec2f(textureDimensions(shadow));
        let lit = any(abs(in.from_sun.xy) >= vec2f(1.0)) || in.from_sun.z + 0.004 >= textureLoad(shadow, vec2u(texel), 0);
        return vec4f(textureSample(textures[in.texture], trilinear, in.uv).rgb * select(0.3, 1.0, lit), 1.0);
    }";

/// Everything that the render thread needs.
struct Renderer {
    screen: Screen,
    model: Handle<Model>,
    /// The index in the table of each material's colour.
    colors: Vec<u32>,
    everything: BindGroup,
    shadow_map: (wgpu::TextureView, BindGroup),
    pipelines: [wgpu::RenderPipeline; 2],
}

impl Renderer {
    fn draw(&self, frame: &Frame, to_clip: Mat4, to_sun: Mat4) {
        let device = &self.screen.device;
        let instances = frame.get(self.model).map_or(&[][..], Model::instances);
        let mut draws = Vec::<u32>::new();
        for instance in instances {
            let mesh = frame.mesh(instance.mesh);
            let transform = Mat4::from_cols_array_2d(&instance.transform);
            draws.extend([to_clip, to_sun].iter().flat_map(|it| (*it * transform).to_cols_array().map(f32::to_bits)));
            draws.extend([mesh.vertices(0), mesh.indices()].map(|slice| slice.offset() as u32 / 4));
            draws.extend([self.colors[instance.material], 0]);
        }
        let contents = bytemuck::cast_slice(&draws);
        let usage = wgpu::BufferUsages::VERTEX;
        let draws = device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
        let draw_all = |mut pass: wgpu::RenderPass, pipeline| {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, frame.bind_group(&self.everything), &[]);
            pass.set_vertex_buffer(0, draws.slice(..));
            for (index, instance) in (0..).zip(instances) {
                pass.draw(0..frame.mesh(instance.mesh).index_count(), index..index + 1);
            }
        };

        let mut encoder = device.create_command_encoder(&Default::default());
        let depth_stencil_attachment = offscreen::cleared(&self.shadow_map.0, 0.0);
        let shadows = wgpu::RenderPassDescriptor { depth_stencil_attachment, ..Default::default() };
        draw_all(encoder.begin_render_pass(&shadows), &self.pipelines[0]);
        let mut pass = self.screen.pass(&mut encoder, 0.0);
        pass.set_bind_group(1, frame.bind_group(&self.shadow_map.1), &[]);
        draw_all(pass, &self.pipelines[1]);
        self.screen.queue.submit([encoder.finish()]);
    }
}

fn pipelines(screen: &Screen, layouts: [&wgpu::BindGroupLayout; 2]) -> [wgpu::RenderPipeline; 2] {
    let attributes = &wgpu::vertex_attr_array![
        0 => Float32x4, 1 => Float32x4, 2 => Float32x4, 3 => Float32x4,
        4 => Float32x4, 5 => Float32x4, 6 => Float32x4, 7 => Float32x4, 8 => Uint32x4,
    ];
    let draws =
        Some(wgpu::VertexBufferLayout { array_stride: 144, step_mode: wgpu::VertexStepMode::Instance, attributes });
    [(SHADOW_PASS, 1), (MAIN_PASS, 2)].map(|(pass, groups)| {
        let bind_group_layouts = &layouts.map(Some)[..groups];
        let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() };
        let layout = screen.device.create_pipeline_layout(&layout);
        let shader = format!("{VERTEX_SHADER}{pass}");
        screen.pipeline(&shader, Some(&layout), std::slice::from_ref(&draws), CompareFunction::Greater)
    })
}

fn main() -> Result<()> {
    let budget = std::env::args().nth(1).map_or(Ok(Bytes::mib(12)), |text| text.parse())?;
    let layout =
        VertexLayout::default().usages(wgpu::BufferUsages::STORAGE).single_arena(Bytes::kib(64), Bytes::kib(16));
    let config = Config::new(Budget::device(budget)).vertex_layout(layout).swap_interval(4);
    let arrays =
        Features::TEXTURE_BINDING_ARRAY | Features::SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING;
    let screen = Screen::open_with(&config, arrays)?;
    let Screen { device, queue, .. } = &screen;
    let resources = Resources::new(device, queue, Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")), config)?;

    let crates: Asset<Model> = resources.stream("crates.gltf");
    let _placed = resources.place(&crates, resident::IDENTITY);
    let for_shadows = resources.charge("shadow map", Domain::Textures, Bytes::mib(1));
    resources.wait(&for_shadows, Duration::from_secs(60))?;
    resources.wait(&crates, Duration::from_secs(60))?;

    let table = resources.table(64, Role::BaseColor)?;
    let materials = resources.begin_frame(&[]).get(&crates).ok_or("no model")?.materials().to_vec();
    let slots =
        materials.iter().map(|it| table.insert(it.base_color.texture)).collect::<std::result::Result<Vec<_>, _>>()?;

    let entry = |binding, ty| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: ShaderStages::VERTEX_FRAGMENT,
        ty,
        count: None,
    };
    let layout =
        |entries: &[_]| device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
    let ty = wgpu::BufferBindingType::Storage { read_only: true };
    let storage = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let sampler = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
    let everything = layout(&[
        entry(0, storage),
        entry(1, storage),
        table.layout_entry(2, ShaderStages::FRAGMENT),
        entry(3, sampler),
    ]);
    let sample_type = wgpu::TextureSampleType::Depth;
    let view_dimension = wgpu::TextureViewDimension::D2;
    let shadow = layout(&[entry(0, wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false })]);
    let bindings =
        [Binding::vertex_arena(), Binding::index_arena(), Binding::table(&table), Binding::sampler(Sampler::default())];
    let shadow_map = offscreen::target(device, DEPTH, SHADOW_SIZE);
    let renderer = Renderer {
        screen: screen.clone(),
        model: crates.handle(),
        colors: slots.iter().map(|slot| slot.index()).collect(),
        everything: resources.bind(&everything, (0..).zip(bindings)),
        shadow_map: (shadow_map.clone(), resources.bind(&shadow, [(0, Binding::view(&shadow_map))])),
        pipelines: pipelines(&screen, [&everything, &shadow]),
    };

    let (to_renderer, frames) = mpsc::sync_channel::<(Frame, Mat4, Mat4)>(0);
    let render_thread = std::thread::spawn(move || {
        for (frame, to_clip, to_sun) in frames {
            renderer.draw(&frame, to_clip, to_sun);
            // A window would wait for its swap chain here.
            renderer.screen.device.poll(wgpu::PollType::wait_indefinitely())?;
        } // Dropping the frame says that its work has been submitted.
        Result::Ok(())
    });

    // Far and near are swapped, since both passes have reversed depth.
    let sun =
        (look_at_mat4(Vec3::new(6.0, 8.0, -3.0), Vec3::ZERO, Vec3::Y), orthographic(-8.0, 8.0, -8.0, 8.0, 30.0, 0.0));
    let lens = perspective_infinite_reverse(1.0, SIZE[0] as f32 / SIZE[1] as f32, 0.1);
    let view_of =
        |(view, lens): (Mat4, Mat4), size| View::from_matrices(view.to_cols_array_2d(), lens.to_cols_array_2d(), size);
    for tick in 0.. {
        let eye = Vec3::new(5.0, 1.5, -9.0).lerp(Vec3::new(1.6, 1.0, 2.4), (tick as f32 / 30.0).min(1.0));
        let camera = look_at_mat4(eye, eye + Vec3::new(0.0, -0.3, -1.0), Vec3::Y);
        let frame = resources.begin_frame(&[view_of((camera, lens), SIZE), view_of(sun, SHADOW_SIZE).geometry_only()]);
        to_renderer.send((frame.clone(), lens * camera, sun.1 * sun.0)).map_err(|_| "the render thread has ended")?;
        if tick >= 30 && frame.is_settled() {
            println!("{} in {}", frame.coverage(), resources.usage());
            break;
        }
    }
    drop(to_renderer);
    render_thread.join().map_err(|_| "the render thread panicked")??;
    Ok(screen.screenshot()?.save("bindless.png")?)
}
