//! The program of `docs/tutorial.md`: a window that streams a glTF scene, with its coverage in the title.
//!
//! `cargo run --release --example window [SCENE [BUDGET]]`

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use glam::camera::rh::{proj::directx::perspective_infinite_reverse, view::look_at_mat4};
use glam::{Mat4, Vec3};
use resident::{Asset, BindGroup, Binding, Budget, Bytes, Config, Dir, Event, Frame, Model, ModelSettings};
use resident::{Placement, Resources, Role, View};
use wgpu::util::DeviceExt as _;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Screen {
    window: Arc<Window>,
    surface: wgpu::Surface<'static>,
    settings: wgpu::SurfaceConfiguration,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

fn open_screen(event_loop: &ActiveEventLoop, config: &Config) -> Result<Screen> {
    let window = Arc::new(event_loop.create_window(Window::default_attributes())?);
    let display = Box::new(event_loop.owned_display_handle());
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_with_display_handle_from_env(display));
    let surface = instance.create_surface(window.clone())?;
    let options = wgpu::RequestAdapterOptions { compatible_surface: Some(&surface), ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&options))?;
    // The library says which features and limits it would like.
    let (device, queue) = pollster::block_on(adapter.request_device(&config.device_descriptor(&adapter)))?;
    let mut settings = surface.get_default_config(&adapter, 0, 0).ok_or("the adapter cannot draw to the window")?;
    settings.format = settings.format.add_srgb_suffix();
    Ok(Screen { window, surface, settings, device, queue })
}

struct Game {
    screen: Screen,
    resources: Resources,
    scene: Asset<Model>,
    _placement: Placement,
    pipeline: wgpu::RenderPipeline,
    materials: Vec<BindGroup>,
    depth: Option<wgpu::TextureView>,
    started: Instant,
}

fn start(event_loop: &ActiveEventLoop) -> Result<Game> {
    let path = std::env::args().nth(1).unwrap_or("assets/crates.gltf".into());
    let path = Path::new(&path);
    let budget = std::env::args().nth(2).map_or(Ok(Bytes::mib(64)), |text| text.parse())?;

    let config = Config::new(Budget::device(budget));
    let screen = open_screen(event_loop, &config)?;
    let folder = Dir::new(path.parent().unwrap_or(path));
    let resources = Resources::new(&screen.device, &screen.queue, folder, config)?;

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let scene = resources.stream_with(&*name, ModelSettings::default().only_roles([Role::BaseColor]));
    let _placement = resources.place(&scene, resident::IDENTITY);

    let pipeline = create_pipeline(&screen, &resources);
    Ok(Game {
        screen,
        resources,
        scene,
        _placement,
        pipeline,
        materials: Vec::new(),
        depth: None,
        started: Instant::now(),
    })
}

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

