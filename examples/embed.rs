//! A small renderer that streams seven PNGs, 37 MiB as texels, through a budget of 8, and saves its last frame as `embed.png`.
//!
//! `cargo run --release --example embed [BUDGET]`, or with the inspector: `--features egui -- 8MiB inspect`

mod offscreen;

use glam::camera::rh::proj::directx::perspective;
use glam::camera::rh::view::look_at_mat4;
use glam::{Mat4, Vec3};
use offscreen::{Result, SIZE, Screen};
use resident::{Binding, Budget, Bytes, Config, Dir, Model, ModelSettings, Resources, Role, State, View};
use wgpu::util::{BufferInitDescriptor, DeviceExt as _};

const SHADER: &str = "
    @group(0) @binding(0) var color: texture_2d<f32>;
    @group(0) @binding(1) var color_sampler: sampler;

    struct Fragment { @builtin(position) clip: vec4f, @location(0) normal: vec3f, @location(1) uv: vec2f }

    @vertex
    fn vertex(
        @location(0) position: vec3f, @location(1) normal: vec3f, @location(2) uv: vec2f,
        @location(3) x: vec4f, @location(4) y: vec4f, @location(5) z: vec4f, @location(6) w: vec4f,
    ) -> Fragment {
        return Fragment(mat4x4f(x, y, z, w) * vec4f(position, 1.0), normal, uv);
    }

    @fragment
    fn fragment(in: Fragment) -> @location(0) vec4f {
        let light = 0.6 + 0.4 * dot(in.normal, vec3f(0.3, 0.8, 0.5));
        return vec4f(textureSample(color, color_sampler, in.uv).rgb * light, 1.0);
    }";

fn main() -> Result<()> {
    let budget = std::env::args().nth(1).map_or(Ok(Bytes::mib(8)), |text| text.parse())?;
    let config = Config::new(Budget::device(budget));
    let screen = Screen::open(&config)?;
    let Screen { device, queue, .. } = &screen;
    let assets = Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"));
    let resources = Resources::new(device, queue, assets, config)?;
    let crates = resources.stream_with::<Model>("crates.gltf", ModelSettings::default().only_roles([Role::BaseColor]));
    let _placed = resources.place(&crates, resident::IDENTITY);

    // Meshes come as position, normal and texture coordinates, unless the config asks for another layout.
    let mut buffers = resources.vertex_layout().buffers();
    let attributes = &wgpu::vertex_attr_array![3 => Float32x4, 4 => Float32x4, 5 => Float32x4, 6 => Float32x4];
    let step_mode = wgpu::VertexStepMode::Instance;
    buffers.push(Some(wgpu::VertexBufferLayout { array_stride: 64, step_mode, attributes }));
    let pipeline = screen.pipeline(SHADER, None, &buffers, wgpu::CompareFunction::Less);
    let mut materials = Vec::new();
    #[cfg(feature = "egui")]
    let mut tools = std::env::args().any(|it| it == "inspect").then(|| {
        let options = egui_wgpu::RendererOptions { depth_stencil_format: Some(offscreen::DEPTH), ..Default::default() };
        let painter = egui_wgpu::Renderer::new(device, offscreen::COLOR, options);
        (resident::Inspector::default(), egui::Context::default(), painter)
    });

    for tick in 0.. {
        let eye = Vec3::new(5.0, 1.5, -9.0).lerp(Vec3::new(1.6, 1.0, 2.4), (tick as f32 / 60.0).min(1.0));
        let view = look_at_mat4(eye, eye + Vec3::new(0.0, -0.3, -1.0), Vec3::Y);
        let projection = perspective(1.0, SIZE[0] as f32 / SIZE[1] as f32, 0.1, 100.0);
        let camera = View::from_matrices(view.to_cols_array_2d(), projection.to_cols_array_2d(), SIZE);
        let frame = resources.begin_frame(&[camera]);

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = screen.pass(&mut encoder, 1.0).forget_lifetime();
        if let Some(model) = frame.get(&crates) {
            // Each group is described once. It stays valid while the levels of its texture come and go.
            for material in &model.materials()[materials.len()..] {
                let color = &material.base_color;
                let entries = [(0, Binding::texture(color.texture)), (1, Binding::sampler(color.sampler))];
                materials.push(resources.bind(&pipeline.get_bind_group_layout(0), entries));
            }
            let to_clip =
                model.instances().iter().map(|it| projection * view * Mat4::from_cols_array_2d(&it.transform));
            let to_clip: Vec<_> = to_clip.map(|matrix| matrix.to_cols_array()).collect();
            let contents = bytemuck::cast_slice(&to_clip);
            let usage = wgpu::BufferUsages::VERTEX;
            let to_clip = device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
            pass.set_pipeline(&pipeline);
            pass.set_vertex_buffer(1, to_clip.slice(..));
            for (index, instance) in (0..).zip(model.instances()) {
                pass.set_bind_group(0, frame.bind_group(&materials[instance.material]), &[]);
                frame.mesh(instance.mesh).draw(&mut pass, index..index + 1);
            }
        }
        #[cfg(feature = "egui")]
        if let Some((inspector, egui, painter)) = &mut tools {
            let screen_rect = Some(egui::Rect::from_x_y_ranges(0.0..=SIZE[0] as f32, 0.0..=SIZE[1] as f32));
            let mut output = egui.run_ui(egui::RawInput { screen_rect, ..Default::default() }, |ui| {
                egui::Panel::right("assets").exact_size(320.0).show(ui, |ui| inspector.show(ui, &resources, &frame));
            });
            for (id, deltas) in std::mem::take(&mut output.textures_delta.set) {
                for delta in deltas.iter() {
                    painter.update_texture(device, queue, id, delta);
                }
            }
            let size = egui_wgpu::ScreenDescriptor { size_in_pixels: SIZE, pixels_per_point: 1.0 };
            let shapes = egui.tessellate(output.shapes, 1.0);
            painter.update_buffers(device, queue, &mut device.create_command_encoder(&<_>::default()), &shapes, &size);
            painter.render(&mut pass, &shapes, &size);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        // A window would wait for its swap chain here.
        device.poll(wgpu::PollType::wait_indefinitely())?;

        if let State::Failed(error) = resources.state(&crates) {
            return Err(error.into());
        }
        if tick >= 60 && frame.is_settled() {
            println!("{} in {}", frame.coverage(), resources.usage());
            break;
        }
    } // Dropping the frame says that its work has been submitted.
    Ok(screen.screenshot()?.save("embed.png")?)
}