fn create_pipeline(screen: &Screen, resources: &Resources) -> wgpu::RenderPipeline {
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let module = &screen.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let mut buffers = resources.vertex_layout().buffers();
    buffers.push(Some(wgpu::VertexBufferLayout {
        array_stride: 64,
        step_mode: wgpu::VertexStepMode::Instance,
        attributes: &const { wgpu::vertex_attr_array![3 => Float32x4, 4 => Float32x4, 5 => Float32x4, 6 => Float32x4] },
    }));
    let targets = &[Some(screen.settings.format.into())];
    screen.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &buffers,
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets,
        }),
        primitive: Default::default(),
        depth_stencil: Some(wgpu::DepthStencilState {
            format: wgpu::TextureFormat::Depth32Float,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::Greater),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

/// The view and the projection of a camera that circles the scene, and moves in and out.
fn camera(game: &Game, [width, height]: [u32; 2]) -> [Mat4; 2] {
    let bounds = game.resources.lease(&game.scene).and_then(|model| model.bounds()).unwrap_or_default();
    let [min, max] = [bounds.min(), bounds.max()].map(Vec3::from);
    let radius = (min.distance(max) / 2.0).max(0.001);
    let angle = game.started.elapsed().as_secs_f32() * 0.3;
    let eye = min.midpoint(max) + Vec3::new(angle.sin(), 0.4, angle.cos()) * radius * (1.2 + 0.6 * angle.cos());
    let projection = perspective_infinite_reverse(1.0, width as f32 / height as f32, radius / 1000.0);
    [look_at_mat4(eye, min.midpoint(max), Vec3::Y), projection]
}

fn redraw(game: &mut Game) {
    let Some(picture) = next_picture(game) else { return };
    let size = [picture.texture.width(), picture.texture.height()];
    let [view, projection] = camera(game, size);

    let frame = game.resources.begin_frame(&[View::from_matrices(
        view.to_cols_array_2d(),
        projection.to_cols_array_2d(),
        size,
    )]);
    let mut encoder = game.screen.device.create_command_encoder(&Default::default());
    let mut pass = begin_pass(game, &mut encoder, &picture.texture);
    draw_scene(game, &frame, &mut pass, projection * view);
    drop(pass);
    game.screen.queue.submit([encoder.finish()]);
    game.screen.queue.present(picture);

    game.screen.window.set_title(&format!("{} - {}", frame.coverage(), game.resources.usage()));
    for event in game.resources.take_events() {
        if let Event::Failed(error) = event {
            eprintln!("{error}");
        }
    }
} // The frame is dropped here, after its work has been submitted.

fn draw_scene(game: &mut Game, frame: &Frame, pass: &mut wgpu::RenderPass, clip_from_world: Mat4) {
    let Some(model) = frame.get(&game.scene) else { return };
    for material in &model.materials()[game.materials.len()..] {
        let color = &material.base_color;
        let entries = [(0, Binding::texture(color.texture)), (1, Binding::sampler(color.sampler))];
        game.materials.push(game.resources.bind(&game.pipeline.get_bind_group_layout(0), entries));
    }

    let matrices = model.instances().iter().map(|it| clip_from_world * Mat4::from_cols_array_2d(&it.transform));
    let matrices: Vec<_> = matrices.map(|matrix| matrix.to_cols_array()).collect();
    let matrices = game.screen.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&matrices),
        usage: wgpu::BufferUsages::VERTEX,
    });
    pass.set_pipeline(&game.pipeline);
    for (index, instance) in (0..).zip(model.instances()) {
        pass.set_vertex_buffer(1, matrices.slice(..));
        pass.set_bind_group(0, frame.bind_group(&game.materials[instance.material]), &[]);
        frame.mesh(instance.mesh).draw(pass, index..index + 1);
    }
}

/// The window's next texture, after following any change of its size.
fn next_picture(Game { screen, depth, .. }: &mut Game) -> Option<wgpu::SurfaceTexture> {
    let [width, height] = <[u32; 2]>::from(screen.window.inner_size()).map(|side| side.max(1));
    if depth.is_none() || [width, height] != [screen.settings.width, screen.settings.height] {
        screen.settings.width = width;
        screen.settings.height = height;
        screen.surface.configure(&screen.device, &screen.settings);
        let texture = screen.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Depth32Float,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        *depth = Some(texture.create_view(&Default::default()));
    }
    match screen.surface.get_current_texture() {
        wgpu::CurrentSurfaceTexture::Success(picture) | wgpu::CurrentSurfaceTexture::Suboptimal(picture) => {
            Some(picture)
        }
        _ => {
            *depth = None;
            None
        }
    }
}

fn begin_pass<'a>(game: &Game, encoder: &'a mut wgpu::CommandEncoder, target: &wgpu::Texture) -> wgpu::RenderPass<'a> {
    let sky = wgpu::LoadOp::Clear(wgpu::Color { r: 0.3, g: 0.5, b: 0.8, a: 1.0 });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: sky, store: wgpu::StoreOp::Store },
        })],
        depth_stencil_attachment: game.depth.as_ref().map(|view| wgpu::RenderPassDepthStencilAttachment {
            view,
            depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(0.0), store: wgpu::StoreOp::Discard }),
            stencil_ops: None,
        }),
        ..Default::default()
    })
}

struct App(Option<Result<Game>>);

impl winit::application::ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        if self.0.get_or_insert_with(|| start(event_loop)).is_err() {
            event_loop.exit();
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match (event, &mut self.0) {
            (WindowEvent::CloseRequested, _) => event_loop.exit(),
            (WindowEvent::RedrawRequested, Some(Ok(game))) => {
                redraw(game);
                game.screen.window.request_redraw();
            }
            _ => {}
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        // The surface must go while the display is still open.
        self.0.take_if(|game| game.is_ok());
    }
}

fn main() {
    let mut app = App(None);
    EventLoop::new().and_then(|events| events.run_app(&mut app)).expect("there is a display");
    if let Some(Err(error)) = app.0 {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
